//! Normal random effects, by the Laplace approximation.

mod ascent;
mod laplace;
mod layout;
mod sums;
mod system;
mod terms;

use std::sync::Arc;

use ndarray::{Array1, Array2, Axis, s};

use super::FitOptions;
use super::details::Details;
use super::intercepts::fit_random;
use super::problem::Problem;
use super::summary::Fit;
use crate::design::{Group, Intercepts, Part, RowBlock, Units};
use crate::likelihood::FIT_PASSES;
use crate::math::newton::{FIRST_RADIUS, Maximum};
use crate::math::{Derivatives, linalg, packed};
use crate::statistics::Statistics;
use crate::sums::{ExposureIntervals, Labelling, RowTotals};
use crate::support::{Control, Result, Warning, limits, refuse};
use ascent::Ascent;
use itertools::Itertools;
use laplace::{Laplace, Latest};
use layout::EffectLayout;
use sums::LevelSums;
use terms::SINGULAR_DEVIATION;

pub use terms::{RandomEffect, RandomTerm};

/// In units of the predictor: the standard deviation that effects start with, about how well it is
/// known, how far a step may move it, and the least that it is taken to be.
const FIRST_DEVIATION: f64 = 0.5;
const DEVIATION_ERROR: f64 = 0.1;
const DEVIATION_RADIUS: f64 = 1.0;
const LEAST_DEVIATION: f64 = 1e-7;

/// More intercepts of actors than this are fitted without a matrix.
const MOST_IN_MATRIX: usize = 1000;
/// So are fewer in exact time, if values move and all steps together have more rows than this.
const MOST_VISITED: f64 = 3e7;

/// Ordinal totals that differ by more than this at the start are summed step by step.
const WIDE_TOTALS: f64 = 1e5;

pub(super) fn fit(
    terms: &[RandomTerm],
    statistics: &Statistics,
    options: &FitOptions,
    control: &Control,
) -> Result<Fit> {
    let options = &options.with_breslow(statistics, "random effects")?;
    let mut fit = match intercepts_alone(terms, statistics)? {
        Some(groups) => fit_random(&groups, statistics, options, control)?,
        None => fit_by_matrix(terms, statistics, options, control)?,
    };
    if let Some(Details::Random(estimates)) = &fit.details {
        fit.warnings.extend(estimates.iter().filter(|term| term.is_singular).map(|term| {
            let cause = match term.names.as_slice() {
                [only] => format!("the variance of '{}::{only}' is 0", term.group),
                _ => format!(
                    "the effects of '{}' have a variance of 0 or are fully correlated",
                    term.group
                ),
            };
            Warning::input(format!(
                "the fit is singular: {cause}. A simpler random term fits as well"
            ))
        }));
    }
    Ok(fit)
}

/// The groups, if the terms are to be fitted from margins and without a matrix.
fn intercepts_alone(terms: &[RandomTerm], statistics: &Statistics) -> Result<Option<Vec<Group>>> {
    let (groups, part) =
        (Vec::from_iter(terms.iter().map(|it| it.group.clone())), statistics.part());
    let applies = terms.iter().all(|it| it.has_intercept && it.slopes.is_empty())
        && groups.iter().map(Group::key).all_unique()
        && (1..=limits::RANDOM_EFFECTS).contains(&terms.len())
        && (part == Part::Set || !statistics.is_sampled());
    if part == Part::Set && !applies {
        refuse!(
            "in a model of sets, random= takes distinct intercepts alone, as in '~ (1 | actor)'"
        );
    }
    let is_needed = statistics.has_smooths()
        || part == Part::Set
        || groups.iter().any(|it| it.is_of_both_actors(part));
    if is_needed && !applies {
        refuse!(
            "beside s() or tv(), or with the group 'actor' of dyads, random= takes distinct intercepts \
             alone, and the whole risk set"
        );
    }
    let is_of_one_actor = |group: &Group| group.sides(part) != [true; 2];
    let is_large = || Intercepts::new(&groups, statistics).map(|it| it.len() > MOST_IN_MATRIX);
    let has_running_sums = || {
        let is_still = |blocks: &[Arc<RowBlock>]| !blocks.iter().any(|it| it.moves());
        statistics
            .blocks()
            .map(|it| it.is_some_and(|blocks| part != Part::Receiver || is_still(blocks)))
    };
    // A matrix visits every row at every step where values move, and the margins need only totals.
    let has_totals = || Result::Ok(!statistics.is_ordinal() && RowTotals::suit(statistics)?);
    let pays = || {
        Result::Ok(
            applies
                && groups.iter().all(is_of_one_actor)
                && has_running_sums()?
                && (is_large()? || (has_totals()? && statistics.total_rows() > MOST_VISITED)),
        )
    };
    Ok((is_needed || pays()?).then_some(groups))
}

fn fit_by_matrix(
    terms: &[RandomTerm],
    statistics: &Statistics,
    options: &FitOptions,
    control: &Control,
) -> Result<Fit> {
    if terms.is_empty() {
        refuse!("there is no random term");
    }
    control.begin("levels", 0);
    let units = Units::of(statistics)?;
    let (layout, labels) = EffectLayout::new(terms, statistics, &units)?;
    let cells_of_events =
        Vec::from_iter(units.of_events().into_iter().map(|unit| labels[unit] as usize));
    let intervals =
        ExposureIntervals::new(statistics, Some(Labelling { units, labels }), false, control)?;
    check_memory(&layout, &intervals, statistics)?;

    let mut problem = Problem::new(statistics, options, FIT_PASSES, control)?;
    let (plain, covariance) = problem.converged_maximum("a fit with random effects")?;
    let (count, [forth, _]) = (plain.beta.len(), problem.centring.matrices());
    let mut laplace = prepare(&problem, statistics, &layout, intervals, &cells_of_events);
    if statistics.is_ordinal() {
        let totals = laplace.rates(&plain.beta, &vec![0.0; layout.len]).plain_totals()?;
        if laplace.spread(&totals) > WIDE_TOTALS {
            laplace.intervals.split_by_step(control)?;
        }
    }

    // The parameters are the centred β, and then the entries of Λ in units of the predictor.
    let (entries, scales) = (Vec::from_iter(layout.entries()), laplace.scales.clone());
    let root_at = |position: &Array1<f64>| {
        let mut root = Array2::zeros((scales.len(), scales.len()));
        for (&(row, column), &value) in entries.iter().zip(position.slice(s![count..])) {
            let is_too_small = row == column && value.abs() < LEAST_DEVIATION;
            root[[row, column]] = if is_too_small { LEAST_DEVIATION } else { value } / scales[row];
        }
        root
    };
    let mut evaluations = 0;
    let mut function = |position: &Array1<f64>| {
        evaluations += 1;
        control.begin(format!("Laplace approximation {evaluations}"), 0);
        let found =
            laplace.at(&forth.dot(&position.slice(s![..count])).to_vec(), &root_at(position))?;
        Ok(found.map(|(value, in_beta, in_root)| {
            let in_entries = entries.iter().map(|&entry| in_root[entry] / scales[entry.0]);
            (value, forth.t().dot(&in_beta).into_iter().chain(in_entries).collect())
        }))
    };
    let deviations =
        entries.iter().map(|(row, column)| if row == column { FIRST_DEVIATION } else { 0.0 });
    let position = Array1::from_iter(plain.beta.iter().copied().chain(deviations));
    let (Some((value, gradient)), Some(root)) =
        (function(&position)?, linalg::cholesky(&covariance))
    else {
        refuse!(
            "the random effects are beyond the range of a float; rescale the statistics that have slopes"
        );
    };
    let mut factor = DEVIATION_ERROR * Array2::eye(position.len());
    factor.slice_mut(s![..count, ..count]).assign(&root);
    let units = problem.ranges.iter().map(|range| range / FIRST_RADIUS);
    let units = units.chain(entries.iter().map(|_| DEVIATION_RADIUS.recip())).collect();
    let mut ascent = Ascent { position, value, gradient, factor, units, iterations: 0 };
    let stop = ascent.run(&mut function, options.max_iterations)?;
    // The differences have moved the modes.
    function(&ascent.position)?;

    let (root, of_beta) = (root_at(&ascent.position), ascent.factor.slice(s![..count, ..]));
    let information =
        linalg::inverse(&of_beta.dot(&of_beta.t())).unwrap_or_else(|| problem.unknown());
    let derivatives = Derivatives {
        value: ascent.value + statistics.observed_offsets(),
        gradient: ascent.gradient.slice(s![..count]).to_vec(),
        information: packed::pack(&information),
        terms: Vec::new(),
    };
    let beta = ascent.position.slice(s![..count]).to_vec();
    let fit = problem.summarise(&Maximum {
        beta,
        derivatives,
        stop,
        iterations: ascent.iterations,
        ..plain
    });
    let is_zero = |slot: usize| (root[[slot, slot]] * scales[slot]).abs() < SINGULAR_DEVIATION;
    let estimates = layout.estimates(&root, &layout.times(&root, &laplace.latest.mode), is_zero);
    Ok(Fit { details: Some(Details::Random(estimates)), passes: fit.passes + evaluations, ..fit })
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
    let (mut random, mut scales) = (vec![0.0; layout.len], Vec::new());
    for (slot, own) in layout.slots.iter().enumerate() {
        let (column, index) = (layout.columns[own.column], layout.indexer(slot));
        for (event, &cell) in cells_of_events.iter().enumerate() {
            random[index(cell)] += column.map_or(1.0, |k| values[[event, k]]);
        }
        let size = |k: usize| {
            values.column(k).fold(problem.ranges[k], |size, value| size.max(value.abs()))
        };
        scales.push(column.map_or(1.0, size));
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
