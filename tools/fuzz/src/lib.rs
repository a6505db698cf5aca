//! What the fuzz targets do with an input once it is accepted.

use std::sync::LazyLock;

use remflow_core::likelihood::log_likelihood;
use remflow_core::{Control, Statistics, diagnose};

/// One thread, so that an input's coverage repeats.
pub static CONTROL: LazyLock<Control> = LazyLock::new(|| Control::with_threads(1));

/// Larger models are slow by right, which a fuzzer would take for a hang.
const MOST_VALUES: u64 = 20_000;

/// Reads, scores and diagnoses small statistics. Errors are fine; only a panic or a hang is not.
pub fn exercise(statistics: &Statistics) {
    let (steps, count) = (statistics.steps(), statistics.names().len());
    let rows: u64 = (0..steps).map(|step| statistics.step(step).expect("it exists").rows).sum();
    if count > 12 || rows.saturating_mul(count as u64 + 1) > MOST_VALUES {
        return;
    }
    let beta = vec![0.1; count];
    let _ = (statistics.matrix(steps - 1), statistics.observed_ids());
    let _ = log_likelihood(statistics, &beta, &Default::default(), &CONTROL);
    let _ = diagnose(statistics, &beta, &CONTROL);
}
