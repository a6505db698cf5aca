//! The walk through a history that tells effects what enters and leaves memory.

mod counts;
mod merged;
mod walk;
mod weight;

use std::ops::Range;

use crate::data::{Dyad, History, PastEvents, Rounding, When};
use crate::formula::Memory;

pub(crate) use counts::{CountState, Counts};
pub(crate) use walk::Walk;
pub(crate) use weight::{RunningMean, Tally, Weight, WeightChange};

/// Under decay, the doublings after which weights move to a larger power of two.
const DOUBLINGS_PER_EXPONENT: f64 = 128.0;

/// Beyond this many half-lives, a longer gap makes no difference to any float.
const ENDLESS_GAP: f64 = 1e6;

/// An event enters or leaves memory.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DyadChange {
    pub dyad: Dyad,
    pub weight: WeightChange,
    /// Which of the networks it is of, if a triad reads two.
    pub network: usize,
}

/// What is new at a time point, or during the wait before it. An undirected event appears once in
/// each direction. One time point may be told several times, with a later state.
#[derive(Debug, Clone, Default)]
pub(crate) struct TimePointUpdate {
    /// The number of this time point, from 0.
    pub point: usize,
    pub when: When,
    /// The reading of the previous time point.
    pub then: f64,
    /// What an event of weight 1 would weigh now: the unit in which statistics are counted.
    pub unit: Weight,
    /// The events of then, in order, whatever their weight and the memory.
    pub latest: Vec<Dyad>,
    hides_latest: bool,
    pub changes: Vec<DyadChange>,
    /// Under [`Expansion::Members`], the events that those come from, by their place in the log.
    pub events: Vec<(usize, WeightChange)>,
}

impl TimePointUpdate {
    /// Those of the latest events that shifts see. In an actor model memory limits them.
    pub fn previous(&self) -> &[Dyad] {
        if self.hides_latest { &[] } else { &self.latest }
    }
}

/// What an effect is told of an event that has members.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expansion {
    /// Each of its dyads.
    Dyads,
    /// The dyad from its first actor to each member, once.
    Members,
    Nothing,
}

/// Which events an effect is told of, and as which dyads.
#[derive(Debug, Clone, Copy)]
struct Told {
    /// If set, events of other types are left out.
    kind: Option<u32>,
    is_mirrored: bool,
    expansion: Expansion,
}

impl Told {
    /// The places in `log` of those at some time points.
    #[inline]
    fn events(self, log: PastEvents<'_>, points: Range<usize>) -> impl Iterator<Item = usize> {
        let all = log.starts[points.start]..log.starts[points.end];
        all.filter(move |&at| self.kind.is_none_or(|kind| kind == log.events[at].kind))
    }

    #[inline]
    fn for_each_dyad(self, log: PastEvents, at: usize, mut visit: impl FnMut(Dyad)) {
        let dyad = log.events[at].dyad;
        match (log.members_of(at), self.expansion) {
            (None, _) => dyad.orders(self.is_mirrored).for_each(visit),
            (_, Expansion::Dyads) => {
                log.dyads(at).flat_map(|it| it.orders(self.is_mirrored)).for_each(visit)
            }
            (Some(members), Expansion::Members) => {
                members.iter().for_each(|&member| visit(Dyad::new(dyad.sender, member)))
            }
            (_, Expansion::Nothing) => {}
        }
    }
}

/// The events that one statistic counts.
#[derive(Debug, Clone)]
struct Past {
    memory: Memory,
    /// Whether the lengths of the memory are numbers of time points.
    counts_points: bool,
    told: Told,
    forgets_latest: bool,
    /// Whether weights decay after the latest time point.
    is_continuous: bool,
    rounding: Rounding,
    /// Memory holds these time points.
    remembered: Range<usize>,
    growth: Growth,
    /// The weight of an event of weight 1 at the latest time point.
    latest_unit: Weight,
    update: TimePointUpdate,
}

impl Past {
    fn new(history: &History, memory: Memory, kind: Option<u32>, is_mirrored: bool) -> Self {
        let (memory, counts_points) = memory.in_own_unit();
        Self {
            memory,
            counts_points,
            told: Told { kind, is_mirrored, expansion: Expansion::Dyads },
            forgets_latest: history.has_choices(),
            is_continuous: history.is_continuous(),
            rounding: history.rounding(),
            remembered: 0..0,
            growth: Growth::default(),
            latest_unit: Weight::plain(1.0),
            update: TimePointUpdate { unit: Weight::plain(1.0), ..TimePointUpdate::default() },
        }
    }

    /// The next reading at which one of the time points so far enters or leaves memory.
    fn next_change(&self, readings: &[f64]) -> f64 {
        let next =
            [self.remembered.end, self.remembered.start].into_iter().zip(self.memory.bounds());
        let change =
            |(point, age): (usize, f64)| Some(self.rounding.after(readings.get(point)? + age));
        next.filter(|_| !self.counts_points).filter_map(change).fold(f64::INFINITY, f64::min)
    }

    /// Counts ages up to another reading of the same piece of a wait. Nothing else changes.
    fn drift(&mut self, now: f64) {
        self.update.changes.clear();
        self.update.events.clear();
        self.age(now);
    }

    fn age(&mut self, now: f64) {
        let (update, unit) = (&mut self.update, self.latest_unit);
        update.when.now = now;
        update.unit = match self.memory {
            Memory::Decay(half_life) if self.is_continuous && update.point > 0 => {
                let age = if self.counts_points { 1.0 } else { (now - update.then).max(0.0) };
                let doublings = (age / half_life).min(ENDLESS_GAP);
                let whole =
                    if doublings < DOUBLINGS_PER_EXPONENT { 0.0 } else { doublings.floor() };
                Weight {
                    value: unit.value * (doublings - whole).exp2(),
                    exponent: unit.exponent + whole as i64,
                }
            }
            _ => unit,
        };
    }

    /// The time points that memory holds at `when`, during the wait for `point`.
    #[inline]
    fn remembered_at(&self, log: PastEvents, point: usize, when: When) -> Range<usize> {
        if matches!(self.memory, Memory::Full | Memory::Decay(_)) {
            return 0..point;
        }
        let [enters_after, leaves_after] = self.memory.bounds();
        let first_not_older = |from: usize, age: f64| {
            let is_young = |&then: &usize| match self.counts_points {
                true => (point - then) as f64 <= age,
                false => {
                    age > 0.0 && when.state.reading < self.rounding.after(log.readings[then] + age)
                }
            };
            (from..point).find(is_young).unwrap_or(point)
        };
        first_not_older(self.remembered.start, leaves_after)
            ..first_not_older(self.remembered.end, enters_after)
    }

    /// Moves on to `point`, which is this time point or the next. `log` has all before it.
    fn advance(&mut self, log: PastEvents, point: usize, when: When) {
        let (old, new) = (self.remembered.clone(), self.remembered_at(log, point, when));
        let (told, update) = (self.told, &mut self.update);
        if point > update.point {
            update.then = log.readings[point - 1];
            update.latest.clear();
            for at in told.events(log, point - 1..point) {
                told.for_each_dyad(log, at, |dyad| update.latest.push(dyad));
            }
            if let Memory::Decay(half_life) = self.memory {
                let then = if self.counts_points { point as f64 } else { update.then };
                self.latest_unit = self.growth.at(then, half_life);
            }
        }
        // Under decay only the latest events enter, and without it the unit is always 1.
        let unit = self.latest_unit;
        update.changes.clear();
        update.events.clear();
        let mut add = |points: Range<usize>, enters: bool| {
            for at in told.events(log, points).filter(|&at| log.events[at].weight != 0.0) {
                let (own, none) = (
                    Weight { value: log.events[at].weight * unit.value, ..unit },
                    Weight::default(),
                );
                let (old, new) = if enters { (none, own) } else { (own, none) };
                let weight = WeightChange { old, new };
                told.for_each_dyad(log, at, |dyad| {
                    update.changes.push(DyadChange { dyad, weight, network: 0 })
                });
                if told.expansion == Expansion::Members {
                    update.events.push((at, weight));
                }
            }
        };
        if old.start < new.start.min(old.end) {
            add(old.start..new.start.min(old.end), false);
        }
        add(old.end.max(new.start)..new.end, true);
        update.hides_latest = self.forgets_latest && !(point > 0 && new.contains(&(point - 1)));
        (update.point, update.when, self.remembered) = (point, when, new);
        self.age(when.now);
    }
}

/// 2^(t / half-life) for rising times t, up to a common factor.
#[derive(Debug, Clone, Default)]
struct Growth {
    exponent: i64,
    since: Option<f64>,
    carried: f64,
}

impl Growth {
    fn at(&mut self, time: f64, half_life: f64) -> Weight {
        let since = *self.since.get_or_insert(time);
        let mut doublings = (self.carried + (time - since) / half_life).min(ENDLESS_GAP);
        if doublings >= DOUBLINGS_PER_EXPONENT {
            self.exponent += doublings as i64;
            doublings = doublings.fract();
            (self.since, self.carried) = (Some(time), doublings);
        }
        Weight { value: doublings.exp2(), exponent: self.exponent }
    }
}
