//! The CUDA backend of remflow.
//!
//! Building it needs no CUDA toolkit. The driver and NVRTC, the compiler of the kernels, are
//! loaded when a GPU is first asked for.
//!
//! ```
//! use remflow_core::{Error, FitOptions};
//!
//! let mut options = FitOptions::default();
//! match remflow_gpu::select_backend("cuda") {
//!     Ok(backend) => options.likelihood.backend = backend,
//!     Err(Error::BackendUnavailable(reason)) => eprintln!("{reason}"),
//!     Err(other) => return Err(other),
//! }
//! # Ok::<(), Error>(())
//! ```

mod backends;
mod cache;
mod cost;
mod dense;
mod device;
mod engine;
mod layout;
mod nvrtc;
mod queue;
mod scorer;
mod source;
mod sweep;

pub use backends::{Auto, Cuda, select_backend};
pub use device::{Device, devices};
pub use nvrtc::offer_nvrtc;
