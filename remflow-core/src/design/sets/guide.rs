//! Draws sets that resemble past events. A uniform set of several actors is nearly always absurd, and
//! says little about the coefficients.
//!
//! The guide reads the past alone. A draw takes time for the size of the set, whatever the number of actors.

use std::f64::consts::LN_2;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, index};
use rustc_hash::FxHashMap;
use statrs::function::factorial::ln_factorial;

use super::choice::{Choice, Proposal};
use super::co_receivers::CoReceivers;
use crate::data::Members;

// The share of the draws that each rule makes. The rest are uniform.
/// Members as [`Guide::draw_actor`] gives them.
const POPULAR: f64 = 0.1;
/// A past event with the same sender and size.
const REPEAT: f64 = 0.1;
/// Partners of the anchor, who is the sender or else a first member.
const PARTNERS: f64 = 0.35;
/// Most of one of the anchor's events, filled up with partners.
const TEMPLATE: f64 = 0.3;
const UNIFORM: f64 = 1.0 - POPULAR - REPEAT - PARTNERS - TEMPLATE;

/// Before all those, this share of a sender's draws are [`CoReceivers`].
const CO_RECEIVERS: f64 = 0.2;

/// The share of the partners who are drawn from all actors.
const STRANGERS: f64 = 0.25;

/// How many of its latest events a sender offers, and how many a member. Each member may have been
/// the anchor, so the probability of a set reads the events of all.
const OF_SENDER: usize = 256;
const OF_MEMBER: usize = 16;
/// Larger sets without a sender are drawn without an anchor.
const MOST_ANCHORS: usize = 64;

/// A list is searched if it is this many times as long as the other.
const LONG: usize = 8;

/// The past events of one sender and size.
#[derive(Default)]
pub(crate) struct Alike {
    events: Vec<Members>,
    /// For each set, its number of events, and the time point after the latest.
    pub sets: FxHashMap<Members, [usize; 2]>,
}

pub(crate) struct Guide {
    /// The sorted actors of one event after another, and where each event begins.
    actors: Vec<u32>,
    starts: Vec<usize>,
    events_of: Vec<Vec<u32>>,
    /// The members of all events, and how often each actor is among them.
    members: Vec<u32>,
    counts: Vec<u32>,
    alike: FxHashMap<(Option<u32>, usize), Alike>,
    co_receivers: CoReceivers,
    /// The weight of an anchor's latest 0, 1, 2, ... events together.
    recency: Vec<f64>,
    /// Up to the size of the largest event.
    ln_factorials: Vec<f64>,
}

impl Guide {
    /// Until it is told of an event, all its draws are uniform.
    pub fn new(actors: usize) -> Self {
        Self {
            actors: Vec::new(),
            starts: vec![0],
            events_of: vec![Vec::new(); actors],
            members: Vec::new(),
            counts: vec![0; actors],
            alike: FxHashMap::default(),
            co_receivers: CoReceivers::default(),
            recency: (0..=OF_SENDER).map(|latest| (latest as f64 / 4.0).ln_1p()).collect(),
            ln_factorials: Vec::new(),
        }
    }

    /// The number of events that it has been told of.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn add(&mut self, sender: Option<u32>, members: &Members, point: usize) {
        let (event, start) = (self.len() as u32, self.actors.len());
        self.actors.extend(itertools::merge(members.iter().copied(), sender));
        self.starts.push(self.actors.len());
        self.actors[start..].iter().for_each(|&it| self.events_of[it as usize].push(event));
        self.members.extend_from_slice(members);
        members.iter().for_each(|&it| self.counts[it as usize] += 1);
        if sender.is_some() {
            self.co_receivers.add(members);
        }
        let alike = self.alike.entry((sender, members.len())).or_default();
        alike.events.push(members.clone());
        let set = alike.sets.entry(members.clone()).or_default();
        *set = [set[0] + 1, point + 1];
        let known = self.ln_factorials.len() as u64;
        self.ln_factorials.extend((known..=members.len() as u64).map(ln_factorial));
    }

    pub fn alike(&self, choice: &Choice) -> Option<&Alike> {
        self.alike.get(&(choice.sender, choice.size))
    }

    fn ln_factorial(&self, count: usize) -> f64 {
        self.ln_factorials.get(count).copied().unwrap_or_else(|| ln_factorial(count as u64))
    }

    fn event(&self, event: u32) -> &[u32] {
        &self.actors[self.starts[event as usize]..self.starts[event as usize + 1]]
    }

    /// The events that an anchor offers, the latest last.
    fn offered(&self, choice: &Choice, anchor: u32) -> &[u32] {
        let most = if choice.sender.is_some() { OF_SENDER } else { OF_MEMBER };
        let all = &self.events_of[anchor as usize];
        &all[all.len().saturating_sub(most)..]
    }

    /// Any candidate, or as often as it has been a member.
    fn draw_actor(&self, choice: &Choice, random: &mut ChaCha8Rng) -> Option<u32> {
        match random.random() {
            true => self.members.choose(random).copied(),
            false => Some(choice.candidate(random.random_range(0..choice.len()))),
        }
    }

    fn of_actor(&self, choice: &Choice, actor: u32) -> f64 {
        0.5 * (f64::from(self.counts[actor as usize]) / self.members.len() as f64
            + 1.0 / choice.len() as f64)
    }

    fn draw_event(&self, offered: &[u32], random: &mut ChaCha8Rng) -> &[u32] {
        let bound = random.random::<f64>() * self.recency[offered.len()];
        let later = self.recency[1..offered.len()].partition_point(|&it| it <= bound);
        self.event(offered[offered.len() - 1 - later])
    }

    fn draw_anchored(
        &self,
        choice: &Choice,
        has_template: bool,
        random: &mut ChaCha8Rng,
        out: &mut Vec<u32>,
    ) -> Option<()> {
        if choice.sender.is_none() {
            out.push(self.draw_actor(choice, random).filter(|_| choice.size <= MOST_ANCHORS)?);
        }
        let anchor = choice.sender.unwrap_or_else(|| out[0]);
        let offered = Some(self.offered(choice, anchor)).filter(|it| !it.is_empty())?;
        let other = |actors: &[u32], at: usize| actors[at + usize::from(actors[at] >= anchor)];
        let template = if has_template { self.draw_event(offered, random) } else { &[] };
        if has_template {
            let most = (template.len() - 1).min(choice.size - out.len());
            let left_out = random.random::<u64>().trailing_zeros() as usize;
            let kept = most.checked_sub(left_out).filter(|&it| it > 0)?;
            let kept = index::sample(random, template.len() - 1, kept);
            out.extend(kept.into_iter().map(|at| other(template, at)));
        }
        while out.len() < choice.size {
            let partner = match random.random_bool(STRANGERS) {
                true => self.draw_actor(choice, random)?,
                false => {
                    let actors =
                        Some(self.draw_event(offered, random)).filter(|it| it.len() > 1)?;
                    other(actors, random.random_range(0..actors.len() - 1))
                }
            };
            out.push(template.binary_search(&partner).is_err().then_some(partner)?);
        }
        Some(())
    }

    /// Adds the log probability of each way in which `members` can be drawn around `anchor`, given that.
    fn add_anchored(&self, choice: &Choice, anchor: u32, members: &[u32], ways: &mut Vec<f64>) {
        let offered = self.offered(choice, anchor);
        if offered.is_empty() {
            return;
        }
        let mut logs =
            Vec::from_iter(members.iter().map(|&it| STRANGERS * self.of_actor(choice, it)));
        let chance = |later: usize| {
            (self.recency[later + 1] - self.recency[later]) / self.recency[offered.len()]
        };
        // Each offered event, by the number of later ones and its size, with a member that it has.
        let mut hits = Vec::new();
        for (at, &member) in members.iter().enumerate().filter(|it| *it.1 != anchor) {
            for_each_shared(offered, &self.events_of[member as usize], |place| {
                let (later, size) =
                    (offered.len() - 1 - place, self.event(offered[place]).len() - 1);
                logs[at] += (1.0 - STRANGERS) * chance(later) / size as f64;
                hits.push((later, size, at));
            });
        }
        hits.sort_unstable();
        logs.iter_mut()
            .zip(members)
            .for_each(|(log, &it)| *log = if it == anchor { 0.0 } else { log.ln() });
        let (wanted, all) =
            (members.len() - usize::from(choice.sender.is_none()), logs.iter().sum::<f64>());
        ways.push(PARTNERS.ln() + self.ln_factorial(wanted) + all);
        for own in hits.chunk_by(|a, b| a.0 == b.0) {
            let ((later, size, _), kept) = (own[0], own.len());
            let of_count = -LN_2 * (size.min(wanted) - kept + 1) as f64;
            let of_kept =
                self.ln_factorial(kept) + self.ln_factorial(size - kept) - self.ln_factorial(size);
            let of_rest = self.ln_factorial(wanted - kept) + all
                - own.iter().map(|it| logs[it.2]).sum::<f64>();
            ways.push((TEMPLATE * chance(later)).ln() + of_count + of_kept + of_rest);
        }
    }
}

/// Calls `visit` with the position in `recent` of each event that both rising lists have.
#[inline]
fn for_each_shared(recent: &[u32], all: &[u32], mut visit: impl FnMut(usize)) {
    let mut left = recent.len();
    // A far busier actor's events are searched, and not passed one by one.
    if all.len().checked_sub(LONG * recent.len()).is_some_and(|at| all[at] > recent[0]) {
        return (0..left).filter(|&at| all.binary_search(&recent[at]).is_ok()).for_each(visit);
    }
    for &event in all.iter().rev().take_while(|&&it| it >= recent[0]) {
        left -= recent[..left].iter().rev().take_while(|&&it| it > event).count();
        if recent[left - 1] == event {
            visit(left - 1);
        }
    }
}

impl Proposal for Guide {
    fn draw(&self, choice: &Choice, random: &mut ChaCha8Rng, out: &mut Vec<u32>) -> Option<()> {
        if self.co_receivers.can_draw(choice.size) && random.random_bool(CO_RECEIVERS) {
            return self.co_receivers.draw(choice.size, random, out);
        }
        let mut uniform = if self.len() == 0 { 1.0 } else { random.random::<f64>() };
        let mut takes = |share: f64| {
            uniform -= share;
            uniform < 0.0
        };
        if takes(POPULAR) {
            for _ in 0..choice.size {
                out.push(self.draw_actor(choice, random)?);
            }
        } else if takes(REPEAT) {
            out.extend_from_slice(self.alike(choice)?.events.choose(random)?);
        } else if takes(PARTNERS) {
            self.draw_anchored(choice, false, random, out)?;
        } else if takes(TEMPLATE) {
            self.draw_anchored(choice, true, random, out)?;
        } else {
            let positions = index::sample(random, choice.len(), choice.size);
            out.extend(positions.into_iter().map(|it| choice.candidate(it)));
        }
        Some(())
    }

    fn log_probability(&self, choice: &Choice, members: &[u32]) -> f64 {
        if self.len() == 0 {
            return -choice.log_count();
        }
        let of_actor = |actor: u32| self.of_actor(choice, actor).ln();
        let popular =
            self.ln_factorial(members.len()) + members.iter().map(|&it| of_actor(it)).sum::<f64>();
        let mut ways = vec![UNIFORM.ln() - choice.log_count(), POPULAR.ln() + popular];
        if let Some(alike) = self.alike(choice) {
            let share =
                |set: &[usize; 2]| (REPEAT * set[0] as f64 / alike.events.len() as f64).ln();
            ways.extend(alike.sets.get(members).map(share));
        }
        match choice.sender {
            Some(sender) => self.add_anchored(choice, sender, members, &mut ways),
            None if members.len() > MOST_ANCHORS => {}
            None => {
                for &anchor in members {
                    let (first, log) = (ways.len(), of_actor(anchor));
                    self.add_anchored(choice, anchor, members, &mut ways);
                    ways[first..].iter_mut().for_each(|way| *way += log);
                }
            }
        }
        if self.co_receivers.can_draw(choice.size) {
            ways.iter_mut().for_each(|way| *way += (1.0 - CO_RECEIVERS).ln());
            ways.push((CO_RECEIVERS * self.co_receivers.probability(members)).ln());
        }
        let top = ways.iter().copied().fold(f64::MIN, f64::max);
        top + ways.iter().map(|way| (way - top).exp()).sum::<f64>().ln()
    }
}

#[cfg(test)]
mod tests {
    use super::super::choice::WeightedSets;
    use super::*;
    use crate::support::random_stream;

    #[test]
    fn each_set_is_drawn_as_often_as_its_probability_says() {
        const DRAWS: usize = 200_000;
        let past: [&[u32]; 7] =
            [&[1, 2], &[3], &[1, 2, 4, 5], &[2, 4, 6], &[1, 2], &[0, 3, 5], &[1, 2, 4]];
        for (is_directed, size) in itertools::iproduct!([true, false], 1..=4) {
            let (mut guide, random) = (Guide::new(8), &mut random_stream(1, size));
            for (point, members) in past.into_iter().enumerate() {
                let sender = is_directed.then_some(if members[0] == 0 { 7 } else { 0 });
                guide.add(sender, &members.into(), point);
            }
            // Actor 6 has left.
            let choice = Choice::new(is_directed.then_some(0), size, [0, 1, 2, 3, 4, 5, 7].into());
            let mut counts = FxHashMap::<Vec<u32>, f64>::default();
            for _ in 0..DRAWS {
                let mut set = Vec::new();
                if guide.draw(&choice, random, &mut set).is_some() {
                    set.sort_unstable();
                    *counts.entry(set).or_default() += 1.0;
                }
            }
            for set in WeightedSets::listed(&choice).iter() {
                let expected = DRAWS as f64 * guide.log_probability(&choice, set).exp();
                let found = counts.get(set).copied().unwrap_or(0.0);
                assert!(
                    (found - expected).abs() < 4.5 * expected.sqrt(),
                    "{set:?}: {found}, not {expected}"
                );
            }
        }
    }
}
