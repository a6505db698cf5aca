//! Sums over dyads that are visited one by one.

use super::features::{ActorTable, Features, OWNERS};
use super::lanes::{self, Lanes, view, view_mut};
use crate::design::{BATCH, Layer, Role};
use crate::history::Dyad;
use crate::packed;
use crate::simd::{Buffer, Isa, LANES};

pub(super) struct RowSums {
    /// [`packed`] sums of (1, all features), with weights exp(z·β − `shift`).
    pub sums: Buffer,
    pub shift: Lanes,
    /// The largest exponent among the terms of `sums`.
    pub top: Lanes,
    /// Columns of weights and of each feature, for one batch.
    batch: Buffer,
    actor_features: usize,
    /// With a background, cell features have anchor 0 and need no centred copy.
    centres_cells: bool,
    isa: Isa,
}

impl RowSums {
    pub fn new(layer: &Layer, isa: Isa) -> Self {
        let features = layer.statistics.len();
        Self {
            sums: Buffer::zeros(packed::len(features + 1) * LANES),
            shift: lanes::ZERO,
            top: lanes::ZERO,
            batch: Buffer::zeros((features + 1) * BATCH),
            actor_features: layer.features(Role::Cell).start,
            centres_cells: !layer.has_background,
            isa,
        }
    }

    pub fn clear(&mut self, shift: Lanes) {
        self.sums.fill(0.0);
        (self.shift, self.top) = (shift, [f64::NEG_INFINITY; LANES]);
    }

    /// Adds at most [`OWNERS`] dyads: cells whose features were just computed, or background.
    #[inline(always)]
    pub fn add(
        &mut self,
        dyads: &[Dyad],
        [senders, receivers]: &[ActorTable; 2],
        cells: Option<&Features>,
    ) {
        let (weights, columns) = view_mut(&mut self.batch).split_at_mut(OWNERS);
        let weights = &mut weights[..dyads.len()];
        for (at, (weight, dyad)) in weights.iter_mut().zip(dyads).enumerate() {
            *weight =
                lanes::add(senders.predictor(dyad.sender), receivers.predictor(dyad.receiver));
            let (sender, receiver) = (senders.values(dyad.sender), receivers.values(dyad.receiver));
            for (feature, &value) in sender.iter().enumerate() {
                columns[feature * OWNERS + at] = value;
            }
            for (feature, &value) in receiver.iter().enumerate() {
                columns[(sender.len() + feature) * OWNERS + at] = value;
            }
        }
        if let Some(cells) = cells {
            let centred = columns[self.actor_features * OWNERS..].chunks_mut(OWNERS);
            for ((output, &(coefficient, anchor)), centred) in
                cells.basis.iter().enumerate().zip(centred)
            {
                for ((weight, centred), &value) in
                    weights.iter_mut().zip(centred).zip(view(cells.machine.output(output)))
                {
                    let mut value = value;
                    if self.centres_cells {
                        value = lanes::sub(value, anchor);
                        *centred = value;
                    }
                    *weight = lanes::add(*weight, lanes::mul([coefficient; LANES], value));
                }
            }
        }
        let (shift, mut top) = (self.shift, self.top);
        for weight in &mut *weights {
            *weight = lanes::sub(*weight, shift);
            top = lanes::max(top, *weight);
        }
        self.top = top;

        let (weights, columns) = (weights.as_flattened_mut(), columns.as_flattened());
        self.isa.exp(weights);
        let column = |k: usize| match (k.checked_sub(self.actor_features), cells) {
            (Some(output), Some(cells)) if !self.centres_cells => cells.machine.output(output),
            _ => &columns[k * BATCH..],
        };
        let count = self.actor_features + cells.map_or(0, |cells| cells.basis.len());
        self.isa.gram_by_lane(weights, count, &column, &mut self.sums);
    }
}
