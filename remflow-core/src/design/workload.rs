//! What each change sets off, and how much of that happens at each time point.

use std::sync::Arc;

use super::hubs::{Hubs, VISITS_PER_UPDATE};
use super::nonzero::Nonzero;
use super::pairs::Pairs;
use super::program::Program;
use super::tape::Tape;
use crate::data::Side;

/// An actor with fewer cells than this does not remember its visits.
pub(crate) const FEWEST_REVISITED: usize = 64;
/// A remembered visit takes as long as this many cells, and this share of those that it compares.
const REVISIT_COST: [f32; 2] = [25.0, 0.15];
/// Visits are remembered if that is expected to leave at most this share of their cost.
const MOST_REVISIT_SHARE: f64 = 0.7;

/// What must be computed again when a raw value of an actor changes.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Reach {
    /// Its own features, or its class.
    pub actor: bool,
    /// The features of its cells.
    pub cells: bool,
}

/// For each actor leaf, its reach as a sender's value and as a receiver's.
#[derive(Debug)]
pub(crate) struct Sensitivity(Vec<[Reach; 2]>);

impl Sensitivity {
    /// A leaf that never changes after the first step reaches nothing.
    pub(super) fn new(programs: &[Arc<Program>; 3], pairs: Option<&Pairs>, tape: &Tape) -> Self {
        let mut changes = vec![false; tape.actors.leaves];
        tape.actors.during(1..tape.steps).iter().for_each(|it| changes[it.leaf as usize] = true);
        let mut reach = vec![[Reach::default(); 2]; changes.len()];
        for side in Side::BOTH {
            let of_class = pairs.iter().flat_map(|pairs| pairs.program.leaves_of(side));
            for leaf in programs[side as usize].leaves_of(side).chain(of_class) {
                reach[leaf][side as usize].actor = changes[leaf];
            }
            programs[2].leaves_of(side).for_each(|it| reach[it][side as usize].cells = changes[it]);
        }
        Self(reach)
    }

    /// Calls `visit` once for each side of each actor that a step after the first changes.
    /// `latest` keeps the step at which each was last seen.
    fn each_changed(
        &self,
        tape: &Tape,
        step: usize,
        latest: &mut [Vec<u32>; 2],
        mut visit: impl FnMut(usize, usize, Reach),
    ) {
        for change in tape.actors.at(step) {
            for (side, reach) in self.of(change.leaf).into_iter().enumerate() {
                let latest = &mut latest[side][change.owner as usize];
                if (reach.actor || reach.cells)
                    && std::mem::replace(latest, step as u32) != step as u32
                {
                    visit(side, change.owner as usize, reach);
                }
            }
        }
    }

    pub fn reaches_cells(&self) -> bool {
        self.0.iter().flatten().any(|reach| reach.cells)
    }

    pub fn of(&self, leaf: u32) -> [Reach; 2] {
        self.0[leaf as usize]
    }
}

/// Counts for one time point.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Load {
    /// Cells that are not background.
    pub live: f32,
    /// Senders and receivers whose features change.
    pub actors: f32,
    /// The live cells of those actors, less what [`Hubs`] spare them.
    pub visits: f32,
    /// Cells whose features change.
    pub updates: f32,
}

impl Load {
    /// Whether no feature changes.
    #[inline]
    pub fn is_still(&self) -> bool {
        self.actors + self.updates == 0.0
    }
}

#[derive(Debug)]
pub(crate) struct Workload {
    pub loads: Vec<Load>,
    /// Whether any receiver changes after the first time point.
    pub receivers_change: bool,
    pub hubs: Hubs,
    /// If actors should remember their visits, the share of the cost that is then left. A block
    /// with hubs has none.
    pub revisit_share: Option<f64>,
}

/// For an actor with this many `cells`, a share of whose partners has `changed` since it last did.
fn revisit_cost(cells: f32, changed: f32) -> f32 {
    if cells < FEWEST_REVISITED as f32 {
        return cells;
    }
    REVISIT_COST[0] + cells * (REVISIT_COST[1] + (2.0 * changed).min(1.0))
}

impl Workload {
    pub(super) fn new(tape: &Tape, sensitivity: &Sensitivity, has_background: bool) -> Self {
        let per_actor = || [(); 2].map(|()| vec![0; tape.actors.owners]);
        let (mut changes, mut latest) = (per_actor(), per_actor());
        for step in 1..tape.steps {
            sensitivity
                .each_changed(tape, step, &mut latest, |side, actor, _| changes[side][actor] += 1);
        }
        let receivers_change = changes[1].iter().any(|&count| count > 0);
        let hubs =
            if sensitivity.reaches_cells() { Hubs::default() } else { Hubs::new(tape, &changes) };

        // What each actor's visit to its live cells takes.
        let mut visits = [(); 2].map(|()| vec![0.0; tape.actors.owners]);
        let count = |visits: &mut [Vec<f32>; 2], cell: usize, change: f32| {
            let dyad = tape.dyads[cell];
            for side in Side::BOTH {
                let cost =
                    hubs.holder(dyad).map_or(1.0, |it| f32::from(it != side) * VISITS_PER_UPDATE);
                visits[side as usize][side.actor(dyad) as usize] += change * cost;
            }
            change as i64
        };
        let always_live = if has_background { 0 } else { tape.dyads.len() };
        let mut live: i64 = (0..always_live).map(|cell| count(&mut visits, cell, 1.0)).sum();
        // For each cell, how many of its values are not 0.
        let (mut nonzero, mut in_use) = (Nonzero::new(&tape.cells), vec![0; tape.dyads.len()]);
        // The changes of each side so far, and those of the other at each actor's latest change.
        let (mut so_far, mut at_latest) = ([0u32; 2], per_actor());
        let (mut plain, mut remembered) = (0.0, 0.0);
        let (mut loads, mut latest) = (Vec::with_capacity(tape.steps), per_actor());
        for step in 0..tape.steps {
            if tape.is_still(step) {
                loads.push(Load { live: live as f32, ..Load::default() });
                continue;
            }
            for change in tape.cells.at(step).iter().take_while(|_| has_background) {
                let (cell, gain) = (change.owner as usize, nonzero.play(change));
                in_use[cell] += gain;
                if gain != 0 && in_use[cell] == gain.max(0) {
                    live += count(&mut visits, cell, gain as f32);
                }
            }
            let updates = tape.cells.at(step).len() as f32;
            let mut load = Load { live: live as f32, updates, ..Load::default() };
            sensitivity.each_changed(tape, step, &mut latest, |side, actor, reach| {
                load.actors += f32::from(reach.actor);
                load.visits += f32::from(reach.actor) * visits[side][actor];
                load.updates += f32::from(reach.cells) * visits[side][actor];
                so_far[side] = so_far[side].wrapping_add(1);
                let before = std::mem::replace(&mut at_latest[side][actor], so_far[1 - side]);
                let changed =
                    so_far[1 - side].wrapping_sub(before) as f32 / tape.actors.owners as f32;
                remembered += f64::from(revisit_cost(visits[side][actor], changed));
            });
            plain += f64::from(load.visits);
            // Both ends of a changed cell swap its term, unless it changes again first.
            remembered += 2.0 * f64::from(updates) * f64::from(step > 0);
            loads.push(load);
        }
        let pays = remembered < MOST_REVISIT_SHARE * plain && hubs.counts == [0; 2];
        let revisit_share = (pays && !sensitivity.reaches_cells()).then(|| remembered / plain);
        Self { loads, receivers_change, hubs, revisit_share }
    }

    pub fn mean_live(&self) -> f64 {
        self.loads.iter().map(|load| f64::from(load.live)).sum::<f64>() / self.loads.len() as f64
    }

    pub fn most_live(&self) -> u64 {
        self.loads.iter().map(|load| load.live as u64).max().unwrap_or(0)
    }
}
