//! A choice among all receivers: the sender's own cells, and the other receivers in bulk.
//!
//! Under the sweep, and where taking the cells out of the [`Totals`] would cancel, the other
//! receivers are visited instead.

mod batch;
mod totals;

use std::ops::Range;
use std::sync::Arc;

use super::background::{add_pairs_less_cells, keeps_digits};
use super::moments::Moments;
use super::{Evaluator, Worker};
use crate::design::{BATCH, FeatureCursor, Role, RowBlock, Scope};
use crate::math::Isa;
use batch::{FeatureBatch, ShiftedSums};
use totals::Totals;

/// Who chooses at a step, and that step's anchors.
#[derive(Clone, Copy)]
struct Choice<'a> {
    sender: u32,
    of_receivers: &'a [f64],
    /// The first of those of the cells.
    of_pairs: &'a [f64],
    of_cells: &'a [f64],
}

impl<'a> Choice<'a> {
    fn at(block: &'a RowBlock, step: usize) -> Self {
        let Scope::OfSender(senders) = &block.scope else {
            unreachable!("the block is of choices")
        };
        let (of_receivers, of_cells) =
            block.anchors(step).split_at(block.features(Role::Cell).start);
        let of_pairs = &of_cells[..block.pair_features()];
        Self { sender: senders[step], of_receivers, of_pairs, of_cells }
    }

    /// Fills `batch` with the rows to some receivers, as if they were background.
    fn read(self, receivers: &[u32], cursor: &mut FeatureCursor, batch: &mut FeatureBatch) {
        batch.start(receivers.len());
        batch.extend(cursor.features(Role::Receiver, receivers), self.of_receivers);
        if !self.of_pairs.is_empty() {
            batch.extend(cursor.pair_features(self.sender, receivers), self.of_pairs);
        }
    }
}

pub(super) struct ReceiverSums {
    cursor: FeatureCursor,
    beta: Vec<f64>,
    batch: FeatureBatch,
    totals: Option<Totals>,
    cells: Vec<u32>,
    /// The receivers of the live cells, and then the sender.
    taken: Vec<u32>,
    sums: ShiftedSums,
    /// What the totals hold for all receivers, and for those that are taken.
    all: ShiftedSums,
    excess: ShiftedSums,
    moments: Moments,
}

impl ReceiverSums {
    pub fn new(block: &Arc<RowBlock>, evaluator: Evaluator, isa: Isa) -> Self {
        Self {
            cursor: FeatureCursor::new(block, isa),
            beta: Vec::new(),
            batch: FeatureBatch::new(block.statistics.len(), isa),
            totals: (evaluator == Evaluator::Incremental).then(|| Totals::new(block)),
            cells: Vec::new(),
            taken: Vec::new(),
            sums: ShiftedSums::new(block.statistics.len()),
            all: ShiftedSums::new(block.background_features()),
            excess: ShiftedSums::new(block.background_features()),
            moments: Moments::new(block.offsets(0).len()),
        }
    }

    fn add_cells(&mut self, block: &RowBlock, choice: Choice) {
        let Self { cursor, batch, cells, taken, sums, .. } = self;
        let tape = &block.tape;
        let row = &tape.row_starts[choice.sender as usize..];
        cells.clear();
        cells.extend(cursor.live(row[0]..row[1]));
        taken.clear();
        taken.extend(cells.iter().map(|&cell| tape.dyads[cell as usize].receiver));
        sums.clear();
        for (cells, receivers) in cells.chunks(BATCH).zip(taken.chunks(BATCH)) {
            batch.start(cells.len());
            batch.extend(cursor.features(Role::Receiver, receivers), choice.of_receivers);
            batch.extend(cursor.features(Role::Cell, cells), choice.of_cells);
            batch.add_to(sums);
        }
        taken.push(choice.sender);
    }

    /// Adds all receivers less the excess, unless too little would be left.
    fn add_in_bulk(&mut self, choice: Choice) -> bool {
        let Self { totals: Some(totals), cursor, batch, taken, sums, all, excess, .. } = self
        else {
            return false;
        };
        totals.sum(choice.sender, [choice.of_receivers, choice.of_pairs], (cursor, batch), all);
        excess.clear();
        for receivers in taken.chunks(BATCH) {
            choice.read(receivers, cursor, batch);
            batch.add_to(excess);
        }
        let log_total = all.shift + all.values[0].ln();
        let share = |sums: &ShiftedSums| sums.values[0] * (sums.shift - log_total).exp();
        let is_finite = all.values.iter().all(|sum| sum.is_finite());
        if !is_finite || !keeps_digits(share(sums) + (1.0 - share(excess)), 1.0) {
            return false;
        }
        sums.make_room_for(log_total);
        for own in [&mut *all, excess] {
            let scale = (own.shift - sums.shift).exp();
            own.values.iter_mut().for_each(|sum| *sum *= scale);
        }
        add_pairs_less_cells(&mut sums.values, &all.values, &excess.values);
        true
    }

    fn add_one_by_one(&mut self, actors: u32, choice: Choice) {
        self.taken.sort_unstable();
        let (mut others, mut next) = (Vec::with_capacity(actors as usize), 0);
        for &taken in self.taken.iter().chain([&actors]) {
            others.extend(std::mem::replace(&mut next, taken + 1)..taken);
        }
        for receivers in others.chunks(BATCH) {
            choice.read(receivers, &mut self.cursor, &mut self.batch);
            self.batch.add_to(&mut self.sums);
        }
    }
}

impl Worker for ReceiverSums {
    fn begin(&mut self, beta: &[f64], _: Range<usize>) {
        beta.clone_into(&mut self.beta);
        self.batch.coefficients = self.cursor.block.coefficients(beta);
        self.totals.iter_mut().for_each(|totals| totals.step = None);
    }

    fn moments(&mut self, step: usize) -> &Moments {
        let block = self.cursor.block.clone();
        let choice = Choice::at(&block, step);
        self.cursor.seek(step);
        if let Some(totals) = &mut self.totals {
            totals.update(&mut self.cursor, &mut self.batch, step);
        }
        self.add_cells(&block, choice);
        if self.taken.len() < block.actors() && !self.add_in_bulk(choice) {
            self.add_one_by_one(block.actors() as u32, choice);
        }
        let ShiftedSums { values, shift } = &self.sums;
        self.moments.set(values, *shift, &block.statistics, block.offsets(step), &self.beta);
        &self.moments
    }

    /// A variance that comes from a difference may have lost digits that no total shows.
    fn guard_variance(&mut self) {
        self.totals.take_if(|_| self.cursor.block.background_features() > 0);
    }
}
