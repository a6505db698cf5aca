//! The rows that are closed at one step, and so are missing among those of the present actors.

use super::RiskSets;
use crate::data::{Closures, RiskSet, Row};

#[derive(Clone, Copy)]
pub(crate) struct ClosedRows<'a> {
    closures: &'a Closures,
    riskset: &'a RiskSet,
    era: usize,
}

impl RiskSets {
    /// `None` if the history closes no rows.
    pub fn closed(&self, step: usize) -> Option<ClosedRows<'_>> {
        let (closures, riskset) = (self.history.closures()?, self.history.riskset());
        Some(ClosedRows { closures, riskset, era: closures.era(self.when(step).state.date) })
    }
}

impl<'a> ClosedRows<'a> {
    pub fn count(self) -> u64 {
        self.closures.rows.counts[self.era].into()
    }

    pub fn contains(self, row: Row) -> bool {
        self.closures.ranks.contains(self.era, self.riskset.id(row))
    }

    /// How many come before `row`, unless it is one of them.
    pub fn before(self, row: Row) -> Option<u64> {
        (!self.contains(row)).then(|| self.closures.ranks.below(self.era, self.riskset.id(row)))
    }

    /// How many come before those of a sender, and before those of the next.
    pub fn around(self, sender: u32) -> [u64; 2] {
        let ids = self.riskset.unrestricted().sender_positions(sender);
        [ids.start, ids.end].map(|id| self.closures.ranks.below(self.era, id))
    }

    /// All of them, in order.
    pub fn rows(self) -> impl Iterator<Item = Row> + 'a {
        let full = self.riskset.unrestricted();
        self.closures.rows.at(self.era).map(move |id| full.row(id))
    }

    /// The rising senders who have no open row.
    pub fn idle_senders(self) -> impl Iterator<Item = u32> + 'a {
        self.closures.idle_senders.at(self.era)
    }
}
