//! How each coefficient changes over time, from the Schoenfeld residuals.
//!
//! β(t) is one Newton step from the estimate on the likelihood that a kernel weights around t. The
//! step takes the whole information there, so an effect that changes does not move the others.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, Axis, aview1};

use super::inference::events_of_run;
use crate::math::{linalg, packed};
use crate::statistics::Statistics;
use crate::sums::fold_steps;
use crate::support::{Control, Result, limits, refuse};

const BINS: usize = 100;

/// The kernel's standard deviation: this share of the events, and at least two bins.
const BANDWIDTH: f64 = 0.05;

/// A direction in which the statistics vary by less than this, as correlations go, is left out.
const SINGULAR: f64 = 1e-11;

/// The result of [`effects_over_time`]. Each matrix has a column for each statistic.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct EffectsOverTime {
    /// For each time, the share of the scored events that come before; of its own sequence's, if
    /// there are several.
    pub shares: Array1<f64>,
    /// β at each time. It is NaN for a baseline, and before and after a statistic varies.
    pub estimates: Array2<f64>,
    /// Its standard errors.
    pub errors: Array2<f64>,
    /// For each event, its share.
    pub event_shares: Array1<f64>,
    /// For each event, its residuals times the inverse of the mean information around it.
    pub scaled_residuals: Array2<f64>,
    /// For each event, 1 over the diagonal of that inverse. Both are 0 where β is NaN.
    pub weights: Array2<f64>,
}

/// The sums over some events.
#[derive(Clone)]
struct LocalSums {
    events: f64,
    score: Array1<f64>,
    information: Array2<f64>,
}

impl LocalSums {
    fn zeros(count: usize) -> Self {
        Self {
            events: 0.0,
            score: Array1::zeros(count),
            information: Array2::zeros((count, count)),
        }
    }

    fn add(&mut self, weight: f64, other: &Self) {
        self.events += weight * other.events;
        self.score.scaled_add(weight, &other.score);
        self.information.scaled_add(weight, &other.information);
    }

    fn around(bins: &[Self], weight: impl Fn(usize) -> f64) -> Self {
        let mut sums = Self::zeros(bins[0].score.len());
        bins.iter().enumerate().for_each(|(bin, own)| sums.add(weight(bin), own));
        sums
    }
}

/// The share and the residuals of each event.
type Residuals = Vec<(f64, Array1<f64>)>;

fn bin_of(share: f64, bins: usize) -> usize {
    ((share * bins as f64) as usize).min(bins - 1)
}

/// Estimates each coefficient as a smooth function of the rank of time.
///
/// It compares the rows of each risk set, as a Cox model does, so a drifting baseline is no cause.
pub fn effects_over_time(
    statistics: &Statistics,
    coefficients: &[f64],
    control: &Control,
) -> Result<EffectsOverTime> {
    statistics.check_coefficients(coefficients)?;
    let (bins, residuals) = binned(statistics, &statistics.padded(coefficients), control)?;
    let (count, events) = (statistics.own_columns(), residuals.len());
    let spans = Vec::from_iter((0..count).map(|k| {
        let varies = |own: &LocalSums| own.information[[k, k]] > 0.0;
        let span = bins.iter().position(varies).zip(bins.iter().rposition(varies));
        span.filter(|_| statistics.cancelling_baseline() != Some(k))
    }));
    let mut found = EffectsOverTime {
        shares: (0..bins.len()).map(|bin| (bin as f64 + 0.5) / bins.len() as f64).collect(),
        estimates: Array2::from_elem((bins.len(), count), f64::NAN),
        errors: Array2::from_elem((bins.len(), count), f64::NAN),
        event_shares: residuals.iter().map(|it| it.0).collect(),
        scaled_residuals: Array2::zeros((events, count)),
        weights: Array2::zeros((events, count)),
    };
    let mut members = vec![Vec::new(); bins.len()];
    (0..events).for_each(|event| members[bin_of(residuals[event].0, bins.len())].push(event));
    let width = (BANDWIDTH * bins.len() as f64).max(2.0);
    for (bin, members) in members.iter().enumerate() {
        control.check()?;
        let kernel = |other: usize| (-((other as f64 - bin as f64) / width).powi(2) / 2.0).exp();
        let local = LocalSums::around(&bins, kernel);
        let varying = Vec::from_iter((0..count).filter(|&k| spans[k].is_some()));
        let inverse = pseudo_inverse(&local.information, &varying);
        let noise = LocalSums::around(&bins, |other| kernel(other).powi(2)).information;
        let (step, variances) =
            (inverse.dot(&local.score), (inverse.dot(&noise) * &inverse).sum_axis(Axis(1)));
        let is_shown = |&k: &usize| {
            spans[k].is_some_and(|(first, last)| (first..=last).contains(&bin))
                && inverse[[k, k]] > 0.0
                && !statistics.baselines().contains(&k)
        };
        for k in (0..count).filter(is_shown) {
            found.estimates[[bin, k]] = coefficients[k] + step[k];
            found.errors[[bin, k]] = variances[k].max(0.0).sqrt();
            for &event in members {
                found.scaled_residuals[[event, k]] =
                    local.events * inverse.row(k).dot(&residuals[event].1);
                found.weights[[event, k]] = (local.events * inverse[[k, k]]).recip();
            }
        }
    }
    Ok(found)
}

fn binned(
    statistics: &Statistics,
    beta: &[f64],
    control: &Control,
) -> Result<(Vec<LocalSums>, Residuals)> {
    let (observed, count) = (statistics.observed(), beta.len());
    let bins = observed.values.nrows().clamp(1, BINS);
    let floats = 3 * bins * count * count + 4 * observed.values.len();
    limits::check_memory_or(
        "following the effects over time",
        8.0 * floats as f64,
        "use fewer statistics",
    )?;
    let empty = || (BTreeMap::<usize, LocalSums>::new(), Residuals::new());
    let parts = control.install(|| {
        fold_steps(statistics, beta, control, empty, |(sums, residuals), step, moments| {
            let events = observed.events(step);
            if events.is_empty() {
                return;
            }
            let all = events_of_run(statistics, step);
            let share = (events.start + events.end - 2 * all.start) as f64 / (2 * all.len()) as f64;
            let own = sums.entry(bin_of(share, bins)).or_insert_with(|| LocalSums::zeros(count));
            own.events += events.len() as f64;
            own.information
                .scaled_add(events.len() as f64, &packed::unpack(&moments.covariance, count));
            for event in observed.at(step) {
                let residual =
                    &aview1(event) - &aview1(observed.reference(step)) - aview1(&moments.mean);
                own.score += &residual;
                residuals.push((share, residual));
            }
        })
    })?;
    let (mut all, mut residuals) = (vec![LocalSums::zeros(count); bins], Vec::new());
    for (sums, own) in parts {
        sums.iter().for_each(|(&bin, own)| all[bin].add(1.0, own));
        residuals.extend(own);
    }
    if all.iter().any(|own| own.information.iter().any(|it| !it.is_finite())) {
        refuse!("the rates at these coefficients are beyond the range of a float");
    }
    Ok((all, residuals))
}

/// That of the block `among`, with 0 elsewhere. It is taken of the correlations, so scales do not matter.
fn pseudo_inverse(matrix: &Array2<f64>, among: &[usize]) -> Array2<f64> {
    let among = Vec::from_iter(among.iter().copied().filter(|&k| matrix[[k, k]] > 0.0));
    let block = matrix.select(Axis(0), &among).select(Axis(1), &among);
    let deviations = block.diag().sqrt();
    let scaled = |block: &Array2<f64>| block / &deviations / deviations.view().insert_axis(Axis(1));
    let mut whole = Array2::zeros(matrix.dim());
    if let Some((values, vectors)) = linalg::eigen(&scaled(&block)) {
        let inverses = values.mapv(|value| if value > SINGULAR { value.recip() } else { 0.0 });
        for ((row, column), &value) in
            scaled(&(&vectors * &inverses).dot(&vectors.t())).indexed_iter()
        {
            whole[[among[row], among[column]]] = value;
        }
    }
    whole
}
