//! The *margins* of a model with an intercept for each level: the events that each level expects.
//!
//! A pass also gives their derivatives along some directions. Those are the products with the
//! information that conjugate gradients need, so no matrix of levels by levels need be formed.
//! Ordinal time follows Breslow's rule.

mod by_changes;
mod by_rows;
mod by_sets;
mod by_strips;
mod by_totals;
mod dual;
mod dual_lanes;
mod features;
mod joining;
mod running;
mod walk;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use itertools::Itertools;
use ndarray::{Array2, aview1};
use rayon::prelude::*;

use crate::design::{Design, Intercepts, Part, RowBlock};
use crate::support::{Control, Error, Result, cut_evenly, lock};
use by_changes::ByChanges;
use by_rows::ByRows;
use by_sets::BySets;
use by_totals::ByTotals;
use dual::Dual;

/// The most directions of one pass.
pub(crate) const DIRECTIONS: usize = 8;

/// Where running sums lose their digits, up to this many rows are visited instead.
const MOST_SPARE_ROWS: f64 = 1e9;

/// A model of sets forms its matrices of information if those that it keeps have no more entries.
const MOST_KEPT_ENTRIES: usize = 10_000_000;

const MOST_SLABS: f64 = 16.0;
/// More steps than this are always worth a second thread.
const FEWEST_STEPS: usize = 5000;

/// A point or a direction among the coefficients and the intercepts. What is missing is 0.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Direction<'a> {
    pub beta: &'a [f64],
    pub intercepts: &'a [f64],
}

pub(crate) struct Margins {
    /// The log-likelihood, which is not finite if the point is out of range.
    pub value: f64,
    pub expected: Vec<f64>,
    /// For each direction, the derivative of the value, and that of `expected`.
    pub slopes: Vec<f64>,
    pub products: Vec<Vec<f64>>,
    /// For each direction, that of the statistics' expected sums, if the rows were visited.
    pub of_statistics: Vec<Vec<f64>>,
}

/// The coefficients and the intercepts of a pass.
struct Parameters<'a, const N: usize> {
    design: &'a Design,
    /// One for each column, and a last one for the log of a row's count.
    beta: Vec<Dual<N>>,
    intercepts: Vec<Dual<N>>,
    centre: &'a [f64],
    /// Own coefficients so near to these that the rates are linear in between, or none.
    near: &'a [f64],
}

impl<const N: usize> Parameters<'_, N> {
    /// What the rows of a step are measured from.
    fn origin(&self, step: usize) -> &[f64] {
        if self.design.is_ordinal() { self.design.observed().reference(step) } else { self.centre }
    }

    #[inline(always)]
    fn predictor(&self, values: &[f64], step: usize) -> Dual<N> {
        let terms = itertools::izip!(&self.beta, values, self.origin(step));
        terms.fold(Dual::ZERO, |sum, (&beta, value, origin)| sum + beta * (value - origin))
    }

    /// Adds a step with this `total` rate to the value, but for the intercepts of its events. Returns
    /// what turns a rate into expected events.
    #[inline(always)]
    fn score(&self, step: usize, total: Dual<N>, value: &mut Dual<N>) -> Dual<N> {
        let observed = self.design.observed();
        observed.at(step).for_each(|event| *value += self.predictor(event, step));
        match observed.rows(step).len() as f64 {
            _ if !self.design.is_ordinal() => {
                *value -= total * observed.waiting_times[step];
                Dual::constant(observed.waiting_times[step])
            }
            0.0 => Dual::ZERO,
            events => {
                *value -= total.ln() * events;
                total.recip() * events
            }
        }
    }
}

/// The share of some steps in a pass.
#[derive(Default)]
struct Sums<const N: usize> {
    value: Dual<N>,
    expected: Vec<Dual<N>>,
    of_statistics: Vec<Dual<N>>,
}

/// Runs of steps that depend on the data alone, so that the number of threads changes no bit. Each
/// has several times the `overhead` of starting one.
fn slabs(work: &[f64], overhead: f64) -> Vec<Range<usize>> {
    let count = (work.iter().sum::<f64>() / (8.0 * overhead).max(20_000.0)).clamp(1.0, MOST_SLABS);
    let least = if work.len() > FEWEST_STEPS { 2 } else { 1 };
    cut_evenly(work, 1 << (count as usize).max(least).ilog2(), 1)
}

/// `None` if any slab's is.
fn sum_slabs<const N: usize>(
    slabs: &[Range<usize>],
    of_slab: impl Fn(Range<usize>) -> Result<Option<Sums<N>>> + Sync,
) -> Result<Option<Sums<N>>> {
    let mut all: Option<Sums<N>> = None;
    for wave in slabs.chunks(rayon::current_num_threads()) {
        for own in wave.par_iter().cloned().map(&of_slab).collect::<Result<Vec<_>>>()? {
            let Some(own) = own else { return Ok(None) };
            let Some(all) = &mut all else {
                all = Some(own);
                continue;
            };
            all.value += own.value;
            let sums = all.expected.iter_mut().chain(&mut all.of_statistics);
            sums.zip(own.expected.iter().chain(&own.of_statistics))
                .for_each(|(sum, &own)| *sum += own);
        }
    }
    Ok(all)
}

pub(crate) struct MarginPasses<'a> {
    /// With any offsets.
    design: Design,
    own_columns: usize,
    centre: Vec<f64>,
    pub intercepts: &'a Intercepts,
    by_sets: Option<BySets>,
    /// The information about the intercepts at the latest points, if that is formed.
    kept: Mutex<VecDeque<(Vec<f64>, Array2<f64>)>>,
    by_totals: Option<ByTotals>,
    by_changes: Option<ByChanges>,
    by_rows: OnceLock<ByRows>,
    passes: AtomicUsize,
    control: &'a Control,
}

impl<'a> MarginPasses<'a> {
    /// Whether a pass for levels of one actor takes about as long as one for the likelihood.
    pub fn are_cheap(design: &Design) -> Result<bool> {
        let blocks = design.blocks()?.filter(|_| design.tape_columns().is_some());
        let is_cheap = |it: &Arc<RowBlock>| {
            it.has_still_pairs() && it.has_few_pairs_of_classes() && !it.has_short_choices()
        };
        Ok(blocks.is_some_and(|all| all.iter().all(is_cheap)))
    }

    /// In exact time, `centre` is taken off the statistics.
    pub fn new(
        design: &Design,
        centre: &[f64],
        intercepts: &'a Intercepts,
        visits_rows: bool,
        control: &'a Control,
    ) -> Result<Self> {
        let design = design.with_offsets().unwrap_or(design);
        let by_totals = if visits_rows { None } else { ByTotals::new(design, intercepts)? };
        let by_changes = match (!visits_rows).then(|| ByChanges::new(design, intercepts)) {
            // It then only stands in where the totals are out of range.
            Some(Err(Error::Limit(_))) if by_totals.is_some() => None,
            found => found.transpose()?.flatten(),
        };
        let by_sets = (design.part() == Part::Set).then(|| BySets::new(design, intercepts));
        let by_sets = by_sets.transpose()?;
        Ok(Self {
            by_sets,
            by_totals,
            by_changes,
            ..Self::by_rows(design, centre, intercepts, control)
        })
    }

    /// The same if the margins can follow the changes of the actors and the cells.
    pub fn by_changes(
        design: &Design,
        centre: &[f64],
        intercepts: &'a Intercepts,
        control: &'a Control,
    ) -> Result<Option<Self>> {
        let design = design.with_offsets().unwrap_or(design);
        let by_changes = match ByChanges::new(design, intercepts) {
            Err(Error::Limit(_)) | Ok(None) => return Ok(None),
            found => found?,
        };
        Ok(Some(Self { by_changes, ..Self::by_rows(design, centre, intercepts, control) }))
    }

    /// The `design` has any offsets.
    fn by_rows(
        design: &Design,
        centre: &[f64],
        intercepts: &'a Intercepts,
        control: &'a Control,
    ) -> Self {
        Self {
            centre: centre.iter().copied().pad_using(design.names().len(), |_| 0.0).collect(),
            by_sets: None,
            by_totals: None,
            by_changes: None,
            by_rows: OnceLock::new(),
            kept: Mutex::default(),
            passes: AtomicUsize::new(0),
            design: design.clone(),
            own_columns: centre.len(),
            intercepts,
            control,
        }
    }

    pub fn count(&self) -> usize {
        self.passes.load(Relaxed)
    }

    /// One pass for every few directions.
    pub fn at(&self, point: Direction, directions: &[Direction]) -> Result<Margins> {
        self.at_near(point, &[], directions)
    }

    fn at_near(&self, point: Direction, near: &[f64], directions: &[Direction]) -> Result<Margins> {
        let mut chunks = directions.chunks(DIRECTIONS);
        let (slopes, products, of_statistics) = Default::default();
        let mut found =
            Margins { value: f64::NAN, expected: Vec::new(), slopes, products, of_statistics };
        for own in [chunks.next().unwrap_or_default()].into_iter().chain(chunks) {
            match own.len() {
                0..=1 => self.add::<1>(point, near, own, &mut found)?,
                2..=4 => self.add::<4>(point, near, own, &mut found)?,
                _ => self.add::<DIRECTIONS>(point, near, own, &mut found)?,
            }
        }
        Ok(found)
    }

    /// The products of the information about the intercepts with some `vectors`. The point's
    /// coefficients differ from `near` by a finite difference at the most.
    pub fn products(
        &self,
        point: Direction,
        near: &[f64],
        vectors: &[&[f64]],
    ) -> Result<Vec<Vec<f64>>> {
        // The Laplace approximation goes back and forth among a point for each parameter.
        let points = self.own_columns + self.intercepts.terms.len() + 2;
        let width = self.design.history().actors().len().max(self.intercepts.len());
        let is_small = width * width * points <= MOST_KEPT_ENTRIES;
        let Some(by_sets) = self.by_sets.as_ref().filter(|_| is_small) else {
            let directions = vectors.iter().map(|intercepts| Direction { beta: &[], intercepts });
            return Ok(self.at_near(point, near, &Vec::from_iter(directions))?.products);
        };
        let (key, mut kept) =
            ([point.beta, point.intercepts].concat(), std::mem::take(&mut *lock(&self.kept)));
        if kept.iter().all(|known| known.0 != key) {
            kept.truncate(points - 1);
            kept.push_front((
                key.clone(),
                by_sets.information(&self.parameters(point, &[]), self.control)?,
            ));
        }
        let (_, matrix) = kept.iter().find(|known| known.0 == key).expect("it is kept");
        let products = vectors.iter().map(|it| matrix.dot(&aview1(it)).to_vec()).collect();
        *lock(&self.kept) = kept;
        Ok(products)
    }

    fn add<const N: usize>(
        &self,
        point: Direction,
        near: &[f64],
        directions: &[Direction],
        found: &mut Margins,
    ) -> Result<()> {
        let Sums { value, expected, of_statistics } = self
            .pass(&Parameters::<N> { near, ..self.parameters(point, directions) })?
            .unwrap_or_else(|| Sums {
                value: Dual::constant(f64::NAN),
                expected: vec![Dual::ZERO; self.intercepts.len()],
                of_statistics: Vec::new(),
            });
        (found.value, found.expected) = (value.value, expected.iter().map(|it| it.value).collect());
        for k in 0..directions.len() {
            let slopes = |sums: &[Dual<N>]| Vec::from_iter(sums.iter().map(|it| it.slopes[k]));
            found.slopes.push(value.slopes[k]);
            found.products.push(slopes(&expected));
            found.of_statistics.extend(of_statistics.get(..self.own_columns).map(slopes));
        }
        Ok(())
    }

    /// Those of a further pass.
    fn parameters<const N: usize>(
        &self,
        point: Direction,
        directions: &[Direction],
    ) -> Parameters<'_, N> {
        self.passes.fetch_add(1, Relaxed);
        let mut at = Parameters {
            design: &self.design,
            beta: vec![Dual::ZERO; self.own_columns],
            intercepts: vec![Dual::ZERO; self.intercepts.len()],
            centre: &self.centre,
            near: &[],
        };
        for (k, own) in
            directions.iter().enumerate().map(|(k, it)| (Some(k), it)).chain([(None, &point)])
        {
            for (duals, values) in [(&mut at.beta, own.beta), (&mut at.intercepts, own.intercepts)]
            {
                for (dual, &value) in duals.iter_mut().zip(values) {
                    *k.map_or(&mut dual.value, |k| &mut dual.slopes[k]) = value;
                }
            }
        }
        at.beta.resize(self.centre.len() + 1, Dual::constant(1.0));
        at
    }

    fn pass<const N: usize>(&self, at: &Parameters<N>) -> Result<Option<Sums<N>>> {
        let mut found = None;
        if let Some(by_totals) = &self.by_totals {
            found = by_totals.pass(at, self.control)?;
        }
        if let Some(by_changes) = self.by_changes.as_ref().filter(|_| found.is_none()) {
            found = by_changes.pass(at, self.control)?;
        }
        let is_only_way = self.by_totals.is_none() && self.by_changes.is_none();
        if let Some(by_sets) = &self.by_sets {
            found = by_sets.pass(at, self.control)?;
        } else if found.is_none() && (is_only_way || self.design.total_rows() <= MOST_SPARE_ROWS) {
            // Holding the lock across rayon's work could deadlock.
            if self.by_rows.get().is_none() {
                let _ = self.by_rows.set(ByRows::new(&self.design, self.intercepts)?);
            }
            found = self.by_rows.get().expect("it is set").pass(at, self.control)?;
        }
        if let Some(sums) = &mut found {
            let with_events =
                at.intercepts.iter().zip(&self.intercepts.events).filter(|it| *it.1 > 0.0);
            with_events.for_each(|(&intercept, &events)| sums.value += intercept * events);
        }
        Ok(found.filter(|it| it.expected.iter().chain([&it.value]).all(Dual::is_finite)))
    }
}

/// For a pass that would visit `rows` rows.
fn check_rows(rows: f64) -> Result<()> {
    match rows > crate::support::limits::INTERVALS / 10.0 {
        true => Err(Error::Limit(format!(
            "each of some hundred passes for these intercepts would visit {rows:.1e} rows; use groups of \
             one actor, fewer events, or statistics without std, decay and recency"
        ))),
        false => Ok(()),
    }
}
