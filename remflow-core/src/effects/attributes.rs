//! Joins attribute tables to the actors and time points of a history.

use itertools::Itertools;

use super::Context;
use crate::covariates::{Covariates, Table, Variable};
use crate::design::PerActor;
use crate::error::{Result, counted, listed, quoted, refuse};
use crate::formula::Value;
use crate::history::{Labels, Source, lookalikes};

/// From this time point on, the owner has this value.
#[derive(Debug, Clone, Copy)]
pub(super) struct Setting<K> {
    pub point: usize,
    pub owner: K,
    pub value: f64,
}

/// Settings in time order, handed out as their time points arrive.
pub(super) struct Timeline<K> {
    pub settings: Vec<Setting<K>>,
    next: usize,
}

impl<K> Timeline<K> {
    pub fn new(settings: Vec<Setting<K>>) -> Self {
        Self { settings, next: 0 }
    }

    pub fn due(&mut self, point: usize) -> &[Setting<K>] {
        let start = self.next;
        self.next +=
            self.settings[start..].iter().take_while(|setting| setting.point <= point).count();
        &self.settings[start..self.next]
    }
}

impl Context<'_> {
    pub(super) fn variable(&self) -> Result<&str> {
        match self.call.text("variable") {
            Some(variable) => Ok(variable),
            None => refuse!("needs the name of a variable"),
        }
    }

    /// The effect's own data, or else those given for all effects.
    pub(super) fn data<'a>(
        &'a self,
        argument: &str,
        shared: Option<&'a Covariates>,
    ) -> Result<&'a Covariates> {
        match (self.call.argument(argument), shared) {
            (Some(Value::Covariates(own)), _) => Ok(own),
            (None, Some(shared)) => Ok(shared),
            _ => refuse!("needs its data in {argument}="),
        }
    }

    /// The ids of a column of actors. Those who are not in the history get a warning.
    pub(super) fn join(&self, labels: &Labels, source: &Source) -> Vec<Option<u32>> {
        let known = self.history().actor_ids();
        let strangers: Vec<_> =
            labels.used(0..labels.len()).filter(|name| known.id(name).is_none()).collect();
        if let Some(row) = strangers.first().and_then(|name| labels.first_row_of(name)) {
            self.warn(format!(
                "{}: ignored {} not in the history ({}); actors= puts them at risk",
                source.row(row),
                counted(strangers.len(), "actor"),
                listed(strangers)
            ));
        }
        labels.ids(known)
    }

    /// The effect's variable in `table`, for the rows that `owner_of` gives an owner. Text is coded.
    pub(super) fn timeline<K: Copy + Ord>(
        &self,
        table: &Table,
        owner_of: impl Fn(usize) -> Option<K>,
    ) -> Result<Timeline<K>> {
        let name = self.variable()?;
        let (variable, length) = table.variable(name)?;
        let times = table.times.as_ref().map(|times| self.history().locate(times)).transpose()?;
        let describe = |row: usize| {
            table.ids.iter().map(|ids| quoted(ids.get(row).unwrap_or_default())).join(" to ")
        };
        if let Variable::Text(labels) = variable {
            let place = |label: &str| Some(table.source.row(labels.first_row_of(label)?));
            let what = format!("values of {}", quoted(name));
            lookalikes(&what, labels.used(0..length), place)
                .into_iter()
                .for_each(|it| self.warn(it));
        }
        let mut rows = Vec::new();
        for row in 0..length {
            if table.ids.iter().any(|ids| ids.get(row).is_none_or(str::is_empty)) {
                refuse!("{}: the actor's id is missing or empty", table.source.row(row));
            }
            let Some(owner) = owner_of(row) else { continue };
            let (time, point) = times.as_ref().map_or((f64::NEG_INFINITY, 0), |times| times[row]);
            let value = match variable {
                Variable::Text(labels) => labels.code(row).map_or(f64::NAN, |code| code as f64),
                Variable::Numbers(values) => values[row],
                Variable::Unreadable(_) => f64::NAN,
            };
            if time.is_nan() || !value.is_finite() {
                let column = quoted(if time.is_nan() { "time" } else { name });
                refuse!(
                    "{}: the value of {} in column {column} is missing or infinite",
                    table.source.row(row),
                    describe(row)
                );
            }
            rows.push((time + 0.0, row, Setting { point, owner, value }));
        }
        rows.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.2.owner.cmp(&b.2.owner)));
        for ((time, _, one), (same_time, row, other)) in rows.iter().tuple_windows() {
            if time == same_time && one.owner == other.owner && one.value != other.value {
                refuse!(
                    "{}: a duplicate row gives {} a second value of {} for the same time",
                    table.source.row(*row),
                    describe(*row),
                    quoted(name)
                );
            }
        }
        Ok(Timeline::new(rows.into_iter().map(|(.., setting)| setting).collect()))
    }

    pub(super) fn actor_table(&self) -> Result<&Table> {
        match self.data("attr_actors", self.options.attr_actors.as_ref())? {
            Covariates::Table(table) if table.ids.len() == 1 => Ok(table),
            _ => refuse!("attr_actors must be a table with one column of actors"),
        }
    }

    /// The effect's variable, which every actor at risk has from the first selected time point.
    pub(super) fn actor_timeline(&self) -> Result<Timeline<u32>> {
        let table = self.actor_table()?;
        let ids = self.join(&table.ids[0], &table.source);
        let timeline = self.timeline(table, |row| ids[row])?;
        let mut lacks_value = self.actors_read();
        for setting in
            timeline.settings.iter().filter(|setting| setting.point <= self.frame.points.start)
        {
            lacks_value[setting.owner as usize] = false;
        }
        if lacks_value.contains(&true) {
            refuse!(
                "{}: {} is missing for {} at time {}; each actor at risk needs a row dated then or earlier",
                table.source.name(),
                quoted(self.variable()?),
                listed(
                    self.history()
                        .actors()
                        .iter()
                        .zip(lacks_value)
                        .filter_map(|(name, lacks)| lacks.then_some(name))
                ),
                self.history().time(self.frame.points.start)
            );
        }
        Ok(timeline)
    }

    pub(super) fn record_attribute(&self, mut timeline: Timeline<u32>) -> Result<PerActor> {
        self.record_actors(|news, actors| {
            timeline
                .due(news.point)
                .iter()
                .for_each(|setting| actors.set(setting.owner, setting.value));
        })
    }
}
