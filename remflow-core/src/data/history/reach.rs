//! How many actors each actor reaches along events.

use itertools::Itertools;
use rayon::prelude::*;

use super::History;
use crate::support::{Control, Result, refuse};

impl History {
    /// For each actor, the other actors on directed paths from it, whatever their order in time.
    pub fn reach(&self, control: &Control) -> Result<Vec<u64>> {
        let mut senders_to = vec![Vec::new(); self.actors().len()];
        for dyad in self.events().iter().map(|event| event.dyad).sorted_unstable().dedup() {
            senders_to[dyad.receiver as usize].push(dyad.sender as usize);
        }
        self.count_targets(control, |masks| {
            let mut is_due: Vec<bool> = masks.iter().map(|&mask| mask != 0).collect();
            let mut due: std::collections::VecDeque<_> =
                is_due.iter().positions(|&it| it).collect();
            while let Some(receiver) = due.pop_front() {
                is_due[receiver] = false;
                for &sender in &senders_to[receiver] {
                    let gains = masks[receiver] & !masks[sender] != 0;
                    masks[sender] |= masks[receiver];
                    if gains && !std::mem::replace(&mut is_due[sender], true) {
                        due.push_back(sender);
                    }
                }
            }
        })
    }

    /// The same on paths whose events follow one another in time.
    pub fn temporal_reach(&self, control: &Control) -> Result<Vec<u64>> {
        self.count_targets(control, |masks| {
            let mut gains = Vec::new();
            for point in (0..self.time_points()).rev() {
                let dyads = self.events_at(point).iter().map(|event| event.dyad);
                gains.extend(dyads.map(|dyad| (dyad.sender, masks[dyad.receiver as usize])));
                gains.drain(..).for_each(|(sender, mask)| masks[sender as usize] |= mask);
            }
        })
    }

    /// Gives 64 actors at a time a bit each, which `spread` passes on to all who reach them.
    fn count_targets(
        &self,
        control: &Control,
        spread: impl Fn(&mut [u64]) + Sync,
    ) -> Result<Vec<u64>> {
        if !self.is_directed() {
            refuse!("reach needs directed events");
        }
        let actors = self.actors().len();
        let add_block = |mut counts: Vec<u64>, block: usize| {
            control.check()?;
            let mut masks = vec![0; actors];
            masks[64 * block..].iter_mut().zip(0..64).for_each(|(mask, bit)| *mask = 1 << bit);
            spread(&mut masks);
            counts
                .iter_mut()
                .zip(masks)
                .for_each(|(count, mask)| *count += u64::from(mask.count_ones()));
            Ok(counts)
        };
        let none = || vec![0; actors];
        let with_itself = control.install(|| {
            let counts = (0..actors.div_ceil(64)).into_par_iter().try_fold(none, add_block);
            counts.try_reduce(none, |a, b| Ok(a.iter().zip(b).map(|(a, b)| a + b).collect()))
        })?;
        Ok(with_itself.into_iter().map(|count| count - 1).collect())
    }
}
