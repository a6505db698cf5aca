//! One run of a simulation: the clock, the entries of actors, and why it stops early.

use rand::RngExt;
use rustc_hash::FxHashSet;

use super::Forecast;
use super::arrivals::{Arrival, Arrivals};
use super::sampler::{Draw, Sampler};
use super::simulate::{Run, RunPlan};
use super::stream::Record;
use crate::data::{Moment, When};
use crate::support::{Control, Result, counted, limits, quoted};

/// In ordinal time, a statistic that adds more than this to a predictor leaves no other row a chance.
const LOCKED: f64 = 700.0;

/// The pace of a run is checked each time that its events have doubled, from this many on.
const FIRST_CHECK: usize = 1 << 14;

pub(super) struct Runner<'a> {
    model: &'a Forecast,
    plan: &'a RunPlan<'a>,
    sampler: Sampler,
    arrivals: Arrivals,
    /// In ordinal time, how far apart time points are beyond the observed ones.
    gap: f64,
    run: Run,
    /// The latest time point, and the next one of the stream that the run has not passed.
    last: Moment,
    next: usize,
    /// The reading at the latest check of the pace.
    checked: f64,
}

impl<'a> Runner<'a> {
    pub fn new(model: &'a Forecast, plan: &'a RunPlan, sampler: Sampler) -> Self {
        let last = model.start_of(plan);
        Self {
            model,
            plan,
            arrivals: Arrivals::new(&sampler.state, last.reading),
            gap: if model.is_ordinal() && model.history.is_continuous() {
                model.history.median_gap()
            } else {
                1.0
            },
            sampler,
            run: Run::default(),
            last,
            next: plan.first,
            checked: last.reading,
        }
    }

    pub fn run(mut self, control: &Control) -> Result<Run> {
        for point in self.plan.past..self.plan.first {
            let (moment, entries) = (self.plan.stream.moments[point], self.entries(point));
            if !entries.is_empty() {
                self.sampler.open(When::at(moment));
                self.happen(moment.reading, entries);
            }
        }
        let mut goes_on = true;
        while goes_on && self.run.events.len() < self.plan.events {
            control.check()?;
            let before = self.run.events.len();
            goes_on = if self.model.is_ordinal() {
                self.next_in_order(control)?
            } else {
                self.next_in_time(control)?
            };
            control.advance(self.run.events.len() - before);
            if self.run.events.len() > before && self.is_too_fast() {
                self.run.trouble = Some(format!(
                    "at this pace it would pass the limit of {} events before until. {}",
                    limits::SIMULATED,
                    self.blame()
                ));
                break;
            }
        }
        Ok(self.run)
    }

    /// The observed events of a time point with which an actor entered.
    fn entries(&self, point: usize) -> Vec<Record> {
        let (history, presence) = (&self.model.history, &self.sampler.state.presence);
        let is_entry = |record: &&Record| {
            !record.is_end
                && !history.are_present(record.actors(), point)
                && !record.actors().any(|actor| presence.is_blocked(actor))
        };
        self.plan
            .stream
            .at(point)
            .filter(|_| history.enters_by_event())
            .filter(is_entry)
            .cloned()
            .collect()
    }

    fn next_in_time(&mut self, control: &Control) -> Result<bool> {
        let moments = &self.plan.stream.moments;
        if !self.model.history.enters_by_event() {
            self.next = moments.len();
        }
        while self.next < moments.len() && self.entries(self.next).is_empty() {
            self.next += 1;
        }
        let (grid, last) = (self.arrivals.grid, self.last.reading);
        let entry = moments
            .get(self.next)
            .map_or(f64::INFINITY, |it| grid.nearest(it.reading).max(grid.after(last)));
        let until = grid.before(self.model.history.rounding().after(self.plan.until));
        let most = self.plan.events.min(limits::SIMULATED).saturating_sub(self.run.events.len());
        let arrival =
            self.arrivals.next(&mut self.sampler, last..entry.min(until), most, control)?;
        let (reading, mut records) = match arrival {
            Arrival::Records(reading, records) => (reading, records),
            Arrival::Explosion => return Ok(self.explode()),
            Arrival::Nothing if entry.min(until) == f64::INFINITY => return Ok(self.run_dry()),
            Arrival::Nothing if entry > until => return Ok(false),
            Arrival::Nothing => (entry, Vec::new()),
        };
        if reading >= entry {
            self.arrivals.open(&mut self.sampler, last, reading);
            records.splice(0..0, self.entries(self.next));
            self.next += 1;
        }
        self.happen(reading, records);
        Ok(true)
    }

    /// The next time point of an ordinal run: an observed one, or else one that follows the last.
    fn next_moment(&self) -> Moment {
        let (history, moments) = (&self.model.history, &self.plan.stream.moments);
        let later = history.moment_at(self.last.reading + self.gap);
        match moments.get(self.next) {
            Some(&observed) if history.is_continuous() => observed,
            Some(observed) => Moment { date: observed.date, ..later },
            None if history.is_continuous() => {
                let is_paused = history.period().is_paused(later.reading);
                let resumed = history.period().next_change(later.reading) + self.gap;
                if is_paused { history.moment_at(resumed) } else { later }
            }
            // Beyond the observed dates, all stays as it was just after the last.
            None => moments.last().map_or(later, |it| Moment { date: it.date.next_up(), ..later }),
        }
    }

    fn next_in_order(&mut self, control: &Control) -> Result<bool> {
        let (point, moment) = (self.next, self.next_moment());
        let (observed, mut records) = (self.plan.stream.moments.get(point), self.entries(point));
        if moment.reading > self.plan.until {
            return Ok(false);
        }
        self.sampler.open(When::at(moment));
        let is_batch =
            self.plan.keeps_ties && observed.is_some() && self.sampler.state.active.is_none();
        for _ in records.len()..if is_batch { self.plan.stream.at(point).count() } else { 1 } {
            match self.sampler.draw(f64::INFINITY, |_| None, control)? {
                Draw::Record { record, .. } => records.push(record),
                Draw::Nothing
                    if observed.is_some()
                        || self.sampler.state.next_change_of_rows() < f64::INFINITY
                            && (!self.model.history.reads_ranks()
                                || self.plan.stream.moments.is_empty()) =>
                {
                    break;
                }
                Draw::Nothing => return Ok(self.run_dry()),
                Draw::OutOfRange => return Ok(self.explode()),
            }
        }
        if self
            .sampler
            .latest_terms()
            .iter()
            .any(|term| term.1 > LOCKED && self.is_of_the_past(term.0))
        {
            return Ok(self.explode());
        }
        self.next += 1;
        self.happen(moment.reading, records);
        Ok(true)
    }

    fn happen(&mut self, reading: f64, mut records: Vec<Record>) {
        if !self.model.history.options().repeats {
            // The events of one time point do not see each other, but a dyad has only one.
            let mut seen = FxHashSet::default();
            records.retain(|record| record.is_end || seen.insert(record.event.dyad));
        }
        let mut room = self.plan.events.saturating_sub(self.run.events.len());
        records.retain(|record| {
            record.is_end || room.checked_sub(1).map(|left| room = left).is_some()
        });
        let lasting = self.model.instant_ends().map(|it| (-it.gain).exp());
        let mut instant_ends = Vec::new();
        for record in &mut records {
            match record.source.filter(|_| record.is_end) {
                Some(event) => self.run.ends[event] = reading,
                None if record.is_end => {}
                None => {
                    (record.start, record.source) = (reading, Some(self.run.events.len()));
                    self.run.events.push(record.event);
                    self.run.members.extend(record.members.clone());
                    self.run.starts.push(reading);
                    let is_instant =
                        lasting.is_some_and(|share| !self.sampler.random.random_bool(share));
                    instant_ends
                        .extend(is_instant.then(|| Record { is_end: true, ..record.clone() }));
                    let end = if is_instant { reading } else { f64::NAN };
                    self.run.ends.extend(self.sampler.state.active.as_ref().map(|_| end));
                }
            }
        }
        if !records.is_empty() {
            self.sampler.state.record(reading, records.iter().chain(&instant_ends));
        }
        self.last = self.model.history.moment_at(reading);
    }

    fn is_too_fast(&mut self) -> bool {
        let (events, now) = (self.run.events.len(), self.last.reading);
        if self.plan.events < usize::MAX || events < FIRST_CHECK || !events.is_power_of_two() {
            return self.plan.events == usize::MAX && events >= limits::SIMULATED;
        }
        let pace = events as f64 / 2.0 / (now - std::mem::replace(&mut self.checked, now));
        pace * (self.plan.until - now) > limits::SIMULATED as f64
    }

    fn is_of_the_past(&self, k: usize) -> bool {
        self.model.is_of_the_past.get(k) == Some(&true)
    }

    fn blame(&mut self) -> String {
        let terms = self
            .sampler
            .latest_terms()
            .into_iter()
            .filter(|term| term.1 > 0.0 && self.is_of_the_past(term.0));
        terms.max_by(|a, b| a.1.total_cmp(&b.1)).map_or("Lower the rates".to_owned(), |(k, _)| {
            format!("{} feeds on itself; try transform='log1p', a shorter memory or smaller coefficients", quoted(&self.model.names[k]))
        })
    }

    fn explode(&mut self) -> bool {
        let events = counted(self.run.events.len(), "event");
        self.run.trouble = Some(format!("the process explodes after {events}. {}", self.blame()));
        false
    }

    fn run_dry(&mut self) -> bool {
        self.run.trouble = Some(format!(
            "after {} nothing more can happen, since no row is at risk",
            counted(self.run.events.len(), "event")
        ));
        false
    }
}
