//! The components of a guide: ways to draw a dyad that depend on the past alone, and whose
//! probabilities are cheap to find.
//!
//! A component is a way to draw a sender, with a way to draw a receiver for that sender. Most look
//! at a *window*: the latest 4, 32, 256 and so on of the events, or all of them.

use std::ops::Range;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rustc_hash::FxHashMap;

use crate::data::{Dyad, History, Side};

pub(super) const MOST_WINDOWS: usize = 8;
/// A path leads over one of the latest partners of each actor, of whom this many are kept.
const PARTNERS: usize = 16;
const NOBODY: u32 = u32::MAX;
/// A rate may grow so fast with a dyad's events that the few dyads with most hold all of it. So a
/// draw may be among the dyads with at least one of these numbers of events, or their reverses.
const LEVELS: [u32; 8] = [2, 3, 4, 6, 9, 15, 30, 90];

/// A count of events for each side and window.
type Counts = [[u32; MOST_WINDOWS]; 2];

/// The number of latest events in each of `count` windows.
fn window_lengths(count: usize) -> Vec<usize> {
    (0..count).map(|at| if at + 1 < count { 4 << (3 * at) } else { usize::MAX }).collect()
}

/// The number of windows that differ in a history of this many events.
pub(super) fn windows_for(events: usize) -> usize {
    1 + window_lengths(MOST_WINDOWS).into_iter().filter(|&length| length < events / 2).count()
}

/// The ways to draw a sender: anyone, or else one end of an event in a window.
pub(super) const fn sender_ways(windows: usize) -> usize {
    1 + 2 * windows
}

/// The ways to draw a receiver: as a sender is drawn; or else the partner in one of the sender's
/// own events in a window; or else by [`LEVELS`]; or else, last, a partner's partner.
pub(super) const fn receiver_ways(windows: usize) -> usize {
    ways_by_level(windows).end + 1
}

/// These ways draw the sender too. They go with the first of the [`sender_ways`].
pub(super) const fn ways_by_level(windows: usize) -> Range<usize> {
    1 + 4 * windows..1 + 4 * windows + 2 * LEVELS.len()
}

/// All events of a history, by actor and by pair. Threads share it.
pub(super) struct PastIndex {
    history: History,
    /// For each side and actor, the partner in each of its events.
    partners: [Vec<Vec<u32>>; 2],
    /// The number of each sorted dyad that has an event, and that of each event's dyad.
    pairs: FxHashMap<Dyad, u32>,
    of_events: Vec<u32>,
}

impl PastIndex {
    pub fn new(history: &History) -> Self {
        let mut partners = [(); 2].map(|()| vec![Vec::new(); history.actors().len()]);
        let (mut pairs, mut of_events) = (FxHashMap::default(), Vec::new());
        for dyad in history.events().iter().map(|event| event.dyad) {
            partners[0][dyad.sender as usize].push(dyad.receiver);
            partners[1][dyad.receiver as usize].push(dyad.sender);
            let next = pairs.len() as u32;
            of_events.push(*pairs.entry(dyad.sorted()).or_insert(next));
        }
        Self { history: history.clone(), partners, pairs, of_events }
    }
}

/// One thread's view of the events before a time point.
pub(super) struct Guide<'a> {
    index: &'a PastIndex,
    lengths: Vec<usize>,
    modes: [Range<u32>; 2],
    /// The number of past events, and the reciprocal of that in each window.
    pub past: usize,
    shares: [f64; MOST_WINDOWS],
    of_actors: Vec<Counts>,
    /// The side of a pair is that of its smaller id.
    of_pairs: Vec<Counts>,
    /// The dyads that have reached each of the [`LEVELS`].
    by_level: [Vec<Dyad>; LEVELS.len()],
    /// Each actor's partners in either direction, the latest first. It is empty if no path is drawn.
    latest: Vec<[u32; PARTNERS]>,
}

impl<'a> Guide<'a> {
    pub fn new(index: &'a PastIndex, windows: usize, has_paths: bool) -> Self {
        let actors = index.partners[0].len();
        Self {
            index,
            lengths: window_lengths(windows),
            modes: Side::BOTH.map(|side| index.history.riskset().mode(side)),
            past: 0,
            shares: [0.0; MOST_WINDOWS],
            of_actors: vec![Counts::default(); actors],
            of_pairs: vec![Counts::default(); index.pairs.len()],
            by_level: Default::default(),
            latest: vec![[NOBODY; PARTNERS]; if has_paths { actors } else { 0 }],
        }
    }

    /// Moves forward to just before a time point.
    pub fn seek(&mut self, point: usize) {
        let history = &self.index.history;
        let past = if point < history.time_points() {
            history.event_range(point).start
        } else {
            history.events().len()
        };
        for event in self.past..past {
            for window in 0..self.lengths.len() {
                self.count(event, window, 1);
                event.checked_sub(self.lengths[window]).inspect(|&old| self.count(old, window, -1));
            }
            let dyad = history.events()[event].dyad;
            let counts = &self.of_pairs[self.index.of_events[event] as usize]
                [usize::from(dyad.sender > dyad.receiver)];
            if let Ok(level) = LEVELS.binary_search(&counts[self.lengths.len() - 1]) {
                self.by_level[level].push(dyad);
            }
            for side in Side::BOTH {
                let Dyad { sender: actor, receiver: partner } = side.first(dyad);
                if let Some(latest) = self.latest.get_mut(actor as usize) {
                    let place = latest.iter().position(|&it| it == partner).unwrap_or(PARTNERS - 1);
                    latest.copy_within(..place, 1);
                    latest[0] = partner;
                }
            }
        }
        self.past = past;
        for (share, &length) in self.shares.iter_mut().zip(&self.lengths) {
            *share = 1.0 / length.min(past).max(1) as f64;
        }
    }

    #[inline]
    fn count(&mut self, event: usize, window: usize, change: i32) {
        let Dyad { sender, receiver } = self.index.history.events()[event].dyad;
        let add = |count: &mut u32| *count = count.wrapping_add_signed(change);
        add(&mut self.of_actors[sender as usize][0][window]);
        add(&mut self.of_actors[receiver as usize][1][window]);
        add(&mut self.of_pairs[self.index.of_events[event] as usize]
            [usize::from(sender > receiver)][window]);
    }

    /// Draws an actor for a side in one of the [`sender_ways`]. It fails if there is no event.
    pub fn draw_actor(&self, side: Side, way: usize, random: &mut ChaCha8Rng) -> Option<u32> {
        let Some(way) = way.checked_sub(1) else {
            return Some(random.random_range(self.modes[side as usize].clone()));
        };
        let event = draw_latest(self.past, self.lengths[way / 2], random)?;
        Some(Side::BOTH[way % 2].actor(self.index.history.events()[event].dyad))
    }

    /// Draws a dyad in one of the [`ways_by_level`], counted from the first.
    pub fn draw_by_level(&self, way: usize, random: &mut ChaCha8Rng) -> Option<Dyad> {
        let dyads = &self.by_level[way / 2];
        Some(Side::BOTH[way % 2].first(dyads[draw_latest(dyads.len(), usize::MAX, random)?]))
    }

    /// Draws a receiver in one of the [`receiver_ways`]. It fails if the sender has no such partner.
    pub fn draw_receiver(&self, sender: u32, way: usize, random: &mut ChaCha8Rng) -> Option<u32> {
        let windows = self.lengths.len();
        let Some(way) = way.checked_sub(sender_ways(windows)) else {
            return self.draw_actor(Side::Receiver, way, random);
        };
        if way < 2 * windows {
            let counts = &self.of_actors[sender as usize][way % 2];
            let event =
                draw_latest(counts[windows - 1] as usize, counts[way / 2] as usize, random)?;
            return Some(self.index.partners[way % 2][sender as usize][event]);
        }
        let mut next = |actor: u32| {
            let partners = self.latest_partners(actor);
            draw_latest(partners.len(), PARTNERS, random).map(|at| partners[at])
        };
        next(sender).and_then(next)
    }

    #[inline]
    fn latest_partners(&self, actor: u32) -> &[u32] {
        self.latest
            .get(actor as usize)
            .map_or(&[], |all| &all[..all.iter().filter(|&&it| it != NOBODY).count()])
    }

    /// Writes the probability of an actor under each of the [`sender_ways`].
    #[inline]
    pub fn of_actor(&self, side: Side, actor: u32, out: &mut [f64]) {
        let (counts, mode) = (&self.of_actors[actor as usize], &self.modes[side as usize]);
        out[0] = f64::from(mode.contains(&actor)) / mode.len() as f64;
        for (window, out) in
            out[1..].as_chunks_mut::<2>().0.iter_mut().enumerate().take(self.lengths.len())
        {
            *out = [0, 1].map(|end| f64::from(counts[end][window]) * self.shares[window]);
        }
    }

    /// Writes the probability of a dyad's receiver under each of the [`receiver_ways`].
    #[inline]
    pub fn of_receiver(&self, dyad: Dyad, out: &mut [f64]) {
        let (of_any, own) = out.split_at_mut(sender_ways(self.lengths.len()));
        self.of_actor(Side::Receiver, dyad.receiver, of_any);
        own.fill(0.0);
        let (own, [of_paths]) = own.as_chunks_mut::<2>() else {
            unreachable!("the last way is the path")
        };
        if let Some(&pair) = self.index.pairs.get(&dyad.sorted()) {
            let (counts, totals) =
                (&self.of_pairs[pair as usize], &self.of_actors[dyad.sender as usize]);
            let side = usize::from(dyad.sender > dyad.receiver);
            let (own, by_level) = own.split_at_mut(self.lengths.len());
            for (out, level, dyads) in itertools::izip!(by_level, LEVELS, &self.by_level) {
                let has_reached =
                    [0, 1].map(|end| counts[side ^ end][self.lengths.len() - 1] >= level);
                if has_reached == [false; 2] {
                    break;
                }
                *out = has_reached
                    .map(|it| f64::from(it) * self.modes[0].len() as f64 / dyads.len() as f64);
            }
            for (window, out) in own.iter_mut().enumerate() {
                *out = [0, 1].map(|end| {
                    f64::from(counts[side ^ end][window]) / f64::from(totals[end][window].max(1))
                });
            }
        }
        let middles = self.latest_partners(dyad.sender);
        for &middle in middles {
            if self.latest[middle as usize]
                .iter()
                .fold(false, |any, &it| any | (it == dyad.receiver))
            {
                *of_paths += 1.0 / (middles.len() * self.latest_partners(middle).len()) as f64;
            }
        }
    }
}

/// One of the last `latest` numbers below `count`.
#[inline]
fn draw_latest(count: usize, latest: usize, random: &mut ChaCha8Rng) -> Option<usize> {
    let latest = latest.min(count) as u32;
    (latest > 0).then(|| count - 1 - random.random_range(0..latest) as usize)
}
