//! Activity and popularity: the weight of an actor's past events.

use crate::data::Side;
use crate::design::{Binary, Expr, PerActor, Unary};
use crate::effects::context::Context;
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::Family::Counts;
use crate::support::Result;

const UNIQUE: &[Parameter] = &[Parameter::named(
    "unique",
    ParameterKind::Flag(false),
    "Count distinct partners in place of events.",
)];

pub(super) const INDEGREE_SENDER: Effect = Effect::new(
    Counts,
    "indegreeSender",
    "The weight of the events that the sender has received.",
    "in(i)",
    |cx| degree(cx, RECEIVED, 1.0, |of| of.sender),
)
.defined_by("remstats")
.taking(UNIQUE)
.one_mode_only()
.with_proportion("in(i) / W");

pub(super) const INDEGREE_RECEIVER: Effect = Effect::new(
    Counts,
    "indegreeReceiver",
    "The weight of the events that the receiver has received.",
    "in(j)",
    |cx| degree(cx, RECEIVED, 1.0, |of| of.receiver),
)
.defined_by("remstats")
.taking(UNIQUE)
.directed_only()
.with_proportion("in(j) / W");

pub(super) const OUTDEGREE_SENDER: Effect = Effect::new(
    Counts,
    "outdegreeSender",
    "The weight of the events that the sender has sent.",
    "out(i)",
    |cx| degree(cx, SENT, 1.0, |of| of.sender),
)
.defined_by("remstats")
.taking(UNIQUE)
.directed_only()
.with_proportion("out(i) / W");

pub(super) const OUTDEGREE_RECEIVER: Effect = Effect::new(
    Counts,
    "outdegreeReceiver",
    "The weight of the events that the receiver has sent.",
    "out(j)",
    |cx| degree(cx, SENT, 1.0, |of| of.receiver),
)
.defined_by("remstats")
.taking(UNIQUE)
.one_mode_only()
.with_proportion("out(j) / W");

pub(super) const TOTALDEGREE_SENDER: Effect = Effect::new(
    Counts,
    "totaldegreeSender",
    "The weight of the events that the sender has sent or received.",
    "deg(i)",
    |cx| degree(cx, TOTAL, 2.0, |of| of.sender),
)
.defined_by("remstats")
.taking(UNIQUE)
.directed_only()
.with_proportion("deg(i) / 2W");

pub(super) const TOTALDEGREE_RECEIVER: Effect = Effect::new(
    Counts,
    "totaldegreeReceiver",
    "The weight of the events that the receiver has sent or received.",
    "deg(j)",
    |cx| degree(cx, TOTAL, 2.0, |of| of.receiver),
)
.defined_by("remstats")
.taking(UNIQUE)
.directed_only()
.with_proportion("deg(j) / 2W");

pub(super) const TOTALDEGREE_DYAD: Effect = Effect::new(
    Counts,
    "totaldegreeDyad",
    "The sum of the two actors' degrees.",
    "deg(i) + deg(j)",
    |cx| degree(cx, TOTAL, 2.0, |of| of.combine(Binary::Add)),
)
.defined_by("remstats")
.taking(UNIQUE)
.with_proportion("(deg(i) + deg(j)) / 2W");

pub(super) const DEGREE_MIN: Effect = Effect::new(
    Counts,
    "degreeMin",
    "The smaller of the two actors' degrees.",
    "min(deg(i), deg(j))",
    |cx| degree(cx, TOTAL, 1.0, |of| of.combine(Binary::Min)),
)
.defined_by("remstats")
.taking(UNIQUE)
.undirected_only()
.with_proportion("min(deg(i), deg(j)) / W");

pub(super) const DEGREE_MAX: Effect = Effect::new(
    Counts,
    "degreeMax",
    "The larger of the two actors' degrees.",
    "max(deg(i), deg(j))",
    |cx| degree(cx, TOTAL, 1.0, |of| of.combine(Binary::Max)),
)
.defined_by("remstats")
.taking(UNIQUE)
.undirected_only()
.with_proportion("max(deg(i), deg(j)) / W");

pub(super) const DEGREE_DIFF: Effect = Effect::new(
    Counts,
    "degreeDiff",
    "The distance between the two actors' degrees.",
    "abs(deg(i) - deg(j))",
    |cx| degree(cx, TOTAL, 1.0, |of| of.combine(Binary::Sub).map(Unary::Abs)),
)
.defined_by("remstats")
.taking(UNIQUE)
.undirected_only();

/// The sides on which an actor's events count.
pub(super) const SENT: &[Side] = &[Side::Sender];
pub(super) const RECEIVED: &[Side] = &[Side::Receiver];
pub(super) const TOTAL: &[Side] = &Side::BOTH;

/// An undirected event arrives once in each direction, and so counts on one side.
pub(super) fn roles(cx: &Context, sides: &'static [Side]) -> &'static [Side] {
    if sides == TOTAL && cx.counts_both_ways() { SENT } else { sides }
}

/// `combine` makes the statistic from the two actors' degrees. A proportion is of `totals` times
/// the weight in memory, and 1 / N before any event.
fn degree(
    cx: &Context,
    sides: &'static [Side],
    totals: f64,
    combine: fn(PerActor) -> Expr,
) -> Result<Built> {
    let sides = roles(cx, sides);
    let (degrees, factor) = cx.count_actors(move |change, actors| {
        sides.iter().for_each(|side| actors.apply(side.actor(change.dyad), change.weight));
    })?;
    let value = combine(degrees) * factor;
    if !cx.is_proportion() {
        return Ok(value.into());
    }
    let actors = match sides {
        [side] => cx.history().riskset().mode(*side).len(),
        _ => cx.actor_count(),
    };
    let at_start = cx.series(move |update| f64::from(update.point == 0) / actors as f64)?;
    Ok((value * Expr::constant(1.0 / totals) + at_start).into())
}
