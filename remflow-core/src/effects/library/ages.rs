//! Ages: the time since the latest event of a dyad or an actor, and since an active event started.
//!
//! An expression may ask whether an age is at most some length. That is a count within a window, so
//! it changes at known times and needs no integral.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::degrees::{RECEIVED, SENT, TOTAL, roles};
use super::recency::{Stamp, latest_of_actors, latest_of_dyads, time_of_latest};
use crate::data::{History, Process, Side};
use crate::design::{Binary, Expr, Unary};
use crate::effects::call::{AgeQuery, Call};
use crate::effects::context::Context;
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::{Expression, Family, Memory, Scaling};
use crate::support::{Result, refuse};

pub(super) const SINCE: Effect = Effect::new(
    Family::Algebra,
    "since",
    "Inside `I` or `bins`: the age of the latest event that a dyad effect or a degree counts.",
    "t - the time of that event, or with unit='events' the time points since",
    since,
)
.giving_an_age()
.taking(&[
    Parameter::EXPRESSION,
    Parameter::named(
        "unit",
        ParameterKind::OneOf(&["time", "events"]),
        "Whether the age is in units of 'time', or counts the time points of 'events'.",
    ),
]);

pub(super) const SINCE_START: Effect = Effect::new(
    Family::Active,
    "sinceStart",
    "For ends: the age of the active event.",
    "t - the time of its start",
    since_start,
)
.giving_an_age();

/// Whose latest event an effect counts.
#[derive(Clone, Copy)]
enum Owner {
    /// The dyad, with the row's sender on this side.
    Dyad(Side),
    /// The actor on one side of the row, or either, in some roles.
    Actor(Option<Side>, &'static [Side]),
}

fn owner(call: &Call) -> Result<Owner> {
    let (sender, receiver) = (Some(Side::Sender), Some(Side::Receiver));
    let is_plain = call.scaling == Scaling::None
        && call.transform.is_none()
        && call.memories.is_empty()
        && !call.is_of_ties();
    Ok(match call.effect.name {
        _ if !is_plain => refuse!("its effect takes no argument but network="),
        "inertia" => Owner::Dyad(Side::Sender),
        "reciprocity" => Owner::Dyad(Side::Receiver),
        "outdegreeSender" => Owner::Actor(sender, SENT),
        "outdegreeReceiver" => Owner::Actor(receiver, SENT),
        "indegreeSender" => Owner::Actor(sender, RECEIVED),
        "indegreeReceiver" => Owner::Actor(receiver, RECEIVED),
        "totaldegreeSender" => Owner::Actor(sender, TOTAL),
        "totaldegreeReceiver" => Owner::Actor(receiver, TOTAL),
        "totaldegreeDyad" => Owner::Actor(None, TOTAL),
        _ => refuse!("takes inertia, reciprocity, or an in-, out- or total degree"),
    })
}

fn since(cx: &Context) -> Result<Built> {
    let (Some(Expression::Operand(_)), [counted]) = (&cx.call.expression, &cx.call.operands[..])
    else {
        refuse!("takes one effect, such as since(inertia)");
    };
    let Some(query) = cx.call.age else {
        refuse!(
            "has no value before the first event, so it must stand inside I() or bins(), as in I(log1p(since(inertia)))"
        );
    };
    let (owner, in_events) = (owner(counted)?, cx.call.text("unit").is_some());
    if query != AgeQuery::Value {
        return within(cx, counted, query, in_events, |cx| (counted.effect.build)(cx));
    }
    let call = Call { memories: vec![Memory::Full], ..counted.clone() };
    cx.nested(&call, |cx| {
        let (stamp, now): (Stamp, _) = match in_events {
            true => (|update| update.point as f64, cx.series(|update| update.point as f64 + 1.0)?),
            false => (time_of_latest, present(cx)?),
        };
        let age = |then: Expr| then.combine(Binary::Age, now.clone());
        Ok(match owner {
            Owner::Dyad(side) => age(latest_of_dyads(cx, side, stamp)?),
            Owner::Actor(side, sides) => {
                let times = latest_of_actors(cx, roles(cx, sides).into(), stamp)?;
                match side {
                    Some(side) => age(times.on(side)),
                    None => age(later(times.sender, times.receiver)),
                }
            }
        }
        .into())
    })
}

/// The later of two times, of which 0 stands for never.
fn later(one: Expr, other: Expr) -> Expr {
    let or = |own: &Expr, other: &Expr| {
        own.clone() + own.clone().combine(Binary::Equal, Expr::constant(0.0)) * other.clone()
    };
    or(&one, &other).combine(Binary::Max, or(&other, &one))
}

fn present(cx: &Context) -> Result<Expr> {
    cx.moves_with_age();
    cx.now()
}

/// Whether `count` sees any event within the window of a `query`.
fn within(
    cx: &Context,
    call: &Call,
    query: AgeQuery,
    in_events: bool,
    count: impl FnOnce(&Context) -> Result<Built>,
) -> Result<Built> {
    let length = match query {
        AgeQuery::Below(length) if in_events => length.next_down(),
        AgeQuery::Below(length) if length.is_finite() => cx.history().rounding().short_of(length),
        AgeQuery::Below(length) | AgeQuery::AtMost(length) => length,
        AgeQuery::Value => unreachable!("an age itself has no window"),
    };
    let memory = match length {
        f64::INFINITY => Memory::Full,
        ..=0.0 => return Ok(Expr::constant(0.0).into()),
        _ if in_events => Memory::EventWindow(length),
        _ => Memory::Window(length),
    };
    let call = Call { memories: vec![memory], ignores_weights: true, ..call.clone() };
    cx.nested(&call, count)?.try_map(|count| Ok(count.map(Unary::Positive)))
}

/// The ends of one dyad share a row, so only one of its events may be active at a time.
fn refuse_overlaps(records: &History) -> Result<()> {
    let mut active = FxHashMap::default();
    for point in 0..records.time_points() {
        let rows = &records.input_rows()[records.event_range(point)];
        let (starts, ends): (Vec<_>, Vec<_>) =
            records.events_at(point).iter().zip(rows).partition(|(event, _)| event.weight > 0.0);
        // An event may start just as another ends, and may end just as it starts.
        for (event, row) in ends.iter().chain(&starts).chain(&ends) {
            if event.weight <= 0.0 {
                if active.get(&event.dyad) == Some(row) {
                    active.remove(&event.dyad);
                }
            } else if active.insert(event.dyad, *row).is_some() {
                refuse!(
                    "{}: this event starts while its two actors have an active one, and their ends share \
                     their statistics; merge the two, or tell the directions apart with dur_directed_end=True",
                    records.table().source.row(**row)
                );
            }
        }
    }
    Ok(())
}

fn since_start(cx: &Context) -> Result<Built> {
    if !matches!(cx.filter, Some((Process::End, _))) {
        refuse!("applies to the end_effects of a duration model only");
    }
    refuse_overlaps(cx.history())?;
    let options = cx.history().options();
    let may_overlap = options.overlap == Some(true)
        || (options.directed && !cx.history().is_directed())
        || (cx.history().riskset().blocks() > 1 && !options.type_exclusive);
    if may_overlap {
        cx.limit_to_history(
            "further events of one pair may overlap, which sinceStart() cannot follow".into(),
        );
    }
    if let Some(query @ (AgeQuery::AtMost(_) | AgeQuery::Below(_))) = cx.call.age {
        return within(cx, cx.call, query, false, |cx| {
            Ok(cx.count_cells(|change, cells| cells.apply(change.dyad, change.weight))?.into())
        });
    }
    let starts = cx.record_cells(|update, cells| {
        // Ends first, since an event may start just as another ends.
        for change in update.changes.iter().sorted_by_key(|it| it.weight.new.value > 0.0) {
            let is_start = change.weight.new.value > 0.0;
            cells.set(change.dyad, if is_start { time_of_latest(update) } else { 0.0 });
        }
    })?;
    Ok(starts.combine(Binary::Age, present(cx)?).into())
}
