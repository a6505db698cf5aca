//! Delimited text: where its table begins, and which lines are rows of it.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use itertools::Itertools;

use super::{Roles, Texts};
use crate::control::Control;
use crate::error::{Result, listed, quoted, refuse};

const HEADER_WITHIN: usize = 50;

/// Of two that do equally well the later loses: a comma is also a decimal mark.
const SEPARATORS: &str = "\t;|,";

/// Stands in for a separator of several bytes, and for a tab between cells that spaces separate.
const UNIT_SEPARATOR: char = '\u{1f}';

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

    /// For each cell of a line, whether it is a number. A row of data looks like the others in this.
    fn shape(&mut self, line: &str) -> Vec<bool> {
        self.split(line);
        self.cells.iter().map(|cell| cell.parse::<f64>().is_ok()).collect()
    }
}

fn is_marked(line: &str) -> bool {
    line.starts_with(['#', '%'])
}

fn first_line(text: &str) -> &str {
    text.split_inclusive('\n').next().unwrap_or("")
}

/// The separator, the header, and how many bytes stand above the data.
fn find_header(
    top: &str,
    roles: &Roles,
    separators: &str,
    quote: Option<char>,
) -> Option<(char, Texts, usize)> {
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
        let mut next = top[end..].lines().filter(|it| !it.trim().is_empty() && !is_marked(it));
        let is_title = separator == ' '
            && below > 0
            && next.next().is_some_and(|it| splitter.shape(it).len() < cells.ends.len());
        let rank = (is_marked(rest), start, usize::MAX - cells.ends.len());
        (fits && !is_title && !cells.joined.is_empty()).then_some((rank, (separator, cells, below)))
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
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_start_matches('%').starts_with("MatrixMarket") {
        // Its first row gives the size of the matrix.
        let at = text.split_inclusive('\n').take_while(|it| is_marked(it)).map(str::len).sum();
        let marked = format!("#{}% {}", &text[..at], &text[at..]);
        return read_text(&marked, source, roles, separator, quote, control);
    }
    let Some(first) = text.lines().find(|it| it.contains(|it| !" \"\t;|,".contains(it))) else {
        return Ok(TextTable::default());
    };
    // Twice the range of the search, since a quoted header may span lines.
    let top = &text[..text.split_inclusive('\n').take(2 * HEADER_WITHIN).map(str::len).sum()];
    let given = separator.map(|it| if it.is_ascii() { it } else { UNIT_SEPARATOR }.to_string());
    let with_given =
        |text: &str| text.replace(separator.unwrap_or(' '), given.as_deref().unwrap_or(" "));
    let delimited =
        find_header(&with_given(top), roles, given.as_deref().unwrap_or(SEPARATORS), quote);
    let spaced =
        find_header(&top.replace('\t', " "), roles, " ", quote).filter(|_| given.is_none());
    let has_more_numbers = |(_, own, _): &(char, Texts, usize),
                            (_, other, _): &(char, Texts, usize)| {
        own.ends.len() > other.ends.len() && own.iter().all(|cell| cell.parse::<f64>().is_ok())
    };
    let (text, (mark, header, above)): (std::borrow::Cow<str>, _) = match (delimited, spaced) {
        (Some(found), spaced)
            if !spaced.as_ref().is_some_and(|it| has_more_numbers(it, &found)) =>
        {
            (if found.0 == UNIT_SEPARATOR { with_given(text).into() } else { text.into() }, found)
        }
        (_, Some(found)) => (text.replace('\t', " ").into(), found),
        _ => {
            let first =
                text.lines().find(|it| !it.trim().is_empty() && !is_marked(it)).unwrap_or(first);
            let is_whole =
                !first.contains(|it| separator.map_or(" \t;|,".contains(it), |own| own == it));
            let advice = if is_whole { " (is sep= right?)" } else { "" };
            if let Some(last) = roles.last_position() {
                refuse!(
                    "columns= asks for position {last}, counted from 0, but the first row of {source} is {}{advice}",
                    quoted(first)
                );
            }
            return Err(
                roles.no_header(source, &format!("its first row is {}{advice}", quoted(first)))
            );
        }
    };
    let names = match roles.last_position() {
        None => header.iter().take(filled_width(&header)).map(String::from).collect(),
        Some(_) if roles.is_header(header.iter()) => refuse!(
            "positions in columns= mean that there is no header, but {source} starts with {}; give names instead",
            listed(header.iter())
        ),
        Some(_) => roles.numbered(header.ends.len()),
    };
    let mut table = TextTable {
        columns: vec![Texts::default(); names.len()],
        header: names,
        lines: Vec::new(),
    };
    let mut splitter = Splitter::new(mark, quote, text.len());
    let (mut rest, mut line) = (&text[above..], 1 + text[..above].matches('\n').count());
    let usual = rest
        .lines()
        .find(|it| !it.trim().is_empty() && !is_marked(it))
        .map(|it| splitter.shape(it));
    let (width, is_spaced) = (table.header.len(), mark == ' ' && separator.is_none());
    while !rest.is_empty() {
        control.check()?;
        if is_marked(rest) {
            // An id may begin with the mark too, so within the data both signs of a comment must hold.
            let signs = [
                rest[1..].starts_with([' ', '\t', '#', '%', '\n']),
                usual.as_ref().is_some_and(|it| *it != splitter.shape(first_line(rest))),
            ];
            if signs == [true; 2] || table.lines.is_empty() && signs.contains(&true) {
                (rest, line) = (&rest[first_line(rest).len()..], line + 1);
                continue;
            }
        }
        let Some(length) = splitter.split(rest) else {
            refuse!(
                "{source}, row {line} has an unclosed or misplaced quote; correct it, or pass quote=None if quotes are text in this file"
            );
        };
        let (raw, cells) = (&rest[..length], &splitter.cells);
        let lines = raw.trim_end_matches('\n').bytes().filter(|&byte| byte == b'\n').count() + 1;
        if lines > 1 && swallows_rows(raw, mark, width) {
            refuse!(
                "{source}, row {line}: a quote opens a cell that runs on over lines which look like whole rows; correct it, or pass quote=None if quotes are text in this file"
            );
        }
        let could_be_header = above > 0
            && cells.joined.len() == header.joined.len()
            && roles.needed().next().is_some();
        let is_header_again = could_be_header && cells.joined.eq_ignore_ascii_case(&header.joined);
        if !cells.joined.is_empty() && !is_header_again {
            if could_be_header && cells.iter().sorted().eq(header.iter().sorted()) {
                refuse!("{source}, row {line} repeats the header in another order of columns");
            }
            if filled_width(cells) > width {
                refuse!(
                    "{source}, row {line} has more filled cells than the {width} of the header; name every column, and quote text that holds the separator"
                );
            }
            if is_spaced && cells.ends.len() < width {
                refuse!(
                    "{source}, row {line} has fewer than {width} cells, and spaces do not show which is missing; pass sep=' ' if it is always the last"
                );
            }
            table
                .columns
                .iter_mut()
                .zip(cells.iter().chain(std::iter::repeat("")))
                .for_each(|(column, cell)| column.push(cell));
            table.lines.push(line as i64);
        }
        (rest, line) = (&rest[length..], line + lines);
    }
    Ok(table)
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
