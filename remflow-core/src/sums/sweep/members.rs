//! Sums of the actors' features over the members of a class of cells.
//!
//! A feature such as a participation shift is *rare*: it is 0 for most actors throughout a strip.
//! All members are summed with the other features. Those with a rare one are summed again, in three
//! groups by which of their ends have it, for the products that the first sum lacks.

use pulp::Simd;
use rustc_hash::FxHashSet;

use super::features::{ActorTable, OWNERS};
use super::lanes::{self, Lanes, ZERO, view, view_mut};
use crate::data::Dyad;
use crate::design::BATCH;
use crate::math::{Buffer, Isa, LANES, packed};

/// A feature is rare if at most one actor in this many has it.
const RARE: usize = 8;

/// The features that are summed for some members of a class.
#[derive(Default)]
struct MemberGroup {
    /// For each side.
    features: [Vec<usize>; 2],
    /// For each sum that it supplies, its place among its own and among all sums.
    places: Vec<(usize, usize)>,
}

#[derive(Default)]
pub(super) struct Members {
    /// The group of a member is the sum of what its two ends have here: 1 for a sender with a rare
    /// feature, and 2 for such a receiver.
    marks: [Vec<u8>; 2],
    groups: [MemberGroup; 4],
    marked: Vec<Dyad>,
    of_groups: [Vec<Dyad>; 3],
    /// If each side has one feature that is not rare: each actor's weight and that feature. Without
    /// the others between them, they fit in the cache.
    compact: [Buffer; 2],
    columns: Buffer,
    of_group: Buffer,
    sums: Buffer,
}

impl Members {
    pub fn open(&mut self, tables: &[ActorTable; 2], actors: usize) {
        let counts = tables.each_ref().map(|table| table.features.basis.len());
        let common = [0, 1].map(|side| {
            self.marks[side] = vec![0; actors];
            let is_common = |&k: &usize| {
                let has = |&actor: &usize| !lanes::is_zero(&tables[side].get(actor as u32).1[k]);
                let some = Vec::from_iter((0..actors).filter(has).take(actors / RARE + 1));
                let is_common = some.len() > actors / RARE;
                some.iter().filter(|_| !is_common).for_each(|&it| self.marks[side][it] = 1 << side);
                is_common
            };
            Vec::from_iter((0..counts[side]).filter(is_common))
        });
        for ((compact, table), common) in self.compact.iter_mut().zip(tables).zip(&common) {
            if let [only] = common[..] {
                compact.reserve(2 * actors * LANES);
                for (actor, out) in (0..actors as u32).zip(view_mut(compact).as_chunks_mut().0) {
                    *out = [table.get(actor).0, table.get(actor).1[only]];
                }
            }
        }
        let mut of_all_members = FxHashSet::default();
        for (number, group) in self.groups.iter_mut().enumerate() {
            group.features = [0, 1].map(|side| match number >> side & 1 {
                0 => common[side].clone(),
                _ => (0..counts[side]).collect(),
            });
            let [own, other] = &group.features;
            let own = own.iter().map(|k| 1 + k).chain(other.iter().map(|k| 1 + counts[0] + k));
            let all = Vec::from_iter([0].into_iter().chain(own));
            let places = packed::entries(all.len()).map(|(k, l)| packed::at(all[k], all[l]));
            group.places =
                places.enumerate().filter(|it| !of_all_members.contains(&it.1)).collect();
            if number == 0 {
                of_all_members.extend(group.places.iter().map(|it| it.1));
            }
        }
        self.columns.reserve((1 + counts[0] + counts[1]) * BATCH);
    }

    /// The [`packed`] sums of (1, the actors' features) over some dyads.
    #[inline(always)]
    pub fn sum(
        &mut self,
        simd: impl Simd,
        dyads: &[Dyad],
        tables: &[ActorTable; 2],
        isa: Isa,
    ) -> &[Lanes] {
        self.marked.resize(self.marked.len().max(dyads.len()), Dyad::new(0, 0));
        let ([senders, receivers], marked) =
            (self.marks.each_ref().map(|it| &it[..]), &mut self.marked[..]);
        let group_of = |dyad: Dyad| {
            usize::from(senders[dyad.sender as usize] | receivers[dyad.receiver as usize])
        };
        let mut count = 0;
        // Without a branch, since no pattern tells which members are marked.
        let mut note = |dyad: Dyad| {
            marked[count] = dyad;
            count += usize::from(group_of(dyad) != 0);
        };
        let all = lanes::zeros(&mut self.sums, self.groups[3].sums());
        let [plain, others @ ..] = &self.groups;
        let sums = lanes::zeros(&mut self.of_group, plain.sums());
        if plain.features.iter().all(|own| own.len() == 1) {
            add_two_features(simd, dyads, &self.compact, sums, note);
        } else {
            dyads.iter().for_each(|&dyad| note(dyad));
            plain.add(simd, dyads, tables, &mut self.columns, sums, isa);
        }
        plain.places.iter().for_each(|&(own, place)| all[place] = sums[own]);

        marked[..count].iter().for_each(|&dyad| self.of_groups[group_of(dyad) - 1].push(dyad));
        for (group, dyads) in others.iter().zip(&mut self.of_groups).filter(|it| !it.1.is_empty()) {
            let sums = lanes::zeros(&mut self.of_group, group.sums());
            group.add(simd, dyads, tables, &mut self.columns, sums, isa);
            for &(own, place) in &group.places {
                all[place] = lanes::add(simd, all[place], sums[own]);
            }
            dyads.clear();
        }
        all
    }
}

impl MemberGroup {
    fn sums(&self) -> usize {
        packed::len(1 + self.features[0].len() + self.features[1].len())
    }

    #[inline(always)]
    fn add(
        &self,
        simd: impl Simd,
        dyads: &[Dyad],
        tables: &[ActorTable; 2],
        columns: &mut Buffer,
        sums: &mut [Lanes],
        isa: Isa,
    ) {
        let [of_senders, of_receivers] = &self.features;
        for dyads in dyads.chunks(OWNERS) {
            let slots = view_mut(columns);
            for (at, dyad) in dyads.iter().enumerate() {
                let ((a, sender), (b, receiver)) =
                    (tables[0].get(dyad.sender), tables[1].get(dyad.receiver));
                slots[at] = lanes::mul(simd, a, b);
                for (column, &k) in (1..).zip(of_senders) {
                    slots[column * OWNERS + at] = sender[k];
                }
                for (column, &k) in (1 + of_senders.len()..).zip(of_receivers) {
                    slots[column * OWNERS + at] = receiver[k];
                }
            }
            let (weights, count) =
                (&columns[..dyads.len() * LANES], of_senders.len() + of_receivers.len());
            isa.gram_by_lane(
                weights,
                count,
                &|k| &columns[(k + 1) * BATCH..],
                sums.as_flattened_mut(),
            );
        }
    }
}

/// The usual case, whose sums fit in registers. `note` sees each dyad while its arithmetic is under way.
#[inline(always)]
fn add_two_features(
    simd: impl Simd,
    dyads: &[Dyad],
    compact: &[Buffer; 2],
    out: &mut [Lanes],
    mut note: impl FnMut(Dyad),
) {
    let mut sums = [ZERO; 6];
    let [senders, receivers] = compact.each_ref().map(|it| view(it).as_chunks::<2>().0);
    for &dyad in dyads {
        note(dyad);
        let ([a, x], [b, y]) = (senders[dyad.sender as usize], receivers[dyad.receiver as usize]);
        let weight = lanes::mul(simd, a, b);
        let (of_x, of_y) = (lanes::mul(simd, weight, x), lanes::mul(simd, weight, y));
        sums = [
            lanes::add(simd, sums[0], weight),
            lanes::add(simd, sums[1], of_x),
            lanes::mul_add(simd, of_x, x, sums[2]),
            lanes::add(simd, sums[3], of_y),
            lanes::mul_add(simd, of_y, x, sums[4]),
            lanes::mul_add(simd, of_y, y, sums[5]),
        ];
    }
    out.copy_from_slice(&sums);
}
