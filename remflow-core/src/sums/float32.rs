//! The dense evaluator in float32, for comparisons with libraries whose default that is.
//!
//! Products are added in float32 only within a tile of rows. All further sums are in float64.

use std::ops::Range;
use std::sync::Arc;

use super::Worker;
use super::moments::Moments;
use crate::design::RowCursor;
use crate::math::packed;
use crate::math::simd::{Buffer, Isa, SINGLE_WIDTH, SingleSums};
use crate::statistics::Statistics;
use crate::support::error::Result;
use crate::support::limits;

const TILE: usize = 512;

/// A rounded copy of stored rows. Each tile has its columns in turn, padded to whole vectors, and
/// then its weights if there are any.
pub(crate) struct SingleRows {
    statistics: Statistics,
    columns: usize,
    values: Buffer,
    starts: Vec<usize>,
}

impl SingleRows {
    pub fn new(statistics: &Statistics) -> Result<Self> {
        let (mut cursor, count) = (RowCursor::new(statistics), statistics.names().len());
        let columns = count + usize::from(cursor.rows(0).likelihood_weights.is_some());
        let mut starts = vec![0];
        for step in 0..statistics.time_points() {
            let rows = (statistics.rows_at(step) as usize).next_multiple_of(SINGLE_WIDTH);
            starts.push(starts[step] + rows * columns);
        }
        let length = starts[statistics.time_points()];
        limits::check_memory("storing the rows in float32", 4.0 * length as f64)?;
        let mut values = Buffer::zeros(length / 2);
        let mut slots = bytemuck::cast_slice_mut::<f64, f32>(&mut values).iter_mut();
        for step in 0..statistics.time_points() {
            let rows = cursor.rows(step);
            for tile in tiles(rows.len) {
                let padded = tile.start..tile.end.next_multiple_of(SINGLE_WIDTH);
                for column in (0..count).map(|k| rows.column(k)).chain(rows.likelihood_weights) {
                    for (row, slot) in padded.clone().zip(&mut slots) {
                        *slot = column[row.min(rows.len - 1)] as f32;
                    }
                }
            }
        }
        Ok(Self { statistics: statistics.clone(), columns, values, starts })
    }
}

fn tiles(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(TILE).map(move |first| first..rows.min(first + TILE))
}

pub(crate) struct Single {
    rows: Arc<SingleRows>,
    isa: Isa,
    beta: Vec<f64>,
    sums: SingleSums,
    own_features: Vec<usize>,
    no_offsets: Vec<f64>,
    moments: Moments,
}

impl Single {
    pub fn new(rows: &Arc<SingleRows>, isa: Isa) -> Self {
        let count = rows.statistics.names().len();
        Self {
            rows: rows.clone(),
            isa,
            beta: Vec::new(),
            sums: SingleSums {
                sums: vec![0.0; packed::len(count + 1)],
                shift: 0.0,
                scratch: Buffer::zeros((count + 2) * TILE / 2),
            },
            own_features: (0..count).collect(),
            no_offsets: vec![0.0; count],
            moments: Moments::new(count),
        }
    }
}

impl Worker for Single {
    fn begin(&mut self, beta: &[f64], _: Range<usize>) {
        beta.clone_into(&mut self.beta);
    }

    fn moments(&mut self, step: usize) -> &Moments {
        let SingleRows { statistics, columns, values, starts } = &*self.rows;
        let values = &bytemuck::cast_slice::<f64, f32>(values)[starts[step]..];
        let (origin, sums) = (statistics.observed().reference(step), &mut self.sums);
        sums.sums.fill(0.0);
        sums.shift = 0.0;
        for tile in tiles(statistics.rows_at(step) as usize) {
            let length = tile.len().next_multiple_of(SINGLE_WIDTH) * columns;
            let values = &values[tile.start * columns..][..length];
            self.isa.add_single_tile(values, tile.len(), origin, &self.beta, sums);
        }
        self.moments.set(&sums.sums, sums.shift, &self.own_features, &self.no_offsets, &self.beta);
        &self.moments
    }
}
