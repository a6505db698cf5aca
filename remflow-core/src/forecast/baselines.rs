//! What can be foreseen without a model: ranks by how often, or how lately, a row had an event.

use rustc_hash::FxHashMap;

use super::outlook::{Outlook, RowKey};
use super::stream::Record;

#[derive(Default)]
pub(super) struct Baselines {
    positions: FxHashMap<RowKey, usize>,
    /// Each row with a past: its events, and the time point after its latest.
    rows: Vec<(RowKey, [usize; 2])>,
}

impl Baselines {
    pub fn add<'a>(
        &mut self,
        outlook: &Outlook,
        point: usize,
        records: impl Iterator<Item = &'a Record>,
    ) {
        for place in records.filter_map(|record| outlook.place(record)) {
            let at = *self.positions.entry(place).or_insert(self.rows.len());
            self.rows.resize(self.rows.len().max(at + 1), (place, [0; 2]));
            self.rows[at].1 = [self.rows[at].1[0] + 1, point + 1];
        }
    }

    /// The ranks of a row by frequency and by recency, among `rows` rows at risk.
    pub fn ranks(
        &self,
        outlook: &Outlook,
        place: RowKey,
        rows: f64,
        has_blocked_rows: bool,
    ) -> [f64; 2] {
        let own = self.positions.get(&place).map_or([0; 2], |&at| self.rows[at].1);
        let (mut greater, mut equal) = ([0usize; 2], [0usize; 2]);
        for &(other, keys) in &self.rows {
            if outlook.has_actors(other) && (!has_blocked_rows || outlook.log_rate(other).is_some())
            {
                for by in 0..2 {
                    greater[by] += usize::from(keys[by] > own[by]);
                    equal[by] += usize::from(keys[by] == own[by]);
                }
            }
        }
        [0, 1].map(|by| {
            let equal = if own[by] == 0 { rows - greater[by] as f64 } else { equal[by] as f64 };
            greater[by] as f64 + (equal + 1.0) / 2.0
        })
    }
}
