//! Sums over cells with weights in lanes and features without, one sender after another.

use itertools::izip;
use pulp::Simd;

use crate::data::Dyad;
use crate::design::{BATCH, Role, RowBlock};
use crate::math::{Buffer, LANES, Order};
use crate::sums::background::factors;
use crate::sums::sweep::features::ActorTable;
use crate::sums::sweep::lanes::{self, Lanes, ZERO, view_mut};

/// The weights of this many cells stay in the first cache.
pub(super) const TILE: usize = 32;

/// One of the sums of (1, the receiver's features), and what it is multiplied by.
struct ReceiverSum {
    /// The two features, counted from 1, or 0 for none.
    features: [usize; 2],
    /// Each column of products, with the place of its sum among those of a sender.
    terms: Vec<(usize, usize)>,
}

/// All sums come in twos: over the true rows, and over those that the background has in their place.
pub(super) struct SenderSums {
    /// The sums of (1, the actors' features, the cells') over the senders that are done.
    pub totals: [Vec<Lanes>; 2],
    /// The same without the sender's features, over the cells of the present one.
    of_cells: [Vec<Lanes>; 2],
    /// The number of the cells' features in those.
    counts: [usize; 2],
    receiver_sums: Vec<ReceiverSum>,
    factors: Vec<(u32, u32)>,
    of_sender: Vec<Lanes>,
    /// For a tile, the weights of the receivers, and some weights times features.
    weights: [Buffer; 2],
    /// The number of the features of a sender and of a receiver.
    of_actors: [usize; 2],
    has_background: bool,
    pub order: Order,
}

impl SenderSums {
    pub fn new(block: &RowBlock, order: Order) -> Self {
        let [senders, receivers, cells] = Role::ALL.map(|role| block.features(role).len());
        let of_partners = factors(0..receivers, receivers + cells, order);
        let receiver_sum = |(number, (k, l)): (usize, (usize, usize))| {
            let own = of_partners.iter().enumerate().filter(|it| it.1.0 as usize == number);
            ReceiverSum { features: [k, l], terms: own.map(|it| (it.1.1 as usize, it.0)).collect() }
        };
        let all = [block.statistics.len(), block.background_features()];
        Self {
            totals: all.map(|count| vec![ZERO; order.sums(count)]),
            of_cells: Default::default(),
            counts: [0; 2],
            receiver_sums: order.entries(receivers).enumerate().map(receiver_sum).collect(),
            factors: factors(0..senders, all[0], order),
            of_sender: vec![ZERO; order.sums(senders)],
            weights: [(); 2].map(|()| Buffer::zeros(TILE * LANES)),
            of_actors: [senders, receivers],
            has_background: block.has_background,
            order,
        }
    }

    /// Begins a sender whose cells are 0 in all features after so many.
    #[inline(always)]
    pub fn begin_sender(&mut self, counts: [usize; 2]) {
        self.counts = counts;
        for (sums, count) in self.of_cells.iter_mut().zip(counts) {
            sums.clear();
            sums.resize(self.order.sums(self.of_actors[1] + count), ZERO);
        }
    }

    /// Adds at most [`TILE`] of its cells, which have these `factors` of their own. `products` has a
    /// column for each sum of (1, their features), times the factors of their pairs.
    #[inline(always)]
    pub fn add_cells(
        &mut self,
        simd: impl Simd,
        dyads: &[Dyad],
        factors: &mut [Lanes],
        products: &[f64],
        receivers: &ActorTable,
    ) {
        let [plain, scratch] = self.weights.each_mut().map(|it| &mut view_mut(it)[..dyads.len()]);
        for (factor, plain, dyad) in izip!(&mut *factors, &mut *plain, dyads) {
            *plain = receivers.get(dyad.receiver).0;
            *factor = lanes::mul(simd, *factor, *plain);
        }
        // Bit k says that feature k, counted from 1, is 0 for all these receivers.
        let is_zero =
            |k: usize| dyads.iter().all(|it| lanes::is_zero(&receivers.get(it.receiver).1[k]));
        let zeros =
            (0..self.of_actors[1].min(63)).fold(0, |all, k| all | u64::from(is_zero(k)) << (k + 1));
        let both = [&*factors, &*plain].into_iter().zip(&mut self.of_cells);
        for (weights, sums) in both.take(1 + usize::from(self.has_background)) {
            for ReceiverSum { features, terms } in &self.receiver_sums {
                if features.iter().any(|&k| k < 64 && zeros >> k & 1 == 1) {
                    continue;
                }
                let own = if features[0] == 0 {
                    weights
                } else {
                    for (out, &weight, dyad) in izip!(&mut *scratch, weights, dyads) {
                        let own = receivers.get(dyad.receiver).1;
                        *out = lanes::mul(simd, weight, own[features[0] - 1]);
                        if features[1] > 0 {
                            *out = lanes::mul(simd, *out, own[features[1] - 1]);
                        }
                    }
                    &*scratch
                };
                let terms = &terms[..terms.partition_point(|it| it.1 < sums.len())];
                add_products(simd, own, products, terms, sums);
            }
        }
    }

    /// Joins the sums over its cells with its own weight and features.
    #[inline(always)]
    pub fn end_sender(&mut self, simd: impl Simd, (weight, features): (Lanes, &[Lanes])) {
        self.of_sender.fill(ZERO);
        lanes::add_outer(simd, self.order, &mut self.of_sender, weight, features);
        for (totals, of_cells, count) in izip!(&mut self.totals, &self.of_cells, self.counts) {
            let totals =
                &mut totals[..self.order.sums(self.of_actors[0] + self.of_actors[1] + count)];
            for (sum, &(own, other)) in totals.iter_mut().zip(&self.factors) {
                *sum = lanes::mul_add(
                    simd,
                    self.of_sender[own as usize],
                    of_cells[other as usize],
                    *sum,
                );
            }
        }
    }
}

/// For each of the `terms`, adds to the sum at its place the `weights` times its column of `products`.
#[inline(always)]
fn add_products<S: Simd>(
    simd: S,
    weights: &[Lanes],
    products: &[f64],
    terms: &[(usize, usize)],
    sums: &mut [Lanes],
) {
    // As many as fit in the registers.
    for terms in terms.chunks(if S::F64_LANES >= 8 { 7 } else { 3 }) {
        match terms.len() {
            1 => add_some::<1>(simd, weights, products, terms, sums),
            2 | 3 => add_some::<3>(simd, weights, products, terms, sums),
            _ => add_some::<7>(simd, weights, products, terms, sums),
        }
    }
}

#[inline(always)]
fn add_some<const N: usize>(
    simd: impl Simd,
    weights: &[Lanes],
    products: &[f64],
    terms: &[(usize, usize)],
    sums: &mut [Lanes],
) {
    let columns: [_; N] = std::array::from_fn(|at| {
        &products[terms[at.min(terms.len() - 1)].0 * BATCH..][..weights.len()]
    });
    let mut own = [ZERO; N];
    for (cell, &weight) in weights.iter().enumerate() {
        for (own, column) in own.iter_mut().zip(columns) {
            *own = lanes::mul_add(simd, [column[cell]; LANES], weight, *own);
        }
    }
    for (at, own) in own.into_iter().enumerate() {
        if let Some(&(_, place)) = terms.get(at) {
            sums[place] = lanes::add(simd, sums[place], own);
        }
    }
}
