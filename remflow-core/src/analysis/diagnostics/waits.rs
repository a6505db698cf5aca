//! Residuals of the waiting times: the number of events that the model expects during each.

use rand::RngExt;

use crate::design::Design;
use crate::math::{Order, packed};
use crate::statistics::Statistics;
use crate::sums::{Moments, map_steps};
use crate::support::{Control, Result, random_stream};

/// In exact time, the waiting time of a step times its total rate.
pub(super) fn expected_events(
    statistics: &Design,
    step: usize,
    beta: &[f64],
    moments: &Moments,
) -> Option<f64> {
    let observed = statistics.observed();
    let rate = (packed::dot(observed.reference(step), beta) + moments.log_total).exp();
    (!statistics.is_ordinal()).then_some(observed.waiting_times[step] * rate)
}

/// `whole` has the [`expected_events`] of each step: its wait times the rate at its end.
pub(super) fn residuals(
    statistics: &Statistics,
    coefficients: &[f64],
    whole: Vec<f64>,
    control: &Control,
) -> Result<Vec<f64>> {
    let split = &statistics.split_for(coefficients, control)?;
    let mut integrals = whole.clone();
    if !split.is_same(statistics) {
        let beta = &statistics.in_likelihood(coefficients);
        let of_node = |step, moments: &_| expected_events(split, step, beta, moments);
        let nodes = control.install(|| map_steps(split, beta, Order::Score, control, of_node))?;
        let waits = split.point_bounds().into_iter().zip(split.steps_of_events());
        integrals = waits.map(|(first, last)| nodes[first..=last].iter().flatten().sum()).collect();
    }
    let (resolution, mut random) = (statistics.history().resolution(), random_stream(0, 0));
    let waits = itertools::izip!(&mut integrals, whole, &statistics.observed().waiting_times);
    for (integral, whole, wait) in waits.filter(|_| resolution > 0.0) {
        // Given that the last step has an event, the first comes at a truncated exponential time.
        let in_last_step = whole / (wait / resolution).max(1.0);
        let until_first = -(random.random::<f64>() * (-in_last_step).exp_m1()).ln_1p();
        *integral = (*integral - in_last_step).max(0.0) + until_first;
    }
    Ok(integrals)
}
