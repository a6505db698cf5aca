//! Joins attribute tables to the actors and time points of a history.

use itertools::Itertools;

use super::context::Context;
use super::memory::TimePointUpdate;
use super::missing::{Missing, Unknown};
use crate::data::{Covariates, History, Labels, Side, Source, Table, Variable, lookalikes};
use crate::design::PerActor;
use crate::formula::Value;
use crate::support::{Result, counted, listed, quoted, refuse};

/// From this time on, the owner has this value.
#[derive(Debug, Clone, Copy)]
pub(super) struct Setting<K> {
    pub time: f64,
    /// The first time point at or after it.
    pub point: usize,
    pub owner: K,
    pub value: f64,
}

/// Settings in time order, handed out as their times arrive.
#[derive(Clone)]
pub(super) struct Timeline<K> {
    pub settings: Vec<Setting<K>>,
    /// Whether their times are dates, and not times on the history's clock.
    pub has_dates: bool,
    next: usize,
}

impl<K: Clone> Timeline<K> {
    pub fn new(settings: Vec<Setting<K>>, has_dates: bool) -> Self {
        Self { settings, has_dates, next: 0 }
    }

    pub fn due(&mut self, update: &TimePointUpdate) -> &[Setting<K>] {
        let (start, state) = (self.next, update.when.state);
        let now = if self.has_dates { state.date } else { state.time };
        self.next +=
            self.settings[start..].iter().take_while(|setting| setting.time <= now).count();
        &self.settings[start..self.next]
    }

    pub fn mapped(&self, change: impl Fn(f64) -> f64) -> Self {
        let mut mapped = self.clone();
        mapped.settings.iter_mut().for_each(|setting| setting.value = change(setting.value));
        mapped
    }

    /// The reading from which each setting holds.
    pub fn readings(&self, history: &History) -> Vec<f64> {
        let reading = |setting: &Setting<K>| {
            let at_point = history.readings().get(setting.point).map_or(f64::INFINITY, |&it| it);
            match (self.has_dates, history.reads_ranks()) {
                (true, true) => at_point,
                (true, false) => setting.time,
                (false, _) => at_point.min(setting.time - history.offset()),
            }
        };
        self.settings.iter().map(reading).collect()
    }
}

impl Context<'_> {
    pub(super) fn variable(&self) -> Result<&str> {
        match self.call.text("variable") {
            Some(variable) => Ok(variable),
            None => refuse!("needs the name of a variable"),
        }
    }

    /// The table that stands in for an `argument` of all effects.
    pub(super) fn shared_table(&self, argument: &str) -> Option<&Covariates> {
        self.setup.tables.iter().find(|it| it.0 == argument).and_then(|it| it.1)
    }

    /// The effect's own data, or else those given for all effects.
    pub(super) fn data(&self, argument: &str) -> Result<&Covariates> {
        match (self.call.argument(argument), self.shared_table(argument)) {
            (Some(Value::Covariates(own)), _) => Ok(own),
            (None, Some(shared)) => Ok(shared),
            _ => refuse!("needs its data in {argument}="),
        }
    }

    /// The ids of a column of actors on one side. Those who are not in the history get a warning.
    pub(super) fn join(&self, labels: &Labels, source: &Source, side: Side) -> Vec<Option<u32>> {
        let known = self.history().actor_ids();
        let elsewhere = self.history().membership().map(|sequence| &sequence.all_actors);
        let is_stranger = |name: &&str| {
            Side::BOTH.iter().all(|&side| known.id_on(name, side).is_none())
                && elsewhere.is_none_or(|all| !all.contains(*name))
        };
        let strangers: Vec<_> = labels.used(0..labels.len()).filter(is_stranger).collect();
        if let Some(row) = strangers.first().and_then(|name| labels.first_row_of(name)) {
            self.warn(format!(
                "{}: ignored {} not in the history ({}); actors= puts them at risk",
                source.row(row),
                counted(strangers.len(), "actor"),
                listed(strangers)
            ));
        }
        labels.ids_on(known, side)
    }

    /// The effect's variable in `table`, for the rows that `owner_of` gives an owner. Text is coded,
    /// and a missing value of an actor is NaN.
    pub(super) fn timeline<K: Copy + Ord>(
        &self,
        table: &Table,
        owner_of: impl Fn(usize) -> Option<K>,
    ) -> Result<Timeline<K>> {
        let name = self.variable()?;
        let (variable, length) = table.variable(name)?;
        let times = table
            .times
            .as_ref()
            .map(|times| self.history().locate(times, table.source.name()))
            .transpose()?;
        let describe = |row: usize| {
            let ids =
                table.ids.iter().map(|ids| quoted(ids.get(row).unwrap_or_default())).join(" to ");
            if ids.is_empty() { "the clock".to_owned() } else { ids }
        };
        if let Variable::Text(labels) = variable {
            let place = |label: &str| Some(table.source.row(labels.first_row_of(label)?));
            let what = format!("values of {}", quoted(name));
            lookalikes(&what, labels.used(0..length), place)
                .into_iter()
                .for_each(|it| self.warn(it));
        }
        let mut rows = Vec::new();
        for row in table.rows_for(self.history().membership(), length) {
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
            if time.is_nan() || value.is_infinite() || (value.is_nan() && table.ids.len() != 1) {
                let column = quoted(if time.is_nan() { "time" } else { name });
                refuse!(
                    "{}: the value of {} in column {column} is missing or infinite",
                    table.source.row(row),
                    describe(row)
                );
            }
            rows.push((time + 0.0, row, Setting { time, point, owner, value }));
        }
        rows.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.2.owner.cmp(&b.2.owner)));
        for ((time, _, one), (same_time, row, other)) in rows.iter().tuple_windows() {
            if time == same_time
                && one.owner == other.owner
                && one.value != other.value
                && !(one.value.is_nan() && other.value.is_nan())
            {
                refuse!(
                    "{}: a duplicate row gives {} a second value of {} for the same time",
                    table.source.row(*row),
                    describe(*row),
                    quoted(name)
                );
            }
        }
        // Which waits have nodes must not depend on which time points are selected.
        let first =
            if self.history().is_continuous() { 0 } else { self.risk_sets.points.start + 1 };
        if !table.ids.is_empty() && rows.iter().any(|row| row.2.point >= first && row.0.is_finite())
        {
            self.moves_at(rows.iter().map(|row| row.0).dedup());
        }
        let has_dates = table.times.as_ref().is_some_and(|it| self.history().locates_by_date(it));
        Ok(Timeline::new(rows.into_iter().map(|(.., setting)| setting).collect(), has_dates))
    }

    pub(super) fn actor_table(&self) -> Result<&Table> {
        match self.data("attr_actors")? {
            Covariates::Table(table) if table.ids.len() == 1 => Ok(table),
            _ => refuse!("attr_actors must be a table with one column of actors"),
        }
    }

    /// The effect's variable for the actors on `side`, or on either. `unknown` says what stands in
    /// for a missing value, unless that is an error.
    pub(super) fn actor_timeline(
        &self,
        side: Option<Side>,
        unknown: Unknown,
    ) -> Result<Timeline<u32>> {
        let (table, history) = (self.actor_table()?, self.history());
        let (names, mut ids) = (&table.ids[0], Vec::new());
        for (row, id) in
            self.join(names, &table.source, side.unwrap_or(Side::Sender)).into_iter().enumerate()
        {
            ids.push(match names.get(row).filter(|_| side.is_none()) {
                Some(name) => history.actor_ids().only_id(name, || table.source.row(row))?,
                None => id,
            });
        }
        let mut timeline = self.timeline(table, |row| ids[row])?;
        // What stands in for a value must not depend on which time points are selected.
        let is_error = self.setup.missing == Missing::Error;
        let points =
            if is_error { self.risk_sets.points.clone() } else { 0..history.time_points() };
        let (first, mut lacks_value) = (points.start, self.actors_read());
        let entry = |actor: u32| {
            let is_read = side.is_none_or(|side| history.riskset().mode(side).contains(&actor));
            let entry =
                history.first_presence(actor, first, history.is_continuous() && !self.is_ordinal());
            let (end, all) = (points.end, history.time_points());
            entry.filter(|&point| is_read && point.min(all - 1) < end)
        };
        (0..).zip(&mut lacks_value).for_each(|(actor, lacks)| *lacks &= entry(actor).is_some());
        let given = (!is_error).then(|| timeline.clone());
        let mut is_seen = vec![false; lacks_value.len()];
        for setting in &mut timeline.settings {
            if !std::mem::replace(&mut is_seen[setting.owner as usize], true) {
                lacks_value[setting.owner as usize] &= entry(setting.owner) < Some(setting.point);
                if !lacks_value[setting.owner as usize] {
                    // It is needed during the waiting time before, too.
                    setting.time = f64::NEG_INFINITY;
                }
            }
        }
        let lacking = Vec::from_iter(lacks_value.iter().positions(|&it| it).map(|it| it as u32));
        let unset =
            |&owner: &u32| Setting { time: f64::NEG_INFINITY, point: 0, owner, value: f64::NAN };
        timeline.settings.splice(0..0, lacking.iter().map(unset));
        timeline.settings.sort_by(|a, b| a.time.total_cmp(&b.time));
        match given {
            _ if !timeline.settings.iter().any(|it| it.value.is_nan()) => Ok(timeline),
            None => {
                let point = lacking.iter().filter_map(|&it| entry(it)).min();
                Err(self.lacking(table, &ids, &timeline, &lacking, point)?)
            }
            Some(given) => self.filled(timeline, &given, unknown),
        }
    }

    pub(super) fn record_attribute(&self, mut timeline: Timeline<u32>) -> Result<PerActor> {
        self.record_actors(move |update, actors| {
            timeline
                .due(update)
                .iter()
                .for_each(|setting| actors.set(setting.owner, setting.value));
        })
    }
}
