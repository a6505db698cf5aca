//! A network on the actors and the clock of one history.

use itertools::Itertools;

use super::{Network, NetworkWeight};
use crate::data::{Covariates, Dyad, Event, Labels, Side, Table, Variable};
use crate::effects::context::Context;
use crate::formula::{Family, Memory};
use crate::support::{Result, counted, limits, quoted, refuse, unknown};

#[derive(Debug)]
pub(crate) struct Feed {
    /// The rows of its table, in the order of time.
    pub rows: Vec<NetworkRow>,
    pub sets_values: bool,
    /// Whether its table has types, each with values of its own.
    pub has_types: bool,
    pub takes_events: bool,
    pub is_mirrored: bool,
    /// The types of the modelled events that count, unless all do.
    kinds: Option<Vec<u32>>,
    weights: EventWeights,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct NetworkRow {
    /// The first date at which it counts.
    pub from: f64,
    /// The reading from which its age is counted.
    pub reading: f64,
    /// Whether it begins to count between two time points.
    pub is_in_wait: bool,
    pub event: Event,
}

/// What the modelled events weigh.
#[derive(Debug)]
enum EventWeights {
    Own,
    /// 1 for each whose own weight is above a bound.
    OneAbove(f64),
    /// One for all, or one for each. With `only_ends`, the starts of a duration model weigh nothing.
    Given {
        weights: Vec<f64>,
        only_ends: bool,
    },
}

impl Feed {
    /// What the event at position `at` of the modelled ones adds.
    pub fn of_modelled(&self, event: Event, at: usize) -> Option<Event> {
        let is_kept =
            self.takes_events && self.kinds.as_ref().is_none_or(|it| it.contains(&event.kind));
        let weight = || match &self.weights {
            EventWeights::Own => event.weight,
            EventWeights::OneAbove(bound) => f64::from(event.weight > *bound),
            EventWeights::Given { only_ends: true, .. } if event.weight == 0.0 => 0.0,
            EventWeights::Given { weights, .. } => weights[at.min(weights.len() - 1)],
        };
        is_kept.then(|| Event { weight: weight(), ..event })
    }

    /// Each weight that it can have among the history's `events`.
    pub fn weights(&self, events: &[Event]) -> impl Iterator<Item = f64> {
        let modelled = events.iter().enumerate().filter_map(|(at, &it)| self.of_modelled(it, at));
        modelled.chain(self.rows.iter().map(|row| row.event)).map(|it| it.weight)
    }

    /// Dates the rows without a time at the start of observation, or at the earliest of all rows.
    pub fn date_the_start(feeds: &mut [Self], cx: &Context) {
        let history = cx.history();
        let origin = if history.has_origin() { -history.offset() } else { f64::INFINITY };
        let dated = feeds.iter().flat_map(|feed| &feed.rows).map(|row| row.reading);
        let start =
            dated.filter(|it| it.is_finite()).fold(history.readings()[0].min(origin), f64::min);
        let rows = feeds.iter_mut().flat_map(|feed| &mut feed.rows);
        rows.for_each(|row| row.reading = row.reading.max(start));
    }

    pub fn new(network: &Network, cx: &Context) -> Result<Self> {
        let history = cx.history();
        let is_mirrored = !network.directed.unwrap_or(history.is_directed());
        if is_mirrored && history.riskset().is_two_mode() {
            refuse!("directed=False does not apply to a two-mode history");
        }
        if !is_mirrored && !history.riskset().is_directed() {
            refuse!(
                "directed=True does not apply to undirected rows, whose two actors have no roles"
            );
        }
        if !is_mirrored && network.takes_events() && !history.is_directed() {
            refuse!("directed=True does not apply to the events of an undirected history");
        }
        if !network.can_forget() && network.memories.iter().any(|it| *it != Memory::Full) {
            refuse!(
                "it has no memory, since its rows have no times or set values; leave out memory="
            );
        }
        if !network.has_times() && cx.call.effect.family == Family::Order {
            refuse!("its rows have no times, so none is more recent than another");
        }
        let mut feed = Self {
            rows: Vec::new(),
            sets_values: network.sets_values(),
            has_types: network.table.as_ref().is_some_and(|it| it.has("type")),
            takes_events: network.takes_events(),
            is_mirrored,
            kinds: kinds(network, cx)?,
            weights: event_weights(network, cx)?,
        };
        if let Some(table) = &network.table {
            feed.read(table, network, cx)?;
        }
        if cx.call.ignores_weights {
            // An end of an active event has the weight −1, and is no event of its own.
            let bound =
                if cx.call.effect.family == Family::Active { 0.0 } else { f64::NEG_INFINITY };
            (feed.weights, feed.sets_values) = (EventWeights::OneAbove(bound), false);
            feed.rows.iter_mut().for_each(|row| row.event.weight = 1.0);
        }
        let largest = feed.weights(history.events()).map(f64::abs).fold(0.0, f64::max);
        if largest != 0.0 && !limits::LARGEST_WEIGHT.contains(&largest) {
            refuse!("its largest weight is {largest:e}; rescale the weights");
        }
        Ok(feed)
    }

    fn read(&mut self, table: &Table, network: &Network, cx: &Context) -> Result<()> {
        let (history, source) = (cx.history(), &table.source);
        let [senders, receivers] = table.ids.as_slice() else {
            refuse!("its table must have two columns of actors");
        };
        let length = table.checked_length(senders.len())?;
        let ids = Side::BOTH.map(|side| cx.join(&table.ids[side as usize], source, side));
        let (weights, types) = (table_weights(table, network, length)?, table_types(table)?);
        if cx.kind.is_some() && types.is_none() {
            refuse!("consider_type needs a column 'type' in {}", source.name());
        }
        let kinds = types.as_ref().map(|it| it.ids(history.type_ids()));
        let dates = match &table.times {
            Some(times) if !(times.is_all_zero() && history.clock().calendar.is_some()) => {
                history.clock().read_table(times, source.name())?
            }
            _ => vec![f64::NAN; length],
        };
        let (mut rows, mut dropped, mut is_joined) = (Vec::new(), Vec::new(), false);
        rows.reserve(if history.membership().is_none() { length } else { 0 });
        for row in table.rows_for(history.membership(), length) {
            let kind = types.as_ref().map(|it| it.get(row));
            let is_named = |it: &Labels| it.get(row).is_some_and(|name| !name.is_empty());
            if weights[row].is_infinite() || dates[row].is_infinite() {
                refuse!("{}: the time or the weight is infinite", source.row(row));
            }
            let is_complete = is_named(senders)
                && is_named(receivers)
                && !weights[row].is_nan()
                && kind != Some(None);
            let dyad = ids[0][row].zip(ids[1][row]).map(|(i, j)| Dyad::new(i, j));
            if !is_complete || dyad.is_some_and(|it| it.sender == it.receiver) {
                dropped.push(row);
                continue;
            }
            is_joined |= dyad.is_some();
            let is_wanted =
                |kind: &str| network.event_types.iter().any(|it| Labels::canonical(it) == kind);
            let is_kept = network.event_types.is_empty() || kind.flatten().is_none_or(is_wanted);
            if let Some(dyad) = dyad.filter(|_| is_kept) {
                let dyad = if self.is_mirrored { dyad.sorted() } else { dyad };
                // Types that the history lacks are numbered from the top.
                let own = |types: &Labels| types.code(row).map(|code| u32::MAX - code as u32);
                let kind = types
                    .as_ref()
                    .zip(kinds.as_ref())
                    .and_then(|(types, ids)| ids[row].or(own(types)))
                    .unwrap_or(0);
                rows.push((
                    dates[row].max(f64::NEG_INFINITY),
                    Event { dyad, kind, weight: weights[row] },
                    row,
                ));
            }
        }
        if !is_joined && history.membership().is_none() {
            if dropped.len() == length && length > 0 {
                refuse!("each row has a missing actor, weight or type, or is a self-loop");
            }
            refuse!("no row is between two actors of the history; check the ids");
        }
        if let Some(&first) = dropped.first() {
            let (count, place) = (counted(dropped.len(), "row"), source.row(first));
            cx.warn(format!(
                "dropped {count} with a missing value or a self-loop; the first is {place}"
            ));
        }
        rows.sort_by(|a, b| (a.0 + 0.0).total_cmp(&(b.0 + 0.0)));
        for together in rows.chunk_by(|a, b| a.0 == b.0).filter(|_| self.sets_values) {
            let tie = |it: &(f64, Event, usize)| (it.1.dyad, it.1.kind);
            let mut pairs = together.iter().sorted_by_key(|it| tie(it)).tuple_windows();
            if let Some((_, other)) = pairs.find(|(a, b)| tie(a) == tie(b) && a.1 != b.1) {
                refuse!(
                    "{}: this row gives a tie a second value for the same time",
                    source.row(other.2)
                );
            }
        }
        let places = history.places_of_rows(rows.iter().map(|it| it.0));
        let placed = |((from, reading, is_in_wait), &(_, event, _))| NetworkRow {
            from,
            reading,
            is_in_wait,
            event,
        };
        self.rows = places.zip(&rows).map(placed).collect();
        Ok(())
    }
}

fn numbers<'a>(table: &'a Table, name: &str) -> Result<&'a [f64]> {
    match table.variable(name)?.0 {
        Variable::Numbers(values) => Ok(values),
        _ => refuse!("the column {} of {} must hold numbers", quoted(name), table.source.name()),
    }
}

fn table_weights(table: &Table, network: &Network, length: usize) -> Result<Vec<f64>> {
    let column = match (&network.weight, table.has("value"), table.has("weight")) {
        (Some(NetworkWeight::Column(name)), ..) => name,
        (Some(NetworkWeight::Constant(_)), true, _) => {
            refuse!("weight= does not apply to set values; use transform='binary'")
        }
        (Some(NetworkWeight::Constant(weight)), ..) => return Ok(vec![*weight; length]),
        (None, true, true) => refuse!(
            "{} has both 'weight', which adds to a tie, and 'value', which sets it; drop one",
            table.source.name()
        ),
        (None, true, false) => "value",
        (None, false, true) => "weight",
        (None, false, false) => return Ok(vec![1.0; length]),
    };
    Ok(numbers(table, column)?.to_vec())
}

fn table_types(table: &Table) -> Result<Option<Labels>> {
    Ok(match table.has("type").then(|| table.variable("type")).transpose()? {
        Some((Variable::Text(labels), _)) => Some(labels.clone()),
        Some((Variable::Numbers(codes), _)) => {
            Some(Labels::from_options(codes.iter().map(|it| (!it.is_nan()).then_some(it))))
        }
        _ => None,
    })
}

/// The ids of the types of modelled events that count, unless all do.
fn kinds(network: &Network, cx: &Context) -> Result<Option<Vec<u32>>> {
    if network.event_types.is_empty() {
        return Ok(None);
    }
    let history = cx.history();
    let of_table = network.table.as_ref().map(table_types).transpose()?.flatten();
    let of_events = history.table().types.as_ref().filter(|_| network.takes_events());
    let labels = of_events.into_iter().chain(&of_table).flat_map(|it| it.used(0..it.len()));
    let modelled = history.types().iter().filter(|_| network.takes_events()).map(String::as_str);
    let known = Vec::from_iter(modelled.chain(labels).unique());
    let wanted = Vec::from_iter(network.event_types.iter().map(|it| Labels::canonical(it)));
    if known.is_empty()
        || (network.takes_events() && of_events.is_none() && history.types().is_empty())
    {
        refuse!(
            "event_type needs a column of types; for the modelled events, remify takes it as event_type="
        );
    }
    if let Some(name) = wanted.iter().find(|it| !known.contains(it)) {
        return Err(unknown("event_type", name, &known));
    }
    // A history with one type keeps no label for it.
    let only = of_events.and_then(|it| it.get(*history.input_rows().first()?));
    let id = |name: &&str| {
        history
            .type_ids()
            .id(name)
            .or((history.types().is_empty() && only == Some(name)).then_some(0))
    };
    Ok(Some(wanted.iter().filter_map(id).collect()))
}

fn event_weights(network: &Network, cx: &Context) -> Result<EventWeights> {
    let (history, only_ends) = (cx.history(), cx.filter.is_some());
    let events = history.table();
    let weights = match network.weight.as_ref().filter(|_| network.takes_events()) {
        None => return Ok(EventWeights::Own),
        Some(NetworkWeight::Constant(weight)) => vec![*weight],
        Some(NetworkWeight::Column(name)) => {
            let column = match (cx.shared_table("event_attr"), &events.weights) {
                (Some(Covariates::Table(table)), _) if table.has(name) => numbers(table, name)?,
                (_, Some(_)) if *name == events.column_names[4] && !only_ends => {
                    return Ok(EventWeights::Own);
                }
                _ => refuse!(
                    "weight={0} needs that column of the modelled events; pass event_attributes={0} to remify",
                    quoted(name)
                ),
            };
            cx.limit_to_history(format!(
                "the column {} of further events is unknown",
                quoted(name)
            ));
            let of_event = |&row: &usize| match column.get(row) {
                Some(weight) if weight.is_finite() => Ok(*weight),
                _ => refuse!(
                    "{}: the value in column {} is missing or infinite",
                    events.source.row(row),
                    quoted(name)
                ),
            };
            history.input_rows().iter().map(of_event).collect::<Result<_>>()?
        }
    };
    if weights.iter().any(|it| !it.is_finite()) || weights.is_empty() {
        refuse!("weight must be a finite number or a column");
    }
    if only_ends && events.weights.iter().flatten().any(|&it| it == 0.0) {
        refuse!("in a duration model, weight= does not apply to events whose own weight is 0");
    }
    Ok(EventWeights::Given { weights, only_ends })
}
