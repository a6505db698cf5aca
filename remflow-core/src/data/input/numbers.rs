//! Numbers, however their digits are grouped and whichever decimal mark they use.

use super::{Texts, Unreadable};
use crate::data::history::Times;

const SPACERS: [char; 5] = [' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];

fn number(text: &str, mark: char) -> Option<f64> {
    if let Some(plain) = text.parse().ok().filter(|_| mark == '.' || !text.contains('.')) {
        return Some(plain);
    }
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let sign = if whole.starts_with(['-', '\u{2212}']) { "-" } else { "" };
    let digits = whole.strip_prefix(['+', '-', '\u{2212}']).unwrap_or(whole);
    let groups = Vec::from_iter(digits.split(|it| it == '.' || it == ',' || SPACERS.contains(&it)));
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let is_valid = (groups.len() == 1 || is_grouped) && !digits.starts_with(['+', '-']);
    format!("{sign}{}.{fraction}", groups.concat()).parse().ok().filter(|_| is_valid)
}

pub(super) fn is_number(text: &str) -> bool {
    number(text, '.').or_else(|| number(text, ',')).is_some()
}

/// Integers if all cells are, and else floats with NaN for a missing one. Without a `decimal` mark,
/// the one that reads the whole column is taken.
pub fn read_numbers(texts: &Texts, decimal: Option<char>) -> Result<Times, Unreadable> {
    if let Ok(whole) = texts.iter().map(str::parse).collect() {
        return Ok(Times::Integers(whole));
    }
    let read = |mark| -> Result<Vec<f64>, (usize, &str, char)> {
        let one = |(index, cell): (usize, Option<_>)| {
            cell.map_or(Ok(f64::NAN), |text| number(text, mark).ok_or((index, text, mark)))
        };
        texts.measurements().enumerate().map(one).collect()
    };
    let comma = texts.iter().position(|cell| cell.contains(',')).filter(|_| decimal.is_none());
    let (index, text, mark) = match (read(decimal.unwrap_or('.')), comma.map(|at| (at, read(','))))
    {
        (Ok(_), Some((index, Ok(_)))) => {
            let advice = "is ambiguous; pass decimal=\",\" if the comma is a decimal mark, or \
                          decimal=\".\" if it groups thousands";
            return Err(Unreadable { is_ambiguous: true, ..Unreadable::new(index, advice) });
        }
        (Ok(numbers), _) | (_, Some((_, Ok(numbers)))) => return Ok(Times::Numbers(numbers)),
        (Err(fault), Some((_, Err(other)))) => fault.max(other),
        (Err(fault), None) => fault,
    };
    let complaint = match is_number(text) {
        true => format!("is not a number with this column's mark, decimal=\"{mark}\""),
        false => "is not a number; correct it, or list it in na_values=".into(),
    };
    Err(Unreadable::new(index, complaint))
}
