//! The unweighted mean and variance of values that are counted in and out.

use super::moments::ROUNDING;

/// The number of some rows, and the sums of their values and squares.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct PowerSums {
    rows: f64,
    values: f64,
    squares: f64,
    /// The sum of the sizes of the terms of `squares`.
    size: f64,
}

impl PowerSums {
    /// Counts some `rows` in, or out if their number is negative.
    pub fn add(&mut self, rows: f64, value: f64) {
        self.rows += rows;
        self.values += rows * value;
        self.squares += rows * value * value;
        self.size += rows.abs() * value * value;
    }

    /// Adds the rows of `other`, each with `shift` added to its value.
    pub fn add_shifted(&mut self, other: &Self, shift: f64) {
        self.add(other.rows, shift);
        self.values += other.values;
        self.squares += 2.0 * shift * other.values + other.squares;
        self.size += other.squares;
    }

    /// Adds a row for each pair of a row of `a` and one of `b`, with the sum of their values.
    pub fn add_pairs(&mut self, a: &Self, b: &Self) {
        self.rows += a.rows * b.rows;
        self.values += a.values * b.rows + a.rows * b.values;
        self.squares += a.squares * b.rows + 2.0 * a.values * b.values + a.rows * b.squares;
        self.size += a.size * b.rows + a.rows * b.size;
    }

    /// The number of rows, their mean and their variance, which is 0 if it is within rounding of that.
    pub fn moments(&self) -> [f64; 3] {
        let mean = if self.rows > 0.0 { self.values / self.rows } else { 0.0 };
        let variance = self.squares / self.rows - mean * mean;
        [self.rows, mean, if variance > ROUNDING * self.size / self.rows { variance } else { 0.0 }]
    }

    /// Whether all but about four digits of the variance are right.
    pub fn keeps_digits(&self) -> bool {
        let [rows, _, variance] = self.moments();
        rows * variance >= 1e-4 * self.size
    }
}
