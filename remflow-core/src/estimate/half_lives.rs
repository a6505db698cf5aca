//! Half-lives that maximise the profile likelihood.
//!
//! Each trial follows the history again. Derivatives in log h are central differences.

use crate::likelihood::PASSES_FROM_GUESS;
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use super::FitOptions;
use super::problem::Problem;
use super::summary::Fit;
use crate::likelihood::{FIT_PASSES, LogLikelihood, log_likelihood};
use crate::math::newton::{Maximum, Stop};
use crate::math::{Backtracking, VALUE_ROUNDING, linalg};
use crate::statistics::Statistics;
use crate::support::{Control, Error, Result, Warning, quoted};

/// In log h: the spacing of the grid, the step of a difference, and the longest Newton step.
const SPACING: f64 = 1.6;
const DIFFERENCE: f64 = 2e-3;
const RADIUS: f64 = 1.5;

/// How far log h may go below the median gap between time points, and above their whole span.
const BELOW_GAP: f64 = 4.0;
const ABOVE_SPAN: f64 = 6.0;

/// The search ends when no log h would move by more than this.
const TOLERANCE: f64 = 1e-5;

/// With a larger standard error of log h, the data do not tell a half-life from 0 or infinity.
const UNDETERMINED: f64 = 10.0;

const MOST_STEPS: usize = 50;

/// An estimated half-life, in units of the history's clock.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HalfLife {
    /// Its statistic, or `(shared)` for the memory of all effects without their own.
    pub term: String,
    /// h.
    pub estimate: f64,
    /// The standard error of log h. It is infinite if h runs to 0 or to infinity.
    #[serde(with = "crate::support::floats")]
    pub log_error: f64,
}

impl HalfLife {
    /// The 95% Wald interval of log h, as half-lives.
    pub fn interval(&self) -> (f64, f64) {
        let factor = (Normal::standard().inverse_cdf(0.975) * self.log_error).exp();
        (self.estimate / factor, self.estimate * factor)
    }
}

impl Fit {
    /// The fitted `statistics` at the estimated half-lives, if there are any.
    pub fn statistics(&self, statistics: &Statistics, control: &Control) -> Result<Statistics> {
        if statistics.provenance().estimated.is_empty() {
            return Ok(statistics.clone());
        }
        let known = self.half_lives.iter().map(|it| (&it.term, it.estimate));
        statistics.provenance().with_half_lives(known).compute(statistics.history(), control)
    }
}

struct Profile<'a> {
    statistics: &'a Statistics,
    options: &'a FitOptions,
    control: &'a Control,
    quiet: Control,
    passes: usize,
}

/// The best coefficients at some log half-lives.
struct Trial {
    logs: Array1<f64>,
    fit: Fit,
}

/// The profile likelihood near a trial.
struct Curve {
    slope: Array1<f64>,
    information: Array2<f64>,
    /// Coefficients by half-lives: how the best coefficients move with them.
    drift: Array2<f64>,
}

pub(super) fn fit(statistics: &Statistics, options: &FitOptions, control: &Control) -> Result<Fit> {
    let mut profile = Profile { statistics, options, control, quiet: control.quiet(), passes: 0 };
    let history = statistics.history();
    let span = history.span();
    let (gap, span) = (history.median_gap().ln(), span.max(history.median_gap()).ln());
    let bounds = (gap - BELOW_GAP, span + ABOVE_SPAN);
    let mut best = profile.on_grid(&Array1::range(gap, span + SPACING, SPACING))?;
    let (mut steps, mut stop) = (0, Stop::IterationLimit);
    let (curve, free) = loop {
        control.begin(format!("half-lives, step {}", steps + 1), 0);
        let curve = profile.curve(&best)?;
        let is_free = |&k: &usize| {
            let (log, slope) = (best.logs[k], curve.slope[k]);
            let is_flat = curve.information[[k, k]].abs().max(slope.abs()) < TOLERANCE;
            !(is_flat || (log <= bounds.0 && slope < 0.0) || (log >= bounds.1 && slope > 0.0))
        };
        let free = Vec::from_iter((0..best.logs.len()).filter(is_free));
        let change = curve.step(&free);
        let is_settled = change.iter().all(|it| it.abs() <= TOLERANCE);
        match if is_settled || steps == MOST_STEPS {
            None
        } else {
            profile.climb(&best, &curve, change, bounds)?
        } {
            Some(next) => (best, steps) = (next, steps + 1),
            None => {
                // Where no step gains, the differences have reached their own error.
                stop = if steps < MOST_STEPS { Stop::Converged } else { stop };
                break (curve, free);
            }
        }
    };
    Ok(profile.summarise(best, &curve, &free, stop))
}

impl Profile<'_> {
    fn at(&self, logs: &Array1<f64>) -> Result<Statistics> {
        let (provenance, history) = (self.statistics.provenance(), self.statistics.history());
        let known = provenance.estimated.iter().zip(logs.iter().map(|log| log.exp()));
        provenance.with_half_lives(known).compute(history, &self.quiet)?.split(&self.quiet)
    }

    fn trial(&mut self, logs: Array1<f64>, start: Option<&Array1<f64>>) -> Result<Trial> {
        let passes = if start.is_some() { PASSES_FROM_GUESS } else { FIT_PASSES };
        let statistics = self.at(&logs)?.for_estimators(&self.quiet)?;
        let mut problem = Problem::new(&statistics, self.options, passes, &self.quiet)?;

        let maximum: Maximum = problem.maximise_from(start)?;
        self.passes += problem.likelihood.passes;
        let mut fit = problem.summarise(&maximum);
        problem.add_sampling_noise(&mut fit, &maximum)?;
        Ok(Trial { logs, fit })
    }

    /// The better of `best` and a trial at `logs`. At extreme half-lives a statistic may be constant.
    fn better(&mut self, best: Result<Trial>, logs: Array1<f64>) -> Result<Result<Trial>> {
        let start = best.as_ref().ok().map(|best| best.fit.coefficients.clone());
        let merit = |trial: &Trial| (trial.fit.converged(), trial.fit.log_likelihood);
        self.control.advance(1);
        Ok(match (self.trial(logs, start.as_ref()), best) {
            (Ok(trial), Ok(best)) if merit(&trial) <= merit(&best) => Ok(best),
            (Ok(trial), _) => Ok(trial),
            (Err(error @ (Error::Constant { .. } | Error::Collinear { .. })), best) => {
                best.or(Err(error))
            }
            (Err(error), _) => return Err(error),
        })
    }

    /// The profile need not be concave, so all half-lives go along the grid together, and then each.
    fn on_grid(&mut self, grid: &Array1<f64>) -> Result<Trial> {
        let count = self.statistics.provenance().estimated.len();
        let alone = if count > 1 { count } else { 0 };
        self.control.begin("half-lives, grid", grid.len() * (1 + alone));
        let mut best = Err(Error::Interrupted);
        for &log in grid.iter().rev() {
            best = self.better(best, Array1::from_elem(count, log))?;
        }
        let mut best = best?;
        for k in 0..alone {
            let own = best.logs[k];
            for &log in grid.iter().filter(|&&log| log != own) {
                let mut logs = best.logs.clone();
                logs[k] = log;
                best = self.better(Ok(best), logs)??;
            }
        }
        Ok(best)
    }

    fn curve(&mut self, Trial { logs, fit }: &Trial) -> Result<Curve> {
        let (count, mut beta) = (logs.len(), fit.coefficients.to_vec());
        self.statistics.instant_ends().into_iter().for_each(|it| beta[it.column] += it.gain);
        let mut around = |moved: &[usize]| -> Result<[LogLikelihood; 2]> {
            self.passes += 2;
            let [up, down] = [DIFFERENCE, -DIFFERENCE].map(|change| {
                let mut logs = logs.clone();
                moved.iter().for_each(|&k| logs[k] += change);
                log_likelihood(&self.at(&logs)?, &beta, &self.options.likelihood, &self.quiet)
            });
            Ok([up?, down?])
        };
        let bend = |[up, down]: &[LogLikelihood; 2]| {
            (2.0 * fit.log_likelihood - up.value - down.value) / DIFFERENCE.powi(2)
        };
        let (mut slope, mut information) = (Array1::zeros(count), Array2::zeros((count, count)));
        let mut across = Array2::zeros((beta.len(), count));
        for k in 0..count {
            let sides = around(&[k])?;
            slope[k] = (sides[0].value - sides[1].value) / (2.0 * DIFFERENCE);
            across
                .column_mut(k)
                .assign(&((&sides[0].gradient - &sides[1].gradient) / (2.0 * DIFFERENCE)));
            information[[k, k]] = bend(&sides);
            for l in 0..k {
                let mixed =
                    (bend(&around(&[k, l])?) - information[[k, k]] - information[[l, l]]) / 2.0;
                (information[[k, l]], information[[l, k]]) = (mixed, mixed);
            }
        }
        let inverse = fit.sampling_errors.as_ref().and_then(|_| linalg::inverse(&fit.information));
        let drift = inverse.as_ref().unwrap_or(&fit.covariance).dot(&across);
        Ok(Curve { slope, information: information - across.t().dot(&drift), drift })
    }

    fn climb(
        &mut self,
        from: &Trial,
        curve: &Curve,
        change: Array1<f64>,
        bounds: (f64, f64),
    ) -> Result<Option<Trial>> {
        let value = from.fit.log_likelihood;
        let (noise, promise) = (VALUE_ROUNDING * value.abs(), change.dot(&curve.slope));
        let found = Backtracking { tries: 8, ..Backtracking::halving(1.0) }.search(|share| {
            if share < 1.0 && share * promise <= noise {
                return Ok(None);
            }
            let logs = (&from.logs + share * &change).clamp(bounds.0, bounds.1);
            let start = &from.fit.coefficients + curve.drift.dot(&(&logs - &from.logs));
            match self.trial(logs, Some(&start)) {
                Err(Error::Constant { .. } | Error::Collinear { .. }) => Ok(None),
                trial => Ok(Some(trial?)
                    .filter(|it| it.fit.converged() && it.fit.log_likelihood > value + noise)),
            }
        })?;
        Ok(found.map(|it| it.1))
    }

    fn summarise(
        &self,
        Trial { logs, mut fit }: Trial,
        curve: &Curve,
        free: &[usize],
        stop: Stop,
    ) -> Fit {
        let is_determined = |&&k: &&usize| curve.information[[k, k]] > UNDETERMINED.powi(-2);
        let free = Vec::from_iter(free.iter().filter(is_determined).copied());
        let mut errors = vec![f64::INFINITY; logs.len()];
        if let Some(inverse) =
            linalg::inverse(&curve.information.select(Axis(0), &free).select(Axis(1), &free))
        {
            let drift = curve.drift.select(Axis(1), &free);
            fit.covariance += &drift.dot(&inverse).dot(&drift.t());
            free.iter().zip(inverse.diag()).for_each(|(&k, variance)| errors[k] = variance.sqrt());
        }
        let history = self.statistics.history();
        for ((term, log), log_error) in
            self.statistics.provenance().estimated.iter().zip(logs).zip(errors)
        {
            let is_short = log.exp() < history.median_gap() * (history.time_points() as f64).sqrt();
            fit.warnings.extend(log_error.is_infinite().then(|| {
                let limit = if is_short {
                    "0: only the latest events count"
                } else {
                    "infinity: nothing fades"
                };
                Warning::convergence(format!(
                    "the half-life of {} runs to {limit}, or the effect is too weak to show one. \
                     The standard errors take it as known",
                    quoted(term)
                ))
            }));
            fit.half_lives.push(HalfLife { term: term.clone(), estimate: log.exp(), log_error });
        }
        if stop != Stop::Converged && fit.converged() {
            fit.stop = stop;
            fit.warnings.push(Warning::convergence(format!(
                "the half-lives did not converge in {MOST_STEPS} steps"
            )));
        }
        Fit { passes: self.passes, ..fit }
    }
}

impl Curve {
    /// Newton's step in the `free` half-lives. Where the profile is convex, it still leads up.
    fn step(&self, free: &[usize]) -> Array1<f64> {
        let mut change = Array1::zeros(self.slope.len());
        let information = self.information.select(Axis(0), free).select(Axis(1), free);
        let is_known = information.iter().all(|it| it.is_finite());
        if let Some((values, vectors)) = is_known.then(|| linalg::eigen(&information)).flatten() {
            let along = vectors.t().dot(&self.slope.select(Axis(0), free))
                / values.abs().clamp(1e-12, f64::MAX);
            free.iter()
                .zip(vectors.dot(&along.clamp(-RADIUS, RADIUS)))
                .for_each(|(&k, own)| change[k] = own);
        }
        change
    }
}
