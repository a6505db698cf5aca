//! The host's side of `sweep.cu`, for one layer.

use cudarc::driver::CudaFunction;
use remflow_core::Result;
use remflow_core::engine::{Layer, Role, Scope};

use crate::layout::LAUNCH_FLOATS;
use crate::queue::{Buffer, Queue, words};
use crate::scorer::{Basis, Launch, Summer};
use crate::source::{self, BLOCK, ROLES, Sums};
use crate::versions::{self, Versions};

/// Blocks in a launch: some ten times what the largest GPUs run at once, so that all stay busy.
const BLOCKS: usize = 4096;

pub(crate) fn sums(layer: &Layer) -> Sums {
    Sums { features: layer.statistics.len() }
}

/// The cells, and with a background the diagonal.
fn dyad_count(layer: &Layer) -> usize {
    layer.tape.dyads.len() + if layer.has_background { layer.actors() } else { 0 }
}

/// The most dyads and receivers that a launch visits for one step.
pub(crate) fn visits(layer: &Layer) -> usize {
    match layer.scope {
        Scope::OfSender(_) => layer.actors(),
        _ => dyad_count(layer),
    }
}

/// Into how many parts the dyads are cut, for launches of this many steps.
pub(crate) fn parts(layer: &Layer, steps: usize) -> usize {
    let to_fill_device = BLOCKS.div_ceil(steps.div_ceil(BLOCK) * sums(layer).tiles());
    let to_fit_tables = LAUNCH_FLOATS / (steps * sums(layer).lines());
    (visits(layer) / BLOCK).min(to_fill_device).min(to_fit_tables).max(1)
}

/// About what the layer takes on the device.
pub(crate) fn bytes(layer: &Layer) -> f64 {
    let per_step = layer.statistics.len() + source::series(layer).len() + layer.offsets(0).len();
    versions::most_bytes(&layer.tape.actors)
        + versions::most_bytes(&layer.tape.cells)
        + 8.0 * (dyad_count(layer) + layer.tape.steps * per_step) as f64
}

pub(crate) struct Sweep {
    /// None without a background.
    receiver_kernel: Option<CudaFunction>,
    kernel: CudaFunction,
    actor_count: usize,
    actor_sums: Sums,
    actors: Versions,
    cells: Versions,
    dyads: Buffer<[u32; 2]>,
    parts: usize,
    part_starts: Buffer<u32>,
    /// The slots before each step of a launch.
    slots_before: Buffer<usize>,
    records: Buffer<f64>,
    statistics: Buffer<u32>,
    basis: Basis,
}

impl Sweep {
    /// For launches of at most `steps` steps.
    pub fn new(queue: &mut Queue, layer: &Layer, steps: usize) -> Result<Self> {
        let [receiver_kernel, kernel] =
            queue.kernels(&source::sweep(layer), ["receiver_sums", "sweep_sums"])?;
        let (tape, parts, dyads) = (&layer.tape, parts(layer, steps), dyads(layer));
        // Each earlier sender has put one dyad of the diagonal before a cell.
        let place = |cell: usize| match layer.has_background {
            true => cell + tape.dyads[cell].sender as usize,
            false => cell,
        };
        let statistics: Vec<u32> = layer.statistics.iter().map(|&k| k as u32).collect();
        Ok(Self {
            receiver_kernel: layer.has_background.then_some(receiver_kernel),
            kernel,
            actor_count: layer.actors(),
            actor_sums: Sums { features: layer.features(Role::Cell).start },
            actors: Versions::upload(queue, &tape.actors, tape.steps, layer.actors(), |at| at)?,
            cells: Versions::upload(queue, &tape.cells, tape.steps, dyads.len(), place)?,
            dyads: queue.upload(&dyads)?,
            parts,
            part_starts: queue.upload(&part_starts(layer, &dyads, parts))?,
            slots_before: queue.upload(&Vec::from_iter((0..=steps).map(|step| step * parts)))?,
            records: queue.upload(&records(layer))?,
            statistics: queue.upload(&statistics)?,
            basis: basis(queue, layer)?,
        })
    }
}

fn dyads(layer: &Layer) -> Vec<[u32; 2]> {
    let mut dyads = Vec::with_capacity(dyad_count(layer));
    for (sender, row) in (0..).zip(layer.tape.row_starts.windows(2)) {
        dyads.extend(layer.tape.dyads[row[0]..row[1]].iter().map(|dyad| [sender, dyad.receiver]));
        dyads.extend(layer.has_background.then_some([sender, sender]));
    }
    dyads
}

/// Parts of about equal length. With a background, none splits the dyads of a sender.
///
/// A choice has no parts: there, these are the bounds of each step's dyads.
fn part_starts(layer: &Layer, dyads: &[[u32; 2]], parts: usize) -> Vec<u32> {
    let first_of = |sender: u32| dyads.partition_point(|dyad| dyad[0] < sender) as u32;
    if let Scope::OfSender(senders) = &layer.scope {
        return senders.iter().flat_map(|&sender| [sender, sender + 1].map(first_of)).collect();
    }
    let start = |part: usize| {
        let even = dyads.len() * part / parts;
        match dyads.get(even).filter(|_| layer.has_background) {
            Some(&[sender, _]) => first_of(sender),
            None => even as u32,
        }
    };
    (0..=parts).map(start).collect()
}

/// For each step, the anchors and then the series.
fn records(layer: &Layer) -> Vec<f64> {
    let (series, mut records) = (source::series(layer), Vec::new());
    for step in 0..layer.tape.steps {
        records.extend(layer.anchors(step));
        records.extend(series.iter().map(|series| series[step]));
    }
    records
}

fn basis(queue: &mut Queue, layer: &Layer) -> Result<Basis> {
    let count = layer.offsets(0).len();
    let mut features = vec![0; count * ROLES.len()];
    for (position, role) in ROLES.into_iter().enumerate() {
        for feature in layer.features(role).filter(|&at| layer.is_of_statistic(at)) {
            features[layer.statistics[feature] * ROLES.len() + position] = 1 + feature as u32;
        }
    }
    let offsets = (0..layer.tape.steps).flat_map(|step| layer.offsets(step)).copied();
    Ok(Basis {
        sums: sums(layer),
        features: queue.upload(&features)?,
        offsets: queue.upload(&Vec::from_iter(offsets))?,
        offset_stride: count,
        is_mirrored: layer.is_mirrored,
    })
}

impl Summer for Sweep {
    fn basis(&self) -> &Basis {
        &self.basis
    }

    #[expect(unsafe_code)]
    fn sum(&mut self, queue: &mut Queue, launch: &Launch) -> Result<()> {
        let (steps, sums, slots_before) = (&launch.steps, self.basis.sums, self.slots_before.at(0));
        let threads =
            steps.len().next_multiple_of(BLOCK) * self.parts * launch.vectors * sums.tiles();
        let mut arguments = self.actors.arguments().to_vec();
        arguments.extend(words![
            self.records.at(0),
            self.statistics.at(0),
            launch.betas,
            launch.scorer.statistics,
            launch.vectors,
            steps.start,
            steps.len(),
            self.parts,
            launch.tables.at(0),
            self.actor_count,
        ]);
        if let Some(kernel) = &self.receiver_kernel {
            // SAFETY: the layout sized the tables for all features, and these are fewer.
            unsafe {
                queue.launch(kernel, threads, &arguments)?;
                launch.merge(queue, self.actor_sums, slots_before)?;
            }
        }
        arguments.extend(self.cells.arguments());
        arguments.extend([self.dyads.at(0), self.part_starts.at(0), launch.merged]);
        // SAFETY: the kernel was written for this layer, and the layout sized the tables.
        unsafe {
            queue.launch(&self.kernel, threads, &arguments)?;
            launch.merge(queue, sums, slots_before)
        }
    }
}
