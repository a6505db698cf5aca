//! The backends that this crate adds, and the names of all.

use std::sync::Arc;

use remflow_core::likelihood::backend::{Backend, Cpu, Engine, Fallback, Plan, Selector, Task};
use remflow_core::sums::Evaluator;
use remflow_core::{Control, Error, Result};

use crate::cost;
use crate::device::Gpu;
use crate::engine::CudaEngine;
use crate::layout::DeviceLayout;

/// The backend for `"auto"`, `"cpu"`, `"ndarray"`, `"cuda"` or `"cuda:N"`.
///
/// The aliases `"numpy"` and `"jax:cpu"` mean `"cpu"`, `"jax"` means `"auto"`, and `"jax:gpu"`
/// means `"cuda"`. A GPU that cannot be used gives [`Error::BackendUnavailable`].
pub fn select_backend(name: &str) -> Result<Arc<dyn Backend>> {
    match name.parse()? {
        Selector::Auto => Ok(Arc::new(Auto)),
        Selector::Cpu | Selector::Ndarray => remflow_core::select_backend(name),
        Selector::Cuda(number) => match Cuda::new(number) {
            Ok(cuda) => Ok(Arc::new(cuda)),
            Err(reason) => Err(Error::BackendUnavailable(format!(
                "backend '{name}' cannot run here: {reason}. backend='cpu' needs no GPU"
            ))),
        },
    }
}

/// Runs every pass on one GPU.
#[derive(Debug, Clone)]
pub struct Cuda {
    gpu: Arc<Gpu>,
    /// The size of a stored value on the GPU.
    value_bytes: usize,
}

impl Cuda {
    /// The GPU with this number among [`devices`](crate::devices).
    pub fn new(number: usize) -> Result<Self> {
        Gpu::find(number).map(|gpu| Self { gpu: Arc::new(gpu), value_bytes: 8 })
    }

    /// Rounds stored rows to float32. It serves the benchmarks, and is too coarse for a fit.
    #[doc(hidden)]
    pub fn in_float32(self) -> Self {
        Self { value_bytes: 4, ..self }
    }

    fn layout(&self, task: &Task) -> Result<DeviceLayout> {
        DeviceLayout::new(task, &self.gpu.speed, self.gpu.free_bytes()?, self.value_bytes)
    }

    /// The plan, if it fits into this much of the GPU's memory and takes less than `seconds`.
    fn plan_within(&self, task: &Task, free_bytes: usize, seconds: f64) -> Option<Plan> {
        let layout = DeviceLayout::new(task, &self.gpu.speed, free_bytes, self.value_bytes).ok()?;
        let plan = cost::plan(self, &self.gpu.speed, task, &layout);
        let fits = plan.device_memory_bytes < free_bytes as u64;
        (fits && cost::gpu_seconds(&plan, task.passes) < seconds).then_some(plan)
    }
}

impl Backend for Cuda {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn device(&self) -> String {
        self.gpu.device.to_string()
    }

    fn plan(&self, task: &Task) -> Result<Plan> {
        Ok(cost::plan(self, &self.gpu.speed, task, &self.layout(task)?))
    }

    fn engine(&self, task: &Task, _: &Plan, control: &Control) -> Result<Box<dyn Engine>> {
        Ok(Box::new(CudaEngine::new(&self.gpu, task, &self.layout(task)?, control)?))
    }
}

/// The first GPU for long work where the estimate of the costs says that it wins, and else the CPU.
///
/// If that GPU fails, the CPU takes over, and the plan's advice and a fit's warnings say so.
#[derive(Debug, Clone, Copy)]
pub struct Auto;

impl Auto {
    fn faster_on_gpu(task: &Task, on_cpu: &Plan) -> Option<Plan> {
        let budget = cost::gpu_budget(on_cpu, task.passes);
        if budget <= cost::START_SECONDS || task.evaluator == Evaluator::Incremental {
            return None;
        }
        let cuda = Cuda::new(0).ok()?;
        // Asking for the free memory opens a context, which a GPU that loses anyway is spared.
        cuda.plan_within(task, cuda.gpu.device.memory_bytes, budget)?;
        cuda.plan_within(task, cuda.gpu.free_bytes().ok()?, budget)
    }
}

impl Backend for Auto {
    /// Without a GPU there is nothing to choose, and this is the CPU's name.
    fn name(&self) -> &'static str {
        if Cuda::new(0).is_ok() { "auto" } else { Cpu.name() }
    }

    fn device(&self) -> String {
        Cuda::new(0).map_or(Cpu.device(), |cuda| format!("{} or {}", Cpu.device(), cuda.device()))
    }

    fn plan(&self, task: &Task) -> Result<Plan> {
        let on_cpu = Cpu.plan(task)?;
        Ok(Self::faster_on_gpu(task, &on_cpu).unwrap_or(on_cpu))
    }

    fn engine(&self, task: &Task, plan: &Plan, control: &Control) -> Result<Box<dyn Engine>> {
        if plan.backend == Cpu.name() {
            return Cpu.engine(task, plan, control);
        }
        let started = Cuda::new(0).and_then(|cuda| cuda.engine(task, plan, control));
        Ok(Box::new(Fallback::new(started, task, plan, control)?))
    }
}
