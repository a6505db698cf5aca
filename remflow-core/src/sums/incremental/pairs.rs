//! The running sums of a background with pair features.
//!
//! Each class of actors keeps its totals. A changed actor meets every class of the other side.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::actors::ActorSums;
use super::pair_values::SumsByValue;
use super::records::Records;
use crate::data::Side;
use crate::design::{Pairs, Role, RowBlock, Tape, Values};
use crate::math::{Buffer, Isa, LANES, Order, prefetch};
use crate::sums::background::{add_plain_pairs, factors, keeps_digits};
use crate::sums::pair_row::PairRow;

const NO_CLASS: u32 = u32::MAX;
/// Factors and features of the pairs of classes are kept if they are no more floats than this.
const KEPT_FLOATS: f64 = (1 << 19) as f64;

/// A value for each class, and zeros up to a multiple of [`LANES`].
type Column = Buffer;

/// The classes of one side.
#[derive(Default)]
struct ActorClasses {
    numbers: FxHashMap<Box<[u64]>, u32>,
    /// An actor with factor 0 has none.
    of_actors: Vec<u32>,
    members: Vec<u32>,
    /// The numbers of the classes that have dissolved.
    free: Vec<u32>,
    /// A column for each leaf of the tape.
    values: Vec<Column>,
    /// A column for each sum of (1, the actors' features).
    totals: Vec<Column>,
    /// The largest total weight of each class since it was summed afresh.
    peaks: Column,
    /// For each class, its factors and features with that many of the other side, if they are kept.
    kept: Vec<(usize, Buffer)>,
}

impl ActorClasses {
    fn number(&mut self, leaves: &[usize], values: &[f64], key: &mut Vec<u64>) -> u32 {
        key.clear();
        key.extend(leaves.iter().map(|&leaf| values[leaf].to_bits()));
        if let Some(&known) = self.numbers.get(&**key) {
            return known;
        }
        let class = self.free.pop().unwrap_or(self.members.len() as u32);
        let count = self.members.len().max(class as usize + 1);
        self.members.resize(count, 0);
        self.kept.resize(count, Default::default());
        for column in self.values.iter_mut().chain(&mut self.totals).chain([&mut self.peaks]) {
            column.reserve(count.next_multiple_of(LANES));
        }
        leaves.iter().for_each(|&leaf| self.values[leaf][class as usize] = values[leaf]);
        self.numbers.insert(key.as_slice().into(), class);
        class
    }

    fn dissolve(&mut self, class: u32, leaves: &[usize]) {
        let key =
            Vec::from_iter(leaves.iter().map(|&it| self.values[it][class as usize].to_bits()));
        self.numbers.remove(&*key);
        self.free.push(class);
    }

    /// Totals that have lost digits are summed afresh from the members' `records`.
    fn add(&mut self, class: usize, change: &[f64], records: &Records, order: Order) {
        self.totals.iter_mut().zip(change).for_each(|(totals, change)| totals[class] += change);
        self.peaks[class] = self.peaks[class].max(self.totals[0][class]);
        if self.members[class] == 0 || !keeps_digits(self.totals[0][class], self.peaks[class]) {
            let mut sums = vec![0.0; change.len()];
            let members = (0..).zip(&self.of_actors).filter(|it| *it.1 as usize == class);
            for record in members.take(self.members[class] as usize).map(|it| records.get(it.0)) {
                order.add_row(&mut sums, record[0], &record[1..]);
            }
            self.totals.iter_mut().zip(&sums).for_each(|(totals, &sum)| totals[class] = sum);
            self.peaks[class] = sums[0];
        }
    }
}

pub(super) struct PairSums {
    /// The sums of (1, the background's features) over all pairs of different actors.
    pub sums: Vec<f64>,
    /// The largest weight that has gone into them.
    pub peak: f64,
    /// The largest factor of a pair of classes.
    pub largest: f64,
    block: Arc<RowBlock>,
    raw: Values,
    classes: [ActorClasses; 2],
    by_value: Option<SumsByValue>,
    /// For each side, the [`factors`] of (1, the partner's features, pair features).
    factors: [Vec<(u32, u32)>; 2],
    row: PairRow,
    /// By partner class, the sums of (1, pair features) as of one row.
    products: Buffer,
    of_itself: Vec<f64>,
    rest: Vec<f64>,
    of_actor: Vec<f64>,
    key: Vec<u64>,
    isa: Isa,
}

fn pairs(block: &RowBlock) -> &Pairs {
    block.pairs.as_ref().expect("the block has pair features")
}

impl PairSums {
    pub fn new(block: &Arc<RowBlock>, isa: Isa) -> Self {
        let (sums, classes, factors, products, of_itself, rest, of_actor, key) = Default::default();
        let (raw, row) =
            (Values::new(&block.tape.actors), PairRow::new(&pairs(block).program, isa));
        Self {
            sums,
            peak: 0.0,
            largest: 0.0,
            block: block.clone(),
            raw,
            classes,
            factors,
            by_value: None,
            row,
            products,
            of_itself,
            rest,
            of_actor,
            key,
            isa,
        }
    }

    pub fn seek(&mut self, tape: &Tape, step: usize) {
        self.raw.seek(&tape.actors, if pairs(&self.block).changes.is_empty() { 0 } else { step });
    }

    pub fn clear(&mut self, order: Order, coefficients: &[f64], anchors: &[f64]) {
        let (block, count) = (&self.block, self.block.pair_features());
        self.row.basis =
            block.features(Role::Cell).take(count).map(|k| (coefficients[k], anchors[k])).collect();
        (self.sums, self.peak, self.largest) =
            (vec![0.0; order.sums(block.background_features())], 0.0, 0.0);
        let features = Side::BOTH.map(|side| block.features(side.into()).len());
        self.factors =
            [1, 0].map(|other| factors(0..features[other], features[other] + count, order));
        self.classes = features.map(|features| ActorClasses {
            of_actors: vec![NO_CLASS; block.actors()],
            values: vec![Column::default(); block.tape.actors.leaves],
            totals: vec![Column::default(); order.sums(features)],
            ..ActorClasses::default()
        });
        let (values, sums) = (pairs(block).values.as_ref(), features.map(|it| order.sums(it)));
        self.by_value =
            values.map(|it| SumsByValue::new(it, &self.row.basis, sums, order, self.isa));
        self.largest = self.by_value.as_ref().map_or(0.0, SumsByValue::largest);
    }

    #[inline]
    pub fn prefetch(&self, side: Side, actor: u32) {
        self.classes.iter().for_each(|classes| prefetch(&classes.of_actors, actor as usize));
        if let Some(values) = &pairs(&self.block).values {
            prefetch(&values.of_actors[side as usize], actor as usize);
            prefetch(&values.with_itself, actor as usize);
        }
    }

    /// Follows the latest change of `sides`, which was that of `actor`.
    pub fn replace(&mut self, side: Side, actor: u32, sides: &[ActorSums; 2], order: Order) {
        let (own, classes, pairs) =
            (&sides[side as usize], &mut self.classes[side as usize], pairs(&self.block));
        let (record, before) = (own.records.get(actor), classes.of_actors[actor as usize]);
        let after = match () {
            () if record[0] == 0.0 => NO_CLASS,
            () if before != NO_CLASS && pairs.changes.is_empty() => before,
            () => classes.number(
                &pairs.leaves[side as usize],
                self.raw.all_of(actor as usize),
                &mut self.key,
            ),
        };
        classes.of_actors[actor as usize] = after;
        if before == after {
            return self.add(side, actor, after, &own.change, sides, order);
        }
        let mut change = std::mem::take(&mut self.of_actor);
        for (class, sign, record) in [(before, -1, &*own.replaced), (after, 1, record)] {
            let classes = &mut self.classes[side as usize];
            let Some(members) = classes.members.get_mut(class as usize) else { continue };
            *members = members.wrapping_add_signed(sign);
            let pairs = self::pairs(&self.block);
            if *members == 0 && !pairs.changes.is_empty() {
                classes.dissolve(class, &pairs.leaves[side as usize]);
            }
            change.clear();
            change.resize(own.change.len(), 0.0);
            order.add_row(&mut change, f64::from(sign) * record[0], &record[1..]);
            self.add(side, actor, class, &change, sides, order);
        }
        self.of_actor = change;
    }

    /// Adds a `change` in the sums of one actor of a class, paired with all other actors.
    fn add(
        &mut self,
        side: Side,
        actor: u32,
        class: u32,
        change: &[f64],
        sides: &[ActorSums; 2],
        order: Order,
    ) {
        if class == NO_CLASS {
            return;
        }
        let (own, partners) = (&sides[side as usize], &sides[side.other() as usize].records);
        self.classes[side as usize].add(class as usize, change, &own.records, order);
        if let Some(by_value) = &mut self.by_value {
            let totals = self.classes[side as usize].totals.iter();
            by_value.set_totals(side, actor, totals.map(|totals| totals[class as usize]));
        }
        let length = self.classes[side.other() as usize].peaks.len();
        if length == 0 {
            return;
        }
        self.rest.resize(self.factors[side as usize].len(), 0.0);
        match &mut self.by_value {
            Some(it) => it.sum(side, actor, &self.factors[side as usize], &mut self.rest),
            None => self.sum_by_class(side, class as usize, order),
        }
        let (others, factors) =
            (&self.classes[side.other() as usize], &self.factors[side as usize]);
        self.peak = self.peak.max(own.records.factor(actor) * self.rest[0]);
        // The actor is no partner of its own.
        let itself = others.of_actors[actor as usize];
        if itself != NO_CLASS {
            let (record, sums) = (partners.get(actor), &mut self.of_itself);
            sums.clear();
            sums.resize(others.totals.len(), 0.0);
            order.add_row(sums, record[0], &record[1..]);
            let (products, stride) = match &self.by_value {
                Some(by_value) => (by_value.with_itself(actor), 1),
                None => (&self.products[itself as usize..], length),
            };
            for (sum, &(total, product)) in self.rest.iter_mut().zip(factors) {
                *sum -= sums[total as usize] * products[product as usize * stride];
            }
        }
        add_plain_pairs(&mut self.sums, [change, &self.rest], &own.factors);
        self.peak = self.peak.max(self.sums[0]);
    }

    /// Writes the sums over all partners of an actor of `class`, itself included.
    fn sum_by_class(&mut self, side: Side, class: usize, order: Order) {
        self.write_products(side, class, order);
        let (others, factors) =
            (&self.classes[side.other() as usize], &self.factors[side as usize]);
        self.isa.run(
            #[inline(always)]
            || {
                for (sum, &(total, product)) in self.rest.iter_mut().zip(factors) {
                    let products = &self.products[product as usize * others.peaks.len()..];
                    *sum = dot(&others.totals[total as usize], products);
                }
            },
        );
    }

    /// For each class of the other side, the sums of (1, pair features) as of one row with `class`.
    fn write_products(&mut self, side: Side, class: usize, order: Order) {
        let (own, others) = (&self.classes[side as usize], &self.classes[side.other() as usize]);
        let (length, classes) = (others.peaks.len(), others.members.len());
        if own.kept[class].0 == classes {
            return self.row.write_products(&own.kept[class].1, length, order, &mut self.products);
        }
        let largest = self.row.write(
            (side, |leaf: usize| own.values[leaf][class]),
            &others.values,
            [classes, length],
        );
        self.largest = if largest.is_nan() { f64::INFINITY } else { self.largest.max(largest) };
        self.row.write_products(&self.row.values, length, order, &mut self.products);
        let (pairs, columns) = (pairs(&self.block), self.row.basis.len() + 1);
        if pairs.changes.is_empty() && pairs.table_size() * columns as f64 <= KEPT_FLOATS {
            self.classes[side as usize].kept[class] = (classes, self.row.values.clone());
        }
    }
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    let sums: [f64; 4] =
        std::array::from_fn(|k| (sums[k] + sums[k + 4]) + (sums[k + 8] + sums[k + 12]));
    (sums[0] + sums[2]) + (sums[1] + sums[3])
}
