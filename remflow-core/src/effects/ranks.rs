//! Recency ranks: 1 / r for an actor's r-th most recent partner (Butts 2008).

use super::{Built, Context, Effect, Family::Order};
use crate::error::Result;
use crate::history::{Dyad, Side};

pub(super) const SEND: Effect = Effect::new(
    Order,
    "rrankSend",
    "How high the receiver stands among those whom the sender last contacted.",
    "1 / r if j is the r-th most recent distinct receiver of i, else 0",
    |cx| ranks(cx, Side::Sender),
)
.directed_only();

pub(super) const RECEIVE: Effect = Effect::new(
    Order,
    "rrankReceive",
    "How high the receiver stands among those who last contacted the sender.",
    "1 / r if j is the r-th most recent distinct sender to i, else 0",
    |cx| ranks(cx, Side::Receiver),
)
.one_mode_only();

/// An event changes the ranking of the actor on its side `owner`.
fn ranks(cx: &Context, owner: Side) -> Result<Built> {
    // Each actor's partners, the most recent first.
    let mut partners = vec![Vec::<u32>::new(); cx.actor_count()];
    let ranks = cx.record_cells(move |news, cells| {
        for Dyad { sender, receiver } in news.latest.iter().map(|&event| owner.first(event)) {
            let partners = &mut partners[sender as usize];
            let old_place =
                partners.iter().position(|&partner| partner == receiver).unwrap_or_else(|| {
                    partners.push(receiver);
                    partners.len() - 1
                });
            let moved = &mut partners[..=old_place];
            moved.rotate_right(1);
            for (place, &partner) in moved.iter().enumerate() {
                cells.set(Dyad::new(sender, partner), 1.0 / (place + 1) as f64);
            }
        }
    })?;
    Ok(ranks.into())
}
