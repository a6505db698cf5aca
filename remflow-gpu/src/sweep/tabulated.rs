//! The host's side of the kernels in `tabulated/`, for one row block.

#![expect(unsafe_code, reason = "it launches kernels")]

use std::sync::Arc;

use cudarc::driver::CudaFunction;
use remflow_core::Result;
use remflow_core::design::{Role, RowBlock};
use remflow_core::math::{Order, packed};

use super::parts::Parts;
use super::shape::Shape;
use super::versions::Versions;
use crate::queue::{DeviceBuffer, Queue, Word, words};
use crate::scorer::Launch;
use crate::source::{self, BLOCK, ListKernel, WARP};

const KERNELS: [&str; 7] = [
    "tabulate_senders",
    "tabulate_receivers",
    "add_groups",
    "background_sums",
    "common_cell_sums",
    "rare_cell_sums",
    "total_sums",
];

/// [`Classes`](super::classes::Classes) on the device.
struct Side {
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
    /// Those for the score, which are compiled at their first use, and those for the information.
    kernels: [Option<[CudaFunction; 7]>; 2],
    actors: Versions,
    /// Only the raw values that cells read. Most are attributes, which leave a cell standing still.
    actors_of_cells: Versions,
    sides: Vec<Side>,
    lists: Vec<CellList>,
    /// For each of the shape's `rows`, the first item of each part and the end of the last.
    part_starts: Vec<DeviceBuffer<u32>>,
    pub marks: DeviceBuffer<u32>,
}

impl TabulatedSweep {
    pub fn new(queue: &mut Queue, row_block: &Arc<RowBlock>, shape: &Arc<Shape>) -> Result<Self> {
        let kernels =
            queue.kernels(&source::tabulated_sweep(row_block, Order::Information), KERNELS)?;
        let (tape, [_, common, rare]) = (&row_block.tape, ListKernel::all(row_block));
        let (mut sides, mut lists, mut part_starts) = (Vec::new(), Vec::new(), Vec::new());
        for classes in &shape.classes {
            sides.push(Side {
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
            let parts = rows.parts.count * rows.parts.rounds;
            let start = |part: usize| (rows.items * part / parts.max(1)) as u32;
            part_starts.push(queue.upload(&Vec::from_iter((0..=parts).map(start)))?);
        }
        Ok(Self {
            row_block: row_block.clone(),
            shape: shape.clone(),
            kernels: [None, Some(kernels)],
            actors: Versions::of_actors(queue, tape, &Vec::from_iter(0..tape.actors.leaves))?,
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
            None => slot.insert(
                queue.kernels(&source::tabulated_sweep(&self.row_block, launch.order), KERNELS)?,
            ),
        };
        let (kernels, words) = (kernels.clone(), launch.steps.len().div_ceil(BLOCK) * BLOCK / WARP);
        let mut marks = vec![0; launch.vectors * words];
        queue.reserve(&mut self.marks, marks.len())?;
        // SAFETY: the kernels were written for this row block, and the layout gave each vector a
        // piece of the shape's size for each block of steps.
        unsafe {
            self.launch_all(
                &kernels,
                &mut Launcher { queue, launch, time_points, piece: self.shape.piece },
            )
        }?;
        queue.read(&self.marks, 0, &mut marks)?;
        let marked =
            marks.chunks(words).enumerate().filter(|(_, own)| own.iter().any(|&it| it != 0));
        Ok(marked.map(|(vector, _)| (vector, self.marks.at(vector * words))).collect())
    }

    /// # Safety
    /// `kernels` must be those of this row block and order, and the tables must have the pieces.
    unsafe fn launch_all(
        &self,
        kernels: &[CudaFunction; 7],
        launcher: &mut Launcher,
    ) -> Result<()> {
        let [tabulate @ .., add_groups, background, common, rare, total] = kernels;
        let (shape, launch) = (&self.shape, launcher.launch);
        let line = |line: usize| launch.tables.at(line * BLOCK);
        let once = |count| Parts { count, rounds: 1 };
        let mut run = |kernel, parts, blocks, arguments: &[&[Word]]| {
            // SAFETY: each call below gives its kernel's parameters, in their order.
            unsafe { launcher.run(kernel, parts, blocks, &arguments.concat()) }
        };

        for (at, role) in [Role::Sender, Role::Receiver].into_iter().enumerate() {
            let (own, lines, classes) = (&self.sides[at], &shape.sides[at], &shape.classes[at]);
            let side = 1 + self.row_block.features(role).len();
            let groups =
                [own.members.at(0), own.group_starts.at(0), line(lines.actors), line(lines.groups)];
            let blocks = source::slices(side, launch.order);
            run(
                &tabulate[at],
                once(classes.groups()),
                blocks,
                &[&self.actors.arguments(), &groups],
            )?;
            if self.row_block.has_background {
                let width =
                    if launch.order == Order::Information { packed::len(side) } else { side };
                let sums =
                    words![width, own.class_starts.at(0), line(lines.groups), line(lines.classes)];
                run(add_groups, once(classes.count() * width), 1, &[&sums])?;
            }
        }

        let actors = self.actors_of_cells.arguments();
        let [of_actors, of_classes] = [
            shape.sides.each_ref().map(|it| line(it.actors)),
            shape.sides.each_ref().map(|it| line(it.classes)),
        ];
        let firsts = words![
            self.sides[0].firsts.at(0),
            self.sides[1].firsts.at(0),
            shape.classes[1].count()
        ];
        let (mut of_parts, sides) = (Vec::new(), ListKernel::sides(&self.row_block));
        for (at, (rows, kernel)) in shape.rows.iter().zip([background, common, rare]).enumerate() {
            let (blocks, own) = match at.checked_sub(1).map(|list| &self.lists[list]) {
                None => (1, [&firsts[..], &of_classes].concat()),
                Some(CellList { dyads, cells }) => (
                    source::slices(sides[at], launch.order),
                    [&cells.arguments()[..], &[dyads.at(0)], &of_actors].concat(),
                ),
            };
            run(
                kernel,
                rows.parts,
                blocks,
                &[&[self.part_starts[at].at(0)], &actors, &own, &[line(rows.line)]],
            )?;
            of_parts.extend(words![line(rows.line), rows.parts.count * rows.parts.rounds]);
        }
        let results = [launch.scorer.rules.at(0), launch.merged, self.marks.at(0)];
        run(total, once(packed::len(sides[2])), 1, &[&of_parts, &results])
    }
}

/// Starts kernels whose parameters begin with `LAUNCH_PARAMETERS`.
struct Launcher<'a> {
    queue: &'a mut Queue,
    launch: &'a Launch<'a>,
    time_points: [Word; 2],
    piece: usize,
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
        let Self { launch, time_points: [records, statistics], piece, .. } = *self;
        let (steps, count) = (&launch.steps, launch.scorer.statistics);
        let threads = launch.vectors * steps.len().next_multiple_of(BLOCK) * parts.count * blocks;
        for round in (0..parts.rounds).filter(|_| threads > 0) {
            if round > 0 {
                self.queue.wait()?;
                launch.control.check()?;
            }
            let first = words![
                records,
                statistics,
                launch.betas,
                count,
                steps.start,
                steps.len(),
                piece,
                round * parts.count,
                parts.count
            ];
            // SAFETY: the caller vouches for the rest.
            unsafe { self.queue.launch(kernel, threads, &[&first, own].concat()) }?;
        }
        Ok(())
    }
}
