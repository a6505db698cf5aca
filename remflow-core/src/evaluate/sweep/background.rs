//! Sums over the dyads that are not cells.

use super::features::{ActorTable, OWNERS};
use super::lanes::{self, ZERO, view, view_mut};
use super::rows::RowSums;
use crate::design::{Layer, Role};
use crate::evaluate::products::factors;
use crate::history::{Dyad, Side};
use crate::packed;
use crate::simd::{Buffer, Isa, LANES};

/// If less than this share of the receivers' weight is left once a sender's cells are taken out,
/// the difference has lost its digits.
const SMALLEST_REMAINDER: f64 = 1e-3;

/// Each buffer holds [`packed`] sums of (1, features).
pub(super) struct Background {
    all_receivers: Buffer,
    /// Over the receivers of one sender's background.
    remainder: Buffer,
    sender: Buffer,
    factors: Vec<(u32, u32)>,
    direct: Vec<Dyad>,
    isa: Isa,
}

impl Background {
    pub fn new(layer: &Layer, isa: Isa) -> Self {
        let sums = |role: Role| Buffer::zeros(packed::len(layer.features(role).len() + 1) * LANES);
        let mut factors = factors(layer, Side::Sender);
        factors.truncate(packed::len(layer.features(Role::Cell).start + 1));
        let (all_receivers, remainder, sender) =
            (sums(Role::Receiver), sums(Role::Receiver), sums(Role::Sender));
        Self { all_receivers, remainder, sender, factors, direct: Vec::new(), isa }
    }

    /// `cells` are the dyads of the live cells, sorted.
    pub fn add(
        &mut self,
        actors: u32,
        mut cells: &[Dyad],
        tables: &mut [ActorTable; 2],
        rows: &mut RowSums,
    ) {
        self.isa.run(
            #[inline(always)]
            || {
                let sender_shift = lanes::sub(rows.shift, tables[1].top);
                tables[0].weigh(sender_shift);
                tables[1].weigh(tables[1].top);
                let [senders, receivers] = &*tables;
                self.all_receivers.fill(0.0);
                for actor in 0..actors {
                    lanes::add_outer(
                        view_mut(&mut self.all_receivers),
                        receivers.weight(actor),
                        receivers.values(actor),
                    );
                }
                for sender in 0..actors {
                    let own;
                    (own, cells) = cells
                        .split_at(cells.iter().take_while(|dyad| dyad.sender == sender).count());
                    if !self.find_remainder(sender, own, receivers) {
                        self.add_directly(sender, actors, own, tables, rows);
                        continue;
                    }
                    let (sums, remainder) = (view_mut(&mut self.sender), view(&self.remainder));
                    sums.fill(ZERO);
                    lanes::add_outer(sums, senders.weight(sender), senders.values(sender));
                    for (sum, &(own, other)) in
                        view_mut(&mut rows.sums).iter_mut().zip(&self.factors)
                    {
                        *sum = lanes::add(
                            *sum,
                            lanes::mul(sums[own as usize], remainder[other as usize]),
                        );
                    }
                    rows.top =
                        lanes::max(rows.top, lanes::sub(senders.predictor(sender), sender_shift));
                }
            },
        );
    }

    /// Takes the sender itself and its cells out of all receivers. False if too little is left.
    #[inline(always)]
    fn find_remainder(&mut self, sender: u32, cells: &[Dyad], receivers: &ActorTable) -> bool {
        let (remainder, all) = (view_mut(&mut self.remainder), view(&self.all_receivers));
        remainder.fill(ZERO);
        lanes::add_outer(remainder, receivers.weight(sender), receivers.values(sender));
        for dyad in cells {
            lanes::add_outer(
                remainder,
                receivers.weight(dyad.receiver),
                receivers.values(dyad.receiver),
            );
        }
        for (sum, &all) in remainder.iter_mut().zip(all) {
            *sum = lanes::sub(all, *sum);
        }
        let mut is_enough = true;
        for (left, all) in remainder[0].iter().zip(&all[0]) {
            is_enough &= *left >= SMALLEST_REMAINDER * all;
        }
        is_enough
    }

    fn add_directly(
        &mut self,
        sender: u32,
        actors: u32,
        cells: &[Dyad],
        tables: &[ActorTable; 2],
        rows: &mut RowSums,
    ) {
        let mut cells = cells.iter().peekable();
        let dyads = (0..actors)
            .filter(|&receiver| receiver != sender)
            .map(|receiver| Dyad::new(sender, receiver));
        self.direct.clear();
        self.direct.extend(dyads.filter(|dyad| cells.next_if_eq(&dyad).is_none()));
        self.isa.run(
            #[inline(always)]
            || {
                for batch in self.direct.chunks(OWNERS) {
                    rows.add(batch, tables, None);
                }
            },
        );
    }
}
