//! A tape's changes by owner, as `versions.cuh` reads them.

use remflow_core::design::Changes;
use remflow_core::support::limits::check_memory;
use remflow_core::{Error, Result};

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
    /// `place` gives each owner's position among `places`. Those that none takes stay zero.
    pub fn upload(
        queue: &mut Queue,
        changes: &Changes,
        steps: usize,
        places: usize,
        place: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        if changes.count().max(places) >= u32::MAX as usize {
            return Err(Error::Limit(format!(
                "the design has {} changes, above the limit of {} for backend='cuda'",
                changes.count().max(places),
                u32::MAX - 1
            )));
        }
        let each_change = || {
            (0..steps).flat_map(|step| changes.at(step).iter().map(move |one| (step as u32, one)))
        };

        let (mut starts, mut latest) = (vec![0; places + 1], vec![None; changes.owners]);
        for (step, change) in each_change() {
            let is_new = latest[change.owner as usize].replace(step) != Some(step);
            starts[place(change.owner as usize) + 1] += u32::from(is_new);
        }
        starts[0] = 1;
        (0..places).for_each(|at| starts[at + 1] += starts[at]);

        let (count, leaves) = (starts[places] as usize, changes.leaves);
        check_memory("laying the design out for the GPU", 8.0 * (count * (leaves + 1)) as f64)?;
        let (mut since, mut values) = (vec![0; count], vec![0.0; count * leaves]);
        let mut present = vec![0; changes.owners];
        for (step, change) in each_change() {
            let version = &mut present[change.owner as usize];
            if *version == 0 || since[*version] != step {
                let before = *version;
                *version = (before + 1).max(starts[place(change.owner as usize)] as usize);
                since[*version] = step;
                values.copy_within(before * leaves..(before + 1) * leaves, *version * leaves);
            }
            values[*version * leaves + change.leaf as usize] = change.value;
        }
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
