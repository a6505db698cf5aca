//! What can be foreseen without a model: ranks by how often, or how lately, a row had an event.

use rustc_hash::FxHashMap;

use crate::design::NOT_AT_RISK;
use crate::sums::{Rates, RowKey};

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
        let (mut greater, mut equal) = ([0usize; 2], [0usize; 2]);
        for &(other, keys) in &self.rows {
            let has_actors = rates.blocks[other.0].of_actors(other.1) > NOT_AT_RISK
                && rates.blocks[other.0].active.contains(&other.1.sender);
            if has_actors && (!has_blocked_rows || rates.log_rate(other).is_some()) {
                for by in 0..2 {
                    greater[by] += usize::from(keys[by] > own[by]);
                    equal[by] += usize::from(keys[by] == own[by]);
                }
            }
        }
        [0, 1].map(|by| {
            let equal =
                if own[by] == 0 { rates.rows() - greater[by] as f64 } else { equal[by] as f64 };
            greater[by] as f64 + (equal + 1.0) / 2.0
        })
    }
}
