//! What a chunk of steps adds to a pass.
//!
//! Exact time needs only totals over the steps. So while the features of a block are measured from
//! one point, its sums are added up as they come, and turned into a score and an information once.

use std::sync::Arc;

use super::scoring::{Rule, Scoring};
use crate::math::{Derivatives, Order, packed};
use crate::sums::{BlockSums, FeatureSums, Moments, Worker};

/// Two origins are the same point if they differ by this share of the numbers that they come from.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

pub(crate) struct ChunkSum<'a> {
    scoring: &'a Scoring,
    beta: &'a [f64],
    order: Order,
    /// For each block, the sums that are yet to be added.
    pending: Vec<Option<Pending>>,
    /// The reference row of the present step, less the centre.
    reference: Vec<f64>,
    moments: Moments,
    total: Derivatives,
}

struct Pending {
    /// Its weights are expected counts, and its offsets are measured from the centre.
    sums: FeatureSums,
    /// The square root of the rate for which a weight of 1 stands, so that it stays a float.
    root_of_rate: f64,
}

impl<'a> ChunkSum<'a> {
    pub fn new(scoring: &'a Scoring, beta: &'a [f64], order: Order) -> Self {
        let (pending, reference) = (Vec::new(), vec![0.0; beta.len()]);
        let (moments, total) = (Moments::new(beta.len()), Derivatives::zeros(beta.len()));
        Self { scoring, beta, order, pending, reference, moments, total }
    }

    /// Adds the next step, and returns whether the value is still finite.
    pub fn add(&mut self, step: usize, worker: &mut impl Worker) -> bool {
        let term = match self.scoring.rule(step) {
            Rule::Rates { waiting_time } => self.add_rates(step, waiting_time, worker),
            rule => {
                // Running sums must see the steps that do not count, too.
                let moments = worker.moments(step);
                self.scoring.add_draws(step, rule, self.beta, self.order, moments, &mut self.total)
            }
        };
        self.total.value += term;
        self.total.terms.push(term);
        self.total.value.is_finite()
    }

    pub fn finish(mut self) -> Derivatives {
        (0..self.pending.len()).for_each(|block| self.flush(block));
        self.total
    }

    /// Returns the step's share of the value.
    fn add_rates(&mut self, step: usize, waiting_time: f64, worker: &mut impl Worker) -> f64 {
        let (scoring, centre) = (self.scoring, self.scoring.centre());
        let mut term = scoring.add_events(step, self.beta, centre, &mut self.total.gradient);
        worker.each_block(step, &mut |sums| {
            term -= match sums {
                BlockSums::Features(sums) => self.pending_for(sums, step).add(sums, waiting_time),
                BlockSums::AsBefore(sums) => {
                    let pending = self.pending[sums.block.index].as_mut();
                    pending.expect("it has had the step before").add(sums, waiting_time)
                }
                BlockSums::Moments(moments) => self.add_moments(moments, step, waiting_time),
            }
        });
        term
    }

    #[inline]
    fn read_reference(&mut self, step: usize) {
        let values = self.scoring.reference(step).iter().zip(self.scoring.centre());
        self.reference
            .iter_mut()
            .zip(values)
            .for_each(|(own, (value, centre))| *own = value - centre);
    }

    /// Returns the expected number of events.
    fn add_moments(&mut self, moments: &Moments, step: usize, waiting_time: f64) -> f64 {
        self.read_reference(step);
        let log_rate = packed::dot(&self.reference, self.beta) + moments.log_total;
        let (expected, mean) = (waiting_time * log_rate.exp(), &mut self.reference);
        packed::add_scaled(mean, 1.0, &moments.mean);
        subtract(&mut self.total, self.order, expected, mean, &moments.covariance);
        expected
    }

    /// Those that the `sums` of a step can be added to.
    fn pending_for(&mut self, sums: &FeatureSums, step: usize) -> &mut Pending {
        self.read_reference(step);
        let block = sums.block.index;
        self.pending.resize_with(self.pending.len().max(block + 1), || None);
        let is_new =
            !self.pending[block].as_ref().is_some_and(|it| it.takes(sums, &self.reference));
        if is_new {
            self.flush(block);
        }
        let new = || Pending { sums: sums.clone(), root_of_rate: 0.0 };
        let pending = self.pending[block].get_or_insert_with(new);
        if is_new {
            pending.begin(sums, &self.reference, self.beta);
        }
        pending
    }

    fn flush(&mut self, block: usize) {
        let Some(Pending { sums, .. }) = &self.pending[block] else { return };
        // Less than this has no reciprocal.
        if let Some(&expected) = sums.values.first().filter(|&&it| it >= f64::MIN_POSITIVE) {
            sums.moments(self.beta, &mut self.moments);
            subtract(
                &mut self.total,
                self.order,
                expected,
                &self.moments.mean,
                &self.moments.covariance,
            );
        }
    }
}

impl Pending {
    /// Returns the expected number of events.
    #[inline]
    fn add(&mut self, sums: &FeatureSums, waiting_time: f64) -> f64 {
        let weight = waiting_time * self.root_of_rate;
        packed::add_scaled(&mut self.sums.values, weight * self.root_of_rate, &sums.values);
        weight * sums.values[0] * self.root_of_rate
    }

    /// Whether `other` are sums of the same features, measured from the same point.
    fn takes(&self, other: &FeatureSums, reference: &[f64]) -> bool {
        let own = &self.sums;
        let is_same = |(origin, reference, offset): (&f64, &f64, &f64)| {
            (reference + offset - origin).abs() <= ROUNDING * (reference.abs() + offset.abs())
        };
        Arc::ptr_eq(&own.block, &other.block)
            && (own.values.len(), own.log_scale) == (other.values.len(), other.log_scale)
            && itertools::izip!(&own.offsets, reference, &other.offsets).all(is_same)
    }

    fn begin(&mut self, like: &FeatureSums, reference: &[f64], beta: &[f64]) {
        let own = &mut self.sums;
        if !Arc::ptr_eq(&own.block, &like.block) {
            own.block = like.block.clone();
        }
        own.values.clear();
        own.values.resize(like.values.len(), 0.0);
        own.log_scale = like.log_scale;
        own.offsets.copy_from_slice(reference);
        packed::add_scaled(&mut own.offsets, 1.0, &like.offsets);
        self.root_of_rate = (0.5 * (own.log_scale + packed::dot(&own.offsets, beta))).exp();
    }
}

/// Takes rows that expect this many events, and whose centred statistics have these moments, off the
/// log-likelihood's derivatives.
fn subtract(
    total: &mut Derivatives,
    order: Order,
    expected: f64,
    mean: &[f64],
    covariance: &[f64],
) {
    packed::add_scaled(&mut total.gradient, -expected, mean);
    if order == Order::Information {
        packed::add_scaled(&mut total.information, expected, covariance);
        packed::add_outer(&mut total.information, expected, mean);
    }
}
