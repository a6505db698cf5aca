//! Histories, statistics and fits as versioned JSON.
//!
//! A file holds what they were made from: the events and options, and the formulas with their
//! tables. Loading prepares them again, so it checks all that it reads and the size of a file
//! follows that of the data. Only stored rows are written out.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::control::Control;
use crate::error::{Error, Result, quoted, refuse};
use crate::estimate::Fit;
use crate::floats;
use crate::history::{Events, History, HistoryOptions, Model};
use crate::statistics::{Arrays, Origin, Part, Statistics};

/// Version 1 is REMFlow's, which the Python package reads.
const VERSION: u64 = 2;

/// A history, with any statistics of it and any fits of those.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Saved {
    /// The events and the risk set.
    pub history: History,
    /// One for each part of the model.
    pub statistics: Vec<Statistics>,
    /// None, or one for each of the statistics.
    pub fits: Vec<Fit>,
    /// JSON of the caller's own, which is kept as it is.
    pub notes: String,
}

#[derive(Serialize, Deserialize)]
struct Header {
    schema: String,
    schema_version: u64,
}

#[derive(Serialize, Deserialize)]
struct Document {
    schema: String,
    schema_version: u64,
    events: Events,
    options: HistoryOptions,
    statistics: Vec<Written>,
    fits: Vec<Fit>,
    notes: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Written {
    Design(Origin),
    Rows(Rows),
}

#[derive(Serialize, Deserialize)]
struct Rows {
    part: Part,
    names: Vec<String>,
    points: Option<Vec<usize>>,
    #[serde(with = "floats")]
    matrices: Vec<Array2<f64>>,
    observed: Vec<Vec<u64>>,
    #[serde(with = "floats")]
    weights: Option<Vec<Array1<f64>>>,
    ids: Option<Vec<Vec<u64>>>,
}

impl Saved {
    /// A history alone.
    pub fn new(history: &History) -> Self {
        Self {
            history: history.clone(),
            statistics: Vec::new(),
            fits: Vec::new(),
            notes: "null".into(),
        }
    }

    /// What the field `schema` says.
    pub fn schema(&self) -> &'static str {
        match self.statistics.first().map(Statistics::part) {
            _ if !self.fits.is_empty() => "remflow.fit",
            None => "remflow.event_history",
            Some(Part::Sender | Part::Receiver) => "remflow.aomstats",
            Some(Part::Duration) => "remflow.remstats_duration",
            Some(Part::Tie) => "remflow.remstats",
        }
    }

    /// Every float is written so that it reads back exactly.
    pub fn to_json(&self, control: &Control) -> Result<String> {
        self.check()?;
        let document = Document {
            schema: self.schema().into(),
            schema_version: VERSION,
            events: self.history.table().clone(),
            options: self.history.options().clone(),
            statistics: self
                .statistics
                .iter()
                .map(|each| write(each, control))
                .collect::<Result<_>>()?,
            fits: self.fits.clone(),
            notes: serde_json::from_str(&self.notes).map_err(damaged)?,
        };
        serde_json::to_string(&document).map_err(damaged)
    }

    /// The `schema_version` of some JSON.
    pub fn version_of(text: &str) -> Result<u64> {
        Ok(serde_json::from_str::<Header>(text).map_err(damaged)?.schema_version)
    }

    /// Reads what [`to_json`](Self::to_json) wrote. It runs no code from the text.
    pub fn from_json(text: &str, control: &Control) -> Result<Self> {
        let Header { schema, schema_version } = serde_json::from_str(text).map_err(damaged)?;
        if schema_version != VERSION {
            refuse!(
                "{} has the unknown schema_version {schema_version}; this remflow writes {VERSION}",
                quoted(&schema)
            );
        }
        let document: Document = serde_json::from_str(text).map_err(damaged)?;
        let history = History::new(&document.events, &document.options, control)?;
        let statistics = document.statistics.into_iter().map(|each| read(each, &history, control));
        let statistics = statistics.collect::<Result<_>>()?;
        let saved =
            Self { history, statistics, fits: document.fits, notes: document.notes.to_string() };
        saved.check()?;
        if saved.schema() != schema {
            refuse!(
                "the schema is {}, but the content is that of '{}'",
                quoted(&schema),
                saved.schema()
            );
        }
        Ok(saved)
    }

    fn check(&self) -> Result<()> {
        let parts = Vec::from_iter(self.statistics.iter().map(Statistics::part));
        let is_model = parts.len() <= 1
            || (parts == [Part::Sender, Part::Receiver] && self.history.model() == Model::Actor);
        if !is_model || self.statistics.iter().any(|each| *each.history() != self.history) {
            refuse!("the statistics are not the parts of one model of this history");
        }
        let belongs = |(fit, statistics): (&Fit, &Statistics)| {
            let count = fit.names.len();
            fit.details.as_ref().is_none_or(|details| details.is_whole(count))
                && fit.names == statistics.names()
                && [&fit.coefficients, &fit.gradient].map(Array1::len) == [count; 2]
                && [&fit.covariance, &fit.information].map(Array2::dim) == [(count, count); 2]
        };
        let is_paired =
            self.fits.len() == parts.len() && self.fits.iter().zip(&self.statistics).all(belongs);
        if !(self.fits.is_empty() || is_paired) {
            refuse!("the fits do not belong to the statistics");
        }
        Ok(())
    }
}

fn damaged(error: serde_json::Error) -> Error {
    let reason: String = error.to_string().chars().take(200).collect();
    Error::Input(format!("this is not remflow's JSON, or it is damaged: {reason}"))
}

fn write(statistics: &Statistics, control: &Control) -> Result<Written> {
    if let Some((_, origin)) = statistics.design() {
        return Ok(Written::Design(origin.clone()));
    }
    let values = statistics.stacked(None, control)?;
    let arrays = statistics.arrays_with(statistics.names().to_vec(), values.view());
    Ok(Written::Rows(Rows {
        matrices: arrays.matrices.iter().map(|matrix| matrix.to_owned()).collect(),
        weights: arrays.weights.map(|all| all.iter().map(|weights| weights.to_owned()).collect()),
        part: arrays.part,
        names: arrays.names,
        points: arrays.points,
        observed: arrays.observed,
        ids: arrays.ids,
    }))
}

fn read(written: Written, history: &History, control: &Control) -> Result<Statistics> {
    match written {
        Written::Design(Origin { recipes, columns }) => {
            let sources = recipes.iter().map(|recipe| recipe.follow(history, control));
            let mut sources: Vec<_> = sources.collect::<Result<_>>()?;
            let is_whole = |only: &Statistics| {
                (0..only.names().len()).map(|k| (0, k)).eq(columns.iter().copied())
            };
            match sources.as_slice() {
                [only] if is_whole(only) => Ok(sources.remove(0)),
                _ => Statistics::pick(&sources, &columns, control),
            }
        }
        Written::Rows(Rows { part, names, points, matrices, observed, weights, ids }) => {
            let mut arrays =
                Arrays::new(names, matrices.iter().map(|matrix| matrix.view()).collect(), observed);
            arrays.weights =
                weights.as_ref().map(|all| all.iter().map(|weights| weights.view()).collect());
            (arrays.part, arrays.points, arrays.ids) = (part, points, ids);
            Statistics::from_arrays(history, &arrays, control)
        }
    }
}
