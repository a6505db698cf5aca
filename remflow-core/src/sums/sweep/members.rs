//! Sums of the actors' features over the members of a class of cells.
//!
//! A feature such as a participation shift is *rare*: it is 0 for most actors throughout a strip.
//! Most members are therefore summed without it.

use pulp::Simd;

use super::features::{ActorTable, OWNERS};
use super::lanes::{self, Lanes, view, view_mut};
use crate::data::{Dyad, Side};
use crate::design::BATCH;
use crate::math::{Buffer, Isa, LANES, packed};

/// A feature is rare if at most one actor in this many has it.
const RARE: usize = 8;
/// A member's actors are requested from memory this many members before they are needed.
const LOOK_AHEAD: usize = 6;

#[derive(Default)]
pub(super) struct Members {
    /// For each side, the features that are not rare, and all features.
    features: [[Vec<usize>; 2]; 2],
    /// For each side and actor, whether it has a rare feature.
    has_rare: [Vec<bool>; 2],
    /// Where each sum of the features that are not rare is among all sums.
    places: Vec<usize>,
    columns: Buffer,
    sums: [Buffer; 2],
}

impl Members {
    pub fn open(&mut self, tables: &[ActorTable; 2], actors: usize) {
        let (mut common, mut before) = (vec![0], 1);
        for (side, table) in tables.iter().enumerate() {
            let all = Vec::from_iter(0..table.features.basis.len());
            self.has_rare[side] = vec![false; actors];
            self.features[0][side].clear();
            for &k in &all {
                let has = |&actor: &usize| !lanes::is_zero(&table.get(actor as u32).1[k]);
                let some = Vec::from_iter((0..actors).filter(has).take(actors / RARE + 1));
                if some.len() > actors / RARE {
                    self.features[0][side].push(k);
                    common.push(before + k);
                } else {
                    some.iter().for_each(|&actor| self.has_rare[side][actor] = true);
                }
            }
            before += all.len();
            self.features[1][side] = all;
        }
        self.places =
            packed::entries(common.len()).map(|(k, l)| packed::at(common[k], common[l])).collect();
        self.columns.reserve(before * BATCH);
    }

    #[inline(always)]
    pub fn has_rare(&self, dyad: Dyad) -> bool {
        self.has_rare[0][dyad.sender as usize] | self.has_rare[1][dyad.receiver as usize]
    }

    /// The [`packed`] sums of (1, the actors' features) over the members between the outer `bounds`.
    /// Those before the middle one have no rare feature.
    #[inline(always)]
    pub fn sum(
        &mut self,
        simd: impl Simd,
        members: &[Dyad],
        bounds: [usize; 3],
        tables: &[ActorTable; 2],
        isa: Isa,
    ) -> &[Lanes] {
        let mut length = 0;
        for (part, ([of_senders, of_receivers], sums)) in
            self.features.iter().zip(&mut self.sums).enumerate()
        {
            let count = of_senders.len() + of_receivers.len();
            length = packed::len(count + 1);
            let sums = lanes::zeros(sums, length).as_flattened_mut();
            for first in (bounds[part]..bounds[part + 1]).step_by(OWNERS) {
                let (own, columns) =
                    (first..bounds[part + 1].min(first + OWNERS), view_mut(&mut self.columns));
                for (at, member) in own.clone().enumerate() {
                    if let Some(&later) = members.get(member + LOOK_AHEAD) {
                        for side in Side::BOTH {
                            tables[side as usize].prefetch_some(
                                side.actor(later),
                                &self.features[part][side as usize],
                            );
                        }
                    }
                    let ((a, sender), (b, receiver)) = (
                        tables[0].get(members[member].sender),
                        tables[1].get(members[member].receiver),
                    );
                    columns[at] = lanes::mul(simd, a, b);
                    for (column, &k) in (1..).zip(of_senders) {
                        columns[column * OWNERS + at] = sender[k];
                    }
                    for (column, &k) in (1 + of_senders.len()..).zip(of_receivers) {
                        columns[column * OWNERS + at] = receiver[k];
                    }
                }
                isa.gram_by_lane(
                    &self.columns[..own.len() * LANES],
                    count,
                    &|k| &self.columns[(k + 1) * BATCH..],
                    sums,
                );
            }
        }
        let [common, all] = &mut self.sums;
        let all = &mut view_mut(all)[..length];
        for (&place, &sum) in self.places.iter().zip(view(common)) {
            all[place] = lanes::add(simd, all[place], sum);
        }
        all
    }
}
