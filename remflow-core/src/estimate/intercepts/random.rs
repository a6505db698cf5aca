//! Random intercepts without a matrix of levels by levels: the root of the gradient of the Laplace
//! approximation. The parameters are the centred coefficients, and then each term's standard deviation.

use itertools::izip;
use ndarray::{Array1, Array2, Axis, aview1, s};

use super::determinant;
use super::profile::{Profile, Tolerance};
use crate::design::{Group, Intercepts};
use crate::estimate::problem::Problem;
use crate::estimate::smooths::Penalties;
use crate::estimate::{Details, Fit, FitOptions, RandomEffect};
use crate::likelihood::FIT_PASSES;
use crate::math::newton::{self, FIRST_RADIUS, Maximum, Stop};
use crate::math::{Derivatives, Objective, linalg, packed};
use crate::statistics::Statistics;
use crate::sums::{DIRECTIONS, Direction};
use crate::support::{Control, Result, refuse};

const FIRST_DEVIATION: f64 = 0.5;
const LEAST_DEVIATION: f64 = 1e-4;

/// The probes at the maximum. Up to this number of levels, all is exact.
const PROBES: usize = 14 * DIRECTIONS;

/// How closely the maximum is sought.
struct Accuracy {
    /// The probes on the way to it.
    probes: usize,
    tolerance: Tolerance,
    /// Twice the gain that a step promises when the way is over, and at the end.
    near: f64,
    converged: f64,
    /// The step of a difference of gradients, in standard errors.
    difference: f64,
}

const EXACT: Accuracy = Accuracy {
    probes: PROBES,
    tolerance: Tolerance::TIGHT,
    near: 1e-2,
    converged: 1e-8,
    difference: 1e-2,
};

/// What this leaves is below the Monte Carlo error.
const BY_PROBES: Accuracy = Accuracy {
    probes: DIRECTIONS,
    tolerance: Tolerance { intercepts: 1e-5, slopes: 1e-9 },
    near: 0.3,
    converged: 0.3,
    difference: 0.2,
};

/// The Laplace approximation at some parameters.
struct Approximation {
    value: f64,
    gradient: Array1<f64>,
    /// For each probe, its share of the value and of the gradient.
    probes: Array2<f64>,
    /// About the negative Hessian, without its block for the coefficients.
    curvature: Array2<f64>,
    /// A diagonal for the deviations that is positive wherever the data say anything.
    safe: Vec<f64>,
}

struct Search<'a> {
    profile: Profile<'a>,
    penalties: Penalties,
    ranges: Vec<f64>,
    position: Array1<f64>,
    iterations: usize,
    accuracy: Accuracy,
}

impl Search<'_> {
    fn count(&self) -> usize {
        self.ranges.len()
    }

    fn beta(&self) -> Vec<f64> {
        self.position.slice(s![..self.count()]).to_vec()
    }

    fn set_precisions(&mut self) {
        for (term, deviation) in
            self.profile.passes.intercepts.terms.iter().zip(self.position.slice(s![self.count()..]))
        {
            self.profile.precisions[term.range.clone()].fill(deviation.powi(-2));
        }
    }

    /// `None` if the position is out of range.
    fn evaluate(&mut self, probes: usize) -> Result<Option<Approximation>> {
        self.set_precisions();
        let (beta, count, tolerance) = (self.beta(), self.count(), self.accuracy.tolerance);
        let Some(value) = self.profile.settle(&beta, tolerance.intercepts)? else {
            return Ok(None);
        };
        let gradient = self.profile.renew_slopes(tolerance.slopes)?.0;
        let Derivatives { value, mut gradient, .. } = self.penalties.applied(
            &beta,
            Derivatives { value, gradient, ..Derivatives::zeros(count) },
            1.0,
        );
        let (profile, terms) = (&self.profile, &self.profile.passes.intercepts.terms);
        // What a rise of a term's log deviation adds to the scores of its levels, and where they go.
        let (system, pulls) =
            (profile.system(), Vec::from_iter(profile.pulls(&profile.intercepts)));
        let of_term = |own: &std::ops::Range<usize>| {
            Vec::from_iter(
                pulls.iter().enumerate().map(|(l, it)| f64::from(own.contains(&l)) * 2.0 * it),
            )
        };
        let releases = Vec::from_iter(terms.iter().map(|term| of_term(&term.range)));
        let moves =
            system.solve(releases.iter().map(|it| {
                (it.clone(), 100.0 * tolerance.slopes * system.project(&mut it.clone()))
            }))?;
        gradient.extend(releases.iter().map(|it| packed::dot(it, &profile.intercepts) / 2.0));

        let of_beta = profile.directions();
        let directions = of_beta.iter().map(|(beta, intercepts)| Direction { beta, intercepts });
        let directions = directions
            .chain(moves.iter().map(|it| Direction { beta: &[], intercepts: &it.values }));
        let reach = |it: Direction| {
            packed::dot(it.beta, &self.ranges)
                + it.intercepts.iter().fold(0.0, |most, it| it.abs().max(most))
        };
        let mut probes = determinant::estimates(
            profile,
            &Vec::from_iter(directions.map(|it| (it, reach(it)))),
            probes,
        )? / -2.0;

        let (mut curvature, mut safe) =
            (Array2::zeros((gradient.len(), gradient.len())), Vec::new());
        let mut gradient = Array1::from(gradient);
        for (k, term, release) in izip!(count.., terms, &releases) {
            let (deviation, slope) =
                (self.position[k], gradient[k] + probes.column(1 + k).mean().unwrap_or(0.0));
            let shares = || term.range.clone().map(|l| profile.expected[l] * system.scales[l]);
            for (l, slopes) in profile.slopes.iter().enumerate() {
                [curvature[[k, l]], curvature[[l, k]]] =
                    [packed::dot(slopes, release) / deviation; 2];
            }
            for (l, other) in (count..).zip(&moves) {
                curvature[[k, l]] =
                    -packed::dot(release, &other.values) / deviation / self.position[l];
            }
            let of_determinant: f64 = shares().map(|it| 2.0 * it * (1.0 - it)).sum();
            curvature[[k, k]] += (2.0 * gradient[k] + of_determinant + slope) / deviation.powi(2);
            safe.push(
                (shares().map(|it| 2.0 * it * it).sum::<f64>() + slope.abs()) / deviation.powi(2),
            );
            gradient[k] /= deviation;
            probes.column_mut(1 + k).mapv_inplace(|it| it / deviation);
        }
        let mean = probes.mean_axis(Axis(0)).expect("there are probes");
        let (value, gradient) = (value + mean[0], gradient + mean.slice(s![1..]));
        let is_finite = value.is_finite() && gradient.iter().all(|it| it.is_finite());
        Ok(is_finite.then_some(Approximation { value, gradient, probes, curvature, safe }))
    }

    /// Takes the Newton step, or as much of it as is safe. Returns twice the gain that it promises.
    fn step(&mut self, gradient: &Array1<f64>, inverse: &Array2<f64>, most: f64) -> f64 {
        let count = self.count();
        let is_held =
            |k: usize| k >= count && self.position[k] <= LEAST_DEVIATION && gradient[k] < 0.0;
        let gradient =
            Array1::from_shape_fn(gradient.len(), |k| if is_held(k) { 0.0 } else { gradient[k] });
        let change = inverse.dot(&gradient);
        let reach = self.penalties.reach(&change.slice(s![..count]).to_vec(), &self.ranges);
        let share = most.min(FIRST_RADIUS / 4.0 / reach);
        for (k, (own, change)) in self.position.iter_mut().zip(&change).enumerate() {
            let next = *own + share * change;
            *own = if k < count {
                next
            } else {
                next.clamp(*own / 10.0, 3.0 * *own).max(LEAST_DEVIATION)
            };
        }
        self.iterations += 1;
        change.dot(&gradient)
    }

    /// Goes near the maximum with a curvature that costs no probes. Returns the standard errors by that.
    fn approach(&mut self, probes: usize, max_iterations: usize) -> Result<Option<Array1<f64>>> {
        let (count, mut previous, mut most) = (self.count(), f64::INFINITY, 1.0f64);
        while self.iterations < max_iterations {
            self.set_precisions();
            let beta = self.beta();
            let own = self.profile.evaluate_within(&beta, self.profile.tolerance(f64::INFINITY))?;
            if !own.is_finite() {
                break;
            }
            self.penalties.choose_weights(&beta, &own);
            let information = self.penalties.applied(&beta, own, 1.0).information_matrix();
            let Some(Approximation { gradient, mut curvature, safe, .. }) =
                self.evaluate(probes)?
            else {
                break;
            };
            curvature.slice_mut(s![..count, ..count]).assign(&information);
            let regular = linalg::inverse(&curvature);
            let fallback = || {
                let mut apart = Array2::from_diag(&Array1::from_iter(
                    std::iter::repeat_n(0.0, count).chain(safe),
                ));
                apart.slice_mut(s![..count, ..count]).assign(&information);
                linalg::inverse(&apart)
            };
            let Some(inverse) = regular.clone().or_else(fallback) else { break };
            let promise = self.step(&gradient, &inverse, most);
            if promise < self.accuracy.near && (regular.is_some() || promise < EXACT.converged) {
                return Ok(Some(inverse.diag().sqrt()));
            }
            most = if promise > previous && regular.is_some() {
                (most / 2.0).max(0.25)
            } else {
                (1.5 * most).min(1.0)
            };
            previous = promise;
        }
        Ok(None)
    }

    /// The inverse of the negative Hessian, from differences of the gradient.
    fn covariance(&mut self, errors: &Array1<f64>, probes: usize) -> Result<Option<Array2<f64>>> {
        let Some(here) = self.evaluate(probes)? else { return Ok(None) };
        let mut curvature = Array2::zeros(here.curvature.dim());
        for k in 0..errors.len() {
            let (own, step) = (
                self.position[k],
                self.accuracy.difference
                    * errors[k].min(self.ranges.get(k).map_or(1.0, |it| it.recip())),
            );
            self.position[k] += step;
            let there = self.evaluate(probes)?;
            self.position[k] = own;
            let Some(there) = there else { return Ok(None) };
            curvature.column_mut(k).assign(&((&here.gradient - there.gradient) / step));
        }
        Ok(linalg::inverse(&((&curvature + &curvature.t()) / 2.0)))
    }

    fn maximise(&mut self, max_iterations: usize) -> Result<Option<(Approximation, Array2<f64>)>> {
        let is_exact = self.profile.passes.intercepts.len() <= PROBES;
        let few = self.accuracy.probes;
        let Some(errors) = self.approach(few, max_iterations)? else { return Ok(None) };
        let Some(mut covariance) = self.covariance(&errors, few)? else { return Ok(None) };
        while self.iterations < max_iterations {
            let Some(mut here) = self.evaluate(PROBES)? else { break };
            let promise = self.step(&here.gradient, &covariance, 1.0);
            if promise < self.accuracy.converged {
                if is_exact {
                    covariance = self.covariance(&errors, few)?.unwrap_or(covariance);
                    here.probes = Array2::zeros((0, 0));
                }
                here.value += promise / 2.0;
                return Ok(Some((here, covariance)));
            }
        }
        Ok(None)
    }
}

pub(in crate::estimate) fn fit(
    groups: &[Group],
    statistics: &Statistics,
    options: &FitOptions,
    control: &Control,
) -> Result<Fit> {
    let mut problem = Problem::new(statistics, options, FIT_PASSES, control)?;
    let (levels, mut penalties) =
        (Intercepts::new(groups, problem.statistics())?, Penalties::new(statistics)?);
    if let Some(term) = levels.terms.iter().find(|it| it.range.len() < 2) {
        refuse!("a random term needs a group of at least 2 levels; '{}' has not", term.group);
    }
    let (mut profile, ranges) =
        (Profile::new(&problem, &levels, FIRST_DEVIATION.powi(-2))?, problem.ranges.clone());
    let (beta, there) = super::start(&mut problem, &mut profile, &mut penalties)?;
    let mut penalised = |beta: &[f64]| Ok(penalties.applied(beta, profile.evaluate(beta)?, 1.0));
    let rough = newton::maximise_roughly(
        &mut penalised,
        beta.clone(),
        penalties.applied(&beta, there, 1.0),
        ranges.clone(),
    )?;
    let position =
        rough.beta.iter().copied().chain(groups.iter().map(|_| FIRST_DEVIATION)).collect();
    let accuracy = if levels.len() <= PROBES { EXACT } else { BY_PROBES };
    let mut search = Search { profile, penalties, ranges, position, iterations: 0, accuracy };
    let found = search.maximise(options.max_iterations)?;

    let (count, beta) = (search.count(), search.beta());
    search.set_precisions();
    search.profile.settle(&beta, search.profile.tolerance(0.0).intercepts)?;
    let mut derivatives = Derivatives {
        value: f64::NAN,
        information: packed::pack(&problem.unknown()),
        ..Derivatives::zeros(count)
    };
    if let Some((there, covariance)) = &found {
        let information = linalg::inverse(&covariance.slice(s![..count, ..count]).to_owned());
        (derivatives.value, derivatives.gradient) =
            (there.value, there.gradient.slice(s![..count]).to_vec());
        information.inspect(|it| derivatives.information = packed::pack(it));
    }
    let stop = match found {
        Some(_) => Stop::Converged,
        None if search.iterations >= options.max_iterations => Stop::IterationLimit,
        None => Stop::Stalled,
    };
    let mut fit = problem.summarise(&Maximum {
        beta,
        derivatives,
        stop,
        iterations: search.iterations,
        diverging: Vec::new(),
    });
    search.penalties.describe(&mut fit);
    if let Some((there, covariance)) = found.filter(|it| !it.0.probes.is_empty()) {
        let mean = there.probes.mean_axis(Axis(0)).expect("there are probes");
        let errors = (there.probes - mean) / ((PROBES * (PROBES - 1)) as f64).sqrt();
        let moves = errors.slice(s![.., 1..]).dot(&covariance.slice(s![.., ..count]));
        problem.add_noise(&mut fit, moves.t().dot(&moves));
        let of_value = errors.column(0).pow2().sum().sqrt();
        fit.remarks.push(format!(
            "The log-likelihood has a Monte Carlo error of {of_value:.2}, from its log determinant."
        ));
    }
    let effects =
        levels.terms.iter().zip(search.position.slice(s![count..])).map(|(term, &deviation)| {
            RandomEffect::of_intercepts(
                term,
                deviation,
                aview1(&search.profile.intercepts[term.range.clone()]),
            )
        });
    let passes = fit.passes + search.profile.passes.count();
    Ok(Fit { details: Some(Details::Random(effects.collect())), passes, ..fit })
}
