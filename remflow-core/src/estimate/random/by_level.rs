//! Random effects that give each sequence, or each sender of sets, coefficients of its own.
//!
//! The Laplace approximation is then a sum over the levels. It needs only each level's score and
//! information, which any evaluator gives. A level's centred coefficients are β + W u.

use itertools::izip;
use ndarray::{Array1, Array2, ArrayView1, Axis, aview1};

use super::layout::EffectLayout;
use super::search::{self, Approximation, Evaluation};
use super::terms::RandomTerm;
use crate::estimate::problem::Problem;
use crate::estimate::{Fit, FitOptions};
use crate::likelihood::{FIT_PASSES, LevelPasses};
use crate::math::{Derivatives, is_no_worse, linalg};
use crate::statistics::Statistics;
use crate::support::{Control, Result};

const MOST_STEPS: usize = 100;

/// How far a Newton step may move a level's predictor.
const RADIUS: f64 = 10.0;

/// Twice the gain that a step promises at a mode. Below the second, one that no longer falls is
/// rounding error.
const SETTLED: f64 = 1e-20;
const NOISE: f64 = 1e-12;

/// A step that promises less is safe, and its gain may be lost in the rounding of the value.
const NEAR: f64 = 1e-4;

/// How far the predictor moves in a difference of informations.
const DIFFERENCE: f64 = 1e-3;

pub(super) fn fit(
    terms: &[RandomTerm],
    statistics: &Statistics,
    options: &FitOptions,
    control: &Control,
) -> Result<Fit> {
    let (layout, levels) =
        EffectLayout::new(terms, statistics, |it| it.levels_of_steps(statistics))?;
    let mut problem = Problem::new(statistics, options, FIT_PASSES, control)?;
    let plain = problem.converged_maximum("a fit with random effects")?;
    let [_, back] = problem.centring.matrices();
    // An intercept moves all baselines.
    let moves = |(k, slot): (usize, usize)| match layout.columns[layout.slots[slot].column] {
        Some(column) => f64::from(k == column),
        None => f64::from(statistics.baselines().contains(&k)),
    };
    let mut laplace = LevelLaplace {
        effects: back.dot(&Array2::from_shape_fn((back.nrows(), layout.slots.len()), moves)),
        back,
        ranges: problem.ranges.clone().into(),
        scales: layout.scales(statistics, &problem.ranges),
        mode: vec![0.0; layout.len],
        layout: &layout,
        passes: LevelPasses::new(&problem.task, levels, control)?,
    };
    search::maximise(&problem, plain, &layout, &mut laplace)
}

struct LevelLaplace<'a> {
    layout: &'a EffectLayout,
    passes: LevelPasses<'a>,
    /// From the caller's coefficients to the centred ones, and from the effects to those.
    back: Array2<f64>,
    effects: Array2<f64>,
    ranges: Array1<f64>,
    scales: Vec<f64>,
    mode: Vec<f64>,
}

/// One level at some u.
struct Point {
    u: Array1<f64>,
    /// Its log-likelihood, less half the squares of u.
    value: f64,
    score: Array1<f64>,
    information: Array2<f64>,
    /// The inverse of the negative Hessian of the value in u.
    covariance: Array2<f64>,
    newton_step: Array1<f64>,
    /// Twice the gain that the step promises.
    decrement: f64,
}

impl Point {
    fn new(u: ArrayView1<f64>, sums: Derivatives, loadings: &Array2<f64>) -> Option<Self> {
        let information = Some(&sums).filter(|it| it.is_finite())?.information_matrix();
        let covariance = linalg::inverse(
            &(Array2::eye(u.len()) + loadings.t().dot(&information).dot(loadings)),
        )?;
        let score = Array1::from(sums.gradient);
        let slope = score.dot(loadings) - u;
        let newton_step = covariance.dot(&slope);
        let (value, decrement) = (sums.value - u.dot(&u) / 2.0, newton_step.dot(&slope));
        Some(Self {
            u: u.to_owned(),
            value,
            score,
            information,
            covariance,
            newton_step,
            decrement,
        })
    }
}

impl LevelLaplace<'_> {
    fn reach(&self, change: &Array1<f64>) -> f64 {
        change.abs().dot(&self.ranges)
    }

    /// One pass at levels by effects. A level that is out of range has no point.
    fn points(
        &mut self,
        beta: &Array1<f64>,
        loadings: &Array2<f64>,
        all: &Array2<f64>,
    ) -> Result<Vec<Option<Point>>> {
        let sums = self.passes.at(&(all.dot(&loadings.t()) + beta))?;
        Ok(all.outer_iter().zip(sums).map(|(u, sums)| Point::new(u, sums, loadings)).collect())
    }

    /// Newton's method for all levels side by side, from the latest modes or else from 0.
    fn modes(&mut self, beta: &Array1<f64>, loadings: &Array2<f64>) -> Result<Option<Vec<Point>>> {
        let shape = (self.layout.cells, self.layout.slots.len());
        let mut trials = Array2::from_shape_fn(shape, |(level, slot)| {
            self.mode[self.layout.indexer(slot)(level)]
        });
        let mut found: Option<Vec<_>> = self.points(beta, loadings, &trials)?.into_iter().collect();
        if found.is_none() {
            found = self.points(beta, loadings, &Array2::zeros(shape))?.into_iter().collect();
        }
        let Some(mut points) = found else { return Ok(None) };
        // The share of its step that each level tries. It is 0 once the level is at its mode.
        let mut shares = Vec::from_iter(points.iter().map(|it| f64::from(it.decrement > SETTLED)));
        for _ in 0..MOST_STEPS {
            if shares.iter().all(|&it| it == 0.0) {
                return Ok(Some(points));
            }
            for (point, share, mut trial) in izip!(&points, &mut shares, trials.outer_iter_mut()) {
                *share = share.min(RADIUS / self.reach(&loadings.dot(&point.newton_step)));
                trial.assign(&(&point.u + *share * &point.newton_step));
            }
            let there = self.points(beta, loadings, &trials)?;
            for (point, share, there) in
                izip!(&mut points, &mut shares, there).filter(|it| *it.1 > 0.0)
            {
                match there
                    .filter(|it| point.decrement < NEAR || is_no_worse(it.value, point.value))
                {
                    Some(there) => {
                        let is_noise = (point.decrement / 4.0..NOISE).contains(&there.decrement);
                        *share = f64::from(there.decrement > SETTLED && !is_noise);
                        *point = there;
                    }
                    None => *share /= 2.0,
                }
            }
        }
        Ok(None)
    }

    /// Levels by coefficients: the gradient of the trace of K times the information, where K is the
    /// covariance of the level's coefficients. It takes a difference along each column of K's root.
    fn trace_gradients(
        &mut self,
        beta: &Array1<f64>,
        loadings: &Array2<f64>,
        points: &[Point],
    ) -> Result<Option<Array2<f64>>> {
        let roots = points.iter().map(|it| Some(loadings.dot(&linalg::cholesky(&it.covariance)?)));
        let Some(roots) = roots.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let mut gradients = Array2::zeros((points.len(), beta.len()));
        for (slot, sign) in itertools::iproduct!(0..loadings.ncols(), [1.0, -1.0]) {
            let directions = Vec::from_iter(roots.iter().map(|it| it.column(slot).to_owned()));
            let lengths = Vec::from_iter(
                directions.iter().map(|it| sign * DIFFERENCE / self.reach(it).max(1e-100)),
            );
            let mut moved = Array2::zeros(gradients.dim());
            for (mut own, point, direction, &length) in
                izip!(moved.outer_iter_mut(), points, &directions, &lengths)
            {
                own.assign(&(beta + loadings.dot(&point.u) + length * direction));
            }
            for (mut own, sums, direction, length) in
                izip!(gradients.outer_iter_mut(), self.passes.at(&moved)?, &directions, lengths)
            {
                own.scaled_add(0.5 / length, &sums.information_matrix().dot(direction));
            }
        }
        Ok(gradients.iter().all(|it| it.is_finite()).then_some(gradients))
    }
}

impl Approximation for LevelLaplace<'_> {
    fn at(&mut self, beta: &[f64], root: &Array2<f64>) -> Result<Option<Evaluation>> {
        let (beta, loadings) = (&self.back.dot(&aview1(beta)), &self.effects.dot(root));
        let Some(points) = self.modes(beta, loadings)? else { return Ok(None) };
        let Some(traces) = self.trace_gradients(beta, loadings, &points)? else { return Ok(None) };
        let outer = |a: &Array1<f64>, b: &Array1<f64>| &a.view().insert_axis(Axis(1)) * b;
        let (mut value, mut in_beta, mut in_loadings) =
            (0.0, Array1::zeros(beta.len()), Array2::zeros(loadings.dim()));
        for (level, point, trace) in izip!(0.., &points, traces.outer_iter()) {
            let Some(root) = linalg::cholesky(&point.covariance) else { return Ok(None) };
            value += point.value + root.diag().ln().sum();
            // The determinant moves with the level's coefficients, and the mode takes part of that back.
            let spread = loadings.dot(&point.covariance);
            let (pull, weighted) = (trace.dot(&spread), point.information.dot(&spread));
            let slope = &point.score - (&trace - point.information.dot(&loadings.dot(&pull))) / 2.0;
            in_loadings += &(outer(&slope, &point.u) - weighted - outer(&point.score, &pull) / 2.0);
            in_beta += &slope;
            for (slot, &u) in point.u.iter().enumerate() {
                self.mode[self.layout.indexer(slot)(level)] = u;
            }
        }
        Ok(Some((value, in_beta.dot(&self.back), self.effects.t().dot(&in_loadings))))
    }

    fn mode(&self) -> &[f64] {
        &self.mode
    }

    fn scales(&self) -> &[f64] {
        &self.scales
    }
}
