//! What a GPU is expected to take. The rates come from its data sheet, not from a measurement.

use cudarc::driver::sys::CUdevice_attribute as Attribute;
use cudarc::driver::{CudaContext, DriverError};
use remflow_core::engine::{Layer, Task};
use remflow_core::{Backend, Evaluator, Plan};

use crate::layout::{Layout, Rows};
use crate::source::{ROLES, Sums};
use crate::sweep;

/// Making a context and compiling the kernels.
pub(crate) const START_SECONDS: f64 = 2.0;

/// The share of its peak rates that a GPU is trusted to reach.
const EFFICIENCY: f64 = 0.5;

/// How much faster it must seem to be chosen. The CPU saves passes by a rough first estimate.
const MARGIN: f64 = 2.0;

const LAUNCH_SECONDS: f64 = 5e-5;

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
}

impl Speed {
    pub fn of(context: &CudaContext, architecture: i32) -> Result<Self, DriverError> {
        let read = |attribute| context.attribute(attribute).map(|value| f64::from(value.max(1)));
        let float32_lanes = if architecture <= 80 { 64.0 } else { 128.0 };
        let lanes = float32_lanes * read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
            / read(Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?;
        let bus_bytes = read(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? / 8.0;
        // Clocks are in kHz, and memory moves data twice in a cycle.
        let cycles = 1e3 * read(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        let transfers = 2e3 * read(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        Ok(Self {
            operations: EFFICIENCY * lanes * cycles,
            bytes: EFFICIENCY * bus_bytes * transfers,
        })
    }
}

/// The time within which a GPU must do the passes to be chosen over this plan.
pub(crate) fn gpu_budget(on_cpu: &Plan, passes: usize) -> f64 {
    on_cpu.seconds_per_pass * passes as f64 / MARGIN
}

pub(crate) fn gpu_seconds(on_gpu: &Plan, passes: usize) -> f64 {
    START_SECONDS
        + on_gpu.device_memory_bytes as f64 / UPLOAD_RATE
        + on_gpu.seconds_per_pass * passes as f64
}

pub(crate) fn plan(backend: &dyn Backend, speed: &Speed, task: &Task, layout: &Layout) -> Plan {
    let (scoring, steps) = (&task.scoring, 0..task.scoring.steps());
    let mut plan;
    let (seconds, host_bytes, device_bytes) = match &layout.rows {
        Rows::Dense(dense) => {
            plan = Plan::new(backend, scoring, Evaluator::Dense);
            let (rows, row_bytes) = (dense.rows_of(steps.clone()) as f64, dense.row_bytes as f64);
            let rate = if dense.is_resident { speed.bytes } else { UPLOAD_RATE };
            let computing = row_operations(dense.sums, EXP_OPERATIONS) / speed.operations;
            let reading = if scoring.is_stored() { 0.0 } else { row_bytes / 8.0 / READING_RATE };
            let pieces = 12.0 * dense.pieces_of(steps.clone()).len() as f64;
            let host_rows = dense.chunk_rows as u64 + if reading > 0.0 { plan.rows } else { 0 };
            (
                rows * (reading + computing.max(row_bytes / rate)),
                pieces + host_rows as f64 * row_bytes,
                pieces + dense.rows_on_device() as f64 * row_bytes,
            )
        }
        Rows::Sweep(layers) => {
            plan = Plan::new(backend, scoring, Evaluator::Sweep);
            plan.cells = layers.iter().map(|layer| layer.most_cells()).sum();
            let operations: f64 = layers.iter().map(|layer| step_operations(layer)).sum();
            let bytes = layers.iter().map(|layer| sweep::bytes(layer));
            let seconds = steps.len() as f64 * operations / speed.operations;
            (seconds, bytes.clone().fold(0.0, f64::max), bytes.sum())
        }
    };
    let floats = layout.scratch.total()
        + scoring.events().0.len()
        + (3 + scoring.centre().len()) * steps.len();
    plan.seconds_per_pass = seconds + LAUNCH_SECONDS * layout.spans.len() as f64;
    plan.memory_bytes = plan.memory_bytes.saturating_add(host_bytes as u64);
    plan.device_memory_bytes = (device_bytes + 8.0 * floats as f64) as u64;
    plan
}

/// Each tile repeats the work `before` the sums.
fn row_operations(sums: Sums, before: f64) -> f64 {
    sums.tiles() as f64 * (before + 3.0 * sums.features as f64) + sums.lines() as f64
}

fn step_operations(layer: &Layer) -> f64 {
    let programs: f64 = ROLES.iter().map(|&role| layer.program(role).cost()).sum();
    let before = 2.0 * EXP_OPERATIONS + PROGRAM_OPERATIONS * programs;
    let cells: f64 = (0..layer.tape.steps).map(|step| layer.cells_at(step)).sum();
    (cells / layer.tape.steps as f64 + 2.0 * layer.actors() as f64)
        * row_operations(sweep::sums(layer), before)
}
