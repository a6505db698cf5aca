//! Ids that another program has changed, and cells that hold more than one.

use std::ops::RangeInclusive;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::data::history::Labels;

const LIST_SEPARATORS: [char; 4] = [';', ',', '|', '\n'];

/// Marks of direction and of zero width.
const INVISIBLE: [RangeInclusive<char>; 6] = [
    '\u{ad}'..='\u{ad}',
    '\u{61c}'..='\u{61c}',
    '\u{200b}'..='\u{200f}',
    '\u{202a}'..='\u{202e}',
    '\u{2060}'..='\u{2069}',
    '\u{feff}'..='\u{feff}',
];

/// The id that `text` stands for; `None` if it is a number in exponent form that has lost digits.
pub fn read_id(text: &str) -> Option<String> {
    let text = text.replace(|it| INVISIBLE.iter().any(|marks| marks.contains(&it)), "");
    // Before these marks, a quote keeps a spreadsheet from running the cell as a formula.
    let guarded = text.strip_prefix('\'').filter(|it| it.trim().starts_with(['=', '+', '-', '@']));
    // Without a point or a plus, it may as well be a code such as 1e5.
    let exponent = text.trim().split_once(['e', 'E']).filter(|_| text.contains(['.', '+']));
    match exponent.zip(text.trim().parse::<f64>().ok().filter(|it| it.fract() == 0.0)) {
        Some(((mantissa, _), number)) => {
            let digits = mantissa.bytes().filter(u8::is_ascii_digit).count();
            (digits < 6 && number.abs() < 2f64.powi(53)).then(|| number.to_string())
        }
        None => Some(guarded.unwrap_or(&text).to_owned()),
    }
}

/// Whether `id` might be a list, though no part of it need occur alone.
pub fn looks_like_list(id: &str) -> bool {
    id.contains([';', '|', '\n'])
        || id.matches([',', '@']).count() > 2
        || id.starts_with('[') && id.contains(',')
}

/// The first of `ids` that holds several: two that also occur alone, two addresses, or a list as
/// Python prints it. Those in `declared` are taken as they are.
pub fn first_list(ids: &[String], declared: &[String]) -> Option<usize> {
    let is_mark = |it: char| LIST_SEPARATORS.contains(&it) || "[@".contains(it);
    let first = ids.iter().position(|id| id.contains(is_mark))?;
    let [known, declared] =
        [ids, declared].map(|it| FxHashSet::from_iter(it.iter().map(|id| Labels::canonical(id))));
    let bare = |part| Labels::canonical(str::trim_matches(part, |it| " []{}()<>'\"".contains(it)));
    (first..ids.len()).find(|&at| {
        let id = &ids[at];
        let words = id.split(|it| it == ' ' || LIST_SEPARATORS.contains(&it)).map(bare);
        let has_known =
            |&mark| id.split(mark).map(bare).filter(|it| known.contains(it)).count() > 1;
        let is_list = id.starts_with("['")
            || id.starts_with("[\"")
            || LIST_SEPARATORS.iter().filter(|&&mark| id.contains(mark)).any(has_known)
            || words
                .filter(|it| it.len() > 1 && it.contains('@'))
                .unique_by(|it| it.to_lowercase())
                .count()
                > 1;
        is_list && !declared.contains(Labels::canonical(id))
    })
}
