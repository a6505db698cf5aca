//! The running sums over the cells, and the terms on their way into them.

use super::actors::ActorSums;
use super::lists::Entry;
use super::records::Records;
use crate::data::{Dyad, Side};
use crate::design::{Role, RowBlock};
use crate::math::{Buffer, Isa, packed, padded};

/// The length of a column. It is no power of two, so that columns share no cache set.
const STRIDE: usize = 248;

/// A cell of one class enters the sums or, with negative signs, leaves them.
pub(super) struct CellTerm {
    pub dyad: Dyad,
    pub class: u32,
    /// For the true sums, and for those of the background.
    pub signs: [i8; 2],
}

/// The cells' true terms and their background terms are summed apart, so that neither hides in
/// the rounding error of the other.
pub(super) struct CellSums {
    /// [`packed`] sums of (1, all features).
    pub truth: Vec<f64>,
    /// What the background has for the same dyads: sums of (1, the actors' features).
    pub background: Vec<f64>,
    /// The largest total weight of either since they were cleared.
    pub peak: f64,
    pub pending: Vec<CellTerm>,
    /// Sums over one actor's cells that leave the actor itself out: true, then background.
    rest: [Vec<f64>; 2],
    /// The columns of a sender's records, of a receiver's and of a cell's.
    columns: [Buffer; 3],
    isa: Isa,
}

impl CellSums {
    pub fn new(block: &RowBlock, isa: Isa) -> Self {
        let truth = vec![0.0; packed::len(block.statistics.len() + 1)];
        let of_actors = packed::len(block.features(Role::Cell).start + 1);
        let background = vec![0.0; if block.has_background { of_actors } else { 0 }];
        Self {
            rest: [truth.clone(), background.clone()],
            truth,
            background,
            peak: 0.0,
            pending: Vec::new(),
            columns: Role::ALL.map(|role| Buffer::zeros((1 + block.features(role).len()) * STRIDE)),
            isa,
        }
    }

    pub fn clear(&mut self) {
        self.truth.fill(0.0);
        self.background.fill(0.0);
        self.peak = 0.0;
    }

    /// Adds the pending terms.
    pub fn flush(&mut self, [senders, receivers]: &[ActorSums; 2], cells: &Records) {
        let [of_senders, of_receivers, of_cells] = self.columns.each_mut().map(|it| &mut **it);
        let (first, second) = (senders.records.width - 1, receivers.records.width - 1);
        for terms in self.pending.chunks(STRIDE) {
            senders.records.gather(terms, |term| term.dyad.sender, of_senders, STRIDE);
            receivers.records.gather(terms, |term| term.dyad.receiver, of_receivers, STRIDE);
            cells.gather(terms, |term| term.class, of_cells, STRIDE);
            let length = padded(terms.len());
            let (truth, background) = (&mut of_cells[..length], &mut of_senders[..length]);
            for (((truth, background), other), term) in
                truth.iter_mut().zip(&mut *background).zip(&*of_receivers).zip(terms)
            {
                let product = *background * other;
                *truth *= product * f64::from(term.signs[0]);
                *background = product * f64::from(term.signs[1]);
            }
            truth[terms.len()..].fill(0.0);
            background[terms.len()..].fill(0.0);
            let column = |k: usize| match k {
                _ if k < first => &of_senders[(k + 1) * STRIDE..],
                _ if k < first + second => &of_receivers[(k - first + 1) * STRIDE..],
                _ => &of_cells[(k - first - second + 1) * STRIDE..],
            };
            let all = first + second + cells.width - 1;
            self.isa.gram(&of_cells[..length], all, &column, &mut self.truth);
            if terms.iter().any(|term| term.signs[1] != 0) {
                self.isa.gram(&of_senders[..length], first + second, &column, &mut self.background);
            }
        }
        self.pending.clear();
        self.note_peak();
    }

    /// Carries the latest change of an actor on `side`, whose cells are `entries`, into the sums.
    pub fn carry(
        &mut self,
        side: Side,
        entries: &[Entry],
        sides: &[ActorSums; 2],
        cells: &Records,
    ) {
        if entries.is_empty() {
            return;
        }
        let (own, partners) = (&sides[side as usize], &sides[1 - side as usize].records);
        let [of_partners, of_cells] = self
            .columns
            .get_disjoint_mut([1 - side as usize, 2])
            .expect("they differ")
            .map(|it| &mut **it);
        let (first, all) = (partners.width - 1, partners.width + cells.width - 2);
        self.rest.iter_mut().for_each(|rest| rest.fill(0.0));
        for entries in entries.chunks(STRIDE) {
            let length = padded(entries.len());
            partners.gather(entries, |entry| entry.partner, of_partners, STRIDE);
            cells.gather(entries, |entry| entry.class, of_cells, STRIDE);
            let (truth, background) = (&mut of_cells[..length], &mut of_partners[..length]);
            self.isa.run(
                #[inline(always)]
                || {
                    for (at, (truth, background)) in truth.iter_mut().zip(background).enumerate() {
                        *truth = if at < entries.len() { *truth * *background } else { 0.0 };
                        *background = if at < entries.len() { *background } else { 0.0 };
                    }
                },
            );
            let column = |k: usize| match k.checked_sub(first) {
                None => &of_partners[(k + 1) * STRIDE..],
                Some(feature) => &of_cells[(feature + 1) * STRIDE..],
            };
            self.isa.gram(&of_cells[..length], all, &column, &mut self.rest[0]);
            if !self.background.is_empty() {
                self.isa.gram(&of_partners[..length], first, &column, &mut self.rest[1]);
            }
        }
        for (sums, rest) in [&mut self.truth, &mut self.background].into_iter().zip(&self.rest) {
            for (sum, &(first, other)) in sums.iter_mut().zip(&own.factors) {
                *sum += own.change[first as usize] * rest[other as usize];
            }
        }
        self.note_peak();
    }

    fn note_peak(&mut self) {
        self.peak =
            self.peak.max(self.truth[0]).max(self.background.first().map_or(0.0, |&total| total));
    }
}
