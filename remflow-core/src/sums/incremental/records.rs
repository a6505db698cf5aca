//! The factors and features of senders, of receivers, or of classes of cells.

use crate::design::{Role, RowBlock};
use crate::math::{self, Isa, prefetch};

/// A *record* is a factor exp(z·β) followed by the features z, each less its anchor.
pub(super) struct Records {
    values: Vec<f64>,
    pub width: usize,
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
        Self { values: vec![0.0; count * width], width, role, basis: Vec::new(), largest: 0.0, isa }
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

    #[inline]
    pub fn set(&mut self, index: u32, features: &[f64]) {
        let record = &mut self.values[index as usize * self.width..][..self.width];
        let mut predictor = 0.0;
        for ((out, value), (coefficient, anchor)) in
            record[1..].iter_mut().zip(features).zip(&self.basis)
        {
            *out = value - anchor;
            predictor += coefficient * *out;
        }
        record[0] = predictor.exp();
        self.largest = self.largest.max(record[0]);
    }

    #[inline(always)]
    pub fn prefetch(&self, index: u32) {
        prefetch(&self.values, index as usize * self.width);
    }

    /// Copies the records of `items` into columns that are `stride` apart.
    #[inline]
    pub fn gather<T>(
        &self,
        items: &[T],
        index: impl Fn(&T) -> u32,
        columns: &mut [f64],
        stride: usize,
    ) {
        match self.width {
            1 => self.gather_fixed::<T, 1>(items, index, columns, stride),
            2 => self.gather_fixed::<T, 2>(items, index, columns, stride),
            3 => self.gather_fixed::<T, 3>(items, index, columns, stride),
            4 => self.gather_fixed::<T, 4>(items, index, columns, stride),
            width => {
                for (k, column) in columns.chunks_mut(stride).take(width).enumerate() {
                    for (out, item) in column.iter_mut().zip(items) {
                        *out = self.values[index(item) as usize * width + k];
                    }
                }
            }
        }
    }

    #[inline]
    fn gather_fixed<T, const WIDTH: usize>(
        &self,
        items: &[T],
        index: impl Fn(&T) -> u32,
        columns: &mut [f64],
        stride: usize,
    ) {
        let (records, mut columns) =
            (self.values.as_chunks::<WIDTH>().0, columns.chunks_mut(stride));
        let mut columns: [_; WIDTH] = std::array::from_fn(|_| {
            &mut columns.next().expect("there is a column for each value")[..items.len()]
        });
        let (groups, rest) = items.as_chunks::<{ math::WIDTH }>();
        // Whole vectors are turned in registers, which takes far fewer stores.
        self.isa.run(
            #[inline(always)]
            || {
                for (at, group) in groups.iter().enumerate() {
                    let mut turned = [[0.0; math::WIDTH]; WIDTH];
                    for (lane, item) in group.iter().enumerate() {
                        let record = records[index(item) as usize];
                        (0..WIDTH).for_each(|k| turned[k][lane] = record[k]);
                    }
                    for (column, values) in columns.iter_mut().zip(turned) {
                        column.as_chunks_mut().0[at] = values;
                    }
                }
            },
        );
        for (at, item) in (items.len() - rest.len()..).zip(rest) {
            for (column, value) in columns.iter_mut().zip(records[index(item) as usize]) {
                column[at] = value;
            }
        }
    }
}
