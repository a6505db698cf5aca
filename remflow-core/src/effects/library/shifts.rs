//! Participation shifts: how a row relates to the events of the previous time point (Gibson 2003).
//!
//! A shift is 1 if it holds for at least one of those events a → b. Shifts that hold for a whole
//! row or column of dyads are an actor's indicator, corrected in the few cells where that is wrong.

use itertools::Itertools;

use crate::data::Dyad;
use crate::data::Side::{self, Receiver, Sender};
use crate::design::{Binary, Expr, PerActor};
use crate::effects::context::Context;
use crate::effects::{Built, Effect};
use crate::formula::Family::Order;
use crate::support::Result;

pub(super) const AB_AB: Effect =
    Effect::new(Order, "psABAB", "The previous event is repeated.", "1 if (i,j) = (a,b)", |cx| {
        Ok(cells(cx, |latest| latest.iter().map(|&event| (event, 1.0)).collect())?.into())
    })
    .defined_by("remstats");

pub(super) const AB_BA: Effect =
    Effect::new(Order, "psABBA", "The previous event is answered.", "1 if (i,j) = (b,a)", |cx| {
        Ok(cells(cx, |latest| latest.iter().map(|event| (event.reversed(), 1.0)).collect())?.into())
    })
    .defined_by("Gibson 2003")
    .one_mode_only();

pub(super) const AB_AY: Effect = Effect::new(
    Order,
    "psABAY",
    "The previous sender turns to someone else.",
    "1 if i = a and j is neither a nor b; undirected: exactly one actor in common",
    |cx| match cx.history().is_directed() {
        true => with_outsider(cx, Sender, Sender),
        false => one_in_common(cx),
    },
)
.defined_by("Gibson 2003");

pub(super) const AB_BY: Effect = Effect::new(
    Order,
    "psABBY",
    "The previous receiver turns to someone else.",
    "1 if i = b and j is neither a nor b",
    |cx| with_outsider(cx, Receiver, Sender),
)
.defined_by("Gibson 2003")
.one_mode_only();

pub(super) const AB_XA: Effect = Effect::new(
    Order,
    "psABXA",
    "Someone else turns to the previous sender.",
    "1 if j = a and i is neither a nor b",
    |cx| with_outsider(cx, Sender, Receiver),
)
.defined_by("Gibson 2003")
.one_mode_only();

pub(super) const AB_XB: Effect = Effect::new(
    Order,
    "psABXB",
    "Someone else turns to the previous receiver.",
    "1 if j = b and i is neither a nor b",
    |cx| with_outsider(cx, Receiver, Receiver),
)
.defined_by("Gibson 2003")
.directed_only();

pub(super) const AB_XY: Effect = Effect::new(
    Order,
    "psABXY",
    "Two other actors take over.",
    "1 if neither i nor j is a or b",
    two_outsiders,
)
.defined_by("Gibson 2003")
.directed_only();

pub(super) const AB_A: Effect =
    Effect::new(Order, "psABA", "The previous sender sends again.", "1 if i = a", |cx| {
        Ok(took_part(cx, &[Sender])?.into())
    })
    .defined_by("remstats")
    .senders_only();

pub(super) const AB_B: Effect =
    Effect::new(Order, "psABB", "The previous receiver sends.", "1 if i = b", |cx| {
        Ok(took_part(cx, &[Receiver])?.into())
    })
    .defined_by("remstats")
    .one_mode_only()
    .senders_only();

pub(super) const AB_X: Effect =
    Effect::new(Order, "psABX", "Someone else sends.", "1 if i is in no previous event", |cx| {
        Ok((Expr::constant(1.0) - took_part(cx, &Side::BOTH)?).into())
    })
    .defined_by("remstats")
    .senders_only();

/// 1 if the sender was on one of `sides` of a previous event.
fn took_part(cx: &Context, sides: &'static [Side]) -> Result<Expr> {
    let picked = move |latest: &[Dyad]| {
        latest.iter().cartesian_product(sides).map(|(&event, side)| side.actor(event)).collect()
    };
    Ok(actors(cx, picked)?.sender)
}

/// Values that `rule` derives from the previous events and that last for one time point.
fn cells(
    cx: &Context,
    rule: impl Fn(&[Dyad]) -> Vec<(Dyad, f64)> + Send + 'static,
) -> Result<Expr> {
    cx.moves_with_memory();
    cx.record_cells(move |update, cells| {
        rule(update.previous()).into_iter().for_each(|(dyad, value)| cells.flash(dyad, value))
    })
}

/// 1 for the actors that `rule` picks from the previous events.
fn actors(cx: &Context, rule: impl Fn(&[Dyad]) -> Vec<u32> + Send + 'static) -> Result<PerActor> {
    cx.moves_with_memory();
    cx.record_actors(move |update, actors| {
        rule(update.previous()).into_iter().for_each(|actor| actors.flash(actor, 1.0))
    })
}

fn distinct(events: &[Dyad], side: Side) -> Vec<Dyad> {
    events.iter().copied().map(|event| side.first(event)).sorted_unstable().dedup().collect()
}

/// The actor who was on side `then` is on side `now`, with anyone but its partner of then.
fn with_outsider(cx: &Context, then: Side, now: Side) -> Result<Built> {
    let took_part =
        actors(cx, move |latest| latest.iter().map(|&event| then.actor(event)).collect())?;
    // An actor with two partners meets the condition with each of them, through the other.
    let sole_partners = cells(cx, move |latest| {
        let events = distinct(latest, then);
        let by_actor = events.chunk_by(|a, b| a.sender == b.sender);
        by_actor
            .filter(|events| events.len() == 1)
            .map(|events| (now.first(events[0]), 1.0))
            .collect()
    })?;
    Ok((took_part.on(now) - sole_partners).into())
}

fn one_in_common(cx: &Context) -> Result<Built> {
    let took_part = actors(cx, |latest| latest.iter().map(|event| event.sender).collect())?;
    // Where both took part the sum is 2. It should be 1, or 0 if they met nobody but each other.
    let excess = cells(cx, |latest| {
        let events = distinct(latest, Sender);
        let by_actor: Vec<_> = events.chunk_by(|a, b| a.sender == b.sender).collect();
        let pairs = by_actor.iter().cartesian_product(&by_actor).filter(|(a, b)| a[0] != b[0]);
        let are_alone = |a: &[Dyad], b: &[Dyad]| matches!((a, b), ([a], [b]) if a.reversed() == *b);
        pairs
            .map(|(a, b)| (Dyad::new(a[0].sender, b[0].sender), 1.0 + f64::from(are_alone(a, b))))
            .collect()
    })?;
    Ok((took_part.combine(Binary::Add) - excess).into())
}

fn two_outsiders(cx: &Context) -> Result<Built> {
    let ends = |event: &Dyad| [event.sender, event.receiver];
    let has = move |event: &Dyad, actor: u32| ends(event).contains(&actor);
    let is_in_all = move |latest: &[Dyad], actor: u32| latest.iter().all(|event| has(event, actor));
    // As in R, the first choices count as those of outsiders.
    let is_choice = cx.risk_sets.is_choice();
    let any_event = cx.series(move |update| {
        f64::from(!update.previous().is_empty() || (is_choice && update.point == 0))
    })?;
    let corrections = cx.record_cells(move |update, cells| {
        let latest = update.previous();
        // The shift fails only for pairs that touch every event. One of the two is in the first
        // event, and the other in the first event that the one misses.
        for i in latest.first().into_iter().flat_map(ends) {
            let missed = latest.iter().find(|event| !has(event, i)).unwrap_or(&latest[0]);
            for j in ends(missed).into_iter().filter(|&j| j != i) {
                let holds = latest.iter().any(|event| !has(event, i) && !has(event, j));
                let background =
                    1.0 - f64::from(is_in_all(latest, i)) - f64::from(is_in_all(latest, j));
                for dyad in [Dyad::new(i, j), Dyad::new(j, i)] {
                    cells.flash(dyad, f64::from(holds) - background);
                }
            }
        }
    })?;
    let in_all = actors(cx, move |latest| {
        latest
            .first()
            .into_iter()
            .flat_map(ends)
            .filter(|&actor| is_in_all(latest, actor))
            .collect()
    })?;
    Ok((any_event - in_all.combine(Binary::Add) + corrections).into())
}
