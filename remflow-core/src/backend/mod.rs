//! Where a likelihood is computed.

mod cpu;
mod plain;
mod threads;

use std::sync::Arc;

pub use cpu::Cpu;
pub use plain::Ndarray;
use serde::{Deserialize, Serialize};

use crate::control::Control;
use crate::error::{Error, Result, unknown};
use crate::evaluate::Evaluator;
use crate::likelihood::{Derivatives, Scoring};

/// Computes passes over the data for value, score and information.
///
/// The hidden methods join remflow's own crates and may change in any release.
pub trait Backend: std::fmt::Debug + Send + Sync {
    /// The name that selects it.
    fn name(&self) -> &'static str;

    /// The hardware that it runs on.
    fn device(&self) -> String;

    /// Settles the evaluator and estimates the costs.
    #[doc(hidden)]
    fn plan(&self, scoring: &Scoring, evaluator: Evaluator) -> Result<Plan>;

    /// Sets up all that the passes share, for the evaluator of the plan.
    #[doc(hidden)]
    fn engine(&self, scoring: &Scoring, evaluator: Evaluator) -> Result<Box<dyn Engine>>;
}

/// One likelihood, ready on one backend.
pub trait Engine: Send {
    /// Sums over all time points but those under the exact rule for ties. It may stop as soon as
    /// the value is not finite.
    fn pass(&mut self, beta: &[f64], control: &Control) -> Result<Derivatives>;

    /// The same over a fixed, small share of the time points, if that is much cheaper.
    fn rough_pass(&mut self, _beta: &[f64], _control: &Control) -> Option<Result<Derivatives>> {
        None
    }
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
    /// A rough estimate. A fit takes about ten passes.
    pub seconds_per_pass: f64,
}

/// The backend for `"auto"`, `"cpu"` or `"ndarray"`.
///
/// The aliases `"numpy"` and `"jax:cpu"` mean `"cpu"`, and `"jax"` means `"auto"`. `"cuda"`,
/// `"cuda:N"` and `"jax:gpu"` give [`Error::BackendUnavailable`].
pub fn select_backend(name: &str) -> Result<Arc<dyn Backend>> {
    let is_numbered_gpu =
        name.strip_prefix("cuda:").is_some_and(|number| number.parse::<u32>().is_ok());
    match name {
        "auto" | "jax" | "cpu" | "numpy" | "jax:cpu" => Ok(Arc::new(Cpu)),
        "ndarray" => Ok(Arc::new(Ndarray)),
        _ if is_numbered_gpu || matches!(name, "cuda" | "jax:gpu") => {
            Err(Error::BackendUnavailable(format!(
                "backend '{name}' needs a GPU backend, which this build lacks; use backend='cpu'"
            )))
        }
        _ => Err(unknown("backend", name, BACKEND_NAMES)),
    }
}

/// The names that [`select_backend`] knows, aliases included.
pub const BACKEND_NAMES: &[&str] =
    &["auto", "cpu", "ndarray", "cuda", "numpy", "jax", "jax:cpu", "jax:gpu"];
