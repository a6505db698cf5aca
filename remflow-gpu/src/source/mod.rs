//! The text of the kernels for one model: the `.cu` files, behind its constants and features.

mod program;
mod tabulated;

use remflow_core::design::{Role, RowBlock, Scope};
use remflow_core::likelihood::Rule;
use remflow_core::math::packed;
use remflow_core::sums::{Interpolant, ROUNDING};

pub(crate) use program::{Excerpt, series};
pub(crate) use tabulated::{
    ACTORS_IN_GROUP, ListKernel, Phase, SEGMENTS, can_stage_actors, slices, tabulated_sweep,
};

/// The threads of a block and of a warp.
pub(crate) const BLOCK: usize = 128;
pub(crate) const WARP: usize = 32;

/// The nodes of a polynomial in time.
pub(crate) const NODES: usize = Interpolant::NODES;

pub(crate) const ROLES: [Role; 3] = [Role::Sender, Role::Receiver, Role::Cell];

/// A statistic may have a feature of each role, and a pair feature too.
pub(crate) const FEATURES_PER_STATISTIC: usize = 4;
/// Up to this many features, all sums fit in a thread's 255 registers.
const MOST_FUSED: usize = 8;

/// Above it, the side of the square that a thread sums.
const TILE: usize = 6;

const COMMON: &str = include_str!("../../kernels/common.cuh");
const SUMS: &str = include_str!("../../kernels/sums.cuh");

/// The matrix of the sums of (1, features).
#[derive(Debug, Clone, Copy)]
pub(crate) struct SumTiles {
    pub features: usize,
}

impl SumTiles {
    /// The threads that share it.
    pub fn tiles(self) -> usize {
        packed::len((self.features + 1).div_ceil(self.tile()))
    }

    /// The floats that it takes with its scale.
    pub fn lines(self) -> usize {
        1 + packed::len(self.features + 1)
    }

    fn tile(self) -> usize {
        if self.features <= MOST_FUSED { self.features + 1 } else { TILE }
    }

    fn source(self) -> String {
        constants(&[("SIDE", self.features + 1), ("TILE", self.tile())]) + SUMS
    }
}

fn constants(values: &[(&str, usize)]) -> String {
    values.iter().map(|(name, value)| format!("constexpr int {name} = {value};\n")).collect()
}

fn module(parts: &[&str]) -> String {
    [&[&*constants(&[("BLOCK", BLOCK), ("WARP", WARP)]), COMMON], parts].concat().join("\n")
}

pub(crate) fn rule_number(rule: Rule) -> u32 {
    match rule {
        Rule::Rates { .. } => 0,
        Rule::Multinomial => 1,
        Rule::Efron => 2,
        Rule::Subsets | Rule::Nothing => 3,
    }
}

pub(crate) fn scoring() -> String {
    let rules = [
        ("RATES", Rule::Rates { waiting_time: 0.0 }),
        ("EFRON", Rule::Efron),
        ("SKIPPED", Rule::Subsets),
    ];
    module(&[
        &constants(&rules.map(|(name, rule)| (name, rule_number(rule) as usize))),
        &constants(&[("ROLES", FEATURES_PER_STATISTIC)]),
        &format!("constexpr double ROUNDING = {ROUNDING:e};"),
        include_str!("../../kernels/scoring.cu"),
    ])
}

pub(crate) fn dense(sums: SumTiles, is_weighted: bool, is_float32: bool) -> String {
    module(&[
        &format!("typedef {} Real;", if is_float32 { "float" } else { "double" }),
        &constants(&[("IS_WEIGHTED", is_weighted.into())]),
        &sums.source(),
        include_str!("../../kernels/dense.cu"),
    ])
}

/// The constants and functions that both sweeps begin with.
fn features(row_block: &RowBlock) -> String {
    let function = |role| {
        Excerpt::whole(row_block, role).function(&format!("{role:?}_features").to_lowercase())
    };
    [
        &constants(&[
            ("FIRST_RECEIVER", 1 + row_block.features(Role::Receiver).start),
            ("FIRST_CELL", 1 + row_block.features(Role::Cell).start),
            ("PAIR_FEATURES", row_block.pair_features()),
            ("SERIES", series(row_block).len()),
            ("HAS_BACKGROUND", row_block.has_background.into()),
        ]),
        include_str!("../../kernels/versions.cuh"),
        include_str!("../../kernels/branch_free.cuh"),
        include_str!("../../kernels/operations.cuh"),
        &ROLES.map(function).join("\n"),
        include_str!("../../kernels/features.cuh"),
    ]
    .join("\n")
}

pub(crate) fn general_sweep(row_block: &RowBlock) -> String {
    module(&[
        &constants(&[
            ("ACTOR_LEAVES", row_block.tape.actors.leaves),
            ("CELL_LEAVES", row_block.tape.cells.leaves),
            ("IS_CHOICE", matches!(row_block.scope, Scope::OfSender(_)).into()),
        ]),
        &SumTiles { features: row_block.statistics.len() }.source(),
        &features(row_block),
        include_str!("../../kernels/sweep.cu"),
    ])
}

#[cfg(test)]
mod tests;
