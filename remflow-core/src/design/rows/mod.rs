//! Which time points are scored, and which rows are at risk at each.

mod cursor;
mod durations;

use std::ops::Range;
use std::sync::Arc;

use super::steps::{Share, Steps};
use crate::data::history::{Dyad, History, RiskSet, Row, Side, When};
use durations::Stage;

pub use cursor::{RowCursor, Rows};
pub(crate) use cursor::{StoredRows, fill, pad};
pub(crate) use durations::DurationRows;

/// The rows of a model.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum RowKind {
    /// The history's risk set. Like the others, it lacks the rows of absent actors.
    Dyads,
    /// These actors, each as the dyad from itself to itself.
    Senders(Arc<[u32]>),
    /// For each event, the rows of its sender: in the history's risk set, or else in the full one.
    Receivers { is_restricted: bool },
    /// The dyads that can start, and then the events that can end.
    Durations(Arc<DurationRows>),
}

/// A history and the time points selected from it. A *step* counts them from 0, or for
/// [`RowKind::Receivers`] their events, or the nodes of their waiting times.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RiskSets {
    pub history: History,
    pub points: Range<usize>,
    pub row_kind: RowKind,
    /// Unless each time point is a step.
    steps: Option<Arc<Steps>>,
}

/// Steps during which no table, window or row at risk changes.
pub(crate) struct Piece {
    pub point: usize,
    /// That of its first step.
    pub when: When,
    pub steps: Range<usize>,
}

pub(crate) type RowList<'a> = Box<dyn Iterator<Item = Row> + 'a>;

impl RiskSets {
    /// `nodes` are those of the waiting times before `points`, if these are split.
    pub fn new(
        history: &History,
        points: Range<usize>,
        row_kind: RowKind,
        nodes: Option<Arc<Steps>>,
    ) -> Self {
        let steps = match row_kind {
            RowKind::Receivers { .. } => Some(Steps::of_choices(history, points.clone()).into()),
            _ => nodes,
        };
        Self { history: history.clone(), points, row_kind, steps }
    }

    /// The risk set of another history with the same time points, at the same steps.
    pub fn of_dyads(&self, history: History) -> Self {
        Self { history, row_kind: RowKind::Dyads, ..self.clone() }
    }

    pub fn is_choice(&self) -> bool {
        matches!(self.row_kind, RowKind::Receivers { .. })
    }

    /// The risk sets over whose rows `std` is taken: with all who are present, whatever the risk set.
    pub fn unrestricted(&self) -> Self {
        let row_kind = match &self.row_kind {
            RowKind::Senders(_) => {
                RowKind::Senders(self.history.riskset().mode(Side::Sender).collect())
            }
            RowKind::Receivers { .. } => RowKind::Receivers { is_restricted: false },
            other => other.clone(),
        };
        Self { row_kind, ..self.clone() }
    }

    /// The dyads that are ever rows, or from which those are taken.
    pub fn riskset(&self) -> RiskSet {
        match self.row_kind {
            RowKind::Receivers { is_restricted: false } => self.history.riskset().unrestricted(),
            _ => self.history.riskset().clone(),
        }
    }

    /// Those at risk at a step.
    pub fn riskset_at(&self, step: usize) -> RiskSet {
        match self.history.presence() {
            None => self.riskset(),
            Some(presence) => presence.riskset(&self.riskset(), self.era(step)),
        }
    }

    pub fn steps(&self) -> usize {
        self.steps.as_ref().map_or(self.points.len(), |steps| steps.list.len())
    }

    /// The selected time points and, if the wait after the last of all has steps, their number.
    pub fn waits(&self) -> Range<usize> {
        let count = self.steps.as_ref().map_or(self.points.len(), |steps| steps.counts.len());
        self.points.start..self.points.start + count
    }

    /// How many steps one of the [`waits`](Self::waits) has.
    pub fn steps_at(&self, point: usize) -> usize {
        match &self.steps {
            _ if !self.waits().contains(&point) => 0,
            Some(steps) => steps.counts[point - self.points.start],
            None => 1,
        }
    }

    /// Which of the [`waits`](Self::waits) a step belongs to.
    pub fn point(&self, step: usize) -> usize {
        self.steps.as_ref().map_or(self.points.start + step, |steps| steps.list[step].0)
    }

    /// From the start of the history on, the runs of steps in which only drifting statistics move.
    /// A time point without steps has an empty one.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> {
        let mut first = 0;
        (0..self.waits().end).flat_map(move |point| {
            let mut rest = first..first + self.steps_at(point);
            first = rest.end;
            let idle = (rest.is_empty() && point < self.history.time_points()).then(|| Piece {
                point,
                when: When::at(self.history.moment(point)),
                steps: rest.clone(),
            });
            idle.into_iter().chain(std::iter::from_fn(move || {
                let (start, when) = rest.next().map(|step| (step, self.when(step)))?;
                rest.start +=
                    rest.clone().take_while(|&step| self.when(step).due == when.due).count();
                Some(Piece { point, when, steps: start..rest.start })
            }))
        })
    }

    fn share(&self, step: usize) -> Option<Share> {
        Some(self.steps.as_ref()?.list[step].1)
    }

    pub fn waiting_time(&self, step: usize) -> f64 {
        match self.share(step) {
            Some(Share::Node { weight, .. }) => weight,
            _ => self.history.waiting_time(self.point(step)),
        }
    }

    pub fn when(&self, step: usize) -> When {
        let of_events = || When::at(self.history.moment(self.point(step)));
        match self.share(step) {
            Some(Share::Node { due, now, .. }) if self.history.is_continuous() => {
                When { now, ..When::at(self.history.moment_at(due)) }
            }
            Some(Share::Node { due, .. }) => When { due, ..of_events() },
            _ => of_events(),
        }
    }

    fn era(&self, step: usize) -> usize {
        self.history.presence().map_or(0, |it| it.era(self.when(step).state.date))
    }

    pub fn stage(&self, step: usize) -> Stage {
        Stage { point: self.point(step), era: self.era(step) }
    }

    /// Whether it is the step of the events of its time point.
    pub fn has_events(&self, step: usize) -> bool {
        !matches!(self.share(step), Some(Share::Node { has_events: false, .. }))
    }

    /// The event of a step of choices.
    pub fn choice(&self, step: usize) -> usize {
        let Some(Share::Choice(event)) = self.share(step) else {
            unreachable!("the frame is of choices")
        };
        event
    }

    pub fn chooser(&self, step: usize) -> u32 {
        self.history.events()[self.choice(step)].dyad.sender
    }

    fn present<'a>(&'a self, actors: &'a [u32], step: usize) -> impl Iterator<Item = u32> {
        let (presence, era) = (self.history.presence(), self.era(step));
        actors
            .iter()
            .copied()
            .filter(move |&actor| presence.is_none_or(|it| it.is_present(actor, era)))
    }

    /// The number of kinds of row. All rows of one have the same expressions.
    pub fn blocks(&self) -> usize {
        match &self.row_kind {
            RowKind::Durations(durations) => durations.blocks(),
            _ => self.history.riskset().blocks(),
        }
    }

    pub fn row_count(&self, step: usize) -> u64 {
        match (&self.row_kind, self.history.presence()) {
            (RowKind::Dyads, None) => self.history.riskset().size(),
            (RowKind::Dyads, _) => self.riskset_at(step).size(),
            (RowKind::Senders(senders), None) => senders.len() as u64,
            (RowKind::Senders(senders), Some(presence))
                if senders.len() == self.history.actors().len() =>
            {
                presence.intervals.counts[self.era(step)].into()
            }
            (RowKind::Senders(senders), _) => self.present(senders, step).count() as u64,
            (RowKind::Receivers { .. }, _) => {
                let positions = self.riskset_at(step).sender_positions(self.chooser(step));
                positions.end - positions.start
            }
            (RowKind::Durations(durations), _) => {
                durations.row_counts(self.stage(step)).iter().sum()
            }
        }
    }

    /// The rows at risk in order: all, or those of one block.
    pub fn rows(&self, step: usize, block: Option<usize>) -> RowList<'_> {
        match &self.row_kind {
            RowKind::Senders(senders) => Box::new(self.present(senders, step).map(alone)),
            RowKind::Durations(durations) => durations.rows(self.stage(step), block),
            _ => {
                let riskset = self.riskset_at(step);
                Box::new(riskset.rows_in(match block {
                    _ if self.is_choice() => riskset.sender_positions(self.chooser(step)),
                    Some(block) => riskset.block_positions(block),
                    None => 0..riskset.size(),
                }))
            }
        }
    }

    /// Where a row that is at risk comes among those of its step.
    pub fn position(&self, step: usize, row: Row) -> u64 {
        let position = match &self.row_kind {
            RowKind::Dyads if self.history.presence().is_none() => {
                self.history.riskset().position(row)
            }
            RowKind::Dyads => self.riskset_at(step).position(row),
            RowKind::Senders(senders) if self.history.presence().is_none() => {
                senders.binary_search(&row.dyad.sender).ok().map(|at| at as u64)
            }
            RowKind::Senders(_) => {
                self.rows(step, None).position(|own| own == row).map(|at| at as u64)
            }
            RowKind::Receivers { .. } => {
                let riskset = self.riskset_at(step);
                riskset.position(row).map(|at| at - riskset.sender_positions(row.dyad.sender).start)
            }
            RowKind::Durations(durations) => durations.position(self.stage(step), row),
        };
        position.expect("the row is at risk")
    }

    /// What [`Statistics::row_ids`](crate::statistics::Statistics::row_ids) calls a row.
    pub fn id(&self, row: Row) -> u64 {
        match &self.row_kind {
            RowKind::Dyads => self.history.riskset().position(row).expect("the row is at risk"),
            RowKind::Senders(_) | RowKind::Receivers { .. } => row.dyad.receiver.into(),
            RowKind::Durations(durations) => durations.id(row),
        }
    }

    /// The rows on which something happens.
    pub fn observed(&self, step: usize) -> RowList<'_> {
        let (history, point) = (&self.history, self.point(step));
        let row = |event: usize| history.row_of(&history.events()[event]);
        match (self.share(step), &self.row_kind) {
            (Some(Share::Choice(event)), _) => Box::new(std::iter::once(row(event))),
            _ if !self.has_events(step) => Box::new(std::iter::empty()),
            (_, RowKind::Durations(durations)) => durations.observed(point),
            (_, RowKind::Senders(_)) => {
                Box::new(history.scorable(point).map(move |it| alone(row(it).dyad.sender)))
            }
            _ => Box::new(history.scorable(point).map(row)),
        }
    }

    /// The [`position`](Self::position) of each of those. Events of one dyad end on rows of their own.
    pub fn observed_positions(&self, step: usize) -> impl Iterator<Item = u64> {
        let mut before = None;
        self.observed(step).map(move |row| {
            let is_end = matches!(&self.row_kind, RowKind::Durations(it) if it.is_end(row));
            let position = match before {
                Some((same, position)) if is_end && same == row => position + 1,
                _ => self.position(step, row),
            };
            before = Some((row, position));
            position
        })
    }

    /// The first observed row, or else the first at risk. Evaluators measure all rows from it.
    pub fn reference(&self, step: usize) -> Row {
        let row = self.observed(step).next().or_else(|| self.rows(step, None).next());
        row.unwrap_or(Row { dyad: Dyad::new(0, 1), block: 0 })
    }

    /// For each actor, whether it is in some row.
    pub fn actors_at_risk(&self) -> Vec<bool> {
        match &self.row_kind {
            RowKind::Senders(senders) => {
                let actors = 0..self.history.actors().len() as u32;
                actors.map(|actor| senders.binary_search(&actor).is_ok()).collect()
            }
            _ => self.riskset().actors_at_risk(),
        }
    }
}

fn alone(actor: u32) -> Row {
    Row { dyad: Dyad::new(actor, actor), block: 0 }
}
