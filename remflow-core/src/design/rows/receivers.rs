//! The rows of an actor model's receiver part: for each event, the dyads of its sender.

use super::candidates::Candidates;
use super::closed::ClosedRows;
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

impl ReceiverRows {
    fn closed<'a>(&self, sets: &'a RiskSets, step: usize) -> Option<ClosedRows<'a>> {
        sets.closed(step).filter(|_| self.is_restricted)
    }
}

impl RowKind for ReceiverRows {
    fn part(&self) -> Part {
        Part::Receiver
    }

    fn count(&self, sets: &RiskSets, step: usize) -> u64 {
        let positions = sets.riskset_at(step).sender_positions(sets.chooser(step));
        let [before, to_its_end] =
            self.closed(sets, step).map_or([0; 2], |it| it.around(sets.chooser(step)));
        positions.end - positions.start - (to_its_end - before)
    }

    fn rows<'a>(&'a self, sets: &'a RiskSets, step: usize, _: Option<usize>) -> RowList<'a> {
        let riskset = sets.riskset_at(step);
        let rows = riskset.rows_in(riskset.sender_positions(sets.chooser(step)));
        match self.closed(sets, step) {
            None => Box::new(rows),
            Some(closed) => Box::new(rows.filter(move |&row| !closed.contains(row))),
        }
    }

    fn position(&self, sets: &RiskSets, step: usize, row: Row) -> Option<u64> {
        let riskset = sets.riskset_at(step);
        let closed = self
            .closed(sets, step)
            .map_or(Some(0), |it| Some(it.before(row)? - it.around(row.dyad.sender)[0]));
        Some(riskset.position(row)? - riskset.sender_positions(row.dyad.sender).start - closed?)
    }

    fn leaves_out_closed(&self, _: usize) -> bool {
        self.is_restricted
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

    fn candidates<'a>(&'a self, sets: &'a RiskSets, step: usize) -> Candidates<'a> {
        let riskset = sets.riskset_at(step);
        Candidates::Dyads {
            positions: riskset.sender_positions(sets.chooser(step)),
            riskset,
            blocked: Vec::new(),
            closed: self.closed(sets, step),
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
