//! Running counts for blocks whose features are listed by class.
//!
//! The rows above a bound are the pairs of actors above it, less those that are cells, plus the
//! cells above it. A changed actor moves its cells between [`Bins`].

use std::ops::Range;

use super::bins::{BinTotals, Bins};
use super::class_tables::{ClassTables, Part};
use super::hubs::{HeldCells, Parts};
use super::top_cells::TopCells;
use super::{Counts, StillBlock};
use crate::data::{Dyad, Side};
use crate::design::{ABSENT, BACKGROUND, ClassChange, NOT_AT_RISK, Role};
use crate::math::{prefetch, prefetch_whole};
use crate::sums::background::keeps_digits;
use crate::sums::rates::ranking::RowTotal;

/// With more pairs of classes, a rank does not go through them all. A changed actor moves its pairs
/// between the bins too.
const FEW_PAIRS_OF_CLASSES: usize = 64;

/// Memory is asked for this many changes ahead.
const CELLS_AHEAD: usize = 8;

/// The part of a cell that is background. Its weight tells it from one that is not at risk.
const NO_PART: Part = (ABSENT, -1.0);

/// The value and the mass of a row with these parts of its two actors and of its cell or pair.
#[inline(always)]
fn joined(one: Part, other: Part, own: Part) -> Part {
    (one.0 + other.0 + own.0, one.1 * other.1 * own.1)
}

#[derive(Clone, Copy)]
struct Cell {
    dyad: Dyad,
    part: Part,
}

impl Cell {
    #[inline(always)]
    fn is_live(&self) -> bool {
        self.part.1 >= 0.0
    }

    /// Its log rate, if the senders and the receivers have these parts.
    #[inline(always)]
    fn value(&self, [senders, receivers]: &[Vec<Part>; 2]) -> f64 {
        let Dyad { sender, receiver } = self.dyad;
        joined(senders[sender as usize], receivers[receiver as usize], self.part).0
    }
}

/// The live cells; and what the pairs have for those and for the diagonal.
struct CellTotals {
    live: BinTotals,
    excess: BinTotals,
    has_background: bool,
}

impl CellTotals {
    /// Moves so many `cells` of an actor whose part makes this `change`. Returns their value before and after.
    #[inline(always)]
    fn follow(&mut self, bins: &Bins, change: [Part; 2], parts: Parts, cells: f64) -> [f64; 2] {
        let [partner, own, pair] = parts;
        let [before, after] = [joined(change[0], partner, own), joined(change[1], partner, own)];
        self.live.add(bins.of(before.0), before.1, -cells);
        self.live.add(bins.of(after.0), after.1, cells);
        if self.has_background {
            let [before, after] =
                [joined(change[0], partner, pair), joined(change[1], partner, pair)];
            self.excess.add(bins.of(before.0), before.1, -cells);
            self.excess.add(bins.of(after.0), after.1, cells);
        }
        [before.0, after.0]
    }
}

pub(super) struct ClassCounts<'a> {
    of: &'a StillBlock,
    tables: &'a ClassTables,
    /// The number of steps played so far.
    played: usize,
    /// The part of each sender and of each receiver.
    actors: [Vec<Part>; 2],
    cells: Vec<Cell>,
    /// For each side and class of actors, its distinct parts in rising order, with their actors.
    sorted: [Vec<Vec<(Part, f64)>>; 2],
    bins: Bins,
    totals: CellTotals,
    /// For each large hub.
    held: Vec<HeldCells>,
    /// All pairs of actors, if there are many classes.
    pairs: Option<BinTotals>,
    top: TopCells,
    /// Room for the cells of one actor, each with its number.
    visited: Vec<(u32, Cell)>,
}

impl Counts for ClassCounts<'_> {
    /// `None` also if the likeliest row is no cell.
    fn open(&mut self, step: usize, log_total: f64, tolerance: f64) -> Option<(f64, Dyad)> {
        match std::mem::replace(&mut self.played, step + 1) {
            0 => self.begin(step),
            played => self.play(played..step + 1),
        }
        let totals =
            [&mut self.totals.live, &mut self.totals.excess].into_iter().chain(&mut self.pairs);
        totals.for_each(BinTotals::sum_groups);
        let value_of = |cell: u32| self.cells[cell as usize].value(&self.actors);
        let (bound, cells) = self.top.search(value_of, tolerance)?;
        let dyads = cells.map(|cell| self.cells[cell as usize].dyad);
        let first =
            dyads.map(|it| if self.of.block.is_mirrored { it.sorted() } else { it }).min()?;
        let (below, excess) = (self.bins.floor(bound.next_down()), |bound| {
            self.totals.excess.above(self.bins.of(bound))
        });
        let is_of_cells = self.pairs_above(below).rows == excess(below).rows;
        let is_sound = keeps_digits((log_total - self.shift()).exp(), excess(NOT_AT_RISK).mass);
        (is_of_cells && is_sound).then_some((bound + tolerance, first))
    }

    fn above(&self, bound: f64) -> RowTotal {
        let (pairs, bin) = (self.pairs_above(bound), self.bins.of(bound));
        let (excess, live) = (self.totals.excess.above(bin), self.totals.live.above(bin));
        RowTotal {
            rows: pairs.rows - excess.rows + live.rows,
            mass: pairs.mass - excess.mass + live.mass,
        }
    }

    fn shift(&self) -> f64 {
        self.tables.range.end
    }
}

impl<'a> ClassCounts<'a> {
    /// Rows are going to be compared with these `bounds`.
    pub fn new(of: &'a StillBlock, tables: &'a ClassTables, bounds: Vec<f64>) -> Self {
        let (block, classes) = (&of.block, [tables.pairs.len(), tables.pairs[0].len()]);
        let (bins, blank) = (Bins::new(bounds, &tables.range), |dyad| Cell { dyad, part: NO_PART });
        Self {
            of,
            tables,
            played: 0,
            actors: [(); 2].map(|()| vec![NO_PART; block.actors()]),
            cells: block.tape.dyads.iter().copied().map(blank).collect(),
            sorted: classes.map(|count| vec![Vec::new(); count]),
            totals: CellTotals {
                live: BinTotals::new(&bins),
                excess: BinTotals::new(&bins),
                has_background: block.has_background,
            },
            held: vec![HeldCells::default(); tables.hubs.visited.len()],
            pairs: (classes[0] * classes[1] > FEW_PAIRS_OF_CLASSES).then(|| BinTotals::new(&bins)),
            bins,
            top: TopCells::new(block.tape.dyads.len()),
            visited: vec![(0, blank(Dyad::new(0, 0))); block.actors()],
        }
    }

    fn pairs_above(&self, bound: f64) -> RowTotal {
        if let Some(pairs) = &self.pairs {
            return pairs.above(self.bins.of(bound));
        }
        let mut total = RowTotal::default();
        for (senders, pairs) in self.sorted[0].iter().zip(&self.tables.pairs) {
            for (receivers, pair) in self.sorted[1].iter().zip(pairs) {
                let is_above =
                    |own: Part, other: &(Part, f64)| joined(own, other.0, *pair).0 > bound;
                let (mut left, mut reached) = (&receivers[..], RowTotal::default());
                for &(own, count) in senders {
                    while let Some((&(other, count), rest)) =
                        left.split_last().filter(|it| is_above(own, it.0))
                    {
                        (left, reached) = (
                            rest,
                            RowTotal {
                                rows: reached.rows + count,
                                mass: reached.mass + count * other.1,
                            },
                        );
                    }
                    total.rows += count * reached.rows;
                    total.mass += count * own.1 * pair.1 * reached.mass;
                }
            }
        }
        total
    }

    fn part(&self, role: Role, class: u32) -> Part {
        self.tables.parts[role as usize].get(class as usize).copied().unwrap_or(NO_PART)
    }

    fn changes(&self, role: Role, steps: Range<usize>) -> &'a [ClassChange] {
        let log = &self.tables.changes.0[role as usize];
        &log.all[log.during(steps)]
    }

    /// Counts all that is there at `step`.
    fn begin(&mut self, step: usize) {
        let (actors, pairs) = (self.of.block.actors(), self.pairs.take());
        let [senders, receivers, cells] = Role::ALL.map(|role| {
            let mut classes =
                vec![BACKGROUND; if role == Role::Cell { self.cells.len() } else { actors }];
            self.changes(role, 0..step + 1)
                .iter()
                .for_each(|it| classes[it.owner as usize] = it.class);
            classes
        });
        for (side, classes) in Side::BOTH.into_iter().zip([senders, receivers]) {
            for (actor, class) in (0..).zip(classes) {
                self.actors[side as usize][actor as usize] = self.part(side.into(), class);
                self.count_actor(side, actor, 1.0);
            }
        }
        // Actors who are alike enter the bins together.
        self.pairs = pairs;
        for (class, parts) in self.sorted[0].clone().into_iter().enumerate() {
            parts.into_iter().for_each(|(part, count)| self.bin_pairs(0, class, part, count));
        }
        (0..actors as u32).for_each(|actor| self.count_excess(Dyad::new(actor, actor), 1.0));
        for (cell, class) in (0..).zip(cells) {
            self.set_cell(cell, self.part(Role::Cell, class));
        }
    }

    fn play(&mut self, steps: Range<usize>) {
        let changes = self.changes(Role::Cell, steps.clone());
        for (at, change) in changes.iter().enumerate() {
            if let Some(later) = changes.get(at + CELLS_AHEAD) {
                prefetch_whole(&self.cells, later.owner as usize);
                prefetch(&self.tables.parts[2], later.class as usize);
            }
            self.set_cell(change.owner, self.part(Role::Cell, change.class));
        }
        for side in Side::BOTH {
            for change in self.changes(side.into(), steps.clone()) {
                self.set_actor(side, change.owner, self.part(side.into(), change.class));
            }
        }
    }

    #[inline]
    fn set_cell(&mut self, cell: u32, part: Part) {
        let old = self.cells[cell as usize];
        let new = Cell { part, ..old };
        let [one, other] = self.parts_of_actors(old.dyad);
        for (own, sign) in [(old, -1.0), (new, 1.0)].into_iter().filter(|it| it.0.is_live()) {
            let (value, mass) = joined(one, other, own.part);
            self.totals.live.add(self.bins.of(value), mass, sign);
            if let Some((side, hub)) = self.tables.hubs.holder(&self.of.block, own.dyad) {
                let partner = if side == Side::Sender { other } else { one };
                self.held[hub].count([partner, own.part, self.tables.of_pair(own.dyad)], sign);
            }
        }
        if old.is_live() != new.is_live() {
            self.count_excess(old.dyad, if new.is_live() { 1.0 } else { -1.0 });
        }
        self.top.note(cell, new.value(&self.actors));
        self.cells[cell as usize] = new;
    }

    fn set_actor(&mut self, side: Side, actor: u32, new: Part) {
        let old = self.actors[side as usize][actor as usize];
        if old == new {
            return;
        }
        for (part, sign) in [(old, -1.0), (new, 1.0)] {
            self.actors[side as usize][actor as usize] = part;
            self.count_actor(side, actor, sign);
            self.count_excess(Dyad::new(actor, actor), sign);
        }
        let (block, tables) = (&self.of.block, self.tables);
        let Some(hub) = tables.hubs.number(side, actor) else {
            return self.visit(side, block.tape.cells_of(side, actor), [old, new]);
        };
        self.visit(side, tables.hubs.visited[hub].iter().copied(), [old, new]);
        let mut reaches_top = false;
        for &(parts, cells) in self.held[hub].iter() {
            let [before, after] = self.totals.follow(&self.bins, [old, new], parts, cells);
            reaches_top |= self.top.is_entered(before, after);
        }
        for cell in block.tape.cells_of(side, actor).take_while(|_| reaches_top) {
            self.top.note(cell, self.cells[cell as usize].value(&self.actors));
        }
    }

    /// Moves some `cells` of an actor whose part makes this `change`.
    fn visit(&mut self, side: Side, cells: impl Iterator<Item = u32>, change: [Part; 2]) {
        // The cells are read first, so that their cache misses overlap.
        let mut count = 0;
        cells.for_each(|cell| {
            let own = self.cells[cell as usize];
            self.visited[count] = (cell, own);
            count += usize::from(own.is_live());
        });
        let Self { bins, totals, top, tables, held, .. } = self;
        let partners = &self.actors[side.other() as usize];
        for &(cell, Cell { dyad, part }) in &self.visited[..count] {
            let parts = [partners[side.other().actor(dyad) as usize], part, tables.of_pair(dyad)];
            top.note(cell, totals.follow(bins, change, parts, 1.0)[1]);
        }
        if held.is_empty() {
            return;
        }
        for &(_, Cell { dyad, part }) in &self.visited[..count] {
            if let Some((_, hub)) = tables.hubs.holder(&self.of.block, dyad) {
                held[hub].count([change[0], part, tables.of_pair(dyad)], -1.0);
                held[hub].count([change[1], part, tables.of_pair(dyad)], 1.0);
            }
        }
    }

    #[inline]
    fn parts_of_actors(&self, dyad: Dyad) -> [Part; 2] {
        [self.actors[0][dyad.sender as usize], self.actors[1][dyad.receiver as usize]]
    }

    /// Counts what the pairs have for a dyad that is no background in or out.
    #[inline]
    fn count_excess(&mut self, dyad: Dyad, sign: f64) {
        if self.of.block.has_background {
            let [one, other] = self.parts_of_actors(dyad);
            let (value, mass) = joined(one, other, self.tables.of_pair(dyad));
            self.totals.excess.add(self.bins.of(value), mass, sign);
        }
    }

    /// Counts an actor in or out of those of its side that have its part.
    fn count_actor(&mut self, side: Side, actor: u32, sign: f64) {
        let (side, actor) = (side as usize, actor as usize);
        let (part, own) = (self.actors[side][actor], self.tables.classes[side][actor]);
        if !(self.of.block.has_background && part.0 > NOT_AT_RISK) {
            return;
        }
        self.bin_pairs(side, own, part, sign);
        let sorted = &mut self.sorted[side][own];
        match sorted.binary_search_by(|it| it.0.0.total_cmp(&part.0)) {
            Ok(at) if sorted[at].1 + sign == 0.0 => _ = sorted.remove(at),
            Ok(at) => sorted[at].1 += sign,
            Err(at) => sorted.insert(at, (part, sign)),
        }
    }

    /// Counts the pairs of so many `actors` of a class and a part in or out of the bins.
    fn bin_pairs(&mut self, side: usize, own: usize, part: Part, actors: f64) {
        let (Some(totals), pairs) = (&mut self.pairs, &self.tables.pairs) else { return };
        for (class, others) in self.sorted[1 - side].iter().enumerate() {
            let pair = if side == 0 { pairs[own][class] } else { pairs[class][own] };
            for &(other, count) in others {
                let (value, mass) = joined(part, other, pair);
                totals.add(self.bins.of(value), mass, actors * count);
            }
        }
    }
}
