//! Recency: 1 / (age + 1) of the latest matching event, and 0 if there is none.

use super::{Built, Context, Effect, Family::Order};
use crate::design::{Binary, Expr};
use crate::error::Result;
use crate::history::Side::{self, Receiver, Sender};
use crate::past::News;

pub(super) const CONTINUE: Effect = Effect::new(
    Order,
    "recencyContinue",
    "How recently the sender last contacted the receiver.",
    "1 / (age of the latest event i -> j + 1)",
    |cx| {
        let then = cx.record_cells(|news, cells| {
            news.latest.iter().for_each(|&event| cells.set(event, time_of_latest(news)));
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
    let times = cx.record_actors(move |news, actors| {
        news.latest.iter().for_each(|&event| actors.set(then.actor(event), time_of_latest(news)));
    })?;
    recency(cx, times.on(now))
}

/// A recorded 0 means "never", so time 0 is moved by the smallest possible amount.
fn time_of_latest(news: &News) -> f64 {
    if news.then == 0.0 { f64::MIN_POSITIVE } else { news.then }
}

fn recency(cx: &Context, then: Expr) -> Result<Built> {
    cx.moves_with_age();
    Ok(then.combine(Binary::Recency, cx.now()?).into())
}
