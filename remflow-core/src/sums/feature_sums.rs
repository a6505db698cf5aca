//! What running sums and the sweep know of a block at one step.

use std::f64::consts::LN_2;
use std::sync::Arc;

use super::moments::Moments;
use crate::design::RowBlock;

/// Sums of this kind can be added over steps, which [`Moments`] cannot.
#[derive(Clone)]
pub(crate) struct FeatureSums {
    pub block: Arc<RowBlock>,
    /// The [`packed`](crate::math::packed) sums of (1, features), or for the score their first column.
    pub values: Vec<f64>,
    /// The log of the factor that the weights leave out.
    pub log_scale: f64,
    /// The statistics of a row whose features are all 0, less those of the step's reference row.
    pub offsets: Vec<f64>,
}

impl FeatureSums {
    pub fn new(block: &Arc<RowBlock>) -> Self {
        let offsets = block.offsets(0).to_vec();
        Self { block: block.clone(), values: Vec::new(), log_scale: 0.0, offsets }
    }

    /// Says that the features are measured from `anchors`, and the weights' exponents from `shift`.
    #[inline]
    pub(super) fn locate(&mut self, step: usize, anchors: &[f64], shift: f64) {
        let block = &*self.block;
        self.offsets.iter_mut().zip(block.offsets(step)).for_each(|(own, offset)| *own = *offset);
        for ((&k, used), present) in block.statistics.iter().zip(anchors).zip(block.anchors(step)) {
            self.offsets.get_mut(k).into_iter().for_each(|offset| *offset += used - present);
        }
        self.log_scale = shift - if block.is_mirrored { LN_2 } else { 0.0 };
    }

    pub fn moments(&self, beta: &[f64], out: &mut Moments) {
        out.set(&self.values, self.log_scale, &self.block.statistics, &self.offsets, beta);
    }
}

/// What a worker has for one block of rows.
pub(crate) enum BlockSums<'a> {
    Features(&'a FeatureSums),
    /// Those of the step before, whose rows had the same statistics. Their offsets are of that step.
    AsBefore(&'a FeatureSums),
    Moments(&'a Moments),
}
