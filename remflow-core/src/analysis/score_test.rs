//! Which terms a model lacks, from one pass and without a refit.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};

use crate::design::{ColumnInfo, ColumnKind, Part};
use crate::estimate::Fit;
use crate::likelihood::{Likelihood, LikelihoodOptions};
use crate::math::{Test, linalg};
use crate::statistics::Statistics;
use crate::support::{Control, Result, refuse};

/// A candidate of whose information the model leaves less than this share is in it already.
const LEAST_NEW: f64 = 1e-9;

/// Rao's score test of adding each term of `candidates` to a fit. The strongest come first, and a
/// term that the model spans already has a test of NaN.
pub fn score_test(
    statistics: &Statistics,
    fit: &Fit,
    candidates: &Statistics,
    control: &Control,
) -> Result<Vec<(String, Test)>> {
    fit.check(statistics)?;
    fit.check_testable("a score test")?;
    if fit.details.is_some()
        || fit.clusters.is_some()
        || !fit.half_lives.is_empty()
        || statistics.guided().is_some()
    {
        refuse!(
            "a score test needs a fit without actor effects, cluster, a guided sample and estimated half-lives"
        );
    }
    if candidates.own_columns() < candidates.names().len() {
        refuse!("an offset has no coefficient to test");
    }
    let known = fit.names.len();
    let is_new = |&l: &usize| {
        candidates.columns()[l].kind == ColumnKind::Statistic
            && (0..known).all(|k| statistics.is_defined_like(k, candidates, l) != Some(true))
    };
    let added = Vec::from_iter((0..candidates.names().len()).filter(is_new));
    if added.is_empty() {
        refuse!("the model has all the candidates already");
    }
    let picks = (0..statistics.names().len()).map(|k| (0, k)).chain(added.iter().map(|&l| (1, l)));
    let both = Statistics::pick(
        &[statistics.clone(), candidates.clone()],
        &Vec::from_iter(picks),
        control,
    )?;
    let mut beta = fit.coefficients.to_vec();
    statistics.instant_ends().into_iter().for_each(|it| beta[it.column] -= it.gain);
    beta.resize(known + added.len(), 0.0);
    let options =
        LikelihoodOptions { ties: fit.ties.unwrap_or_default(), ..LikelihoodOptions::default() };
    let there =
        Likelihood::new(&both.split_for(&beta, control)?, &options, control)?.at(&beta, control)?;

    // The fit's covariance has the penalties of its smooth terms in it.
    let old = Vec::from_iter(0..known);
    let block = |rows: &[usize], columns: &[usize]| {
        there.information.select(Axis(0), rows).select(Axis(1), columns)
    };
    // Candidates that need a sample of sets bring another likelihood, near whose maximum the fit is.
    let (covariance, gradient) = match statistics.part() == Part::Set && !both.sums_like(statistics)
    {
        true if statistics.has_smooths() => {
            refuse!("with smooth terms, these candidates need a fit with sampling=True")
        }
        true => (linalg::inverse(&block(&old, &old)), there.gradient.select(Axis(0), &old)),
        false => (Some(fit.covariance.clone()), fit.gradient.clone()),
    };
    let Some(covariance) = covariance else {
        refuse!("the sample says too little; raise samp_num")
    };
    let of_term = |own: Vec<usize>| {
        let columns = Vec::from_iter(own.iter().map(|at| known + at));
        let gain = block(&columns, &old).dot(&covariance);
        let score = there.gradient.select(Axis(0), &columns) - gain.dot(&gradient);
        let whole = block(&columns, &columns);
        let variance = &whole - gain.dot(&block(&old, &columns));
        let names = own.iter().map(|&at| &candidates.columns()[added[at]]);
        (name_of(&Vec::from_iter(names)), test(&score, &variance, &whole.diag().sqrt()))
    };
    let mut terms: Vec<Vec<usize>> = Vec::new();
    for (at, &l) in added.iter().enumerate() {
        match terms.iter_mut().find(|own| {
            is_of_one_term(&candidates.columns()[added[own[0]]], &candidates.columns()[l])
        }) {
            Some(own) => own.push(at),
            None => terms.push(vec![at]),
        }
    }
    // Among p-values that underflow, the excess over the degrees of freedom decides.
    let weakness = |test: &Test| (test.p_value.min(2.0), test.df as f64 - test.statistic.max(0.0));
    Ok(terms
        .into_iter()
        .map(of_term)
        .sorted_by(|a, b| weakness(&a.1).partial_cmp(&weakness(&b.1)).expect("none is NaN"))
        .collect())
}

/// Whether they differ only in their type, level, bin or knot.
fn is_of_one_term(one: &ColumnInfo, other: &ColumnInfo) -> bool {
    let bare = |column: &ColumnInfo| {
        let mut factors = column.factors.clone()?;
        factors.iter_mut().for_each(|it| it.variant.clear());
        Some((factors, column.process))
    };
    bare(one).is_some() && bare(one) == bare(other)
}

/// What the names of a term's columns have in common.
fn name_of(columns: &[&ColumnInfo]) -> String {
    let first = columns[0];
    let suffixes = first
        .factors
        .iter()
        .flatten()
        .map(|it| &it.variant)
        .filter(|it| columns.len() > 1 && !it.is_empty());
    suffixes.fold(first.name.clone(), |name, suffix| name.replacen(suffix, "", 1))
}

/// It has a degree of freedom for each direction that is new, in units of `scales`.
fn test(score: &Array1<f64>, variance: &Array2<f64>, scales: &Array1<f64>) -> Test {
    let scales = scales.mapv(|it| if it > 0.0 { it.recip() } else { 0.0 });
    let Some((values, vectors)) =
        linalg::eigen(&(variance * &scales * scales.view().insert_axis(Axis(1))))
    else {
        return Test::new(f64::NAN, 0);
    };
    let new = Vec::from_iter(
        vectors.t().dot(&(score * &scales)).into_iter().zip(values).filter(|it| it.1 > LEAST_NEW),
    );
    let statistic =
        new.iter().map(|(score, variance)| score * score / variance).reduce(|a, b| a + b);
    Test::new(statistic.unwrap_or(f64::NAN), new.len())
}
