//! The exact rule for simultaneous events: a sum over all sets of d rows.

use std::ops::Range;

use super::scoring::Rule;
use super::{Derivatives, Scoring};
use crate::backend::Plan;
use crate::control::{Control, cut_evenly, map_chunks, worker_count};
use crate::error::Result;
use crate::packed;
use crate::statistics::{RowCursor, Rows};

const CHUNKS: usize = 32;

/// A row this far above the d-th largest predictor is in every set that matters, and a row this
/// far below is in none.
const DECISIVE: f64 = 200.0;

pub(super) struct ExactTies {
    scoring: Scoring,
    /// The steps under this rule.
    steps: Vec<usize>,
    /// Nanoseconds for each of them.
    work: Vec<f64>,
    chunks: Vec<Range<usize>>,
    cursors: Vec<RowCursor>,
}

impl ExactTies {
    pub fn new(scoring: &Scoring) -> Self {
        let statistics = &scoring.statistics;
        let steps: Vec<usize> = (0..statistics.time_points())
            .filter(|&step| scoring.rule(step) == Rule::Subsets)
            .collect();
        let per_size = 10.0 + packed::len(statistics.names().len() + 1) as f64;
        let cost = |&step: &usize| {
            statistics.rows_at(step) as f64
                * (25.0 + per_size * statistics.observed().rows(step).len() as f64)
        };
        let work: Vec<f64> = steps.iter().map(cost).collect();
        let chunks = cut_evenly(&work, CHUNKS, 1);
        let cursors = (0..worker_count(&chunks)).map(|_| RowCursor::new(statistics)).collect();
        Self { scoring: scoring.clone(), steps, work, chunks, cursors }
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn add_costs(&self, plan: &mut Plan) {
        let (statistics, workers) = (&self.scoring.statistics, self.cursors.len() as f64);
        plan.seconds_per_pass += 1e-9 * self.work.iter().sum::<f64>() / workers.max(1.0);
        let bytes =
            workers * 8.0 * statistics.most_rows() as f64 * (statistics.names().len() + 2) as f64;
        plan.memory_bytes = plan.memory_bytes.saturating_add(bytes as u64);
    }

    pub fn add(&mut self, beta: &[f64], sum: &mut Derivatives, control: &Control) -> Result<()> {
        let observed = self.scoring.statistics.observed();
        let parts = map_chunks(&self.chunks, &mut self.cursors, |cursor, chunk| {
            let mut part = Derivatives::zeros(beta.len());
            for &step in &self.steps[chunk] {
                let (origin, size) = (observed.reference(step), observed.rows(step).len());
                let sets = Sets::of(&cursor.rows(step), origin, beta, size, control)?;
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
        self.steps.iter().zip(&sum.terms).for_each(|(&step, &term)| terms[step] = term);
        sum.terms = terms;
        Ok(())
    }
}

/// Over the sets of one size, each weighted by exp(Σ η): the log of the total weight, and the
/// mean and covariance of the sum of the rows.
#[derive(Clone)]
struct Sets {
    log_total: f64,
    mean: Vec<f64>,
    covariance: Vec<f64>,
}

impl Sets {
    /// Takes in one row after another, by e_k ← e_k + w e_(k−1). It keeps the ratios
    /// e_k / e_(k−1) and normalised moments, which neither overflow nor cancel.
    fn of(
        rows: &Rows,
        origin: &[f64],
        beta: &[f64],
        size: usize,
        control: &Control,
    ) -> Result<Self> {
        let count = beta.len();
        let mut predictors = vec![0.0; rows.len];
        for k in 0..count {
            predictors
                .iter_mut()
                .zip(rows.column(k))
                .for_each(|(predictor, value)| *predictor += (value - origin[k]) * beta[k]);
        }
        let shift = *predictors.clone().select_nth_unstable_by(size - 1, |a, b| b.total_cmp(a)).1;
        let empty = Self {
            log_total: 0.0,
            mean: vec![0.0; count],
            covariance: vec![0.0; packed::len(count)],
        };
        let (mut by_size, mut ratios) = (vec![empty; size + 1], vec![0.0; size + 1]);
        let (mut row, mut gap, mut log_scale) =
            (vec![0.0; count], vec![0.0; count], size as f64 * shift);
        for (index, predictor) in predictors.iter().enumerate() {
            control.check()?;
            log_scale += (predictor - shift - DECISIVE).max(0.0);
            let weight = (predictor - shift).clamp(-DECISIVE, DECISIVE).exp();
            row.iter_mut()
                .enumerate()
                .for_each(|(k, value)| *value = rows.column(k)[index] - origin[k]);
            for k in (1..=size.min(index + 1)).rev() {
                let [smaller, sets] =
                    by_size.get_disjoint_mut([k - 1, k]).expect("the sizes differ");
                let total = ratios[k] + weight;
                let (with, without) = (weight / total, ratios[k] / total);
                ratios[k] =
                    if k == 1 { total } else { total * (ratios[k - 1] / (ratios[k - 1] + weight)) };
                for (((gap, mean), smaller), value) in
                    gap.iter_mut().zip(&mut sets.mean).zip(&smaller.mean).zip(&row)
                {
                    *gap = smaller + value - *mean;
                    *mean += with * *gap;
                }
                sets.covariance
                    .iter_mut()
                    .zip(&smaller.covariance)
                    .for_each(|(own, smaller)| *own = without * *own + with * smaller);
                packed::add_outer(&mut sets.covariance, with * without, &gap);
            }
        }
        let log_total = log_scale + ratios[1..].iter().map(|ratio| ratio.ln()).sum::<f64>();
        Ok(Self { log_total, ..by_size.swap_remove(size) })
    }
}
