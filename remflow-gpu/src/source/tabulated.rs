//! The text of the tabulated sweep, and how its sums are shared out among threads.

use remflow_core::design::{Role, RowBlock};
use remflow_core::likelihood::Rule;
use remflow_core::math::{Order, packed};
use remflow_core::sums::Interpolant;

use super::{BLOCK, Excerpt, NODES, WARP, constants, features, module, rule_number};

/// Up to this many sums fit in a thread's registers beside all else, and this many in a slice.
const MOST_WHOLE: usize = 78;
const MOST_IN_SLICE: usize = 64;

/// What 255 registers hold, less some for addresses.
const FLOATS_IN_REGISTERS: usize = 121;

/// The actors that one block tabulates. Each is looked up by a thread of its own.
pub(crate) const ACTORS_IN_GROUP: usize = 64;

/// The shared memory that any GPU gives a block without being asked for more.
const SHARED_BYTES: usize = 48 << 10;

/// The parts at the nodes whose open cells make one part after the nodes.
pub(crate) const SEGMENTS: usize = 4;

/// A sweep sums all rows at once, or it interpolates in two phases, as `intervals.cuh` says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Whole,
    AtNodes,
    AfterNodes,
}

/// Into how many slices the sums for a z of this length are cut.
pub(crate) fn slices(side: usize, order: Order) -> usize {
    match packed::len(side) {
        sums if order < Order::Information || sums <= MOST_WHOLE => 1,
        sums => sums.div_ceil(MOST_IN_SLICE).next_multiple_of(BLOCK / WARP),
    }
}

/// The kernel for cells that have only some first features.
pub(crate) struct ListKernel<'a> {
    pub excerpt: Excerpt<'a>,
    /// The length of their z.
    pub side: usize,
}

impl<'a> ListKernel<'a> {
    /// The sides of the rows with the pair features alone, with the common ones, and with all.
    pub fn sides(row_block: &RowBlock) -> [usize; 3] {
        let cells = row_block.features(Role::Cell);
        let common = if row_block.has_background { row_block.common_features } else { cells.len() };
        [row_block.pair_features(), common, cells.len()].map(|count| 1 + cells.start + count)
    }

    /// One for each of those.
    pub fn all(row_block: &'a RowBlock) -> [Self; 3] {
        let first = 1 + row_block.features(Role::Cell).start;
        let excerpt = |side| Excerpt::new(row_block, Role::Cell, 0..side - first);
        Self::sides(row_block).map(|side| Self { excerpt: excerpt(side), side })
    }

    /// How many dyads a block looks up at a time. `None` if shared memory is too small.
    pub fn staged(&self, order: Order) -> Option<usize> {
        let rows = if slices(self.side, order) > 1 { BLOCK * (8 * self.side + 9) } else { 0 };
        let dyad = 8 * (self.excerpt.fixed().len() + 5);
        [BLOCK, WARP].into_iter().find(|count| rows + count * dyad + BLOCK < SHARED_BYTES)
    }

    /// The cells that a thread works on at once: as many as its registers hold beside the sums, the
    /// coefficients and the sender's values.
    fn at_once(&self, order: Order) -> usize {
        let sums = if order < Order::Information { self.side } else { packed::len(self.side) };
        let fits = |count: &usize| sums + self.side * (3 + count) <= FLOATS_IN_REGISTERS;
        [4, 2].into_iter().find(fits).unwrap_or(1)
    }

    fn source(&self, name: &str, is_used: bool, actor_leaves: &[usize], order: Order) -> String {
        let values = [
            ("IS_USED", is_used.into()),
            ("IS_STILL", self.excerpt.is_still().into()),
            ("SIDE", self.side),
            ("LEAVES", self.excerpt.leaves(true).len()),
            ("FIXED", self.excerpt.fixed().len()),
            ("SLICES", slices(self.side, order)),
            ("AT_ONCE", self.at_once(order)),
            ("STAGED", self.staged(order).unwrap_or(0)),
        ];
        structure(name, &values, &self.excerpt.two_functions(actor_leaves))
    }
}

fn structure(name: &str, values: &[(&str, usize)], functions: &str) -> String {
    let values = constants(values).replace("constexpr", "static constexpr");
    format!("struct {name} {{\n{values}{functions}}};\n")
}

/// Whether a block has the shared memory to look up a group of senders, or of receivers.
pub(crate) fn can_stage_actors(row_block: &RowBlock, role: Role) -> bool {
    ACTORS_IN_GROUP * 8 * (Excerpt::whole(row_block, role).fixed().len() + 4) + BLOCK < SHARED_BYTES
}

/// The features of the senders or of the receivers.
fn side_source(row_block: &RowBlock, role: Role, order: Order) -> String {
    let (count, excerpt) = (row_block.features(role).len(), Excerpt::whole(row_block, role));
    let leaves = excerpt.leaves(false);
    let values = [
        ("SIDE", 1 + count),
        ("LEAVES", leaves.len()),
        ("FIXED", excerpt.fixed().len()),
        ("SLICES", slices(1 + count, order)),
        ("STAGED", ACTORS_IN_GROUP),
    ];
    structure(&format!("{role:?}s"), &values, &excerpt.two_functions(&leaves))
}

pub(crate) fn tabulated_sweep(row_block: &RowBlock, order: Order, phase: Phase) -> String {
    let [pairs, common, rare] = ListKernel::all(row_block);
    let actor_leaves = rare.excerpt.leaves(false);
    module(&[
        &constants(&[
            ("SIDE", rare.side),
            ("UNROLLED", rare.side),
            ("IS_SCORE", (order < Order::Information).into()),
            ("CELLS_ACTOR_LEAVES", actor_leaves.len()),
            ("SKIPPED", rule_number(Rule::Nothing) as usize),
            ("AT_NODES", (phase == Phase::AtNodes).into()),
            ("AFTER_NODES", (phase == Phase::AfterNodes).into()),
            ("NODES", NODES),
            ("SEGMENTS", SEGMENTS),
        ]),
        &format!("constexpr double TOLERANCE = {:e};", Interpolant::TOLERANCE),
        &features(row_block),
        &side_source(row_block, Role::Sender, order),
        &side_source(row_block, Role::Receiver, order),
        &pairs.source("Pairs", true, &actor_leaves, order),
        &common.source("Common", true, &actor_leaves, order),
        &rare.source("Rare", rare.side > common.side, &actor_leaves, order),
        include_str!("../../kernels/tabulated/intervals.cuh"),
        include_str!("../../kernels/tabulated/tables.cuh"),
        include_str!("../../kernels/tabulated/share.cuh"),
        include_str!("../../kernels/tabulated/actors.cu"),
        include_str!("../../kernels/tabulated/open_cells.cuh"),
        include_str!("../../kernels/tabulated/cell_walk.cuh"),
        include_str!("../../kernels/tabulated/cells.cu"),
        include_str!("../../kernels/tabulated/totals.cu"),
    ])
}
