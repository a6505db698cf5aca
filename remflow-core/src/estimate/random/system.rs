//! The matrix A = I + Λᵀ H Λ, where H is the information about the random effects.

use ndarray::{Array2, s};

use super::layout::EffectLayout;
use crate::math::linalg::Cholesky;
use crate::math::packed;

pub(super) struct System {
    /// Of the shared effects, once the private ones are eliminated.
    shared: Cholesky,
    /// For each cell, private slots by all: the inverse of the private block, and then that
    /// inverse times the block that joins them to the shared slots.
    gains: Vec<f64>,
    pub log_determinant: f64,
}

/// The parts of A⁻¹ that the gradient needs.
pub(super) struct Inverse {
    /// For each cell, Λ A⁻¹ Λᵀ as a packed quadratic form in the distinct columns.
    pub forms: Vec<f64>,
    /// Slots by slots: for each term, the sum of its blocks over the levels.
    pub by_term: Array2<f64>,
    pub shared: Array2<f64>,
}

/// Distinct columns by slots: Λᵀ z is the transpose of this times the values of the columns.
fn loadings(layout: &EffectLayout, root: &Array2<f64>) -> Array2<f64> {
    let mut loadings = Array2::zeros((layout.columns.len(), layout.slots.len()));
    for (slot, row) in layout.slots.iter().zip(root.rows()) {
        loadings.row_mut(slot.column).scaled_add(1.0, &row);
    }
    loadings
}

/// Packed entries over the columns, by all entries over the slots. It takes a cell's Σ μ z zᵀ to its
/// share of A, and its transpose takes a cell's part of A⁻¹ to the quadratic form.
fn expansion(layout: &EffectLayout, root: &Array2<f64>) -> Vec<f64> {
    let (loadings, slots) = (&loadings(layout, root), layout.slots.len());
    let of_entry = |(k, l): (usize, usize)| {
        (0..slots * slots).map(move |at| {
            let product = |k, l| loadings[[k, at / slots]] * loadings[[l, at % slots]];
            if k == l { product(k, k) } else { product(k, l) + product(l, k) }
        })
    };
    packed::entries(layout.columns.len()).flat_map(of_entry).collect()
}

impl System {
    /// `table` is that of `RateGram::by_cell`. In ordinal time, H lacks the squares of the rows of
    /// `means`, which are multiplied by Λ already. `None` if A is not positive definite.
    pub fn new(
        layout: &EffectLayout,
        root: &Array2<f64>,
        table: &[f64],
        means: Option<&Array2<f64>>,
    ) -> Option<Self> {
        let (slots, private, expansion) =
            (layout.slots.len(), layout.private_slots, expansion(layout, root));
        let indexers = Vec::from_iter((0..slots).map(|slot| layout.indexer(slot)));
        let (mut matrix, mut log_determinant) = (Array2::eye(layout.shared), 0.0);
        let (mut gains, mut own) =
            (Vec::with_capacity(layout.cells * private * slots), vec![0.0; slots * slots]);
        for (cell, sums) in table.chunks(packed::len(layout.columns.len())).enumerate() {
            own.fill(0.0);
            for (&sum, shares) in sums.iter().zip(expansion.chunks(slots * slots)) {
                packed::add_scaled(&mut own, sum, shares);
            }
            (0..private).for_each(|slot| own[slot * slots + slot] += 1.0);
            log_determinant +=
                (0..private).map(|slot| eliminate(&mut own, slots, slot).ln()).sum::<f64>();
            gains.extend(&own[..private * slots]);
            for (k, l) in packed::entries(slots - private).map(|(k, l)| (k + private, l + private))
            {
                // Later slots have later effects, so this is the upper triangle, row by row.
                matrix[[indexers[l](cell), indexers[k](cell)]] += own[k * slots + l];
            }
        }
        if let Some(means) = means {
            ndarray::linalg::general_mat_mul(-1.0, &means.t(), means, 1.0, &mut matrix);
        }
        let shared = Cholesky::of_upper(matrix)?;
        log_determinant += shared.log_determinant();
        log_determinant.is_finite().then_some(Self { shared, gains, log_determinant })
    }

    pub fn solve(&self, layout: &EffectLayout, right: &[f64]) -> Vec<f64> {
        let (slots, private, mut solution) =
            (layout.slots.len(), layout.private_slots, right.to_vec());
        let indexers = Vec::from_iter((0..slots).map(|slot| layout.indexer(slot)));
        let rows = || {
            self.gains
                .chunks(slots)
                .enumerate()
                .map(|(at, gains)| (at / private, at % private, gains))
        };
        for (cell, own, gains) in rows() {
            (private..slots).for_each(|slot| {
                solution[indexers[slot](cell)] -= gains[slot] * right[indexers[own](cell)]
            });
        }
        self.shared.solve(&mut solution[..layout.shared]);
        for (cell, own, gains) in rows() {
            let known = |slot: usize| {
                if slot < private {
                    right[indexers[slot](cell)]
                } else {
                    -solution[indexers[slot](cell)]
                }
            };
            solution[indexers[own](cell)] = (0..slots).map(|slot| gains[slot] * known(slot)).sum();
        }
        solution
    }

    pub fn inverse(&self, layout: &EffectLayout, root: &Array2<f64>) -> Inverse {
        let (slots, private, expansion) =
            (layout.slots.len(), layout.private_slots, expansion(layout, root));
        let indexers = Vec::from_iter((0..slots).map(|slot| layout.indexer(slot)));
        let (shared, mut by_term) = (self.shared.inverse(), Array2::zeros((slots, slots)));
        let mut forms = Vec::with_capacity(layout.cells * packed::len(layout.columns.len()));
        let mut own = vec![0.0; slots * slots];
        for cell in 0..layout.cells {
            for (k, l) in packed::entries(slots - private).map(|(k, l)| (k + private, l + private))
            {
                let value = shared[[indexers[l](cell), indexers[k](cell)]];
                (own[k * slots + l], own[l * slots + k]) = (value, value);
            }
            let gains = &self.gains[cell * private * slots..];
            // The columns of shared slots first, since those of private ones need them.
            for (l, k) in (0..slots).rev().flat_map(|l| (0..private).map(move |k| (l, k))) {
                let passed_on: f64 =
                    (private..slots).map(|m| gains[k * slots + m] * own[l * slots + m]).sum();
                own[k * slots + l] =
                    if l < private { gains[k * slots + l] - passed_on } else { -passed_on };
                own[l * slots + k] = own[k * slots + l];
                by_term[[k, l]] += own[k * slots + l];
            }
            forms.extend(expansion.chunks(slots * slots).map(|shares| packed::dot(shares, &own)));
        }
        for term in layout.terms.iter().filter(|term| term.first_slot >= private) {
            let own = term.first_slot..term.first_slot + term.size();
            for at in term.range().step_by(term.size()).map(|first| first..first + term.size()) {
                by_term
                    .slice_mut(s![own.clone(), own.clone()])
                    .scaled_add(1.0, &shared.slice(s![at.clone(), at]));
            }
        }
        Inverse { forms, by_term, shared }
    }
}

/// A step of Gauss-Jordan inversion in place. Returns the pivot.
fn eliminate(matrix: &mut [f64], side: usize, at: usize) -> f64 {
    let pivot = std::mem::replace(&mut matrix[at * side + at], 1.0);
    matrix[at * side..][..side].iter_mut().for_each(|value| *value /= pivot);
    for row in (0..side).filter(|&row| row != at) {
        let factor = std::mem::take(&mut matrix[row * side + at]);
        (0..side)
            .for_each(|column| matrix[row * side + column] -= factor * matrix[at * side + column]);
    }
    pivot
}
