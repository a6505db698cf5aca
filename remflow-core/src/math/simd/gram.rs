//! Weighted sums of columns and of their products, as [`packed`] matrices of (1, z).

use pulp::{Simd, WithSimd};

use super::{Isa, LANES, math, prefetch_far};
use crate::math::{Order, packed};

/// Up to this many columns, all sums fit in registers and one pass yields them.
pub(crate) const FUSED_COLUMNS: usize = 6;

/// More columns are cut into tiles of this many.
const TILE: usize = 4;

/// While a block of columns up to this size is summed, the block behind it is requested from
/// memory. One long stream arrives faster than a short one for each column.
const CACHED_BLOCK_BYTES: usize = 384 << 10;

/// In a larger block, each column is requested this far ahead.
const PREFETCH_BYTES: usize = 2048;

/// Gives the values of each column.
type GramColumns<'a> = &'a dyn Fn(usize) -> &'a [f64];

impl Isa {
    /// Adds the sums over all elements to `sums`.
    pub fn gram<'a>(
        self,
        weights: &'a [f64],
        count: usize,
        columns: GramColumns<'a>,
        sums: &mut [f64],
    ) {
        self.0.dispatch(Gram::<false> { weights, count, columns, sums });
    }

    /// Element e belongs to lane e mod [`LANES`], and each entry of `sums` has a float per lane.
    pub fn gram_by_lane<'a>(
        self,
        order: Order,
        weights: &'a [f64],
        count: usize,
        columns: GramColumns<'a>,
        sums: &mut [f64],
    ) {
        let gram = Gram::<true> { weights, count, columns, sums };
        if order == Order::Information {
            self.0.dispatch(gram)
        } else {
            self.0.dispatch(FirstColumn(gram))
        }
    }

    /// [`gram`](Self::gram) of z = x − `origin` with the weights multiplied by exp(z·β), in one
    /// pass over at most [`FUSED_COLUMNS`] columns, which should follow each other in memory.
    pub fn gram_of_rates<'a>(
        self,
        weights: &'a [f64],
        columns: GramColumns<'a>,
        origin: &'a [f64],
        beta: &'a [f64],
        sums: &mut [f64],
    ) {
        let gram = Gram::<false> { weights, count: beta.len(), columns, sums };
        self.0.dispatch(RateGram { gram, origin, beta });
    }
}

/// Calls `$call` with the constant `$name` equal to `$count`, which is at most `FUSED_COLUMNS`.
macro_rules! with_count {
    ($count:expr, $name:ident => $call:expr) => {
        with_count!($count, $name => $call, 0 1 2 3 4 5 6)
    };
    ($count:expr, $name:ident => $call:expr, $($value:literal)+) => {
        match $count {
            $($value => { const $name: usize = $value; $call })+
            count => unreachable!("{count} columns do not fit in registers"),
        }
    };
}

struct Gram<'a, 'out, const BY_LANE: bool> {
    weights: &'a [f64],
    count: usize,
    columns: GramColumns<'a>,
    sums: &'out mut [f64],
}

/// The running sums of K columns.
struct GramSums<S: Simd, const K: usize> {
    total: S::f64s,
    first: [S::f64s; K],
    second: [[S::f64s; K]; K],
}

impl<S: Simd, const K: usize> GramSums<S, K> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let zero = simd.splat_f64s(0.0);
        Self { total: zero, first: [zero; K], second: [[zero; K]; K] }
    }

    #[inline(always)]
    fn add(&mut self, simd: S, weight: S::f64s, z: [S::f64s; K]) {
        self.total = simd.add_f64s(self.total, weight);
        for a in 0..K {
            let weighted = simd.mul_f64s(weight, z[a]);
            self.first[a] = simd.add_f64s(self.first[a], weighted);
            for (sum, &other) in self.second[a].iter_mut().zip(&z).take(a + 1) {
                *sum = simd.mul_add_e_f64s(weighted, other, *sum);
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd, const K: usize>(simd: S, columns: &[&[S::f64s]; K], at: usize) -> [S::f64s; K] {
    let mut values = [simd.splat_f64s(0.0); K];
    for k in 0..K {
        values[k] = columns[k][at];
    }
    values
}

impl<'a, const BY_LANE: bool> Gram<'a, '_, BY_LANE> {
    /// How many vectors make up one set of lanes.
    #[inline(always)]
    fn groups<S: Simd>() -> usize {
        if BY_LANE { LANES / S::F64_LANES } else { 1 }
    }

    /// K columns from `first` on. Past the last column, that one is repeated.
    #[inline(always)]
    fn vectors<S: Simd, const K: usize>(&self, first: usize) -> [&'a [S::f64s]; K] {
        let length = self.weights.len() / S::F64_LANES;
        let mut vectors: [&[S::f64s]; K] = [&[]; K];
        for (k, slot) in vectors.iter_mut().enumerate() {
            *slot = &S::as_simd_f64s((self.columns)((first + k).min(self.count - 1))).0[..length];
        }
        vectors
    }

    #[inline(always)]
    fn emit<S: Simd>(&mut self, simd: S, entry: usize, group: usize, value: S::f64s) {
        if BY_LANE {
            let sum = &mut S::as_mut_simd_f64s(self.sums).0[entry * Self::groups::<S>() + group];
            *sum = simd.add_f64s(*sum, value);
        } else {
            self.sums[entry] += simd.reduce_sum_f64s(value);
        }
    }

    #[inline(always)]
    fn emit_all<S: Simd, const K: usize>(
        &mut self,
        simd: S,
        first: usize,
        group: usize,
        sums: &GramSums<S, K>,
    ) {
        if first == 0 {
            self.emit(simd, 0, group, sums.total);
        }
        for a in 0..K {
            let row = packed::len(first + a + 1);
            self.emit(simd, row, group, sums.first[a]);
            for b in 0..=a {
                self.emit(simd, row + first + b + 1, group, sums.second[a][b]);
            }
        }
    }

    /// The sums among K columns from `first` on.
    #[inline(always)]
    fn diagonal<S: Simd, const K: usize>(&mut self, simd: S, first: usize) {
        let (weights, columns) = (S::as_simd_f64s(self.weights).0, self.vectors::<S, K>(first));
        for group in 0..Self::groups::<S>() {
            let (mut sums, mut at) = (GramSums::<S, K>::new(simd), group);
            while at < weights.len() {
                sums.add(simd, weights[at], load(simd, &columns, at));
                at += Self::groups::<S>();
            }
            self.emit_all(simd, first, group, &sums);
        }
    }

    /// The products of the tile at `later` with the tile at `earlier`.
    #[inline(always)]
    fn cross<S: Simd>(&mut self, simd: S, later: usize, earlier: usize) {
        let weights = S::as_simd_f64s(self.weights).0;
        let (rows, columns) = (self.vectors::<S, TILE>(later), self.vectors::<S, TILE>(earlier));
        for group in 0..Self::groups::<S>() {
            let (mut sums, mut at) = ([[simd.splat_f64s(0.0); TILE]; TILE], group);
            while at < weights.len() {
                let right = load(simd, &columns, at);
                for a in 0..TILE {
                    let weighted = simd.mul_f64s(weights[at], rows[a][at]);
                    for b in 0..TILE {
                        sums[a][b] = simd.mul_add_e_f64s(weighted, right[b], sums[a][b]);
                    }
                }
                at += Self::groups::<S>();
            }
            for (row, sums) in (later..self.count).zip(sums) {
                for (column, sum) in (earlier..).zip(sums) {
                    self.emit(simd, packed::at(row + 1, column + 1), group, sum);
                }
            }
        }
    }
}

impl<const BY_LANE: bool> WithSimd for Gram<'_, '_, BY_LANE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let step = if self.count <= FUSED_COLUMNS { FUSED_COLUMNS } else { TILE };
        for first in (0..self.count.max(1)).step_by(step) {
            with_count!(step.min(self.count - first), K => self.diagonal::<S, K>(simd, first));
            for earlier in (0..first).step_by(TILE) {
                self.cross(simd, first, earlier);
            }
        }
    }
}

/// The sums that the score needs.
struct FirstColumn<'a, 'out>(Gram<'a, 'out, true>);

impl FirstColumn<'_, '_> {
    /// Those of K columns from `first` on.
    #[inline(always)]
    fn add<S: Simd, const K: usize>(&mut self, simd: S, first: usize) {
        let (gram, groups) = (&mut self.0, Gram::<true>::groups::<S>());
        let (weights, columns) = (S::as_simd_f64s(gram.weights).0, gram.vectors::<S, K>(first));
        for group in 0..groups {
            let (mut total, mut at) = (simd.splat_f64s(0.0), group);
            let mut sums = [total; K];
            while at < weights.len() {
                total = simd.add_f64s(total, weights[at]);
                for (sum, value) in sums.iter_mut().zip(load(simd, &columns, at)) {
                    *sum = simd.mul_add_e_f64s(weights[at], value, *sum);
                }
                at += groups;
            }
            if first == 0 {
                gram.emit(simd, 0, group, total);
            }
            for (entry, sum) in (first + 1..).zip(sums) {
                gram.emit(simd, entry, group, sum);
            }
        }
    }
}

impl WithSimd for FirstColumn<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let count = self.0.count;
        for first in (0..count.max(1)).step_by(FUSED_COLUMNS) {
            with_count!(FUSED_COLUMNS.min(count - first), K => self.add::<S, K>(simd, first));
        }
    }
}

/// On reading vector v of column k, vector `leads[k] + v * stride` of the block is requested.
struct Ahead<const K: usize> {
    leads: [usize; K],
    stride: usize,
}

impl<const K: usize> Ahead<K> {
    /// For columns of `length` vectors.
    #[inline(always)]
    fn new<Vector>(length: usize) -> Self {
        if K * length * size_of::<Vector>() <= CACHED_BLOCK_BYTES {
            return Self { leads: std::array::from_fn(|k| K * length + k), stride: K };
        }
        let lead = PREFETCH_BYTES / size_of::<Vector>();
        Self { leads: std::array::from_fn(|k| k * length + lead), stride: 1 }
    }
}

struct RateGram<'a, 'out> {
    gram: Gram<'a, 'out, false>,
    origin: &'a [f64],
    beta: &'a [f64],
}

impl RateGram<'_, '_> {
    #[inline(always)]
    fn sum<S: Simd, const K: usize>(mut self, simd: S) {
        let (weights, columns) =
            (S::as_simd_f64s(self.gram.weights).0, self.gram.vectors::<S, K>(0));
        let mut sums = GramSums::<S, K>::new(simd);
        let ahead = Ahead::<K>::new::<S::f64s>(weights.len());
        let (groups, rest) = weights.as_chunks::<{ math::CHAINS }>();
        for (index, weights) in groups.iter().enumerate() {
            self.add(simd, &columns, &ahead, index * math::CHAINS, weights, &mut sums);
        }
        for (at, &weight) in (weights.len() - rest.len()..).zip(rest) {
            self.add(simd, &columns, &ahead, at, &[weight], &mut sums);
        }
        self.gram.emit_all(simd, 0, 0, &sums);
    }

    /// Adds N vectors of rows, from vector `first` on.
    #[inline(always)]
    fn add<S: Simd, const K: usize, const N: usize>(
        &self,
        simd: S,
        columns: &[&[S::f64s]; K],
        ahead: &Ahead<K>,
        first: usize,
        weights: &[S::f64s; N],
        sums: &mut GramSums<S, K>,
    ) {
        let zero = simd.splat_f64s(0.0);
        let (mut z, mut predictors) = ([[zero; K]; N], [zero; N]);
        for (k, column) in columns.iter().enumerate() {
            let (origin, beta) = (simd.splat_f64s(self.origin[k]), simd.splat_f64s(self.beta[k]));
            for (chain, &value) in column[first..first + N].iter().enumerate() {
                prefetch_far(columns[0], ahead.leads[k] + (first + chain) * ahead.stride);
                z[chain][k] = simd.sub_f64s(value, origin);
                predictors[chain] = simd.mul_add_e_f64s(z[chain][k], beta, predictors[chain]);
            }
        }
        let rates = math::exp(simd, predictors);
        for chain in 0..N {
            sums.add(simd, simd.mul_f64s(weights[chain], rates[chain]), z[chain]);
        }
    }
}

impl WithSimd for RateGram<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        with_count!(self.gram.count, K => self.sum::<S, K>(simd));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTH: usize = 3 * LANES;

    /// Small whole numbers, whose sums are exact in any order.
    fn column(k: usize) -> Vec<f64> {
        (0..LENGTH).map(|e| ((e * 7 + k * k * 3 + e * k) % 11) as f64 - 5.0).collect()
    }

    fn plain(
        weights: &[f64],
        columns: &[Vec<f64>],
        elements: impl Iterator<Item = usize>,
    ) -> Vec<f64> {
        let mut sums = vec![0.0; packed::len(columns.len() + 1)];
        for e in elements {
            let z: Vec<f64> = std::iter::once(1.0).chain(columns.iter().map(|c| c[e])).collect();
            packed::add_outer(&mut sums, weights[e], &z);
        }
        sums
    }

    #[test]
    fn sums_equal_plain_loops_for_any_number_of_columns() {
        for (isa, count) in itertools::iproduct!(Isa::all(), 0..=14) {
            let (weights, columns) = (column(99), (0..count).map(column).collect::<Vec<_>>());
            let mut sums = vec![0.0; packed::len(count + 1)];
            isa.gram(&weights, count, &|k| &columns[k], &mut sums);
            assert_eq!(sums, plain(&weights, &columns, 0..LENGTH));

            for order in [Order::Score, Order::Information] {
                let mut sums = vec![0.0; order.sums(count) * LANES];
                isa.gram_by_lane(order, &weights, count, &|k| &columns[k], &mut sums);
                for lane in 0..LANES {
                    let all = plain(&weights, &columns, (lane..LENGTH).step_by(LANES));
                    let wanted = order.entries(count).map(|(k, l)| all[packed::at(k, l)]);
                    assert!(sums.iter().copied().skip(lane).step_by(LANES).eq(wanted));
                }
            }
        }
    }
}
