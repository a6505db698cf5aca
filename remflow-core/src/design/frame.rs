//! Which time points are scored, and which rows are at risk at each.

use std::ops::Range;
use std::sync::Arc;

use super::spells::Spells;
use crate::history::{Dyad, Event, History, RiskSet, Row};

/// The rows of a model.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Population {
    /// The history's risk set, at every time point.
    Dyads,
    /// These actors, each as the dyad from itself to itself.
    Senders(Arc<[u32]>),
    /// For each event, the rows of its sender in this risk set.
    Receivers(RiskSet),
    /// The dyads that can start, and then the events that can end.
    Spells(Arc<Spells>),
}

/// A history and the time points selected from it. A *step* counts them from 0, or for
/// [`Population::Receivers`] their events.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Frame {
    pub history: History,
    pub points: Range<usize>,
    pub population: Population,
}

pub(super) type RowList<'a> = Box<dyn Iterator<Item = Row> + 'a>;

impl Frame {
    pub fn is_choice(&self) -> bool {
        matches!(self.population, Population::Receivers(_))
    }

    /// The frame over whose rows `std` is taken: with all actors, whoever is at risk.
    pub fn unrestricted(&self) -> Self {
        let population = match &self.population {
            Population::Senders(_) => {
                Population::Senders((0..self.history.actors().len() as u32).collect())
            }
            Population::Receivers(riskset) => Population::Receivers(riskset.unrestricted()),
            other => other.clone(),
        };
        Self { population, ..self.clone() }
    }

    pub fn steps(&self) -> usize {
        match self.is_choice() {
            true => self.history.event_range(self.points.end - 1).end - self.first_event(),
            false => self.points.len(),
        }
    }

    /// How many steps a time point has.
    pub fn steps_at(&self, point: usize) -> usize {
        let count = if self.is_choice() { self.history.event_range(point).len() } else { 1 };
        if self.points.contains(&point) { count } else { 0 }
    }

    fn first_event(&self) -> usize {
        self.history.event_range(self.points.start).start
    }

    pub fn point(&self, step: usize) -> usize {
        match self.is_choice() {
            true => self.history.point_of_event(self.first_event() + step),
            false => self.points.start + step,
        }
    }

    pub fn event_range(&self, step: usize) -> Range<usize> {
        match self.is_choice() {
            true => self.first_event() + step..self.first_event() + step + 1,
            false => self.history.event_range(self.point(step)),
        }
    }

    pub fn events(&self, step: usize) -> &[Event] {
        &self.history.events()[self.event_range(step)]
    }

    /// The number of kinds of row. All rows of one have the same expressions.
    pub fn layers(&self) -> usize {
        match &self.population {
            Population::Spells(spells) => spells.layers(),
            _ => self.history.riskset().layers(),
        }
    }

    pub fn row_count(&self, step: usize) -> u64 {
        match &self.population {
            Population::Dyads => self.history.riskset().size(),
            Population::Senders(senders) => senders.len() as u64,
            Population::Receivers(riskset) => {
                let positions = self.choices(riskset, step);
                positions.end - positions.start
            }
            Population::Spells(spells) => spells.row_counts(self.point(step)).iter().sum(),
        }
    }

    fn choices(&self, riskset: &RiskSet, step: usize) -> Range<u64> {
        riskset.sender_positions(self.events(step)[0].dyad.sender)
    }

    /// The rows at risk in order: all, or those of one layer.
    pub fn rows(&self, step: usize, layer: Option<usize>) -> RowList<'_> {
        let riskset = self.history.riskset();
        match (&self.population, layer) {
            (Population::Dyads, None) => Box::new(riskset.rows()),
            (Population::Dyads, Some(layer)) => {
                Box::new(riskset.rows_in(riskset.layer_positions(layer)))
            }
            (Population::Senders(senders), _) => {
                Box::new(senders.iter().map(|&actor| alone(actor)))
            }
            (Population::Receivers(riskset), _) => {
                Box::new(riskset.rows_in(self.choices(riskset, step)))
            }
            (Population::Spells(spells), _) => spells.rows(self.point(step), layer),
        }
    }

    /// Where a row that is at risk comes among those of its step.
    pub fn position(&self, step: usize, row: Row) -> u64 {
        let position = match &self.population {
            Population::Dyads => self.history.riskset().position(row),
            Population::Senders(senders) => {
                senders.binary_search(&row.dyad.sender).ok().map(|at| at as u64)
            }
            Population::Receivers(riskset) => {
                riskset.position(row).map(|at| at - self.choices(riskset, step).start)
            }
            Population::Spells(spells) => spells.position(self.point(step), row),
        };
        position.expect("the row is at risk")
    }

    /// What [`Statistics::row_ids`](crate::Statistics::row_ids) calls a row.
    pub fn id(&self, row: Row) -> u64 {
        match &self.population {
            Population::Dyads => self.position(0, row),
            Population::Senders(_) | Population::Receivers(_) => row.dyad.receiver.into(),
            Population::Spells(spells) => spells.id(row),
        }
    }

    /// The rows on which something happens.
    pub fn observed(&self, step: usize) -> RowList<'_> {
        let events = self.events(step).iter();
        match &self.population {
            Population::Senders(_) => Box::new(events.map(|event| alone(event.dyad.sender))),
            Population::Spells(spells) => spells.observed(self.point(step)),
            _ => Box::new(events.map(|event| self.history.row_of(event))),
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
            Population::Receivers(riskset) => riskset.actors_at_risk(),
            _ => self.history.riskset().actors_at_risk(),
        }
    }
}

fn alone(actor: u32) -> Row {
    Row { dyad: Dyad::new(actor, actor), layer: 0 }
}
