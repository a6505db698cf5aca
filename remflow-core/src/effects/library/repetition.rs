//! Whether a whole set has had an event before (Lerner and Lomi 2023).

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::data::Members;
use crate::effects::Effect;
use crate::effects::memory::{Tally, Weight, WeightChange};
use crate::effects::on_demand::total;
use crate::effects::past_sets::SetRule;
use crate::formula::Family::Counts;

pub(super) const EXACT: Effect = Effect::new(
    Counts,
    "exactRepetition",
    "The weight of past events with the same set, and the same sender if there is one.",
    "sum of w(e) over e with J(e) = J and i(e) = i",
    |cx| Ok(cx.of_past_sets(Repeats::default()).into()),
)
.defined_by("Lerner and Lomi 2023")
.of_sets();

pub(super) const UNORDERED: Effect = Effect::new(
    Counts,
    "unorderedRepetition",
    "The weight of past events among the same actors, whoever sent them: replies to all.",
    "sum of w(e) over e whose sender and receivers are i and J",
    |cx| Ok(cx.of_past_sets(Repeats { is_unordered: true, ..Repeats::default() }).into()),
)
.defined_by("Lerner and Lomi 2023")
.of_sets();

#[derive(Clone, Default)]
struct Repeats {
    is_unordered: bool,
    weights: FxHashMap<Box<[u32]>, Tally>,
    key: Vec<u32>,
}

impl Repeats {
    fn set_key(&mut self, sender: Option<u32>, members: &[u32]) {
        self.key.clear();
        match self.is_unordered {
            true => self.key.extend(members.iter().copied().merge(sender)),
            false => self.key.extend(members.iter().copied().chain(sender)),
        }
    }
}

impl SetRule for Repeats {
    fn apply(&mut self, sender: Option<u32>, members: &Members, weight: WeightChange) {
        self.set_key(sender, members);
        self.weights.entry(self.key[..].into()).or_default().apply(weight);
    }

    fn value(&mut self, sender: Option<u32>, members: &[u32], unit: Weight) -> f64 {
        self.set_key(sender, members);
        total(self.weights.get(&self.key[..]).map(Tally::get).into_iter(), unit)
    }
}
