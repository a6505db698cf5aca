//! The parts of a block's statistics, by what they read.

use std::sync::Arc;

use super::expr::Expr;
use super::pair_arguments::PairArguments;
use super::pair_groups::PairGroup;
use super::pair_order::PairOrder;
use super::pairs::PairSweep;
use super::program::Program;
use super::scaled_features::ScaledFeatures;
use super::split::Split;
use super::tape_columns::TapeColumns;

/// A feature is rare if its tracks have values for less than this share of the cells of the fullest.
const RARE: f64 = 0.2;

/// Each feature comes with its statistic.
pub(super) struct FeatureExprs {
    /// By [`Role`](super::Role). Those of the cells begin with the pair features.
    pub lists: [Vec<(usize, Expr)>; 3],
    pub pairs: usize,
    /// The features of the cells after this many are 0 in most cells.
    pub common: usize,
    /// Whether the cell features vanish outside the cells.
    pub is_sparse: bool,
}

impl FeatureExprs {
    /// For block `index`. What `split` declines becomes a feature of the cells as a whole.
    pub fn new(columns: &TapeColumns, index: usize, split: fn(&Expr) -> Option<Split>) -> Self {
        let (exprs, mut is_sparse) = (&columns.exprs[index], true);
        let mut lists: [Vec<(usize, Expr)>; 4] = Default::default();
        let mut add = |statistic: usize, parts: [Expr; 4]| {
            for (list, part) in lists.iter_mut().zip(parts) {
                list.extend((!part.is(0.0)).then_some((statistic, part)));
            }
        };
        for (statistic, expr) in exprs.iter().enumerate() {
            let parts = split(expr);
            is_sparse &= parts.is_some();
            let parts = parts.unwrap_or_else(|| Split::cell(expr.clone()));
            // Dividing by 0 gives 0, even of a value that has overflowed.
            let pair = columns.diagonal_mask.iter().fold(parts.pair, |pair, it| pair / it.clone());
            add(statistic, [parts.sender, parts.receiver, pair, parts.cell]);
        }
        if let Some([sender, receiver, cell]) = columns.log_counts.get(index).cloned() {
            add(exprs.len(), [sender, receiver, Expr::constant(0.0), cell]);
        }
        let [mut senders, receivers, pairs, cells] = lists;
        let in_use = columns.tape.cells.steps_in_use();
        let share = |(_, expr): &(usize, Expr)| match Split::of(expr)
            .is_some_and(|it| it.is_only_cell())
        {
            true => program([expr].into_iter(), columns).cell_leaves().map(|it| in_use[it]).sum(),
            false => f64::INFINITY,
        };
        let most = in_use.iter().copied().fold(0.0, f64::max);
        let (common, rare): (Vec<_>, Vec<_>) =
            cells.into_iter().partition(|it| share(it) >= RARE * most);
        if columns.risk_sets.is_choice() {
            // All rows of a choice have one sender, so what describes it cancels.
            senders.clear();
        }
        Self {
            pairs: pairs.len(),
            common: pairs.len() + common.len(),
            lists: [senders, receivers, [pairs, common, rare].concat()],
            is_sparse,
        }
    }

    pub fn programs(&self, columns: &TapeColumns) -> [Arc<Program>; 3] {
        self.lists.each_ref().map(|list| program(list.iter().map(|it| &it.1), columns))
    }

    pub fn pair_program(&self, columns: &TapeColumns) -> Option<Arc<Program>> {
        (self.pairs > 0)
            .then(|| program(self.lists[2][..self.pairs].iter().map(|it| &it.1), columns))
    }

    pub fn pair_arguments(&self, columns: &TapeColumns) -> Option<PairArguments> {
        PairArguments::new(&self.of_pairs(), &columns.leaves, &columns.tape)
    }

    /// The ways in which the plain sweep can sum the pair features.
    pub fn pair_sweeps(&self, columns: &TapeColumns) -> impl Iterator<Item = PairSweep> {
        let (own, leaves, tape) = (self.of_pairs(), &columns.leaves, &columns.tape);
        let groups = PairGroup::all(&own, leaves, tape);
        let ordered =
            PairOrder::new(&own, &groups, leaves, tape).map(|it| PairSweep::Ordered(it.into()));
        [PairSweep::ByClass, PairSweep::Staged(groups)].into_iter().chain(ordered)
    }

    fn of_pairs(&self) -> Vec<(usize, &Expr)> {
        self.lists[2][..self.pairs].iter().map(|it| &it.1).enumerate().collect()
    }

    pub fn scaled(&self, columns: &TapeColumns) -> Option<ScaledFeatures> {
        ScaledFeatures::new(self.lists[2].iter().map(|it| &it.1), &columns.leaves)
    }

    /// Computes all that the features of a cell take from its actors.
    pub fn actors_of_cells(&self, columns: &TapeColumns) -> Arc<Program> {
        let mut parts = Vec::new();
        self.lists[2].iter().for_each(|(_, expr)| expr.parts_of_actors(&mut parts));
        program(parts.iter(), columns)
    }
}

fn program<'a>(outputs: impl Iterator<Item = &'a Expr>, columns: &TapeColumns) -> Arc<Program> {
    Program::new(outputs, &mut columns.leaves.clone())
}
