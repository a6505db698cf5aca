//! What becomes of an actor whose attribute is missing.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::attributes::{Setting, Timeline};
use super::context::Context;
use super::memory::RunningMean;
use crate::data::{Absence, Table, Variable, lookalikes};
use crate::support::{Error, Result, counted, listed, option_enum, quoted, refuse};

option_enum! {
    /// What becomes of an actor while an attribute that the model reads is missing.
    pub enum Missing for "missing" {
        /// It is an error.
        Error = "error",
        /// It gets the mean of the others at that time. Among categories it is a level of its own,
        /// and `same` matches it with nobody.
        Mean = "mean",
        /// It is not at risk, and its events are not scored.
        Absent = "absent",
    }
}

/// The value that stands for the level of all unknown values.
pub(super) const UNKNOWN_LEVEL: f64 = f64::MAX;

/// What an effect takes for a missing value under [`Missing::Mean`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unknown {
    Mean,
    /// The same, and NaN under [`Missing::Absent`].
    MeanOrSkipped,
    Level,
    /// A value that no other actor has.
    Unmatched,
}

impl Context<'_> {
    /// The error for the NaN in `timeline`. The `unlisted` actors have no row yet at `point`, and
    /// `ids` has the actor of each row.
    pub(super) fn lacking(
        &self,
        table: &Table,
        ids: &[Option<u32>],
        timeline: &Timeline<u32>,
        unlisted: &[u32],
        point: Option<usize>,
    ) -> Result<Error> {
        let (history, name) = (self.history(), self.variable()?);
        let label = |&actor: &u32| history.actors()[actor as usize].as_str();
        let first = if let Some(point) = point {
            let need = match table.times.as_ref().is_some_and(|times| !times.is_all_zero()) {
                true => {
                    let when = history.shown_moment(point.min(history.time_points() - 1));
                    format!(" at time {when}; each actor at risk needs a row dated then or earlier")
                }
                false => "; each actor at risk needs a row".to_owned(),
            };
            let near = unlisted.iter().map(label).chain(table.ids[0].used(0..ids.len()));
            let near =
                lookalikes("Ids", near, |_| None).map_or_else(String::new, |it| format!(". {it}"));
            format!(
                "{}: {} is missing for {}{need}{near}",
                table.source.name(),
                quoted(name),
                listed(unlisted.iter().map(label))
            )
        } else {
            let (variable, length) = table.variable(name)?;
            let mut rows = table.rows_for(history.membership(), length).into_iter();
            let row =
                rows.find(|&row| ids[row].is_some() && is_missing(variable, row)).unwrap_or(0);
            let actor = quoted(table.ids[0].get(row).unwrap_or_default());
            format!(
                "{}: the value of {actor} in column {} is missing",
                table.source.row(row),
                quoted(name)
            )
        };
        let all =
            timeline.settings.iter().filter(|it| it.value.is_nan()).map(|it| it.owner).unique();
        Ok(Error::Input(format!(
            "{first}. That makes {} without a value; missing='mean' fills in the mean of the others, and \
             missing='absent' takes them out of the risk set",
            counted(all.count(), "actor")
        )))
    }

    /// Whether some sequence has an actor without a value, so that all need a level for that.
    pub(super) fn lacks_values_somewhere(&self, table: &Table) -> Result<bool> {
        let (variable, length) = table.variable(self.variable()?)?;
        let Some(sequence) =
            self.history().membership().filter(|_| self.setup.missing == Missing::Mean)
        else {
            return Ok(false);
        };
        let is_actor =
            |row: &usize| table.ids[0].get(*row).is_some_and(|it| sequence.all_actors.contains(it));
        let listed = table.ids[0].used((0..length).filter(is_actor)).count();
        Ok(listed < sequence.all_actors.len()
            || (0..length).filter(is_actor).any(|row| is_missing(variable, row)))
    }

    /// `timeline` with something in place of each NaN. `given` has the rows at their own times.
    pub(super) fn filled(
        &self,
        mut timeline: Timeline<u32>,
        given: &Timeline<u32>,
        unknown: Unknown,
    ) -> Result<Timeline<u32>> {
        let lacking =
            timeline.settings.iter().filter(|it| it.value.is_nan()).map(|it| it.owner).unique();
        let (count, name) = (counted(lacking.count(), "actor"), quoted(self.variable()?));
        if self.setup.missing == Missing::Absent {
            if timeline.settings.iter().all(|it| it.value.is_nan()) {
                refuse!("no actor has a value of {name}");
            }
            self.notes.borrow_mut().absences.extend(self.absences(&timeline));
            timeline.settings.retain(|it| !it.value.is_nan() || unknown == Unknown::MeanOrSkipped);
            return Ok(timeline);
        }
        let (how, code): (_, fn(u32) -> f64) = match unknown {
            Unknown::Level => ("is a level of its own", |_| UNKNOWN_LEVEL),
            Unknown::Unmatched => ("matches nobody", |actor| {
                f64::from_bits(UNKNOWN_LEVEL.to_bits() - u64::from(actor))
            }),
            Unknown::Mean | Unknown::MeanOrSkipped => {
                timeline.settings = self.with_means(&timeline, given)?;
                ("is the mean of the others", |_| f64::NAN)
            }
        };
        timeline
            .settings
            .iter_mut()
            .filter(|it| it.value.is_nan())
            .for_each(|it| it.value = code(it.owner));
        self.notes.borrow_mut().remarks.push(format!("For {count}, {name} is missing, and {how}."));
        Ok(timeline)
    }

    fn absences(&self, timeline: &Timeline<u32>) -> Vec<Absence> {
        let history = self.history();
        let date = |setting: &Setting<u32>| match setting.point < history.time_points() {
            _ if timeline.has_dates || setting.time == f64::NEG_INFINITY => setting.time,
            true => history.moment(setting.point).date,
            false => f64::INFINITY,
        };
        let by_actor = Vec::from_iter(timeline.settings.iter().sorted_by_key(|it| it.owner));
        let absence = |at: usize| {
            let (own, next) = (by_actor[at], by_actor.get(at + 1));
            let to = next.filter(|it| it.owner == own.owner).map_or(f64::INFINITY, |it| date(it));
            let sequence = history.sequence_label().map(String::from);
            own.value.is_nan().then(|| Absence { sequence, actor: own.owner, from: date(own), to })
        };
        (0..by_actor.len()).filter_map(absence).collect()
    }

    fn with_means(
        &self,
        timeline: &Timeline<u32>,
        given: &Timeline<u32>,
    ) -> Result<Vec<Setting<u32>>> {
        let (mut values, mut known) = (vec![f64::NAN; self.actor_count()], RunningMean::default());
        // The mean after each time of the table. Its owner means nothing.
        let mut means = Vec::new();
        for together in given.settings.chunk_by(|a, b| a.time == b.time) {
            let mut value = 0.0;
            for setting in together {
                let old = std::mem::replace(&mut values[setting.owner as usize], setting.value);
                value = known.replace(old, setting.value);
            }
            means.extend((!known.is_empty()).then(|| Setting { value, ..together[0] }));
        }
        let Some(first) = means.first().filter(|it| it.point <= self.risk_sets.points.start) else {
            refuse!(
                "no actor has a value of {} when scoring begins, so there is no mean",
                quoted(self.variable()?)
            );
        };
        let (mut mean, mut unknown, mut filled) = (first.value, BTreeSet::new(), Vec::new());
        let (later, own) = (
            means[1..].iter().map(|it| (it, true)),
            timeline.settings.iter().map(|it| (it, false)),
        );
        for (setting, is_mean) in later.merge_by(own, |a, b| a.0.time <= b.0.time) {
            if is_mean {
                mean = setting.value;
                filled.extend(unknown.iter().map(|&owner| Setting { owner, ..*setting }));
            } else if setting.value.is_nan() {
                unknown.insert(setting.owner);
                filled.push(Setting { value: mean, ..*setting });
            } else {
                unknown.remove(&setting.owner);
                filled.push(*setting);
            }
        }
        Ok(filled)
    }
}

fn is_missing(variable: &Variable, row: usize) -> bool {
    match variable {
        Variable::Text(labels) => labels.code(row).is_none(),
        Variable::Numbers(values) => values[row].is_nan(),
        Variable::Unreadable(_) => true,
    }
}
