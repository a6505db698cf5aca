//! The host's side of `sweep.cu`, for one row block.

use cudarc::driver::CudaFunction;
use remflow_core::Result;
use remflow_core::design::{Role, RowBlock};

use crate::parts::{Parts, dyad_count};
use crate::queue::{DeviceBuffer, Queue, words};
use crate::scorer::{Basis, Launch, Summer};
use crate::source::{self, BLOCK, FEATURES_PER_STATISTIC, SumTiles};
use crate::versions::{self, Versions};

pub(crate) fn sums(row_block: &RowBlock) -> SumTiles {
    SumTiles { features: row_block.statistics.len() }
}

/// About what the row block takes on the device.
pub(crate) fn bytes(row_block: &RowBlock) -> f64 {
    let per_step =
        row_block.statistics.len() + source::series(row_block).len() + row_block.offsets(0).len();
    versions::most_bytes(&row_block.tape.actors)
        + versions::most_bytes(&row_block.tape.cells)
        + 8.0 * (dyad_count(row_block) + row_block.tape.steps * per_step) as f64
}

pub(crate) struct SweepKernel {
    /// None without a background.
    receiver_kernel: Option<CudaFunction>,
    kernel: CudaFunction,
    actor_count: usize,
    actor_sums: SumTiles,
    actors: Versions,
    cells: Versions,
    dyads: DeviceBuffer<[u32; 2]>,
    parts: Parts,
    part_starts: DeviceBuffer<u32>,
    /// The slots before each step of a launch.
    slots_before: DeviceBuffer<usize>,
    records: DeviceBuffer<f64>,
    statistics: DeviceBuffer<u32>,
    basis: Basis,
}

impl SweepKernel {
    /// For launches of at most `steps` steps.
    pub fn new(
        queue: &mut Queue,
        row_block: &RowBlock,
        steps: usize,
        parts: Parts,
    ) -> Result<Self> {
        let [receiver_kernel, kernel] =
            queue.kernels(&source::sweep(row_block), ["receiver_sums", "sweep_sums"])?;
        let (tape, dyads) = (&row_block.tape, dyads(row_block));
        // Each earlier sender has put one dyad of the diagonal before a cell.
        let place = |cell: usize| match row_block.has_background {
            true => cell + tape.dyads[cell].sender as usize,
            false => cell,
        };
        let statistics: Vec<u32> = row_block.statistics.iter().map(|&k| k as u32).collect();
        Ok(Self {
            receiver_kernel: row_block.has_background.then_some(receiver_kernel),
            kernel,
            actor_count: row_block.actors(),
            actor_sums: SumTiles { features: row_block.features(Role::Cell).start },
            actors: Versions::upload(queue, &tape.actors, tape.steps, row_block.actors(), |at| at)?,
            cells: Versions::upload(queue, &tape.cells, tape.steps, dyads.len(), place)?,
            dyads: queue.upload(&dyads)?,
            parts,
            part_starts: queue.upload(&parts.starts(row_block))?,
            slots_before: queue
                .upload(&Vec::from_iter((0..=steps).map(|step| step * parts.count)))?,
            records: queue.upload(&records(row_block))?,
            statistics: queue.upload(&statistics)?,
            basis: basis(queue, row_block)?,
        })
    }
}

fn dyads(row_block: &RowBlock) -> Vec<[u32; 2]> {
    let mut dyads = Vec::with_capacity(dyad_count(row_block));
    for (sender, row) in (0..).zip(row_block.tape.row_starts.windows(2)) {
        dyads.extend(
            row_block.tape.dyads[row[0]..row[1]].iter().map(|dyad| [sender, dyad.receiver]),
        );
        dyads.extend(row_block.has_background.then_some([sender, sender]));
    }
    dyads
}

/// For each step, the anchors and then the series.
fn records(row_block: &RowBlock) -> Vec<f64> {
    let (series, mut records) = (source::series(row_block), Vec::new());
    for step in 0..row_block.tape.steps {
        records.extend(row_block.anchors(step));
        records.extend(series.iter().map(|series| series[step]));
    }
    records
}

fn basis(queue: &mut Queue, row_block: &RowBlock) -> Result<Basis> {
    let count = row_block.offsets(0).len();
    let mut features = vec![0; count * FEATURES_PER_STATISTIC];
    for (own, statistic) in features.chunks_mut(FEATURES_PER_STATISTIC).zip(0..) {
        let found = (1..).zip(&row_block.statistics).filter(|it| *it.1 == statistic);
        own.iter_mut().zip(found).for_each(|(slot, (feature, _))| *slot = feature);
    }
    let offsets = (0..row_block.tape.steps).flat_map(|step| row_block.offsets(step)).copied();
    Ok(Basis {
        sums: sums(row_block),
        features: queue.upload(&features)?,
        offsets: queue.upload(&Vec::from_iter(offsets))?,
        offset_stride: count,
        is_mirrored: row_block.is_mirrored,
    })
}

impl Summer for SweepKernel {
    fn basis(&self) -> &Basis {
        &self.basis
    }

    #[expect(unsafe_code)]
    fn sum(&mut self, queue: &mut Queue, launch: &Launch) -> Result<()> {
        let (steps, sums, slots_before) = (&launch.steps, self.basis.sums, self.slots_before.at(0));
        let Parts { count: parts, rounds } = self.parts;
        let threads = steps.len().next_multiple_of(BLOCK) * parts * launch.vectors * sums.tiles();
        let mut arguments = self.actors.arguments().to_vec();
        arguments.extend(words![
            self.records.at(0),
            self.statistics.at(0),
            launch.betas,
            launch.scorer.statistics,
            launch.vectors,
            steps.start,
            steps.len(),
            parts,
            launch.tables.at(0),
            self.actor_count,
        ]);
        let receivers = if rounds > 1 { launch.spares[0] } else { launch.merged };
        if let Some(kernel) = &self.receiver_kernel {
            // SAFETY: the layout sized the tables for all features, and these are fewer.
            unsafe {
                queue.launch(kernel, threads, &arguments)?;
                launch.merge(queue, self.actor_sums, slots_before, None, receivers)?;
            }
        }
        arguments.extend(self.cells.arguments());
        let mut earlier = None;
        for round in 0..rounds {
            if round > 0 {
                queue.wait()?;
                launch.control.check()?;
            }
            let own = [self.dyads.at(0), self.part_starts.at(round * parts), receivers];
            // The sums move back and forth between two places, and end up in `merged`.
            let out = [launch.merged, launch.spares[1]][(rounds - 1 - round) % 2];
            // SAFETY: the kernel was written for this row block, and the layout sized the tables and,
            // for several rounds, the spares.
            unsafe {
                queue.launch(&self.kernel, threads, &[&arguments[..], &own].concat())?;
                launch.merge(queue, sums, slots_before, earlier.replace(out), out)?;
            }
        }
        Ok(())
    }
}
