//! Fits on moving windows of the time points. The statistics keep the whole history.

use std::ops::Range;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use statrs::statistics::{Data, OrderStatistics};

use super::summary::Fit;
use super::table::{Coefficient, write_table};
use super::{Estimator, FitOptions, conditions_on_the_future, estimate};
use crate::statistics::{Shift, Statistics};
use crate::support::{Control, Error, Result, Warning, counted, limits, map_jobs, refuse};

/// A window should have this many time points for each coefficient.
const POINTS_PER_COEFFICIENT: usize = 20;

/// How the scored time points are cut into windows.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Windows {
    /// Without a width: this many equal windows, or fewer if they would be too short. 5 by default.
    pub count: usize,
    /// The time points of each window. The last window ends with the last time point.
    pub width: Option<usize>,
    /// From the start of one to that of the next. By default the width.
    pub step: Option<usize>,
    /// Where the first starts among the scored time points, counted from 1.
    pub start: usize,
    /// The fewest time points of a window, beside 20 for each coefficient. 50 by default.
    pub fewest: usize,
    /// How many are fitted side by side. By default 1, on all threads.
    pub at_once: usize,
}

impl Default for Windows {
    fn default() -> Self {
        Self { count: 5, width: None, step: None, start: 1, fewest: 50, at_once: 1 }
    }
}

/// One window and its fit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// Its scored time points, from 0, as [`Statistics::during`] takes them.
    pub points: Range<usize>,
    /// The time of the first.
    pub start_time: f64,
    /// The time of the last.
    pub end_time: f64,
    /// The fit of each part, or why there is none.
    pub fits: std::result::Result<Vec<Fit>, String>,
}

/// The result of [`fit_windows`]. It prints as a table for each window.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WindowFits {
    /// In the order of time.
    pub windows: Vec<Window>,
    /// About short windows, and those whose fit failed.
    pub warnings: Vec<Warning>,
}

/// Fits the `parts` of a model, each with its options, on each window. It fails only if no window
/// has a fit.
pub fn fit_windows(
    parts: &[(Statistics, FitOptions)],
    windows: &Windows,
    control: &Control,
) -> Result<WindowFits> {
    let Some((first, _)) = parts.first() else { refuse!("there are no statistics") };
    first.history().refuse_sequences("a moving window", "take one of history.sequences")?;
    if parts.iter().any(|(_, options)| matches!(options.estimator, Estimator::Mixture(_))) {
        refuse!(
            "a mixture does not apply to windows: its classes would not match from one to the next"
        );
    }
    if parts.iter().any(|(_, options)| matches!(options.estimator, Estimator::Fixed(_))) {
        refuse!(
            "fixed does not apply to windows, whose few events for each level would bias the estimates"
        );
    }
    if parts.iter().any(|(part, _)| part.has_smooths()) {
        refuse!(
            "s() and tv() do not apply to windows; tv() in one fit shows how an effect changes"
        );
    }
    let (points, mut warnings) = (first.selected_points(), Vec::new());
    warnings.extend(parts.iter().filter_map(|(part, _)| conditions_on_the_future(part)));
    let count = parts.iter().map(|(part, _)| part.names().len()).max().unwrap_or(0);
    let ranges = windows.ranges(points.len(), count, &mut warnings)?;
    let time = |point: usize| first.history().time(points[point]);
    let quiet = &control.quiet();
    let of_window = |index: usize| {
        let of_part = |(part, options): &(Statistics, FitOptions)| {
            estimate(&part.during(ranges[index].clone(), quiet)?, options, quiet)
        };
        let fits = parts.iter().map(of_part).collect::<Result<Vec<_>>>();
        control.advance(1);
        match fits {
            Ok(_) | Err(Error::Input(_) | Error::Constant { .. } | Error::Collinear { .. }) => {
                Ok(fits)
            }
            Err(error) => Err(error),
        }
    };
    control.begin("windows", ranges.len());
    let fits = control.install(|| map_jobs(ranges.len(), windows.at_once, of_window))?;
    if fits.iter().all(Result::is_err) {
        fits[0].clone()?;
    }
    let window = |(points, fits): (Range<usize>, Result<Vec<Fit>>)| Window {
        start_time: time(points.start),
        end_time: time(points.end - 1),
        points,
        fits: fits.map_err(|error| error.to_string()),
    };
    let windows = Vec::from_iter(ranges.into_iter().zip(fits).map(window));
    let troubles = Vec::from_iter(
        (1..).zip(&windows).filter_map(|(number, window)| Some((number, window.trouble()?))),
    );
    if let Some((number, trouble)) = troubles.first() {
        let count = counted(troubles.len(), "window");
        warnings.push(Warning::convergence(format!(
            "{count} had trouble, first window {number}: {trouble}"
        )));
    }
    Ok(WindowFits { windows, warnings })
}

impl Windows {
    fn ranges(
        &self,
        points: usize,
        coefficients: usize,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Range<usize>>> {
        if [self.count, self.at_once, self.width.unwrap_or(1), self.step.unwrap_or(1)].contains(&0)
        {
            refuse!(
                "n_windows, window_width, step_size_window and ncores_window must be at least 1"
            );
        }
        if !(1..=points).contains(&self.start) {
            refuse!(
                "start_point is {}, but the statistics have {}",
                self.start,
                counted(points, "time point")
            );
        }
        let (first, fewest) =
            (self.start - 1, self.fewest.max(POINTS_PER_COEFFICIENT * coefficients).max(1));
        let needs = format!(
            "a window should have {fewest} time points: min_events, and 20 for each coefficient"
        );
        let Some(width) = self.width else {
            if self.step.is_some() {
                refuse!("step_size_window applies only with window_width");
            }
            let (length, count) = (points - first, self.count.min((points - first) / fewest));
            if count == 0 {
                refuse!(
                    "there are {length} time points, but {needs}; set window_width to fit anyway"
                );
            }
            if count < self.count {
                warnings.push(Warning::input(format!(
                    "n_windows is lowered from {} to {count}, since {needs}",
                    self.count
                )));
            }
            limits::check("the number of windows", count, limits::WINDOWS)?;
            return Ok((0..count)
                .map(|index| first + index * length / count..first + (index + 1) * length / count)
                .collect());
        };
        if width < fewest {
            warnings.push(Warning::input(format!("window_width is {width}, but {needs}")));
        }
        let starts = (first..points).step_by(self.step.unwrap_or(width));
        limits::check("the number of windows", starts.len(), limits::WINDOWS)?;
        let mut ranges =
            Vec::from_iter(starts.map(|start| start..start.saturating_add(width).min(points)));
        ranges.last_mut().expect("the start is a time point").end = points;
        Ok(ranges)
    }
}

impl Window {
    /// Whether all its parts have a fit that converged.
    pub fn converged(&self) -> bool {
        self.fits.as_ref().is_ok_and(|fits| fits.iter().all(Fit::converged))
    }

    fn trouble(&self) -> Option<&str> {
        match &self.fits {
            Ok(fits) => {
                fits.iter().find_map(|fit| fit.warnings.first()).map(|it| it.message.as_str())
            }
            Err(message) => Some(message),
        }
    }
}

impl WindowFits {
    /// Windows by statistics, for one part: the coefficient, unless its fit did not converge, and
    /// whether its standard error is above `factor` times that statistic's median.
    pub fn table(
        &self,
        part: usize,
        conf_level: f64,
        factor: f64,
    ) -> Result<Array2<Option<(Coefficient, bool)>>> {
        if factor.is_nan() || factor < 1.0 {
            refuse!(
                "k is {factor}; as a multiple of the median standard error it must be at least 1"
            );
        }
        let fits =
            Vec::from_iter(self.windows.iter().map(|window| window.fits.as_ref().ok()?.get(part)));
        let count = fits.iter().flatten().map(|fit| fit.names.len()).max().unwrap_or(0);
        let mut table = Array2::from_elem((fits.len(), count), None);
        for (mut own, fit) in table.outer_iter_mut().zip(fits) {
            let rows =
                fit.filter(|fit| fit.converged()).map(|fit| fit.table(conf_level)).transpose()?;
            own.iter_mut()
                .zip(rows.into_iter().flatten())
                .for_each(|(own, row)| *own = Some((row, false)));
        }
        for mut column in table.columns_mut() {
            let errors = column
                .iter()
                .flatten()
                .map(|(row, _)| row.std_error)
                .filter(|error| !error.is_nan());
            let median = Data::new(Vec::from_iter(errors)).median();
            column
                .iter_mut()
                .flatten()
                .for_each(|(row, is_separated)| *is_separated = row.std_error > factor * median);
        }
        Ok(table)
    }

    /// As [`Fit::predictor`], with each coefficient interpolated between the middles of the windows
    /// in which it is not separated, and constant beyond them.
    pub fn predictor(
        &self,
        part: usize,
        statistics: &Statistics,
        factor: f64,
        control: &Control,
    ) -> Result<(Statistics, Vec<f64>)> {
        statistics.check_known()?;
        let (table, history) = (self.table(part, 0.95, factor)?, statistics.history());
        if table.ncols() != statistics.own_columns() {
            refuse!("the windows do not belong to these statistics");
        }
        let (mut coefficients, mut shifts) = (Vec::new(), Vec::new());
        for (k, column) in table.columns().into_iter().enumerate() {
            let knot = |(window, row): (&Window, &Option<(Coefficient, bool)>)| {
                let (row, _) = row.as_ref().filter(|(_, is_separated)| !is_separated)?;
                Some((window.start_time.midpoint(window.end_time), row.estimate))
            };
            let knots = Vec::from_iter(self.windows.iter().zip(column).filter_map(knot));
            let Some(&(_, first)) = knots.first() else {
                refuse!("no window converged, so there is nothing to diagnose")
            };
            let values = statistics
                .observed()
                .points
                .iter()
                .map(|&point| interpolate(&knots, history.time(point)) - first);
            coefficients.push(first);
            shifts.push(Shift { column: Some(k), levels: None, values: values.collect() });
        }

        Ok((control.install(|| statistics.with_offset(&shifts, control))?, coefficients))
    }
}

fn interpolate(knots: &[(f64, f64)], time: f64) -> f64 {
    let after = knots.partition_point(|knot| knot.0 <= time);
    let ((from, low), (to, high)) =
        (knots[after.saturating_sub(1)], knots[after.min(knots.len() - 1)]);
    if to > from { low + (high - low) * (time - from) / (to - from) } else { low }
}

impl std::fmt::Display for WindowFits {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (number, Window { points, fits, .. }) in (1..).zip(&self.windows) {
            writeln!(f, "window {number}: time points {} to {}", points.start + 1, points.end)?;
            match fits {
                Ok(fits) => fits.iter().try_for_each(|fit| {
                    write_table(f, &fit.table(0.95).map_err(|_| std::fmt::Error)?)
                })?,
                Err(message) => writeln!(f, "{message}")?,
            }
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "warning: {warning}"))
    }
}
