//! Histories that a model draws, one event after another.

use ndarray::Array1;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::Forecast;
use super::model::{LiveModel, Purpose};
use super::runner::Runner;
use super::sampler::Sampler;
use super::stream::EventStream;
use crate::data::{Event, Members, Model, Moment, Time};
use crate::design::Part;
use crate::estimate::{Details, normal_vector};
use crate::math::linalg;
use crate::support::{
    Control, Result, Warning, counted, limits, listed, map_jobs, option_enum, random_stream, refuse,
};

const BYTES_PER_EVENT: f64 = 200.0;

option_enum! {
    /// What a simulation starts from.
    pub enum Start for "start" {
        /// The whole history, at the end of observation.
        End = "end",
        /// No past, at the time at which the first scored waiting time began.
        Empty = "empty",
    }
}

/// What is simulated. A run ends at the first of `events` and `until`, and needs one of them.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Simulation {
    /// The events of a run; in a duration model, their starts.
    pub events: Option<usize>,
    /// The latest time. Under remverse's convention it is a rank in ordinal time.
    pub until: Option<Time>,
    /// By default the end of the history.
    pub start: Start,
    /// 1 by default.
    pub runs: usize,
    /// The number, from 0, of the first run. Several calls can thus share one simulation.
    pub first_run: usize,
    /// Fixes the runs, for any number of threads.
    pub seed: u64,
    /// Actors who take no part.
    pub blocked_actors: Vec<String>,
    /// Draws the coefficients of each run from the fit's posterior or covariance.
    pub draw_coefficients: bool,
}

impl Default for Simulation {
    fn default() -> Self {
        let (events, until, start, seed, blocked_actors, draw_coefficients) = Default::default();
        Self {
            events,
            until,
            start,
            runs: 1,
            first_run: 0,
            seed,
            blocked_actors,
            draw_coefficients,
        }
    }
}

/// One simulated history. See [`History::shown_time`](crate::data::History::shown_time) for its times.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// The events, in order.
    pub events: Vec<Event>,
    /// In a model of sets, the members of each.
    pub members: Vec<Members>,
    /// The reading of each.
    pub starts: Vec<f64>,
    /// In a duration model, the reading of each one's end; NaN if it goes on.
    pub ends: Vec<f64>,
    /// Why it stopped early, if it did.
    pub trouble: Option<String>,
}

/// The result of [`Forecast::simulate`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Simulated {
    /// In order.
    pub runs: Vec<Run>,
    /// About runs that stopped early, and statistics that remverse's convention cannot simulate.
    pub warnings: Vec<Warning>,
}

/// A simulation in the terms of a stream.
pub(super) struct RunPlan<'a> {
    pub stream: &'a EventStream,
    /// The time points that are taken in as the past, and that at which the run begins.
    pub past: usize,
    pub first: usize,
    pub events: usize,
    pub until: f64,
    pub blocked: Vec<u32>,
    /// In ordinal time, whether each time point gets as many events as it had.
    pub keeps_ties: bool,
}

impl Forecast {
    /// Draws histories from the model.
    ///
    /// The sizes of sets, weights, and types without rows of their own, are drawn from the observed ones. Under
    /// [`Presence::FirstEvent`](crate::data::Presence::FirstEvent), a run from the start repeats the
    /// events with which actors entered.
    pub fn simulate(&self, options: &Simulation, control: &Control) -> Result<Simulated> {
        if options.events.is_none() && options.until.is_none() {
            refuse!("give n_events or until, to say when the simulation ends");
        }
        let stream = &EventStream::of(&self.history);
        let (past, first) = match options.start {
            Start::End => (stream.moments.len(), stream.moments.len()),
            Start::Empty => (0, self.parts[0].provenance.specs[0].options.first - 1),
        };
        let plan = RunPlan {
            stream,
            past,
            first,
            events: options.events.unwrap_or(usize::MAX),
            until: options.until.map_or(Ok(f64::INFINITY), |until| self.read(until, "until"))?,
            blocked: self.blocked(&options.blocked_actors)?,
            keeps_ties: false,
        };
        if plan.until <= self.start_of(&plan).reading {
            refuse!(
                "until is not after the start of the simulation, at {}",
                self.history.shown_time(self.start_of(&plan).reading)
            );
        }
        let bytes = BYTES_PER_EVENT * options.events.unwrap_or(1) as f64 * options.runs as f64;
        limits::check_memory_or("this simulation", bytes, "lower n_events or nsim")?;
        let (runs, warnings) = self.runs(&plan, options, control, |run| run)?;
        Ok(Simulated { runs, warnings })
    }

    /// What `keep` makes of each run of `plan`.
    pub(super) fn runs<T: Send>(
        &self,
        plan: &RunPlan,
        options: &Simulation,
        control: &Control,
        keep: impl Fn(Run) -> T + Sync,
    ) -> Result<(Vec<T>, Vec<Warning>)> {
        let is_whole = match self.history.model() {
            Model::Actor => self.has_part(Part::Sender) && self.has_part(Part::Receiver),
            Model::Duration => self.parts[0].provenance.specs[0].processes() == [true; 2],
            Model::Tie | Model::Coordination => true,
            Model::Hyper if self.has_part(Part::Set) => true,
            Model::Hyper => refuse!("a simulation needs effects on the sets too; '~ 1' will do"),
        };
        if !is_whole {
            refuse!(
                "a simulation needs both formulas of an actor or a duration model; '~ 1' will do for one"
            );
        }
        if self.has_part(Part::Set) && self.sizes.is_empty() && self.history.events().is_empty() {
            refuse!("without observed events, a model of sets needs sizes=");
        }
        self.check_further_events()?;
        limits::check("nsim", options.runs, limits::RUNS)?;
        let has_count = plan.events < usize::MAX;
        control.begin(
            "simulation",
            if has_count { plan.events.saturating_mul(options.runs) } else { 0 },
        );
        let of_run = |index: usize| {
            let mut random = random_stream(options.seed, options.first_run.wrapping_add(index));
            let drawn = options
                .draw_coefficients
                .then(|| self.drawn_coefficients(&mut random))
                .transpose()?;
            let mut state = LiveModel::new(
                self,
                drawn.as_ref().unwrap_or(&self.coefficients),
                &plan.blocked,
                Purpose::Draws,
                control,
            )?;
            state.replay(plan.stream, plan.past, control)?;
            let run = Runner::new(self, plan, Sampler::new(state, self.sizes.clone(), random))
                .run(control)?;
            Ok((run.trouble.clone(), keep(run)))
        };
        let (troubles, kept): (Vec<_>, _) =
            control.install(|| map_jobs(options.runs, usize::MAX, of_run))?.into_iter().unzip();
        let (mut troubles, mut warnings) = (troubles.into_iter().flatten(), Vec::new());
        warnings.extend(
            self.known_rows(self.start_of(plan).date).filter(|_| !self.history.events().is_empty()),
        );
        if !(self.history.is_ordinal()
            || self.history.is_continuous()
            || self.read_the_present.is_empty())
        {
            warnings.push(Warning::input(format!(
                "{} read the time of the event itself, and are held at their values just after the previous one; \
                 a fit to these events estimates something else. convention='continuous' has no such trouble",
                listed(&self.read_the_present)
            )));
        }
        if let Some(trouble) = troubles.next() {
            warnings.push(Warning::convergence(format!(
                "{} stopped early: {trouble}",
                counted(troubles.count() + 1, "run")
            )));
        }
        Ok((kept, warnings))
    }

    fn drawn_coefficients(&self, random: &mut ChaCha8Rng) -> Result<Vec<f64>> {
        let mut all = Vec::new();
        for piece in &self.parts {
            let Some((_, fit)) = &piece.fitted else { refuse!("draw_coef needs a fit") };
            let draws = match &fit.details {
                Some(Details::Posterior(it)) => Some(&it.draws),
                Some(Details::Shrinkage(it)) => Some(&it.draws).filter(|draws| !draws.is_empty()),
                _ => None,
            };
            let is_known = fit.covariance.iter().all(|it| it.is_finite());
            let own: Array1<f64> =
                match (draws, is_known.then(|| linalg::cholesky(&fit.covariance)).flatten()) {
                    (Some(draws), _) => draws.row(random.random_range(0..draws.nrows())).to_owned(),
                    (_, Some(root)) => {
                        &fit.coefficients + root.dot(&normal_vector(root.nrows(), random))
                    }
                    _ => refuse!(
                        "draw_coef needs a covariance or a posterior, and this fit has neither"
                    ),
                };
            all.extend(own);
        }
        Ok(all)
    }

    /// The time point before the first of a run, the origin, or the end of observation.
    pub(super) fn start_of(&self, plan: &RunPlan) -> Moment {
        let (history, moments) = (&self.history, &plan.stream.moments);
        match (plan.first.checked_sub(1), history.period().end) {
            (Some(_), Some(end)) if plan.past == moments.len() => history.moment_at(end),
            (Some(before), _) => moments[before],
            (None, _) if moments.is_empty() => history.moment_at(0.0 - history.offset()),
            (None, _) => history.moment_at(history.start_of_wait(0)),
        }
    }
}
