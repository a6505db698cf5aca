//! Recency ranks: 1 / r for an actor's r-th most recent partner (Butts 2008).

use rustc_hash::FxHashMap;

use crate::data::{Dyad, Side};
use crate::effects::context::Context;
use crate::effects::memory::{TimePointUpdate, Weight};
use crate::effects::on_demand::OnDemand;
use crate::effects::{Built, Effect, Parameter};
use crate::formula::Family::Order;
use crate::support::Result;

pub(super) const SEND: Effect = Effect::new(
    Order,
    "rrankSend",
    "How high the receiver stands among those whom the sender last contacted.",
    "1 / r if j is the r-th most recent distinct receiver of i, else 0",
    |cx| ranks(cx, Side::Sender),
)
.defined_by("Butts 2008")
.directed_only()
.taking(&[Parameter::NETWORK]);

pub(super) const RECEIVE: Effect = Effect::new(
    Order,
    "rrankReceive",
    "How high the receiver stands among those who last contacted the sender.",
    "1 / r if j is the r-th most recent distinct sender to i, else 0",
    |cx| ranks(cx, Side::Receiver),
)
.defined_by("Butts 2008")
.one_mode_only()
.taking(&[Parameter::NETWORK]);

/// An event changes the ranking of the actor on its side `owner`.
fn ranks(cx: &Context, owner: Side) -> Result<Built> {
    if cx.is_sampled() {
        let (places, latest) = (FxHashMap::default(), vec![Vec::new(); cx.actor_count()]);
        return Ok(cx.on_demand(Ranks { owner, places, latest, events: 0 }, false).into());
    }
    // Each actor's partners, the most recent first.
    let mut partners = vec![Vec::<u32>::new(); cx.actor_count()];
    let ranks = cx.record_cells(move |update, cells| {
        for Dyad { sender, receiver } in update.latest.iter().map(|&event| owner.first(event)) {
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

#[derive(Clone)]
struct Ranks {
    owner: Side,
    /// Where each partner is in its actor's list.
    places: FxHashMap<Dyad, usize>,
    /// For each actor and partner, the number of their latest event.
    latest: Vec<Vec<u32>>,
    events: u32,
}

impl OnDemand for Ranks {
    fn update(&mut self, update: &TimePointUpdate) {
        for dyad in update.latest.iter().map(|&event| self.owner.first(event)) {
            let latest = &mut self.latest[dyad.sender as usize];
            let place = *self.places.entry(dyad).or_insert(latest.len());
            latest.resize(latest.len().max(place + 1), 0);
            (latest[place], self.events) = (self.events, self.events + 1);
        }
    }

    fn value(&self, dyad: Dyad, _: Weight) -> f64 {
        let latest = &self.latest[dyad.sender as usize];
        let rank = |&place: &usize| latest.iter().filter(|&&other| other >= latest[place]).count();
        self.places.get(&dyad).map(rank).map_or(0.0, |rank| 1.0 / rank as f64)
    }
}
