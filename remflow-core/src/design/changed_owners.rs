//! The actors and cells whose features do not follow from their first raw values during some steps.

use std::ops::Range;

use super::block::RowBlock;
use super::dirty_set::DirtySet;
use crate::data::Dyad;

pub(crate) struct ChangedOwners {
    /// The senders and the receivers whose own features change.
    pub actors: [DirtySet; 2],
    /// Those who change the features of their cells.
    pub reaching: [DirtySet; 2],
    /// The cells whose own raw values change.
    pub cells: DirtySet,
}

impl ChangedOwners {
    pub fn new(block: &RowBlock) -> Self {
        let [actors, reaching] = [(); 2].map(|()| [block.actors(); 2].map(DirtySet::new));
        Self { actors, reaching, cells: DirtySet::new(block.tape.dyads.len()) }
    }

    /// Marks what changes after the first of `steps`, and nothing else.
    pub fn mark(&mut self, block: &RowBlock, steps: Range<usize>) {
        let all = self.actors.iter_mut().chain(&mut self.reaching).chain([&mut self.cells]);
        all.for_each(DirtySet::clear);
        let later = steps.start + 1..steps.end;
        block.tape.cells.during(later.clone()).iter().for_each(|it| self.cells.insert(it.owner));
        for change in block.tape.actors.during(later) {
            for (side, reach) in block.sensitivity.of(change.leaf).into_iter().enumerate() {
                if reach.actor {
                    self.actors[side].insert(change.owner);
                }
                if reach.cells {
                    self.reaching[side].insert(change.owner);
                }
            }
        }
    }

    /// Whether an actor of `dyad` changes the features of its cell.
    #[inline]
    pub fn reaches(&self, dyad: Dyad) -> bool {
        self.reaching[0].has(dyad.sender) || self.reaching[1].has(dyad.receiver)
    }
}
