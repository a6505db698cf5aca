//! The rows of an actor model's sender part: each actor, as the dyad from itself to itself.

use super::candidates::Candidates;
use std::sync::Arc;

use super::RiskSets;
use super::kind::{Part, RowKind, RowList};
use crate::data::{Dyad, History, Row, Side};

#[derive(Debug)]
pub(crate) struct SenderRows {
    pub senders: Vec<u32>,
    /// Whether a sender whose rows are all closed is left out.
    pub is_restricted: bool,
}

fn row_of(actor: u32) -> Row {
    Row { dyad: Dyad::new(actor, actor), block: 0 }
}

impl SenderRows {
    /// Whether all steps have the same rows.
    fn is_steady(&self, sets: &RiskSets) -> bool {
        sets.history.presence().is_none() && sets.history.closures().is_none()
    }
}

impl RowKind for SenderRows {
    fn part(&self) -> Part {
        Part::Sender
    }

    fn count(&self, sets: &RiskSets, step: usize) -> u64 {
        match sets.history.presence() {
            _ if self.is_steady(sets) => self.senders.len() as u64,
            Some(presence)
                if sets.closed(step).is_none()
                    && self.senders.len() == sets.history.actors().len() =>
            {
                presence.intervals.counts[sets.era(step)].into()
            }
            _ => self.rows(sets, step, None).count() as u64,
        }
    }

    fn leaves_out_closed(&self, _: usize) -> bool {
        self.is_restricted
    }

    fn rows<'a>(&'a self, sets: &'a RiskSets, step: usize, _: Option<usize>) -> RowList<'a> {
        let (presence, era) = (sets.history.presence(), sets.era(step));
        let is_present = move |&actor: &u32| presence.is_none_or(|it| it.is_present(actor, era));
        let idle = Vec::from_iter(
            sets.closed(step)
                .filter(|_| self.is_restricted)
                .into_iter()
                .flat_map(|it| it.idle_senders()),
        );
        let can_send = move |actor: &u32| is_present(actor) && idle.binary_search(actor).is_err();
        Box::new(self.senders.iter().copied().filter(can_send).map(row_of))
    }

    fn position(&self, sets: &RiskSets, step: usize, row: Row) -> Option<u64> {
        let position = match self.is_steady(sets) {
            true => self.senders.binary_search(&row.dyad.sender).ok(),
            false => self.rows(sets, step, None).position(|own| own == row),
        };
        position.map(|at| at as u64)
    }

    fn observed<'a>(&'a self, sets: &'a RiskSets, step: usize) -> RowList<'a> {
        Box::new(sets.scored_rows(step).map(|row| row_of(row.dyad.sender)))
    }

    fn id(&self, _: &History, row: Row) -> u64 {
        row.dyad.sender.into()
    }

    fn all_ids(&self, _: &History) -> (u64, Vec<u64>) {
        (0, self.senders.iter().map(|&id| id.into()).collect())
    }

    fn candidates<'a>(&'a self, sets: &'a RiskSets, step: usize) -> Candidates<'a> {
        Candidates::Senders(match self.is_steady(sets) {
            true => self.senders.as_slice().into(),
            false => self.rows(sets, step, None).map(|row| row.dyad.sender).collect(),
        })
    }

    fn unrestricted(&self, history: &History) -> Option<Arc<dyn RowKind>> {
        Some(Arc::new(Self {
            senders: history.riskset().mode(Side::Sender).collect(),
            is_restricted: false,
        }))
    }

    fn listed_dyads(&self, _: usize) -> Option<Vec<Dyad>> {
        Some(self.senders.iter().map(|&actor| row_of(actor).dyad).collect())
    }

    fn sides(&self, _: usize) -> &'static [Side] {
        &[Side::Sender]
    }
}
