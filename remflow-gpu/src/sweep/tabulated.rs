//! The host's side of the kernels in `tabulated/`, for one row block.

#![expect(unsafe_code, reason = "it launches kernels")]

use std::sync::Arc;

use cudarc::driver::CudaFunction;
use remflow_core::Result;
use remflow_core::design::{Role, RowBlock};
use remflow_core::math::{Order, packed};

use super::parts::Parts;
use super::shape::{Shape, SideLines};
use super::versions::Versions;
use crate::queue::{DeviceBuffer, Queue, Word, words};
use crate::scorer::Launch;
use crate::source::{self, BLOCK, Excerpt, ListKernel, NODES, Phase, WARP};

const KERNELS: [&str; 7] = [
    "tabulate_senders",
    "tabulate_receivers",
    "add_groups",
    "background_sums",
    "common_cell_sums",
    "rare_cell_sums",
    "total_sums",
];

type Kernels = [CudaFunction; KERNELS.len()];

/// The raw values that the features of a side read, and its [`Classes`](super::classes::Classes).
struct Side {
    actors: Versions,
    members: DeviceBuffer<u32>,
    group_starts: DeviceBuffer<u32>,
    class_starts: DeviceBuffer<u32>,
    firsts: DeviceBuffer<u32>,
}

struct CellList {
    dyads: DeviceBuffer<[u32; 2]>,
    cells: Versions,
}

pub(super) struct TabulatedSweep {
    row_block: Arc<RowBlock>,
    shape: Arc<Shape>,
    /// Those of each phase: for the score, which are compiled at their first use, and for the
    /// information.
    kernels: [Option<Vec<Kernels>>; 2],
    intervals: DeviceBuffer<f64>,
    per_spread: DeviceBuffer<f64>,
    /// Only the raw values that cells read. Most are attributes, which leave a cell standing still.
    actors_of_cells: Versions,
    sides: Vec<Side>,
    lists: Vec<CellList>,
    /// For each of the shape's `rows`, their [`starts`](super::shape::Rows::starts).
    part_starts: Vec<DeviceBuffer<u32>>,
    pub marks: DeviceBuffer<u32>,
}

impl TabulatedSweep {
    pub fn new(queue: &mut Queue, row_block: &Arc<RowBlock>, shape: &Arc<Shape>) -> Result<Self> {
        let kernels = compile(queue, row_block, shape, Order::Information)?;
        let (tape, [_, common, rare]) = (&row_block.tape, ListKernel::all(row_block));
        let (mut sides, mut lists, mut part_starts) = (Vec::new(), Vec::new(), Vec::new());
        for (role, classes) in [Role::Sender, Role::Receiver].into_iter().zip(&shape.classes) {
            let leaves = Excerpt::whole(row_block, role).leaves(false);
            sides.push(Side {
                actors: Versions::of_actors(queue, tape, &leaves)?,
                members: queue.upload(&classes.members)?,
                group_starts: queue.upload(&classes.group_starts)?,
                class_starts: queue.upload(&classes.class_starts)?,
                firsts: queue.upload(&classes.firsts())?,
            });
        }
        for (kernel, is_rare) in [(&common, false), (&rare, true)] {
            let has_diagonal = row_block.has_background && !is_rare;
            let (dyads, places) =
                super::list(tape, has_diagonal, |it| shape.is_rare[it] == is_rare);
            let leaves = kernel.excerpt.leaves(true);
            let cells = Versions::upload(queue, &tape.cells, &leaves, &places, dyads.len())?;
            lists.push(CellList { dyads: queue.upload(&dyads)?, cells });
        }
        for rows in &shape.rows {
            part_starts.push(queue.upload(&rows.starts())?);
        }
        let intervals = shape.interpolation.as_ref().map(|it| it.intervals.table());
        let per_spread = (0..row_block.statistics.len()).map(|it| row_block.per_spread(it));
        Ok(Self {
            row_block: row_block.clone(),
            shape: shape.clone(),
            kernels: [None, Some(kernels)],
            intervals: queue.upload(&intervals.unwrap_or_default())?,
            per_spread: queue.upload(&Vec::from_iter(per_spread))?,
            actors_of_cells: Versions::of_actors(queue, tape, &rare.excerpt.leaves(false))?,
            sides,
            lists,
            part_starts,
            marks: queue.zeros(0)?,
        })
    }

    /// Leaves the sums in the launch's `merged`. Returns the vectors that have a marked step, each
    /// with the address of its marks. `time_points` are the addresses of records and statistics.
    pub fn sum(
        &mut self,
        queue: &mut Queue,
        launch: &Launch,
        time_points: [Word; 2],
    ) -> Result<Vec<(usize, Word)>> {
        let slot = &mut self.kernels[usize::from(launch.order == Order::Information)];
        let kernels = match slot {
            Some(kernels) => kernels,
            None => slot.insert(compile(queue, &self.row_block, &self.shape, launch.order)?),
        };
        let (kernels, words) = (kernels.clone(), launch.steps.len().div_ceil(BLOCK) * BLOCK / WARP);
        let mut marks = vec![0; launch.vectors * words];
        queue.reserve(&mut self.marks, marks.len())?;
        assert!(launch.steps.start.is_multiple_of(BLOCK), "a span begins with an interval");
        let design = [time_points, [self.intervals.at(0), self.per_spread.at(0)]].concat();
        for (kernels, &phase) in kernels.iter().zip(self.shape.phases()) {
            let piece = self.shape.piece;
            let mut launcher = Launcher { queue, launch, design: &design, piece, phase };
            // SAFETY: the kernels were written for this row block and phase. The layout gave each
            // vector a piece of the shape's size for each block of steps.
            unsafe { self.launch_all(kernels, &mut launcher) }?;
        }
        queue.read(&self.marks, 0, &mut marks)?;
        let marked =
            marks.chunks(words).enumerate().filter(|(_, own)| own.iter().any(|&it| it != 0));
        Ok(marked.map(|(vector, _)| (vector, self.marks.at(vector * words))).collect())
    }

    /// # Safety
    /// `kernels` must be those of this row block, order and phase, and the tables must have the pieces.
    unsafe fn launch_all(&self, kernels: &Kernels, launcher: &mut Launcher) -> Result<()> {
        let [tabulate @ .., add_groups, background, common, rare, total] = kernels;
        let (shape, launch, phase) = (&self.shape, launcher.launch, launcher.phase);
        let line = |line: usize| launch.tables.at(line * BLOCK);
        let once = |count| Parts { count, rounds: 1 };
        let mut run = |kernel, parts, blocks, arguments: &[&[Word]]| {
            // SAFETY: each call below gives its kernel's parameters, in their order.
            unsafe { launcher.run(kernel, parts, blocks, &arguments.concat()) }
        };

        for (at, role) in [Role::Sender, Role::Receiver].into_iter().enumerate() {
            let (own, lines, classes) = (&self.sides[at], &shape.sides[at], &shape.classes[at]);
            let side = 1 + self.row_block.features(role).len();
            let groups = [own.members.at(0), own.group_starts.at(0)];
            let tables = [lines.needs, lines.actors, lines.groups].map(line);
            let blocks = source::slices(side, launch.order);
            let arguments = [&own.actors.arguments()[..], &groups, &tables];
            run(&tabulate[at], once(classes.groups()), blocks, &arguments)?;
            if self.row_block.has_background {
                let width =
                    if launch.order == Order::Information { packed::len(side) } else { side };
                let tables = [lines.groups, lines.settled, lines.classes].map(line);
                let arguments = [&words![width, own.class_starts.at(0)][..], &tables];
                run(add_groups, once(classes.count() * width), 1, &arguments)?;
            }
        }

        let actors = self.actors_of_cells.arguments();
        let of_sides = |table: fn(&SideLines) -> usize| shape.sides.each_ref().map(table).map(line);
        let [of_actors, needs] = [of_sides(|it| it.actors), of_sides(|it| it.needs)];
        let firsts = words![
            self.sides[0].firsts.at(0),
            self.sides[1].firsts.at(0),
            shape.classes[1].count()
        ];
        let (mut of_parts, sides) = (Vec::new(), ListKernel::sides(&self.row_block));
        for (at, (rows, kernel)) in shape.rows.iter().zip([background, common, rare]).enumerate() {
            let (blocks, own) = match at.checked_sub(1).map(|list| &self.lists[list]) {
                None => (1, [&firsts[..], &of_sides(|it| it.classes)].concat()),
                Some(CellList { dyads, cells }) => {
                    let open = [rows.open_dyads, rows.open_sizes].map(line);
                    let own = [&cells.arguments()[..], &[dyads.at(0)], &of_actors, &open, &needs];
                    (source::slices(sides[at], launch.order), own.concat())
                }
            };
            let (parts, sums) = (rows.parts(phase), line(rows.sums));
            run(kernel, parts, blocks, &[&[self.part_starts[at].at(0)], &actors, &own, &[sums]])?;
            of_parts.extend(words![sums, parts.all()]);
        }
        let results =
            [launch.scorer.rules.at(0), line(shape.settled), launch.merged, self.marks.at(0)];
        run(total, once(packed::len(sides[2])), 1, &[&of_parts, &results])
    }
}

fn compile(
    queue: &mut Queue,
    row_block: &RowBlock,
    shape: &Shape,
    order: Order,
) -> Result<Vec<Kernels>> {
    let source = |&phase: &Phase| source::tabulated_sweep(row_block, order, phase);
    queue.kernels_of_each(&Vec::from_iter(shape.phases().iter().map(source)), KERNELS)
}

/// Starts kernels whose parameters begin with `LAUNCH_PARAMETERS`.
struct Launcher<'a> {
    queue: &'a mut Queue,
    launch: &'a Launch<'a>,
    /// The addresses of the records, the statistics, the intervals and the features' spreads.
    design: &'a [Word],
    piece: usize,
    phase: Phase,
}

impl Launcher<'_> {
    /// With this many `blocks` for each piece and part.
    ///
    /// # Safety
    /// `own` must be the kernel's other arguments, as for [`Queue::launch`].
    unsafe fn run(
        &mut self,
        kernel: &CudaFunction,
        parts: Parts,
        blocks: usize,
        own: &[Word],
    ) -> Result<()> {
        let Self { launch, design, piece, phase, .. } = *self;
        let (steps, count) = (&launch.steps, launch.scorer.statistics);
        let points = match phase {
            Phase::AtNodes => steps.len().div_ceil(BLOCK) * NODES,
            _ => steps.len(),
        };
        let threads = launch.vectors * points.next_multiple_of(BLOCK) * parts.count * blocks;
        for round in (0..parts.rounds).filter(|_| threads > 0) {
            if round > 0 {
                self.queue.wait()?;
                launch.control.check()?;
            }
            let share = words![
                launch.betas,
                count,
                steps.start,
                steps.len(),
                piece,
                round * parts.count,
                parts.count
            ];
            // SAFETY: the caller vouches for the rest.
            unsafe { self.queue.launch(kernel, threads, &[design, &share, own].concat()) }?;
        }
        Ok(())
    }
}
