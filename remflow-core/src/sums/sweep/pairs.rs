//! Sums over all pairs of some senders and some receivers, class by class.
//!
//! A block without pair features has one class on each side.

use pulp::Simd;
use rustc_hash::FxHashMap;

use super::features::{ActorTable, Features, LaneSteps, OWNERS, StripRaw};
use super::lanes::{self, Lanes, ZERO, view};
use super::still_pairs::StillPairs;
use crate::data::{Dyad, Side};
use crate::design::RowBlock;
use crate::math::{Buffer, Isa, LANES, Order, packed, with_simd};
use crate::sums::background::{add_pairs, factors};
use crate::sums::nodes::resample;

/// Fewer classes are not worth a row of their own.
const FEWEST_CLASSES: usize = 3;

/// Some actors of one side, by the values that pair features read.
pub(super) struct ActorGroups {
    pub side: Side,
    leaves: Vec<usize>,
    numbers: FxHashMap<Box<[u64]>, u32>,
    /// The first actor of each class.
    pub firsts: Vec<u32>,
    /// The class of each of the actors.
    pub classes: Vec<u32>,
    /// For each class, the sums of (1, the actors' features).
    totals: Buffer,
    pub width: usize,
    /// The number of those features.
    pub features: usize,
    /// For each leaf that pair features read, the value of each class at the start of the strip.
    pub values: Vec<Buffer>,
    /// The classes whose values change within the strip.
    pub moving: Vec<usize>,
    pub order: Order,
}

impl ActorGroups {
    pub fn new(block: &RowBlock, side: Side, order: Order) -> Self {
        let leaves = block.pairs.as_ref().map_or(Vec::new(), |it| it.leaves[side as usize].clone());
        Self::by_leaves(block, side, leaves, order)
    }

    pub fn by_leaves(block: &RowBlock, side: Side, leaves: Vec<usize>, order: Order) -> Self {
        let (numbers, firsts, classes, totals, moving) = Default::default();
        let (features, values) =
            (block.features(side.into()).len(), vec![Buffer::default(); block.tape.actors.leaves]);
        let width = order.sums(features);
        Self {
            side,
            leaves,
            numbers,
            firsts,
            classes,
            totals,
            width,
            features,
            values,
            moving,
            order,
        }
    }

    /// An actor whose values change within the strip is a class of its own.
    pub fn sort(&mut self, actors: &[u32], raw: &StripRaw) {
        self.numbers.clear();
        self.firsts.clear();
        self.classes.clear();
        self.moving.clear();
        if self.leaves.is_empty() {
            self.firsts.extend(actors.first());
            return self.classes.resize(actors.len(), 0);
        }
        let mut key = Vec::new();
        for &actor in actors {
            key.clear();
            key.extend(self.leaves.iter().map_while(|&leaf| raw.actors.still_bit(actor, leaf)));
            let (next, is_still) = (self.firsts.len() as u32, key.len() == self.leaves.len());
            let known = self.numbers.get(&*key).copied();
            if known.is_none() {
                self.firsts.push(actor);
                self.moving.extend((!is_still).then_some(next as usize));
                self.numbers.extend(is_still.then(|| (key.as_slice().into(), next)));
            }
            self.classes.push(known.unwrap_or(next));
        }
    }

    /// Sorts the actors, and sums each class.
    pub fn sum(&mut self, actors: &[u32], table: &ActorTable, raw: &StripRaw, isa: Isa) {
        self.sort(actors, raw);
        self.read_values(raw);
        let totals = lanes::zeros(&mut self.totals, self.firsts.len() * self.width);
        with_simd!(isa, |simd| {
            for (&actor, &class) in actors.iter().zip(&self.classes) {
                let (weight, features) = table.get(actor);
                lanes::add_outer(
                    simd,
                    self.order,
                    &mut totals[class as usize * self.width..],
                    weight,
                    features,
                );
            }
        });
    }

    fn read_values(&mut self, raw: &StripRaw) {
        for &leaf in &self.leaves {
            self.values[leaf].reserve(self.firsts.len());
            let values = self.values[leaf].iter_mut().zip(&self.firsts);
            values.for_each(|(out, &actor)| *out = raw.actors.at_start.get(actor as usize, leaf));
        }
    }

    /// Takes the classes of `other`, and reads its totals at the nodes that `weights` are for.
    pub fn resample(&mut self, other: &Self, weights: &[Lanes; LANES], raw: &StripRaw, isa: Isa) {
        self.firsts.clone_from(&other.firsts);
        self.read_values(raw);
        let totals = lanes::zeros(&mut self.totals, self.firsts.len() * self.width);
        with_simd!(isa, |simd| resample(simd, weights, view(&other.totals), totals));
    }

    /// Adds the classes of `other`. No actor of either may change its values.
    pub fn merge(&mut self, other: &Self, raw: &StripRaw) {
        let known = self.firsts.len();
        self.sort(&[&self.firsts[..], &other.firsts].concat(), raw);
        self.read_values(raw);
        let size = self.width * LANES;
        self.totals.reserve(self.firsts.len() * size);
        self.totals[known * size..self.firsts.len() * size].fill(0.0);
        for (from, &to) in self.classes[known..].iter().enumerate() {
            packed::add_scaled(
                &mut self.totals[to as usize * size..],
                1.0,
                other.totals(from).as_flattened(),
            );
        }
    }

    #[inline(always)]
    pub fn totals(&self, class: usize) -> &[Lanes] {
        &self.totals_from(class)[..self.width]
    }

    /// Those of this class and of all after it.
    #[inline(always)]
    pub fn totals_from(&self, class: usize) -> &[Lanes] {
        &view(&self.totals)[class * self.width..]
    }
}

/// The pair features of any dyads.
pub(super) struct PairFeatures {
    pub features: Option<Features>,
    still: Option<StillPairs>,
    /// For each side, the leaves that they read.
    leaves: [Vec<usize>; 2],
    /// For each side of the partners, the [`factors`] of (1, their features, pair features).
    factors: [Vec<(u32, u32)>; 2],
    /// The factor of each dyad of the latest batch, and the largest since it was last reset.
    weights: Buffer,
    pub largest: Lanes,
    /// The features of one dyad, and their sums.
    row: Vec<Lanes>,
    of_pair: Vec<Lanes>,
    order: Order,
    isa: Isa,
}

impl PairFeatures {
    pub fn new(block: &RowBlock, order: Order, isa: Isa) -> Self {
        let count = block.pair_features();
        let of_side = |side: Side| {
            let own = block.features(side.into()).len();
            factors(0..own, own + count, order)
        };
        Self {
            features: block
                .pairs
                .as_ref()
                .map(|it| Features::of_pairs(block, &it.program, 0..count, isa)),
            still: block.pairs.as_ref().map(|it| StillPairs::new(&it.program, isa)),
            leaves: block.pairs.as_ref().map(|it| it.leaves.clone()).unwrap_or_default(),
            factors: Side::BOTH.map(of_side),
            weights: Buffer::zeros(OWNERS * LANES),
            largest: ZERO,
            row: vec![ZERO; count],
            of_pair: vec![ZERO; order.sums(count)],
            order,
            isa,
        }
    }

    pub fn open(&mut self, block: &RowBlock, beta: &[f64], steps: LaneSteps) {
        if let (Some(features), Some(still)) = (&mut self.features, &mut self.still) {
            features.open(block, beta, steps);
            still.open(&features.basis, steps.series);
        }
    }

    /// The number of sums that [`add_partners`](Self::add_partners) has for partners on a side.
    pub fn sums(&self, side: Side) -> usize {
        self.factors[side as usize].len()
    }

    /// Adds the sums of (1, the partner's features, pair features) over the dyads of `actor`
    /// with all of `partners`.
    pub fn add_partners(
        &mut self,
        actor: u32,
        partners: &ActorGroups,
        raw: &StripRaw,
        sums: &mut [Lanes],
    ) {
        let (side, mut leaves) =
            (partners.side, self.leaves[partners.side.other() as usize].iter());
        let is_still = partners.firsts.len() >= FEWEST_CLASSES
            && leaves.all(|&it| raw.actors.still_bit(actor, it).is_some());
        let Some(still) = self.still.as_mut().filter(|it| it.applies && is_still) else {
            return self.add_classes(actor, (partners, 0..partners.firsts.len()), raw, sums);
        };
        let largest = still.add((actor, &raw.actors), partners, &self.factors[side as usize], sums);
        self.largest = std::array::from_fn(|lane| self.largest[lane].max(largest[lane]));
        self.add_classes(actor, (partners, partners.moving.iter().copied()), raw, sums);
    }

    /// The same over some `classes`, with features of their own in each lane.
    fn add_classes(
        &mut self,
        actor: u32,
        (partners, mut classes): (&ActorGroups, impl ExactSizeIterator<Item = usize>),
        raw: &StripRaw,
        sums: &mut [Lanes],
    ) {
        with_simd!(self.isa, |simd| {
            while classes.len() > 0 {
                let (mut batch, mut dyads) = ([0; OWNERS], [Dyad::new(0, 0); OWNERS]);
                let count = classes.len().min(OWNERS);
                for (at, class) in classes.by_ref().take(count).enumerate() {
                    batch[at] = class;
                    dyads[at] = partners.side.first(Dyad::new(partners.firsts[class], actor));
                }
                self.run(simd, &dyads[..count], raw);
                for (at, &class) in batch[..count].iter().enumerate() {
                    self.add_dyad(simd, at, partners.side, partners.totals(class), sums);
                }
            }
        });
    }

    /// Computes the features and the factors of at most [`OWNERS`] dyads.
    #[inline(always)]
    pub fn run(&mut self, simd: impl Simd, dyads: &[Dyad], raw: &StripRaw) {
        let weights = &mut self.weights[..dyads.len() * LANES];
        let Some(features) = &mut self.features else { return weights.fill(1.0) };
        features.run(&[0; OWNERS][..dyads.len()], dyads, raw);
        features.weigh(simd, self.isa, &mut self.row, weights);
        for &weight in view(weights) {
            self.largest = lanes::max(simd, self.largest, weight);
        }
    }

    /// Adds one dyad of the latest run to `sums`. `partner` has the sums of its end on `side`.
    #[inline(always)]
    pub fn add_dyad(
        &mut self,
        simd: impl Simd,
        at: usize,
        side: Side,
        partner: &[Lanes],
        sums: &mut [Lanes],
    ) {
        if let Some(features) = &self.features {
            features.read(simd, at, &mut self.row);
        }
        self.of_pair.fill(ZERO);
        lanes::add_outer(simd, self.order, &mut self.of_pair, view(&self.weights)[at], &self.row);
        add_pairs(sums, [partner, &self.of_pair], &self.factors[side as usize]);
    }
}
