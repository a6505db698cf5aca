//! Inertia and reciprocity: the past of the dyad itself, in either direction.

use rustc_hash::FxHashMap;

use crate::data::{Dyad, Side};
use crate::design::{Expr, Unary};
use crate::effects::context::Context;
use crate::effects::memory::Tally;
use crate::effects::{Built, Effect};
use crate::formula::Family::Counts;
use crate::support::{Result, refuse};

pub(super) const INERTIA: Effect = Effect::new(
    Counts,
    "inertia",
    "The weight of past events from the sender to the receiver.",
    "A(i,j)",
    |cx| weight(cx, Side::Sender),
)
.defined_by("remstats")
.with_proportion("A(i,j) / out(i), or 1 / (N - 1) if out(i) = 0; directed only");

pub(super) const RECIPROCITY: Effect = Effect::new(
    Counts,
    "reciprocity",
    "The weight of past events from the receiver to the sender.",
    "A(j,i)",
    |cx| weight(cx, Side::Receiver),
)
.defined_by("remstats")
.one_mode_only()
.with_proportion("A(j,i) / in(i), or 1 / (N - 1) if in(i) = 0");

/// An event counts for the row whose sender was on its side `owner`.
fn weight(cx: &Context, owner: Side) -> Result<Built> {
    if cx.is_proportion() {
        return share(cx, owner).map(Built::from);
    }
    Ok(cx
        .count_cells(move |change, cells| cells.apply(owner.first(change.dyad), change.weight))?
        .into())
}

/// Each sender's weights are kept in units of their own total's exponent, so the shares of a
/// sender who has long been silent survive any decay.
fn share(cx: &Context, owner: Side) -> Result<Expr> {
    if !cx.history().riskset().is_directed() {
        refuse!("scaling='prop' applies to directed histories only");
    }
    let mut senders =
        vec![(Tally::default(), FxHashMap::<Dyad, Tally>::default()); cx.actor_count()];
    let parts = cx.record_cells(move |update, cells| {
        for change in &update.changes {
            let dyad = owner.first(change.dyad);
            let (total, row) = &mut senders[dyad.sender as usize];
            let total = total.apply(change.weight);
            let part = row.entry(dyad).or_default().apply(change.weight).new;
            cells.set(dyad, part.in_units(total.new.exponent));
            if total.new.exponent != total.old.exponent {
                row.iter().for_each(|(&dyad, part)| {
                    cells.set(dyad, part.get().in_units(total.new.exponent))
                });
            }
        }
    })?;
    let mut totals = vec![Tally::default(); cx.actor_count()];
    let totals = cx.record_actors(move |update, actors| {
        for change in &update.changes {
            let sender = owner.actor(change.dyad);
            actors.set(sender, totals[sender as usize].apply(change.weight).new.value);
        }
    })?;
    let is_silent =
        Expr::constant(1.0) - totals.sender.clone().map(Unary::Abs).map(Unary::Positive);
    let receivers = cx.history().riskset().mode(Side::Receiver).len().min(cx.actor_count() - 1);
    Ok(parts / totals.sender + is_silent * Expr::constant(1.0 / receivers as f64))
}
