//! The factor and the features of each pair of a sender's node and a receiver's.
//!
//! The nodes of a side are numbered class by class: each lasting class has those of all panels.

use itertools::{Itertools, iproduct};

use super::panels::{NODES, Panels, is_resolved};
use crate::data::Side;
use crate::design::PairArguments;
use crate::math::{Buffer, Isa, Order, padded};
use crate::sums::background::LARGEST_FACTOR;
use crate::sums::pair_row::PairRow;
use crate::sums::sweep::features::Features;

/// Beyond this, the factor is too steep for a table to pay.
const MOST_ENTRIES: usize = 1 << 21;

pub(super) struct NodeTable {
    pub panels: [Panels; 2],
    /// For each side, the nodes of one class and those of all.
    pub per_class: [usize; 2],
    pub nodes: [usize; 2],
    /// For each node of the senders, a column for each of the sums of (1, pair features).
    products: Vec<f64>,
    /// For each pair of nodes, its factor, and the sum of its features over their spreads.
    entries: Vec<[f64; 2]>,
    /// The largest of those factors.
    pub largest: f64,
    /// For each class of each side, the other side's nodes with which its entries vary most.
    pub steepest: [Vec<Vec<usize>>; 2],
    row: PairRow,
    of_row: Buffer,
    order: Order,
}

impl NodeTable {
    pub fn new(arguments: &PairArguments, order: Order, isa: Isa) -> Self {
        let (panels, per_class, nodes, products, entries, steepest, of_row) = Default::default();
        let row = PairRow::new(&arguments.of_moving, isa);
        Self {
            panels,
            per_class,
            nodes,
            products,
            entries,
            largest: 0.0,
            steepest,
            row,
            of_row,
            order,
        }
    }

    /// Halves panels over the arguments' `ranges` until they resolve the pair `features`. False if
    /// that takes too many, or a factor is out of range.
    pub fn fit(
        &mut self,
        arguments: &PairArguments,
        features: &Features,
        ranges: [[f64; 2]; 2],
    ) -> bool {
        let has_argument = |at: usize| arguments.programs[at].as_ref();
        self.panels =
            [0, 1].map(|at| has_argument(at).map(|_| Panels::over(ranges[at])).unwrap_or_default());
        self.row.basis = features.basis.iter().map(|it| (it.0, it.1[0])).collect();
        while self.fill(arguments, &features.per_spread) {
            let resolved = Side::BOTH.map(|side| self.resolved(side));
            if resolved.iter().flatten().all(|&is| is) {
                self.largest = self.entries.iter().map(|it| it[0]).fold(0.0, f64::max);
                self.steepest = Side::BOTH.map(|side| self.find_steepest(side));
                return true;
            }
            self.panels.iter_mut().zip(&resolved).for_each(|(panels, own)| panels.refine(own));
        }
        false
    }

    fn fill(&mut self, arguments: &PairArguments, per_spread: &[f64]) -> bool {
        let nodes = self.panels.each_ref().map(Panels::nodes);
        let [senders, receivers] = [0, 1].map(|at| {
            Vec::from_iter(iproduct!(arguments.classes[at].firsts.clone(), nodes[at].clone()))
        });
        (self.per_class, self.nodes) =
            (nodes.each_ref().map(Vec::len), [senders.len(), receivers.len()]);
        if senders.len() * receivers.len() > MOST_ENTRIES {
            return false;
        }
        let (count, length) = (receivers.len(), padded(receivers.len()));
        let mut columns = Vec::new();
        arguments.write_columns(&receivers, &mut columns);
        self.products.clear();
        self.entries.clear();
        for &sender in &senders {
            self.row.write(
                (Side::Sender, |leaf| arguments.value(sender, leaf)),
                &columns,
                [count, length],
            );
            let row = &self.row.values;
            self.row.write_products(row, length, self.order, &mut self.of_row);
            self.products.extend(&self.of_row[..self.order.sums(per_spread.len()) * length]);
            self.entries.extend((0..count).map(|node| {
                let features = row[length + node..].iter().step_by(length);
                [row[node], features.zip(per_spread).map(|(z, scale)| z * scale).sum()]
            }));
        }
        let range = LARGEST_FACTOR.recip()..LARGEST_FACTOR;
        self.entries.iter().all(|[factor, size]| range.contains(factor) && size.is_finite())
    }

    /// That of a node on `side` and one of the other side.
    #[inline(always)]
    pub fn entry(&self, side: Side, own: usize, other: usize) -> [f64; 2] {
        let (sender, receiver) = if side == Side::Sender { (own, other) } else { (other, own) };
        self.entries[sender * self.nodes[1] + receiver]
    }

    /// Those of a node of the senders, and the length of a column.
    #[inline(always)]
    pub fn products(&self, node: usize) -> (&[f64], usize) {
        (&self.products[node * (self.products.len() / self.nodes[0])..], padded(self.nodes[1]))
    }

    fn resolved(&self, side: Side) -> Vec<bool> {
        let (at, partners) = (side as usize, self.nodes[side.other() as usize]);
        let of_panel = |panel: usize| {
            let firsts = (panel * NODES..self.nodes[at]).step_by(self.per_class[at]);
            iproduct!(firsts, 0..partners).all(|(first, other)| {
                // One function stands for the weight, the first moments and the second.
                is_resolved(std::array::from_fn(|node| {
                    let [factor, size] = self.entry(side, first + node, other);
                    factor * (1.0 + size + size * size)
                }))
            })
        };
        (0..self.panels[at].count()).map(of_panel).collect()
    }

    fn find_steepest(&self, side: Side) -> Vec<Vec<usize>> {
        let (per_class, partners) =
            (self.per_class[side as usize], self.nodes[side.other() as usize]);
        let of_class = |first: usize| {
            let ends = |other| [first, first + per_class - 1].map(|it| self.entry(side, it, other));
            let rises = (0..partners).map(ends).map(|[from, to]| to[0] / from[0]);
            let (falling, rising) = rises.position_minmax_by(f64::total_cmp).into_option().unzip();
            let moves = (0..partners).map(ends).map(|[from, to]| (to[1] - from[1]).abs());
            let found = [falling, rising, moves.position_max_by(f64::total_cmp)];
            found.into_iter().flatten().filter(|_| per_class > 1).sorted().dedup().collect()
        };
        (0..self.nodes[side as usize]).step_by(per_class).map(of_class).collect()
    }
}
