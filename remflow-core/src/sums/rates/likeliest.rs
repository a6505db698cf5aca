//! The rows with the highest rates.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::pair_background::PairBackground;
use super::{Rates, RowKey};
use crate::data::Dyad;
use crate::design::NOT_AT_RISK;

impl Rates<'_> {
    /// The dyads with the highest rates and their logs. Equal ones come in the order of the risk set.
    pub fn top_k(&self, count: usize) -> Vec<(RowKey, f64)> {
        let mut best = Best { rows: BinaryHeap::new(), count };
        for (index, block) in self.blocks.iter().enumerate() {
            // It returns false if no row that follows this one can get in.
            let offer = |best: &mut Best, (dyad, log): (Dyad, f64)| {
                log >= best.floor()
                    && ((block.is_mirrored && dyad.sender > dyad.receiver)
                        || best.add(log, (index, dyad)))
            };
            for row in block.merged(0..block.dyads.len()) {
                offer(&mut best, row);
            }
            for &sender in &block.ranking.senders {
                block.background(sender, NOT_AT_RISK).all(|row| offer(&mut best, row));
            }
            let Some(pairs) = &block.pairs else { continue };
            pairs.search(best.floor() - self.tolerance, &block.dyads, &mut |_, dyads| {
                dyads
                    .map_while(|dyad| Some((dyad, block.at(dyad)?)))
                    .all(|row| offer(&mut best, row));
                Some(best.floor() - self.tolerance)
            });
        }
        best.rows.into_sorted_vec().into_iter().map(|Candidate(log, key)| (key, log)).collect()
    }
}

/// At most `count` rows.
struct Best {
    rows: BinaryHeap<Candidate>,
    count: usize,
}

impl Best {
    /// No row with a smaller log rate can get in.
    fn floor(&self) -> f64 {
        match self.rows.len() < self.count {
            true => NOT_AT_RISK.next_up(),
            false => self.rows.peek().map_or(f64::INFINITY, |worst| worst.0),
        }
    }

    /// Returns whether the row stays.
    fn add(&mut self, log: f64, key: RowKey) -> bool {
        self.rows.push(Candidate(log, key));
        self.rows.len() <= self.count || self.rows.pop().is_some_and(|dropped| dropped.1 != key)
    }
}

/// A row among the likeliest. The greatest is the first to be dropped.
#[derive(PartialEq)]
struct Candidate(f64, RowKey);

impl Eq for Candidate {}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.total_cmp(&self.0).then(self.1.cmp(&other.1))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
