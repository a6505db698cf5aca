//! How an effect records its values: it gives a rule, which is told each update of its past.

use std::sync::Arc;

use super::context::{Context, Kept};
use super::memory::{CountState, Counts, DyadChange, Tally, TimePointUpdate, Weight};
use super::notes::LiveEffect;
use super::recordings::{OfEffect, Recording, Source};
use crate::data::{Model, Side};
use crate::design::{
    ActorKeys, DyadKeys, Expr, Keys, Leaf, Node, Part, PerActor, Recorder, RiskSets,
};
use crate::formula::{Scaling, Transform};
use crate::support::{Result, limits};

/// Standardising cancels a common factor, so one that would underflow is raised to this. At
/// this size `log1p` is still linear.
const SMALLEST_STANDARDISED_FACTOR: f64 = 1e-77;

/// What a change and a key of a track take, in the track and in all that is built from it.
const BYTES_PER_CHANGE: usize = 32;
const BYTES_PER_KEY: usize = 96;

/// How an effect shares its recordings between the time points and the nodes.
#[derive(Default)]
pub(super) enum Reuse {
    #[default]
    Never,
    /// With the number of readings at which the effect was known to change when it began to record.
    Keeps(OfEffect, Option<usize>),
    Takes(OfEffect),
}

impl Context<'_> {
    fn source(&self) -> Source {
        let (call, is_sampled) = (self.call.clone(), self.setup.is_sampled);
        Source { call, kind: self.kind, filter: self.filter, is_sampled }
    }

    /// Lets the effect's rules run once for the time points and the nodes together, if they can.
    pub(super) fn begin_reuse(&mut self) {
        let history = self.history();
        let has_plain_waits =
            history.period().end.is_none() && history.changes_of_rows().next().is_none();
        *self.reuse.get_mut() = match self.risk_sets.is_split() {
            _ if !self.is_integrated() || self.is_forecast() || !has_plain_waits => Reuse::Never,
            true => Reuse::Takes(self.setup.recordings.take(&self.source())),
            false => Reuse::Keeps(OfEffect::default(), None),
        };
        if let Reuse::Takes(known) = self.reuse.get_mut() {
            self.feeds = std::mem::take(&mut known.feeds);
        }
    }

    pub(super) fn end_reuse(&self) {
        let motion = &self.notes.borrow().motion;
        if let Reuse::Keeps(OfEffect { mut rules, .. }, cuts) = self.reuse.take() {
            if !motion.ages.is_empty() || cuts != Some(motion.cuts.len()) {
                rules.clear();
            }
            self.setup
                .recordings
                .keep(self.source(), OfEffect { feeds: self.feeds.clone(), rules });
        }
    }

    /// A value per dyad, which `rule` sets at each time point.
    pub(super) fn record_cells(
        &self,
        rule: impl FnMut(&TimePointUpdate, &mut Recorder<DyadKeys>) + Kept,
    ) -> Result<Expr> {
        Ok(self.record_alone(rule)?.on(Side::Sender))
    }

    /// A value per actor, which `rule` sets at each time point.
    pub(super) fn record_actors(
        &self,
        rule: impl FnMut(&TimePointUpdate, &mut Recorder<ActorKeys>) + Kept,
    ) -> Result<PerActor> {
        Ok(self.record_alone(rule)?.per_actor())
    }

    /// A sum of weights per dyad, to which `rule` applies each event that enters or leaves memory.
    pub(super) fn count_cells(
        &self,
        rule: impl FnMut(&DyadChange, &mut Counts<DyadKeys>) + Kept,
    ) -> Result<Expr> {
        let (leaf, factor) = self.count(rule)?;
        Ok(leaf.on(Side::Sender) * factor)
    }

    /// The same per actor, and apart from it the factor that the sums are to be multiplied by.
    /// Under `scaling="prop"` that divides by the weight in memory.
    pub(super) fn count_actors(
        &self,
        rule: impl FnMut(&DyadChange, &mut Counts<ActorKeys>) + Kept,
    ) -> Result<(PerActor, Expr)> {
        let (leaf, factor) = self.count(rule)?;
        Ok((leaf.per_actor(), factor))
    }

    /// Refuses a track of at least `keys` dyads at once, if it cannot fit. `keys` sees each update.
    pub(super) fn check_keys(&self, mut keys: impl FnMut(&DyadChange) -> u64) -> Result<()> {
        let mut most = 0;
        self.walk(|update| {
            most = update.changes.iter().map(&mut keys).fold(most, u64::max);
            Ok(())
        })?;
        self.check_memory(most as f64 * (BYTES_PER_CHANGE + BYTES_PER_KEY) as f64)
    }

    fn check_memory(&self, bytes: f64) -> Result<()> {
        let what = format!("following {}()", self.call.effect.name);
        let advice = match self.risk_sets.kind.part() {
            _ if self.history().model() == Model::Hyper => "try memory='window'",
            Part::Tie if self.filter.is_none() && !self.is_forecast() => {
                "try sampling=True, which has no such cost unless scaling is 'std'; or else a \
                 manual risk set, or memory='window'"
            }
            _ => "try a manual risk set, or memory='window'",
        };
        limits::check_memory_or(&what, bytes, advice)
    }

    fn record_alone<K: Keys>(
        &self,
        mut rule: impl FnMut(&TimePointUpdate, &mut Recorder<K>) + Kept,
    ) -> Result<Leaf> {
        let without_series = move |update: &TimePointUpdate, recorder: &mut Recorder<K>| {
            rule(update, recorder);
            0.0
        };
        Ok(self.record(false, without_series)?.0)
    }

    /// What `rule` records, and the series of what it returns. If that `drifts`, the rule is asked
    /// at each node.
    pub(super) fn record<K: Keys>(
        &self,
        drifts: bool,
        mut rule: impl FnMut(&TimePointUpdate, &mut Recorder<K>) -> f64 + Kept,
    ) -> Result<(Leaf, Expr)> {
        let history = self.history();
        if self.setup.is_forecast {
            let (leaf, series) = (Leaf::empty::<K>(history), Arc::<[f64]>::from([0.0]));
            self.notes.borrow_mut().live_effects.push(LiveEffect {
                filter: self.filter,
                past: self.past(),
                leaf: leaf.clone(),
                series: series.clone(),
                drifts,
                rule: Box::new((Recorder::new(history), rule)),
            });
            return Ok((leaf, Expr::new(Node::Global(series))));
        }
        let motion = &self.notes.borrow().motion;
        match &mut *self.reuse.borrow_mut() {
            Reuse::Takes(known) => match known.rules.pop_front().flatten() {
                Some(known) => Ok(known.at(self.risk_sets)),
                None => self.run(self.risk_sets, drifts, &mut rule),
            },
            // A short window has far more changes than the time points see.
            Reuse::Keeps(own, cuts) if !drifts && motion.ages.is_empty() => {
                let risk_sets =
                    self.setup.recordings.cut(self.risk_sets, &motion.cuts, self.setup.control)?;
                let (leaf, series) = self.run(&risk_sets, false, &mut rule)?;
                let recording = Recording { risk_sets, leaf, series };
                let found = recording.at(self.risk_sets);
                own.rules.push_back(Some(recording));
                cuts.get_or_insert(motion.cuts.len());
                Ok(found)
            }
            Reuse::Keeps(own, _) => {
                own.rules.push_back(None);
                self.run(self.risk_sets, drifts, &mut rule)
            }
            Reuse::Never => self.run(self.risk_sets, drifts, &mut rule),
        }
    }

    /// Tells `rule` each piece of `risk_sets`.
    fn run<K: Keys>(
        &self,
        risk_sets: &RiskSets,
        drifts: bool,
        rule: &mut dyn FnMut(&TimePointUpdate, &mut Recorder<K>) -> f64,
    ) -> Result<(Leaf, Expr)> {
        let (history, mut recorder) = (self.history(), Recorder::new(self.history()));
        let (mut series, mut checked_bytes) = (Vec::with_capacity(risk_sets.steps()), 0);
        let mut past = self.past();
        for piece in risk_sets.pieces() {
            self.setup.control.check()?;
            let mut value =
                past.advance(history.log(), piece.point, piece.when, |it| rule(it, &mut recorder));
            for step in piece.steps.clone() {
                if drifts && step > piece.steps.start {
                    value = rule(past.drift(risk_sets.when(step).now), &mut recorder);
                }
                series.push(value);
            }
            recorder.end_time_point(piece.steps.len());
            let (changes, keys) = recorder.size();
            let bytes = changes * BYTES_PER_CHANGE + keys * BYTES_PER_KEY;
            if bytes > checked_bytes + checked_bytes / 8 {
                self.check_memory(bytes as f64)?;
                checked_bytes = bytes;
            }
        }
        let series = if drifts { risk_sets.drifting_series(series) } else { Expr::global(series) };
        Ok((recorder.into_leaf(), series))
    }

    /// The recorded sums, and the factor that turns them into the statistic at each time point.
    fn count<K: Keys>(
        &self,
        mut rule: impl FnMut(&DyadChange, &mut Counts<K>) + Kept,
    ) -> Result<(Leaf, Expr)> {
        let (is_binary, is_proportion) =
            (self.call.transform == Some(Transform::Binary), self.is_proportion());
        let decays = !self.call.is_of_ties() && self.has_decay();
        let (mut state, mut total) = (CountState::new(decays, is_binary), Tally::default());
        let directions = if self.counts_both_ways() { 2.0 } else { 1.0 };
        let is_standardised = self.call.scaling == Scaling::Standardised;
        let least = if is_standardised { SMALLEST_STANDARDISED_FACTOR } else { f64::NEG_INFINITY };
        let (leaf, factor) =
            self.record(self.fading_half_life().is_some(), move |update, recorder| {
                let mut counts = Counts::new(recorder, &mut state);
                for change in &update.changes {
                    rule(change, &mut counts);
                    total.apply(change.weight);
                }
                let unit = match is_proportion {
                    true => Weight { value: total.get().value / directions, ..total.get() },
                    false => update.unit,
                };
                let recorded_unit = Weight { value: 1.0, exponent: state.exponent() };
                least.max(if unit.value == 0.0 {
                    0.0
                } else {
                    recorded_unit.in_units(unit.exponent) / unit.value
                })
            })?;
        let is_one = is_binary || !(decays || is_proportion);
        Ok((leaf, if is_one { Expr::constant(1.0) } else { factor }))
    }
}
