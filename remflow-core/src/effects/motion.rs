//! How an effect says that it moves between time points, so that waiting times are split for it.

use super::context::Context;
use crate::design::Motion;
use crate::formula::{Family, Memory, Scaling, Transform};

impl Context<'_> {
    /// `describe` fills in how. Only a likelihood in exact time reads that.
    fn moves(&self, reads_the_present: bool, describe: impl FnOnce(&mut Motion)) {
        let (mut motion, mut notes) = (Motion::default(), self.notes.borrow_mut());
        notes.read_the_present.extend(reads_the_present.then(|| self.call.label()));
        motion.terms.push(self.call.label());
        if self.history().is_continuous() && !self.is_ordinal() {
            describe(&mut motion);
        }
        notes.motion.append(&motion);
    }

    pub(super) fn moves_with_age(&self) {
        self.moves(true, |motion| motion.drift.has_recency = true);
    }

    /// At the readings at which rows of its table begin to hold.
    pub(super) fn moves_at(&self, readings: impl Iterator<Item = f64>) {
        self.moves(true, |motion| motion.cuts.extend(readings.filter(|it| it.is_finite())));
    }

    /// As events enter its memory, leave it or fade.
    pub(super) fn moves_with_memory(&self) {
        if matches!(self.memory, Memory::Window(_) | Memory::Interval(..)) {
            let ages = self.memory.bounds().into_iter().filter(|&age| age > 0.0);
            self.moves(true, |motion| motion.ages.extend(ages));
        }
        let Some(half_life) = self.fading_half_life() else { return };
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
        let (call, Memory::Decay(half_life)) = (self.call, self.memory) else { return None };
        let stands_still = match (call.scaling, call.transform) {
            (Scaling::Proportion, _) | (_, Some(Transform::Binary)) => true,
            (Scaling::Standardised, transform) if transform != Some(Transform::Log1p) => true,
            _ => call.flag("unique") || call.effect.family != Family::Counts,
        };
        (!stands_still).then_some(half_life)
    }

    /// About the largest that a count can be: twice the most weight that is ever in memory.
    fn most_weight(&self, half_life: f64) -> f64 {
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
