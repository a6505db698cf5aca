//! The host's side of `sweep.cu`, for one row block.

use cudarc::driver::CudaFunction;
use remflow_core::Result;
use remflow_core::design::{Role, RowBlock};

use super::parts::Parts;
use super::versions::Versions;
use crate::queue::{DeviceBuffer, Queue, Word, words};
use crate::scorer::Launch;
use crate::source::{self, BLOCK, SumTiles};

pub(super) struct GeneralSweep {
    /// None without a background.
    receiver_kernel: Option<CudaFunction>,
    kernel: CudaFunction,
    actor_count: usize,
    actor_sums: SumTiles,
    sums: SumTiles,
    actors: Versions,
    cells: Versions,
    dyads: DeviceBuffer<[u32; 2]>,
    parts: Parts,
    part_starts: DeviceBuffer<u32>,
    /// The slots before each step of a launch.
    slots_before: DeviceBuffer<usize>,
}

impl GeneralSweep {
    /// For launches of at most `steps` steps.
    pub fn new(
        queue: &mut Queue,
        row_block: &RowBlock,
        steps: usize,
        parts: Parts,
    ) -> Result<Self> {
        let [receiver_kernel, kernel] =
            queue.kernels(&source::general_sweep(row_block), ["receiver_sums", "sweep_sums"])?;
        let tape = &row_block.tape;
        let (dyads, places) = super::list(tape, row_block.has_background, |_| true);
        let [of_actors, of_cells] =
            [&*tape.actors, &tape.cells].map(|it| Vec::from_iter(0..it.leaves));
        Ok(Self {
            receiver_kernel: row_block.has_background.then_some(receiver_kernel),
            kernel,
            actor_count: row_block.actors(),
            actor_sums: SumTiles { features: row_block.features(Role::Cell).start },
            sums: super::sums(row_block),
            actors: Versions::of_actors(queue, tape, &of_actors)?,
            cells: Versions::upload(queue, &tape.cells, &of_cells, &places, dyads.len())?,
            dyads: queue.upload(&dyads)?,
            parts,
            part_starts: queue.upload(&parts.starts(row_block))?,
            slots_before: queue
                .upload(&Vec::from_iter((0..=steps).map(|step| step * parts.count)))?,
        })
    }

    /// Leaves the sums of all steps, or of those with `marks`, in the launch's `merged`.
    #[expect(unsafe_code)]
    pub fn sum(
        &self,
        queue: &mut Queue,
        launch: &Launch,
        time_points: [Word; 2],
        marks: Option<Word>,
    ) -> Result<()> {
        let (steps, slots_before) = (&launch.steps, self.slots_before.at(0));
        let Parts { count: parts, rounds } = self.parts;
        let threads =
            steps.len().next_multiple_of(BLOCK) * parts * launch.vectors * self.sums.tiles();
        let mut arguments = [&self.actors.arguments()[..], &time_points].concat();
        arguments.extend(words![
            launch.betas,
            launch.scorer.statistics,
            launch.vectors,
            steps.start,
            steps.len(),
            parts,
            launch.tables.at(0),
            marks.unwrap_or(0),
            self.actor_count,
        ]);
        let [receivers, spare] = launch.spares;
        if let Some(kernel) = &self.receiver_kernel {
            // SAFETY: the layout sized the tables for all features, and these are fewer.
            unsafe {
                queue.launch(kernel, threads, &arguments)?;
                launch.merge(queue, self.actor_sums, slots_before, None, marks, receivers)?;
            }
        }
        arguments.extend(self.cells.arguments());
        let mut earlier = None;
        for round in 0..rounds {
            if round > 0 || marks.is_some() {
                queue.wait()?;
                launch.control.check()?;
            }
            let own = [self.dyads.at(0), self.part_starts.at(round * parts), receivers];
            // The sums move back and forth between two places, and end up in `merged`.
            let out = [launch.merged, spare][(rounds - 1 - round) % 2];
            // SAFETY: the kernel was written for this row block, and the layout sized the tables and
            // the spares.
            unsafe {
                queue.launch(&self.kernel, threads, &[&arguments[..], &own].concat())?;
                launch.merge(queue, self.sums, slots_before, earlier.replace(out), marks, out)?;
            }
        }
        Ok(())
    }
}
