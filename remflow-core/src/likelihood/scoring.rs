//! A time point's share of the log-likelihood, from the moments of its risk set.

use std::sync::Arc;

use itertools::Itertools;

use super::Ties;
use crate::design::{Design, RowBlock, RowCursor};
use crate::math::{Derivatives, Order, packed};
use crate::sums::Moments;
use crate::support::Result;

/// The likelihood that a backend computes.
#[derive(Debug, Clone)]
pub struct Scoring {
    pub(crate) design: Design,
    /// The rule for simultaneous events; none in exact time.
    pub(crate) ties: Option<Ties>,
    /// Subtracted from every row in exact time. It cancels from an ordinal likelihood.
    centre: Vec<f64>,
    /// For each step, whether it counts, unless all do.
    pub(crate) included: Option<Arc<[bool]>>,
}

/// The formula for one time point.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    /// Exact time: Σ η of the events, less the waiting time times the total rate.
    Rates {
        /// The length of the step.
        waiting_time: f64,
    },
    /// Each event is a draw from the whole risk set.
    Multinomial,
    /// Efron's approximation to drawing without replacement.
    Efron,
    /// Needs the rows themselves, so backends leave it out.
    Subsets,
    /// In another fold; or, in a duration model, without rows or in ordinal time without an event.
    Nothing,
}

impl Scoring {
    pub(crate) fn new(design: &Design, ties: Option<Ties>, centre: Vec<f64>) -> Self {
        Self { design: design.clone(), ties, centre, included: None }
    }

    /// The same on all columns, if its design leaves out some offsets.
    pub(crate) fn with_offsets(&self) -> Self {
        let design = self.design.with_offsets().unwrap_or(&self.design).clone();
        let centre = self.centre.iter().copied().pad_using(design.names().len(), |_| 0.0).collect();
        Self { design, centre, ..self.clone() }
    }

    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.design.steps()
    }

    /// One value for each statistic.
    pub fn centre(&self) -> &[f64] {
        &self.centre
    }

    /// The statistics of each event, and the first event of each step and then their number.
    pub fn events(&self) -> (&[f64], &[usize]) {
        self.design.observed().flat()
    }

    /// The statistics from which the rows of a step are measured.
    pub fn reference(&self, step: usize) -> &[f64] {
        self.design.observed().reference(step)
    }

    /// The blocks of rows, unless the rows are stored.
    #[doc(hidden)]
    pub fn blocks(&self) -> Result<Option<&[Arc<RowBlock>]>> {
        self.design.blocks()
    }

    /// Whether the values of all rows are in memory.
    pub fn is_stored(&self) -> bool {
        self.design.is_stored()
    }

    /// The number of rows of a step.
    pub fn rows_at(&self, step: usize) -> usize {
        self.design.rows_at(step) as usize
    }

    /// Reads the rows of one step after another.
    pub fn cursor(&self) -> RowCursor {
        RowCursor::new(&self.design)
    }

    /// Whether the rows come with weights.
    pub fn is_weighted(&self) -> bool {
        self.is_stored() && self.cursor().rows(0).likelihood_weights.is_some()
    }

    /// The formula for one step.
    #[inline]
    pub fn rule(&self, step: usize) -> Rule {
        let observed = self.design.observed();
        let is_set = || observed.rows(step).len() > 1 && observed.rows(step).iter().all_unique();
        match self.ties {
            _ if self.included.as_ref().is_some_and(|included| !included[step]) => Rule::Nothing,
            _ if observed.rows(step).is_empty()
                && (self.ties.is_some() || self.rows_at(step) == 0) =>
            {
                Rule::Nothing
            }
            None => Rule::Rates { waiting_time: observed.waiting_times[step] },
            Some(Ties::Exact) if is_set() => Rule::Subsets,
            Some(Ties::Efron) if is_set() => Rule::Efron,
            Some(_) => Rule::Multinomial,
        }
    }

    /// Adds the derivatives of a step whose events are draws from the risk set, and returns its value.
    pub(super) fn add_draws(
        &self,
        step: usize,
        rule: Rule,
        beta: &[f64],
        order: Order,
        moments: &Moments,
        out: &mut Derivatives,
    ) -> f64 {
        let log_totals = match rule {
            Rule::Multinomial => {
                let events = self.design.observed().rows(step).len() as f64;
                packed::add_scaled(&mut out.gradient, -events, &moments.mean);
                if order == Order::Information {
                    packed::add_scaled(&mut out.information, events, &moments.covariance);
                }
                events * moments.log_total
            }
            Rule::Efron => self.add_efron(step, beta, moments, out),
            Rule::Rates { .. } | Rule::Subsets | Rule::Nothing => return 0.0,
        };
        self.add_events(step, beta, self.reference(step), &mut out.gradient) - log_totals
    }

    /// Adds the statistics of the events, less `origin`, to the score. Returns their Σ η.
    #[inline]
    pub(crate) fn add_events(
        &self,
        step: usize,
        beta: &[f64],
        origin: &[f64],
        gradient: &mut [f64],
    ) -> f64 {
        let mut sum = 0.0;
        for event in self.design.observed().at(step) {
            for (k, score) in gradient.iter_mut().enumerate() {
                *score += event[k] - origin[k];
                sum += (event[k] - origin[k]) * beta[k];
            }
        }
        sum
    }

    /// The k-th of d draws is from a risk set that has lost k / d of each observed row's weight.
    /// Returns the sum of the logs of those totals.
    fn add_efron(
        &self,
        step: usize,
        beta: &[f64],
        moments: &Moments,
        out: &mut Derivatives,
    ) -> f64 {
        let observed = self.design.observed();
        // The observed rows' shares of the total, and their sums around the risk set's mean.
        let (mut share, mut first, mut second) =
            (0.0, vec![0.0; beta.len()], vec![0.0; moments.covariance.len()]);
        let mut row = Vec::new();
        for event in observed.at(step) {
            let row = difference(&mut row, event, observed.reference(step));
            let probability = (packed::dot(row, beta) - moments.log_total).exp();
            packed::add_scaled(row, -1.0, &moments.mean);
            share += probability;
            packed::add_scaled(&mut first, probability, row);
            packed::add_outer(&mut second, probability, row);
        }
        let events = observed.rows(step).len();
        let draw = |k: usize| {
            let lost = k as f64 / events as f64;
            let left = 1.0 - lost * share;
            packed::add_scaled(&mut out.gradient, -1.0, &moments.mean);
            packed::add_scaled(&mut out.gradient, lost / left, &first);
            packed::add_scaled(&mut out.information, 1.0 / left, &moments.covariance);
            packed::add_scaled(&mut out.information, -lost / left, &second);
            packed::add_outer(&mut out.information, -(lost / left).powi(2), &first);
            moments.log_total + left.ln()
        };
        (0..events).map(draw).sum()
    }

    /// Σ Δ · rows over the time points in exact time.
    pub(crate) fn exposure(&self) -> f64 {
        let at = |step: usize| match self.rule(step) {
            Rule::Rates { waiting_time } => waiting_time * self.design.represented_rows(step),
            _ => 0.0,
        };
        (0..self.design.steps()).map(at).sum()
    }
}

fn difference<'a>(out: &'a mut Vec<f64>, a: &[f64], b: &[f64]) -> &'a mut [f64] {
    out.clear();
    out.extend(a.iter().zip(b).map(|(a, b)| a - b));
    out
}
