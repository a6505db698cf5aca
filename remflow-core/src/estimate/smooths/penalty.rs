//! The penalties of the smooth terms, and the choice of their weights.

use ndarray::{Array1, Array2, Axis, aview1};

use crate::math::{Derivatives, linalg, packed};
use crate::statistics::Statistics;
use crate::support::Result;

const FIRST_WEIGHT: f64 = 10.0;

/// The bounds of a weight: absolute, and as a multiple of the information about its term. At the
/// upper one the term is a straight line to about six digits.
const LEAST_WEIGHT: f64 = 1e-4;
const MOST_WEIGHT: f64 = 1e7;

/// The weights are settled when no update would move a term's degrees of freedom by more than this.
const SETTLED: f64 = 1e-5;
const MOST_UPDATES: usize = 200;

pub(super) struct Penalty {
    pub name: String,
    pub columns: Vec<usize>,
    differences: Array2<f64>,
    /// The sum of their squares, as a quadratic form.
    pub matrix: Array2<f64>,
    pub weight: f64,
    pub is_given: bool,
    rank: f64,
}

impl Penalty {
    /// Its part of a matrix over all columns.
    pub fn block(&self, matrix: &Array2<f64>) -> Array2<f64> {
        matrix.select(Axis(0), &self.columns).select(Axis(1), &self.columns)
    }

    /// The differences at `beta`. Under a large weight, the quadratic form would be rounding error.
    fn of(&self, beta: &[f64]) -> Array1<f64> {
        self.differences.dot(&aview1(beta).select(Axis(0), &self.columns))
    }
}

/// A term takes half its weight times its squared second differences off the log-likelihood.
#[derive(Default)]
pub(in crate::estimate) struct Penalties(pub(super) Vec<Penalty>);

impl Penalties {
    pub fn new(statistics: &Statistics) -> Result<Self> {
        let penalties = statistics.terms()?.into_iter().filter_map(|term| {
            let (differences, given) =
                (term.smooth.as_ref()?.differences(), term.smooth?.basis.weight);
            let matrix = differences.t().dot(&differences);
            let rank = linalg::eigen(&matrix)?.0.iter().filter(|&&it| it > 1e-9).count() as f64;
            let weight = given.unwrap_or(FIRST_WEIGHT);
            Some(Penalty {
                name: term.name,
                columns: term.columns,
                differences,
                matrix,
                weight,
                is_given: given.is_some(),
                rank,
            })
        });
        Ok(Self(penalties.collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The name of the term that has column `k`, if that is penalised.
    pub fn term_of(&self, k: usize) -> Option<&str> {
        self.0
            .iter()
            .find(|it| it.weight > 0.0 && it.columns.contains(&k))
            .map(|it| it.name.as_str())
    }

    /// `derivatives` at `beta`, less `share` times the penalties.
    pub fn applied(&self, beta: &[f64], mut derivatives: Derivatives, share: f64) -> Derivatives {
        // A pass that is out of range may have no derivatives at all.
        for own in self.0.iter().filter(|_| derivatives.value.is_finite()).collect::<Vec<_>>() {
            let (weight, bends) = (share * own.weight, own.of(beta));
            let slopes = weight * bends.dot(&own.differences);
            derivatives.value -= weight * bends.dot(&bends) / 2.0;
            own.columns.iter().zip(slopes).for_each(|(&k, slope)| derivatives.gradient[k] -= slope);
            for (k, l) in packed::entries(own.columns.len()) {
                derivatives.information[packed::at(own.columns[k], own.columns[l])] +=
                    weight * own.matrix[[k, l]];
            }
        }
        derivatives
    }

    /// Maximises the marginal likelihood of the quadratic that has these `derivatives` at `beta`, by
    /// the update of Wood and Fasiolo (2017). A weight that keeps moving one way takes longer steps.
    pub fn choose_weights(&mut self, beta: &[f64], derivatives: &Derivatives) {
        let information = derivatives.information_matrix();
        let mut strides = vec![0.0f64; self.0.len()];
        for _ in 0..MOST_UPDATES {
            let there = self.applied(beta, derivatives.clone(), 1.0);
            let Some(covariance) = linalg::inverse(&there.information_matrix()) else { return };
            let best = (covariance.dot(&aview1(&there.gradient)) + aview1(beta)).to_vec();
            let mut is_settled = true;
            for (own, stride) in self.0.iter_mut().zip(&mut strides).filter(|it| !it.0.is_given) {
                let free = own.rank - own.weight * (own.block(&covariance) * &own.matrix).sum();
                let roughness = own.of(&best).pow2().sum();
                let change = (free.max(1e-12) / (own.weight * roughness).max(1e-300)).ln();
                *stride = change.signum()
                    * if *stride * change > 0.0 { (2.0 * stride.abs()).min(64.0) } else { 1.0 };
                let most =
                    MOST_WEIGHT * own.block(&information).diag().mean().unwrap_or(1.0).max(1.0);
                let next = own.weight * (change * stride.abs()).clamp(-3.0, 3.0).exp();
                let old = std::mem::replace(&mut own.weight, next.clamp(LEAST_WEIGHT, most));
                is_settled &= (own.weight / old).ln().abs() * free < SETTLED;
            }
            if is_settled {
                return;
            }
        }
    }
}
