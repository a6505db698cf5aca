//! Events among more than two actors. Each is one [`Event`] of its history, with a set of members.

use std::sync::Arc;

use itertools::{Either, Itertools};
use rustc_hash::FxHashMap;

use super::events::{Events, HistoryOptions, Model, PastEvents};
use super::labels::Dictionary;
use super::riskset::{Dyad, RiskSetKind, Side};
use super::{Event, History};
use crate::support::{Result, Warning, counted, limits, quoted, refuse};

/// The sorted ids of the receivers of a directed event, or of all who are in an undirected one.
pub type Members = Arc<[u32]>;

/// The dyads of an event: from its sender to each receiver, or each two of its members. An event
/// without `members` is its own dyad.
pub(crate) fn dyads_of(
    dyad: Dyad,
    members: Option<&[u32]>,
) -> impl Iterator<Item = Dyad> + Clone + use<'_> {
    let Some(members) = members else { return Either::Left(std::iter::once(dyad)) };
    // Only an undirected event has its first actor among the members.
    Either::Right(match members.binary_search(&dyad.sender) {
        Ok(_) => Either::Left(pairs_of(members)),
        Err(_) => Either::Right(members.iter().map(move |&to| Dyad::new(dyad.sender, to))),
    })
}

/// Each two of some members, in order.
pub(crate) fn pairs_of(members: &[u32]) -> impl Iterator<Item = Dyad> + Clone {
    let later =
        move |at: usize| members[at + 1..].iter().map(move |&it| Dyad::new(members[at], it));
    (0..members.len()).flat_map(later)
}

/// The [`Event::dyad`] of an event with some `members`.
pub(crate) fn first_dyad(sender: Option<u32>, members: &[u32]) -> Dyad {
    match sender {
        Some(sender) => Dyad::new(sender, members[0]),
        None => Dyad::new(members[0], members[1.min(members.len() - 1)]),
    }
}

impl Event {
    /// Each of its actors once, given its `members` if it has any.
    pub(crate) fn actors_with<'a>(
        &self,
        members: Option<&'a [u32]>,
    ) -> impl Iterator<Item = u32> + Clone + use<'a> {
        let (sender, all) = (self.dyad.sender, members.unwrap_or_default());
        let others = all.iter().copied().filter(move |&it| it != sender);
        [sender].into_iter().chain(members.is_none().then_some(self.dyad.receiver)).chain(others)
    }
}

impl<'a> PastEvents<'a> {
    pub fn members_of(&self, event: usize) -> Option<&'a [u32]> {
        self.members.get(event).map(|it| &**it)
    }

    pub fn dyads(&self, event: usize) -> impl Iterator<Item = Dyad> + Clone + use<'a> {
        dyads_of(self.events[event].dyad, self.members_of(event))
    }

    pub fn actors(&self, event: usize) -> impl Iterator<Item = u32> + Clone + use<'a> {
        self.events[event].actors_with(self.members_of(event))
    }
}

impl History {
    /// The members of each event under [`Model::Hyper`]. Other histories have none.
    pub fn members(&self) -> &[Members] {
        &self.0.content.members
    }

    /// Whether its events have senders whose choices are modelled.
    pub(crate) fn has_choices(&self) -> bool {
        matches!(self.model(), Model::Actor | Model::Hyper) && self.is_directed()
    }

    /// Whether its events are undirected sets.
    pub(crate) fn is_of_meetings(&self) -> bool {
        self.model() == Model::Hyper && !self.is_directed()
    }

    /// The sender of an event, if it has one.
    pub(crate) fn sender_of(&self, event: &Event) -> Option<u32> {
        self.is_directed().then_some(event.dyad.sender)
    }
}

impl Events {
    /// For each row, the number of its event in the order of first mention, from 1.
    pub(crate) fn numbers_of_events(&self) -> Vec<i64> {
        let Some((_, groups)) = &self.groups else {
            return (1..=self.senders.len() as i64).collect();
        };
        let mut numbers = FxHashMap::default();
        let number = |row| {
            let next = numbers.len() as i64 + 1;
            *numbers.entry(groups.code(row)).or_insert(next)
        };
        (0..groups.len()).map(number).collect()
    }
}

pub(super) fn check_options(table: &Events, options: &HistoryOptions) -> Result<()> {
    if options.model != Model::Hyper {
        if table.groups.is_some() {
            refuse!("the rows are grouped into events, which only model='hyper' takes");
        }
        return Ok(());
    }
    if table.groups.as_ref().is_some_and(|it| it.1.len() != table.times.len()) {
        refuse!("the column of events must have a value for each of {} rows", table.times.len());
    }
    let refused = [
        (options.riskset != RiskSetKind::Full, "a risk set other than 'full'"),
        (!options.repeats, "repeats=False"),
    ];
    match refused.into_iter().find(|it| it.0) {
        Some((_, what)) => refuse!(
            "{what} does not apply to model='hyper', which takes all sets of the actors present"
        ),
        None => Ok(()),
    }
}

/// The rows of a table, grouped into events.
pub(super) struct GroupedRows {
    /// For each row, the first complete row of its event, if that has one.
    leaders: Vec<Option<usize>>,
}

impl GroupedRows {
    /// The time, the sender, the type and the weight of an event need stand in only one of its
    /// rows. `complete` are the rows that have them all.
    pub fn new(
        table: &Events,
        readings: &[f64],
        complete: &[usize],
        directed: bool,
    ) -> Result<Self> {
        let mut leaders = vec![None; table.times.len()];
        let Some((column, groups)) = &table.groups else {
            complete.iter().for_each(|&row| leaders[row] = Some(row));
            return Ok(Self { leaders });
        };
        let group = |row: usize| match groups.code(row) {
            Some(code) if !groups.name(code).is_empty() => Ok(code),
            _ => refuse!(
                "{}: column {} is empty; fill it in or drop the row",
                table.source.row(row),
                quoted(column)
            ),
        };
        let codes: Vec<_> = (0..leaders.len()).map(group).try_collect()?;
        let mut of_groups = vec![None; codes.iter().max().map_or(0, |it| it + 1)];
        complete.iter().rev().for_each(|&row| of_groups[codes[row]] = Some(row));
        for (row, leader) in leaders.iter_mut().enumerate() {
            let Some(first) = of_groups[codes[row]] else { continue };
            let number = |values: &[f64]| !values[row].is_nan() && values[row] != values[first];
            let label =
                |it: &super::Labels| it.code(row).is_some() && it.code(row) != it.code(first);
            let differs = [
                number(readings),
                directed && label(&table.senders),
                false,
                table.types.as_ref().is_some_and(label),
                table.weights.as_deref().is_some_and(number),
            ];
            if let Some(at) = differs.iter().position(|&it| it) {
                refuse!(
                    "{}: {column} {} has a second value in column {}, but an event has one {}",
                    table.source.row(row),
                    quoted(groups.name(codes[row])),
                    quoted(&table.column_names[at]),
                    ["time", "sender", "", "type", "weight"][at]
                );
            }
            *leader = Some(first).filter(|_| table.receivers.code(row).is_some());
        }
        Ok(Self { leaders })
    }

    /// Whether a row names a member of an event.
    pub fn uses(&self, row: usize) -> bool {
        self.leaders[row].is_some()
    }

    /// Drops the rows that have the sender as a receiver, and returns their number.
    pub fn drop_senders(
        &self,
        table: &Events,
        rows: &mut Vec<usize>,
        warnings: &mut Vec<Warning>,
    ) -> usize {
        let sender = |row: usize| self.leaders[row].and_then(|it| table.senders.get(it));
        let loops =
            Vec::from_iter(rows.extract_if(.., |&mut row| sender(row) == table.receivers.get(row)));
        warnings.extend(loops.first().map(|&row| {
            Warning::input(format!(
                "dropped the sender from the receivers of {}; the first is {}",
                counted(loops.iter().map(|&it| self.leaders[it]).unique().count(), "event"),
                table.source.row(row)
            ))
        }));
        loops.len()
    }

    /// Replaces `rows` by the first complete row of each event. Returns the members of those, by row.
    pub fn merge(
        &self,
        table: &Events,
        rows: &mut Vec<usize>,
        actors: &Dictionary,
        directed: bool,
    ) -> Result<Vec<Option<Members>>> {
        let ids = [table.senders.ids(actors), table.receivers.ids_on(actors, Side::Receiver)];
        let of_row = |&row: &usize| {
            ids[usize::from(directed)..].iter().filter_map(move |it| self.leaders[row].zip(it[row]))
        };
        let all = Vec::from_iter(rows.iter().flat_map(of_row).sorted_unstable().dedup());
        let mut members = vec![None; self.leaders.len()];
        rows.clear();
        for own in all.chunk_by(|a, b| a.0 == b.0) {
            let row = own[0].0;
            limits::check("the number of members of an event", own.len(), limits::MEMBERS)
                .map_err(|error| error.about(&table.source.row(row)))?;
            members[row] = Some(own.iter().map(|it| it.1).collect());
            rows.push(row);
        }
        Ok(members)
    }
}
