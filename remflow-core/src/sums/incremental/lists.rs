//! The class of each cell, and each actor's live cells side by side in memory.

use crate::data::{Dyad, Side};
use crate::design::{BACKGROUND, RowBlock};
use crate::math::prefetch;

#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub partner: u32,
    pub class: u32,
}

/// All that a change of a cell must look up, in one place.
#[derive(Clone, Copy)]
pub(super) struct CellSlot {
    pub dyad: Dyad,
    pub class: u32,
    /// Its entry on each side, while it is live.
    entries: [u32; 2],
}

struct Lists {
    /// Where each actor's entries start and end.
    bounds: Vec<[u32; 2]>,
    entries: Vec<Entry>,
}

/// With a background, an actor's first entry pairs it with itself, at factor 0. The background
/// includes that pair, and it is taken out again like any cell.
pub(super) struct CellLists {
    pub slots: Vec<CellSlot>,
    /// Receivers have none if they never need to visit their cells.
    sides: Vec<Lists>,
    reserved: u32,
}

impl CellLists {
    /// `empty_class` has factor 0.
    pub fn new(block: &RowBlock, empty_class: u32) -> Self {
        let (dyads, reserved) = (&block.tape.dyads, u32::from(block.has_background));
        let lists = |&side: &Side| {
            let mut bounds = vec![[0, reserved]; block.actors()];
            dyads.iter().for_each(|&dyad| bounds[side.actor(dyad) as usize][1] += 1);
            let mut entries = Vec::with_capacity(dyads.len() + block.actors());
            for (partner, [start, count]) in (0..).zip(&mut bounds) {
                *start = entries.len() as u32;
                entries.resize((*start + *count) as usize, Entry { partner, class: empty_class });
            }
            Lists { bounds, entries }
        };
        let sides = &Side::BOTH[..1 + usize::from(block.workload.receivers_change)];
        Self {
            slots: dyads
                .iter()
                .map(|&dyad| CellSlot { dyad, class: BACKGROUND, entries: [0; 2] })
                .collect(),
            sides: sides.iter().map(lists).collect(),
            reserved,
        }
    }

    /// Lists the cells afresh, by the classes of their slots.
    pub fn refill(&mut self) {
        for (side, lists) in Side::BOTH.into_iter().zip(&mut self.sides) {
            lists.bounds.iter_mut().for_each(|[start, end]| *end = *start + self.reserved);
            for slot in self.slots.iter_mut().filter(|slot| slot.class != BACKGROUND) {
                lists.push(side, slot);
            }
        }
    }

    #[inline]
    pub fn of(&self, side: Side, actor: u32) -> &[Entry] {
        self.sides.get(side as usize).map_or(&[], |lists| {
            let [start, end] = lists.bounds[actor as usize];
            &lists.entries[start as usize..end as usize]
        })
    }

    /// The same without the actor itself.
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
            match was_live {
                true => lists.entries[slot.entries[side as usize] as usize].class = class,
                false => lists.push(side, slot),
            }
        }
    }

    /// On each side, the actor's last entry takes the place of the cell.
    fn remove(&mut self, block: &RowBlock, cell: u32) {
        let slot = self.slots[cell as usize];
        for (side, lists) in Side::BOTH.into_iter().zip(&mut self.sides) {
            let (actor, place) = (side.actor(slot.dyad), slot.entries[side as usize]);
            let end = &mut lists.bounds[actor as usize][1];
            *end -= 1;
            let last = lists.entries[*end as usize];
            lists.entries[place as usize] = last;
            let moved = block.tape.cell(side.first(Dyad::new(actor, last.partner)), &mut 0);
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
                _ => prefetch(&lists.entries, slot.entries[side as usize] as usize),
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
        let end = &mut self.bounds[actor as usize][1];
        self.entries[*end as usize] = Entry { partner, class: slot.class };
        slot.entries[side as usize] = *end;
        *end += 1;
    }
}
