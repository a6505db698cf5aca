//! Each class of senders' sums over all classes of receivers, one [`PairGroup`] after another.
//!
//! A *stage* sums over the receivers' classes in one group, for the sender's class in that group.
//! Senders who agree in the first groups share those stages, and receivers who agree in the later
//! groups are one item in them.

use std::ops::Range;

use itertools::{Itertools, iproduct};
use pulp::Simd;

use super::features::{Features, OWNERS, StripRaw};
use super::lanes::{self, Lanes, ZERO, view, view_mut};
use super::pairs::ActorGroups;
use crate::data::{Dyad, Side};
use crate::design::{PairGroup, Role, RowBlock};
use crate::math::{Buffer, Isa, LANES, Order, packed, with_simd};
use crate::sums::background::factors;

/// So many sums are kept in registers at once.
const AT_ONCE: usize = 3;

struct Stage {
    features: Features,
    classes: [ActorGroups; 2],
    /// For each pair of those, the sums of (1, its features).
    table: Buffer,
    /// The number of sums that an item has before the stage, and that a pair has in the table.
    widths: [usize; 2],
    factors: Vec<(u32, u32)>,
    /// The items that it takes, each with its class. A range of them makes an item of `sums`.
    items: Vec<(usize, usize)>,
    ranges: Vec<Range<usize>>,
    sums: Buffer,
}

pub(super) struct StagedPairs {
    stages: Vec<Stage>,
    isa: Isa,
}

impl StagedPairs {
    pub fn new(block: &RowBlock, groups: &[PairGroup], isa: Isa) -> Self {
        let mut known = block.features(Role::Receiver).len();
        let stage = |group: &PairGroup| {
            let (before, count) = (known, group.features.len());
            known += count;
            let classes =
                |side| ActorGroups::by_leaves(block, side, group.leaves[side as usize].clone());
            let (table, items, ranges, sums) = Default::default();
            Stage {
                features: Features::of_pairs(block, &group.program, group.features.clone(), isa),
                classes: Side::BOTH.map(classes),
                widths: [before, count].map(|it| packed::len(it + 1)),
                factors: factors(0..before, known, Order::Information),
                table,
                items,
                ranges,
                sums,
            }
        };
        Self { stages: groups.iter().map(stage).collect(), isa }
    }

    /// As [`Features::open`].
    pub fn open(
        &mut self,
        block: &RowBlock,
        beta: &[f64],
        steps: [usize; LANES],
        anchored: [usize; LANES],
    ) {
        self.stages.iter_mut().for_each(|it| it.features.open(block, beta, steps, anchored));
    }

    /// Shows `visit` each class of senders with its sums of (1, the receiver's features, those of
    /// the groups in their order). `firsts` has an actor of each class on each side. A class of
    /// receivers has some `copies` of its `totals`, which are summed apart. Returns a bound on the factors.
    pub fn each_sender(
        &mut self,
        firsts: [&[u32]; 2],
        (totals, copies): (&[Lanes], usize),
        raw: &StripRaw,
        mut visit: impl FnMut(usize, &[Lanes]),
    ) -> f64 {
        let mut largest = 1.0;
        for stage in &mut self.stages {
            stage.classes.iter_mut().zip(firsts).for_each(|(own, firsts)| own.sort(firsts, raw));
            largest *= stage.fill_table(raw, self.isa).max(1.0);
        }
        self.link_receivers(firsts[1].len());
        let keys = Vec::from_iter(self.stages.iter().map(|it| it.classes[0].classes.clone()));
        let key = |sender: usize| keys.iter().map(move |classes| classes[sender]);
        let mut latest = None;
        for sender in (0..firsts[0].len()).sorted_by(|&a, &b| key(a).cmp(key(b))) {
            let alike = |other| key(sender).zip(key(other)).take_while(|(a, b)| a == b).count();
            let (shared, mut sums) = (latest.replace(sender).map_or(0, alike), totals);
            for (at, (stage, class)) in self.stages.iter_mut().zip(key(sender)).enumerate() {
                if at >= shared {
                    with_simd!(self.isa, |simd| stage.sum(simd, class as usize, sums, copies));
                }
                sums = view(&stage.sums);
            }
            visit(sender, sums);
        }
        largest
    }

    fn link_receivers(&mut self, count: usize) {
        let keys = Vec::from_iter(self.stages.iter().map(|it| it.classes[1].classes.clone()));
        let key =
            |first: usize, receiver: usize| keys[first..].iter().rev().map(move |it| it[receiver]);
        // Each item's position among those that the stage takes, and one of its receivers.
        let sorted = (0..count).sorted_by(|&a, &b| key(0, a).cmp(key(0, b)));
        let mut items = Vec::from_iter(sorted.map(|it| (it, it)));
        for (at, stage) in self.stages.iter_mut().enumerate() {
            stage.items = items.iter().map(|it| (it.0, keys[at][it.1] as usize)).collect();
            stage.ranges.clear();
            let alike = items.chunk_by(|a, b| key(at + 1, a.1).eq(key(at + 1, b.1)));
            let merge = |alike: &[(usize, usize)]| {
                let start = stage.ranges.last().map_or(0, |it| it.end);
                stage.ranges.push(start..start + alike.len());
                (stage.ranges.len() - 1, alike[0].1)
            };
            items = alike.map(merge).collect();
        }
    }
}

impl Stage {
    /// Returns the largest factor.
    fn fill_table(&mut self, raw: &StripRaw, isa: Isa) -> f64 {
        let dyads = iproduct!(&self.classes[0].firsts, &self.classes[1].firsts);
        let dyads = Vec::from_iter(dyads.map(|(&sender, &receiver)| Dyad::new(sender, receiver)));
        let (width, mut row) = (self.widths[1], vec![ZERO; self.features.basis.len()]);
        let table = lanes::zeros(&mut self.table, dyads.len() * width);
        let (mut weights, mut largest) = ([ZERO; OWNERS], ZERO);
        with_simd!(isa, |simd| {
            for (dyads, table) in dyads.chunks(OWNERS).zip(table.chunks_mut(OWNERS * width)) {
                self.features.run(&[0; OWNERS][..dyads.len()], dyads, raw);
                self.features.weigh(simd, isa, &mut row, weights[..dyads.len()].as_flattened_mut());
                for (at, (sums, &weight)) in table.chunks_mut(width).zip(&weights).enumerate() {
                    self.features.read(simd, at, &mut row);
                    lanes::add_outer(simd, sums, weight, &row);
                    largest = lanes::max(simd, largest, weight);
                }
            }
        });
        lanes::largest(largest)
    }

    /// Sums the items `before` it for a `class` of senders.
    #[inline(always)]
    fn sum(&mut self, simd: impl Simd, class: usize, before: &[Lanes], copies: usize) {
        let ([width, of_pair], count) = (self.widths, self.factors.len());
        let table = &view(&self.table)[class * self.classes[1].firsts.len() * of_pair..];
        self.sums.reserve(self.ranges.len() * copies * count * LANES);
        let targets = iproduct!(&self.ranges, 0..copies);
        for ((range, copy), out) in targets.zip(view_mut(&mut self.sums).chunks_mut(count)) {
            for (out, factors) in out.chunks_mut(AT_ONCE).zip(self.factors.chunks(AT_ONCE)) {
                let factors: [_; AT_ONCE] =
                    std::array::from_fn(|at| factors[at.min(factors.len() - 1)]);
                let mut sums = [ZERO; AT_ONCE];
                for &(item, class) in &self.items[range.clone()] {
                    let (own, pair) =
                        (&before[(item * copies + copy) * width..], &table[class * of_pair..]);
                    for (sum, (first, second)) in sums.iter_mut().zip(factors) {
                        *sum =
                            lanes::mul_add(simd, own[first as usize], pair[second as usize], *sum);
                    }
                }
                out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum);
            }
        }
    }
}

/// For each sum of (1, the receiver's features, pair features), where it is if the pair features
/// come in the order of these `positions`.
pub(super) fn reordered(block: &RowBlock, positions: impl Iterator<Item = usize>) -> Vec<usize> {
    let before = 1 + block.features(Role::Receiver).len();
    let mut places = Vec::from_iter(0..before + block.pair_features());
    positions.enumerate().for_each(|(place, own)| places[before + own] = before + place);
    packed::entries(places.len())
        .map(|(row, column)| packed::at(places[row], places[column]))
        .collect()
}
