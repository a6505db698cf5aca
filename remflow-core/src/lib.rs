//! Relational event models, fitted exactly on the full risk set.
//!
//! A fit has three steps. A [`History`] checks and sorts the [`Events`]. [`Statistics`] follow the
//! effects of a [`Formula`] through it. [`fit`] maximises their likelihood.
//!
//! ```
//! use remflow_core::{Control, Events, History, Statistics, fit};
//!
//! let times = [1.0, 2.5, 3.0, 4.5, 6.0, 6.5, 8.0, 9.5];
//! let events = Events::new(times, "ABABCACA".chars(), "BABAABBC".chars());
//! let control = Control::default();
//! let history = History::new(&events, &Default::default(), &control)?;
//! let formula = "~ inertia() + reciprocity()".parse()?;
//! let statistics = Statistics::new(&history, &formula, &Default::default(), &control)?;
//! let model = fit(&statistics, &Default::default(), &control)?;
//! println!("{model}");
//!
//! assert!(model.converged());
//! assert_eq!(model.names, ["baseline", "inertia", "reciprocity"]);
//! # Ok::<(), remflow_core::Error>(())
//! ```
//!
//! Structs of options may gain fields, so start from their defaults:
//!
//! ```
//! use remflow_core::{HistoryOptions, Memory, StatisticsOptions};
//!
//! let mut history_options = HistoryOptions::default();
//! history_options.ordinal = true;
//! let mut options = StatisticsOptions::default();
//! options.memory = Memory::Decay(60.0);
//! ```
//!
//! An actor model has two parts, which are fitted apart. [`Statistics::of_durations`] follows a
//! history of [`Model::Duration`] in the same way. [`diagnose`] and [`Saved`] serve all models.
//!
//! ```
//! use remflow_core::{Control, Events, History, HistoryOptions, Model, Statistics, diagnose, fit};
//!
//! let times = [1.0, 2.5, 3.0, 4.5, 6.0, 6.5, 8.0, 9.5];
//! let events = Events::new(times, "ABABCACA".chars(), "BABAABBC".chars());
//! let (control, mut options) = (Control::default(), HistoryOptions::default());
//! options.model = Model::Actor;
//! let history = History::new(&events, &options, &control)?;
//! let (of_senders, of_receivers) = ("~ outdegreeSender()".parse()?, "~ inertia()".parse()?);
//! let senders = Statistics::of_senders(&history, &of_senders, &Default::default(), &control)?;
//! let choices = Statistics::of_receivers(&history, &of_receivers, &Default::default(), &control)?;
//! for part in [senders, choices] {
//!     let model = fit(&part, &Default::default(), &control)?;
//!     let found = diagnose(&part, &model.coefficients.to_vec(), &control)?;
//!     assert_eq!(found.standings.len(), 7);
//! }
//! # Ok::<(), remflow_core::Error>(())
//! ```
//!
//! Bad input is an [`Error`]. Warnings are data: see [`History::warnings`],
//! [`Statistics::warnings`] and [`Fit::warnings`]. [`EFFECTS`] lists the effects.
//!
//! The feature `polars` adds `Events::from_polars` and `Fit::to_polars`. The feature `lapack`
//! does the small dense algebra with the system's OpenBLAS.

mod backend;
mod choice;
mod comparison;
mod control;
mod covariates;
mod design;
mod diagnostics;
mod effects;
mod effects_over_time;
mod error;
mod estimate;
mod evaluate;
mod floats;
mod forecast;
mod formula;
#[cfg(feature = "polars")]
mod frames;
mod groups;
mod history;
mod inference;
pub mod input;
mod intervals;
mod likelihood;
mod limits;
mod linalg;
mod packed;
mod past;
mod saving;
mod simd;
mod spans;
mod statistics;

pub use backend::{BACKEND_NAMES, Backend, Cpu, Ndarray, Plan, Usage, select_backend};
pub use comparison::likelihood_difference;
pub use control::{Control, Progress};
pub use covariates::{Covariates, Table, Variable};
pub use diagnostics::{Diagnostics, RowResiduals, Standing, diagnose, row_residuals};
pub use effects::{EFFECTS, Effect, Family, Parameter, ParameterKind};
pub use effects_over_time::{EffectsOverTime, effects_over_time};
pub use error::{Error, Result, Warning, WarningKind};
pub use estimate::{
    AttributeFit, AttributeKind, Bayes, Classes, Cluster, Clusters, Coefficient, CrossValidation,
    Details, ElasticNet, Estimator, Fit, FitOptions, Folds, HalfLife, LambdaRule, Leapfrog,
    Mixture, NormalPrior, Path, Penalised, Posterior, RandomEffect, RandomTerm, Shrinkage,
    ShrinkagePrior, Shrunk, Stop, Waic, Window, WindowFits, Windows, fit, fit_attribute,
    fit_windows,
};
pub use evaluate::Evaluator;
pub use forecast::{
    Accuracy, Envelope, Evaluation, Forecast, GoodnessOfFit, Holdout, Predicted, Prediction, Run,
    Score, Scores, Simulated, Simulation, Start, evaluate,
};
pub use formula::{Formula, Term, Value};
pub use groups::{Factor, Group};
pub use history::{
    Audit, Convention, Dyad, Ends, Epoch, Event, Events, History, HistoryOptions, Labels,
    ManualRiskSet, Model, Origin, Pauses, Presence, Resolution, RiskSet, RiskSetKind, Row, Source,
    Stays, Time, TimeUnit, Times,
};
pub use inference::{Constancy, Test, lr_test, test_constant_effects};
pub use likelihood::{Likelihood, LikelihoodOptions, LogLikelihood, Ties, log_likelihood, plan};
pub use ndarray;
pub use past::Memory;
pub use saving::Saved;
pub use statistics::{Arrays, InstantEnds, Part, Sampling, Statistics, StatisticsOptions, Step};

/// What a [`Backend`] in another of remflow's crates needs. It may change in any release.
#[doc(hidden)]
pub mod engine {
    pub use crate::backend::{
        Crew, Engine, Fallback, Remote, Selector, Station, Stations, Task, on_each_instruction_set,
    };
    pub use crate::design::{Changes, Input, Instruction, Layer, Program, Role, Scope};
    pub use crate::evaluate::ROUNDING;
    pub use crate::likelihood::{Derivatives, Rule, Scoring};
    pub use crate::limits::{check_memory, check_memory_or, check_size};
    pub use crate::packed::len as packed_len;
    pub use crate::statistics::RowCursor;
}
