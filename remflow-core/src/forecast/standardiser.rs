//! `scaling="std"` at the present moment.

use std::sync::Arc;

use super::expression::{Extent, LiveExpression};
use super::values::{LiveValues, NO_CELL};
use crate::data::history::{Dyad, Side};
use crate::design::{Leaf, Leaves, Node, RowKind};
use crate::effects::Standard;
use crate::statistics::scale;
use crate::sums::ROUNDING;

pub(super) struct Standardiser {
    pub field: LiveExpression,
    standard: Standard,
}

/// Over some rows: their number, the sums of their values and squares, and the size of those terms.
#[derive(Default)]
struct Sums([f64; 4]);

impl Sums {
    fn add(&mut self, rows: f64, value: f64) {
        let terms = [rows, rows * value, rows * value * value, rows.abs() * value * value];
        self.0.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
}

impl Standardiser {
    pub fn new(standard: Standard, leaves: &mut Leaves) -> Self {
        let extent = match &standard.risk_sets.row_kind {
            RowKind::Senders(senders) => Extent::Actors(senders.to_vec()),
            _ => Extent::Rows(standard.risk_sets.riskset(), None),
        };
        Self { field: LiveExpression::new([standard.raw.clone()], extent, leaves), standard }
    }

    pub fn is_choice(&self) -> bool {
        self.standard.risk_sets.is_choice()
    }

    /// Sets the mean and the scale: of all rows, or of the choice of each of `senders`. `present`
    /// says for each side who is.
    pub fn apply(
        &self,
        store: &mut LiveValues,
        present: &[Vec<bool>; 2],
        senders: std::ops::Range<u32>,
    ) {
        let is_of_actors = matches!(self.standard.risk_sets.row_kind, RowKind::Senders(_));
        let (field, receivers) = (&self.field, &present[usize::from(!is_of_actors)]);
        // Values are taken around those of one actor on each side, so that a far mean costs no digits.
        let anchor = |part: usize, present: &[bool]| {
            present.iter().position(|&is| is).map_or(0.0, |at| field.parts[part][at])
        };
        let (of_receiver, mut background) = (anchor(1, receivers), Sums::default());
        for (own, _) in
            field.parts[1].iter().zip(receivers).filter(|&(_, &is)| is && field.has_background)
        {
            background.add(field.copies(NO_CELL).into(), own - of_receiver);
        }
        let moments = |store: &LiveValues, senders: std::ops::Range<u32>| {
            let (mut sums, mut origin) = (Sums::default(), None);
            for sender in senders.filter(|&sender| present[0][sender as usize]) {
                let rows = || {
                    store.list(Side::Sender, sender).iter().filter(|it| receivers[it.0 as usize])
                };
                let own = field.parts[0][sender as usize];
                let first = rows().find(|it| !field.has_background && field.copies(it.1) > 0);
                if first.is_none() && !field.has_background {
                    continue;
                }
                let own =
                    own - *origin.get_or_insert(own + first.map_or(0.0, |it| field.of_cell(it.1)));
                let [rows_of_all, values, squares, _] = background.0;
                sums.add(rows_of_all, own);
                let terms = [0.0, values, 2.0 * own * values + squares, squares];
                sums.0.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
                for &(receiver, cell) in rows() {
                    let pair = own + (field.parts[1][receiver as usize] - of_receiver);
                    if field.has_background {
                        sums.add(-f64::from(field.copies(NO_CELL)), pair);
                    }
                    if field.copies(cell) > 0 {
                        sums.add(field.copies(cell).into(), pair + field.of_cell(cell));
                    }
                }
            }
            let [rows, mean, square, size] =
                [sums.0[0], sums.0[1] / sums.0[0], sums.0[2] / sums.0[0], sums.0[3] / sums.0[0]];
            let variance =
                Some(square - mean * mean).filter(|&it| it > ROUNDING * size).unwrap_or(0.0);
            let mean = if rows > 0.0 {
                field.global + origin.unwrap_or(0.0) + of_receiver + mean
            } else {
                0.0
            };
            [mean, scale(mean, variance, if field.is_mirrored { rows / 2.0 } else { rows })]
        };
        let groups: Vec<_> =
            if self.is_choice() { senders.map(|it| it..it + 1).collect() } else { vec![senders] };
        for group in groups {
            let own = Dyad::new(group.start, group.start);
            for (target, value) in
                [&self.standard.mean, &self.standard.scale].into_iter().zip(moments(store, group))
            {
                match target.node() {
                    Node::Global(series) => store.set_series(series, value),
                    Node::Sender(track) => {
                        let slot = store.slot(&Leaf::Actors(Arc::clone(track)));
                        slot.into_iter().for_each(|slot| store.set(slot, own, value));
                    }
                    _ => unreachable!("a mean or a scale is of all rows or of a sender"),
                }
            }
        }
    }
}
