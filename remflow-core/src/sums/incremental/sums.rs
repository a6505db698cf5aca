//! The running sums of a block, and the changes that they take.

use std::sync::Arc;

use super::actors::ActorSums;
use super::hubs::HubSums;
use super::lists::{CellLists, CellSlot};
use super::pairs::PairSums;
use super::records::Records;
use super::terms::{CellSums, Terms};
use super::visits::Visits;
use crate::data::Side;
use crate::design::{BACKGROUND, Role, RowBlock};
use crate::math::{Isa, Order};
use crate::sums::background::{LARGEST_FACTOR, add_plain_pairs, keeps_digits};

pub(super) struct RunningSums {
    block: Arc<RowBlock>,
    order: Order,
    pub sides: [ActorSums; 2],
    pub classes: Records,
    pub lists: CellLists,
    pairs: Option<PairSums>,
    hubs: [HubSums; 2],
    /// For each side, if its actors remember their visits.
    visits: Vec<Visits>,
    /// Over all live cells.
    cells: CellSums,
    /// The sender, the receiver and the class of the cells that are yet to enter, and to leave.
    pending: [Vec<[u32; 3]>; 2],
    terms: Terms,
    /// Over one actor's cells, without the actor's own features.
    rest: CellSums,
    of_partner: Vec<f64>,
}

impl RunningSums {
    /// For cells of `classes` classes. Actors with at least `fewest_cells` remember their visits.
    pub fn new(block: &Arc<RowBlock>, classes: u32, fewest_cells: Option<usize>, isa: Isa) -> Self {
        let (hubs, cells, pending, rest, of_partner) = Default::default();
        Self {
            block: block.clone(),
            order: Order::Information,
            sides: Side::BOTH.map(|side| ActorSums::new(block, side, isa)),
            classes: Records::new(block, Role::Cell, classes as usize + 1, isa),
            lists: CellLists::new(block, classes),
            pairs: block.pairs.as_ref().map(|_| PairSums::new(block, isa)),
            terms: Terms::new(block, isa),
            visits: fewest_cells.map_or_else(Vec::new, |it| Visits::of_sides(block, it, isa)),
            hubs,
            cells,
            pending,
            rest,
            of_partner,
        }
    }

    /// To be called before the changes of a step.
    pub fn seek(&mut self, step: usize) {
        self.pairs.iter_mut().for_each(|pairs| pairs.seek(&self.block.tape, step));
    }

    /// Begins a rebuild. It goes on with the cells' classes, [`CellLists::refill`], the receivers
    /// alone, [`fill_hubs`](Self::fill_hubs), and then the senders with their cells.
    pub fn clear(&mut self, order: Order, coefficients: &[f64], anchors: &[f64]) {
        self.order = order;
        self.cells.clear(order.sums(self.block.statistics.len()));
        self.classes.set_basis(&self.block, coefficients, anchors);
        self.pairs.iter_mut().for_each(|pairs| pairs.clear(order, coefficients, anchors));
        self.visits.iter_mut().for_each(Visits::clear);
        for (side, actors) in Side::BOTH.into_iter().zip(&mut self.sides) {
            actors.clear(&self.block, order);
            actors.records.set_basis(&self.block, coefficients, anchors);
            self.hubs[side as usize].clear(&self.block, side, order);
        }
    }

    /// Sums the cells that senders hold. Those of receivers are summed as the senders enter.
    pub fn fill_hubs(&mut self) {
        for cell in 0..self.lists.slots.len() * self.hubs[0].of_hubs.len().min(1) {
            let slot = self.lists.slots[cell];
            if slot.class != BACKGROUND && slot.holder() == Some(Side::Sender) {
                self.add_to_hub(Side::Sender, slot, 1.0);
            }
        }
    }

    /// The record of the old class must stay as it is until [`flush`](Self::flush).
    #[inline]
    pub fn set_cell(&mut self, cell: u32, class: u32) {
        let slot = self.lists.slots[cell as usize];
        for (list, sign, class) in [(1, -1.0, slot.class), (0, 1.0, class)] {
            if class != BACKGROUND {
                self.pending[list].push([slot.dyad.sender, slot.dyad.receiver, class]);
                if let Some(side) = slot.holder() {
                    self.add_to_hub(side, slot.of_class(class), sign);
                }
            }
        }
        self.lists.set(&self.block, cell, class);
    }

    /// For a cell that is held on this `side`.
    fn add_to_hub(&mut self, side: Side, slot: CellSlot, sign: f64) {
        let hub =
            self.block.workload.hubs.number(side, side.actor(slot.dyad)).expect("it holds a cell");
        let partners = &self.sides[side.other() as usize];
        let record = partners.records.get(side.other().actor(slot.dyad));
        self.of_partner.clear();
        self.of_partner.resize(partners.totals.len(), 0.0);
        self.order.add_row(&mut self.of_partner, sign * record[0], &record[1..]);
        self.hubs[side as usize].add(hub, &self.of_partner, &self.classes, slot.class, self.order);
    }

    /// To be called after a step's cells, and before its actors.
    pub fn flush(&mut self) {
        let records = [&self.sides[0].records, &self.sides[1].records, &self.classes];
        for (rows, sign) in self.pending.iter_mut().zip([1.0, -1.0]) {
            self.terms.add(rows, records, sign, self.order, &mut self.cells);
            rows.clear();
        }
    }

    #[inline]
    pub fn set_actor(&mut self, side: Side, actor: u32, features: &[f64], with_cells: bool) {
        // An actor who is in no row may lack covariates, and keeps factor 0.
        if !self.block.has_background && !self.block.in_rows[side as usize][actor as usize] {
            return;
        }
        self.sides[side as usize].replace(actor, features, self.order);
        self.pairs.iter_mut().for_each(|it| it.replace(side, actor, &self.sides, self.order));
        if with_cells {
            self.carry(side, actor);
        }
    }

    /// Asks for the memory that [`set_actor`](Self::set_actor) reads first.
    #[inline]
    pub fn prefetch_actor(&self, side: Side, actor: u32) {
        self.lists.prefetch_bounds(side, actor);
        self.sides.iter().for_each(|side| side.records.prefetch_whole(actor));
        self.pairs.iter().for_each(|pairs| pairs.prefetch(side, actor));
    }

    /// To be called after [`set_actor`](Self::set_actor) where actors have classes.
    #[inline]
    pub fn set_class(&mut self, side: Side, actor: u32, class: u32) {
        if let Some(visits) = self.visits.get_mut(side.other() as usize)
            && self.block.in_rows[side as usize][actor as usize]
        {
            visits.set_partner(actor, class, self.sides[side as usize].records.get(actor));
        }
    }

    /// Carries the latest change of an actor into the sums of its cells.
    fn carry(&mut self, side: Side, actor: u32) {
        let (own, partners) =
            (&self.sides[side as usize], &self.sides[side.other() as usize].records);
        let (entries, hubs, rest) =
            (self.lists.of(side, actor), &self.block.workload.hubs, &mut self.rest);
        let visits = self.visits.get_mut(side as usize);
        let rest = if let Some(visits) = visits.filter(|it| entries.len() >= it.fewest_cells) {
            // Up to this weight, what earlier visits have left behind does not raise the peak.
            let tolerated = self.cells.peak / own.records.factor(actor);
            visits.sum(actor, entries, &self.classes, tolerated, self.order, &mut self.terms)
        } else {
            match hubs.number(side, actor).map(|hub| &self.hubs[side as usize].of_hubs[hub]) {
                Some(held) => {
                    rest.values.clone_from(&held.values);
                    (rest.weights, rest.peak) = (held.weights, held.peak);
                }
                None if entries.is_empty() => return,
                None => rest.clear(self.order.sums(partners.width + self.classes.width - 2)),
            }
            self.terms.add(entries, [partners, &self.classes], 1.0, self.order, rest);
            rest
        };
        add_plain_pairs(&mut self.cells.values, [&own.change, &rest.values], &own.factors);
        self.cells.add_weights(own.change[0], rest.weights);
        self.cells.peak = self.cells.peak.max(own.records.factor(actor) * rest.peak);
        for &[partner, class] in self.lists.held_by_partners(side, actor) {
            let hub = hubs.number(side.other(), partner).expect("it holds a cell");
            self.hubs[side.other() as usize].add(
                hub,
                &own.change,
                &self.classes,
                class,
                self.order,
            );
        }
    }

    /// Writes the sums of (1, all features) over all rows, unless they have lost too many digits.
    pub fn read(&self, out: &mut Vec<f64>) -> bool {
        let ([senders, receivers], mut peak) = (&self.sides, self.cells.peak);
        let mut largest =
            self.classes.largest.max(senders.records.largest).max(receivers.records.largest);
        out.clone_from(&self.cells.values);
        if let Some(pairs) = &self.pairs {
            out.iter_mut().zip(&pairs.sums).for_each(|(sum, of_pairs)| *sum += of_pairs);
            (peak, largest) = (peak.max(pairs.peak), largest.max(pairs.largest));
        } else if self.block.has_background {
            let sums = &mut out[..self.order.sums(self.block.background_features())];
            add_plain_pairs(sums, [&senders.totals, &receivers.totals], &senders.factors);
            peak = peak
                .max(senders.peak * receivers.totals[0].abs())
                .max(senders.totals[0].abs() * receivers.peak);
        }
        let is_in_range =
            largest < LARGEST_FACTOR && out[0] > LARGEST_FACTOR.recip() && out[0].is_finite();
        is_in_range && keeps_digits(out[0], peak)
    }
}
