//! Features times their coefficients, and the size of such terms, which bounds their rounding.

use super::pairs::PairTerms;
use crate::data::Side;
use crate::design::{BATCH, FeatureCursor, Role};
use crate::math::Isa;

/// The part of the predictor that each actor gives to its rows. The senders' has the offsets too.
#[derive(Clone)]
pub(super) struct ActorTerms {
    pub senders: Vec<f64>,
    pub receivers: Vec<f64>,
    pub size: f64,
}

impl ActorTerms {
    /// Moves `features` to `step`.
    pub fn at(features: &mut FeatureCursor, step: usize, beta: &[f64]) -> Self {
        features.seek(step);
        let block = features.block.clone();
        let actors = Vec::from_iter(0..block.actors() as u32);
        let offsets = block.offsets(step).iter().zip(beta).map(|(offset, beta)| offset * beta);
        let mut size = offsets.clone().map(f64::abs).sum();
        let [senders, receivers] =
            [(Role::Sender, offsets.sum()), (Role::Receiver, 0.0)].map(|(role, start)| {
                let mut sums = vec![start; actors.len()];
                let mut sizes = vec![0.0; block.features(role).len()];
                add_features(features, (step, beta), role, &actors, &mut sums, &mut sizes);
                size += sizes.iter().sum::<f64>();
                sums
            });
        Self { senders, receivers, size }
    }
}

/// Adds to `sums` the terms of some actors or cells, measured from the anchors of `step`. `sizes`
/// keeps the largest size of each feature's terms.
pub(super) fn add_features(
    features: &mut FeatureCursor,
    (step, beta): (usize, &[f64]),
    role: Role,
    owners: &[u32],
    sums: &mut [f64],
    sizes: &mut [f64],
) {
    let block = features.block.clone();
    for (owners, sums) in owners.chunks(BATCH).zip(sums.chunks_mut(BATCH)) {
        let machine = features.features(role, owners);
        for (output, feature) in block.features(role).enumerate() {
            let (anchor, coefficient) =
                (block.anchors(step)[feature], block.coefficient(feature, beta));
            let size = add_terms(sums, machine.output(output), anchor, coefficient);
            if block.is_of_statistic(feature) {
                sizes[output] = sizes[output].max(size + (anchor * coefficient).abs());
            }
        }
    }
}

/// The pair features of a block at a step, measured from its anchors.
pub(super) struct PairFeatureTerms<'a> {
    pub features: &'a mut FeatureCursor,
    pub step: usize,
    pub beta: &'a [f64],
}

impl PairTerms for PairFeatureTerms<'_> {
    fn class(&self, side: Side, actor: u32, key: &mut Vec<u64>) {
        key.extend(self.features.class(side, actor));
    }

    fn add(&mut self, sender: u32, receivers: &[u32], sums: &mut [f64]) -> f64 {
        let (block, mut largest) = (self.features.block.clone(), 0f64);
        for (receivers, sums) in receivers.chunks(BATCH).zip(sums.chunks_mut(BATCH)) {
            let machine = self.features.pair_features(sender, receivers);
            let add = |(output, feature): (usize, usize)| {
                let (anchor, coefficient) =
                    (block.anchors(self.step)[feature], block.coefficient(feature, self.beta));
                add_terms(sums, machine.output(output), anchor, coefficient)
                    + (anchor * coefficient).abs()
            };
            let features = block.features(Role::Cell).take(block.pair_features());
            largest = largest.max(features.enumerate().map(add).sum());
        }
        largest
    }
}

/// Adds `coefficient` times (`values` − `origin`) to `sums`, and returns the size of the largest.
pub(super) fn add_terms(sums: &mut [f64], values: &[f64], origin: f64, coefficient: f64) -> f64 {
    Isa::best().run(
        #[inline(always)]
        || {
            let mut largest = 0;
            for (sum, value) in sums.iter_mut().zip(values) {
                let term = (value - origin) * coefficient;
                *sum += term;
                // Sizes order as their bits do, and a maximum of integers vectorises.
                largest = largest.max(term.abs().to_bits());
            }
            f64::from_bits(largest)
        },
    )
}
