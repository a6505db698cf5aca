//! What can be foreseen without a model: ranks by how often, or how lately, a row had an event.

use rustc_hash::FxHashMap;

use crate::data::Dyad;
use crate::design::NOT_AT_RISK;
use crate::sums::{Predictor, Rates, RowKey};

#[derive(Default)]
pub(super) struct Baselines {
    positions: FxHashMap<RowKey, usize>,
    /// Each row with a past: its events, and the time point after its latest.
    rows: Vec<(RowKey, [usize; 2])>,
}

impl Baselines {
    pub fn add(&mut self, point: usize, keys: impl Iterator<Item = RowKey>) {
        for key in keys {
            let at = *self.positions.entry(key).or_insert(self.rows.len());
            self.rows.resize(self.rows.len().max(at + 1), (key, [0; 2]));
            self.rows[at].1 = [self.rows[at].1[0] + 1, point + 1];
        }
    }

    /// The ranks of a row by frequency and by recency, among the rows at risk.
    pub fn ranks(&self, rates: &Rates, key: RowKey, has_blocked_rows: bool) -> [f64; 2] {
        let own = self.positions.get(&key).map_or([0; 2], |&at| self.rows[at].1);
        let (mut greater, mut equal) = ([0.0; 2], [0.0; 2]);
        let mut count = |keys: [usize; 2], rows: f64| {
            for by in 0..2 {
                greater[by] += rows * f64::from(keys[by] > own[by]);
                equal[by] += rows * f64::from(keys[by] == own[by]);
            }
        };
        let has_actors = |block: &Predictor, dyad: Dyad| {
            block.of_actors(dyad) > NOT_AT_RISK && block.active.contains(&dyad.sender)
        };
        for &((block, dyad), keys) in &self.rows {
            let block = &rates.blocks[block];
            if (!has_blocked_rows || block.has_any_background()) && has_actors(block, dyad) {
                count(keys, 1.0);
            }
        }
        // A block lists the rows that its background lacks, or else all that it has. Each active event is one.
        for (at, block) in rates.blocks.iter().enumerate().filter(|_| has_blocked_rows) {
            let rows = if block.has_any_background() { -1.0 } else { 1.0 };
            let listed = block.dyads.iter().zip(&block.listed);
            let listed = listed.filter(|it| (*it.1 > NOT_AT_RISK) != block.has_any_background());
            for &dyad in listed.map(|it| it.0).filter(|&&it| has_actors(block, it)) {
                self.positions
                    .get(&(at, dyad))
                    .into_iter()
                    .for_each(|&it| count(self.rows[it].1, rows));
            }
        }
        [0, 1].map(|by| {
            let equal = if own[by] == 0 { rates.rows() - greater[by] } else { equal[by] };
            greater[by] + (equal + 1.0) / 2.0
        })
    }
}
