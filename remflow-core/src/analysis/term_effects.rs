//! What each term of a fit does to the rate: as a curve, and as a ratio of rates.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis as ArrayAxis};
use statrs::distribution::{ContinuousCDF, Normal};
use statrs::statistics::{Data, OrderStatistics};

use crate::data::Process;
use crate::design::ColumnKind;
use crate::design::{ColumnFactor, Part};
use crate::effects::EFFECTS;
use crate::effects::{Axis, Cycle};
use crate::estimate::{Details, Fit, tail};
use crate::formula::{Scaling, Transform, Value};
use crate::math::packed;
use crate::statistics::{SmoothColumns, Statistics, TermColumns};
use crate::sums::fold_steps;
use crate::support::{Control, Result, refuse, unknown};

/// The points of a curve, unless they are given.
const POINTS: usize = 101;

/// A log ratio of two rates beside which the smaller is nothing.
const FAR_APART: f64 = 80.0;

/// A part of the log rate, with its standard error and a pointwise interval.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// The estimate.
    pub estimate: f64,
    /// Its standard error.
    pub std_error: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// The result of [`Fit::effect`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Curve {
    /// Each value, with the term's part of the log rate there.
    pub points: Vec<(f64, Interval)>,
    /// The values of the events, if they are known.
    pub events: Vec<f64>,
    /// Whether the values are times.
    pub is_of_time: bool,
    /// Whether those are times within a cycle.
    pub is_cyclic: bool,
    /// Whether the values are best drawn on the scale log1p.
    pub is_log: bool,
}

/// One row of [`Fit::effect_sizes`]. The intervals are of logs of rate ratios.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct EffectSize {
    /// The term.
    pub term: String,
    /// The lower and the upper quartile of its value among the events.
    pub quartiles: [f64; 2],
    /// From the one to the other.
    pub between_quartiles: Interval,
    /// For one standard deviation over the risk set: of the statistic, or of a smooth term itself.
    pub per_deviation: Interval,
}

/// One term, as a function of its raw value.
struct TermView<'a> {
    term: &'a TermColumns,
    statistics: &'a Statistics,
    coefficients: Array1<f64>,
    covariance: Array2<f64>,
    /// What an interval reaches to either side, in standard errors.
    width: f64,
}

impl<'a> TermView<'a> {
    fn new(
        fit: &Fit,
        statistics: &'a Statistics,
        term: &'a TermColumns,
        conf_level: f64,
    ) -> Result<Self> {
        let own = &term.columns;
        Ok(Self {
            term,
            statistics,
            coefficients: fit.coefficients.select(ArrayAxis(0), own),
            covariance: fit.covariance.select(ArrayAxis(0), own).select(ArrayAxis(1), own),
            width: -Normal::standard().inverse_cdf(tail(conf_level)?),
        })
    }

    /// Whether its columns are summed over the members of a set, whose own values they do not tell.
    fn is_summed(&self) -> bool {
        let factors = self.statistics.columns()[self.term.columns[0]].factors.iter().flatten();
        let is_of_sets = |it: &ColumnFactor| {
            EFFECTS.iter().any(|known| known.is_of_sets && known.name == it.effect)
        };
        self.statistics.part() == Part::Set
            && !factors.flat_map(ColumnFactor::with_operands).any(is_of_sets)
    }

    /// That between the raw value and the column, if it can be undone.
    fn transform(&self) -> Option<Transform> {
        match self.statistics.columns()[self.term.columns[0]].factors.as_deref()? {
            [only] if only.scaling == Scaling::None && !self.is_summed() => {
                only.transform.filter(|&it| it != Transform::Binary)
            }
            _ => None,
        }
    }

    fn is_log(&self) -> bool {
        self.term
            .smooth
            .as_ref()
            .map_or(self.transform() == Some(Transform::Log1p), |it| it.basis.is_log)
    }

    /// The term's columns at a raw value.
    fn row(&self, value: f64) -> Array1<f64> {
        match (&self.term.smooth, self.transform()) {
            (Some(SmoothColumns { basis, knots, .. }), _) => knots
                .iter()
                .map(|&knot| basis.spline.value(knot, basis.position_in_force(value)))
                .collect(),
            (None, Some(Transform::Log1p)) => [value.ln_1p()].into_iter().collect(),
            (None, Some(_)) => [value.sqrt()].into_iter().collect(),
            (None, None) => [value].into_iter().collect(),
        }
    }

    fn interval(&self, row: &Array1<f64>) -> Interval {
        let (estimate, std_error) =
            (row.dot(&self.coefficients), row.dot(&self.covariance.dot(row)).abs().sqrt());
        Interval {
            estimate,
            std_error,
            low: estimate - self.width * std_error,
            high: estimate + self.width * std_error,
        }
    }

    /// The raw value of each event of the term's process. That of a smooth is within its range.
    fn values_of_events(&self) -> Result<Vec<f64>> {
        let (statistics, own) = (self.statistics, &self.term.columns);
        let (column, observed) = (&statistics.columns()[own[0]], statistics.observed());
        let events = (0..statistics.steps()).flat_map(|step| {
            let events = observed.rows(step).iter().zip(observed.at(step));
            events
                .filter(move |it| is_of(statistics, step, *it.0, column.process))
                .map(move |it| (step, it.1))
        });
        Ok(match (&self.term.smooth, self.transform()) {
            (Some(smooth), _) if smooth.basis.axis == Axis::Time => {
                events.map(|(step, _)| self.time_of(smooth, observed.points[step])).try_collect()?
            }
            (Some(SmoothColumns { basis, knots, .. }), _) => {
                let is_alone = column.factors.as_ref().is_some_and(|it| it.len() == 1);
                let is_whole = is_alone
                    && !self.is_summed()
                    && basis.spline.free_knots().eq(knots.iter().copied());
                let position = |(_, values): (usize, &[f64])| {
                    basis.spline.position_of(own.iter().map(|&k| values[k]))
                };
                events
                    .take_while(|_| is_whole)
                    .filter_map(position)
                    .map(|it| basis.value_at(it))
                    .collect()
            }
            (None, Some(Transform::Log1p)) => events.map(|it| it.1[own[0]].exp_m1()).collect(),
            (None, Some(_)) => events.map(|it| it.1[own[0]].powi(2)).collect(),
            (None, None) => events.map(|it| it.1[own[0]]).collect(),
        })
    }

    fn time_of(&self, smooth: &SmoothColumns, point: usize) -> Result<f64> {
        let whole = self.statistics.history();
        let (history, point) = whole
            .sequence_at(point)
            .map_or((whole, point), |own| (own, point - own.member().first_point));
        if !smooth.basis.spline.is_cyclic {
            return Ok(history.moment(point).time);
        }
        let zone = smooth.factor.arguments.iter().find_map(|argument| match argument {
            ("zone", Value::Text(zone)) => Some(zone.as_str()),
            _ => None,
        });
        Ok(Cycle::of(history, zone)?
            .time(history.readings()[point])
            .rem_euclid(smooth.basis.range[1]))
    }

    /// Values across the range of the events, equally spaced on the scale of the term.
    fn usual_values(&self, events: &[f64]) -> Vec<f64> {
        if let Some(SmoothColumns { basis, .. }) = &self.term.smooth {
            let positions = match basis.steps() {
                Some(steps) => {
                    Vec::from_iter((0..steps).map(|step| basis.after_steps(step as f64 + 0.5)))
                }
                None => {
                    Array1::linspace(0.0, basis.spline.end(), 10 * basis.spline.end() as usize + 1)
                        .to_vec()
                }
            };
            return positions.into_iter().map(|it| basis.value_at(it)).collect();
        }
        let (low, high) =
            events.iter().fold((0.0f64, 0.0f64), |(low, high), &it| (low.min(it), high.max(it)));
        match self.is_log() {
            true => Array1::linspace(low.ln_1p(), high.ln_1p(), POINTS).mapv(f64::exp_m1).to_vec(),
            false => Array1::linspace(low, high, POINTS).to_vec(),
        }
    }
}

/// Whether a row of a step is of `process`, which any row is of none.
fn is_of(statistics: &Statistics, step: usize, row: u64, process: Option<Process>) -> bool {
    process.is_none_or(|it| (it == Process::End) == (row >= statistics.rows_before_ends(step)))
}

impl Fit {
    /// The statistics at the fit's half-lives, and their terms but for the baselines.
    fn terms_of(
        &self,
        statistics: &Statistics,
        control: &Control,
    ) -> Result<(Statistics, Vec<TermColumns>)> {
        self.check(statistics)?;
        if matches!(self.details, Some(Details::Mixture(_))) {
            refuse!("a mixture has effects for each class; read them from its table");
        }
        let statistics = self.statistics(statistics, control)?;
        let mut terms = statistics.terms()?;
        terms.retain(|it| statistics.columns()[it.columns[0]].kind != ColumnKind::Baseline);
        Ok((statistics, terms))
    }

    /// The names of the terms that have an [`effect`](Self::effect).
    pub fn effect_names(&self, statistics: &Statistics, control: &Control) -> Result<Vec<String>> {
        Ok(self.terms_of(statistics, control)?.1.into_iter().map(|it| it.name).collect())
    }

    /// A term's part of the log rate against its raw statistic, or a coefficient against time.
    pub fn effect(
        &self,
        statistics: &Statistics,
        term: &str,
        at: Option<&[f64]>,
        conf_level: f64,
        control: &Control,
    ) -> Result<Curve> {
        let (statistics, terms) = &self.terms_of(statistics, control)?;
        let Some(own) = terms.iter().find(|it| it.name == term) else {
            return Err(unknown(
                "term",
                term,
                &Vec::from_iter(terms.iter().map(|it| it.name.as_str())),
            ));
        };
        let view = TermView::new(self, statistics, own, conf_level)?;
        let events = view.values_of_events()?;
        let values = at.map_or_else(|| view.usual_values(&events), <[f64]>::to_vec);
        if let Some(value) = values
            .iter()
            .find(|&&it| !it.is_finite() || view.row(it).iter().any(|it| !it.is_finite()))
        {
            refuse!("{term} has no value at {value}");
        }
        Ok(Curve {
            points: values.into_iter().map(|it| (it, view.interval(&view.row(it)))).collect(),
            events,
            is_of_time: own.smooth.as_ref().is_some_and(|it| it.basis.axis == Axis::Time),
            is_cyclic: own.smooth.as_ref().is_some_and(|it| it.basis.spline.is_cyclic),
            is_log: view.is_log(),
        })
    }

    /// How much each term matters over the values that it takes.
    pub fn effect_sizes(
        &self,
        statistics: &Statistics,
        conf_level: f64,
        control: &Control,
    ) -> Result<Vec<EffectSize>> {
        let (statistics, terms) = &self.terms_of(statistics, control)?;
        statistics.refuse_coordination("effect_sizes")?;
        let processes = Vec::from_iter(terms.iter().map(|it| statistics.process_of(it.columns[0])));
        let spreads: Vec<_> = processes
            .iter()
            .dedup()
            .map(|&it| spread(statistics, it, control).map(|own| (it, own)))
            .try_collect()?;
        let size = |(term, process): (&TermColumns, &Option<Process>)| {
            let view = TermView::new(self, statistics, term, conf_level)?;
            let mut events = Data::new(view.values_of_events()?);
            let quartiles = [events.lower_quartile(), events.upper_quartile()];
            let all = &spreads.iter().find(|it| it.0 == *process).expect("each process has one").1;
            let own = all.select(ArrayAxis(0), &term.columns).select(ArrayAxis(1), &term.columns);
            // The deviation of a smooth is linear in its coefficients along this row.
            let direction = own.dot(&view.coefficients);
            let row = match term.smooth {
                Some(_) => &direction / direction.dot(&view.coefficients).sqrt(),
                None => own.diag().sqrt(),
            };
            let unknown = if quartiles[0].is_nan() { f64::NAN } else { 1.0 };
            Ok(EffectSize {
                term: term.name.clone(),
                quartiles,
                between_quartiles: view
                    .interval(&(unknown * (view.row(quartiles[1]) - view.row(quartiles[0])))),
                per_deviation: view.interval(&row),
            })
        };
        terms.iter().zip(&processes).map(size).collect()
    }
}

/// The covariance of the statistics over the rows at risk of a process, averaged over its events.
fn spread(
    statistics: &Statistics,
    process: Option<Process>,
    control: &Control,
) -> Result<Array2<f64>> {
    let count = statistics.names().len();
    let own = Vec::from_iter((0..statistics.own_columns()).map(|k| (0, k)));
    let without_offsets = match own.len() < count {
        true => &Statistics::pick(std::slice::from_ref(statistics), &own, control)?,
        false => statistics,
    };
    // The baselines put the other process out of the way.
    let mut beta = vec![0.0; own.len()];
    for &k in statistics.baselines().iter().filter(|_| process.is_some()) {
        beta[k] = if statistics.process_of(k) == process { FAR_APART } else { -FAR_APART };
    }
    let empty = || (0.0, vec![0.0; packed::len(own.len())]);
    let parts = control.install(|| {
        fold_steps(without_offsets, &beta, control, empty, |(all, sums), step, moments| {
            let events = statistics
                .observed()
                .rows(step)
                .iter()
                .filter(|&&row| is_of(statistics, step, row, process))
                .count();
            if events > 0 {
                *all += events as f64;
                packed::add_scaled(sums, events as f64, &moments.covariance);
            }
        })
    })?;
    let (events, mut sums) = (parts.iter().map(|it| it.0).sum::<f64>(), empty().1);
    parts.iter().for_each(|own| packed::add_scaled(&mut sums, events.recip(), &own.1));
    Ok(packed::unpack(&sums, own.len()))
}
