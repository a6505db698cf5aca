//! The senders, or the receivers, of the incremental evaluator.

use super::records::Records;
use crate::data::Side;
use crate::design::RowBlock;
use crate::math::{Isa, Order};
use crate::sums::background::factors;

pub(super) struct ActorSums {
    pub records: Records,
    /// The sums of (1, features) over all actors.
    pub totals: Vec<f64>,
    /// The largest total weight since the totals were cleared.
    pub peak: f64,
    /// The [`factors`] of all sums of a row, with the actor's features as the own ones.
    pub factors: Vec<(u32, u32)>,
    /// What the latest change added to `totals`.
    pub change: Vec<f64>,
    /// The actor's record before that.
    pub replaced: Vec<f64>,
    side: Side,
}

impl ActorSums {
    pub fn new(block: &RowBlock, side: Side, isa: Isa) -> Self {
        let records = Records::new(block, side.into(), block.actors(), isa);
        let (totals, factors, change) = Default::default();
        Self {
            replaced: vec![0.0; records.width],
            records,
            totals,
            peak: 0.0,
            factors,
            change,
            side,
        }
    }

    pub fn clear(&mut self, block: &RowBlock, order: Order) {
        self.records.clear();
        self.totals = vec![0.0; order.sums(self.records.width - 1)];
        (self.peak, self.change) = (0.0, self.totals.clone());
        self.factors = factors(block.features(self.side.into()), block.statistics.len(), order);
    }

    /// Gives an actor new features, and the totals with it.
    #[inline]
    pub fn replace(&mut self, actor: u32, features: &[f64], order: Order) {
        self.replaced.copy_from_slice(self.records.get(actor));
        self.records.set(actor, features);
        let record = self.records.get(actor);
        self.change.fill(0.0);
        order.add_row(&mut self.change, -self.replaced[0], &self.replaced[1..]);
        order.add_row(&mut self.change, record[0], &record[1..]);
        self.totals.iter_mut().zip(&self.change).for_each(|(total, change)| *total += change);
        self.peak = self.peak.max(self.totals[0]);
    }
}
