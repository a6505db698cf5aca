//! Draws the next start or end from a state.

use std::sync::Arc;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand_distr::Exp1;
use rustc_hash::FxHashSet;

use super::envelope::Candidate;
use super::model::LiveModel;
use super::stream::{Record, ending_of};
use crate::data::{Dyad, Event, Members, Side, When, first_dyad};
use crate::design::{NOT_AT_RISK, Part};
use crate::sums::{Rates, RowKey, pick};
use crate::support::{Control, Error, Result};

/// After this many senders in a row who have nobody to choose, none has.
pub(super) const MOST_IDLE_SENDERS: usize = 1000;

pub(super) enum Draw {
    /// After this waiting time, where the expected one is as given. The record has no time yet.
    Record {
        record: Record,
        wait: f64,
        mean_wait: f64,
    },
    /// Nothing happens within the horizon.
    Nothing,
    OutOfRange,
}

pub(super) struct Sampler {
    pub state: LiveModel,
    pub random: ChaCha8Rng,
    /// On a grid, the active events that have ended in the present step, by row and position there.
    pub ended: FxHashSet<(RowKey, usize)>,
    /// The block and the dyad of the latest draw, for each part.
    latest: Vec<(usize, Dyad)>,
    logs: Vec<f64>,
    /// The sizes that sets are drawn from, in place of the observed ones.
    sizes: Arc<[usize]>,
}

impl Sampler {
    pub fn new(state: LiveModel, sizes: Arc<[usize]>, random: ChaCha8Rng) -> Self {
        let (ended, latest, logs) = Default::default();
        Self { state, random, ended, latest, logs, sizes }
    }

    pub fn open(&mut self, when: When) {
        self.state.open(when, false);
    }

    /// Whether proposals are still quicker than the true rates, after so many `rejections` in a row.
    pub fn is_patient(&self, rejections: usize) -> bool {
        self.state.envelopes.as_ref().is_some_and(|it| rejections < it.patience(&self.state.values))
    }

    /// The log of the rate of proposals, unless that is out of range or the patience is over.
    pub fn log_bound(&mut self, rejections: usize) -> Option<f64> {
        let is_patient = self.is_patient(rejections);
        self.state.envelopes.as_mut().filter(|_| is_patient)?.log_bound()
    }

    /// Computes the tightest bounds anew. Returns the number of proposals that take as long.
    pub fn reset_bounds(&mut self) -> usize {
        let Some(envelopes) = &mut self.state.envelopes else { return 0 };
        envelopes.reset();
        let cost = envelopes.renewal_cost(&self.state.values);
        self.state.update_envelopes();
        cost
    }

    /// To be called after [`log_bound`](Self::log_bound).
    pub fn propose(&mut self) -> Option<Candidate> {
        let LiveModel { envelopes, values, blocks, active, .. } = &mut self.state;
        let events_of = |(block, dyad): RowKey| blocks[block].rows_of(active.as_ref(), dyad);
        envelopes.as_mut()?.propose(values, events_of, &mut self.random)
    }

    /// The row of a proposal, if the rates as they stand accept it.
    pub fn accepted(&mut self, candidate: Option<Candidate>) -> Option<RowKey> {
        let (envelopes, values) = (self.state.envelopes.as_mut()?, &mut self.state.values);
        let accepted = candidate.filter(|&it| envelopes.accepts(it, values, &mut self.random));
        if accepted.is_none() && envelopes.can_tighten(values) {
            self.state.update_envelopes();
        }
        accepted.map(|it| it.key)
    }

    /// The true rates of all rows but choices, unless they are out of range.
    pub fn rates(state: &mut LiveModel) -> Result<Option<Rates<'_>>> {
        let blocks = state.blocks.iter().filter(|it| it.part != Part::Receiver).count();
        match state.rates(0..blocks, None) {
            Err(Error::Input(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Rejected proposals use up time too, which makes the waiting time that of the true rates.
    /// `choice_at` says when a sender chooses after a wait, unless that is as the state stands.
    pub fn draw(
        &mut self,
        horizon: f64,
        choice_at: impl Fn(f64) -> Option<When>,
        control: &Control,
    ) -> Result<Draw> {
        if self.state.blocks.is_empty() {
            let record = (0..MOST_IDLE_SENDERS).find_map(|_| self.record_of_set(None));
            let at_once = |record| Draw::Record { record, wait: 0.0, mean_wait: 0.0 };
            return Ok(record.map_or(Draw::Nothing, at_once));
        }
        let (mut wait, mut rejections, mut idle) = (0.0, 0, 0);
        while idle < MOST_IDLE_SENDERS {
            control.check()?;
            let mut log_bound = self.log_bound(rejections);
            if log_bound.is_none() && rejections == 0 {
                self.reset_bounds();
                log_bound = self.log_bound(rejections);
            }
            let (log_rate, key) = if let Some(log) = log_bound.filter(|&it| it > NOT_AT_RISK) {
                let candidate = self.propose();
                (log, self.accepted(candidate))
            } else {
                idle += usize::from(self.has_choices());
                let Some(rates) = Self::rates(&mut self.state)? else {
                    return Ok(Draw::OutOfRange);
                };
                let Some(total) = rates.log_total() else { break };
                (total, Some(rates.draw(self.random.random())))
            };
            let mean_wait = if self.state.history.is_ordinal() { 0.0 } else { (-log_rate).exp() };
            wait += mean_wait * self.random.sample::<f64, _>(Exp1);
            if wait > horizon || !wait.is_finite() {
                break;
            }
            if let Some(when) = key.and(self.has_choices().then(|| choice_at(wait)).flatten()) {
                self.open(when);
            }
            if let Some(record) = key.and_then(|key| self.record_at(key)) {
                return Ok(Draw::Record { record, wait, mean_wait });
            }
            rejections += 1;
        }
        Ok(Draw::Nothing)
    }

    pub fn has_choices(&self) -> bool {
        self.state.sets.is_some() || self.state.blocks.iter().any(|it| it.part == Part::Receiver)
    }

    /// `None` if the row is a sender with nobody to choose, or an end that has happened already.
    pub fn record_at(&mut self, (block, mut dyad): (usize, Dyad)) -> Option<Record> {
        self.latest = vec![(block, dyad)];
        let (own, history) = (&self.state.blocks[block], self.state.history.clone());
        let kind = own.kind;
        if let Some(active) = self.state.active.as_ref().filter(|_| own.is_end) {
            let events = active.of_row(kind, dyad);
            let at = self.random.random_range(0..events.len());
            let is_new = self.state.step == 0.0 || self.ended.insert(((block, dyad), at));
            return is_new.then(|| Record { is_end: true, ..events[at].clone() });
        }
        if self.state.sets.is_some() {
            return self.record_of_set(Some(dyad.sender));
        }
        if own.part == Part::Sender {
            self.state.choice(dyad.sender, &mut self.logs);
            dyad.receiver = pick(&mut self.logs, self.random.random())? as u32;
            self.latest.push((block + 1, dyad));
        }
        let dyad = if history.is_directed() { dyad } else { dyad.sorted() };
        // The model says nothing about weights, nor about types without rows of their own.
        let observed = history.events();
        let like =
            (!observed.is_empty()).then(|| observed[self.random.random_range(0..observed.len())]);
        let kind = if history.riskset().blocks() > 1 { kind } else { like.map_or(0, |it| it.kind) };
        let event = Event { dyad, kind, weight: like.map_or(1.0, |it| it.weight) };
        Some(Record {
            event,
            members: None,
            ending: ending_of(&history, dyad),
            start: 0.0,
            is_end: false,
            source: None,
        })
    }

    /// An event with the size, the type and the weight of an observed one, and with its sender unless
    /// one is given. `None` if that sender has nobody to choose.
    fn record_of_set(&mut self, sender: Option<u32>) -> Option<Record> {
        let (history, random) = (self.state.history.clone(), &mut self.random);
        let (like, size) = match history.events().len() {
            0 => {
                let sender = random.random_range(history.riskset().mode(Side::Sender));
                (Event { dyad: Dyad::new(sender, sender), kind: 0, weight: 1.0 }, 1)
            }
            count => {
                let at = random.random_range(0..count);
                (history.events()[at], history.members()[at].len())
            }
        };
        let (sender, size) =
            (sender.or(history.sender_of(&like)), *self.sizes.choose(random).unwrap_or(&size));
        let mut choice = self.state.choice_of_sets(sender, size).filter(|it| it.len() > 0)?;
        choice.size = size.min(choice.len());
        let members = Members::from(
            self.state.set_rates(choice).and_then(|mut it| it.draw_set(random)).ok()?,
        );
        let event = Event { dyad: first_dyad(sender, &members), ..like };
        Some(Record {
            event,
            members: Some(members),
            ending: event.dyad,
            start: 0.0,
            is_end: false,
            source: None,
        })
    }

    /// Each statistic's share of the predictor of the row that was drawn last, by its position.
    pub fn latest_terms(&mut self) -> Vec<(usize, f64)> {
        self.latest
            .iter()
            .flat_map(|&(block, dyad)| Vec::from_iter(self.state.terms(block, dyad)))
            .collect()
    }
}
