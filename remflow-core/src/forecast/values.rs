//! The raw values of all actors and cells at the present moment.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::data::{Dyad, Side};
use crate::design::{Leaf, Leaves, Machine, NO_CELL, Program, RawValues};

/// More new cells than this are cheaper to sort in than to insert one by one.
const MOST_INSERTIONS: usize = 16;

/// Where the values of a [`Leaf`] are kept.
#[derive(Debug, Clone, Copy)]
pub(super) enum LeafSlot {
    Actors(usize),
    Cells(usize),
}

/// What has changed since it was last cleared.
#[derive(Default)]
pub(super) struct Changed {
    /// Each with its leaf.
    pub actors: Vec<(u32, usize)>,
    pub cells: Vec<u32>,
    pub series: Vec<Arc<[f64]>>,
}

impl Changed {
    /// Whether `program` reads a series that has changed.
    pub fn moves(&self, program: &Program) -> bool {
        self.series.iter().any(|series| program.reads(series))
    }

    pub fn clear(&mut self) {
        self.actors.clear();
        self.cells.clear();
        self.series.clear();
    }
}

pub(super) struct LiveValues {
    leaves: Leaves,
    of_actors: Vec<f64>,
    of_cells: Vec<f64>,
    series: Vec<(Arc<[f64]>, f64)>,
    cells: FxHashMap<Dyad, u32>,
    /// The first cells pair each actor with itself.
    pub dyads: Vec<Dyad>,
    /// For each side and actor, its partners and their cells.
    lists: [Vec<Vec<(u32, u32)>>; 2],
    /// The cells by their dyads. New ones join when it is next read.
    sorted: Vec<(Dyad, u32)>,
    pub changed: Changed,
}

impl LiveValues {
    /// A track that has changes of its own holds their first step for good.
    pub fn new(leaves: Leaves, actors: usize) -> Self {
        let (of_cells, series, cells, dyads, sorted, changed) = Default::default();
        let (of_actors, lists) =
            (vec![0.0; actors * leaves.actors.len()], [(); 2].map(|()| vec![Vec::new(); actors]));
        let mut values = Self {
            leaves: leaves.clone(),
            of_actors,
            of_cells,
            series,
            cells,
            dyads,
            lists,
            sorted,
            changed,
        };
        for actor in 0..actors as u32 {
            values.add(Dyad::new(actor, actor));
        }
        for (leaf, track) in leaves.actors.iter().enumerate().filter(|(_, track)| track.len() > 0) {
            track.first_changes().for_each(|(key, value)| {
                values.set(LeafSlot::Actors(leaf), Dyad::new(key, key), value)
            });
        }
        for (leaf, own) in leaves.cells.iter().enumerate().filter(|(_, own)| own.track.len() > 0) {
            own.track.first_changes().for_each(|(key, value)| {
                values.set(LeafSlot::Cells(leaf), own.dyads[key as usize], value)
            });
        }
        values
    }

    pub fn actors(&self) -> usize {
        self.lists[0].len()
    }

    /// `None` if no expression reads it.
    pub fn slot(&self, leaf: &Leaf) -> Option<LeafSlot> {
        match leaf {
            Leaf::Actors(track) => self
                .leaves
                .actors
                .iter()
                .position(|it| Arc::ptr_eq(it, track))
                .map(LeafSlot::Actors),
            Leaf::Cells(track) => {
                self.leaves.cells.iter().position(|it| Arc::ptr_eq(it, track)).map(LeafSlot::Cells)
            }
        }
    }

    pub fn cell(&self, dyad: Dyad) -> u32 {
        self.cells.get(&dyad).copied().unwrap_or(NO_CELL)
    }

    pub fn list(&self, side: Side, actor: u32) -> &[(u32, u32)] {
        &self.lists[side as usize][actor as usize]
    }

    /// The cell of `dyad`, which is made if there is none.
    pub fn add(&mut self, dyad: Dyad) -> u32 {
        *self.cells.entry(dyad).or_insert_with(|| {
            let cell = self.dyads.len() as u32;
            self.dyads.push(dyad);
            self.of_cells.resize(self.dyads.len() * self.leaves.cells.len(), 0.0);
            self.lists[0][dyad.sender as usize].push((dyad.receiver, cell));
            self.lists[1][dyad.receiver as usize].push((dyad.sender, cell));
            cell
        })
    }

    /// An actor is the dyad from it to itself.
    pub fn set(&mut self, slot: LeafSlot, dyad: Dyad, value: f64) {
        match slot {
            LeafSlot::Actors(leaf) => {
                let own =
                    &mut self.of_actors[dyad.sender as usize * self.leaves.actors.len() + leaf];
                if std::mem::replace(own, value) != value {
                    self.changed.actors.push((dyad.sender, leaf));
                }
            }
            LeafSlot::Cells(leaf) => {
                let cell = self.add(dyad);
                self.of_cells[cell as usize * self.leaves.cells.len() + leaf] = value;
                self.changed.cells.push(cell);
            }
        }
    }

    pub fn set_series(&mut self, series: &Arc<[f64]>, value: f64) {
        match self.series.iter_mut().find(|it| Arc::ptr_eq(&it.0, series)) {
            Some((_, own)) if *own == value => return,
            Some((_, own)) => *own = value,
            None => self.series.push((series.clone(), value)),
        }
        self.changed.series.push(series.clone());
    }

    /// Runs `machine` on at most a batch of dyads, each with its cell.
    pub fn run(&self, machine: &mut Machine, rows: &[(Dyad, u32)]) {
        self.load(machine, 0, rows.iter().copied());
        machine.run(rows.len());
    }

    /// The cells of some senders, sorted by their dyads.
    pub fn sorted_cells(&mut self, senders: Range<u32>) -> &[(Dyad, u32)] {
        let new = self.dyads.iter().copied().zip(0..).skip(self.sorted.len());
        if self.dyads.len() - self.sorted.len() > MOST_INSERTIONS {
            self.sorted.extend(new);
            self.sorted.sort_by_key(|it| it.0.ordinal());
        } else {
            new.for_each(|it| self.sorted.insert(self.sorted.partition_point(|&own| own < it), it));
        }
        let first = |sender: u32| self.sorted.partition_point(|it| it.0.sender < sender);
        &self.sorted[first(senders.start)..first(senders.end)]
    }
}

impl RawValues for LiveValues {
    fn of_actor(&self, actor: u32, leaf: usize) -> f64 {
        self.of_actors[actor as usize * self.leaves.actors.len() + leaf]
    }

    fn of_cell(&self, cell: u32, leaf: usize) -> f64 {
        self.of_cells.get(cell as usize * self.leaves.cells.len() + leaf).map_or(0.0, |&it| it)
    }

    fn of_series(&self, series: &Arc<[f64]>) -> f64 {
        self.series.iter().find(|it| Arc::ptr_eq(&it.0, series)).map_or(0.0, |it| it.1)
    }
}
