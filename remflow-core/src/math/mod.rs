//! Numerical methods that know nothing of events. They may use only `support`.
mod chi_squared;
pub(crate) mod corrected_steps;
mod derivatives;
pub(crate) mod linalg;
mod line_search;
pub mod newton;
mod objective;
pub mod packed;
pub(crate) mod quasi_newton;
mod simd;
mod spline;

pub use chi_squared::Test;
pub use derivatives::Derivatives;
pub(crate) use line_search::{Backtracking, VALUE_ROUNDING, is_no_worse};
pub(crate) use objective::Objective;
pub use objective::Order;
pub(crate) use simd::{
    Buffer, FUSED_COLUMNS, Isa, LANES, SINGLE_WIDTH, SingleSums, WIDTH, padded, prefetch,
    prefetch_far, prefetch_run, prefetch_whole, with_simd,
};
pub(crate) use spline::Spline;

// The macro `with_simd` names it.
#[doc(hidden)]
pub(crate) use simd::once;
