//! Cross-validation of the elastic net.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::elastic_net::{LambdaRule, PATH_TOLERANCE};
use super::path::Scales;
use super::spread::Spread;
use crate::design::Design;
use crate::estimate::problem::Problem;
use crate::likelihood::backend::Task;
use crate::likelihood::{Likelihood, LikelihoodOptions, Running};
use crate::math::newton::{Maximum, Stop};
use crate::math::{Derivatives, Objective, packed};
use crate::sums::ExposureIntervals;
use crate::support::{Control, Result, limits, map_jobs, random_stream, refuse};

const FEWEST: usize = 3;

/// How the data are split for cross-validation.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Folds {
    /// Whole time points are dealt at random into this many folds.
    Random(usize),
    /// A label for each step, or for each row of each step. Folds that split a step need exact
    /// time, and every pass then visits every row on the CPU.
    Given(Vec<i64>),
}

/// The loss of held-out folds along a [`Path`](super::path::Path): their deviance per row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CrossValidation {
    /// The number of folds.
    pub folds: usize,
    /// The mean over the folds.
    #[serde(with = "crate::support::floats")]
    pub loss: Array1<f64>,
    /// Its standard error.
    #[serde(with = "crate::support::floats")]
    pub error: Array1<f64>,
    /// Where on the path the loss is least.
    pub least: usize,
    /// The first place at which it is within one standard error of that.
    pub within_one_error: usize,
}

impl CrossValidation {
    pub(super) fn position(&self, rule: LambdaRule) -> usize {
        if rule == LambdaRule::Least { self.least } else { self.within_one_error }
    }
}

/// The fold of each step or of each row.
pub(super) struct Assignment {
    pub count: usize,
    folds: Vec<u32>,
    /// The first row of each step, if the folds are those of rows.
    first_rows: Option<Vec<usize>>,
}

impl Assignment {
    pub fn single(design: &Design) -> Self {
        Self { count: 1, folds: vec![0; design.steps()], first_rows: None }
    }

    pub fn of_steps(&self) -> Option<&[u32]> {
        self.first_rows.is_none().then_some(&self.folds)
    }

    pub fn of_row(&self, step: usize, row: usize) -> usize {
        self.folds[self.first_rows.as_ref().map_or(step, |first| first[step] + row)] as usize
    }
}

impl Folds {
    pub(super) fn assign(&self, design: &Design, seed: u64) -> Result<Assignment> {
        let assignment = match self {
            Self::Random(count) => deal(design, *count, seed)?,
            Self::Given(labels) => read(design, labels)?,
        };
        if assignment.count < FEWEST {
            refuse!(
                "foldid has {} folds; cross-validation needs at least {FEWEST}",
                assignment.count
            );
        }
        limits::check("the number of folds", assignment.count, limits::FOLDS)?;
        Ok(assignment)
    }
}

fn deal(design: &Design, count: usize, seed: u64) -> Result<Assignment> {
    let bounds = design.point_bounds();
    let points = bounds.len() - 1;
    if !(FEWEST..=points).contains(&count) {
        refuse!(
            "nfolds is {count}; it must be from {FEWEST} to the number of time points, {points}"
        );
    }
    let mut dealt = Vec::from_iter((0..points).map(|point| (point % count) as u32));
    dealt.shuffle(&mut random_stream(seed, 0));
    Ok(Assignment { count, folds: spread_over_steps(&bounds, &dealt), first_rows: None })
}

fn spread_over_steps(bounds: &[usize], of_points: &[u32]) -> Vec<u32> {
    let steps = |(own, &fold): (&[usize], &u32)| std::iter::repeat_n(fold, own[1] - own[0]);
    bounds.windows(2).zip(of_points).flat_map(steps).collect()
}

fn read(design: &Design, labels: &[i64]) -> Result<Assignment> {
    let distinct = Vec::from_iter(labels.iter().copied().unique().sorted_unstable());
    let folds =
        Vec::from_iter(labels.iter().map(|label| distinct.partition_point(|it| it < label) as u32));
    let (steps, bounds, mut first_rows) = (design.steps(), design.point_bounds(), vec![0]);
    (0..steps).for_each(|step| first_rows.push(first_rows[step] + design.rows_at(step) as usize));
    let of_steps = |folds| Ok(Assignment { count: distinct.len(), folds, first_rows: None });
    match folds.len() {
        length if length == steps => return of_steps(folds),
        length if length == bounds.len() - 1 => {
            return of_steps(spread_over_steps(&bounds, &folds));
        }
        length if length == first_rows[steps] => {}
        length => refuse!(
            "foldid has {length} values; give one for each of {} time points or of {} rows",
            bounds.len() - 1,
            first_rows[steps]
        ),
    }
    let by_step = || first_rows.windows(2).map(|own| &folds[own[0]..own[1]]);
    if by_step().all(|own| own.iter().all_equal()) {
        return of_steps(by_step().map(|own| own.first().copied().unwrap_or(0)).collect());
    }
    if design.is_ordinal() {
        refuse!(
            "foldid splits a risk set, whose rows an ordinal likelihood compares; give whole time points"
        );
    }
    Ok(Assignment { count: distinct.len(), folds, first_rows: Some(first_rows) })
}

pub(super) struct Validator<'a> {
    pub alpha: f64,
    pub folds: &'a Assignment,
    pub spreads: &'a [Spread],
    pub is_penalised: &'a [bool],
}

impl Validator<'_> {
    /// Each fold follows the path from `start`. Fits that do not converge add to `misses`.
    pub fn run(
        &self,
        problem: &mut Problem,
        start: &[f64],
        lambdas: &Array1<f64>,
        misses: &mut usize,
    ) -> Result<CrossValidation> {
        let Problem { task, options, control, ranges, constant, .. } = &*problem;
        let (count, quiet, design) = (self.folds.count, &control.quiet(), &task.scoring.design);
        let spans = self
            .folds
            .first_rows
            .as_ref()
            .map(|_| ExposureIntervals::by_step(design, control))
            .transpose()?;
        let (saturated, events) = self.saturated(design);
        if events.iter().filter(|&&events| events > 0).count() < 2
            || self.spreads.iter().any(|it| it.rows == 0.0)
        {
            refuse!(
                "each fold needs rows, and at least two of them events; change foldid or nfolds"
            );
        }
        control.begin("cross-validation", count * lambdas.len());
        let found = map_jobs(count, problem.likelihood.most_at_once(), |fold| {
            let [training, held_out] = [false, true].map(|is_held_out| {
                let is_in = move |own: usize| (own == fold) == is_held_out;
                self.likelihood(is_in, task, spans.as_ref(), &options.likelihood, quiet)
            });
            let (mut training, mut held_out) = (training?, held_out?);
            let others =
                self.spreads.iter().enumerate().filter(|(own, _)| *own != fold).map(|(_, it)| it);
            let spread = Spread::pooled(others, start.len());
            // A statistic that varies only in this fold has no scale in the others.
            let is_flat =
                |k: &usize| spread.deviation(*k) == 0.0 && !design.baselines().contains(k);
            let constant =
                Vec::from_iter((0..start.len()).filter(|k| constant.contains(k) || is_flat(k)));
            let scales = Scales::new(self.alpha, &spread, self.is_penalised, &constant);
            let (beta, derivatives) = (start.to_vec(), training.evaluate(start)?);
            let mut point = Maximum {
                beta,
                derivatives,
                stop: Stop::Converged,
                iterations: 0,
                diverging: Vec::new(),
            };
            let (mut losses, mut misses, mut scored) = (Vec::new(), 0, None);
            for &lambda in lambdas {
                let (penalty, limit) = (scales.penalty(lambda), options.max_iterations);
                let stop =
                    penalty.maximise(&mut *training, &mut point, ranges, PATH_TOLERANCE, limit)?;
                misses += usize::from(stop != Stop::Converged);
                let value = match scored {
                    Some((iterations, value)) if iterations == point.iterations => value,
                    _ => held_out.evaluate(&point.beta)?.value,
                };
                scored = Some((point.iterations, value));
                losses.push(2.0 * (saturated[fold] - value) / self.spreads[fold].rows);
                control.advance(1);
            }
            Ok((losses, misses))
        })?;
        *misses += found.iter().map(|(_, misses)| misses).sum::<usize>();
        let losses = Array2::from_shape_fn((count, lambdas.len()), |(fold, at)| found[fold].0[at]);
        let loss = losses.sum_axis(Axis(0)) / count as f64;
        let error = losses.std_axis(Axis(0), 1.0) / (count as f64).sqrt();
        let least = loss.iter().position_min_by(|a, b| a.total_cmp(b)).unwrap_or(0);
        let within_one_error =
            loss.iter().position(|&it| it <= loss[least] + error[least]).unwrap_or(least);
        Ok(CrossValidation { folds: count, loss, error, least, within_one_error })
    }

    /// The likelihood of the folds for which `is_in` holds.
    fn likelihood<'b>(
        &'b self,
        is_in: impl Fn(usize) -> bool + Sync + 'b,
        task: &'b Task,
        spans: Option<&'b ExposureIntervals>,
        options: &LikelihoodOptions,
        control: &'b Control,
    ) -> Result<Box<dyn Objective + 'b>> {
        let Some(spans) = spans else {
            let mut task = task.clone();
            task.scoring.included =
                Some(Arc::from_iter(self.folds.folds.iter().map(|&it| is_in(it as usize))));
            let mut likelihood = Likelihood::prepare(&task, options, control)?;
            return Ok(Box::new(move |beta: &[f64]| {
                Running(&mut likelihood, control).evaluate(beta)
            }));
        };
        let (design, centre) = (&task.scoring.design, task.scoring.centre());
        Ok(Box::new(move |beta: &[f64]| {
            let empty = || vec![0.0; packed::len(beta.len() + 1)];
            let sums = spans.sum(empty, control, |sums, batch| {
                let mut rates = spans.expected(batch, centre, beta);
                let fold = |row: usize| self.folds.of_row(batch.step(), batch.first_row + row);
                (0..batch.len).filter(|&row| !is_in(fold(row))).for_each(|row| rates[row] = 0.0);
                batch.add_moments(&rates, centre, sums);
            })?;
            let mut there = Derivatives::from_packed(&sums, beta.len(), Vec::new());
            there.value = -there.value;
            there.gradient.iter_mut().for_each(|score| *score = -*score);
            for step in 0..design.steps() {
                let events = design.observed().rows(step).iter().zip(design.observed().at(step));
                for (_, event) in
                    events.filter(|&(&row, _)| is_in(self.folds.of_row(step, row as usize)))
                {
                    let centred =
                        Vec::from_iter(event.iter().zip(centre).map(|(x, centre)| x - centre));
                    there.value += packed::dot(&centred, beta);
                    packed::add_scaled(&mut there.gradient, 1.0, &centred);
                }
            }
            Ok(there)
        }))
    }

    /// For each fold, the log-likelihood from which a deviance is measured, and its events.
    fn saturated(&self, design: &Design) -> (Vec<f64>, Vec<usize>) {
        let (mut values, mut events) = (vec![0.0; self.folds.count], vec![0; self.folds.count]);
        let observed = design.observed();
        for (step, &waiting_time) in observed.waiting_times.iter().enumerate() {
            for (count, &row) in observed.rows(step).iter().sorted_unstable().dedup_with_count() {
                let (fold, y) = (self.folds.of_row(step, row as usize), count as f64);
                events[fold] += count;
                // An event at a change of the clock has no time at risk. Any constant serves for it.
                if !design.is_ordinal() && waiting_time > 0.0 {
                    values[fold] += y * ((y / waiting_time).ln() - 1.0);
                }
            }
        }
        (values, events)
    }
}
