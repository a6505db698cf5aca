//! The features of one [`PairGroup`] for all pairs of its classes, across a strip.

use itertools::iproduct;
use pulp::Simd;

use super::features::{Features, OWNERS, StripRaw};
use super::lanes::{self, Lanes, ZERO, view};
use super::pairs::ActorGroups;
use crate::data::{Dyad, Side};
use crate::design::{PairGroup, Role, RowBlock};
use crate::math::{Buffer, Isa, Order, with_simd};
use crate::sums::background::factors;

/// So many sums are kept in registers at once.
const AT_ONCE: usize = 3;

pub(super) struct PairTable {
    pub features: Features,
    pub classes: [ActorGroups; 2],
    /// For each pair of those, the sums of (1, its features).
    table: Buffer,
    /// The number of sums that a pair has there, and that an item has without and with its features.
    of_pair: usize,
    pub widths: [usize; 2],
    factors: Vec<(u32, u32)>,
    pub order: Order,
}

impl PairTable {
    /// It will sum items that have so many features `before` those of the group.
    pub fn new(block: &RowBlock, group: &PairGroup, before: usize, order: Order, isa: Isa) -> Self {
        let count = group.features.len();
        let classes =
            |side| ActorGroups::by_leaves(block, side, group.leaves[side as usize].clone(), order);
        Self {
            features: Features::of_pairs(block, &group.program, group.features.clone(), isa),
            classes: Side::BOTH.map(classes),
            table: Buffer::default(),
            of_pair: order.sums(count),
            widths: [before, before + count].map(|it| order.sums(it)),
            factors: factors(0..before, before + count, order),
            order,
        }
    }

    /// Sorts some `actors` of each side into classes. Returns the largest factor of a pair, or 1.
    pub fn fill(&mut self, actors: [&[u32]; 2], raw: &StripRaw, isa: Isa) -> f64 {
        self.classes.iter_mut().zip(actors).for_each(|(own, actors)| own.sort(actors, raw));
        let dyads = iproduct!(&self.classes[0].firsts, &self.classes[1].firsts);
        let dyads = Vec::from_iter(dyads.map(|(&sender, &receiver)| Dyad::new(sender, receiver)));
        let (width, mut row) = (self.of_pair, vec![ZERO; self.features.basis.len()]);
        let table = lanes::zeros(&mut self.table, dyads.len() * width);
        let (mut weights, mut largest) = ([ZERO; OWNERS], ZERO);
        with_simd!(isa, |simd| {
            for (dyads, table) in dyads.chunks(OWNERS).zip(table.chunks_mut(OWNERS * width)) {
                self.features.run(&[0; OWNERS][..dyads.len()], dyads, raw);
                self.features.weigh(simd, isa, &mut row, weights[..dyads.len()].as_flattened_mut());
                for (at, (sums, &weight)) in table.chunks_mut(width).zip(&weights).enumerate() {
                    self.features.read(simd, at, &mut row);
                    lanes::add_outer(simd, self.order, sums, weight, &row);
                    largest = lanes::max(simd, largest, weight);
                }
            }
        });
        lanes::largest(largest).max(1.0)
    }

    /// Writes the sums over some `items` for a `class` of senders. An item is the place at which its
    /// own sums begin in `before`, and its class of receivers.
    #[inline(always)]
    pub fn sum(
        &self,
        simd: impl Simd,
        class: usize,
        items: impl Iterator<Item = (usize, usize)> + Clone,
        before: &[Lanes],
        out: &mut [Lanes],
    ) {
        let table = &view(&self.table)[class * self.classes[1].firsts.len() * self.of_pair..];
        for (out, factors) in out.chunks_mut(AT_ONCE).zip(self.factors.chunks(AT_ONCE)) {
            let factors: [_; AT_ONCE] =
                std::array::from_fn(|at| factors[at.min(factors.len() - 1)]);
            let mut sums = [ZERO; AT_ONCE];
            for (place, class) in items.clone() {
                let (own, pair) = (&before[place..], &table[class * self.of_pair..]);
                for (sum, (first, second)) in sums.iter_mut().zip(factors) {
                    *sum = lanes::mul_add(simd, own[first as usize], pair[second as usize], *sum);
                }
            }
            out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum);
        }
    }
}

/// For each sum of (1, the receiver's features, pair features), where it is if the pair features
/// come in the order of these `positions`.
pub(super) fn reordered(
    block: &RowBlock,
    positions: impl Iterator<Item = usize>,
    order: Order,
) -> Vec<usize> {
    let before = 1 + block.features(Role::Receiver).len();
    let mut places = Vec::from_iter(0..before + block.pair_features());
    positions.enumerate().for_each(|(place, own)| places[before + own] = before + place);
    order
        .entries(places.len() - 1)
        .map(|(row, column)| order.at(places[row], places[column]))
        .collect()
}
