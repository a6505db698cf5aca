//! What an effect can ask for while it is built.

use std::cell::RefCell;
use std::sync::Arc;

use super::call::{Call, Scaling, Transform};
use super::{Built, Family};
use crate::control::Control;
use crate::design::{Actors, Dyads, Expr, Frame, Keys, Node, PerActor, Population, Recorder};
use crate::error::{Result, Warning, refuse};
use crate::history::{Dyad, History, Model};
use crate::limits;
use crate::past::{CountState, Counts, Memory, News, Past, Tally, Update, Weight};
use crate::statistics::StatisticsOptions;

/// Standardising cancels a common factor, so one that would underflow is raised to this. At
/// this size `log1p` is still linear.
const SMALLEST_STANDARDISED_FACTOR: f64 = 1e-77;

/// What a change and a key of a track take, in the track and in all that is built from it.
const BYTES_PER_CHANGE: usize = 32;
const BYTES_PER_KEY: usize = 96;

pub(crate) struct Context<'a> {
    pub frame: &'a Frame,
    pub call: &'a Call,
    pub options: &'a StatisticsOptions,
    past: Past<'a>,
    control: &'a Control,
    warnings: RefCell<Vec<Warning>>,
}

impl<'a> Context<'a> {
    /// With a `kind`, only events of that type count.
    pub fn new(
        frame: &'a Frame,
        call: &'a Call,
        kind: Option<u32>,
        options: &'a StatisticsOptions,
        control: &'a Control,
    ) -> Self {
        let is_active = call.effect.family == Family::Active;
        let memory = if is_active { Memory::Full } else { call.memory.unwrap_or(options.memory) };
        let past = Past::new(frame, memory, kind);
        Self { frame, call, options, past, control, warnings: RefCell::default() }
    }

    /// The effect's values after its transform and before standardisation.
    pub fn build(self) -> Result<(Built, Vec<Warning>)> {
        let built = self.transformed().map_err(|error| error.within(self.call.effect.name))?;
        Ok((built, self.warnings.into_inner()))
    }

    fn transformed(&self) -> Result<Built> {
        let effect = self.call.effect;
        match self.history().is_directed() {
            true if !effect.directed => refuse!("applies to undirected histories only"),
            false if !effect.undirected => refuse!("applies to directed histories only"),
            _ => {}
        }
        let built = (effect.build)(self)?;
        self.check_part(&built)?;
        match (built, self.call.transform) {
            (Built::Shared(expr), Some(transform)) if expr.may_be_negative() => {
                refuse!(
                    "transform='{transform}' does not apply to negative values, which negative weights give here"
                )
            }
            (Built::Shared(expr), Some(transform)) => Ok(expr.map(transform.operation()).into()),
            (built, _) => Ok(built),
        }
    }

    /// Each step of an actor model takes the effects that differ between its rows.
    fn check_part(&self, built: &Built) -> Result<()> {
        let Built::Shared(expr) = built else { return Ok(()) };
        let reads = expr.reads();
        match (&self.frame.population, reads.receiver || reads.cell) {
            (Population::Senders(_), true) => {
                refuse!(
                    "depends on the receiver, so it belongs in receiver_effects, not in sender_effects"
                )
            }
            (Population::Receivers(_), false) if reads.sender => {
                refuse!(
                    "describes only the sender, so it belongs in sender_effects, not in receiver_effects"
                )
            }
            _ => Ok(()),
        }
    }

    /// The events of the previous time point that shifts see. In an actor model memory limits them.
    pub(super) fn previous<'n>(&self, news: &'n News) -> &'n [Dyad] {
        let is_seen = news.remembers_latest || self.history().model() != Model::Actor;
        if is_seen { &news.latest } else { &[] }
    }

    /// For each actor, whether its covariates are read.
    pub(super) fn actors_read(&self) -> Vec<bool> {
        match self.call.scaling {
            Scaling::Standardised => self.frame.unrestricted().actors_at_risk(),
            _ => self.frame.actors_at_risk(),
        }
    }

    pub(super) fn history(&self) -> &'a History {
        &self.frame.history
    }

    pub(super) fn actor_count(&self) -> usize {
        self.history().actors().len()
    }

    pub(super) fn is_proportion(&self) -> bool {
        self.call.scaling == Scaling::Proportion
    }

    pub(super) fn warn(&self, message: String) {
        self.warnings.borrow_mut().push(Warning::input(message));
    }

    /// A value for each selected time point, from its number.
    pub(super) fn per_time_point(&self, mut value: impl FnMut(usize) -> f64) -> Expr {
        let steps = |point| std::iter::repeat_n(value(point), self.frame.steps_at(point));
        Expr::global(self.frame.points.clone().flat_map(steps))
    }

    /// A value per dyad, which `rule` sets at each time point.
    pub(super) fn record_cells(
        &self,
        rule: impl FnMut(&News, &mut Recorder<Dyads>),
    ) -> Result<Expr> {
        Ok(Expr::new(Node::Cell(Arc::new(self.record(rule)?.finish()))))
    }

    /// A value per actor, which `rule` sets at each time point.
    pub(super) fn record_actors(
        &self,
        rule: impl FnMut(&News, &mut Recorder<Actors>),
    ) -> Result<PerActor> {
        Ok(PerActor::new(self.record(rule)?.finish()))
    }

    /// A sum of weights per dyad, to which `rule` applies each event that enters or leaves memory.
    pub(super) fn count_cells(
        &self,
        rule: impl FnMut(&Update, &mut Counts<Dyads>),
    ) -> Result<Expr> {
        let (recorder, factor) = self.count(rule)?;
        Ok(Expr::new(Node::Cell(Arc::new(recorder.finish()))) * factor)
    }

    /// The same per actor, and apart from it the factor that the sums are to be multiplied by.
    /// Under `scaling="prop"` that divides by the weight in memory.
    pub(super) fn count_actors(
        &self,
        rule: impl FnMut(&Update, &mut Counts<Actors>),
    ) -> Result<(PerActor, Expr)> {
        let (recorder, factor) = self.count(rule)?;
        Ok((PerActor::new(recorder.finish()), factor))
    }

    /// Refuses a track of at least `keys` dyads at once, if it cannot fit. `keys` sees each update.
    pub(super) fn check_keys(&self, mut keys: impl FnMut(&Update) -> u64) -> Result<()> {
        let mut most = 0;
        self.past.walk(|news| {
            most = news.updates.iter().map(&mut keys).fold(most, u64::max);
            self.control.check()
        })?;
        self.check_memory(most as f64 * (BYTES_PER_CHANGE + BYTES_PER_KEY) as f64)
    }

    fn check_memory(&self, bytes: f64) -> Result<()> {
        let what = format!("following {}()", self.call.effect.name);
        let advice = "try a smaller risk set, such as riskset='active', or memory='window'";
        limits::check_memory_or(&what, bytes, advice)
    }

    fn record<K: Keys>(
        &self,
        mut rule: impl FnMut(&News, &mut Recorder<K>),
    ) -> Result<Recorder<K>> {
        let (mut recorder, mut checked_bytes) = (Recorder::new(self.history()), 0);
        self.past.walk(|news| {
            rule(news, &mut recorder);
            recorder.end_time_point(self.frame.steps_at(news.point));
            let (changes, keys) = recorder.size();
            let bytes = changes * BYTES_PER_CHANGE + keys * BYTES_PER_KEY;
            if bytes > checked_bytes + checked_bytes / 8 {
                self.check_memory(bytes as f64)?;
                checked_bytes = bytes;
            }
            self.control.check()
        })?;
        Ok(recorder)
    }

    /// The recorded sums, and the factor that turns them into the statistic at each time point.
    fn count<K: Keys>(
        &self,
        mut rule: impl FnMut(&Update, &mut Counts<K>),
    ) -> Result<(Recorder<K>, Expr)> {
        let is_binary = self.call.transform == Some(Transform::Binary);
        let mut state = CountState::new(self.past.decays(), is_binary);
        let directions = if self.history().is_directed() { 1.0 } else { 2.0 };
        let (mut total, mut factors) = (Tally::default(), Vec::new());
        let recorder = self.record(|news, recorder| {
            let mut counts = Counts::new(recorder, &mut state);
            for update in &news.updates {
                rule(update, &mut counts);
                total.apply(update.swap);
            }
            let unit = match self.is_proportion() {
                true => Weight { value: total.get().value / directions, ..total.get() },
                false => self.past.unit(news.point),
            };
            let recorded_unit = Weight { value: 1.0, exponent: state.exponent() };
            factors.push(if unit.value == 0.0 {
                0.0
            } else {
                recorded_unit.in_units(unit.exponent) / unit.value
            });
        })?;
        let factor = match self.call.scaling {
            _ if is_binary || self.call.flag("unique") => Expr::constant(1.0),
            Scaling::Standardised => {
                self.per_time_point(|point| factors[point].max(SMALLEST_STANDARDISED_FACTOR))
            }
            _ => self.per_time_point(|point| factors[point]),
        };
        Ok((recorder, factor))
    }
}
