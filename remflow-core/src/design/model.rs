//! The [`Design`]: the rows, columns and events of a model, wherever their values come from.

use super::rows::GuidedStep;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::block::RowBlock;
use super::column_info::{ColumnInfo, ColumnKind};
use super::observed::Observed;
use super::rows::{Part, StoredRows};
use super::sequences::Sequences;
use super::sets::SetRows;
use super::tape_columns::TapeColumns;
use crate::data::{History, Process};
use crate::support::{Error, Result};

/// All that a likelihood needs of a model, and that does not depend on the coefficients. Evaluators
/// take this, and so know no formula and no effect. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Design(Arc<DesignContent>, Option<Box<Design>>);

#[derive(Debug)]
struct DesignContent {
    history: History,
    part: Part,
    columns: Vec<ColumnInfo>,
    names: Vec<String>,
    baselines: Vec<usize>,
    source: RowSource,
    observed: Observed,
    /// The number of rows, if all steps have the same ones.
    steady_rows: Option<u64>,
    /// Built by the first fit and shared by all later ones.
    blocks_for_sums: Blocks,
    /// Built only if they differ from those.
    blocks: Blocks,
}

type Blocks = OnceLock<Option<Vec<Arc<RowBlock>>>>;

/// Where the values of the rows come from.
#[derive(Debug)]
pub(crate) enum RowSource {
    Tape(TapeColumns),
    Stored(StoredRows),
    Sequences(Sequences),
    Sets(SetRows),
}

impl Design {
    pub(crate) fn new(
        history: &History,
        part: Part,
        columns: Vec<ColumnInfo>,
        source: RowSource,
        observed: Observed,
    ) -> Self {
        let names = columns.iter().map(|it| it.name.clone()).collect();
        let baselines = columns.iter().positions(|it| it.kind == ColumnKind::Baseline).collect();
        let (history, [blocks_for_sums, blocks]) = (history.clone(), Default::default());
        let is_steady = matches!(part, Part::Tie | Part::Sender)
            && history.presence().is_none()
            && history.closures().is_none();
        let steady_rows = match &source {
            RowSource::Tape(columns) if is_steady => Some(columns.risk_sets.row_count(0)),
            _ => None,
        };
        Self(
            Arc::new(DesignContent {
                history,
                part,
                columns,
                names,
                baselines,
                source,
                observed,
                steady_rows,
                blocks_for_sums,
                blocks,
            }),
            None,
        )
    }

    pub(crate) fn of_tape(columns: Vec<ColumnInfo>, values: TapeColumns) -> Result<Self> {
        let observed = Observed::of_design(&values)?;
        Ok(Self::with_tape(columns, values, observed))
    }

    /// The same model with its `values` at the nodes of the waiting times.
    pub(crate) fn at_nodes(&self, columns: Vec<ColumnInfo>, values: TapeColumns) -> Result<Self> {
        let observed = self.observed().at_nodes(&values)?;
        Ok(Self::with_tape(columns, values, observed))
    }

    fn with_tape(columns: Vec<ColumnInfo>, values: TapeColumns, observed: Observed) -> Self {
        let sets = values.risk_sets.clone();
        Self::new(&sets.history, sets.kind.part(), columns, RowSource::Tape(values), observed)
    }

    /// Which likelihood it belongs to.
    pub fn part(&self) -> Part {
        self.0.part
    }

    /// Whether its likelihood uses only the order of the events. That of receivers always does.
    pub fn is_ordinal(&self) -> bool {
        self.part().is_ordinal(self.history())
    }

    /// The history that it describes.
    pub fn history(&self) -> &History {
        &self.0.history
    }

    /// The name of each column; no two are equal. Coefficients come in this order.
    pub fn names(&self) -> &[String] {
        &self.0.names
    }

    /// The number of steps: the selected time points, or for receivers and sets their events.
    pub fn steps(&self) -> usize {
        self.0.observed.points.len()
    }

    /// The intercepts. A duration model has one for each process.
    pub(crate) fn baselines(&self) -> &[usize] {
        &self.0.baselines
    }

    /// The intercept that cancels when the rows of a risk set are compared. Of the two of a
    /// duration model only the difference shows, and in ordinal time it has only that.
    pub(crate) fn cancelling_baseline(&self) -> Option<usize> {
        let is_difference = self.is_ordinal() && self.baselines().len() == 1;
        self.baselines().first().copied().filter(|_| !is_difference)
    }

    /// The intercept that is 1 wherever statistic `k` has a value.
    pub(crate) fn baseline_of(&self, k: usize) -> Option<usize> {
        self.baselines()
            .iter()
            .copied()
            .find(|&baseline| self.process_of(baseline) == self.process_of(k))
    }

    /// The description of each column.
    pub fn columns(&self) -> &[ColumnInfo] {
        &self.0.columns
    }

    /// The number of columns that have a coefficient to estimate. The offsets follow them.
    pub fn own_columns(&self) -> usize {
        self.columns().iter().filter(|it| it.kind != ColumnKind::Offset).count()
    }

    /// Their names.
    pub fn coefficient_names(&self) -> &[String] {
        &self.names()[..self.own_columns()]
    }

    /// These columns as an estimator sees them, if they are those of `whole` but for its offsets.
    /// Sums over rows then take the offsets from there.
    pub(crate) fn within(&self, whole: Option<&Self>) -> Self {
        Self(self.0.clone(), whole.cloned().map(Box::new))
    }

    /// The design that also has the offsets, if they are not among these columns.
    pub(crate) fn with_offsets(&self) -> Option<&Self> {
        self.1.as_deref()
    }

    /// `beta`, and then a 1 for each column that it has no coefficient for.
    pub(crate) fn padded(&self, beta: &[f64]) -> Vec<f64> {
        beta.iter().copied().pad_using(self.columns().len(), |_| 1.0).collect()
    }

    /// The sum of the offsets that these columns lack, over all events.
    pub(crate) fn observed_offsets(&self) -> f64 {
        let of_whole = |whole: &Self| {
            whole.observed().values.slice(ndarray::s![.., self.columns().len()..]).sum()
        };
        self.with_offsets().map_or(0.0, of_whole)
    }

    /// Whether its likelihood is that of a coordination model.
    pub(crate) fn is_of_mutual_choices(&self) -> bool {
        self.history().is_of_mutual_choices()
    }

    /// For `what`, which takes the log rate of a row to be linear in its statistics.
    pub(crate) fn refuse_coordination(&self, what: &str) -> Result<()> {
        match self.is_of_mutual_choices() {
            true => {
                Err(Error::Unsupported(format!("{what} does not apply to model='coordination'")))
            }
            false => Ok(()),
        }
    }

    pub(crate) fn process_of(&self, k: usize) -> Option<Process> {
        self.columns()[k].process
    }

    pub(crate) fn source(&self) -> &RowSource {
        &self.0.source
    }

    pub(crate) fn tape_columns(&self) -> Option<&TapeColumns> {
        if let RowSource::Tape(columns) = self.source() { Some(columns) } else { None }
    }

    pub(crate) fn observed(&self) -> &Observed {
        &self.0.observed
    }

    pub(crate) fn stored(&self) -> Option<&StoredRows> {
        match self.source() {
            RowSource::Stored(stored) => Some(stored),
            RowSource::Sets(rows) => rows.chosen.as_ref().map(|it| &it.1),
            _ => None,
        }
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.stored().is_some()
    }

    /// What each step was drawn from, if it is a guided sample.
    pub(crate) fn guided(&self) -> Option<&[GuidedStep]> {
        if let RowSource::Stored(stored) = self.source() { stored.guided.as_deref() } else { None }
    }

    /// Whether any weights of its rows enter the likelihood. In ordinal time a uniform sample is
    /// right without them (Borgan, Goldstein and Langholz 1995).
    pub fn is_weighted(&self) -> bool {
        !self.is_ordinal() || self.guided().is_some() || self.part() == Part::Set
    }

    /// Whether all steps are known to have the same rows.
    pub(crate) fn has_steady_rows(&self) -> bool {
        self.0.steady_rows.is_some()
    }

    #[inline]
    pub(crate) fn rows_at(&self, step: usize) -> u64 {
        self.0.steady_rows.unwrap_or_else(|| self.count_rows(step))
    }

    fn count_rows(&self, step: usize) -> u64 {
        match &self.0.source {
            RowSource::Tape(columns) => columns.risk_sets.row_count(step),
            RowSource::Stored(stored) => stored.len(step) as u64,
            RowSource::Sets(rows) => rows.len(step) as u64,
            RowSource::Sequences(pool) => {
                let (own, step) = pool.at(step);
                own.rows_at(step)
            }
        }
    }

    /// The rows of all steps together.
    pub(crate) fn total_rows(&self) -> f64 {
        (0..self.steps()).map(|step| self.rows_at(step) as f64).sum()
    }

    pub(crate) fn most_rows(&self) -> u64 {
        (0..self.steps()).map(|step| self.rows_at(step)).max().unwrap_or(0)
    }

    /// The number of rows that those of a step stand for.
    pub(crate) fn represented_rows(&self, step: usize) -> f64 {
        self.weights(step).map_or(self.rows_at(step) as f64, |weights| weights.iter().sum())
    }

    /// The blocks of rows, unless only the dense evaluator applies.
    pub(crate) fn blocks(&self) -> Result<Option<&[Arc<RowBlock>]>> {
        let is_for_sums =
            |it: &Arc<RowBlock>| it.pair_arguments().is_some() || it.interpolates_only_cells();
        match self.blocks_for_sums()? {
            Some(all) if all.iter().any(is_for_sums) => self.built(false),
            same => Ok(same),
        }
    }

    /// The same for the evaluators, which can do without a class for each actor where pair features
    /// have arguments or an order. Other code visits the rows of such a block more quickly as a list.
    pub(crate) fn blocks_for_sums(&self) -> Result<Option<&[Arc<RowBlock>]>> {
        self.built(true)
    }

    fn built(&self, for_sums: bool) -> Result<Option<&[Arc<RowBlock>]>> {
        let Some(columns) = self.tape_columns().filter(|_| !self.is_of_mutual_choices()) else {
            return Ok(None);
        };
        let blocks = if for_sums { &self.0.blocks_for_sums } else { &self.0.blocks };
        // Two threads may both build it. Holding a lock across rayon's work could deadlock.
        if blocks.get().is_none() {
            let _ = blocks.set(RowBlock::all(columns, for_sums)?);
        }
        Ok(blocks.get().and_then(Option::as_deref))
    }

    /// The memory that it takes, with its blocks if they are built.
    pub fn bytes(&self) -> f64 {
        let blocks = [&self.0.blocks_for_sums, &self.0.blocks];
        let blocks = blocks.into_iter().filter_map(OnceLock::get).flatten().flatten();
        let source = match &self.0.source {
            RowSource::Tape(columns) => {
                columns.bytes() + blocks.map(|block| block.own_bytes()).sum::<f64>()
            }
            RowSource::Stored(stored) => stored.bytes(),
            RowSource::Sets(rows) => rows.bytes(),
            RowSource::Sequences(pool) => pool.members.iter().map(Self::bytes).sum(),
        };
        source + self.0.observed.bytes()
    }
}
