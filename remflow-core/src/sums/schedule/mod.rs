//! Picks the cheapest evaluator and cuts the time points into chunks, from the data alone.

mod costs;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::Evaluator;
use super::MutualChoices;
use crate::design::{Design, Role, RowBlock, Scope};
use crate::math::{LANES, packed};
use crate::support::{Result, cut_evenly, refuse};
use costs::{costs_of_few, incremental_costs, sweep_costs};

pub(super) use costs::{next_stretch, suits_running_sums, worth_classes, worth_interpolating};

/// Less work than this is not worth handing to another thread.
const SMALLEST_CHUNK: f64 = 100_000.0;

/// Nanoseconds that the dense kernel takes for one sum of one row.
const DENSE_COST: f64 = 0.05;

const MOST_CHUNKS: usize = 256;

/// All chunks' results together may take this many floats.
const RESULT_FLOATS: usize = 1 << 25;

/// Listing a row takes about as long as sweeping this many cells.
const CELLS_PER_ROW: u64 = 16;

/// Listing this many rows takes about as long as the updates of one time point.
const ROWS_PER_UPDATE: u64 = 100;

/// The share of a pass that may go to rebuilding sums at the start of chunks.
const RESTART_SHARE: f64 = 0.15;

/// Few machines have more cores, so that share falls for more chunks than this.
const USUAL_CORES: f64 = 32.0;

/// A sample has one step in this many.
const SAMPLE_STRIDE: usize = 12;
const FEWEST_STEPS_TO_SAMPLE: usize = 4096;
const FEWEST_SAMPLE_RUNS: usize = 4;
const MOST_SAMPLE_RUNS: usize = 16;

#[derive(Debug, Clone)]
pub(crate) struct Schedule {
    pub evaluator: Evaluator,
    pub chunks: Vec<Range<usize>>,
    /// The time of one pass on one core.
    pub nanoseconds: f64,
    /// The most rows that are visited one by one at any time point.
    pub cells: u64,
    /// The memory that each thread needs.
    pub worker_bytes: f64,
    /// Runs of steps that hold a small share of the work, and are spread over the history.
    pub sample: Vec<Range<usize>>,
}

impl Schedule {
    /// A design never goes to the dense evaluator unasked: the sweep visits no more rows, and faster.
    pub fn of(design: &Design, asked: Evaluator) -> Result<Self> {
        if let Some(pool) = design.pool() {
            return Self::pooled(&pool.members, asked);
        }
        if design.is_of_mutual_choices() {
            return MutualChoices::schedule(design, asked);
        }
        match if asked == Evaluator::Dense { None } else { design.blocks_for_sums()? } {
            Some(blocks) => Self::sparse(blocks, design.is_ordinal(), asked),
            None => asked.check_dense().map(|()| Self::dense(design, DENSE_COST)),
        }
    }

    /// All members get the evaluator that is cheapest for them together.
    fn pooled(members: &[Design], asked: Evaluator) -> Result<Self> {
        let with = |evaluator: Evaluator| -> Result<Self> {
            let all: Vec<_> = members.par_iter().map(|own| Self::of(own, evaluator)).collect();
            let joined = all.into_iter().reduce(|whole, later| Ok(whole?.followed_by(later?)));
            joined.expect("a pool has a member")
        };
        if asked != Evaluator::Auto {
            return with(asked);
        }
        let sparse = [Evaluator::Incremental, Evaluator::Sweep].into_iter().flat_map(with);
        match sparse.min_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds)) {
            Some(cheapest) => Ok(cheapest),
            None => with(Evaluator::Auto).and_then(|_| with(Evaluator::Dense)),
        }
    }

    fn followed_by(mut self, later: Self) -> Self {
        let before = self.chunks.last().map_or(0, |last| last.end);
        let moved = |steps: Range<usize>| before + steps.start..before + steps.end;
        self.chunks.extend(later.chunks.into_iter().map(moved));
        self.sample.extend(later.sample.into_iter().map(moved));
        self.nanoseconds += later.nanoseconds;
        (self.cells, self.worker_bytes) =
            (self.cells.max(later.cells), self.worker_bytes.max(later.worker_bytes));
        self
    }

    /// For the incremental and sweep evaluators.
    fn sparse(blocks: &[Arc<RowBlock>], is_ordinal: bool, asked: Evaluator) -> Result<Self> {
        let varies = blocks.iter().any(|block| block.varies_in_time());
        let sweep = || Self::from_blocks(blocks, is_ordinal, Evaluator::Sweep);
        let incremental = || Self::from_blocks(blocks, is_ordinal, Evaluator::Incremental);
        Ok(match asked {
            Evaluator::Incremental if varies => refuse!(
                "evaluator='incremental' does not apply: under std, decay, recency, proportional \
                 degrees or a product with a value per time point, all values move at every time \
                 point. Use 'sweep' or 'auto'"
            ),
            Evaluator::Incremental => incremental(),
            Evaluator::Auto if !varies => {
                let (incremental, sweep) = rayon::join(incremental, sweep);
                std::cmp::min_by(incremental, sweep, |a, b| a.nanoseconds.total_cmp(&b.nanoseconds))
            }
            _ => sweep(),
        })
    }

    /// For visiting every row, at `nanoseconds` for each of its sums.
    pub fn dense(design: &Design, nanoseconds: f64) -> Self {
        let count = design.names().len();
        let sums = packed::len(count + 1) as f64;
        let (reading, held) = match design.is_stored() {
            true => (0.0, 1),
            false => (10.0 + 3.0 * count as f64, count + 1),
        };
        let row = 0.5 + reading + nanoseconds * sums;
        // The polynomial goes through the candidates once for each member.
        let polynomial = design.set_rows().filter(|it| it.chosen.is_none());
        let more =
            |step| polynomial.map_or(0.0, |it| 0.3 * sums * it.columns.observed(step).len() as f64);
        let work: Vec<f64> = (0..design.steps())
            .map(|step| 80.0 + 4.0 * sums + (row + more(step)) * design.rows_at(step) as f64)
            .collect();
        let cells = design.most_rows();
        let worker_bytes = 8.0 * (cells as f64 * held as f64 + 3.0 * sums);
        Self::new(Evaluator::Dense, &work, 0.0, count, cells, worker_bytes)
    }

    fn from_blocks(blocks: &[Arc<RowBlock>], is_ordinal: bool, evaluator: Evaluator) -> Self {
        let (mut work, mut restart, mut bytes) = (vec![0.0; blocks[0].tape.steps], 0.0, 0.0);
        for block in blocks {
            let own = evaluator_of(block, evaluator);
            let (its_restart, its_bytes) = match own {
                _ if !is_summed_whole(block, own) => costs_of_few(block, own, &mut work),
                Evaluator::Incremental => incremental_costs(block, is_ordinal, &mut work),
                _ => sweep_costs(block, &mut work),
            };
            restart += its_restart;
            bytes += its_bytes;
        }
        let cells = blocks.iter().map(|block| block.most_cells()).sum();
        Self::new(evaluator, &work, restart, blocks[0].offsets(0).len(), cells, bytes)
    }

    fn new(
        evaluator: Evaluator,
        work: &[f64],
        restart: f64,
        statistics: usize,
        cells: u64,
        worker_bytes: f64,
    ) -> Self {
        let total: f64 = work.iter().sum();
        let restarts = RESTART_SHARE * total / restart;
        let restarts = restarts.min((USUAL_CORES * restarts).sqrt());
        let affordable = restarts.min(total / SMALLEST_CHUNK) as usize;
        // Two chunks pay for their restarts even when those are dear, since they run side by side.
        let affordable =
            affordable.max(if total > 2.0 * SMALLEST_CHUNK.max(restart) { 2 } else { 1 });
        let most = (RESULT_FLOATS / packed::len(statistics + 1)).clamp(2, MOST_CHUNKS);
        let step = if evaluator == Evaluator::Sweep { LANES } else { 1 };
        // A power of two spreads evenly over the usual numbers of cores.
        let chunks = cut_evenly(work, 1 << affordable.min(most).ilog2(), step);
        Self {
            evaluator,
            nanoseconds: total + restart * chunks.len() as f64,
            sample: sample(work, restart),
            chunks,
            cells,
            worker_bytes,
        }
    }
}

/// It is empty if it would be too short to say much about the rest, or would not be cheap.
fn sample(work: &[f64], restart: f64) -> Vec<Range<usize>> {
    let (steps, total) = (work.len(), work.iter().sum::<f64>());
    // Starting the runs may take twice as long as their steps.
    let affordable = (2.0 * total / SAMPLE_STRIDE as f64 / restart) as usize;
    if steps < FEWEST_STEPS_TO_SAMPLE || affordable < FEWEST_SAMPLE_RUNS {
        return Vec::new();
    }
    let runs = 1 << affordable.min(MOST_SAMPLE_RUNS).ilog2();
    let length = (steps / runs / SAMPLE_STRIDE).next_multiple_of(LANES);
    let middles = (0..runs).map(|run| (2 * run + 1) * steps / (2 * runs));
    middles.map(|middle| middle - length / 2..middle + length / 2).collect()
}

/// Running sums over the ends of a duration model are left to the sweep if their values drift.
pub(super) fn evaluator_of(block: &RowBlock, evaluator: Evaluator) -> Evaluator {
    let drifts = Role::ALL.into_iter().any(|role| block.reads_series(role));
    if drifts && matches!(block.scope, Scope::Ends(_)) { Evaluator::Sweep } else { evaluator }
}

/// Whether `evaluator` takes the block as it takes those of a tie model.
pub(super) fn is_summed_whole(block: &RowBlock, evaluator: Evaluator) -> bool {
    match block.scope {
        Scope::All => true,
        Scope::Ends(rows) if evaluator == Evaluator::Incremental => rows > ROWS_PER_UPDATE,
        Scope::Ends(rows) => rows * CELLS_PER_ROW > block.tape.dyads.len() as u64,
        Scope::OfSender(_) => false,
    }
}
