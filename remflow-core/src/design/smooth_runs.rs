//! Runs of steps in which all series over time follow one clock, as under decay and recency.
//!
//! There a row whose recorded values stand still is a smooth function of that clock, and the sweep
//! may interpolate it.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::expr::{Binary, Unary};
use super::program::{Input, Instruction, Program};
use super::tape::Tape;
use crate::math::LANES;

/// No shorter run of steps is worth interpolating.
const SHORTEST: usize = 32;
/// How far the log of a series may be from a straight line, through rounding.
const ROUNDING: f64 = 1e-12;
/// A run may have this many changes, however few rows there are.
const FEWEST_CHANGES: usize = 4096;

type Series = Arc<[f64]>;

#[derive(Debug, Clone)]
pub(crate) struct SmoothRun {
    pub steps: Range<usize>,
    /// The present time under recency, or else the series that changes most.
    clock: Series,
    /// Whether the clock is the log of that series.
    pub is_log: bool,
}

impl SmoothRun {
    /// One whose clock does not move.
    pub fn still(steps: Range<usize>) -> Self {
        Self { clock: vec![0.0; steps.end].into(), steps, is_log: false }
    }

    /// The reading of the clock.
    pub fn time(&self, step: usize) -> f64 {
        if self.is_log { self.clock[step].ln() } else { self.clock[step] }
    }

    /// The first of some steps, over which no series moves by more than a `factor`. The clock must be a log.
    pub fn within_factor(&self, steps: Range<usize>, factor: f64) -> Range<usize> {
        let (mut least, mut greatest) = (self.clock[steps.start], self.clock[steps.start]);
        let is_within = |&&value: &&f64| {
            (least, greatest) = (least.min(value), greatest.max(value));
            greatest <= factor * least
        };
        let later = self.clock[steps.start + 1..steps.end].iter().take_while(is_within);
        steps.start..steps.start + 1 + later.count()
    }

    /// `None` unless each series is the `present` itself, or its log is linear in the clock.
    fn new(series: &[&Series], present: Option<&Series>, steps: Range<usize>) -> Option<Self> {
        let extremes = |own: &Series| -> [usize; 2] {
            let found = steps.clone().minmax_by(|&a, &b| own[a].total_cmp(&own[b]));
            found.into_option().expect("there is a step").into()
        };
        let moves = |own: &&&Series| !own[steps.clone()].iter().all_equal();
        let moving = Vec::from_iter(series.iter().filter(moves).copied());
        let width = |own: &Series| extremes(own).map(|step| own[step].ln());
        let width = |own: &&Series| width(own)[1] - width(own)[0];
        let widest = || moving.iter().copied().max_by(|a, b| width(a).total_cmp(&width(b)));
        let clock = present.or_else(widest).unwrap_or(series[0]);
        let is_log = present.is_none() && !moving.is_empty();
        let (run, [low, high]) =
            (Self { steps: steps.clone(), clock: clock.clone(), is_log }, extremes(clock));
        let (start, span) = (run.time(low), run.time(high) - run.time(low));
        let follows = |own: &&Series| {
            let slope = (own[high] / own[low]).ln() / span;
            let error =
                |step: usize| (own[step] / own[low]).ln() - slope * (run.time(step) - start);
            present.is_some_and(|it| it[steps.clone()] == own[steps.clone()])
                || steps.clone().all(|step| error(step).abs() <= ROUNDING)
        };
        moving.iter().all(follows).then_some(run)
    }
}

pub(super) fn smooth_runs(programs: &[Arc<Program>], tape: &Tape) -> Vec<SmoothRun> {
    let (mut series, mut present) = (Vec::new(), None);
    if !programs.iter().all(|it| is_smooth(it, &mut series, &mut present)) || series.is_empty() {
        return Vec::new();
    }
    // Each run begins with all rows, and needs memory for each actor that changes in it.
    let most_changes = FEWEST_CHANGES.max(tape.dyads.len() + tape.actors.owners);
    let (mut found, mut start) = (Vec::new(), 0);
    while start < tape.steps {
        let run_to = |end: usize| {
            let changes = [&*tape.actors, &tape.cells].map(|it| it.during(start + 1..end).len());
            let is_short = end - start <= SHORTEST || changes[0] + changes[1] <= most_changes;
            is_short.then(|| SmoothRun::new(&series, present, start..end)).flatten()
        };
        // The length doubles until a run fails, and is then found by bisection.
        let (mut longest, mut good, mut bad) = (None, start + 1, tape.steps + 1);
        while good + 1 < bad {
            let end = if bad > tape.steps {
                tape.steps.min(2 * good - start)
            } else {
                good.midpoint(bad)
            };
            match run_to(end) {
                Some(run) => (longest, good) = (Some(run), end),
                None => bad = end,
            }
        }
        found.extend(longest.filter(|run| run.steps.len() >= SHORTEST));
        start = good;
    }
    found
}

/// Adds runs of at most a strip for all other steps. Nothing is interpolated within those.
pub(super) fn fill_gaps(runs: &mut Vec<SmoothRun>, steps: usize) {
    let still = SmoothRun::still(0..steps);
    let starts = [0].into_iter().chain(runs.iter().map(|it| it.steps.end));
    let gaps = starts.zip(runs.iter().map(|it| it.steps.start).chain([steps]));
    let strips = gaps.flat_map(|(start, end)| {
        (start..end).step_by(LANES).map(move |it| it..end.min(it + LANES))
    });
    let strips = strips.map(|steps| SmoothRun { steps, ..still.clone() });
    runs.extend(Vec::from_iter(strips));
    runs.sort_by_key(|run| run.steps.start);
}

/// Whether series pass only through operations without a kink. It adds them to `series`.
fn is_smooth<'a>(
    program: &'a Program,
    series: &mut Vec<&'a Series>,
    present: &mut Option<&'a Series>,
) -> bool {
    // For each register, a series with which it moves.
    let (mut inputs, mut moves) = (program.inputs(), Vec::<Option<&Series>>::new());
    for instruction in program.instructions() {
        let (with, is_smooth) = match *instruction {
            Instruction::Input if let Some(Input::Global(own)) = inputs.next() => {
                series.push(own);
                (Some(own), true)
            }
            Instruction::Constant(_) | Instruction::Input => (None, true),
            Instruction::Unary(operation, a) => (
                moves[a],
                matches!(operation, Unary::Log1p | Unary::Sqrt | Unary::Exp | Unary::Opaque),
            ),
            Instruction::Binary(Binary::Recency | Binary::Age, _, now) => {
                *present = present.or(moves[now]);
                (moves[now], true)
            }
            Instruction::Binary(operation, a, b) => (
                moves[a].or(moves[b]),
                matches!(operation, Binary::Add | Binary::Sub | Binary::Mul)
                    || (operation == Binary::Div && moves[b].is_none()),
            ),
        };
        if with.is_some() && !is_smooth {
            return false;
        }
        moves.push(with);
    }
    true
}
