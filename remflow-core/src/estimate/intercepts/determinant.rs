//! The log determinant of the Laplace approximation and its derivatives, from products with probes.
//!
//! With few levels the probes are all unit vectors, and the result is exact. Otherwise they are
//! random signs (Hutchinson 1990), scaled so that only the entries off the diagonal leave any noise.

use itertools::izip;
use ndarray::Array2;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::profile::Profile;
use crate::math::packed;
use crate::sums::{DIRECTIONS, Direction};
use crate::support::Result;

/// The derivative of the information is a difference over a step that moves no predictor further.
const DIFFERENCE: f64 = 1e-6;

/// How much of a probe's squared length is left unsolved: if the probes are exact, and otherwise.
const TOLERANCES: [f64; 2] = [1e-16, 1e-6];

/// The probes are the same in every fit, and so is its result.
const SEED: u64 = 0;

/// For each probe: its estimate of log det(I + Σ H), and then of the derivative along each of the
/// `directions`, which come with the most that they move a predictor. The last of them are those of
/// the terms' log deviations, which also scale Σ.
pub(super) fn estimates(
    profile: &Profile,
    directions: &[(Direction, f64)],
    probes: usize,
) -> Result<Array2<f64>> {
    let (system, levels) = (profile.system(), profile.passes.intercepts);
    let (is_exact, mut random) = (probes >= levels.len(), ChaCha8Rng::seed_from_u64(SEED));
    let mut found = Array2::zeros((probes.min(levels.len()), 1 + directions.len()));
    let (length, first_term) = (levels.len() as f64, 1 + directions.len() - levels.terms.len());
    let of_diagonal: f64 = izip!(&system.scales, system.precisions)
        .map(|(scale, precision)| -(scale * precision).ln())
        .sum();
    for (chunk, mut rows) in found.axis_chunks_iter_mut(ndarray::Axis(0), DIRECTIONS).enumerate() {
        let mut signs = |probe: usize| -> Vec<f64> {
            let sign = |l: usize| match is_exact {
                true => f64::from(l == chunk * DIRECTIONS + probe) * length.sqrt(),
                false => 1.0 - 2.0 * f64::from(random.random::<bool>()),
            };
            (0..levels.len()).map(sign).collect()
        };
        let signs = Vec::from_iter((0..rows.nrows()).map(&mut signs));
        let scaled = |signs: &Vec<f64>, power: f64| {
            Vec::from_iter(izip!(signs, &system.scales).map(|(it, scale)| it * scale.powf(power)))
        };
        let tolerance = length * TOLERANCES[usize::from(!is_exact)];
        let solutions = system.solve(signs.iter().map(|it| (scaled(it, -0.5), tolerance)))?;
        let probes = Vec::from_iter(signs.iter().map(|it| scaled(it, 0.5)));
        let forms = |point: Direction| -> Result<Vec<f64>> {
            let products = profile.passes.products(
                point,
                &profile.beta,
                &Vec::from_iter(probes.iter().map(Vec::as_slice)),
            )?;
            Ok(izip!(&solutions, products)
                .map(|(it, product)| packed::dot(&it.values, &product))
                .collect())
        };
        let here = forms(profile.point())?;
        for (k, (direction, reach)) in directions.iter().enumerate().filter(|it| it.1.1 > 0.0) {
            let (mut beta, mut intercepts, step) =
                (profile.beta.clone(), profile.intercepts.clone(), DIFFERENCE / reach);
            packed::add_scaled(&mut beta, step, direction.beta);
            packed::add_scaled(&mut intercepts, step, direction.intercepts);
            let there = forms(Direction { beta: &beta, intercepts: &intercepts })?;
            izip!(rows.column_mut(1 + k), there, &here)
                .for_each(|(slope, there, here)| *slope = (there - here) / step);
        }
        for (mut row, solution, probe) in izip!(rows.rows_mut(), &solutions, &probes) {
            row[0] = of_diagonal + length * solution.mean_log();
            for (k, term) in levels.terms.iter().enumerate() {
                let kept = |l: usize| {
                    probe[l]
                        * (probe[l] / system.scales[l] - system.precisions[l] * solution.values[l])
                };
                row[first_term + k] += 2.0 * term.range.clone().map(kept).sum::<f64>();
            }
        }
    }
    Ok(found)
}
