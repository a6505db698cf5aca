//! Sums of the actors' features over the members of a class of cells.
//!
//! A feature such as a participation shift is *rare*: it is 0 for most actors throughout a strip.
//! Members are summed in four groups, by which of their ends have such a feature.

use pulp::Simd;

use super::features::{ActorTable, OWNERS};
use super::lanes::{self, Lanes, ZERO, view, view_mut};
use crate::data::Dyad;
use crate::design::BATCH;
use crate::math::{Buffer, Isa, LANES, packed};

/// A feature is rare if at most one actor in this many has it.
const RARE: usize = 8;

/// The members of a class whose ends have the same features.
#[derive(Default)]
struct MemberGroup {
    dyads: Vec<Dyad>,
    /// Those features, for each side.
    features: [Vec<usize>; 2],
    /// Where each of their sums is among all sums.
    places: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Members {
    /// The group of a member is the sum of what its two ends have here: 1 for a sender with a rare
    /// feature, and 2 for such a receiver.
    marks: [Vec<u8>; 2],
    groups: [MemberGroup; 4],
    marked: Vec<Dyad>,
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
        for (number, group) in self.groups.iter_mut().enumerate() {
            group.features = [0, 1].map(|side| match number >> side & 1 {
                0 => common[side].clone(),
                _ => (0..counts[side]).collect(),
            });
            let [own, other] = &group.features;
            let own = own.iter().map(|k| 1 + k).chain(other.iter().map(|k| 1 + counts[0] + k));
            let all = Vec::from_iter([0].into_iter().chain(own));
            group.places =
                packed::entries(all.len()).map(|(k, l)| packed::at(all[k], all[l])).collect();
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
        // Most members are of the first group, which is therefore filled without a branch.
        let [plain, others @ ..] = &mut self.groups;
        plain.dyads.extend(dyads);
        let (mut kept, mut marked) = (0, 0);
        self.marked.resize(self.marked.len().max(dyads.len()), Dyad::new(0, 0));
        let group = |dyad: Dyad| {
            usize::from(self.marks[0][dyad.sender as usize] | self.marks[1][dyad.receiver as usize])
        };
        for &dyad in dyads {
            (plain.dyads[kept], self.marked[marked]) = (dyad, dyad);
            let is_plain = usize::from(group(dyad) == 0);
            (kept, marked) = (kept + is_plain, marked + 1 - is_plain);
        }
        plain.dyads.truncate(kept);
        self.marked[..marked].iter().for_each(|&dyad| others[group(dyad) - 1].dyads.push(dyad));
        let all = lanes::zeros(&mut self.sums, self.groups[3].places.len());
        for (number, group) in
            self.groups.iter_mut().enumerate().filter(|it| !it.1.dyads.is_empty())
        {
            let sums = lanes::zeros(&mut self.of_group, group.places.len());
            match (number, group.features.each_ref().map(Vec::len)) {
                (0, [1, 1]) => group.add_two_features(simd, &self.compact, sums),
                _ => group.add(simd, tables, &mut self.columns, sums, isa),
            }
            for (&place, &sum) in group.places.iter().zip(&*sums) {
                all[place] = lanes::add(simd, all[place], sum);
            }
            group.dyads.clear();
        }
        all
    }
}

impl MemberGroup {
    /// The usual case, whose sums fit in registers.
    #[inline(always)]
    fn add_two_features(&self, simd: impl Simd, compact: &[Buffer; 2], out: &mut [Lanes]) {
        let mut sums = [ZERO; 6];
        let [senders, receivers] = compact.each_ref().map(|it| view(it).as_chunks::<2>().0);
        for dyad in &self.dyads {
            let ([a, x], [b, y]) =
                (senders[dyad.sender as usize], receivers[dyad.receiver as usize]);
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

    #[inline(always)]
    fn add(
        &self,
        simd: impl Simd,
        tables: &[ActorTable; 2],
        columns: &mut Buffer,
        sums: &mut [Lanes],
        isa: Isa,
    ) {
        let [of_senders, of_receivers] = &self.features;
        for dyads in self.dyads.chunks(OWNERS) {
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
