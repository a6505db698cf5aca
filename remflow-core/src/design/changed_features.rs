//! The actors and cells whose features a step changes, and their new features.

use std::sync::Arc;

use super::block::{Role, RowBlock};
use super::dirty_set::DirtySet;
use super::feature_cursor::FeatureCursor;
use super::program::BATCH;
use crate::data::Side;
use crate::math::Isa;

pub(crate) struct ChangedFeatures {
    cursor: FeatureCursor,
    /// By [`Role`].
    changed: [DirtySet; 3],
    features: Vec<f64>,
}

impl ChangedFeatures {
    pub fn new(block: &Arc<RowBlock>, isa: Isa) -> Self {
        let owners = [block.actors(), block.actors(), block.tape.dyads.len()];
        Self {
            cursor: FeatureCursor::new(block, isa),
            changed: owners.map(DirtySet::new),
            features: Vec::new(),
        }
    }

    /// Moves to `step`, and marks all actors and all cells that are not background.
    pub fn mark_all(&mut self, step: usize) {
        self.cursor.seek(step);
        let ([senders, receivers, cells], block) = (&mut self.changed, &self.cursor.block);
        for actor in 0..block.actors() as u32 {
            senders.insert(actor);
            receivers.insert(actor);
        }
        let all = 0..block.tape.dyads.len() as u32;
        all.filter(|&cell| self.cursor.is_cell(cell)).for_each(|cell| cells.insert(cell));
    }

    /// Moves to `step`, and marks what it changes. `mark_cells` marks those of an actor on a side.
    pub fn mark_changes(&mut self, step: usize, mark_cells: impl Fn(Side, u32, &mut DirtySet)) {
        self.cursor.seek(step);
        let block = &self.cursor.block;
        block.mark_changes(step, &mut self.changed, mark_cells);
    }

    /// Hands over the marked owners of a role. A cell that has become background has no features.
    pub fn drain(&mut self, role: Role, mut sink: impl FnMut(u32, Option<&[f64]>)) {
        let (changed, width) =
            (&mut self.changed[role as usize], self.cursor.block.features(role).len());
        for batch in changed.owners().chunks(BATCH) {
            let machine = self.cursor.features(role, batch);
            self.features.resize(batch.len() * width, 0.0);
            for feature in 0..width {
                let slots = self.features[feature..].iter_mut().step_by(width);
                slots.zip(machine.output(feature)).for_each(|(out, &value)| *out = value);
            }
            for (at, &owner) in batch.iter().enumerate() {
                let has_features = role != Role::Cell || self.cursor.is_cell(owner);
                sink(owner, has_features.then(|| &self.features[at * width..][..width]));
            }
        }
        changed.clear();
    }
}

impl RowBlock {
    /// Marks the senders, the receivers and the cells whose features change at `step`.
    #[inline]
    pub(crate) fn mark_changes(
        &self,
        step: usize,
        changed: &mut [DirtySet; 3],
        mark_cells: impl Fn(Side, u32, &mut DirtySet),
    ) {
        self.tape.cells.at(step).iter().for_each(|change| changed[2].insert(change.owner));
        for change in self.tape.actors.at(step) {
            for (side, reach) in Side::BOTH.into_iter().zip(self.sensitivity.of(change.leaf)) {
                if reach.actor {
                    changed[side as usize].insert(change.owner);
                }
                if reach.cells {
                    mark_cells(side, change.owner, &mut changed[2]);
                }
            }
        }
    }
}
