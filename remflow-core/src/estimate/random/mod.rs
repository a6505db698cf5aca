//! Normal random effects, by the Laplace approximation.

mod ascent;
mod by_level;
mod by_matrix;
mod laplace;
mod layout;
mod search;
mod sums;
mod system;
mod terms;

use itertools::Itertools;

use super::FitOptions;
use super::details::Details;
use super::intercepts::fit_random;
use super::summary::Fit;
use crate::design::{Group, Intercepts, Part};
use crate::statistics::Statistics;
use crate::sums::Evaluator;
use crate::support::{Control, Result, Warning, limits, refuse};

pub use terms::{RandomEffect, RandomTerm};

/// More intercepts of actors than this are fitted without a matrix.
const MOST_IN_MATRIX: usize = 1000;
/// So are fewer, if values move and all steps together have more rows than this.
const MOST_VISITED: f64 = 3e7;

pub(super) fn fit(
    terms: &[RandomTerm],
    statistics: &Statistics,
    options: &FitOptions,
    control: &Control,
) -> Result<Fit> {
    let options = &options.with_breslow(statistics, "random effects")?;
    if terms.is_empty() {
        refuse!("there is no random term");
    }
    let mut fit = if factors_by_level(terms, statistics, options)? {
        by_level::fit(terms, statistics, options, control)?
    } else if let Some(groups) = intercepts_alone(terms, statistics)? {
        fit_random(&groups, statistics, options, control)?
    } else {
        by_matrix::fit(terms, statistics, options, control)?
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

/// Whether the terms only give each sequence, or each sender of sets, coefficients of its own.
fn factors_by_level(
    terms: &[RandomTerm],
    statistics: &Statistics,
    options: &FitOptions,
) -> Result<bool> {
    let part = statistics.part();
    let intercept = terms.iter().find(|it| it.has_intercept && it.group.is_of_steps(part));
    if let Some(RandomTerm { group, .. }) = intercept.filter(|_| part == Part::Set) {
        refuse!(
            "all sets of an event share '{group}', so its intercept cancels; ask for slopes alone, as \
             in '~ (0 + x | {group})'"
        );
    }
    let has_baselines = !statistics.is_ordinal()
        && (0..statistics.names().len()).all(|k| statistics.baseline_of(k).is_some());
    let has_evaluator =
        statistics.pool().is_some() && options.likelihood.evaluator != Evaluator::Dense;
    Ok(terms.iter().map(|it| it.group.key()).all_equal()
        && terms[0].group.is_of_steps(part)
        && (intercept.is_none() || has_baselines)
        && (part == Part::Set || has_evaluator)
        && !statistics.has_smooths())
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
            "in a model of sets, random= takes either distinct intercepts, as in '~ (1 | actor)', or, \
             without s() and tv(), slopes of one group, as in '~ (0 + x | sender)' or '~ (0 + x | sequence)'"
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
    let pays = || {
        let blocks = statistics.blocks()?.unwrap_or_default();
        let moves = blocks.iter().any(|it| it.moves());
        if blocks.is_empty() || blocks.iter().any(|it| it.has_short_choices()) {
            return Ok(false);
        }
        // Where values move, a matrix visits every row at every step, and the margins only the cells.
        let is_long = moves
            && blocks.iter().all(|it| it.has_still_pairs())
            && statistics.total_rows() > MOST_VISITED;
        Result::Ok(is_long || is_large()?)
    };
    let is_wanted = is_needed || (applies && groups.iter().all(is_of_one_actor) && pays()?);
    Ok(is_wanted.then_some(groups))
}
