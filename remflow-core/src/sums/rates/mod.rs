//! The rates of all rows at one time point, for ranks, prediction and simulation.

mod by_arguments;
mod by_order;
mod cell_classes;
mod intervals;
mod lane_terms;
mod likeliest;
mod logs;
mod of_design;
mod pair_background;
mod pairs;
mod predictor;
mod ranking;
mod running;
mod strip;
mod terms;
#[cfg(test)]
mod tests;

use crate::data::Dyad;
use crate::design::{ABSENT, NOT_AT_RISK};
use crate::math::Isa;
use crate::support::{Result, refuse};
use itertools::Itertools;
use logs::largest;
use predictor::Unlisted;
use ranking::RowTotal;

pub(crate) use logs::{log_sum, pick, pick_by_weight};
pub(crate) use of_design::{DesignRates, log_rates};
pub(crate) use pairs::{PairRates, PairTerms};
pub(crate) use predictor::Predictor;
pub(crate) use running::{RankTables, RunningRanks};

/// How many roundings a predictor is taken to have been through.
const ROUNDINGS: f64 = 8.0;

/// A row, by the position of its block among the [`Rates`]. Keys order as the risk set does.
pub(crate) type RowKey = (usize, Dyad);

/// Where an event stands among some rows.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Standing {
    /// The log of its share of their total rate.
    pub log_probability: f64,
    /// 1 is best. Rows with the same rate, up to rounding, share the mean of their ranks.
    pub rank: f64,
    /// Its probability plus those of all likelier rows.
    pub cumulative: f64,
    /// How many rows there are.
    pub rows: f64,
}

impl Standing {
    /// From 0, the best, to 1; 0.5 for the only row.
    pub fn relative_rank(&self) -> f64 {
        if self.rows > 1.0 { (self.rank - 1.0) / (self.rows - 1.0) } else { 0.5 }
    }
}

/// The predictors of some blocks at one time point, as the logs of rates.
pub(crate) struct Rates<'a> {
    pub blocks: &'a [Predictor],
    /// The rows at risk and their total rate, which is divided by exp(`shift`).
    all: RowTotal,
    shift: f64,
    /// Logs that differ by no more than this are equal.
    tolerance: f64,
    isa: Isa,
}

impl<'a> Rates<'a> {
    /// Sums the rates.
    pub fn new(blocks: &'a mut [Predictor]) -> Result<Self> {
        // Sizes order as their bits do, with NaN above all.
        let size = |logs: &Vec<f64>| {
            let sizes =
                logs.iter().map(|&it| if it <= NOT_AT_RISK { 0 } else { it.abs().to_bits() });
            f64::from_bits(sizes.max().unwrap_or(0))
        };
        let of_pairs = blocks.iter().flat_map(|it| &it.pairs).map(|pairs| pairs.size());
        let lists = blocks.iter().flat_map(|it| [&it.senders, &it.receivers, &it.listed]);
        let scale: f64 = lists.map(size).chain(of_pairs).sum();
        if !scale.is_finite() {
            refuse!("the rates are beyond the range of a float");
        }
        let floor = blocks.iter().map(|it| largest(&it.listed)).fold(ABSENT, f64::max);
        let mut rates =
            Self::weighed(blocks, floor, ROUNDINGS * f64::EPSILON * scale + f64::MIN_POSITIVE);
        rates.all = rates.above([NOT_AT_RISK; 2], None, None).0;
        Ok(rates)
    }

    /// For `rows` rows whose total rate is known.
    pub fn with_total(
        blocks: &'a mut [Predictor],
        log_total: f64,
        rows: u64,
        tolerance: f64,
    ) -> Self {
        let rates = Self::weighed(blocks, log_total, tolerance);
        Self { all: RowTotal { rows: rows as f64, mass: (log_total - rates.shift).exp() }, ..rates }
    }

    /// The total rate is at least exp(`floor`).
    fn weighed(blocks: &'a mut [Predictor], floor: f64, tolerance: f64) -> Self {
        let isa = Isa::best();
        blocks.iter_mut().for_each(|block| block.sort(floor, isa));
        let shift = blocks.iter().map(Predictor::largest_pair).fold(floor, f64::max);
        blocks.iter_mut().for_each(|block| block.weigh(shift, isa));
        Self { blocks, all: RowTotal::default(), shift, tolerance, isa }
    }

    /// The number of rows at risk.
    pub fn rows(&self) -> f64 {
        self.all.rows
    }

    /// The log of the total rate, unless nothing is at risk.
    pub fn log_total(&self) -> Option<f64> {
        (self.all.rows > 0.0).then(|| self.shift + self.all.mass.ln())
    }

    /// The log of a row's rate, if it is at risk.
    pub fn log_rate(&self, (block, dyad): RowKey) -> Option<f64> {
        self.blocks[block].at(dyad)
    }

    /// The same where further rows, whose terms have this `size`, are ranked beside them.
    pub fn beside(self, size: f64) -> Self {
        Self { tolerance: self.tolerance + ROUNDINGS * f64::EPSILON * size, ..self }
    }

    /// Rows above the first are likelier than one with the rate exp(`log`), and those above the
    /// second as likely.
    pub fn bounds(&self, log: f64) -> [f64; 2] {
        [log + self.tolerance, (log - self.tolerance).next_down()]
    }

    /// The rows above the first of the falling `bounds`, and the number above the second.
    fn above(&self, bounds: [f64; 2], is_end: Option<bool>, kind: Option<u32>) -> (RowTotal, f64) {
        let blocks = self.blocks.iter().filter(|it| is_end.is_none_or(|is| is == it.is_end));
        let found = blocks.map(|block| block.above_both(bounds, kind, self.isa));
        found.fold(Default::default(), |all, own| ([all.0, own.0].into_iter().sum(), all.1 + own.1))
    }

    /// Where a row with the rate exp(`log`) stands among all rows, or among those of one process
    /// or type.
    pub fn rank(&self, log: f64, is_end: Option<bool>, kind: Option<u32>) -> Standing {
        self.rank_event(None, log, is_end, kind)
    }

    /// The same for the `event` of this number among those of a design's step.
    pub fn rank_event(
        &self,
        event: Option<usize>,
        log: f64,
        is_end: Option<bool>,
        kind: Option<u32>,
    ) -> Standing {
        let unlisted = |of_block: &dyn Fn(&Unlisted) -> Option<RowTotal>| {
            let is_among = |it: &&Predictor| {
                is_end.is_none_or(|is| is == it.is_end) && kind.is_none_or(|is| is == it.kind)
            };
            let found: RowTotal =
                self.blocks.iter().filter(is_among).filter_map(|it| of_block(&it.unlisted)).sum();
            RowTotal { mass: found.mass * self.all.mass, ..found }
        };
        let all = match (is_end, kind) {
            (None, None) => self.all,
            _ => [self.above([NOT_AT_RISK; 2], is_end, kind).0, unlisted(&|it| Some(it.all))]
                .into_iter()
                .sum(),
        };
        let (greater, as_great) = self.above(self.bounds(log), is_end, kind);
        let more = unlisted(&|it| it.above.get(event?).copied());
        Standing {
            log_probability: log - self.shift - all.mass.ln(),
            rank: (greater.rows + as_great + 1.0) / 2.0 + more.rows,
            cumulative: (((log - self.shift).exp() + greater.mass + more.mass) / all.mass).min(1.0),
            rows: all.rows,
        }
    }

    /// Where the row `key`, with the rate exp(`log`), stands among itself and those rows of its
    /// block and sender to some `receivers` that are at risk.
    pub fn rank_among(&self, (block, dyad): RowKey, log: f64, receivers: &[u32]) -> Standing {
        let others = receivers.iter().filter(|&&it| it != dyad.receiver).unique();
        let others = others.filter_map(|&it| self.log_rate((block, Dyad::new(dyad.sender, it))));
        let logs = Vec::from_iter(others.chain([log]));
        let log_total = log_sum(&mut logs.clone());
        let above = |bound: f64| logs.iter().filter(move |&&it| it > bound);
        let [greater, as_great] = self.bounds(log);
        Standing {
            log_probability: log - log_total,
            rank: (above(greater).count() + above(as_great).count() + 1) as f64 / 2.0,
            cumulative: above(greater).chain([&log]).map(|it| (it - log_total).exp()).sum(),
            rows: logs.len() as f64,
        }
    }

    /// In each block, the first of the rows that have the highest rate of all, up to rounding.
    pub fn likeliest(&self) -> impl Iterator<Item = RowKey> {
        let bound = self.blocks.iter().map(Predictor::top).fold(ABSENT, f64::max) - self.tolerance;
        self.blocks
            .iter()
            .enumerate()
            .filter_map(move |(at, block)| Some((at, block.first_row(bound)?)))
    }

    /// A row in proportion to its rate, from two uniform numbers.
    pub fn draw(&self, [first, second]: [f64; 2]) -> RowKey {
        let mut logs = Vec::from_iter(self.blocks.iter().flat_map(Predictor::margins));
        let (at, actors) =
            (pick(&mut logs, first).expect("some row is at risk"), self.blocks[0].senders.len());
        let (block, sender) = (at / actors, (at % actors) as u32);
        self.blocks[block].row(sender, &mut logs);
        (block, Dyad::new(sender, pick(&mut logs, second).expect("the sender has a row") as u32))
    }
}
