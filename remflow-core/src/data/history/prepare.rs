//! The steps from a table of events to a history.

use itertools::Itertools;

use super::actors::actors;
use super::audit::Repairs;
use super::clock::{Clock, Rounding};
use super::events::{Convention, Events, HistoryOptions, Model};
use super::hyperevents::{self, GroupedRows, first_dyad};
use super::labels::{Dictionary, Labels, lookalikes};
use super::period::{Period, check_convention};
use super::presence::PresenceIntervals;
use super::riskset::{Dyad, RiskSet, Side};
use super::{Closures, Event, HistoryContent, Members, Prepared, durations, resolution, selection};
use crate::support::{Error, Result, Warning, counted, limits, quoted, refuse};

/// With `blank_types`, a table without events gives one empty time point at the origin.
pub(super) fn prepare(
    table: &Events,
    options: &HistoryOptions,
    blank_types: Option<&[String]>,
) -> Result<Prepared> {
    check_cells(table)?;
    let is_hyper = options.model == Model::Hyper;
    let ordinal =
        options.ordinal || options.model == Model::Coordination || (is_hyper && !options.directed);
    if options.aggregate_time == 0 {
        refuse!("aggregate_time must be at least 1");
    }
    check_model(table, options)?;
    hyperevents::check_options(table, options)?;
    check_convention(options)?;
    let mut warnings = Vec::new();
    let mut clock = Clock::new(&table.times, options)?;
    check_finite(table, &clock.readings, 0)?;
    check_finite(table, table.weights.as_deref().unwrap_or_default(), 4)?;

    check_size_of_weights(table)?;
    let mut ends = durations::read_ends(table, &clock)?;
    if options.convention == Convention::Continuous {
        clock.merge_rounding_errors(table, &mut ends);
    }

    let is_complete = |&row: &usize| missing_column(table, &clock, row).is_none();
    let mut rows = Vec::from_iter((0..table.times.len()).filter(is_complete));
    let grouped = is_hyper
        .then(|| GroupedRows::new(table, &clock.readings, &rows, options.directed))
        .transpose()?;
    if let Some(grouped) = &grouped {
        rows = (0..table.times.len()).filter(|&row| grouped.uses(row)).collect();
    }
    warnings.extend(dropped_rows(table, &clock, &rows, if is_hyper { "row" } else { "event" }));
    let actors = actors(table, &rows, options, &mut warnings)?;
    let types = table.types.iter().flat_map(|t| t.used(rows.iter().copied()));
    let types = blank_types.into_iter().flatten().map(String::as_str).chain(types);
    let types = table.types.as_ref().unwrap_or(&Labels::default()).levels(types);
    warn_of_lookalikes(table, &actors, &types, &mut warnings);
    let complete = rows.len();
    let self_loops = match &grouped {
        _ if options.two_mode || (is_hyper && !options.directed) => 0,
        Some(grouped) => grouped.drop_senders(table, &mut rows, &mut warnings),
        None => drop_self_loops(table, &mut rows, &mut warnings),
    };
    let of_rows =
        grouped.map(|it| it.merge(table, &mut rows, &actors, options.directed)).transpose()?;
    if rows.is_empty() && blank_types.is_none() {
        let reasons = warnings.iter().map(|warning| format!(": {warning}")).join("");
        refuse!("{} has no events that can be used{reasons}", table.source.name());
    }
    let out_of_order = sort_by_time(table, &clock, &mut rows, &mut warnings);
    let mut events = encode(table, &rows, &actors, &types, options.directed);
    let members = Vec::from_iter(
        of_rows.iter().flat_map(|all| rows.iter().flat_map(|&row| all[row].clone())),
    );
    for (event, members) in events.iter_mut().zip(&members) {
        event.dyad = first_dyad(options.directed.then_some(event.dyad.sender), members);
    }
    let repairs = Repairs {
        incomplete: table.times.len() - complete,
        self_loops,
        out_of_order,
        duplicates: warn_of_duplicates(table, &clock, &rows, &events, &members, &mut warnings),
    };

    let kept = if rows.is_empty() {
        vec![0.0]
    } else {
        clock.kept_readings(&ends, options.aggregate_time)
    };
    // A reading moves up to a kept one, or back to the last.
    let rank = |reading: f64| kept.partition_point(|&time| time < reading).min(kept.len() - 1);
    let end_rank = |row: usize| ends.get(row).filter(|end| !end.is_nan()).map(|&end| rank(end));
    let start_ranks = positions_in(&kept, rows.iter().map(|&row| clock.readings[row]));
    let start_ranks = Vec::from_iter(start_ranks.map(|rank| rank.min(kept.len() - 1)));
    let end_ranks = rows.iter().filter_map(|&row| end_rank(row)).sorted_unstable();
    let ranks: Vec<usize> = start_ranks
        .iter()
        .copied()
        .merge(end_ranks)
        .chain(rows.is_empty().then_some(0))
        .dedup()
        .collect();
    let starts = positions_in(&start_ranks, ranks.iter().copied()).chain([rows.len()]).collect();
    let unranked: Vec<f64> = ranks.iter().map(|&rank| kept[rank]).collect();
    let ordinals = ranks.iter().filter(|_| ordinal).map(|&rank| rank as f64 + 1.0);
    let ordinals = Vec::from_iter(ordinals);
    let is_continuous = options.convention == Convention::Continuous;
    let (readings, offset) = match (is_continuous, ordinal) {
        (false, true) => (ordinals.clone(), 0.0),
        (true, _) if clock.calendar.is_some() && options.origin.is_none() => {
            (unranked.clone(), 0.0 - unranked[0])
        }
        _ => (unranked.clone(), clock.offset),
    };
    if !(readings[readings.len() - 1] - readings[0] + offset).is_finite() {
        refuse!("the times of {} span more than a float can hold", table.source.name());
    }
    if readings[0] + offset <= 0.0 && !rows.is_empty() && !is_continuous {
        warnings.push(Warning::input(format!(
            "the first time ({}) is not after the origin, so the first waiting time is taken as 1; \
             origin= sets another start",
            table.source.row(rows[0])
        )));
    }

    let is_typed = types.names().len() > 1;
    let blocks = if is_typed && options.extend_riskset_by_type { types.names().len() } else { 1 };
    let full = |directed| {
        RiskSet::full(actors.names().len(), blocks, directed).with_first_mode(actors.first_mode())
    };
    let riskset = selection::select(
        full(options.directed),
        &events,
        &actors,
        &types,
        options,
        &mut warnings,
    )?;
    let ending = (options.model == Model::Duration).then(|| {
        let directed = options.directed_end || options.two_mode;
        let events = encode(table, &rows, &actors, &types, directed);
        let riskset =
            selection::select(full(directed), &events, &actors, &types, options, &mut Vec::new())?;
        let point = |&row: &usize| end_rank(row).map(|end| ranks.partition_point(|&at| at < end));
        let (points, type_exclusive) = (rows.iter().map(point).collect(), options.type_exclusive);
        Ok(durations::Ending { events, points, riskset, type_exclusive, overlap: false })
    });

    let directed = options.directed;
    let (model, ending) = (options.model, ending.transpose()?);
    let rounding = Rounding::of(&readings);
    let mut content = HistoryContent {
        events,
        members,
        starts,
        readings,
        offset,
        ranks: ordinals,
        rounding,
        period: Period::new(options, &unranked, &clock, rounding)?,
        convention: options.convention,
        actors,
        types: if is_typed { types.clone() } else { Dictionary::default() },
        riskset,
        directed,
        ordinal,
        model,
        ending,
        presence: None,
        closures: None,
        sequences: Vec::new(),
    };
    if options.presence.is_some() || !options.absences.is_empty() {
        content.presence = Some(
            PresenceIntervals::new(options, &content, &unranked, &clock, &mut warnings)?.into(),
        );
    }
    content.closures = Closures::new(options, &content, &types, &unranked, &clock)?.map(Into::into);
    Ok(Prepared {
        content,
        given: std::sync::Arc::new((table.clone(), options.clone())),
        input_rows: rows,
        unranked,
        clock: Clock { readings: Vec::new(), ..clock },
        repairs,
        membership: None,
        warnings,
    })
}

/// For each of some rising `values`, how many of the `sorted` ones are less.
fn positions_in<T: PartialOrd>(
    sorted: &[T],
    values: impl Iterator<Item = T>,
) -> impl Iterator<Item = usize> {
    values.scan(0, |at, value| {
        *at += sorted[*at..].iter().take_while(|&it| *it < value).count();
        Some(*at)
    })
}

/// Settles what the sequences of one table share: the grid of the times, and whether events overlap.
pub(super) fn settle(sequences: &mut [Prepared]) -> Result<()> {
    let (given, calendar) = (sequences[0].given.clone(), sequences[0].clock.calendar);
    if given.1.convention == Convention::Remstats {
        return Ok(());
    }
    let unit = calendar.map(|calendar| calendar.unit_seconds);
    let resolution = match given.1.resolution {
        Some(resolution) => resolution.in_units(unit)?,
        None => {
            let times = Vec::from_iter(sequences.iter().map(|own| own.unranked.as_slice()));
            resolution::detect(&times, unit.map_or(1.0, f64::recip))
        }
    };
    sequences.iter_mut().for_each(|own| own.content.period.resolution = resolution);
    durations::settle_overlap(sequences)
}

fn check_model(table: &Events, options: &HistoryOptions) -> Result<()> {
    match options.model {
        _ if options.two_mode && !options.directed => {
            refuse!("two_mode=True needs directed events, which run from one mode to the other")
        }
        Model::Actor if !options.directed => {
            refuse!("model='actor' needs directed events: an undirected one has no sender")
        }
        Model::Coordination if options.directed => {
            refuse!("model='coordination' is for ties that both sides choose; pass directed=False")
        }
        Model::Actor | Model::Coordination | Model::Hyper if options.extend_riskset_by_type => {
            refuse!("extend_riskset_by_type does not apply to model='{}'", options.model)
        }
        Model::Duration if table.ends.is_none() => refuse!(
            "a duration model needs a column 'end', 'end_time' or 'duration' in {}",
            table.source.name()
        ),
        Model::Duration if options.type_exclusive && options.overlap == Some(true) => refuse!(
            "dur_type_exclusive=True keeps an active dyad from starting, and overlap=True lets it; leave one out"
        ),
        Model::Duration => Ok(()),
        _ if table.ends.is_some() => {
            refuse!("the events have ends, which only a duration model uses")
        }
        _ if options.directed_end || options.type_exclusive => {
            refuse!("dur_directed_end and dur_type_exclusive apply only with duration=True")
        }
        _ if options.overlap.is_some() => {
            refuse!("overlap applies only with duration=True")
        }
        _ => Ok(()),
    }
}

pub(super) fn check_cells(table: &Events) -> Result<()> {
    let length = table.times.len();
    limits::check_size(length, 0)?;
    let labels = [Some(&table.senders), Some(&table.receivers), table.types.as_ref()];
    let lengths = labels.iter().map(|column| column.map(|column| column.len()));
    let lengths = lengths.chain([table.weights.as_ref().map(Vec::len)]);
    for (found, name) in lengths.zip(&table.column_names[1..]) {
        if let Some(found) = found.filter(|&found| found != length) {
            refuse!("{} has {found} values, but there are {length} events", quoted(name));
        }
    }
    for (column, name) in labels.iter().zip(&table.column_names[1..]) {
        if let Some(row) = column.and_then(|column| column.first_blank_row()) {
            let place = table.source.row(row);
            refuse!(
                "{place}: the label in column {} is empty; fill it in or drop the row",
                quoted(name)
            );
        }
    }
    Ok(())
}

fn check_finite(table: &Events, values: &[f64], column: usize) -> Result<()> {
    match values.iter().position(|value| value.is_infinite()) {
        None => Ok(()),
        Some(row) => refuse!(
            "{}: column {} holds {}; it must be finite",
            table.source.row(row),
            quoted(&table.column_names[column]),
            values[row]
        ),
    }
}

fn check_size_of_weights(table: &Events) -> Result<()> {
    let largest =
        table.weights.iter().flatten().fold(0.0, |largest: f64, weight| largest.max(weight.abs()));
    if largest != 0.0 && !limits::LARGEST_WEIGHT.contains(&largest) {
        return Err(Error::Limit(format!(
            "the largest weight in column {} is {largest:e}, outside the limits of {:e} and {:e}; rescale the weights",
            quoted(&table.column_names[4]),
            limits::LARGEST_WEIGHT.start(),
            limits::LARGEST_WEIGHT.end()
        )));
    }
    Ok(())
}

fn missing_column(table: &Events, clock: &Clock, row: usize) -> Option<usize> {
    let is_missing = [
        clock.readings[row].is_nan(),
        table.senders.code(row).is_none(),
        table.receivers.code(row).is_none(),
        table.types.as_ref().is_some_and(|types| types.code(row).is_none()),
        table.weights.as_ref().is_some_and(|weights| weights[row].is_nan()),
    ];
    is_missing.iter().position(|&missing| missing)
}

/// Says so if some rows are not among the rising ones that are `kept`. Each row is one `noun`.
fn dropped_rows(table: &Events, clock: &Clock, kept: &[usize], noun: &str) -> Option<Warning> {
    let row = (0..table.times.len()).find(|&row| kept.get(row) != Some(&row))?;
    Some(Warning::input(format!(
        "dropped {} with a missing value; the first is {}, column {}",
        counted(table.times.len() - kept.len(), noun),
        table.source.row(row),
        quoted(&table.column_names[missing_column(table, clock, row)?])
    )))
}

fn warn_of_lookalikes(
    table: &Events,
    actors: &Dictionary,
    types: &Dictionary,
    warnings: &mut Vec<Warning>,
) {
    let of_actors = [Some(&table.senders), Some(&table.receivers)];
    for (what, labels, columns) in
        [("ids", actors, of_actors), ("types", types, [table.types.as_ref(), None])]
    {
        let place = |label: &str| {
            let row =
                columns.iter().flatten().filter_map(|column| column.first_row_of(label)).min()?;
            Some(table.source.row(row))
        };
        warnings.extend(
            lookalikes(what, labels.names().iter().map(String::as_str), place).map(Warning::input),
        );
    }
}

fn drop_self_loops(table: &Events, rows: &mut Vec<usize>, warnings: &mut Vec<Warning>) -> usize {
    let is_loop = |row: &mut usize| table.senders.get(*row) == table.receivers.get(*row);
    let loops: Vec<_> = rows.extract_if(.., is_loop).collect();
    if let Some(&row) = loops.first() {
        let (count, place) = (counted(loops.len(), "self-loop"), table.source.row(row));
        warnings.push(Warning::input(format!("dropped {count}; the first is {place}")));
    }
    loops.len()
}

/// Returns how many rows were earlier than the one above.
fn sort_by_time(
    table: &Events,
    clock: &Clock,
    rows: &mut [usize],
    warnings: &mut Vec<Warning>,
) -> usize {
    // Adding zero makes -0 and 0 one time.
    let time = |row: usize| clock.readings[row] + 0.0;
    let mut early = rows.windows(2).filter(|pair| time(pair[1]) < time(pair[0]));
    let Some(pair) = early.next() else { return 0 };
    let count = early.count() + 1;
    warnings.push(Warning::input(format!(
        "the events were sorted by time: {} earlier than the row above, the first at {}",
        counted(count, "row"),
        table.source.row(pair[1])
    )));
    rows.sort_by(|&a, &b| time(a).total_cmp(&time(b)));
    count
}

fn encode(
    table: &Events,
    rows: &[usize],
    actors: &Dictionary,
    types: &Dictionary,
    directed: bool,
) -> Vec<Event> {
    let (senders, receivers) =
        (table.senders.ids(actors), table.receivers.ids_on(actors, Side::Receiver));
    let kinds = table.types.as_ref().map(|labels| labels.ids(types));
    let id =
        |ids: &[Option<u32>], row: usize| ids[row].expect("the labels of complete rows are known");
    let event = |&row: &usize| {
        let dyad = Dyad::new(id(&senders, row), id(&receivers, row));
        Event {
            dyad: if directed { dyad } else { dyad.sorted() },
            kind: kinds.as_ref().map_or(0, |kinds| id(kinds, row)),
            weight: table.weights.as_ref().map_or(1.0, |weights| weights[row]),
        }
    };
    rows.iter().map(event).collect()
}

fn warn_of_duplicates(
    table: &Events,
    clock: &Clock,
    rows: &[usize],
    events: &[Event],
    members: &[Members],
    warnings: &mut Vec<Warning>,
) -> usize {
    let (mut repeats, mut start, mut keys) = (Vec::new(), 0, Vec::new());
    for same_time in rows.chunk_by(|&a, &b| clock.readings[a] == clock.readings[b]) {
        keys.clear();
        let key = |at: usize| (events[at].dyad, events[at].kind, members.get(at));
        keys.extend(same_time.iter().zip(start..).map(|(&row, at)| (key(at), row)));
        keys.sort_unstable();
        repeats.extend(keys.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1));
        start += same_time.len();
    }
    if let Some(&row) = repeats.iter().min() {
        warnings.push(Warning::input(format!(
            "kept {} (same time, sender, receiver and type as an earlier row); the first is {}",
            counted(repeats.len(), "duplicate event"),
            table.source.row(row)
        )));
    }
    repeats.len()
}
