//! Symmetric matrices stored as their lower triangle, row after row.
//!
//! The sums Σ w, Σ w z and Σ w z zᵀ of a vector z are one such matrix: that of (1, z). The
//! matrix of a leading part of z is then a leading part of the storage.

use super::objective::Order;

/// The number of entries of a matrix with `side` rows.
#[inline(always)]
pub const fn len(side: usize) -> usize {
    side * (side + 1) / 2
}

/// Where the entry of `row` and `column` is, in either order.
#[inline(always)]
pub(crate) const fn at(row: usize, column: usize) -> usize {
    if row >= column { len(row) + column } else { len(column) + row }
}

/// The row and column of each entry.
pub(crate) fn entries(side: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..side).flat_map(|row| (0..=row).map(move |column| (row, column)))
}

/// Adds `weight` times the outer product of `z` with itself.
#[inline(always)]
pub(crate) fn add_outer(matrix: &mut [f64], weight: f64, z: &[f64]) {
    for (row, &value) in z.iter().enumerate() {
        add_scaled(&mut matrix[len(row)..len(row + 1)], weight * value, z);
    }
}

/// Adds `weight` times `values` to `sums`.
#[inline(always)]
pub(crate) fn add_scaled(sums: &mut [f64], weight: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += weight * value;
    }
}

#[inline(always)]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(crate) fn pack(matrix: &ndarray::Array2<f64>) -> Vec<f64> {
    entries(matrix.nrows()).map(|entry| matrix[entry]).collect()
}

pub(crate) fn unpack(matrix: &[f64], side: usize) -> ndarray::Array2<f64> {
    ndarray::Array2::from_shape_fn((side, side), |(row, column)| matrix[at(row, column)])
}

/// A pass for the score keeps only the first column of the matrix of (1, z).
impl Order {
    /// The number of sums for z of this many `features`.
    #[inline(always)]
    pub(crate) fn sums(self, features: usize) -> usize {
        if self == Self::Information { len(features + 1) } else { features + 1 }
    }

    /// Where the sum of `row` and `column` is.
    #[inline(always)]
    pub(crate) fn at(self, row: usize, column: usize) -> usize {
        if self == Self::Information { at(row, column) } else { row.max(column) }
    }

    /// The row and column of each sum.
    pub(crate) fn entries(self, features: usize) -> impl Iterator<Item = (usize, usize)> {
        entries(features + 1).filter(move |entry| self == Self::Information || entry.1 == 0)
    }

    /// Adds one row with features `z` to `sums`.
    #[inline(always)]
    pub(crate) fn add_row(self, sums: &mut [f64], weight: f64, z: &[f64]) {
        sums[0] += weight;
        if self != Self::Information {
            return add_scaled(&mut sums[1..], weight, z);
        }
        for (index, &value) in z.iter().enumerate() {
            let row = &mut sums[len(index + 1)..len(index + 2)];
            row[0] += weight * value;
            add_scaled(&mut row[1..], weight * value, z);
        }
    }
}
