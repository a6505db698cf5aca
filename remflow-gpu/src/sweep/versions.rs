//! A tape's changes by owner, as `versions.cuh` reads them.

use std::ops::Range;

use rayon::prelude::*;
use remflow_core::design::{Changes, Tape};
use remflow_core::support::limits::check_memory;
use remflow_core::{Error, Result};

use super::UNLISTED;
use crate::queue::{DeviceBuffer, Queue, Word};

/// The most bytes that `changes` take as versions.
pub(crate) fn most_bytes(changes: &Changes) -> f64 {
    4.0 * changes.owners as f64 + changes.count() as f64 * (4.0 + 8.0 * changes.leaves as f64)
}

pub(crate) struct Versions {
    starts: DeviceBuffer<u32>,
    since: DeviceBuffer<u32>,
    values: DeviceBuffer<f64>,
}

impl Versions {
    pub fn of_actors(queue: &mut Queue, tape: &Tape, leaves: &[usize]) -> Result<Self> {
        let actors = tape.actors.owners;
        Self::upload(queue, &tape.actors, leaves, &Vec::from_iter(0..actors as u32), actors)
    }

    /// Of some sorted `leaves`. `place_of` has each owner's position among `places`, which rises, or
    /// [`UNLISTED`]. The places that no owner takes stay zero.
    pub fn upload(
        queue: &mut Queue,
        changes: &Changes,
        leaves: &[usize],
        place_of: &[u32],
        places: usize,
    ) -> Result<Self> {
        if changes.count().max(places) >= u32::MAX as usize {
            return Err(Error::Limit(format!(
                "the design has {} changes, above the limit of {} for backend='cuda'",
                changes.count().max(places),
                u32::MAX - 1
            )));
        }
        let kept = Vec::from_iter((0..changes.leaves).map(|leaf| leaves.binary_search(&leaf).ok()));
        let length = changes.owners.div_ceil(rayon::current_num_threads()).max(1);
        let parts = Vec::from_iter((0..changes.owners).step_by(length).map(|first| Owners {
            changes,
            kept: &kept,
            place_of,
            range: first..changes.owners.min(first + length),
        }));
        let counts: Vec<_> = parts.par_iter().map(Owners::count).collect();
        let mut starts = vec![0; places + 1];
        for (&place, &count) in place_of.iter().zip(counts.iter().flatten()).filter(|it| *it.1 > 0)
        {
            starts[place as usize + 1] = count;
        }
        starts[0] = 1;
        (0..places).for_each(|at| starts[at + 1] += starts[at]);

        let (count, leaves) = (starts[places] as usize, leaves.len());
        check_memory("laying the design out for the GPU", 8.0 * (count * (leaves + 1)) as f64)?;
        let (mut since, mut values, mut first) =
            (queue.zeros(count)?, queue.zeros(count * leaves)?, 1);
        let parts = parts.par_iter().zip(&counts).map(|(own, counts)| own.versions(counts, leaves));
        for (own_since, own_values) in parts.collect::<Vec<_>>() {
            queue.write(&mut since, first, &own_since)?;
            queue.write(&mut values, first * leaves, &own_values)?;
            first += own_since.len();
        }
        Ok(Self { starts: queue.upload(&starts)?, since, values })
    }

    pub fn arguments(&self) -> [Word; 3] {
        [self.starts.at(0), self.since.at(0), self.values.at(0)]
    }
}

/// The owners whose versions one thread writes.
struct Owners<'a> {
    changes: &'a Changes,
    /// For each leaf, its position among those that are wanted.
    kept: &'a [Option<usize>],
    place_of: &'a [u32],
    range: Range<usize>,
}

impl Owners<'_> {
    /// Shows each wanted change: its step, its owner among these, the leaf's position and its value.
    fn each_change(&self, mut visit: impl FnMut(u32, usize, usize, f64)) {
        for step in 0..self.changes.steps() {
            for change in self.changes.at(step) {
                let owner = change.owner as usize;
                if self.range.contains(&owner)
                    && let Some(leaf) = self.kept[change.leaf as usize]
                    && self.place_of[owner] != UNLISTED
                {
                    visit(step as u32, owner - self.range.start, leaf, change.value);
                }
            }
        }
    }

    /// How many versions each has.
    fn count(&self) -> Vec<u32> {
        let mut found = vec![(0, u32::MAX); self.range.len()];
        self.each_change(|step, owner, _, _| {
            let (count, latest) = &mut found[owner];
            *count += u32::from(std::mem::replace(latest, step) != step);
        });
        found.iter().map(|it| it.0).collect()
    }

    /// The first step of each version, and its values of this many `leaves`.
    fn versions(&self, counts: &[u32], leaves: usize) -> (Vec<u32>, Vec<f64>) {
        // For each owner, its next version and the step of its latest.
        let (mut cursors, mut all) = (Vec::with_capacity(counts.len()), 0);
        for count in counts {
            cursors.push((all, u32::MAX));
            all += count;
        }
        let (mut since, mut values) = (vec![0; all as usize], vec![0.0; all as usize * leaves]);
        self.each_change(|step, owner, leaf, value| {
            let (next, latest) = &mut cursors[owner];
            if *latest != step {
                let own = *next as usize;
                if *latest != u32::MAX {
                    values.copy_within((own - 1) * leaves..own * leaves, own * leaves);
                }
                (since[own], *next, *latest) = (step, *next + 1, step);
            }
            values[(*next as usize - 1) * leaves + leaf] = value;
        });
        (since, values)
    }
}
