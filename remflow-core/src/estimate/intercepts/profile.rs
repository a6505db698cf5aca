//! The profile likelihood: for any coefficients, the likelihood at the best intercepts.

use itertools::izip;
use ndarray::aview1;

use super::system::System;
use crate::design::Intercepts;
use crate::estimate::problem::Problem;
use crate::likelihood::{Likelihood, LikelihoodOptions, Running, task};
use crate::math::{Backtracking, Derivatives, Objective, packed};
use crate::statistics::{Shift, Statistics};
use crate::sums::{Direction, Evaluator, MarginPasses, Margins};
use crate::support::{Control, Result};

const MOST_STEPS: usize = 200;

/// While some level's events are further than this from what it expects, on the log scale, one term
/// at a time is scaled to its events. Newton's method takes over after at most so many rounds.
const FAR: f64 = 1.0;
const MOST_SCALINGS: usize = 6;

/// How far a Newton step may move an intercept.
const RADIUS: f64 = 3.0;

/// What may be left unsolved: twice the gain that the intercepts still promise, and the share of a
/// coefficient's information that its slopes do. The errors of the results are of second order in both.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    pub intercepts: f64,
    pub slopes: f64,
}

impl Tolerance {
    pub const TIGHT: Self = Self { intercepts: 1e-13, slopes: 1e-13 };

    /// After a step of the coefficients that gained half of `gain`, among so many `events`.
    pub fn after(gain: f64, events: f64) -> Self {
        Self {
            intercepts: (gain * (1e-9 * events).min(1e-3)).clamp(1e-10, 1e-5 * events),
            slopes: (1e-2 * gain / events).clamp(1e-8, 1e-4),
        }
    }
}

/// A gain that is below this, and no longer falls, is rounding error.
const NOISE: f64 = 1e-9;

pub(super) struct Profile<'a> {
    pub passes: MarginPasses<'a>,
    statistics: Statistics,
    centre: Vec<f64>,
    options: &'a LikelihoodOptions,
    control: &'a Control,
    /// For each level, the reciprocal of its variance, or 0 for a fixed effect.
    pub precisions: Vec<f64>,
    pub constraints: Vec<Vec<usize>>,
    /// The latest coefficients, and what belongs to them.
    pub beta: Vec<f64>,
    pub intercepts: Vec<f64>,
    pub expected: Vec<f64>,
    /// For each statistic, by how much the intercepts fall as its coefficient rises.
    pub slopes: Vec<Vec<f64>>,
    /// The information about each coefficient if the intercepts were known.
    pub plain_information: Vec<f64>,
    latest: Option<Derivatives>,
}

impl<'a> Profile<'a> {
    pub fn new(problem: &Problem<'a>, levels: &'a Intercepts, precision: f64) -> Result<Self> {
        let (statistics, centre, options) =
            (problem.statistics(), problem.task.scoring.centre(), &problem.options.likelihood);
        let start =
            |&events: &f64| if events == 0.0 && precision == 0.0 { f64::NEG_INFINITY } else { 0.0 };
        let visits_rows = options.evaluator == Evaluator::Dense;
        Ok(Self {
            passes: MarginPasses::new(statistics, centre, levels, visits_rows, problem.control)?,
            statistics: statistics.whole().unwrap_or(statistics).clone(),
            centre: centre.to_vec(),
            options,
            control: problem.control,
            precisions: vec![precision; levels.len()],
            constraints: Vec::new(),
            beta: problem.start.clone(),
            intercepts: levels.events.iter().map(start).collect(),
            expected: Vec::new(),
            slopes: vec![vec![0.0; levels.len()]; centre.len()],
            plain_information: vec![1.0; centre.len()],
            latest: None,
        })
    }

    /// That after a step which gained half of `gain`.
    pub fn tolerance(&self, gain: f64) -> Tolerance {
        Tolerance::after(gain, self.statistics.observed().values.nrows() as f64)
    }

    pub fn point(&self) -> Direction<'_> {
        Direction { beta: &self.beta, intercepts: &self.intercepts }
    }

    pub fn system(&self) -> System<'_> {
        let diagonal = self
            .expected
            .iter()
            .zip(&self.precisions)
            .map(|(expected, precision)| expected + precision);
        System {
            passes: &self.passes,
            point: self.point(),
            precisions: &self.precisions,
            constraints: &self.constraints,
            scales: diagonal.map(|it| if it > 0.0 { it.recip() } else { 0.0 }).collect(),
        }
    }

    /// For each level, how strongly its distribution pulls it to 0.
    pub fn pulls<'b>(&'b self, intercepts: &'b [f64]) -> impl Iterator<Item = f64> + 'b {
        intercepts
            .iter()
            .zip(&self.precisions)
            .map(|(it, &precision)| if precision > 0.0 { it * precision } else { 0.0 })
    }

    /// The log-likelihood less the penalty of random intercepts, and the expected events.
    fn at(&self, intercepts: &[f64]) -> Result<(f64, Vec<f64>)> {
        let Margins { value, expected, .. } =
            self.passes.at(Direction { beta: &self.beta, intercepts }, &[])?;
        let penalty: f64 = self
            .pulls(intercepts)
            .zip(intercepts)
            .filter(|it| it.0 != 0.0)
            .map(|(pull, it)| pull * it)
            .sum();
        Ok((value - penalty / 2.0, expected))
    }

    /// A step that brings the levels of one term near their events, and its largest entry.
    fn scaling(&self, term: usize) -> (Vec<f64>, f64) {
        let (levels, mut change) = (self.passes.intercepts, vec![0.0; self.expected.len()]);
        let share = if levels.terms[term].group.is_of_both_actors(self.statistics.part()) {
            0.5
        } else {
            1.0
        };
        for l in levels.terms[term].range.clone().filter(|&l| self.intercepts[l].is_finite()) {
            let (precision, expected) = (self.precisions[l], self.expected[l]);
            let wanted = levels.events[l] + precision * (1.0 - self.intercepts[l]);
            let ratio = wanted.max(precision / 2.0) / (expected.max(1e-300) + precision);
            change[l] = share * ratio.ln();
        }
        for own in &self.constraints {
            let sum = |values: &dyn Fn(usize) -> f64| {
                own.iter().map(|&l| levels.events[l] * values(l)).sum::<f64>()
            };
            let mean = sum(&|l| change[l]) / sum(&|_| 1.0);
            own.iter().for_each(|&l| change[l] -= mean);
        }
        let largest = change.iter().fold(0.0, |most, it| it.abs().max(most));
        (change, largest / share)
    }

    /// Takes as much of `change` as does not lose, from the share `first` down.
    fn step(&mut self, change: &[f64], first: f64, value: &mut f64) -> Result<bool> {
        let found = Backtracking { first, divisor: 3.0, tries: 6 }.search(|length| {
            let mut trial = self.intercepts.clone();
            packed::add_scaled(&mut trial, length, change);
            let (there, expected) = self.at(&trial)?;
            Ok((there >= *value - 1e-11 * value.abs()).then_some((there, trial, expected)))
        })?;
        Ok(found.map(|(_, found)| (*value, self.intercepts, self.expected) = found).is_some())
    }

    /// Moves to `beta` and the best intercepts there, to about `tolerance` in twice the value. Returns
    /// that value, or `None` and stays if it is out of range.
    pub fn settle(&mut self, beta: &[f64], tolerance: f64) -> Result<Option<f64>> {
        let before = (
            std::mem::replace(&mut self.beta, beta.to_vec()),
            self.intercepts.clone(),
            self.expected.clone(),
        );
        for (slopes, new, old) in izip!(&self.slopes, beta, &before.0) {
            packed::add_scaled(&mut self.intercepts, old - new, slopes);
        }
        let found = self.climb(tolerance)?;
        if found.is_none() {
            (self.beta, self.intercepts, self.expected) = before;
        }
        Ok(found)
    }

    fn climb(&mut self, tolerance: f64) -> Result<Option<f64>> {
        let (levels, (mut value, expected)) = (self.passes.intercepts, self.at(&self.intercepts)?);
        self.expected = expected;
        if !value.is_finite() {
            return Ok(None);
        }
        for term in (0..levels.terms.len()).cycle().take(MOST_SCALINGS * levels.terms.len()) {
            if let (change, FAR..) = self.scaling(term) {
                self.step(&change, 1.0, &mut value)?;
            }
        }
        let mut previous = f64::INFINITY;
        for _ in 0..MOST_STEPS {
            let (system, scores) = (
                self.system(),
                izip!(&levels.events, &self.expected, self.pulls(&self.intercepts)),
            );
            let mut score =
                Vec::from_iter(scores.map(|(events, expected, pull)| events - expected - pull));
            let size = system.project(&mut score);
            let is_noise = size < NOISE && size > previous / 2.0;
            if size <= tolerance || is_noise {
                return Ok(Some(value));
            }
            // Newton's method itself leaves about the square of this, over the number of events.
            let goal = (size * (1e-3 * size).clamp(1e-8, 1e-3)).max(tolerance / 4.0);
            let change = system.solve([(score, goal)])?.remove(0).values;
            let largest = change.iter().fold(0.0, |most: f64, it| it.abs().max(most));
            if !self.step(&change, (RADIUS / largest).min(1.0), &mut value)? {
                break;
            }
            previous = size;
        }
        Ok(None)
    }

    /// Each coefficient's direction, along which the intercepts stay the best.
    pub fn directions(&self) -> Vec<(Vec<f64>, Vec<f64>)> {
        let unit = |k: usize| (0..self.beta.len()).map(|l| f64::from(k == l)).collect();
        self.slopes
            .iter()
            .enumerate()
            .map(|(k, slopes)| (unit(k), slopes.iter().map(|it| -it).collect()))
            .collect()
    }

    /// Renews the slopes, to `tolerance` of each coefficient's information. Returns the gradient
    /// and what is left of the slopes' equations.
    pub fn renew_slopes(&mut self, tolerance: f64) -> Result<(Vec<f64>, Vec<Vec<f64>>)> {
        let directions = self.directions();
        let directions = Vec::from_iter(
            directions.iter().map(|(beta, intercepts)| Direction { beta, intercepts }),
        );
        let Margins { slopes: mut gradient, mut products, .. } =
            self.passes.at(self.point(), &directions)?;
        let pulls = Vec::from_iter(self.pulls(&self.intercepts));
        for (product, slopes, gradient) in izip!(&mut products, &self.slopes, &mut gradient) {
            product.iter_mut().zip(self.pulls(slopes)).for_each(|(it, pull)| *it -= pull);
            *gradient += packed::dot(slopes, &pulls);
        }
        let goals = self.plain_information.iter().map(|it| tolerance * it);
        let solutions = self.system().solve(products.into_iter().zip(goals))?;
        let scores = izip!(&self.passes.intercepts.events, &self.expected, pulls);
        let score = Vec::from_iter(scores.map(|(events, expected, pull)| events - expected - pull));
        for (slopes, gradient, own) in izip!(&mut self.slopes, &mut gradient, &solutions) {
            packed::add_scaled(slopes, 1.0, &own.values);
            *gradient -= packed::dot(&own.values, &score);
        }
        Ok((gradient, solutions.into_iter().map(|it| it.residual).collect()))
    }

    /// The information if the intercepts were known, and that between them and each coefficient.
    fn information_at_intercepts(&self) -> Result<(Vec<f64>, Vec<Vec<f64>>)> {
        let (units, count) = (self.directions(), self.beta.len());
        let directions =
            Vec::from_iter(units.iter().map(|it| Direction { beta: &it.0, intercepts: &[] }));
        let Margins { products, of_statistics, .. } = self.passes.at(self.point(), &directions)?;
        if of_statistics.len() == count {
            return Ok((
                packed::entries(count).map(|(k, l)| of_statistics[k][l]).collect(),
                products,
            ));
        }
        let shifts = self.passes.intercepts.terms.iter().map(|term| Shift {
            column: None,
            levels: Some((&term.group, &term.ids)),
            values: self.intercepts[term.range.clone()].to_vec(),
        });
        let shifted = self.statistics.with_own_offset(&Vec::from_iter(shifts), self.control)?;
        let mut centre = self.centre.clone();
        centre.resize(shifted.names().len(), 0.0);
        let task = task(&shifted, Some(centre), self.options, 1)?;
        let mut likelihood = Likelihood::prepare(&task, self.options, self.control)?;
        let found = Running(&mut likelihood, self.control).evaluate(&shifted.padded(&self.beta))?;
        Ok((found.information[..packed::len(count)].to_vec(), products))
    }

    pub fn evaluate_within(&mut self, beta: &[f64], tolerance: Tolerance) -> Result<Derivatives> {
        let count = beta.len();
        self.control.begin(format!("intercepts, after {} passes", self.passes.count()), 0);
        let Some(value) = self.settle(beta, tolerance.intercepts)? else {
            return Ok(Derivatives { value: f64::NEG_INFINITY, ..Derivatives::zeros(count) });
        };
        let (mut information, across) = self.information_at_intercepts()?;
        self.plain_information = (0..count).map(|k| information[packed::at(k, k)]).collect();
        let (gradient, residuals) = self.renew_slopes(tolerance.slopes)?;
        // In this form the error is of second order in that of the slopes.
        for (entry, (k, l)) in information.iter_mut().zip(packed::entries(count)) {
            *entry -= packed::dot(&across[k], &self.slopes[l])
                + packed::dot(&self.slopes[k], &residuals[l]);
        }
        let found = Derivatives { value, gradient, information, terms: Vec::new() };
        self.latest = Some(found.clone()).filter(Derivatives::is_finite);
        Ok(found)
    }
}

impl Objective for Profile<'_> {
    /// The longer the step to `beta`, the more roughly it is evaluated.
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        let step = &aview1(beta) - &aview1(&self.beta);
        let gain = self.latest.as_ref().map(|it| step.dot(&it.information_matrix().dot(&step)));
        self.evaluate_within(beta, self.tolerance(gain.unwrap_or(f64::INFINITY)))
    }
}
