//! Symmetric matrices stored as their lower triangle, row after row.
//!
//! The sums Σ w, Σ w z and Σ w z zᵀ of a vector z are one such matrix: that of (1, z). The
//! matrix of a leading part of z is then a leading part of the storage.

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
