//! The rows of networks' tables and the modelled events, merged into one order of time.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{DyadChange, Weight, WeightChange};
use crate::data::{Dyad, Event, PastEvents};
use crate::effects::networks::Feed;

/// What has happened so far in one or two networks. They share their time points, so that equal
/// half-lives give them equal units.
#[derive(Debug, Clone)]
pub(super) struct MergedLog {
    pub readings: Vec<f64>,
    logs: Vec<NetworkLog>,
    /// The time points of the modelled events that have been taken, unless none are wanted.
    taken: Option<usize>,
}

#[derive(Debug, Clone)]
struct NetworkLog {
    feed: Arc<Feed>,
    /// The rows of its table that have been taken.
    taken: usize,
    starts: Vec<usize>,
    events: Vec<Event>,
    /// In a network of set values: the value of each tie, and the changes that are yet to be told.
    values: FxHashMap<(Dyad, u32), f64>,
    untold: Vec<(Event, f64)>,
}

impl MergedLog {
    /// With `has_all_points`, each time point of the history is one of the log.
    pub fn new(feeds: &[Arc<Feed>], has_all_points: bool) -> Self {
        let log = |feed: &Arc<Feed>| {
            let (events, values, untold) = Default::default();
            NetworkLog { feed: feed.clone(), taken: 0, starts: vec![0], events, values, untold }
        };
        let takes_events = has_all_points || feeds.iter().any(|feed| feed.takes_events);
        Self {
            readings: Vec::new(),
            logs: feeds.iter().map(log).collect(),
            taken: takes_events.then_some(0),
        }
    }

    pub fn of(&self, network: usize) -> PastEvents<'_> {
        let log = &self.logs[network];
        PastEvents {
            readings: &self.readings,
            starts: &log.starts,
            events: &log.events,
            members: &[],
        }
    }

    /// The reading of the next time point, if it counts at `date` and before `point` of the modelled events.
    pub fn next(&self, modelled: PastEvents, point: usize, date: f64) -> Option<f64> {
        let rows = self.logs.iter().filter_map(|log| log.feed.rows.get(log.taken));
        let of_events = self.taken.filter(|&it| it < point).map(|it| modelled.readings[it]);
        rows.filter(|row| row.from <= date).map(|row| row.reading).chain(of_events).reduce(f64::min)
    }

    /// Takes in that time point.
    pub fn push(&mut self, reading: f64, modelled: PastEvents, point: usize, date: f64) {
        let is_due = |&it: &usize| it < point && modelled.readings[it] == reading;
        let events =
            self.taken.filter(is_due).map(|it| modelled.starts[it]..modelled.starts[it + 1]);
        self.taken = self.taken.map(|it| it + usize::from(events.is_some()));
        for log in &mut self.logs {
            for at in events.clone().into_iter().flatten() {
                if let Some(event) = log.feed.of_modelled(modelled.events[at], at) {
                    modelled.dyads(at).for_each(|dyad| log.add(Event { dyad, ..event }, false));
                }
            }
            while let Some(row) = log.feed.rows.get(log.taken)
                && row.from <= date
                && row.reading == reading
            {
                log.add(row.event, log.feed.sets_values);
                log.taken += 1;
            }
            log.starts.push(log.events.len());
        }
        // Ranks that stand for readings end with the history, so a forecast may be past a row's.
        self.readings.push(self.readings.last().map_or(reading, |last| last.max(reading)));
    }

    /// In a network of set values, replaces `changes` by those of the ties of one type, or of all.
    pub fn set_values(&mut self, network: usize, kind: Option<u32>, changes: &mut Vec<DyadChange>) {
        let log = &mut self.logs[network];
        if !log.feed.sets_values {
            return;
        }
        changes.clear();
        for (event, old) in
            log.untold.drain(..).filter(|it| kind.is_none_or(|kind| kind == it.0.kind))
        {
            let weight = WeightChange { old: Weight::plain(old), new: Weight::plain(event.weight) };
            let dyads = event.dyad.orders(log.feed.is_mirrored);
            changes.extend(dyads.map(|dyad| DyadChange { dyad, weight, network }));
        }
    }
}

impl NetworkLog {
    fn add(&mut self, event: Event, is_set: bool) {
        self.events.push(event);
        if self.feed.sets_values {
            let kind = if self.feed.has_types { event.kind } else { 0 };
            let value = self.values.entry((event.dyad, kind)).or_default();
            let weight = if is_set { event.weight } else { *value + event.weight };
            self.untold.push((Event { weight, ..event }, std::mem::replace(value, weight)));
        }
    }
}
