//! Where a row stands among those of a model at one moment.

use super::sorted_cells::SortedCells;
use super::values::LiveValues;
use crate::design::NOT_AT_RISK;
use crate::sums::{Rates, RowKey, Standing};

/// How well an event was foreseen.
#[derive(Clone, Copy)]
pub(super) struct Foresight {
    pub log_probability: f64,
    pub rank: f64,
}

impl From<Standing> for Foresight {
    fn from(Standing { log_probability, rank, .. }: Standing) -> Self {
        Self { log_probability, rank }
    }
}

pub(super) struct RankedRows<'a> {
    /// It has all rows at risk, but those that are `sorted` as if they were background.
    pub rates: Rates<'a>,
    /// For each of its blocks. It may be empty.
    pub sorted: Vec<Option<&'a SortedCells>>,
    /// The log of the total rate, unless that is the one of `rates`.
    pub log_total: Option<f64>,
    pub values: &'a LiveValues,
}

impl RankedRows<'_> {
    /// The log of a row's rate, if it is at risk.
    pub fn log_rate(&self, key @ (block, dyad): RowKey) -> Option<f64> {
        let sorted = self.sorted.get(block).copied().flatten();
        let Some(value) = sorted.and_then(|it| it.value(self.values.cell(dyad))) else {
            return self.rates.log_rate(key);
        };
        let log = self.rates.blocks[block].senders[dyad.sender as usize] + value;
        (log > NOT_AT_RISK).then_some(log)
    }

    /// For a row with the rate exp(`log`).
    pub fn rank(&self, log: f64) -> Foresight {
        let (own, bounds) = (self.rates.rank(log, None, None), self.rates.bounds(log));
        let sorted = self.sorted.iter().zip(self.rates.blocks);
        let raised = sorted.filter_map(|(cells, block)| Some(cells.as_ref()?.raise(block, bounds)));
        Foresight {
            log_probability: self.log_total.map_or(own.log_probability, |total| log - total),
            rank: own.rank + raised.sum::<f64>(),
        }
    }
}
