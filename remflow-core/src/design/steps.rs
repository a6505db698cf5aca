//! The steps of a risk sets in which a time point has none or several.
//!
//! A waiting time is cut into *pieces* wherever a table, a window or the rows at risk change. Each
//! piece has one or more *nodes*, at which the statistics that drift are read.

use std::ops::Range;

use rayon::slice::ParallelSliceMut;

use super::motion::Motion;
use super::quadrature::{Panel, Quadrature, Smoothness};
use crate::data::History;
use crate::support::{Control, Result, limits};

/// What a step takes here and in all that is built on it, at the least.
const BYTES_PER_STEP: f64 = 200.0;

/// A grid with more steps in one wait is finer than floats, and so no grid.
const MOST_GRID_STEPS: f64 = 1e15;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Share {
    /// One event's choice of a receiver.
    Choice(usize),
    /// A part of the waiting time. The last before a time point has its events.
    Node {
        /// A reading within its piece, the same for all nodes of that.
        due: f64,
        /// The reading to which ages are counted.
        now: f64,
        weight: f64,
        has_events: bool,
    },
}

#[derive(Debug, PartialEq)]
pub(crate) struct Steps {
    /// The number of time points stands for the wait from the last to the end of observation.
    pub(super) list: Vec<(usize, Share)>,
    /// For each selected time point and any such wait, its number of steps.
    pub(super) counts: Vec<usize>,
}

impl Steps {
    pub(super) fn of_choices(history: &History, points: Range<usize>) -> Self {
        let mut steps = Self { list: Vec::new(), counts: Vec::new() };
        for point in points {
            let before = steps.list.len();
            steps.list.extend(history.scorable(point).map(|event| (point, Share::Choice(event))));
            steps.counts.push(steps.list.len() - before);
        }
        steps
    }

    /// The nodes of the waits before some time points, for drifting terms that span `range`.
    pub fn of_waits(
        history: &History,
        points: Range<usize>,
        motion: &Motion,
        range: f64,
        control: &Control,
    ) -> Result<Self> {
        let (readings, period) = (history.readings(), history.period());
        let end = period.end.filter(|_| points.end == readings.len());
        let cuts = all_cuts(history, &points, motion)?;
        let smoothness =
            Smoothness { drift: motion.drift.clone(), range, youngest: period.resolution };
        let mut quadrature = Quadrature::new(smoothness);
        let (mut steps, mut checked) = (Self { list: Vec::new(), counts: Vec::new() }, 0);
        steps.counts.reserve(points.len() + 1);
        check_size((points.len() + cuts.len()) as f64)?;
        steps.list.reserve(points.len() + cuts.len() + 1);
        let (mut passed, mut pieces) = (0, Vec::new());
        let waits = points.map(|point| (point, readings[point]));
        for (point, to) in waits.chain(end.map(|end| (readings.len(), end))) {
            control.check()?;
            let (from, before) = (history.start_of_wait(point), steps.list.len());
            let [first, last] = [from, to].map(|bound| {
                passed += cuts[passed..].iter().take_while(|&&cut| cut <= bound).count();
                passed
            });
            cut_wait(from, to, &cuts[first..last], period.resolution, &mut pieces);
            for (piece, due) in pieces.drain(..) {
                let is_closed = due == to && point < readings.len();
                let mut add = |now: f64, weight: f64| {
                    steps.list.push((point, Share::Node { due, now, weight, has_events: false }));
                };
                let latest = || motion.latest_restart((point > 0).then_some(from), due);
                match (!motion.drift.is_none()).then(latest).flatten() {
                    _ if period.is_paused(due) => {}
                    None => add(due, piece.to - piece.from),
                    Some(latest) => {
                        let shift = latest - from;
                        let piece =
                            Panel { from: piece.from - shift, to: piece.to - shift, ..piece };
                        quadrature.nodes(piece, is_closed, |age, weight| add(latest + age, weight))
                    }
                }
                if is_closed
                    && let Some((_, Share::Node { now, has_events, .. })) = steps.list.last_mut()
                {
                    (*now, *has_events) = (to, true);
                }
            }
            steps.counts.push(steps.list.len() - before);
            if steps.list.len() > 2 * checked {
                checked = steps.list.len();
                check_size(2.0 * checked as f64)?;
            }
        }
        Ok(steps)
    }

    /// Whether each is the whole waiting time before a time point, as without any cut.
    pub fn are_whole(&self, history: &History) -> bool {
        self.list.len() == self.counts.len()
            && self.list.iter().all(|&(point, share)| {
                matches!(share, Share::Node { weight, has_events: true, .. }
                    if weight == history.waiting_time(point))
            })
    }
}

fn check_size(steps: f64) -> Result<()> {
    limits::check_memory_or(
        "integrating the rates between events",
        BYTES_PER_STEP * steps,
        "use fewer windows or tables that change, or ordinal=True",
    )?;
    limits::check(
        "the number of pieces and nodes of the waiting times",
        steps as usize,
        limits::EVENTS,
    )
}

/// The rising readings from which something is no longer as before, during the waits of `points`.
fn all_cuts(history: &History, points: &Range<usize>, motion: &Motion) -> Result<Vec<f64>> {
    let (past, start) = (&history.readings()[..points.end], history.start_of_wait(points.start));
    check_size((points.len() * motion.ages.len()) as f64)?;
    let expiries = motion.ages.iter().flat_map(|age| {
        let passed = move |then: &f64| history.rounding().after(then + age);
        past[past.partition_point(|then| passed(then) <= start)..].iter().map(passed)
    });
    let tables = motion.cuts.iter().copied().chain(history.changes_of_rows());
    let mut cuts = Vec::from_iter(expiries.chain(tables));
    cuts.par_sort_unstable_by(f64::total_cmp);
    cuts.dedup();
    Ok(cuts)
}

/// Lists the pieces of the wait between two readings, as ages, each with a reading at which all stands as
/// during it. That of the last is `to`. On a grid, a step belongs to the piece that its end is in.
fn cut_wait(from: f64, to: f64, cuts: &[f64], resolution: f64, pieces: &mut Vec<(Panel, f64)>) {
    let length = to - from;
    if resolution == 0.0 || length / resolution > MOST_GRID_STEPS {
        let mut start = 0.0;
        for (end, due) in cuts.iter().map(|&cut| (cut, cut.next_down())).chain([(to, to)]) {
            pieces.push((Panel { from: start, to: end - from, steps: None }, due));
            start = end - from;
        }
        return;
    }
    let count = (length / resolution).round().max(1.0);
    let age = |step: f64| if step == count { length } else { length * step / count };
    let end_of = |step: f64| if step == count { to } else { from + age(step) };
    let steps_before = |&cut: &f64| {
        let near = ((cut - from) / length * count).round();
        (if end_of(near) < cut { near } else { near - 1.0 }).max(0.0)
    };
    let mut done = 0.0;
    for last in cuts.iter().map(steps_before).chain([count]) {
        if last > done {
            let steps = Some((last - done) as u64);
            pieces.push((Panel { from: age(done), to: age(last), steps }, end_of(last)));
            done = last;
        }
    }
}
