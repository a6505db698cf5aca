//! The margins in exact time from each row's totals over all steps, where values move.
//!
//! The totals depend on the coefficients but not on the intercepts, so many passes share them.

use std::ops::{Mul, Range};
use std::sync::{Arc, Mutex};

use itertools::izip;

use super::dual::Dual;
use super::{Parameters, Sums, slabs, sum_slabs};
use crate::design::{Design, Intercepts, Units};
use crate::math::Isa;
use crate::sums::{RowTotals, StepScore};
use crate::support::{Control, Result, lock};

pub(super) struct ByTotals {
    units: Units,
    /// Units by the levels that each is in.
    levels: Vec<u32>,
    slabs: Vec<Range<usize>>,
    /// The latest totals, with their coefficients.
    kept: Mutex<Option<(Vec<f64>, Arc<RowTotals>)>>,
}

impl ByTotals {
    /// `None` where this way does not apply, or where the rows outnumber the visits of a pass by changes.
    pub fn new(design: &Design, intercepts: &Intercepts) -> Result<Option<Self>> {
        if design.is_ordinal() || !RowTotals::suit(design)? {
            return Ok(None);
        }
        let blocks = design.blocks()?.unwrap_or_default();
        let of_step = |step| blocks.iter().map(move |it| it.cells_at(step) + it.actors() as f64);
        let visits: f64 = (0..design.steps()).flat_map(of_step).sum();
        if intercepts.are_of_actors() && visits < design.most_rows() as f64 {
            return Ok(None);
        }
        let units = Units::of(design)?;
        Ok(Some(Self {
            levels: intercepts.of_units(&units),
            slabs: slabs(&vec![1.0; units.len()], intercepts.len() as f64),
            units,
            kept: Mutex::default(),
        }))
    }

    /// `None` if the totals are out of range.
    pub fn pass<const N: usize>(
        &self,
        at: &Parameters<N>,
        control: &Control,
    ) -> Result<Option<Sums<N>>> {
        let beta = Vec::from_iter(at.beta[..at.centre.len()].iter().map(|it| it.value));
        // Those of the offsets are 1 at any point.
        let known = Vec::from_iter(at.near.iter().chain(&beta[at.near.len()..]).copied());
        let Some(totals) = self.totals(at, &known, control)? else { return Ok(None) };
        let steps = izip!(&at.beta, known, &totals.0[1..]);
        let steps = steps.map(|(&beta, known, sums)| (beta - Dual::constant(known), &sums[..]));
        let steps = Vec::from_iter(steps.filter(|it| it.0 != Dual::ZERO));
        let factors = Vec::from_iter(at.intercepts.iter().map(|it| it.exp()));
        let mut found = sum_slabs(&self.slabs, |slab| {
            control.check()?;
            Ok(Some(Isa::best().run(
                #[inline(always)]
                || self.of_slab(slab, (&totals.0[0], &steps), &factors),
            )))
        })?;
        if let Some(sums) = &mut found {
            for step in 0..at.design.steps() {
                at.design.observed().at(step).for_each(|it| sums.value += at.predictor(it, step));
            }
        }
        Ok(found)
    }

    /// `steps` has each coefficient less that of the totals, with its statistic's totals.
    #[inline(always)]
    fn of_slab<const N: usize>(
        &self,
        slab: Range<usize>,
        (events, steps): (&[f64], &[(Dual<N>, &[f64])]),
        factors: &[Dual<N>],
    ) -> Sums<N> {
        let width = self.levels.len() / self.units.len();
        let mut sums = Sums { expected: vec![Dual::ZERO; factors.len()], ..Sums::default() };
        for unit in slab.filter(|&unit| events[unit] > 0.0) {
            let (levels, mut own) =
                (&self.levels[unit * width..][..width], Dual::constant(events[unit]));
            for &(step, of_statistic) in steps {
                own += step * of_statistic[unit];
            }
            let factor = levels.iter().map(|&level| factors[level as usize]).reduce(Mul::mul);
            let expected = own * factor.expect("a row has a level");
            sums.value -= expected;
            levels.iter().for_each(|&level| sums.expected[level as usize] += expected);
        }
        sums
    }

    fn totals<const N: usize>(
        &self,
        at: &Parameters<N>,
        beta: &[f64],
        control: &Control,
    ) -> Result<Option<Arc<RowTotals>>> {
        let mut kept = lock(&self.kept).take().filter(|it| it.0 == beta);
        if kept.is_none() {
            let score = |step| StepScore::of_rates(at.design, step, at.centre, beta);
            let steps = Vec::from_iter((0..at.design.steps()).map(score));
            let found = RowTotals::new(at.design, &self.units, beta, &steps, control)?;
            kept = found.map(|totals| (beta.to_vec(), Arc::new(totals)));
        }
        lock(&self.kept).clone_from(&kept);
        Ok(kept.map(|it| it.1))
    }
}
