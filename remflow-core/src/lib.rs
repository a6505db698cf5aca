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
//! history of [`Model::Duration`] in the same way, and [`Statistics::of_sets`] one of [`Model::Hyper`],
//! whose rows are joined by [`Events::with_groups`]. [`diagnose`] and [`Saved`] serve all models.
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

pub mod analysis;
pub mod data;
pub mod design;
pub mod effects;
pub mod estimate;
pub mod forecast;
pub mod formula;
pub mod likelihood;
pub mod math;
pub mod saving;
pub mod statistics;
pub mod sums;
pub mod support;

pub use ndarray;

pub use analysis::diagnose;
pub use data::{Covariates, Events, History, HistoryOptions, Model, Table};
pub use effects::{EFFECTS, Network};
pub use estimate::{Fit, FitOptions, fit};
pub use formula::Memory;
pub use formula::{Formula, Term};
pub use likelihood::LikelihoodOptions;
pub use likelihood::backend::select_backend;
pub use saving::Saved;
pub use statistics::{Statistics, StatisticsOptions};
pub use support::Control;
pub use support::{Error, Result, Warning};
