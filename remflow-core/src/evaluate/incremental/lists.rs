//! Each actor's live cells, side by side in memory.

use crate::design::{Layer, Role};
use crate::history::Side;
use crate::simd::{Buffer, padded, prefetch};

const ABSENT: u32 = u32::MAX;

/// For each actor on one side, a block of columns: the cells' factors exp(c·β), then each feature.
///
/// With a background, the first entry is the actor paired with itself, with factor 0. The
/// background includes that pair, and it is taken out again like any cell.
pub(super) struct CellLists {
    /// Where each actor's entries start, and after them the total.
    starts: Vec<usize>,
    lengths: Vec<u32>,
    partners: Vec<u32>,
    cells: Vec<u32>,
    columns: Buffer,
    width: usize,
    /// For each cell, its place in its actor's list.
    places: Vec<u32>,
    reserved: u32,
}

impl CellLists {
    pub fn new(layer: &Layer, side: Side) -> Self {
        let reserved = u32::from(layer.has_background);
        let mut counts = vec![reserved as usize; layer.actors()];
        layer.tape.dyads.iter().for_each(|&dyad| counts[side.actor(dyad) as usize] += 1);
        let mut starts = vec![0];
        counts.iter().for_each(|&count| starts.push(starts[starts.len() - 1] + padded(count)));
        let (total, width) = (starts[counts.len()], 1 + layer.features(Role::Cell).len());
        let mut partners = vec![0; total];
        if layer.has_background {
            starts
                .iter()
                .zip(0..counts.len() as u32)
                .for_each(|(&start, actor)| partners[start] = actor);
        }
        let (lengths, places) =
            (vec![reserved; counts.len()], vec![ABSENT; layer.tape.dyads.len()]);
        Self {
            starts,
            lengths,
            partners,
            cells: vec![0; total],
            columns: Buffer::zeros(total * width),
            width,
            places,
            reserved,
        }
    }

    pub fn clear(&mut self) {
        self.lengths.fill(self.reserved);
        self.places.fill(ABSENT);
    }

    pub fn longest(&self) -> usize {
        self.starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0)
    }

    #[inline]
    pub fn partners(&self, actor: usize) -> &[u32] {
        &self.partners[self.starts[actor]..][..self.lengths[actor] as usize]
    }

    pub fn cells(&self, actor: usize) -> &[u32] {
        &self.cells[self.starts[actor]..][self.reserved as usize..self.lengths[actor] as usize]
    }

    /// Past the actor's entries it holds stale values.
    #[inline]
    pub fn column(&self, actor: usize, column: usize) -> &[f64] {
        let (start, stride) = self.block(actor);
        &self.columns[start + column * stride..][..stride]
    }

    #[inline]
    fn block(&self, actor: usize) -> (usize, usize) {
        (self.starts[actor] * self.width, self.starts[actor + 1] - self.starts[actor])
    }

    /// Asks for the memory that says where a cell is.
    #[inline]
    pub fn prefetch_place(&self, cell: usize) {
        prefetch(&self.places, cell);
    }

    /// Asks for the memory that [`set`](Self::set) writes.
    #[inline]
    pub fn prefetch(&self, actor: usize, cell: usize) {
        let (start, stride) = self.block(actor);
        let place = self.places[cell].min(self.lengths[actor]) as usize;
        if self.places[cell] == ABSENT {
            prefetch(&self.partners, self.starts[actor] + place);
            prefetch(&self.cells, self.starts[actor] + place);
        }
        (0..self.width).for_each(|column| prefetch(&self.columns, start + column * stride + place));
    }

    /// The factor and the features of a cell, if it is listed.
    #[inline]
    pub fn get(&self, actor: usize, cell: usize) -> Option<impl Iterator<Item = f64>> {
        let (place, (start, stride)) = (self.places[cell], self.block(actor));
        (place != ABSENT).then(move || {
            (0..self.width)
                .map(move |column| self.columns[start + column * stride + place as usize])
        })
    }

    #[inline]
    pub fn set(&mut self, actor: usize, partner: u32, cell: usize, values: &[f64]) {
        if self.places[cell] == ABSENT {
            let entry = self.starts[actor] + self.lengths[actor] as usize;
            (self.partners[entry], self.cells[entry]) = (partner, cell as u32);
            self.places[cell] = self.lengths[actor];
            self.lengths[actor] += 1;
        }
        let (start, stride) = self.block(actor);
        let first = start + self.places[cell] as usize;
        for (column, &value) in values.iter().enumerate() {
            self.columns[first + column * stride] = value;
        }
    }

    /// The last entry takes the place of the cell, which must be listed.
    pub fn remove(&mut self, actor: usize, cell: usize) {
        self.lengths[actor] -= 1;
        let (place, last) = (self.places[cell] as usize, self.lengths[actor] as usize);
        let (entries, (start, stride)) = (self.starts[actor], self.block(actor));
        self.partners[entries + place] = self.partners[entries + last];
        self.cells[entries + place] = self.cells[entries + last];
        for column in (0..self.width).map(|column| start + column * stride) {
            self.columns[column + place] = self.columns[column + last];
        }
        self.places[self.cells[entries + place] as usize] = place as u32;
        self.places[cell] = ABSENT;
    }
}
