//! Polynomial interpolation on [0, 1], with a node in each lane.

use std::f64::consts::PI;
use std::sync::LazyLock;

use super::lanes::{Lanes, ZERO};
use crate::math::{LANES, packed};

/// Row n gives the coefficient of the Chebyshev polynomial T_n from the values at the nodes.
static TRANSFORM: LazyLock<[Lanes; LANES]> = LazyLock::new(|| {
    std::array::from_fn(|n| {
        let scale = if n == 0 { 1.0 } else { 2.0 } / LANES as f64;
        std::array::from_fn(|node| scale * (n as f64 * angle(node)).cos())
    })
});

fn angle(node: usize) -> f64 {
    PI * (node as f64 + 0.5) / LANES as f64
}

pub(super) fn nodes() -> Lanes {
    std::array::from_fn(|node| (1.0 + angle(node).cos()) / 2.0)
}

/// The weight of each node's value in the value at `position`.
#[inline(always)]
pub(super) fn weights(position: f64) -> Lanes {
    let x = 2.0 * position - 1.0;
    let (mut weights, mut before, mut polynomial) = (ZERO, x, 1.0);
    for row in &*TRANSFORM {
        packed::add_scaled(&mut weights, polynomial, row);
        (before, polynomial) = (polynomial, 2.0 * x * polynomial - before);
    }
    weights
}

/// The size of the two highest terms. Those of a smooth function fall geometrically, so the terms
/// that are left out, which make the error, are smaller still.
#[inline(always)]
pub(super) fn tail(values: &Lanes) -> f64 {
    TRANSFORM[LANES - 2..].iter().map(|row| packed::dot(row, values).abs()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_bounds_the_error() {
        for rate in [0.5, 3.0, 10.0, 25.0] {
            let function = |x: f64| (rate * x).exp().ln_1p().powi(2) + (rate * x).exp();
            let values = nodes().map(function);
            let error = |x: f64| (packed::dot(&weights(x), &values) - function(x)).abs();
            let worst = (0..=100).map(|x| error(f64::from(x) / 100.0)).fold(0.0, f64::max);
            assert!(worst < tail(&values) + 1e-14 * function(1.0), "{rate}: {worst}");
            assert_eq!(tail(&values) < 1e-11 * function(0.0), rate < 1.0, "{rate}");
        }
    }
}
