//! Draws receivers who have had a message together, from any sender.
//!
//! A few such groups can hold half the rate of a sender who has never written to them, and no rule
//! that reads the sender's own past would find them.

use std::ops::RangeInclusive;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use super::choice::count_of_sets;
use crate::data::Members;

/// A larger set is rarely part of many past ones.
const SIZES: RangeInclusive<usize> = 2..=8;

#[derive(Default)]
pub(super) struct CoReceivers {
    ids: FxHashMap<Members, u32>,
    /// The distinct sets, each with its number of events.
    sets: Vec<(Members, u32)>,
    /// For each actor, the rising ids of its sets.
    sets_of: FxHashMap<u32, Vec<u32>>,
    /// For each size, the set of each event that has at least so many receivers.
    events: [Vec<u32>; *SIZES.end() + 1],
}

impl CoReceivers {
    pub fn add(&mut self, members: &Members) {
        if members.len() < *SIZES.start() {
            return;
        }
        let id = *self.ids.entry(members.clone()).or_insert(self.sets.len() as u32);
        if id as usize == self.sets.len() {
            self.sets.push((members.clone(), 0));
            members.iter().for_each(|&it| self.sets_of.entry(it).or_default().push(id));
        }
        self.sets[id as usize].1 += 1;
        SIZES.take_while(|&size| size <= members.len()).for_each(|size| self.events[size].push(id));
    }

    pub fn can_draw(&self, size: usize) -> bool {
        self.events.get(size).is_some_and(|it| !it.is_empty())
    }

    /// Any `size` receivers of any event that has so many.
    pub fn draw(&self, size: usize, random: &mut ChaCha8Rng, out: &mut Vec<u32>) -> Option<()> {
        let id = *self.events[size].choose(random)?;
        out.extend(self.sets[id as usize].0.sample(random, size));
        Some(())
    }

    pub fn probability(&self, members: &[u32]) -> f64 {
        let lists = members.iter().map(|it| self.sets_of.get(it).map_or(&[][..], Vec::as_slice));
        let mut lists = Vec::from_iter(lists);
        lists.sort_unstable_by_key(|it| it.len());
        let has_all = |id: &&u32| lists[1..].iter().all(|it| it.binary_search(id).is_ok());
        let chances = lists[0].iter().filter(has_all).map(|&id| {
            let (set, events) = &self.sets[id as usize];
            f64::from(*events) / count_of_sets(set.len(), members.len())
        });
        chances.sum::<f64>() / self.events[members.len()].len() as f64
    }
}
