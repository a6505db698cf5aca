//! Draws rows at about the cost of what each event changes, whatever the formula.
//!
//! An *envelope* has a bound on each row's predictor that is a sum of parts of the sender, the
//! receiver and the cell, and that stays valid while the series over time stay in their ranges. A row
//! is proposed at the rate of its bound. Only then is its true rate computed, and it is accepted with
//! the ratio of the two.

use std::sync::Arc;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::expression::{LiveExpression, Parts};
use super::grid::{LARGEST_END_FACTOR, log_rate_of_end};
use super::pair_bounds::PairBounds;
use super::proposal::Proposal;
use super::series_ranges::{Adjustment, SeriesRanges};
use super::values::LiveValues;
use crate::data::{History, Side};
use crate::design::{Binary, Expr, IntervalArithmetic, Leaves, Machine, Node, Program, Split};
use crate::math::Isa;
use crate::sums::{RowKey, log_sum, pick_by_weight};
use crate::support::Result;

/// A proposal takes about as long as computing the bounds of this many cells.
const CELLS_PER_PROPOSAL: usize = 32;
const FEWEST_PROPOSALS: usize = 32;

/// Proposals are given up once they have taken as long as computing all bounds this many times.
const MOST_RENEWALS: usize = 5;

/// The envelope of one block.
struct Envelope {
    bound: LiveExpression,
    proposal: Proposal,
    pairs: Option<PairBounds>,
    /// The whole predictor, unless the bound is that.
    truth: Option<Machine>,
    /// Whether the bounds of actors or cells depend on the ranges of series.
    moves: bool,
    /// For the ends of events, the step of a grid; otherwise 0.
    step: f64,
}

impl Envelope {
    fn log_bound(&self) -> f64 {
        let factor = if self.step > 0.0 { LARGEST_END_FACTOR.ln() } else { 0.0 };
        self.proposal.log_bound(&self.bound) + factor
    }

    fn update(&mut self, values: &LiveValues) {
        self.bound.update(values);
        self.proposal.update(&self.bound, values);
    }
}

/// A row that was proposed at the rate exp(`log_bound`) for each of its `events`.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub key: RowKey,
    events: f64,
    log_bound: f64,
}

#[derive(Default)]
pub(super) struct Envelopes {
    blocks: Vec<Envelope>,
    /// Those that the bounds of actors and cells are kept for, and those of the global parts.
    ranges: [SeriesRanges; 2],
    /// The rejections since the bounds were all computed.
    rejections: usize,
    adjustment: Adjustment,
    weights: Vec<f64>,
}

impl Envelopes {
    /// Adds a block whose predictor has these `parts`. `step` is as in [`Envelope`].
    pub fn push(&mut self, parts: &Parts, step: f64, history: &History, leaves: &mut Leaves) {
        let (Split { global, sender, receiver, pair, cell }, [kept, passing]) =
            (parts.split.clone(), &mut self.ranges);
        let pairs = (!pair.is(0.0)).then(|| PairBounds::new(&pair, history, kept, leaves));
        let moves = [&sender, &receiver, &pair, &cell].iter().any(|it| it.reads().time);
        let whole =
            global.clone() + sender.clone() + receiver.clone() + pair.clone() + cell.clone();
        let truth = (whole.reads().time || pairs.is_some())
            .then(|| Machine::new(&Program::new([&whole], leaves), Isa::best()));

        let mut arithmetic = IntervalArithmetic::new(|input: &Node| kept.ends(input));
        let [[_, sender], [_, receiver], [_, pair], [_, cell]] =
            [sender, receiver, pair, cell].map(|part| arithmetic.ends(&part));
        let [_, global] = IntervalArithmetic::new(|input: &Node| passing.ends(input)).ends(&global);
        let zero = Expr::constant(0.0);
        let of_sender = pairs.as_ref().map_or(zero.clone(), |it| it.leaf.on(Side::Sender));
        // Busy cells hold most of the rate, so each has its own pair part in place of the sender's bound.
        let cell = cell + (pair - of_sender.clone()).combine(Binary::Min, zero.clone());
        let sender = sender + of_sender;
        let split = Split { global, sender, receiver, pair: zero, cell };
        let bound = LiveExpression::new(&Parts { split, ..parts.clone() }, leaves);
        let proposal = Proposal::default();
        self.blocks.push(Envelope { bound, proposal, pairs, truth, moves, step });
    }

    pub fn attach(&mut self, values: &mut LiveValues) -> Result<()> {
        self.blocks.iter_mut().try_for_each(|block| block.bound.attach(values))
    }

    /// The number of blocks.
    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    /// Takes in what has changed in the store. The bounds then hold until some series have the values `ahead`.
    pub fn update(&mut self, values: &mut LiveValues, ahead: &[(Arc<[f64]>, f64)]) {
        let [kept, passing] = &mut self.ranges;
        passing.update(values, ahead, Adjustment::Reset);
        let are_new = kept.update(values, ahead, std::mem::take(&mut self.adjustment));
        if are_new {
            self.rejections = 0;
        }
        for block in &mut self.blocks {
            block.pairs.iter_mut().for_each(|pairs| pairs.update(values, are_new));
            if are_new && block.moves {
                block.bound.forget();
            }
            block.update(values);
        }
    }

    /// Makes the next update compute the tightest bounds that it can.
    pub fn reset(&mut self) {
        self.adjustment = Adjustment::Reset;
    }

    /// The proposals that take about as long as computing all bounds.
    pub fn renewal_cost(&self, values: &LiveValues) -> usize {
        let moving_pairs = self.blocks.iter().filter(|it| it.moves).flat_map(|it| &it.pairs);
        let per_actor = 2 + moving_pairs.map(|it| it.boxes / 4).sum::<usize>();
        FEWEST_PROPOSALS + (values.dyads.len() + per_actor * values.actors()) / CELLS_PER_PROPOSAL
    }

    /// After this many rejections in a row, it is quicker to sum the true rates.
    pub fn patience(&self, values: &LiveValues) -> usize {
        let has_pairs = self.blocks.iter().any(|it| it.pairs.is_some());
        let listed = usize::from(has_pairs) * values.actors().pow(2);
        MOST_RENEWALS * self.renewal_cost(values) + listed / CELLS_PER_PROPOSAL
    }

    /// The log of the rate of all proposals, unless that is out of range.
    pub fn log_bound(&mut self) -> Option<f64> {
        self.weights.clear();
        self.weights.extend(self.blocks.iter().map(Envelope::log_bound));
        self.weights.iter().all(|&log| log < f64::INFINITY).then(|| log_sum(&mut self.weights))
    }

    /// To be called after [`log_bound`](Self::log_bound). `None` if the bounds alone reject it.
    pub fn propose(
        &mut self,
        values: &LiveValues,
        events_of: impl Fn(RowKey) -> usize,
        random: &mut ChaCha8Rng,
    ) -> Option<Candidate> {
        let target = random.random::<f64>() * self.weights.iter().sum::<f64>();
        let at = pick_by_weight(self.weights.iter().copied(), target).unwrap_or(0);
        let Envelope { bound, proposal, step, .. } = &self.blocks[at];
        let Some(dyad) = proposal.draw(bound, values, random) else {
            self.rejections += 1;
            return None;
        };
        let (key, events) = ((at, dyad), events_of((at, dyad)) as f64);
        let log = bound.at(dyad, values.cell(dyad)) - events.ln();
        let log_bound = log_rate_of_end(log, *step);
        let fails =
            *step > 0.0 && random.random::<f64>() * LARGEST_END_FACTOR >= (log_bound - log).exp();
        (!fails).then_some(Candidate { key, events, log_bound })
    }

    /// Decides on a candidate by its true rate at present.
    pub fn accepts(
        &mut self,
        Candidate { key: (at, dyad), events, log_bound }: Candidate,
        values: &mut LiveValues,
        random: &mut ChaCha8Rng,
    ) -> bool {
        let (block, cell) = (&mut self.blocks[at], values.cell(dyad));
        let Some(truth) = &mut block.truth else { return true };
        values.run(truth, &[(dyad, cell)]);
        let log = log_rate_of_end(truth.output(0)[0] - events.ln(), block.step);
        if random.random::<f64>() < (log - log_bound).exp() {
            return true;
        }
        self.rejections += 1;
        if block.moves {
            block.pairs.iter_mut().for_each(|pairs| pairs.set_bound(values, dyad.sender));
            block.bound.mark_stale(dyad, cell);
        }
        false
    }

    /// To be called after a rejection. Returns whether an update would change the bounds.
    pub fn can_tighten(&mut self, values: &LiveValues) -> bool {
        if self.rejections >= self.renewal_cost(values) {
            self.adjustment = self.adjustment.max(Adjustment::Narrow);
        }
        self.blocks.iter().any(|it| it.bound.has_stale_rows())
            || self.adjustment != Adjustment::Keep
    }

    /// The bound on the predictor of a row.
    #[cfg(test)]
    pub fn log_bound_of(&self, (block, dyad): RowKey, values: &LiveValues) -> f64 {
        let Envelope { bound, step, .. } = &self.blocks[block];
        log_rate_of_end(bound.at(dyad, values.cell(dyad)), *step)
    }
}
