//! All tracks of a model, merged in reading order.

use std::sync::{Arc, OnceLock};

use itertools::Either;
use rayon::prelude::*;

use super::lookup::LookupSource;
use super::nonzero::Nonzero;
use super::program::Leaves;
use super::track::Track;
use crate::data::{Dyad, Side};
use crate::support::{Result, limits};

/// Fewer changes are not worth another thread.
const CHANGES_PER_PART: usize = 200_000;

/// A new raw value for one leaf of an actor or of a cell.
#[derive(Debug, Clone, Copy, Default)]
#[doc(hidden)]
pub struct Change {
    /// The actor or the cell.
    pub owner: u32,
    pub leaf: u32,
    pub value: f64,
}

/// The raw values of all actors, or of all cells, through time.
#[derive(Debug)]
#[doc(hidden)]
pub struct Changes {
    /// The number of actors or cells.
    pub owners: usize,
    /// The number of raw values that each has.
    pub leaves: usize,
    starts: Vec<usize>,
    entries: Vec<Change>,
}

impl Changes {
    /// `owner` gives the actor or cell of a leaf's key.
    fn merge(
        tracks: &[&Track],
        steps: usize,
        owners: usize,
        owner: impl Fn(usize, u32) -> u32 + Sync,
    ) -> Self {
        let mut starts = vec![0; steps + 1];
        for (step, count) in
            tracks.iter().flat_map(|track| track.counts()).filter(|it| it.0 < steps)
        {
            starts[step + 1] += count;
        }
        (0..steps).for_each(|step| starts[step + 1] += starts[step]);
        let blanks = rayon::iter::repeat_n(Change::default(), starts[steps]);
        let mut entries: Vec<_> = blanks.with_min_len(CHANGES_PER_PART).collect();

        let (mut parts, mut rest, mut first) = (Vec::new(), &mut entries[..], 0);
        while !rest.is_empty() {
            let end =
                starts.partition_point(|&it| it < starts[first] + CHANGES_PER_PART).min(steps);
            let own = rest.split_off_mut(..starts[end] - starts[first]).expect("they are counted");
            parts.push((std::mem::replace(&mut first, end)..end, own));
        }
        parts.into_par_iter().for_each(|(steps, entries)| {
            let mut by_step = Vec::from_iter(tracks.iter().map(|track| track.by_step(steps.start)));
            let mut entries = entries.iter_mut();
            for _ in steps {
                for (leaf, changes) in by_step.iter_mut().flat_map(Iterator::next).enumerate() {
                    for ((key, value), entry) in changes.zip(&mut entries) {
                        *entry = Change { owner: owner(leaf, key), leaf: leaf as u32, value };
                    }
                }
            }
        });
        Self { owners, leaves: tracks.len(), starts, entries }
    }

    /// The changes that take effect in `steps`.
    pub fn during(&self, steps: std::ops::Range<usize>) -> &[Change] {
        &self.entries[self.starts[steps.start]..self.starts[steps.end]]
    }

    pub fn at(&self, step: usize) -> &[Change] {
        self.during(step..step + 1)
    }

    /// For each leaf, its values other than 0, summed over the steps.
    pub(crate) fn steps_in_use(&self) -> Vec<f64> {
        let (mut nonzero, mut sums) = (Nonzero::new(self), vec![0.0; self.leaves]);
        for (left, step) in (1..self.starts.len()).rev().zip(0..) {
            for change in self.at(step) {
                sums[change.leaf as usize] += left as f64 * f64::from(nonzero.play(change));
            }
        }
        sums
    }

    pub fn steps(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }
}

#[derive(Debug)]
#[doc(hidden)]
pub struct Tape {
    /// The number of selected time points.
    pub steps: usize,
    /// The dyad of each cell, sorted.
    pub dyads: Vec<Dyad>,
    /// The first cell of each sender, then the number of cells.
    pub row_starts: Vec<usize>,
    pub actors: Arc<Changes>,
    pub cells: Changes,
    /// For each leaf of the cells.
    pub(crate) on_demand: Vec<Option<LookupSource>>,
    by_receiver: OnceLock<Vec<Vec<u32>>>,
}

impl Tape {
    /// The cells that have `actor` on a side, in order.
    pub(crate) fn cells_of(&self, side: Side, actor: u32) -> impl ExactSizeIterator<Item = u32> {
        let actor = actor as usize;
        let by_receiver = || {
            let mut lists = vec![Vec::new(); self.actors.owners];
            (0..).zip(&self.dyads).for_each(|(cell, it)| lists[it.receiver as usize].push(cell));
            lists
        };
        match side {
            Side::Sender => {
                Either::Left(self.row_starts[actor] as u32..self.row_starts[actor + 1] as u32)
            }
            Side::Receiver => {
                Either::Right(self.by_receiver.get_or_init(by_receiver)[actor].iter().copied())
            }
        }
    }

    /// A tape whose cells are the dyads that some track has a value for.
    pub(crate) fn new(leaves: &Leaves, actors: usize, steps: usize) -> Result<Self> {
        let mut keys = Vec::new();
        for (leaf, cells) in leaves.cells.iter().enumerate() {
            keys.extend(
                cells.dyads.iter().zip(0u32..).map(|(&dyad, key)| (dyad, leaf as u32, key)),
            );
        }
        keys.par_sort_unstable_by_key(|&(dyad, ..)| dyad.ordinal());
        let mut cell_of: Vec<_> =
            leaves.cells.iter().map(|cells| vec![0; cells.dyads.len()]).collect();
        let mut dyads = Vec::new();
        for (dyad, leaf, key) in keys {
            if dyads.last() != Some(&dyad) {
                dyads.push(dyad);
            }
            cell_of[leaf as usize][key as usize] = dyads.len() as u32 - 1;
        }
        limits::check("the number of cells", dyads.len(), limits::CELLS)?;

        let actor_tracks: Vec<&Track> = leaves.actors.iter().map(|track| &**track).collect();
        let cell_tracks: Vec<&Track> = leaves.cells.iter().map(|cells| &cells.track).collect();
        let (of_actors, of_cells) = rayon::join(
            || Changes::merge(&actor_tracks, steps, actors, |_, actor| actor),
            || {
                Changes::merge(&cell_tracks, steps, dyads.len(), |leaf, key| {
                    cell_of[leaf][key as usize]
                })
            },
        );
        let on_demand = leaves.cells.iter().map(|cells| cells.on_demand.clone()).collect();
        Ok(Self { on_demand, ..Self::assemble(steps, dyads, Arc::new(of_actors), of_cells) })
    }

    /// The same values on a tape whose cells are exactly the sorted `dyads`.
    pub fn on(&self, dyads: Vec<Dyad>) -> Self {
        let moved: Vec<_> = self
            .dyads
            .par_iter()
            .map(|dyad| dyads.binary_search(dyad).ok().map(|at| at as u32))
            .collect();
        let (mut starts, mut entries) = (vec![0], Vec::new());
        for step in 0..self.steps {
            let kept =
                |change: &Change| Some(Change { owner: moved[change.owner as usize]?, ..*change });
            entries.extend(self.cells.at(step).iter().filter_map(kept));
            starts.push(entries.len());
        }
        let cells = Changes { owners: dyads.len(), leaves: self.cells.leaves, starts, entries };
        Self::assemble(self.steps, dyads, self.actors.clone(), cells)
    }

    fn assemble(steps: usize, dyads: Vec<Dyad>, actors: Arc<Changes>, cells: Changes) -> Self {
        let first_cell = |sender| dyads.partition_point(|dyad| (dyad.sender as usize) < sender);
        Self {
            steps,
            on_demand: Vec::new(),
            by_receiver: OnceLock::new(),
            row_starts: (0..=actors.owners).map(first_cell).collect(),
            dyads,
            actors,
            cells,
        }
    }

    /// The cell of `dyad`, if it has one. `next` is moved past the dyad, which spares the search
    /// when dyads are asked for in order.
    #[inline]
    pub fn cell(&self, dyad: Dyad, next: &mut usize) -> Option<usize> {
        let is_before = |cell: &Dyad| cell.ordinal() < dyad.ordinal();
        if !self.dyads[..*next].last().is_none_or(is_before)
            || self.dyads.get(*next).is_some_and(is_before)
        {
            let row =
                self.row_starts[dyad.sender as usize]..self.row_starts[dyad.sender as usize + 1];
            *next = row.start + self.dyads[row].partition_point(is_before);
        }
        let (cell, is_found) = (*next, self.dyads.get(*next) == Some(&dyad));
        *next += usize::from(is_found);
        is_found.then_some(cell)
    }

    /// Whether no value changes at `step`.
    pub(crate) fn is_still(&self, step: usize) -> bool {
        self.actors.at(step).is_empty() && self.cells.at(step).is_empty()
    }

    pub fn bytes(&self) -> f64 {
        let changes = (self.actors.count() + self.cells.count()) * size_of::<Change>();
        (changes + self.dyads.len() * size_of::<Dyad>() + self.steps * 16) as f64
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;
    use crate::design::{ActorKeys, Recorder};

    #[test]
    fn long_tracks_are_merged_in_order() {
        // Leaf k changes 1,000 actors at each step that k + 2 divides.
        let (steps, changes) = (900, |step: usize, leaf: usize| step.is_multiple_of(leaf + 2));
        let value = |step: usize, actor: u32| (1 + step) as f64 + f64::from(actor) / 1024.0;
        let tracks = [0, 1].map(|leaf| {
            let mut recorder = Recorder::with(ActorKeys);
            for step in 0..steps {
                let actors = (0..1000).filter(|_| changes(step, leaf));
                actors.for_each(|actor| recorder.set(actor, value(step, actor)));
                recorder.end_time_point(1);
            }
            recorder.finish()
        });
        let merged = Changes::merge(&tracks.each_ref(), steps, 1000, |_, actor| actor);
        assert!(merged.count() > 3 * CHANGES_PER_PART);
        for step in 0..steps {
            let expected = iproduct!((0..2).filter(|&leaf| changes(step, leaf)), 0..1000);
            let expected = expected.map(|(leaf, actor)| (leaf as u32, actor, value(step, actor)));
            let found = merged.at(step).iter().map(|it| (it.leaf, it.owner, it.value));
            assert!(found.eq(expected), "step {step}");
        }
    }
}
