//! Which raw values are not 0, in an eighth of the memory that the values take.

use itertools::Itertools;

use super::tape::{Change, Changes};

pub(crate) struct Nonzero {
    /// Leaves by owners.
    is_set: Vec<bool>,
    owners: usize,
}

impl Nonzero {
    /// Before the first of the `changes`.
    pub fn new(changes: &Changes) -> Self {
        Self { is_set: vec![false; changes.leaves * changes.owners], owners: changes.owners }
    }

    /// Returns 1 if the value leaves 0, −1 if it returns there, and else 0.
    #[inline]
    pub fn play(&mut self, &Change { owner, leaf, value }: &Change) -> i32 {
        let is_set = &mut self.is_set[leaf as usize * self.owners + owner as usize];
        i32::from(value != 0.0) - i32::from(std::mem::replace(is_set, value != 0.0))
    }

    /// The owners whose value in a `leaf` is not 0.
    pub fn owners(&self, leaf: usize) -> impl Iterator<Item = u32> {
        let own = &self.is_set[leaf * self.owners..][..self.owners];
        own.iter().positions(|&is| is).map(|owner| owner as u32)
    }
}
