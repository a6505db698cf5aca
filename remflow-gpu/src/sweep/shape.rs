//! The sizes of a tabulated sweep: its classes, its lists of cells, and its tables.

use remflow_core::design::{Role, RowBlock, Scope};
use remflow_core::math::{Order, packed};

use super::classes::Classes;
use super::parts::Parts;
use crate::cost::{self, LONGEST_LAUNCH_SECONDS, Speed};
use crate::source::{BLOCK, Excerpt, ListKernel, can_stage_actors};

/// The tables of one block of steps may take this share of the GPU's memory.
const MEMORY_SHARE: f64 = 0.25;

/// A part has enough rows that writing its sums costs little. With this many parts, the blocks that
/// run side by side read the tables of few steps, which then stay in the cache.
const ROWS_IN_PART: usize = 512;
const MOST_PARTS: usize = 128;

/// The rows of one kernel: pairs of classes, or a list of dyads.
pub(super) struct Rows {
    /// The classes of senders or the dyads, which are cut into `parts`.
    pub items: usize,
    pub parts: Parts,
    /// The first line of the parts' sums.
    pub line: usize,
    /// What one step takes if every row is visited.
    seconds: f64,
}

/// The first lines of the tables of one side.
pub(super) struct SideLines {
    pub actors: usize,
    pub groups: usize,
    pub classes: usize,
}

pub(crate) struct Shape {
    pub(super) classes: [Classes; 2],
    pub(super) sides: [SideLines; 2],
    /// For each cell, whether it ever has a rare feature.
    pub(super) is_rare: Vec<bool>,
    /// The background, the common cells and the rare ones.
    pub(super) rows: [Rows; 3],
    /// The floats of all tables, for a block of steps.
    pub piece: usize,
    actors_seconds: f64,
}

impl Shape {
    /// `None` for a choice, in which each step has cells of its own, and if the sums are too many
    /// for a block or the tables too large for the GPU.
    pub fn new(row_block: &RowBlock, speed: &Speed) -> Option<Self> {
        let kernels = ListKernel::all(row_block);
        let can_stage = [Role::Sender, Role::Receiver].map(|it| can_stage_actors(row_block, it));
        if matches!(row_block.scope, Scope::OfSender(_)) || can_stage.contains(&false) {
            return None;
        }
        kernels[2].staged(Order::Information)?;

        let mut lines = 0;
        let mut table = |count: usize| {
            lines += count;
            lines - count
        };
        let classes = row_block.lasting_classes().map(|numbers| Classes::new(&numbers));
        let sides = [Role::Sender, Role::Receiver].map(|role| {
            let (side, own) = (1 + row_block.features(role).len(), &classes[role as usize]);
            SideLines {
                actors: table(row_block.actors() * side),
                groups: table(own.groups() * packed::len(side)),
                classes: table(own.count() * packed::len(side)),
            }
        });

        let is_rare = rare_cells(row_block, &kernels);
        let rare = is_rare.iter().filter(|&&it| it).count();
        let background = usize::from(row_block.has_background);
        let sizes = [
            (background * classes[0].count(), classes[1].count()),
            (is_rare.len() - rare + background * row_block.actors(), 1),
            (rare, 1),
        ];
        let rows = [0, 1, 2].map(|at| {
            let ((items, each), kernel) = (sizes[at], &kernels[at]);
            let row_seconds = speed.seconds(cost::tabulated_row(row_block, kernel, at == 0));
            let parts = parts(items, items * each, row_seconds, speed);
            let line = table(parts.count * parts.rounds * packed::len(kernel.side));
            Rows { items, parts, line, seconds: (items * each) as f64 * row_seconds }
        });
        let actors_seconds = speed.tabulated_actor(row_block) * row_block.actors() as f64;
        let piece = lines * BLOCK;
        let fits = 8.0 * piece as f64 <= MEMORY_SHARE * speed.memory_bytes as f64;
        fits.then_some(Self { classes, sides, is_rare, rows, piece, actors_seconds })
    }

    /// What one step takes if this share of the cells is live.
    pub fn step_seconds(&self, live: f64) -> f64 {
        let [background, common, rare] = self.rows.each_ref().map(|rows| rows.seconds);
        self.actors_seconds + background + live * (common + rare)
    }
}

/// Parts that are large beside the sums that each writes, and short enough for a launch.
fn parts(items: usize, rows: usize, row_seconds: f64, speed: &Speed) -> Parts {
    let cuts_for =
        |seconds: f64| ((rows as f64 * seconds / LONGEST_LAUNCH_SECONDS) as usize + 1).min(items);
    let rounds = cuts_for(BLOCK as f64 * row_seconds).max(1);
    let to_end_blocks = cuts_for(speed.in_one_block(row_seconds)).div_ceil(rounds);
    let count = (rows / ROWS_IN_PART / rounds).min(MOST_PARTS).min(items / rounds);
    Parts { count: count.max(to_end_blocks), rounds }
}

fn rare_cells(row_block: &RowBlock, [_, common, rare]: &[ListKernel; 3]) -> Vec<bool> {
    let (tape, first) = (&row_block.tape, 1 + row_block.features(Role::Cell).start);
    let leaves =
        Excerpt::new(row_block, Role::Cell, common.side - first..rare.side - first).leaves(true);
    let mut is_rare = vec![false; tape.dyads.len()];
    for change in tape.cells.during(0..if leaves.is_empty() { 0 } else { tape.steps }) {
        is_rare[change.owner as usize] |= leaves.contains(&(change.leaf as usize));
    }
    is_rare
}
