//! What the features of one block add to a predictor, with its derivatives.

use std::sync::Arc;

use itertools::Itertools;

use super::Parameters;
use super::dual::Dual;
use super::walk::Block;
use crate::design::{BATCH, FeatureCursor, Role, RowBlock};
use crate::math::Isa;

/// The coefficient of each feature, and what it is measured from.
pub(super) struct Features<const N: usize> {
    pub coefficients: Vec<Dual<N>>,
    pub anchors: Vec<f64>,
    /// The first of each role.
    firsts: [usize; 3],
    /// With a background, how many of a cell's features are those of its pair of classes.
    pairs: Option<usize>,
    /// For the features of pairs of classes, if there are any.
    pair_cursor: Option<FeatureCursor>,
}

impl<const N: usize> Features<N> {
    pub fn new(rows: &Arc<RowBlock>, at: &Parameters<N>) -> Self {
        Self {
            coefficients: rows.statistics.iter().map(|&k| at.beta[k]).collect(),
            anchors: Vec::new(),
            firsts: Role::ALL.map(|role| rows.features(role).start),
            pairs: rows.has_background.then(|| rows.pair_features()),
            pair_cursor: rows.pairs.as_ref().map(|_| FeatureCursor::new(rows, Isa::best())),
        }
    }

    /// Takes the anchors of `step`, and writes the factor of each class of senders with each class
    /// of receivers.
    pub fn anchor(&mut self, block: &Block, step: usize, pairs: &mut [Dual<N>]) {
        block.rows.anchors(step).clone_into(&mut self.anchors);
        let Some(mut cursor) = self.pair_cursor.take() else {
            return pairs.fill(Dual::constant(1.0));
        };
        cursor.seek(step);
        // Classes are numbered in the order of their first members.
        let [senders, receivers] = block.layout.classes.each_ref().map(|classes| {
            Vec::from_iter((0..classes.len() as u32).unique_by(|&actor| classes[actor as usize]))
        });
        let (mut pairs, count) = (pairs.iter_mut(), block.rows.pair_features());
        for (&sender, batch) in senders.iter().cartesian_product(receivers.chunks(BATCH)) {
            let machine = cursor.pair_features(sender, batch);
            for (row, pair) in (0..batch.len()).zip(pairs.by_ref()) {
                *pair =
                    self.predictor(Role::Cell, (0..count).map(|k| machine.output(k)[row])).exp();
            }
        }
        self.pair_cursor = Some(cursor);
    }

    /// The rate at `step` of a row whose features are at the anchors.
    #[inline(always)]
    pub fn scale(&self, rows: &RowBlock, at: &Parameters<N>, step: usize) -> Dual<N> {
        if rows.is_idle(step) {
            return Dual::ZERO;
        }
        let mut log = at.predictor(at.design.observed().reference(step), step);
        at.beta.iter().zip(rows.offsets(step)).for_each(|(&beta, &offset)| log += beta * offset);
        for (&coefficient, used, present) in
            itertools::izip!(&self.coefficients, &self.anchors, rows.anchors(step))
        {
            log += coefficient * (used - present);
        }
        log.exp() * if rows.is_mirrored { 0.5 } else { 1.0 }
    }

    #[inline(always)]
    pub fn predictor(&self, role: Role, values: impl Iterator<Item = f64>) -> Dual<N> {
        let first = self.firsts[role as usize];
        let terms = itertools::izip!(values, &self.coefficients[first..], &self.anchors[first..]);
        terms.fold(Dual::ZERO, |sum, (value, &coefficient, anchor)| {
            sum + coefficient * (value - anchor)
        })
    }

    /// What a cell has beyond the background.
    #[inline(always)]
    pub fn of_cell(&self, values: impl Iterator<Item = f64> + Clone) -> Dual<N> {
        let own = self.predictor(Role::Cell, values.clone()).exp();
        match self.pairs {
            None => own,
            Some(0) => own - Dual::constant(1.0),
            Some(count) => own - self.predictor(Role::Cell, values.take(count)).exp(),
        }
    }
}
