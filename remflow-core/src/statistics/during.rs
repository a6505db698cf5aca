//! The same statistics on fewer time points, without following the history again.

use std::ops::Range;

use itertools::Itertools;

use super::arrays::Arrays;
use super::provenance::Provenance;
use super::{Heading, Part, Statistics};
use crate::design::{RiskSets, RowCursor, Slicer, TapeColumns};
use crate::support::control::Control;
use crate::support::error::{Result, refuse};

impl Statistics {
    /// Each selected time point. The caller's own ordinal matrices count as one each.
    pub(crate) fn selected_points(&self) -> Vec<usize> {
        if let Some(pool) = self.pool() {
            let first = |own: &Self| own.history().member().first_point;
            let points =
                |own| Self::selected_points(own).into_iter().map(move |point| first(own) + point);
            return pool.members.iter().flat_map(points).collect();
        }
        match self.columns() {
            Some(columns) => columns.risk_sets.points.clone().collect(),
            None if self.is_ordinal() && self.part() != Part::Receiver => {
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

    /// Those of some of the selected time points, counted from 0. They keep the whole past.
    pub fn during(&self, points: Range<usize>, control: &Control) -> Result<Self> {
        self.history()
            .refuse_sequences("a window of time points", "take one of history.sequences")?;
        if self.is_split() {
            refuse!("take a window of the statistics before their waiting times are split");
        }
        let (selected, bounds) = (self.selected_points(), self.point_bounds());
        if points.is_empty() || points.end >= bounds.len() {
            refuse!(
                "the time points {points:?} are not among the {} that are scored",
                selected.len()
            );
        }
        let (steps, points) = (
            bounds[points.start]..bounds[points.end],
            selected[points.start]..selected[points.end - 1] + 1,
        );
        if steps.is_empty() {
            refuse!("nothing to score: no event at these time points has both actors at risk");
        }
        let provenance = self.provenance().changed(|spec| {
            (spec.options.first, spec.options.last) = (points.start + 1, Some(points.end));
        });
        let Some(columns) = self.columns() else {
            return self.stored_during(steps, provenance, control);
        };
        let risk_sets =
            RiskSets::new(self.history(), points, columns.risk_sets.row_kind.clone(), None);
        let mut slicer = Slicer::new(steps);
        let exprs = columns.exprs.iter().map(|exprs| slicer.slice_all(exprs)).collect();
        let log_counts = columns
            .log_counts
            .iter()
            .map(|parts| parts.each_ref().map(|it| slicer.slice(it)))
            .collect();
        control.install(|| {
            Self::of_design(
                self.heading(),
                TapeColumns::new(&risk_sets, exprs, log_counts)?,
                provenance,
            )
        })
    }

    fn stored_during(
        &self,
        steps: Range<usize>,
        provenance: Provenance,
        control: &Control,
    ) -> Result<Self> {
        let mut cursor = RowCursor::new(self);
        let matrices =
            Vec::from_iter(steps.clone().map(|step| cursor.rows(step).matrix().to_owned()));
        let arrays = self.arrays_of(
            steps,
            self.names().to_vec(),
            matrices.iter().map(|it| it.view()).collect(),
        );
        Self::from_arrays(self.history(), &Arrays { provenance, ..arrays }, control)
    }

    pub(super) fn heading(&self) -> Heading {
        Heading {
            part: self.part(),
            names: self.names().to_vec(),
            baselines: self.baselines().to_vec(),
            warnings: Vec::new(),
        }
    }
}
