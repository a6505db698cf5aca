//! BFGS steps from near the maximum, which need the score alone (Nocedal and Wright 2006, chapter 6).

use ndarray::{Array1, Array2, Axis, aview1};

use super::line_search::{Backtracking, is_no_worse};
use super::newton::FIRST_RADIUS;
use super::objective::{Objective, Order};
use crate::support::Result;

/// An objective that needs more steps than this is left to Newton's method.
const MOST_STEPS: usize = 30;

/// Moves `beta` towards the maximum, and returns the number of steps, which is at most `most`.
/// `inverse` is about that of the information. `ranges` are those of the statistics. It stops
/// where Newton's next step should move no predictor by more than `last_reach`.
pub(crate) fn approach(
    objective: &mut dyn Objective,
    beta: &mut Vec<f64>,
    mut inverse: Array2<f64>,
    ranges: &[f64],
    last_reach: f64,
    most: usize,
) -> Result<usize> {
    let (mut here, most) = (objective.evaluate_to(Order::Score, beta)?, most.min(MOST_STEPS));
    let mut previous = 0.0;
    for step in 0..most {
        let change = inverse.dot(&aview1(&here.gradient));
        let reach = change.abs().dot(&aview1(ranges));
        if !reach.is_finite() {
            return Ok(step);
        }
        // The next step would be about as much shorter again, and Newton's method takes that.
        if reach * (reach / std::mem::replace(&mut previous, reach)).clamp(0.02, 1.0)
            < last_reach / 2.5
        {
            *beta = (change + aview1(beta)).to_vec();
            return Ok(step + 1);
        }
        let search =
            Backtracking { first: (FIRST_RADIUS / reach).min(1.0), divisor: 3.0, tries: 4 };
        let found = search.search(|length| {
            let trial = (length * &change + aview1(beta)).to_vec();
            let there = objective.evaluate_to(Order::Score, &trial)?;
            Ok((there.is_finite() && is_no_worse(there.value, here.value))
                .then_some((trial, there)))
        })?;
        let Some((length, (trial, there))) = found else { return Ok(step) };
        update(&mut inverse, length * change, &aview1(&here.gradient) - &aview1(&there.gradient));
        (*beta, here) = (trial, there);
    }
    Ok(most)
}

/// Makes `inverse` take the `fall` of the score to the `change` that caused it.
fn update(inverse: &mut Array2<f64>, change: Array1<f64>, fall: Array1<f64>) {
    let (curvature, image) = (change.dot(&fall), inverse.dot(&fall));
    if curvature > 0.0 {
        let own = &change * (1.0 + fall.dot(&image) / curvature) / 2.0 - image;
        let product = own.insert_axis(Axis(1)).dot(&change.insert_axis(Axis(0))) / curvature;
        *inverse += &(&product + &product.t());
    }
}
