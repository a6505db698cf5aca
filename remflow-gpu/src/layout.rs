//! How a pass is cut into launches. It depends on the data and on the GPU's data sheet, never on a
//! clock, so a run repeats exactly.

use std::ops::Range;

use remflow_core::likelihood::backend::Task;
use remflow_core::math::packed;
use remflow_core::sums::Evaluator;
use remflow_core::{Error, Result};

use crate::cost::{LONGEST_LAUNCH_SECONDS, Speed};
use crate::dense::DenseLayout;
use crate::source::{BLOCK, SumTiles};
use crate::sweep::{self, Parts, SweepLayout};

/// The floats that one launch may use for each kind of intermediate result.
pub(crate) const LAUNCH_FLOATS: usize = 1 << 24;

/// The same for the tables of a tabulated sweep, and the most of the GPU's memory that they take
/// unless one block of steps needs more.
const TABLE_FLOATS: usize = 1 << 27;
const TABLE_SHARE: f64 = 1.0 / 16.0;

const MOST_STEPS: usize = 1 << 16;
const MOST_VECTORS: usize = 64;

/// A rough pass takes about one step in this many, in some runs. Shorter passes are not worth one.
const ROUGH_STRIDE: usize = 12;
const ROUGH_RUNS: usize = 8;
const ROUGH_FROM_SECONDS: f64 = 0.02;

pub(crate) enum RowLayout {
    Dense(DenseLayout),
    Sweep(Vec<SweepLayout>),
}

pub(crate) struct DeviceLayout {
    pub rows: RowLayout,
    /// The steps of each launch.
    pub spans: Vec<Range<usize>>,
    /// The same for a rough pass. It is empty if none pays.
    pub rough_spans: Vec<Range<usize>>,
    /// For each row block of a sweep, how the general sweep cuts its dyads.
    pub parts: Vec<Parts>,
    /// The most that a span needs for one vector of coefficients.
    pub scratch: Scratch,
    /// The most vectors in a launch.
    pub vectors: usize,
}

/// Numbers of floats.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scratch {
    /// For the sums of all parts of all steps of a row block.
    pub tables: usize,
    /// For those of whole steps.
    pub merged: usize,
    /// For each of two more of those, which the general sweep needs.
    pub spare: usize,
    /// For the moments of all row blocks, and for the steps' shares of the results.
    pub moments: usize,
    pub shares: usize,
}

impl Scratch {
    pub fn total(self) -> usize {
        self.tables + self.merged + 2 * self.spare + self.moments + self.shares
    }
}

impl DeviceLayout {
    pub fn new(task: &Task, speed: &Speed, free_bytes: usize, value_bytes: usize) -> Result<Self> {
        let scoring = &task.scoring;
        let row_blocks =
            if task.evaluator == Evaluator::Dense { None } else { scoring.blocks()? };
        let rows = match (row_blocks, task.evaluator) {
            (_, Evaluator::Incremental) => {
                return Err(Error::Input(
                    "evaluator='incremental' does not apply to backend='cuda'; use 'auto'".into(),
                ));
            }
            (Some(row_blocks), _) => {
                RowLayout::Sweep(row_blocks.iter().map(|it| SweepLayout::new(it, speed)).collect())
            }
            (None, _) => {
                task.evaluator.check_dense()?;
                RowLayout::Dense(DenseLayout::new(task, speed, free_bytes, value_bytes)?)
            }
        };

        let (sums, entries) = (rows.sums(), packed::len(scoring.centre().len() + 1));
        let lines = sums.iter().map(|sums| sums.lines()).max().unwrap_or(0);
        // The intervals of a tabulated sweep are whole blocks of steps.
        let fewest_steps = if rows.piece() > 0 { BLOCK } else { 1 };
        let most_steps =
            (LAUNCH_FLOATS / lines.max(sums.len() * entries)).clamp(fewest_steps, MOST_STEPS);
        let piece = rows.piece();
        let spans =
            rows.cut(scoring.steps(), most_steps.min(most_pieces(piece, speed) * BLOCK), speed);
        let longest = spans.iter().map(Range::len).max().unwrap_or(0);
        let (parts, tables) = match &rows {
            RowLayout::Dense(dense) => {
                (Vec::new(), spans.iter().map(|span| dense.tables(span.clone())).max())
            }
            RowLayout::Sweep(row_blocks) => {
                let parts = Vec::from_iter(
                    row_blocks.iter().map(|it| Parts::new(&it.row_block, longest, speed)),
                );
                let floats =
                    |(parts, sums): (&Parts, &SumTiles)| longest * parts.count * sums.lines();
                let tables = parts.iter().zip(&sums).map(floats).max();
                (parts, tables)
            }
        };
        let scratch = Scratch {
            tables: tables.unwrap_or(0).max(longest.div_ceil(BLOCK) * piece),
            merged: longest * lines,
            spare: if parts.is_empty() { 0 } else { longest * lines },
            moments: longest * entries * sums.len(),
            shares: longest * entries,
        };
        let seconds =
            spans.iter().map(|span| rows.seconds(span.clone(), speed)).fold(0.0, f64::max);
        let floats = (2 * LAUNCH_FLOATS).min(free_bytes / 64);
        let vectors = ((LONGEST_LAUNCH_SECONDS / seconds) as usize).min(floats / scratch.total());
        let rough_spans = rows.rough_spans(scoring.steps(), longest, speed);
        Ok(Self {
            rows,
            spans,
            rough_spans,
            parts,
            scratch,
            vectors: vectors.clamp(1, MOST_VECTORS),
        })
    }
}

/// For how many blocks of steps a launch has tables, if each takes a `piece` of floats.
pub(crate) fn most_pieces(piece: usize, speed: &Speed) -> usize {
    let of_memory = (TABLE_SHARE * speed.memory_bytes as f64) as usize / 8;
    (TABLE_FLOATS.min(of_memory) / piece.max(1)).max(1)
}

impl RowLayout {
    /// One for each row block.
    fn sums(&self) -> Vec<SumTiles> {
        match self {
            Self::Dense(dense) => vec![dense.sums],
            Self::Sweep(row_blocks) => {
                row_blocks.iter().map(|it| sweep::sums(&it.row_block)).collect()
            }
        }
    }

    /// The most floats that the tables of a tabulated sweep take for a block of steps.
    fn piece(&self) -> usize {
        let Self::Sweep(row_blocks) = self else { return 0 };
        row_blocks.iter().flat_map(|it| &it.shape).map(|shape| shape.piece).max().unwrap_or(0)
    }

    /// What these steps take at the most, for one vector of coefficients.
    fn seconds(&self, steps: Range<usize>, speed: &Speed) -> f64 {
        match self {
            Self::Dense(dense) => dense.rows_of(steps) as f64 * dense.row_seconds,
            Self::Sweep(row_blocks) => {
                row_blocks.iter().map(|it| it.most_seconds(steps.len(), speed)).sum()
            }
        }
    }

    /// Runs of steps that are spread over the history, each cut into spans of at most `longest`.
    fn rough_spans(&self, steps: usize, longest: usize, speed: &Speed) -> Vec<Range<usize>> {
        let Self::Sweep(row_blocks) = self else { return Vec::new() };
        let length = steps / ROUGH_RUNS / ROUGH_STRIDE / BLOCK * BLOCK;
        if row_blocks.iter().map(|it| it.usual_seconds(speed)).sum::<f64>() < ROUGH_FROM_SECONDS {
            return Vec::new();
        }
        let middles = (0..ROUGH_RUNS).map(|run| (2 * run + 1) * steps / (2 * ROUGH_RUNS));
        let starts = middles.map(|middle| (middle - length / 2) / BLOCK * BLOCK);
        let cut = |start: usize| {
            let end = start + length;
            (start..end).step_by(longest).map(move |first| first..end.min(first + longest))
        };
        starts.flat_map(cut).collect()
    }

    /// A span that is too long even so is cut across its rows, by the evaluator.
    fn cut(&self, steps: usize, most_steps: usize, speed: &Speed) -> Vec<Range<usize>> {
        let (unit, has_room): (_, &dyn Fn(Range<usize>) -> bool) = match self {
            Self::Dense(dense) => (1, &|span| dense.tables(span) <= LAUNCH_FLOATS),
            Self::Sweep(_) => (BLOCK.min(most_steps), &|_| true),
        };
        let fits = |span: Range<usize>| {
            span.len() <= most_steps
                && self.seconds(span.clone(), speed) <= LONGEST_LAUNCH_SECONDS
                && has_room(span)
        };
        let mut spans: Vec<Range<usize>> = Vec::new();
        for start in (0..steps).step_by(unit) {
            let end = steps.min(start + unit);
            match spans.last_mut() {
                Some(span) if fits(span.start..end) => span.end = end,
                _ => spans.push(start..end),
            }
        }
        spans
    }
}
