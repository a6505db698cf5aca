//! The same statistics on fewer time points, without following the history again.

use std::ops::Range;

use super::Statistics;
use super::arrays::Arrays;
use super::provenance::Provenance;
use crate::design::{RiskSets, RowCursor, Slicer, TapeColumns};
use crate::support::{Control, Result, refuse};

impl Statistics {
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
        if self.set_rows().is_some() {
            return provenance.compute(self.history(), control);
        }
        let Some(columns) = self.tape_columns() else {
            return self.stored_during(steps, provenance, control);
        };
        let risk_sets = RiskSets::new(self.history(), points, columns.risk_sets.kind.clone(), None);
        let mut slicer = Slicer::new(steps.collect());
        let exprs = columns.exprs.iter().map(|exprs| slicer.slice_all(exprs)).collect();
        let log_counts = columns
            .log_counts
            .iter()
            .map(|parts| parts.each_ref().map(|it| slicer.slice(it)))
            .collect();
        control.install(|| {
            self.with_values(TapeColumns::new(&risk_sets, exprs, log_counts)?, provenance)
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
            self.columns().to_vec(),
            matrices.iter().map(|it| it.view()).collect(),
        );
        Self::from_arrays(self.history(), &Arrays { provenance, ..arrays }, control)
    }
}
