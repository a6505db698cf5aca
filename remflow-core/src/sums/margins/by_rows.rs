//! The margins from every row of every step.

use std::ops::Range;

use super::dual::Dual;
use super::{Parameters, Sums, check_rows, slabs, sum_slabs};
use crate::design::{Design, Intercepts, RowCursor, Units};
use crate::math::Isa;
use crate::support::{Control, Result};

pub(super) struct ByRows {
    units: Units,
    /// Units by the levels that each is in.
    levels: Vec<u32>,
    slabs: Vec<Range<usize>>,
}

impl ByRows {
    pub fn new(design: &Design, intercepts: &Intercepts) -> Result<Self> {
        let work =
            Vec::from_iter((0..design.steps()).map(|step| 1.0 + design.rows_at(step) as f64));
        check_rows(work.iter().sum())?;
        let units = Units::of(design)?;
        let levels = intercepts.of_units(&units);
        Ok(Self { units, levels, slabs: slabs(&work, intercepts.len() as f64) })
    }

    pub fn pass<const N: usize>(
        &self,
        at: &Parameters<N>,
        control: &Control,
    ) -> Result<Option<Sums<N>>> {
        sum_slabs(&self.slabs, |slab| {
            Isa::best().run(
                #[inline(always)]
                || self.of_slab(slab, at, control).map(Some),
            )
        })
    }

    #[inline(always)]
    fn of_slab<const N: usize>(
        &self,
        slab: Range<usize>,
        at: &Parameters<N>,
        control: &Control,
    ) -> Result<Sums<N>> {
        let (design, width) = (at.design, self.levels.len() / self.units.len());
        let zeros = |count: usize| vec![Dual::ZERO; count];
        let mut sums = Sums {
            value: Dual::ZERO,
            expected: zeros(at.intercepts.len()),
            of_statistics: zeros(at.centre.len()),
        };
        let (mut cursor, mut rates) = (RowCursor::new(design), Vec::new());
        for step in slab {
            control.check()?;
            let (rows, ids, origin) = (cursor.rows(step), design.row_ids(step)?, at.origin(step));
            let levels = |id: u64| {
                self.levels[self.units.with_id(id) * width..][..width].iter().map(|&it| it as usize)
            };
            rates.clear();
            rates.extend(
                ids.iter().map(|&id| {
                    levels(id).fold(Dual::ZERO, |sum, level| sum + at.intercepts[level])
                }),
            );
            for (k, origin) in origin.iter().enumerate() {
                rates
                    .iter_mut()
                    .zip(rows.column(k))
                    .for_each(|(sum, x)| *sum += at.beta[k] * (x - origin));
            }
            let mut total = Dual::ZERO;
            for (row, rate) in rates.iter_mut().enumerate() {
                *rate = rate.exp() * rows.likelihood_weights.map_or(1.0, |it| it[row]);
                total += *rate;
            }
            let weight = at.score(step, total, &mut sums.value);
            for (rate, &id) in rates.iter_mut().zip(&ids) {
                *rate = *rate * weight;
                levels(id).for_each(|level| sums.expected[level] += *rate);
            }
            for (k, origin) in origin.iter().enumerate() {
                let terms = rates.iter().zip(rows.column(k));
                sums.of_statistics[k] +=
                    terms.fold(Dual::ZERO, |sum, (&rate, x)| sum + rate * (x - origin));
            }
        }
        Ok(sums)
    }
}
