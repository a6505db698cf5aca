//! Runs a model forward: prediction, scores of later events, simulation and goodness of fit.
//!
//! The effects' own rules are kept and told one time point after another, so nothing can be read
//! from the future, and a new effect needs no code here.

mod active;
mod arrivals;
mod baselines;
mod closures;
mod envelope;
mod evaluation;
mod event_log;
mod expression;
mod goodness;
mod grid;
mod live_rates;
mod live_sets;
mod model;
mod pair_bounds;
mod pair_rows;
mod predict;
mod presence;
mod proposal;
mod ranked_rows;
mod runner;
mod running_scores;
mod running_spread;
mod sampler;
mod series_ranges;
mod sets;
mod simulate;
mod sorted_cells;
mod standardiser;
mod stream;
mod summaries;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use itertools::Itertools;

use crate::data::{History, HistoryOptions, Model, Process, RiskSetKind, Time, Times};
use crate::design::{ColumnKind, Expr, Part, RiskSets, Units};
use crate::effects::{Missing, Notes};
use crate::estimate::{Details, Fit};
use crate::formula::Formula;
use crate::statistics::{
    BuiltColumns, InstantEnds, ModelSpec, Provenance, Shift, Statistics, StatisticsOptions,
};
use crate::support::{Control, Result, Warning, listed, quoted, refuse};

pub use evaluation::{Accuracy, Evaluation, Holdout, evaluate};
pub use goodness::{Envelope, GoodnessOfFit};
pub use predict::{Predicted, Prediction, Rivals, Score, Scores};
pub use simulate::{Run, Simulated, Simulation, Start};

/// A model with coefficients, ready to run forward from its history.
#[derive(Debug, Clone)]
pub struct Forecast {
    history: History,
    parts: Vec<ModelPart>,
    names: Vec<String>,
    /// For each statistic, whether it can grow with the events, unlike a baseline or a covariate.
    is_of_the_past: Vec<bool>,
    coefficients: Vec<f64>,
    /// The sizes that simulated sets are drawn from, in place of the observed ones.
    sizes: Arc<[usize]>,
    /// The statistics that read the time of the event that they help to explain.
    read_the_present: Vec<String>,
    /// Each network with a table, and the date from which its last row counts.
    last_rows: Vec<(String, f64)>,
    /// Why it can take no events beyond the fitted ones.
    limits: Vec<String>,
    warnings: Vec<Warning>,
}

/// One part of the model.
#[derive(Debug, Clone)]
struct ModelPart {
    provenance: Provenance,
    fitted: Option<(Statistics, Fit)>,
}

impl Forecast {
    /// From the fit of each part of a model. Random effects count at their modes, and each level of
    /// a mixture is in its likeliest class.
    pub fn of_fits(parts: &[(Statistics, Fit)], control: &Control) -> Result<Self> {
        let statistics = Vec::from_iter(parts.iter().map(|part| part.0.clone()));
        let history = Statistics::history_of_parts(&statistics)?;
        history.refuse_sequences("a forecast", "choose one with fit.for_sequence()")?;
        let piece = |(statistics, fit): &(Statistics, Fit)| {
            fit.check(statistics)?;
            if statistics.provenance().specs.is_empty() {
                refuse!(
                    "the later values of your own matrices are unknown, so this model cannot predict, score or simulate"
                );
            }
            let provenance = statistics
                .provenance()
                .with_half_lives(fit.half_lives.iter().map(|it| (&it.term, it.estimate)));
            Ok(ModelPart { provenance, fitted: Some((statistics.clone(), fit.clone())) })
        };
        let mut forecast =
            Self::new(history.clone(), parts.iter().map(piece).collect::<Result<_>>()?, control)?;
        forecast.warnings.clear();
        if parts.iter().any(|(_, fit)| !fit.converged()) {
            forecast.warnings.push(Warning::convergence(
                "the fit did not converge, so what follows from it means little".into(),
            ));
        }
        forecast.with_coefficients(&Vec::from_iter(
            parts.iter().flat_map(|(_, fit)| fit.coefficients.iter().copied()),
        ))
    }

    /// The same for one of the [`sequences`](History::sequences) of the fitted history.
    pub fn of_sequence(
        parts: &[(Statistics, Fit)],
        index: usize,
        control: &Control,
    ) -> Result<Self> {
        let of_part = |(statistics, fit): &(Statistics, Fit)| {
            if matches!(
                fit.details,
                Some(Details::Fixed(_) | Details::Random(_) | Details::Mixture(_))
            ) {
                refuse!(
                    "a forecast of one sequence does not apply to fixed or random effects or mixtures"
                );
            }
            Ok((statistics.of_sequence(index, control)?, fit.clone()))
        };
        Self::of_fits(&parts.iter().map(of_part).collect::<Result<Vec<_>>>()?, control)
    }

    /// A model without a history, among the actors of `options`, with all coefficients 0.
    ///
    /// `formulas` are those of the ties; of the senders and the receivers; of the starts and the ends; or
    /// of the sets, after any of the senders. With several `types` the risk set must be extended by type.
    pub fn of_formulas(
        formulas: &[Formula],
        options: &HistoryOptions,
        types: &[String],
        of_statistics: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        if matches!(options.riskset, RiskSetKind::Active | RiskSetKind::ActiveSaturated) {
            refuse!(
                "riskset='{}' is made of observed events; give riskset='manual'",
                options.riskset
            );
        }
        if types.len() > 1 && !options.extend_riskset_by_type {
            refuse!("the model says nothing about types unless the risk set is extended by type");
        }
        let history = History::blank(options, types)?;
        if history.enters_by_event() {
            refuse!("presence='first_event' needs observed events; give a table of stays");
        }
        if history.riskset().size() == 0 {
            refuse!("no dyad is at risk; there must be at least two actors");
        }
        let of_statistics = &StatisticsOptions { first: 1, ..of_statistics.clone() };
        if of_statistics.missing == Missing::Absent {
            refuse!(
                "missing='absent' does not apply without observed events; leave those actors out"
            );
        }
        let spec = |part, first, second| {
            ModelSpec::new(part, [Some(first), second], &history, of_statistics)
        };
        let specs = match (options.model, formulas) {
            (Model::Tie | Model::Coordination, [ties]) => vec![spec(Part::Tie, ties, None)],
            (Model::Actor, [senders, receivers]) => {
                vec![spec(Part::Sender, senders, None), spec(Part::Receiver, receivers, None)]
            }
            (Model::Hyper, [sets]) => vec![spec(Part::Set, sets, None)],
            (Model::Hyper, [senders, sets]) => {
                vec![spec(Part::Sender, senders, None), spec(Part::Set, sets, None)]
            }
            (Model::Duration, [starts, ends]) => vec![spec(Part::Duration, starts, Some(ends))],
            _ => refuse!(
                "a tie model is simulated from one formula, and an actor or a duration model from both of its two"
            ),
        };
        let piece = |spec: Result<Arc<ModelSpec>>| {
            let spec = spec?;
            let spec = spec.with_ranges(&history, None)?.unwrap_or(spec);
            let count = spec.build(&history, true, control)?.columns.len();
            let provenance = Provenance::whole(spec, count);
            Ok(ModelPart { provenance, fitted: None })
        };
        Self::new(history.clone(), specs.into_iter().map(piece).collect::<Result<_>>()?, control)
    }

    fn new(history: History, parts: Vec<ModelPart>, control: &Control) -> Result<Self> {
        let (mut names, mut is_of_the_past, mut notes) = (Vec::new(), Vec::new(), Notes::default());
        notes.warnings.extend_from_slice(history.warnings());
        for part in &parts {
            let built = control.install(|| part.built(&history, control))?;
            let prefix = match part.part() {
                Part::Sender => "sender::",
                Part::Receiver => "receiver::",
                Part::Set if parts.len() > 1 => "receiver::",
                _ => "",
            };
            let has_coefficient = |&(_, &(spec, k)): &(usize, &(usize, usize))| {
                built[spec].columns[k].kind != ColumnKind::Offset
            };
            for (at, &(spec, k)) in
                part.provenance.columns.iter().enumerate().filter(has_coefficient)
            {
                let name = part.provenance.names.get(at).unwrap_or(&built[spec].columns[k].name);
                names.push(format!("{prefix}{name}"));
                is_of_the_past.push(built[spec].columns[k].reads_the_past());
            }
            built.into_iter().for_each(|own| notes.append(own.notes));
        }
        if !notes.estimated.is_empty() {
            refuse!(
                "the half-life of {} is to be estimated; give memory_value a number",
                listed(notes.estimated)
            );
        }
        let (coefficients, read_the_present) =
            (vec![0.0; names.len()], notes.read_the_present.into_iter().unique().collect());
        Ok(Self {
            history,
            parts,
            names,
            is_of_the_past,
            coefficients,
            sizes: Arc::default(),
            read_the_present,
            last_rows: notes.last_rows,
            limits: notes.limits,
            warnings: notes.warnings,
        })
    }

    /// The same with other coefficients, in the order of [`names`](Self::names).
    pub fn with_coefficients(self, coefficients: &[f64]) -> Result<Self> {
        if coefficients.len() != self.names.len() || coefficients.iter().any(|it| !it.is_finite()) {
            refuse!(
                "there must be a finite coefficient for each of {} statistics: {}",
                self.names.len(),
                listed(&self.names)
            );
        }
        Ok(Self { coefficients: coefficients.to_vec(), ..self })
    }

    /// The statistics. Those of an actor model are `sender::x` and `receiver::x`.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The history that it continues, whose ids the results have. It may have no events.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// What the caller should know before relying on it.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Says so if a network has rows that begin to count after `date`.
    fn known_rows(&self, date: f64) -> Option<Warning> {
        let later = self.last_rows.iter().filter(|it| it.1 > self.history.rounding().after(date));
        let names = Vec::from_iter(later.map(|it| &it.0).unique());
        (!names.is_empty()).then(|| {
            Warning::input(format!(
                "this forecast takes the later rows of the network {} as known",
                listed(names)
            ))
        })
    }

    /// For a forecast that takes in events beyond the fitted ones.
    fn check_further_events(&self) -> Result<()> {
        self.limits.first().map_or(Ok(()), |reason| {
            refuse!("this model can neither score later events nor simulate, since {reason}")
        })
    }

    fn has_part(&self, part: Part) -> bool {
        self.parts.iter().any(|piece| piece.part() == part)
    }

    /// Whether it says nothing of when events happen.
    fn is_ordinal(&self) -> bool {
        self.parts[0].part().is_ordinal(&self.history)
    }

    /// What the fit's events of length 0 have added to `baseline.end`.
    fn instant_ends(&self) -> Option<InstantEnds> {
        self.parts[0].fitted.as_ref()?.0.instant_ends()
    }

    /// The reading of the value of `argument`. Under remverse's convention it is a rank in ordinal time.
    fn read(&self, instant: Time, argument: &str) -> Result<f64> {
        let found = match instant {
            Time::Number(rank) if self.history.reads_ranks() => Some(vec![rank]),
            Time::Number(time) => self.history.dates_of(&Times::Numbers(vec![time])),
            Time::Instant(_) if self.history.reads_ranks() => None,
            Time::Instant(time) => self.history.dates_of(&Times::Instants(vec![Some(time)])),
        };
        match found.as_deref() {
            Some(&[reading]) if reading.is_finite() => Ok(reading),
            _ => refuse!(
                "{argument} must be a finite number, or a date-time if the history counts those"
            ),
        }
    }

    fn actor(&self, label: &str, argument: &str) -> Result<u32> {
        let label = crate::data::Labels::canonical(label);
        match self.history.actor_ids().only_id(label, || argument.to_owned())? {
            Some(id) => Ok(id),
            None => refuse!("{argument} has {}, who is not in the history", quoted(label)),
        }
    }
}

impl ModelPart {
    fn part(&self) -> Part {
        self.provenance.specs[0].part
    }

    fn psi(&self, process: Process) -> f64 {
        let options = &self.provenance.specs[0].options;
        [options.psi_start, options.psi_end][process as usize]
    }

    fn shifts(&self) -> Vec<Shift<'_>> {
        self.fitted.iter().flat_map(|(_, fit)| fit.shifts()).collect()
    }

    fn units(&self) -> Result<Option<Units>> {
        self.fitted
            .as_ref()
            .filter(|_| self.shifts().iter().any(|it| it.is_of_dyads(self.part())))
            .map(|(statistics, _)| Units::of(statistics))
            .transpose()
    }

    fn built(&self, history: &History, control: &Control) -> Result<Vec<BuiltColumns>> {
        let built =
            self.provenance.specs.iter().map(|spec| spec.build(history, true, &control.quiet()));
        let built: Vec<_> = built.collect::<Result<_>>()?;
        let is_built =
            |&(spec, k): &(usize, usize)| built.get(spec).is_some_and(|it| k < it.columns.len());
        if !self.provenance.columns.iter().all(is_built) {
            refuse!("the statistics do not agree with their formulas");
        }
        Ok(built)
    }

    /// For each block, the expression of each statistic, and then the number of those that are no
    /// offsets. Their rules are added to `notes`.
    fn build(
        &self,
        history: &History,
        notes: &mut Notes,
        control: &Control,
    ) -> Result<(RiskSets, Vec<Vec<Expr>>, usize)> {
        let built = self.built(history, control)?;
        let block = |block: usize| {
            self.provenance
                .columns
                .iter()
                .map(|&(spec, k)| built[spec].exprs[block][k].clone())
                .collect()
        };
        let (risk_sets, exprs) =
            (built[0].risk_sets.clone(), (0..built[0].exprs.len()).map(block).collect());
        let columns = self.provenance.columns.iter().map(|&(spec, k)| &built[spec].columns[k]);
        let own = columns.filter(|it| it.kind != ColumnKind::Offset).count();
        built.into_iter().for_each(|own| notes.append(own.notes));
        Ok((risk_sets, exprs, own))
    }
}
