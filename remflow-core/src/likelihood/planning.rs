//! How long a fit will take, which term is to blame, and how to write it more cheaply.

use itertools::Itertools;
use rayon::prelude::*;

use super::backend::{Plan, Task};
use super::{FIT_PASSES, LikelihoodOptions, plan_of, rough, task};
use crate::design::{ColumnInfo, ColumnKind, Design, RowBlock};
use crate::formula::{Memory, Scaling};
use crate::statistics::Statistics;
use crate::sums::{Evaluator, Schedule};
use crate::support::{Control, Result, limits};

/// A plan for a longer fit suggests another way.
const LONG_FIT_SECONDS: f64 = 600.0;
/// Finding the costliest term takes a design for each, which a shorter fit is not worth.
const SHORT_FIT_SECONDS: f64 = 1.0;
/// The seconds that a start from a guided sample takes.
const GUIDED_START: f64 = 0.55;
/// The passes after it, without wide counts and with them.
const GUIDED_PASSES: [f64; 2] = [3.0, 4.0];
/// The same for any other fit, with those over a share of the steps.
const PLAIN_PASSES: [f64; 2] = [5.7, 13.0];
/// Terms that take less than this share of a pass leave no doubt about the costliest.
const MINOR_SHARE: f64 = 0.25;
/// With more classes than this on a side, an attribute counts as continuous.
const MANY_CLASSES: usize = 100;

pub(super) fn fit_seconds(task: &Task, plan: &Plan) -> f64 {
    let kind = usize::from(rough::has_wide_counts(&task.statistics));
    match rough::is_guided(task, plan) {
        true => GUIDED_START + GUIDED_PASSES[kind] * plan.seconds_per_pass,
        false => PLAIN_PASSES[kind] * plan.seconds_per_pass,
    }
}

/// Says, before any fit, how the likelihood will be computed and what that takes.
pub fn plan(
    statistics: &Statistics,
    options: &LikelihoodOptions,
    control: &Control,
) -> Result<Plan> {
    plan_with(statistics, options, |_| Ok(0.0), control)
}

/// The same for a fit that takes `more` seconds after its passes.
pub(crate) fn plan_with(
    statistics: &Statistics,
    options: &LikelihoodOptions,
    more: impl FnOnce(&Plan) -> Result<f64>,
    control: &Control,
) -> Result<Plan> {
    // A half-life that is yet to be estimated has no nodes.
    let is_known = statistics.check_known().is_ok();
    let statistics = &if is_known { statistics.split(control)? } else { statistics.clone() };
    let mut plan =
        control.install(|| plan_of(&task(statistics, None, options, FIT_PASSES)?, options))?;
    plan.seconds += more(&plan)?;
    let trouble = match limits::check_memory("", plan.memory_bytes as f64 - statistics.bytes()) {
        Err(_) => Some("would not fit in memory"),
        Ok(()) => (plan.seconds > LONG_FIT_SECONDS).then_some("would take long"),
    };
    let remedy = match statistics.is_stored() {
        true => "try fewer rows",
        false if statistics.is_of_mutual_choices() => "try a smaller risk set",
        false => "sampling=True takes time and memory for the events alone",
    };
    plan.advice = trouble.map(|trouble| format!("this fit {trouble} here; {remedy}"));
    if is_known
        && !statistics.is_stored()
        && !statistics.is_of_mutual_choices()
        && statistics.set_counts().is_none()
        && plan.seconds > SHORT_FIT_SECONDS
    {
        let costliest = control.install(|| costliest(statistics, control))?;
        plan.costliest = costliest.as_ref().map(|it| statistics.columns()[it.0].name.clone());
        plan.cheaper =
            costliest.map(|(k, alone)| cheaper(&statistics.columns()[k], &alone).to_owned());
    }
    Ok(plan)
}

/// The statistic that would take longest if it were the only one, and a model whose work is its own.
fn costliest(statistics: &Statistics, control: &Control) -> Result<Option<(usize, Statistics)>> {
    let cost = |design: &Design| Schedule::of(design, Evaluator::Auto).map(|it| it.nanoseconds);
    let alone = |k: usize| {
        let alone =
            Statistics::pick(std::slice::from_ref(statistics), &[(0, k)], &control.quiet())?;
        Ok(Some((cost(&alone)?, k, alone)))
    };
    let dearer = |a: Option<(f64, usize, Statistics)>, b: Option<_>| {
        Ok(a.into_iter().chain(b).max_by(|a, b| a.0.total_cmp(&b.0)))
    };
    let columns = statistics.columns().iter().positions(|it| it.kind == ColumnKind::Statistic);
    let changes = |&k: &usize| statistics.runs()[0].0.tape_columns().map(|it| it.changes_of(k));
    let columns = Vec::from_iter(columns.sorted_by_cached_key(changes));
    let Some((&longest, others)) = columns.split_last() else { return Ok(None) };
    let other = others.par_iter().map(|&k| alone(k)).try_reduce(|| None, dearer)?;
    // The model of the longest tape takes as long to make as the whole, and may be needless.
    let of_others = other.as_ref().map_or(0.0, |it| it.0 * others.len() as f64);
    // Terms that move, and pair features, cost more together than alone.
    let blocks = statistics.runs()[0].0.blocks_for_sums()?.unwrap_or_default();
    let costs_add_up = blocks.iter().all(|it| !it.moves() && it.pairs.is_none());
    if costs_add_up && of_others < MINOR_SHARE * cost(statistics)? {
        return Ok(Some((longest, statistics.clone())));
    }
    Ok(dearer(other, alone(longest)?)?.map(|(_, k, alone)| (k, alone)))
}

/// Another way to write a statistic, which makes nearly all the work of the design `alone`.
fn cheaper(column: &ColumnInfo, alone: &Design) -> &'static str {
    let first = alone.runs()[0].0;
    let blocks = first.blocks_for_sums().ok().flatten().unwrap_or_default();
    let any = |holds: &dyn Fn(&RowBlock) -> bool| blocks.iter().any(|block| holds(block));
    let factors = || column.factors.iter().flatten();
    let has_many_classes =
        any(&|it| it.pairs.as_ref().is_some_and(|it| it.classes[0] > MANY_CLASSES));
    let has_many_cells =
        any(&|it| it.has_background && it.tape.dyads.len() > 2 * first.history().events().len());
    match () {
        () if any(&RowBlock::varies_in_time)
            && factors().any(|it| it.scaling == Scaling::Standardised) =>
        {
            "use transform='log1p' in place of scaling='std', which moves every row at every event"
        }
        () if has_many_classes && !column.reads_the_past() => {
            "round its attribute to a few dozen values"
        }
        () if has_many_cells && factors().all(|it| !matches!(it.memory, Memory::Window(_))) => {
            "give it memory='window', so that old paths are forgotten"
        }
        () if column.drifts && !alone.is_ordinal() => {
            "use ordinal=True, which reads it once for each time point"
        }
        () if column.drifts || factors().any(|it| matches!(it.memory, Memory::Decay(_))) => {
            "use a window in place of decay, or rrankSend() in place of recency"
        }
        () if !alone.is_ordinal()
            && factors()
                .any(|it| matches!(it.memory, Memory::Window(_) | Memory::Interval(..))) =>
        {
            "give its memory in events, such as '500 events', which cuts no waiting time"
        }
        () => "use sampling=True",
    }
}
