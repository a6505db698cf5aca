//! The dense evaluator in float32, for comparisons with libraries whose default that is.
//!
//! Products are added in float32 only within a tile of rows. All further sums are in float64.

use std::ops::Range;
use std::sync::Arc;

use super::cpu::{Cpu, CpuWith};
use super::threads::Threads;
use super::{Backend, Engine, Plan, Task};
use crate::design::{Design, RowCursor};
use crate::math::{Buffer, Isa, SINGLE_WIDTH, SingleSums, packed};
use crate::sums::{Moments, Schedule, Worker};
use crate::support::{Control, Result, limits, refuse};

const TILE: usize = 512;

/// A backend for the benchmarks alone, since float32 is too coarse for a fit.
#[doc(hidden)]
#[derive(Debug)]
pub struct Float32(Isa);

impl Float32 {
    /// On each instruction set that can run here, from the scalar one to the best.
    pub fn on_each_instruction_set() -> Vec<Arc<dyn Backend>> {
        Isa::all().into_iter().map(|isa| Arc::new(Self(isa)) as _).collect()
    }
}

impl Backend for Float32 {
    fn name(&self) -> &'static str {
        Cpu.name()
    }

    fn plan(&self, task: &Task) -> Result<Plan> {
        if !task.scoring.is_stored() {
            refuse!("float32 applies to your own arrays and to sampled risk sets only");
        }
        CpuWith(self.0).plan(task)
    }

    fn engine(&self, task: &Task, _: &Plan, _: &Control) -> Result<Box<dyn Engine>> {
        let (design, rows) =
            (&task.scoring.design, Arc::new(SingleRows::new(&task.scoring.design)?));
        Ok(Threads::engine(&task.scoring, Schedule::of(design, task.evaluator)?, || {
            Single::new(&rows, self.0)
        }))
    }
}

/// A rounded copy of stored rows. Each tile has its columns in turn, padded to whole vectors, and
/// then its weights if there are any.
struct SingleRows {
    design: Design,
    columns: usize,
    values: Buffer,
    starts: Vec<usize>,
}

impl SingleRows {
    pub fn new(design: &Design) -> Result<Self> {
        let (mut cursor, count) = (RowCursor::new(design), design.names().len());
        let columns = count + usize::from(cursor.rows(0).likelihood_weights.is_some());
        let mut starts = vec![0];
        for step in 0..design.steps() {
            let rows = (design.rows_at(step) as usize).next_multiple_of(SINGLE_WIDTH);
            starts.push(starts[step] + rows * columns);
        }
        let length = starts[design.steps()];
        limits::check_memory("storing the rows in float32", 4.0 * length as f64)?;
        let mut values = Buffer::zeros(length / 2);
        let mut slots = bytemuck::cast_slice_mut::<f64, f32>(&mut values).iter_mut();
        for step in 0..design.steps() {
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
        Ok(Self { design: design.clone(), columns, values, starts })
    }
}

fn tiles(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(TILE).map(move |first| first..rows.min(first + TILE))
}

struct Single {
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
        let count = rows.design.names().len();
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
        let SingleRows { design, columns, values, starts } = &*self.rows;
        let values = &bytemuck::cast_slice::<f64, f32>(values)[starts[step]..];
        let (origin, sums) = (design.observed().reference(step), &mut self.sums);
        sums.sums.fill(0.0);
        sums.shift = 0.0;
        for tile in tiles(design.rows_at(step) as usize) {
            let length = tile.len().next_multiple_of(SINGLE_WIDTH) * columns;
            let values = &values[tile.start * columns..][..length];
            self.isa.add_single_tile(values, tile.len(), origin, &self.beta, sums);
        }
        self.moments.set(&sums.sums, sums.shift, &self.own_features, &self.no_offsets, &self.beta);
        &self.moments
    }
}
