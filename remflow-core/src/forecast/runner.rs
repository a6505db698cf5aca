//! One run of a simulation: the clock, the entries of actors, and why it stops early.

use super::Forecast;
use super::course::Record;
use super::drawing::{Draw, Drawer};
use super::simulate::{Plan, Run};
use super::state::State;
use crate::control::Control;
use crate::error::{Result, counted, quoted};
use crate::history::Moment;
use crate::limits;

/// A mean waiting time below this share of the time no longer moves the clock.
const STALLED: f64 = 1e-14;

/// In ordinal time, a statistic that adds more than this to a predictor leaves no other row a chance.
const LOCKED: f64 = 700.0;

/// The pace of a run is checked each time that its events have doubled, from this many on.
const FIRST_CHECK: usize = 1 << 14;

pub(super) struct Runner<'a> {
    model: &'a Forecast,
    plan: &'a Plan<'a>,
    drawer: Drawer,
    run: Run,
    /// The latest time point, and the next one of the course that the run has not passed.
    last: Moment,
    next: usize,
    /// The reading at the latest check of the pace.
    checked: f64,
}

impl<'a> Runner<'a> {
    pub fn new(model: &'a Forecast, plan: &'a Plan, drawer: Drawer) -> Self {
        let last = model.start_of(plan);
        Self {
            model,
            plan,
            drawer,
            run: Run::default(),
            last,
            next: plan.first,
            checked: last.reading,
        }
    }

    pub fn run(mut self, control: &Control) -> Result<Run> {
        for point in self.plan.past..self.plan.first {
            let (moment, entries) = (self.plan.course.moments[point], self.entries(point));
            if !entries.is_empty() {
                self.drawer.open(moment, moment);
                self.happen(moment.reading, entries);
            }
        }
        let mut goes_on = true;
        while goes_on && self.run.events.len() < self.plan.events {
            control.check()?;
            let before = self.run.events.len();
            goes_on = if self.model.history.is_ordinal() {
                self.next_in_order()
            } else {
                self.next_in_time()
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
        let (history, attendance) = (&self.model.history, &self.drawer.state.attendance);
        let is_entry = |record: &&Record| {
            !record.is_end
                && !history.is_at_risk(&record.event, point)
                && !record.event.actors().into_iter().any(|actor| attendance.is_blocked(actor))
        };
        self.plan
            .course
            .at(point)
            .filter(|_| history.enters_by_event())
            .filter(is_entry)
            .copied()
            .collect()
    }

    fn next_in_time(&mut self) -> bool {
        let (model, moments, mut due) = (self.model, &self.plan.course.moments, self.last.reading);
        if !model.history.enters_by_event() {
            self.next = moments.len();
        }
        while self.next < moments.len() && self.entries(self.next).is_empty() {
            self.next += 1;
        }
        let entry = moments.get(self.next).map_or(f64::INFINITY, |it| it.reading);
        loop {
            self.drawer.open(self.last, model.moment_at(due));
            let State { cuts, attendance, .. } = &self.drawer.state;
            let cut =
                cuts.get(cuts.partition_point(|&cut| cut <= due)).map_or(f64::INFINITY, |&cut| cut);
            let change = cut.min(attendance.next_change()).min(entry).min(self.plan.until);
            match self.drawer.draw(change - due) {
                Draw::Record { mean_wait, .. } if mean_wait <= STALLED * due.abs() => {
                    return self.explode();
                }
                Draw::OutOfRange => return self.explode(),
                Draw::Record { record, wait, .. } => {
                    self.happen((due + wait).max(self.last.reading.next_up()), vec![record]);
                    return true;
                }
                Draw::Nothing if change == f64::INFINITY => return self.run_dry(),
                Draw::Nothing if change == entry => {
                    self.happen(entry, self.entries(self.next));
                    self.next += 1;
                    return true;
                }
                Draw::Nothing if change == self.plan.until => return false,
                Draw::Nothing => due = change,
            }
        }
    }

    fn next_in_order(&mut self) -> bool {
        let (point, rank) = (self.next, self.model.moment_at(self.last.reading + 1.0));
        // Beyond the observed dates, all stays as it was just after the last.
        let beyond = self
            .plan
            .course
            .moments
            .last()
            .map_or(rank, |it| Moment { date: it.date.next_up(), ..rank });
        let (observed, mut records) = (self.plan.course.moments.get(point), self.entries(point));
        let moment = observed.map_or(beyond, |it| Moment { date: it.date, ..rank });
        if moment.reading > self.plan.until {
            return false;
        }
        self.drawer.open(moment, moment);
        let is_batch =
            self.plan.keeps_ties && observed.is_some() && self.drawer.state.active.is_none();
        for _ in records.len()..if is_batch { self.plan.course.at(point).count() } else { 1 } {
            match self.drawer.draw(f64::INFINITY) {
                Draw::Record { record, .. } => records.push(record),
                Draw::Nothing
                    if observed.is_some()
                        || self.drawer.state.attendance.next_change() < f64::INFINITY
                            && self.plan.course.moments.is_empty() =>
                {
                    break;
                }
                Draw::Nothing => return self.run_dry(),
                Draw::OutOfRange => return self.explode(),
            }
        }
        if self
            .drawer
            .latest_terms()
            .iter()
            .any(|term| term.1 > LOCKED && self.is_of_the_past(term.0))
        {
            return self.explode();
        }
        self.next += 1;
        self.happen(moment.reading, records);
        true
    }

    fn happen(&mut self, reading: f64, mut records: Vec<Record>) {
        records.truncate(self.plan.events.saturating_sub(self.run.events.len()));
        for record in &mut records {
            match record.source.filter(|_| record.is_end) {
                Some(event) => self.run.ends[event] = reading,
                None if record.is_end => {}
                None => {
                    (record.start, record.source) = (reading, Some(self.run.events.len()));
                    self.run.events.push(record.event);
                    self.run.starts.push(reading);
                    self.run.ends.extend(self.drawer.state.active.as_ref().map(|_| f64::NAN));
                }
            }
        }
        if !records.is_empty() {
            self.drawer.state.record(reading, records.iter());
        }
        self.last = self.model.moment_at(reading);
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
            .drawer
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
