//! Closure in a two-mode network: others who share a receiver with the sender have chosen this one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::triads::{COMBINE, as_leg, joined, refuse_negative_ties};
use crate::data::{Dyad, Side};
use crate::effects::context::Context;
use crate::effects::memory::{Tally, TimePointUpdate, Weight, WeightChange};
use crate::effects::on_demand::{OnDemand, PartnerWeights, total};
use crate::effects::{Built, Effect};
use crate::formula::Family::Counts;
use crate::support::{Result, refuse};

pub(super) const FOUR_CYCLE: Effect = Effect::new(
    Counts,
    "fourCycle",
    "In a two-mode history: others who share a receiver with the sender have chosen this one.",
    "sum over h and k of min(A(i,k), A(h,k), A(h,j))",
    four_cycles,
)
.defined_by("Lerner and Lomi 2020")
.directed_only()
.with_legs(3)
.taking(&[COMBINE]);

fn four_cycles(cx: &Context) -> Result<Built> {
    if !cx.history().riskset().is_two_mode() {
        refuse!(
            "applies to two-mode histories only; set two_mode=True, or use a triad such as otp()"
        );
    }
    refuse_negative_ties(cx)?;
    let multiplies = cx.call.multiplies();
    let join = move |one, other| joined(multiplies, one, other);
    if cx.is_sampled() && !multiplies {
        return Ok(cx.on_demand(Cycles(PartnerWeights::new(cx.actor_count())), false).into());
    }
    let mut sums = FxHashMap::<Dyad, Tally>::default();
    // Each actor's partners in the other mode.
    let mut partners = vec![BTreeMap::<u32, Weight>::new(); cx.actor_count()];
    let cycles = cx.count_cells(move |change, cells| {
        let sum = sums.entry(change.dyad).or_default().apply(change.weight);
        let weight = as_leg(sum, multiplies);
        let Dyad { sender, receiver } = change.dyad;
        partners[sender as usize].remove(&receiver);
        partners[receiver as usize].remove(&sender);
        let of =
            |actor: u32| partners[actor as usize].iter().map(|(&other, &weight)| (other, weight));
        let mut apply = |i: u32, j: u32, others: Weight| {
            cells.apply(
                Dyad::new(i, j),
                WeightChange { old: join(weight.old, others), new: join(weight.new, others) },
            )
        };
        // The tie is the first, the middle or the last leg of i - k - h - j.
        for (other, shared) in of(receiver) {
            of(other)
                .filter(|it| it.0 != receiver)
                .for_each(|(j, last)| apply(sender, j, join(shared, last)));
            of(sender).for_each(|(j, last)| apply(other, j, join(shared, last)));
        }
        for (k, middle) in of(sender) {
            of(k)
                .filter(|it| it.0 != sender)
                .for_each(|(i, first)| apply(i, receiver, join(first, middle)));
        }
        if weight.new.value != 0.0 {
            partners[sender as usize].insert(receiver, weight.new);
            partners[receiver as usize].insert(sender, weight.new);
        }
    })?;
    Ok(cycles.into())
}

#[derive(Clone)]
struct Cycles(PartnerWeights);

impl OnDemand for Cycles {
    fn update(&mut self, update: &TimePointUpdate) {
        update.changes.iter().for_each(|change| _ = self.0.apply(change));
    }

    fn value(&self, Dyad { sender: i, receiver: j }: Dyad, unit: Weight) -> f64 {
        let ties = &self.0;
        let others = ties.of(Side::Receiver, j).filter(|it| it.0 != i);
        let cycles = others.flat_map(|(h, last)| {
            let [near, far] = if ties.count(Side::Sender, i) < ties.count(Side::Sender, h) {
                [i, h]
            } else {
                [h, i]
            };
            let (last, shared) = (last(), ties.of(Side::Sender, near).filter(move |it| it.0 != j));
            shared.filter_map(move |(k, leg)| {
                Some(ties.between(Side::Sender, far, k)?.min(leg()).min(last).positive_part())
            })
        });
        total(cycles, unit)
    }
}
