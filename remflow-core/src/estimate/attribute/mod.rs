//! A regression of an attribute of the events on the statistics of their rows.

mod ordered;

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::multinomial::{Multinomial, Predictors, is_constant};
use super::table::{Coefficient, tail, write_table};
use crate::data::Process;
use crate::design::Part;
use crate::math::newton::{self, Maximum, Stop};
use crate::math::{Objective, linalg};
use crate::statistics::Statistics;
use crate::support::{Control, Result, Warning, limits, option_enum, refuse};
use ordered::Ordered;

const MAX_ITERATIONS: usize = 200;

option_enum! {
    /// How an attribute is modelled.
    pub enum AttributeKind for "attribute_type" {
        /// A multinomial logit against the first level.
        Nominal = "nominal",
        /// P(Y ≤ c) = logistic(θ_c − x·β).
        Ordinal = "ordinal",
        /// Least squares.
        Numeric = "numeric",
    }
}

/// The result of [`fit_attribute`]. It prints as a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AttributeFit {
    /// The model.
    pub kind: AttributeKind,
    /// The statistics that vary between the events. The others are dropped.
    pub statistics: Vec<String>,
    /// The values that occur, rising; none for a numeric attribute.
    pub levels: Vec<f64>,
    /// Numeric: the intercept and the statistics. Nominal: the same for each level but the first.
    /// Ordinal: the statistics and then the thresholds.
    #[serde(with = "crate::support::floats")]
    pub coefficients: Array1<f64>,
    /// Their covariance.
    #[serde(with = "crate::support::floats")]
    pub covariance: Array2<f64>,
    /// The value at the estimate.
    #[serde(with = "crate::support::floats")]
    pub log_likelihood: f64,
    /// The scored events that have a value, as positions in the history.
    pub events: Vec<usize>,
    /// Those events by the statistics.
    pub table: Array2<f64>,
    /// Why the optimiser stopped.
    pub stop: Stop,
    /// Why it did not converge, if it did not.
    pub warnings: Vec<Warning>,
}

/// Regresses `values`, one for each of [`History::events`](crate::data::History::events), on the
/// statistics of the scored events. NaN is a missing value, and categories are any distinct numbers.
///
/// The `parts` of an actor model count together. In a duration model an event has the statistics
/// of its start.
pub fn fit_attribute(
    parts: &[Statistics],
    values: &[f64],
    kind: AttributeKind,
    control: &Control,
) -> Result<AttributeFit> {
    let (table, names, events) = table(parts, values)?;
    let outcomes = Array1::from_iter(events.iter().map(|&event| values[event]));
    let levels = match kind {
        AttributeKind::Numeric => Vec::new(),
        _ => outcomes.iter().copied().sorted_by(f64::total_cmp).dedup().collect(),
    };
    limits::check("the number of levels of the attribute", levels.len(), limits::ATTRIBUTE_LEVELS)?;
    if is_constant(outcomes.view()) {
        refuse!(
            "the attribute has the same value for all scored events, so there is nothing to model"
        );
    }
    let count = (names.len() + 1) * levels.len().max(2);
    limits::check("the number of coefficients", count, limits::STATISTICS)?;
    if outcomes.len() <= names.len() + 1 {
        refuse!(
            "{} events with a value are too few for {} statistics",
            outcomes.len(),
            names.len()
        );
    }
    let predictors = Predictors::new(table.clone(), &names)?;
    let mut fit = AttributeFit {
        kind,
        statistics: names,
        levels,
        coefficients: Array1::zeros(0),
        covariance: Array2::zeros((0, 0)),
        log_likelihood: 0.0,
        events,
        table,
        stop: Stop::Converged,
        warnings: Vec::new(),
    };
    let codes = Vec::from_iter(
        outcomes.iter().map(|value| fit.levels.partition_point(|level| level < value)),
    );
    control.begin("attribute", 0);
    match kind {
        AttributeKind::Numeric => fit.least_squares(&predictors, &outcomes),
        AttributeKind::Nominal => fit.nominal(&predictors, &codes, control)?,
        AttributeKind::Ordinal => fit.ordinal(&predictors, &codes, control)?,
    }
    Ok(fit)
}

/// Events by the statistics that vary, their names, and which events those are.
fn table(parts: &[Statistics], values: &[f64]) -> Result<(Array2<f64>, Vec<String>, Vec<usize>)> {
    let Some(first) = parts.first() else { refuse!("there are no statistics") };
    let (history, scored) = (first.history(), scored_events(first)?);
    if values.len() != history.events().len() || values.iter().any(|value| value.is_infinite()) {
        refuse!(
            "the attribute must have a finite or missing value for each of {} events",
            history.events().len()
        );
    }
    let known = Vec::from_iter(scored.iter().filter(|(event, _)| !values[*event].is_nan()));
    if known.is_empty() {
        refuse!("the attribute is missing for all scored events");
    }
    let (rows, mut names) = (Vec::from_iter(known.iter().map(|it| it.1)), Vec::new());
    let mut table = Array2::zeros((rows.len(), 0));
    for part in parts {
        if part.history() != history || scored_events(part)? != scored {
            refuse!("the parts differ in their events");
        }
        let own = part.observed().values.select(Axis(0), &rows);
        for (k, column) in own.columns().into_iter().enumerate() {
            if part.process_of(k) != Some(Process::End) && !is_constant(column) {
                table.push_column(column).expect("all parts have these rows");
                names.push(if parts.len() > 1 {
                    format!("{}::{}", part.part(), part.names()[k])
                } else {
                    part.names()[k].clone()
                });
            }
        }
    }
    Ok((table, names, known.iter().map(|it| it.0).collect()))
}

/// Each scored event of the history, with its row in the statistics of the events.
fn scored_events(statistics: &Statistics) -> Result<Vec<(usize, usize)>> {
    statistics.check_known()?;
    let (history, observed) = (statistics.history(), statistics.observed());
    let events = observed.points.iter().dedup().flat_map(|&point| history.scorable(point));
    if statistics.part() != Part::Duration {
        let scored = Vec::from_iter(events.zip(0..));
        if scored.len() != observed.values.nrows() {
            refuse!(
                "these matrices do not have an observed row for each event of their time points"
            );
        }
        return Ok(scored);
    }
    let ids = statistics.observed_ids();
    let start = |step: usize, event: usize| {
        let id = history.riskset().position(history.row_of(&history.events()[event]))?;
        Some((event, observed.events(step).find(|&row| ids[row] == id)?))
    };
    let by_step = observed.points.iter().enumerate();
    let scored = by_step.flat_map(|(step, &point)| {
        history.event_range(point).filter_map(move |event| start(step, event))
    });
    let scored = Vec::from_iter(scored);
    if scored.is_empty() {
        refuse!("an attribute is modelled at the start of an event, so it needs start_effects");
    }
    Ok(scored)
}

impl AttributeFit {
    fn least_squares(&mut self, predictors: &Predictors, outcomes: &Array1<f64>) {
        let (x, events, back) = (&predictors.values, outcomes.len() as f64, &predictors.unscaling);
        let inverse = linalg::inverse(&x.t().dot(x)).unwrap_or_else(|| f64::NAN * back);
        let mean = outcomes.sum() / events;
        let beta = inverse.dot(&x.t().dot(&(outcomes - mean)));
        let squares = (outcomes - mean - x.dot(&beta)).pow2().sum();
        self.coefficients = back.dot(&beta);
        self.coefficients[0] += mean;
        self.covariance = back.dot(&inverse).dot(&back.t()) * squares / (events - x.ncols() as f64);
        self.log_likelihood =
            -events / 2.0 * ((std::f64::consts::TAU * squares / events).ln() + 1.0);
    }

    fn nominal(
        &mut self,
        predictors: &Predictors,
        codes: &[usize],
        control: &Control,
    ) -> Result<()> {
        let (count, others) = (predictors.values.ncols(), self.levels.len() - 1);
        let targets = &Array2::from_shape_fn((codes.len(), others + 1), |(row, level)| {
            f64::from(codes[row] == level)
        });
        let maximum = Multinomial { predictors, targets, control }
            .maximise(vec![0.0; others * count], MAX_ITERATIONS)?;
        self.take(&maximum, &ndarray::linalg::kron(&Array2::eye(others), &predictors.unscaling));
        Ok(())
    }

    fn ordinal(
        &mut self,
        predictors: &Predictors,
        outcomes: &[usize],
        control: &Control,
    ) -> Result<()> {
        let (count, levels, scaled) =
            (self.statistics.len(), self.levels.len(), &predictors.unscaling);
        let mut model =
            Ordered { predictors: predictors.values.slice(s![.., 1..]), outcomes, levels, control };
        let (start, ranges) =
            (model.start(), [&predictors.ranges()[1..], &vec![1.0; levels - 1]].concat());
        let mut back = Array2::eye(start.len());
        back.slice_mut(s![..count, ..count]).assign(&scaled.slice(s![1.., 1..]));
        back.slice_mut(s![count.., ..count]).assign(&-&scaled.slice(s![0, 1..]));
        let at_start = model.evaluate(&start)?;
        self.take(&newton::maximise(&mut model, start, at_start, ranges, MAX_ITERATIONS)?, &back);
        Ok(())
    }

    fn take(&mut self, maximum: &Maximum, back: &Array2<f64>) {
        let inverse = linalg::inverse(&maximum.derivatives.information_matrix())
            .unwrap_or_else(|| f64::NAN * back);
        self.coefficients = back.dot(&ArrayView1::from(&maximum.beta));
        self.covariance = back.dot(&inverse).dot(&back.t());
        (self.log_likelihood, self.stop) = (maximum.derivatives.value, maximum.stop);
        self.warnings.extend(maximum.warning(&self.terms(), &[]));
    }

    /// The name of each coefficient: `level/term` for a nominal attribute, `1|2` for a threshold.
    pub fn terms(&self) -> Vec<String> {
        let all = || ["(Intercept)".to_owned()].into_iter().chain(self.statistics.iter().cloned());
        match self.kind {
            AttributeKind::Numeric => all().collect(),
            AttributeKind::Nominal => self
                .levels
                .iter()
                .skip(1)
                .flat_map(|level| all().map(move |term| format!("{level}/{term}")))
                .collect(),
            AttributeKind::Ordinal => all()
                .skip(1)
                .chain(
                    self.levels.iter().tuple_windows().map(|(low, high)| format!("{low}|{high}")),
                )
                .collect(),
        }
    }

    /// The coefficients with tests and intervals at `conf_level`. Least squares uses Student's t.
    pub fn table(&self, conf_level: f64) -> Result<Vec<Coefficient>> {
        let (tail, freedom) =
            (tail(conf_level)?, self.events.len() as f64 - self.coefficients.len() as f64);
        let student =
            StudentsT::new(0.0, 1.0, freedom).ok().filter(|_| self.kind == AttributeKind::Numeric);
        let row = |((term, &estimate), error): ((String, &f64), f64)| {
            let mut row = Coefficient::wald(term, estimate, error, tail, self.events.len());
            if let Some(student) = student.filter(|_| row.statistic.is_finite()) {
                let width = -student.inverse_cdf(tail) * error;
                (row.conf_low, row.conf_high) = (estimate - width, estimate + width);
                row.p_value = 2.0 * student.sf(row.statistic.abs());
            }
            row
        };
        Ok(self
            .terms()
            .into_iter()
            .zip(&self.coefficients)
            .zip(self.covariance.diag().sqrt())
            .map(row)
            .collect())
    }

    /// Akaike's criterion. The variance of a numeric attribute counts as a parameter.
    pub fn aic(&self) -> f64 {
        2.0 * (self.parameters() - self.log_likelihood)
    }

    /// The Bayesian criterion.
    pub fn bic(&self) -> f64 {
        self.parameters() * (self.events.len() as f64).ln() - 2.0 * self.log_likelihood
    }

    fn parameters(&self) -> f64 {
        self.coefficients.len() as f64 + f64::from(self.kind == AttributeKind::Numeric)
    }
}

impl std::fmt::Display for AttributeFit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write_table(f, &self.table(0.95).map_err(|_| std::fmt::Error)?)?;
        let (value, aic, bic) = (self.log_likelihood, self.aic(), self.bic());
        write!(
            f,
            "log-likelihood {value:.2}, AIC {aic:.2}, BIC {bic:.2}, {} events",
            self.events.len()
        )?;
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))
    }
}
