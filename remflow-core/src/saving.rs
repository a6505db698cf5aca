//! Histories, statistics and fits as versioned JSON.
//!
//! A file holds what they were made from: the events and options, and the formulas with the
//! variables that they read. Loading prepares them again, so it checks all that it reads and the
//! size of a file follows that of the data. Only stored rows are written out.

use crate::design::GuidedStep;
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::data::{Events, History, HistoryOptions, Model};
use crate::design::Part;
use crate::estimate::Fit;
use crate::statistics::{Arrays, Provenance, Statistics};
use crate::support::{Control, Error, Result, floats, quoted, refuse};

/// Version 1 is REMFlow's, which the Python package reads.
const VERSION: u64 = 3;

/// It has no convention, and so opens under remverse's. All else in it reads as it does now.
const OLDEST_VERSION: u64 = 2;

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
struct FileHeader {
    schema: String,
    schema_version: u64,
}

#[derive(Serialize, Deserialize)]
struct Document {
    schema: String,
    schema_version: u64,
    events: Events,
    options: HistoryOptions,
    /// Which sequence of those events is the history, unless all are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sequence: Option<usize>,
    statistics: Vec<Written>,
    fits: Vec<Fit>,
    notes: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Written {
    Design(Provenance),
    Rows(SavedRows),
}

#[derive(Serialize, Deserialize)]
struct SavedRows {
    part: Part,
    names: Vec<String>,
    points: Option<Vec<usize>>,
    #[serde(with = "floats")]
    matrices: Vec<Array2<f64>>,
    observed: Vec<Vec<u64>>,
    #[serde(with = "floats")]
    weights: Option<Vec<Array1<f64>>>,
    ids: Option<Vec<Vec<u64>>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    guided: Option<Vec<GuidedStep>>,
    /// That of a sample.
    #[serde(default, rename = "origin")]
    provenance: Provenance,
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
        match self.statistics.first().map(|it| it.part()) {
            _ if !self.fits.is_empty() => "remflow.fit",
            None => "remflow.event_history",
            _ if self.history.model() == Model::Hyper => "remflow.hyperstats",
            Some(Part::Sender | Part::Receiver | Part::Set) => "remflow.aomstats",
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
            options: self.history.settled_options(),
            sequence: self.history.membership().map(|sequence| sequence.index),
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
        Ok(serde_json::from_str::<FileHeader>(text).map_err(damaged)?.schema_version)
    }

    /// Reads what [`to_json`](Self::to_json) wrote. It runs no code from the text.
    pub fn from_json(text: &str, control: &Control) -> Result<Self> {
        let FileHeader { schema, schema_version } = serde_json::from_str(text).map_err(damaged)?;
        if !(OLDEST_VERSION..=VERSION).contains(&schema_version) {
            refuse!(
                "{} has the unknown schema_version {schema_version}; this remflow writes {VERSION}",
                quoted(&schema)
            );
        }
        let document: Document = serde_json::from_str(text).map_err(damaged)?;
        let history = History::new(&document.events, &document.options, control)?;
        let history = match document.sequence.map(|index| history.sequences().get(index)) {
            None => history,
            Some(Some(sequence)) => sequence.clone(),
            Some(None) => refuse!("the events lack the sequence that is named"),
        };
        let statistics = document.statistics.into_iter().map(|each| read(each, &history, control));
        let statistics = statistics.collect::<Result<_>>()?;
        let mut saved =
            Self { history, statistics, fits: document.fits, notes: document.notes.to_string() };
        saved.check()?;
        for (fit, statistics) in saved.fits.iter_mut().zip(&saved.statistics) {
            fit.names = statistics.coefficient_names().to_vec();
        }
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
        let parts = &self.statistics;
        if !parts.is_empty() && *Statistics::history_of_parts(parts)? != self.history {
            refuse!("the statistics are not the parts of one model of this history");
        }
        let belongs = |(fit, statistics): (&Fit, &Statistics)| fit.check(statistics).is_ok();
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
    let provenance = statistics.provenance().trimmed(statistics.history());
    if statistics.is_split() {
        refuse!(
            "statistics with split waiting times cannot be saved; save those that they came from"
        );
    }
    // Sets are drawn again from their seed.
    if !statistics.is_stored() || statistics.part() == Part::Set {
        // Loading finds again what moves.
        return Ok(Written::Design(Provenance { motion: Default::default(), ..provenance }));
    }
    let values = statistics.stacked_as_they_are(None, control)?;
    let arrays = statistics.arrays_with(statistics.columns().to_vec(), values.view());
    Ok(Written::Rows(SavedRows {
        matrices: arrays.matrices.iter().map(|matrix| matrix.to_owned()).collect(),
        weights: arrays.weights.map(|all| all.iter().map(|weights| weights.to_owned()).collect()),
        part: arrays.part,
        names: arrays.names,
        points: arrays.points,
        observed: arrays.observed,
        ids: arrays.ids,
        guided: arrays.guided,
        provenance,
    }))
}

fn read(written: Written, history: &History, control: &Control) -> Result<Statistics> {
    match written {
        Written::Design(provenance) => provenance.compute(history, control),
        Written::Rows(SavedRows {
            part,
            names,
            points,
            matrices,
            observed,
            weights,
            ids,
            guided,
            provenance,
        }) => {
            if !provenance.specs.is_empty()
                && (provenance.columns.len() != names.len() || !provenance.motion.is_sound())
            {
                refuse!("the sample does not agree with its formula");
            }
            let mut arrays =
                Arrays::new(names, matrices.iter().map(|matrix| matrix.view()).collect(), observed);
            arrays.weights =
                weights.as_ref().map(|all| all.iter().map(|weights| weights.view()).collect());
            (arrays.part, arrays.points, arrays.ids, arrays.provenance) =
                (part, points, ids, provenance);
            Statistics::from_arrays(history, &Arrays { guided, ..arrays }, control)
        }
    }
}
