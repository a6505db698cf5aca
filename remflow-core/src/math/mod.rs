//! Numerical methods that know nothing of events. They may use only `support`.
pub mod chi_squared;
pub mod derivatives;
pub(crate) mod linalg;
pub mod line_search;
pub mod newton;
pub mod objective;
pub mod packed;
pub(crate) mod simd;
