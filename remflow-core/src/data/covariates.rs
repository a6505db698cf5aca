//! Tables of attributes of actors, dyads and events.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::history::{History, Labels, Membership, Source, Times};
use crate::support::{Result, listed, quoted, refuse, unknown};

/// One column of a table.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Variable {
    /// Numbers; NaN is missing.
    Numbers(#[serde(with = "crate::support::floats")] Vec<f64>),
    /// Categories.
    Text(Labels),
    /// A column that could not be read, and why. It is an error only if an effect uses it.
    Unreadable(String),
}

impl PartialEq for Variable {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Numbers(a), Self::Numbers(b)) => {
                itertools::equal(a.iter().map(|x| x.to_bits()), b.iter().map(|x| x.to_bits()))
            }
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Unreadable(a), Self::Unreadable(b)) => a == b,
            _ => false,
        }
    }
}

impl From<Vec<f64>> for Variable {
    fn from(values: Vec<f64>) -> Self {
        Self::Numbers(values)
    }
}

impl From<Labels> for Variable {
    fn from(values: Labels) -> Self {
        Self::Text(values)
    }
}

/// Attributes in long form: a row names an actor, a dyad or an event, and holds its values.
///
/// ```
/// use remflow_core::{Covariates, Table};
///
/// let names = ["ann", "bo", "ann"].into_iter().collect();
/// let table = Table::of_actors(names).with_times([0.0, 0.0, 12.5]).with("rank", vec![1.0, 2.0, 3.0]);
/// let attr_actors = Covariates::Table(table);
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// No column for events, one for actors, two for dyads.
    pub(crate) ids: Vec<Labels>,
    pub(crate) times: Option<Times>,
    pub(crate) source: Source,
    variables: Vec<(String, Variable)>,
}

impl Table {
    /// A table whose rows belong to these actors.
    pub fn of_actors(names: Labels) -> Self {
        Self::new(vec![names], "attr_actors")
    }

    /// A table whose rows belong to these dyads.
    pub fn of_dyads(senders: Labels, receivers: Labels) -> Self {
        Self::new(vec![senders, receivers], "attr_dyads")
    }

    /// A table with a row per event, in the order in which the events were given, or per time point.
    pub fn of_events() -> Self {
        Self::new(Vec::new(), "event_attr")
    }

    /// A table for `clock`: each row holds from its time to the next.
    pub fn of_clock(times: impl Into<Times>) -> Self {
        Self::new(Vec::new(), "attr_clock").with_times(times)
    }

    fn new(ids: Vec<Labels>, name: &str) -> Self {
        Self { ids, times: None, source: Source::new(name), variables: Vec::new() }
    }

    /// Dates each row: its values hold from that time on. Without times they hold throughout.
    pub fn with_times(self, times: impl Into<Times>) -> Self {
        Self { times: Some(times.into()), ..self }
    }

    /// Sets how messages refer to the table.
    pub fn with_source(self, source: Source) -> Self {
        Self { source, ..self }
    }

    /// Adds a column.
    pub fn with(mut self, name: impl Into<String>, values: impl Into<Variable>) -> Self {
        self.variables.push((name.into(), values.into()));
        self
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.variables.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Whether the column `known` answers to `name`. The exact spelling goes first.
    fn is_meant(&self, known: &str, name: &str) -> bool {
        let is_exact = || self.variables.iter().any(|(known, _)| known == name);
        known == name || (simplified(known).eq(simplified(name)) && !is_exact())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.variables.iter().any(|(known, _)| self.is_meant(known, name))
    }

    /// `length`, if the columns of ids and of times have it.
    pub(crate) fn checked_length(&self, length: usize) -> Result<usize> {
        let mut lengths =
            self.ids.iter().map(Labels::len).chain(self.times.as_ref().map(Times::len));
        if lengths.any(|other| other != length) {
            refuse!("the columns of {} differ in length", self.source.name());
        }
        Ok(length)
    }

    /// The column `name` and its length, which is that of the other columns.
    pub(crate) fn variable(&self, name: &str) -> Result<(&Variable, usize)> {
        let source = self.source.name();
        let mut matches = self.variables.iter().filter(|(known, _)| self.is_meant(known, name));
        let Some((_, variable)) = matches.next() else {
            let names: Vec<&str> = self.variables.iter().map(|(name, _)| name.as_str()).collect();
            return Err(unknown(&format!("column of {source}"), name, &names));
        };
        if matches.next().is_some() {
            refuse!("{source} has more than one column {}", quoted(name));
        }
        let length = match variable {
            Variable::Numbers(values) => values.len(),
            Variable::Text(labels) => labels.len(),
            Variable::Unreadable(reason) => refuse!("{reason}"),
        };
        Ok((variable, self.checked_length(length)?))
    }

    /// Of its `length` rows, those for a sequence: all, unless it has the column of the sequences.
    pub(crate) fn rows_for(&self, sequence: Option<&Membership>, length: usize) -> Vec<usize> {
        let column = sequence.and_then(|it| Some((self.variable(&it.column).ok()?.0, &it.label)));
        let number = column.and_then(|(_, label)| label.parse::<f64>().ok());
        let is_its = |&row: &usize| match column {
            Some((Variable::Text(labels), label)) => {
                row < labels.len() && labels.get(row) == Some(label)
            }
            Some((Variable::Numbers(values), _)) => values.get(row).copied() == number,
            _ => true,
        };
        (0..length).filter(is_its).collect()
    }

    /// Without the variables other than these and the column of the sequences of `history`.
    pub(crate) fn only(&self, variables: &[&str], history: &History) -> Self {
        let sequences = history.table().sequences.as_ref().map(|it| it.0.as_str());
        let is_read = |(known, _): &&(String, Variable)| {
            variables.iter().chain(&sequences).any(|name| self.is_meant(known, name))
        };
        Self {
            ids: self.ids.clone(),
            times: self.times.clone(),
            source: self.source.clone(),
            variables: self.variables.iter().filter(is_read).cloned().collect(),
        }
    }

    pub(crate) fn require_numbers(&self, name: &str) -> Result<()> {
        let Variable::Text(labels) = self.variable(name)?.0 else { return Ok(()) };
        let is_text =
            |&row: &usize| labels.get(row).is_some_and(|cell| cell.parse::<f64>().is_err());
        let row = (0..labels.len()).find(is_text).unwrap_or(0);
        let numeric =
            self.variables.iter().filter(|(_, values)| matches!(values, Variable::Numbers(_)));
        refuse!(
            "{}: column {} holds text, such as {}, and this effect needs numbers; same() takes text, and so does categorical=True. \
             Numeric columns: [{}]",
            self.source.row(row),
            quoted(name),
            listed(labels.used((row..labels.len()).take(1))),
            listed(numeric.map(|(name, _)| name))
        )
    }
}

/// A column's name without letter case, spaces, `_` and `-`.
fn simplified(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(|&c| !(c.is_whitespace() || c == '_' || c == '-'))
        .flat_map(char::to_lowercase)
}

/// Data that an effect reads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Covariates {
    /// Attributes in long form.
    Table(Table),
    /// Actors by actors in id order for `dyad`; time points by rows of the risk set for `userStat`.
    Matrix(#[serde(with = "crate::support::floats")] Array2<f64>),
    /// Senders by receivers, matched by label, for `dyad`.
    LabelledMatrix {
        /// The label of each row.
        senders: Labels,
        /// The label of each column.
        receivers: Labels,
        /// The values.
        #[serde(with = "crate::support::floats")]
        values: Array2<f64>,
    },
}

impl Covariates {
    /// The same, with [`Table::only`] some variables.
    pub(crate) fn only(&self, variables: &[&str], history: &History) -> Self {
        let Self::Table(table) = self else { return self.clone() };
        Self::Table(table.only(variables, history))
    }
}
