//! The elastic net, on the model's own likelihood.

use ndarray::{Array1, Array2};
use serde::Deserialize;

use super::folds::{Assignment, Folds, Validator};
use super::path::{Path, Scales};
use super::spread::Spread;
use super::{Penalised, nothing_penalised};
use crate::estimate::FitOptions;
use crate::estimate::centring::Centring;
use crate::estimate::details::Details;
use crate::estimate::problem::Problem;
use crate::estimate::summary::Fit;
use crate::likelihood::{FIT_PASSES, Running};
use crate::math::newton::{self, Maximum, Stop};
use crate::statistics::Statistics;
use crate::support::{Control, Result, Warning, option_enum, refuse};

/// In standard errors: how close the fit comes to its optimum, and how close the rest of the path.
const TOLERANCE: f64 = 1e-7;
pub(super) const PATH_TOLERANCE: f64 = 1e-3;

/// About how many passes a path takes.
const PATH_PASSES: usize = 150;

option_enum! {
    /// Which λ cross-validation chooses.
    pub enum LambdaRule for "lambda_select" {
        /// The largest whose loss is within one standard error of the least.
        OneError = "1se",
        /// That with the least loss.
        Least = "min",
    }
}

/// Minimises −ℓ / K + λ Σ f (α s |β| + (1 − α) s² β² / 2), for K rows on which a statistic has the
/// standard deviation s. f makes up for the unpenalised statistics, as in glmnet.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ElasticNet {
    /// From 0, the ridge, to 1, the lasso and the default.
    pub alpha: f64,
    /// By default it is chosen by cross-validation along a path.
    pub lambda: Option<f64>,
    /// How it is chosen.
    pub rule: LambdaRule,
    /// By default 10 at random.
    pub folds: Folds,
    /// Which statistics it applies to.
    pub penalised: Penalised,
    /// Fixes random folds.
    pub seed: u64,
}

impl Default for ElasticNet {
    fn default() -> Self {
        let (rule, penalised) = Default::default();
        Self { alpha: 1.0, lambda: None, rule, folds: Folds::Random(10), penalised, seed: 0 }
    }
}

impl ElasticNet {
    pub(in crate::estimate) fn fit(
        &self,
        statistics: &Statistics,
        options: &FitOptions,
        control: &Control,
    ) -> Result<Fit> {
        self.check()?;
        let (names, mut warnings) = (statistics.names(), Vec::new());
        let folds = match self.lambda {
            Some(_) => Assignment::single(statistics),
            None => self.folds.assign(statistics, self.seed)?,
        };
        // Centring moves the baseline, so a penalty on it would mean something else.
        let is_named = |&k: &usize| self.penalised.also.contains(&names[k]);
        let centring = match statistics.baselines().iter().any(is_named) {
            true => Centring::new(statistics).undone(),
            false => Centring::new(statistics),
        };
        let passes = if self.lambda.is_some() { 2 * FIT_PASSES } else { PATH_PASSES };
        let mut problem = Problem::centred_by(centring, statistics, options, passes, control)?;
        let spreads = Spread::of_folds(statistics, &folds, control)?;
        let spread = Spread::pooled(&spreads, names.len());
        let is_penalised = self.penalised.select(names, &spread.is_binary, &mut warnings);
        let scales = Scales::new(self.alpha, &spread, &is_penalised, &problem.constant);
        let shrunk = scales.shrunk();
        warnings.extend(shrunk.is_empty().then(nothing_penalised));
        let given = self.lambda.or(shrunk.is_empty().then_some(0.0));
        let is_free = |k: &usize| given == Some(0.0) || !shrunk.contains(k);
        let free = Vec::from_iter(problem.varying().into_iter().filter(is_free));
        problem.refuse_collinear(&free)?;
        warnings.extend(problem.warn_of_unidentified("penalty"));

        let mut point = maximise_among(&mut problem, &free)?;
        let lambdas = match given {
            Some(lambda) => Array1::from(vec![lambda]),
            None => scales.lambdas(&point.derivatives.gradient, spread.rows),
        };
        let (null, quiet) = (point.beta.clone(), &control.quiet());
        let descend = |problem: &mut Problem, point: &mut Maximum, lambda: f64, tolerance: f64| {
            let objective = &mut Running(&mut problem.likelihood, quiet);
            scales.penalty(lambda).maximise(
                objective,
                point,
                &problem.ranges,
                tolerance,
                options.max_iterations,
            )
        };
        control.begin("path", lambdas.len());
        let (mut path, mut misses) = (Array2::zeros((lambdas.len(), names.len())), 0);
        for (&lambda, mut row) in lambdas.iter().zip(path.rows_mut()) {
            misses += usize::from(
                descend(&mut problem, &mut point, lambda, PATH_TOLERANCE)? != Stop::Converged,
            );
            row.assign(&ndarray::aview1(&point.beta));
            control.advance(1);
        }
        let (mut validation, mut chosen) = (None, 0);
        if given.is_none() {
            let validator = Validator {
                alpha: self.alpha,
                folds: &folds,
                spreads: &spreads,
                is_penalised: &is_penalised,
            };
            let found = validator.run(&mut problem, &null, &lambdas, &mut misses)?;
            chosen = found.position(self.rule);
            point.beta = path.row(chosen).to_vec();
            point.derivatives = problem.evaluate(&point.beta)?;
            validation = Some(found);
            warnings.extend((misses > 0).then(|| {
                Warning::convergence(format!(
                    "{misses} fits on the paths of the data and the folds did not converge"
                ))
            }));
        }
        let stop = descend(&mut problem, &mut point, lambdas[chosen], TOLERANCE)?;
        path.row_mut(chosen).assign(&ndarray::aview1(&point.beta));
        // Unpenalised statistics that separate the events do so at any λ.
        point.stop = if point.stop == Stop::Separation { point.stop } else { stop };
        let path = Path {
            alpha: self.alpha,
            lambda: lambdas[chosen],
            rule: given.is_none().then_some(self.rule),
            is_penalised,
            lambdas,
            coefficients: path.dot(&problem.centring.matrices()[0].t()),
            validation,
        };
        let fit = problem.summarise(&point);
        warnings.extend(fit.warnings.iter().cloned());
        Ok(Fit {
            covariance: problem.unknown(),
            warnings,
            details: Some(Details::ElasticNet(path)),
            ..fit
        })
    }

    fn check(&self) -> Result<()> {
        if !(0.0..=1.0).contains(&self.alpha) {
            refuse!("alpha is {}; it must be from 0, the ridge, to 1, the lasso", self.alpha);
        }
        match self.lambda {
            Some(lambda) if !(0.0..=1e100).contains(&lambda) => {
                refuse!("lambda is {lambda:e}; it must be from 0 to 1e100")
            }
            _ => Ok(()),
        }
    }
}

/// The maximum of the likelihood with all coefficients but `free` at 0.
fn maximise_among(problem: &mut Problem, free: &[usize]) -> Result<Maximum> {
    let (count, limit) = (problem.start.len(), problem.options.max_iterations);
    let [start, ranges] =
        [&problem.start, &problem.ranges].map(|all| Vec::from_iter(free.iter().map(|&k| all[k])));
    let whole = |own: &[f64]| {
        let mut beta = vec![0.0; count];
        free.iter().zip(own).for_each(|(&k, &value)| beta[k] = value);
        beta
    };
    let mut objective = |own: &[f64]| Ok(problem.evaluate(&whole(own))?.among(free));
    let at_start = objective(&start)?;
    let maximum = newton::maximise(&mut objective, start, at_start, ranges, limit)?;
    let (beta, diverging) =
        (whole(&maximum.beta), maximum.diverging.iter().map(|&k| free[k]).collect());
    Ok(Maximum { derivatives: problem.evaluate(&beta)?, beta, diverging, ..maximum })
}
