//! The walk through a history that tells effects what enters and leaves memory.

mod counts;
mod memory;
mod weight;

pub(crate) use counts::{CountState, Counts};
pub use memory::Memory;
pub(crate) use weight::{Swap, Tally, Weight};

use crate::history::{Dyad, Event, History, Model, Moment};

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

/// What is new at a time point. An undirected event appears once in each direction.
///
/// A simulation may tell the same time point again, without `updates` and with a later `due`.
#[derive(Debug, Clone, Default)]
pub(crate) struct News {
    /// The number of this time point, from 0.
    pub point: usize,
    /// Its time, as far as that is known before it comes.
    pub now: Moment,
    /// The reading at which covariates of the clock are taken.
    pub due: f64,
    /// The reading of the previous time point.
    pub then: f64,
    /// The weight of an event of weight 1 from then: the unit in which statistics are counted.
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
    /// If set, events of other types are left out.
    kind: Option<u32>,
    directions: usize,
    forgets_latest: bool,
    slack: f64,
    /// Memory holds these time points.
    remembered: std::ops::Range<usize>,
    growth: Growth,
    news: News,
}

impl Past {
    pub fn new(history: &History, memory: Memory, kind: Option<u32>) -> Self {
        let expires = matches!(memory, Memory::Window(_) | Memory::Interval(..));
        Self {
            memory,
            kind,
            directions: if history.is_directed() { 1 } else { 2 },
            forgets_latest: history.model() == Model::Actor,
            slack: if expires { rounding_of_ages(history.readings()) } else { 0.0 },
            remembered: 0..0,
            growth: Growth::default(),
            news: News { unit: Weight::plain(1.0), ..News::default() },
        }
    }

    /// Moves on to `point`, which is this time point or the next. `log` has all before it.
    pub fn advance(&mut self, log: Log, point: usize, now: Moment, due: f64) -> &News {
        let (enters_after, leaves_after) = match self.memory {
            Memory::Window(length) => (0.0, length),
            Memory::Interval(from, to) => (from, to),
            _ => (0.0, f64::INFINITY),
        };
        let first_not_older = |from: usize, age: f64| {
            let is_young =
                |&then: &usize| age > 0.0 && now.reading - log.readings[then] <= age + self.slack;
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
                news.unit = self.growth.at(news.then, half_life);
            }
        }
        // Under decay only the latest events enter, and without it the unit is always 1.
        let unit = news.unit;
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
        (news.point, news.now, news.due, self.remembered) = (point, now, due, new);
        news
    }
}

/// How far rounding can move an age. Within this distance of a bound, an age counts as on it, so
/// that 0.4 − 0.1 is inside a window of 0.3.
fn rounding_of_ages(times: &[f64]) -> f64 {
    if times.iter().all(|time| time.fract() == 0.0) {
        return 0.0;
    }
    2.0 * f64::EPSILON * times[0].abs().max(times[times.len() - 1].abs())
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
