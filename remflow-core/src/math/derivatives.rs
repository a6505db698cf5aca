//! The result of a pass.

use ndarray::Array2;

use super::packed;

/// A log density and its first two derivatives.
#[derive(Debug, Clone)]
pub struct Derivatives {
    pub(crate) value: f64,
    pub(crate) gradient: Vec<f64>,
    /// The negative Hessian, [`packed`].
    pub(crate) information: Vec<f64>,
    /// Each time point's share of the value.
    pub(crate) terms: Vec<f64>,
}

impl Derivatives {
    pub(crate) fn zeros(count: usize) -> Self {
        Self {
            value: 0.0,
            gradient: vec![0.0; count],
            information: vec![0.0; packed::len(count)],
            terms: Vec::new(),
        }
    }

    /// From the [`packed`] matrix whose first column has the value and then the score.
    pub fn from_packed(matrix: &[f64], count: usize, terms: Vec<f64>) -> Self {
        Self {
            value: matrix[0],
            gradient: (1..=count).map(|row| matrix[packed::at(row, 0)]).collect(),
            information: packed::entries(count)
                .map(|(k, l)| matrix[packed::at(k + 1, l + 1)])
                .collect(),
            terms,
        }
    }

    /// Adds later time points.
    pub(crate) fn append(&mut self, later: &Self) {
        self.value += later.value;
        packed::add_scaled(&mut self.gradient, 1.0, &later.gradient);
        packed::add_scaled(&mut self.information, 1.0, &later.information);
        self.terms.extend(&later.terms);
    }

    /// As a function of the first `count` coefficients alone.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.gradient.truncate(count);
        self.information.truncate(packed::len(count));
    }

    /// As a function of the coefficients `kept` alone.
    pub(crate) fn among(&self, kept: &[usize]) -> Self {
        let entry = |(k, l): (usize, usize)| self.information[packed::at(kept[k], kept[l])];
        Self {
            value: self.value,
            gradient: kept.iter().map(|&k| self.gradient[k]).collect(),
            information: packed::entries(kept.len()).map(entry).collect(),
            terms: Vec::new(),
        }
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.value.is_finite()
            && self.gradient.iter().chain(&self.information).all(|value| value.is_finite())
    }

    pub(crate) fn information_matrix(&self) -> Array2<f64> {
        packed::unpack(&self.information, self.gradient.len())
    }
}
