//! Where the changes of the running sums come from: a layer's script, or else its tape.

use std::sync::Arc;

use super::sums::Sums;
use crate::design::{BACKGROUND, Cue, Layer, Renewals, Role, Script};
use crate::history::Side;
use crate::simd::{Isa, WIDTH, prefetch};

/// Memory is asked for this many cues ahead, and the memory that says where twice as many.
const CELLS_AHEAD: usize = 8;
const ACTORS_AHEAD: usize = 3;

pub(super) trait Feed: Send {
    fn classes(&self) -> u32;

    /// Fills cleared `sums` with all that is there at `step`.
    fn rebuild(&mut self, step: usize, sums: &mut Sums);

    /// Takes `sums` from the step before to `step`.
    fn advance(&mut self, step: usize, sums: &mut Sums);
}

pub(super) fn feed(layer: &Arc<Layer>, isa: Isa) -> Box<dyn Feed> {
    let Some(script) = layer.script() else {
        let classes = 2 * layer.tape.dyads.len() as u32;
        return Box::new(FromTape { renewals: Renewals::new(layer, isa), classes });
    };
    Box::new(FromScript {
        of_actors: [(); 2].map(|()| vec![0; layer.actors()]),
        has_record: vec![false; script.0[2].classes as usize],
        script,
        played: 0,
    })
}

struct FromScript {
    script: Arc<Script>,
    /// The class of each sender and of each receiver, as of `played` steps.
    of_actors: [Vec<u32>; 2],
    played: usize,
    /// For each class of cells, whether its record is of the present basis.
    has_record: Vec<bool>,
}

impl FromScript {
    #[inline]
    fn prepare(script: &Script, has_record: &mut [bool], class: u32, sums: &mut Sums) {
        if has_record.get_mut(class as usize).is_some_and(|has| !std::mem::replace(has, true)) {
            sums.classes.set(class, script.0[2].features(class));
        }
    }
}

impl Feed for FromScript {
    fn classes(&self) -> u32 {
        self.script.0[2].classes
    }

    fn rebuild(&mut self, step: usize, sums: &mut Sums) {
        let script = &*self.script;
        if step + 1 < self.played {
            sums.lists.slots.iter_mut().for_each(|slot| slot.class = BACKGROUND);
            self.played = 0;
        }
        let cues = script.0.each_ref().map(|cues| &cues.all[cues.during(self.played..step + 1)]);
        for (classes, cues) in self.of_actors.iter_mut().zip(cues) {
            cues.iter().for_each(|cue| classes[cue.owner as usize] = cue.class);
        }
        cues[2].iter().for_each(|cue| sums.lists.slots[cue.owner as usize].class = cue.class);
        self.played = step + 1;
        self.has_record.fill(false);
        for cell in 0..sums.lists.slots.len() {
            Self::prepare(script, &mut self.has_record, sums.lists.slots[cell].class, sums);
        }
        sums.lists.refill();
        for side in [Side::Receiver, Side::Sender] {
            for (actor, &class) in (0..).zip(&self.of_actors[side as usize]) {
                sums.set_actor(
                    side,
                    actor,
                    script.0[side as usize].features(class),
                    side == Side::Sender,
                );
            }
        }
    }

    fn advance(&mut self, step: usize, sums: &mut Sums) {
        let (script, cells) = (&*self.script, &self.script.0[2]);
        for at in cells.during(step..step + 1) {
            if let Some(far) = cells.all.get(at + 2 * CELLS_AHEAD) {
                prefetch(&sums.lists.slots, far.owner as usize);
                let dyad = sums.lists.prefetch_entries(cells.all[at + CELLS_AHEAD].owner);
                sums.sides[0].records.prefetch(dyad.sender);
                sums.sides[1].records.prefetch(dyad.receiver);
            }
            let Cue { owner, class } = cells.all[at];
            Self::prepare(script, &mut self.has_record, class, sums);
            sums.set_cell(owner, class);
        }
        sums.flush();
        for ((side, cues), classes) in
            Side::BOTH.into_iter().zip(&script.0).zip(&mut self.of_actors)
        {
            for at in cues.during(step..step + 1) {
                if let Some(far) = cues.all.get(at + 2 * ACTORS_AHEAD) {
                    sums.lists.prefetch_bounds(side, far.owner);
                    sums.sides[side as usize].records.prefetch(far.owner);
                    let entries = sums.lists.of(side, cues.all[at + ACTORS_AHEAD].owner);
                    (0..3).for_each(|line| prefetch(entries, line * WIDTH));
                    for entry in sums.lists.of(side, cues.all[at + 1].owner).iter().take(4 * WIDTH)
                    {
                        sums.sides[1 - side as usize].records.prefetch(entry.partner);
                    }
                }
                let Cue { owner, class } = cues.all[at];
                classes[owner as usize] = class;
                sums.set_actor(side, owner, cues.features(class), true);
            }
        }
        self.played = step + 1;
    }
}

/// Cell c takes turns between the classes 2c and 2c + 1, so its old record outlasts a change.
struct FromTape {
    renewals: Renewals,
    classes: u32,
}

impl FromTape {
    fn set_actors(&mut self, side: Side, with_cells: bool, sums: &mut Sums) {
        self.renewals.drain(side.into(), |actor, features| {
            sums.set_actor(side, actor, features.unwrap_or_default(), with_cells);
        });
    }
}

impl Feed for FromTape {
    fn classes(&self) -> u32 {
        self.classes
    }

    fn rebuild(&mut self, step: usize, sums: &mut Sums) {
        self.renewals.mark_all(step);
        sums.lists.slots.iter_mut().for_each(|slot| slot.class = BACKGROUND);
        self.renewals.drain(Role::Cell, |cell, features| {
            sums.lists.slots[cell as usize].class = 2 * cell;
            sums.classes.set(2 * cell, features.unwrap_or_default());
        });
        sums.lists.refill();
        self.set_actors(Side::Receiver, false, sums);
        self.set_actors(Side::Sender, true, sums);
    }

    fn advance(&mut self, step: usize, sums: &mut Sums) {
        self.renewals.mark_changes(step, |side, actor, marks| {
            sums.lists.cells_of(side, actor).iter().for_each(|entry| marks.insert(entry.class / 2));
        });
        self.renewals.drain(Role::Cell, |cell, features| {
            let class = 2 * cell + (!sums.lists.slots[cell as usize].class & 1);
            features.inspect(|features| sums.classes.set(class, features));
            sums.set_cell(cell, features.map_or(BACKGROUND, |_| class));
        });
        sums.flush();
        Side::BOTH.into_iter().for_each(|side| self.set_actors(side, true, sums));
    }
}
