//! Draws the next start or end from a state.

use std::sync::Arc;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand_distr::Exp1;

use super::model::LiveModel;
use super::proposal::Proposal;
use super::stream::{Record, ending_of};
use crate::data::{Dyad, Event, Members, Side, When, first_dyad};
use crate::design::Part;
use crate::sums::{log_sum, pick, pick_by_weight};

/// After this many rejections in a row, the rates are summed exactly.
const MOST_REJECTIONS: usize = 64;

/// After this many more, the senders at risk have nobody to choose.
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
    proposals: Vec<Proposal>,
    /// The block and the dyad of the latest draw, for each part.
    latest: Vec<(usize, Dyad)>,
    logs: Vec<f64>,
    /// The sizes that sets are drawn from, in place of the observed ones.
    sizes: Arc<[usize]>,
}

impl Sampler {
    pub fn new(state: LiveModel, sizes: Arc<[usize]>, random: ChaCha8Rng) -> Self {
        let proposals = state
            .blocks
            .iter()
            .filter(|it| it.part != Part::Receiver)
            .map(|_| Proposal::default())
            .collect();
        Self { state, random, proposals, latest: Vec::new(), logs: Vec::new(), sizes }
    }

    /// As [`LiveModel::open`].
    pub fn open(&mut self, when: When) {
        self.state.open(when, false);
        self.proposals
            .iter_mut()
            .zip(&self.state.blocks)
            .for_each(|(proposal, own)| proposal.update(&own.expression, &self.state.values));
    }

    /// Rejected proposals use up time too, which makes the waiting time that of the true rates.
    /// `choice_at` says when a sender chooses after a wait, unless that is as the state stands.
    pub fn draw(&mut self, horizon: f64, choice_at: impl Fn(f64) -> Option<When>) -> Draw {
        if self.state.blocks.is_empty() {
            let record = (0..MOST_IDLE_SENDERS).find_map(|_| self.record_of_set(None));
            return record.map_or(Draw::Nothing, |record| Draw::Record {
                record,
                wait: 0.0,
                mean_wait: 0.0,
            });
        }
        let is_ordinal = self.state.history.is_ordinal();
        let mut weights = Vec::from_iter(
            self.proposals
                .iter()
                .zip(&self.state.blocks)
                .map(|(proposal, it)| proposal.log_bound(&it.expression)),
        );
        let is_in_range = weights.iter().all(|&log| log < f64::INFINITY);
        let (log_bound, mut wait) = (log_sum(&mut weights), 0.0);
        let total: f64 = weights.iter().sum();
        // Proposals know nothing of how a coordination model joins two choices.
        let has_proposals =
            is_in_range && total > 0.0 && !self.state.history.is_of_mutual_choices();
        let tries = if has_proposals { MOST_REJECTIONS } else { 0 };
        for attempt in 0..tries + MOST_IDLE_SENDERS {
            let (state, random) = (&mut self.state, &mut self.random);
            let (log_rate, key) = if attempt < tries {
                let block = pick_by_weight(weights.iter().copied(), random.random::<f64>() * total)
                    .unwrap_or(0);
                (
                    log_bound,
                    self.proposals[block]
                        .draw(&state.blocks[block].expression, &state.values, random)
                        .map(|dyad| (block, dyad)),
                )
            } else {
                match state.rates(0..self.proposals.len(), None) {
                    Ok(rates) if let Some(total) = rates.log_total() => {
                        (total, Some(rates.draw(random.random())))
                    }
                    Ok(_) => return Draw::Nothing,
                    Err(_) => return Draw::OutOfRange,
                }
            };
            let mean_wait = if is_ordinal { 0.0 } else { (-log_rate).exp() };
            wait += mean_wait * random.sample::<f64, _>(Exp1);
            if wait > horizon || !wait.is_finite() {
                return Draw::Nothing;
            }
            if let Some(when) = key.and(self.has_choices().then(|| choice_at(wait)).flatten()) {
                self.open(when);
            }
            if let Some(record) = key.and_then(|key| self.record_at(key)) {
                return Draw::Record { record, wait, mean_wait };
            }
        }
        Draw::Nothing
    }

    pub fn has_choices(&self) -> bool {
        self.proposals.len() < self.state.blocks.len() || self.state.sets.is_some()
    }

    /// `None` if the row is a sender with nobody to choose.
    pub fn record_at(&mut self, (block, mut dyad): (usize, Dyad)) -> Option<Record> {
        self.latest = vec![(block, dyad)];
        let (own, history) = (&self.state.blocks[block], self.state.history.clone());
        let kind = own.kind;
        if let Some(active) = self.state.active.as_ref().filter(|_| own.is_end) {
            let events = active.of_row(kind, dyad);
            return Some(Record {
                is_end: true,
                ..events[self.random.random_range(0..events.len())].clone()
            });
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
