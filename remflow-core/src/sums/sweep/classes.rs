//! Sums over cells that share their raw values, and so their features.
//!
//! Such a class takes one `exp` and one outer product. Its cells add only their actors' terms.

use std::ops::Range;

use pulp::Simd;
use rustc_hash::FxHashMap;

use super::SAFE_EXPONENT;
use super::features::{ActorTable, Features, OWNERS, StripRaw};
use super::lanes::{self, Lanes, ZERO, view, view_mut};
use super::rows::RowSums;
use crate::data::Dyad;
use crate::design::{Changes, RowBlock};
use crate::math::{Buffer, Isa, LANES, packed, with_simd};

/// There is at most one class for this many cells.
const CELLS_PER_CLASS: usize = 4;

/// A receiver is requested from memory this many cells before it is needed.
const LOOK_AHEAD: usize = 6;

const NONE: u32 = u32::MAX;

/// Numbers each vector of raw values, and remembers a cell's number until the cell is written to.
#[derive(Default)]
struct Vectors {
    numbers: FxHashMap<Box<[u64]>, u32>,
    of_cells: Vec<u32>,
    key: Vec<u64>,
    /// The number of steps whose writes have been heeded.
    noted: usize,
}

impl Vectors {
    fn open(&mut self, changes: &Changes, strip: Range<usize>) {
        // Each cell may need a vector of its own. A lower limit would start afresh at every strip.
        let is_crowded = 2 * self.numbers.len() > 3 * changes.owners;
        if self.noted == 0 || strip.start < self.noted || is_crowded {
            self.numbers.clear();
            self.of_cells = vec![NONE; changes.owners];
        } else {
            for change in changes.during(self.noted..strip.end) {
                self.of_cells[change.owner as usize] = NONE;
            }
        }
        self.noted = strip.end;
    }

    /// `None` for a cell that changes within the strip.
    #[inline]
    fn of(&mut self, cell: u32, kinds: &[u32], raw: &StripRaw) -> Option<usize> {
        let number = &mut self.of_cells[cell as usize];
        if *number == NONE {
            self.key.clear();
            self.key.extend(raw.cells.still_bits(cell)?);
            self.key.extend(kinds.get(cell as usize).map(|&kind| u64::from(kind)));
            let (bits, next) = (self.key.as_slice(), self.numbers.len() as u32);
            *number = match self.numbers.get(bits) {
                Some(&known) => known,
                None => *self.numbers.entry(bits.into()).or_insert(next),
            };
        }
        Some(*number as usize)
    }
}

#[derive(Default)]
pub(super) struct CellClasses {
    vectors: Vectors,
    /// The class that each vector has in this strip.
    of_vectors: Vec<u32>,
    /// The first cell of each class.
    firsts: Vec<u32>,
    /// The cells that have a class, with its number.
    members: Vec<(Dyad, u32)>,
    /// The cells that change within the strip, or for which no class was left.
    pub other_cells: Vec<u32>,
    pub other_dyads: Vec<Dyad>,
    /// For each class, [`packed`] sums of (1, the actors' features) with the actors' weights.
    sums: Buffer,
    /// The features of one row.
    row: Vec<Lanes>,
}

impl CellClasses {
    /// Classes are numbered by their first cells, so no sum depends on an earlier strip.
    pub fn sort(
        &mut self,
        block: &RowBlock,
        strip: Range<usize>,
        cells: &[u32],
        dyads: &[Dyad],
        raw: &StripRaw,
    ) {
        self.vectors.open(&block.tape.cells, strip);
        let kinds = block.cell_kinds();
        self.of_vectors.clear();
        self.firsts.clear();
        self.members.clear();
        self.other_cells.clear();
        self.other_dyads.clear();
        for (&cell, &dyad) in cells.iter().zip(dyads) {
            match self.class_of(cell, kinds, raw, cells.len() / CELLS_PER_CLASS) {
                Some(class) => self.members.push((dyad, class)),
                None => {
                    self.other_cells.push(cell);
                    self.other_dyads.push(dyad);
                }
            }
        }
    }

    /// Opens a class for the cell if need be, unless there are `most` already.
    #[inline]
    fn class_of(&mut self, cell: u32, kinds: &[u32], raw: &StripRaw, most: usize) -> Option<u32> {
        let vector = self.vectors.of(cell, kinds, raw)?;
        if vector >= self.of_vectors.len() {
            self.of_vectors.resize(vector + 1, NONE);
        }
        let class = &mut self.of_vectors[vector];
        if *class == NONE && self.firsts.len() < most {
            *class = self.firsts.len() as u32;
            self.firsts.push(cell);
        }
        (*class != NONE).then_some(*class)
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
        let of_actors = tables.iter().map(|table| table.features.basis.len()).sum::<usize>();
        let (entries, mut top) = (packed::len(of_actors + 1), ZERO);
        self.row.resize(of_actors, ZERO);
        self.sums.reserve(self.firsts.len() * entries * LANES);
        self.sums[..self.firsts.len() * entries * LANES].fill(0.0);
        with_simd!(isa, |simd| {
            self.add_members(simd, tables, entries);
            let batches = self.firsts.chunks(OWNERS).zip(view(&self.sums).chunks(OWNERS * entries));
            for (cells, sums) in batches {
                let mut dyads = [Dyad::new(0, 0); OWNERS];
                dyads
                    .iter_mut()
                    .zip(cells)
                    .for_each(|(dyad, &it)| *dyad = block.tape.dyads[it as usize]);
                features.run(cells, &dyads, raw);
                for (at, sums) in sums.chunks(entries).take(cells.len()).enumerate() {
                    self.row.clear();
                    for output in 0..features.basis.len() {
                        self.row.push(features.centred(simd, output, at));
                    }
                    let own = [&self.row[..], &self.row[..block.pair_features()]];
                    let mut weights =
                        [features.predictor(simd, own[0]), features.predictor(simd, own[1])];
                    top = lanes::max(simd, top, lanes::max(simd, weights[0], weights[1]));
                    isa.exp(weights.as_flattened_mut());
                    add_class(simd, view_mut(&mut rows.sums), sums, of_actors, weights[0], own[0]);
                    add_class(
                        simd,
                        view_mut(&mut rows.excess),
                        sums,
                        of_actors,
                        weights[1],
                        own[1],
                    );
                }
            }
        });
        top.iter().all(|&top| top < SAFE_EXPONENT)
    }

    #[inline(always)]
    fn add_members(
        &mut self,
        simd: impl Simd,
        [senders, receivers]: &[ActorTable; 2],
        entries: usize,
    ) {
        let all = view_mut(&mut self.sums);
        for (at, &(dyad, class)) in self.members.iter().enumerate() {
            if let Some((later, _)) = self.members.get(at + LOOK_AHEAD) {
                receivers.prefetch(later.receiver);
            }
            let ((a, sender), (b, receiver)) =
                (senders.get(dyad.sender), receivers.get(dyad.receiver));
            let sums = &mut all[class as usize * entries..][..entries];
            let weight = lanes::mul(simd, a, b);
            match (sender, receiver) {
                (&[], &[]) => lanes::add_outer(simd, sums, weight, &[]),
                (&[only], &[]) | (&[], &[only]) => lanes::add_outer(simd, sums, weight, &[only]),
                (&[own], &[other]) => lanes::add_outer(simd, sums, weight, &[own, other]),
                _ => {
                    for (slot, &value) in self.row.iter_mut().zip(sender.iter().chain(receiver)) {
                        *slot = value;
                    }
                    lanes::add_outer(simd, sums, weight, &self.row);
                }
            }
        }
    }
}

/// `sums` are those of its actors' features, and `own` are the features that give it `weight`.
#[inline(always)]
fn add_class(
    simd: impl Simd,
    all: &mut [Lanes],
    sums: &[Lanes],
    of_actors: usize,
    weight: Lanes,
    own: &[Lanes],
) {
    for (all, &sum) in all.iter_mut().zip(sums) {
        *all = lanes::mul_add(simd, weight, sum, *all);
    }
    for (index, &feature) in own.iter().enumerate() {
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
