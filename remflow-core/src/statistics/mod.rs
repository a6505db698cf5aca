//! The statistics of a model: a lazy array of time points by rows by columns.

mod arrays;
mod columns;
mod observed;
mod rows;
mod sampling;
mod standardise;
mod view;

use std::sync::{Arc, Mutex, OnceLock};

pub use arrays::Arrays;
pub(crate) use observed::Observed;
use rows::StoredRows;
pub use rows::{RowCursor, Rows};
pub use sampling::Sampling;
pub use view::Step;

use crate::control::Control;
use crate::covariates::Covariates;
use crate::design::{Columns, Frame, Layer};
use crate::error::{Result, Warning, counted, refuse};
use crate::formula::Formula;
use crate::history::History;
use crate::past::Memory;

/// The name of the column of ones.
pub(crate) const BASELINE: &str = "baseline";

/// What applies to all effects of a formula.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StatisticsOptions {
    /// How long events count, for the effects without a memory of their own.
    pub memory: Memory,
    /// The first time point to score, counted from 1. By default 2; earlier ones are only past.
    pub first: usize,
    /// The last time point to score. By default the last of all.
    pub last: Option<usize>,
    /// Keep only a sample of each risk set.
    pub sampling: Option<Sampling>,
    /// The table for effects on actors' attributes that have none of their own.
    pub attr_actors: Option<Covariates>,
    /// The same for `dyad`.
    pub attr_dyads: Option<Covariates>,
    /// The same for `event`.
    pub attr_events: Option<Covariates>,
}

impl Default for StatisticsOptions {
    fn default() -> Self {
        Self {
            memory: Memory::Full,
            first: 2,
            last: None,
            sampling: None,
            attr_actors: None,
            attr_dyads: None,
            attr_events: None,
        }
    }
}

/// The statistics of every row at risk at every selected time point. Cloning is cheap.
///
/// Only what changes from one time point to the next is stored. A *step* counts the selected
/// time points from 0.
#[derive(Debug, Clone)]
pub struct Statistics(Arc<Content>);

#[derive(Debug)]
struct Content {
    history: History,
    names: Vec<String>,
    baseline: Option<usize>,
    source: Source,
    observed: Observed,
    warnings: Vec<Warning>,
    /// Built by the first fit and shared by all later ones.
    layers: OnceLock<Vec<Arc<Layer>>>,
    /// Where the latest view stopped, so that reading in order plays the tape once.
    view: Mutex<Option<crate::design::Reader>>,
}

#[derive(Debug)]
enum Source {
    Design(Columns),
    Stored(StoredRows),
}

impl Statistics {
    /// Follows the effects of `formula` through `history`.
    pub fn new(
        history: &History,
        formula: &Formula,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        let frame = select_time_points(history, options)?;
        let mut warnings = Vec::from_iter(distant_origin(&frame));
        options.memory.checked()?;
        if let Some(sampling) = options.sampling {
            warnings.extend(sampling.check(&frame)?);
        }
        control.install(|| {
            let (names, columns) =
                columns::build(&frame, formula, options, control, &mut warnings)?;
            let observed = Observed::of_design(&columns)?;
            let (source, observed) = match options.sampling {
                None => (Source::Design(columns), observed),
                Some(sampling) => sampling
                    .draw(&columns, observed, control)
                    .map(|(rows, observed)| (Source::Stored(rows), observed))?,
            };
            let baseline = columns::has_baseline(history, formula).then_some(0);
            Ok(Self::assemble(history, names, baseline, source, observed, warnings))
        })
    }

    fn assemble(
        history: &History,
        names: Vec<String>,
        baseline: Option<usize>,
        source: Source,
        observed: Observed,
        warnings: Vec<Warning>,
    ) -> Self {
        let (layers, view) = Default::default();
        Self(Arc::new(Content {
            history: history.clone(),
            names,
            baseline,
            source,
            observed,
            warnings,
            layers,
            view,
        }))
    }

    /// The history that they describe.
    pub fn history(&self) -> &History {
        &self.0.history
    }

    /// The name of each column. Coefficients come in this order.
    pub fn names(&self) -> &[String] {
        &self.0.names
    }

    /// The number of selected time points.
    pub fn time_points(&self) -> usize {
        self.0.observed.points.len()
    }

    /// What the caller should know about how the formula and its tables were read.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    pub(crate) fn baseline(&self) -> Option<usize> {
        self.0.baseline
    }

    pub(crate) fn observed(&self) -> &Observed {
        &self.0.observed
    }

    pub(crate) fn is_stored(&self) -> bool {
        matches!(self.0.source, Source::Stored(_))
    }

    pub(crate) fn rows_at(&self, step: usize) -> u64 {
        match &self.0.source {
            Source::Design(_) => self.history().riskset().size(),
            Source::Stored(stored) => stored.len(step) as u64,
        }
    }

    pub(crate) fn most_rows(&self) -> u64 {
        (0..self.time_points()).map(|step| self.rows_at(step)).max().unwrap_or(0)
    }

    /// The number of rows that those of a step stand for.
    pub(crate) fn represented_rows(&self, step: usize) -> f64 {
        self.weights(step).map_or(self.rows_at(step) as f64, |weights| weights.iter().sum())
    }

    /// The design, unless the rows are stored.
    pub(crate) fn layers(&self) -> Result<Option<&[Arc<Layer>]>> {
        let Source::Design(columns) = &self.0.source else { return Ok(None) };
        // Two threads may both build it. Holding a lock across rayon's work could deadlock.
        if self.0.layers.get().is_none() {
            let _ = self.0.layers.set(Layer::all(columns)?);
        }
        Ok(self.0.layers.get().map(Vec::as_slice))
    }

    /// The memory that the statistics take, with their design if it is built.
    pub(crate) fn bytes(&self) -> f64 {
        let layers = self.0.layers.get().into_iter().flatten();
        let source = match &self.0.source {
            Source::Design(columns) => {
                columns.bytes() + layers.map(|layer| layer.own_bytes()).sum::<f64>()
            }
            Source::Stored(stored) => stored.bytes(),
        };
        source + self.0.observed.bytes()
    }
}

fn select_time_points(history: &History, options: &StatisticsOptions) -> Result<Frame> {
    let (first, points) = (options.first, history.time_points());
    if first == 0 {
        refuse!("first counts time points from 1, so it must be at least 1");
    }
    if let Some(last) = options.last.filter(|&last| last < first) {
        refuse!("last ({last}) is before first ({first}), so no time point is selected");
    }
    if first > points {
        refuse!(
            "nothing to score: first is {first}, and the history has {}",
            counted(points, "time point")
        );
    }
    Ok(Frame {
        history: history.clone(),
        points: first - 1..options.last.map_or(points, |last| last.min(points)),
    })
}

fn distant_origin(Frame { history, points }: &Frame) -> Option<Warning> {
    let (first, rest) =
        (history.waiting_time(0), history.time(history.time_points() - 1) - history.time(0));
    let is_scored = points.start == 0 && !history.is_ordinal() && !history.has_origin();
    (is_scored && rest > 0.0 && first > rest).then(|| {
        Warning::input(format!(
            "the first waiting time ({first}) is longer than all others together; set origin= to when observation began"
        ))
    })
}
