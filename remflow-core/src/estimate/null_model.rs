//! The model with the baselines alone, against which a whole model is tested.

use crate::math::{Derivatives, packed};
use crate::statistics::Statistics;

/// Its parameters, unless it is no special case of the model: in exact time every rate needs a baseline.
pub(super) fn parameters(statistics: &Statistics) -> Option<usize> {
    let has_rates = (0..statistics.names().len()).all(|k| statistics.baseline_of(k).is_some());
    (statistics.is_ordinal() || has_rates).then_some(statistics.baselines().len())
}

/// Whether it has two rates in exact time.
pub(super) fn has_two_rates(statistics: &Statistics) -> bool {
    !statistics.is_ordinal() && statistics.baselines().len() > 1
}

/// What those gain in log-likelihood over the one rate of the pass `at_start`. `overcount` is the
/// ratio of that pass's time at risk to the true one, which a guided sample only estimates.
pub(super) fn gain_of_two_rates(
    statistics: &Statistics,
    at_start: &Derivatives,
    overcount: f64,
) -> f64 {
    let (values, baselines) = (&statistics.observed().values, statistics.baselines());
    let mut expected =
        Vec::from_iter(baselines.iter().map(|&k| at_start.information[packed::at(k, k)]));
    // Such a sample has all ends, so its whole error lies with the starts.
    let moved = expected[1] * (overcount - 1.0);
    (expected[0], expected[1]) = (expected[0] - moved, expected[1] + moved);
    let gain = |(&k, expected): (&usize, f64)| {
        let events = values.column(k).sum();
        expected - events + if events > 0.0 { events * (events / expected).ln() } else { 0.0 }
    };
    baselines.iter().zip(expected).map(gain).sum()
}
