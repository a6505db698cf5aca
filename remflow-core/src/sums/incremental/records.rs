//! The factors and features of senders, of receivers, or of classes of cells.

use crate::design::{Role, RowBlock};
use crate::math::{Isa, WIDTH, prefetch, prefetch_run};

/// Fewer rare features are not worth summing apart.
const FEWEST_RARE: usize = 4;

/// A *record* is a factor exp(z·β) followed by the features z, each less its anchor.
pub(super) struct Records {
    /// It ends in spare vectors, so that two whole ones can be read from any record.
    values: Vec<f64>,
    pub width: usize,
    /// The number of pair features, and if there are any, their own factor in each record.
    pub pairs: usize,
    pair_factors: Vec<f64>,
    /// If many of the features are rare, the number of the others, and whether each record has any.
    pub common: usize,
    has_rare: Vec<bool>,
    role: Role,
    /// The coefficient and the anchor of each feature.
    basis: Vec<(f64, f64)>,
    /// The largest factor since the basis was set.
    pub largest: f64,
    isa: Isa,
}

impl Records {
    pub fn new(block: &RowBlock, role: Role, count: usize, isa: Isa) -> Self {
        let width = 1 + block.features(role).len();
        let pairs = if role == Role::Cell { block.pair_features() } else { 0 };
        let (values, pair_factors) =
            (vec![0.0; count * width + 2 * WIDTH], vec![0.0; count * pairs.min(1)]);
        let has_many = role == Role::Cell && width > block.common_features + FEWEST_RARE;
        let (common, has_rare) = if has_many {
            (block.common_features, vec![false; count])
        } else {
            (width - 1, Vec::new())
        };
        Self {
            values,
            width,
            pairs,
            pair_factors,
            common,
            has_rare,
            role,
            basis: Vec::new(),
            largest: 0.0,
            isa,
        }
    }

    /// From those of all features.
    pub fn set_basis(&mut self, block: &RowBlock, coefficients: &[f64], anchors: &[f64]) {
        self.basis.clear();
        self.basis.extend(block.features(self.role).map(|k| (coefficients[k], anchors[k])));
        self.largest = 0.0;
    }

    pub fn clear(&mut self) {
        self.values.fill(0.0);
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> &[f64] {
        &self.values[index as usize * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn factor(&self, index: u32) -> f64 {
        self.values[index as usize * self.width]
    }

    /// The factor that the background has in place of a cell's.
    #[inline(always)]
    pub fn background_factor(&self, class: u32) -> f64 {
        self.pair_factors.get(class as usize).copied().unwrap_or(1.0)
    }

    #[inline]
    pub fn set(&mut self, index: u32, features: &[f64]) {
        let record = &mut self.values[index as usize * self.width..][..self.width];
        let mut predictor = 0.0;
        for (at, (value, (coefficient, anchor))) in (1..).zip(features.iter().zip(&self.basis)) {
            record[at] = value - anchor;
            predictor += coefficient * record[at];
            if at == self.pairs {
                self.pair_factors[index as usize] = predictor.exp();
            }
        }
        if let Some(has_rare) = self.has_rare.get_mut(index as usize) {
            *has_rare = record[1 + self.common..].iter().any(|&it| it != 0.0);
        }
        record[0] = predictor.exp();
        self.largest = self.largest.max(record[0]);
    }

    /// For records without pair features and rare ones.
    #[inline]
    pub fn copy(&mut self, index: u32, record: &[f64]) {
        self.values[index as usize * self.width..][..self.width].copy_from_slice(record);
    }

    #[inline(always)]
    pub fn are_equal(&self, one: u32, other: u32) -> bool {
        one == other || (self.factor(one) == self.factor(other) && self.get(one) == self.get(other))
    }

    #[inline(always)]
    pub fn prefetch_whole(&self, index: u32) {
        prefetch_run(&self.values, index as usize * self.width, self.width);
    }

    #[inline(always)]
    pub fn prefetch(&self, index: u32) {
        prefetch(&self.values, index as usize * self.width);
    }

    #[inline(always)]
    pub fn has_rare(&self, index: u32) -> bool {
        self.has_rare[index as usize]
    }

    /// All records, and how far apart their factors are.
    pub fn factors(&self) -> (&[f64], usize) {
        (&self.values, self.width)
    }

    /// The [`background_factor`](Self::background_factor) of each class, or none if all are 1.
    pub fn background_factors(&self) -> &[f64] {
        &self.pair_factors
    }

    /// Adds the leading features of the records `rows[..][part]`, times `weights`, to `sums`.
    #[inline(always)]
    pub fn add_weighted<const K: usize>(
        &self,
        rows: &[[u32; K]],
        part: usize,
        weights: &[f64],
        sums: &mut [f64],
    ) {
        for (first, sums) in (1..).step_by(WIDTH).zip(sums.chunks_mut(WIDTH)) {
            match sums.len() {
                1 => self.add_some::<K, 1>(rows, part, first, weights, sums),
                2..=4 => self.add_some::<K, 4>(rows, part, first, weights, sums),
                _ => self.add_some::<K, WIDTH>(rows, part, first, weights, sums),
            }
        }
    }

    /// Rows take turns between two sums, so that an addition need not wait for the one before.
    #[inline(always)]
    fn add_some<const K: usize, const N: usize>(
        &self,
        rows: &[[u32; K]],
        part: usize,
        first: usize,
        weights: &[f64],
        sums: &mut [f64],
    ) {
        let (mut this, mut next) = ([0.0; N], [0.0; N]);
        for (row, weight) in rows.iter().zip(weights) {
            let values = &self.values[row[part] as usize * self.width + first..][..N];
            (this, next) = (next, std::array::from_fn(|k| this[k] + weight * values[k]));
        }
        sums.iter_mut().zip(this.iter().zip(next)).for_each(|(sum, (a, b))| *sum += a + b);
    }

    /// Copies `count` features of the records `rows[..][part]` into columns that are `stride` apart.
    pub fn gather<const K: usize>(
        &self,
        rows: &[[u32; K]],
        part: usize,
        count: usize,
        columns: &mut [f64],
        stride: usize,
    ) {
        for (first, columns) in (1..=count).step_by(4).zip(columns.chunks_mut(4 * stride)) {
            match count + 1 - first {
                1 => self.gather_some::<K, 1>(rows, part, first, columns, stride),
                2 => self.gather_some::<K, 2>(rows, part, first, columns, stride),
                3 => self.gather_some::<K, 3>(rows, part, first, columns, stride),
                _ => self.gather_some::<K, 4>(rows, part, first, columns, stride),
            }
        }
    }

    #[inline]
    fn gather_some<const K: usize, const N: usize>(
        &self,
        rows: &[[u32; K]],
        part: usize,
        first: usize,
        columns: &mut [f64],
        stride: usize,
    ) {
        let mut columns = columns.chunks_mut(stride);
        let mut columns: [_; N] = std::array::from_fn(|_| {
            &mut columns.next().expect("there is a column for each feature")[..rows.len()]
        });
        let ((groups, rest), values) = (rows.as_chunks::<WIDTH>(), &self.values[first..]);
        // Whole vectors are turned in registers, which takes far fewer stores.
        self.isa.run(
            #[inline(always)]
            || {
                for (at, group) in groups.iter().enumerate() {
                    let mut turned = [[0.0; WIDTH]; N];
                    for (lane, row) in group.iter().enumerate() {
                        let record = &values[row[part] as usize * self.width..][..N];
                        (0..N).for_each(|k| turned[k][lane] = record[k]);
                    }
                    for (column, values) in columns.iter_mut().zip(turned) {
                        column.as_chunks_mut().0[at] = values;
                    }
                }
            },
        );
        for (at, row) in (rows.len() - rest.len()..).zip(rest) {
            for (column, &value) in
                columns.iter_mut().zip(&values[row[part] as usize * self.width..])
            {
                column[at] = value;
            }
        }
    }
}
