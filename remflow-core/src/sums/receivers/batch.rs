//! Weighted sums over some rows of a choice, which stay in the range of a float.

use crate::design::{BATCH, Machine};
use crate::math::{Buffer, Isa, packed, padded};

/// No weight exceeds the `exp` of this.
const HEADROOM: f64 = 30.0;

/// [`packed`] sums of (1, features), with weights exp(z·β − `shift`).
pub(super) struct ShiftedSums {
    pub values: Vec<f64>,
    pub shift: f64,
}

impl ShiftedSums {
    pub fn new(features: usize) -> Self {
        Self { values: vec![0.0; packed::len(features + 1)], shift: 0.0 }
    }

    pub fn clear(&mut self) {
        self.values.fill(0.0);
        self.shift = f64::MIN;
    }

    pub fn make_room_for(&mut self, exponent: f64) {
        if exponent - self.shift > HEADROOM {
            let factor = (std::mem::replace(&mut self.shift, exponent) - exponent).exp();
            self.values.iter_mut().for_each(|sum| *sum *= factor);
        }
    }
}

/// A batch of rows: their features less the anchors, and z·β over the features so far.
pub(super) struct FeatureBatch {
    pub coefficients: Vec<f64>,
    columns: Buffer,
    exponents: Buffer,
    weights: Buffer,
    rows: usize,
    features: usize,
    isa: Isa,
}

impl FeatureBatch {
    pub fn new(features: usize, isa: Isa) -> Self {
        Self {
            coefficients: Vec::new(),
            columns: Buffer::zeros(features * BATCH),
            exponents: Buffer::zeros(BATCH),
            weights: Buffer::zeros(BATCH),
            rows: 0,
            features: 0,
            isa,
        }
    }

    pub fn start(&mut self, rows: usize) {
        (self.rows, self.features) = (rows, 0);
        self.exponents[..padded(rows)].fill(0.0);
    }

    /// Starts with a row for each of some classes, from the logs of their weights and the means of
    /// their first features. Those are measured from a point that lies `gaps` above the anchors.
    pub fn start_classes<'a>(
        &mut self,
        logs: &[f64],
        means: impl Iterator<Item = &'a [f64]>,
        gaps: &[f64],
    ) {
        self.start(logs.len());
        let moved = packed::dot(gaps, &self.coefficients);
        self.exponents.iter_mut().zip(logs).for_each(|(exponent, log)| *exponent = log + moved);
        for (means, gap) in means.zip(gaps) {
            let column = &mut self.columns[self.features * BATCH..][..padded(self.rows)];
            column.iter_mut().zip(means).for_each(|(z, mean)| *z = mean + gap);
            column[self.rows..].fill(0.0);
            self.features += 1;
        }
    }

    /// Takes the next features from the outputs of `machine`.
    pub fn extend(&mut self, machine: &Machine, anchors: &[f64]) {
        self.isa.run(
            #[inline(always)]
            || {
                for (output, anchor) in anchors.iter().enumerate() {
                    let coefficient = self.coefficients[self.features];
                    let column = &mut self.columns[self.features * BATCH..][..padded(self.rows)];
                    let values = &machine.output(output)[..self.rows];
                    for ((z, exponent), value) in
                        column.iter_mut().zip(&mut *self.exponents).zip(values)
                    {
                        *z = value - anchor;
                        *exponent += coefficient * *z;
                    }
                    column[self.rows..].fill(0.0);
                    self.features += 1;
                }
            },
        );
    }

    /// Returns the weights that the rows have in `sums`.
    pub fn add_to(&mut self, sums: &mut ShiftedSums) -> &[f64] {
        let (weights, exponents) =
            (&mut self.weights[..padded(self.rows)], &self.exponents[..self.rows]);
        self.isa.run(
            #[inline(always)]
            || {
                if exponents
                    .iter()
                    .fold(false, |any, exponent| any | (exponent - sums.shift > HEADROOM))
                {
                    sums.make_room_for(exponents.iter().copied().fold(f64::MIN, f64::max));
                }
                weights
                    .iter_mut()
                    .zip(exponents)
                    .for_each(|(weight, exponent)| *weight = exponent - sums.shift);
            },
        );
        self.isa.exp(weights);
        weights[self.rows..].fill(0.0);
        self.isa.gram(weights, self.features, &|k| &self.columns[k * BATCH..], &mut sums.values);
        &self.weights[..self.rows]
    }
}
