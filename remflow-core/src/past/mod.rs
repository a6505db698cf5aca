//! The walk through a history that tells effects what enters and leaves memory.

mod counts;
mod memory;
mod weight;

pub(crate) use counts::{CountState, Counts};
pub use memory::Memory;
pub(crate) use weight::{Swap, Tally, Weight};

use crate::design::Frame;
use crate::error::Result;
use crate::history::{Dyad, Event};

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
#[derive(Debug, Default)]
pub(crate) struct News {
    /// The number of this time point, from 0.
    pub point: usize,
    /// The events of the previous time point, in order, whatever their weight and the memory.
    pub latest: Vec<Dyad>,
    /// Whether that time point is in memory.
    pub remembers_latest: bool,
    pub updates: Vec<Update>,
}

/// The events that one statistic counts.
#[derive(Debug)]
pub(crate) struct Past<'a> {
    frame: &'a Frame,
    memory: Memory,
    /// If set, events of other types are left out.
    kind: Option<u32>,
    /// Under decay, the weight that an event of weight 1 has at each time point.
    growth: Vec<Weight>,
}

impl<'a> Past<'a> {
    pub fn new(frame: &'a Frame, memory: Memory, kind: Option<u32>) -> Self {
        let growth = match memory {
            Memory::Decay(half_life) => {
                growth(&frame.history.readings()[..frame.points.end], half_life)
            }
            _ => Vec::new(),
        };
        Self { frame, memory, kind, growth }
    }

    /// The weight at `point` of an event of weight 1 from the time point before: the unit in
    /// which statistics are counted there.
    pub fn unit(&self, point: usize) -> Weight {
        self.growth_at(point.saturating_sub(1))
    }

    fn growth_at(&self, point: usize) -> Weight {
        self.growth.get(point).copied().unwrap_or(Weight::plain(1.0))
    }

    pub fn decays(&self) -> bool {
        !self.growth.is_empty()
    }

    /// Visits every time point up to the last selected one.
    pub fn walk(&self, mut visit: impl FnMut(&News) -> Result<()>) -> Result<()> {
        let times = self.frame.history.readings();
        let (enters_after, leaves_after) = match self.memory {
            Memory::Full | Memory::Decay(_) => (0.0, f64::INFINITY),
            Memory::Window(length) => (0.0, length),
            Memory::Interval(from, to) => (from, to),
        };
        let slack = if leaves_after.is_finite() { rounding_of_ages(times) } else { 0.0 };
        // Memory holds the time points in `left..entered`.
        let (mut news, mut left, mut entered) = (News::default(), 0, 0);
        for point in 0..self.frame.points.end {
            let first_not_older = |from: usize, age: f64| {
                (from..point)
                    .find(|&then| age > 0.0 && times[point] - times[then] <= age + slack)
                    .unwrap_or(point)
            };
            let (now_left, now_entered) =
                (first_not_older(left, leaves_after), first_not_older(entered, enters_after));
            news.point = point;
            news.latest.clear();
            news.updates.clear();
            if point > 0 {
                news.latest.extend(self.events(point - 1).map(|(dyad, _)| dyad));
            }
            for then in left..now_left.min(entered) {
                news.updates.extend(
                    self.weights(then)
                        .map(|(dyad, old)| Update { dyad, swap: Swap { old, ..Swap::default() } }),
                );
            }
            for then in entered.max(now_left)..now_entered {
                news.updates.extend(
                    self.weights(then)
                        .map(|(dyad, new)| Update { dyad, swap: Swap { new, ..Swap::default() } }),
                );
            }
            (left, entered) = (now_left, now_entered);
            news.remembers_latest = point > 0 && (left..entered).contains(&(point - 1));
            visit(&news)?;
        }
        Ok(())
    }

    fn events(&self, point: usize) -> impl Iterator<Item = (Dyad, &Event)> {
        let history = &self.frame.history;
        let directions = if history.is_directed() { 1 } else { 2 };
        let events = history
            .events_at(point)
            .iter()
            .filter(|event| self.kind.is_none_or(|kind| kind == event.kind));
        events.flat_map(move |event| {
            [(event.dyad, event), (event.dyad.reversed(), event)].into_iter().take(directions)
        })
    }

    fn weights(&self, point: usize) -> impl Iterator<Item = (Dyad, Weight)> {
        let unit = self.growth_at(point);
        let events = self.events(point).filter(|(_, event)| event.weight != 0.0);
        events.map(move |(dyad, event)| (dyad, Weight { value: event.weight * unit.value, ..unit }))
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

/// 2^(t / `half_life`) for each time t, up to a common factor.
fn growth(times: &[f64], half_life: f64) -> Vec<Weight> {
    let (mut exponent, mut since, mut carried) = (0, times[0], 0.0);
    let weight = |&time: &f64| {
        let mut doublings = (carried + (time - since) / half_life).min(ENDLESS_GAP);
        if doublings >= DOUBLINGS_PER_EXPONENT {
            exponent += doublings as i64;
            doublings = doublings.fract();
            (since, carried) = (time, doublings);
        }
        Weight { value: doublings.exp2(), exponent }
    };
    times.iter().map(weight).collect()
}
