//! The class of each cell, and each actor's live cells side by side in memory.

use crate::data::{Dyad, Side};
use crate::design::{BACKGROUND, RowBlock};
use crate::math::prefetch;

/// A partner, and the class of the cell with it.
pub(super) type Entry = [u32; 2];

/// Stands for the entry of a hub that holds the cell in its running sum, and so lists none.
const HELD: u32 = u32::MAX;

/// All that a change of a cell must look up, in one place.
#[derive(Clone, Copy)]
pub(super) struct CellSlot {
    pub dyad: Dyad,
    pub class: u32,
    /// Its entry on each side, while it is live.
    entries: [u32; 2],
}

impl CellSlot {
    #[inline]
    pub fn holder(self) -> Option<Side> {
        Side::BOTH.into_iter().find(|&side| self.entries[side as usize] == HELD)
    }

    #[inline]
    pub fn of_class(self, class: u32) -> Self {
        Self { class, ..self }
    }
}

struct Lists {
    /// Where each actor's entries start, divide and end. The first part, which grows downwards,
    /// has the cells that its partners hold.
    bounds: Vec<[u32; 3]>,
    entries: Vec<Entry>,
}

/// With a background of one class, an actor's second part begins with the actor itself, at factor
/// 0. That background includes the pair, and it is taken out again like any cell.
pub(super) struct CellLists {
    pub slots: Vec<CellSlot>,
    /// Receivers have none if they never need to visit their cells.
    sides: Vec<Lists>,
    reserved: u32,
}

impl CellLists {
    /// `empty_class` has factor 0.
    pub fn new(block: &RowBlock, empty_class: u32) -> Self {
        let reserved = u32::from(block.has_background && block.pairs.is_none());
        let slot = |&dyad: &Dyad| {
            let holder = block.workload.hubs.holder(dyad);
            CellSlot {
                dyad,
                class: BACKGROUND,
                entries: Side::BOTH.map(|it| if holder == Some(it) { HELD } else { 0 }),
            }
        };
        let slots = Vec::from_iter(block.tape.dyads.iter().map(slot));
        let lists = |&side: &Side| {
            let mut bounds = vec![[0, 0, reserved]; block.actors()];
            for slot in slots.iter().filter(|slot| slot.holder() != Some(side)) {
                bounds[side.actor(slot.dyad) as usize][1 + usize::from(slot.holder().is_none())] +=
                    1;
            }
            let mut entries = Vec::with_capacity(bounds.iter().flatten().sum::<u32>() as usize);
            for (actor, [_, middle, count]) in (0..).zip(&mut bounds) {
                *middle += entries.len() as u32;
                entries.resize((*middle + *count) as usize, [actor, empty_class]);
            }
            Lists { bounds, entries }
        };
        let sides = &Side::BOTH[..1 + usize::from(block.workload.receivers_change)];
        Self { sides: sides.iter().map(lists).collect(), slots, reserved }
    }

    /// Lists the cells afresh, by the classes of their slots.
    pub fn refill(&mut self) {
        for [start, middle, end] in self.sides.iter_mut().flat_map(|lists| &mut lists.bounds) {
            (*start, *end) = (*middle, *middle + self.reserved);
        }
        for slot in self.slots.iter_mut().filter(|slot| slot.class != BACKGROUND) {
            Side::BOTH
                .into_iter()
                .zip(&mut self.sides)
                .for_each(|(side, lists)| lists.push(side, slot));
        }
    }

    #[inline]
    fn between(&self, side: Side, actor: u32, bound: usize) -> &[Entry] {
        self.sides.get(side as usize).map_or(&[], |lists| {
            let bounds = lists.bounds[actor as usize];
            &lists.entries[bounds[0] as usize..bounds[bound] as usize]
        })
    }

    /// All that an actor visits.
    #[inline]
    pub fn of(&self, side: Side, actor: u32) -> &[Entry] {
        self.between(side, actor, 2)
    }

    #[inline]
    pub fn held_by_partners(&self, side: Side, actor: u32) -> &[Entry] {
        self.between(side, actor, 1)
    }

    /// In a block without hubs, an actor's live cells.
    pub fn cells_of(&self, side: Side, actor: u32) -> &[Entry] {
        self.of(side, actor).get(self.reserved as usize..).unwrap_or_default()
    }

    #[inline]
    pub fn set(&mut self, block: &RowBlock, cell: u32, class: u32) {
        let slot = &mut self.slots[cell as usize];
        let was_live = std::mem::replace(&mut slot.class, class) != BACKGROUND;
        if class == BACKGROUND {
            return if was_live {
                self.remove(block, cell)
            };
        }
        for (side, lists) in Side::BOTH.into_iter().zip(&mut self.sides) {
            match slot.entries[side as usize] {
                HELD => {}
                place if was_live => lists.entries[place as usize][1] = class,
                _ => lists.push(side, slot),
            }
        }
    }

    /// On each side, the outermost entry of the cell's part takes its place.
    fn remove(&mut self, block: &RowBlock, cell: u32) {
        let slot = self.slots[cell as usize];
        for (side, lists) in Side::BOTH.into_iter().zip(&mut self.sides) {
            let (actor, place) = (side.actor(slot.dyad), slot.entries[side as usize]);
            let [start, _, end] = &mut lists.bounds[actor as usize];
            let last = match slot.holder() {
                Some(holder) if holder == side => continue,
                Some(_) => std::mem::replace(start, *start + 1),
                None => std::mem::replace(end, *end - 1) - 1,
            };
            let last = lists.entries[last as usize];
            lists.entries[place as usize] = last;
            let moved = block.tape.cell(side.first(Dyad::new(actor, last[0])), &mut 0);
            self.slots[moved.expect("an entry is a cell")].entries[side as usize] = place;
        }
    }

    /// The second of two requests: the slot itself should have arrived.
    #[inline]
    pub fn prefetch_entries(&self, cell: u32) -> Dyad {
        let slot = self.slots[cell as usize];
        for (side, lists) in Side::BOTH.into_iter().zip(&self.sides) {
            match slot.class {
                BACKGROUND => prefetch(&lists.bounds, side.actor(slot.dyad) as usize),
                _ => prefetch(
                    &lists.entries,
                    (slot.entries[side as usize] as usize).min(lists.entries.len()),
                ),
            }
        }
        slot.dyad
    }

    #[inline]
    pub fn prefetch_bounds(&self, side: Side, actor: u32) {
        self.sides.get(side as usize).inspect(|lists| prefetch(&lists.bounds, actor as usize));
    }
}

impl Lists {
    #[inline]
    fn push(&mut self, side: Side, slot: &mut CellSlot) {
        let Dyad { sender: actor, receiver: partner } = side.first(slot.dyad);
        let [start, _, end] = &mut self.bounds[actor as usize];
        let place = match slot.holder() {
            Some(holder) if holder == side => return,
            Some(_) => std::mem::replace(start, *start - 1) - 1,
            None => std::mem::replace(end, *end + 1),
        };
        self.entries[place as usize] = [partner, slot.class];
        slot.entries[side as usize] = place;
    }
}
