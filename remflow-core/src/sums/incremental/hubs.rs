//! The running sums that hubs hold of their cells with quiet partners.

use super::records::Records;
use super::terms::CellSums;
use crate::data::Side;
use crate::design::RowBlock;
use crate::math::{Order, packed};

/// For the hubs of one side.
#[derive(Default)]
pub(super) struct HubSums {
    /// For each hub, the sums of (1, the partner's features, cell features).
    pub of_hubs: Vec<CellSums>,
    partner_features: usize,
    has_background: bool,
}

impl HubSums {
    pub fn clear(&mut self, block: &RowBlock, side: Side, order: Order) {
        let count = order.sums(block.statistics.len() - block.features(side.into()).len());
        self.of_hubs.resize_with(block.workload.hubs.counts[side as usize], CellSums::default);
        self.of_hubs.iter_mut().for_each(|sums| sums.clear(count));
        self.partner_features = block.features(side.other().into()).len();
        self.has_background = block.has_background;
    }

    /// Adds a cell of some `class` to a hub's sums. `partner` has the sums of its other end.
    #[inline(always)]
    pub fn add(&mut self, hub: usize, partner: &[f64], cells: &Records, class: u32, order: Order) {
        let (record, sums) = (cells.get(class), &mut self.of_hubs[hub]);
        let background = f64::from(self.has_background) * cells.background_factor(class);
        sums.add_weights(partner[0], [record[0], background]);
        packed::add_scaled(&mut sums.values, record[0] - background, partner);
        let (first, features) = (1 + self.partner_features, &record[1..]);
        if order != Order::Information {
            packed::add_scaled(&mut sums.values[first..], partner[0] * record[0], features);
            return packed::add_scaled(
                &mut sums.values[first..],
                -partner[0] * background,
                &features[..cells.pairs],
            );
        }
        for (k, &feature) in features.iter().enumerate().filter(|it| *it.1 != 0.0) {
            let weight = feature * if k < cells.pairs { record[0] - background } else { record[0] };
            let (with_partner, with_cell) =
                sums.values[packed::len(first + k)..packed::len(first + k + 1)].split_at_mut(first);
            with_partner
                .iter_mut()
                .enumerate()
                .for_each(|(l, sum)| *sum += weight * partner[packed::len(l)]);
            packed::add_scaled(with_cell, weight * partner[0], features);
        }
    }
}
