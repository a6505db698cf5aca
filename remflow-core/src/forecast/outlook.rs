//! The probabilities of all rows at one moment, without listing them.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::collections::BinaryHeap;

use itertools::Itertools;

use super::expression::{LiveExpression, NOT_AT_RISK};
use super::model::{LiveBlock, LiveModel};
use super::stream::Record;
use super::values::LiveValues;
use crate::data::history::{Dyad, Side};
use crate::design::ABSENT;
use crate::math::simd::{Isa, padded};
use crate::statistics::Part;
use crate::support::error::{Result, refuse};

/// A difference that leaves less than this share of a sum has lost too many digits.
const SMALLEST_REMAINDER: f64 = 1e-3;

/// Predictors that differ by less than this share of their terms are equal.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

/// Turns logs into weights relative to the largest, and returns the log of their sum.
pub(super) fn log_sum(logs: &mut Vec<f64>) -> f64 {
    let (top, length) =
        (logs.iter().fold(ABSENT, |top, &log| if log > top { log } else { top }), logs.len());
    logs.iter_mut().for_each(|log| *log -= top);
    logs.resize(padded(length), ABSENT);
    Isa::best().exp(logs);
    logs.truncate(length);
    if top > NOT_AT_RISK { top + logs.iter().sum::<f64>().ln() } else { ABSENT }
}

/// A row, by the position of its block in the outlook. They order as in the risk set.
pub(super) type RowKey = (usize, Dyad);

pub(super) struct OutlookBlock<'a> {
    pub rates: &'a LiveBlock,
    /// For each sender, what all its rows have in their predictor.
    shared: Vec<f64>,
    /// For each sender, the log of the sum of the rest over its rows.
    totals: Vec<f64>,
    receivers: OnceCell<Vec<(f64, u32)>>,
}

impl<'a> OutlookBlock<'a> {
    fn new(rates: &'a LiveBlock, store: &LiveValues, only: Option<u32>) -> Self {
        let (field @ LiveExpression { parts: [of_senders, of_receivers, of_cells], .. }, mut logs) =
            (&rates.field, Vec::new());
        let is_in = |sender: u32| only.is_none_or(|only| only == sender);
        let shared = (0..)
            .zip(of_senders)
            .map(|(sender, own)| if is_in(sender) { field.global + own } else { ABSENT });
        let (shared, mut weights) = (Vec::from_iter(shared), of_receivers.clone());
        let (log_of_all, all) = (log_sum(&mut weights), weights.iter().sum::<f64>());
        let total = |(sender, &shared): (u32, &f64)| {
            if shared <= NOT_AT_RISK {
                return ABSENT;
            }
            let (cells, mut left) = (store.list(Side::Sender, sender), all);
            logs.clear();
            for &(receiver, cell) in cells {
                logs.push(of_receivers[receiver as usize] + of_cells[cell as usize]);
                left -= weights[receiver as usize];
            }
            match field.has_background {
                true if left > SMALLEST_REMAINDER * all => {
                    logs.push(log_of_all + (left / all).ln())
                }
                true => field.row(store, sender, &mut logs),
                false => {}
            }
            log_sum(&mut logs)
        };
        let totals = (0..).zip(&shared).map(total).collect();
        Self { rates, shared, totals, receivers: OnceCell::new() }
    }

    /// With a background, the receivers at risk by falling part.
    fn receivers(&self) -> &[(f64, u32)] {
        self.receivers.get_or_init(|| {
            let field = &self.rates.field;
            let all = field.parts[1].iter().copied().zip(0..);
            let at_risk = all.filter(|it| field.has_background && it.0 > NOT_AT_RISK);
            at_risk.sorted_by(|a, b| b.0.total_cmp(&a.0)).collect()
        })
    }

    fn log_totals(&self) -> Vec<f64> {
        let half = if self.rates.field.is_mirrored { std::f64::consts::LN_2 } else { 0.0 };
        self.shared.iter().zip(&self.totals).map(|(shared, rest)| shared + rest - half).collect()
    }

    fn senders(&self) -> impl Iterator<Item = (u32, f64)> {
        (0..).zip(self.shared.iter().copied()).filter(|&(_, shared)| shared > NOT_AT_RISK)
    }

    /// For each bound, how many rows have a predictor above it.
    fn count_above<const N: usize>(&self, state: &LiveModel, bounds: [f64; N]) -> [f64; N] {
        let (field, store, mut counts) = (&self.rates.field, &state.store, [0i64; N]);
        for (sender, shared) in self.senders() {
            let bounds = bounds.map(|bound| bound - shared);
            for (count, bound) in counts.iter_mut().zip(bounds) {
                *count += self.receivers().partition_point(|it| it.0 > bound) as i64;
            }
            for &(receiver, cell) in store.list(Side::Sender, sender) {
                let (own, mut whole, mut rows) =
                    (field.parts[1][receiver as usize], field.parts[2][cell as usize], 1);
                if self.rates.is_end && whole > NOT_AT_RISK {
                    rows = state.rows_of(self.rates, Dyad::new(sender, receiver));
                    whole -= (rows as f64).ln();
                }
                for (count, bound) in counts.iter_mut().zip(bounds) {
                    *count += rows as i64 * i64::from(own + whole > bound)
                        - i64::from(field.has_background && own > bound);
                }
            }
        }
        counts.map(|count| count as f64 / if field.is_mirrored { 2.0 } else { 1.0 })
    }
}

/// A row among the likeliest. The greatest is the first to be dropped.
#[derive(PartialEq)]
struct Candidate(f64, RowKey);

impl Eq for Candidate {}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.total_cmp(&self.0).then(self.1.cmp(&other.1))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub(super) struct Outlook<'a> {
    state: &'a LiveModel,
    pub blocks: Vec<OutlookBlock<'a>>,
    /// Of all rates, unless nothing is at risk.
    pub log_total: Option<f64>,
    scale: f64,
}

impl<'a> Outlook<'a> {
    /// For the whole model, or for the events that `only` one sender starts.
    pub fn new(state: &'a LiveModel, only: Option<u32>) -> Result<Self> {
        Self::of(state, &state.rates, only)
    }

    pub fn of(state: &'a LiveModel, rates: &'a [LiveBlock], only: Option<u32>) -> Result<Self> {
        let rates = rates.iter().filter(|rates| only.is_none() || !rates.is_end);
        let mut blocks =
            Vec::from_iter(rates.map(|rates| OutlookBlock::new(rates, &state.store, only)));
        let size = |values: &Vec<f64>| {
            values
                .iter()
                .filter(|&&it| it > NOT_AT_RISK)
                .fold(0.0, |size: f64, it| size.max(it.abs()))
        };
        let scale = blocks
            .iter()
            .map(|it| size(&it.shared) + size(&it.totals) + size(&it.rates.field.parts[1]))
            .sum();
        if let [senders, choices] = &mut blocks[..]
            && choices.rates.part == Part::Receiver
        {
            // A sender's rate is shared out among its receivers.
            for ((shared, total), rate) in
                choices.shared.iter_mut().zip(&choices.totals).zip(senders.log_totals())
            {
                *shared = if *total > NOT_AT_RISK { rate - total } else { ABSENT };
            }
            blocks.remove(0);
        }
        let log_total = log_sum(&mut blocks.iter().flat_map(OutlookBlock::log_totals).collect());
        let is_unknown = |block: &OutlookBlock| {
            block.shared.iter().chain(&block.totals).any(|it| !it.is_finite())
        };
        if !log_total.is_finite() || blocks.iter().any(is_unknown) {
            refuse!("the rates are beyond the range of a float");
        }
        Ok(Self { state, blocks, log_total: (log_total > NOT_AT_RISK).then_some(log_total), scale })
    }

    /// The row on which a record happens, if the model has such rows.
    pub fn place(&self, record: &Record) -> Option<RowKey> {
        let (kind, dyad) = (self.state.history.row_of(&record.event).block, record.event.dyad);
        let block = self
            .blocks
            .iter()
            .position(|it| (it.rates.is_end, it.rates.kind) == (record.is_end, kind))?;
        Some(match self.blocks[block].rates.part {
            Part::Sender => (block, Dyad::new(dyad.sender, dyad.sender)),
            _ => (block, if record.is_end { record.ending } else { dyad }),
        })
    }

    /// Whether the actors of a row take part. Its cell may still keep it out.
    pub fn has_actors(&self, (block, dyad): RowKey) -> bool {
        let block = &self.blocks[block];
        block.shared[dyad.sender as usize] + block.rates.field.parts[1][dyad.receiver as usize]
            > NOT_AT_RISK
    }

    /// The log of a row's rate, if it is at risk. That of an end is of one active event.
    pub fn log_rate(&self, (block, dyad): RowKey) -> Option<f64> {
        let (shared, field) =
            (self.blocks[block].shared[dyad.sender as usize], &self.blocks[block].rates.field);
        let rest =
            field.parts[1][dyad.receiver as usize] + field.of_cell(self.state.store.cell(dyad));
        let rows = self.state.rows_of(self.blocks[block].rates, dyad) as f64;
        Some(shared + (rest - rows.ln())).filter(|&log| log > NOT_AT_RISK)
    }

    fn count_above<const N: usize>(&self, bounds: [f64; N]) -> [f64; N] {
        let counts = self.blocks.iter().map(|block| block.count_above(self.state, bounds));
        counts.fold([0.0; N], |sums, own| std::array::from_fn(|at| sums[at] + own[at]))
    }

    pub fn rows(&self) -> f64 {
        self.count_above([NOT_AT_RISK])[0]
    }

    /// 1 is best. Rows with the same rate, up to rounding, share the mean of their ranks.
    pub fn rank(&self, log_rate: f64) -> f64 {
        let tolerance = ROUNDING * (self.scale + log_rate.abs()) + f64::MIN_POSITIVE;
        let [greater, as_great] = self.count_above([log_rate + tolerance, log_rate - tolerance]);
        (greater + as_great + 1.0) / 2.0
    }

    /// The rows with the highest rates and their logs. Equal ones come in the order of the risk set.
    pub fn likeliest(&self, count: usize) -> Vec<(RowKey, f64)> {
        let (mut best, store) = (BinaryHeap::<Candidate>::new(), &self.state.store);
        let mut has_cell = vec![false; store.actors()];
        for (index, block) in self.blocks.iter().enumerate() {
            let field = &block.rates.field;
            // Returns false if no row below this one can get in.
            let mut offer = |log: f64, dyad: Dyad| {
                let is_full = best.len() == count;
                if log <= NOT_AT_RISK || (is_full && best.peek().is_none_or(|worst| log < worst.0))
                {
                    return false;
                }
                if !field.is_mirrored || dyad.sender < dyad.receiver {
                    best.push(Candidate(log, (index, dyad)));
                    return !is_full
                        || best.pop().is_some_and(|dropped| dropped.1 != (index, dyad));
                }
                true
            };
            for (sender, shared) in block.senders() {
                let cells = store.list(Side::Sender, sender);
                for &(receiver, cell) in cells {
                    has_cell[receiver as usize] = true;
                    offer(
                        shared + (field.parts[1][receiver as usize] + field.of_cell(cell)),
                        Dyad::new(sender, receiver),
                    );
                }
                let mut background = block.receivers().iter().filter(|it| !has_cell[it.1 as usize]);
                background.all(|&(own, receiver)| offer(shared + own, Dyad::new(sender, receiver)));
                cells.iter().for_each(|&(receiver, _)| has_cell[receiver as usize] = false);
            }
        }
        best.into_sorted_vec().into_iter().map(|Candidate(log, place)| (place, log)).collect()
    }

    /// A row in proportion to its rate, from two uniform numbers.
    pub fn draw(&self, [first, second]: [f64; 2]) -> RowKey {
        let store = &self.state.store;
        let mut logs = Vec::from_iter(self.blocks.iter().flat_map(OutlookBlock::log_totals));
        let at = pick(&mut logs, first).expect("some row is at risk");
        let (block, sender) = (at / store.actors(), (at % store.actors()) as u32);
        self.blocks[block].rates.field.row(store, sender, &mut logs);
        (block, Dyad::new(sender, pick(&mut logs, second).expect("the sender has a row") as u32))
    }
}

/// A position in proportion to the `exp` of its log, unless none is at risk.
pub(super) fn pick(logs: &mut Vec<f64>, uniform: f64) -> Option<usize> {
    (log_sum(logs) > NOT_AT_RISK)
        .then(|| pick_by_weight(logs.iter().copied(), uniform * logs.iter().sum::<f64>()))
        .flatten()
}

/// The position at which the weights add up to `target`; the last positive one if they never do.
pub(super) fn pick_by_weight(weights: impl Iterator<Item = f64>, mut target: f64) -> Option<usize> {
    let positive = weights.enumerate().filter(|&(_, weight)| weight > 0.0);
    let reached = positive.find_or_last(|&(_, weight)| {
        target -= weight;
        target < 0.0
    });
    reached.map(|(at, _)| at)
}
