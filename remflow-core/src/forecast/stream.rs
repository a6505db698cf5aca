//! The starts and ends of events in time order: those of a history, and then later ones.

use itertools::Itertools;

use crate::data::{
    Convention, Dyad, Event, Events, History, HistoryOptions, Members, Model, Moment, Side, Times,
    first_dyad,
};
use crate::design::Part;
use crate::sums::{Rates, RowKey};
use crate::support::{Control, Result, Warning, listed, quoted, refuse};

/// The start or the end of an event.
#[derive(Debug, Clone)]
pub(super) struct Record {
    pub event: Event,
    pub members: Option<Members>,
    /// Its dyad as the end process has it.
    pub ending: Dyad,
    /// The reading of its start.
    pub start: f64,
    pub is_end: bool,
    /// Its row among the later events, or its number among the simulated ones.
    pub source: Option<usize>,
}

pub(super) struct EventStream {
    pub moments: Vec<Moment>,
    /// Each with its time point, in order. At one time point the starts come first.
    records: Vec<(usize, Record)>,
    pub warnings: Vec<Warning>,
}

impl EventStream {
    pub fn of(history: &History) -> Self {
        let mut records = Vec::with_capacity(history.events().len());
        for point in 0..history.time_points() {
            for index in history.event_range(point) {
                let event = history.events()[index];
                let ending = history
                    .end_points()
                    .map_or(event.dyad, |_| history.ending().events[index].dyad);
                let start = Record {
                    event,
                    members: history.members().get(index).cloned(),
                    ending,
                    start: history.readings()[point],
                    is_end: false,
                    source: None,
                };
                let end = history.end_points().and_then(|ends| ends[index]);
                records.extend(end.map(|end| (end, Record { is_end: true, ..start.clone() })));
                records.push((point, start));
            }
        }
        records.sort_by_key(|(point, record)| (*point, record.is_end));
        let points = if records.is_empty() { 0 } else { history.time_points() };
        Self {
            moments: (0..points).map(|point| history.moment(point)).collect(),
            records,
            warnings: Vec::new(),
        }
    }

    pub fn at(&self, point: usize) -> impl Iterator<Item = &Record> + Clone {
        let first = self.records.partition_point(|it| it.0 < point);
        self.records[first..].iter().take_while(move |it| it.0 == point).map(|it| &it.1)
    }

    /// Adds events at or after the last time. They are cleaned and sorted as those of a history are.
    /// Without times, each row of an ordinal history is a time point, a median gap after the last.
    pub fn extend(&mut self, history: &History, later: &Events, control: &Control) -> Result<()> {
        let last = *self.moments.last().expect("a fitted history has events");
        let (known, has_times) = (history.options(), later.times.len() > 0);
        if known.aggregate_time > 1 {
            refuse!(
                "later events do not apply after aggregate_time, which reads later times; round the times instead"
            );
        }
        let mut later = later.clone();
        if !has_times && history.is_ordinal() {
            later.times = Times::Integers(later.numbers_of_events());
        }
        // Only the rows are cleaned here, in their own directions.
        let is_hyper = known.model == Model::Hyper;
        let model =
            if is_hyper || known.model == Model::Duration { known.model } else { Model::Tie };
        let (two_mode, directed) = (known.two_mode, known.directed || !is_hyper);
        let options = HistoryOptions {
            ordinal: true,
            model,
            two_mode,
            directed,
            ..HistoryOptions::default()
        };
        let cleaned = History::new(&later, &options, control)?;
        self.warnings.extend_from_slice(cleaned.warnings());
        let (dates, ends) = match has_times {
            true => read_times(history, &later)?,
            false => {
                let gap = history.median_gap();
                (
                    later
                        .numbers_of_events()
                        .iter()
                        .map(|&it| last.date + it as f64 * gap)
                        .collect(),
                    Vec::new(),
                )
            }
        };
        let first = cleaned.input_rows()[0];
        if dates[first] < last.date {
            refuse!(
                "{}: this event is before the last time of the fitted history; give only later ones",
                later.source.row(first)
            );
        }
        let mut dated = Vec::new();
        for (at, &row) in cleaned.input_rows().iter().enumerate() {
            let mut times = [dates[row]].into_iter().chain(ends.get(row).copied());
            if has_times && times.any(|date| history.period().is_paused(date)) {
                refuse!(
                    "{}: this event is inside a pause, in which nobody is at risk",
                    later.source.row(row)
                );
            }
            let (mut event, ending) = encode(history, &later, row)?;
            let of_member = |&id: &u32| {
                id_of(history, &cleaned.actors()[id as usize], Side::Receiver, &later, row)
            };
            let members = cleaned
                .members()
                .get(at)
                .map(|all| all.iter().map(of_member).collect::<Result<Vec<_>>>());
            let members = members
                .transpose()?
                .map(|all| all.into_iter().sorted_unstable().collect::<Members>());
            members.iter().for_each(|all| event.dyad = first_dyad(history.sender_of(&event), all));
            let start = Record {
                event,
                members,
                ending,
                start: dates[row],
                is_end: false,
                source: Some(row),
            };
            let end = ends.get(row).filter(|end| !end.is_nan());
            dated.extend(end.map(|&end| (end, Record { is_end: true, ..start.clone() })));
            dated.push((dates[row], start));
        }
        let first_new = self.moments.len() - 1;
        for date in dated
            .iter()
            .map(|it| it.0)
            .filter(|&date| date > last.date)
            .sorted_by(f64::total_cmp)
            .dedup()
        {
            let reading = if history.reads_ranks() {
                self.moments[self.moments.len() - 1].reading + 1.0
            } else {
                date
            };
            self.moments.push(Moment { reading, time: reading + history.offset(), date });
        }
        let point =
            |date: f64| first_new + self.moments[first_new..].partition_point(|it| it.date < date);
        let placed = |(date, record): (f64, Record)| {
            (point(date), Record { start: self.moments[point(record.start)].reading, ..record })
        };
        let placed = Vec::from_iter(dated.into_iter().map(placed));
        self.records.extend(placed);
        self.records.sort_by_key(|(point, record)| (*point, record.is_end));
        Ok(())
    }
}

/// The dates of the starts, and of the ends if there are any.
fn read_times(history: &History, later: &Events) -> Result<(Vec<f64>, Vec<f64>)> {
    let mut clock = history.clock().clone();
    let read = |times: &Times| match history.dates_of(times) {
        Some(dates) => Ok(dates),
        None => refuse!(
            "the times of {} and of the fitted history must both be numbers, or both date-times",
            later.source.name()
        ),
    };
    clock.readings = read(&later.times)?;
    let mut ends = match &later.ends {
        None => Vec::new(),
        Some(crate::data::Ends::Times(times)) => read(times)?,
        Some(lengths) => clock.read_ends(lengths)?,
    };
    if history.options().convention == Convention::Continuous {
        clock.merge_rounding_errors(later, &mut ends);
    }
    Ok((clock.readings, ends))
}

/// The id of an actor in a `row` of the `later` events.
fn id_of(history: &History, name: &str, side: Side, later: &Events, row: usize) -> Result<u32> {
    let argument = if history.riskset().is_two_mode() {
        ["senders", "receivers"][side as usize]
    } else {
        "actors"
    };
    match history.actor_ids().id_on(name, side) {
        Some(id) => Ok(id),
        None => refuse!(
            "{}: the actor {} is unknown to the fit; list it in {argument}= of remify",
            later.source.row(row),
            quoted(name)
        ),
    }
}

fn encode(history: &History, later: &Events, row: usize) -> Result<(Event, Dyad)> {
    let id = |side: Side| {
        let name = [&later.senders, &later.receivers][side as usize].get(row).unwrap_or_default();
        id_of(history, name, side, later, row)
    };
    let dyad = Dyad::new(id(Side::Sender)?, id(Side::Receiver)?);
    let label = later.types.as_ref().and_then(|types| types.get(row));
    let Some(kind) =
        label.and_then(|it| history.type_ids().id(it)).or(history.types().is_empty().then_some(0))
    else {
        refuse!(
            "{}: the event needs one of the fitted types: {}",
            later.source.row(row),
            listed(history.types())
        );
    };
    if history.table().weights.is_some() != later.weights.is_some() {
        refuse!(
            "{} must have weights if the fitted events have, and only then",
            later.source.name()
        );
    }
    let weight = later.weights.as_ref().map_or(1.0, |weights| weights[row]);
    Ok((
        Event { dyad: if history.is_directed() { dyad } else { dyad.sorted() }, kind, weight },
        ending_of(history, dyad),
    ))
}

/// The dyad of an event as the end process has it.
pub(super) fn ending_of(history: &History, dyad: Dyad) -> Dyad {
    let is_sorted = history.model() == Model::Duration && !history.ending().riskset.is_directed();
    if is_sorted { dyad.sorted() } else { dyad }
}

impl Record {
    pub fn actors(&self) -> impl Iterator<Item = u32> {
        self.event.actors_with(self.members.as_deref())
    }

    /// The row on which it happens, if the model has such rows.
    pub fn key(&self, history: &History, rates: &Rates) -> Option<RowKey> {
        let (kind, dyad) = (history.row_of(&self.event).block, self.event.dyad);
        let block =
            rates.blocks.iter().position(|it| (it.is_end, it.kind) == (self.is_end, kind))?;
        Some(match rates.blocks[block].part {
            Part::Sender => (block, Dyad::new(dyad.sender, dyad.sender)),
            _ => (block, if self.is_end { self.ending } else { dyad }),
        })
    }
}
