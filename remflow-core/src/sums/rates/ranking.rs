//! Counts the rows of a [`Predictor`] whose value is above a bound.
//!
//! With senders and receivers sorted, all pairs above the bound are counted in one walk. Those that
//! are not background are then taken off, and the listed rows are added.

use std::ops::Range;

use itertools::Itertools;

use super::logs::largest;
use super::predictor::Predictor;
use crate::data::Dyad;
use crate::design::{ABSENT, NOT_AT_RISK};
use crate::math::{Isa, LANES, padded, with_simd};
use crate::sums::background::{keeps_digits, remainder};
use crate::sums::sweep::lanes::{self, ZERO, view};

/// Some rows, and the sum of their rates.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct RowTotal {
    pub rows: f64,
    pub mass: f64,
}

impl std::iter::Sum for RowTotal {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self { rows: a.rows + b.rows, mass: a.mass + b.mass })
    }
}

/// It is kept from one time point to the next, since few events change the order much.
#[derive(Default)]
pub(super) struct Ranking {
    /// The active senders and all receivers, by falling value.
    pub senders: Vec<(f64, u32)>,
    receivers: Vec<(f64, u32)>,
    /// Each receiver's rate relative to the largest, and the sums of the leading ones.
    weights: Vec<f64>,
    leading: Vec<f64>,
    /// For each actor, whether its background is in `direct` and not among the pairs.
    is_direct: Vec<bool>,
    direct: Vec<f64>,
    /// The values that the pairs have on the diagonal and on listed dyads.
    excess: Vec<f64>,
    /// The rates of the listed rows, of `direct` and of `excess`, divided by exp(`shift`).
    masses: [Vec<f64>; 3],
    shift: f64,
}

impl Predictor {
    /// Sorts the actors, and finds the senders whose cells would cancel their pairs. The total rate
    /// of all blocks is at least exp(`floor`).
    pub(super) fn sort(&mut self, floor: f64, isa: Isa) {
        let mut ranking = std::mem::take(&mut self.ranking);
        let Ranking { senders, receivers, weights, leading, is_direct, direct, excess, .. } =
            &mut ranking;
        direct.clear();
        excess.clear();
        if !self.has_background {
            senders.clear();
        } else {
            sort_falling(senders, &self.senders, self.active.clone());
            sort_falling(receivers, &self.receivers, 0..self.receivers.len() as u32);
            exponentiate(&self.receivers, receivers[0].0, weights, isa);
            leading.clear();
            leading.push(0.0);
            for &(_, receiver) in &*receivers {
                leading.push(leading[leading.len() - 1] + weights[receiver as usize]);
            }
            let (all, mut row) = (leading[receivers.len()], Vec::new());
            excess.extend(self.dyads.iter().map(|&dyad| self.of_actors(dyad)));
            is_direct.clear();
            is_direct.resize(self.senders.len(), false);
            let is_heavy = |&&(own, _): &&_| {
                own > NOT_AT_RISK
                    && !keeps_digits(1.0, all * f64::exp(own + receivers[0].0 - floor))
            };
            for &(_, sender) in senders.iter().take_while(is_heavy) {
                let cells = self.cells_of(sender);
                if remainder(all, self.taken(sender, cells.clone()).map(|it| weights[it]).sum())
                    .is_none()
                {
                    is_direct[sender as usize] = true;
                    excess[cells.clone()].fill(ABSENT);
                    self.row(sender, &mut row);
                    self.taken(sender, cells).for_each(|it| row[it] = ABSENT);
                    direct.extend(row.iter().filter(|&&log| log > NOT_AT_RISK));
                }
            }
            let in_pairs = self.active.clone().filter(|&actor| !is_direct[actor as usize]);
            excess.extend(in_pairs.map(|actor| self.of_actors(Dyad::new(actor, actor))));
        }
        self.ranking = ranking;
    }

    /// The senders whose background is among the pairs, by falling value.
    fn in_pairs(&self) -> impl Iterator<Item = f64> {
        let senders =
            self.ranking.senders.iter().filter(|it| !self.ranking.is_direct[it.1 as usize]);
        senders.map(|it| it.0)
    }

    /// The largest value of a pair or of a background row that is summed directly.
    pub(super) fn largest_pair(&self) -> f64 {
        let of_pairs = self.in_pairs().next().map(|own| own + self.ranking.receivers[0].0);
        let of_pairs = self.pair_background().map(|it| it.shift()).or(of_pairs);
        largest(&self.ranking.direct).max(of_pairs.unwrap_or(ABSENT))
    }

    /// Computes the rates, divided by exp(`shift`).
    pub(super) fn weigh(&mut self, shift: f64, isa: Isa) {
        let Ranking { direct, excess, masses, .. } = &mut self.ranking;
        for (logs, masses) in [&self.listed, direct, excess].into_iter().zip(&mut *masses) {
            exponentiate(logs, shift, masses, isa);
        }
        masses[0].iter_mut().zip(&self.weights).for_each(|(mass, weight)| *mass *= weight);
        self.ranking.shift = shift;
    }

    /// The rows above the first of the falling `bounds`, and the number above the second: among all
    /// rows, or those of one type.
    pub(super) fn above_both(
        &self,
        bounds: [f64; 2],
        kind: Option<u32>,
        isa: Isa,
    ) -> (RowTotal, f64) {
        let mut found = self.above(bounds[0], kind, isa);
        let mut rows =
            if bounds[0] == bounds[1] { found.rows } else { self.above(bounds[1], kind, isa).rows };
        if let Some(pairs) =
            self.pair_background().filter(|_| kind.is_none_or(|it| it == self.kind))
        {
            let (own, own_rows) = pairs.above(bounds, isa);
            found.rows += self.share() * own.rows;
            found.mass += self.share() * own.mass * (pairs.shift() - self.ranking.shift).exp();
            rows += self.share() * own_rows;
        }
        (found, rows)
    }

    /// The same for one bound, without a background that has pair features.
    fn above(&self, bound: f64, kind: Option<u32>, isa: Isa) -> RowTotal {
        let Ranking { receivers, leading, direct, excess, masses, shift, .. } = &self.ranking;
        if let Some(kind) = kind.filter(|&kind| !self.kinds.is_empty() || kind != self.kind) {
            let rows = itertools::izip!(&self.kinds, &self.listed, &masses[0]);
            let rows = rows.filter(|&(&own, &log, _)| own == kind && log > bound);
            return rows.map(|(.., &mass)| RowTotal { rows: 1.0, mass }).sum();
        }
        let mut count = receivers.len();
        let of_sender = |own: f64| {
            while count > 0 && own + receivers[count - 1].0 <= bound {
                count -= 1;
            }
            let mass = || (own + receivers[0].0 - shift).exp() * leading[count];
            (count > 0).then(|| RowTotal { rows: count as f64, mass: mass() })
        };
        let pairs: RowTotal = self.in_pairs().map_while(of_sender).sum();
        let [listed, direct, excess] = [(&self.listed, 0), (direct, 1), (excess, 2)]
            .map(|(logs, list)| total_above(logs, &masses[list], bound, isa));
        RowTotal {
            rows: self.share() * (pairs.rows - excess.rows + listed.rows + direct.rows),
            mass: self.share() * (pairs.mass - excess.mass + listed.mass + direct.mass),
        }
    }

    /// A sender's background rows at or above `bound`, the likeliest first.
    pub(super) fn background(
        &self,
        (own, sender): (f64, u32),
        bound: f64,
    ) -> impl Iterator<Item = (Dyad, f64)> {
        let cells = &self.dyads[self.cells_of(sender)];
        let rows =
            self.ranking.receivers.iter().map(move |it| (Dyad::new(sender, it.1), own + it.0));
        rows.take_while(move |it| it.1 >= bound)
            .filter(move |(dyad, _)| dyad.receiver != sender && cells.binary_search(dyad).is_err())
    }

    /// The senders who may have a background row at or above `bound`.
    fn reaching(&self, bound: f64) -> impl Iterator<Item = (f64, u32)> {
        let senders = self.ranking.senders.iter().copied();
        senders.take_while(move |it| it.0 + self.ranking.receivers[0].0 >= bound)
    }

    /// The largest value of any row.
    pub(super) fn top(&self) -> f64 {
        let mut top = largest(&self.listed).max(self.unlisted.top.map_or(ABSENT, |it| it.0));
        for sender in self.reaching(top) {
            if sender.0 + self.ranking.receivers[0].0 <= top {
                break;
            }
            top = self.background(sender, top).next().map_or(top, |it| it.1);
        }
        self.pair_background().map_or(top, |pairs| pairs.top(top, &self.dyads))
    }

    /// The first row at or above `bound`. One without a dyad has its position as the receiver.
    pub(super) fn first_row(&self, bound: f64) -> Option<Dyad> {
        let mut senders = self.reaching(bound).sorted_unstable_by_key(|it| it.1);
        let of_background =
            senders.find_map(|it| self.background(it, bound).map(|row| row.0).min());
        let of_background =
            of_background.or_else(|| self.pair_background()?.first_row(bound, &self.dyads));
        let listed = self.listed.iter().position(|&log| log >= bound);
        let listed = listed.map(|at| self.dyads.get(at).map_or(Dyad::new(0, at as u32), |&it| it));
        let unlisted = self.unlisted.top.filter(|it| it.0 >= bound).map(|it| it.1);
        let first = [of_background, listed, unlisted].into_iter().flatten().min()?;
        Some(if self.is_mirrored { first.sorted() } else { first })
    }
}

pub(super) fn exponentiate(logs: &[f64], shift: f64, out: &mut Vec<f64>, isa: Isa) {
    out.clear();
    out.extend(logs.iter().map(|log| log - shift));
    out.resize(padded(logs.len()), 0.0);
    isa.exp(out);
}

fn total_above(logs: &[f64], masses: &[f64], bound: f64, isa: Isa) -> RowTotal {
    let (vectors, rest) = logs.as_chunks::<LANES>();
    let (mut rows, mut mass) = (ZERO, ZERO);
    with_simd!(isa, |simd| {
        for (&logs, &masses) in vectors.iter().zip(view(masses)) {
            let is_above = lanes::is_greater(simd, logs, [bound; LANES]);
            rows = lanes::add(simd, rows, is_above);
            mass = lanes::mul_add(simd, is_above, masses, mass);
        }
    });
    let rest = rest.iter().zip(&masses[vectors.len() * LANES..]).filter(|it| *it.0 > bound);
    let rest = rest.map(|(_, &mass)| RowTotal { rows: 1.0, mass });
    rest.chain([RowTotal { rows: rows.iter().sum(), mass: mass.iter().sum() }]).sum()
}

/// For `rates` that stand for `counts` of rows: the rows above the first of the `bounds`, their
/// summed rate, and the rows above the second.
pub(super) fn weighted_above(
    rates: &[f64],
    counts: &[f64],
    bounds: [f64; 2],
    isa: Isa,
) -> [f64; 3] {
    let (vectors, rest) = rates.as_chunks::<LANES>();
    let (mut last, mut sums) = ([ZERO; 2], [ZERO; 3]);
    last[0][..rest.len()].copy_from_slice(rest);
    last[1][..rest.len()].copy_from_slice(&counts[vectors.len() * LANES..]);
    with_simd!(isa, |simd| {
        for (&rates, &counts) in vectors.iter().zip(view(counts)).chain([(&last[0], &last[1])]) {
            let above =
                lanes::mul(simd, counts, lanes::is_greater(simd, rates, [bounds[0]; LANES]));
            sums[0] = lanes::add(simd, sums[0], above);
            sums[1] = lanes::mul_add(simd, above, rates, sums[1]);
            let is_above = lanes::is_greater(simd, rates, [bounds[1]; LANES]);
            sums[2] = lanes::mul_add(simd, counts, is_above, sums[2]);
        }
        let one = [1.0; LANES];
        [
            lanes::dot(simd, sums[0], one),
            lanes::dot(simd, sums[1], one),
            lanes::dot(simd, sums[2], one),
        ]
    })
}

/// Starts from the order that `sorted` has, if that is of all actors.
fn sort_falling(sorted: &mut Vec<(f64, u32)>, values: &[f64], actors: Range<u32>) {
    if sorted.len() != values.len() || actors.len() != values.len() {
        *sorted = actors.map(|actor| (0.0, actor)).collect();
    }
    sorted.iter_mut().for_each(|(value, actor)| *value = values[*actor as usize]);
    sorted.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)));
}
