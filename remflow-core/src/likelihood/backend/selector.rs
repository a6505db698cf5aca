//! The names of backends.

use std::sync::Arc;

use super::Backend;
use super::cpu::Cpu;
use super::reference::Ndarray;
use crate::support::{Error, Result, unknown};

/// The names that [`select_backend`] knows, aliases included.
pub const BACKEND_NAMES: &[&str] =
    &["auto", "cpu", "ndarray", "cuda", "numpy", "jax", "jax:cpu", "jax:gpu"];

/// What a name stands for.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Selector {
    Auto,
    Cpu,
    Ndarray,
    Cuda(usize),
}

impl std::str::FromStr for Selector {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let number = name.strip_prefix("cuda:").and_then(|number| number.parse().ok());
        match name {
            "auto" | "jax" => Ok(Self::Auto),
            "cpu" | "numpy" | "jax:cpu" => Ok(Self::Cpu),
            "ndarray" => Ok(Self::Ndarray),
            "cuda" | "jax:gpu" => Ok(Self::Cuda(0)),
            _ => number.map(Self::Cuda).ok_or_else(|| unknown("backend", name, BACKEND_NAMES)),
        }
    }
}

/// The backend for `"auto"`, `"cpu"` or `"ndarray"`.
///
/// The aliases `"numpy"` and `"jax:cpu"` mean `"cpu"`, and `"jax"` means `"auto"`. `"cuda"`,
/// `"cuda:N"` and `"jax:gpu"` give [`Error::BackendUnavailable`]: the function of the same name in
/// the crate `remflow-gpu` serves them.
pub fn select_backend(name: &str) -> Result<Arc<dyn Backend>> {
    match name.parse()? {
        Selector::Auto | Selector::Cpu => Ok(Arc::new(Cpu)),
        Selector::Ndarray => Ok(Arc::new(Ndarray)),
        Selector::Cuda(_) => Err(Error::BackendUnavailable(format!(
            "backend '{name}' is in the crate remflow-gpu; call its select_backend"
        ))),
    }
}
