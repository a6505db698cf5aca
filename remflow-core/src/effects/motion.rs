//! How an effect says that it moves between time points, so that waiting times are split for it.

use itertools::Itertools;

use super::context::Context;
use crate::design::Motion;
use crate::formula::{Family, Memory, Scaling, Transform};

/// A bound on what an expression passes to a function.
const ANY_COUNT: f64 = 1e12;

impl Context<'_> {
    /// `describe` fills in how. Only a likelihood in exact time reads that.
    fn moves(&self, reads_the_present: bool, describe: impl FnOnce(&mut Motion)) {
        let (mut motion, mut notes) = (Motion::default(), self.notes.borrow_mut());
        notes.read_the_present.extend(reads_the_present.then(|| self.call.label()));
        motion.terms.push(self.call.label());
        if self.is_integrated() {
            describe(&mut motion);
        }
        notes.motion.append(&motion);
    }

    /// Whether the likelihood integrates over the time between events.
    pub(super) fn is_integrated(&self) -> bool {
        self.history().is_continuous() && !self.is_ordinal()
    }

    pub(super) fn moves_as_recency(&self) {
        self.moves(true, |motion| motion.drift.has_recency = true);
        self.restarts_with_rows();
    }

    /// As any smooth function of an age.
    pub(super) fn moves_with_age(&self) {
        let scale = (self.history().median_gap() / 100.0).min(1.0);
        self.moves(true, |motion| motion.drift.scale_of_ages = Some(scale));
        self.restarts_with_rows();
    }

    /// As a smooth function of what already drifts, or as a product of such.
    pub(super) fn moves_nonlinearly(&self) {
        let drift = self.notes.borrow().motion.drift.clone();
        self.moves(false, |Motion { drift: own, .. }| {
            own.scale_of_ages = drift.has_recency.then_some(1.0);
            let Some(shortest) = drift.half_lives.iter().copied().reduce(f64::min) else { return };
            let longest = drift.half_lives.iter().copied().fold(0.0, f64::max);
            own.half_lives = vec![shortest / 2.0, 2.0 * longest];
            own.under_logs = drift.half_lives.iter().map(|&it| (it, ANY_COUNT)).collect();
        });
    }

    /// As the rows of its networks begin to count. A forecast has time points of its own.
    pub(super) fn moves_with_rows(&self) {
        let rows = self.feeds.iter().flat_map(|feed| &feed.rows);
        let rows =
            rows.filter(|row| row.from.is_finite() && (row.is_in_wait || self.is_forecast()));
        let cuts = Vec::from_iter(rows.map(|row| row.from));
        if !cuts.is_empty() {
            self.moves_at(cuts.into_iter());
        }
    }

    fn restarts_with_rows(&self) {
        let rows = self.feeds.iter().flat_map(|feed| &feed.rows);
        let rows = rows.filter(|row| row.is_in_wait || !row.from.is_finite() || self.is_forecast());
        self.moves(false, |motion| {
            motion.restarts.extend(rows.map(|row| row.from.max(row.reading)))
        });
    }

    /// At the readings at which rows of its table begin to hold.
    pub(super) fn moves_at(&self, readings: impl Iterator<Item = f64>) {
        self.moves(true, |motion| motion.cuts.extend(readings.filter(|it| it.is_finite())));
    }

    /// As events enter its memory, leave it or fade.
    pub(super) fn moves_with_memory(&self) {
        for (network, memory) in self.memories.iter().enumerate() {
            if !matches!(memory, Memory::Window(_) | Memory::Interval(..)) {
                continue;
            }
            let (feed, rounding) = (self.feeds.get(network), self.history().rounding());
            let ages = memory.bounds().into_iter().filter(|&age| age > 0.0 && age.is_finite());
            self.moves(true, |motion| {
                motion.ages.extend(ages.clone().filter(|_| feed.is_none_or(|it| it.takes_events)));
                let rows = feed.iter().flat_map(|it| &it.rows).map(|row| row.reading).dedup();
                motion.cuts.extend(
                    rows.cartesian_product(ages).map(|(then, age)| rounding.after(then + age)),
                );
            });
        }
        let Some(half_life) = self.fading_half_life() else { return };
        self.restarts_with_rows();
        self.moves(false, |Motion { drift, .. }| {
            drift.half_lives.push(half_life);
            match self.call.transform {
                Some(Transform::Sqrt) => drift.half_lives.push(2.0 * half_life),
                Some(Transform::Log1p) => {
                    drift.under_logs.push((half_life, self.most_weight(half_life)))
                }
                _ => {}
            }
        });
    }

    /// That with which its value falls between time points. Shares and standard scores of counts
    /// stand still, since all counts fall alike.
    pub(super) fn fading_half_life(&self) -> Option<f64> {
        let own = |network: usize| {
            if let Memory::Decay(it) = self.memories[network] { Some(it) } else { None }
        };
        // The rates of decay of the factors of a product add up.
        let half_life =
            self.factors().into_iter().filter_map(own).reduce(|a, b| a * b / (a + b))?;
        let call = self.call;
        let stands_still = match (call.scaling, call.transform) {
            (Scaling::Proportion, _) | (_, Some(Transform::Binary)) => true,
            (Scaling::Standardised, transform) if transform != Some(Transform::Log1p) => true,
            _ => call.is_of_ties() || call.effect.family != Family::Counts,
        };
        (!stands_still).then_some(half_life)
    }

    /// About the largest that a count can be: twice the most weight that is ever in memory.
    fn most_weight(&self, half_life: f64) -> f64 {
        if !self.feeds.is_empty() || self.call.multiplies() {
            let all: f64 = self.weights().map(f64::abs).sum();
            let least = if self.is_forecast() { 1e6 } else { f64::MIN_POSITIVE };
            return (4.0 * all.max(least)).powi(self.factors().len() as i32).clamp(least, f64::MAX);
        }
        let (history, mut weight, mut most) = (self.history(), 0.0, 0.0f64);
        for (point, now) in history.readings().iter().enumerate() {
            let age = now - history.readings()[point.saturating_sub(1)];
            let new: f64 = history.events_at(point).iter().map(|event| event.weight.abs()).sum();
            weight = weight * (-age / half_life).exp2() + new;
            most = most.max(weight);
        }
        // A simulation may go far beyond its history.
        2.0 * most.max(if self.is_forecast() { 1e6 } else { f64::MIN_POSITIVE })
    }
}
