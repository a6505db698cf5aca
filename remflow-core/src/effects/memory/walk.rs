//! What an effect is told: the past of the modelled events, or of the networks that it names.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::merged::MergedLog;
use super::{Expansion, Past, Tally, TimePointUpdate, Weight, WeightChange};
use crate::data::{Dyad, History, Moment, PastEvents, When};
use crate::effects::networks::Feed;
use crate::formula::Memory;

#[derive(Debug, Clone)]
pub(crate) struct Walk {
    /// One for each network.
    pasts: Vec<Past>,
    /// `None` if the only network is the modelled events as they are.
    merged: Option<MergedLog>,
    /// For each network, the weight of each tie, if the effect sees only whether that is positive.
    ties: Vec<FxHashMap<Dyad, Tally>>,
    /// The network of each weight that the effect multiplies.
    factors: Vec<usize>,
}

impl Walk {
    /// There is a memory for each of `feeds`, or else one for the modelled events.
    pub(in crate::effects) fn new(
        history: &History,
        feeds: &[Arc<Feed>],
        memories: &[Memory],
        kind: Option<u32>,
    ) -> Self {
        let past = |(at, &memory): (usize, &Memory)| {
            let is_mirrored = feeds.get(at).map_or(!history.is_directed(), |it| it.is_mirrored);
            Past::new(history, memory, kind, is_mirrored)
        };
        Self {
            pasts: memories.iter().enumerate().map(past).collect(),
            // remverse's convention ages all weights to the previous time point.
            merged: (!feeds.is_empty()).then(|| MergedLog::new(feeds, !history.is_continuous())),
            ties: Vec::new(),
            factors: vec![0],
        }
    }

    pub fn expanding(mut self, expansion: Expansion) -> Self {
        self.pasts[0].told.expansion = expansion;
        self
    }

    /// A tie then weighs 1 while its sum is positive, and else 0.
    pub fn of_ties(self) -> Self {
        Self { ties: vec![FxHashMap::default(); self.pasts.len()], factors: Vec::new(), ..self }
    }

    /// The unit is then that of a product of weights from these networks.
    pub fn multiplying(self, factors: Vec<usize>) -> Self {
        Self { factors, ..self }
    }

    /// The next reading at which something enters or leaves memory, of the time points so far.
    pub fn next_change(&self, readings: &[f64]) -> f64 {
        let readings = self.merged.as_ref().map_or(readings, |log| &log.readings);
        self.pasts.iter().map(|past| past.next_change(readings)).fold(f64::INFINITY, f64::min)
    }

    /// Counts ages up to another reading of the same piece of a wait. Nothing else changes.
    pub fn drift(&mut self, now: f64) -> &TimePointUpdate {
        self.pasts.iter_mut().for_each(|past| past.drift(now));
        self.with_unit()
    }

    /// Moves on to `point` of the modelled events, which is this time point or the next. `visit`
    /// sees each time point of a network on the way, and its result for `when` is returned.
    #[inline]
    pub fn advance<T>(
        &mut self,
        log: PastEvents,
        point: usize,
        when: When,
        mut visit: impl FnMut(&TimePointUpdate) -> T,
    ) -> T {
        let Some(mut merged) = self.merged.take() else {
            self.pasts[0].advance(log, point, when);
            return visit(self.joined());
        };
        while let Some(reading) = merged.next(log, point, when.state.date) {
            if self.pasts[0].update.point < merged.readings.len() {
                visit(self.advance_in(&mut merged, When::at(Moment { reading, ..when.state })));
            }
            merged.push(reading, log, point, when.state.date);
        }
        let result = visit(self.advance_in(&mut merged, when));
        self.merged = Some(merged);
        result
    }

    fn advance_in(&mut self, merged: &mut MergedLog, when: When) -> &TimePointUpdate {
        for (network, past) in self.pasts.iter_mut().enumerate() {
            past.advance(merged.of(network), merged.readings.len(), when);
            merged.set_values(network, past.told.kind, &mut past.update.changes);
        }
        self.joined()
    }

    /// The update of the first network, with the changes of the second.
    fn joined(&mut self) -> &TimePointUpdate {
        if let [first, second] = &mut self.pasts[..] {
            second.update.changes.iter_mut().for_each(|change| change.network = 1);
            first.update.changes.append(&mut second.update.changes);
        }
        if !self.ties.is_empty() {
            self.pasts[0].update.changes.retain_mut(|change| {
                let sum =
                    self.ties[change.network].entry(change.dyad).or_default().apply(change.weight);
                let [old, new] =
                    [sum.old, sum.new].map(|it| Weight::plain(f64::from(it.value > 0.0)));
                change.weight = WeightChange { old, new };
                old != new
            });
        }
        self.with_unit()
    }

    fn with_unit(&mut self) -> &TimePointUpdate {
        let units = self.factors.iter().map(|&network| self.pasts[network].update.unit);
        self.pasts[0].update.unit = units.fold(Weight::plain(1.0), Weight::times);
        &self.pasts[0].update
    }
}
