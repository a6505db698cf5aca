//! Where a likelihood is computed. A new backend implements [`Backend`] and [`Engine`].

mod cpu;
mod fallback;
mod float32;
mod reference;
#[doc(hidden)]
mod remote;
mod selector;
mod threads;

use serde::{Deserialize, Serialize};

use super::scoring::Scoring;
use crate::math::{Derivatives, Order};
use crate::statistics::Statistics;
use crate::sums::Evaluator;
use crate::support::{Control, Result};

pub use cpu::{Cpu, on_each_instruction_set};
pub use fallback::Fallback;
pub use float32::Float32;
pub use reference::Ndarray;
pub use remote::{Remote, Shard, Shards, Workers};
pub use selector::{BACKEND_NAMES, Selector, select_backend};

/// Computes passes over the data for value, score and information.
pub trait Backend: std::fmt::Debug + Send + Sync {
    /// The name that selects it.
    fn name(&self) -> &'static str;

    /// The hardware that it runs on.
    fn device(&self) -> String {
        "cpu".to_owned()
    }

    /// Settles the evaluator and estimates the costs.
    fn plan(&self, task: &Task) -> Result<Plan>;

    /// Sets up all that the passes share, by a plan of its own.
    fn engine(&self, task: &Task, plan: &Plan, control: &Control) -> Result<Box<dyn Engine>>;
}

/// What a backend is asked for.
#[derive(Debug, Clone)]
pub struct Task {
    /// The likelihood.
    pub scoring: Scoring,
    /// The statistics whose design that has, so that another machine can compute them again.
    pub(crate) statistics: Statistics,
    /// The evaluator that the caller has asked for.
    pub evaluator: Evaluator,
    /// About how many passes will follow.
    pub passes: usize,
    /// The most rows that a device may hold at a time.
    pub chunk_rows: Option<usize>,
}

impl Task {
    /// The same on all columns, if an estimator sees the statistics without their offsets.
    pub(crate) fn with_offsets(&self) -> Self {
        let statistics = self.statistics.whole().unwrap_or(&self.statistics).clone();
        Self { scoring: self.scoring.with_offsets(), statistics, ..self.clone() }
    }
}

/// What a pass must return.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wanted {
    /// The highest derivative.
    pub order: Order,
    /// Whether each step's share of the value is wanted too.
    pub with_terms: bool,
}

impl Wanted {
    pub(crate) const ALL_DERIVATIVES: Self = Self { order: Order::Information, with_terms: false };
}

/// One likelihood, ready on one backend.
pub trait Engine: Send {
    /// For each vector of coefficients, sums over all time points but those under the exact rule
    /// for ties. A sum may stop once its value is not finite.
    fn passes(
        &mut self,
        betas: &[&[f64]],
        wanted: Wanted,
        control: &Control,
    ) -> Result<Vec<Derivatives>>;

    /// One pass over a fixed, small share of the time points, if that is much cheaper.
    fn rough_pass(&mut self, _beta: &[f64], _control: &Control) -> Option<Result<Derivatives>> {
        None
    }

    /// What it has taken of a GPU so far.
    fn usage(&self) -> Usage {
        Usage::default()
    }

    /// The plan that it follows now, if that is not the one that it was made for.
    fn replacement(&self) -> Option<&Plan> {
        None
    }
}

/// What a likelihood has taken of a GPU so far. On the CPU, all is zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// For compiling the kernels, or for loading them from the cache.
    pub compile_seconds: f64,
    /// For laying the design out and sending it.
    pub transfer_seconds: f64,
    /// The memory that it holds there, beyond the driver's own.
    pub device_bytes: u64,
    /// All that went to the device.
    pub uploaded_bytes: u64,
    /// All that came back.
    pub downloaded_bytes: u64,
    /// The kernels that were started.
    pub launches: u64,
}

/// How a likelihood is computed, and what that takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The backend's name.
    pub backend: String,
    /// The hardware.
    pub device: String,
    /// The vector instructions in use.
    pub simd: String,
    /// The threads that a pass can keep busy.
    pub threads: usize,
    /// Never [`Evaluator::Auto`].
    pub evaluator: Evaluator,
    /// The rows of the largest risk set.
    pub rows: u64,
    /// The most rows with values of their own at one time point. The others are summed in bulk.
    pub cells: u64,
    /// An estimate of the memory of a fit, the statistics included.
    pub memory_bytes: u64,
    /// The same for the memory of a GPU.
    pub device_memory_bytes: u64,
    /// A rough estimate.
    pub seconds_per_pass: f64,
    /// The same for a whole fit by maximum likelihood. A backend gives only its time to start.
    #[serde(default)]
    pub seconds: f64,
    /// From [`plan`](crate::plan), unless the fit is short: the statistic that costs most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub costliest: Option<String>,
    /// A way to write that one which takes less time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cheaper: Option<String>,
    /// What to do instead, if the fit is out of reach here; or why it left the GPU for the CPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

impl Plan {
    /// A plan on one thread, at no cost beyond the statistics and an estimator's square matrices.
    pub fn new(backend: &dyn Backend, scoring: &Scoring, evaluator: Evaluator) -> Self {
        let design = &scoring.design;
        let matrices = 8.0 * 16.0 * crate::math::packed::len(design.names().len()) as f64;
        Self {
            backend: backend.name().to_owned(),
            device: backend.device(),
            simd: "none".to_owned(),
            threads: 1,
            evaluator,
            rows: design.most_rows(),
            cells: design.most_rows(),
            memory_bytes: (design.bytes() + matrices) as u64,
            device_memory_bytes: 0,
            seconds_per_pass: 0.0,
            seconds: 0.0,
            costliest: None,
            cheaper: None,
            advice: None,
        }
    }

    /// About how long a pass keeps all its threads busy, together.
    pub(crate) fn core_seconds(&self) -> f64 {
        self.seconds_per_pass * self.threads as f64
    }
}
