//! Statistics that the caller has computed.

use crate::design::GuidedStep;
use itertools::Itertools;
use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;

use super::Statistics;
use super::build::BASELINE;
use super::names::Names;
use super::provenance::Provenance;
use crate::data::{History, Process};
use crate::design::{ColumnInfo, ColumnKind, Design, Observed, Part, RowSource, StoredRows, pad};
use crate::math::{Buffer, padded};
use crate::support::{Control, Result, limits, quoted, refuse};

/// One matrix of rows by statistics for each scored time point. The matrices may differ in rows.
///
/// A column of ones named `baseline` is the intercept. An ordinal model leaves it out.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Arrays<'a> {
    /// The name of each column.
    pub names: Vec<String>,
    /// The matrices.
    pub matrices: Vec<ArrayView2<'a, f64>>,
    /// For each matrix, the row of each of its events, from 0.
    pub observed: Vec<Vec<u64>>,
    /// For each matrix, the index of an event of its time point, which gives the waiting time.
    /// Exact time needs it unless the matrices cover all time points, or all but the first.
    pub events: Option<Vec<usize>>,
    /// For each matrix of a sample, how many rows each of its rows stands for.
    pub weights: Option<Vec<ArrayView1<'a, f64>>>,
    /// For each matrix, what [`Statistics::row_ids`] is to give. By default, positions.
    pub ids: Option<Vec<Vec<u64>>>,
    /// The time point of each matrix, from 0, in place of `events`.
    pub points: Option<Vec<usize>>,
    /// Which likelihood they belong to. In a duration model a matrix may have no event.
    pub part: Part,
    /// Those of statistics that these were taken from, which may split waiting times.
    pub(crate) waiting_times: Option<Vec<f64>>,
    pub(crate) guided: Option<Vec<GuidedStep>>,
    pub(crate) provenance: Provenance,
    /// The description of each column, if more is known of it than its name.
    pub(crate) columns: Vec<ColumnInfo>,
}

impl<'a> Arrays<'a> {
    /// Unweighted matrices for the last time points of a history.
    pub fn new(
        names: Vec<String>,
        matrices: Vec<ArrayView2<'a, f64>>,
        observed: Vec<Vec<u64>>,
    ) -> Self {
        Self {
            names,
            matrices,
            observed,
            events: None,
            weights: None,
            ids: None,
            points: None,
            part: Part::Tie,
            waiting_times: None,
            guided: None,
            provenance: Provenance::default(),
            columns: Vec::new(),
        }
    }

    fn check(&self, history: &History) -> Result<()> {
        let may_be_idle = self.part == Part::Duration
            || self.waiting_times.is_some()
            || history
                .runs()
                .iter()
                .any(|own| own.presence().is_some() || own.closures().is_some());
        let steps = self.matrices.len();
        if steps == 0 {
            refuse!("nothing to score: stats has no time point");
        }
        limits::check("the number of statistics", self.names.len(), limits::STATISTICS)?;
        let lengths = [
            ("observed_indices", Some(self.observed.len())),
            ("event_indices", self.events.as_ref().map(Vec::len)),
            ("the list of time points", self.points.as_ref().map(Vec::len)),
            ("sample_map", self.ids.as_ref().map(Vec::len)),
            ("the list of draws", self.guided.as_ref().map(Vec::len)),
            ("sampling_weights", self.weights.as_ref().map(Vec::len)),
        ];
        if let Some((name, Some(length))) =
            lengths.into_iter().find(|(_, length)| length.is_some_and(|length| length != steps))
        {
            refuse!("{name} has {length} items, but stats has {steps} matrices");
        }
        for (step, (matrix, observed)) in self.matrices.iter().zip(&self.observed).enumerate() {
            let (rows, columns) = matrix.dim();
            if columns != self.names.len() {
                refuse!(
                    "stats[{step}] has {columns} columns, but there are {} names",
                    self.names.len()
                );
            }
            if (observed.is_empty() && !may_be_idle)
                || observed.iter().any(|&row| row >= rows as u64)
            {
                refuse!(
                    "stats[{step}] has {rows} rows, so its observed rows must be one or more indices below that"
                );
            }
            if self.ids.as_ref().is_some_and(|ids| ids[step].len() != rows) {
                refuse!("sample_map must have one position for each row of each matrix");
            }
            let weights = self.weights.as_ref().map(|weights| weights[step]);
            if weights.is_some_and(|weights| {
                weights.len() != rows || weights.iter().any(|&w| !(w > 0.0 && w.is_finite()))
            }) {
                refuse!(
                    "sampling_weights[{step}] must hold a positive, finite weight for each of {rows} rows"
                );
            }
        }
        Ok(())
    }

    fn time_points(&self, history: &History) -> Result<Vec<usize>> {
        let (steps, points) = (self.matrices.len(), history.time_points());
        let is_ordinal = self.part.is_ordinal(history);
        if let Some(given) = &self.points {
            if given.iter().any(|&point| point >= points)
                || !(is_ordinal || self.waiting_times.is_some() || given.is_sorted_by(|a, b| a < b))
            {
                refuse!("the time points of the matrices must rise, and the history has {points}");
            }
            return Ok(given.clone());
        }
        let Some(events) = &self.events else {
            return match points.checked_sub(steps) {
                Some(first @ (0 | 1)) => Ok((first..points).collect()),
                _ if is_ordinal => Ok((0..steps).map(|step| step.min(points - 1)).collect()),
                _ => refuse!(
                    "stats has {steps} matrices and the history {points} time points; say which they are in event_indices"
                ),
            };
        };
        if let Some(event) = events.iter().find(|&&event| event >= history.events().len()) {
            refuse!(
                "event_indices holds {event}, but the history has {} events",
                history.events().len()
            );
        }
        let points: Vec<usize> =
            events.iter().map(|&event| history.point_of_event(event)).collect();
        if !is_ordinal && !points.is_sorted_by(|a, b| a < b) {
            refuse!(
                "event_indices must name rising time points; simultaneous events share one matrix, through observed_index_groups"
            );
        }
        Ok(points)
    }

    /// Describes columns by the names that the manual gives them, or by the terms that a file has kept.
    fn described(&self, history: &History) -> Vec<ColumnInfo> {
        let is_duration = self.part == Part::Duration;
        // In a duration model each baseline is 0 on the other's rows.
        let is_intercept = |value: &f64| *value == 1.0 || (*value == 0.0 && is_duration);
        let describe = |(k, name): (usize, String)| {
            if let Some(&(spec, column)) = self.provenance.columns.get(k)
                && let Some(terms) =
                    self.provenance.column_terms.get(spec).and_then(|it| it.get(column))
                && let Some(spec) = self.provenance.specs.get(spec)
                && !terms.factors.is_empty()
            {
                return spec.describe(name, terms, history);
            }
            let process = Process::BOTH
                .into_iter()
                .find(|it| is_duration && self.names[k].ends_with(it.suffix()));
            let is_baseline = name.strip_prefix(BASELINE)
                == Some(process.map_or("", Process::suffix))
                && process.is_some() == is_duration
                && self.matrices.par_iter().all(|matrix| matrix.column(k).iter().all(is_intercept));
            ColumnInfo::new(
                name,
                if is_baseline { ColumnKind::Baseline } else { ColumnKind::Statistic },
                process,
            )
        };
        Names::distinct(&self.names).into_iter().enumerate().map(describe).collect()
    }

    fn store(&self, kept: &[usize], control: &Control) -> Result<StoredRows> {
        let mut stored = StoredRows::zeros(
            self.matrices.iter().map(|matrix| matrix.nrows()).collect(),
            kept.len(),
        )?;
        let copy = |(step, (buffer, matrix)): (usize, (&mut [f64], &ArrayView2<f64>))| {
            for (out, &column) in buffer.chunks_exact_mut(padded(matrix.nrows()).max(1)).zip(kept) {
                ndarray::aview_mut1(&mut out[..matrix.nrows()]).assign(&matrix.column(column));
                if let Some(row) = out.iter().position(|value| !value.is_finite()) {
                    refuse!(
                        "stats[{step}][{row}] has a missing or infinite value of {}",
                        quoted(&self.names[column])
                    );
                }
            }
            pad(buffer, matrix.nrows());
            control.check()
        };
        let copied: Vec<Result<()>> = stored
            .buffers_mut()
            .into_par_iter()
            .zip(&self.matrices)
            .enumerate()
            .map(copy)
            .collect();
        copied.into_iter().collect::<Result<()>>()?;
        stored.weights = self.weights.as_ref().map(|given| {
            let mut weights = Buffer::zeros(stored.padded_rows());
            for (step, given) in given.iter().enumerate() {
                ndarray::aview_mut1(&mut weights[stored.range(step)]).assign(given);
            }
            weights
        });
        stored.guided.clone_from(&self.guided);
        stored.positions = self.ids.as_ref().map(|given| {
            let mut ids = vec![0; stored.padded_rows()];
            given
                .iter()
                .enumerate()
                .for_each(|(step, given)| ids[stored.range(step)].copy_from_slice(given));
            ids
        });
        Ok(stored)
    }
}

/// The caller's own matrices hold over the waits before `points`, and say nothing of other times.
fn check_period(history: &History, points: &[usize]) -> Result<()> {
    let mut first = 0;
    for own in history.runs() {
        if points.binary_search(&first).is_ok() {
            own.refuse_late_origin()?;
        }
        first += own.time_points();
        if own.period().end.is_some() && points.binary_search(&(first - 1)).is_ok() {
            refuse!(
                "your own matrices have no values between the last event and end; leave out end="
            );
        }
    }
    Ok(())
}

impl Statistics {
    /// Copies the caller's own matrices into the layout of the dense evaluator.
    pub fn from_arrays(history: &History, arrays: &Arrays, control: &Control) -> Result<Self> {
        arrays.check(history)?;
        if history.model() == crate::data::Model::Hyper && arrays.part != Part::Sender {
            refuse!("your own matrices do not apply to model='hyper'");
        }
        if arrays.part != Part::Tie {
            arrays.part.check(history)?;
        }
        let points = arrays.time_points(history)?;
        if arrays.waiting_times.is_none()
            && arrays.provenance.specs.is_empty()
            && !arrays.part.is_ordinal(history)
        {
            check_period(history, &points)?;
        }
        control.install(|| {
            let part = arrays.part;
            let columns = if arrays.columns.is_empty() {
                arrays.described(history)
            } else {
                arrays.columns.clone()
            };
            let cancels = part.is_ordinal(history) && part != Part::Duration;
            let is_kept = |it: &ColumnInfo| !(cancels && it.kind == ColumnKind::Baseline);
            let kept = Vec::from_iter(columns.iter().positions(is_kept));
            let stored = arrays.store(&kept, control)?;
            let value = |step: usize, row: u64, k: usize| {
                arrays.matrices[step].get((row as usize, kept[k])).map_or(0.0, |&value| value)
            };
            let whole = || points.iter().map(|&point| history.time_at_risk(point)).collect();
            let waiting_times = arrays.waiting_times.clone().unwrap_or_else(whole);
            let observed = Observed::of_rows(
                points.clone(),
                waiting_times,
                &arrays.observed,
                kept.len(),
                value,
            );
            let columns = columns.into_iter().filter(is_kept).collect();
            let design = Design::new(history, part, columns, RowSource::Stored(stored), observed);
            Ok(Self::assemble(design, arrays.provenance.clone()))
        })
    }
}
