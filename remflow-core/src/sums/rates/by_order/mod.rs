//! Counts the rows above a bound in a background whose pair features have a [`PairOrder`].
//!
//! A sender's rates are products A B among the receivers below it, and again among those above. So
//! there is no table of the compared values, and no row is visited. The receivers enter a tree by
//! falling rate, and each sender reads off those on one side of its value.

mod groups;
mod prefix_totals;

use std::ops::Range;
use std::sync::Arc;

use itertools::{Itertools, iproduct, izip};

use super::pair_background::{
    PairBackground, Search, Visitor, WIDEST, WithoutTable, without_excess,
};
use super::ranking::{RowTotal, exponentiate};
use super::terms::add_terms;
use crate::data::{Dyad, Row};
use crate::design::{PairOrder, Reader, RowBlock};
use crate::math::Isa;
use crate::sums::background::keeps_digits;
use groups::Groups;
use prefix_totals::PrefixTotals;

/// The background of one block at one step.
pub(crate) struct OrderRates {
    order: Arc<PairOrder>,
    /// For the parts of the comparing features, and for the other features.
    readers: [Reader; 2],
    sides: [Groups; 2],
    /// The factors of the other features, for each pair of their classes.
    table: Vec<f64>,
    /// For each run of receivers and each group of senders, where the receivers above it begin.
    middles: Vec<usize>,
    /// For each group of receivers, the largest rate in its run up to it, and the largest from it on.
    largest: [Vec<f64>; 2],
    /// The pairs that are cells or on the diagonal: A K, and B.
    excess: Vec<(f64, f64)>,
    shift: f64,
}

impl OrderRates {
    pub fn new(block: &RowBlock, order: &Arc<PairOrder>) -> Self {
        let tape = Arc::new(block.tape.on(Vec::new()));
        let readers = [&order.parts, &order.others.program].map(|it| Reader::new(&tape, it));
        let (sides, table, middles, largest, excess, shift) = Default::default();
        Self { order: order.clone(), readers, sides, table, middles, largest, excess, shift }
    }

    /// Forms the groups. Returns their logs, by direction and side, and the size of the terms.
    fn read_actors(
        &mut self,
        step: usize,
        basis: &[(f64, f64)],
        logs: [&[f64]; 2],
    ) -> ([[Vec<f64>; 2]; 2], f64) {
        let features = &self.order.comparing.features;
        let mut whole = [(); 2].map(|()| logs.map(<[f64]>::to_vec));
        let (mut values, mut sizes) = (Vec::new(), vec![0f64; 4 * features.len()]);
        let actors = (0..logs[0].len() as u32).map(|it| query(step, Dyad::new(it, it)));
        self.readers[0].read(actors, |done, batch, machine| {
            values.extend(&machine.output(0)[..batch.len()]);
            for (at, (direction, &feature, side)) in iproduct!(0..2, features, 0..2).enumerate() {
                let (coefficient, anchor) = basis[feature];
                let (anchor, sums) = ([anchor, 0.0][side], &mut whole[direction][side][done..]);
                let size =
                    add_terms(sums, &machine.output(1 + at)[..batch.len()], anchor, coefficient);
                sizes[at] = sizes[at].max(size + (anchor * coefficient).abs());
            }
        });
        for (groups, logs, classes) in izip!(&mut self.sides, logs, &self.order.other_classes) {
            groups.form(logs, &values, &classes.of_actors);
        }
        let of_groups = |logs: [Vec<f64>; 2]| [0, 1].map(|side| self.sides[side].pick(&logs[side]));
        let (below, above) = sizes.split_at(2 * features.len());
        (whole.map(of_groups), below.iter().sum::<f64>().max(above.iter().sum()))
    }

    /// The logs of the table, and the size of their terms.
    fn read_others(&mut self, step: usize, basis: &[(f64, f64)]) -> (Vec<f64>, f64) {
        let [senders, receivers] = self.order.other_classes.each_ref().map(|it| &it.firsts);
        let features = &self.order.others.features;
        let (mut logs, mut sizes) =
            (vec![0.0; senders.len() * receivers.len()], vec![0f64; features.len()]);
        let dyads =
            iproduct!(senders, receivers).map(|(&from, &to)| query(step, Dyad::new(from, to)));
        self.readers[1].read(dyads, |done, batch, machine| {
            for (output, &feature, size) in izip!(0.., features, &mut sizes) {
                let ((coefficient, anchor), values) = (basis[feature], machine.output(output));
                let own = add_terms(&mut logs[done..], &values[..batch.len()], anchor, coefficient);
                *size = size.max(own + (anchor * coefficient).abs());
            }
        });
        (logs, sizes.iter().sum())
    }

    fn index_receivers(&mut self) {
        let [senders, receivers] = &self.sides;
        self.middles.clear();
        for (run, own) in iproduct!(&receivers.runs, &senders.runs) {
            let mut middle = run.start;
            for value in &senders.values[own.clone()] {
                middle +=
                    receivers.values[middle..run.end].iter().take_while(|&it| it <= value).count();
                self.middles.push(middle);
            }
        }
        self.largest.clone_from(&receivers.rates);
        let [leading, trailing] = &mut self.largest;
        for run in &receivers.runs {
            let later = run.start + 1..run.end;
            later.clone().for_each(|at| leading[at] = leading[at].max(leading[at - 1]));
            later.rev().for_each(|at| trailing[at - 1] = trailing[at - 1].max(trailing[at]));
        }
    }

    /// A K, for a group of senders and one of receivers.
    #[inline]
    fn factor(&self, sender: usize, receiver: usize, direction: usize) -> f64 {
        let ([senders, receivers], width) = (&self.sides, self.order.other_classes[1].firsts.len());
        senders.rates[direction][sender]
            * self.table[senders.classes[sender] * width + receivers.classes[receiver]]
    }

    /// The groups of one `run` of receivers that are below a group of senders, or else above it.
    #[inline]
    fn partners(&self, sender: usize, run: usize, direction: usize) -> Range<usize> {
        let [senders, receivers] = &self.sides;
        let (all, middle) =
            (&receivers.runs[run], self.middles[run * senders.counts.len() + sender]);
        if direction == 0 { all.start..middle } else { middle..all.end }
    }

    /// As [`above`](Self::above), for the pairs of one direction among some groups of senders of one
    /// class and a `run` of receivers.
    fn above_among(
        &self,
        (own, run, direction): (Range<usize>, usize, usize),
        [high, low]: [f64; 2],
        entered: &mut PrefixTotals,
    ) -> (RowTotal, f64) {
        let [senders, receivers] = &self.sides;
        let all = &receivers.runs[run];
        let (mut waiting, mut found, mut tied) =
            (&receivers.by_rate[direction][all.clone()], RowTotal::default(), 0.0);
        let factor_of = |sender: usize| self.factor(sender, all.start, direction);
        let own = &senders.by_rate[direction][own];
        let reaching = own.partition_point(|it| waiting[0].0 > low / factor_of(it.1));
        entered.clear(all.len());
        for &(_, sender) in own[..reaching].iter().rev() {
            let (factor, partners) = (factor_of(sender), self.partners(sender, run, direction));
            let [high, low] = [high / factor, low / factor];
            while let [(rate, group), rest @ ..] = waiting
                && *rate > high
            {
                // Those above a sender are counted from the end, so that no total is a difference.
                let place = if direction == 0 { group - all.start } else { all.end - 1 - group };
                let rows = receivers.counts[*group];
                entered.add(place, RowTotal { rows, mass: rows * rate });
                waiting = rest;
            }
            let (above, count) = (entered.before(partners.len()), senders.counts[sender]);
            found.rows += count * above.rows;
            found.mass += count * factor * above.mass;
            let near =
                waiting.iter().take_while(|it| it.0 > low).filter(|it| partners.contains(&it.1));
            tied += count * near.map(|it| receivers.counts[it.1]).sum::<f64>();
        }
        (found, found.rows + tied)
    }
}

fn query(step: usize, dyad: Dyad) -> (usize, Row) {
    (step, Row { dyad, block: 0 })
}

impl WithoutTable for OrderRates {
    fn open(
        &mut self,
        block: &RowBlock,
        (step, beta): (usize, &[f64]),
        logs: [&[f64]; 2],
        cells: &[Dyad],
        log_total: f64,
    ) -> Option<f64> {
        let basis = block.pair_basis(step, beta);
        let (of_actors, size) = self.read_actors(step, &basis, logs);
        let (of_others, size_of_others) = self.read_others(step, &basis);

        let ends = |logs: &[f64]| logs.iter().copied().minmax().into_option();
        let (least, top) = ends(&of_others)?;
        exponentiate(&of_others, top, &mut self.table, Isa::best());
        let [below, above] = of_actors.each_ref().map(|it| ends(&it[0]).zip(ends(&it[1])));
        let ends = [below?, above?];
        let highest = ends.iter().map(|(a, b)| a.1 + b.1).fold(f64::MIN, f64::max);
        let lowest = ends.iter().map(|(a, b)| a.0 + b.0).fold(f64::MAX, f64::min);
        for (direction, logs, (_, of_receivers)) in izip!(0.., &of_actors, ends) {
            let shifts = [highest - of_receivers.1, of_receivers.1];
            for (groups, logs, shift) in izip!(&mut self.sides, logs, shifts) {
                groups.weigh(direction, logs, shift);
            }
        }
        self.shift = highest + top;
        self.index_receivers();

        let diagonal = (0..logs[0].len() as u32).map(|actor| Dyad::new(actor, actor));
        let [senders, receivers] = &self.sides;
        let of_dyad = |dyad: Dyad| {
            let sender = senders.of_actors[dyad.sender as usize]?;
            let receiver = receivers.of_actors[dyad.receiver as usize]?;
            let direction = usize::from(receivers.values[receiver] > senders.values[sender]);
            Some((self.factor(sender, receiver, direction), receivers.rates[direction][receiver]))
        };
        self.excess = cells.iter().copied().chain(diagonal).filter_map(of_dyad).collect();
        let excess: f64 = self.excess.iter().map(|it| it.0 * it.1).sum();
        let serves = highest - lowest + top - least < WIDEST
            && keeps_digits(1.0, (excess.ln() + self.shift - log_total).exp());
        // Products of rates round a few times more than sums of logs.
        serves.then_some(size + size_of_others + 2.0)
    }
}

impl PairBackground for OrderRates {
    fn shift(&self) -> f64 {
        self.shift
    }

    fn above(&self, bounds: [f64; 2], _: Isa) -> (RowTotal, f64) {
        let [senders, receivers] = &self.sides;
        let [high, low] = bounds.map(|bound| (bound - self.shift).exp());
        let (mut found, mut rows_above_low) = (RowTotal::default(), 0.0);
        let mut entered = PrefixTotals::default();
        for part in iproduct!(senders.runs.iter().cloned(), 0..receivers.runs.len(), 0..2) {
            let (own, rows) = self.above_among(part, [high, low], &mut entered);
            (found, rows_above_low) = ([found, own].into_iter().sum(), rows_above_low + rows);
        }
        without_excess((found, rows_above_low), &self.excess, [high, low])
    }

    fn search(&self, floor: f64, cells: &[Dyad], visit: &mut Visitor) {
        let ([senders, receivers], mut search) =
            (&self.sides, Search::new(floor, self.shift, cells, visit));
        for (run, direction) in iproduct!(0..receivers.runs.len(), 0..2) {
            for sender in 0..senders.counts.len() {
                let partners = self.partners(sender, run, direction);
                let factor = self.factor(sender, receivers.runs[run].start, direction);
                let largest = &self.largest[direction][partners.clone()];
                let largest = if direction == 0 { largest.last() } else { largest.first() };
                if largest.is_none_or(|it| factor * it < search.bound) {
                    continue;
                }
                for receiver in partners {
                    let rate = factor * receivers.rates[direction][receiver];
                    if rate >= search.bound {
                        search.show(rate, [senders.members(sender), receivers.members(receiver)]);
                    }
                }
            }
        }
    }
}
