//! What every estimator starts from: a likelihood in centred coefficients, and its null model.

use super::first_estimate::first_estimate;
use super::smooths::Penalties;
use itertools::Itertools;
use ndarray::Array1;
use ndarray::Array2;

use super::FitOptions;
use super::centring::Centring;
use super::identify::{self, Identification};
use super::null_model::{self, NullModel};
use super::summary::Fit;

use crate::design::Part;
use crate::likelihood::backend::Task;
use crate::likelihood::{Likelihood, LogLikelihood, Rough, Running, task};
use crate::math::newton::{self, Maximum};
use crate::math::{Derivatives, Objective, linalg};
use crate::statistics::Statistics;
use crate::support::{Control, Error, Result, Warning, listed, refuse};

pub(super) struct Problem<'a> {
    pub options: &'a FitOptions,
    pub control: &'a Control,
    pub centring: Centring,
    /// Sets up further likelihoods like this one.
    pub task: Task,
    pub likelihood: Likelihood,
    /// The coefficients of the null model.
    pub start: Vec<f64>,
    /// A cheap stand-in for the likelihood, if there is one, and its pass there.
    rough: Option<(Rough, Derivatives)>,
    /// The whole pass there, which is put off if the rough one shows that all is identified.
    whole_start: Option<Derivatives>,
    pub constant: Vec<usize>,
    /// About how far each statistic ranges.
    pub ranges: Vec<f64>,
    null_value: f64,
    baseline_gain: f64,
}

impl<'a> Problem<'a> {
    /// For about `passes` passes.
    pub fn new(
        statistics: &Statistics,
        options: &'a FitOptions,
        passes: usize,
        control: &'a Control,
    ) -> Result<Self> {
        Self::centred_by(Centring::new(statistics), statistics, options, passes, control)
    }

    pub fn centred_by(
        centring: Centring,
        statistics: &Statistics,
        options: &'a FitOptions,
        passes: usize,
        control: &'a Control,
    ) -> Result<Self> {
        let (count, events) =
            (statistics.names().len(), statistics.observed().values.nrows() as f64);
        if count == 0 && !statistics.is_ordinal() {
            refuse!("the model has no statistic and no baseline, so there is nothing to estimate");
        }
        if events == 0.0 {
            refuse!(
                "nothing to score: no event at risk starts or ends at the selected time points"
            );
        }
        let (statistics, centre) = &centring.apply(statistics, control)?;
        let task = task(statistics, Some(centre.clone()), &options.likelihood, passes)?;
        let mut likelihood = Likelihood::prepare(&task, &options.likelihood, control)?;
        let mut null = NullModel::new(&mut likelihood, statistics, control)?;
        let (start, exposure) = (null.coefficients.clone(), null.exposure);
        let survey =
            |at: &Derivatives| identify::survey(statistics, &centring, centre, at, exposure);
        let mut rough = Rough::new(&task, &likelihood, control)?;
        let rough_start = Some(rough.evaluate(&mut likelihood, &start, control)?.0)
            .filter(Derivatives::is_finite);
        let shown = rough_start.as_ref().filter(|_| null.value.is_some()).and_then(|rough| {
            Some(survey(rough)).filter(|found| found.holds_for_whole(statistics, &centring, rough))
        });
        let (Identification { constant, ranges }, whole_start) = match shown {
            Some(shown) => (shown, None),
            None => {
                let whole = pass_at_start(&mut likelihood, &start, control)?;
                null.value.get_or_insert(whole.value);
                (survey(&whole), Some(whole))
            }
        };
        let (null_value, baseline_gain) = (null.value.unwrap_or(f64::NAN), null.baseline_gain);
        Ok(Self {
            baseline_gain,
            options,
            control,
            centring,
            task,
            likelihood,
            start,
            rough: rough_start.map(|at_start| (rough, at_start)),
            whole_start,
            constant,
            ranges,
            null_value,
        })
    }

    /// As the likelihood reads them: those of a duration model are centred already.
    pub fn statistics(&self) -> &Statistics {
        &self.task.statistics
    }

    pub fn names_of(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&k| self.statistics().names()[k].clone()).collect()
    }

    /// The statistics that are not constant.
    pub fn varying(&self) -> Vec<usize> {
        (0..self.start.len()).filter(|k| !self.constant.contains(k)).collect()
    }

    /// The whole pass at the null model.
    pub fn at_start(&mut self) -> Result<Derivatives> {
        match &self.whole_start {
            Some(known) => Ok(known.clone()),
            None => pass_at_start(&mut self.likelihood, &self.start, self.control),
        }
    }

    fn collinear(&self, among: &[usize]) -> Vec<usize> {
        self.whole_start.as_ref().map_or(Vec::new(), |at| identify::collinear(at, among))
    }

    pub fn refuse_collinear(&self, among: &[usize]) -> Result<()> {
        match self.collinear(among).as_slice() {
            [] => Ok(()),
            found => Err(Error::Collinear { names: self.names_of(found) }),
        }
    }

    /// For an estimator whose `remedy`, a prior or a penalty, identifies what the data do not.
    pub fn warn_of_unidentified(&self, remedy: &str) -> Vec<Warning> {
        let collinear = self.collinear(&self.varying());
        let faults = [("constant", &self.constant), ("collinear", &collinear)];
        let warning = |(fault, columns): (&str, &Vec<usize>)| {
            let names = listed(self.names_of(columns));
            Warning::input(format!(
                "{fault} statistics: {names}. The data do not determine their coefficients; the {remedy} does"
            ))
        };
        faults.into_iter().filter(|(_, columns)| !columns.is_empty()).map(warning).collect()
    }

    pub fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        Running(&mut self.likelihood, self.control).evaluate(beta)
    }

    /// The maximum of the likelihood. Constant or collinear statistics are errors.
    pub fn maximise(&mut self) -> Result<Maximum> {
        self.maximise_from(None)
    }

    /// The same from a `guess` in the caller's coefficients, if that beats the null model.
    pub fn maximise_from(&mut self, guess: Option<&Array1<f64>>) -> Result<Maximum> {
        self.check_identified(&Penalties::default())?;
        let guess = match (guess, self.rough.take()) {
            (Some(guess), _) => {
                let beta = self.centring.matrices()[1].dot(guess).to_vec();
                Some((beta.clone(), self.evaluate(&beta)?, 0))
            }
            (None, Some((rough, at_start))) => {
                let (start, most) =
                    ((self.start.clone(), at_start), self.options.max_iterations / 2);
                first_estimate(
                    &mut self.likelihood,
                    rough,
                    start,
                    &self.ranges,
                    most,
                    self.control,
                )?
            }
            (None, None) => None,
        };
        let (start, at_start, steps) =
            match guess.filter(|it| it.1.is_finite() && it.1.value > self.null_value) {
                Some(better) => better,
                None => (self.start.clone(), self.at_start()?, 0),
            };
        let maximise =
            if self.likelihood.is_long() { newton::maximise_sparingly } else { newton::maximise };
        let objective = &mut Running(&mut self.likelihood, self.control);
        let left = self.options.max_iterations - steps;
        let found = maximise(objective, start, at_start, self.ranges.clone(), left)?;
        Ok(Maximum { iterations: steps + found.iterations, ..found })
    }

    /// The names of some columns, with a smooth term named once.
    pub fn terms_of(
        &self,
        columns: impl IntoIterator<Item = usize>,
        penalties: &Penalties,
    ) -> Vec<String> {
        let name = |k: usize| penalties.term_of(k).unwrap_or(&self.statistics().names()[k]);
        columns.into_iter().map(name).unique().map(String::from).collect()
    }

    /// Refuses statistics that neither the data nor the `penalties` determine.
    pub fn check_identified(&self, penalties: &Penalties) -> Result<()> {
        let constant = self.constant.iter().copied().filter(|&k| penalties.term_of(k).is_none());
        let names = self.terms_of(constant, penalties);
        if !names.is_empty() {
            return Err(Error::Constant { names, ordinal: self.statistics().is_ordinal() });
        }
        let at_start =
            self.whole_start.iter().map(|it| penalties.applied(&self.start, it.clone(), 1.0));
        let all = Vec::from_iter(0..self.start.len());
        match self.terms_of(at_start.flat_map(|it| identify::collinear(&it, &all)), penalties) {
            names if names.is_empty() => Ok(()),
            names => Err(Error::Collinear { names }),
        }
    }

    /// The maximum of the likelihood less any `penalties`, whose weights it chooses.
    pub fn maximise_with(
        &mut self,
        penalties: &mut Penalties,
        guess: Option<&Array1<f64>>,
    ) -> Result<Maximum> {
        if penalties.is_empty() {
            return self.maximise_from(guess);
        }
        self.check_identified(penalties)?;
        let mut guess = guess.map(|it| self.centring.matrices()[1].dot(it).to_vec());
        if let (None, Some((mut rough, _))) = (&guess, self.rough.take()) {
            let mut objective = |beta: &[f64]| {
                let (found, share) = rough.evaluate(&mut self.likelihood, beta, self.control)?;
                Ok(penalties.applied(beta, found, share))
            };
            let at_start = objective(&self.start)?;
            guess = Some(
                newton::maximise_roughly(
                    &mut objective,
                    self.start.clone(),
                    at_start,
                    self.ranges.clone(),
                )?
                .beta,
            );
        }
        let guess =
            guess.map(|beta| self.evaluate(&beta).map(|there| (beta, there))).transpose()?;
        let start = match guess.filter(|it| it.1.is_finite() && it.1.value > self.null_value) {
            Some(better) => better,
            None => (self.start.clone(), self.at_start()?),
        };
        let objective = &mut Running(&mut self.likelihood, self.control);
        penalties.maximise(objective, start, &self.ranges, self.options.max_iterations)
    }

    /// The same for an estimator that `needs` a maximum to start from.
    pub fn converged_maximum(&mut self, needs: &str) -> Result<(Maximum, Array2<f64>)> {
        let maximum = self.maximise()?;
        let covariance = linalg::inverse(&maximum.derivatives.information_matrix());
        match (self.warning(&maximum), covariance) {
            (None, Some(covariance)) => Ok((maximum, covariance)),
            (warning, _) => {
                let reason =
                    warning.map_or("its information is singular".to_owned(), |it| it.message);
                refuse!(
                    "{needs} starts from the maximum-likelihood estimate, and there is none: {reason}"
                )
            }
        }
    }

    /// Adds the Monte Carlo error of a guided sample to the `fit` at `maximum`.
    pub fn add_sampling_noise(&self, fit: &mut Fit, maximum: &Maximum) -> Result<()> {
        let Some(variance) = self.task.scoring.sampling_variance(&maximum.beta, self.control)?
        else {
            return Ok(());
        };
        let inverse = linalg::inverse(&maximum.derivatives.information_matrix())
            .unwrap_or_else(|| self.unknown());
        let without = fit.covariance.clone();
        self.add_noise(fit, inverse.dot(&variance).dot(&inverse));
        // A sample of sets has a likelihood of its own, whose information allows for that error.
        if self.statistics().part() == Part::Set {
            fit.covariance = without;
        }
        Ok(())
    }

    /// Adds a Monte Carlo error with this covariance in the centred coefficients.
    pub fn add_noise(&self, fit: &mut Fit, covariance: Array2<f64>) {
        let added = self.centring.covariance(covariance);
        fit.sampling_errors = Some(added.diag().mapv(|it| it.max(0.0).sqrt()));
        fit.covariance += &added;
    }

    pub fn warning(&self, maximum: &Maximum) -> Option<Warning> {
        maximum.warning(self.statistics().names(), self.statistics().baselines())
    }

    /// A covariance that is not known.
    pub fn unknown(&self) -> Array2<f64> {
        Array2::from_elem((self.start.len(), self.start.len()), f64::NAN)
    }

    /// The fit at `maximum`, in the caller's coefficients.
    pub fn summarise(&self, maximum: &Maximum) -> Fit {
        let (statistics, centring) = (self.statistics(), &self.centring);
        let (events, there) = (
            statistics.observed().values.nrows(),
            LogLikelihood::from(maximum.derivatives.clone()),
        );
        let covariance = linalg::inverse(&there.information).unwrap_or_else(|| self.unknown());
        let counts_events = statistics.part() == Part::Duration && statistics.is_ordinal();
        let (history, points) = (statistics.history(), statistics.selected_points());
        let time_points =
            if statistics.part().is_by_event() { statistics.steps() } else { points.len() };
        let unscored =
            |&point: &usize| history.event_range(point).len() - history.scorable(point).count();
        Fit {
            names: statistics.names().to_vec(),
            coefficients: centring.coefficients(maximum.beta.clone().into()),
            covariance: centring.covariance(covariance),
            log_likelihood: there.value,
            gradient: centring.gradient(there.gradient),
            information: centring.information(there.information),
            null_deviance: -2.0 * self.null_value,
            null_parameters: null_model::parameters(statistics),
            baseline_deviance: 2.0 * self.baseline_gain,
            waic: None,
            time_points,
            observations: if counts_events { events } else { time_points },
            unscored: points.iter().map(unscored).sum(),
            half_lives: Vec::new(),
            smooths: Vec::new(),
            clusters: None,
            sampling_errors: None,
            events,
            ties: self.likelihood.scoring.ties,
            stop: maximum.stop,
            iterations: maximum.iterations,
            passes: self.likelihood.passes,
            plan: self.likelihood.plan().clone(),
            warnings: self.warning(maximum).into_iter().collect(),
            remarks: Vec::new(),
            details: None,
        }
    }
}

fn pass_at_start(
    likelihood: &mut Likelihood,
    start: &[f64],
    control: &Control,
) -> Result<Derivatives> {
    let found = Running(likelihood, control).evaluate(start)?;
    if !found.is_finite() {
        refuse!(
            "the statistics are too large for their squares to be summed; rescale the weights or covariates"
        );
    }
    Ok(found)
}
