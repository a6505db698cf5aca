//! Conjugate gradients for the information about the intercepts, which only passes can multiply by.

use itertools::izip;
use ndarray::Array2;

use crate::math::{linalg, packed};
use crate::sums::{Direction, MarginPasses};
use crate::support::Result;

const MOST_STEPS: usize = 300;

/// The matrix A: that information, and on its diagonal the precision of a random intercept.
pub(super) struct System<'a> {
    pub passes: &'a MarginPasses<'a>,
    pub point: Direction<'a>,
    pub precisions: &'a [f64],
    /// Sets of levels whose mean intercept over the events stays 0.
    pub constraints: &'a [Vec<usize>],
    /// The reciprocal of about the diagonal of A, or 0 for a level that is out of the risk set.
    pub scales: Vec<f64>,
}

pub(super) struct Solution {
    pub values: Vec<f64>,
    pub residual: Vec<f64>,
    /// The squared length of the residual under the scales.
    size: f64,
    search: Vec<f64>,
    /// The length of each step, and how much of it the next keeps.
    steps: Vec<(f64, f64)>,
}

impl System<'_> {
    /// Takes off what the constraints hold back, and returns the squared length of the rest.
    pub fn project(&self, residual: &mut [f64]) -> f64 {
        let events = &self.passes.intercepts.events;
        for levels in self.constraints {
            let along = |values: &[f64]| {
                levels.iter().map(|&l| events[l] * self.scales[l] * values[l]).sum::<f64>()
            };
            let share = along(residual) / along(events);
            levels.iter().for_each(|&l| residual[l] -= share * events[l]);
        }
        residual.iter().zip(&self.scales).map(|(it, scale)| it * it * scale).sum()
    }

    /// Solves A x = r for each r, until the squared length of its residual is within its tolerance.
    pub fn solve(
        &self,
        rights: impl IntoIterator<Item = (Vec<f64>, f64)>,
    ) -> Result<Vec<Solution>> {
        let start = |(mut residual, tolerance): (Vec<f64>, f64)| {
            let size = self.project(&mut residual);
            let search = residual.iter().zip(&self.scales).map(|(it, scale)| it * scale).collect();
            (
                Solution {
                    values: vec![0.0; residual.len()],
                    residual,
                    size,
                    search,
                    steps: Vec::new(),
                },
                tolerance,
            )
        };
        let mut all = Vec::from_iter(rights.into_iter().map(start));
        for _ in 0..MOST_STEPS {
            let mut open =
                Vec::from_iter(all.iter_mut().filter(|it| it.0.size > it.1).map(|it| &mut it.0));
            if open.is_empty() {
                break;
            }
            let searches = Vec::from_iter(open.iter().map(|it| &*it.search));
            let products = self.passes.products(self.point, self.point.beta, &searches)?;
            open.iter_mut().zip(products).for_each(|(own, product)| self.step(own, product));
        }
        Ok(all.into_iter().map(|it| it.0).collect())
    }

    fn step(&self, own: &mut Solution, mut product: Vec<f64>) {
        izip!(&mut product, &own.search, self.precisions)
            .for_each(|(sum, it, precision)| *sum += it * precision);
        let length = own.size / packed::dot(&own.search, &product);
        // Where only rounding error is left, a direction may have no curvature.
        if !(length > 0.0 && length < 1e12) {
            own.size = 0.0;
            return;
        }
        packed::add_scaled(&mut own.values, length, &own.search);
        packed::add_scaled(&mut own.residual, -length, &product);
        let size = self.project(&mut own.residual);
        let kept = size / std::mem::replace(&mut own.size, size);
        izip!(&mut own.search, &own.residual, &self.scales)
            .for_each(|(it, rest, scale)| *it = kept * *it + rest * scale);
        own.steps.push((length, kept));
    }
}

impl Solution {
    /// The mean log eigenvalue of the scaled matrix as its right-hand side sees it, by Lanczos
    /// quadrature (Ubaru, Chen and Saad 2017).
    pub fn mean_log(&self) -> f64 {
        let mut matrix = Array2::zeros((self.steps.len(), self.steps.len()));
        for (k, &(length, kept)) in self.steps.iter().enumerate() {
            matrix[[k, k]] += length.recip();
            if k + 1 < self.steps.len() {
                matrix[[k + 1, k + 1]] = kept / length;
                [matrix[[k, k + 1]], matrix[[k + 1, k]]] = [kept.sqrt() / length; 2];
            }
        }
        let found = (!matrix.is_empty()).then(|| linalg::eigen(&matrix)).flatten();
        found.map_or(f64::NAN, |(values, vectors)| values.ln().dot(&vectors.row(0).pow2()))
    }
}
