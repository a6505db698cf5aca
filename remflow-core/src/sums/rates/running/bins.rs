//! Counts rows between bounds that are known in advance, so that no row need be kept.

use std::ops::Range;

use crate::design::NOT_AT_RISK;
use crate::sums::rates::ranking::RowTotal;

/// Bounds are added at this many even distances. The rates in one bin are then alike in size, and
/// their sum keeps its digits as they come and go.
const EVEN_BOUNDS: usize = 1024;

/// The entries of the index for each bound.
const FINENESS: usize = 8;

/// The bins in a group, which has a total of its own.
const GROUP: usize = 64;

pub(super) struct Bins {
    /// Rising, and the last is infinite. Bin k has the values above bound k − 1, up to bound k.
    bounds: Vec<f64>,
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
        bounds.retain(|bound| !bound.is_nan());
        bounds.sort_unstable_by(f64::total_cmp);
        bounds.dedup();
        let index = vec![0; FINENESS * bounds.len()];
        let mut bins = Self { per_value: index.len() as f64 / width, bounds, index, low };
        let mut earlier = 0;
        for entry in 0..bins.index.len() {
            earlier +=
                bins.bounds[earlier..].iter().take_while(|&&it| bins.entry(it) < entry).count();
            bins.index[entry] = earlier as u32;
        }
        bins
    }

    #[inline(always)]
    fn entry(&self, value: f64) -> usize {
        (((value - self.low) * self.per_value) as u32 as usize).min(self.index.len() - 1)
    }

    /// The bin that has `value`.
    #[inline(always)]
    pub fn of(&self, value: f64) -> usize {
        let mut bin = self.index[self.entry(value)] as usize;
        // An event has two bounds side by side, which are passed without a branch.
        bin += usize::from(self.bounds[bin] < value);
        bin += usize::from(self.bounds[bin] < value);
        while self.bounds[bin] < value {
            bin += 1;
        }
        bin
    }

    /// The largest bound that is at most `value`, if it is within the range.
    pub fn floor(&self, value: f64) -> f64 {
        self.bounds[self.of(value.next_up()).saturating_sub(1)]
    }
}

/// Some rows in each of the [`Bins`].
pub(super) struct BinTotals {
    bins: Vec<RowTotal>,
    /// For each group, whether it has changed, its total, and that of all higher groups.
    is_stale: Vec<bool>,
    groups: Vec<RowTotal>,
    higher: Vec<RowTotal>,
}

impl BinTotals {
    pub fn new(bins: &Bins) -> Self {
        let groups = vec![RowTotal::default(); bins.bounds.len().div_ceil(GROUP)];
        Self {
            bins: vec![RowTotal::default(); groups.len() * GROUP],
            is_stale: vec![false; groups.len()],
            higher: groups.clone(),
            groups,
        }
    }

    /// Counts some `rows` in, or out if their number is negative. Each has this `mass`.
    #[inline(always)]
    pub fn add(&mut self, bin: usize, mass: f64, rows: f64) {
        let total = &mut self.bins[bin];
        (total.rows, total.mass) = (total.rows + rows, total.mass + rows * mass);
        self.is_stale[bin / GROUP] = true;
    }

    /// To be called between [`add`](Self::add) and [`above`](Self::above).
    pub fn sum_groups(&mut self) {
        let mut higher = RowTotal::default();
        for (group, bins) in self.bins.as_chunks::<GROUP>().0.iter().enumerate().rev() {
            if std::mem::take(&mut self.is_stale[group]) {
                self.groups[group] = sum(bins);
            }
            self.higher[group] = higher;
            higher = [higher, self.groups[group]].into_iter().sum();
        }
    }

    /// The rows in all bins after this one.
    pub fn above(&self, bin: usize) -> RowTotal {
        let own = sum(&self.bins[bin + 1..(bin / GROUP + 1) * GROUP]);
        [own, self.higher[bin / GROUP]].into_iter().sum()
    }
}

/// It leaves out the rounding error of bins that have emptied.
#[inline(always)]
fn sum(bins: &[RowTotal]) -> RowTotal {
    let (mut rows, mut mass, (fours, rest)) = ([0.0; 4], [0.0; 4], bins.as_chunks::<4>());
    let mut add = |bins: &[RowTotal]| {
        for (lane, bin) in bins.iter().enumerate() {
            rows[lane] += bin.rows;
            mass[lane] += bin.mass * bin.rows.min(1.0);
        }
    };
    fours.iter().for_each(|bins| add(bins));
    add(rest);
    RowTotal { rows: rows.iter().sum(), mass: mass.iter().sum() }
}
