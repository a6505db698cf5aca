//! All rows of one time point, as columns padded to whole vectors.

use ndarray::{ArrayView2, ShapeBuilder, s};

use crate::design::reader::Reader;
use crate::design::tape_columns::TapeColumns;
use crate::math::simd::{Buffer, padded};
use crate::statistics::{RowSource, Statistics};
use crate::support::error::Result;
use crate::support::limits;

/// The padding repeats the last row, so it is harmless at weight 0.
#[doc(hidden)]
pub struct Rows<'a> {
    values: &'a [f64],
    count: usize,
    pub len: usize,
    pub stride: usize,
    /// The padded weights with which the rows enter the likelihood, unless all are 1.
    pub likelihood_weights: Option<&'a [f64]>,
}

impl<'a> Rows<'a> {
    pub fn column(&self, statistic: usize) -> &'a [f64] {
        &self.padded_column(statistic)[..self.len]
    }

    pub fn padded_column(&self, statistic: usize) -> &'a [f64] {
        &self.values[statistic * self.stride..][..self.stride]
    }

    /// Rows by statistics.
    pub fn matrix(&self) -> ArrayView2<'a, f64> {
        let shape = (self.stride, self.count).f();
        ArrayView2::from_shape(shape, self.values)
            .expect("the columns fill the slice")
            .slice_move(s![..self.len, ..])
    }
}

pub(crate) fn pad(buffer: &mut [f64], len: usize) {
    for column in buffer.chunks_exact_mut(padded(len).max(1)) {
        let last = column[len - 1];
        column[len..].fill(last);
    }
}

/// The caller's own arrays, or a sample of a design's rows.
#[derive(Debug)]
pub(crate) struct StoredRows {
    lengths: Vec<usize>,
    /// The padded rows before each step.
    starts: Vec<usize>,
    statistics: usize,
    values: Buffer,
    /// For each padded row, how many rows it stands for.
    pub weights: Option<Buffer>,
    /// For each padded row, its id, unless that is its position.
    pub positions: Option<Vec<u64>>,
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

/// One thread's access to the rows, one time point at a time.
#[doc(hidden)]
pub struct RowCursor {
    statistics: Statistics,
    pub(crate) reader: Option<Reader>,
    buffer: Buffer,
    /// The step and the block whose rows are in `buffer`, and their number.
    filled: Option<((usize, Option<usize>), usize)>,
    /// In a pool, the latest member and its cursor.
    member: Option<(usize, Box<RowCursor>)>,
}

impl RowCursor {
    pub fn new(statistics: &Statistics) -> Self {
        Self {
            statistics: statistics.clone(),
            reader: None,
            buffer: Buffer::default(),
            filled: None,
            member: None,
        }
    }

    pub fn rows(&mut self, step: usize) -> Rows<'_> {
        self.rows_in(step, None)
    }

    /// All rows, or those of one block of a design.
    pub fn rows_in(&mut self, step: usize, block: Option<usize>) -> Rows<'_> {
        let count = self.statistics.names().len();
        match &self.statistics.0.source {
            RowSource::Sequences(pool) => {
                let (member, step) = pool.locate(step);
                self.member.take_if(|known| known.0 != member);
                let new = || (member, Box::new(Self::new(&pool.members[member])));
                self.member.get_or_insert_with(new).1.rows_in(step, block)
            }
            RowSource::Stored(stored) => {
                // A conditional likelihood is right without weights (Borgan, Goldstein and Langholz 1995).
                let weights = stored.weights.as_ref().filter(|_| !self.statistics.is_ordinal());
                let (start, len) = (stored.starts[step], stored.len(step));
                let stride = padded(len);
                let likelihood_weights = weights.map(|weights| &weights[start..][..stride]);
                let values = &stored.values[start * count..][..stride * count];
                Rows { values, count, len, stride, likelihood_weights }
            }
            RowSource::Design(columns) => {
                let known = self.filled.filter(|(rows, _)| *rows == (step, block));
                let len = known.map(|(_, len)| len).unwrap_or_else(|| {
                    let (risk_sets, reader) =
                        (&columns.risk_sets, self.reader.get_or_insert_with(|| columns.reader()));
                    let len = match block.filter(|_| risk_sets.blocks() > 1) {
                        Some(_) => risk_sets.rows(step, block).count(),
                        None => risk_sets.row_count(step) as usize,
                    };
                    self.buffer.reserve(padded(len) * count);
                    let rows = risk_sets.rows(step, block).map(|row| (step, row));
                    fill(columns, reader, rows, &mut self.buffer[..padded(len) * count], len);
                    len
                });
                self.filled = Some(((step, block), len));
                let stride = padded(len);
                Rows {
                    values: &self.buffer[..stride * count],
                    count,
                    len,
                    stride,
                    likelihood_weights: None,
                }
            }
        }
    }
}

/// Reads `len` queries into padded columns.
pub(crate) fn fill(
    columns: &TapeColumns,
    reader: &mut Reader,
    queries: impl Iterator<Item = (usize, crate::data::history::Row)>,
    buffer: &mut [f64],
    len: usize,
) {
    columns.read(reader, queries, |first, statistic, values| {
        buffer[statistic * padded(len) + first..][..values.len()].copy_from_slice(values);
    });
    pad(buffer, len);
}
