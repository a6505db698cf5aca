//! The senders, or the receivers, of the incremental evaluator.

use super::records::Records;
use crate::data::Side;
use crate::design::{Role, RowBlock};
use crate::math::{Isa, packed};
use crate::sums::background::factors;

pub(super) struct ActorSums {
    pub records: Records,
    /// [`packed`] sums of (1, features) over all actors.
    pub totals: Vec<f64>,
    /// The largest total weight since the totals were cleared.
    pub peak: f64,
    pub factors: Vec<(u32, u32)>,
    /// What the latest change added to `totals`.
    pub change: Vec<f64>,
}

impl ActorSums {
    pub fn new(block: &RowBlock, side: Side, isa: Isa) -> Self {
        let records = Records::new(block, Role::from(side), block.actors(), isa);
        let totals = vec![0.0; packed::len(records.width)];
        Self { records, change: totals.clone(), totals, peak: 0.0, factors: factors(block, side) }
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.totals.fill(0.0);
        self.peak = 0.0;
    }

    /// Gives an actor new features, and the totals with it.
    #[inline]
    pub fn replace(&mut self, actor: u32, features: &[f64]) {
        self.change.fill(0.0);
        self.note(actor, -1.0);
        self.records.set(actor, features);
        self.note(actor, 1.0);
        packed::add_scaled(&mut self.totals, 1.0, &self.change);
        self.peak = self.peak.max(self.totals[0]);
    }

    #[inline(always)]
    fn note(&mut self, actor: u32, sign: f64) {
        let (record, mut entry) = (self.records.get(actor), 1);
        self.change[0] += sign * record[0];
        for row in 1..record.len() {
            let weighted = sign * record[0] * record[row];
            self.change[entry] += weighted;
            for (column, value) in record[1..=row].iter().enumerate() {
                self.change[entry + 1 + column] += weighted * value;
            }
            entry += row + 1;
        }
    }
}
