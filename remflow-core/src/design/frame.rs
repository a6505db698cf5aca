//! Which time points are scored, and which rows are at risk at each.

use std::ops::Range;
use std::sync::Arc;

use super::spells::{Spells, Stage};
use super::steps::{Share, Steps};
use crate::history::{Dyad, History, RiskSet, Row, Side};
use crate::past::When;

/// The rows of a model.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Population {
    /// The history's risk set. Like the others, it lacks the rows of absent actors.
    Dyads,
    /// These actors, each as the dyad from itself to itself.
    Senders(Arc<[u32]>),
    /// For each event, the rows of its sender: in the history's risk set, or else in the full one.
    Receivers { is_restricted: bool },
    /// The dyads that can start, and then the events that can end.
    Spells(Arc<Spells>),
}

/// A history and the time points selected from it. A *step* counts them from 0, or for
/// [`Population::Receivers`] their events, or the nodes of their waiting times.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Frame {
    pub history: History,
    pub points: Range<usize>,
    pub population: Population,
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

pub(super) type RowList<'a> = Box<dyn Iterator<Item = Row> + 'a>;

impl Frame {
    /// `nodes` are those of the waiting times before `points`, if these are split.
    pub fn new(
        history: &History,
        points: Range<usize>,
        population: Population,
        nodes: Option<Arc<Steps>>,
    ) -> Self {
        let steps = match population {
            Population::Receivers { .. } => Some(Steps::of_choices(history, points.clone()).into()),
            _ => nodes,
        };
        Self { history: history.clone(), points, population, steps }
    }

    /// The risk set of another history with the same time points, at the same steps.
    pub fn of_dyads(&self, history: History) -> Self {
        Self { history, population: Population::Dyads, ..self.clone() }
    }

    pub fn is_choice(&self) -> bool {
        matches!(self.population, Population::Receivers { .. })
    }

    /// The frame over whose rows `std` is taken: with all who are present, whatever the risk set.
    pub fn unrestricted(&self) -> Self {
        let population = match &self.population {
            Population::Senders(_) => {
                Population::Senders(self.history.riskset().mode(Side::Sender).collect())
            }
            Population::Receivers { .. } => Population::Receivers { is_restricted: false },
            other => other.clone(),
        };
        Self { population, ..self.clone() }
    }

    /// The dyads that are ever rows, or from which those are taken.
    pub fn riskset(&self) -> RiskSet {
        match self.population {
            Population::Receivers { is_restricted: false } => self.history.riskset().unrestricted(),
            _ => self.history.riskset().clone(),
        }
    }

    /// Those at risk at a step.
    pub fn riskset_at(&self, step: usize) -> RiskSet {
        match self.history.attendance() {
            None => self.riskset(),
            Some(attendance) => attendance.riskset(&self.riskset(), self.era(step)),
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
        self.history.attendance().map_or(0, |it| it.era(self.when(step).state.date))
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
        let (attendance, era) = (self.history.attendance(), self.era(step));
        actors
            .iter()
            .copied()
            .filter(move |&actor| attendance.is_none_or(|it| it.is_present(actor, era)))
    }

    /// The number of kinds of row. All rows of one have the same expressions.
    pub fn layers(&self) -> usize {
        match &self.population {
            Population::Spells(spells) => spells.layers(),
            _ => self.history.riskset().layers(),
        }
    }

    pub fn row_count(&self, step: usize) -> u64 {
        match (&self.population, self.history.attendance()) {
            (Population::Dyads, None) => self.history.riskset().size(),
            (Population::Dyads, _) => self.riskset_at(step).size(),
            (Population::Senders(senders), None) => senders.len() as u64,
            (Population::Senders(senders), Some(attendance))
                if senders.len() == self.history.actors().len() =>
            {
                attendance.intervals.counts[self.era(step)].into()
            }
            (Population::Senders(senders), _) => self.present(senders, step).count() as u64,
            (Population::Receivers { .. }, _) => {
                let positions = self.riskset_at(step).sender_positions(self.chooser(step));
                positions.end - positions.start
            }
            (Population::Spells(spells), _) => spells.row_counts(self.stage(step)).iter().sum(),
        }
    }

    /// The rows at risk in order: all, or those of one layer.
    pub fn rows(&self, step: usize, layer: Option<usize>) -> RowList<'_> {
        match &self.population {
            Population::Senders(senders) => Box::new(self.present(senders, step).map(alone)),
            Population::Spells(spells) => spells.rows(self.stage(step), layer),
            _ => {
                let riskset = self.riskset_at(step);
                Box::new(riskset.rows_in(match layer {
                    _ if self.is_choice() => riskset.sender_positions(self.chooser(step)),
                    Some(layer) => riskset.layer_positions(layer),
                    None => 0..riskset.size(),
                }))
            }
        }
    }

    /// Where a row that is at risk comes among those of its step.
    pub fn position(&self, step: usize, row: Row) -> u64 {
        let position = match &self.population {
            Population::Dyads if self.history.attendance().is_none() => {
                self.history.riskset().position(row)
            }
            Population::Dyads => self.riskset_at(step).position(row),
            Population::Senders(senders) if self.history.attendance().is_none() => {
                senders.binary_search(&row.dyad.sender).ok().map(|at| at as u64)
            }
            Population::Senders(_) => {
                self.rows(step, None).position(|own| own == row).map(|at| at as u64)
            }
            Population::Receivers { .. } => {
                let riskset = self.riskset_at(step);
                riskset.position(row).map(|at| at - riskset.sender_positions(row.dyad.sender).start)
            }
            Population::Spells(spells) => spells.position(self.stage(step), row),
        };
        position.expect("the row is at risk")
    }

    /// What [`Statistics::row_ids`](crate::Statistics::row_ids) calls a row.
    pub fn id(&self, row: Row) -> u64 {
        match &self.population {
            Population::Dyads => self.history.riskset().position(row).expect("the row is at risk"),
            Population::Senders(_) | Population::Receivers { .. } => row.dyad.receiver.into(),
            Population::Spells(spells) => spells.id(row),
        }
    }

    /// The rows on which something happens.
    pub fn observed(&self, step: usize) -> RowList<'_> {
        let (history, point) = (&self.history, self.point(step));
        let row = |event: usize| history.row_of(&history.events()[event]);
        match (self.share(step), &self.population) {
            (Some(Share::Choice(event)), _) => Box::new(std::iter::once(row(event))),
            _ if !self.has_events(step) => Box::new(std::iter::empty()),
            (_, Population::Spells(spells)) => spells.observed(point),
            (_, Population::Senders(_)) => {
                Box::new(history.scorable(point).map(move |it| alone(row(it).dyad.sender)))
            }
            _ => Box::new(history.scorable(point).map(row)),
        }
    }

    /// The [`position`](Self::position) of each of those. Events of one dyad end on rows of their own.
    pub fn observed_positions(&self, step: usize) -> impl Iterator<Item = u64> {
        let mut before = None;
        self.observed(step).map(move |row| {
            let is_end = matches!(&self.population, Population::Spells(it) if it.is_end(row));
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
        row.unwrap_or(Row { dyad: Dyad::new(0, 1), layer: 0 })
    }

    /// For each actor, whether it is in some row.
    pub fn actors_at_risk(&self) -> Vec<bool> {
        match &self.population {
            Population::Senders(senders) => {
                let actors = 0..self.history.actors().len() as u32;
                actors.map(|actor| senders.binary_search(&actor).is_ok()).collect()
            }
            _ => self.riskset().actors_at_risk(),
        }
    }
}

fn alone(actor: u32) -> Row {
    Row { dyad: Dyad::new(actor, actor), layer: 0 }
}
