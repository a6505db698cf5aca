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
    scratch: Vec<f64>,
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
        let (pending, reference, scratch) = Default::default();
        let (moments, total) = (Moments::new(beta.len()), Derivatives::zeros(beta.len()));
        Self { scoring, beta, order, pending, reference, moments, scratch, total }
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
        self.reference.clear();
        self.reference.extend(scoring.reference(step).iter().zip(centre).map(|(a, b)| a - b));
        let mut term = scoring.add_events(step, self.beta, centre, &mut self.total.gradient);
        worker.each_block(step, &mut |sums| {
            term -= match sums {
                BlockSums::Features(sums) => self.defer(sums, waiting_time),
                BlockSums::Moments(moments) => self.add_moments(moments, waiting_time),
            }
        });
        term
    }

    /// Returns the expected number of events.
    fn add_moments(&mut self, moments: &Moments, waiting_time: f64) -> f64 {
        let log_rate = packed::dot(&self.reference, self.beta) + moments.log_total;
        let expected = waiting_time * log_rate.exp();
        self.scratch.clone_from(&self.reference);
        packed::add_scaled(&mut self.scratch, 1.0, &moments.mean);
        subtract(&mut self.total, self.order, expected, &self.scratch, &moments.covariance);
        expected
    }

    /// The same without a score and an information yet.
    fn defer(&mut self, sums: &FeatureSums, waiting_time: f64) -> f64 {
        let block = sums.block.index;
        self.pending.resize_with(self.pending.len().max(block + 1), || None);
        let new = || Pending { sums: FeatureSums::new(&sums.block), root_of_rate: 0.0 };
        if !self.pending[block].get_or_insert_with(new).takes(sums, &self.reference) {
            self.flush(block);
            self.pending[block]
                .iter_mut()
                .for_each(|it| it.begin(sums, &self.reference, self.beta));
        }
        let pending = self.pending[block].as_mut().expect("it is inserted");
        let weight = waiting_time * pending.root_of_rate;
        packed::add_scaled(&mut pending.sums.values, weight * pending.root_of_rate, &sums.values);
        weight * sums.values[0] * pending.root_of_rate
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
