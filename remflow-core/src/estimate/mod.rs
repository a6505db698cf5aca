//! Maximum likelihood.

mod centring;
mod identify;
mod newton;
mod summary;
mod waic;

use centring::Centring;
pub use newton::Stop;
pub use summary::{Coefficient, Fit};
pub use waic::Waic;

use crate::control::Control;
use crate::error::{Result, Warning, WarningKind, listed, refuse};
use crate::likelihood::{
    Derivatives, FIT_PASSES, Likelihood, LikelihoodOptions, Objective, Rough, Running, task,
};
use crate::linalg;
use crate::statistics::{Part, Statistics};

/// A rough likelihood that needs more steps than this is no help.
const ROUGH_ITERATIONS: usize = 16;

/// How a model is fitted.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FitOptions {
    /// Which likelihood is maximised, and where it is computed.
    pub likelihood: LikelihoodOptions,
    /// The most Newton steps. 200 by default; about ten are usual.
    pub max_iterations: usize,
    /// Also compute WAIC, at one pass for each draw.
    pub waic: Option<Waic>,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self { likelihood: LikelihoodOptions::default(), max_iterations: 200, waic: None }
    }
}

/// Maximises the likelihood of `statistics`.
///
/// Constant or collinear statistics are errors. If there is no maximum, the result says so in
/// [`Fit::stop`] and [`Fit::warnings`].
pub fn fit(statistics: &Statistics, options: &FitOptions, control: &Control) -> Result<Fit> {
    options.waic.map(Waic::check).transpose()?;
    control.install(|| maximise(statistics, options, control))
}

fn maximise(statistics: &Statistics, options: &FitOptions, control: &Control) -> Result<Fit> {
    let (names, observed) = (statistics.names(), statistics.observed());
    if names.is_empty() && !statistics.is_ordinal() {
        refuse!("the model has no statistic and no baseline, so there is nothing to estimate");
    }
    let events = observed.values.nrows();
    if events == 0 {
        refuse!("nothing to score: no event starts or ends at the selected time points");
    }
    let centring = Centring::new(statistics);
    let (statistics, centre) = &centring.apply(statistics)?;
    let passes = FIT_PASSES.saturating_add(options.waic.map_or(0, |waic| waic.draws));
    let task = task(statistics, Some(centre.clone()), &options.likelihood, passes)?;
    let mut likelihood = Likelihood::prepare(&task, &options.likelihood, control)?;
    let exposure = likelihood.scoring.exposure();
    let null_log_rate = (events as f64 / exposure).ln();

    let mut start = vec![0.0; names.len()];
    statistics.baselines().iter().for_each(|&baseline| start[baseline] = null_log_rate);
    let at_start = Running(&mut likelihood, control).evaluate(&start)?;
    if !at_start.is_finite() {
        refuse!(
            "the statistics are too large for their squares to be summed; rescale the weights or covariates"
        );
    }
    let null_value = if statistics.is_ordinal() {
        at_start.value
    } else {
        events as f64 * (null_log_rate - 1.0)
    };
    let ranges = identify::check(statistics, &centring, centre, &at_start, exposure)?;
    let (start, at_start) =
        better_start(&mut likelihood, &start, at_start.value, &ranges, control)?
            .unwrap_or((start, at_start));
    let objective = &mut Running(&mut likelihood, control);
    let maximum = newton::maximise(objective, start, at_start, ranges, options.max_iterations)?;

    let covariance = linalg::inverse(&maximum.derivatives.information_matrix());
    let waic = match (options.waic, &covariance) {
        (Some(waic), Some(covariance)) => {
            Some(waic.compute(&mut likelihood, &maximum.beta, covariance, control)?)
        }
        (Some(_), None) => Some(f64::NAN),
        (None, _) => None,
    };
    let covariance = covariance
        .unwrap_or_else(|| ndarray::Array2::from_elem((names.len(), names.len()), f64::NAN));
    // A baseline follows a statistic that runs off, and is to blame only if it runs alone.
    let is_effect = |k: &usize| !statistics.baselines().contains(k);
    let has_effect = maximum.diverging.iter().any(is_effect);
    let diverges = |k: &usize| maximum.diverging.contains(k) && is_effect(k) == has_effect;
    let diverging = (0..names.len()).filter(diverges).map(|k| &names[k]);
    let warning = match maximum.stop {
        Stop::Converged => None,
        Stop::Separation => Some(format!(
            "separation: the likelihood rises without end along the coefficient of {}, so the fit does not \
             converge and these estimates mean nothing. Drop the statistic, or use a penalty or a prior",
            listed(diverging)
        )),
        Stop::IterationLimit => Some(format!("the fit did not converge in {} iterations", maximum.iterations)),
        Stop::Stalled => Some(
            "the fit did not converge: rounding error hides the way up. Centre or rescale the covariates, \
             or use a transform for counts"
                .to_owned(),
        ),
    };
    let at_maximum = maximum.derivatives.unpack();
    Ok(Fit {
        names: names.to_vec(),
        coefficients: centring.coefficients(maximum.beta.into()),
        covariance: centring.covariance(covariance),
        log_likelihood: at_maximum.value,
        gradient: centring.gradient(at_maximum.gradient),
        information: centring.information(at_maximum.information),
        null_deviance: -2.0 * null_value,
        waic,
        time_points: statistics.time_points(),
        observations: if statistics.part() == Part::Duration && statistics.is_ordinal() {
            events
        } else {
            statistics.time_points()
        },
        events,
        ties: likelihood.scoring.ties,
        stop: maximum.stop,
        iterations: maximum.iterations,
        passes: likelihood.passes,
        plan: likelihood.plan().clone(),
        warnings: warning
            .map(|message| Warning::new(WarningKind::Convergence, message))
            .into_iter()
            .collect(),
    })
}

/// The maximum of the rough likelihood, if there is one and it beats the `value` at `start`.
/// The steps far from the maximum, which are most, then cost a fraction of a pass each.
fn better_start(
    likelihood: &mut Likelihood,
    start: &[f64],
    value: f64,
    ranges: &[f64],
    control: &Control,
) -> Result<Option<(Vec<f64>, Derivatives)>> {
    let mut rough = Rough(likelihood, control);
    let at_start = rough.evaluate(start)?;
    if !at_start.is_finite() {
        return Ok(None);
    }
    let maximum =
        newton::maximise(&mut rough, start.to_vec(), at_start, ranges.to_vec(), ROUGH_ITERATIONS)?;
    if maximum.stop != Stop::Converged {
        return Ok(None);
    }
    let there = Running(likelihood, control).evaluate(&maximum.beta)?;
    Ok((there.is_finite() && there.value > value).then_some((maximum.beta, there)))
}
