//! What statistics were made from, so that they can be saved, or made again in another way.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Statistics;
use super::meaning::ColumnTerms;
use super::specification::ModelSpec;
use crate::data::History;
use crate::design::Motion;
use crate::support::{Control, Result, listed, refuse};

/// It is empty for the caller's own arrays.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Provenance {
    #[serde(rename = "recipes")]
    pub specs: Vec<Arc<ModelSpec>>,
    /// For each column, a specification and a column of that one.
    pub columns: Vec<(usize, usize)>,
    /// For each specification, what each of its columns is made of.
    #[serde(default, rename = "makeups")]
    pub column_terms: Vec<Vec<ColumnTerms>>,
    /// The names of columns that were picked, which may differ from those in their specifications.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// What changes between time points.
    #[serde(flatten)]
    pub motion: Motion,
    /// The terms whose half-life is still to be estimated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub estimated: Vec<String>,
    /// What stands in for missing attributes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// What a fit has taken off each statistic of a duration model, if anything.
    #[serde(skip)]
    pub shift: Vec<f64>,
}

impl Provenance {
    /// That of all `count` columns of one specification.
    pub fn whole(spec: Arc<ModelSpec>, count: usize) -> Self {
        Self { specs: vec![spec], columns: (0..count).map(|k| (0, k)).collect(), ..Self::default() }
    }

    pub fn changed(&self, change: impl Fn(&mut ModelSpec)) -> Self {
        let mut changed = self.clone();
        changed.specs.iter_mut().for_each(|spec| change(Arc::make_mut(spec)));
        changed
    }

    pub fn with_half_lives<'a>(
        &self,
        known: impl Iterator<Item = (&'a String, f64)> + Clone,
    ) -> Self {
        self.changed(|spec| {
            spec.half_lives.extend(known.clone().map(|(term, it)| (term.clone(), it)))
        })
    }

    pub fn compute(&self, history: &History, control: &Control) -> Result<Statistics> {
        let sources = self.specs.iter().map(|spec| spec.compute(history, control));
        let mut sources: Vec<_> = sources.collect::<Result<_>>()?;
        let is_whole = |only: &Statistics| {
            (0..only.names().len()).map(|k| (0, k)).eq(self.columns.iter().copied())
                && (self.names.is_empty() || self.names == only.names())
        };
        match sources.as_slice() {
            [only] if is_whole(only) => Ok(sources.remove(0)),
            _ => Statistics::pick_as(&sources, &self.columns, &self.names, control),
        }
    }
}

impl Statistics {
    pub(crate) fn provenance(&self) -> &Provenance {
        &self.0.provenance
    }

    pub(crate) fn check_known(&self) -> Result<()> {
        match self.provenance().estimated.as_slice() {
            [] => Ok(()),
            terms => refuse!(
                "the half-life of {} is to be estimated, which only a maximum-likelihood fit without \
                 WAIC and cluster does; for this, give memory_value a number",
                listed(terms)
            ),
        }
    }
}
