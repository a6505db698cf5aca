//! The host's side of `dense.cu`: rows in pieces, held on the device or streamed to it.

use std::ops::Range;

use cudarc::driver::CudaFunction;
use remflow_core::design::RowCursor;
use remflow_core::likelihood::backend::Task;
use remflow_core::support::limits::check_memory;
use remflow_core::{Control, Result};

use crate::cost::{LONGEST_LAUNCH_SECONDS, Speed};
use crate::queue::{DeviceBuffer, Element, Queue, words};
use crate::scorer::{Basis, Launch, Summer};
use crate::source::{self, FEATURES_PER_STATISTIC, SumTiles, WARP};

/// The rows that a warp sums: enough that adding up its lanes costs little.
const PIECE_ROWS: usize = 1024;

/// The most that is packed on the host for one copy.
const CHUNK_BYTES: usize = 32 << 20;

/// An array stays on the device if it takes no more than this share of the free memory.
const RESIDENT_SHARE: f64 = 0.8;

#[derive(Clone)]
pub(crate) struct DenseLayout {
    pub sums: SumTiles,
    pub value_bytes: usize,
    pub row_bytes: usize,
    pub row_seconds: f64,
    /// Whether all rows stay on the device. If not, it has `chunk_rows` at a time.
    pub is_resident: bool,
    pub chunk_rows: usize,
    columns: usize,
    piece_rows: usize,
    /// The most in one launch.
    launch_rows: usize,
    /// The rows, and the pieces, before each step and after the last.
    rows_before: Vec<usize>,
    pieces_before: Vec<usize>,
}

impl DenseLayout {
    pub fn new(task: &Task, speed: &Speed, free_bytes: usize, value_bytes: usize) -> Result<Self> {
        let (scoring, allowed) = (&task.scoring, task.chunk_rows.unwrap_or(usize::MAX));
        let sums = SumTiles { features: scoring.centre().len() };
        let columns = sums.features + usize::from(scoring.is_weighted());
        let row_bytes = columns.max(1) * value_bytes;
        let piece_rows = PIECE_ROWS.min(allowed);
        let row_seconds = speed.dense_row(sums, row_bytes);
        let launch_rows = ((LONGEST_LAUNCH_SECONDS / row_seconds) as usize).max(piece_rows);

        let (mut rows_before, mut pieces_before) = (vec![0usize], vec![0usize]);
        for step in 0..scoring.steps() {
            let rows = scoring.rows_at(step);
            rows_before.push(rows_before[step].saturating_add(rows));
            pieces_before.push(pieces_before[step].saturating_add(rows.div_ceil(piece_rows)));
        }
        let (rows, pieces) = (rows_before[scoring.steps()], pieces_before[scoring.steps()]);
        check_memory("cutting the rows into pieces", 12.0 * pieces as f64)?;
        let fits = rows as f64 * row_bytes as f64 <= RESIDENT_SHARE * free_bytes as f64;
        let chunk_rows = (CHUNK_BYTES.min(free_bytes / 4) / row_bytes).clamp(piece_rows, allowed);
        Ok(Self {
            sums,
            value_bytes,
            row_bytes,
            row_seconds,
            // A design's array is never built, on the device either.
            is_resident: scoring.is_stored() && rows <= allowed && fits,
            chunk_rows: chunk_rows.min(launch_rows).min(rows),
            columns,
            piece_rows,
            launch_rows,
            rows_before,
            pieces_before,
        })
    }

    pub fn rows_of(&self, steps: Range<usize>) -> usize {
        self.rows_before[steps.end] - self.rows_before[steps.start]
    }

    pub fn pieces_of(&self, steps: Range<usize>) -> Range<usize> {
        self.pieces_before[steps.start]..self.pieces_before[steps.end]
    }

    pub fn tables(&self, steps: Range<usize>) -> usize {
        self.pieces_of(steps).len() * self.sums.lines()
    }

    pub fn rows_on_device(&self) -> usize {
        if self.is_resident {
            self.rows_before[self.rows_before.len() - 1]
        } else {
            self.chunk_rows
        }
    }
}

pub(crate) trait Real: Element + 'static {
    fn round(value: f64) -> Self;
}

impl Real for f64 {
    fn round(value: f64) -> Self {
        value
    }
}

impl Real for f32 {
    fn round(value: f64) -> Self {
        value as Self
    }
}

/// Copies pieces from the statistics into the kernel's layout.
struct Packer<T> {
    layout: DenseLayout,
    cursor: RowCursor,
    /// For each piece, its step and the rows before it; then the number of rows.
    steps: Vec<u32>,
    row_starts: Vec<usize>,
    packed: Vec<T>,
}

impl<T: Real> Packer<T> {
    fn new(task: &Task, layout: &DenseLayout) -> Self {
        let (mut steps, mut row_starts) = (Vec::new(), Vec::new());
        for (step, rows) in layout.rows_before.windows(2).enumerate() {
            row_starts.extend((rows[0]..rows[1]).step_by(layout.piece_rows));
            steps.resize(row_starts.len(), step as u32);
        }
        row_starts.extend(layout.rows_before.last());
        let cursor = task.scoring.cursor();
        Self { layout: layout.clone(), cursor, steps, row_starts, packed: Vec::new() }
    }

    /// Takes as many of `pieces` off the front as have at most `rows` rows.
    fn take(&self, pieces: &mut Range<usize>, rows: usize) -> Range<usize> {
        let (first, ends) = (pieces.start, &self.row_starts[pieces.start + 1..=pieces.end]);
        pieces.start += ends.partition_point(|&end| end - self.row_starts[first] <= rows);
        first..pieces.start
    }

    /// Takes as many of `pieces` as make a chunk, and packs them.
    fn pack(&mut self, pieces: &mut Range<usize>) -> Range<usize> {
        let chunk = self.take(pieces, self.layout.chunk_rows);
        self.packed.clear();
        for piece in chunk.clone() {
            let step = self.steps[piece] as usize;
            let (rows, before) = (self.cursor.rows(step), self.layout.rows_before[step]);
            let own = self.row_starts[piece] - before..self.row_starts[piece + 1] - before;
            let columns = (0..self.layout.sums.features).map(|k| rows.column(k));
            for column in columns.chain(rows.likelihood_weights) {
                self.packed.extend(column[own.clone()].iter().map(|&value| T::round(value)));
            }
        }
        chunk
    }

    fn floats_before(&self, piece: usize) -> usize {
        self.row_starts[piece] * self.layout.columns
    }
}

pub(crate) struct DenseKernel<T> {
    kernel: CudaFunction,
    packer: Packer<T>,
    values: DeviceBuffer<T>,
    steps: DeviceBuffer<u32>,
    row_starts: DeviceBuffer<usize>,
    pieces_before: DeviceBuffer<usize>,
    basis: Basis,
}

impl<T: Real> DenseKernel<T> {
    pub fn new(
        queue: &mut Queue,
        task: &Task,
        layout: &DenseLayout,
        control: &Control,
    ) -> Result<Self> {
        let source = source::dense(layout.sums, task.scoring.is_weighted(), size_of::<T>() == 4);
        let [kernel] = queue.kernels(&source, ["dense_sums"])?;
        let mut packer = Packer::new(task, layout);
        let mut values = queue.zeros(layout.rows_on_device() * layout.columns)?;
        if layout.is_resident {
            let mut pieces = 0..packer.steps.len();
            while !pieces.is_empty() {
                control.check()?;
                let chunk = packer.pack(&mut pieces);
                queue.write(&mut values, packer.floats_before(chunk.start), &packer.packed)?;
            }
            packer.packed = Vec::new();
        }
        let count = layout.sums.features;
        let mut features = vec![0; count * FEATURES_PER_STATISTIC];
        (0..count).for_each(|k| features[k * FEATURES_PER_STATISTIC] = 1 + k as u32);
        Ok(Self {
            kernel,
            values,
            steps: queue.upload(&packer.steps)?,
            row_starts: queue.upload(&packer.row_starts)?,
            pieces_before: queue.upload(&layout.pieces_before)?,
            basis: Basis {
                sums: layout.sums,
                features: queue.upload(&features)?,
                offsets: queue.zeros(count)?,
                offset_stride: 0,
                is_mirrored: false,
            },
            packer,
        })
    }
}

impl<T: Real> Summer for DenseKernel<T> {
    fn basis(&self) -> &Basis {
        &self.basis
    }

    #[expect(unsafe_code)]
    fn sum(&mut self, queue: &mut Queue, launch: &Launch) -> Result<()> {
        let (sums, all) = (self.basis.sums, self.packer.layout.pieces_of(launch.steps.clone()));
        let mut pieces = all.clone();
        while !pieces.is_empty() {
            if pieces.start > all.start && self.packer.layout.is_resident {
                queue.wait()?;
            }
            launch.control.check()?;
            let (chunk, values) = if self.packer.layout.is_resident {
                let values = self.values.at(self.packer.floats_before(pieces.start));
                (self.packer.take(&mut pieces, self.packer.layout.launch_rows), values)
            } else {
                let chunk = self.packer.pack(&mut pieces);
                queue.write(&mut self.values, 0, &self.packer.packed)?;
                (chunk, self.values.at(0))
            };
            let arguments = words![
                values,
                self.row_starts.at(chunk.start),
                self.steps.at(chunk.start),
                chunk.len(),
                launch.scorer.references.at(0),
                launch.betas,
                launch.vectors,
                launch.tables.at(chunk.start - all.start),
                all.len(),
            ];
            let threads = chunk.len() * launch.vectors * sums.tiles() * WARP;
            // SAFETY: `values` has the rows of the chunk, and the layout sized the tables.
            unsafe { queue.launch(&self.kernel, threads, &arguments) }?;
        }
        let slots_before = self.pieces_before.at(launch.steps.start);
        // SAFETY: all pieces of these steps have their slot in the tables.
        unsafe { launch.merge(queue, sums, slots_before, None, None, launch.merged) }
    }
}
