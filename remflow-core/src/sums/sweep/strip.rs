//! Raw values across a strip of consecutive time points.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::lanes::Lanes;
use crate::data::Dyad;
use crate::design::{Changes, RowBlock, Values};
use crate::math::{LANES, prefetch};

/// The values of all actors, or of all cells. Only those that change in the strip have lanes.
pub(super) struct StripValues {
    pub at_start: Values,
    /// For each value, its position in `changing` plus 1, or 0 if it stands still.
    positions: Vec<u32>,
    changing: Vec<(usize, Lanes)>,
    leaves: usize,
}

impl StripValues {
    pub fn new(changes: &Changes) -> Self {
        let positions = vec![0; changes.owners * changes.leaves];
        Self {
            at_start: Values::new(changes),
            positions,
            changing: Vec::new(),
            leaves: changes.leaves,
        }
    }

    pub fn open(&mut self, changes: &Changes, strip: Range<usize>) {
        self.changing.drain(..).for_each(|(index, _)| self.positions[index] = 0);
        self.at_start.seek(changes, strip.start);
        for (lane, step) in strip.enumerate().skip(1) {
            for change in changes.at(step) {
                let (owner, leaf) = (change.owner as usize, change.leaf as usize);
                let index = owner * self.leaves + leaf;
                if self.positions[index] == 0 {
                    self.changing.push((index, [self.at_start.get(owner, leaf); LANES]));
                    self.positions[index] = self.changing.len() as u32;
                }
                self.changing[self.positions[index] as usize - 1].1[lane..].fill(change.value);
            }
        }
    }

    #[inline(always)]
    pub fn load(&self, owner: u32, leaf: usize, out: &mut Lanes) {
        match self.positions[owner as usize * self.leaves + leaf] {
            0 => *out = [self.at_start.get(owner as usize, leaf); LANES],
            position => *out = self.changing[position as usize - 1].1,
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, owner: u32) {
        prefetch(&self.positions, owner as usize * self.leaves);
        self.at_start.prefetch(owner as usize);
    }

    /// The bits of one value, if it does not change in the strip.
    #[inline]
    pub fn still_bit(&self, owner: u32, leaf: usize) -> Option<u64> {
        let is_still = self.positions[owner as usize * self.leaves + leaf] == 0;
        is_still.then(|| self.at_start.get(owner as usize, leaf).to_bits())
    }

    /// The bits of its values, if none changes in the strip.
    #[inline]
    pub fn still_bits(&self, owner: u32) -> Option<&[u64]> {
        let owner = owner as usize;
        (!self.changes(owner)).then(|| bytemuck::cast_slice(self.at_start.all_of(owner)))
    }

    #[inline]
    fn changes(&self, owner: usize) -> bool {
        let positions = &self.positions[owner * self.leaves..][..self.leaves];
        positions.iter().fold(0, |any, position| any | position) != 0
    }

    #[inline]
    pub fn is_live(&self, owner: usize) -> bool {
        self.at_start.is_live(owner) | self.changes(owner)
    }
}

/// The cells that are not background at some time point of the strip.
pub(super) struct LiveCells {
    /// In rising order, so grouped by sender.
    cells: Vec<u32>,
    /// Their dyads, if the block has a background.
    dyads: Vec<Dyad>,
    /// A bit for each cell, and the strip that they are for.
    is_live: FixedBitSet,
    noted: Range<usize>,
}

impl LiveCells {
    pub fn new(block: &RowBlock) -> Self {
        let count = block.tape.dyads.len();
        let cells = if block.has_background { Vec::new() } else { (0..count as u32).collect() };
        Self { cells, dyads: Vec::new(), is_live: FixedBitSet::with_capacity(count), noted: 0..0 }
    }

    /// The cells of `strip`, whose `values` these are, and their dyads.
    pub fn open<'a>(
        &'a mut self,
        block: &'a RowBlock,
        values: &StripValues,
        strip: Range<usize>,
    ) -> (&'a [u32], &'a [Dyad]) {
        if !block.has_background {
            return (&self.cells, &block.tape.dyads);
        }
        // Only a cell that was written to since the latest strip began can have come or gone.
        let since = if strip.start < self.noted.start || strip.end < self.noted.end {
            0
        } else {
            self.noted.start
        };
        if since == 0 {
            self.is_live.clear();
        }
        for cell in block.tape.cells.during(since..strip.end).iter().map(|it| it.owner as usize) {
            self.is_live.set(cell, values.is_live(cell));
        }
        self.noted = strip;
        self.cells.clear();
        self.cells.extend(self.is_live.ones().map(|cell| cell as u32));
        self.dyads.clear();
        self.dyads.extend(self.cells.iter().map(|&cell| block.tape.dyads[cell as usize]));
        (&self.cells, &self.dyads)
    }
}
