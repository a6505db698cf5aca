//! The terms of a strip's cells by class, where most cells share their raw values with many others.

use rustc_hash::FxHashMap;

use super::lane_terms::{LaneTerm, add_cell_terms};
use crate::design::{BACKGROUND, BATCH, FeatureCursor, Role};
use crate::math::{Buffer, Isa, LANES, with_simd};
use crate::sums::sweep::lanes::{self, Lanes, view};

const UNKNOWN: u32 = BACKGROUND - 1;

/// A class is the cells with the same raw values, who also take the same values from their actors.
pub(super) struct ClassTerms {
    numbers: FxHashMap<Box<[u64]>, u32>,
    /// The class of each cell, or [`BACKGROUND`], as of `played` steps.
    of_cells: Vec<u32>,
    played: usize,
    key: Vec<u64>,
    /// A cell of each class that the strip has, and each class's position among those.
    examples: Vec<u32>,
    places: Vec<u32>,
    /// By position, the terms of a class, and those that it has in the background.
    logs: [Buffer; 2],
}

impl ClassTerms {
    pub fn new(cells: usize) -> Self {
        let (numbers, played, key, examples, places, logs) = Default::default();
        Self { numbers, of_cells: vec![UNKNOWN; cells], played, key, examples, places, logs }
    }

    /// Begins a strip at `step`, at which `features` stand.
    pub fn open(&mut self, features: &FeatureCursor, step: usize) {
        for cell in self.examples.drain(..) {
            self.places[self.of_cells[cell as usize] as usize] = UNKNOWN;
        }
        let since = [std::mem::replace(&mut self.played, step + 1), step + 1];
        let changes =
            features.block.tape.cells.during(since[0].min(since[1])..since[0].max(since[1]));
        changes.iter().for_each(|change| self.of_cells[change.owner as usize] = UNKNOWN);
    }

    /// Takes a cell that stands still during the strip, unless it is background.
    #[inline]
    pub fn insert(&mut self, features: &FeatureCursor, cell: u32) -> bool {
        if self.of_cells[cell as usize] == UNKNOWN {
            self.of_cells[cell as usize] = self.number(features, cell);
        }
        let Some(place) = self.places.get_mut(self.of_cells[cell as usize] as usize) else {
            return false;
        };
        if *place == UNKNOWN {
            *place = self.examples.len() as u32;
            self.examples.push(cell);
        }
        true
    }

    fn number(&mut self, features: &FeatureCursor, cell: u32) -> u32 {
        if !features.is_cell(cell) {
            return BACKGROUND;
        }
        self.key.clear();
        self.key.extend(features.of_cell(cell).iter().map(|value| value.to_bits()));
        self.key.extend(features.block.cell_kinds().get(cell as usize).map(|&it| u64::from(it)));
        self.numbers.get(&*self.key).copied().unwrap_or_else(|| {
            self.numbers.insert(self.key.as_slice().into(), self.places.len() as u32);
            self.places.push(UNKNOWN);
            self.places.len() as u32 - 1
        })
    }

    /// Computes the terms of the strip's classes.
    pub fn compute(&mut self, features: &mut FeatureCursor, terms: &mut [LaneTerm], isa: Isa) {
        let block = features.block.clone();
        let [own, background] = self
            .logs
            .each_mut()
            .map(|it| lanes::zeros(it, self.examples.len()).chunks_mut(BATCH / LANES));
        for (cells, own, background) in
            itertools::izip!(self.examples.chunks(BATCH / LANES), own, background)
        {
            let machine = features.features_in_lanes(Role::Cell, cells);
            with_simd!(isa, |simd| add_cell_terms(
                simd,
                &block,
                (terms, machine),
                [own, background]
            ));
        }
    }

    /// Those of one of the strip's cells: its own, and those that it has in the background.
    #[inline(always)]
    pub fn of(&self, cell: u32) -> [Lanes; 2] {
        let place = self.places[self.of_cells[cell as usize] as usize] as usize;
        [view(&self.logs[0])[place], view(&self.logs[1])[place]]
    }
}
