//! An actor's sums over classes of partners whose pair features are the same in all lanes.
//!
//! Those features are computed once for each class, and only the partners' totals have lanes.

use std::ops::Range;
use std::sync::Arc;

use pulp::Simd;

use super::lanes::{self, Lanes, ZERO};
use super::pairs::ActorGroups;
use super::strip::StripValues;
use crate::design::{Input, Program};
use crate::math::{Buffer, Isa, LANES, padded, with_simd};
use crate::sums::pair_row::PairRow;

/// The anchors of the lanes may move a predictor by this much, so that no factor underflows unseen.
const LARGEST_SHIFT: f64 = 100.0;
/// So many sums are kept in registers at once.
const AT_ONCE: usize = 3;
/// The totals of this many classes stay in the first cache.
const TILE: usize = 24;

pub(super) struct StillPairs {
    program: Arc<Program>,
    row: PairRow,
    products: Buffer,
    /// Whether the features of actors who stand still are the same in all lanes of the strip.
    pub applies: bool,
    /// Unless all lanes have the same anchors: how far they are from those of the first, and what
    /// that does to the factors.
    shifts: Vec<Lanes>,
    factor: Lanes,
    sums: Vec<Lanes>,
    isa: Isa,
}

impl StillPairs {
    pub fn new(program: &Arc<Program>, isa: Isa) -> Self {
        let (products, applies, shifts, factor, sums) = Default::default();
        let (program, row) = (program.clone(), PairRow::new(program, isa));
        Self { program, row, products, applies, shifts, factor, sums, isa }
    }

    /// Each lane has the series of its step in `steps`, and its anchors in `basis`.
    pub fn open(&mut self, basis: &[(f64, Lanes)], steps: [usize; LANES]) {
        let is_still = |input: &Input| match input {
            Input::Global(series) => steps.iter().all(|&step| series[step] == series[steps[0]]),
            _ => true,
        };
        self.row.set_series(steps[0]);
        self.row.basis =
            basis.iter().map(|&(coefficient, anchors)| (coefficient, anchors[0])).collect();
        self.shifts = basis.iter().map(|(_, anchors)| anchors.map(|it| it - anchors[0])).collect();
        let moved = |lane: usize| {
            basis.iter().zip(&self.shifts).map(|(own, shift)| own.0 * shift[lane]).sum()
        };
        let moved: Lanes = std::array::from_fn(moved);
        self.applies =
            self.program.inputs().all(is_still) && moved.iter().all(|it| it.abs() < LARGEST_SHIFT);
        self.factor = moved.map(|it| -it);
        self.isa.exp(&mut self.factor);
        if self.shifts.iter().all(lanes::is_zero) {
            self.shifts.clear();
        }
    }

    /// Adds to `sums` those over the classes of `partners` that stand still, as `actor` must. Each of
    /// `factors` names one of a partner's sums and one of the pair's. Returns the largest factor.
    pub fn add(
        &mut self,
        (actor, raw): (u32, &StripValues),
        partners: &ActorGroups,
        factors: &[(u32, u32)],
        sums: &mut [Lanes],
    ) -> Lanes {
        let (classes, length) = (partners.firsts.len(), padded(partners.firsts.len()));
        let own = (partners.side.other(), |leaf| raw.at_start.get(actor as usize, leaf));
        let largest = self.row.write(own, &partners.values, [classes, length]);
        partners.moving.iter().for_each(|&class| self.row.values[class] = 0.0);
        self.row.write_products(&self.row.values, length, partners.order, &mut self.products);
        with_simd!(self.isa, |simd| {
            let all = std::iter::once(0..classes);
            let totals = (partners.totals_from(0), partners.width);
            sum_products(simd, (&self.products, length), totals, all, factors, &mut self.sums);
            let own = &mut self.sums[..factors.len()];
            for (feature, &shift) in (partners.features + 1..).zip(&self.shifts) {
                lanes::shift_feature(
                    simd,
                    partners.order,
                    own,
                    feature,
                    lanes::sub(simd, ZERO, shift),
                );
            }
            for (sum, &own) in sums.iter_mut().zip(&*own) {
                *sum = lanes::mul_add(simd, self.factor, own, *sum);
            }
        });
        self.factor.map(|factor| factor * largest)
    }
}

/// Makes `sums` begin with those over some ranges of `classes`. Each of `factors` names one of a
/// class's `totals`, which are `width` apart, and one of the columns of `products`.
#[inline(always)]
pub(super) fn sum_products(
    simd: impl Simd,
    (products, length): (&[f64], usize),
    (totals, width): (&[Lanes], usize),
    classes: impl Iterator<Item = Range<usize>>,
    factors: &[(u32, u32)],
    sums: &mut Vec<Lanes>,
) {
    sums.clear();
    sums.resize(factors.len().next_multiple_of(AT_ONCE), ZERO);
    for classes in classes {
        for first in classes.clone().step_by(TILE) {
            let (count, totals) = (TILE.min(classes.end - first), &totals[first * width..]);
            for (out, factors) in sums.as_chunks_mut().0.iter_mut().zip(factors.chunks(AT_ONCE)) {
                let factors: [_; AT_ONCE] = std::array::from_fn(|at| factors[at % factors.len()]);
                let products =
                    factors.map(|it| &products[it.1 as usize * length + first..][..count]);
                let mut sums: [Lanes; AT_ONCE] = *out;
                for (class, totals) in (0..count).zip(totals.chunks_exact(width)) {
                    for at in 0..AT_ONCE {
                        let (product, total) =
                            (products[at][class], totals[factors[at].0 as usize]);
                        sums[at] = lanes::mul_add(simd, [product; LANES], total, sums[at]);
                    }
                }
                *out = sums;
            }
        }
    }
}
