//! How a pass is cut into launches. It depends on the data alone, so a run repeats exactly.

use std::ops::Range;
use std::sync::Arc;

use remflow_core::engine::{Layer, Task, packed_len};
use remflow_core::{Error, Evaluator, Result};

use crate::dense::DenseLayout;
use crate::source::{BLOCK, Sums};
use crate::sweep;

/// The rows that one launch visits. It then takes under a second on a GPU that is slow in float64,
/// so Ctrl-C is heard and a display's watchdog lets it finish.
const LAUNCH_ROWS: usize = 1 << 30;

/// The floats that one launch may use for each kind of intermediate result.
pub(crate) const LAUNCH_FLOATS: usize = 1 << 24;

const MOST_STEPS: usize = 1 << 16;
const MOST_VECTORS: usize = 64;

pub(crate) enum Rows {
    Dense(DenseLayout),
    Sweep(Vec<Arc<Layer>>),
}

pub(crate) struct Layout {
    pub rows: Rows,
    /// The steps of each launch.
    pub spans: Vec<Range<usize>>,
    /// The most that a span needs for one vector of coefficients.
    pub scratch: Scratch,
    /// The most vectors in a launch.
    pub vectors: usize,
}

/// Numbers of floats.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scratch {
    /// For the sums of all parts of all steps of a layer.
    pub tables: usize,
    /// For those of whole steps.
    pub merged: usize,
    /// For the moments of all layers, and for the steps' shares of the results.
    pub moments: usize,
    pub shares: usize,
}

impl Scratch {
    pub fn total(self) -> usize {
        self.tables + self.merged + self.moments + self.shares
    }
}

impl Layout {
    pub fn new(task: &Task, free_bytes: usize) -> Result<Self> {
        let scoring = &task.scoring;
        let layers = if task.evaluator == Evaluator::Dense { None } else { scoring.layers()? };
        let rows = match (layers, task.evaluator) {
            (_, Evaluator::Incremental) => {
                return Err(Error::Input(
                    "evaluator='incremental' does not apply to backend='cuda'; use 'auto'".into(),
                ));
            }
            (Some(layers), _) => Rows::Sweep(layers.to_vec()),
            (None, _) => {
                task.evaluator.check_dense()?;
                Rows::Dense(DenseLayout::new(task, free_bytes)?)
            }
        };

        let (sums, entries) = (rows.sums(), packed_len(scoring.centre().len() + 1));
        let lines = sums.iter().map(|sums| sums.lines()).max().unwrap_or(0);
        let most_steps = (LAUNCH_FLOATS / lines.max(sums.len() * entries)).clamp(1, MOST_STEPS);
        let spans = rows.cut(scoring.steps(), most_steps);
        let longest = spans.iter().map(Range::len).max().unwrap_or(0);
        let scratch = Scratch {
            tables: rows.tables(&spans),
            merged: longest * lines,
            moments: longest * entries * sums.len(),
            shares: longest * entries,
        };
        let most_rows = spans.iter().map(|span| rows.visits(span.clone())).max().unwrap_or(0);
        let floats = (2 * LAUNCH_FLOATS).min(free_bytes / 64);
        let vectors = (LAUNCH_ROWS / most_rows.max(1)).min(floats / scratch.total());
        Ok(Self { rows, spans, scratch, vectors: vectors.clamp(1, MOST_VECTORS) })
    }
}

impl Rows {
    /// One for each layer.
    fn sums(&self) -> Vec<Sums> {
        match self {
            Self::Dense(dense) => vec![dense.sums],
            Self::Sweep(layers) => layers.iter().map(|layer| sweep::sums(layer)).collect(),
        }
    }

    /// The rows that the longest launch for these steps visits.
    fn visits(&self, steps: Range<usize>) -> usize {
        match self {
            Self::Dense(dense) => dense.rows_of(steps).saturating_mul(dense.sums.tiles()),
            Self::Sweep(layers) => {
                let of = |layer: &Arc<Layer>| sweep::visits(layer) * sweep::sums(layer).tiles();
                steps.len().saturating_mul(layers.iter().map(of).max().unwrap_or(0))
            }
        }
    }

    fn cut(&self, steps: usize, most_steps: usize) -> Vec<Range<usize>> {
        let (unit, has_room): (_, &dyn Fn(Range<usize>) -> bool) = match self {
            Self::Dense(dense) => (1, &|span| dense.tables(span) <= LAUNCH_FLOATS),
            Self::Sweep(_) => (BLOCK.min(most_steps), &|_| true),
        };
        let fits = |span: Range<usize>| {
            span.len() <= most_steps && self.visits(span.clone()) <= LAUNCH_ROWS && has_room(span)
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

    fn tables(&self, spans: &[Range<usize>]) -> usize {
        let floats = match self {
            Self::Dense(dense) => spans.iter().map(|span| dense.tables(span.clone())).max(),
            Self::Sweep(layers) => {
                let steps = spans[0].len();
                let of = |layer| steps * sweep::parts(layer, steps) * sweep::sums(layer).lines();
                layers.iter().map(|layer| of(layer)).max()
            }
        };
        floats.unwrap_or(0)
    }
}
