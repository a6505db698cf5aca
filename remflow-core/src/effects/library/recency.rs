//! Recency: 1 / (age + 1) of the latest matching event, and 0 if there is none.

use crate::data::Side::{self, Receiver, Sender};
use crate::design::{Binary, Expr, PerActor};
use crate::effects::context::Context;
use crate::effects::memory::TimePointUpdate;
use crate::effects::{Built, Effect, Parameter};
use crate::formula::Family::Order;
use crate::support::Result;

pub(super) const CONTINUE: Effect = Effect::new(
    Order,
    "recencyContinue",
    "How recently the sender last contacted the receiver.",
    "1 / (age of the latest event i -> j + 1)",
    |cx| recency(cx, latest_of_dyads(cx, Sender, time_of_latest)?),
)
.defined_by("remstats")
.taking(&[Parameter::NETWORK]);

pub(super) const SEND_SENDER: Effect = Effect::new(
    Order,
    "recencySendSender",
    "How recently the sender last sent.",
    "1 / (age of the latest event from i + 1)",
    |cx| of_actor(cx, Sender, Sender),
)
.defined_by("remstats")
.directed_only()
.taking(&[Parameter::NETWORK]);

pub(super) const SEND_RECEIVER: Effect = Effect::new(
    Order,
    "recencySendReceiver",
    "How recently the receiver last sent.",
    "1 / (age of the latest event from j + 1)",
    |cx| of_actor(cx, Sender, Receiver),
)
.defined_by("remstats")
.one_mode_only()
.taking(&[Parameter::NETWORK]);

pub(super) const RECEIVE_SENDER: Effect = Effect::new(
    Order,
    "recencyReceiveSender",
    "How recently the sender last received.",
    "1 / (age of the latest event to i + 1)",
    |cx| of_actor(cx, Receiver, Sender),
)
.defined_by("remstats")
.one_mode_only()
.taking(&[Parameter::NETWORK]);

pub(super) const RECEIVE_RECEIVER: Effect = Effect::new(
    Order,
    "recencyReceiveReceiver",
    "How recently the receiver last received.",
    "1 / (age of the latest event to j + 1)",
    |cx| of_actor(cx, Receiver, Receiver),
)
.defined_by("remstats")
.directed_only()
.taking(&[Parameter::NETWORK]);

/// The latest event in which the actor who is on side `now` was on side `then`.
fn of_actor(cx: &Context, then: Side, now: Side) -> Result<Built> {
    recency(cx, latest_of_actors(cx, [then].into(), time_of_latest)?.on(now))
}

/// The time of the latest time point, on some clock. It is never 0.
pub(super) type Stamp = fn(&TimePointUpdate) -> f64;

/// The time of the latest event of each dyad, in which the row's sender was on side `owner`.
pub(super) fn latest_of_dyads(cx: &Context, owner: Side, stamp: Stamp) -> Result<Expr> {
    cx.record_cells(move |update, cells| {
        update.latest.iter().for_each(|&event| cells.set(owner.first(event), stamp(update)));
    })
}

/// The time of each actor's latest event on one of `sides`.
pub(super) fn latest_of_actors(cx: &Context, sides: Vec<Side>, stamp: Stamp) -> Result<PerActor> {
    cx.record_actors(move |update, actors| {
        for (&event, side) in itertools::iproduct!(&update.latest, &sides) {
            actors.set(side.actor(event), stamp(update));
        }
    })
}

/// A recorded 0 means "never", so time 0 is moved by the smallest possible amount.
pub(super) fn time_of_latest(update: &TimePointUpdate) -> f64 {
    if update.then == 0.0 { f64::MIN_POSITIVE } else { update.then }
}

fn recency(cx: &Context, then: Expr) -> Result<Built> {
    cx.moves_as_recency();
    Ok(then.combine(Binary::Recency, cx.now()?).into())
}
