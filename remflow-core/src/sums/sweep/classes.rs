//! Sums over cells that share their raw values, and so their features.
//!
//! Such a class takes one `exp` and one outer product. Its cells add only their actors' terms.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use pulp::Simd;
use rustc_hash::FxHashMap;

use super::SAFE_EXPONENT;
use super::features::{ActorTable, Features, OWNERS, StripRaw};
use super::lanes::{self, Lanes, ZERO, view_mut};
use super::members::Members;
use super::rows::RowSums;
use crate::data::Dyad;
use crate::design::{DirtySet, Role, RowBlock};
use crate::math::{Isa, Order, packed, prefetch, with_simd};

/// A smaller class is quicker to sum cell by cell.
const FEWEST_MEMBERS: usize = 4;
/// Memory is asked for this many cells ahead.
const CELLS_AHEAD: usize = 8;
const NONE: u32 = u32::MAX;

#[derive(Default)]
struct CellClass {
    /// The bits of its raw values, and then its kind.
    key: Box<[u64]>,
    cells: Vec<u32>,
    dyads: Vec<Dyad>,
}

/// The live cells that stand still during a strip, by class.
pub(super) struct CellClasses {
    numbers: FxHashMap<Box<[u64]>, u32>,
    classes: Vec<CellClass>,
    /// The numbers of the empty classes.
    free: Vec<u32>,
    /// The class of each cell, and its place there.
    places: Vec<[u32; 2]>,
    /// The strip that all this is for. The order of the members depends on the strips before it.
    pub strip: Option<Range<usize>>,
    written: DirtySet,
    /// The classes that are large enough.
    is_kept: FixedBitSet,
    /// The cells that change within the strip, or whose class is too small.
    is_other: FixedBitSet,
    pub other_cells: Vec<u32>,
    pub other_dyads: Vec<Dyad>,
    actors: Members,
    /// The features of one class.
    row: Vec<Lanes>,
}

impl CellClasses {
    pub fn new(block: &RowBlock, order: Order) -> Self {
        let (numbers, classes, free, is_kept, other_cells, other_dyads, row) = Default::default();
        let (places, written) =
            (vec![[NONE; 2]; block.tape.dyads.len()], DirtySet::new(block.tape.dyads.len()));
        Self {
            numbers,
            classes,
            free,
            places,
            strip: None,
            written,
            is_kept,
            is_other: FixedBitSet::with_capacity(block.tape.dyads.len()),
            other_cells,
            other_dyads,
            actors: Members::new(order),
            row,
        }
    }

    /// Moves on to `strip`, whose values `raw` has.
    pub fn sort(&mut self, block: &RowBlock, strip: Range<usize>, raw: &StripRaw) {
        match self.strip.replace(strip.clone()).filter(|latest| latest.end <= strip.start) {
            Some(latest) => {
                let changes = block.tape.cells.during(latest.start + 1..strip.end);
                changes.iter().for_each(|change| self.written.insert(change.owner));
            }
            None => {
                (self.numbers, self.classes, self.free, self.is_kept) = Default::default();
                self.places.fill([NONE; 2]);
                (0..self.places.len() as u32).for_each(|cell| self.written.insert(cell));
            }
        }
        let (kinds, mut key) = (block.cell_kinds(), Vec::new());
        for at in 0..self.written.owners().len() {
            let cell = self.written.owners()[at];
            if let Some(&later) = self.written.owners().get(at + CELLS_AHEAD) {
                self.prefetch(block, later, raw);
            }
            self.remove(cell);
            match raw.cells.still_bits(cell) {
                None => self.is_other.insert(cell as usize),
                Some(bits) if raw.cells.is_live(cell as usize) => {
                    bits.clone_into(&mut key);
                    key.extend(kinds.get(cell as usize).map(|&kind| u64::from(kind)));
                    self.insert(cell, block.tape.dyads[cell as usize], &key);
                }
                Some(_) => {}
            }
        }
        self.written.clear();
        self.other_cells.clear();
        self.other_cells.extend(self.is_other.ones().map(|cell| cell as u32));
        self.other_dyads.clear();
        self.other_dyads
            .extend(self.other_cells.iter().map(|&cell| block.tape.dyads[cell as usize]));
    }

    fn prefetch(&self, block: &RowBlock, cell: u32, raw: &StripRaw) {
        raw.cells.prefetch(cell);
        prefetch(&self.places, cell as usize);
        prefetch(block.cell_kinds(), cell as usize);
        prefetch(&block.tape.dyads, cell as usize);
    }

    fn insert(&mut self, cell: u32, dyad: Dyad, key: &[u64]) {
        let number = self.numbers.get(key).copied().unwrap_or_else(|| {
            let number = self.free.pop().unwrap_or(self.classes.len() as u32);
            self.classes
                .resize_with(self.classes.len().max(number as usize + 1), CellClass::default);
            self.classes[number as usize].key = key.into();
            self.numbers.insert(key.into(), number);
            number
        });
        let class = &mut self.classes[number as usize];
        self.places[cell as usize] = [number, class.cells.len() as u32];
        class.cells.push(cell);
        class.dyads.push(dyad);
        self.is_other.set(cell as usize, class.cells.len() < FEWEST_MEMBERS);
        if class.cells.len() == FEWEST_MEMBERS {
            self.is_kept.grow_and_insert(number as usize);
            class.cells.iter().for_each(|&it| self.is_other.remove(it as usize));
        }
    }

    fn remove(&mut self, cell: u32) {
        self.is_other.remove(cell as usize);
        let [number, place] = self.places[cell as usize];
        let Some(class) = self.classes.get_mut(number as usize) else { return };
        self.places[class.cells[class.cells.len() - 1] as usize][1] = place;
        self.places[cell as usize][0] = NONE;
        class.cells.swap_remove(place as usize);
        class.dyads.swap_remove(place as usize);
        if class.cells.len() + 1 == FEWEST_MEMBERS {
            self.is_kept.remove(number as usize);
            class.cells.iter().for_each(|&it| self.is_other.insert(it as usize));
        }
        if class.cells.is_empty() {
            self.numbers.remove(&class.key);
            self.free.push(number);
        }
    }

    /// Adds all members to `rows`, without a shift. False if a class's own exponent is too large.
    pub fn add(
        &mut self,
        block: &RowBlock,
        features: &mut Features,
        tables: &[ActorTable; 2],
        raw: &StripRaw,
        rows: &mut RowSums,
        isa: Isa,
    ) -> bool {
        let (of_actors, mut top) = (block.features(Role::Cell).start, ZERO);
        self.actors.open(tables, block.actors());
        let kept = Vec::from_iter(self.is_kept.ones().map(|number| &self.classes[number]));
        let (cells, dyads): (Vec<_>, Vec<_>) =
            kept.iter().map(|it| (it.cells[0], it.dyads[0])).unzip();
        with_simd!(isa, |simd| {
            for first in (0..kept.len()).step_by(OWNERS) {
                let batch = first..kept.len().min(first + OWNERS);
                cells[batch.end..].iter().take(OWNERS).for_each(|&next| raw.cells.prefetch(next));
                features.run(&cells[batch.clone()], &dyads[batch.clone()], raw);
                for (at, class) in kept[batch].iter().enumerate() {
                    kept.get(first + at + 1).inspect(|next| prefetch(&next.dyads, 0));
                    let sums = self.actors.sum(simd, &class.dyads, tables, isa);
                    self.row.clear();
                    for output in 0..features.basis.len() {
                        self.row.push(features.centred(simd, output, at));
                    }
                    let own = [&self.row[..], &self.row[..block.pair_features()]];
                    let mut weights =
                        [features.predictor(simd, own[0]), features.predictor(simd, own[1])];
                    top = lanes::max(simd, top, lanes::max(simd, weights[0], weights[1]));
                    isa.exp(weights.as_flattened_mut());
                    let (order, sums) = (rows.order, (sums, of_actors));
                    add_class(simd, order, view_mut(&mut rows.sums), sums, weights[0], own[0]);
                    add_class(simd, order, view_mut(&mut rows.excess), sums, weights[1], own[1]);
                }
            }
        });
        top.iter().all(|&top| top < SAFE_EXPONENT)
    }
}

/// `sums` are those of its actors' features, and `own` are the features that give it `weight`.
#[inline(always)]
fn add_class(
    simd: impl Simd,
    order: Order,
    all: &mut [Lanes],
    (sums, of_actors): (&[Lanes], usize),
    weight: Lanes,
    own: &[Lanes],
) {
    for (all, &sum) in all.iter_mut().zip(sums) {
        *all = lanes::mul_add(simd, weight, sum, *all);
    }
    if order < Order::Information {
        let total = lanes::mul(simd, weight, sums[0]);
        for (entry, &feature) in all[1 + of_actors..].iter_mut().zip(own) {
            *entry = lanes::mul_add(simd, total, feature, *entry);
        }
        return;
    }
    for (index, &feature) in own.iter().enumerate() {
        if lanes::is_zero(&feature) {
            continue;
        }
        let row = &mut all[packed::len(1 + of_actors + index)..packed::len(2 + of_actors + index)];
        let (with_actors, with_own) = row.split_at_mut(1 + of_actors);
        let weighted = lanes::mul(simd, weight, feature);
        for (other, entry) in with_actors.iter_mut().enumerate() {
            *entry = lanes::mul_add(simd, weighted, sums[packed::len(other)], *entry);
        }
        let total = lanes::mul(simd, weighted, sums[0]);
        for (entry, &other) in with_own.iter_mut().zip(own) {
            *entry = lanes::mul_add(simd, total, other, *entry);
        }
    }
}
