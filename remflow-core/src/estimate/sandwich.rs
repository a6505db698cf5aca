//! Standard errors that allow for dependence within clusters of rows.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};
use serde::{Deserialize, Serialize};

use super::problem::Problem;
use super::summary::Fit;
use crate::design::{Group, RowKind, Units};
use crate::math::derivatives::Derivatives;
use crate::math::linalg;
use crate::statistics::{Part, Statistics};
use crate::sums::{ExposureIntervals, Labelling, StepWeights, map_steps};
use crate::support::error::{Result, Warning, counted, refuse};
use crate::support::limits;
use crate::support::option_enum::option_enum;

/// With fewer clusters, the sandwich tends to be too small.
const FEW: usize = 30;

/// Totals that differ by more than this are not summed over runs of steps, which would cost digits.
const WIDE_TOTALS: f64 = 1e5;

option_enum! {
    /// Which rows may depend on each other.
    pub enum Cluster for "cluster" {
        /// Those of one time point.
        Time = "time",
        /// Those of one sender, at all times.
        Sender = "sender",
        /// Those of one receiver.
        Receiver = "receiver",
        /// Those of one pair, whatever the type.
        Dyad = "dyad",
        /// Those of one of several independent histories.
        Sequence = "sequence",
        /// Those that share the sender or the receiver (Cameron, Gelbach and Miller 2011).
        TwoWay = "sender and receiver",
    }
}

/// The clusters behind a fit's covariance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clusters {
    /// What they are.
    pub kind: Cluster,
    /// How many; of two-way clusters, on the side that has fewer.
    pub count: usize,
}

impl Cluster {
    pub(super) fn check(self, statistics: &Statistics) -> Result<()> {
        let history = statistics.history();
        let has_undirected_ends = matches!(
            statistics.runs()[0].0.columns().map(|it| &it.risk_sets.row_kind),
            Some(RowKind::Durations(durations)) if durations.has_ends() && !history.ending().riskset.is_directed()
        );
        let reason = match self {
            Self::Sequence if history.sequences().is_empty() => "remify was given no sequence=",
            Self::Sender | Self::Receiver | Self::TwoWay if !history.is_directed() => {
                "an undirected model has no such role; use 'dyad'"
            }
            Self::Sender | Self::Receiver | Self::TwoWay if has_undirected_ends => {
                "the ends are undirected; use 'dyad' or dur_directed_end=True"
            }
            Self::Receiver | Self::Dyad if statistics.part() == Part::Sender => {
                "the rows of the sender model are senders; use 'sender' or 'time'"
            }
            _ => return Ok(()),
        };
        refuse!("cluster='{self}' does not apply: {reason}")
    }

    /// Replaces the covariance of the `fit` at the centred coefficients `beta`.
    pub(super) fn apply(
        self,
        fit: &mut Fit,
        problem: &Problem,
        beta: &[f64],
        inverse: &Array2<f64>,
    ) -> Result<()> {
        problem.control.begin("clusters", 0);
        let ways: &[(Self, f64)] = match self {
            // The rows of a sender model have no receiver.
            Self::TwoWay if problem.statistics().part() == Part::Sender => {
                return Self::Sender.apply(fit, problem, beta, inverse);
            }
            // Rows that share both are in both sums.
            Self::TwoWay => &[(Self::Sender, 1.0), (Self::Receiver, 1.0), (Self::Dyad, -1.0)],
            _ => &[(self, 1.0)],
        };
        let (mut covariance, mut count) = (Array2::zeros(inverse.dim()), usize::MAX);
        for &(way, sign) in ways {
            let moves = way.scores(problem, beta)?.dot(inverse);
            covariance.scaled_add(sign, &moves.t().dot(&moves));
            count = count.min(moves.nrows());
        }
        let found = format!("cluster='{self}' gives {}", counted(count, "cluster"));
        if count <= beta.len() {
            refuse!("{found}, but the errors of {} coefficients need more than that", beta.len());
        }
        fit.warnings.extend((count < FEW).then(|| {
            Warning::input(format!(
                "{found}; with fewer than {FEW}, the standard errors tend to be too small"
            ))
        }));
        if self == Self::TwoWay && linalg::cholesky(&covariance).is_none() {
            fit.warnings.push(Warning::input(
                "the two-way covariance is not positive definite, so standard errors or joint tests may be missing; cluster by one side".into(),
            ));
        }
        fit.covariance = problem.centring.covariance(covariance);
        fit.clusters = Some(Clusters { kind: self, count });
        Ok(())
    }

    /// Clusters by statistics.
    fn scores(self, problem: &Problem, beta: &[f64]) -> Result<Array2<f64>> {
        let (statistics, is_choice) =
            (problem.statistics(), problem.statistics().part() == Part::Receiver);
        let group = match self {
            Self::Time => return of_steps(problem, beta, &statistics.observed().points),
            Self::Sequence => {
                let sequence = |&point: &usize| {
                    statistics.history().sequence_at(point).map_or(0, |it| it.member().index)
                };
                return of_steps(
                    problem,
                    beta,
                    &Vec::from_iter(statistics.observed().points.iter().map(sequence)),
                );
            }
            Self::Sender if is_choice => return of_steps(problem, beta, &choosers(statistics)?),
            _ if is_choice || statistics.part() == Part::Sender => "actor".to_owned(),
            _ => self.to_string(),
        };
        let outer = (is_choice && self == Self::Dyad).then(|| choosers(statistics)).transpose()?;
        of_levels(problem, beta, &group.parse()?, outer.as_deref())
    }
}

/// The sender of each choice.
fn choosers(statistics: &Statistics) -> Result<Vec<usize>> {
    let mut choosers = Vec::new();
    for (own, _) in statistics.runs() {
        let Some(columns) = own.columns() else {
            refuse!("the senders of these matrices are unknown; use cluster='time' or 'receiver'")
        };
        let before = statistics.pool().map_or(0, |_| own.history().member().first_actor);
        choosers.extend(
            (0..own.time_points()).map(|step| (before + columns.risk_sets.chooser(step)) as usize),
        );
    }
    Ok(choosers)
}

/// For clusters that are made of whole steps.
fn of_steps(problem: &Problem, beta: &[f64], labels: &[usize]) -> Result<Array2<f64>> {
    let scoring = &problem.task.scoring;
    let by_step = map_steps(problem.statistics(), beta, problem.control, |step, moments| {
        let mut own = Derivatives::zeros(beta.len());
        scoring.add(step, beta, moments, &mut Vec::new(), &mut own);
        own.gradient
    })?;
    let distinct = Vec::from_iter(labels.iter().sorted_unstable().dedup());
    let mut scores = Array2::zeros((distinct.len(), beta.len()));
    for (label, score) in labels.iter().zip(&by_step) {
        scores.row_mut(distinct.partition_point(|&it| it < label)).scaled_add(1.0, &aview1(score));
    }
    Ok(scores)
}

/// For the levels of a group, and with `outer` for each of them within each label of a step.
fn of_levels(
    problem: &Problem,
    beta: &[f64],
    group: &Group,
    outer: Option<&[usize]>,
) -> Result<Array2<f64>> {
    let (statistics, control, count) = (problem.statistics(), problem.control, beta.len());
    let (observed, units) = (statistics.observed(), Units::of(statistics)?);
    let (levels, _) = group.levels(&units);
    let (of_events, inner) = (units.of_events(), levels.len());
    let of_events =
        Vec::from_iter(of_events.into_iter().map(|unit| levels.of_units[unit] as usize));
    let origin = match statistics.is_ordinal() {
        true => observed.values.sum_axis(Axis(0)) / observed.values.nrows() as f64,
        false => Array1::from(problem.task.scoring.centre().to_vec()),
    };
    // For each step: what a rate is multiplied by to give μ, and what x is measured from.
    let by_step = map_steps(statistics, beta, control, |step, moments| {
        let events = observed.rows(step).len() as f64;
        let reference = &aview1(observed.reference(step)) - &origin;
        match statistics.is_ordinal() {
            true if events > 0.0 => {
                let log_total = reference.dot(&aview1(beta)) + moments.log_total;
                (events * (-log_total).exp(), reference + aview1(&moments.mean))
            }
            true => (0.0, Array1::zeros(count)),
            false => (observed.waiting_times[step], Array1::zeros(count)),
        }
    })?;
    let (low, high) = by_step
        .iter()
        .map(|it| it.0)
        .filter(|&it| it > 0.0)
        .minmax()
        .into_option()
        .unwrap_or((1.0, 1.0));
    let is_by_step = statistics.is_ordinal() && high > WIDE_TOTALS * low;
    let intervals = ExposureIntervals::new(
        statistics,
        Some(Labelling { units, labels: levels.of_units }),
        is_by_step,
        control,
    )?;
    let clusters = inner * outer.map_or(1, |_| statistics.history().actors().len());
    limits::check_memory(
        "the scores of the clusters",
        8.0 * (intervals.tables() + 1.0) * (clusters * (count + 1)) as f64,
    )?;
    let first = |step: usize| outer.map_or(0, |labels| labels[step] * inner);
    let clock = StepWeights::new(by_step.iter().map(|it| it.0));
    let means = Vec::from_iter(
        (0..count).map(|k| StepWeights::new(by_step.iter().map(|it| it.0 * it.1[k]))),
    );
    // The last column counts a cluster's intervals, since one that is never at risk is none.
    let (origin_values, width) = (origin.to_vec(), count + 1);
    let mut sums = intervals.sum(
        || vec![0.0; clusters * width],
        control,
        |sums, batch| {
            let mut rates = batch.predictors(&origin_values, beta, 0.0);
            batch.exponentiate(&mut rates);
            for (interval, level) in
                batch.labels().enumerate().filter(|&(interval, _)| batch.weights()[interval] > 0.0)
            {
                let (steps, own) =
                    (&batch.steps[interval], &mut sums[(first(batch.step()) + level) * width..]);
                for k in 0..count {
                    own[k] -= rates[interval]
                        * (clock.during(steps) * (batch.column(k)[interval] - origin[k])
                            - means[k].during(steps));
                }
                own[count] += 1.0;
            }
        },
    )?;
    for (step, (_, mean)) in by_step.iter().enumerate() {
        for (event, values) in observed.events(step).zip(observed.at(step)) {
            let own = &mut sums[(first(step) + of_events[event]) * width..];
            (0..count).for_each(|k| own[k] += values[k] - origin[k] - mean[k]);
        }
    }
    if sums.iter().any(|sum| !sum.is_finite()) {
        refuse!(
            "the rates are beyond the range of a float; use a transform for counts, or cluster='time'"
        );
    }
    let sums = ArrayView2::from_shape((clusters, width), &sums).expect("each cluster has its sums");
    let at_risk = Vec::from_iter(sums.column(count).iter().positions(|&intervals| intervals > 0.0));
    Ok(sums.slice(ndarray::s![.., ..count]).select(Axis(0), &at_risk))
}
