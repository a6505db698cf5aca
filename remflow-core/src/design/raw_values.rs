//! The recorded values at one moment, and how a program reads them.

use std::sync::Arc;

use super::program::{Input, Machine};
use super::tape::{Changes, Tape};
use crate::data::Dyad;

/// Stands for a dyad that has no cell, and so only zeros.
pub(crate) const NO_CELL: u32 = u32::MAX;

/// What programs read: the values of a tape at one step, or those of a forecast at present.
pub(crate) trait RawValues {
    fn of_actor(&self, actor: u32, leaf: usize) -> f64;

    /// 0 for [`NO_CELL`].
    fn of_cell(&self, cell: u32, leaf: usize) -> f64;

    fn of_series(&self, series: &Arc<[f64]>) -> f64;

    /// Fills the inputs of `machine` from position `first` on. A row is a dyad with its cell.
    #[inline(always)]
    fn load(
        &self,
        machine: &mut Machine,
        first: usize,
        rows: impl ExactSizeIterator<Item = (Dyad, u32)> + Clone,
    ) {
        machine.load(|input, register| {
            let register = &mut register[first..][..rows.len()];
            let slots = register.iter_mut().zip(rows.clone());
            match *input {
                Input::Sender(leaf) => {
                    slots.for_each(|(out, row)| *out = self.of_actor(row.0.sender, leaf))
                }
                Input::Receiver(leaf) => {
                    slots.for_each(|(out, row)| *out = self.of_actor(row.0.receiver, leaf))
                }
                Input::Cell(leaf) => slots.for_each(|(out, row)| *out = self.of_cell(row.1, leaf)),
                Input::Global(ref series) => register.fill(self.of_series(series)),
            }
        });
    }
}

/// The values of a tape at one step.
#[derive(Debug)]
pub(crate) struct TapeValues {
    actors: Values,
    pub cells: Values,
    step: usize,
}

impl TapeValues {
    pub fn new(tape: &Tape) -> Self {
        Self { actors: Values::new(&tape.actors), cells: Values::new(&tape.cells), step: 0 }
    }

    pub fn seek(&mut self, tape: &Tape, step: usize) {
        self.seek_actors(tape, step);
        self.cells.seek(&tape.cells, step);
    }

    /// The same for a program that reads no cell. The cells' changes are far more.
    pub fn seek_actors(&mut self, tape: &Tape, step: usize) {
        self.actors.seek(&tape.actors, step);
        self.step = step;
    }
}

impl RawValues for TapeValues {
    #[inline(always)]
    fn of_actor(&self, actor: u32, leaf: usize) -> f64 {
        self.actors.get(actor as usize, leaf)
    }

    #[inline(always)]
    fn of_cell(&self, cell: u32, leaf: usize) -> f64 {
        self.cells.values.get(cell as usize * self.cells.leaves + leaf).map_or(0.0, |&it| it)
    }

    fn of_series(&self, series: &Arc<[f64]>) -> f64 {
        series[self.step]
    }
}

/// The raw values of all actors, or of all cells, at one step.
#[derive(Debug)]
pub(crate) struct Values {
    values: Vec<f64>,
    leaves: usize,
    /// The number of steps played so far.
    played: usize,
}

impl Values {
    pub fn new(changes: &Changes) -> Self {
        Self {
            values: vec![0.0; changes.owners * changes.leaves],
            leaves: changes.leaves,
            played: 0,
        }
    }

    /// Plays `changes` up to and including `step`, from the start if that step is behind.
    pub fn seek(&mut self, changes: &Changes, step: usize) {
        if step + 1 < self.played {
            self.values.fill(0.0);
            self.played = 0;
        }
        for change in changes.during(self.played..step + 1) {
            self.values[change.owner as usize * self.leaves + change.leaf as usize] = change.value;
        }
        self.played = step + 1;
    }

    #[inline(always)]
    pub fn get(&self, owner: usize, leaf: usize) -> f64 {
        self.values[owner * self.leaves + leaf]
    }

    #[inline(always)]
    pub fn all_of(&self, owner: usize) -> &[f64] {
        &self.values[owner * self.leaves..][..self.leaves]
    }

    #[inline(always)]
    pub fn prefetch(&self, owner: usize) {
        crate::math::prefetch_run(&self.values, owner * self.leaves, self.leaves);
    }

    /// Whether any value of `owner` is not zero.
    #[inline(always)]
    pub fn is_live(&self, owner: usize) -> bool {
        self.all_of(owner).iter().fold(false, |is, &value| is | (value != 0.0))
    }
}
