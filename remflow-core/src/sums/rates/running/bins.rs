//! Counts rows between bounds that are known in advance, so that no row need be kept.

use std::ops::Range;

use crate::design::NOT_AT_RISK;
use crate::sums::rates::ranking::RowTotal;

/// Bounds are added at this many even distances. The rates in one bin are then alike in size, and
/// their sum keeps its digits as they come and go.
const EVEN_BOUNDS: usize = 1024;

/// The entries of the index for each bound.
const FINENESS: usize = 8;

pub(super) struct Bins {
    /// Rising, and the last is infinite. Bin k has the values above bound k − 1, up to bound k.
    bounds: Vec<f64>,
    totals: Vec<RowTotal>,
    /// For each of some even steps from `low`, the number of bounds in earlier steps.
    index: Vec<u32>,
    low: f64,
    per_value: f64,
}

impl Bins {
    /// The sums of rates keep their digits for values up to the end of `range`.
    pub fn new(mut bounds: Vec<f64>, range: &Range<f64>) -> Self {
        let (low, width) = (range.start - 1.0, range.end - range.start + 2.0);
        bounds.extend((0..EVEN_BOUNDS).map(|at| low + width * at as f64 / EVEN_BOUNDS as f64));
        bounds.extend([NOT_AT_RISK, f64::INFINITY]);
        bounds.sort_unstable_by(f64::total_cmp);
        bounds.dedup();
        let (totals, index) =
            (vec![RowTotal::default(); bounds.len()], vec![0; FINENESS * bounds.len()]);
        let mut bins = Self { per_value: index.len() as f64 / width, bounds, totals, index, low };
        let earlier = |entry| bins.bounds.partition_point(|&it| bins.entry(it) < entry) as u32;
        bins.index = (0..bins.index.len()).map(earlier).collect();
        bins
    }

    #[inline]
    fn entry(&self, value: f64) -> usize {
        (((value - self.low) * self.per_value) as usize).min(self.index.len() - 1)
    }

    #[inline]
    fn bin(&self, value: f64) -> usize {
        let first = self.index[self.entry(value)] as usize;
        first + self.bounds[first..].iter().take_while(|&&bound| bound < value).count()
    }

    /// Counts some `rows` in, or out if their number is negative. Each has this `mass`.
    #[inline]
    pub fn add(&mut self, value: f64, mass: f64, rows: f64) {
        let bin = self.bin(value);
        let total = &mut self.totals[bin];
        (total.rows, total.mass) = (total.rows + rows, total.mass + rows * mass);
    }

    /// The largest bound that is at most `value`, if it is within the range.
    pub fn floor(&self, value: f64) -> f64 {
        self.bounds[self.bin(value.next_up()).saturating_sub(1)]
    }

    /// The rows above one of the bounds.
    pub fn above(&self, bound: f64) -> RowTotal {
        self.totals[self.bin(bound) + 1..].iter().copied().filter(|it| it.rows > 0.0).sum()
    }
}
