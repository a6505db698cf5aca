//! What a GPU is expected to take. The rates come from its data sheet, so that a plan repeats.

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUdevice_attribute as Attribute;
use remflow_core::design::{Role, RowBlock};
use remflow_core::likelihood::backend::{Backend, Plan, Task};
use remflow_core::math::packed;
use remflow_core::sums::Evaluator;

use crate::device::{Device, attribute};
use crate::layout::{DeviceLayout, RowLayout};
use crate::source::{BLOCK, ListKernel, ROLES, SumTiles};
use crate::sweep::{self, SweepLayout};

/// Making a context and compiling the kernels.
pub(crate) const START_SECONDS: f64 = 1.5;

/// The share of its peak rates that a GPU is trusted to reach.
const EFFICIENCY: f64 = 0.5;

/// How much faster it must seem to be chosen. The CPU saves passes by a rough first estimate.
const MARGIN: f64 = 2.0;

/// The most for all the work of a launch, and again for its longest block. Ctrl-C is heard only
/// between launches, and Windows resets a GPU that is busy for two seconds.
pub(crate) const LONGEST_LAUNCH_SECONDS: f64 = 0.25;

/// Starting the kernels of a span and waiting for them, as measured on an H100.
const LAUNCH_SECONDS: f64 = 1.5e-4;

/// What a thread of the sweep waits for the raw values of a row.
const ROW_WAIT_SECONDS: f64 = 1e-6;

/// Bytes a second that the host packs and copies, and floats a second that it reads from a design.
const UPLOAD_RATE: f64 = 3e9;
const READING_RATE: f64 = 2e8;

/// Operations of an `exp`, and of what takes a CPU a nanosecond in a feature's program.
const EXP_OPERATIONS: f64 = 30.0;
const PROGRAM_OPERATIONS: f64 = 60.0;

/// Float64 operations, and bytes of the device's memory, a second.
#[derive(Debug)]
pub(crate) struct Speed {
    operations: f64,
    bytes: f64,
    multiprocessors: f64,
    pub memory_bytes: usize,
}

impl Speed {
    pub fn of(device: &Device) -> Result<Self, DriverError> {
        let read = |which| attribute(device.number, which).map(|value| f64::from(value.max(1)));
        let float32_lanes = if device.architecture <= 80 { 64.0 } else { 128.0 };
        let multiprocessors = read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let lanes = float32_lanes * multiprocessors
            / read(Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?;
        let bus_bytes = read(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? / 8.0;
        // Clocks are in kHz, and memory moves data twice in a cycle.
        let cycles = 1e3 * read(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        let transfers = 2e3 * read(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        Ok(Self {
            operations: EFFICIENCY * lanes * cycles,
            bytes: EFFICIENCY * bus_bytes * transfers,
            multiprocessors,
            memory_bytes: device.memory_bytes,
        })
    }

    /// The seconds that a dense row takes of a busy GPU.
    pub fn dense_row(&self, sums: SumTiles, row_bytes: usize) -> f64 {
        (row_operations(sums, EXP_OPERATIONS) / self.operations).max(row_bytes as f64 / self.bytes)
    }

    /// The same for a row of the general sweep at one step.
    pub fn sweep_row(&self, row_block: &RowBlock) -> f64 {
        let programs: f64 = ROLES.iter().map(|&role| row_block.program(role).cost()).sum();
        let before = 2.0 * EXP_OPERATIONS + PROGRAM_OPERATIONS * programs;
        row_operations(sweep::sums(row_block), before) / self.operations
    }

    pub fn seconds(&self, operations: f64) -> f64 {
        operations / self.operations
    }

    /// The same for tabulating one actor, as a sender and as a receiver.
    pub fn tabulated_actor(&self, row_block: &RowBlock) -> f64 {
        let of_side = |role| {
            let side = 1 + row_block.features(role).len();
            let program = PROGRAM_OPERATIONS * row_block.program(role).cost();
            self.seconds(EXP_OPERATIONS + program + packed::len(side) as f64)
                + 16.0 * side as f64 / self.bytes
        };
        of_side(Role::Sender) + of_side(Role::Receiver)
    }

    /// What one block takes, on its one multiprocessor, for a row that takes a busy GPU `seconds`.
    pub fn in_one_block(&self, seconds: f64) -> f64 {
        ROW_WAIT_SECONDS + BLOCK as f64 * seconds * self.multiprocessors
    }
}

/// The operations for a cell of the tabulated sweep at one step, or for a pair of classes.
pub(crate) fn tabulated_row(row_block: &RowBlock, kernel: &ListKernel, is_pair: bool) -> f64 {
    let [still, moving] = kernel.excerpt.costs();
    let exps = if row_block.pair_features() > 0 && !is_pair { 2.0 } else { 1.0 };
    let program = PROGRAM_OPERATIONS * if is_pair { still + moving } else { moving };
    exps * EXP_OPERATIONS + program + (packed::len(kernel.side) + 2 * kernel.side) as f64
}

/// The time within which a GPU must do the passes to be chosen over this plan.
pub(crate) fn gpu_budget(on_cpu: &Plan, passes: usize) -> f64 {
    on_cpu.seconds_per_pass * passes as f64 / MARGIN
}

pub(crate) fn gpu_seconds(on_gpu: &Plan, passes: usize) -> f64 {
    on_gpu.seconds + on_gpu.seconds_per_pass * passes as f64
}

pub(crate) fn plan(
    backend: &dyn Backend,
    speed: &Speed,
    task: &Task,
    layout: &DeviceLayout,
) -> Plan {
    let (scoring, steps) = (&task.scoring, 0..task.scoring.steps());
    let mut plan;
    let (seconds, host_bytes, device_bytes) = match &layout.rows {
        RowLayout::Dense(dense) => {
            plan = Plan::new(backend, scoring, Evaluator::Dense);
            let (rows, row_bytes) = (dense.rows_of(steps.clone()) as f64, dense.row_bytes as f64);
            let sending = if dense.is_resident { 0.0 } else { row_bytes / UPLOAD_RATE };
            let reading = if scoring.is_stored() { 0.0 } else { row_bytes / 8.0 / READING_RATE };
            let pieces = 12.0 * dense.pieces_of(steps.clone()).len() as f64;
            let host_rows = dense.chunk_rows as u64 + if reading > 0.0 { plan.rows } else { 0 };
            (
                rows * (reading + dense.row_seconds.max(sending)),
                pieces + host_rows as f64 * row_bytes,
                pieces + dense.rows_on_device() as f64 * row_bytes,
            )
        }
        RowLayout::Sweep(row_blocks) => {
            plan = Plan::new(backend, scoring, Evaluator::Sweep);
            plan.cells = row_blocks.iter().map(|it| it.row_block.most_cells()).sum();
            let seconds = row_blocks.iter().map(|it| it.usual_seconds(speed));
            let bytes = row_blocks.iter().map(SweepLayout::bytes);
            (seconds.sum(), bytes.clone().fold(0.0, f64::max), bytes.sum())
        }
    };
    let floats = layout.scratch.total()
        + scoring.events().0.len()
        + (3 + scoring.centre().len()) * steps.len();

    plan.seconds_per_pass =
        seconds + LAUNCH_SECONDS * (layout.spans.len() * layout.parts.len().max(1)) as f64;
    plan.memory_bytes = plan.memory_bytes.saturating_add(host_bytes as u64);
    plan.device_memory_bytes = (device_bytes + 8.0 * floats as f64) as u64;
    plan.seconds = START_SECONDS + device_bytes / UPLOAD_RATE;
    plan
}

/// Each tile repeats the work `before` the sums.
fn row_operations(sums: SumTiles, before: f64) -> f64 {
    sums.tiles() as f64 * (before + 3.0 * sums.features as f64) + sums.lines() as f64
}
