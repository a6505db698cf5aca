//! What is learnt from a finished fit: diagnostics, tests and comparisons.
mod comparison;
mod diagnostics;
mod effects_over_time;
mod inference;
mod score_test;
mod term_effects;

pub use comparison::likelihood_difference;
pub(crate) use diagnostics::standings;
pub use diagnostics::{Diagnostics, RowResiduals, diagnose, row_residuals};
pub use effects_over_time::{EffectsOverTime, effects_over_time};
pub use inference::{Constancy, lr_test, test_constant_effects};
pub use score_test::score_test;
pub use term_effects::{Curve, EffectSize, Interval};
