//! The same statistics on fewer time points, without following the history again.

use std::ops::Range;
use std::sync::Arc;

use super::{Arrays, Heading, Origin, Part, RowCursor, Statistics};
use crate::control::Control;
use crate::design::{Columns, Frame, Slicer};
use crate::error::{Result, refuse};

impl Statistics {
    /// The first step of each scored time point, and then the number of steps.
    pub(crate) fn point_bounds(&self) -> Vec<usize> {
        let points = &self.observed().points;
        let is_first = |&step: &usize| {
            self.part() != Part::Receiver || step == 0 || points[step] != points[step - 1]
        };
        (0..points.len()).filter(is_first).chain([points.len()]).collect()
    }

    /// Those of some of the scored time points, counted from 0. They keep the whole past.
    pub fn during(&self, points: Range<usize>, control: &Control) -> Result<Self> {
        let bounds = self.point_bounds();
        if points.is_empty() || points.end >= bounds.len() {
            refuse!(
                "the time points {points:?} are not among the {} that are scored",
                bounds.len() - 1
            );
        }
        let steps = bounds[points.start]..bounds[points.end];
        let Some((columns, origin)) = self.design() else {
            return self.stored_during(steps, control);
        };
        let first = columns.frame.points.start;
        let frame =
            Frame { points: first + points.start..first + points.end, ..columns.frame.clone() };
        let recipes =
            origin.recipes.iter().map(|recipe| Arc::new(recipe.during(&frame.points))).collect();
        let mut slicer = Slicer::new(steps);
        let exprs = columns.exprs.iter().map(|exprs| slicer.slice_all(exprs)).collect();
        let log_counts = slicer.slice_all(&columns.log_counts);
        let origin = Origin { recipes, columns: origin.columns.clone() };
        control.install(|| {
            Self::of_design(self.heading(), Columns::new(&frame, exprs, log_counts)?, origin)
        })
    }

    fn stored_during(&self, steps: Range<usize>, control: &Control) -> Result<Self> {
        let mut cursor = RowCursor::new(self);
        let matrices =
            Vec::from_iter(steps.clone().map(|step| cursor.rows(step).matrix().to_owned()));
        let arrays: Arrays = self.arrays_of(
            steps,
            self.names().to_vec(),
            matrices.iter().map(|it| it.view()).collect(),
        );
        Self::from_arrays(self.history(), &arrays, control)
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
