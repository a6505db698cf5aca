//! The log rates of actors and cells in 16 lanes, each of which has the series of one step.

use pulp::Simd;

use crate::design::{ABSENT, Machine, Role, RowBlock};
use crate::math::LANES;
use crate::sums::sweep::lanes::{self, Lanes, ZERO, view};

/// A feature's coefficient and anchors, and the largest size of its terms so far.
pub(super) struct LaneTerm {
    pub coefficient: f64,
    pub anchors: Lanes,
    pub size: Lanes,
}

impl LaneTerm {
    /// Those of all features of a role. Each lane has the anchors of one of the steps `anchored`.
    pub fn all(block: &RowBlock, role: Role, beta: &[f64], anchored: [usize; LANES]) -> Vec<Self> {
        let of_feature = |feature| Self {
            coefficient: block.coefficient(feature, beta),
            anchors: anchored.map(|step| block.anchors(step)[feature]),
            size: ZERO,
        };
        block.features(role).map(of_feature).collect()
    }

    /// Adds the terms of the feature's `values` to `logs`.
    #[inline(always)]
    pub fn add(&mut self, simd: impl Simd, values: &[f64], logs: &mut [Lanes]) {
        let Self { coefficient, anchors, mut size } = *self;
        for (log, &value) in logs.iter_mut().zip(view(values)) {
            let term = lanes::mul(simd, lanes::sub(simd, value, anchors), [coefficient; LANES]);
            *log = lanes::add(simd, *log, term);
            size = lanes::max(simd, size, lanes::abs(simd, term));
        }
        self.size = size;
    }
}

/// `own` has the actors' part of some cells, whose features are the outputs of `machine`. It gets
/// their log rates, and `background` those that they would have without values of their own.
#[inline(always)]
pub(super) fn add_cell_terms(
    simd: impl Simd,
    block: &RowBlock,
    (terms, machine): (&mut [LaneTerm], &Machine),
    [own, background]: [&mut [Lanes]; 2],
) {
    match block.has_background {
        true => background.copy_from_slice(own),
        false => background.fill([ABSENT; LANES]),
    }
    for (output, term) in terms.iter_mut().enumerate() {
        term.add(simd, machine.output(output), own);
        if output + 1 == block.pair_features() {
            background.copy_from_slice(own);
        }
    }
}
