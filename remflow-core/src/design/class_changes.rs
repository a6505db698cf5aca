//! A block's features through time, computed once for all passes.
//!
//! Counts are small whole numbers, so millions of cells have a few thousand distinct vectors of
//! features among them. Each such vector is a *class*. A pass then moves four bytes for a changed
//! cell, and takes one `exp` for a class.

use std::hash::Hasher;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHasher;

use super::block::{Role, RowBlock};
use super::changed_features::ChangedFeatures;
use crate::math::{Isa, prefetch};
use crate::support::cut_evenly;

/// The class of a cell that is background.
pub(crate) const BACKGROUND: u32 = u32::MAX;

/// Classes are looked up among at most this many recent ones. One that is missed is made again.
const REMEMBERED: usize = 1 << 21;

/// Fewer changes than this are not worth a second thread.
const FEWEST_CHANGES: usize = 10_000;

/// From its step on, an actor or a cell is of this class.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ClassChange {
    pub owner: u32,
    pub class: u32,
}

/// The changes of the senders, of the receivers or of the cells.
#[derive(Debug, Default)]
pub(crate) struct ClassLog {
    pub all: Vec<ClassChange>,
    /// For each step, where its changes end.
    ends: Vec<u32>,
    pub classes: u32,
    features: Vec<f64>,
    width: usize,
}

impl ClassLog {
    #[inline]
    pub fn during(&self, steps: Range<usize>) -> Range<usize> {
        let end = |steps: usize| steps.checked_sub(1).map_or(0, |last| self.ends[last] as usize);
        end(steps.start)..end(steps.end)
    }

    #[inline]
    pub fn features(&self, class: u32) -> &[f64] {
        &self.features[class as usize * self.width..][..self.width]
    }

    #[inline]
    pub fn prefetch(&self, class: u32) {
        let first = class as usize * self.width;
        [first, first + self.width].into_iter().for_each(|at| prefetch(&self.features, at));
    }

    fn class_of(&mut self, features: &[f64], recent: &mut [u32]) -> u32 {
        let mut hasher = FxHasher::default();
        features.iter().for_each(|value| hasher.write_u64(value.to_bits().rotate_left(32)));
        let class = &mut recent[hasher.finish() as usize & (recent.len() - 1)];
        if *class == BACKGROUND || self.features(*class) != features {
            self.features.extend_from_slice(features);
            (*class, self.classes) = (self.classes, self.classes + 1);
        }
        *class
    }

    fn append(&mut self, later: Self) {
        let (changes, classes) = (self.all.len() as u32, self.classes);
        let moved = |class_change: ClassChange| ClassChange {
            class: class_change.class.saturating_add(classes),
            ..class_change
        };
        self.all.extend(later.all.into_iter().map(moved));
        self.ends.extend(later.ends.into_iter().map(|end| end + changes));
        self.features.extend(later.features);
        self.classes += later.classes;
    }
}

/// By [`Role`].
#[derive(Debug)]
pub(crate) struct ClassChanges(pub [ClassLog; 3]);

impl ClassChanges {
    /// Whether a block can have one. If a cell's features read values of its actors that
    /// change, each event renews whole rows, and the changes would far outnumber the tape's.
    pub fn suits(block: &RowBlock) -> bool {
        let most = block.tape.cells.count() + block.tape.actors.count();
        !block.sensitivity.reaches_cells()
            && most + block.tape.dyads.len() + block.actors() < BACKGROUND as usize
    }

    /// Which class a vector gets depends on the number of threads, but no sum does.
    pub fn new(block: &Arc<RowBlock>) -> Self {
        let tape = &block.tape;
        let changes = |step| (8 + tape.cells.at(step).len() + tape.actors.at(step).len()) as f64;
        let work = Vec::from_iter((0..tape.steps).map(changes));
        let count = (work.iter().sum::<f64>() as usize / FEWEST_CHANGES).max(1);
        let parts = cut_evenly(&work, count.min(rayon::current_num_threads()), 1);
        let parts: Vec<_> =
            parts.into_par_iter().map(|steps| Self::of_steps(block, steps)).collect();
        let joined = parts.into_iter().reduce(|mut whole, later| {
            whole.iter_mut().zip(later).for_each(|(whole, later)| whole.append(later));
            whole
        });
        Self(joined.expect("a block has a step"))
    }

    fn of_steps(block: &Arc<RowBlock>, steps: Range<usize>) -> [ClassLog; 3] {
        let mut changes = Role::ALL
            .map(|role| ClassLog { width: block.features(role).len(), ..ClassLog::default() });
        let slots = (block.tape.cells.count() + steps.len()).next_power_of_two().min(REMEMBERED);
        let mut recent = [(); 3].map(|()| vec![BACKGROUND; slots]);
        let mut changed = ChangedFeatures::new(block, Isa::best());
        for step in steps {
            match step {
                0 => changed.mark_all(0),
                _ if block.tape.is_still(step) => {
                    changes.iter_mut().for_each(|it| it.ends.push(it.all.len() as u32));
                    continue;
                }
                _ => changed.mark_changes(step, |_, _, _| {}),
            }
            for ((role, changes), recent) in
                Role::ALL.into_iter().zip(&mut changes).zip(&mut recent)
            {
                changed.drain(role, |owner, features| {
                    let class = features.map_or(BACKGROUND, |it| changes.class_of(it, recent));
                    changes.all.push(ClassChange { owner, class });
                });
                changes.ends.push(changes.all.len() as u32);
            }
        }
        changes
    }
}
