//! `scaling="std"` at the present moment.

use std::ops::Range;
use std::sync::Arc;

use super::closures::LiveClosures;
use super::expression::{Extent, LiveExpression};
use super::values::LiveValues;
use crate::data::Dyad;
use crate::design::{Expr, Leaf, Leaves, NO_CELL, Node};
use crate::effects::Standard;
use crate::statistics::scale;
use crate::sums::Predictor;

pub(super) struct Standardiser {
    pub expression: LiveExpression,
    standard: Standard,
    values: Predictor,
}

impl Standardiser {
    pub fn new(standard: Standard, closures: &LiveClosures, leaves: &mut Leaves) -> Self {
        let listed = standard.risk_sets.kind.listed_dyads(0).map(Extent::Listed);
        let extent = listed.unwrap_or_else(|| Extent::Rows(standard.risk_sets.riskset(), None));
        let (sets, present) = (&standard.risk_sets, [(); 2].map(|()| Expr::constant(0.0)));
        let closed = closures.of(0).filter(|_| sets.history.closures().is_some());
        let mask = sets.log_count(0, &present, None, closed);
        let expression = LiveExpression::new([standard.raw.clone()], Some(mask), extent, leaves);
        Self { expression, standard, values: Predictor::default() }
    }

    pub fn is_choice(&self) -> bool {
        self.standard.risk_sets.is_choice()
    }

    /// Sets the mean and the scale: of all rows, or of the choice of each of `senders`. `present`
    /// says for each side who is.
    pub fn apply(
        &mut self,
        values: &mut LiveValues,
        present: &[Vec<bool>; 2],
        senders: Range<u32>,
    ) {
        let sides = self.standard.risk_sets.kind.sides(0);
        let present = [sides[0], sides[sides.len() - 1]].map(|side| &present[side as usize][..]);
        self.expression.write(values, senders.clone(), Some(present), |_| 1, &mut self.values);
        // With a background, the rows of all types are alike and are written once.
        let types = f64::from(self.expression.copies(NO_CELL).max(1));
        for (sender, [rows, mean, variance]) in
            senders.zip(self.values.mean_and_variance(self.is_choice()))
        {
            let targets = [&self.standard.mean, &self.standard.scale].into_iter();
            for (target, value) in targets.zip([mean, scale(mean, variance, rows * types)]) {
                match target.node() {
                    Node::Global(series) => values.set_series(series, value),
                    Node::Sender(track) => {
                        let slot = values.slot(&Leaf::Actors(Arc::clone(track)));
                        slot.into_iter()
                            .for_each(|it| values.set(it, Dyad::new(sender, sender), value));
                    }
                    _ => unreachable!("a mean or a scale is of all rows or of a sender"),
                }
            }
        }
    }
}
