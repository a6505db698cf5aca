//! Weights that are given by their logs, and draws in proportion to them.

use itertools::Itertools;

use crate::design::{ABSENT, NOT_AT_RISK};
use crate::math::{Isa, WIDTH, padded};

/// Turns logs into weights relative to the largest, and returns the log of their sum.
pub(crate) fn log_sum(logs: &mut Vec<f64>) -> f64 {
    let (top, length) = (largest(logs), logs.len());
    if length <= 1 {
        logs.fill(1.0);
        return if top > NOT_AT_RISK { top } else { ABSENT };
    }
    logs.iter_mut().for_each(|log| *log -= top);
    logs.resize(padded(length), ABSENT);
    Isa::best().exp(logs);
    logs.truncate(length);
    if top > NOT_AT_RISK { top + logs.iter().sum::<f64>().ln() } else { ABSENT }
}

/// A position in proportion to the `exp` of its log, unless none is at risk.
pub(crate) fn pick(logs: &mut Vec<f64>, uniform: f64) -> Option<usize> {
    (log_sum(logs) > NOT_AT_RISK)
        .then(|| pick_by_weight(logs.iter().copied(), uniform * logs.iter().sum::<f64>()))
        .flatten()
}

/// The position at which the weights add up to `target`; the last positive one if they never do.
pub(crate) fn pick_by_weight(weights: impl Iterator<Item = f64>, mut target: f64) -> Option<usize> {
    let positive = weights.enumerate().filter(|&(_, weight)| weight > 0.0);
    let reached = positive.find_or_last(|&(_, weight)| {
        target -= weight;
        target < 0.0
    });
    reached.map(|(at, _)| at)
}

pub(super) fn largest(logs: &[f64]) -> f64 {
    let larger = |top: f64, &log: &f64| if log > top { log } else { top };
    // With a maximum for each lane, the compiler can vectorise it.
    let (vectors, rest) = logs.as_chunks::<WIDTH>();
    let tops = vectors.iter().fold([ABSENT; WIDTH], |tops, logs| {
        std::array::from_fn(|lane| larger(tops[lane], &logs[lane]))
    });
    tops.iter().chain(rest).fold(ABSENT, larger)
}
