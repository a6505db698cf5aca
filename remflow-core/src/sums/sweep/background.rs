//! Sums over the dyads that are not cells.

use pulp::Simd;

use super::features::{ActorTable, LaneSteps, OWNERS, StripRaw};
use super::lanes::{self, Lanes, ZERO, view, view_mut};
use super::ordered_pairs::OrderedPairs;
use super::pair_table::reordered;
use super::pairs::{ActorGroups, PairFeatures};
use super::rows::RowSums;
use super::staged_pairs::StagedPairs;
use crate::data::{Dyad, Side};
use crate::design::{PairSweep, Role, RowBlock};
use crate::math::{Buffer, Isa, LANES, Order, with_simd};
use crate::sums::background::{
    LARGEST_FACTOR, add_pairs, add_pairs_less_cells, factors, keeps_digits,
};

/// What a [`PairSweep`] needs.
enum PartnerSums {
    ByClass,
    /// With the place of each sum.
    Staged(StagedPairs, Vec<usize>),
    Ordered(Box<OrderedPairs>),
}

pub(super) struct Background {
    pub actors: Vec<u32>,
    groups: [ActorGroups; 2],
    factors: Vec<(u32, u32)>,
    /// For each class of senders, the sums of (1, the receiver's and the pair's features) over all
    /// receivers.
    partners: Buffer,
    all_pairs: Buffer,
    method: PartnerSums,
    isa: Isa,
}

impl Background {
    pub fn new(block: &RowBlock, order: Order, isa: Isa) -> Self {
        Self {
            method: match block.pairs.as_ref().map(|it| &it.sweep) {
                None | Some(PairSweep::ByClass) => PartnerSums::ByClass,
                Some(PairSweep::Staged(groups)) => {
                    let places =
                        reordered(block, groups.iter().flat_map(|it| it.features.clone()), order);
                    PartnerSums::Staged(StagedPairs::new(block, groups, order, isa), places)
                }
                Some(PairSweep::Ordered(compared)) => {
                    PartnerSums::Ordered(OrderedPairs::new(block, compared, order, isa).into())
                }
            },
            actors: (0..block.actors() as u32).collect(),
            groups: Side::BOTH.map(|side| ActorGroups::new(block, side, order)),
            factors: factors(block.features(Role::Sender), block.background_features(), order),
            partners: Buffer::default(),
            all_pairs: Buffer::default(),
            isa,
        }
    }

    pub fn open(&mut self, block: &RowBlock, beta: &[f64], steps: LaneSteps) {
        match &mut self.method {
            PartnerSums::ByClass => {}
            PartnerSums::Staged(staged, _) => staged.open(block, beta, steps),
            PartnerSums::Ordered(ordered) => ordered.open(block, beta, steps),
        }
    }

    /// The sums over all pairs of actors. It notes a bound on their factors in `pairs`.
    pub fn sum_all_pairs(
        &mut self,
        tables: &[ActorTable; 2],
        raw: &StripRaw,
        pairs: &mut PairFeatures,
    ) -> &[Lanes] {
        for (groups, table) in self.groups.iter_mut().zip(tables) {
            groups.sum(&self.actors, table, raw, self.isa);
        }
        let ([senders, receivers], width) = (&self.groups, pairs.sums(Side::Receiver));
        let partners = lanes::zeros(&mut self.partners, senders.firsts.len() * width);
        let all_pairs = lanes::zeros(&mut self.all_pairs, self.factors.len());
        pairs.largest = ZERO;
        match &mut self.method {
            PartnerSums::ByClass => {
                for (&first, sums) in senders.firsts.iter().zip(partners.chunks_mut(width)) {
                    pairs.add_partners(first, receivers, raw, sums);
                }
            }
            PartnerSums::Staged(staged, places) => {
                let (firsts, totals) =
                    ([&senders.firsts[..], &receivers.firsts], receivers.totals_from(0));
                let largest = staged.each_sender(firsts, (totals, 1), raw, |class, sums| {
                    let own = partners[class * width..].iter_mut().zip(&*places);
                    own.for_each(|(own, &place)| *own = sums[place]);
                });
                pairs.largest = [largest; LANES];
            }
            PartnerSums::Ordered(ordered) => {
                pairs.largest = [ordered.add(&self.groups, raw, partners); LANES];
            }
        }
        self.isa.run(
            #[inline(always)]
            || {
                for (class, sums) in partners.chunks(width).enumerate() {
                    add_pairs(all_pairs, [senders.totals(class), sums], &self.factors);
                }
            },
        );
        all_pairs
    }

    /// Completes `rows`, which hold the live cells. It seldom needs their sorted dyads from `cells`.
    pub fn add<'a>(
        &mut self,
        cells: impl FnOnce() -> &'a [Dyad],
        tables: &[ActorTable; 2],
        raw: &StripRaw,
        pairs: &mut PairFeatures,
        rows: &mut RowSums,
    ) {
        self.sum_all_pairs(tables, raw, pairs);
        with_simd!(self.isa, |simd| {
            for actors in self.actors.chunks(OWNERS) {
                let mut diagonal = [Dyad::new(0, 0); OWNERS];
                diagonal.iter_mut().zip(actors).for_each(|(dyad, &it)| *dyad = Dyad::new(it, it));
                rows.exclude(simd, &diagonal[..actors.len()], tables, raw, pairs);
            }
        });
        let is_in_range = lanes::largest(pairs.largest) < LARGEST_FACTOR
            && view(&self.partners)
                .chunks(pairs.sums(Side::Receiver))
                .take(self.groups[0].firsts.len())
                .all(|sums| is_above(sums[0], LARGEST_FACTOR.recip(), rows.idle));
        with_simd!(self.isa, |simd| {
            if !(is_in_range && self.add_in_bulk(simd, tables, rows)) {
                self.add_by_sender(simd, cells(), tables, raw, pairs, rows, is_in_range);
            }
        });
    }

    /// All pairs of actors less the excess, unless too little would be left.
    #[inline(always)]
    fn add_in_bulk(
        &self,
        simd: impl Simd,
        [senders, receivers]: &[ActorTable; 2],
        rows: &mut RowSums,
    ) -> bool {
        let all = view(&self.all_pairs)[0];
        let left =
            lanes::add(simd, view(&rows.sums)[0], lanes::sub(simd, all, view(&rows.excess)[0]));
        if !is_enough(left, all, rows.idle) {
            return false;
        }
        add_pairs_less_cells(&mut rows.sums, &self.all_pairs, &rows.excess);
        // The factors of pairs are within a range that this bound can ignore.
        let top = lanes::sub(simd, lanes::add(simd, senders.top, receivers.top), rows.shift);
        rows.top = lanes::max(simd, rows.top, top);
        true
    }

    /// Takes each sender's own cells out of all receivers. Where even that leaves too little, the
    /// sender's background dyads are visited one by one.
    #[expect(clippy::too_many_arguments)]
    #[inline(always)]
    fn add_by_sender(
        &self,
        simd: impl Simd,
        mut cells: &[Dyad],
        tables: &[ActorTable; 2],
        raw: &StripRaw,
        pairs: &mut PairFeatures,
        rows: &mut RowSums,
        is_in_range: bool,
    ) {
        let ([senders, receivers], width) = (tables, pairs.sums(Side::Receiver));
        let [mut own, mut partner] =
            tables.each_ref().map(|it| vec![ZERO; rows.order.sums(it.features.basis.len())]);
        let (mut taken, mut left, mut dyads) = (vec![ZERO; width], vec![ZERO; width], Vec::new());
        for (&sender, &class) in self.actors.iter().zip(&self.groups[0].classes) {
            let its_cells;
            (its_cells, cells) =
                cells.split_at(cells.iter().take_while(|dyad| dyad.sender == sender).count());
            dyads.clear();
            dyads.extend(its_cells.iter().copied().chain([Dyad::new(sender, sender)]));
            taken.fill(ZERO);
            for dyads in dyads.chunks(OWNERS) {
                pairs.run(simd, dyads, raw);
                for (at, dyad) in dyads.iter().enumerate() {
                    let (weight, features) = receivers.get(dyad.receiver);
                    partner.fill(ZERO);
                    lanes::add_outer(simd, rows.order, &mut partner, weight, features);
                    pairs.add_dyad(simd, at, Side::Receiver, &partner, &mut taken);
                }
            }
            let all = &view(&self.partners)[class as usize * width..][..width];
            left.fill(ZERO);
            add_pairs_less_cells(left.as_flattened_mut(), all.as_flattened(), taken.as_flattened());
            if !(is_in_range && is_enough(left[0], all[0], rows.idle)) {
                for batch in self.background_of(sender, its_cells).chunks(OWNERS) {
                    rows.add_background(simd, batch, tables, raw, pairs);
                }
                continue;
            }
            let (weight, features) = senders.get(sender);
            own.fill(ZERO);
            lanes::add_outer(simd, rows.order, &mut own, weight, features);
            add_pairs(view_mut(&mut rows.sums), [&own, &left], &self.factors);
            let top = lanes::add(simd, senders.features.predictor(simd, features), receivers.top);
            rows.top = lanes::max(simd, rows.top, lanes::sub(simd, top, rows.shift));
        }
    }

    fn background_of(&self, sender: u32, cells: &[Dyad]) -> Vec<Dyad> {
        let mut cells = cells.iter().peekable();
        let dyads = self.actors.iter().filter(|&&it| it != sender).map(|&it| Dyad::new(sender, it));
        dyads.filter(|dyad| cells.next_if_eq(&dyad).is_none()).collect()
    }
}

#[inline(always)]
fn is_enough(left: Lanes, all: Lanes, idle: [bool; LANES]) -> bool {
    (0..LANES).all(|lane| idle[lane] || keeps_digits(left[lane], all[lane]))
}

fn is_above(values: Lanes, bound: f64, idle: [bool; LANES]) -> bool {
    (0..LANES).all(|lane| idle[lane] || values[lane] > bound)
}
