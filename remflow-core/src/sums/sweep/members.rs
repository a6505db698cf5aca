//! Sums of the actors' features over the members of a class of cells.
//!
//! A feature such as a participation shift is *rare*: it is 0 for most actors throughout a strip.
//! All members are summed with the other features. Those with a rare one are summed again, in three
//! groups by which of their ends have it, for the products that the first sum lacks.

use pulp::Simd;
use rustc_hash::{FxHashMap, FxHashSet};

use super::features::{ActorTable, OWNERS};
use super::lanes::{self, Lanes, ZERO, view, view_mut};
use crate::data::Dyad;
use crate::design::BATCH;
use crate::math::{Buffer, Isa, LANES, Order};

/// A feature is rare if at most one actor in this many has it.
const RARE: usize = 8;

/// With more on a side, the sums of a member are far from fitting in registers.
const MOST_COMPACT: usize = 3;

/// The features that are summed for some members of a class.
#[derive(Default)]
struct MemberGroup {
    /// For each side.
    features: [Vec<usize>; 2],
    /// For each sum that it supplies, its place among its own and among all sums.
    places: Vec<(usize, usize)>,
}

pub(super) struct Members {
    order: Order,
    /// The group of a member is the sum of the lowest two bits that its ends have here: 1 for a sender
    /// with a rare feature, and 2 for such a receiver. The other bits are the actor's place in `compact`.
    marks: [Vec<u32>; 2],
    groups: [MemberGroup; 4],
    marked: Vec<Dyad>,
    of_groups: [Vec<Dyad>; 3],
    /// The most features that are not rare on a side. Unless those are many, each side has its distinct
    /// records of a weight and so many features, which are few enough to fit in the cache.
    common: usize,
    compact: [Buffer; 2],
    columns: Buffer,
    of_group: Buffer,
    sums: Buffer,
}

impl Members {
    pub fn new(order: Order) -> Self {
        let (marks, groups, marked, of_groups, compact) = Default::default();
        let [columns, of_group, sums] = Default::default();
        Self {
            order,
            marks,
            groups,
            marked,
            of_groups,
            common: 0,
            compact,
            columns,
            of_group,
            sums,
        }
    }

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
        self.common = common[0].len().max(common[1].len());
        let is_compact = self.common <= MOST_COMPACT;
        for side in (0..2).filter(|_| is_compact) {
            let features = (&common[side][..], self.common);
            fill_compact(&tables[side], features, &mut self.compact[side], &mut self.marks[side]);
        }
        let (order, mut of_all_members) = (self.order, FxHashSet::default());
        for (number, group) in self.groups.iter_mut().enumerate() {
            group.features = [0, 1].map(|side| match number >> side & 1 {
                0 => common[side].clone(),
                _ => (0..counts[side]).collect(),
            });
            let [own, other] = &group.features;
            let own = own.iter().map(|k| 1 + k).chain(other.iter().map(|k| 1 + counts[0] + k));
            let all = Vec::from_iter([0].into_iter().chain(own));
            // In compact records, features of 0 make up for those that a side lacks.
            let lacking = if number == 0 && is_compact { self.common - common[0].len() } else { 0 };
            let padded = |k: usize| if k > group.features[0].len() { k + lacking } else { k };
            let places = order
                .entries(all.len() - 1)
                .map(|(k, l)| (order.at(padded(k), padded(l)), order.at(all[k], all[l])));
            group.places = places.filter(|it| !of_all_members.contains(&it.1)).collect();
            if number == 0 {
                of_all_members.extend(group.places.iter().map(|it| it.1));
            }
        }
        self.columns.reserve((1 + counts[0] + counts[1]) * BATCH);
    }

    /// The sums of (1, the actors' features) over some dyads.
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
        let marks_of =
            |dyad: Dyad| [senders[dyad.sender as usize], receivers[dyad.receiver as usize]];
        let group_of = |marks: [u32; 2]| ((marks[0] | marks[1]) & 3) as usize;
        let mut count = 0;
        // Without a branch, since no pattern tells which members are marked.
        let mut note = |dyad: Dyad| {
            let marks = marks_of(dyad);
            marked[count] = dyad;
            count += usize::from(group_of(marks) != 0);
            marks.map(|it| it as usize >> 2)
        };
        let order = self.order;
        let all = lanes::zeros(&mut self.sums, order.sums(self.groups[3].count()));
        let [plain, others @ ..] = &self.groups;
        let sums = lanes::zeros(&mut self.of_group, order.sums(2 * self.common));
        match self.common {
            0 => add_compact::<0>(simd, dyads, &self.compact, (sums, order), note),
            1 => add_compact::<2>(simd, dyads, &self.compact, (sums, order), note),
            2 => add_compact::<4>(simd, dyads, &self.compact, (sums, order), note),
            3 => add_compact::<6>(simd, dyads, &self.compact, (sums, order), note),
            _ => {
                dyads.iter().for_each(|&dyad| _ = note(dyad));
                plain.add(simd, dyads, tables, &mut self.columns, (sums, order), isa);
            }
        }
        plain.places.iter().for_each(|&(own, place)| all[place] = sums[own]);

        marked[..count]
            .iter()
            .for_each(|&dyad| self.of_groups[group_of(marks_of(dyad)) - 1].push(dyad));
        for (group, dyads) in others.iter().zip(&mut self.of_groups).filter(|it| !it.1.is_empty()) {
            let sums = lanes::zeros(&mut self.of_group, order.sums(group.count()));
            group.add(simd, dyads, tables, &mut self.columns, (sums, order), isa);
            for &(own, place) in &group.places {
                all[place] = lanes::add(simd, all[place], sums[own]);
            }
            dyads.clear();
        }
        all
    }
}

impl MemberGroup {
    fn count(&self) -> usize {
        self.features[0].len() + self.features[1].len()
    }

    #[inline(always)]
    fn add(
        &self,
        simd: impl Simd,
        dyads: &[Dyad],
        tables: &[ActorTable; 2],
        columns: &mut Buffer,
        (sums, order): (&mut [Lanes], Order),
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
                order,
                weights,
                count,
                &|k| &columns[(k + 1) * BATCH..],
                sums.as_flattened_mut(),
            );
        }
    }
}

/// Writes each actor's weight with some `features` and zeros up to `count`, and adds the place of that
/// record to its mark. Most actors have the record of another, and share its place.
fn fill_compact(
    table: &ActorTable,
    (features, count): (&[usize], usize),
    compact: &mut Buffer,
    marks: &mut [u32],
) {
    let width = 1 + count;
    compact.reserve(marks.len() * width * LANES);
    let (records, mut latest, mut next) = (view_mut(compact), FxHashMap::default(), 0);
    for (actor, mark) in (0..).zip(marks) {
        let ((weight, values), (earlier, own)) =
            (table.get(actor), records.split_at_mut(next * width));
        own[0] = weight;
        for (at, out) in own[1..width].iter_mut().enumerate() {
            *out = features.get(at).map_or(ZERO, |&k| values[k]);
        }
        let own = own[..width].as_flattened();
        let key =
            own.iter().step_by(LANES - 1).fold(0, |key: u64, it| key.rotate_left(7) ^ it.to_bits());
        let place = latest.entry(key).or_insert(next);
        let bytes = bytemuck::cast_slice::<f64, u8>;
        if *place == next || bytes(earlier[*place * width..][..width].as_flattened()) != bytes(own)
        {
            *place = next;
            next += 1;
        }
        *mark |= (*place as u32) << 2;
    }
}

/// For `K` features, half of them on each side. `note` sees each dyad, and gives the places of its ends.
#[inline(always)]
fn add_compact<const K: usize>(
    simd: impl Simd,
    dyads: &[Dyad],
    compact: &[Buffer; 2],
    (out, order): (&mut [Lanes], Order),
    note: impl FnMut(Dyad) -> [usize; 2],
) {
    match order {
        Order::Information => add_in_registers::<K, true>(simd, dyads, compact, out, note),
        _ => add_in_registers::<K, false>(simd, dyads, compact, out, note),
    }
}

#[inline(always)]
fn add_in_registers<const K: usize, const HAS_PRODUCTS: bool>(
    simd: impl Simd,
    dyads: &[Dyad],
    compact: &[Buffer; 2],
    out: &mut [Lanes],
    mut note: impl FnMut(Dyad) -> [usize; 2],
) {
    let order = if HAS_PRODUCTS { Order::Information } else { Order::Score };
    let (mut total, mut first, mut second) = (ZERO, [ZERO; K], [[ZERO; K]; K]);
    let (records, width) = (compact.each_ref().map(|it| view(it)), 1 + K / 2);
    for &dyad in dyads {
        let places = note(dyad);
        let (sender, receiver) =
            (&records[0][places[0] * width..][..width], &records[1][places[1] * width..][..width]);
        let feature = |k: usize| if k < K / 2 { sender[1 + k] } else { receiver[1 + k - K / 2] };
        let weight = lanes::mul(simd, sender[0], receiver[0]);
        total = lanes::add(simd, total, weight);
        for k in 0..K {
            let weighted = lanes::mul(simd, weight, feature(k));
            first[k] = lanes::add(simd, first[k], weighted);
            for (l, sum) in second[k].iter_mut().enumerate() {
                if HAS_PRODUCTS && l <= k {
                    *sum = lanes::mul_add(simd, weighted, feature(l), *sum);
                }
            }
        }
    }
    out[0] = total;
    for k in 0..K {
        out[order.at(k + 1, 0)] = first[k];
        for (l, &sum) in second[k].iter().enumerate() {
            if HAS_PRODUCTS && l <= k {
                out[order.at(k + 1, l + 1)] = sum;
            }
        }
    }
}
