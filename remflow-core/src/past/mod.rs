//! The walk through a history that tells effects what enters and leaves memory.

mod counts;
mod memory;
mod weight;

pub(crate) use counts::{CountState, Counts};
pub use memory::Memory;
pub(crate) use weight::{Swap, Tally, Weight};

use crate::history::{Dyad, Event, History, Model, Moment, Rounding};

/// Under decay, the doublings after which weights move to a larger power of two.
const DOUBLINGS_PER_EXPONENT: f64 = 128.0;

/// Beyond this many half-lives, a longer gap makes no difference to any float.
const ENDLESS_GAP: f64 = 1e6;

/// An event enters or leaves memory.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Update {
    pub dyad: Dyad,
    pub swap: Swap,
}

/// The times at which the statistics of a step are read.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct When {
    /// Windows, tables and presence stand as at this moment.
    pub state: Moment,
    /// Ages are counted up to this reading.
    pub now: f64,
    /// The reading at which covariates of the clock are taken.
    pub due: f64,
}

impl When {
    pub fn at(moment: Moment) -> Self {
        Self { state: moment, now: moment.reading, due: moment.reading }
    }
}

/// What is new at a time point, or during the wait before it. An undirected event appears once in
/// each direction. One time point may be told several times, with a later state.
#[derive(Debug, Clone, Default)]
pub(crate) struct News {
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
    pub updates: Vec<Update>,
}

impl News {
    /// Those of the latest events that shifts see. In an actor model memory limits them.
    pub fn previous(&self) -> &[Dyad] {
        if self.hides_latest { &[] } else { &self.latest }
    }
}

/// The time points so far.
#[derive(Clone, Copy)]
pub(crate) struct Log<'a> {
    pub readings: &'a [f64],
    /// The first event of each, and then the number of events.
    pub starts: &'a [usize],
    pub events: &'a [Event],
}

/// The events that one statistic counts.
#[derive(Debug, Clone)]
pub(crate) struct Past {
    memory: Memory,
    /// Whether the lengths of the memory are numbers of time points.
    counts_points: bool,
    /// If set, events of other types are left out.
    kind: Option<u32>,
    directions: usize,
    forgets_latest: bool,
    /// Whether weights decay after the latest time point.
    is_continuous: bool,
    rounding: Rounding,
    /// Memory holds these time points.
    remembered: std::ops::Range<usize>,
    growth: Growth,
    /// The weight of an event of weight 1 at the latest time point.
    latest_unit: Weight,
    news: News,
}

impl Past {
    pub fn new(history: &History, memory: Memory, kind: Option<u32>) -> Self {
        let (memory, counts_points) = memory.in_own_unit();
        Self {
            memory,
            counts_points,
            kind,
            directions: if history.is_directed() { 1 } else { 2 },
            forgets_latest: history.model() == Model::Actor,
            is_continuous: history.is_continuous(),
            rounding: history.rounding(),
            remembered: 0..0,
            growth: Growth::default(),
            latest_unit: Weight::plain(1.0),
            news: News { unit: Weight::plain(1.0), ..News::default() },
        }
    }

    /// The next reading at which one of the time points so far enters or leaves memory.
    pub fn next_change(&self, readings: &[f64]) -> f64 {
        let next =
            [self.remembered.end, self.remembered.start].into_iter().zip(self.memory.bounds());
        let change =
            |(point, age): (usize, f64)| Some(self.rounding.after(readings.get(point)? + age));
        next.filter(|_| !self.counts_points).filter_map(change).fold(f64::INFINITY, f64::min)
    }

    /// Counts ages up to another reading of the same piece of a wait. Nothing else changes.
    pub fn drift(&mut self, now: f64) -> &News {
        self.news.updates.clear();
        self.age(now)
    }

    fn age(&mut self, now: f64) -> &News {
        let (news, unit) = (&mut self.news, self.latest_unit);
        news.when.now = now;
        news.unit = match self.memory {
            Memory::Decay(half_life) if self.is_continuous && news.point > 0 => {
                let age = if self.counts_points { 1.0 } else { now - news.then };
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
        news
    }

    /// Moves on to `point`, which is this time point or the next. `log` has all before it.
    pub fn advance(&mut self, log: Log, point: usize, when: When) -> &News {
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
        let old = self.remembered.clone();
        let new = first_not_older(old.start, leaves_after)..first_not_older(old.end, enters_after);
        let (kind, directions, news) = (self.kind, self.directions, &mut self.news);
        let events = |point: usize| {
            let events = log.events[log.starts[point]..log.starts[point + 1]].iter();
            events.filter(move |event| kind.is_none_or(|kind| kind == event.kind)).flat_map(
                move |event| {
                    [event.dyad, event.dyad.reversed()]
                        .into_iter()
                        .take(directions)
                        .map(|dyad| (dyad, event.weight))
                },
            )
        };
        if point > news.point {
            news.then = log.readings[point - 1];
            news.latest.clear();
            news.latest.extend(events(point - 1).map(|(dyad, _)| dyad));
            if let Memory::Decay(half_life) = self.memory {
                let then = if self.counts_points { point as f64 } else { news.then };
                self.latest_unit = self.growth.at(then, half_life);
            }
        }
        // Under decay only the latest events enter, and without it the unit is always 1.
        let unit = self.latest_unit;
        let weights = |point| {
            let events = events(point).filter(|&(_, weight)| weight != 0.0);
            events.map(move |(dyad, weight)| (dyad, Weight { value: weight * unit.value, ..unit }))
        };
        news.updates.clear();
        for (dyad, old) in (old.start..new.start.min(old.end)).flat_map(weights) {
            news.updates.push(Update { dyad, swap: Swap { old, ..Swap::default() } });
        }
        for (dyad, new) in (old.end.max(new.start)..new.end).flat_map(weights) {
            news.updates.push(Update { dyad, swap: Swap { new, ..Swap::default() } });
        }
        news.hides_latest = self.forgets_latest && !(point > 0 && new.contains(&(point - 1)));
        (news.point, news.when, self.remembered) = (point, when, new);
        self.age(when.now)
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
