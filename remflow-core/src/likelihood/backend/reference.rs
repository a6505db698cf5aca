//! The reference backend: the definition of the moments, written down in ndarray.

use std::ops::Range;

use ndarray::{Array1, ArrayView1, Axis};

use super::threads::{self, Threads};
use super::{Backend, Engine, Plan, Task};
use crate::design::{Design, RowCursor};
use crate::math::packed;
use crate::sums::{Evaluator, Moments, Schedule, Worker};
use crate::support::{Control, Result, refuse};

/// Nanoseconds for one sum of one row.
const COST: f64 = 1.5;

/// The plain backend. It visits every row, one time point at a time, and serves as a check.
#[derive(Debug, Clone, Copy)]
pub struct Ndarray;

impl Backend for Ndarray {
    fn name(&self) -> &'static str {
        "ndarray"
    }

    fn plan(&self, &Task { ref scoring, evaluator, .. }: &Task) -> Result<Plan> {
        if !matches!(evaluator, Evaluator::Auto | Evaluator::Dense) {
            refuse!(
                "evaluator='{evaluator}' does not apply to backend='ndarray', which is always dense"
            );
        }
        Ok(threads::plan(self, "none", scoring, &schedule(&scoring.design)))
    }

    fn engine(&self, task: &Task, _: &Plan, _: &Control) -> Result<Box<dyn Engine>> {
        let (scoring, design) = (&task.scoring, &task.scoring.design);
        Ok(Threads::engine(scoring, schedule(design), || NdarrayWorker {
            design: design.clone(),
            cursor: RowCursor::new(design),
            beta: Array1::zeros(0),
            moments: Moments::new(design.names().len()),
        }))
    }
}

pub(crate) fn schedule(design: &Design) -> Schedule {
    let mut schedule = Schedule::dense(design, COST);
    // The temporary matrices of a time point.
    schedule.worker_bytes += 8.0 * schedule.cells as f64 * (2 * design.names().len() + 3) as f64;
    schedule
}

struct NdarrayWorker {
    design: Design,
    cursor: RowCursor,
    beta: Array1<f64>,
    moments: Moments,
}

impl Worker for NdarrayWorker {
    fn begin(&mut self, beta: &[f64], _: Range<usize>) {
        self.beta = beta.to_vec().into();
    }

    fn moments(&mut self, step: usize) -> &Moments {
        let rows = self.cursor.rows(step);
        let z = &rows.matrix() - &ArrayView1::from(self.design.observed().reference(step));
        let predictors = z.dot(&self.beta);
        let top = predictors.fold(0.0, |top: f64, &predictor| top.max(predictor));
        let mut weights = (predictors - top).exp();
        if let Some(given) = rows.likelihood_weights {
            weights *= &ArrayView1::from(&given[..rows.len]);
        }
        let total = weights.sum();
        let shares = weights / total;
        let mean = shares.dot(&z);
        let centred = z - &mean;
        let covariance = (&centred * &shares.insert_axis(Axis(1))).t().dot(&centred);

        self.moments.log_total = top + total.ln();
        self.moments.covariance =
            packed::entries(mean.len()).map(|entry| covariance[entry]).collect();
        self.moments.mean = mean.to_vec();
        &self.moments
    }
}
