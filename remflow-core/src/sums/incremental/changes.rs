//! Where the changes of the running sums come from: a block's class changes, or else its tape.

use std::sync::Arc;

use super::lists::CellSlot;
use super::sums::RunningSums;
use crate::data::Side;
use crate::design::{BACKGROUND, ChangedFeatures, ClassChange, ClassChanges, Role, RowBlock};
use crate::math::{Isa, WIDTH, prefetch, prefetch_whole};

/// Memory is asked for this many changes ahead, and the memory that says where earlier still.
const CELLS_AHEAD: usize = 8;
const ACTORS_AHEAD: usize = 3;
/// Fewer cells or classes than these stay in the cache, and asking ahead would only cost time.
const CACHED_CELLS: usize = 30_000;
const CACHED_CLASSES: usize = 4_000;

pub(super) trait ChangeSource: Send {
    fn classes(&self) -> u32;

    /// Fills cleared `sums` with all that is there at `step`.
    fn rebuild(&mut self, step: usize, sums: &mut RunningSums);

    /// Takes `sums` from the step before to `step`.
    fn advance(&mut self, step: usize, sums: &mut RunningSums);
}

pub(super) fn source(block: &Arc<RowBlock>, isa: Isa) -> Box<dyn ChangeSource> {
    let Some(class_changes) = block.class_changes() else {
        let classes = 2 * block.tape.dyads.len() as u32;
        return Box::new(FromTape { changed: ChangedFeatures::new(block, isa), classes });
    };
    Box::new(FromClasses {
        of_actors: [(); 2].map(|()| vec![0; block.actors()]),
        has_record: vec![false; class_changes.0[2].classes as usize],
        class_changes,
        played: 0,
    })
}

struct FromClasses {
    class_changes: Arc<ClassChanges>,
    /// The class of each sender and of each receiver, as of `played` steps.
    of_actors: [Vec<u32>; 2],
    played: usize,
    /// For each class of cells, whether its record is of the present basis.
    has_record: Vec<bool>,
}

impl FromClasses {
    #[inline]
    fn prepare(
        class_changes: &ClassChanges,
        has_record: &mut [bool],
        class: u32,
        sums: &mut RunningSums,
    ) {
        if has_record.get_mut(class as usize).is_some_and(|has| !std::mem::replace(has, true)) {
            sums.classes.set(class, class_changes.0[2].features(class));
        }
    }
}

impl ChangeSource for FromClasses {
    fn classes(&self) -> u32 {
        self.class_changes.0[2].classes
    }

    fn rebuild(&mut self, step: usize, sums: &mut RunningSums) {
        let class_changes = &*self.class_changes;
        if step + 1 < self.played {
            sums.lists.slots.iter_mut().for_each(|slot| slot.class = BACKGROUND);
            self.played = 0;
        }
        let changes = class_changes
            .0
            .each_ref()
            .map(|changes| &changes.all[changes.during(self.played..step + 1)]);
        for (classes, changes) in self.of_actors.iter_mut().zip(changes) {
            changes
                .iter()
                .for_each(|class_change| classes[class_change.owner as usize] = class_change.class);
        }
        changes[2].iter().for_each(|class_change| {
            sums.lists.slots[class_change.owner as usize].class = class_change.class
        });
        self.played = step + 1;
        self.has_record.fill(false);
        let asks_ahead = self.has_record.len() >= CACHED_CLASSES;
        for cell in 0..sums.lists.slots.len() {
            if asks_ahead
                && let Some(&CellSlot { class, .. }) = sums.lists.slots.get(cell + 2 * CELLS_AHEAD)
                && class != BACKGROUND
            {
                class_changes.0[2].prefetch(class);
                sums.classes.prefetch_whole(class);
            }
            Self::prepare(class_changes, &mut self.has_record, sums.lists.slots[cell].class, sums);
        }
        sums.lists.refill();
        for side in [Side::Receiver, Side::Sender] {
            if side == Side::Sender {
                sums.fill_hubs();
            }
            for (actor, &class) in (0..).zip(&self.of_actors[side as usize]) {
                sums.set_actor(
                    side,
                    actor,
                    class_changes.0[side as usize].features(class),
                    side == Side::Sender,
                );
                sums.set_class(side, actor, class);
            }
        }
    }

    fn advance(&mut self, step: usize, sums: &mut RunningSums) {
        let (class_changes, cells) = (&*self.class_changes, &self.class_changes.0[2]);
        let asks_ahead = sums.lists.slots.len().max(self.has_record.len()) >= CACHED_CELLS;
        for at in cells.during(step..step + 1) {
            if asks_ahead && let Some(far) = cells.all.get(at + 4 * CELLS_AHEAD) {
                prefetch_whole(&sums.lists.slots, far.owner as usize);
                let dyad = sums.lists.prefetch_entries(cells.all[at + CELLS_AHEAD].owner);
                sums.sides[0].records.prefetch(dyad.sender);
                sums.sides[1].records.prefetch(dyad.receiver);
                let near = cells.all[at + CELLS_AHEAD];
                cells.prefetch(near.class);
                for class in [near.class, sums.lists.slots[near.owner as usize].class] {
                    sums.classes.prefetch_whole(if class == BACKGROUND { 0 } else { class });
                }
            }
            let ClassChange { owner, class } = cells.all[at];
            Self::prepare(class_changes, &mut self.has_record, class, sums);
            sums.set_cell(owner, class);
        }
        sums.flush();
        for ((side, changes), classes) in
            Side::BOTH.into_iter().zip(&class_changes.0).zip(&mut self.of_actors)
        {
            for at in changes.during(step..step + 1) {
                if asks_ahead && let Some(far) = changes.all.get(at + 2 * ACTORS_AHEAD) {
                    sums.prefetch_actor(side, far.owner);
                    changes.prefetch(far.class);
                    let entries = sums.lists.of(side, changes.all[at + ACTORS_AHEAD].owner);
                    (0..3).for_each(|line| prefetch(entries, line * WIDTH));
                    for entry in
                        sums.lists.of(side, changes.all[at + 1].owner).iter().take(4 * WIDTH)
                    {
                        sums.sides[1 - side as usize].records.prefetch(entry[0]);
                    }
                }
                let ClassChange { owner, class } = changes.all[at];
                classes[owner as usize] = class;
                sums.set_actor(side, owner, changes.features(class), true);
                sums.set_class(side, owner, class);
            }
        }
        self.played = step + 1;
    }
}

/// Cell c takes turns between the classes 2c and 2c + 1, so its old record outlasts a change.
struct FromTape {
    changed: ChangedFeatures,
    classes: u32,
}

impl FromTape {
    fn set_actors(&mut self, side: Side, with_cells: bool, sums: &mut RunningSums) {
        self.changed.drain(side.into(), |actor, features| {
            sums.set_actor(side, actor, features.unwrap_or_default(), with_cells);
        });
    }
}

impl ChangeSource for FromTape {
    fn classes(&self) -> u32 {
        self.classes
    }

    fn rebuild(&mut self, step: usize, sums: &mut RunningSums) {
        self.changed.mark_all(step);
        sums.lists.slots.iter_mut().for_each(|slot| slot.class = BACKGROUND);
        self.changed.drain(Role::Cell, |cell, features| {
            sums.lists.slots[cell as usize].class = 2 * cell;
            sums.classes.set(2 * cell, features.unwrap_or_default());
        });
        sums.lists.refill();
        self.set_actors(Side::Receiver, false, sums);
        sums.fill_hubs();
        self.set_actors(Side::Sender, true, sums);
    }

    fn advance(&mut self, step: usize, sums: &mut RunningSums) {
        self.changed.mark_changes(step, |side, actor, marks| {
            sums.lists.cells_of(side, actor).iter().for_each(|entry| marks.insert(entry[1] / 2));
        });
        self.changed.drain(Role::Cell, |cell, features| {
            let class = 2 * cell + (!sums.lists.slots[cell as usize].class & 1);
            features.inspect(|features| sums.classes.set(class, features));
            sums.set_cell(cell, features.map_or(BACKGROUND, |_| class));
        });
        sums.flush();
        Side::BOTH.into_iter().for_each(|side| self.set_actors(side, true, sums));
    }
}
