//! The background of a part: its pairs of actors, class by class.

use super::{Divider, Interval, SETTLED, add_to_total};
use crate::data::Side;
use crate::math::{LANES, packed, with_simd};
use crate::sums::background::add_pairs;
use crate::sums::sweep::Sweep;
use crate::sums::sweep::lanes::{self, Lanes, view_mut};
use crate::sums::sweep::pairs::ActorGroups;

impl Divider {
    /// Pairs those whose class has stopped changing, or who settle in a leaf, with all who have
    /// settled in the meantime.
    pub(super) fn pair_with_settled(
        &mut self,
        sweep: &mut Sweep,
        weights: &[Lanes; LANES],
        parent: &Interval,
        part: &mut Interval,
    ) {
        let Sweep { tables, raw, pairs, block, .. } = sweep;
        if part.settled.is_empty() {
            part.settled = Side::BOTH.map(|side| ActorGroups::new(block, side, self.order)).into();
        }
        part.settled.iter_mut().for_each(|own| own.firsts.clear());
        for (own, above) in part.settled.iter_mut().zip(&parent.settled) {
            own.resample(above, weights, raw, self.isa);
        }
        with_simd!(self.isa, |simd| {
            for (at, table) in tables.iter().enumerate() {
                let width = self.widths[at];
                for (&actor, _) in
                    parent.actors[at].iter().zip(&parent.is_paired[at]).filter(|it| !it.1)
                {
                    let place = self.places[at][actor as usize] as usize;
                    if part.is_paired[at].get(place) == Some(&false) {
                        continue;
                    }
                    let [of_actor, sums] = &mut self.scratch;
                    let sums = lanes::zeros(sums, width);
                    pairs.add_partners(actor, &part.settled[1 - at], raw, sums);
                    sums[width - 1] = sums[0];
                    if place == SETTLED as usize {
                        let total = view_mut(&mut part.total);
                        add_to_total(
                            simd,
                            self.order,
                            total,
                            table.get(actor),
                            sums,
                            &self.factors[at],
                            of_actor,
                        );
                    } else {
                        view_mut(&mut part.partners[at])[place * width..][..width]
                            .copy_from_slice(sums);
                    }
                }
            }
        });
    }

    /// Pairs all actors at once. The part must be a leaf.
    pub(super) fn add_whole_background(&mut self, sweep: &mut Sweep, part: &mut Interval) {
        let Sweep { tables, raw, pairs, background: Some(background), .. } = sweep else { return };
        for table in &mut *tables {
            self.largest = self.largest.max(table.renew(&background.actors, raw));
        }
        let (all, total) =
            (background.sum_all_pairs(tables, raw, pairs), view_mut(&mut part.total));
        packed::add_scaled(total.as_flattened_mut(), 1.0, all.as_flattened());
        total[self.sums] = all[0];
    }

    /// Pairs the actors who settle with each other, and with those who stay open.
    pub(super) fn add_background(&mut self, sweep: &mut Sweep, part: &mut Interval) {
        let Sweep { tables, raw, pairs, block, .. } = sweep;
        for ((groups, actors), table) in self.groups.iter_mut().zip(&self.settling).zip(&*tables) {
            groups.sum(actors, table, raw, self.isa);
        }
        let (total, count) =
            (view_mut(&mut part.total), self.order.sums(block.background_features()));
        with_simd!(self.isa, |simd| {
            let [senders, receivers] = &self.groups;
            for (class, &first) in senders.firsts.iter().enumerate() {
                let (own, sums) = (
                    senders.totals(class),
                    lanes::zeros(&mut self.scratch[0], pairs.sums(Side::Receiver)),
                );
                pairs.add_partners(first, receivers, raw, sums);
                add_pairs(&mut total[..count], [own, sums], &self.factors[0]);
                total[self.sums] = lanes::mul_add(simd, own[0], sums[0], total[self.sums]);
            }
            for (side, open) in Side::BOTH.into_iter().zip(&mut self.open_groups) {
                let (at, count) = (side as usize, pairs.sums(side.other()));
                let paired = part.actors[at].iter().zip(&part.is_paired[at]).filter(|it| *it.1);
                open.sort(&Vec::from_iter(paired.map(|it| *it.0)), raw);
                let by_class = lanes::zeros(&mut self.scratch[0], open.firsts.len() * count);
                for (&first, sums) in open.firsts.iter().zip(by_class.chunks_mut(count)) {
                    pairs.add_partners(first, &self.groups[1 - at], raw, sums);
                }
                let partners = view_mut(&mut part.partners[at]).chunks_mut(self.widths[at]);
                let paired = partners.zip(&part.is_paired[at]).filter(|it| *it.1);
                for (&class, (own, _)) in open.classes.iter().zip(paired) {
                    let (sums, gross) =
                        (&by_class[class as usize * count..][..count], own.len() - 1);
                    packed::add_scaled(own.as_flattened_mut(), 1.0, sums.as_flattened());
                    own[gross] = lanes::add(simd, own[gross], sums[0]);
                }
            }
        });
    }
}
