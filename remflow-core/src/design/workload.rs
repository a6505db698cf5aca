//! What each change sets off, and how much of that happens at each time point.

use std::sync::Arc;

use super::program::{Input, Program};
use super::raw_values::Values;
use super::tape::Tape;

/// What must be computed again when a raw value of an actor changes.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Reach {
    /// Its own features.
    pub actor: bool,
    /// The features of its cells.
    pub cells: bool,
}

/// For each actor leaf, its reach as a sender's value and as a receiver's.
#[derive(Debug)]
pub(crate) struct Sensitivity(Vec<[Reach; 2]>);

impl Sensitivity {
    pub(super) fn new([senders, receivers, cells]: &[Arc<Program>; 3], leaves: usize) -> Self {
        let mut reach = vec![[Reach::default(); 2]; leaves];
        let of_actors = senders.inputs().chain(receivers.inputs()).map(|input| (input, false));
        for (input, is_cell) in of_actors.chain(cells.inputs().map(|input| (input, true))) {
            let reach = match *input {
                Input::Sender(leaf) => &mut reach[leaf][0],
                Input::Receiver(leaf) => &mut reach[leaf][1],
                _ => continue,
            };
            *(if is_cell { &mut reach.cells } else { &mut reach.actor }) = true;
        }
        Self(reach)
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
    /// The live cells of those actors.
    pub visits: f32,
    /// Cells whose features change.
    pub updates: f32,
}

#[derive(Debug)]
pub(crate) struct Workload {
    pub loads: Vec<Load>,
    /// Whether any receiver changes after the first time point.
    pub receivers_change: bool,
}

impl Workload {
    pub(super) fn new(tape: &Tape, sensitivity: &Sensitivity, has_background: bool) -> Self {
        let mut degrees = [vec![0i32; tape.actors.owners], vec![0; tape.actors.owners]];
        let count = |degrees: &mut [Vec<i32>; 2], cell: usize, change: i32| {
            degrees[0][tape.dyads[cell].sender as usize] += change;
            degrees[1][tape.dyads[cell].receiver as usize] += change;
            i64::from(change)
        };
        let always_live = if has_background { 0 } else { tape.dyads.len() };
        let mut live: i64 = (0..always_live).map(|cell| count(&mut degrees, cell, 1)).sum();
        let (mut values, mut is_live) = (Values::new(&tape.cells), vec![false; tape.dyads.len()]);
        let (mut loads, mut receivers_change) = (Vec::with_capacity(tape.steps), false);
        for step in 0..tape.steps {
            if has_background {
                values.seek(&tape.cells, step);
                for cell in tape.cells.at(step).iter().map(|change| change.owner as usize) {
                    if is_live[cell] != values.is_live(cell) {
                        is_live[cell] ^= true;
                        live += count(&mut degrees, cell, if is_live[cell] { 1 } else { -1 });
                    }
                }
            }
            let mut load = Load {
                live: live as f32,
                updates: tape.cells.at(step).len() as f32,
                ..Load::default()
            };
            for change in tape.actors.at(step) {
                for (side, reach) in sensitivity.of(change.leaf).into_iter().enumerate() {
                    let degree = degrees[side][change.owner as usize] as f32;
                    load.actors += f32::from(reach.actor);
                    load.visits += f32::from(reach.actor) * degree;
                    load.updates += f32::from(reach.cells) * degree;
                    receivers_change |= step > 0 && side == 1 && (reach.actor || reach.cells);
                }
            }
            loads.push(load);
        }
        Self { loads, receivers_change }
    }

    pub fn mean_live(&self) -> f64 {
        self.loads.iter().map(|load| f64::from(load.live)).sum::<f64>() / self.loads.len() as f64
    }

    pub fn most_live(&self) -> u64 {
        self.loads.iter().map(|load| load.live as u64).max().unwrap_or(0)
    }
}
