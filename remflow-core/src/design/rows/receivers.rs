//! The rows of an actor model's receiver part: for each event, the dyads of its sender.

use super::candidates::Candidates;
use std::sync::Arc;

use itertools::Itertools;

use super::RiskSets;
use super::kind::{Part, RowKind, RowList, Scope};
use crate::data::{History, RiskSet, Row, Side};

#[derive(Debug)]
pub(crate) struct ReceiverRows {
    /// Whether the dyads are those of the history's risk set, and not of the full one.
    pub is_restricted: bool,
}

impl RowKind for ReceiverRows {
    fn part(&self) -> Part {
        Part::Receiver
    }

    fn count(&self, sets: &RiskSets, step: usize) -> u64 {
        let positions = sets.riskset_at(step).sender_positions(sets.chooser(step));
        positions.end - positions.start
    }

    fn rows<'a>(&'a self, sets: &'a RiskSets, step: usize, _: Option<usize>) -> RowList<'a> {
        let riskset = sets.riskset_at(step);
        Box::new(riskset.rows_in(riskset.sender_positions(sets.chooser(step))))
    }

    fn position(&self, sets: &RiskSets, step: usize, row: Row) -> Option<u64> {
        let riskset = sets.riskset_at(step);
        Some(riskset.position(row)? - riskset.sender_positions(row.dyad.sender).start)
    }

    fn observed<'a>(&'a self, sets: &'a RiskSets, step: usize) -> RowList<'a> {
        Box::new(std::iter::once(sets.history.row_of(&sets.history.events()[sets.choice(step)])))
    }

    fn id(&self, _: &History, row: Row) -> u64 {
        row.dyad.receiver.into()
    }

    fn all_ids(&self, history: &History) -> (u64, Vec<u64>) {
        let riskset = history.riskset();
        if riskset.is_full() {
            return (0, riskset.mode(Side::Receiver).map(u64::from).collect());
        }
        (0, riskset.rows().map(|row| self.id(history, row)).sorted_unstable().dedup().collect())
    }

    fn candidates(&self, sets: &RiskSets, step: usize) -> Candidates<'_> {
        let riskset = sets.riskset_at(step);
        Candidates::Dyads {
            positions: riskset.sender_positions(sets.chooser(step)),
            riskset,
            blocked: Vec::new(),
        }
    }

    fn riskset(&self, history: &History) -> RiskSet {
        let own = history.riskset();
        if self.is_restricted { own.clone() } else { own.unrestricted() }
    }

    fn unrestricted(&self, _: &History) -> Option<Arc<dyn RowKind>> {
        Some(Arc::new(Self { is_restricted: false }))
    }

    fn scope(&self, sets: &RiskSets, _: usize) -> Scope {
        Scope::OfSender((0..sets.steps()).map(|step| sets.chooser(step)).collect())
    }
}
