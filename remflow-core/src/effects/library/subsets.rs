//! Whether parts of a set have been in an event together (Lerner and Lomi 2023).

use crate::design::{Expr, SetValue};
use crate::effects::call::Call;
use crate::effects::context::Context;
use crate::effects::past_sets::{Overlap, SenderRole};
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::Family::Counts;
use crate::formula::{Over, Value};
use crate::support::{Result, limits, refuse};

const ORDER: Parameter =
    Parameter::new("order", ParameterKind::Number, "How many members a subset has.");
const OWN: Parameter = Parameter::named(
    "own",
    ParameterKind::Flag(false),
    "Count only the past events of the same sender.",
);

/// From here on, g(m) is m² to within rounding.
const LARGEST_KAPPA: f64 = 50.0;

pub(super) const SUBSET_REPETITION: Effect = Effect::new(
    Counts,
    "subsetRepetition",
    "How often `order` of the members have been together before, on average over all such subsets.",
    "sum of w(e) C(m(e), p) / C(L, p)",
    |cx| {
        Ok(match order(cx)? {
            1 => mean_events(cx)?,
            order => {
                cx.sum_over_subsets(role(cx)?, order, move |it| share(it.shared, it.size, order))
            }
        }
        .into())
    },
)
.defined_by("Lerner and Lomi 2023")
.of_sets()
.taking(&[ORDER, OWN]);

pub(super) const RECEIVER_INTERACTION: Effect = Effect::new(
    Counts,
    "receiverInteraction",
    "How often one of the receivers has written to `order` of the others, on average.",
    "sum of w(e) C(m(e), p) / (L C(L - 1, p)) over e with i(e) in J",
    |cx| {
        let order = order(cx)?;
        let term = move |it: Overlap| share(it.shared, it.size - 1, order) / it.size as f64;
        Ok(cx.sum_over_subsets(SenderRole::Member, order, term).into())
    },
)
.defined_by("Lerner and Lomi 2023")
.of_sets()
.one_mode_only()
.taking(&[ORDER]);

pub(super) const GEOMETRIC: Effect = Effect::new(
    Counts,
    "gwRepetition",
    "Subset repetition of all orders in one term. A larger `kappa` weighs large overlaps more.",
    "sum of w(e) g(m(e)) / L, with g(m) = exp(kappa) m (1 - (1 - exp(-kappa))^m)",
    geometric,
)
.defined_by("eventnet")
.of_sets()
.taking(&[
    Parameter::new(
        "kappa",
        ParameterKind::Number,
        "With 0, each shared member counts alike. Larger values favour large overlaps.",
    ),
    OWN,
]);

fn order(cx: &Context) -> Result<usize> {
    match cx.call.argument("order") {
        Some(&Value::Number(order))
            if order.fract() == 0.0 && (1.0..=limits::MEMBERS as f64).contains(&order) =>
        {
            Ok(order as usize)
        }
        _ => refuse!("order must be a whole number from 1 to {}, such as order=2", limits::MEMBERS),
    }
}

fn role(cx: &Context) -> Result<SenderRole> {
    match (cx.call.flag("own"), cx.history().is_directed()) {
        (true, false) => refuse!("own=TRUE needs events that have a sender"),
        (true, true) => Ok(SenderRole::Same),
        (false, _) => Ok(SenderRole::Ignored),
    }
}

/// C(`shared`, `order`) / C(`size`, `order`), or 0 if there is no such subset.
fn share(shared: usize, size: usize, order: usize) -> f64 {
    match shared < order {
        true => 0.0,
        false => (0..order).map(|k| (shared - k) as f64 / (size - k) as f64).product(),
    }
}

/// The mean over the members of the weight of their past events, which is additive.
fn mean_events(cx: &Context) -> Result<Expr> {
    let of_member = match role(cx)? {
        SenderRole::Same => {
            cx.count_cells(|change, cells| cells.apply(change.dyad, change.weight))?
        }
        _ => {
            let (events, factor) = cx
                .count_actors(|change, actors| actors.apply(change.dyad.receiver, change.weight))?;
            events.receiver * factor
        }
    };
    Ok(SetValue::Members(Over::Mean, of_member).into())
}

/// As g(1) is 1, it is the repetition of order 1 and what larger overlaps add to that.
fn geometric(cx: &Context) -> Result<Built> {
    let Some(&Value::Number(kappa @ 0.0..=LARGEST_KAPPA)) = cx.call.argument("kappa") else {
        refuse!("kappa must be a number from 0 to {LARGEST_KAPPA}, such as kappa=1");
    };
    let (scale, log_base) = (kappa.exp(), (-(-kappa).exp()).ln_1p());
    let excess = move |Overlap { shared, size }| {
        let shared = shared as f64;
        (-scale * (shared * log_base).exp_m1() - 1.0).max(0.0) * shared / size as f64
    };
    // Under 'binary' each member would count as 0 or 1, and so could not cancel another.
    let single = match cx.weights().any(|weight| weight < 0.0) {
        true => cx.nested(&Call { transform: None, ..cx.call.clone() }, mean_events)?,
        false => mean_events(cx)?,
    };
    Ok((single + cx.sum_over_overlaps(role(cx)?, excess)).into())
}
