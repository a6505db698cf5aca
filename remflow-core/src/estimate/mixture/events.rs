//! The likelihood of the events of each level under each class, in a model of sets.
//!
//! All sets of an event are in the level of its sender, so the model's own likelihood factors.

use std::cell::RefCell;

use ndarray::{Array2, aview1, s};

use super::em::ClassLikelihood;
use super::quadratic::Quadratic;
use crate::likelihood::LevelPasses;
use crate::math::{Derivatives, packed};
use crate::support::Result;

pub(super) struct LevelEvents<'a> {
    passes: RefCell<LevelPasses<'a>>,
    /// The latest classes by coefficients, and the sums of each class for each level.
    latest: RefCell<(Array2<f64>, Vec<Vec<Derivatives>>)>,
}

impl<'a> LevelEvents<'a> {
    pub fn new(passes: LevelPasses<'a>) -> Self {
        Self { passes: passes.into(), latest: RefCell::default() }
    }

    /// An M step mostly follows the E step at the same coefficients, and then takes no pass.
    fn sum(&self, coefficients: &Array2<f64>) -> Result<()> {
        if self.latest.borrow().0 != coefficients {
            let mut passes = self.passes.borrow_mut();
            let shape = (passes.levels(), coefficients.ncols());
            let of_class =
                |class| passes.at(&Array2::from_shape_fn(shape, |(_, k)| coefficients[[class, k]]));
            let sums = (0..coefficients.nrows()).map(of_class).collect::<Result<_>>()?;
            self.latest.replace((coefficients.clone(), sums));
        }
        Ok(())
    }
}

impl ClassLikelihood for LevelEvents<'_> {
    fn completed(&self, coefficients: Array2<f64>) -> Result<Array2<f64>> {
        Ok(coefficients)
    }

    fn log_likelihoods(&self, parameters: &Array2<f64>) -> Result<Array2<f64>> {
        self.sum(parameters)?;
        let sums = &self.latest.borrow().1;
        Ok(Array2::from_shape_fn((sums[0].len(), sums.len()), |(level, class)| {
            sums[class][level].value
        }))
    }

    fn quadratic(&self, parameters: &Array2<f64>, posterior: &Array2<f64>) -> Result<Quadratic> {
        self.sum(parameters)?;
        // A class has no intercept, so the first of its variables stays empty.
        let (classes, count) = parameters.dim();
        let (mut scores, mut moments) =
            (Array2::zeros((classes, count + 1)), Array2::zeros((classes, packed::len(count + 1))));
        for (class, of_levels) in self.latest.borrow().1.iter().enumerate() {
            for (sums, &share) in
                of_levels.iter().zip(posterior.column(class)).filter(|it| *it.1 > 0.0)
            {
                scores.slice_mut(s![class, 1..]).scaled_add(share, &aview1(&sums.gradient));
                for ((k, l), entry) in packed::entries(count).zip(&sums.information) {
                    moments[[class, packed::at(k + 1, l + 1)]] += share * entry;
                }
            }
        }
        Ok(Quadratic::new(scores, moments.view()))
    }
}
