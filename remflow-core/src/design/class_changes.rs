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
use crate::math::{Isa, prefetch, prefetch_run};
use crate::support::cut_evenly;

/// The class of a cell that is background.
pub(crate) const BACKGROUND: u32 = u32::MAX;

/// Classes are looked up among at most this many recent ones. One that is missed is made again.
const REMEMBERED: usize = 1 << 21;

const LOOKUPS_AT_ONCE: usize = 32;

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
        prefetch_run(&self.features, class as usize * self.width, self.width);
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

/// Writes a [`ClassLog`]. Its lookups miss the cache, so it asks for the memory of many at once.
struct Classifier {
    log: ClassLog,
    /// A hash table of classes.
    recent: Vec<u32>,
    /// The changes that have no class yet: each one's place in the log and in the table.
    waiting: Vec<[usize; 2]>,
    features: Vec<f64>,
}

impl Classifier {
    fn new(width: usize, slots: usize) -> Self {
        let log = ClassLog { width, ..ClassLog::default() };
        Self { log, recent: vec![BACKGROUND; slots], waiting: Vec::new(), features: Vec::new() }
    }

    #[inline]
    fn push(&mut self, owner: u32, features: Option<&[f64]>) {
        self.log.all.push(ClassChange { owner, class: BACKGROUND });
        let Some(features) = features else { return };
        let mut hasher = FxHasher::default();
        features.iter().for_each(|value| hasher.write_u64(value.to_bits().rotate_left(32)));
        let slot = hasher.finish() as usize & (self.recent.len() - 1);
        prefetch(&self.recent, slot);
        self.waiting.push([self.log.all.len() - 1, slot]);
        self.features.extend_from_slice(features);
        if self.waiting.len() == LOOKUPS_AT_ONCE {
            self.look_up();
        }
    }

    fn look_up(&mut self) {
        let log = &mut self.log;
        let known = self.waiting.iter().map(|&[_, slot]| self.recent[slot]);
        known.for_each(|class| log.prefetch(if class == BACKGROUND { 0 } else { class }));
        for (at, [change, slot]) in self.waiting.drain(..).enumerate() {
            let (class, features) =
                (&mut self.recent[slot], &self.features[at * log.width..][..log.width]);
            if *class == BACKGROUND || log.features(*class) != features {
                log.features.extend_from_slice(features);
                (*class, log.classes) = (log.classes, log.classes + 1);
            }
            log.all[change].class = *class;
        }
        self.features.clear();
    }

    fn finish(mut self) -> ClassLog {
        self.look_up();
        self.log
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
        let tape = &block.tape;
        let mut classifiers = Role::ALL.map(|role| {
            let changes = if role == Role::Cell { &tape.cells } else { &*tape.actors };
            let slots = (changes.count() + steps.len()).next_power_of_two().min(REMEMBERED);
            Classifier::new(block.features(role).len(), slots)
        });
        let mut changed = ChangedFeatures::new(block, Isa::best());
        for step in steps {
            let is_still = step > 0 && tape.is_still(step);
            match step {
                0 => changed.mark_all(0),
                _ if is_still => {}
                _ => changed.mark_changes(step, |_, _, _| {}),
            }
            for (role, classifier) in Role::ALL.into_iter().zip(&mut classifiers) {
                if !is_still {
                    changed.drain(role, |owner, features| classifier.push(owner, features));
                }
                classifier.log.ends.push(classifier.log.all.len() as u32);
            }
        }
        classifiers.map(Classifier::finish)
    }
}
