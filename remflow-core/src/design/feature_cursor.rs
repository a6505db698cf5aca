//! The features of chosen actors and cells of a block, at one step.

use std::sync::Arc;

use super::block::{Role, RowBlock};
use super::program::{Input, Machine};
use super::tape::{Tape, Values};
use crate::data::history::Dyad;
use crate::math::simd::Isa;

/// The raw values at one step.
struct TapeValues {
    pub actors: Values,
    pub cells: Values,
    step: usize,
}

impl TapeValues {
    pub fn new(tape: &Tape) -> Self {
        Self { actors: Values::new(&tape.actors), cells: Values::new(&tape.cells), step: 0 }
    }

    pub fn seek(&mut self, tape: &Tape, step: usize) {
        self.actors.seek(&tape.actors, step);
        self.cells.seek(&tape.cells, step);
        self.step = step;
    }

    /// Runs `machine` on at most a batch of `owners`, which are cells or actors.
    #[inline]
    pub fn run(&self, machine: &mut Machine, owners: &[u32], dyad_of: impl Fn(u32) -> Dyad) {
        machine.load(|input, register| {
            let slots = register.iter_mut().zip(owners);
            match *input {
                Input::Sender(leaf) => slots.for_each(|(out, &owner)| {
                    *out = self.actors.get(dyad_of(owner).sender as usize, leaf)
                }),
                Input::Receiver(leaf) => slots.for_each(|(out, &owner)| {
                    *out = self.actors.get(dyad_of(owner).receiver as usize, leaf)
                }),
                Input::Cell(leaf) => {
                    slots.for_each(|(out, &cell)| *out = self.cells.get(cell as usize, leaf))
                }
                Input::Global(ref series) => slots.for_each(|(out, _)| *out = series[self.step]),
            }
        });
        machine.run(owners.len());
    }
}

pub(crate) struct FeatureCursor {
    pub block: Arc<RowBlock>,
    raw: TapeValues,
    machines: [Machine; 3],
}

impl FeatureCursor {
    pub fn new(block: &Arc<RowBlock>, isa: Isa) -> Self {
        let machines = [Role::Sender, Role::Receiver, Role::Cell]
            .map(|role| Machine::new(block.program(role), isa));
        Self { block: block.clone(), raw: TapeValues::new(&block.tape), machines }
    }

    pub fn seek(&mut self, step: usize) {
        self.raw.seek(&self.block.tape, step);
    }

    /// Whether a dyad of the tape is not background.
    #[inline]
    pub fn is_cell(&self, cell: u32) -> bool {
        !self.block.has_background || self.raw.cells.is_live(cell as usize)
    }

    /// Those of `cells` that are not background.
    pub fn live(&self, cells: std::ops::Range<usize>) -> impl Iterator<Item = u32> {
        cells.filter(|&cell| self.raw.cells.is_live(cell)).map(|cell| cell as u32)
    }

    /// The features of at most a batch of actors or cells, as the machine's outputs.
    pub fn features(&mut self, role: Role, owners: &[u32]) -> &Machine {
        let (machine, dyads) = (&mut self.machines[role as usize], &self.block.tape.dyads);
        match role {
            Role::Cell => self.raw.run(machine, owners, |cell| dyads[cell as usize]),
            _ => self.raw.run(machine, owners, |actor| Dyad::new(actor, actor)),
        }
        machine
    }
}
