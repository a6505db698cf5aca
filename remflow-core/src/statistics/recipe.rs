//! From formulas to the statistics of each kind of model.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::columns::{self, Walks};
use super::{Heading, Observed, Part, Source, Statistics, StatisticsOptions};
use crate::control::Control;
use crate::design::{Columns, Expr, Frame, Population, Spells};
use crate::error::{Result, Warning, counted, refuse};
use crate::formula::Formula;
use crate::history::{History, Model, Process};
use crate::limits;

/// All that some statistics are made from, but for the history.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Recipe {
    part: Part,
    /// In a duration model, that of the starts.
    formula: Option<Formula>,
    end_formula: Option<Formula>,
    options: StatisticsOptions,
}

/// Where each column of a design comes from, which is what is saved of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub recipes: Vec<Arc<Recipe>>,
    /// For each column, a recipe and a column of that one.
    pub columns: Vec<(usize, usize)>,
}

impl Statistics {
    /// Follows the effects of a tie-oriented model through `history`.
    pub fn new(
        history: &History,
        formula: &Formula,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        Recipe::new(Part::Tie, [Some(formula), None], options).follow(history, control)
    }

    /// The first step of an actor model: who sends next.
    pub fn of_senders(
        history: &History,
        formula: &Formula,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        Recipe::new(Part::Sender, [Some(formula), None], options).follow(history, control)
    }

    /// Its second step: whom the sender of each event chooses. The two are fitted apart.
    pub fn of_receivers(
        history: &History,
        formula: &Formula,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        Recipe::new(Part::Receiver, [Some(formula), None], options).follow(history, control)
    }

    /// A duration model. A process without a formula has no rows.
    pub fn of_durations(
        history: &History,
        start: Option<&Formula>,
        end: Option<&Formula>,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        Recipe::new(Part::Duration, [start, end], options).follow(history, control)
    }
}

impl Part {
    pub(super) fn check(self, history: &History) -> Result<()> {
        let needed = match self {
            Self::Tie => Model::Tie,
            Self::Sender | Self::Receiver => Model::Actor,
            Self::Duration => Model::Duration,
        };
        if needed != history.model() {
            refuse!(
                "{self} statistics need a history of the {needed} model, not of the {} model",
                history.model()
            );
        }
        Ok(())
    }
}

impl Recipe {
    fn new(part: Part, formulas: [Option<&Formula>; 2], options: &StatisticsOptions) -> Arc<Self> {
        let [formula, end_formula] = formulas.map(Option::<&_>::cloned);
        Arc::new(Self { part, formula, end_formula, options: options.clone() })
    }

    /// The same for other time points of the history, from 0.
    pub fn during(&self, points: &std::ops::Range<usize>) -> Self {
        let options = StatisticsOptions {
            first: points.start + 1,
            last: Some(points.end),
            ..self.options.clone()
        };
        Self { options, ..self.clone() }
    }

    pub fn follow(self: &Arc<Self>, history: &History, control: &Control) -> Result<Statistics> {
        let (part, options) = (self.part, &self.options);
        self.check(history)?;
        let frame = select_time_points(history, options)?;
        let mut warnings =
            Vec::from_iter(distant_origin(&frame).filter(|_| part != Part::Receiver));
        if let Some(sampling) = options.sampling {
            warnings.extend(sampling.check(&frame)?);
        }
        control.install(|| {
            let mut heading = Heading { part, names: Vec::new(), baselines: Vec::new(), warnings };
            let columns = match (part, &self.formula) {
                (Part::Tie | Part::Sender | Part::Receiver, Some(formula)) => {
                    self.of_one_process(frame, formula, &mut heading, control)?
                }
                _ => self.of_both_processes(frame, &mut heading, control)?,
            };
            let Some(sampling) = options.sampling else {
                let picks = (0..heading.names.len()).map(|column| (0, column)).collect();
                let origin = Origin { recipes: vec![self.clone()], columns: picks };
                return Statistics::of_design(heading, columns, origin);
            };
            let (rows, observed) =
                sampling.draw(&columns, Observed::of_design(&columns)?, control)?;
            Ok(Statistics::assemble(history, heading, Source::Stored(rows), observed))
        })
    }

    fn check(&self, history: &History) -> Result<()> {
        let (options, is_duration) = (&self.options, self.part == Part::Duration);
        self.part.check(history)?;
        options.memory.checked()?;
        if self.formula.is_none() && !(is_duration && self.end_formula.is_some()) {
            refuse!("there is no formula");
        }
        if options.sampling.is_some() && self.part != Part::Tie {
            refuse!("sampling applies to tie-oriented models without durations only");
        }
        let powers = [
            ("start", options.psi_start, &self.formula),
            ("end", options.psi_end, &self.end_formula),
        ];
        for (process, psi, formula) in powers {
            if !psi.is_finite() {
                refuse!("psi_{process} is {psi}; it must be finite");
            }
            if psi != 1.0 && !(is_duration && formula.is_some()) {
                refuse!("psi_{process} applies only to the {process}_effects of a duration model");
            }
        }
        Ok(())
    }

    fn of_one_process(
        &self,
        frame: Frame,
        formula: &Formula,
        heading: &mut Heading,
        control: &Control,
    ) -> Result<Columns> {
        let riskset = frame.history.riskset();
        let population = match self.part {
            Part::Sender => Population::Senders(riskset.senders().into()),
            Part::Receiver => Population::Receivers(riskset.clone()),
            _ => Population::Dyads,
        };
        let frame = Frame { population, ..frame };
        let walks = Walks { part: self.part, frame: &frame, active: None };
        let exprs = columns::build(&walks, formula, &self.options, control, heading)?;
        Columns::new(&frame, exprs, Vec::new())
    }

    /// A row is zero in the columns of the other process.
    fn of_both_processes(
        &self,
        frame: Frame,
        heading: &mut Heading,
        control: &Control,
    ) -> Result<Columns> {
        let (history, formulas) = (&frame.history, [&self.formula, &self.end_formula]);
        let spells = Arc::new(Spells::new(history, formulas.map(Option::is_some))?);
        let mut layers: Vec<Vec<Expr>> = Vec::new();
        for (process, psi) in
            Process::BOTH.into_iter().zip([self.options.psi_start, self.options.psi_end])
        {
            let Some(formula) = formulas[process as usize] else { continue };
            let [weighted, active] =
                [history.weighted_by_length(process, psi)?, history.of_active_events(process)]
                    .map(|history| Frame { history, ..frame.clone() });
            let walks = Walks { part: self.part, frame: &weighted, active: Some(&active) };
            let before = heading.names.len();
            let exprs = columns::build(&walks, formula, &self.options, control, heading);
            let exprs = exprs.map_err(|error| process_hint(error, process))?;
            heading.names[before..].iter_mut().for_each(|name| *name += process.suffix());
            layers.extend(
                exprs.into_iter().map(|own| [vec![Expr::constant(0.0); before], own].concat()),
            );
        }
        limits::check("the number of statistics", heading.names.len(), limits::STATISTICS)?;
        layers.iter_mut().for_each(|layer| layer.resize(heading.names.len(), Expr::constant(0.0)));
        let frame = Frame { population: Population::Spells(spells.clone()), ..frame.clone() };
        Columns::new(&frame, layers, spells.log_counts(&frame, control)?)
    }
}

fn process_hint(error: crate::Error, process: Process) -> crate::Error {
    match error {
        crate::Error::Input(message) if process == Process::End => {
            let hint = if message.contains("directed") {
                "; dur_directed_end= sets whether ends are directed"
            } else {
                ""
            };
            crate::Error::Input(format!("end_effects: {message}{hint}"))
        }
        other => other,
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
        population: Population::Dyads,
    })
}

fn distant_origin(Frame { history, points, .. }: &Frame) -> Option<Warning> {
    let (first, rest) =
        (history.waiting_time(0), history.time(history.time_points() - 1) - history.time(0));
    let is_scored = points.start == 0 && !history.is_ordinal() && !history.has_origin();
    (is_scored && rest > 0.0 && first > rest).then(|| {
        Warning::input(format!(
            "the first waiting time ({first}) is longer than all others together; set origin= to when observation began"
        ))
    })
}
