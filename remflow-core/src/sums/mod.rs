//! The three evaluators. Each supplies the [`Moments`] of the risk set at a time point, and knows
//! no likelihood and no effect.

mod background;
mod coordination;
mod dense;
mod dyad_scores;
mod exposure;
mod feature_sums;
mod incremental;
mod interpolants;
mod margins;
mod moments;
mod nodes;
mod pair_row;
mod power_sums;
mod rates;
mod receivers;
mod schedule;
mod sequences;
mod sets;
mod steps;
mod sweep;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use crate::design::{Design, Part, RowBlock, Scope, SmoothRun};
use crate::math::{Isa, LANES, Order};
use crate::support::option_enum;
use dense::Dense;
use incremental::Incremental;
use receivers::ReceiverSums;
use sequences::SequenceWorker;
use sweep::Sweep;

pub(crate) use background::keeps_digits;
pub(crate) use coordination::MutualChoices;
pub(crate) use dyad_scores::{ScoreProducts, StepScore, has_score_products, score_products};
pub(crate) use exposure::{ExposureBatch, ExposureIntervals, Labelling, Lane, StepWeights};
pub(crate) use feature_sums::{BlockSums, FeatureSums};
pub use interpolants::{Interpolant, Interpolants};
pub(crate) use margins::{DIRECTIONS, Direction, MarginPasses, Margins};
pub(crate) use moments::Moments;
pub use moments::ROUNDING;
pub(crate) use power_sums::PowerSums;
pub use rates::Standing;
pub(crate) use rates::{
    DesignRates, PairRates, PairTerms, Predictor, RankTables, Rates, RowKey, RunningRanks,
    log_rates, log_sum, pick, pick_by_weight,
};
pub(crate) use schedule::Schedule;
pub(crate) use sets::{SetRates, SetSums, standing};
pub(crate) use steps::{fold_steps, fold_with, map_steps};
pub(crate) use sweep::RowTotals;

option_enum! {
    /// How the sums over the risk set are computed. All give the same result up to rounding.
    pub enum Evaluator for "evaluator" {
        /// The cheapest that applies.
        Auto = "auto",
        /// Updates running sums with what each event changes. It does not apply where all values
        /// move at every time point: under `std`, decay, recency and proportional degrees.
        Incremental = "incremental",
        /// Visits every actor and every cell at every time point.
        Sweep = "sweep",
        /// Visits every row at every time point.
        Dense = "dense",
    }
}

impl Evaluator {
    /// To be called where there are no blocks, so that only the dense evaluator applies.
    #[doc(hidden)]
    pub fn check_dense(self) -> crate::support::Result<()> {
        match self {
            Self::Auto | Self::Dense => Ok(()),
            other => crate::support::refuse!(
                "evaluator='{other}' does not apply to sampled risk sets, to sets, to your own arrays or to \
                 choices by effects that differ for every receiver; use 'dense' or 'auto'"
            ),
        }
    }
}

/// One thread's evaluator.
pub(crate) trait Worker: Send {
    /// Prepares for the rising steps of `chunk`. No result depends on earlier chunks.
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>);

    fn moments(&mut self, step: usize) -> &Moments;

    /// Takes the place of [`moments`](Self::moments) where only totals are needed.
    fn each_block(&mut self, step: usize, visit: &mut dyn FnMut(BlockSums)) {
        visit(BlockSums::Moments(self.moments(step)));
    }

    /// Makes the variance of a single statistic accurate at every time point, not only in total.
    fn guard_variance(&mut self) {}

    /// From the next chunk on, the covariance may be arbitrary unless `order` needs it.
    fn limit_to(&mut self, _order: Order) {}
}

/// The moments of one step, which are known already.
impl Worker for &Moments {
    fn begin(&mut self, _: &[f64], _: Range<usize>) {}

    fn moments(&mut self, _: usize) -> &Moments {
        self
    }
}

impl Worker for Box<dyn Worker> {
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>) {
        (**self).begin(beta, chunk);
    }

    fn moments(&mut self, step: usize) -> &Moments {
        (**self).moments(step)
    }

    fn each_block(&mut self, step: usize, visit: &mut dyn FnMut(BlockSums)) {
        (**self).each_block(step, visit);
    }

    fn guard_variance(&mut self) {
        (**self).guard_variance();
    }

    fn limit_to(&mut self, order: Order) {
        (**self).limit_to(order);
    }
}

/// A worker for the evaluator of a [`Schedule`] of these statistics.
pub(crate) fn worker(design: &Design, evaluator: Evaluator, isa: Isa) -> Box<dyn Worker> {
    if design.set_rows().is_some() {
        return sets::worker(design, isa);
    }
    if evaluator == Evaluator::Dense && !design.is_of_mutual_choices() && design.part() != Part::Set
    {
        return Box::new(Dense::new(design, None, isa));
    }
    if design.pool().is_some() {
        return Box::new(SequenceWorker::new(design, evaluator, isa));
    }
    if design.is_of_mutual_choices() {
        return Box::new(MutualChoices::new(design, evaluator == Evaluator::Dense, isa));
    }
    let blocks =
        design.blocks_for_sums().ok().flatten().expect("the schedule has built the blocks");
    let of_block = |block: &Arc<RowBlock>| -> Box<dyn Worker> {
        let evaluator = schedule::evaluator_of(block, evaluator);
        match block.scope {
            _ if schedule::is_summed_whole(block, evaluator) => {
                Box::new(BlockWorker::new(block, evaluator, isa))
            }
            Scope::OfSender(_) if block.has_background => {
                Box::new(ReceiverSums::new(block, evaluator, isa))
            }
            _ => Box::new(Dense::new(design, Some(block.index), isa)),
        }
    };
    match blocks {
        [only] => of_block(only),
        _ => Box::new(Merged {
            blocks: blocks.iter().map(of_block).collect(),
            total: Moments::new(design.names().len()),
        }),
    }
}

/// The rows of several blocks together.
struct Merged {
    blocks: Vec<Box<dyn Worker>>,
    total: Moments,
}

impl Worker for Merged {
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>) {
        self.blocks.iter_mut().for_each(|block| block.begin(beta, chunk.clone()));
    }

    fn moments(&mut self, step: usize) -> &Moments {
        self.total.copy_from(self.blocks[0].moments(step));
        self.blocks[1..].iter_mut().for_each(|block| self.total.merge(block.moments(step)));
        &self.total
    }

    fn each_block(&mut self, step: usize, visit: &mut dyn FnMut(BlockSums)) {
        self.blocks.iter_mut().for_each(|block| block.each_block(step, visit));
    }

    fn guard_variance(&mut self) {
        self.blocks.iter_mut().for_each(Worker::guard_variance);
    }

    fn limit_to(&mut self, order: Order) {
        self.blocks.iter_mut().for_each(|block| block.limit_to(order));
    }
}

/// Uses running sums while they keep their digits, and the sweep, which always does, elsewhere.
struct BlockWorker {
    incremental: Option<Incremental>,
    sweep: Option<Sweep>,
    smooth_runs: Vec<SmoothRun>,
    block: Arc<RowBlock>,
    order: Order,
    isa: Isa,
    beta: Vec<f64>,
    chunk_end: usize,
    /// The latest steps that were handed to the sweep.
    detour: Range<usize>,
    sums: FeatureSums,
    /// Whether those have been handed over as they are.
    are_known: bool,
    moments: Moments,
}

impl BlockWorker {
    fn new(block: &Arc<RowBlock>, evaluator: Evaluator, isa: Isa) -> Self {
        Self {
            incremental: (evaluator == Evaluator::Incremental)
                .then(|| Incremental::new(block, isa)),
            sweep: None,
            smooth_runs: schedule::worth_interpolating(block),
            block: block.clone(),
            order: Order::Information,
            isa,
            beta: Vec::new(),
            chunk_end: 0,
            detour: 0..0,
            sums: FeatureSums::new(block),
            are_known: false,
            moments: Moments::new(block.offsets(0).len()),
        }
    }

    /// For a step that has rows.
    fn sum(&mut self, step: usize) {
        if let Some(incremental) = self.incremental.as_mut().filter(|_| step >= self.detour.end) {
            if incremental.sum(step, &mut self.sums) {
                return;
            }
            // Trouble that lasts gets ever longer detours, so failed restarts cost little.
            let lasts = step < self.detour.end + self.detour.len();
            self.detour = step..step + if lasts { 2 * self.detour.len() } else { LANES };
        }
        let sweep = self.sweep.get_or_insert_with(|| {
            Sweep::new(&self.block, self.smooth_runs.clone(), self.order, self.isa)
        });
        sweep.sum_first(&self.beta, step..self.chunk_end, &mut self.sums);
    }
}

impl Worker for BlockWorker {
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>) {
        beta.clone_into(&mut self.beta);
        (self.chunk_end, self.detour) = (chunk.end, 0..0);
        self.incremental.iter_mut().for_each(|incremental| incremental.begin(beta));
        self.sweep.iter_mut().for_each(Sweep::forget_strip);
    }

    fn moments(&mut self, step: usize) -> &Moments {
        if self.block.is_idle(step) {
            self.moments.clear();
        } else {
            self.are_known = false;
            self.sum(step);
            self.sums.moments(&self.beta, &mut self.moments);
        }
        &self.moments
    }

    fn each_block(&mut self, step: usize, visit: &mut dyn FnMut(BlockSums)) {
        if self.block.is_idle(step) {
            return;
        }
        let may_repeat = self.are_known && self.block.has_still_globals;
        if may_repeat && self.incremental.as_mut().is_some_and(|it| it.skip(step)) {
            return visit(BlockSums::AsBefore(&self.sums));
        }
        self.are_known = true;
        self.sum(step);
        visit(BlockSums::Features(&self.sums));
    }

    fn guard_variance(&mut self) {
        self.incremental.iter_mut().for_each(Incremental::guard_variance);
        self.smooth_runs.clear();
    }

    fn limit_to(&mut self, order: Order) {
        self.incremental.iter_mut().for_each(|incremental| incremental.order = order);
        self.order = order.max(Order::Score);
        self.sweep.take_if(|sweep| sweep.order != self.order);
    }
}
