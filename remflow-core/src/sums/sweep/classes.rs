//! Sums over cells that share their raw values, and so their features.
//!
//! Such a class takes one `exp` and one outer product. Its cells add only their actors' terms.

use std::ops::Range;

use pulp::Simd;
use rustc_hash::FxHashMap;

use super::SAFE_EXPONENT;
use super::features::{ActorTable, Features, OWNERS, StripRaw};
use super::lanes::{self, Lanes, ZERO, view_mut};
use super::members::Members;
use super::rows::RowSums;
use crate::data::Dyad;
use crate::design::{Changes, Role, RowBlock};
use crate::math::{Isa, packed, with_simd};

/// A smaller class is quicker to sum cell by cell.
const FEWEST_MEMBERS: u32 = 3;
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
    /// For each live cell, twice its class, plus 1 if one of its actors has a rare feature.
    keys: Vec<u32>,
    /// The first cell of each class, and where the members with each key end.
    firsts: Vec<u32>,
    ends: Vec<u32>,
    members: Vec<Dyad>,
    /// The classes that are large enough.
    kept: Vec<u32>,
    /// The cells that change within the strip, or whose class is too small.
    pub other_cells: Vec<u32>,
    pub other_dyads: Vec<Dyad>,
    actors: Members,
    /// The features of one class.
    row: Vec<Lanes>,
}

impl CellClasses {
    /// Classes are numbered by their first cells, so no sum depends on an earlier strip.
    pub fn sort(
        &mut self,
        block: &RowBlock,
        strip: Range<usize>,
        (cells, dyads): (&[u32], &[Dyad]),
        tables: &[ActorTable; 2],
        raw: &StripRaw,
    ) {
        self.vectors.open(&block.tape.cells, strip);
        self.actors.open(tables, block.actors());
        for list in [
            &mut self.of_vectors,
            &mut self.keys,
            &mut self.firsts,
            &mut self.ends,
            &mut self.kept,
            &mut self.other_cells,
        ] {
            list.clear();
        }
        let kinds = block.cell_kinds();
        for (&cell, &dyad) in cells.iter().zip(dyads) {
            let key = self
                .class_of(cell, kinds, raw)
                .map(|class| 2 * class + u32::from(self.actors.has_rare(dyad)));
            key.inspect(|&key| self.ends[key as usize] += 1);
            self.keys.push(key.unwrap_or(NONE));
        }
        let mut start = 0;
        for (class, counts) in (0..).zip(self.ends.as_chunks_mut::<2>().0) {
            if counts[0] + counts[1] < FEWEST_MEMBERS {
                *counts = [NONE; 2];
                continue;
            }
            self.kept.push(class);
            (*counts, start) = ([start, start + counts[0]], start + counts[0] + counts[1]);
        }
        self.members.resize(start as usize, Dyad::new(0, 0));
        self.other_dyads.clear();
        for (&key, &cell, &dyad) in itertools::izip!(&self.keys, cells, dyads) {
            match self.ends.get_mut(key as usize).filter(|end| **end != NONE) {
                Some(end) => self.members[std::mem::replace(end, *end + 1) as usize] = dyad,
                None => {
                    self.other_cells.push(cell);
                    self.other_dyads.push(dyad);
                }
            }
        }
    }

    /// Opens a class for the cell if need be.
    #[inline]
    fn class_of(&mut self, cell: u32, kinds: &[u32], raw: &StripRaw) -> Option<u32> {
        let vector = self.vectors.of(cell, kinds, raw)?;
        if vector >= self.of_vectors.len() {
            self.of_vectors.resize(vector + 1, NONE);
        }
        let class = &mut self.of_vectors[vector];
        if *class == NONE {
            *class = self.firsts.len() as u32;
            self.firsts.push(cell);
            self.ends.extend([0, 0]);
        }
        Some(*class)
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
        let (of_actors, mut top, mut start) = (block.features(Role::Cell).start, ZERO, 0);
        with_simd!(isa, |simd| {
            for classes in self.kept.chunks(OWNERS) {
                let (mut cells, mut dyads) = ([0; OWNERS], [Dyad::new(0, 0); OWNERS]);
                for (at, &class) in classes.iter().enumerate() {
                    cells[at] = self.firsts[class as usize];
                    dyads[at] = block.tape.dyads[cells[at] as usize];
                }
                features.run(&cells[..classes.len()], &dyads, raw);
                for (at, &class) in classes.iter().enumerate() {
                    let [middle, end] =
                        [0, 1].map(|key| self.ends[2 * class as usize + key] as usize);
                    let sums =
                        self.actors.sum(simd, &self.members, [start, middle, end], tables, isa);
                    start = end;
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
