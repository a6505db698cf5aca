//! Random effects of any groups, from passes over the rows and a matrix of the shared effects.

use ndarray::Axis;

use super::laplace::{Laplace, Latest};
use super::layout::EffectLayout;
use super::search;
use super::sums::LevelSums;
use super::terms::RandomTerm;
use crate::design::Units;
use crate::estimate::problem::Problem;
use crate::estimate::{Fit, FitOptions};
use crate::likelihood::FIT_PASSES;
use crate::math::packed;
use crate::statistics::Statistics;
use crate::sums::{ExposureIntervals, Labelling};
use crate::support::{Control, Result, limits};

/// Ordinal totals that differ by more than this at the start are summed step by step.
const WIDE_TOTALS: f64 = 1e5;

pub(super) fn fit(
    terms: &[RandomTerm],
    statistics: &Statistics,
    options: &FitOptions,
    control: &Control,
) -> Result<Fit> {
    control.begin("levels", 0);
    let units = Units::of(statistics)?;
    let (layout, cells) = EffectLayout::new(terms, statistics, |group| group.levels(&units))?;
    let labels = cells.of_units;
    let cells_of_events =
        Vec::from_iter(units.of_events().into_iter().map(|unit| labels[unit] as usize));
    let intervals =
        ExposureIntervals::new(statistics, Some(Labelling { units, labels }), false, control)?;
    check_memory(&layout, &intervals, statistics)?;

    let mut problem = Problem::new(statistics, options, FIT_PASSES, control)?;
    let (plain, covariance) = problem.converged_maximum("a fit with random effects")?;
    let mut laplace = prepare(&problem, statistics, &layout, intervals, &cells_of_events);
    if statistics.is_ordinal() {
        let totals = laplace.rates(&plain.beta, &vec![0.0; layout.len]).plain_totals()?;
        if laplace.spread(&totals) > WIDE_TOTALS {
            laplace.intervals.split_by_step(control)?;
        }
    }
    search::maximise(&problem, (plain, covariance), &layout, &mut laplace)
}

fn check_memory(
    layout: &EffectLayout,
    intervals: &ExposureIntervals,
    statistics: &Statistics,
) -> Result<()> {
    let by_step = if statistics.is_ordinal() { statistics.steps() * layout.len } else { 0 };
    let width = (statistics.names().len() + 1).max(packed::len(layout.columns.len())) as f64;
    let by_cell =
        (intervals.tables() + 1.0) * width + (layout.private_slots * layout.slots.len()) as f64;
    let floats =
        4.0 * (layout.shared as f64).powi(2) + 3.0 * by_step as f64 + by_cell * layout.cells as f64;
    let what = format!(
        "a fit with {} random effects, {} of them in one matrix,",
        layout.len, layout.shared
    );
    limits::check_memory_or(&what, 8.0 * floats, "use groups with fewer levels, or exact time")
}

fn prepare<'a>(
    problem: &Problem<'a>,
    statistics: &'a Statistics,
    layout: &'a EffectLayout,
    intervals: ExposureIntervals,
    cells_of_events: &[usize],
) -> Laplace<'a> {
    let values = &statistics.observed().values;
    let origin =
        values.sum_axis(Axis(0)) * (f64::from(statistics.is_ordinal()) / values.nrows() as f64);
    let (mut random, scales) = (vec![0.0; layout.len], layout.scales(statistics, &problem.ranges));
    for (slot, own) in layout.slots.iter().enumerate() {
        let (column, index) = (layout.columns[own.column], layout.indexer(slot));
        for (event, &cell) in cells_of_events.iter().enumerate() {
            random[index(cell)] += column.map_or(1.0, |k| values[[event, k]]);
        }
    }
    let observed = LevelSums {
        total: values.nrows() as f64,
        fixed: (values - &origin).sum_axis(Axis(0)).to_vec(),
        random,
    };
    let (origin, control) = (origin.to_vec(), problem.control);
    Laplace {
        statistics,
        layout,
        intervals,
        origin,
        observed,
        scales,
        control,
        latest: Latest::default(),
    }
}
