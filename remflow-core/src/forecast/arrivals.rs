//! The next time point of a simulation in exact time, from the process that the likelihood has.
//!
//! Time is cut into pieces wherever a table, a window or the rows at risk change. Rates that drift
//! within a piece are drawn by thinning (Ogata 1981). On a grid, all stands during a step as at its
//! end, and the events of a step do not see each other.

use std::ops::Range;

use rand::RngExt;
use rand_distr::Exp1;

use super::grid::Grid;
use super::model::LiveModel;
use super::sampler::{Draw, MOST_IDLE_SENDERS, Sampler};
use super::stream::Record;
use crate::data::{History, When};
use crate::design::{Part, Smoothness};
use crate::sums::{Rates, log_sum, pick_by_weight};
use crate::support::{Control, Result};

/// A mean waiting time below this share of the time no longer moves the clock.
const STALLED: f64 = 1e-14;

/// Thinning bounds a log rate by the larger of its values at two times plus this margin. The times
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
    /// Whether the rates stand still within a piece and all rows are Poisson, as the sampler needs.
    is_steady: bool,
}

/// The rates at one reading.
struct TotalRates {
    /// Of all starts or events, if a row is at risk.
    log_of_starts: Option<f64>,
    /// Each active event, with the rate of its end.
    ends: Vec<(Record, f64)>,
}

impl TotalRates {
    fn log_total(&self) -> Option<f64> {
        let mut logs =
            Vec::from_iter(self.ends.iter().map(|it| it.1.ln()).chain(self.log_of_starts));
        (!logs.is_empty()).then(|| log_sum(&mut logs))
    }
}

impl Arrivals {
    pub fn new(state: &LiveModel, start: f64) -> Self {
        let (history, drift) = (state.history.clone(), state.motion.drift.clone());
        let grid = Grid { start, step: history.resolution() };
        let is_steady = drift.is_none() && (grid.step == 0.0 || state.active.is_none());
        Self {
            history,
            grid,
            is_steady,
            smoothness: Smoothness { drift, range: RANGE, youngest: grid.step },
        }
    }

    /// How the statistics are read at `due`. remverse's convention holds them as at `last`.
    fn when(&self, last: f64, due: f64) -> When {
        let moment = self.history.moment_at(if self.history.is_continuous() { due } else { last });
        When { due, ..When::at(moment) }
    }

    pub fn open(&self, sampler: &mut Sampler, last: f64, due: f64) {
        match self.is_steady {
            true => sampler.open(self.when(last, due)),
            false => sampler.state.open(self.when(last, due), false),
        }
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
                () if self.is_steady => self.at_steady_rates(sampler, from..to, most),
                () => self.by_thinning(sampler, from..to, most, control)?,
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

    fn at_steady_rates(&self, sampler: &mut Sampler, piece: Range<f64>, most: usize) -> Arrival {
        let seen = |time: f64| self.grid.after(time).min(piece.end);
        let (mut now, mut end, mut records) = (piece.start, piece.end, Vec::new());
        while records.len() < most.max(1) {
            let choice_at = |wait: f64| {
                let due = seen(now + wait).min(end);
                self.history.is_continuous().then(|| self.when(due, due))
            };
            match sampler.draw(end - now, choice_at) {
                Draw::Record { mean_wait, .. } if mean_wait <= STALLED * now.abs() => {
                    return Arrival::Explosion;
                }
                Draw::OutOfRange => return Arrival::Explosion,
                Draw::Record { record, wait, .. } => {
                    (now, end) = (now + wait, seen(now + wait).min(end));
                    records.push(record);
                }
                Draw::Nothing => break,
            }
            if now >= end {
                break;
            }
        }
        if records.is_empty() { Arrival::Nothing } else { Arrival::Records(end, records) }
    }

    fn by_thinning(
        &self,
        sampler: &mut Sampler,
        piece: Range<f64>,
        most: usize,
        control: &Control,
    ) -> Result<Arrival> {
        let due = self.grid.after(piece.start);
        let latest = sampler.state.motion.latest_restart(sampler.state.latest(), due);
        let seen = |time: f64| self.grid.after(time).min(piece.end);
        let rates_at = |state: &mut LiveModel, now: f64| {
            state.open(When { now, ..self.when(due, due) }, false);
            self.rates(state)
        };
        let is_straight = |from: f64, to: f64| {
            latest.is_none_or(|then| self.smoothness.is_straight(from - then, to - then, MARGIN))
        };
        let (mut now, mut known, mut idle) = (piece.start, None, 0);
        while now < piece.end && idle < MOST_IDLE_SENDERS {
            control.check()?;
            let mut log_at = |reading: f64| match known {
                Some((at, log)) if at == reading => Ok(log),
                _ => rates_at(&mut sampler.state, reading).map(|rates| rates.log_total()),
            };
            let first = seen(now);
            let Ok(at_first) = log_at(first) else { return Ok(Arrival::Explosion) };
            let Some(at_first) = at_first else { break };
            if (-at_first).exp() <= STALLED * now.abs() {
                return Ok(Arrival::Explosion);
            }
            let mut length =
                (PROPOSALS * (-at_first).exp()).min(piece.end - now).min(1e6 * (1.0 + now.abs()));
            let (to, at_last) = loop {
                let to = self.grid.before(now + length).max(first).min(piece.end);
                if to == first || self.smoothness.drift.is_none() {
                    break (
                        if self.grid.step > 0.0 { to } else { to.max(now.next_up()) },
                        at_first,
                    );
                }
                if is_straight(first, to) {
                    match log_at(to) {
                        Ok(Some(log)) if (log - at_first).abs() <= STEEPEST => break (to, log),
                        _ => {}
                    }
                }
                length /= 2.0;
            };
            if !to.is_finite() {
                break;
            }
            known = Some((to, Some(at_last)));
            let bound = at_first.max(at_last)
                + if to == first || self.smoothness.drift.is_none() { 0.0 } else { MARGIN };
            loop {
                now += (-bound).exp() * sampler.random.sample::<f64, _>(Exp1);
                if now >= to {
                    now = to;
                    break;
                }
                let Ok(rates) = rates_at(&mut sampler.state, seen(now)) else {
                    return Ok(Arrival::Explosion);
                };
                if rates
                    .log_total()
                    .is_none_or(|log| sampler.random.random::<f64>() >= (log - bound).exp())
                {
                    continue;
                }
                if sampler.has_choices() {
                    // What only the choice reads may have changed within the piece.
                    self.open(sampler, due, seen(now));
                }
                match self.records(sampler, rates, seen(now) - now, most) {
                    records if records.is_empty() => (now, idle) = (seen(now), idle + 1),
                    records => return Ok(Arrival::Records(seen(now), records)),
                }
            }
        }
        Ok(Arrival::Nothing)
    }

    fn rates_of_starts(state: &mut LiveModel) -> Result<Rates<'_>> {
        let count =
            state.blocks.iter().take_while(|it| !it.is_end && it.part != Part::Receiver).count();
        state.rates(0..count, None)
    }

    /// On a grid an active event ends in a step with the chance rate × step, and at most once. Its
    /// rate here is the one that gives that chance.
    fn rates(&self, state: &mut LiveModel) -> Result<TotalRates> {
        let (step, mut ends) = (self.grid.step, Vec::new());
        if let Some(active) = &state.active {
            let active = Vec::from_iter(active.all().map(|(kind, record)| (kind, record.clone())));
            let rates = state.rates(state.starts()..state.blocks.len(), None)?;
            for (kind, record) in active {
                let rate = rates.log_rate((kind as usize, record.ending)).map_or(0.0, f64::exp);
                let rate = if step > 0.0 {
                    -(-(rate * step).min(1.0 - 1e-12)).ln_1p() / step
                } else {
                    rate
                };
                ends.push((Record { is_end: true, ..record }, rate));
            }
        }
        Ok(TotalRates { log_of_starts: Self::rates_of_starts(state)?.log_total(), ends })
    }

    /// One record in proportion to its rate, and all that follow in the `rest` of the step.
    fn records(
        &self,
        sampler: &mut Sampler,
        rates: TotalRates,
        rest: f64,
        most: usize,
    ) -> Vec<Record> {
        let (of_starts, random) = (rates.log_of_starts.map_or(0.0, f64::exp), &mut sampler.random);
        let weights = || rates.ends.iter().map(|it| it.1).chain([of_starts]);
        let first = pick_by_weight(weights(), random.random::<f64>() * weights().sum::<f64>());
        let mut count = usize::from(first == Some(rates.ends.len()));
        let mut expected = of_starts * rest;
        while count < most && expected > 0.0 {
            expected -= random.sample::<f64, _>(Exp1);
            count += usize::from(expected > 0.0);
        }
        let does_end = |(at, end): &(usize, &(Record, f64))| {
            first == Some(*at) || (rest > 0.0 && random.sample::<f64, _>(Exp1) < end.1 * rest)
        };
        let ends =
            Vec::from_iter(rates.ends.iter().enumerate().filter(does_end).map(|it| it.1.0.clone()));
        let starts =
            (count > 0).then(|| Self::rates_of_starts(&mut sampler.state)).into_iter().flatten();
        let keys =
            starts.flat_map(|it| Vec::from_iter((0..count).map(|_| it.draw(random.random()))));
        let keys = Vec::from_iter(keys);
        keys.into_iter().filter_map(|key| sampler.record_at(key)).chain(ends).collect()
    }
}
