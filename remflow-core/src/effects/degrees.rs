//! Activity and popularity: the weight of an actor's past events.

use super::{Built, Context, Effect, Family::Counts};
use crate::design::{Binary, Expr, PerActor, Unary};
use crate::error::Result;

pub(super) const INDEGREE_SENDER: Effect = Effect::new(
    Counts,
    "indegreeSender",
    "The weight of the events that the sender has received.",
    "in(i)",
    |cx| finish(cx, received(cx)?.sender, 1.0),
)
.directed_only()
.with_proportion("in(i) / W");

pub(super) const INDEGREE_RECEIVER: Effect = Effect::new(
    Counts,
    "indegreeReceiver",
    "The weight of the events that the receiver has received.",
    "in(j)",
    |cx| finish(cx, received(cx)?.receiver, 1.0),
)
.directed_only()
.with_proportion("in(j) / W");

pub(super) const OUTDEGREE_SENDER: Effect = Effect::new(
    Counts,
    "outdegreeSender",
    "The weight of the events that the sender has sent.",
    "out(i)",
    |cx| finish(cx, sent(cx)?.sender, 1.0),
)
.directed_only()
.with_proportion("out(i) / W");

pub(super) const OUTDEGREE_RECEIVER: Effect = Effect::new(
    Counts,
    "outdegreeReceiver",
    "The weight of the events that the receiver has sent.",
    "out(j)",
    |cx| finish(cx, sent(cx)?.receiver, 1.0),
)
.directed_only()
.with_proportion("out(j) / W");

pub(super) const TOTALDEGREE_SENDER: Effect = Effect::new(
    Counts,
    "totaldegreeSender",
    "The weight of the events that the sender has sent or received.",
    "deg(i)",
    |cx| finish(cx, total(cx)?.sender, 2.0),
)
.directed_only()
.with_proportion("deg(i) / 2W");

pub(super) const TOTALDEGREE_RECEIVER: Effect = Effect::new(
    Counts,
    "totaldegreeReceiver",
    "The weight of the events that the receiver has sent or received.",
    "deg(j)",
    |cx| finish(cx, total(cx)?.receiver, 2.0),
)
.directed_only()
.with_proportion("deg(j) / 2W");

pub(super) const TOTALDEGREE_DYAD: Effect = Effect::new(
    Counts,
    "totaldegreeDyad",
    "The sum of the two actors' degrees.",
    "deg(i) + deg(j)",
    |cx| finish(cx, total(cx)?.combine(Binary::Add), 2.0),
)
.with_proportion("(deg(i) + deg(j)) / 2W");

pub(super) const DEGREE_MIN: Effect = Effect::new(
    Counts,
    "degreeMin",
    "The smaller of the two actors' degrees.",
    "min(deg(i), deg(j))",
    |cx| finish(cx, total(cx)?.combine(Binary::Min), 1.0),
)
.undirected_only()
.with_proportion("min(deg(i), deg(j)) / W");

pub(super) const DEGREE_MAX: Effect = Effect::new(
    Counts,
    "degreeMax",
    "The larger of the two actors' degrees.",
    "max(deg(i), deg(j))",
    |cx| finish(cx, total(cx)?.combine(Binary::Max), 1.0),
)
.undirected_only()
.with_proportion("max(deg(i), deg(j)) / W");

pub(super) const DEGREE_DIFF: Effect = Effect::new(
    Counts,
    "degreeDiff",
    "The distance between the two actors' degrees.",
    "abs(deg(i) - deg(j))",
    |cx| Ok(total(cx)?.combine(Binary::Sub).map(Unary::Abs).into()),
)
.undirected_only();

fn sent(cx: &Context) -> Result<PerActor> {
    cx.count_actors(|update, actors| actors.apply(update.dyad.sender, update.swap))
}

fn received(cx: &Context) -> Result<PerActor> {
    cx.count_actors(|update, actors| actors.apply(update.dyad.receiver, update.swap))
}

fn total(cx: &Context) -> Result<PerActor> {
    if !cx.history().is_directed() {
        return sent(cx);
    }
    cx.count_actors(|update, actors| {
        actors.apply(update.dyad.sender, update.swap);
        actors.apply(update.dyad.receiver, update.swap);
    })
}

/// A proportion is of `totals` times the weight in memory, and 1 / N before any event.
fn finish(cx: &Context, degree: Expr, totals: f64) -> Result<Built> {
    if !cx.is_proportion() {
        return Ok(degree.into());
    }
    let at_start = cx.per_time_point(|point| f64::from(point == 0) / cx.actor_count() as f64);
    Ok((degree * Expr::constant(1.0 / totals) + at_start).into())
}
