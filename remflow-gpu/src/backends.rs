//! The backends that this crate adds, and the names of all.

use std::sync::Arc;

use remflow_core::engine::{Engine, Selector, Task};
use remflow_core::{Backend, Control, Cpu, Error, Evaluator, Plan, Result};

use crate::cost;
use crate::device::Gpu;
use crate::engine::CudaEngine;
use crate::layout::Layout;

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
pub struct Cuda(Arc<Gpu>);

impl Cuda {
    /// The GPU with this number among [`devices`](crate::devices).
    pub fn new(number: usize) -> Result<Self> {
        Gpu::open(number).map(Self)
    }

    fn layout(&self, task: &Task) -> Result<Layout> {
        Layout::new(task, self.0.free_bytes()?)
    }
}

impl Backend for Cuda {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn device(&self) -> String {
        self.0.device.to_string()
    }

    fn plan(&self, task: &Task) -> Result<Plan> {
        Ok(cost::plan(self, &self.0.speed, task, &self.layout(task)?))
    }

    fn engine(&self, task: &Task, _: &Plan, control: &Control) -> Result<Box<dyn Engine>> {
        Ok(Box::new(CudaEngine::new(&self.0, task, &self.layout(task)?, control)?))
    }
}

/// Takes the first GPU where the estimate of the costs says that it wins, and else the CPU.
///
/// Short work goes to the CPU without a look for a GPU.
#[derive(Debug, Clone, Copy)]
pub struct Auto;

impl Auto {
    fn faster_on_gpu(task: &Task, on_cpu: &Plan) -> Option<Plan> {
        let budget = cost::gpu_budget(on_cpu, task.passes);
        if budget <= cost::START_SECONDS || task.evaluator == Evaluator::Incremental {
            return None;
        }
        let cuda = Cuda::new(0).ok()?;
        let plan = cuda.plan(task).ok()?;
        let fits = plan.device_memory_bytes < cuda.0.free_bytes().ok()? as u64;
        (fits && cost::gpu_seconds(&plan, task.passes) < budget).then_some(plan)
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
        match plan.backend == Cpu.name() {
            true => Cpu.engine(task, plan, control),
            false => Cuda::new(0)?.engine(task, plan, control),
        }
    }
}
