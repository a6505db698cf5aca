//! All rows of one time point, as columns padded to whole vectors.

use ndarray::{ArrayView2, ShapeBuilder, s};

use crate::design::model::{Design, RowSource};
use crate::design::reader::Reader;
use crate::design::sets::SetCursor;
use crate::design::tape_columns::TapeColumns;
use crate::math::{Buffer, padded};
use crate::support::{Result, refuse};

/// The rows of one step. The padding repeats the last row, so it is harmless at weight 0.
pub struct Rows<'a> {
    values: &'a [f64],
    count: usize,
    /// The number of rows.
    pub len: usize,
    /// The length of a padded column.
    pub stride: usize,
    /// The padded weights with which the rows enter the likelihood, unless all are 1.
    pub likelihood_weights: Option<&'a [f64]>,
}

impl<'a> Rows<'a> {
    /// `len` rows without weights, from their padded columns. There must be some.
    pub(crate) fn new(values: &'a [f64], len: usize) -> Self {
        let stride = padded(len);
        Self { values, count: values.len() / stride, len, stride, likelihood_weights: None }
    }

    /// One statistic of each row.
    pub fn column(&self, statistic: usize) -> &'a [f64] {
        &self.padded_column(statistic)[..self.len]
    }

    pub(crate) fn padded_column(&self, statistic: usize) -> &'a [f64] {
        &self.values[statistic * self.stride..][..self.stride]
    }

    /// Each row's x·β.
    pub(crate) fn predictors(&self, beta: &[f64]) -> Result<Vec<f64>> {
        let mut logs = vec![0.0; self.len];
        for (k, beta) in beta.iter().enumerate() {
            logs.iter_mut().zip(self.column(k)).for_each(|(log, value)| *log += beta * value);
        }
        if logs.iter().any(|log| !log.is_finite()) {
            refuse!("the rates at these coefficients are beyond the range of a float");
        }
        Ok(logs)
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

/// One thread's access to the rows, one time point at a time.
pub struct RowCursor {
    design: Design,
    pub(crate) reader: Option<Reader>,
    buffer: Buffer,
    /// The step and the block whose rows are in `buffer`, and their number.
    filled: Option<((usize, Option<usize>), usize)>,
    /// In a pool, the latest member and its cursor.
    member: Option<(usize, Box<RowCursor>)>,
    sets: Option<Box<SetCursor>>,
}

impl RowCursor {
    pub(crate) fn new(design: &Design) -> Self {
        Self {
            design: design.clone(),
            reader: None,
            buffer: Buffer::default(),
            filled: None,
            member: None,
            sets: None,
        }
    }

    /// All rows of a step. Reading steps in order is fastest.
    pub fn rows(&mut self, step: usize) -> Rows<'_> {
        self.rows_in(step, None)
    }

    /// All rows, or those of one block of a design.
    pub(crate) fn rows_in(&mut self, step: usize, block: Option<usize>) -> Rows<'_> {
        let count = self.design.names().len();
        match self.design.source() {
            RowSource::Sequences(pool) => {
                let (member, step) = pool.locate(step);
                self.member.take_if(|known| known.0 != member);
                let new = || (member, Box::new(Self::new(&pool.members[member])));
                self.member.get_or_insert_with(new).1.rows_in(step, block)
            }
            RowSource::Sets(rows) if rows.chosen.is_none() => {
                let (len, stride) = (rows.len(step), padded(rows.len(step)));
                self.buffer.reserve(stride * count);
                let values = &mut self.buffer[..stride * count];
                let cursor = self.sets.get_or_insert_with(|| SetCursor::new(&rows.columns).into());
                cursor.at(step).read_candidates(values);
                Rows::new(values, len)
            }
            RowSource::Stored(_) | RowSource::Sets(_) => {
                let stored = self.design.stored().expect("the rows are stored");
                let weights = stored.weights.as_ref().filter(|_| self.design.is_weighted());
                let (start, len) = (stored.starts[step], stored.len(step));
                let stride = padded(len);
                let likelihood_weights = weights.map(|weights| &weights[start..][..stride]);
                let values = &stored.values[start * count..][..stride * count];
                Rows { values, count, len, stride, likelihood_weights }
            }
            RowSource::Tape(columns) => {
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
    queries: impl Iterator<Item = (usize, crate::data::Row)>,
    buffer: &mut [f64],
    len: usize,
) {
    columns.read(reader, queries, |first, statistic, values| {
        buffer[statistic * padded(len) + first..][..values.len()].copy_from_slice(values);
    });
    pad(buffer, len);
}
