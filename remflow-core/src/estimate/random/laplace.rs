//! The Laplace approximation and its gradient. As in lme4, b = Λ u with u standard normal, so a
//! variance of 0 is no special case.

use ndarray::{Array1, Array2, ArrayView1, Axis, s};

use super::layout::EffectLayout;
use super::search::{Approximation, Evaluation};
use super::sums::{LevelSums, RowRates, collapse};
use super::system::{Inverse, System};
use crate::design::BATCH;
use crate::math::{Backtracking, is_no_worse, packed};
use crate::statistics::Statistics;
use crate::sums::{ExposureBatch, ExposureIntervals, Lane, StepWeights};
use crate::support::{Control, Result};

/// The mode is found when a step promises less than this. The Hessian is a difference of
/// gradients, which need that many digits.
const SETTLED: f64 = 1e-18;

/// A step that promises less than this, and no less than the one before, is rounding error.
const NOISE: f64 = 1e-11;

/// An old matrix serves while each step divides the promise by this.
const CONTRACTION: f64 = 10.0;

/// How far one step may move a random effect's share of a predictor.
const RADIUS: f64 = 4.0;

const MOST_STEPS: usize = 200;

/// Ordinal totals come from running sums, which keep 7 digits across this ratio.
pub(super) const WIDEST_TOTALS: f64 = 1e9;

pub(super) struct Laplace<'a> {
    pub statistics: &'a Statistics,
    pub layout: &'a EffectLayout,
    pub intervals: ExposureIntervals,
    /// The mean statistics of the events in ordinal time, which keeps rates in range; else zeros.
    pub origin: Vec<f64>,
    /// The sums over the events.
    pub observed: LevelSums,
    /// For each slot, about how large its z gets.
    pub scales: Vec<f64>,
    pub control: &'a Control,
    /// What the latest evaluation left, from which the next starts.
    pub latest: Latest,
}

#[derive(Default)]
pub(super) struct Latest {
    mode: Vec<f64>,
    system: Option<System>,
    collapsed: Option<(Vec<f64>, ExposureIntervals)>,
}

/// The joint log density at some u.
struct Parameters {
    u: Vec<f64>,
    effects: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
    /// In ordinal time, each step's events over its total rate.
    clock: Option<StepWeights>,
}

impl Approximation for Laplace<'_> {
    fn at(&mut self, beta: &[f64], root: &Array2<f64>) -> Result<Option<Evaluation>> {
        let Latest { mut mode, mut system, mut collapsed } = std::mem::take(&mut self.latest);
        mode.resize(self.layout.len, 0.0);
        let mut rates = self.rates(beta, &[]);
        if !self.statistics.is_ordinal() && self.layout.columns == [None] {
            collapsed = collapsed.filter(|(known, _)| known == beta);
            if collapsed.is_none() {
                collapsed = Some((beta.to_vec(), collapse(&rates, self.statistics)?));
            }
            collapsed
                .iter()
                .for_each(|(_, intervals)| (rates.intervals, rates.beta) = (intervals, &[]));
        }
        let model = LaplaceModel {
            laplace: self,
            rates,
            root,
            of_events: packed::dot(&self.observed.fixed, beta),
        };
        let found = match model.mode(mode.clone(), &mut system)? {
            Some(point) => model.evaluate(&point, &mut system)?.inspect(|_| mode = point.u),
            None => None,
        };
        self.latest = Latest { mode, system, collapsed };
        let offsets = self.statistics.observed_offsets();
        Ok(found.map(|(value, in_beta, in_root)| (value + offsets, in_beta, in_root)))
    }

    fn mode(&self) -> &[f64] {
        &self.latest.mode
    }

    fn scales(&self) -> &[f64] {
        &self.scales
    }
}

impl Laplace<'_> {
    pub fn rates<'a>(&'a self, beta: &'a [f64], effects: &'a [f64]) -> RowRates<'a> {
        RowRates {
            intervals: &self.intervals,
            layout: self.layout,
            origin: &self.origin,
            beta,
            effects,
            control: self.control,
        }
    }

    fn events_at(&self, step: usize) -> f64 {
        self.statistics.observed().rows(step).len() as f64
    }

    /// The largest over the smallest total of a step with events.
    pub fn spread(&self, totals: &[f64]) -> f64 {
        let scored =
            (0..totals.len()).filter(|&step| self.events_at(step) > 0.0).map(|step| totals[step]);
        totals.iter().fold(0.0, |a: f64, &b| a.max(b))
            / scored.fold(f64::INFINITY, f64::min).max(0.0)
    }
}

/// The model at one β and Λ.
struct LaplaceModel<'a> {
    laplace: &'a Laplace<'a>,
    rates: RowRates<'a>,
    root: &'a Array2<f64>,
    /// Σ x·β over the events.
    of_events: f64,
}

impl LaplaceModel<'_> {
    fn view<'b>(&'b self, point: &'b Parameters) -> (RowRates<'b>, &'b StepWeights) {
        (
            RowRates { effects: &point.effects, ..self.rates },
            point.clock.as_ref().unwrap_or(&self.rates.intervals.waiting_times),
        )
    }

    fn point(&self, u: Vec<f64>) -> Result<Option<Parameters>> {
        let (laplace, layout) = (self.laplace, self.laplace.layout);
        let effects = layout.times(self.root, &u);
        let value = self.of_events + packed::dot(&laplace.observed.random, &effects)
            - packed::dot(&u, &u) / 2.0;
        let mut point = Parameters { u, effects, value, gradient: Vec::new(), clock: None };
        if laplace.statistics.is_ordinal() {
            let totals = self.view(&point).0.plain_totals()?;
            if !laplace.intervals.is_by_step() && laplace.spread(&totals) > WIDEST_TOTALS {
                return Ok(None);
            }
            let steps =
                || totals.iter().enumerate().map(|(step, total)| (laplace.events_at(step), total));
            point.value -= steps()
                .filter(|it| it.0 > 0.0)
                .map(|(events, total)| events * total.ln())
                .sum::<f64>();
            point.clock = Some(StepWeights::new(
                steps().map(|(events, total)| if events > 0.0 { events / total } else { 0.0 }),
            ));
        }
        let (rates, clock) = self.view(&point);
        let expected = rates.sums(false, |batch, lane| clock.weigh(batch, lane))?;
        point.value -= if point.clock.is_some() { 0.0 } else { expected.total };
        let score = Vec::from_iter(
            laplace.observed.random.iter().zip(&expected.random).map(|(a, b)| a - b),
        );
        point.gradient = layout.times(&self.root.t().to_owned(), &score);
        packed::add_scaled(&mut point.gradient, -1.0, &point.u);
        Ok((point.value.is_finite() && point.gradient.iter().all(|it| it.is_finite()))
            .then_some(point))
    }

    /// With it, in ordinal time, each step's mean of Λᵀ z times the root of its events.
    fn system(&self, point: &Parameters) -> Result<(Option<System>, Option<Array2<f64>>)> {
        let ((rates, clock), transposed) = (self.view(point), self.root.t().to_owned());
        let mut means = point.clock.as_ref().map(|_| rates.totals_of_z()).transpose()?;
        for (step, mut row) in means.iter_mut().flat_map(|means| means.rows_mut()).enumerate() {
            row *= clock.at(step) / self.laplace.events_at(step).max(1.0).sqrt();
            rates.layout.multiply(&transposed, row);
        }
        Ok((System::new(rates.layout, self.root, &rates.by_cell(clock)?, means.as_ref()), means))
    }

    /// Newton steps, with the matrix of an earlier point for as long as it serves.
    fn mode(&self, start: Vec<f64>, system: &mut Option<System>) -> Result<Option<Parameters>> {
        let Some(mut point) = self.point(start)? else { return Ok(None) };
        let (layout, mut previous, mut age) = (self.laplace.layout, f64::INFINITY, 2);
        for _ in 0..MOST_STEPS {
            if system.is_none() {
                (*system, age) = (self.system(&point)?.0, 0);
            }
            let Some(change) = system.as_ref().map(|system| system.solve(layout, &point.gradient))
            else {
                break;
            };
            let promise = packed::dot(&change, &point.gradient);
            let is_slow = promise * CONTRACTION > previous;
            if promise < SETTLED || (promise < NOISE && promise * 2.0 > previous && age <= 1) {
                return Ok(Some(point));
            }
            if is_slow && age > 1 {
                *system = None;
                continue;
            }
            let found = Backtracking::halving((RADIUS / self.reach(&change)).min(1.0)).search(
                |length| {
                    let mut trial = point.u.clone();
                    packed::add_scaled(&mut trial, length, &change);
                    Ok(self.point(trial)?.filter(|next| is_no_worse(next.value, point.value)))
                },
            )?;
            let Some((_, next)) = found else { return Ok(None) };
            point = next;
            (previous, age) = (promise, age + 1);
        }
        Ok(None)
    }

    fn reach(&self, change: &[f64]) -> f64 {
        let (layout, scales) = (self.laplace.layout, &self.laplace.scales);
        let change = layout.times(self.root, change);
        let by_effect = layout.terms.iter().flat_map(|term| {
            change[term.range()].iter().zip(scales[term.first_slot..][..term.size()].iter().cycle())
        });
        by_effect.map(|(change, scale)| change.abs() * scale).fold(0.0, f64::max)
    }

    /// With t the gradient of log det A at fixed Λ, v = A⁻¹ Λᵀ t_b accounts for the mode's moving:
    ///
    /// ∂/∂β = score − ½ t_β + ½ H_βb Λ v, and ∂/∂Λ = Λ⁻ᵀ Σ (u uᵀ − I + A⁻¹ − ½ v uᵀ − ½ u vᵀ).
    fn evaluate(
        &self,
        point: &Parameters,
        kept: &mut Option<System>,
    ) -> Result<Option<Evaluation>> {
        *kept = None;
        let (Some(system), means) = self.system(point)? else { return Ok(None) };
        let ((rates, clock), layout) = (self.view(point), self.laplace.layout);
        let inverse = system.inverse(layout, self.root);
        let t = self.slope_of_determinant(point, &inverse, means)?;
        let v = system.solve(layout, &layout.times(&self.root.t().to_owned(), &t.random));
        let moved = layout.times(self.root, &v);
        let product = |batch: &ExposureBatch| {
            let mut lane = [0.0; BATCH];
            rates.add_products(batch, &moved, &mut lane);
            lane
        };
        let centres = self.weighted_means(point, product)?.map(StepWeights::new);
        let expected = rates.sums(true, |batch, lane| {
            for ((rate, steps), product) in
                lane.iter_mut().zip(&batch.steps[..batch.len]).zip(product(batch))
            {
                let centre = centres.as_ref().map_or(0.0, |centres| centres.during(steps));
                *rate *= clock.during(steps) * (1.0 - product / 2.0) + centre / 2.0;
            }
        })?;
        let in_beta = Array1::from_shape_fn(t.fixed.len(), |k| {
            self.laplace.observed.fixed[k] - expected.fixed[k] - t.fixed[k] / 2.0
        });
        let value = point.value - system.log_determinant / 2.0;
        *kept = Some(system);
        // Λᵀ times the score. Unlike u, it keeps its digits when divided by a deviation near 0.
        let u = Vec::from_iter(point.u.iter().zip(&point.gradient).map(|(u, rest)| u + rest));
        let in_root = self.gradient_in_root(&u, &v, inverse.by_term);
        Ok(in_beta
            .iter()
            .chain(&in_root)
            .all(|it| it.is_finite())
            .then_some((value, in_beta, in_root)))
    }

    /// In ordinal time, each step's mean of `values` times its weight on the clock.
    fn weighted_means(
        &self,
        point: &Parameters,
        values: impl Fn(&ExposureBatch) -> Lane + Sync,
    ) -> Result<Option<Vec<f64>>> {
        let Some(clock) = &point.clock else { return Ok(None) };
        let scaled = |(step, sum): (usize, f64)| {
            sum * clock.at(step) * clock.at(step) / self.laplace.events_at(step).max(1.0)
        };
        Ok(Some(self.view(point).0.totals(values)?.into_iter().enumerate().map(scaled).collect()))
    }

    /// Σ μ h (x, z), with the leverage h = zᵀ C z and C = Λ A⁻¹ Λᵀ. In ordinal time z is taken from
    /// the mean of its step, and so is h.
    fn slope_of_determinant(
        &self,
        point: &Parameters,
        inverse: &Inverse,
        means: Option<Array2<f64>>,
    ) -> Result<LevelSums> {
        let (rates, clock) = self.view(point);
        let leverage = |batch: &ExposureBatch| rates.quadratic(batch, &inverse.forms);
        let mut centres = self.weighted_means(point, leverage)?;
        // The sums of weight × C z̄ over the steps before each.
        let before = means.zip(centres.as_mut()).map(|(means, centres)| {
            let mut before = Array2::zeros((means.nrows() + 1, means.ncols()));
            ndarray::linalg::general_mat_mul(
                1.0,
                &means,
                &inverse.shared,
                0.0,
                &mut before.slice_mut(s![1.., ..]),
            );
            for (step, (mut row, mean)) in
                before.rows_mut().into_iter().skip(1).zip(means.rows()).enumerate()
            {
                let events = self.laplace.events_at(step).max(1.0);
                centres[step] -= 2.0 * clock.at(step) * row.dot(&mean) / events;
                row *= clock.at(step) / events.sqrt();
                rates.layout.multiply(self.root, row);
            }
            before.accumulate_axis_inplace(Axis(0), |before, next| *next += before);
            before
        });
        let ordinal = before.zip(centres.map(StepWeights::new));
        rates.sums(true, |batch, lane| {
            let mut weights = leverage(batch);
            clock.weigh(batch, &mut weights);
            if let Some((before, centres)) = &ordinal {
                for ((weight, steps), across) in weights
                    .iter_mut()
                    .zip(&batch.steps[..batch.len])
                    .zip(rates.along(batch, before))
                {
                    *weight -= 2.0 * across + centres.during(steps);
                }
            }
            lane.iter_mut().zip(weights).for_each(|(rate, weight)| *rate *= weight);
        })
    }

    fn gradient_in_root(&self, u: &[f64], v: &[f64], by_term: Array2<f64>) -> Array2<f64> {
        let mut gradient = Array2::zeros(by_term.dim());
        for term in &self.laplace.layout.terms {
            let (own, shape) =
                (term.first_slot..term.first_slot + term.size(), term.estimate.modes.dim());
            let [u, v] = [u, v].map(|all| {
                ArrayView1::from(&all[term.range()])
                    .into_shape_with_order(shape)
                    .expect("each level has all effects")
            });
            let (cross, block) = (u.t().dot(&v), s![own.clone(), own.clone()]);
            let sums = u.t().dot(&u) - (&cross + &cross.t()) / 2.0 + by_term.slice(block)
                - Array2::<f64>::eye(shape.1) * shape.0 as f64;
            gradient.slice_mut(block).assign(&sums);
            // Λᵀ is upper triangular.
            for row in own.clone().rev() {
                let later = (row + 1..own.end)
                    .fold(Array1::zeros(gradient.ncols()), |sum, below| {
                        sum + self.root[[below, row]] * &gradient.row(below)
                    });
                let solved = (&gradient.row(row) - later) / self.root[[row, row]];
                gradient.row_mut(row).assign(&solved);
            }
        }
        gradient
    }
}
