//! What statistics were made from, so that they can be saved, or made again in another way.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::recipe::Recipe;
use super::{Makeup, Statistics};
use crate::control::Control;
use crate::design::Motion;
use crate::error::{Result, listed, refuse};
use crate::history::History;

/// It is empty for the caller's own arrays.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub recipes: Vec<Arc<Recipe>>,
    /// For each column, a recipe and a column of that one.
    pub columns: Vec<(usize, usize)>,
    /// For each recipe, what each of its columns is made of.
    #[serde(default)]
    pub makeups: Vec<Vec<Makeup>>,
    /// The names of columns that were picked, which may differ from those in their recipes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// Whether the last column is an offset.
    #[serde(skip)]
    pub has_offset: bool,
    /// What changes between time points.
    #[serde(flatten)]
    pub motion: Motion,
    /// For each column, whether it moves smoothly between time points.
    #[serde(skip)]
    pub drifts: Vec<bool>,
    /// The terms whose half-life is still to be estimated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub estimated: Vec<String>,
    /// What a fit has taken off each statistic of a duration model, if anything.
    #[serde(skip)]
    pub shift: Vec<f64>,
}

impl Origin {
    pub fn changed(&self, change: impl Fn(&mut Recipe)) -> Self {
        let mut changed = self.clone();
        changed.recipes.iter_mut().for_each(|recipe| change(Arc::make_mut(recipe)));
        changed
    }

    pub fn with_half_lives<'a>(
        &self,
        known: impl Iterator<Item = (&'a String, f64)> + Clone,
    ) -> Self {
        self.changed(|recipe| {
            recipe.half_lives.extend(known.clone().map(|(term, it)| (term.clone(), it)))
        })
    }

    pub fn follow(&self, history: &History, control: &Control) -> Result<Statistics> {
        let sources = self.recipes.iter().map(|recipe| recipe.follow(history, control));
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
    pub(crate) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    pub(crate) fn check_known(&self) -> Result<()> {
        match self.origin().estimated.as_slice() {
            [] => Ok(()),
            terms => refuse!(
                "the half-life of {} is to be estimated, which only a maximum-likelihood fit without \
                 WAIC and cluster does; for this, give memory_value a number",
                listed(terms)
            ),
        }
    }
}
