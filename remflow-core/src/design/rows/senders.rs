//! The rows of an actor model's sender part: each actor, as the dyad from itself to itself.

use std::sync::Arc;

use itertools::Either;

use super::RiskSets;
use super::candidates::Candidates;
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

    /// Whether the senders are all actors up to some id, as they are in a full risk set.
    fn are_first_ids(&self) -> bool {
        self.senders.last().is_some_and(|&last| last as usize + 1 == self.senders.len())
    }

    fn has(&self, actor: u32) -> bool {
        match self.are_first_ids() {
            true => (actor as usize) < self.senders.len(),
            false => self.senders.binary_search(&actor).is_ok(),
        }
    }

    fn is_present(&self, sets: &RiskSets, step: usize, actor: u32) -> bool {
        self.has(actor)
            && sets.history.presence().is_none_or(|it| it.is_present(actor, sets.era(step)))
    }

    /// The rising senders who are present.
    fn present<'a>(&'a self, sets: &'a RiskSets, step: usize) -> impl Iterator<Item = u32> + 'a {
        match sets.history.presence() {
            None => Either::Left(self.senders.iter().copied()),
            Some(presence) => Either::Right(
                presence.actors.intervals.at(sets.era(step)).filter(|&it| self.has(it)),
            ),
        }
    }

    /// Those of them who are left out, since their rows are closed.
    fn idle<'a>(&'a self, sets: &'a RiskSets, step: usize) -> impl Iterator<Item = u32> + 'a {
        let idle = sets.closed(step).filter(|_| self.is_restricted).into_iter();
        idle.flat_map(|it| it.idle_senders()).filter(move |&it| self.is_present(sets, step, it))
    }

    fn at_risk<'a>(&'a self, sets: &'a RiskSets, step: usize) -> impl Iterator<Item = u32> + 'a {
        let idle = Vec::from_iter(self.idle(sets, step));
        self.present(sets, step).filter(move |actor| idle.binary_search(actor).is_err())
    }

    /// How many rows of a step are of actors with a smaller id.
    fn below(&self, sets: &RiskSets, step: usize, actor: u32) -> u64 {
        let ever = self.senders.partition_point(|&it| it < actor) as u64;
        let present = match sets.history.presence() {
            None => ever,
            Some(presence) if self.are_first_ids() => {
                presence.actors.ranks().below(sets.era(step), ever)
            }
            Some(_) => self.present(sets, step).take_while(|&it| it < actor).count() as u64,
        };
        present - self.idle(sets, step).take_while(|&it| it < actor).count() as u64
    }
}

impl RowKind for SenderRows {
    fn part(&self) -> Part {
        Part::Sender
    }

    fn count(&self, sets: &RiskSets, step: usize) -> u64 {
        self.below(sets, step, u32::MAX)
    }

    fn leaves_out_closed(&self, _: usize) -> bool {
        self.is_restricted
    }

    fn rows<'a>(&'a self, sets: &'a RiskSets, step: usize, _: Option<usize>) -> RowList<'a> {
        Box::new(self.at_risk(sets, step).map(row_of))
    }

    fn position(&self, sets: &RiskSets, step: usize, row: Row) -> Option<u64> {
        let sender = row.dyad.sender;
        let is_row =
            self.is_present(sets, step, sender) && self.idle(sets, step).all(|it| it != sender);
        is_row.then(|| self.below(sets, step, sender))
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
            false => self.at_risk(sets, step).collect(),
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
