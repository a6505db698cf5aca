//! Actor ids and categories, as text.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::riskset::Side;
use crate::support::{Result, counted, quoted, refuse};

/// A column of ids or categories.
///
/// Spaces around a label are dropped, and so is a final `.0` on a whole number: `7`, `7.0` and
/// `" 7"` are one label, while `007` is another.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Labels {
    codes: Vec<Option<u32>>,
    names: Vec<String>,
    /// Whether `names` are in an order that the caller has declared.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_ordered: bool,
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Unchecked {
            codes: Vec<Option<u32>>,
            names: Vec<String>,
            #[serde(default)]
            is_ordered: bool,
        }
        let Unchecked { codes, names, is_ordered } = Unchecked::deserialize(from)?;
        Ok(Self {
            is_ordered,
            ..Self::from_codes(codes, &names).map_err(serde::de::Error::custom)?
        })
    }
}

impl Labels {
    /// A column given as positions in `names`, with `None` for a missing cell.
    pub fn from_codes(codes: Vec<Option<u32>>, names: &[String]) -> Result<Self> {
        if let Some(code) = codes.iter().flatten().find(|&&code| code as usize >= names.len()) {
            refuse!("label code {code} is beyond the {} names given", names.len());
        }
        let Self { codes: merged, names, is_ordered } = names.iter().collect();
        let codes = codes.into_iter().map(|code| merged[code? as usize]).collect();
        Ok(Self { codes, names, is_ordered })
    }

    /// Declares the order of the names to be that of the levels, so that the first is the
    /// reference. Otherwise levels are sorted.
    pub fn ordered(self) -> Self {
        Self { is_ordered: true, ..self }
    }

    pub(crate) fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    /// Some of the `names`, as [`Self::used`] gives them, in the declared order or else sorted.
    pub(crate) fn levels<'a>(&self, names: impl Iterator<Item = &'a str>) -> Dictionary {
        if self.is_ordered { Dictionary::new(names) } else { Dictionary::sorted(names) }
    }

    /// A column in which cells may be missing.
    pub fn from_options(cells: impl IntoIterator<Item = Option<impl ToString>>) -> Self {
        let (mut known, mut names) = (FxHashMap::default(), Vec::new());
        let mut code_of = |label: String| {
            *known.entry(Self::canonical(&label).to_owned()).or_insert_with_key(|name: &String| {
                names.push(name.clone());
                names.len() as u32 - 1
            })
        };
        let codes = cells.into_iter().map(|cell| Some(code_of(cell?.to_string()))).collect();
        Self { codes, names, is_ordered: false }
    }

    /// The spelling by which `label` is matched.
    pub fn canonical(label: &str) -> &str {
        let label = label.trim();
        let is_whole = |number: &&str| {
            let digits = number.strip_prefix('-').unwrap_or(number);
            !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
        };
        label.strip_suffix(".0").filter(is_whole).unwrap_or(label)
    }

    pub(crate) fn len(&self) -> usize {
        self.codes.len()
    }

    pub(crate) fn code(&self, row: usize) -> Option<usize> {
        self.codes[row].map(|code| code as usize)
    }

    pub(crate) fn get(&self, row: usize) -> Option<&str> {
        Some(&self.names[self.code(row)?])
    }

    pub(crate) fn name(&self, code: usize) -> &str {
        &self.names[code]
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        if self.is_ordered {
            let codes = super::clock::select(&self.codes, rows);
            return Self { codes, names: self.names.clone(), is_ordered: true };
        }
        Self::from_options(rows.iter().map(|&row| self.get(row)))
    }

    /// The distinct labels in `rows`.
    pub(crate) fn used(&self, rows: impl IntoIterator<Item = usize>) -> impl Iterator<Item = &str> {
        let mut is_used = vec![false; self.names.len()];
        for code in rows.into_iter().filter_map(|row| self.code(row)) {
            is_used[code] = true;
        }
        self.names.iter().zip(is_used).filter_map(|(name, used)| used.then_some(name.as_str()))
    }

    /// For each row, the id of its label in `dictionary`.
    pub(crate) fn ids(&self, dictionary: &Dictionary) -> Vec<Option<u32>> {
        self.ids_on(dictionary, Side::Sender)
    }

    /// The same for actors, whose side tells the modes of a two-mode history apart.
    pub(crate) fn ids_on(&self, dictionary: &Dictionary, side: Side) -> Vec<Option<u32>> {
        let by_code: Vec<_> = self.names.iter().map(|name| dictionary.id_on(name, side)).collect();
        self.codes.iter().map(|&code| by_code[code? as usize]).collect()
    }

    pub(crate) fn first_blank_row(&self) -> Option<usize> {
        self.first_row_of("")
    }

    pub(crate) fn first_row_of(&self, label: &str) -> Option<usize> {
        let code = self.names.iter().position(|name| name == label)?;
        (0..self.len()).find(|&row| self.code(row) == Some(code))
    }
}

impl<T: ToString> FromIterator<T> for Labels {
    fn from_iter<I: IntoIterator<Item = T>>(labels: I) -> Self {
        Self::from_options(labels.into_iter().map(Some))
    }
}

/// Says so if some of the distinct `labels` are probably one, typed in two ways. `place` finds one.
pub(crate) fn lookalikes<'a>(
    what: &str,
    labels: impl Iterator<Item = &'a str>,
    place: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let folded = |label: &str| {
        let label = label.trim_end_matches('.');
        if label.is_ascii() {
            label.to_ascii_lowercase()
        } else {
            label.nfkc().collect::<String>().to_lowercase()
        }
    };
    let mut seen = FxHashMap::default();
    let with_letters = labels.filter(|label| label.contains(char::is_alphabetic));
    let twins = with_letters.filter_map(|label| Some((seen.insert(folded(label), label)?, label)));
    // Two modes may share a label.
    let mut twins = twins.filter(|(one, other)| one != other);
    let (one, other) = twins.next()?;
    let [one, other] = [one, other].map(|label| match place(label) {
        Some(place) => format!("{} ({place})", quoted(label)),
        None => quoted(label),
    });
    Some(format!(
        "{what} that differ only in letter case, a final period or the Unicode form of accents and letters are kept \
         apart ({}); the first is {one} and {other}",
        counted(twins.count() + 1, "pair"),
    ))
}

/// Distinct labels with ids 0, 1, ...
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Dictionary {
    names: Vec<String>,
    ids: FxHashMap<String, u32>,
    /// In a two-mode history, the ids of the receivers.
    second_mode: Option<FxHashMap<String, u32>>,
}

impl Dictionary {
    /// Ids follow first appearance.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut dictionary = Self::default();
        for name in names {
            if !dictionary.ids.contains_key(name) {
                dictionary.ids.insert(name.to_owned(), dictionary.names.len() as u32);
                dictionary.names.push(name.to_owned());
            }
        }
        dictionary
    }

    /// Labels that may repeat, and by which nothing is looked up.
    pub fn nameless(names: Vec<String>) -> Self {
        Self { names, ..Self::default() }
    }

    /// Ids follow byte order.
    pub fn sorted<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(itertools::sorted_unstable(names))
    }

    pub fn id(&self, name: &str) -> Option<u32> {
        self.ids.get(name).copied()
    }

    /// These as senders, and then `receivers`. A label may be in both.
    pub fn with_second_mode(mut self, receivers: Self) -> Self {
        let ids = receivers.ids.into_iter().map(|(name, id)| (name, id + self.names.len() as u32));
        self.second_mode = Some(ids.collect());
        self.names.extend(receivers.names);
        self
    }

    /// In a two-mode history, the number of senders.
    pub fn first_mode(&self) -> Option<usize> {
        self.second_mode.as_ref().map(|_| self.ids.len())
    }

    pub fn id_on(&self, name: &str, side: Side) -> Option<u32> {
        self.second_mode
            .as_ref()
            .filter(|_| side == Side::Receiver)
            .unwrap_or(&self.ids)
            .get(name)
            .copied()
    }

    /// The id in whichever mode. `place` says where a label stands that is in both.
    pub fn only_id(&self, name: &str, place: impl FnOnce() -> String) -> Result<Option<u32>> {
        match Side::BOTH.map(|side| self.id_on(name, side)) {
            [Some(one), Some(other)] if one != other => refuse!(
                "{}: {} names both a sender and a receiver; give the two modes different labels",
                place(),
                quoted(name)
            ),
            [one, other] => Ok(one.or(other)),
        }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_final_zero_on_a_whole_number_is_dropped() {
        let labels = [" 7 ", "7.0", "-7.0", "007", "7.00", "v1.0", ".0"].map(Labels::canonical);
        assert_eq!(labels, ["7", "7", "-7", "007", "7.00", "v1.0", ".0"]);
    }
}
