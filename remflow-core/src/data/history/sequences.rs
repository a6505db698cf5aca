//! Independent histories in one table, such as those of classrooms.
//!
//! Each *sequence* is a history of its own. The whole has their actors, events and time points one
//! after another, so that estimators and tables need not know of the parts.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::durations::Ending;
use super::events::{Events, HistoryOptions};
use super::labels::{Dictionary, Labels};
use super::period::Period;
use super::presence::Presence;
use super::riskset::{Dyad, RiskSet};
use super::{Event, History, HistoryContent, Prepared, prepare};
use crate::support::{Control, Result, Warning, counted, limits, listed, quoted, refuse};

/// So many sequences have their warnings spelt out.
const MOST_WARNINGS: usize = 5;

/// Where a sequence stands in the whole.
#[derive(Debug, Clone)]
pub(crate) struct Membership {
    /// The name of the column that tells sequences apart, and the label there.
    pub column: String,
    pub label: String,
    pub index: usize,
    /// The number of sequences in the table.
    pub count: usize,
    pub first_actor: u32,
    pub first_point: usize,
    /// The labels of the actors of all sequences.
    pub all_actors: Arc<FxHashSet<String>>,
}

impl Membership {
    pub fn in_whole(&self, dyad: Dyad) -> Dyad {
        Dyad::new(dyad.sender + self.first_actor, dyad.receiver + self.first_actor)
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.column, quoted(&self.label))
    }
}

impl History {
    /// The independent histories that it is made of, in the order of their first rows. It has none
    /// unless the events have [`sequences`](Events::sequences).
    pub fn sequences(&self) -> &[Self] {
        &self.0.content.sequences
    }

    /// Its label, if it is one of the [`sequences`](Self::sequences) of another history.
    pub fn sequence_label(&self) -> Option<&str> {
        Some(&self.membership()?.label)
    }

    pub(crate) fn membership(&self) -> Option<&Membership> {
        self.0.membership.as_ref()
    }

    pub(crate) fn member(&self) -> &Membership {
        self.membership().expect("it is a sequence")
    }

    /// The sequence of a time point, if there are any.
    pub(crate) fn sequence_at(&self, point: usize) -> Option<&Self> {
        let later = self.sequences().partition_point(|it| it.member().first_point <= point);
        self.sequences().get(later.checked_sub(1)?)
    }

    pub(crate) fn sequence_of(&self, actor: u32) -> usize {
        self.sequences().partition_point(|it| it.member().first_actor <= actor) - 1
    }

    /// Its sequences, or else itself.
    pub(crate) fn runs(&self) -> &[Self] {
        if self.sequences().is_empty() { std::slice::from_ref(self) } else { self.sequences() }
    }

    /// For `what`, which needs one clock.
    pub(crate) fn refuse_sequences(&self, what: &str, instead: &str) -> Result<()> {
        if !self.sequences().is_empty() {
            refuse!("{what} does not apply to several sequences at once; {instead}");
        }
        Ok(())
    }

    pub(super) fn of_sequences(
        table: &Events,
        (column, labels): &(String, Labels),
        options: &HistoryOptions,
        control: &Control,
    ) -> Result<Self> {
        let groups = rows_by_sequence(table, column, labels)?;
        let rows = 0..labels.len();
        let types = Vec::from_iter(
            table.types.iter().flat_map(|it| it.used(rows.clone())).map(String::from),
        );
        let actors =
            [&table.senders, &table.receivers].into_iter().flat_map(|it| it.used(rows.clone()));
        let all_actors = Arc::new(FxHashSet::from_iter(actors.map(String::from)));
        let label = |rows: &[usize]| labels.get(rows[0]).unwrap_or_default().to_owned();
        let prepare = |rows: &Vec<usize>| {
            control.check()?;
            let own = table.select(rows);
            let mut options = without_others(options, &own, &all_actors);
            options.absences.retain(|it| it.sequence == Some(label(rows)));
            let prepared = prepare::prepare(&own, &options, Some(&types));
            prepared.map_err(|error| error.about(&format!("{column} {}", quoted(&label(rows)))))
        };
        let prepared: Vec<_> = groups.par_iter().map(prepare).collect();
        let given = Arc::new((table.clone(), options.clone()));
        let (mut sequences, mut empty, mut sizes) = (Vec::new(), Vec::new(), (0, 0));
        for (prepared, rows) in prepared.into_iter().zip(&groups) {
            let mut own = prepared?;
            if own.content.events.is_empty() {
                empty.push((label(rows), own.repairs));
                continue;
            }
            own.input_rows.iter_mut().for_each(|row| *row = rows[*row]);
            own.given = given.clone();
            own.membership = Some(Membership {
                column: column.clone(),
                label: label(rows),
                index: sequences.len(),
                count: groups.len(),
                first_actor: sizes.0 as u32,
                first_point: sizes.1,
                all_actors: all_actors.clone(),
            });
            sizes = (sizes.0 + own.content.actors.names().len(), sizes.1 + own.unranked.len());
            limits::check("the number of actors", sizes.0, limits::ACTORS)?;
            sequences.push(own);
        }
        if sequences.is_empty() {
            refuse!("{} has no events that can be used", table.source.name());
        }
        prepare::settle(&mut sequences)?;
        let sequences = Vec::from_iter(sequences.into_iter().map(|own| Self(own.into())));
        sequences.iter().try_for_each(Self::refuse_events_not_at_risk)?;
        let mut whole = joined(sequences);
        whole.repairs = empty.iter().fold(whole.repairs, |sum, own| sum + own.1);
        whole.warnings.extend((!empty.is_empty()).then(|| {
            let labels = listed(empty.iter().map(|own| &own.0));
            Warning::input(format!(
                "dropped {} without an event that can be used: {labels}",
                counted(empty.len(), "sequence")
            ))
        }));
        Ok(Self(whole.into()))
    }
}

/// The warnings of sequences, each with the name of its own unless all have it.
pub(crate) fn gathered<'a>(
    all: impl ExactSizeIterator<Item = (&'a History, &'a [Warning])> + Clone,
) -> Vec<Warning> {
    let counts = all.clone().flat_map(|own| own.1).map(|it| &it.message).counts();
    let is_shared = |warning: &&Warning| counts[&warning.message] == all.len();
    let shared = all.clone().take(1).flat_map(|own| own.1).filter(is_shared).cloned();
    let mut named = all.clone().flat_map(|(history, own)| {
        own.iter().filter(|it| !is_shared(it)).map(move |it| Warning {
            message: format!("{}: {}", history.member().name(), it.message),
            ..it.clone()
        })
    });
    let mut warnings = Vec::from_iter(shared.chain(named.by_ref().take(MOST_WARNINGS)));
    let more = named.count();
    warnings.extend((more > 0).then(|| {
        Warning::input(format!("the sequences have {}", counted(more, "further warning")))
    }));
    warnings
}

fn rows_by_sequence(table: &Events, column: &str, labels: &Labels) -> Result<Vec<Vec<usize>>> {
    prepare::check_cells(table)?;
    let groups = table.groups.as_ref().map(|it| it.1.len());
    let lengths = [Some(labels.len()), table.ends.as_ref().map(|ends| ends.len()), groups];
    if let Some(length) = lengths.into_iter().flatten().find(|&it| it != table.times.len()) {
        refuse!("a column has {length} values, but there are {} events", table.times.len());
    }
    let mut groups = Vec::<Vec<usize>>::new();
    for row in 0..labels.len() {
        let Some(code) = labels.code(row).filter(|&code| !labels.name(code).is_empty()) else {
            refuse!(
                "{}: column {} is empty; fill it in or drop the row",
                table.source.row(row),
                quoted(column)
            );
        };
        groups.resize(groups.len().max(code + 1), Vec::new());
        groups[code].push(row);
    }
    Ok(groups.into_iter().filter(|rows| !rows.is_empty()).sorted_by_key(|rows| rows[0]).collect())
}

/// The stays of other sequences' actors are no mistake, and so get no warning.
fn without_others(
    options: &HistoryOptions,
    own: &Events,
    all: &FxHashSet<String>,
) -> HistoryOptions {
    let mut options = options.clone();
    if let Some(Presence::Stays(stays)) = &mut options.presence {
        let lists = [&options.actors, &options.senders, &options.receivers].into_iter().flatten();
        let lists = lists.chain([&own.senders, &own.receivers]);
        let known = FxHashSet::from_iter(lists.flat_map(|it| it.used(0..it.len())));
        let is_kept = |name: &str| known.contains(name) || !all.contains(name);
        *stays = stays.select(|row| stays.names.get(row).is_none_or(is_kept));
    }
    options
}

fn joined(sequences: Vec<History>) -> Prepared {
    let (first, all) = (sequences[0].clone(), || sequences.iter());
    let events = |of: fn(&History) -> &[Event]| {
        let moved = |own| {
            of(own)
                .iter()
                .map(move |event| Event { dyad: own.member().in_whole(event.dyad), ..*event })
        };
        Vec::from_iter(all().flat_map(moved))
    };
    let members = |own: &History| {
        let first = own.member().first_actor;
        Vec::from_iter(own.members().iter().map(|all| all.iter().map(|it| first + it).collect()))
    };
    let mut starts = vec![0];
    for own in all() {
        let before = starts[starts.len() - 1];
        starts.extend(own.0.content.starts[1..].iter().map(|start| before + start));
    }
    let actors = Dictionary::nameless(all().flat_map(History::actors).cloned().collect());
    let full = |own: &RiskSet| RiskSet::full(actors.names().len(), own.blocks(), own.is_directed());
    let ends = all().flat_map(|own| {
        own.end_points()
            .unwrap_or_default()
            .iter()
            .map(|point| Some((*point)? + own.member().first_point))
    });
    let ending = first.0.content.ending.as_ref().map(|ending| Ending {
        events: events(|own| &own.ending().events),
        points: ends.collect(),
        riskset: full(&ending.riskset),
        type_exclusive: ending.type_exclusive,
        overlap: ending.overlap,
    });
    let times =
        Vec::from_iter(all().flat_map(|own| own.readings().iter().map(|it| it + own.offset())));
    Prepared {
        input_rows: all().flat_map(History::input_rows).copied().collect(),
        unranked: times.clone(),
        repairs: all()
            .map(|own| own.0.repairs)
            .reduce(std::ops::Add::add)
            .expect("there is a sequence"),
        warnings: gathered(all().map(|own| (own, own.warnings()))),
        given: first.0.given.clone(),
        clock: first.0.clock.clone(),
        membership: None,
        content: HistoryContent {
            events: events(History::events),
            members: all().flat_map(members).collect(),
            starts,
            readings: times,
            offset: 0.0,
            ranks: all().flat_map(|own| &own.0.content.ranks).copied().collect(),
            period: Period { resolution: first.resolution(), ..Period::default() },
            riskset: full(first.riskset()),
            actors,
            types: first.0.content.types.clone(),
            ending,
            presence: None,
            closures: None,
            sequences,
            ..first.0.content
        },
    }
}
