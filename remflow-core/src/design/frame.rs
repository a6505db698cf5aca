//! Which time points are scored, and which rows are at risk at each.

use std::ops::Range;
use std::sync::Arc;

use super::spells::Spells;
use super::steps::{Share, Steps};
use crate::history::{Dyad, History, RiskSet, Row, Side};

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
/// [`Population::Receivers`] their events, or the pieces into which their waiting times are cut.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Frame {
    pub history: History,
    pub points: Range<usize>,
    pub population: Population,
    /// Unless each time point is a step.
    steps: Option<Arc<Steps>>,
}

pub(super) type RowList<'a> = Box<dyn Iterator<Item = Row> + 'a>;

impl Frame {
    /// `cuts` are the rising readings at which waiting times are split.
    pub fn new(
        history: &History,
        points: Range<usize>,
        population: Population,
        cuts: &[f64],
    ) -> Self {
        let steps = match population {
            Population::Receivers { .. } => Some(Steps::of_choices(history, points.clone())),
            _ => (!cuts.is_empty()).then(|| Steps::of_pieces(history, points.clone(), cuts)),
        };
        Self { history: history.clone(), points, population, steps: steps.map(Arc::new) }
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
            Some(_) if self.riskset().is_full() == self.history.riskset().is_full() => {
                self.history.riskset_at(self.point(step))
            }
            Some(attendance) => {
                self.riskset().among(attendance.intervals.at(self.point(step)).collect())
            }
        }
    }

    pub fn steps(&self) -> usize {
        self.steps.as_ref().map_or(self.points.len(), |steps| steps.list.len())
    }

    /// How many steps a time point has.
    pub fn steps_at(&self, point: usize) -> usize {
        match &self.steps {
            _ if !self.points.contains(&point) => 0,
            Some(steps) => steps.counts[point - self.points.start],
            None => 1,
        }
    }

    pub fn point(&self, step: usize) -> usize {
        self.steps.as_ref().map_or(self.points.start + step, |steps| steps.list[step].0)
    }

    fn share(&self, step: usize) -> Option<Share> {
        Some(self.steps.as_ref()?.list[step].1)
    }

    pub fn waiting_time(&self, step: usize) -> f64 {
        match self.share(step) {
            Some(Share::Piece { length, .. }) => length,
            _ => self.history.waiting_time(self.point(step)),
        }
    }

    /// A reading at which the covariates of the clock are as during the step.
    pub fn reading(&self, step: usize) -> f64 {
        match self.share(step) {
            Some(Share::Piece { from, .. }) => from,
            _ => self.history.readings()[self.point(step)],
        }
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
        let (attendance, point) = (self.history.attendance(), self.point(step));
        actors
            .iter()
            .copied()
            .filter(move |&actor| attendance.is_none_or(|it| it.is_present(actor, point)))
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
                attendance.intervals.counts[self.point(step)].into()
            }
            (Population::Senders(senders), _) => self.present(senders, step).count() as u64,
            (Population::Receivers { .. }, _) => {
                let positions = self.riskset_at(step).sender_positions(self.chooser(step));
                positions.end - positions.start
            }
            (Population::Spells(spells), _) => spells.row_counts(self.point(step)).iter().sum(),
        }
    }

    /// The rows at risk in order: all, or those of one layer.
    pub fn rows(&self, step: usize, layer: Option<usize>) -> RowList<'_> {
        match &self.population {
            Population::Senders(senders) => Box::new(self.present(senders, step).map(alone)),
            Population::Spells(spells) => spells.rows(self.point(step), layer),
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
            Population::Spells(spells) => spells.position(self.point(step), row),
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
            (Some(Share::Piece { is_last: false, .. }), _) => Box::new(std::iter::empty()),
            (_, Population::Spells(spells)) => spells.observed(point),
            (_, Population::Senders(_)) => {
                Box::new(history.scorable(point).map(move |it| alone(row(it).dyad.sender)))
            }
            _ => Box::new(history.scorable(point).map(row)),
        }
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
