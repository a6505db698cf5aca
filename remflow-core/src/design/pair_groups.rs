//! Pair features in groups that read the same values of the actors.
//!
//! The factor of a pair is the product of those of the groups. So the sweep can sum over the classes
//! of one group after another, and needs no table of all their combinations.

use std::sync::Arc;

use itertools::Itertools;

use super::expr::Expr;
use super::pairs::count_classes;
use super::program::{Leaves, Program};
use super::tape::Tape;
use crate::data::Side;

#[derive(Debug, Clone)]
pub(crate) struct PairGroup {
    /// The positions of its features among the pair features, and their program.
    pub features: Vec<usize>,
    pub program: Arc<Program>,
    /// For each side, the leaves that make up a class, and about the most classes at one step.
    pub leaves: [Vec<usize>; 2],
    pub classes: [usize; 2],
}

impl PairGroup {
    /// One group of some `features` with their positions.
    pub(super) fn new(features: &[(usize, &Expr)], leaves: &Leaves, tape: &Tape) -> Self {
        let program = Program::new(features.iter().map(|it| it.1), &mut leaves.clone());
        let leaves = leaves_read(&program);
        let features = features.iter().map(|it| it.0).collect();
        Self { features, program, classes: count_classes(tape, &leaves), leaves }
    }

    /// The groups of those that read the same leaves. Those with the fewest classes come first.
    pub(super) fn all(features: &[(usize, &Expr)], leaves: &Leaves, tape: &Tape) -> Vec<Self> {
        let reads = |it: &(usize, &Expr)| leaves_read(&Program::new([it.1], &mut leaves.clone()));
        let by_leaves = features.iter().copied().into_group_map_by(reads);
        let groups = by_leaves.values().map(|own| Self::new(own, leaves, tape));
        groups.sorted_by_key(|it| (it.classes[0] * it.classes[1], it.features[0])).collect()
    }
}

fn leaves_read(program: &Program) -> [Vec<usize>; 2] {
    Side::BOTH.map(|side| program.leaves_of(side).sorted().dedup().collect())
}

/// About how many pairs of classes the `groups` visit in turn, and how many their own tables have.
/// Together they have so many `classes` on each side.
pub(super) fn staged_sizes(groups: &[PairGroup], classes: [usize; 2]) -> [f64; 2] {
    let combined = |groups: &[PairGroup], at: usize| {
        groups.iter().map(|it| it.classes[at] as f64).product::<f64>().min(classes[at] as f64)
    };
    let visits =
        (0..groups.len()).map(|at| combined(&groups[..=at], 0) * combined(&groups[at..], 1));
    [visits.sum(), groups.iter().map(|it| it.classes[0] as f64 * it.classes[1] as f64).sum()]
}
