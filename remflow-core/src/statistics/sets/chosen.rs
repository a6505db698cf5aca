//! Lists or draws the sets of each event, where the polynomial does not serve.

use std::sync::Arc;

use itertools::Itertools;

use super::oversampling::Oversampling;
use crate::design::{
    ColumnInfo, ColumnKind, Design, Expr, Guide, Present, SetColumns, SetCursor, WeightedSets,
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
pub(super) const PILOT_STEPS: usize = 2000;

const CHUNKS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Listed,
    /// Drawn from the past alone.
    Drawn,
    /// Drawn from the past and from the additive terms.
    Weighed,
}

/// Some statistics of sets, with their coefficients in a first fit.
pub(super) struct Pilot {
    pub columns: Arc<SetColumns>,
    pub beta: Vec<f64>,
}

/// All that the sets of a step are chosen by.
pub(super) struct Chooser<'a> {
    pub columns: &'a SetColumns,
    pub sampling: Sampling,
    ways: Vec<Way>,
    additive: Option<Pilot>,
    oversampling: Option<Oversampling>,
}

/// The sets of each step. With `is_forced`, only events with fewer sets than draws are listed.
/// `guiding` gives the statistics that may guide the draws.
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
    let ways = ways(columns, sampling, is_forced)?;
    let drawn = Vec::from_iter(ways.iter().positions(|&it| it != Way::Listed));
    let weighed = Vec::from_iter(ways.iter().positions(|&it| it == Way::Weighed));
    let mut chooser = Chooser { columns, sampling, ways, additive: None, oversampling: None };
    if sampling.is_guided && !drawn.is_empty() {
        control.begin("fitting the guide", 0);
        let (exprs, quiet) = (guiding()?, &control.quiet());
        chooser.additive = fit_additive(columns, exprs.clone(), &weighed, quiet)?;
        chooser.oversampling = Oversampling::plan(&chooser, exprs, &drawn, quiet)?;
    }
    control.begin("drawing sets", columns.steps.len());
    chooser.sets(&Vec::from_iter(0..columns.steps.len()), sampling.seed, control)
}

impl Chooser<'_> {
    /// Those of some rising `steps`.
    pub fn sets(
        &self,
        steps: &[usize],
        seed: u64,
        control: &Control,
    ) -> Result<Arc<[WeightedSets]>> {
        let (columns, history) = (self.columns, self.columns.history());
        let chunks = cut_evenly(&vec![1.0; steps.len()], CHUNKS, 1);
        let new = |_| {
            let pilots = [self.additive.as_ref(), self.oversampling.as_ref().map(|it| &it.pilot)];
            let cursors = pilots.map(|it| it.map(|it| (SetCursor::new(&it.columns), &it.beta)));
            (Guide::new(history.actors().len()), Present::default(), cursors)
        };
        let before = history.membership().map_or(0, |it| it.index) << 32;
        let workers = &mut Vec::from_iter((0..worker_count(&chunks)).map(new));
        let parts = map_chunks(&chunks, workers, |(guide, present, [additive, whole]), chunk| {
            let of_step = |&step: &usize| {
                control.check()?;
                control.advance(1);
                let (own, choice) = (columns.steps[step], present.choice(columns, step));
                if self.ways[step] == Way::Listed {
                    return Ok(WeightedSets::listed(&choice));
                }
                let unseen = guide.len()..history.event_range(own.point).start;
                for past in unseen.take_while(|_| self.sampling.is_guided) {
                    let sender = history.sender_of(&history.events()[past]);
                    guide.add(sender, &history.members()[past], history.point_of_event(past));
                }
                let (observed, draws) = (&**columns.observed(step), self.sampling.rows);
                let random = &mut random_stream(seed, before + own.event);
                let factor = self.oversampling.as_ref().map_or(1, |it| it.factor(choice.size));
                let sets = match additive.as_mut().filter(|_| self.ways[step] == Way::Weighed) {
                    Some((cursor, beta)) => {
                        let both = SetRates::new(cursor.at(step), beta, guide)?;
                        WeightedSets::drawn(&choice, Some(observed), factor * draws, &both, random)
                    }
                    None => {
                        WeightedSets::drawn(&choice, Some(observed), factor * draws, guide, random)
                    }
                };
                let Some((cursor, beta)) = whole.as_mut().filter(|_| factor > 1) else {
                    return Ok(sets);
                };
                let logs = cursor.at(step).predictors(&sets.members, beta)?;
                Ok(sets.thinned(observed, &logs, draws, random))
            };
            steps[chunk].iter().map(of_step).collect::<Result<Vec<_>>>()
        })?;
        Ok(parts.into_iter().flatten().collect())
    }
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
) -> Result<Option<Pilot>> {
    exprs.retain(Expr::is_additive);
    if exprs.is_empty() || steps.is_empty() {
        return Ok(None);
    }
    let count = (PILOT_CANDIDATES / like.history().actors().len()).clamp(1, PILOT_STEPS);
    Ok(Some(Pilot::fit(like, exprs, &spread(steps, count), None, control)?.0))
}

/// At most `count` of the `steps`, evenly among them.
pub(super) fn spread(steps: &[usize], count: usize) -> Vec<usize> {
    let count = count.min(steps.len());
    (0..count).map(|at| steps[at * steps.len() / count]).collect()
}

impl Pilot {
    /// The fit of `exprs` on some `steps`, and its design. Without `sets`, it is by the polynomial.
    pub fn fit(
        like: &SetColumns,
        exprs: Vec<Expr>,
        steps: &[usize],
        sets: Option<Arc<[WeightedSets]>>,
        control: &Control,
    ) -> Result<(Self, Design)> {
        let infos = vec![ColumnInfo::new(String::new(), ColumnKind::Statistic, None); exprs.len()];
        let columns = SetColumns::new(&like.dyads.risk_sets, exprs)?;
        let steps = steps.iter().map(|&step| columns.steps[step]).collect();
        let design = super::design(infos, SetColumns { steps, ..columns.clone() }, sets, control)?;
        Ok((Self { columns: columns.into(), beta: fit_pilot(&design, control)?.0 }, design))
    }
}
