//! Names that tell the columns of a model apart.

use rustc_hash::FxHashSet;

/// The names that are taken.
#[derive(Default)]
pub(super) struct Names(FxHashSet<String>);

impl Names {
    /// `name` if it is free, or else the first free one of `name#2`, `name#3` and so on.
    pub fn take(&mut self, name: &str) -> String {
        let mut names = (1..).map(|n| if n == 1 { name.to_owned() } else { format!("{name}#{n}") });
        names.find(|name| self.0.insert(name.clone())).expect("the numbers do not run out")
    }

    pub fn distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let mut taken = Self::default();
        names.into_iter().map(|name| taken.take(name)).collect()
    }
}

/// Whether two lists of names differ at most in those numbers, which a saved fit may lack.
pub(crate) fn are_alike(one: &[String], other: &[String]) -> bool {
    let plain = |name: &String| {
        let mut pieces = name.split('#');
        let first = pieces.next();
        let rest = pieces.map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit()));
        String::from_iter(first.into_iter().chain(rest))
    };
    one.iter().map(plain).eq(other.iter().map(plain))
}
