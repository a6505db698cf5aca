//! Reads tables as people publish them: finds the header, matches columns to roles, and turns text
//! into numbers, times and ids. What has two readings is refused, never guessed.

mod dates;
mod ids;
mod numbers;
mod roles;
mod text;

use rustc_hash::FxHashMap;

pub use dates::{is_clock_time, read_times};
pub use ids::{first_list, looks_like_list, read_id};
pub use numbers::read_numbers;
pub use roles::{ColumnChoice, Roles, position_of, simplified};
pub use text::{TextTable, read_text};

/// The cells of a row or a column, without spaces around them. An empty one is missing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Texts {
    joined: String,
    ends: Vec<usize>,
}

impl Texts {
    fn push(&mut self, cell: &str) {
        self.joined.push_str(cell.trim());
        self.ends.push(self.joined.len());
    }

    /// The cells in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.ends.iter().scan(0, |at, &end| Some(&self.joined[std::mem::replace(at, end)..end]))
    }

    /// The cells of a column of numbers or times, in which more spellings mean missing.
    fn measurements(&self) -> impl Iterator<Item = Option<&str>> + Clone {
        self.iter().map(|cell| Some(cell).filter(|it| !matches!(*it, "" | "NA" | "NaN" | "nan")))
    }

    /// The distinct cells in order of appearance, and each row's position among them or −1.
    pub fn distinct(&self) -> (Vec<i64>, Vec<&str>) {
        let (mut known, mut cells) = (FxHashMap::from_iter([("", -1)]), Vec::new());
        let code = |cell| {
            *known.entry(cell).or_insert_with(|| {
                cells.push(cell);
                cells.len() as i64 - 1
            })
        };
        (self.iter().map(code).collect(), cells)
    }
}

impl<T: AsRef<str>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(cells: I) -> Self {
        let mut texts = Self::default();
        cells.into_iter().for_each(|cell| texts.push(cell.as_ref()));
        texts
    }
}

/// A cell that cannot be read. The caller knows its row and column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unreadable {
    /// The cell's position.
    pub index: usize,
    /// The rest of a sentence that begins with the cell.
    pub complaint: String,
    /// Whether the cell has two readings, and not none.
    pub is_ambiguous: bool,
}

impl Unreadable {
    fn new(index: usize, complaint: impl Into<String>) -> Self {
        Self { index, complaint: complaint.into(), is_ambiguous: false }
    }
}
