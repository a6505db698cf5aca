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

/// What those gain in log-likelihood over the one rate of the pass `at_start`.
pub(super) fn gain_of_two_rates(statistics: &Statistics, at_start: &Derivatives) -> f64 {
    let gain = |&k: &usize| {
        let events = statistics.observed().values.column(k).sum();
        let expected = at_start.information[packed::at(k, k)];
        expected - events + if events > 0.0 { events * (events / expected).ln() } else { 0.0 }
    };
    statistics.baselines().iter().map(gain).sum()
}
