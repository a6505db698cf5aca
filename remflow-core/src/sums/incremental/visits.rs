//! What each actor found at the latest visit to its cells.
//!
//! Events come in bursts, so between two changes of an actor few of its partners and cells change.
//! The actor compares their classes with those that it saw, and swaps only the terms that differ.

use std::sync::Arc;

use super::lists::Entry;
use super::records::Records;
use super::terms::{CellSums, Terms};
use crate::design::{Role, RowBlock};
use crate::math::{Isa, Order};

/// A list of classes grows by this many at once.
const GROWTH: usize = 32;

/// The class of a partner, and that of the cell with it.
type Classes = [u32; 2];

#[derive(Default, Clone)]
struct Visit {
    /// For each entry of the actor's list. It is empty before the first visit.
    seen: Vec<Classes>,
    sums: CellSums,
}

/// For the actors of one side.
pub(super) struct Visits {
    /// An actor with fewer sums them afresh each time.
    pub fewest_cells: usize,
    latest: Vec<Visit>,
    /// The class of each partner, and a record for each such class.
    classes: Vec<u32>,
    partners: Records,
    differing: Vec<u32>,
    entering: Vec<Classes>,
    leaving: Vec<Classes>,
}

impl Visits {
    /// For senders and for receivers, or none if the block has no classes. It must have no hubs.
    pub fn of_sides(block: &Arc<RowBlock>, fewest_cells: usize, isa: Isa) -> Vec<Self> {
        let Some(changes) = block.class_changes() else { return Vec::new() };
        let with_partners = |role: Role| Self {
            fewest_cells,
            latest: vec![Visit::default(); block.actors()],
            classes: vec![0; block.actors()],
            partners: Records::new(block, role, changes.0[role as usize].classes as usize, isa),
            differing: Vec::new(),
            entering: Vec::new(),
            leaving: Vec::new(),
        };
        vec![with_partners(Role::Receiver), with_partners(Role::Sender)]
    }

    pub fn clear(&mut self) {
        self.latest.iter_mut().for_each(|visit| visit.seen.clear());
    }

    #[inline]
    pub fn set_partner(&mut self, partner: u32, class: u32, record: &[f64]) {
        self.classes[partner as usize] = class;
        self.partners.copy(class, record);
    }

    /// The sums over the `entries` of an actor. They are summed afresh if an earlier weight among
    /// them was above `tolerated`, and has since left.
    pub fn sum(
        &mut self,
        actor: u32,
        entries: &[Entry],
        cells: &Records,
        tolerated: f64,
        order: Order,
        terms: &mut Terms,
    ) -> &CellSums {
        self.compare(actor, entries, cells);
        let (Visit { seen, sums }, records) =
            (&mut self.latest[actor as usize], [&self.partners, cells]);
        if self.entering.len() + self.leaving.len() < seen.len() {
            terms.add(&self.entering, records, 1.0, order, sums);
            terms.add(&self.leaving, records, -1.0, order, sums);
            if sums.peak <= tolerated.max(4.0 * sums.weights[0].max(sums.weights[1])) {
                return sums;
            }
        }
        sums.clear(order.sums(self.partners.width + cells.width - 2));
        terms.add(seen, records, 1.0, order, sums);
        sums
    }

    /// Brings what an actor has seen up to date, and lists the terms that enter and that leave.
    fn compare(&mut self, actor: u32, entries: &[Entry], cells: &Records) {
        let (seen, classes) = (&mut self.latest[actor as usize].seen, &self.classes[..]);
        let present = |&[partner, class]: &Entry| [classes[partner as usize], class];
        self.differing.resize(self.differing.len().max(seen.len()), 0);
        let (differing, mut count) = (&mut self.differing[..], 0);
        for (at, (now, before)) in (0..).zip(entries.iter().map(present).zip(&*seen)) {
            differing[count] = at;
            count += usize::from((now[0] ^ before[0]) | (now[1] ^ before[1]) != 0);
        }
        self.entering.clear();
        self.leaving.clear();
        for &at in &differing[..count] {
            let now = present(&entries[at as usize]);
            let before = std::mem::replace(&mut seen[at as usize], now);
            // Whether equal features share a class depends on the number of threads.
            if !(self.partners.are_equal(now[0], before[0]) && cells.are_equal(now[1], before[1])) {
                self.entering.push(now);
                self.leaving.push(before);
            }
        }
        let common = seen.len().min(entries.len());
        self.leaving.extend(seen.drain(common..));
        seen.reserve_exact(entries.len().next_multiple_of(GROWTH) - common);
        seen.extend(entries[common..].iter().map(present));
        self.entering.extend(&seen[common..]);
    }
}
