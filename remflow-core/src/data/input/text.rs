//! Delimited text: where its table begins, and which lines are rows of it.

use std::borrow::Cow;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use itertools::Itertools;

use super::Texts;
use super::roles::Roles;
use crate::support::{Control, Error, Result, listed, quoted, refuse};

const HEADER_WITHIN: usize = 50;

/// Of two that do equally well the later loses: a comma is also a decimal mark.
const SEPARATORS: &str = "\t;|,";

/// Stands in for a separator of several bytes.
const UNIT_SEPARATOR: char = '\u{1f}';

const QUOTES: &str = "correct it, or pass quote=None if quotes are text in this file";

/// The cells of a text file under its header.
#[derive(Debug, Clone, Default)]
pub struct TextTable {
    /// The name of each column.
    pub header: Vec<String>,
    /// The cells of each column.
    pub columns: Vec<Texts>,
    /// The line on which each row begins, from 1.
    pub lines: Vec<i64>,
}

/// Splits text into rows. Cells that spaces separate may have any number of them in between.
struct Splitter {
    reader: Reader,
    separator: char,
    quote: Option<char>,
    buffer: Vec<u8>,
    cells: Texts,
}

impl Splitter {
    fn new(separator: char, quote: Option<char>, longest: usize) -> Self {
        let mut builder = ReaderBuilder::new();
        builder
            .delimiter(separator as u8)
            .quoting(quote.is_some())
            .quote(quote.unwrap_or('"') as u8);
        let (buffer, cells) = (vec![0; longest + 1], Texts::default());
        Self { reader: builder.build(), separator, quote, buffer, cells }
    }

    /// Reads the first row of `text` into `cells`. Returns its length, unless a quote is misplaced.
    fn split(&mut self, text: &str) -> Option<usize> {
        self.cells.joined.clear();
        self.cells.ends.clear();
        self.reader.reset();
        let mut rest = text;
        loop {
            rest = rest.trim_start_matches([' ', '\u{feff}']);
            if rest.is_empty() || rest.starts_with('\n') {
                if self.separator != ' ' {
                    self.cells.push("");
                }
                return Some(text.len() - rest.len().saturating_sub(1));
            }
            let (outcome, read, written) =
                self.reader.read_field(rest.as_bytes(), &mut self.buffer);
            let (raw, cell) = (&rest[..read], str::from_utf8(&self.buffer[..written]).ok()?);
            if let Some(quote) = self.quote.filter(|&quote| raw.starts_with(quote)) {
                let is_closed = raw.trim_end_matches([self.separator, ' ', '\n']).ends_with(quote);
                if !is_closed || raw.matches(quote).count() != 2 + 2 * cell.matches(quote).count() {
                    return None;
                }
            }
            self.cells.push(cell);
            rest = &rest[read..];
            if outcome != (ReadFieldResult::Field { record_end: false }) {
                return Some(text.len() - rest.len());
            }
        }
    }

    /// For each cell of a line, whether it is a word. Rows of data are alike in this.
    fn shape(&mut self, line: &str) -> Vec<bool> {
        self.split(line);
        self.cells.iter().map(is_word).collect()
    }
}

/// What a spreadsheet saves for a formula that failed. Such a first cell marks no comment.
const SHEET_ERRORS: [&str; 9] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"];

fn is_marked(line: &str) -> bool {
    line.starts_with(['#', '%']) && !SHEET_ERRORS.iter().any(|it| line.starts_with(it))
}

fn is_word(cell: &str) -> bool {
    cell.parse::<f64>().is_err()
}

/// The lines that are neither empty nor marked as comments.
fn rows_of(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|it| !it.trim().is_empty() && !is_marked(it))
}

/// The header, or the first row if the columns are chosen by position.
struct Header {
    separator: char,
    cells: Texts,
    /// How many bytes stand above the data.
    end: usize,
}

fn find_header(top: &str, roles: &Roles, separators: &str, quote: Option<char>) -> Option<Header> {
    let starts =
        [0].into_iter().chain(top.match_indices('\n').map(|it| it.0 + 1)).take(HEADER_WITHIN);
    let found = starts.cartesian_product(separators.chars()).filter_map(|(start, separator)| {
        let mut splitter = Splitter::new(separator, quote, top.len());
        let rest = &top[start..];
        let row = if separator == ' ' { rest.trim_start_matches(['#', '%']) } else { rest };
        let (end, cells) = (top.len() - row.len() + splitter.split(row)?, splitter.cells.clone());
        let (fits, below) = match roles.last_position() {
            Some(last) => (cells.ends.len() > last && !is_marked(rest), 0),
            None => (roles.is_header(cells.iter()), end),
        };
        // A title such as "Calls from A to B" is no header, as its words do not match the next row.
        let is_short = |next| splitter.shape(next).len() < cells.ends.len();
        let is_title = separator == ' ' && below > 0 && rows_of(&top[end..]).take(1).any(is_short);
        let rank = (is_marked(rest), start, usize::MAX - cells.ends.len());
        let is_header = fits && !is_title && !cells.joined.is_empty();
        is_header.then_some((rank, Header { separator, cells, end: below }))
    });
    found.min_by_key(|it| it.0).map(|it| it.1)
}

/// Reads a table from `text`, whose lines end in `\n`. `source` names it in messages.
///
/// A text without any cell gives a table without columns.
pub fn read_text(
    text: &str,
    source: &str,
    roles: &Roles,
    separator: Option<char>,
    quote: Option<char>,
    control: &Control,
) -> Result<TextTable> {
    let mut text = Cow::from(text.trim_start_matches('\u{feff}'));
    if text.trim_start_matches('%').starts_with("MatrixMarket") {
        // Its first row gives the size of the matrix.
        let at = text.split_inclusive('\n').take_while(|it| is_marked(it)).map(str::len).sum();
        text.to_mut().insert_str(at, "% ");
    }
    if !text.contains(|it| !" \"\t;|,\n".contains(it)) {
        return Ok(TextTable::default());
    }
    let given = separator.map(|it| if it.is_ascii() { it } else { UNIT_SEPARATOR }.to_string());
    if let Some(wide) = separator.filter(|it| !it.is_ascii()) {
        text = text.replace(wide, &UNIT_SEPARATOR.to_string()).into();
    }
    // Twice the range of the search, since a quoted header may span lines.
    let top = &text[..text.split_inclusive('\n').take(2 * HEADER_WITHIN).map(str::len).sum()];
    let delimited = find_header(top, roles, given.as_deref().unwrap_or(SEPARATORS), quote);
    // KONECT separates the cells of one row by spaces and by tabs.
    let spaced = given.is_none().then(|| find_header(&top.replace('\t', " "), roles, " ", quote));
    let spaced = spaced.flatten().filter(|own| {
        let has_more_numbers = |other: &Header| {
            own.cells.ends.len() > other.cells.ends.len() && !own.cells.iter().any(is_word)
        };
        delimited.as_ref().is_none_or(has_more_numbers)
    });
    let is_spaced = spaced.is_some();
    let header = spaced.or(delimited).ok_or_else(|| no_header(top, source, roles, given))?;
    if is_spaced {
        text = text.replace('\t', " ").into();
    }
    let names = match roles.last_position() {
        None => header.cells.iter().take(filled_width(&header.cells)).map(String::from).collect(),
        Some(_) if roles.is_header(header.cells.iter()) => refuse!(
            "positions in columns= mean that there is no header, but {source} starts with {}; give \
             names instead",
            listed(header.cells.iter())
        ),
        Some(_) => roles.numbered(header.cells.ends.len()),
    };
    let columns = vec![Texts::default(); names.len()];
    let mut table = TextTable { header: names, columns, lines: Vec::new() };
    let splitter = Splitter::new(header.separator, quote, text.len());
    let repeated = Some(&header.cells).filter(|_| header.end > 0 && roles.needed().count() > 0);
    table.fill(text.split_at(header.end), source, splitter, repeated, is_spaced, control)?;
    Ok(table)
}

fn no_header(top: &str, source: &str, roles: &Roles, separator: Option<String>) -> Error {
    let first = rows_of(top).next().unwrap_or(top.trim());
    let is_whole = !first.contains(|it| separator.as_deref().unwrap_or(" \t;|,").contains(it));
    let advice = if is_whole { " (is sep= right?)" } else { "" };
    let seen = format!("its first row is {}{advice}", quoted(first));
    match roles.last_position() {
        Some(last) => Error::Input(format!(
            "columns= asks for position {last} of {source}, counted from 0, but {seen}"
        )),
        None => roles.no_header(source, &seen),
    }
}

impl TextTable {
    /// Adds the rows that follow what stands `above` them, but not a `header` that comes again.
    fn fill(
        &mut self,
        (above, mut rest): (&str, &str),
        source: &str,
        mut splitter: Splitter,
        header: Option<&Texts>,
        is_spaced: bool,
        control: &Control,
    ) -> Result<()> {
        let (mut line, width) = (1 + above.matches('\n').count(), self.header.len());
        let usual = rows_of(rest).next().map(|it| splitter.shape(it));
        while let Some(first) = rest.split_inclusive('\n').next() {
            control.check()?;
            if is_marked(first) {
                // An id may begin with the mark too, so within the data both signs must hold.
                let is_prose = first[1..].starts_with([' ', '\t', '#', '%', '\n']);
                let is_unlike = usual.as_ref().is_some_and(|it| *it != splitter.shape(first));
                if is_prose && is_unlike || self.lines.is_empty() && (is_prose || is_unlike) {
                    (rest, line) = (&rest[first.len()..], line + 1);
                    continue;
                }
            }
            let refuse = |fault: &str| Err(Error::Input(format!("{source}, row {line} {fault}")));
            let Some(length) = splitter.split(rest) else {
                return refuse(&format!("has an unclosed or misplaced quote; {QUOTES}"));
            };
            let (raw, cells) = (&rest[..length], &splitter.cells);
            let lines = if length > first.len() { raw.lines().count() } else { 1 };
            if lines > 1 && swallows_rows(raw, splitter.separator, width) {
                return refuse(&format!("has a quote that swallows whole rows; {QUOTES}"));
            }
            let header = header.filter(|it| it.joined.len() == cells.joined.len());
            let is_header = header.is_some_and(|it| it.joined.eq_ignore_ascii_case(&cells.joined));
            if !cells.joined.is_empty() && !is_header {
                if header.is_some_and(|it| it.iter().sorted().eq(cells.iter().sorted())) {
                    return refuse("repeats the header in another order of columns");
                }
                if filled_width(cells) > width {
                    return refuse(&format!(
                        "has more filled cells than the {width} of the header; name every column, \
                         and quote text that holds the separator"
                    ));
                }
                if is_spaced && cells.ends.len() < width {
                    return refuse(&format!(
                        "has fewer than {width} cells, and spaces do not show which is missing; \
                         pass sep=' ' if it is always the last"
                    ));
                }
                let padded = cells.iter().chain(std::iter::repeat(""));
                self.columns.iter_mut().zip(padded).for_each(|(column, cell)| column.push(cell));
                self.lines.push(line as i64);
            }
            (rest, line) = (&rest[length..], line + lines);
        }
        Ok(())
    }
}

fn filled_width(cells: &Texts) -> usize {
    cells.ends.partition_point(|&end| end < cells.joined.len()) + 1
}

/// Whether a later line of a row would be a row itself. Prose can have as many commas as a row, but
/// it has spaces after them, and digits in other places than the row's first line.
fn swallows_rows(raw: &str, separator: char, width: usize) -> bool {
    let mut lines = raw.lines().map(|line| Vec::from_iter(line.split(separator)));
    let first = lines.next().unwrap_or_default();
    let has_digit = |cell: &str| cell.contains(|it: char| it.is_ascii_digit());
    let is_spaced = |cells: &[&str]| cells.iter().skip(1).any(|cell| cell.starts_with(' '));
    lines.any(|cells| {
        let digits =
            first.iter().zip(&cells).filter(|it| has_digit(it.0)).map(|it| has_digit(it.1));
        cells.len() == width
            && width > 1
            && (is_spaced(&first) || !is_spaced(&cells))
            && digits.max() != Some(false)
    })
}
