//! The features of chosen actors and cells of a block, at one step.

use std::ops::Range;
use std::sync::Arc;

use super::block::{Role, RowBlock};
use super::program::{Input, Machine};
use super::raw_values::{NO_CELL, RawValues, TapeValues};
use super::tape::Change;
use crate::data::{Dyad, Side};
use crate::math::{Isa, LANES};

pub(crate) struct FeatureCursor {
    pub block: Arc<RowBlock>,
    raw: TapeValues,
    machines: [Machine; 3],
    of_pairs: Machine,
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
            of_pairs: Machine::new(
                &block.pairs.as_ref().map(|it| it.program.clone()).unwrap_or_default(),
                isa,
            ),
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

    /// The raw values of a cell.
    pub fn of_cell(&self, cell: u32) -> &[f64] {
        self.raw.cells.all_of(cell as usize)
    }

    /// Those of `cells` that are not background.
    pub fn live(&self, cells: Range<usize>) -> impl Iterator<Item = u32> {
        cells.map(|cell| cell as u32).filter(|&cell| self.is_cell(cell))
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
            match (self.live.1.binary_search(&cell), self.is_cell(cell)) {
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

    /// The pair features of at most a batch of dyads, as the first outputs.
    pub fn pair_features_of(
        &mut self,
        dyads: impl ExactSizeIterator<Item = Dyad> + Clone,
    ) -> &Machine {
        self.raw.load(&mut self.of_pairs, 0, dyads.clone().map(|dyad| (dyad, NO_CELL)));
        self.of_pairs.run(dyads.len());
        &self.of_pairs
    }

    /// The same for a sender with some receivers.
    pub fn pair_features(&mut self, sender: u32, receivers: &[u32]) -> &Machine {
        self.pair_features_of(receivers.iter().map(|&it| Dyad::new(sender, it)))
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

    /// The features of an actor at a batch of `steps` from the present one on. `changes` are its
    /// own after the present step, each with its step.
    pub fn features_ahead(
        &mut self,
        (side, actor): (Side, u32),
        steps: Range<usize>,
        changes: &[(usize, Change)],
    ) -> &Machine {
        let machine = &mut self.machines[side as usize];
        machine.load(|input, register| match *input {
            Input::Global(ref series) => {
                register[..steps.len()].copy_from_slice(&series[steps.clone()]);
            }
            Input::Sender(leaf) | Input::Receiver(leaf) => {
                let (mut filled, mut value) = (0, self.raw.of_actor(actor, leaf));
                let due = changes.iter().take_while(|it| it.0 < steps.end);
                for (step, change) in due.filter(|it| it.1.leaf as usize == leaf) {
                    let lane = step.saturating_sub(steps.start);
                    register[filled..lane].fill(value);
                    (filled, value) = (lane, change.value);
                }
                register[filled..steps.len()].fill(value);
            }
            Input::Cell(_) => unreachable!("an actor's features read no cell"),
        });
        machine.run(steps.len());
        machine
    }

    /// Gives the lanes of [`features_in_lanes`](Self::features_in_lanes) the series of these steps,
    /// until that role is next read in another way.
    pub fn set_series(&mut self, role: Role, steps: &[usize; LANES]) {
        self.machines[role as usize].load(|input, register| {
            if let Input::Global(series) = input {
                register.as_chunks_mut().0.fill(steps.map(|step| series[step]));
            }
        });
    }

    /// The features of some actors or cells with their present raw values, in 16 lanes each.
    pub fn features_in_lanes(&mut self, role: Role, owners: &[u32]) -> &Machine {
        let (raw, dyads) = (&self.raw, &self.block.tape.dyads);
        let dyad =
            |it: u32| if role == Role::Cell { dyads[it as usize] } else { Dyad::new(it, it) };
        let machine = &mut self.machines[role as usize];
        machine.load_with_simd(
            #[inline(always)]
            |input, register| {
                for (lanes, &owner) in register.as_chunks_mut().0.iter_mut().zip(owners) {
                    let value = match *input {
                        Input::Sender(leaf) => raw.of_actor(dyad(owner).sender, leaf),
                        Input::Receiver(leaf) => raw.of_actor(dyad(owner).receiver, leaf),
                        Input::Cell(leaf) => raw.of_cell(owner, leaf),
                        Input::Global(_) => return,
                    };
                    *lanes = [value; LANES];
                }
            },
        );
        machine.run(owners.len() * LANES);
        machine
    }
}
