//! Lists or draws the sets of each event, where the polynomial does not serve.

use std::sync::Arc;

use itertools::Itertools;

use crate::design::{
    ColumnInfo, ColumnKind, Expr, Guide, Present, SetColumns, SetCursor, WeightedSets,
};
use crate::statistics::Sampling;
use crate::statistics::sample::fit_pilot;
use crate::sums::SetRates;
use crate::support::{
    Control, Result, cut_evenly, limits, map_chunks, random_stream, refuse, worker_count,
};

/// Events are listed, those with the fewest sets first, while they have this many sets together.
const MOST_LISTED: f64 = 1e6;

/// The model's additive terms help to draw the largest sets, while those have this many candidates
/// together. They are fitted to a share of these events, with at most so many candidates and events.
const MOST_WEIGHED: f64 = 4e7;
const PILOT_CANDIDATES: usize = 2_000_000;
const PILOT_STEPS: usize = 2000;

const CHUNKS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Listed,
    /// Drawn from the past alone.
    Drawn,
    /// Drawn from the past and from the additive terms.
    Weighed,
}

/// The sets of each step. With `is_forced`, only events with fewer sets than draws are listed.
/// `guiding` gives the statistics whose additive ones may guide the draws.
pub(super) fn choose(
    columns: &SetColumns,
    sampling: Sampling,
    is_forced: bool,
    guiding: impl FnOnce() -> Result<Vec<Expr>>,
    control: &Control,
) -> Result<Arc<[WeightedSets]>> {
    if sampling.rows < 2 {
        refuse!("samp_num is {}; a sample of sets needs 2 or more draws", sampling.rows);
    }
    let (history, ways) = (columns.history(), ways(columns, sampling, is_forced)?);
    let weighed = Vec::from_iter(ways.iter().positions(|&it| it == Way::Weighed));
    let additive = if weighed.is_empty() {
        None
    } else {
        fit_additive(columns, guiding()?, &weighed, control)?
    };
    let chunks = cut_evenly(&vec![1.0; ways.len()], CHUNKS, 1);
    let new = |_| {
        let additive = additive.as_ref().map(|(columns, beta)| (SetCursor::new(columns), beta));
        (Guide::new(history.actors().len()), Present::default(), additive)
    };
    let before = history.membership().map_or(0, |it| it.index) << 32;
    control.begin("drawing sets", ways.len());
    let workers = &mut Vec::from_iter((0..worker_count(&chunks)).map(new));
    let parts = map_chunks(&chunks, workers, |(guide, present, additive), chunk| {
        let of_step = |step: usize| {
            control.check()?;
            control.advance(1);
            let (own, choice) = (columns.steps[step], present.choice(columns, step));
            if ways[step] == Way::Listed {
                return Ok(WeightedSets::listed(&choice));
            }
            for past in (guide.len()..history.event_range(own.point).start)
                .take_while(|_| sampling.is_guided)
            {
                guide.add(
                    history.sender_of(&history.events()[past]),
                    &history.members()[past],
                    history.point_of_event(past),
                );
            }
            let (observed, random) = (
                Some(&**columns.observed(step)),
                &mut random_stream(sampling.seed, before + own.event),
            );
            Ok(match additive.as_mut().filter(|_| ways[step] == Way::Weighed) {
                Some((cursor, beta)) => {
                    let both = SetRates::new(cursor.at(step), beta, guide)?;
                    WeightedSets::drawn(&choice, observed, sampling.rows, &both, random)
                }
                None => WeightedSets::drawn(&choice, observed, sampling.rows, guide, random),
            })
        };
        chunk.map(of_step).collect::<Result<Vec<_>>>()
    })?;
    Ok(parts.into_iter().flatten().collect())
}

/// The way of each step, which depends on no more of its set than the size. Refuses sets that would
/// take too much.
fn ways(columns: &SetColumns, sampling: Sampling, is_forced: bool) -> Result<Vec<Way>> {
    let (size, draws) = (|step: usize| columns.observed(step).len(), sampling.rows as f64);
    let counts = Vec::from_iter((0..columns.steps.len()).map(|step| columns.count(step)));
    let order =
        Vec::from_iter((0..counts.len()).sorted_by(|&a, &b| counts[a].total_cmp(&counts[b])));
    let sequences = columns.history().membership().map_or(1, |it| it.count) as f64;
    let (mut ways, mut bytes, mut parts) = (vec![Way::Drawn; counts.len()], 0.0, 0.0);
    let mut room = if sampling.is_guided { MOST_WEIGHED / sequences } else { 0.0 };
    for &step in order.iter().rev().filter(|&&it| size(it) > 1) {
        room -= columns.steps[step].candidates as f64;
        ways[step] = if room >= 0.0 { Way::Weighed } else { Way::Drawn };
    }
    room = if is_forced { 0.0 } else { MOST_LISTED / sequences };
    for step in order {
        room -= counts[step];
        if room >= 0.0 || counts[step] <= draws {
            ways[step] = Way::Listed;
        }
        let rows = if ways[step] == Way::Listed { counts[step] } else { draws + 1.0 };
        bytes += rows * (8 * (columns.program.len() + 2) + 4 * size(step)) as f64;
        parts += rows * columns.program.parts(size(step)) as f64;
    }
    limits::check_memory_or("storing the sets", bytes, "lower samp_num")?;
    let what = "the number of members and pairs in all listed and drawn sets";
    limits::check(what, parts as usize, limits::PARTS_OF_SETS)?;
    Ok(ways)
}

/// The additive ones of `exprs`, and their coefficients in a model of their own on some of the `steps`.
/// That model expects what the whole one expects of them, and so is the nearest to it.
fn fit_additive(
    like: &SetColumns,
    mut exprs: Vec<Expr>,
    steps: &[usize],
    control: &Control,
) -> Result<Option<(Arc<SetColumns>, Vec<f64>)>> {
    exprs.retain(Expr::is_additive);
    if exprs.is_empty() {
        return Ok(None);
    }
    control.begin("fitting the guide", 0);
    let infos = vec![ColumnInfo::new(String::new(), ColumnKind::Statistic, None); exprs.len()];
    let (columns, quiet) = (SetColumns::new(&like.dyads.risk_sets, exprs)?, &control.quiet());
    let count =
        (PILOT_CANDIDATES / like.history().actors().len()).clamp(1, PILOT_STEPS).min(steps.len());
    let steps = (0..count).map(|at| columns.steps[steps[at * steps.len() / count]]).collect();
    let pilot = super::design(infos, SetColumns { steps, ..columns.clone() }, None, quiet)?;
    Ok(Some((columns.into(), fit_pilot(&pilot, quiet)?.0)))
}
