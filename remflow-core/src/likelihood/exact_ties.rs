//! The exact rule for simultaneous events: a sum over all sets of d rows.

use std::ops::Range;

use super::backend::Plan;
use super::scoring::{Rule, Scoring};
use crate::design::RowCursor;
use crate::math::{Derivatives, packed};
use crate::sums::SetSums;
use crate::support::{Control, Result, cut_evenly, map_chunks, worker_count};

const CHUNKS: usize = 32;

pub(crate) struct ExactTies {
    scoring: Scoring,
    /// The steps under this rule.
    steps: Vec<usize>,
    /// Nanoseconds for each of them.
    work: Vec<f64>,
    chunks: Vec<Range<usize>>,
    workers: Vec<(RowCursor, SetSums)>,
}

impl ExactTies {
    pub fn new(scoring: &Scoring) -> Self {
        let design = &scoring.design;
        let steps: Vec<usize> =
            (0..design.steps()).filter(|&step| scoring.rule(step) == Rule::Subsets).collect();
        let per_size = 0.5 + packed::len(design.names().len() + 1) as f64 / 20.0;
        let cost = |&step: &usize| {
            design.rows_at(step) as f64
                * (25.0 + per_size * design.observed().rows(step).len() as f64)
        };
        let work: Vec<f64> = steps.iter().map(cost).collect();
        let chunks = cut_evenly(&work, CHUNKS, 1);
        let workers = (0..worker_count(&chunks))
            .map(|_| (RowCursor::new(design), SetSums::default()))
            .collect();
        Self { scoring: scoring.clone(), steps, work, chunks, workers }
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn add_costs(&self, plan: &mut Plan) {
        let (design, workers) = (&self.scoring.design, self.workers.len() as f64);
        plan.seconds_per_pass += 1e-9 * self.work.iter().sum::<f64>() / workers.max(1.0);
        let bytes =
            workers * 8.0 * design.most_rows() as f64 * (2 * design.names().len() + 4) as f64;
        plan.memory_bytes = plan.memory_bytes.saturating_add(bytes as u64);
    }

    pub fn add(&mut self, beta: &[f64], sum: &mut Derivatives, control: &Control) -> Result<()> {
        let observed = self.scoring.design.observed();
        let parts = map_chunks(&self.chunks, &mut self.workers, |(cursor, sums), chunk| {
            let mut part = Derivatives::zeros(beta.len());
            for &step in &self.steps[chunk] {
                let (origin, size) = (observed.reference(step), observed.rows(step).len());
                let sets = sums.of(&cursor.rows(step), origin, beta, size, control)?;
                let term = self.scoring.add_events(step, beta, origin, &mut part.gradient)
                    - sets.log_total;
                packed::add_scaled(&mut part.gradient, -1.0, &sets.mean);
                packed::add_scaled(&mut part.information, 1.0, &sets.covariance);
                part.value += term;
                part.terms.push(term);
                control.advance(1);
            }
            Ok(part)
        })?;
        let mut terms = std::mem::take(&mut sum.terms);
        parts.iter().for_each(|part| sum.append(part));
        if !terms.is_empty() {
            self.steps.iter().zip(&sum.terms).for_each(|(&step, &term)| terms[step] = term);
        }
        sum.terms = terms;
        Ok(())
    }
}
