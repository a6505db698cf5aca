//! The rows of an actor model's sender part: each actor, as the dyad from itself to itself.

use super::candidates::Candidates;
use std::sync::Arc;

use super::RiskSets;
use super::kind::{Part, RowKind, RowList};
use crate::data::{Dyad, History, Row, Side};

#[derive(Debug)]
pub(crate) struct SenderRows(pub Vec<u32>);

fn row_of(actor: u32) -> Row {
    Row { dyad: Dyad::new(actor, actor), block: 0 }
}

impl RowKind for SenderRows {
    fn part(&self) -> Part {
        Part::Sender
    }

    fn count(&self, sets: &RiskSets, step: usize) -> u64 {
        match sets.history.presence() {
            None => self.0.len() as u64,
            Some(presence) if self.0.len() == sets.history.actors().len() => {
                presence.intervals.counts[sets.era(step)].into()
            }
            Some(_) => self.rows(sets, step, None).count() as u64,
        }
    }

    fn rows<'a>(&'a self, sets: &'a RiskSets, step: usize, _: Option<usize>) -> RowList<'a> {
        let (presence, era) = (sets.history.presence(), sets.era(step));
        let is_present = move |&actor: &u32| presence.is_none_or(|it| it.is_present(actor, era));
        Box::new(self.0.iter().copied().filter(is_present).map(row_of))
    }

    fn position(&self, sets: &RiskSets, step: usize, row: Row) -> Option<u64> {
        let position = match sets.history.presence() {
            None => self.0.binary_search(&row.dyad.sender).ok(),
            Some(_) => self.rows(sets, step, None).position(|own| own == row),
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
        (0, self.0.iter().map(|&id| id.into()).collect())
    }

    fn candidates(&self, sets: &RiskSets, step: usize) -> Candidates<'_> {
        Candidates::Senders(match sets.history.presence() {
            None => self.0.as_slice().into(),
            Some(_) => self.rows(sets, step, None).map(|row| row.dyad.sender).collect(),
        })
    }

    fn unrestricted(&self, history: &History) -> Option<Arc<dyn RowKind>> {
        Some(Arc::new(Self(history.riskset().mode(Side::Sender).collect())))
    }

    fn listed_dyads(&self, _: usize) -> Option<Vec<Dyad>> {
        Some(self.0.iter().map(|&actor| row_of(actor).dyad).collect())
    }

    fn sides(&self, _: usize) -> &'static [Side] {
        &[Side::Sender]
    }
}
