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
    /// The cells that were not background at the step of the latest [`all_live`](Self::all_live).
    live: (Option<usize>, Vec<u32>),
}

/// After more changes than this, it is quicker to look at all cells than to insert each.
const FEW_CHANGES: usize = 64;

impl FeatureCursor {
    pub fn new(block: &Arc<RowBlock>, isa: Isa) -> Self {
        let machines = [Role::Sender, Role::Receiver, Role::Cell]
            .map(|role| Machine::new(block.program(role), isa));
        Self {
            block: block.clone(),
            raw: TapeValues::new(&block.tape),
            machines,
            live: Default::default(),
        }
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

    /// Moves to `step`, and gives all cells that are not background there, in order.
    pub fn all_live(&mut self, step: usize) -> &[u32] {
        self.seek(step);
        let since = self.live.0.replace(step).filter(|&earlier| earlier <= step);
        let changes = since.map(|earlier| self.block.tape.cells.during(earlier + 1..step + 1));
        let Some(changes) = changes.filter(|it| it.len() <= FEW_CHANGES) else {
            self.live.1 = self.live(0..self.block.tape.dyads.len()).collect();
            return &self.live.1;
        };
        for cell in changes.iter().map(|change| change.owner) {
            match (self.live.1.binary_search(&cell), self.raw.cells.is_live(cell as usize)) {
                (Ok(at), false) => _ = self.live.1.remove(at),
                (Err(at), true) => self.live.1.insert(at, cell),
                _ => {}
            }
        }
        &self.live.1
    }

    /// The class of an actor on a side: the values that pair features read.
    pub fn class(&self, side: Side, actor: u32) -> impl Iterator<Item = u64> {
        let leaves = self.block.pairs.iter().flat_map(move |pairs| &pairs.leaves[side as usize]);
        leaves.map(move |&leaf| self.raw.of_actor(actor, leaf).to_bits())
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
