//! The statistics of a model, ready to be read row by row.

use std::sync::Arc;

use ndarray::{Array2, ArrayViewMut2};

use super::diagonal::extreme_diagonal_mask;
use super::expr::Expr;
use super::mask::LogCount;
use super::program::{Leaves, Program};
use super::reader::{Query, Reader};
use super::rows::RiskSets;
use super::split::Split;
use super::tape::Tape;
use crate::support::Result;

/// Reading one row takes at least as long as playing this many changes.
const CHANGES_PER_QUERY: usize = 16;
/// Fewer rows are not worth another thread.
const FEWEST_QUERIES: usize = 10_000;
/// Each part holds the values of all cells.
const MOST_PARTS: usize = 4;

#[derive(Debug)]
pub(crate) struct TapeColumns {
    pub risk_sets: RiskSets,
    /// For each block, the expression of each statistic.
    pub exprs: Vec<Vec<Expr>>,
    /// For each block, or for none.
    pub log_counts: Vec<LogCount>,
    /// It is 0 where the background must not see what an actor has with itself, and else 1.
    pub(super) diagonal_mask: Option<Expr>,
    pub(super) leaves: Leaves,
    pub tape: Arc<Tape>,
    program: Arc<Program>,
}

impl TapeColumns {
    pub fn new(
        risk_sets: &RiskSets,
        exprs: Vec<Vec<Expr>>,
        log_counts: Vec<LogCount>,
    ) -> Result<Self> {
        let mut leaves = Leaves::default();
        // Only blocks read the counts, but their tracks must be on the tape.
        Program::new(exprs.iter().flatten().chain(log_counts.iter().flatten()), &mut leaves);
        leaves.share_equal_tracks();
        let program = Program::new(exprs.iter().flatten(), &mut leaves);
        let (actors, steps) = (risk_sets.history.actors().len(), risk_sets.steps());
        let mut tape = Tape::new(&leaves, actors, steps)?;
        let diagonal_mask = extreme_diagonal_mask(&exprs.concat(), &leaves, &tape);
        if let Some(mask) = &diagonal_mask {
            Program::new([mask], &mut leaves);
            drop(tape);
            tape = Tape::new(&leaves, actors, steps)?;
        }
        let (risk_sets, tape) = (risk_sets.clone(), Arc::new(tape));
        Ok(Self { risk_sets, exprs, log_counts, diagonal_mask, leaves, tape, program })
    }

    /// The number of recorded changes that one statistic reads.
    pub fn changes_of(&self, statistic: usize) -> usize {
        let mut leaves = Leaves::default();
        Program::new(self.exprs.iter().map(|block| &block[statistic]), &mut leaves);
        let of_cells = leaves.cells.iter().map(|cells| &cells.track);
        leaves.actors.iter().map(|track| &**track).chain(of_cells).map(|it| it.len()).sum()
    }

    /// The number of statistics.
    pub fn len(&self) -> usize {
        self.exprs[0].len()
    }

    /// The memory of the tape and of the tracks, which hold the same changes.
    pub fn bytes(&self) -> f64 {
        2.0 * self.tape.bytes()
    }

    /// Whether each part of a statistic that is the same on all rows is the same at all steps too.
    pub fn has_still_globals(&self) -> bool {
        self.exprs
            .iter()
            .flatten()
            .all(|it| Split::of(it).is_some_and(|it| !it.global.reads().time))
    }

    /// The steps whose reference rows all rows are measured from, and for each step which of those,
    /// unless each has its own. The nodes of a wait share its last, unless a part that is the same on
    /// all rows moves: the reference row alone carries such a part.
    pub fn reference_steps(&self) -> (Vec<usize>, Vec<u32>) {
        let (sets, are_shared) =
            (&self.risk_sets, !self.risk_sets.is_choice() && self.has_still_globals());
        let (mut own, mut places) = (Vec::new(), Vec::with_capacity(sets.steps()));
        for step in 0..sets.steps() {
            places.push(own.len() as u32);
            if !are_shared || step + 1 == sets.steps() || sets.point(step + 1) != sets.point(step) {
                own.push(step);
            }
        }
        if own.len() == places.len() {
            places = Vec::new();
        }
        (own, places)
    }

    /// The statistics of one block and then, if there is one, the log of a row's count.
    pub fn program_of(&self, block: usize) -> Arc<Program> {
        let log_count = self.log_counts.get(block).cloned().map(|[a, b, c]| a + b + c);
        Program::new(self.exprs[block].iter().chain(&log_count), &mut self.leaves.clone())
    }

    /// Reads other expressions over the same tracks.
    pub fn reader_of(&self, outputs: &[Expr]) -> Reader {
        Reader::new(&self.tape, &Program::new(outputs, &mut self.leaves.clone()))
    }

    pub fn reader(&self) -> Reader {
        Reader::new(&self.tape, &self.program)
    }

    /// Hands `sink` runs of values: the first query of the run, the statistic and its values.
    pub fn read(
        &self,
        reader: &mut Reader,
        queries: impl Iterator<Item = Query>,
        mut sink: impl FnMut(usize, usize, &[f64]),
    ) {
        reader.read(queries, |done, batch, machine| {
            let mut start = 0;
            for run in batch.chunk_by(|a, b| a.1.block == b.1.block) {
                for statistic in 0..self.len() {
                    let values = machine.output(run[0].1.block as usize * self.len() + statistic);
                    sink(done + start, statistic, &values[start..start + run.len()]);
                }
                start += run.len();
            }
        });
    }

    /// Into how many parts to cut this many queries, which threads read side by side. Each part
    /// plays the tape from its start.
    pub fn parts_for(&self, queries: usize) -> usize {
        let changes = self.tape.actors.count() + self.tape.cells.count();
        let affordable =
            (CHANGES_PER_QUERY * queries / changes.max(1)).min(queries / FEWEST_QUERIES);
        let is_on_tape = self.tape.on_demand.iter().all(Option::is_none);
        if is_on_tape { 1 << affordable.clamp(1, MOST_PARTS).ilog2() } else { 1 }
    }

    /// A matrix with one row for each of `count` queries.
    pub fn matrix(&self, count: usize, queries: impl Iterator<Item = Query>) -> Array2<f64> {
        let mut matrix = Array2::zeros((count, self.len()));
        self.fill(matrix.view_mut(), queries);
        matrix
    }

    /// The same into a given `matrix`.
    pub fn fill(&self, mut matrix: ArrayViewMut2<f64>, queries: impl Iterator<Item = Query>) {
        self.read(&mut self.reader(), queries, |first, statistic, values| {
            for (row, &value) in (first..).zip(values) {
                matrix[[row, statistic]] = value;
            }
        });
    }
}
