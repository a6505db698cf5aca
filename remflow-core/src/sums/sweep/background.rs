//! Sums over the dyads that are not cells.

use pulp::Simd;

use super::features::{ActorTable, OWNERS};
use super::lanes::{self, Lanes, view, view_mut};
use super::rows::RowSums;
use crate::data::{Dyad, Side};
use crate::design::{Role, RowBlock};
use crate::math::{Isa, LANES, packed, with_simd};
use crate::sums::background::{add_pairs_less_cells, factors, keeps_digits};

pub(super) struct Background {
    actors: u32,
    factors: Vec<(u32, u32)>,
    isa: Isa,
}

impl Background {
    pub fn new(block: &RowBlock, isa: Isa) -> Self {
        let mut factors = factors(block, Side::Sender);
        factors.truncate(packed::len(block.features(Role::Cell).start + 1));
        Self { actors: block.actors() as u32, factors, isa }
    }

    /// Completes `rows`, which hold the live cells. `cells` are their dyads, sorted.
    pub fn add(&self, cells: &[Dyad], tables: &[ActorTable; 2], rows: &mut RowSums) {
        with_simd!(self.isa, |simd| {
            for first in (0..self.actors).step_by(OWNERS) {
                let diagonal: [Dyad; OWNERS] =
                    std::array::from_fn(|at| Dyad::new(first + at as u32, first + at as u32));
                rows.exclude(simd, &diagonal[..OWNERS.min((self.actors - first) as usize)], tables);
            }
            if !self.add_in_bulk(simd, tables, rows) {
                self.add_by_sender(simd, cells, tables, rows);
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
        let (of_senders, of_receivers) = (view(&senders.totals), view(&receivers.totals));
        let (sums, excess) = (view_mut(&mut rows.sums), view(&rows.excess));
        let all_pairs = lanes::mul(simd, of_senders[0], of_receivers[0]);
        if !is_enough(
            lanes::add(simd, sums[0], lanes::sub(simd, all_pairs, excess[0])),
            all_pairs,
            rows.idle,
        ) {
            return false;
        }
        add_pairs_less_cells(sums, [of_senders, of_receivers], excess, &self.factors);
        rows.top = lanes::max(
            simd,
            rows.top,
            lanes::sub(simd, lanes::add(simd, senders.top, receivers.top), rows.shift),
        );
        true
    }

    /// Takes each sender's own cells out of all receivers. Where even that leaves too little, the
    /// sender's background dyads are visited one by one.
    #[inline(always)]
    fn add_by_sender(
        &self,
        simd: impl Simd,
        mut cells: &[Dyad],
        tables: &[ActorTable; 2],
        rows: &mut RowSums,
    ) {
        let [senders, receivers] = tables;
        let (all, mut own) = (view(&receivers.totals), view(&senders.totals).to_vec());
        let (mut taken, mut of_cells) = (all.to_vec(), Vec::new());
        for sender in 0..self.actors {
            let its_cells;
            (its_cells, cells) =
                cells.split_at(cells.iter().take_while(|dyad| dyad.sender == sender).count());
            taken.fill(lanes::ZERO);
            for receiver in its_cells.iter().map(|dyad| dyad.receiver).chain([sender]) {
                let (weight, features) = receivers.get(receiver);
                lanes::add_outer(simd, &mut taken, weight, features);
            }
            if !is_enough(lanes::sub(simd, all[0], taken[0]), all[0], rows.idle) {
                for batch in self.background_of(sender, its_cells).chunks(OWNERS) {
                    rows.add_background(simd, batch, tables);
                }
                continue;
            }
            let (weight, features) = senders.get(sender);
            own.fill(lanes::ZERO);
            lanes::add_outer(simd, &mut own, weight, features);
            of_cells.clear();
            for &(first, second) in &self.factors {
                of_cells.push(lanes::mul(simd, own[first as usize], taken[second as usize]));
            }
            add_pairs_less_cells(view_mut(&mut rows.sums), [&own, all], &of_cells, &self.factors);
            let top = lanes::add(simd, senders.features.predictor(simd, features), receivers.top);
            rows.top = lanes::max(simd, rows.top, lanes::sub(simd, top, rows.shift));
        }
    }

    fn background_of(&self, sender: u32, cells: &[Dyad]) -> Vec<Dyad> {
        let mut cells = cells.iter().peekable();
        let dyads = (0..self.actors)
            .filter(|&receiver| receiver != sender)
            .map(|receiver| Dyad::new(sender, receiver));
        dyads.filter(|dyad| cells.next_if_eq(&dyad).is_none()).collect()
    }
}

#[inline(always)]
fn is_enough(left: Lanes, all: Lanes, idle: [bool; LANES]) -> bool {
    (0..LANES).all(|lane| idle[lane] || keeps_digits(left[lane], all[lane]))
}
