//! The running sums that hubs hold of their cells with quiet partners.

use super::records::Records;
use super::terms::CellSums;
use crate::data::Side;
use crate::design::{Role, RowBlock};
use crate::math::Order;
use crate::sums::background::{add_plain_pairs, factors};

/// For the hubs of one side.
#[derive(Default)]
pub(super) struct HubSums {
    /// For each hub, the sums of (1, the partner's features, cell features).
    pub of_hubs: Vec<CellSums>,
    factors: Vec<(u32, u32)>,
    /// The sums of one cell's own features.
    of_cell: Vec<f64>,
    has_background: bool,
}

impl HubSums {
    pub fn clear(&mut self, block: &RowBlock, side: Side, order: Order) {
        let [partner, cell] =
            [side.other().into(), Role::Cell].map(|role| block.features(role).len());
        self.factors = factors(0..partner, partner + cell, order);
        self.of_hubs.resize_with(block.workload.hubs.counts[side as usize], CellSums::default);
        self.of_hubs.iter_mut().for_each(|sums| sums.clear(self.factors.len()));
        (self.of_cell, self.has_background) = (vec![0.0; order.sums(cell)], block.has_background);
    }

    /// Adds a cell of some `class` to a hub's sums. `partner` has the sums of its other end.
    #[inline]
    pub fn add(&mut self, hub: usize, partner: &[f64], cells: &Records, class: u32, order: Order) {
        let (record, sums) = (cells.get(class), &mut self.of_hubs[hub]);
        let background = f64::from(self.has_background) * cells.background_factor(class);
        self.of_cell.fill(0.0);
        order.add_row(&mut self.of_cell, record[0], &record[1..]);
        order.add_row(&mut self.of_cell, -background, &record[1..=cells.pairs]);
        add_plain_pairs(&mut sums.values, [partner, &self.of_cell], &self.factors);
        sums.add_weights(partner[0], [record[0], background]);
    }
}
