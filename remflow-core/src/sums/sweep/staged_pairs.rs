//! Each class of senders' sums over all classes of receivers, one [`PairGroup`] after another.
//!
//! A *stage* sums over the receivers' classes in one group, for the sender's class in that group.
//! Senders who agree in the first groups share those stages, and receivers who agree in the later
//! groups are one item in them.

use std::ops::Range;

use itertools::{Itertools, iproduct};
use pulp::Simd;

use super::features::{LaneSteps, StripRaw};
use super::lanes::{Lanes, view, view_mut};
use super::pair_table::PairTable;
use crate::design::{PairGroup, Role, RowBlock};
use crate::math::{Buffer, Isa, LANES, Order, with_simd};

struct Stage {
    table: PairTable,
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
    pub fn new(block: &RowBlock, groups: &[PairGroup], order: Order, isa: Isa) -> Self {
        let mut known = block.features(Role::Receiver).len();
        let stage = |group: &PairGroup| {
            let table = PairTable::new(block, group, known, order, isa);
            known += group.features.len();
            Stage { table, items: Vec::new(), ranges: Vec::new(), sums: Buffer::default() }
        };
        Self { stages: groups.iter().map(stage).collect(), isa }
    }

    pub fn open(&mut self, block: &RowBlock, beta: &[f64], steps: LaneSteps) {
        self.stages.iter_mut().for_each(|it| it.table.features.open(block, beta, steps));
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
        let largest =
            self.stages.iter_mut().map(|it| it.table.fill(firsts, raw, self.isa)).product();
        self.link_receivers(firsts[1].len());
        let keys = Vec::from_iter(self.stages.iter().map(|it| it.table.classes[0].classes.clone()));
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
        let keys = Vec::from_iter(self.stages.iter().map(|it| it.table.classes[1].classes.clone()));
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
    /// Sums the items `before` it for a `class` of senders.
    #[inline(always)]
    fn sum(&mut self, simd: impl Simd, class: usize, before: &[Lanes], copies: usize) {
        let [width, count] = self.table.widths;
        self.sums.reserve(self.ranges.len() * copies * count * LANES);
        let targets = iproduct!(&self.ranges, 0..copies);
        for ((range, copy), out) in targets.zip(view_mut(&mut self.sums).chunks_mut(count)) {
            let items = self.items[range.clone()].iter();
            let items = items.map(|&(item, class)| ((item * copies + copy) * width, class));
            self.table.sum(simd, class, items, before, out);
        }
    }
}
