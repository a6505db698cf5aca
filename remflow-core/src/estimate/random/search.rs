//! The maximum of a Laplace approximation, over the coefficients and the covariance of the effects.

use ndarray::{Array1, Array2, s};

use super::ascent::Ascent;
use super::layout::EffectLayout;
use super::terms::SINGULAR_DEVIATION;
use crate::estimate::problem::Problem;
use crate::estimate::{Details, Fit};
use crate::math::newton::{FIRST_RADIUS, Maximum};
use crate::math::{Derivatives, linalg, packed};
use crate::support::{Result, refuse};

/// In units of the predictor: the standard deviation that effects start with, about how well it is
/// known, how far a step may move it, and the least that it is taken to be.
const FIRST_DEVIATION: f64 = 0.5;
const DEVIATION_ERROR: f64 = 0.1;
const DEVIATION_RADIUS: f64 = 1.0;
const LEAST_DEVIATION: f64 = 1e-7;

/// The value, and its gradients in the coefficients and in Λ.
pub(super) type Evaluation = (f64, Array1<f64>, Array2<f64>);

/// The effects of a level are Λ u, for a standard normal u.
pub(super) trait Approximation {
    /// At the caller's coefficients and at Λ, unless they are out of range.
    fn at(&mut self, beta: &[f64], root: &Array2<f64>) -> Result<Option<Evaluation>>;

    /// The latest mode of u, in the order of the layout.
    fn mode(&self) -> &[f64];

    /// Those of the [layout](EffectLayout::scales).
    fn scales(&self) -> &[f64];
}

/// From the `plain` fit and its covariance.
pub(super) fn maximise(
    problem: &Problem,
    (plain, covariance): (Maximum, Array2<f64>),
    layout: &EffectLayout,
    laplace: &mut dyn Approximation,
) -> Result<Fit> {
    // The parameters are the centred β, and then the entries of Λ in units of the predictor.
    let (count, [forth, _]) = (plain.beta.len(), problem.centring.matrices());
    let (entries, scales) = (Vec::from_iter(layout.entries()), laplace.scales().to_vec());
    let root_at = |position: &Array1<f64>| {
        let mut root = Array2::zeros((scales.len(), scales.len()));
        for (&(row, column), &value) in entries.iter().zip(position.slice(s![count..])) {
            let is_too_small = row == column && value.abs() < LEAST_DEVIATION;
            root[[row, column]] = if is_too_small { LEAST_DEVIATION } else { value } / scales[row];
        }
        root
    };
    let mut evaluations = 0;
    let mut function = |position: &Array1<f64>| {
        evaluations += 1;
        problem.control.begin(format!("Laplace approximation {evaluations}"), 0);
        let found =
            laplace.at(&forth.dot(&position.slice(s![..count])).to_vec(), &root_at(position))?;
        Ok(found.map(|(value, in_beta, in_root)| {
            let in_entries = entries.iter().map(|&entry| in_root[entry] / scales[entry.0]);
            (value, forth.t().dot(&in_beta).into_iter().chain(in_entries).collect())
        }))
    };
    let deviations =
        entries.iter().map(|(row, column)| if row == column { FIRST_DEVIATION } else { 0.0 });
    let position = Array1::from_iter(plain.beta.iter().copied().chain(deviations));
    let (Some((value, gradient)), Some(root)) =
        (function(&position)?, linalg::cholesky(&covariance))
    else {
        refuse!(
            "the random effects are beyond the range of a float; rescale the statistics that have slopes"
        );
    };
    let mut factor = DEVIATION_ERROR * Array2::eye(position.len());
    factor.slice_mut(s![..count, ..count]).assign(&root);
    let units = problem.ranges.iter().map(|range| range / FIRST_RADIUS);
    let units = units.chain(entries.iter().map(|_| DEVIATION_RADIUS.recip())).collect();
    let mut ascent = Ascent { position, value, gradient, factor, units, iterations: 0 };
    let stop = ascent.run(&mut function, problem.options.max_iterations)?;
    // The differences have moved the modes.
    function(&ascent.position)?;

    let (root, of_beta) = (root_at(&ascent.position), ascent.factor.slice(s![..count, ..]));
    let information =
        linalg::inverse(&of_beta.dot(&of_beta.t())).unwrap_or_else(|| problem.unknown());
    let derivatives = Derivatives {
        value: ascent.value,
        gradient: ascent.gradient.slice(s![..count]).to_vec(),
        information: packed::pack(&information),
        terms: Vec::new(),
    };
    let beta = ascent.position.slice(s![..count]).to_vec();
    let fit = problem.summarise(&Maximum {
        beta,
        derivatives,
        stop,
        iterations: ascent.iterations,
        ..plain
    });
    let is_zero = |slot: usize| (root[[slot, slot]] * scales[slot]).abs() < SINGULAR_DEVIATION;
    let estimates = layout.estimates(&root, &layout.times(&root, laplace.mode()), is_zero);
    Ok(Fit { details: Some(Details::Random(estimates)), passes: fit.passes + evaluations, ..fit })
}
