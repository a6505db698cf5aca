//! Tests of fitted models. Each takes the parts of a model, which are independent.

use ndarray::{Array1, Array2, Axis, aview1, s};

use super::comparison::{check_nested, likelihood_difference};
use crate::estimate::{Details, Fit};
use crate::math::{Test, linalg, packed};
use crate::statistics::Statistics;
use crate::sums::fold_steps;
use crate::support::{Control, Result, refuse, unknown};

impl Fit {
    pub(super) fn check_testable(&self, test: &str) -> Result<()> {
        if !matches!(self.details, None | Some(Details::Fixed(_) | Details::Random(_))) {
            refuse!(
                "{test} applies to maximum likelihood, also with fixed or random effects, not to a prior, a penalty or a mixture"
            );
        }
        if !self.converged() {
            refuse!("{test} needs a fit that has converged");
        }
        Ok(())
    }

    /// Whether the coefficients of `terms` are all 0, by the fit's covariance.
    pub fn wald_test(&self, terms: &[impl AsRef<str>]) -> Result<Test> {
        self.check_testable("a Wald test")?;
        let names = Vec::from_iter(self.names.iter().map(String::as_str));
        if let Some(term) = terms.iter().find(|term| !names.contains(&term.as_ref())) {
            return Err(unknown("term", term.as_ref(), &names));
        }
        let among =
            (0..names.len()).filter(|&k| terms.iter().any(|term| term.as_ref() == names[k]));
        Ok(Test::of_estimates(&self.coefficients, &self.covariance, &Vec::from_iter(among)))
    }
}

/// The likelihood-ratio test of the `small` model within the `large` one.
pub fn lr_test(
    small: &[(Statistics, Fit)],
    large: &[(Statistics, Fit)],
    control: &Control,
) -> Result<Test> {
    if let Some(difference) = likelihood_difference(small, large) {
        refuse!("the fits are not of the same likelihood: they differ in {difference}");
    }
    let (mut gain, mut df) = (0.0, 0.0);
    for (one, other) in small.iter().zip(large) {
        [one, other].iter().try_for_each(|(statistics, fit)| fit.check(statistics))?;
        let (small, large) = (&one.1, &other.1);
        [small, large].iter().try_for_each(|fit| fit.check_testable("a likelihood-ratio test"))?;
        if small.clusters.or(large.clusters).is_some() {
            refuse!(
                "a likelihood-ratio test takes the rows as independent; with cluster=, use wald_test"
            );
        }
        if !(small.smooths.is_empty() && large.smooths.is_empty()) {
            refuse!(
                "a likelihood-ratio test does not hold for smooth terms; compare AIC, or read their tests in the table"
            );
        }
        check_nested(one, other, control)?;
        gain += large.log_likelihood - small.log_likelihood;
        df += large.parameters() - small.parameters();
    }
    if df < 1.0 || gain < -1e-6 {
        refuse!(
            "the models are not nested: the second must have more parameters, and fit at least as well"
        );
    }
    Ok(Test::new(2.0 * gain.max(0.0), df as usize))
}

/// The result of [`test_constant_effects`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Constancy {
    /// For each statistic that differs between the rows of a risk set.
    pub terms: Vec<(String, Test)>,
    /// For all of those together.
    pub global: Test,
}

/// The score test of Grambsch and Therneau (1994): whether effects change with the rank of time.
///
/// It compares the rows of each risk set, as a Cox model does, so a drifting baseline is no cause.
pub fn test_constant_effects(
    statistics: &Statistics,
    fit: &Fit,
    control: &Control,
) -> Result<Constancy> {
    fit.check_testable("the test of constant effects")?;
    if !fit.smooths.is_empty() {
        refuse!("the test of constant effects does not apply to a fit with smooth terms");
    }
    if fit.details.is_some() || fit.clusters.is_some() {
        refuse!(
            "the test of constant effects takes the rows as independent, so it needs a fit without fixed=, random= and cluster="
        );
    }
    let (statistics, beta) = &fit.predictor(statistics, control)?;
    let beta = &statistics.padded(beta);
    let (observed, count) = (statistics.observed(), beta.len());
    // The score and the information of the coefficients, and then of their slopes in time.
    let empty = || (Array1::<f64>::zeros(2 * count), Array2::<f64>::zeros((2 * count, 2 * count)));
    let parts = control.install(|| {
        fold_steps(statistics, beta, control, empty, |(score, information), step, moments| {
            let events = observed.events(step);
            if events.is_empty() {
                return;
            }
            let all = events_of_run(statistics, step);
            let time = (events.start + events.end - 2 * all.start) as f64 / all.len() as f64 - 1.0;
            let expected = &aview1(observed.reference(step)) + &aview1(&moments.mean);
            let residual = observed
                .at(step)
                .fold(Array1::zeros(count), |sum, event| sum + (&aview1(event) - &expected));
            let own = packed::unpack(&moments.covariance, count) * events.len() as f64;
            for (row, column) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let block =
                    s![row * count..(row + 1) * count, column * count..(column + 1) * count];
                information.slice_mut(block).scaled_add(time.powi((row + column) as i32), &own);
            }
            score.slice_mut(s![..count]).scaled_add(1.0, &residual);
            score.slice_mut(s![count..]).scaled_add(time, &residual);
        })
    })?;
    let (score, information) =
        parts.into_iter().fold(empty(), |sum, own| (sum.0 + own.0, sum.1 + own.1));
    let varies =
        |&k: &usize| information[[k, k]] > 0.0 && statistics.cancelling_baseline() != Some(k);
    let kept = Vec::from_iter((0..statistics.own_columns()).filter(varies));
    let slopes = Vec::from_iter(kept.iter().map(|k| k + count));
    let block = |rows: &[usize], columns: &[usize]| {
        information.select(Axis(0), rows).select(Axis(1), columns)
    };
    let Some(inverse) = linalg::inverse(&block(&kept, &kept)) else {
        refuse!(
            "the statistics are collinear within the risk sets, so their effects cannot be tested apart"
        )
    };
    let gain = block(&slopes, &kept).dot(&inverse);
    let efficient = score.select(Axis(0), &slopes) - gain.dot(&score.select(Axis(0), &kept));
    let variance = block(&slopes, &slopes) - gain.dot(&block(&kept, &slopes));
    let term = |(at, &k): (usize, &usize)| {
        (fit.names[k].clone(), Test::of_estimates(&efficient, &variance, &[at]))
    };
    let global = Test::of_estimates(&efficient, &variance, &Vec::from_iter(0..kept.len()));
    Ok(Constancy { terms: kept.iter().enumerate().map(term).collect(), global })
}

/// The scored events of a step's sequence, or else all.
pub(crate) fn events_of_run(statistics: &Statistics, step: usize) -> std::ops::Range<usize> {
    let observed = statistics.observed();
    let Some(own) = statistics.history().sequence_at(observed.points[step]) else {
        return 0..observed.values.nrows();
    };
    let bounds = [0, own.time_points()].map(|point| own.member().first_point + point);
    let [first, end] = bounds.map(|bound| observed.points.partition_point(|&point| point < bound));
    observed.events(first).start..observed.events(end - 1).end
}
