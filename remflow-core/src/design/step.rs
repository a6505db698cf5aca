//! The steps of a design: their time points, their rows and the ids of those.

use itertools::Itertools;

use super::model::{Design, RowSource};
use super::rows::Part;
use super::tape_columns::TapeColumns;
use crate::support::{Result, limits, refuse};

/// What is known about one selected time point without computing its matrix.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Step<'a> {
    /// The time point in the history, from 0.
    pub point: usize,
    /// The time since the time point before; after [`Statistics::split`](crate::statistics::Statistics::split), the weight of its node.
    pub waiting_time: f64,
    /// The number of rows of its matrix.
    pub rows: u64,
    /// The row of each of its events.
    pub observed: &'a [u64],
    /// In a sample, the position of each row in the risk set.
    pub positions: Option<&'a [u64]>,
    /// In a sample, how many rows each row stands for.
    pub weights: Option<&'a [f64]>,
}

impl Design {
    /// Describes a selected time point.
    pub fn step(&self, step: usize) -> Result<Step<'_>> {
        let Some(&point) = self.observed().points.get(step) else {
            refuse!("there is no step {step}: {} time points are selected", self.steps());
        };
        Ok(Step {
            point,
            waiting_time: self.observed().waiting_times[step],
            rows: self.rows_at(step),
            observed: self.observed().rows(step),
            positions: self.stored_ids(step),
            weights: self.weights(step),
        })
    }

    pub(crate) fn stored_ids(&self, step: usize) -> Option<&[u64]> {
        let RowSource::Stored(stored) = self.source() else { return None };
        Some(&stored.positions.as_ref()?[stored.range(step)])
    }

    /// What each row of a step is, counted from 0.
    ///
    /// A dyad is its position in the risk set, and a sender or a receiver its id. In a duration
    /// model an end is the size of the risk set plus its id in [`History::end_riskset`](crate::data::History::end_riskset).
    pub fn row_ids(&self, step: usize) -> Result<Vec<u64>> {
        let rows = self.step(step)?.rows;
        limits::check_memory("the rows of one time point", 8.0 * rows as f64)?;
        if let Some((own, step)) = self.pool().map(|pool| pool.at(step)) {
            return Ok(own.row_ids(step)?.into_iter().map(|id| self.id_in_pool(own, id)).collect());
        }
        Ok(match (self.tape_columns(), self.stored_ids(step)) {
            (Some(columns), _) => {
                columns.risk_sets.rows(step, None).map(|row| columns.risk_sets.id(row)).collect()
            }
            (None, Some(ids)) => ids.to_vec(),
            (None, None) => (0..rows).collect(),
        })
    }

    /// The same for the row of each scored event.
    pub fn observed_ids(&self) -> Vec<u64> {
        if let Some(pool) = self.pool() {
            let ids =
                |own| Self::observed_ids(own).into_iter().map(move |id| self.id_in_pool(own, id));
            return pool.members.iter().flat_map(ids).collect();
        }
        let of_step = |step: usize| -> Vec<u64> {
            let rows = self.observed().rows(step);
            match (self.tape_columns(), self.stored_ids(step)) {
                (Some(columns), _) => {
                    columns.risk_sets.observed(step).map(|row| columns.risk_sets.id(row)).collect()
                }
                (None, Some(ids)) => rows.iter().map(|&row| ids[row as usize]).collect(),
                (None, None) => rows.to_vec(),
            }
        };
        (0..self.steps()).flat_map(of_step).collect()
    }

    /// The statistics of each scored event.
    pub fn observed_values(&self) -> ndarray::ArrayView2<'_, f64> {
        self.observed().values.view()
    }

    /// Whether its rows are a sample of the risk sets.
    pub(crate) fn is_sampled(&self) -> bool {
        self.set_counts().map_or(self.weights(0).is_some(), |it| it.sampled > 0)
    }

    pub(crate) fn weights(&self, step: usize) -> Option<&[f64]> {
        let stored = self.stored()?;
        Some(&stored.weights.as_ref()?[stored.range(step)])
    }

    /// Whether it is of a duration model whose risk set is extended by type.
    pub(crate) fn is_by_type(&self) -> bool {
        self.part() == Part::Duration && self.history().riskset().blocks() > 1
    }

    /// The type of each of some rows of such a model.
    pub(crate) fn kinds_of(&self, ids: &[u64]) -> Vec<u32> {
        ids.iter().map(|&id| self.history().row_with_id(id).map_or(0, |row| row.block)).collect()
    }

    /// How many of a step's rows come before those of the end process.
    pub(crate) fn rows_before_ends(&self, step: usize) -> u64 {
        match (self.source(), self.stored_ids(step)) {
            _ if self.has_steady_rows() => self.rows_at(step),
            (RowSource::Tape(TapeColumns { risk_sets, .. }), _) => {
                risk_sets.kind.rows_before_ends(risk_sets, step)
            }
            (RowSource::Sequences(sequences), _) => {
                let (own, step) = sequences.at(step);
                own.rows_before_ends(step)
            }
            (_, Some(ids)) if self.part() == Part::Duration => {
                ids.partition_point(|&id| id < self.history().riskset().size()) as u64
            }
            _ => self.rows_at(step),
        }
    }

    /// Each selected time point. The caller's own ordinal matrices count as one each.
    pub(crate) fn selected_points(&self) -> Vec<usize> {
        if let Some(pool) = self.pool() {
            let first = |own: &Self| own.history().member().first_point;
            let points =
                |own| Self::selected_points(own).into_iter().map(move |point| first(own) + point);
            return pool.members.iter().flat_map(points).collect();
        }
        match self.tape_columns().or(self.set_rows().map(|it| &*it.columns.dyads)) {
            Some(columns) => columns.risk_sets.points.clone().collect(),
            None if self.is_ordinal() && !self.part().is_by_event() => {
                self.observed().points.clone()
            }
            None => self.observed().points.iter().copied().dedup().collect(),
        }
    }

    /// The first step of each of those, and then the number of steps.
    pub(crate) fn point_bounds(&self) -> Vec<usize> {
        let (selected, points) = (self.selected_points(), &self.observed().points);
        if selected == *points {
            return (0..=points.len()).collect();
        }
        let first = |point: usize| points.partition_point(|&other| other < point);
        selected.into_iter().map(first).chain([points.len()]).collect()
    }

    /// The rising steps that stand for the time points, so that no count depends on the nodes.
    pub(crate) fn steps_of_events(&self) -> Vec<usize> {
        if self.is_ordinal() {
            return (0..self.steps()).collect();
        }
        // The wait from the last time point to the end of observation follows the last events.
        let has_events = |&step: &usize| !self.observed().rows(step).is_empty();
        let bounds = self.point_bounds();
        bounds
            .windows(2)
            .map(|own| (own[0]..own[1]).rfind(has_events).unwrap_or(own[1] - 1))
            .collect()
    }
}
