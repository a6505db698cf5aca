//! The next time point of a simulation in exact time, from the process that the likelihood has.
//!
//! Time is cut into pieces wherever a table, a window or the rows at risk change. Rates that drift
//! within a piece are drawn by thinning (Ogata 1981): under the envelopes of the rows, or else under
//! a bound on their total. On a grid, all stands during a step as at its end, and the events of a
//! step do not see each other.

use std::ops::Range;

use rand::RngExt;
use rand_distr::Exp1;

use super::grid::Grid;
use super::model::LiveModel;
use super::sampler::{Draw, MOST_IDLE_SENDERS, Sampler};
use super::stream::Record;
use crate::data::{History, When};
use crate::design::Smoothness;
use crate::sums::RowKey;
use crate::support::{Control, Result};

/// A mean waiting time below this share of the time no longer moves the clock.
const STALLED: f64 = 1e-14;

/// The proposals to expect in the time that envelopes are made to hold for, and the most that they
/// may then have.
const PROPOSALS_AHEAD: f64 = 8.0;
const MOST_PROPOSALS_AHEAD: f64 = 256.0;

/// Without envelopes, thinning bounds a log rate by the larger of its values at two times plus this margin. The times
/// are so close that it holds for drifting terms of up to the range below.
const MARGIN: f64 = 0.15;
const RANGE: f64 = 32.0;

/// The most that those two values may differ, and the most proposals to expect between them.
const STEEPEST: f64 = 0.7;
const PROPOSALS: f64 = 3.0;

pub(super) enum Arrival {
    /// The reading of a time point and what happens at it, the starts first.
    Records(f64, Vec<Record>),
    Nothing,
    Explosion,
}

pub(super) struct Arrivals {
    history: History,
    pub grid: Grid,
    smoothness: Smoothness,
}

impl Arrivals {
    pub fn new(state: &LiveModel, start: f64) -> Self {
        let (history, drift) = (state.history.clone(), state.motion.drift.clone());
        let grid = Grid { start, step: history.resolution() };
        Self { history, grid, smoothness: Smoothness { drift, range: RANGE, youngest: grid.step } }
    }

    /// How the statistics are read at `due`. remverse's convention holds them as at `last`.
    fn when(&self, last: f64, due: f64) -> When {
        let moment = self.history.moment_at(if self.history.is_continuous() { due } else { last });
        When { due, ..When::at(moment) }
    }

    pub fn open(&self, sampler: &mut Sampler, last: f64, due: f64) {
        sampler.open(self.when(last, due));
    }

    /// The first time point within some readings. It need not have more than `most` starts.
    pub fn next(
        &self,
        sampler: &mut Sampler,
        within: Range<f64>,
        most: usize,
        control: &Control,
    ) -> Result<Arrival> {
        let (last, mut from) = (within.start, within.start);
        sampler.ended.clear();
        while from < within.end {
            control.check()?;
            let due = self.grid.after(from);
            self.open(sampler, last, due);
            let to = self.grid.before(sampler.state.next_change(due)).min(within.end);
            if to <= from {
                // The steps of the grid are beyond the digits of the time.
                return Ok(Arrival::Explosion);
            }
            match match () {
                () if self.history.period().is_paused(due) => Arrival::Nothing,
                () if self.smoothness.drift.is_none() => {
                    self.at_steady_rates(sampler, from..to, Vec::new(), most, control)?
                }
                () => self.under_envelopes(sampler, from..to, most, control)?,
            } {
                Arrival::Nothing => from = to,
                Arrival::Records(reading, records) => {
                    return Ok(Arrival::Records(reading.max(last.next_up()), records));
                }
                Arrival::Explosion => return Ok(Arrival::Explosion),
            }
        }
        Ok(Arrival::Nothing)
    }

    /// Adds to `records` until their step is over, or else the piece.
    fn at_steady_rates(
        &self,
        sampler: &mut Sampler,
        piece: Range<f64>,
        mut records: Vec<Record>,
        most: usize,
        control: &Control,
    ) -> Result<Arrival> {
        let seen = |time: f64| self.grid.after(time).min(piece.end);
        let (mut now, mut end) = (piece.start, piece.end);
        let mut starts = records.iter().filter(|it| !it.is_end).count();
        while now < end && starts < most.max(1) {
            let choice_at = |wait: f64| {
                let due = seen(now + wait).min(end);
                self.history.is_continuous().then(|| self.when(due, due))
            };
            match sampler.draw(end - now, choice_at, control)? {
                Draw::Record { mean_wait, .. } if mean_wait <= STALLED * now.abs() => {
                    return Ok(Arrival::Explosion);
                }
                Draw::OutOfRange => return Ok(Arrival::Explosion),
                Draw::Record { record, wait, .. } => {
                    (now, end) = (now + wait, seen(now + wait).min(end));
                    starts += usize::from(!record.is_end);
                    records.push(record);
                }
                Draw::Nothing => break,
            }
        }
        records.sort_by_key(|record| record.is_end);
        Ok(if records.is_empty() { Arrival::Nothing } else { Arrival::Records(end, records) })
    }

    /// The time point that begins with an event on the row `key` at the start of `rest`, which goes
    /// to the end of its step.
    fn beginning_with(
        &self,
        sampler: &mut Sampler,
        key: RowKey,
        rest: Range<f64>,
        most: usize,
        control: &Control,
    ) -> Result<Arrival> {
        if sampler.has_choices() {
            // What only the choice reads may have changed within the piece.
            self.open(sampler, rest.end, rest.end);
        }
        let Some(first) = sampler.record_at(key) else { return Ok(Arrival::Nothing) };
        self.at_steady_rates(sampler, rest, vec![first], most, control)
    }

    fn under_envelopes(
        &self,
        sampler: &mut Sampler,
        piece: Range<f64>,
        most: usize,
        control: &Control,
    ) -> Result<Arrival> {
        let seen = |time: f64| self.grid.after(time).min(piece.end);
        // The envelopes hold from `now` to `until`.
        let (mut now, mut until, mut rejections) = (piece.start, piece.start, 0);
        while now < piece.end {
            control.check()?;
            let mean_wait = sampler.log_bound(rejections).map_or(0.0, |log| (-log).exp());
            if mean_wait <= STALLED * now.abs() || until - now > MOST_PROPOSALS_AHEAD * mean_wait {
                if !sampler.is_patient(rejections) {
                    return self.under_total(sampler, now..piece.end, most, control);
                }
                until = now + (until - now) / 16.0;
                sampler.state.drift(seen(now), seen(until));
                rejections += sampler.reset_bounds();
            } else if now >= until {
                until = piece.end.min(now + longest(PROPOSALS_AHEAD * mean_wait, now));
                if !until.is_finite() {
                    break;
                }
                sampler.state.drift(seen(now), seen(until));
            } else {
                now = until.min(now + mean_wait * sampler.random.sample::<f64, _>(Exp1));
                if now == until {
                    continue;
                }
                let candidate = sampler.propose();
                if candidate.is_some() {
                    sampler.state.drift(seen(now), seen(until));
                }
                if let Some(key) = sampler.accepted(candidate) {
                    match self.beginning_with(sampler, key, now..seen(now), most, control)? {
                        Arrival::Nothing => until = now,
                        arrival => return Ok(arrival),
                    }
                }
                rejections += 1;
            }
        }
        Ok(Arrival::Nothing)
    }

    /// The plain way, which sums the true rates of all rows at each reading that it looks at.
    fn under_total(
        &self,
        sampler: &mut Sampler,
        piece: Range<f64>,
        most: usize,
        control: &Control,
    ) -> Result<Arrival> {
        let due = self.grid.after(piece.start);
        let latest = sampler.state.motion.latest_restart(sampler.state.latest(), due);
        let seen = |time: f64| self.grid.after(time).min(piece.end);
        // Infinite if the rates are out of range, and `None` if no row is at risk.
        let log_total = |sampler: &mut Sampler, now: f64| -> Result<Option<f64>> {
            sampler.open(When { now, ..self.when(due, due) });
            Ok(Sampler::rates(&mut sampler.state)?.map_or(Some(f64::INFINITY), |it| it.log_total()))
        };
        let is_straight = |from: f64, to: f64| {
            latest.is_none_or(|then| self.smoothness.is_straight(from - then, to - then, MARGIN))
        };
        let (mut now, mut known, mut idle) = (piece.start, None, 0);
        while now < piece.end && idle < MOST_IDLE_SENDERS {
            control.check()?;
            let mut log_at = |reading: f64| match known {
                Some((at, log)) if at == reading => Ok(Some(log)),
                _ => log_total(sampler, reading),
            };
            let first = seen(now);
            let Some(at_first) = log_at(first)? else { break };
            if (-at_first).exp() <= STALLED * now.abs() {
                return Ok(Arrival::Explosion);
            }
            let mut length = longest(PROPOSALS * (-at_first).exp(), now).min(piece.end - now);
            let (to, at_last) = loop {
                let to = self.grid.before(now + length).max(first).min(piece.end);
                if to == first {
                    break (
                        if self.grid.step > 0.0 { to } else { to.max(now.next_up()) },
                        at_first,
                    );
                }
                if is_straight(first, to)
                    && let Some(log) = log_at(to)?.filter(|log| (log - at_first).abs() <= STEEPEST)
                {
                    break (to, log);
                }
                length /= 2.0;
            };
            if !to.is_finite() {
                break;
            }
            known = Some((to, at_last));
            let bound = at_first.max(at_last) + if to == first { 0.0 } else { MARGIN };
            loop {
                now += (-bound).exp() * sampler.random.sample::<f64, _>(Exp1);
                if now >= to {
                    now = to;
                    break;
                }
                let Some(log) = log_total(sampler, seen(now))? else { continue };
                if sampler.random.random::<f64>() >= (log - bound).exp() {
                    continue;
                }
                let Some(rates) = Sampler::rates(&mut sampler.state)? else {
                    return Ok(Arrival::Explosion);
                };
                let key = rates.draw(sampler.random.random());
                match self.beginning_with(sampler, key, now..seen(now), most, control)? {
                    Arrival::Nothing => idle += 1,
                    arrival => return Ok(arrival),
                }
            }
        }
        Ok(Arrival::Nothing)
    }
}

/// A `length` of time from `now`, cut so that it is finite where the rates are next to 0.
fn longest(length: f64, now: f64) -> f64 {
    length.min(1e6 * (1.0 + now.abs()))
}
