//! Prediction, scores, simulation and goodness of fit.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use remflow_core::data::{Members, Row};
use remflow_core::forecast::{Accuracy, Forecast, Holdout, Prediction, Rivals, Simulation};
use remflow_core::{Fit, Statistics};

use crate::calls::{OrRaise, QUIET, Warnings, interruptible, warnings};
use crate::columns::LabelColumn;
use crate::fit::{PyFit, Settings};
use crate::history::{self, OneTime, PyEvents, PyHistory, integers, sets};
use crate::likelihood::LikelihoodArguments;
use crate::statistics::{self, PyStatistics, Terms};

pub type Fitted<'py> = (Bound<'py, PyStatistics>, Bound<'py, PyFit>);

pub fn fitted(parts: &[Fitted]) -> Vec<(Statistics, Fit)> {
    parts
        .iter()
        .map(|(statistics, fit)| (statistics.get().0.clone(), fit.get().0.clone()))
        .collect()
}

/// Columns by name, and the warnings.
type EventColumns<'py> = (Bound<'py, PyDict>, Warnings);

fn columns_of_rows<'a>(
    py: Python<'_>,
    rows: impl Iterator<Item = Row> + Clone,
    members: impl Iterator<Item = &'a Members> + Clone,
) -> PyResult<Bound<'_, PyDict>> {
    let (columns, [members, sizes]) = (PyDict::new(py), sets(py, members.map(|it| &**it)));
    columns.set_item("members", members)?;
    columns.set_item("size", sizes)?;
    columns.set_item("sender", integers(py, rows.clone().map(|row| row.dyad.sender)))?;
    columns.set_item("receiver", integers(py, rows.clone().map(|row| row.dyad.receiver)))?;
    columns.set_item("type", integers(py, rows.map(|row| row.block)))?;
    Ok(columns)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Runs {
    n_events: Option<usize>,
    until: Option<OneTime>,
    start: String,
    nsim: usize,
    first_run: usize,
    seed: u64,
    blocked_actors: Vec<String>,
    draw_coef: bool,
    threads: Option<usize>,
}

#[pyclass(frozen, name = "Forecast", module = "remflow._native")]
pub struct PyForecast(Forecast);

#[pymethods]
impl PyForecast {
    #[staticmethod]
    fn of_fits(py: Python<'_>, parts: Vec<Fitted>, sequence: Option<usize>) -> PyResult<Self> {
        let parts = fitted(&parts);
        let build = move |control: &_| match sequence {
            Some(index) => Forecast::of_sequence(&parts, index, control),
            None => Forecast::of_fits(&parts, control),
        };
        interruptible(py, None, QUIET, build).map(Self)
    }

    #[staticmethod]
    fn of_formulas(
        py: Python<'_>,
        formulas: Vec<Terms>,
        of_history: history::HistoryArguments,
        types: Vec<String>,
        of_statistics: statistics::StatisticsArguments,
    ) -> PyResult<Self> {
        let formulas = Vec::from_iter(formulas.iter().map(Terms::convert));
        let (of_history, of_statistics) = (of_history.convert()?, of_statistics.convert(None)?);
        interruptible(py, None, QUIET, move |control| {
            Forecast::of_formulas(&formulas, &of_history, &types, &of_statistics, control)
        })
        .map(Self)
    }

    fn with_coefficients(&self, coefficients: Vec<f64>) -> PyResult<Self> {
        self.0.clone().with_coefficients(&coefficients).or_raise().map(Self)
    }

    fn with_sizes(&self, sizes: Vec<usize>) -> PyResult<Self> {
        self.0.clone().with_sizes(&sizes).or_raise().map(Self)
    }

    fn names(&self) -> &[String] {
        self.0.names()
    }

    fn history(&self) -> PyHistory {
        PyHistory(self.0.history().clone())
    }

    fn warnings(&self) -> Warnings {
        warnings(self.0.warnings())
    }

    /// `given` are the sender and the size of the sets.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        later: Option<&PyEvents>,
        top_k: usize,
        given: (Option<String>, Option<usize>),
        at: Option<OneTime>,
        blocked_actors: Vec<String>,
    ) -> PyResult<EventColumns<'py>> {
        let (model, later, mut options) =
            (self.0.clone(), later.map(|it| it.0.clone()), Prediction::default());
        (options.top_k, options.blocked_actors) = (top_k, blocked_actors);
        ((options.sender, options.size), options.at) = (given, at.as_ref().map(OneTime::convert));
        let (rows, found) = interruptible(py, None, QUIET, move |control| {
            model.predict(later.as_deref(), &options, control)
        })?;
        let columns = columns_of_rows(
            py,
            rows.iter().map(|it| it.row),
            rows.iter().flat_map(|it| &it.members),
        )?;
        columns.set_item("is_end", PyArray1::from_iter(py, rows.iter().map(|it| it.is_end)))?;
        columns.set_item(
            "probability",
            PyArray1::from_iter(py, rows.iter().map(|it| it.probability)),
        )?;
        columns.set_item("rate", PyArray1::from_iter(py, rows.iter().filter_map(|it| it.rate)))?;
        Ok((columns, warnings(&found)))
    }

    fn score<'py>(
        &self,
        py: Python<'py>,
        later: &PyEvents,
        is_given_sender: bool,
        candidates: Option<(LabelColumn, Vec<usize>)>,
    ) -> PyResult<EventColumns<'py>> {
        let (model, later) = (self.0.clone(), later.0.clone());
        let rivals = match candidates {
            Some((receivers, counts)) => Rivals::Listed { receivers: receivers.convert()?, counts },
            None if is_given_sender => Rivals::OfSender,
            None => Rivals::All,
        };
        let scores = interruptible(py, None, QUIET, move |control| {
            model.score_among(&later, &rivals, control)
        })?;
        let events = scores.events.iter();
        let columns = columns_of_rows(
            py,
            events.clone().map(|it| it.row),
            events.clone().flat_map(|it| &it.members),
        )?;
        columns
            .set_item("input_row", integers(py, events.clone().map(|it| it.input_row as u64)))?;
        columns.set_item("is_end", PyArray1::from_iter(py, events.clone().map(|it| it.is_end)))?;
        columns.set_item(
            "log_prob",
            PyArray1::from_iter(py, events.clone().map(|it| it.log_probability)),
        )?;
        columns.set_item("rank", PyArray1::from_iter(py, events.map(|it| it.rank)))?;
        Ok((columns, warnings(&scores.warnings)))
    }

    fn simulate<'py>(&self, py: Python<'py>, runs: Runs) -> PyResult<EventColumns<'py>> {
        let (model, history, mut options) =
            (self.0.clone(), self.0.history(), Simulation::default());
        (options.events, options.until) =
            (runs.n_events, runs.until.as_ref().map(OneTime::convert));
        (options.start, options.runs, options.seed) =
            (runs.start.parse().or_raise()?, runs.nsim, runs.seed);
        (options.blocked_actors, options.draw_coefficients) = (runs.blocked_actors, runs.draw_coef);
        options.first_run = runs.first_run;
        let found = interruptible(py, runs.threads, QUIET, move |control| {
            model.simulate(&options, control)
        })?;
        let (events, starts) = (
            found.runs.iter().flat_map(|run| &run.events),
            found.runs.iter().flat_map(|run| &run.starts),
        );
        let columns = columns_of_rows(
            py,
            events.clone().map(|event| history.row_of(event)),
            found.runs.iter().flat_map(|run| &run.members),
        )?;
        let shown = |&reading: &f64| history.shown_time(reading);
        columns.set_item("type", integers(py, events.clone().map(|event| event.kind)))?;
        columns.set_item("weight", PyArray1::from_iter(py, events.map(|event| event.weight)))?;
        columns.set_item("time", PyArray1::from_iter(py, starts.clone().map(shown)))?;
        columns.set_item(
            "end",
            PyArray1::from_iter(py, found.runs.iter().flat_map(|run| &run.ends).map(shown)),
        )?;
        columns.set_item(
            "instant",
            PyArray1::from_iter(py, starts.filter_map(|&it| history.shown_instant(it))),
        )?;
        columns
            .set_item("lengths", Vec::from_iter(found.runs.iter().map(|run| run.events.len())))?;
        Ok((columns, warnings(&found.warnings)))
    }

    /// Each point as its summary, and then: level, observed, low, median, high.
    fn goodness_of_fit(
        &self,
        py: Python<'_>,
        runs: usize,
        seed: u64,
        threads: Option<usize>,
    ) -> PyResult<(Vec<EnvelopePoint>, Warnings)> {
        let model = self.0.clone();
        let found = interruptible(py, threads, QUIET, move |control| {
            model.goodness_of_fit(runs, seed, control)
        })?;
        let points = found
            .envelopes
            .iter()
            .map(|it| (it.statistic, [it.level, it.observed, it.low, it.median, it.high]));
        Ok((points.collect(), warnings(&found.warnings)))
    }
}

type EnvelopePoint = (&'static str, [f64; 5]);

/// The events, the log score, the mean reciprocal rank and the recalls.
type Accurate = (usize, f64, f64, Vec<f64>);

/// For each model, and then for the three baselines.
#[pyfunction]
pub fn evaluate(
    py: Python<'_>,
    models: Vec<Vec<(Bound<PyStatistics>, Settings)>>,
    holdout: (f64, usize, Vec<usize>, bool),
    options: LikelihoodArguments,
) -> PyResult<(Vec<Accurate>, Warnings)> {
    let part = |(statistics, settings): (Bound<PyStatistics>, Settings)| {
        Ok((statistics.get().0.clone(), settings.convert()?))
    };
    let mut models: Vec<Vec<_>> = models
        .into_iter()
        .map(|parts| parts.into_iter().map(part).collect())
        .collect::<PyResult<_>>()?;
    let mut held_out = Holdout::default();
    (held_out.share, held_out.folds, held_out.recall_at, held_out.is_given_sender) = holdout;
    let found = options.run(py, move |likelihood, control| {
        models.iter_mut().flatten().for_each(|(_, own)| own.likelihood = likelihood.clone());
        remflow_core::forecast::evaluate(&models, &held_out, control)
    })?;
    let all = found.models.into_iter().chain([found.uniform, found.frequency, found.recency]);
    let row = |it: Accuracy| (it.events, it.log_score, it.mean_reciprocal_rank, it.recall);
    Ok((all.map(row).collect(), warnings(&found.warnings)))
}
