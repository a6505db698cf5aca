//! The probability of each class for a level, before its events are seen.

use ndarray::{Array2, Axis, s};

use crate::design::{Levels, Units};
use crate::estimate::multinomial::{Multinomial, Predictors, normalise};
use crate::statistics::Statistics;
use crate::sums::{ExposureIntervals, Labelling};
use crate::support::{Control, Result, listed, refuse};

/// Each round takes at most this many Newton steps, from where the last one ended.
const STEPS: usize = 3;

/// An empty class keeps this share, so that its log is finite.
const LEAST_SHARE: f64 = 1e-300;

pub(super) struct Gating {
    pub names: Vec<String>,
    /// Without any, all levels have the same probabilities.
    predictors: Option<Predictors>,
}

impl Gating {
    pub fn new(
        concomitant: Option<&Statistics>,
        levels: &Levels,
        control: &Control,
    ) -> Result<Self> {
        let mut names = vec!["(Intercept)".to_owned()];
        let Some(statistics) = concomitant else { return Ok(Self { names, predictors: None }) };
        let kept = Vec::from_iter(
            (0..statistics.names().len()).filter(|k| !statistics.baselines().contains(k)),
        );
        let [low, high] =
            bounds_by_level(statistics, levels, control)?.map(|it| it.select(Axis(1), &kept));
        let own = Vec::from_iter(kept.iter().map(|&k| statistics.names()[k].clone()));
        let varies = |k: &usize| {
            low.column(*k)
                .iter()
                .zip(high.column(*k))
                .any(|(low, high)| high - low > 1e-9 * high.abs())
        };
        let varying = Vec::from_iter((0..own.len()).filter(varies).map(|k| &own[k]));
        if !varying.is_empty() {
            refuse!(
                "concomitant has {}, which must have one value for each level at all times",
                listed(varying)
            );
        }
        // A level that is never at risk has no value, and no bearing on the fit.
        let values = low.mapv(|value| if value.is_finite() { value } else { 0.0 });
        let predictors = Some(Predictors::new(values, &own)?);
        names.extend(own);
        Ok(Self { names, predictors })
    }

    /// Levels by classes, or one row for all.
    pub fn log_priors(&self, gates: &Array2<f64>) -> Array2<f64> {
        let mut logs = self
            .predictors
            .as_ref()
            .map_or_else(|| gates.t().to_owned(), |it| it.values.dot(&gates.t()));
        for mut own in logs.outer_iter_mut() {
            own -= normalise(own.to_owned().view_mut());
        }
        logs
    }

    pub fn maximise(
        &self,
        gates: &Array2<f64>,
        posterior: &Array2<f64>,
        control: &Control,
    ) -> Result<Array2<f64>> {
        let Some(predictors) = &self.predictors else {
            let shares = posterior.sum_axis(Axis(0)) / posterior.nrows() as f64;
            return Ok(shares.mapv(|share| share.max(LEAST_SHARE).ln()).insert_axis(Axis(1)));
        };
        let start = Vec::from_iter(&gates.slice(s![1.., ..]) - &gates.row(0));
        let maximum =
            Multinomial { predictors, targets: posterior, control }.maximise(start, STEPS)?;
        let all = [vec![0.0; gates.ncols()], maximum.beta].concat();
        Ok(Array2::from_shape_vec(gates.dim(), all).expect("each class has all predictors"))
    }

    /// Predictors by classes, against the first class.
    pub fn coefficients(&self, gates: &Array2<f64>) -> Array2<f64> {
        let odds = (gates - &gates.row(0)).reversed_axes();
        self.predictors.as_ref().map_or(odds.clone(), |predictors| predictors.unscaling.dot(&odds))
    }
}

/// Levels by statistics: the least and the greatest value.
fn bounds_by_level(
    statistics: &Statistics,
    levels: &Levels,
    control: &Control,
) -> Result<[Array2<f64>; 2]> {
    let labelling = Labelling { units: Units::of(statistics)?, labels: levels.of_units.clone() };
    if labelling.units.len() != labelling.labels.len() {
        refuse!("concomitant must have the rows of the model's statistics");
    }
    let shape = (levels.len(), statistics.names().len());
    let empty = |_| [f64::INFINITY, f64::NEG_INFINITY].map(|bound| Array2::from_elem(shape, bound));
    let [mut low, mut high] = empty(0..0);
    ExposureIntervals::new(statistics, Some(labelling), false, control)?.fold(
        empty,
        control,
        |[low, high], batch| {
            for (interval, level) in
                batch.labels().enumerate().filter(|&(interval, _)| batch.weights()[interval] > 0.0)
            {
                for k in 0..shape.1 {
                    low[[level, k]] = low[[level, k]].min(batch.column(k)[interval]);
                    high[[level, k]] = high[[level, k]].max(batch.column(k)[interval]);
                }
            }
        },
        |[own_low, own_high]| {
            low.zip_mut_with(&own_low, |all, &own| *all = all.min(own));
            high.zip_mut_with(&own_high, |all, &own| *all = all.max(own));
        },
    )?;
    Ok([low, high])
}
