//! Further pasts that an effect can read in place of the modelled events.

mod feed;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::data::{History, Table};
use crate::formula::Memory;
use crate::support::{Result, quoted, refuse, unknown};

pub(super) use feed::Feed;

/// A past that effects name in `network=`. By default it is the modelled events.
///
/// ```
/// use remflow_core::{Network, StatisticsOptions, Table};
///
/// let (from, to) = (["ann", "bo"].into_iter().collect(), ["bo", "cy"].into_iter().collect());
/// let friends = Table::of_dyads(from, to).with_times([0.5, 7.0]);
/// let mut options = StatisticsOptions::default();
/// options.networks.insert("friends".into(), Network::of_table(friends));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Network {
    /// A table of dyads. Each row adds its column `weight`, or 1; with a column `value` it sets the
    /// tie instead. A column `type` gives it a type. A row counts after its time, and without one
    /// from the start.
    pub table: Option<Table>,
    /// Whether the modelled events count beside the table.
    pub with_events: bool,
    /// Only rows and events of these types count. If it is empty, all do.
    pub event_types: Vec<String>,
    /// What takes the place of their weights.
    pub weight: Option<NetworkWeight>,
    /// Whether a row counts in its own direction alone. By default as in the history.
    pub directed: Option<bool>,
    /// Its own memory, if any. With several intervals, an effect has a column for each.
    pub memories: Vec<Memory>,
}

/// The weight of each row and event of a [`Network`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NetworkWeight {
    /// The same for all.
    Constant(f64),
    /// A column of the table, and for the modelled events one of their attributes.
    Column(String),
}

/// Networks by their names.
pub(crate) type Networks = BTreeMap<String, Network>;

impl Network {
    /// The rows of a table alone.
    pub fn of_table(table: Table) -> Self {
        Self { table: Some(table), ..Self::default() }
    }

    pub(crate) fn find<'a>(networks: &'a Networks, name: &str) -> Result<&'a Self> {
        match networks.get(name) {
            Some(network) => Ok(network),
            None if networks.is_empty() => refuse!(
                "there is no network {0}; pass networks={{{0}: table}} to remstats",
                quoted(name)
            ),
            None => {
                Err(unknown("network", name, &Vec::from_iter(networks.keys().map(String::as_str))))
            }
        }
    }

    fn takes_events(&self) -> bool {
        self.with_events || self.table.is_none()
    }

    /// The column of weights that it reads among the attributes of the modelled events.
    pub(crate) fn event_variable(&self) -> Option<&str> {
        match &self.weight {
            Some(NetworkWeight::Column(name)) if self.takes_events() => Some(name),
            _ => None,
        }
    }

    /// Keeps the columns that it does not read out of a saved file.
    pub(crate) fn drop_unread_columns(&mut self, history: &History) {
        let read = match &self.weight {
            Some(NetworkWeight::Column(name)) => vec!["type", name],
            _ => vec!["type", "weight", "value"],
        };
        self.table = self.table.as_ref().map(|table| table.only(&read, history));
    }

    fn sets_values(&self) -> bool {
        let has_values = self.table.as_ref().is_some_and(|table| table.has("value"));
        has_values && !matches!(self.weight, Some(NetworkWeight::Column(_)))
    }

    fn has_times(&self) -> bool {
        self.takes_events() || self.table.as_ref().is_some_and(|table| table.times.is_some())
    }

    /// Whether its ties have ages, so that they can fade or expire.
    pub(crate) fn can_forget(&self) -> bool {
        self.has_times() && !self.sets_values()
    }
}
