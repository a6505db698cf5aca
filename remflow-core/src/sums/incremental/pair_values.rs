//! An actor's sums over all partners, where the pair features have few values.
//!
//! The totals of the partners' classes are first added up by their value with the actor's class,
//! so that only each value needs products.

use std::sync::Arc;

use pulp::Simd;

use crate::data::Side;
use crate::design::PairValues;
use crate::math::{Buffer, Isa, Order, WIDTH, padded, with_simd};

type Vector = [f64; WIDTH];

/// So many sums are kept in registers at once.
const AT_ONCE: usize = 5;

pub(super) struct SumsByValue {
    table: Arc<PairValues>,
    /// For each value, the sums of (1, pair features) as of one row, and zeros up to `count`.
    products: Vec<f64>,
    count: usize,
    /// For each side, the sums of its classes: the first vector of each, then the second, and so on.
    totals: [Buffer; 2],
    by_value: Buffer,
    /// For each vector of the partners' sums, its total times each of the products.
    sums: Buffer,
    isa: Isa,
}

impl SumsByValue {
    /// `basis` has the coefficient and the anchor of each pair feature. The actors of each side have
    /// this many `sums`.
    pub fn new(
        table: &Arc<PairValues>,
        basis: &[(f64, f64)],
        sums: [usize; 2],
        order: Order,
        isa: Isa,
    ) -> Self {
        let count = order.sums(basis.len()).next_multiple_of(AT_ONCE);
        let mut products = vec![0.0; table.values.len() * count];
        for (value, products) in table.values.iter().zip(products.chunks_mut(count)) {
            let features = Vec::from_iter(value.iter().zip(basis).map(|(x, it)| x - it.1));
            let predictor: f64 = features.iter().zip(basis).map(|(z, it)| z * it.0).sum();
            order.add_row(products, predictor.exp(), &features);
        }
        Self {
            products,
            count,
            totals: [0, 1].map(|side| Buffer::zeros(table.classes[side] * padded(sums[side]))),
            by_value: Buffer::zeros(table.values.len() * WIDTH),
            sums: Buffer::zeros(count * padded(sums[0].max(sums[1]))),
            table: table.clone(),
            isa,
        }
    }

    /// The largest factor of a pair of classes.
    pub fn largest(&self) -> f64 {
        self.products.iter().step_by(self.count).copied().fold(0.0, f64::max)
    }

    /// Sets the sums of the class that `actor` has on a side.
    pub fn set_totals(&mut self, side: Side, actor: u32, totals: impl Iterator<Item = f64>) {
        let (table, side) = (&self.table, side as usize);
        let (class, classes) =
            (table.of_actors[side][actor as usize] as usize, table.classes[side]);
        let own = &mut self.totals[side][class * WIDTH..];
        for (at, total) in totals.enumerate() {
            own[at / WIDTH * classes * WIDTH + at % WIDTH] = total;
        }
    }

    /// Writes the sums over all partners of `actor`, itself included. Each of `factors` names one of
    /// a partner's sums and one of the products.
    pub fn sum(&mut self, side: Side, actor: u32, factors: &[(u32, u32)], out: &mut [f64]) {
        let (partners, other) = (self.table.partners(side, actor), side.other() as usize);
        let totals = self.totals[other].as_chunks::<WIDTH>().0.chunks(self.table.classes[other]);
        let (by_value, sums) = (self.by_value.as_chunks_mut().0, self.sums.as_chunks_mut().0);
        with_simd!(self.isa, |simd| {
            for (totals, sums) in totals.zip(sums.chunks_mut(self.count)) {
                let mut classes = partners.classes.iter();
                for (out, &(_, length)) in by_value.iter_mut().zip(&partners.runs) {
                    let mut sum = [0.0; WIDTH];
                    for &class in classes.by_ref().take(length.into()) {
                        add_scaled(simd, &mut sum, 1.0, &totals[usize::from(class)]);
                    }
                    *out = sum;
                }
                for (first, out) in (0..).step_by(AT_ONCE).zip(sums.as_chunks_mut().0) {
                    let mut sums = [[0.0; WIDTH]; AT_ONCE];
                    for (totals, &(number, _)) in by_value.iter().zip(&partners.runs) {
                        let products = &self.products[usize::from(number) * self.count + first..];
                        for (sum, &product) in sums.iter_mut().zip(&products[..AT_ONCE]) {
                            add_scaled(simd, sum, product, totals);
                        }
                    }
                    *out = sums;
                }
            }
        });
        for (out, &(total, product)) in out.iter_mut().zip(factors) {
            *out = sums[total as usize / WIDTH * self.count + product as usize]
                [total as usize % WIDTH];
        }
    }

    /// The products of `actor` with itself.
    pub fn with_itself(&self, actor: u32) -> &[f64] {
        let number = usize::from(self.table.with_itself[actor as usize]);
        &self.products[number * self.count..][..self.count]
    }
}

/// It is explicit SIMD, since the compiler would vectorise across the classes, with scatters.
#[inline(always)]
fn add_scaled<S: Simd>(simd: S, sums: &mut Vector, weight: f64, values: &Vector) {
    for (sum, &value) in S::as_mut_simd_f64s(sums).0.iter_mut().zip(S::as_simd_f64s(values).0) {
        *sum = simd.mul_add_e_f64s(simd.splat_f64s(weight), value, *sum);
    }
}
