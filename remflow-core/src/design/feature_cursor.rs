//! The features of chosen actors and cells of a block, at one step.

use crate::data::Side;
use std::sync::Arc;

use super::block::{Role, RowBlock};
use super::program::Machine;
use super::raw_values::{NO_CELL, RawValues, TapeValues};
use crate::data::Dyad;
use crate::math::Isa;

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

    /// The class of an actor on a side: the values that pair features read.
    pub fn class(&self, side: Side, actor: u32) -> Vec<u64> {
        let leaves = self.block.pairs.iter().flat_map(|pairs| &pairs.leaves[side as usize]);
        leaves.map(|&leaf| self.raw.of_actor(actor, leaf).to_bits()).collect()
    }

    /// The pair features of a sender with at most a batch of receivers, as the first outputs.
    pub fn pair_features(&mut self, sender: u32, receivers: &[u32]) -> &Machine {
        let machine = &mut self.machines[Role::Cell as usize];
        self.raw.load(machine, 0, receivers.iter().map(|&it| (Dyad::new(sender, it), NO_CELL)));
        machine.run(receivers.len());
        machine
    }

    /// The features of at most a batch of actors or cells, as the machine's outputs.
    pub fn features(&mut self, role: Role, owners: &[u32]) -> &Machine {
        let (machine, dyads) = (&mut self.machines[role as usize], &self.block.tape.dyads);
        let owners = owners.iter();
        match role {
            Role::Cell => {
                self.raw.load(machine, 0, owners.clone().map(|&it| (dyads[it as usize], it)))
            }
            _ => self.raw.load(machine, 0, owners.clone().map(|&it| (Dyad::new(it, it), NO_CELL))),
        }
        machine.run(owners.len());
        machine
    }
}
