//! A tape's changes by owner, as `versions.cuh` reads them.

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

    /// Of some sorted `leaves`. `place_of` has each owner's position among `places`, or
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
        let each_change = || {
            let all = (0..changes.steps())
                .flat_map(|step| changes.at(step).iter().map(move |it| (step, it)));
            all.filter_map(|(step, change)| {
                let (leaf, place) = (kept[change.leaf as usize]?, place_of[change.owner as usize]);
                (place != UNLISTED).then_some((step as u32, place as usize, leaf, change.value))
            })
        };

        let (mut starts, mut latest) = (vec![0; places + 1], vec![u32::MAX; places]);
        each_change().for_each(|(step, place, ..)| {
            starts[place + 1] += u32::from(std::mem::replace(&mut latest[place], step) != step);
        });
        starts[0] = 1;
        (0..places).for_each(|at| starts[at + 1] += starts[at]);

        let (count, leaves) = (starts[places] as usize, leaves.len());
        check_memory("laying the design out for the GPU", 8.0 * (count * (leaves + 1)) as f64)?;
        let (mut since, mut values) = (vec![0; count], vec![0.0; count * leaves]);
        let mut present = vec![0; places];
        each_change().for_each(|(step, place, leaf, value)| {
            let version = &mut present[place];
            if *version == 0 || since[*version] != step {
                let before = *version;
                *version = (before + 1).max(starts[place] as usize);
                since[*version] = step;
                values.copy_within(before * leaves..(before + 1) * leaves, *version * leaves);
            }
            values[*version * leaves + leaf] = value;
        });
        Ok(Self {
            starts: queue.upload(&starts)?,
            since: queue.upload(&since)?,
            values: queue.upload(&values)?,
        })
    }

    pub fn arguments(&self) -> [Word; 3] {
        [self.starts.at(0), self.since.at(0), self.values.at(0)]
    }
}
