//! Counts the small subsets of small past events. The index of [`Overlaps`] takes longer as the
//! members' pasts grow, whereas looking up the few subsets of a set does not.

use rustc_hash::FxHashMap;

use super::context::Context;
use super::memory::{Tally, Weight, WeightChange};
use super::on_demand::total;
use super::past_sets::{Overlap, Overlaps, SenderRole, SetRule};
use crate::data::Members;
use crate::design::Expr;

const LARGEST_ORDER: usize = 3;

/// An event with more subsets than this is left to an index.
const MOST_SUBSETS: usize = 64;

/// Looking up a subset takes about as long as visiting this many past sets.
const VISITS_PER_SUBSET: usize = 3;

/// The members of a subset, and in the last place the sender, if that matters.
type Key = [u32; LARGEST_ORDER + 1];

impl Context<'_> {
    /// As [`sum_over_overlaps`](Self::sum_over_overlaps), for a `term` that is in proportion to the
    /// number of shared subsets of `order` members.
    pub(super) fn sum_over_subsets(
        &self,
        role: SenderRole,
        order: usize,
        term: impl Fn(Overlap) -> f64 + Clone + Send + Sync + 'static,
    ) -> Expr {
        if order > LARGEST_ORDER {
            return self.sum_over_overlaps(role, term);
        }
        let [of_all, of_large] =
            [(); 2].map(|()| Overlaps::new(self.actor_count(), role, term.clone()));
        let (counts, found) = Default::default();
        self.of_past_sets(Subsets { role, order, term, counts, of_large, of_all, found })
    }
}

#[derive(Clone)]
struct Subsets<F> {
    role: SenderRole,
    order: usize,
    term: F,
    /// Each past event is in one of these two.
    counts: FxHashMap<Key, Tally>,
    of_large: Overlaps<F>,
    /// For sets that have too many subsets to look up.
    of_all: Overlaps<F>,
    found: Vec<Weight>,
}

impl<F> Subsets<F> {
    fn subsets(&self, size: usize) -> usize {
        (0..self.order).fold(1, |count, k| count * size.saturating_sub(k) / (k + 1))
    }

    fn blank_key(&self, sender: Option<u32>) -> Key {
        [sender.filter(|_| self.role != SenderRole::Ignored).unwrap_or(0); _]
    }
}

/// Shows `visit` the `key` with each subset of `order` members in its first places.
fn for_each_subset(members: &[u32], order: usize, mut key: Key, visit: &mut impl FnMut(Key)) {
    let Some(place) = order.checked_sub(1) else { return visit(key) };
    for last in place..members.len() {
        key[place] = members[last];
        for_each_subset(&members[..last], place, key, visit);
    }
}

impl<F: Fn(Overlap) -> f64 + Clone + Send + Sync + 'static> SetRule for Subsets<F> {
    fn apply(&mut self, sender: Option<u32>, members: &Members, weight: WeightChange) {
        self.of_all.apply(sender, members, weight);
        if self.subsets(members.len()) > MOST_SUBSETS {
            return self.of_large.apply(sender, members, weight);
        }
        for_each_subset(members, self.order, self.blank_key(sender), &mut |key| {
            self.counts.entry(key).or_default().apply(weight);
        });
    }

    fn value(&mut self, sender: Option<u32>, members: &[u32], unit: Weight) -> f64 {
        let (size, is_of_members) = (members.len(), self.role == SenderRole::Member);
        let senders = if is_of_members { size } else { 1 };
        let lookups = senders.saturating_mul(self.subsets(size));
        if lookups >= self.of_all.visits(members) / VISITS_PER_SUBSET {
            return self.of_all.value(sender, members, unit);
        }
        for &member in &members[..senders] {
            // No sender is among its own receivers, so a subset that has it finds nothing.
            let key = self.blank_key(if is_of_members { Some(member) } else { sender });
            for_each_subset(members, self.order, key, &mut |key| {
                self.found.extend(self.counts.get(&key).map(Tally::get));
            });
        }
        let of_one = || Weight::plain((self.term)(Overlap { shared: self.order, size }));
        total(self.found.drain(..).map(|it| it.times(of_one())), unit)
            + self.of_large.value(sender, members, unit)
    }
}
