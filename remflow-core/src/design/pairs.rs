//! Features of the background that read values of both actors, such as `same` and `difference`.
//!
//! Actors who have the same such values form a *class*. The background is then a sum over the pairs
//! of a class of senders and a class of receivers.

use std::sync::Arc;

use itertools::Itertools;

use super::program::Program;
use super::raw_values::Values;
use super::tape::Tape;
use crate::data::Side;

/// The pair features of a block. They are also the first outputs of its program for cells.
#[derive(Debug)]
pub(crate) struct Pairs {
    pub program: Arc<Program>,
    /// For each side, the leaves that make up a class.
    pub leaves: [Vec<usize>; 2],
    /// The steps after the first at which some actor changes its class.
    pub changes: Vec<usize>,
    /// For each side, about the most classes that there are at one step.
    pub classes: [usize; 2],
}

impl Pairs {
    pub fn new(program: Arc<Program>, tape: &Tape) -> Self {
        let leaves = Side::BOTH.map(|side| Vec::from_iter(program.leaves_of(side)));
        let is_read = |leaf: u32| leaves.iter().any(|own| own.contains(&(leaf as usize)));
        let changes =
            (1..tape.steps).filter(|&step| tape.actors.at(step).iter().any(|it| is_read(it.leaf)));
        let (mut values, mut classes) = (Values::new(&tape.actors), [1; 2]);
        for step in [tape.steps / 2, tape.steps - 1] {
            values.seek(&tape.actors, step);
            for (most, leaves) in classes.iter_mut().zip(&leaves) {
                let class = |actor| {
                    Vec::from_iter(leaves.iter().map(|&it| values.get(actor, it).to_bits()))
                };
                *most = (0..tape.actors.owners).map(class).unique().count().max(*most);
            }
        }
        Self { changes: changes.collect(), program, leaves, classes }
    }

    /// The number of pairs of classes.
    pub fn table_size(&self) -> f64 {
        self.classes[0] as f64 * self.classes[1] as f64
    }
}
