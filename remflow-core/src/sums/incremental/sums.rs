//! The running sums of a block, and the changes that they take.

use std::sync::Arc;

use super::actors::ActorSums;
use super::lists::CellLists;
use super::records::Records;
use super::terms::{CellSums, CellTerm};
use crate::data::Side;
use crate::design::{BACKGROUND, Role, RowBlock};
use crate::math::Isa;
use crate::sums::background::{add_pairs_less_cells, keeps_digits};

/// Within this bound on the factors and on 1 / total, no product overflows, and what underflows
/// does not matter.
const LARGEST_FACTOR: f64 = 1e70;

pub(super) struct RunningSums {
    block: Arc<RowBlock>,
    pub sides: [ActorSums; 2],
    pub classes: Records,
    pub lists: CellLists,
    cells: CellSums,
}

impl RunningSums {
    /// For cells of `classes` classes.
    pub fn new(block: &Arc<RowBlock>, classes: u32, isa: Isa) -> Self {
        Self {
            block: block.clone(),
            sides: Side::BOTH.map(|side| ActorSums::new(block, side, isa)),
            classes: Records::new(block, Role::Cell, classes as usize + 1, isa),
            lists: CellLists::new(block, classes),
            cells: CellSums::new(block, isa),
        }
    }

    /// Begins a rebuild. It goes on with the cells' classes, [`CellLists::refill`], the receivers
    /// alone, and then the senders with their cells.
    pub fn clear(&mut self, coefficients: &[f64], anchors: &[f64]) {
        self.cells.clear();
        self.classes.set_basis(&self.block, coefficients, anchors);
        for actors in &mut self.sides {
            actors.clear();
            actors.records.set_basis(&self.block, coefficients, anchors);
        }
    }

    /// The record of the old class must stay as it is until [`flush`](Self::flush).
    #[inline]
    pub fn set_cell(&mut self, cell: u32, class: u32) {
        let slot = self.lists.slots[cell as usize];
        let (was_live, is_live) = (slot.class != BACKGROUND, class != BACKGROUND);
        if was_live {
            let signs = [-1, -i8::from(!is_live)];
            self.cells.pending.push(CellTerm { dyad: slot.dyad, class: slot.class, signs });
        }
        if is_live {
            self.cells.pending.push(CellTerm {
                dyad: slot.dyad,
                class,
                signs: [1, i8::from(!was_live)],
            });
        }
        self.lists.set(&self.block, cell, class);
    }

    /// To be called after a step's cells, and before its actors.
    pub fn flush(&mut self) {
        self.cells.flush(&self.sides, &self.classes);
    }

    #[inline]
    pub fn set_actor(&mut self, side: Side, actor: u32, features: &[f64], with_cells: bool) {
        // An actor who is in no row may lack covariates, and keeps factor 0.
        if self.block.has_background || self.block.in_rows[side as usize][actor as usize] {
            self.sides[side as usize].replace(actor, features);
            let entries = if with_cells { self.lists.of(side, actor) } else { &[] };
            self.cells.carry(side, entries, &self.sides, &self.classes);
        }
    }

    /// Writes the sums of (1, all features) over all rows, unless they have lost too many digits.
    pub fn read(&self, out: &mut Vec<f64>) -> bool {
        let [senders, receivers] = &self.sides;
        out.clone_from(&self.cells.truth);
        let totals = [senders, receivers].map(|side| side.totals.as_chunks::<1>().0);
        let cells = self.cells.background.as_chunks().0;
        add_pairs_less_cells(out.as_chunks_mut().0, totals, cells, &senders.factors);
        let mut peak = self.cells.peak;
        if self.block.has_background {
            peak = peak
                .max(senders.peak * receivers.totals[0].abs())
                .max(senders.totals[0].abs() * receivers.peak);
        }
        let largest =
            self.classes.largest.max(senders.records.largest).max(receivers.records.largest);
        let is_in_range =
            largest < LARGEST_FACTOR && out[0] > LARGEST_FACTOR.recip() && out[0].is_finite();
        is_in_range && keeps_digits(out[0], peak)
    }
}
