//! The rows of one type, split into background and cells.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::class_changes::ClassChanges;
use super::features::FeatureExprs;
use super::origins::Origins;
use super::pair_arguments::PairArguments;
use super::pairs::{self, Pairs};
use super::program::Program;
use super::raw_values::Values;
use super::reader::Reader;
use super::rows::{RiskSets, Scope};
use super::scaled_features::ScaledFeatures;
use super::smooth_runs::{SmoothRun, fill_gaps, smooth_runs};
use super::split::Split;
use super::tape::Tape;
use super::tape_columns::TapeColumns;
use super::workload::{Sensitivity, Workload};
use crate::data::{Dyad, Row, Side};
use crate::math::{LANES, packed};
use crate::support::{Result, limits};

/// Above this share of live cells, subtracting them from a background costs more than it saves.
const CROWDED: f64 = 0.6;

/// What one cell takes in a tape and in the state of one worker, at the least.
const BYTES_PER_CELL: f64 = 64.0;

/// Up to this many rows are listed where classes of actors would keep the sweep from interpolating.
const MOST_LISTED: u64 = 20_000_000;

/// Smooth runs that spare the sweep less than this share of the steps would only keep it from classes.
const LEAST_SPARED: f64 = 0.25;

/// The kinds of feature, in the order in which they are numbered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Role {
    Sender,
    Receiver,
    Cell,
}

impl Role {
    pub(crate) const ALL: [Self; 3] = [Self::Sender, Self::Receiver, Self::Cell];
}

impl From<Side> for Role {
    fn from(side: Side) -> Self {
        match side {
            Side::Sender => Self::Sender,
            Side::Receiver => Self::Receiver,
        }
    }
}

/// A row's statistics, less those of the step's reference row, are `offsets` plus each feature's
/// distance from its anchor, added to the statistic that the feature belongs to.
///
/// With a background, every ordered pair of different actors is a row. The features of a cell then
/// begin with any [`Pairs`] features, and the others are zero outside the live cells. Without a
/// background, the rows are the tape's cells.
#[derive(Debug)]
#[doc(hidden)]
pub struct RowBlock {
    /// Its number in the risk sets.
    pub index: usize,
    pub scope: Scope,
    pub tape: Arc<Tape>,
    pub has_background: bool,
    /// Whether each undirected row appears in both orders, and so counts half.
    pub is_mirrored: bool,
    /// The statistic that each feature belongs to. A part of the log of a row's count belongs
    /// past them all, and has coefficient 1.
    pub statistics: Vec<usize>,
    /// For each actor, whether it sends, and whether it receives, in some row.
    pub in_rows: [Vec<bool>; 2],
    /// For each step, whether it has no rows. It is empty if no actor is ever absent.
    idle: Vec<bool>,
    /// Whether a row whose features stand still has the same statistics at each step.
    pub(crate) has_still_globals: bool,
    pub(crate) sensitivity: Sensitivity,
    pub(crate) workload: Workload,
    pub(crate) pairs: Option<Pairs>,
    /// The features of a cell after this many are mostly 0.
    pub common_features: usize,
    pub(crate) smooth_runs: Vec<SmoothRun>,
    /// Only a block that moves has them, and only if its pair features read no series.
    pub(crate) scaled: Option<ScaledFeatures>,
    actors_of_cells: Arc<Program>,
    cell_kinds: OnceLock<Vec<u32>>,
    class_changes: OnceLock<Arc<ClassChanges>>,
    distinct_share: OnceLock<f64>,
    programs: [Arc<Program>; 3],
    origins: Origins,
}

impl RowBlock {
    /// `None` for choices among all receivers by effects without a sparse split: listing all
    /// dyads would cost more than visiting the receivers of each event.
    /// Only blocks `for_sums` may have [`PairArguments`], or interpolate beside pair features that drift.
    pub(crate) fn all(columns: &TapeColumns, for_sums: bool) -> Result<Option<Vec<Arc<Self>>>> {
        let risk_sets = &columns.risk_sets;
        let is_unsplittable = |expr| Split::of(expr).is_none();
        if risk_sets.is_choice()
            && all_pairs(risk_sets, 0).is_some()
            && columns.exprs[0].iter().any(is_unsplittable)
        {
            return Ok(None);
        }
        let blocks = (0..risk_sets.blocks())
            .filter_map(|index| Self::new(columns, index, for_sums).transpose());
        blocks.map(|block| block.map(Arc::new)).collect::<Result<_>>().map(Some)
    }

    /// `None` if it has no rows.
    fn new(columns: &TapeColumns, index: usize, for_sums: bool) -> Result<Option<Self>> {
        let risk_sets = &columns.risk_sets;
        let actors = risk_sets.history.actors().len();
        let mut features = FeatureExprs::new(columns, index, Split::of);
        let mut programs = features.programs(columns);
        let mut pairs = features.pair_program(columns).map(|it| Pairs::new(it, &columns.tape));
        let mut runs = smooth_runs(&programs, &columns.tape);
        let spared =
            runs.iter().map(|run| run.steps.len().saturating_sub(2 * LANES)).sum::<usize>();
        runs.retain(|_| spared as f64 >= LEAST_SPARED * columns.tape.steps as f64);
        let smooth_steps: usize = runs.iter().map(|run| run.steps.len()).sum();
        let smooth_share = smooth_steps as f64 / columns.tape.steps as f64;
        let moves = programs.iter().any(|it| it.reads_series());
        if let Some(pairs) = pairs.as_mut().filter(|_| moves && !risk_sets.is_choice()) {
            let cheaper = |a: &_, b: &_| pairs.sweep_cost(a).total_cmp(&pairs.sweep_cost(b));
            pairs.sweep = features.pair_sweeps(columns).min_by(cheaper).unwrap_or_default();
            let arguments = for_sums.then(|| features.pair_arguments(columns)).flatten();
            pairs.arguments = arguments
                .filter(|it| pairs.is_quicker_by(it, &columns.tape, smooth_share))
                .map(Arc::new);
        }
        let has_arguments = pairs.as_ref().is_some_and(|it| it.arguments.is_some());
        let pairs_drift = pairs.as_ref().is_some_and(|it| it.program.reads_series());
        let may_walk = for_sums && pairs.as_ref().is_some_and(|it| it.order().is_some());
        let classes_pay = has_arguments
            || risk_sets.is_choice()
            || pairs.iter().all(|pairs| {
                let can_list =
                    pairs_drift && smooth_share > 0.5 && risk_sets.riskset().size() <= MOST_LISTED;
                pairs.table_size() <= limits::CELLS as f64
                    && !(can_list && pairs.is_quicker_to_list(&columns.tape, may_walk))
            });
        let is_sparse = features.is_sparse && classes_pay && all_pairs(risk_sets, index).is_some();
        let mut sensitivity = Sensitivity::new(&programs, pairs.as_ref(), &columns.tape);
        let sparse = is_sparse.then(|| Workload::new(&columns.tape, &sensitivity, true));
        let [senders, receivers] =
            Side::BOTH.map(|side| risk_sets.history.riskset().mode(side).len());
        let most_live = CROWDED * senders as f64 * receivers.min(actors - 1) as f64;
        let sparse = sparse.filter(|work| risk_sets.is_choice() || work.mean_live() < most_live);
        let has_background = sparse.is_some();
        if has_background && has_arguments {
            fill_gaps(&mut runs, columns.tape.steps);
        } else if has_background {
            runs.retain(|_| !pairs_drift || may_walk);
        } else if pairs.take().is_some() {
            features = FeatureExprs::new(columns, index, Split::without_pair);
            programs = features.programs(columns);
            sensitivity = Sensitivity::new(&programs, None, &columns.tape);
        }
        let (tape, workload) = match sparse {
            Some(workload) => (columns.tape.clone(), workload),
            None => {
                let dyads = listed_dyads(risk_sets, index)?;
                if dyads.is_empty() {
                    return Ok(None);
                }
                let tape = columns.tape.on(dyads);
                let workload = Workload::new(&tape, &sensitivity, false);
                (Arc::new(tape), workload)
            }
        };
        let mut in_rows = [vec![has_background; actors], vec![has_background; actors]];
        for dyad in tape.dyads.iter().filter(|_| !has_background) {
            in_rows[0][dyad.sender as usize] = true;
            in_rows[1][dyad.receiver as usize] = true;
        }
        let unanchored = if has_background { features.lists[2].len() - features.pairs } else { 0 };

        let idle = (0..risk_sets.steps())
            .filter(|_| risk_sets.has_absences() || risk_sets.history.closures().is_some())
            .map(|step| risk_sets.rows(step, Some(index)).next().is_none());
        let common_features = features.common;
        let scaled = features.scaled(columns).filter(|_| moves && !(pairs_drift && has_background));
        let (actors_of_cells, features) =
            (features.actors_of_cells(columns), features.lists.concat());
        let mut origins = Origins::new(columns, index, &features, features.len() - unanchored);
        if has_background && runs.is_empty() && moves {
            // The sweep by classes skips the actors' features that are 0.
            let of_actors = features.iter().take(programs[0].len() + programs[1].len());
            of_actors
                .enumerate()
                .for_each(|(feature, it)| origins.unanchor_indicator(feature, it.0));
        }
        Ok(Some(Self {
            index,
            scope: risk_sets.kind.scope(risk_sets, index),
            origins,
            statistics: features.iter().map(|&(statistic, _)| statistic).collect(),
            is_mirrored: has_background && all_pairs(risk_sets, index) == Some(false),
            tape,
            has_background,
            in_rows,
            idle: idle.collect(),
            has_still_globals: columns.has_still_globals(),
            sensitivity,
            workload,
            pairs,
            common_features,
            smooth_runs: runs,
            scaled,
            actors_of_cells,
            cell_kinds: OnceLock::new(),
            class_changes: OnceLock::new(),
            distinct_share: OnceLock::new(),
            programs,
        }))
    }

    /// It is written when it is first asked for, if the block can have one.
    pub(crate) fn class_changes(self: &Arc<Self>) -> Option<Arc<ClassChanges>> {
        // Two threads may both write it. Holding a lock across rayon's work could deadlock.
        if self.class_changes.get().is_none() && ClassChanges::suits(self) {
            let _ = self.class_changes.set(ClassChanges::new(self).into());
        }
        self.class_changes.get().cloned()
    }

    /// False for a feature that counts rows.
    pub fn is_of_statistic(&self, feature: usize) -> bool {
        self.statistics[feature] < self.offsets(0).len()
    }

    pub(crate) fn is_idle(&self, step: usize) -> bool {
        self.idle.get(step).is_some_and(|&is| is)
    }

    pub(crate) fn coefficient(&self, feature: usize, beta: &[f64]) -> f64 {
        beta.get(self.statistics[feature]).copied().unwrap_or(1.0)
    }

    pub(crate) fn coefficients(&self, beta: &[f64]) -> Vec<f64> {
        (0..self.statistics.len()).map(|feature| self.coefficient(feature, beta)).collect()
    }

    /// What the terms of `features` gain if they are measured from the anchors of step `to` in
    /// place of those of step `from`.
    pub(crate) fn anchor_shift(
        &self,
        features: impl Iterator<Item = usize>,
        from: usize,
        to: usize,
        beta: &[f64],
    ) -> f64 {
        let (from, to) = (self.anchors(from), self.anchors(to));
        features.map(|k| self.coefficient(k, beta) * (from[k] - to[k])).sum()
    }

    /// What a row's terms, measured from the anchors of step `from`, lack of its log rate as the
    /// moments of `step` measure that.
    pub(crate) fn log_offset(&self, from: usize, step: usize, beta: &[f64]) -> f64 {
        let moved = self.anchor_shift(0..self.statistics.len(), from, step, beta);
        packed::dot(self.offsets(step), beta) + moved
    }

    pub fn program(&self, role: Role) -> &Arc<Program> {
        &self.programs[role as usize]
    }

    /// The numbers of the features of one kind.
    pub fn features(&self, role: Role) -> Range<usize> {
        let start = self.programs[..role as usize].iter().map(|program| program.len()).sum();
        start..start + self.program(role).len()
    }

    /// The number of pair features.
    pub fn pair_features(&self) -> usize {
        self.pairs.as_ref().map_or(0, |pairs| pairs.program.len())
    }

    /// The coefficient of each pair feature, and its anchor at a step.
    pub(crate) fn pair_basis(&self, step: usize, beta: &[f64]) -> Vec<(f64, f64)> {
        let features = self.features(Role::Cell).take(self.pair_features());
        features.map(|k| (self.coefficient(k, beta), self.anchors(step)[k])).collect()
    }

    pub(crate) fn pair_arguments(&self) -> Option<&Arc<PairArguments>> {
        self.pairs.as_ref()?.arguments.as_ref()
    }

    /// Whether its cells are interpolated in time, but not its background, whose pair features drift.
    pub(crate) fn interpolates_only_cells(&self) -> bool {
        let drift = |it: &Pairs| it.arguments.is_none() && it.program.reads_series();
        !self.smooth_runs.is_empty() && self.pairs.as_ref().is_some_and(drift)
    }

    /// Whether each pair of actors has the same pair features at every step.
    pub(crate) fn has_still_pairs(&self) -> bool {
        self.pairs.as_ref().is_none_or(|it| it.changes.is_empty() && !it.program.reads_series())
    }

    /// For senders and for receivers, consecutive numbers that two actors share only if they are
    /// in one class at every step.
    pub fn lasting_classes(&self) -> [Vec<u32>; 2] {
        let leaves = self.pairs.as_ref().map(|pairs| pairs.leaves.clone()).unwrap_or_default();
        leaves.map(|leaves| pairs::lasting_classes(&self.tape, &leaves))
    }

    /// How many of those classes each side has.
    pub(crate) fn lasting_class_counts(&self) -> [usize; 2] {
        self.lasting_classes().map(|own| own.into_iter().max().map_or(0, |it| it as usize + 1))
    }

    /// The number of leading features that a row of the background has.
    pub(crate) fn background_features(&self) -> usize {
        self.features(Role::Cell).start + self.pair_features()
    }

    /// Cells of one kind take the same values from their actors, if those never change. It is
    /// empty if no cell takes any.
    pub(crate) fn cell_kinds(&self) -> &[u32] {
        self.cell_kinds.get_or_init(|| {
            let (program, mut numbers, mut kinds) =
                (&self.actors_of_cells, FxHashMap::default(), Vec::new());
            let rows = self.tape.dyads.iter().take_while(|_| program.len() > 0);
            Reader::new(&self.tape, program).read(
                rows.map(|&dyad| (0, Row { dyad, block: 0 })),
                |_, batch, machine| {
                    for at in 0..batch.len() {
                        let values = Vec::from_iter(
                            (0..program.len()).map(|k| machine.output(k)[at].to_bits()),
                        );
                        let next = numbers.len() as u32;
                        kinds.push(*numbers.entry(values).or_insert(next));
                    }
                },
            );
            kinds
        })
    }

    pub fn actors(&self) -> usize {
        self.tape.actors.owners
    }

    /// The most rows with values of their own at one step; for a choice, that may have them.
    pub fn most_cells(&self) -> u64 {
        match self.scope {
            Scope::OfSender(_) => {
                (0..self.tape.steps).map(|step| self.cells_at(step) as u64).max().unwrap_or(0)
            }
            _ => self.workload.most_live() >> u8::from(self.is_mirrored),
        }
    }

    /// The distinct raw values and kinds of the cells at the last step, as a share of those cells. It
    /// reads the whole tape, and every worker asks, so the answer is kept.
    pub(crate) fn distinct_share(&self) -> f64 {
        *self.distinct_share.get_or_init(|| {
            let (mut values, kinds) = (Values::new(&self.tape.cells), self.cell_kinds());
            values.seek(&self.tape.cells, self.tape.steps - 1);
            let live = (0..self.tape.dyads.len()).filter(|&cell| values.is_live(cell));
            let key =
                |cell| (bytemuck::cast_slice::<f64, u64>(values.all_of(cell)), kinds.get(cell));
            let distinct =
                FxHashSet::from_iter(live.clone().map(|it| FxBuildHasher.hash_one(key(it))));
            (distinct.len() + 1) as f64 / (live.count() + 1) as f64
        })
    }

    /// The actors whose values as receivers change at these steps. They may repeat.
    pub(crate) fn changed_receivers(&self, steps: Range<usize>) -> impl Iterator<Item = u32> {
        let changes = self.tape.actors.during(steps).iter();
        changes.filter(|it| self.sensitivity.of(it.leaf)[1].actor).map(|it| it.owner)
    }

    /// About how many cells are visited at a step.
    pub fn cells_at(&self, step: usize) -> f64 {
        match &self.scope {
            Scope::OfSender(senders) => {
                let row = &self.tape.row_starts[senders[step] as usize..];
                (row[1] - row[0]) as f64
            }
            _ => self.workload.loads[step].live.into(),
        }
    }

    /// Whether features that running sums would hold move at time points at which no raw value
    /// changes. The cells of a choice are computed afresh at each step, and such ends are swept.
    pub fn varies_in_time(&self) -> bool {
        match self.scope {
            Scope::All => self.moves(),
            Scope::OfSender(_) => self.has_background && self.reads_series(Role::Receiver),
            Scope::Ends(_) => false,
        }
    }

    /// Whether any feature moves at time points at which no raw value changes.
    pub(crate) fn moves(&self) -> bool {
        Role::ALL.into_iter().any(|role| self.reads_series(role))
    }

    pub(crate) fn reads_series(&self, role: Role) -> bool {
        self.program(role).reads_series()
    }

    /// The features of the step's reference dyad. Sums of squares are taken around them, so that
    /// a covariate far from zero loses no digits. Features that only cells have, beside a
    /// background, have anchor 0.
    pub fn anchors(&self, step: usize) -> &[f64] {
        &self.origins.at(step)[..self.statistics.len()]
    }

    /// The statistics of a row whose features are at their anchors, less the reference row's.
    pub fn offsets(&self, step: usize) -> &[f64] {
        &self.origins.at(step)[self.statistics.len()..]
    }

    /// Asks for the anchors and the offsets of a step, which need not exist.
    pub(crate) fn prefetch_origins(&self, step: usize) {
        self.origins.prefetch(step);
    }

    /// The reciprocal of a feature's usual spread, or 0 if it belongs to no statistic.
    pub fn per_spread(&self, feature: usize) -> f64 {
        let spread = Some(self.origins.spreads[feature]).filter(|it| it.is_normal());
        if self.is_of_statistic(feature) { spread.map_or(1.0, f64::recip) } else { 0.0 }
    }

    /// The memory that it does not share with the columns.
    pub fn own_bytes(&self) -> f64 {
        let tape = if self.has_background { 0.0 } else { self.tape.bytes() };
        tape + (size_of_val(&*self.origins.values) + size_of_val(&*self.workload.loads)) as f64
    }
}

/// If every pair of actors is a row of the block, whether the pairs are directed.
fn all_pairs(risk_sets: &RiskSets, index: usize) -> Option<bool> {
    let riskset = risk_sets.riskset();
    (riskset.is_full() && risk_sets.kind.listed_dyads(index).is_none())
        .then_some(riskset.is_directed())
}

/// The sorted dyads that are ever rows of the block.
fn listed_dyads(risk_sets: &RiskSets, index: usize) -> Result<Vec<Dyad>> {
    if let Some(dyads) = risk_sets.kind.listed_dyads(index) {
        return Ok(dyads);
    }
    let riskset = risk_sets.riskset();
    let what =
        format!("visiting all {} rows of the risk set, as these effects require,", riskset.size());
    limits::check_memory(&what, riskset.size() as f64 * BYTES_PER_CELL)?;
    limits::check("the number of cells", riskset.size() as usize, limits::CELLS)?;
    Ok(riskset.block_dyads(index))
}
