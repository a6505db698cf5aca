//! Rows of the risk set that are *closed* for a time: after their one event, or outside the stays
//! that a manual risk set gives them.

use std::iter::empty;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::events::{HistoryOptions, ManualRiskSet, Model};
use super::labels::Dictionary;
use super::presence::read_spans;
use super::riskset::{Row, Side};
use super::selection::manual_rows;
use super::{History, HistoryContent};
use crate::support::{Intervals, KeyRanks, Result, quoted, refuse};

/// An *era* is the time between two changes of which rows are closed, or of who is present.
#[derive(Debug, PartialEq)]
pub(crate) struct Closures {
    /// The dates at which the manual risk set closes a row.
    pub listed: Vec<(Row, Range<f64>)>,
    /// The rising dates at which the eras after the first begin.
    changes: Vec<f64>,
    /// The eras in which a row is closed and its actors are present, by its id in the full risk set.
    pub rows: Intervals<u64>,
    pub ranks: KeyRanks,
    /// In an actor model, the eras in which a sender has no open row to a receiver who is present.
    pub idle_senders: Intervals<u32>,
}

impl Closures {
    /// `None` if no row is ever closed and no sender idle. `dates` are those of the time points.
    pub(super) fn new(
        options: &HistoryOptions,
        content: &HistoryContent,
        types: &Dictionary,
        dates: &[f64],
        clock: &Clock,
    ) -> Result<Option<Self>> {
        let manual =
            options.manual_riskset.as_ref().filter(|it| it.enter.is_some() || it.exit.is_some());
        let (riskset, presence) = (&content.riskset, content.presence.as_deref());
        let of_choices = presence.filter(|_| content.model == Model::Actor);
        if options.repeats && manual.is_none() && of_choices.is_none() {
            return Ok(None);
        }
        let listed = manual
            .map(|it| outside_stays(it, types, content, clock))
            .transpose()?
            .unwrap_or_default();
        let mut spans = listed.clone();
        for (events, date) in content.starts.windows(2).zip(dates).filter(|_| !options.repeats) {
            let rows = itertools::iproduct!(
                &content.events[events[0]..events[1]],
                0..riskset.blocks() as u32
            );
            let rows = rows.map(|(event, block)| Row { dyad: event.dyad, block });
            spans.extend(
                rows.filter(|&row| riskset.position(row).is_some())
                    .map(|row| (row, date.next_up()..f64::INFINITY)),
            );
        }
        let of_actors = presence.into_iter().flat_map(|it| it.changes.iter().copied());
        let bounds = spans.iter().flat_map(|it| [it.1.start, it.1.end]).filter(|it| it.is_finite());
        let changes =
            Vec::from_iter(bounds.chain(of_actors).sorted_unstable_by(f64::total_cmp).dedup());
        let era = |date: f64| {
            changes.partition_point(|&it| it <= date) + usize::from(date == f64::INFINITY)
        };
        let eras =
            |(row, dates): (Row, Range<f64>)| (riskset.id(row), era(dates.start)..era(dates.end));
        let gaps = spans.iter().flat_map(|&(row, _)| {
            let actors =
                presence.into_iter().cartesian_product([row.dyad.sender, row.dyad.receiver]);
            actors.flat_map(|(presence, actor)| presence.gaps(actor)).map(move |dates| (row, dates))
        });
        let (count, closed) = (changes.len() + 1, || spans.iter().cloned().map(eras));
        let rows = Intervals::new(count, closed(), gaps.map(eras));
        let idle = match of_choices {
            _ if content.model != Model::Actor => Vec::new(),
            // Its rows to absent receivers are too many to list, so those to the others are counted.
            Some(presence) if riskset.is_full() => {
                let receivers = riskset.mode(Side::Receiver);
                let stays = receivers.clone().map(|actor| (actor, 0..count));
                let gaps = receivers.flat_map(|actor| {
                    presence.gaps(actor).map(move |it| (actor, era(it.start)..era(it.end)))
                });
                let present = Intervals::new(count, stays, gaps).counts;
                let others =
                    |era: &usize| i64::from(present[*era]) - i64::from(!riskset.is_two_mode());
                let eras_with = (0..count).into_group_map_by(others);
                let idle = closed_counts(&rows, content).flat_map(|(sender, eras, closed)| {
                    let all = eras_with.get(&closed).map_or(&[][..], Vec::as_slice);
                    let own = all[all.partition_point(|&it| it < eras.start)..].iter();
                    own.take_while(move |&&it| it < eras.end).map(move |&it| (sender, it..it + 1))
                });
                let lonely = eras_with.get(&0).into_iter().flatten().flat_map(|&era| {
                    let present = presence
                        .actors
                        .intervals
                        .at(era.checked_sub(1).map_or(0, |it| presence.era(changes[it])));
                    present.map(move |sender| (sender, era..era + 1))
                });
                idle.chain(lonely).collect()
            }
            _ => {
                let absent = of_choices.into_iter().flat_map(|presence| {
                    riskset
                        .rows()
                        .flat_map(|row| presence.gaps(row.dyad.receiver).map(move |it| (row, it)))
                });
                let all = Intervals::new(count, closed().chain(absent.map(eras)), empty());
                let idle = closed_counts(&all, content).filter(|(sender, _, closed)| {
                    riskset
                        .sender_positions(*sender)
                        .try_len()
                        .is_ok_and(|rows| rows as i64 == *closed)
                });
                idle.map(|(sender, eras, _)| (sender, eras)).collect()
            }
        };
        let idle_senders = Intervals::new(count, idle.into_iter(), empty());
        if options.repeats && manual.is_none() && idle_senders.all.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { listed, ranks: KeyRanks::new(&rows), changes, rows, idle_senders }))
    }

    pub fn era(&self, date: f64) -> usize {
        self.changes.partition_point(|&change| change <= date)
    }
}

/// The dates before, between and after the stays of each listed row.
fn outside_stays(
    manual: &ManualRiskSet,
    types: &Dictionary,
    content: &HistoryContent,
    clock: &Clock,
) -> Result<Vec<(Row, Range<f64>)>> {
    let (riskset, rows) = (&content.riskset, manual_rows(manual, &content.actors, types)?);
    let spans =
        read_spans([&manual.enter, &manual.exit], rows.len(), &manual.source, content, clock)?;
    let mut stays = Vec::new();
    for (at, ((dyad, kind), span)) in rows.into_iter().zip(spans).enumerate() {
        let Some(span) = span else {
            refuse!("{}: the dyad exits before it enters", manual.source.row(at))
        };
        let blocks = (0..riskset.blocks() as u32)
            .filter(|&it| riskset.blocks() == 1 || kind.is_none_or(|kind| kind == it));
        let dyad = if riskset.is_directed() { dyad } else { dyad.sorted() };
        stays.extend(blocks.map(|block| (Row { dyad, block }, span.clone())));
    }
    stays.sort_by(|a, b| {
        riskset.id(a.0).cmp(&riskset.id(b.0)).then(a.1.start.total_cmp(&b.1.start))
    });
    let mut closed = Vec::new();
    for own in stays.chunk_by(|a, b| a.0 == b.0) {
        let mut from = f64::NEG_INFINITY;
        for stay in
            own.iter().map(|it| it.1.clone()).chain(std::iter::once(f64::INFINITY..f64::INFINITY))
        {
            closed.extend((from < stay.start).then_some((own[0].0, from..stay.start)));
            from = from.max(stay.end);
        }
    }
    Ok(closed)
}

/// Each sender with runs of eras, and the number of its rows that are `closed` during each.
fn closed_counts(
    closed: &Intervals<u64>,
    content: &HistoryContent,
) -> impl Iterator<Item = (u32, Range<usize>, i64)> {
    let full = content.riskset.unrestricted();
    let changes = closed.all.iter().flat_map(|it| {
        let sender = full.row(it.key).dyad.sender;
        [(sender, it.from as usize, 1), (sender, it.to as usize, -1)]
    });
    let runs = changes.sorted_unstable().tuple_windows().scan(
        0,
        |count, ((sender, era, change), next)| {
            *count += change;
            Some((sender, era..next.1, *count))
        },
    );
    runs.filter(|it| it.2 > 0)
}

impl History {
    pub(crate) fn closures(&self) -> Option<&Closures> {
        self.0.content.closures.as_deref()
    }

    pub(super) fn refuse_closed_rows(&self) -> Result<()> {
        let Some(closures) = self.closures() else { return Ok(()) };
        let (place, mut firsts) = (
            |event: usize| self.table().source.row(self.input_rows()[event]),
            FxHashMap::default(),
        );
        for (at, event) in self.events().iter().enumerate() {
            let [sender, receiver] =
                [event.dyad.sender, event.dyad.receiver].map(|id| &self.actors()[id as usize]);
            let dyad = || format!("{} and {}", quoted(sender), quoted(receiver));
            if !self.options().repeats
                && let Some(first) = firsts.insert(event.dyad, at)
            {
                refuse!(
                    "{}: {} have a second event, which repeats=False rules out; the first is {}",
                    place(at),
                    dyad(),
                    place(first)
                );
            }
            let era = closures.era(self.0.unranked[self.point_of_event(at)]);
            if closures.ranks.contains(era, self.riskset().id(self.row_of(event))) {
                refuse!(
                    "{}: {} are not at risk at the time of this event; change their enter or exit in manual_riskset",
                    place(at),
                    dyad()
                );
            }
        }
        Ok(())
    }
}
