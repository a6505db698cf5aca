//! Piecewise linear functions on equally spaced knots, with a penalty on their second differences
//! (Eilers and Marx 1996). A coefficient is the value at a knot.

use ndarray::Array2;

/// A *position* counts the knots from 0. Beyond the first and the last a function stays level,
/// unless it is cyclic.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Spline {
    pub knots: usize,
    /// Whether the first knot follows the last.
    pub is_cyclic: bool,
    /// The position at which each function is 0, if there is one.
    pub zero: Option<f64>,
}

impl Spline {
    /// The position at which the range ends.
    pub fn end(&self) -> f64 {
        (self.knots - usize::from(!self.is_cyclic)) as f64
    }

    /// The knots that have a coefficient. That nearest to the zero has none.
    pub fn free_knots(&self) -> impl Iterator<Item = usize> + use<> {
        let fixed = self.zero.map(|zero| zero.round() as usize);
        (0..self.knots).filter(move |&knot| Some(knot) != fixed)
    }

    /// The function that is 1 at `knot` and 0 at the others.
    fn hat(&self, knot: usize, position: f64) -> f64 {
        let distance = match self.is_cyclic {
            true => {
                let ahead = (position - knot as f64).rem_euclid(self.end());
                ahead.min(self.end() - ahead)
            }
            false => (position.clamp(0.0, self.end()) - knot as f64).abs(),
        };
        (1.0 - distance).max(0.0)
    }

    /// What is taken off the hat of `knot`, so that it is 0 at the zero.
    pub fn level(&self, knot: usize) -> f64 {
        self.zero.map_or(0.0, |zero| self.hat(knot, zero))
    }

    /// What the coefficient of `knot` multiplies.
    pub fn value(&self, knot: usize, position: f64) -> f64 {
        self.hat(knot, position) - self.level(knot)
    }

    /// The position at which the free knots have these `values`, unless all hats are 0.
    pub fn position_of(&self, values: impl Iterator<Item = f64>) -> Option<f64> {
        let fixed = self.zero.map_or(0.0, f64::round);
        let hats =
            self.free_knots().zip(values).map(|(knot, it)| (knot as f64, it + self.level(knot)));
        let (total, moved) = hats
            .fold((0.0, 0.0), |sums, (knot, hat)| (sums.0 + hat, sums.1 + hat * (knot - fixed)));
        (self.zero.is_some() || total > 0.5).then_some(fixed + moved)
    }

    /// The second differences by all knots. The penalty is the sum of their squares.
    pub fn differences(&self) -> Array2<f64> {
        let count = if self.is_cyclic { self.knots } else { self.knots - 2 };
        let mut differences = Array2::<f64>::zeros((count, self.knots));
        for (row, (ahead, weight)) in
            itertools::iproduct!(0..count, [(0, 1.0), (1, -2.0), (2, 1.0)])
        {
            differences[[row, (row + ahead) % self.knots]] += weight;
        }
        differences
    }
}
