//! What the rows of a model are. Each kind of row is one implementation of [`RowKind`].

use super::candidates::Candidates;
use std::fmt::Debug;
use std::sync::Arc;

use super::RiskSets;
use crate::data::{Dyad, History, Process, RiskSet, Row, Side};
use crate::design::expr::Expr;
use crate::support::{Control, Result, option_enum};

option_enum! {
    /// Which likelihood some statistics belong to.
    pub enum Part for "part" {
        /// A tie-oriented model. The rows are dyads.
        Tie = "tie",
        /// The first step of an actor model. The rows are the actors who may send.
        Sender = "sender",
        /// Its second step. Each event is a step, whose rows are its sender's receivers.
        Receiver = "receiver",
        /// The dyads that can start an event, and then the events that can end.
        Duration = "duration",
        /// A model of hyperevents. Each event is a step, whose rows are the sets of its size.
        Set = "set",
    }
}

impl Part {
    pub(crate) fn is_ordinal(self, history: &History) -> bool {
        history.is_ordinal() || self.is_by_event()
    }

    /// Whether each event is a step.
    pub(crate) fn is_by_event(self) -> bool {
        matches!(self, Self::Receiver | Self::Set)
    }

    /// Whether a row is one actor, and not a dyad.
    pub(crate) fn is_of_actors(self) -> bool {
        matches!(self, Self::Sender | Self::Receiver)
    }
}

/// Which of a block's rows are at risk at a step.
#[derive(Debug, Clone, PartialEq, Eq)]
#[doc(hidden)]
pub enum Scope {
    /// All, or nearly all.
    All,
    /// The events that can end, about this many. Their count, a feature, leaves the others out.
    Ends(u64),
    /// Those of this sender.
    OfSender(Vec<u32>),
}

pub(crate) type RowList<'a> = Box<dyn Iterator<Item = Row> + 'a>;

/// Which rows are at risk at a step, and on which of them events happen. The defaults describe the
/// dyads of the history's risk set. No kind has the rows of absent actors.
pub(crate) trait RowKind: Debug + Send + Sync {
    fn part(&self) -> Part;

    fn count(&self, sets: &RiskSets, step: usize) -> u64 {
        let present = match sets.history.presence() {
            None => sets.history.riskset().size(),
            Some(_) => sets.riskset_at(step).size(),
        };
        present - sets.closed(step).map_or(0, |it| it.count())
    }

    /// The rows at risk in order: all, or those of one block.
    fn rows<'a>(&'a self, sets: &'a RiskSets, step: usize, block: Option<usize>) -> RowList<'a> {
        let riskset = sets.riskset_at(step);
        let rows =
            riskset.rows_in(block.map_or(0..riskset.size(), |it| riskset.block_positions(it)));
        match sets.closed(step) {
            None => Box::new(rows),
            Some(closed) => Box::new(rows.filter(move |&row| !closed.contains(row))),
        }
    }

    /// Where a row comes among those of its step, if it is at risk.
    fn position(&self, sets: &RiskSets, step: usize, row: Row) -> Option<u64> {
        let among_present = match sets.history.presence() {
            None => sets.history.riskset().position(row),
            Some(_) => sets.riskset_at(step).position(row),
        };
        Some(among_present? - sets.closed(step).map_or(Some(0), |it| it.before(row))?)
    }

    /// Whether the history's closed rows are missing from a block.
    fn leaves_out_closed(&self, block: usize) -> bool {
        self.process(block).0 == Process::Start
    }

    /// The rows of the events of a step that has some.
    fn observed<'a>(&'a self, sets: &'a RiskSets, step: usize) -> RowList<'a> {
        Box::new(sets.scored_rows(step))
    }

    /// The number by which [`Design::row_ids`] knows a row at every step.
    fn id(&self, history: &History, row: Row) -> u64 {
        history.riskset().position(row).expect("the row is at risk")
    }

    /// The ids of all rows that are ever at risk: those below the number, and those in the list.
    fn all_ids(&self, history: &History) -> (u64, Vec<u64>) {
        (history.riskset().size(), Vec::new())
    }

    /// The dyads that are ever rows, or from which the rows are taken.
    fn riskset(&self, history: &History) -> RiskSet {
        history.riskset().clone()
    }

    /// The rows over which `std` is taken, if they are not these.
    fn unrestricted(&self, _: &History) -> Option<Arc<dyn RowKind>> {
        None
    }

    fn blocks(&self, history: &History) -> usize {
        history.riskset().blocks()
    }

    /// The process of a block, and the type of its events.
    fn process(&self, block: usize) -> (Process, usize) {
        (Process::Start, block)
    }

    fn scope(&self, _: &RiskSets, _block: usize) -> Scope {
        Scope::All
    }

    /// The sorted dyads of a block, if they do not come from the [`riskset`](Self::riskset).
    fn listed_dyads(&self, _block: usize) -> Option<Vec<Dyad>> {
        None
    }

    /// The sides on which an actor must be present for a row of a block to be at risk.
    fn sides(&self, _block: usize) -> &'static [Side] {
        &Side::BOTH
    }

    /// For each block, the number of active events on a dyad, if such events bear on the rows.
    fn active_counts(&self, _: &RiskSets, _: &Control) -> Result<Vec<Expr>> {
        Ok(Vec::new())
    }

    /// What a sample draws from: the rows before those of the end process.
    fn candidates<'a>(&'a self, sets: &'a RiskSets, step: usize) -> Candidates<'a> {
        let riskset = sets.riskset_at(step);
        Candidates::Dyads {
            positions: 0..riskset.size(),
            riskset,
            blocked: Vec::new(),
            closed: sets.closed(step),
        }
    }

    /// The rows of the end process.
    fn ends(&self, _: &RiskSets, _step: usize) -> RowList<'_> {
        Box::new(std::iter::empty())
    }

    /// How many of a step's rows come before those of the end process.
    fn rows_before_ends(&self, sets: &RiskSets, step: usize) -> u64 {
        self.count(sets, step)
    }
}

/// The rows of a tie-oriented model.
#[derive(Debug)]
pub(crate) struct DyadRows;

impl RowKind for DyadRows {
    fn part(&self) -> Part {
        Part::Tie
    }
}
