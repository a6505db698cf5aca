//! What an effect can ask for while it is built.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Built;
use super::call::Call;
use super::memory::{TimePointUpdate, Walk};
use super::missing::Missing;
use super::networks::{Feed, Networks};
use super::notes::{EventFilter, Notes};
use super::record::Reuse;
use super::recordings::Recordings;
use crate::data::{Covariates, History, Model, Process};
use crate::design::{ActorKeys, Expr, Grid, Motion, RiskSets};
use crate::formula::{Memory, Scaling, Transform};
use crate::support::{Control, Result, Warning, limits, refuse};

/// What the effects of a formula share.
#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    /// The memory of the effects without one of their own.
    pub memory: Memory,
    /// The tables of the effects without their own, each with the argument that it stands in for.
    pub tables: [(&'static str, Option<&'a Covariates>); 4],
    pub networks: &'a Networks,
    pub missing: Missing,
    pub is_sampled: bool,
    /// The half-lives that have been estimated, by term.
    pub half_lives: &'a BTreeMap<String, f64>,
    /// Whether rules are kept to follow events that are yet to come, and not run.
    pub is_forecast: bool,
    /// Whether triads take negative sums of weights, as those in files of version 2 do.
    pub takes_negative_paths: bool,
    pub recordings: &'a Recordings,
    pub control: &'a Control,
}

/// What an expression needs of the model that it is part of.
pub(crate) trait Operands: Sync {
    /// The values of an effect, with its scaling.
    fn build(&self, call: &Call, setup: Setup) -> Result<(Built, Notes)>;

    /// The first step at which `indicator` is 1 on some row.
    fn first_step_with(
        &self,
        risk_sets: &RiskSets,
        indicator: Expr,
        control: &Control,
    ) -> Result<Option<usize>>;
}

/// What a rule must be, since a forecast keeps it.
pub(super) trait Kept: Send + 'static {}
impl<T: Send + 'static> Kept for T {}

pub(crate) struct Context<'a> {
    pub risk_sets: &'a RiskSets,
    pub call: &'a Call,

    pub(super) setup: Setup<'a>,
    pub(super) operands: &'a dyn Operands,
    pub(super) filter: EventFilter,
    /// The networks that it reads. It is empty for the modelled events as they are.
    pub(super) feeds: Vec<Arc<Feed>>,
    /// The memory of each, or of the modelled events.
    pub(super) memories: Vec<Memory>,
    pub(super) kind: Option<u32>,
    pub(super) notes: RefCell<Notes>,
    pub(super) reuse: RefCell<Reuse>,
}

impl<'a> Context<'a> {
    /// With a `kind`, only events of that type count.
    pub fn new(
        setup: Setup<'a>,
        operands: &'a dyn Operands,
        (risk_sets, filter): (&'a RiskSets, EventFilter),
        call: &'a Call,
        kind: Option<u32>,
    ) -> Self {
        let (feeds, memories, notes, reuse) = Default::default();
        Self { risk_sets, call, setup, operands, filter, feeds, memories, kind, notes, reuse }
    }

    /// The effect's values after its transform and before standardisation.
    pub fn build(mut self) -> Result<(Built, Notes)> {
        self.begin_reuse();
        let built = self.settle_past().and_then(|()| self.transformed());
        self.end_reuse();
        Ok((built.map_err(|error| error.within(self.call.effect.name))?, self.notes.into_inner()))
    }

    /// What `build` makes of the past that another `call` reads.
    pub(super) fn nested<T>(
        &self,
        call: &Call,
        build: impl FnOnce(&Context) -> Result<T>,
    ) -> Result<T> {
        let mut inner =
            Context::new(self.setup, self.operands, (self.risk_sets, self.filter), call, self.kind);
        let built =
            inner.settle_past().and_then(|()| inner.check_history()).and_then(|()| build(&inner));
        self.notes.borrow_mut().append(inner.notes.into_inner());
        built.map_err(|error| error.within(call.effect.name))
    }

    fn check_history(&self) -> Result<()> {
        let effect = self.call.effect;
        let hint = match self.filter {
            Some((Process::End, _)) => "; dur_directed_end= sets whether ends are directed",
            _ => "",
        };
        if effect.is_of_sets && self.history().model() != Model::Hyper {
            refuse!(
                "applies to events with sets of actors; remify makes them with event= or receiver_sep="
            );
        }
        match self.history().riskset().is_directed() {
            true if !effect.directed && self.history().is_directed() => {
                refuse!("applies to undirected histories only{hint}")
            }
            // An effect of one actor applies to the members of a meeting. Its values will show.
            false if !effect.undirected && !self.history().is_of_meetings() => {
                refuse!("applies to directed histories only{hint}")
            }
            _ => {}
        }
        if effect.one_mode_only && self.history().riskset().is_two_mode() {
            refuse!("needs actors who both send and receive, which a two-mode history lacks");
        }
        Ok(())
    }

    fn transformed(&self) -> Result<Built> {
        self.check_history()?;
        (self.call.effect.build)(self)?.try_map(|expr| match self.call.transform {
            Some(transform) if transform != Transform::Binary && expr.may_be_negative() => refuse!(
                "transform='{transform}' does not apply to negative values, which negative weights give here"
            ),
            Some(transform) => Ok(expr.map(transform.operation())),
            None => Ok(expr),
        })
    }

    /// Keeps forecasts from going beyond the fitted events, for a `reason`.
    pub(super) fn limit_to_history(&self, reason: String) {
        self.notes.borrow_mut().limits.push(reason);
    }

    /// For each actor, whether its covariates are read.
    pub(super) fn actors_read(&self) -> Vec<bool> {
        match self.call.scaling {
            Scaling::Standardised => self.risk_sets.unrestricted().actors_at_risk(),
            _ => self.risk_sets.actors_at_risk(),
        }
    }

    pub(super) fn history(&self) -> &'a History {
        &self.risk_sets.history
    }

    pub(super) fn actor_count(&self) -> usize {
        self.history().actors().len()
    }

    pub(super) fn is_proportion(&self) -> bool {
        self.call.scaling == Scaling::Proportion
    }

    pub(super) fn warn(&self, message: String) {
        self.notes.borrow_mut().warnings.push(Warning::input(message));
    }

    /// Whether rows are compared only with others of the same sender.
    pub(super) fn is_given_sender(&self) -> bool {
        self.risk_sets.is_given_sender()
    }

    pub(super) fn is_ordinal(&self) -> bool {
        self.history().is_ordinal() || self.risk_sets.is_choice()
    }

    pub(super) fn is_forecast(&self) -> bool {
        self.setup.is_forecast
    }

    /// The walk through the events that the effect counts, at its start.
    pub(super) fn past(&self) -> Walk {
        let walk = Walk::new(self.history(), &self.feeds, &self.memories, self.kind)
            .expanding(self.expansion());
        if self.call.is_of_ties() { walk.of_ties() } else { walk.multiplying(self.factors()) }
    }

    /// Whether each event is undirected, and arrives once in each direction.
    pub(super) fn counts_both_ways(&self) -> bool {
        !self.history().is_directed() && self.feeds.iter().all(|feed| feed.is_mirrored)
    }

    /// The network of each weight that the effect multiplies.
    pub(super) fn factors(&self) -> Vec<usize> {
        let count = if self.call.multiplies() { self.call.effect.legs } else { 1 };
        (0..count).map(|leg| leg.min(self.memories.len() - 1)).collect()
    }

    /// Each weight that the effect may be told of.
    pub(super) fn weights(&self) -> impl Iterator<Item = f64> {
        let events = self.history().events();
        let own = events.iter().take_while(|_| self.feeds.is_empty()).map(|it| it.weight);
        own.chain(self.feeds.iter().flat_map(|feed| feed.weights(events)))
    }

    /// For an effect that has values only at the time points of the history.
    pub(super) fn refuse_later_times(&self) -> Result<()> {
        let is_to_the_end = self.risk_sets.points.end == self.history().time_points();
        if is_to_the_end && self.history().period().end.is_some() && !self.is_ordinal() {
            refuse!(
                "has no value between the last event and end; leave out end=, or use a dated table"
            );
        }
        if self.setup.is_forecast {
            refuse!(
                "its later values are unknown, so this model cannot predict, score or simulate"
            );
        }
        Ok(())
    }

    /// A value for all rows, which `rule` gives at each time point.
    pub(super) fn series(
        &self,
        mut rule: impl FnMut(&TimePointUpdate) -> f64 + Kept,
    ) -> Result<Expr> {
        Ok(self.record::<ActorKeys>(false, move |update, _| rule(update))?.1)
    }

    /// The reading up to which ages are counted.
    pub(super) fn now(&self) -> Result<Expr> {
        // Rows without a time count even before the reading from which they age.
        let now = |it: &TimePointUpdate| {
            if it.point > 0 { it.when.now.max(it.then) } else { it.when.now }
        };
        Ok(self.record::<ActorKeys>(true, move |update, _| now(update))?.1)
    }

    /// A value for all rows that changes at some rising readings. Waiting times are split there.
    pub(super) fn by_clock(&self, changes: Vec<(f64, f64)>) -> Result<Expr> {
        if !self.is_ordinal() || self.setup.is_forecast {
            let cuts = changes[1..].iter().map(|change| change.0).collect();
            self.notes.borrow_mut().motion.append(&Motion { cuts, ..Motion::default() });
        }
        let at =
            move |reading: f64| changes[changes.partition_point(|it| it.0 <= reading).max(1) - 1].1;
        match self.setup.is_forecast {
            true => self.series(move |update| at(update.when.due)),
            false => Ok(Expr::global(
                (0..self.risk_sets.steps()).map(|step| at(self.risk_sets.when(step).due)),
            )),
        }
    }

    /// The same that changes after every `step` from `origin`, without end. `value` gets the middle
    /// of each step.
    pub(super) fn by_grid(
        &self,
        origin: f64,
        step: f64,
        value: impl Fn(f64) -> f64 + Kept,
    ) -> Result<Expr> {
        let grid = Grid { origin, step };
        if self.setup.is_forecast {
            self.notes.borrow_mut().motion.grids.push(grid);
            return self.series(move |update| value(grid.at(grid.number(update.when.due) + 0.5)));
        }
        let (history, points) = (self.history(), &self.risk_sets.points);
        let end = history.period().end.unwrap_or(history.readings()[points.end - 1]);
        let [first, last] = [history.start_of_wait(points.start), end].map(|it| grid.number(it));
        limits::check(
            "the number of steps in all periods",
            (last - first) as usize,
            limits::GRID_STEPS,
        )?;
        let numbers = (0..=(last - first) as usize).map(|it| first + it as f64);
        self.by_clock(numbers.map(|it| (grid.at(it), value(grid.at(it + 0.5)))).collect())
    }

    /// A value for each selected time point, from its number. No forecast can have it.
    pub(super) fn per_time_point(&self, mut value: impl FnMut(usize) -> f64) -> Expr {
        let steps = |point| std::iter::repeat_n(value(point), self.risk_sets.steps_at(point));
        Expr::global(self.risk_sets.points.clone().flat_map(steps))
    }

    /// Visits every piece of every wait up to the last selected one.
    pub(super) fn walk(&self, mut visit: impl FnMut(&TimePointUpdate) -> Result<()>) -> Result<()> {
        let (log, mut past) = (self.history().log(), self.past());
        self.risk_sets.pieces().try_for_each(|piece| {
            let mut result = Ok(());
            past.advance(log, piece.point, piece.when, |update| {
                result = result.clone().and_then(|()| visit(update))
            });
            result?;
            self.setup.control.check()
        })
    }
}
