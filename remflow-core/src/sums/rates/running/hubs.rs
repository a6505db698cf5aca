//! The cells that large hubs hold, counted by their parts.
//!
//! Most quiet partners of a hub are alike, so a changed hub moves each kind of cell once.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::class_tables::Part;
use crate::data::{Dyad, Side};
use crate::design::RowBlock;

/// Among fewer cells, too few are alike.
const FEWEST_HELD: usize = 64;

/// What all threads share.
pub(super) struct LargeHubs {
    /// For each side and actor, its number among the large hubs of both sides.
    numbers: [Vec<Option<u32>>; 2],
    /// For each of those, the cells that it does not hold.
    pub visited: Vec<Vec<u32>>,
}

impl LargeHubs {
    pub fn new(block: &RowBlock) -> Self {
        let (hubs, mut visited) = (&block.workload.hubs, Vec::new());
        let numbers = Side::BOTH.map(|side| {
            let number = |actor: u32| {
                hubs.number(side, actor)?;
                let cells = block.tape.cells_of(side, actor);
                let is_visited =
                    |&it: &u32| hubs.holder(block.tape.dyads[it as usize]) != Some(side);
                let (all, own) = (cells.len(), Vec::from_iter(cells.filter(is_visited)));
                (all >= own.len() + FEWEST_HELD).then(|| {
                    visited.push(own);
                    visited.len() as u32 - 1
                })
            };
            (0..block.actors() as u32).map(number).collect()
        });
        Self { numbers, visited }
    }

    #[inline]
    pub fn number(&self, side: Side, actor: u32) -> Option<usize> {
        self.numbers[side as usize][actor as usize].map(|number| number as usize)
    }

    /// The side and the number of the large hub that holds a cell, if one does.
    #[inline]
    pub fn holder(&self, block: &RowBlock, dyad: Dyad) -> Option<(Side, usize)> {
        let side = block.workload.hubs.holder(dyad)?;
        Some((side, self.number(side, side.actor(dyad))?))
    }
}

/// The parts of a cell other than its hub's: of the partner, of the cell itself and of the pair.
pub(super) type Parts = [Part; 3];

/// The live cells of one hub, as the distinct [`Parts`] with their numbers of cells.
#[derive(Default, Clone)]
pub(super) struct HeldCells(FxHashMap<[u64; 3], (Parts, f64)>);

impl HeldCells {
    /// Counts a cell in, or out if the `sign` is negative.
    #[inline]
    pub fn count(&mut self, parts: Parts, sign: f64) {
        match self.0.entry(parts.map(|part| part.0.to_bits().rotate_left(32))) {
            Entry::Occupied(known) if known.get().1 + sign == 0.0 => _ = known.remove(),
            entry => entry.or_insert((parts, 0.0)).1 += sign,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Parts, f64)> {
        self.0.values()
    }
}
