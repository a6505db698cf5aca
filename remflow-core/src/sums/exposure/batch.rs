//! Some intervals, as columns.

use std::ops::Range;

use crate::design::BATCH;
use crate::math::{Buffer, Isa, padded};

/// A value for each interval of a batch. It is 0 from there to the end of the last vector.
pub(crate) type Lane = [f64; BATCH];

#[derive(Clone)]
pub(crate) struct ExposureBatch {
    pub len: usize,
    /// What the caller calls the unit of each interval.
    pub labels: Vec<u32>,
    pub steps: Vec<Range<u32>>,
    /// If each interval is a row of one step, where the first comes among the rows of that step.
    pub first_row: usize,
    /// The weights, and then each statistic. What follows `len` is finite, at weight 0.
    values: Buffer,
}

impl ExposureBatch {
    pub fn new(statistics: usize) -> Self {
        let values = Buffer::zeros((statistics + 1) * BATCH);
        Self { len: 0, labels: vec![0; BATCH], steps: vec![0..0; BATCH], first_row: 0, values }
    }

    pub fn bytes_per_interval(statistics: usize) -> f64 {
        20.0 + 8.0 * statistics as f64
    }

    /// The weights for `None`, or else a statistic.
    pub fn slots(&mut self, column: Option<usize>) -> &mut [f64] {
        &mut self.values[column.map_or(0, |k| k + 1) * BATCH..][..BATCH]
    }

    /// To be called once `len` intervals are filled.
    pub fn close(&mut self, len: usize) {
        self.len = len;
        self.values.chunks_mut(BATCH).for_each(|column| column[len..padded(len)].fill(0.0));
    }

    pub fn labels(&self) -> impl Iterator<Item = usize> {
        self.labels[..self.len].iter().map(|&label| label as usize)
    }

    /// The step of a batch of rows.
    pub fn step(&self) -> usize {
        self.steps[0].start as usize
    }

    /// How many rows each interval stands for.
    pub fn weights(&self) -> &[f64] {
        &self.values[..padded(self.len)]
    }

    pub fn column(&self, k: usize) -> &[f64] {
        &self.values[(k + 1) * BATCH..][..padded(self.len)]
    }

    /// `offset` + (x − `origin`)·β.
    pub fn predictors(&self, origin: &[f64], beta: &[f64], offset: f64) -> Lane {
        let mut sums = [0.0; BATCH];
        Isa::best().run(
            #[inline(always)]
            || {
                sums[..self.len].fill(offset);
                for (k, (origin, beta)) in origin.iter().zip(beta).enumerate() {
                    let terms = sums[..self.len].iter_mut().zip(self.column(k));
                    terms.for_each(|(sum, value)| *sum += (value - origin) * beta);
                }
            },
        );
        sums
    }

    /// The same with each weight times the `exp` of the columns `offsets`.
    pub(super) fn weighted_by(&self, offsets: Range<usize>) -> Self {
        let beta = Vec::from_iter((0..offsets.end).map(|k| f64::from(offsets.contains(&k))));
        let (mut weighted, mut weights) =
            (self.clone(), self.predictors(&vec![0.0; offsets.end], &beta, 0.0));
        self.exponentiate(&mut weights);
        weighted.slots(None).copy_from_slice(&weights);
        weighted
    }

    /// Turns predictors into weighted rates.
    pub fn exponentiate(&self, lane: &mut Lane) {
        Isa::best().exp(&mut lane[..padded(self.len)]);
        lane.iter_mut().zip(self.weights()).for_each(|(rate, weight)| *rate *= weight);
    }

    /// Adds the packed sums of (1, x − `origin`) under `weights`.
    pub fn add_moments(&self, weights: &Lane, origin: &[f64], sums: &mut [f64]) {
        let (isa, length) = (Isa::best(), padded(self.len));
        if origin.iter().all(|&origin| origin == 0.0) {
            return isa.gram(&weights[..length], origin.len(), &|k| self.column(k), sums);
        }
        let mut centred = Vec::with_capacity(origin.len() * length);
        for (k, origin) in origin.iter().enumerate() {
            centred.extend(self.column(k).iter().map(|value| value - origin));
        }
        isa.gram(&weights[..length], origin.len(), &|k| &centred[k * length..][..length], sums);
    }
}
