//! Rows whose values are kept: the caller's own arrays, or a sample.

use crate::math::{Buffer, padded};
use crate::support::{Result, limits};

/// What a step of a guided sample was drawn from, and how.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct GuidedStep {
    /// The rows at risk.
    pub rows: u64,
    pub draws: usize,
}

/// The caller's own arrays, or a sample of a design's rows.
#[derive(Debug)]
pub(crate) struct StoredRows {
    lengths: Vec<usize>,
    /// The padded rows before each step.
    pub(super) starts: Vec<usize>,
    statistics: usize,
    pub(super) values: Buffer,
    /// For each padded row, how many rows it stands for.
    pub weights: Option<Buffer>,
    /// For each padded row, its id, unless that is its position.
    pub positions: Option<Vec<u64>>,
    /// For each step, if the sample is guided.
    pub guided: Option<Vec<GuidedStep>>,
}

impl StoredRows {
    /// Zeros for steps with these numbers of rows.
    pub fn zeros(lengths: Vec<usize>, statistics: usize) -> Result<Self> {
        let mut starts = vec![0];
        lengths.iter().for_each(|&length| starts.push(starts[starts.len() - 1] + padded(length)));
        let rows = starts[lengths.len()];
        limits::check_memory("storing the rows", 8.0 * rows as f64 * (statistics + 2) as f64)?;
        Ok(Self {
            lengths,
            starts,
            statistics,
            values: Buffer::zeros(rows * statistics),
            weights: None,
            positions: None,
            guided: None,
        })
    }

    pub fn len(&self, step: usize) -> usize {
        self.lengths[step]
    }

    pub fn padded_rows(&self) -> usize {
        self.starts[self.lengths.len()]
    }

    /// Where the rows of a step are in `weights` and `positions`.
    pub fn range(&self, step: usize) -> std::ops::Range<usize> {
        self.starts[step]..self.starts[step] + self.lengths[step]
    }

    pub fn statistics(&self) -> usize {
        self.statistics
    }

    /// It is 0 for a step without rows.
    pub fn value(&self, step: usize, row: u64, statistic: usize) -> f64 {
        let (start, stride) = (self.starts[step] * self.statistics, padded(self.len(step)));
        if stride == 0 { 0.0 } else { self.values[start + statistic * stride + row as usize] }
    }

    /// The padded columns of all steps, one after another.
    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// The padded columns of each step.
    pub fn buffers_mut(&mut self) -> Vec<&mut [f64]> {
        let mut rest = &mut *self.values;
        let buffer = |&length: &usize| {
            rest.split_off_mut(..padded(length) * self.statistics)
                .expect("the blocks fill the buffer")
        };
        self.lengths.iter().map(buffer).collect()
    }

    pub fn bytes(&self) -> f64 {
        let extras = usize::from(self.weights.is_some()) + usize::from(self.positions.is_some());
        8.0 * (self.values.len() + extras * self.padded_rows()) as f64
    }
}
