//! The sizes of a tabulated sweep: its classes, its lists of cells, and its tables.

use remflow_core::design::{Role, RowBlock, Scope};
use remflow_core::math::{Order, packed};

use super::classes::Classes;
use super::intervals::{Intervals, Shares};
use super::parts::Parts;
use crate::cost::{self, LONGEST_LAUNCH_SECONDS, Speed};
use crate::layout::most_pieces;
use crate::source::{BLOCK, Excerpt, ListKernel, NODES, Phase, SEGMENTS, can_stage_actors};

/// The tables of one block of steps may take this share of the GPU's memory.
const MEMORY_SHARE: f64 = 0.25;

/// A part has enough rows that writing its sums costs little. With this many parts, the blocks that
/// run side by side read the tables of few steps, which then stay in the cache.
const ROWS_IN_PART: usize = 512;
const MOST_PARTS: usize = 128;

/// What a row costs at a node, where it is also tested, if it costs 1 at a step.
const NODE_COST: f64 = 1.3;

/// Interpolation is used if it leaves less than this share of the work.
const MOST_LEFT: f64 = 0.75;

/// The rows of one kernel: pairs of classes, or a list of dyads.
pub(super) struct Rows {
    /// The classes of senders or the dyads, which are cut into parts.
    pub items: usize,
    parts: Parts,
    /// Into how many each of those parts is cut at the nodes.
    segments: usize,
    /// The first lines of the parts' sums, of the open dyads, and of how many each segment has.
    pub sums: usize,
    pub open_dyads: usize,
    pub open_sizes: usize,
    /// What one step takes if every row is visited.
    seconds: f64,
}

impl Rows {
    pub fn parts(&self, phase: Phase) -> Parts {
        let segments = if phase == Phase::AtNodes { self.segments } else { 1 };
        Parts { count: self.parts.count * segments, ..self.parts }
    }

    /// The first item of each segment, or of each part that has none, and the end of the last.
    pub fn starts(&self) -> Vec<u32> {
        let count = self.parts.all() * self.segments.max(1);
        (0..=count).map(|at| (self.items * at / count.max(1)) as u32).collect()
    }
}

/// The first lines of the tables of one side.
pub(super) struct SideLines {
    pub actors: usize,
    pub groups: usize,
    pub classes: usize,
    /// The classes' sums at the nodes, and what each interval needs of each actor.
    pub settled: usize,
    pub needs: usize,
}

pub(super) struct Interpolation {
    pub intervals: Intervals,
    visited: Shares,
}

pub(crate) struct Shape {
    pub(super) classes: [Classes; 2],
    pub(super) sides: [SideLines; 2],
    /// For each cell, whether it ever has a rare feature.
    pub(super) is_rare: Vec<bool>,
    /// The background, the common cells and the rare ones.
    pub(super) rows: [Rows; 3],
    /// The first line of the sums of the settled cells.
    pub(super) settled: usize,
    pub(super) interpolation: Option<Interpolation>,
    /// The floats of all tables, for a block of steps.
    pub piece: usize,
    actors_seconds: f64,
    /// The steps of a launch, if nothing but this shape limits them.
    span: usize,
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

        let is_rare = rare_cells(row_block, &kernels);
        let with = |it| Self::with(row_block, &kernels, is_rare.clone(), it, speed);
        let (whole, intervals) = (with(None)?, Intervals::new(row_block));
        let visited = intervals.visited(&row_block.tape);
        let pays =
            |it: &Self| it.usual_step_seconds(1.0) < MOST_LEFT * whole.usual_step_seconds(1.0);
        Some(with(Some(Interpolation { intervals, visited })).filter(pays).unwrap_or(whole))
    }

    fn with(
        row_block: &RowBlock,
        kernels: &[ListKernel; 3],
        is_rare: Vec<bool>,
        interpolation: Option<Interpolation>,
        speed: &Speed,
    ) -> Option<Self> {
        let mut lines = 0;
        let mut table = |count: usize| {
            lines += count;
            lines - count
        };
        let interpolates = usize::from(interpolation.is_some());
        let lines_for = |bytes: usize| interpolates * bytes.div_ceil(8 * BLOCK);
        let classes = row_block.lasting_classes().map(|numbers| Classes::new(&numbers));
        let sides = [Role::Sender, Role::Receiver].map(|role| {
            let (side, own) = (1 + row_block.features(role).len(), &classes[role as usize]);
            SideLines {
                actors: table(row_block.actors() * side),
                groups: table(own.groups() * packed::len(side)),
                classes: table(own.count() * packed::len(side)),
                settled: table(interpolates * own.count() * packed::len(side)),
                needs: table(lines_for(2 * row_block.actors())),
            }
        });

        let rare = is_rare.iter().filter(|&&it| it).count();
        let background = usize::from(row_block.has_background);
        let sizes = [
            (background * classes[0].count(), classes[1].count(), 0),
            (is_rare.len() - rare + background * row_block.actors(), 1, interpolates * SEGMENTS),
            (rare, 1, interpolates * SEGMENTS),
        ];
        let rows = [0, 1, 2].map(|at| {
            let ((items, each, segments), kernel) = (sizes[at], &kernels[at]);
            let row_seconds = speed.seconds(cost::tabulated_row(row_block, kernel, at == 0));
            let parts = parts(items, items * each, segments.max(1), row_seconds, speed);
            Rows {
                items,
                parts,
                segments,
                sums: table(parts.all() * segments.max(1) * packed::len(kernel.side)),
                open_dyads: table(lines_for(4 * items)),
                open_sizes: table(lines_for(4 * parts.all() * segments)),
                seconds: (items * each) as f64 * row_seconds,
            }
        });
        let settled = table(interpolates * packed::len(kernels[2].side));
        let actors_seconds = speed.tabulated_actor(row_block) * row_block.actors() as f64;
        let piece = lines * BLOCK;
        let step_seconds = actors_seconds + rows.iter().map(|it| it.seconds).sum::<f64>();
        let span = (most_pieces(piece, speed) * BLOCK)
            .min((LONGEST_LAUNCH_SECONDS / step_seconds) as usize)
            .min(row_block.tape.steps)
            .max(1);
        let fits = 8.0 * piece as f64 <= MEMORY_SHARE * speed.memory_bytes as f64;
        fits.then_some(Self {
            classes,
            sides,
            is_rare,
            rows,
            settled,
            interpolation,
            piece,
            actors_seconds,
            span,
        })
    }

    pub(super) fn phases(&self) -> &'static [Phase] {
        match self.interpolation {
            Some(_) => &[Phase::AtNodes, Phase::AfterNodes],
            None => &[Phase::Whole],
        }
    }

    /// What this many steps take if no row is smooth. Spare threads work too.
    pub fn most_seconds(&self, steps: usize) -> f64 {
        let all = 1.0 + self.share_at_nodes(steps);
        let visited = Shares { actors: all, cells: all };
        steps.next_multiple_of(BLOCK) as f64 * self.step_seconds(visited)
    }

    /// What one step takes if this share of the cells is `live`.
    pub fn usual_step_seconds(&self, live: f64) -> f64 {
        let all = Shares { actors: 1.0, cells: 1.0 };
        let Shares { actors, cells } = self.interpolation.as_ref().map_or(all, |it| it.visited);
        let at_nodes = self.share_at_nodes(self.span);
        self.step_seconds(Shares { actors: actors + at_nodes, cells: live * (cells + at_nodes) })
    }

    /// The work at the nodes of a span, as a share of visiting all rows at all of its steps.
    fn share_at_nodes(&self, steps: usize) -> f64 {
        let blocks = steps.div_ceil(BLOCK);
        let share = NODE_COST * (blocks * NODES).div_ceil(BLOCK) as f64 / blocks as f64;
        if self.interpolation.is_some() { share } else { 0.0 }
    }

    fn step_seconds(&self, visited: Shares) -> f64 {
        let [background, common, rare] = self.rows.each_ref().map(|rows| rows.seconds);
        visited.actors * self.actors_seconds + background + visited.cells * (common + rare)
    }
}

/// Parts that are large beside the sums that each writes, and short enough for a launch.
/// The limits on their size and number hold for their `segments`.
fn parts(items: usize, rows: usize, segments: usize, row_seconds: f64, speed: &Speed) -> Parts {
    let cuts_for =
        |seconds: f64| ((rows as f64 * seconds / LONGEST_LAUNCH_SECONDS) as usize + 1).min(items);
    let rounds = cuts_for(BLOCK as f64 * row_seconds).max(1);
    let to_end_blocks = cuts_for(speed.in_one_block(row_seconds)).div_ceil(rounds);
    let count = (rows / ROWS_IN_PART / rounds).min(MOST_PARTS).min(items / rounds) / segments;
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
