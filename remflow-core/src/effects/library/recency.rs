//! Recency: 1 / (age + 1) of the latest matching event, and 0 if there is none.

use crate::data::Side::{self, Receiver, Sender};
use crate::design::{Binary, Expr};
use crate::effects::context::Context;
use crate::effects::memory::TimePointUpdate;
use crate::effects::{Built, Effect};
use crate::formula::Family::Order;
use crate::support::Result;

pub(super) const CONTINUE: Effect = Effect::new(
    Order,
    "recencyContinue",
    "How recently the sender last contacted the receiver.",
    "1 / (age of the latest event i -> j + 1)",
    |cx| {
        let then = cx.record_cells(|update, cells| {
            update.latest.iter().for_each(|&event| cells.set(event, time_of_latest(update)));
        });
        recency(cx, then?)
    },
);

pub(super) const SEND_SENDER: Effect = Effect::new(
    Order,
    "recencySendSender",
    "How recently the sender last sent.",
    "1 / (age of the latest event from i + 1)",
    |cx| of_actor(cx, Sender, Sender),
)
.directed_only();

pub(super) const SEND_RECEIVER: Effect = Effect::new(
    Order,
    "recencySendReceiver",
    "How recently the receiver last sent.",
    "1 / (age of the latest event from j + 1)",
    |cx| of_actor(cx, Sender, Receiver),
)
.one_mode_only();

pub(super) const RECEIVE_SENDER: Effect = Effect::new(
    Order,
    "recencyReceiveSender",
    "How recently the sender last received.",
    "1 / (age of the latest event to i + 1)",
    |cx| of_actor(cx, Receiver, Sender),
)
.one_mode_only();

pub(super) const RECEIVE_RECEIVER: Effect = Effect::new(
    Order,
    "recencyReceiveReceiver",
    "How recently the receiver last received.",
    "1 / (age of the latest event to j + 1)",
    |cx| of_actor(cx, Receiver, Receiver),
)
.directed_only();

/// The latest event in which the actor who is on side `now` was on side `then`.
fn of_actor(cx: &Context, then: Side, now: Side) -> Result<Built> {
    let times = cx.record_actors(move |update, actors| {
        update
            .latest
            .iter()
            .for_each(|&event| actors.set(then.actor(event), time_of_latest(update)));
    })?;
    recency(cx, times.on(now))
}

/// A recorded 0 means "never", so time 0 is moved by the smallest possible amount.
fn time_of_latest(update: &TimePointUpdate) -> f64 {
    if update.then == 0.0 { f64::MIN_POSITIVE } else { update.then }
}

fn recency(cx: &Context, then: Expr) -> Result<Built> {
    cx.moves_with_age();
    Ok(then.combine(Binary::Recency, cx.now()?).into())
}
