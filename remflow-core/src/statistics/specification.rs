//! From formulas to the statistics of each kind of model.

use super::intervals::with_single_intervals;
use super::sample::{Mixture, Sampling};
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::build::{self, Column, EffectRiskSets};
use super::meaning::ColumnTerms;
use super::provenance::Provenance;
use super::{Statistics, StatisticsOptions};
use crate::data::{History, Model, Process};
use crate::design::{
    BothSides, ColumnInfo, ColumnKind, Design, DurationRows, DyadRows, Expr, Part, ReceiverRows,
    RiskSets, RowKind, RowSource, SenderRows, Steps, TapeColumns,
};
use crate::effects::{Call, Notes, Recordings, Setup};
use crate::formula::{Family, Formula, Memory};
use crate::support::{Control, Result, Warning, counted, limits, refuse};

/// All that some statistics are made from, but for the history.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ModelSpec {
    pub part: Part,
    /// In a duration model, that of the starts.
    pub(super) formula: Option<Formula>,
    pub(super) end_formula: Option<Formula>,
    /// Both formulas before their smooth terms were given ranges, if they were.
    #[serde(skip)]
    pub(super) as_written: Option<[Option<Formula>; 2]>,
    pub options: StatisticsOptions,
    /// The half-lives that have been estimated, by term.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub half_lives: BTreeMap<String, f64>,
    /// Whether triads take negative sums of weights. Files of version 2 lack the field, and do.
    #[serde(default = "of_version_2")]
    pub(super) takes_negative_paths: bool,
    /// The guide of a sample, once it is fitted, so that all that is computed again draws from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) guide: Option<Mixture>,
    /// The steps, if waiting times are split.
    #[serde(skip)]
    pub nodes: Option<Arc<Steps>>,
    /// The range of the drifting terms that those are for, so that another machine finds the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<f64>,
}

fn of_version_2() -> bool {
    true
}

/// The columns of a specification, before they are put on a tape or into a forecast.
pub(crate) struct BuiltColumns {
    pub risk_sets: RiskSets,
    pub columns: Vec<ColumnInfo>,
    pub terms: Vec<ColumnTerms>,
    /// For each block, the expression of each statistic.
    pub exprs: Vec<Vec<Expr>>,
    pub notes: Notes,
}

impl Statistics {
    /// Follows the effects of a tie-oriented model through `history`.
    pub fn new(
        history: &History,
        formula: &Formula,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        ModelSpec::statistics(Part::Tie, [Some(formula), None], history, options, control)
    }

    /// The first step of an actor model: who sends next.
    pub fn of_senders(
        history: &History,
        formula: &Formula,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        ModelSpec::statistics(Part::Sender, [Some(formula), None], history, options, control)
    }

    /// Its second step: whom the sender of each event chooses. The two are fitted apart.
    pub fn of_receivers(
        history: &History,
        formula: &Formula,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        ModelSpec::statistics(Part::Receiver, [Some(formula), None], history, options, control)
    }

    /// Other effects on the same rows, with the same options. In a duration model the `formulas`
    /// are those of the starts and of the ends.
    pub fn with_formulas(
        &self,
        formulas: [Option<&Formula>; 2],
        control: &Control,
    ) -> Result<Self> {
        let Some(spec) = self.provenance().specs.first() else {
            refuse!("your own matrices have no options for other effects; give their statistics");
        };
        let (none, has) = (Formula::default(), spec.processes());
        if formulas.iter().zip(has).any(|(formula, has)| formula.is_some() && !has) {
            refuse!("there are candidates for a part that the model does not have");
        }
        let formulas = [0, 1].map(|at| formulas[at].or(Some(&none)).filter(|_| has[at]));
        ModelSpec::new(spec.part, formulas, self.history(), &spec.options)?
            .compute(self.history(), control)
    }

    /// A duration model. A process without a formula has no rows.
    pub fn of_durations(
        history: &History,
        start: Option<&Formula>,
        end: Option<&Formula>,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        ModelSpec::statistics(Part::Duration, [start, end], history, options, control)
    }
}

impl Part {
    pub(super) fn check(self, history: &History) -> Result<()> {
        let (needed, other) = match self {
            Self::Tie => (Model::Tie, Some(Model::Coordination)),
            Self::Sender => (Model::Actor, history.is_directed().then_some(Model::Hyper)),
            Self::Receiver => (Model::Actor, None),
            Self::Duration => (Model::Duration, None),
            Self::Set => (Model::Hyper, None),
        };
        if needed != history.model() && other != Some(history.model()) {
            refuse!(
                "{self} statistics need a history of the {needed} model, not of the {} model",
                history.model()
            );
        }
        Ok(())
    }
}

impl ModelSpec {
    pub fn new(
        part: Part,
        formulas: [Option<&Formula>; 2],
        history: &History,
        options: &StatisticsOptions,
    ) -> Result<Arc<Self>> {
        let [formula, end_formula] =
            formulas.map(|it| it.map(|it| with_single_intervals(it, options, history)).transpose());
        let spec = Self {
            part,
            formula: formula?,
            end_formula: end_formula?,
            as_written: None,
            options: options.clone(),
            half_lives: BTreeMap::new(),
            takes_negative_paths: false,
            guide: None,
            nodes: None,
            range: None,
        };
        let takes_shared = |call: &Call| {
            let is_shared = |name| call.memories_of(name, &options.networks, &[]).is_empty();
            call.effect.family == Family::Counts && call.pasts().any(is_shared)
        };
        let terms =
            [&spec.formula, &spec.end_formula].into_iter().flatten().flat_map(Formula::terms);
        for call in terms
            .filter(|_| !options.later_intervals.is_empty())
            .filter_map(|it| spec.call(it, history))
        {
            if call.with_operands().into_iter().any(takes_shared) {
                refuse!(
                    "{}: memory_value has several intervals, but here an effect takes one; give it its own memory=",
                    call.label()
                );
            }
        }
        Ok(Arc::new(spec))
    }

    pub(super) fn statistics(
        part: Part,
        formulas: [Option<&Formula>; 2],
        history: &History,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Statistics> {
        let history = &options.modelled_history(history, formulas, control)?;
        Self::new(part, formulas, history, options)?.compute(history, control)
    }

    /// Whether each process of a duration model has a formula.
    pub fn processes(&self) -> [bool; 2] {
        [self.formula.is_some(), self.end_formula.is_some()]
    }

    fn lacks_guide(&self) -> Option<Sampling> {
        let is_wanted = self.guide.is_none() && self.part != Part::Set;
        self.options.sampling.filter(|sampling| sampling.is_guided && is_wanted)
    }

    fn with_guide(&self, guide: Mixture) -> Arc<Self> {
        Arc::new(Self { guide: Some(guide), ..self.clone() })
    }

    pub fn compute(self: &Arc<Self>, history: &History, control: &Control) -> Result<Statistics> {
        self.compute_after(history, None, control)
    }

    /// The same at the nodes, with the `earlier` design of the time points and its recordings.
    pub(super) fn compute_after(
        self: &Arc<Self>,
        history: &History,
        earlier: Option<(&Design, &Recordings)>,
        control: &Control,
    ) -> Result<Statistics> {
        if let Some(settled) = self.with_ranges(history, Some(control))? {
            return settled.compute(history, control);
        }
        if let Some(longest) = history.sequences().iter().max_by_key(|own| own.events().len()) {
            self.check(history)?;
            if let Some(sampling) = self.lacks_guide() {
                let guide = control.install(|| {
                    let BuiltColumns { risk_sets, exprs, .. } =
                        self.build(longest, false, control)?;
                    sampling.fit_guide(&TapeColumns::new(&risk_sets, exprs, Vec::new())?, control)
                });
                // A sequence that cannot be scored is reported, or left out, with the others.
                control.check()?;
                let guide = guide.unwrap_or_else(|_| Mixture::of_uniform_draws());
                return self.with_guide(guide).compute(history, control);
            }
            let compute = |own: &History, control: &Control| self.compute(own, control);
            return Statistics::of_sequences(
                history,
                history.sequences(),
                self.options.first,
                compute,
                control,
            );
        }
        control.install(|| {
            let own = Recordings::default();
            let recordings = earlier.map_or(&own, |it| it.1);
            let BuiltColumns { risk_sets, columns, terms, exprs, notes } =
                self.build_with(history, false, recordings, control)?;
            let (mut spec, mut warnings, count) = (self.clone(), notes.warnings, columns.len());
            let values =
                |exprs| TapeColumns::new(&risk_sets, exprs, risk_sets.log_counts(control)?);
            let design = match self.options.sampling {
                _ if self.part == Part::Set => {
                    self.design_of_sets(&risk_sets, columns, exprs.concat(), control)?
                }
                None if let Some((design, _)) = earlier => {
                    design.at_nodes(columns, values(exprs)?)?
                }
                None => Design::of_tape(columns, values(exprs)?)?,
                Some(sampling) => {
                    let values = values(exprs)?;
                    warnings.extend(sampling.check(&risk_sets)?);
                    if self.lacks_guide().is_some() {
                        spec = self.with_guide(sampling.fit_guide(&values, control)?);
                    }
                    let (rows, observed) = sampling.draw(&values, spec.guide.as_ref(), control)?;
                    Design::new(history, self.part, columns, RowSource::Stored(rows), observed)
                }
            };
            let provenance = Provenance {
                motion: notes.motion,
                estimated: notes.estimated,
                remarks: notes.remarks.into_iter().unique().collect(),
                column_terms: vec![terms],
                ..Provenance::whole(spec, count)
            };
            let kept = (self.nodes.is_none() && !provenance.motion.is_none()).then_some(own);
            Ok(Statistics::assemble(design, provenance)
                .with(|it| (it.warnings, it.recordings) = (warnings, kept)))
        })
    }

    pub fn build(
        &self,
        history: &History,
        is_forecast: bool,
        control: &Control,
    ) -> Result<BuiltColumns> {
        self.build_with(history, is_forecast, &Recordings::default(), control)
    }

    fn build_with(
        &self,
        history: &History,
        is_forecast: bool,
        recordings: &Recordings,
        control: &Control,
    ) -> Result<BuiltColumns> {
        self.check(history)?;
        let kind: Arc<dyn RowKind> = match self.part {
            Part::Tie => Arc::new(DyadRows),
            // The effects on sets are followed on the dyads that the sets are made of.
            Part::Set if !history.is_directed() => Arc::new(DyadRows),
            Part::Sender => {
                Arc::new(SenderRows { senders: history.riskset().senders(), is_restricted: true })
            }
            Part::Receiver | Part::Set => Arc::new(ReceiverRows { is_restricted: true }),
            Part::Duration => Arc::new(DurationRows::new(history, self.processes())?),
        };
        let points = select_time_points(history, &self.options)?;
        let risk_sets = RiskSets::new(history, points, kind, self.nodes.clone());
        if risk_sets.points.start == 0 && !self.part.is_ordinal(history) && !is_forecast {
            history.refuse_late_origin()?;
        }
        if risk_sets.steps() == 0 && !is_forecast {
            refuse!(
                "nothing to score: each event at the selected time points has an actor who is not yet at risk"
            );
        }
        let setup = Setup {
            is_forecast,
            is_sampled: self.reads_few_dyads(history),
            takes_negative_paths: self.takes_negative_paths,
            ..self.options.setup(&self.half_lives, recordings, control)
        };
        let mut notes = Notes::default();
        notes.warnings.extend(distant_origin(&risk_sets).filter(|_| !self.part.is_by_event()));
        let mut built = match (self.part, &self.formula) {
            (Part::Tie | Part::Sender | Part::Receiver | Part::Set, Some(formula)) => {
                let sides = history
                    .is_of_mutual_choices()
                    .then(|| risk_sets.of_dyads(history.seen_from_each_side()));
                let sets = EffectRiskSets {
                    part: self.part,
                    risk_sets: sides.as_ref().unwrap_or(&risk_sets),
                    active: None,
                    has_baseline: !self.part.is_ordinal(history),
                };
                build::build(&sets, formula, setup, &mut notes)?
            }
            _ => self.of_both_processes(&risk_sets, setup, &mut notes)?,
        };
        notes.warnings = notes.warnings.drain(..).unique_by(|it| it.message.clone()).collect();
        notes.estimated = notes.estimated.drain(..).unique().collect();
        if self.options.memory == Memory::Estimated
            && notes.estimated.is_empty()
            && self.half_lives.is_empty()
            && matches!(self.part, Part::Tie | Part::Set)
        {
            refuse!("memory_value='estimate' needs an effect that counts events");
        }
        let describe = |column: &Column| ColumnInfo {
            drifts: column.blocks.iter().any(|expr| expr.reads().drift),
            ..self.describe(column.name.clone(), &column.terms, history)
        };
        built.sort_by_cached_key(|column| describe(column).kind == ColumnKind::Offset);
        if history.is_of_mutual_choices() && !is_forecast {
            let mut sides = BothSides::default();
            built.iter_mut().for_each(|column| column.blocks[0] = sides.sum(&column.blocks[0]));
        }
        for column in built.iter_mut().filter(|_| self.part == Part::Set) {
            column.blocks[0] = column.blocks[0].for_sets(history.is_directed());
        }
        let of_block = |block: usize| built.iter().map(|it| it.blocks[block].clone()).collect();
        Ok(BuiltColumns {
            exprs: (0..risk_sets.blocks()).map(of_block).collect(),
            columns: built.iter().map(describe).collect(),
            terms: built.into_iter().map(|it| it.terms).collect(),
            risk_sets,
            notes,
        })
    }

    fn check(&self, history: &History) -> Result<()> {
        let (options, is_duration) = (&self.options, self.part == Part::Duration);
        self.part.check(history)?;
        options.memory.checked()?;
        if self.formula.is_none() && !(is_duration && self.end_formula.is_some()) {
            refuse!("there is no formula");
        }
        if options.sampling.is_some_and(|it| !it.is_guided)
            && !matches!(self.part, Part::Tie | Part::Set)
        {
            refuse!(
                "uniform sampling applies to tie-oriented models without durations only; use sampling='guided'"
            );
        }
        if options.sampling.is_some() && history.is_of_mutual_choices() {
            refuse!("sampling does not apply to model='coordination'");
        }
        if options.sampling.is_some_and(|it| !it.is_guided)
            && history.runs()[0].closures().is_some()
        {
            refuse!(
                "uniform sampling does not apply to dyads that leave the risk set; use sampling='guided'"
            );
        }
        options
            .networks
            .values()
            .flat_map(|it| &it.memories)
            .try_for_each(|it| it.checked().map(drop))?;
        if self.guide.as_ref().is_some_and(|guide| !guide.is_sound()) {
            refuse!("the weights of the sample's guide are damaged");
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

    /// A row is zero in the columns of the other process.
    fn of_both_processes(
        &self,
        risk_sets: &RiskSets,
        setup: Setup,
        notes: &mut Notes,
    ) -> Result<Vec<Column>> {
        let (history, formulas) = (&risk_sets.history, [&self.formula, &self.end_formula]);
        let mut columns = Vec::new();
        for (process, psi) in
            Process::BOTH.into_iter().zip([self.options.psi_start, self.options.psi_end])
        {
            let Some(formula) = formulas[process as usize] else { continue };
            let [weighted, active] =
                [history.weighted_by_length(process, psi)?, history.of_active_events(process)]
                    .map(|history| risk_sets.of_dyads(history));
            // In ordinal time, that of the ends is the log ratio of the two processes' rates.
            let has_baseline = !history.is_ordinal()
                || (process == Process::End && self.formula.is_some() && history.is_continuous());
            let sets = EffectRiskSets {
                part: self.part,
                risk_sets: &weighted,
                active: Some((process, &active)),
                has_baseline,
            };
            let built = build::build(&sets, formula, setup, notes);
            for column in built.map_err(|error| {
                if process == Process::End { error.about("end_effects") } else { error }
            })? {
                let in_block = |block| match risk_sets.kind.process(block) {
                    (own, kind) if own == process => column.blocks[kind].clone(),
                    _ => Expr::constant(0.0),
                };
                let blocks = (0..risk_sets.blocks()).map(in_block).collect();
                columns.push(Column { name: column.name + process.suffix(), blocks, ..column });
            }
        }
        limits::check("the number of statistics", columns.len(), limits::STATISTICS)?;
        Ok(columns)
    }
}

fn select_time_points(
    history: &History,
    options: &StatisticsOptions,
) -> Result<std::ops::Range<usize>> {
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
    Ok(first - 1..options.last.map_or(points, |last| last.min(points)))
}

fn distant_origin(RiskSets { history, points, .. }: &RiskSets) -> Option<Warning> {
    let (first, rest) =
        (history.waiting_time(0), history.time(history.time_points() - 1) - history.time(0));
    let is_scored = points.start == 0 && !history.is_ordinal() && !history.has_origin();
    (is_scored && rest > 0.0 && first > rest).then(|| {
        Warning::input(format!(
            "the first waiting time ({first}) is longer than all others together; set origin= to when observation began"
        ))
    })
}
