//! The mean of an attribute over an actor's distinct partners.

use std::collections::BTreeSet;

use super::actor_covariates::TABLE;
use crate::data::{Dyad, Side};
use crate::effects::context::Context;
use crate::effects::memory::RunningMean;
use crate::effects::missing::Unknown;
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::Family::Counts;
use crate::support::{Result, refuse};

const PARAMETERS: &[Parameter] = &[
    Parameter::VARIABLE,
    TABLE,
    Parameter::named(
        "direction",
        ParameterKind::OneOf(&["out", "in"]),
        "The partners are those to whom the actor has sent ('out'), or from whom it has received ('in').",
    ),
];

pub(super) const OF_SENDER: Effect = Effect::new(
    Counts,
    "partnersSender",
    "The mean of an attribute over those to whom the sender has sent, or with `direction=\"in\"` from whom it has received.",
    "mean of x(h) over h with A(i,h) > 0, or 0",
    |cx| mean(cx, Side::Sender),
).defined_by("goldfish")
.directed_only()
.of_ties()
.taking(PARAMETERS);

pub(super) const OF_RECEIVER: Effect = Effect::new(
    Counts,
    "partnersReceiver",
    "The same for the receiver.",
    "mean of x(h) over h with A(j,h) > 0, or 0",
    |cx| mean(cx, Side::Receiver),
)
.defined_by("goldfish")
.directed_only()
.of_ties()
.taking(PARAMETERS);

fn mean(cx: &Context, side: Side) -> Result<Built> {
    let role = if cx.call.text("direction") == Some("in") { Side::Receiver } else { Side::Sender };
    if cx.history().riskset().is_two_mode() && role != side {
        let direction = ["out", "in"][side as usize];
        refuse!("in a two-mode history, this actor has partners only in direction='{direction}'");
    }
    cx.actor_table()?.require_numbers(cx.variable()?)?;
    let mut timeline = cx.actor_timeline(Some(role.other()), Unknown::MeanOrSkipped)?;
    let (mut values, mut means) =
        (vec![f64::NAN; cx.actor_count()], vec![RunningMean::default(); cx.actor_count()]);
    // For each actor, those who have it as a partner.
    let mut holders = vec![BTreeSet::new(); cx.actor_count()];
    let means = cx.record_actors(move |update, actors| {
        for setting in timeline.due(update) {
            let old = std::mem::replace(&mut values[setting.owner as usize], setting.value);
            for &holder in &holders[setting.owner as usize] {
                actors.set(holder, means[holder as usize].replace(old, setting.value));
            }
        }
        for change in &update.changes {
            let Dyad { sender: holder, receiver: partner } = role.first(change.dyad);
            let (value, holders) = (values[partner as usize], &mut holders[partner as usize]);
            let (old, new) =
                if holders.remove(&holder) { (value, f64::NAN) } else { (f64::NAN, value) };
            holders.extend((change.weight.new.value > 0.0).then_some(holder));
            actors.set(holder, means[holder as usize].replace(old, new));
        }
    })?;
    Ok(means.on(side).into())
}
