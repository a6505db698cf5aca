//! The running sums over the cells, and the terms on their way into them.

use crate::design::{BATCH, Layer, Role};
use crate::packed;
use crate::simd::{Buffer, Isa, padded};

/// The cells' true terms and their background terms are summed apart, so that neither hides in
/// the rounding error of the other.
pub(super) struct CellSums {
    /// [`packed`] sums of (1, all features).
    pub truth: Vec<f64>,
    /// What the background has for the same dyads: sums of (1, the actors' features).
    pub background: Vec<f64>,
    /// The largest total weight of either since they were cleared.
    pub peak: f64,
    actor_features: usize,
    features: usize,
    /// Columns of true weights, background weights and each feature.
    pending: Buffer,
    count: usize,
    touches_background: bool,
    isa: Isa,
}

impl CellSums {
    pub fn new(layer: &Layer, isa: Isa) -> Self {
        let (features, actor_features) = (layer.statistics.len(), layer.features(Role::Cell).start);
        Self {
            truth: vec![0.0; packed::len(features + 1)],
            background: vec![
                0.0;
                if layer.has_background { packed::len(actor_features + 1) } else { 0 }
            ],
            peak: 0.0,
            actor_features,
            features,
            pending: Buffer::zeros((features + 2) * BATCH),
            count: 0,
            touches_background: false,
            isa,
        }
    }

    pub fn clear(&mut self) {
        self.truth.fill(0.0);
        self.background.fill(0.0);
        self.peak = 0.0;
    }

    /// Queues a term. A negative weight takes an earlier one out.
    #[inline(always)]
    pub fn push(
        &mut self,
        weights: [f64; 2],
        [sender, receiver]: [&[f64]; 2],
        cell: impl Iterator<Item = f64>,
    ) {
        let (pending, mut at) = (&mut *self.pending, self.count);
        let mut put = |value: f64| {
            pending[at] = value;
            at += BATCH;
        };
        weights.into_iter().for_each(&mut put);
        sender.iter().copied().for_each(&mut put);
        receiver.iter().copied().for_each(&mut put);
        cell.for_each(put);
        self.touches_background |= weights[1] != 0.0;
        self.count += 1;
        if self.count == BATCH {
            self.flush();
        }
    }

    /// Adds the queued terms.
    pub fn flush(&mut self) {
        let count = std::mem::take(&mut self.count);
        if count == 0 {
            return;
        }
        let (weights, features) = self.pending.split_at_mut(2 * BATCH);
        let (truth, background) = weights.split_at_mut(BATCH);
        let (length, features) = (padded(count), &*features);
        truth[count..length].fill(0.0);
        self.isa.gram(
            &truth[..length],
            self.features,
            &|k| &features[k * BATCH..],
            &mut self.truth,
        );
        if std::mem::take(&mut self.touches_background) && !self.background.is_empty() {
            background[count..length].fill(0.0);
            self.isa.gram(
                &background[..length],
                self.actor_features,
                &|k| &features[k * BATCH..],
                &mut self.background,
            );
        }
        self.note_peak();
    }

    pub fn note_peak(&mut self) {
        self.peak =
            self.peak.max(self.truth[0]).max(self.background.first().map_or(0.0, |&total| total));
    }
}
