//! The total rate of a block and the margins of its actors, under changes of one factor at a time.
//!
//! A row's rate is the product of its sender's factor, its receiver's, and one for their two classes
//! plus one for its cell. A margin is a sum by parts: each change adds what it takes off a rate, times
//! the time so far. The busier end of a cell keeps the integral of its own factor, so the cell is
//! visited only when its quieter end changes.

use super::DIRECTIONS;
use super::dual::Dual;
use crate::data::{Dyad, Side};
use crate::math::{prefetch, prefetch_whole};

/// Of a longer list, only this many cells are asked for ahead.
const MOST_AHEAD: usize = 16;

/// Where a cell is, in the list of its quieter end.
#[derive(Clone, Copy, Default)]
struct Cell {
    side: u32,
    quiet: u32,
    busy: u32,
    place: u32,
}

/// What stays the same in all passes.
pub(super) struct Layout {
    cells: Vec<Cell>,
    /// For each side and actor, where its list begins.
    starts: [Vec<u32>; 2],
    /// For each place, the busier end.
    others: Vec<u32>,
    /// For each side, the class of each actor. Without a background there are none.
    pub classes: [Vec<u32>; 2],
    pub class_counts: [usize; 2],
}

impl Layout {
    /// `changes` says how often each sender and each receiver changes. The lists have the cells in
    /// the `order` in which they first get a factor, so that the rest of a list can be left out.
    pub fn new(
        dyads: &[Dyad],
        order: &[u32],
        changes: &[Vec<u32>; 2],
        classes: [Vec<u32>; 2],
    ) -> Self {
        let mut starts = changes.each_ref().map(|it| vec![0; it.len()]);
        let mut cells = vec![Cell::default(); dyads.len()];
        for &cell in order {
            let dyad = dyads[cell as usize];
            let side = Side::BOTH[usize::from(
                changes[1][dyad.receiver as usize] < changes[0][dyad.sender as usize],
            )];
            let length = &mut starts[side as usize][side.actor(dyad) as usize];
            cells[cell as usize] = Cell {
                side: side as u32,
                quiet: side.actor(dyad),
                busy: side.other().actor(dyad),
                place: *length,
            };
            *length += 1;
        }
        let (mut first, mut others) = (0, vec![0; dyads.len()]);
        starts.iter_mut().flatten().for_each(|start| (*start, first) = (first, first + *start));
        for cell in &mut cells {
            cell.place += starts[cell.side as usize][cell.quiet as usize];
            others[cell.place as usize] = cell.busy;
        }
        let class_counts =
            classes.each_ref().map(|it| it.iter().max().map_or(0, |&last| last as usize + 1));
        Self { cells, starts, others, classes, class_counts }
    }

    pub fn bytes_per_thread(&self) -> f64 {
        let pairs = self.class_counts[0] * self.class_counts[1];
        ((self.cells.len() + 12 * self.starts[0].len() + pairs) * size_of::<Dual<DIRECTIONS>>())
            as f64
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Actor<const N: usize> {
    factor: Dual<N>,
    /// The integral of the factor so far is this, plus the factor times the clock.
    before: Dual<N>,
    /// Over the cells whose busier end it is, their factors times those of their other ends.
    held: Dual<N>,
    margin: Dual<N>,
}

/// What one factor of an actor of a class is multiplied by in the background, and its integral.
#[derive(Clone, Copy, Default)]
struct Class<const N: usize> {
    partners: Dual<N>,
    integral: Dual<N>,
}

pub(super) struct RunningMargins<'a, const N: usize> {
    layout: &'a Layout,
    actors: [Vec<Actor<N>>; 2],
    classes: [Vec<Class<N>>; 2],
    /// Classes of senders by classes of receivers.
    pub pairs: Vec<Dual<N>>,
    /// For each side and actor, the part of its list that has had a factor.
    lists: [Vec<[u32; 2]>; 2],
    /// That of the cell in each place.
    factors: Vec<Dual<N>>,
    /// The sum over the steps so far of what turns a rate into expected events.
    clock: Dual<N>,
    background: Dual<N>,
    of_cells: Dual<N>,
    /// The largest that either of those two has been, by which their rounding error goes.
    pub peak: f64,
}

impl<'a, const N: usize> RunningMargins<'a, N> {
    pub fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            actors: layout.starts.each_ref().map(|it| vec![Actor::default(); it.len()]),
            classes: layout.class_counts.map(|count| vec![Class::default(); count]),
            pairs: vec![Dual::ZERO; layout.class_counts[0] * layout.class_counts[1]],
            lists: layout.starts.each_ref().map(|own| own.iter().map(|&it| [it; 2]).collect()),
            factors: vec![Dual::ZERO; layout.cells.len()],
            clock: Dual::ZERO,
            background: Dual::ZERO,
            of_cells: Dual::ZERO,
            peak: 0.0,
        }
    }

    #[inline(always)]
    pub fn total(&self) -> Dual<N> {
        self.background + self.of_cells
    }

    pub fn clock(&self) -> f64 {
        self.clock.value
    }

    /// Those of the actors on a side, as of the latest [`clear`](Self::clear).
    pub fn margins(&self, side: Side) -> impl Iterator<Item = Dual<N>> {
        self.actors[side as usize].iter().map(|it| it.margin)
    }

    #[inline(always)]
    fn note_peak(&mut self) {
        self.peak = self.peak.max(self.background.value).max(self.of_cells.value.abs());
    }

    #[inline(always)]
    pub fn set_cell(&mut self, cell: usize, factor: Dual<N>) {
        let Cell { side, quiet, busy, place } = self.layout.cells[cell];
        let end = &mut self.lists[side as usize][quiet as usize][1];
        *end = (place + 1).max(*end);
        let old = std::mem::replace(&mut self.factors[place as usize], factor);
        let (own, others) = both(&mut self.actors, Side::BOTH[side as usize]);
        let own = &mut own[quiet as usize];
        let (rate, margin) = others[busy as usize].take((factor - old) * own.factor, self.clock);
        self.of_cells += rate;
        own.margin -= margin;
        self.note_peak();
    }

    #[inline(always)]
    pub fn set_actor(&mut self, side: Side, actor: usize, factor: Dual<N>) {
        let (layout, clock, (own, others)) =
            (self.layout, self.clock, both(&mut self.actors, side));
        let own = &mut own[actor];
        let change = factor - std::mem::replace(&mut own.factor, factor);
        own.before -= change * clock;
        let (mut rates, mut margins) = (change * own.held, Dual::ZERO);
        let [start, end] = self.lists[side as usize][actor].map(|it| it as usize);
        for (&other, &cell) in layout.others[start..end].iter().zip(&self.factors[start..end]) {
            let (rate, margin) = others[other as usize].take(change * cell, clock);
            (rates, margins) = (rates + rate, margins + margin);
        }
        if let Some(class) = layout.classes[side as usize].get(actor).map(|&it| it as usize) {
            let (classes, partners) = both(&mut self.classes, side);
            self.background += change * classes[class].partners;
            margins += change * classes[class].integral;
            let width = layout.class_counts[1];
            let (first, stride) =
                if side == Side::Sender { (class * width, 1) } else { (class, width) };
            for (at, other) in partners.iter_mut().enumerate() {
                other.partners += change * self.pairs[first + at * stride];
            }
        }
        own.margin -= margins;
        self.of_cells += rates;
        self.note_peak();
    }

    /// Asks for the memory of cells that are about to change: one that is far off, and a nearer one.
    #[inline(always)]
    pub fn prefetch_cells(&self, [far, near]: [usize; 2]) {
        prefetch(&self.layout.cells, far);
        let Cell { side, quiet, busy, place } = self.layout.cells[near];
        prefetch(&self.lists[side as usize], quiet as usize);
        prefetch_whole(&self.factors, place as usize);
        prefetch_whole(&self.actors[side as usize], quiet as usize);
        prefetch_whole(&self.actors[1 - side as usize], busy as usize);
    }

    /// The same for actors, in three stages.
    #[inline(always)]
    pub fn prefetch_actors(&self, side: Side, [far, middle, near]: [usize; 3]) {
        let lists = &self.lists[side as usize];
        prefetch(lists, far);
        prefetch(&self.layout.classes[side as usize], far);
        prefetch(&self.layout.others, lists[middle][0] as usize);
        prefetch_whole(&self.actors[side as usize], middle);
        for place in (lists[near][0] as usize..lists[near][1] as usize).take(MOST_AHEAD) {
            prefetch_whole(&self.factors, place);
            prefetch_whole(&self.actors[1 - side as usize], self.layout.others[place] as usize);
        }
    }

    /// Lets a step pass, in which a row expects its rate times `weight`.
    #[inline(always)]
    pub fn pass(&mut self, weight: Dual<N>) {
        self.clock += weight;
        for classes in &mut self.classes {
            classes.iter_mut().for_each(|class| class.integral += weight * class.partners);
        }
    }

    /// Sets all factors to 0, which completes the margins, and forgets all rounding error.
    #[inline(always)]
    pub fn clear(&mut self) {
        for side in Side::BOTH {
            let count = self.actors[0].len();
            for actor in 0..count {
                self.prefetch_actors(side, [3, 2, 1].map(|ahead| (actor + ahead).min(count - 1)));
                self.set_actor(side, actor, Dual::ZERO);
            }
        }
        self.actors
            .iter_mut()
            .flatten()
            .for_each(|it| *it = Actor { margin: it.margin, ..Actor::default() });
        self.classes.iter_mut().for_each(|it| it.fill(Class::default()));
        for [start, end] in self.lists.iter_mut().flatten() {
            self.factors[*start as usize..std::mem::replace(end, *start) as usize].fill(Dual::ZERO);
        }
        (self.clock, self.background, self.of_cells, self.peak) = Default::default();
    }
}

impl<const N: usize> Actor<N> {
    /// Adds `change` to what it holds. Returns what that does to the rate, and would have done to
    /// the margins so far.
    #[inline(always)]
    fn take(&mut self, change: Dual<N>, clock: Dual<N>) -> (Dual<N>, Dual<N>) {
        let margin = change * (self.factor * clock + self.before);
        self.held += change;
        self.margin -= margin;
        (change * self.factor, margin)
    }
}

/// That of a side, and then that of the other.
#[inline(always)]
fn both<T>([senders, receivers]: &mut [Vec<T>; 2], side: Side) -> (&mut [T], &mut [T]) {
    if side == Side::Sender { (senders, receivers) } else { (receivers, senders) }
}
