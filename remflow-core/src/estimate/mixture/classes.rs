//! The estimates of a mixture.

use itertools::Itertools;
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::design::{Group, Part, RowIdentity, Units};
use crate::statistics::{Shift, Statistics};
use crate::support::Result;

/// The classes of a mixture, the largest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Classes {
    /// Whose levels belong to classes.
    pub group: Group,
    /// Levels by the group's factors: ids from 0. A dyad's is that in the full, untyped risk set.
    pub levels: Array2<u64>,
    /// Statistics by classes.
    #[serde(with = "crate::support::floats")]
    pub coefficients: Array2<f64>,
    /// In ordinal time, each class's intercept less that of the first. Exact time has baselines,
    /// and a model of sets needs neither.
    #[serde(with = "crate::support::floats")]
    pub intercepts: Array1<f64>,
    /// π, the share of the levels in each class.
    #[serde(with = "crate::support::floats")]
    pub shares: Array1<f64>,
    /// Levels by classes: the probability that a level belongs to a class.
    #[serde(with = "crate::support::floats")]
    pub posterior: Array2<f64>,
    /// `(Intercept)`, and then the statistics that predict the class.
    pub concomitant_names: Vec<String>,
    /// Those by classes: the log odds of a class against the first.
    #[serde(with = "crate::support::floats")]
    pub concomitant: Array2<f64>,
}

impl Classes {
    /// The likeliest class of each level, from 0.
    pub fn assignments(&self) -> Vec<usize> {
        let first_likeliest =
            |own: ndarray::ArrayView1<f64>| own.iter().position_min_by(|a, b| b.total_cmp(a));
        self.posterior.outer_iter().map(|own| first_likeliest(own).unwrap_or(0)).collect()
    }

    /// The likeliest class of the level of each scored event of the fitted `statistics`.
    pub fn of_events(&self, statistics: &Statistics) -> Result<Vec<usize>> {
        let places = match statistics.part() {
            Part::Set => RowIdentity::of_steps(statistics),
            _ => {
                let units = Units::of(statistics)?;
                units.of_events().into_iter().map(|unit| units.place(unit)).collect()
            }
        };
        let assignments = self.assignments();
        let class = |place| {
            let level = self.group.level_of(place, &self.levels, statistics.history());
            level.map_or(0, |level| assignments[level])
        };
        Ok(places.into_iter().map(class).collect())
    }

    pub(crate) fn parameters(&self) -> usize {
        self.coefficients.len() + self.concomitant.len() - self.concomitant.nrows()
            + self.intercepts.len().saturating_sub(1)
    }

    pub(crate) fn is_whole(&self, count: usize) -> bool {
        let classes = self.shares.len();
        [self.coefficients.dim(), self.posterior.dim(), self.concomitant.dim()]
            == [count, self.levels.nrows(), self.concomitant_names.len()]
                .map(|rows| (rows, classes))
            && classes > 0
            && [0, classes].contains(&self.intercepts.len())
            && self.levels.ncols() == self.group.factors().len()
    }

    /// From the coefficients of the first class to those of each level's likeliest.
    pub(crate) fn shifts(&self) -> Vec<Shift<'_>> {
        let assignments = self.assignments();
        let shift = |column: Option<usize>, by_class: ndarray::ArrayView1<f64>| Shift {
            column,
            levels: Some((&self.group, &self.levels)),
            values: assignments.iter().map(|&class| by_class[class] - by_class[0]).collect(),
        };
        let slopes = self.coefficients.outer_iter().enumerate().map(|(k, own)| shift(Some(k), own));
        let intercept = (!self.intercepts.is_empty()).then(|| shift(None, self.intercepts.view()));
        slopes.chain(intercept).collect()
    }
}
