//! Shortens a step until it is acceptable. Every optimiser searches along its steps with this.

use crate::support::Result;

/// A step is accepted if it lowers the value by no more than this share, which is rounding.
pub(crate) const VALUE_ROUNDING: f64 = 1e-12;

/// Whether a step from the value `before` to `after` loses nothing but for rounding.
pub(crate) fn is_no_worse(after: f64, before: f64) -> bool {
    after >= before - VALUE_ROUNDING * before.abs()
}

/// The lengths that are tried: `first`, and then each `divisor` times shorter, `tries` in all.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Backtracking {
    pub first: f64,
    pub divisor: f64,
    pub tries: usize,
}

impl Backtracking {
    /// Halves `first` until it is of no account.
    pub fn halving(first: f64) -> Self {
        Self { first, divisor: 2.0, tries: 40 }
    }

    /// The first length at which `accept` returns something, with that.
    pub fn search<T>(
        self,
        mut accept: impl FnMut(f64) -> Result<Option<T>>,
    ) -> Result<Option<(f64, T)>> {
        let lengths = std::iter::successors(Some(self.first), |length| Some(length / self.divisor));
        lengths
            .take(self.tries)
            .find_map(|it| accept(it).map(|found| Some(it).zip(found)).transpose())
            .transpose()
    }
}
