//! `scaling="std"`. The mean and variance over a risk set are its moments at β = 0, so the
//! evaluators find them without visiting the background.

use crate::control::{Control, map_chunks, worker_count};
use crate::design::{Columns, Expr, Frame, Layer};
use crate::error::{Result, refuse};
use crate::evaluate::{Evaluator, Schedule, Sparse, Worker};
use crate::limits;
use crate::simd::Isa;

/// Values whose spread is below this share of their mean differ only by rounding.
const ROUNDING: f64 = 1e-14;

pub(super) fn standardised(frame: &Frame, expr: Expr, control: &Control) -> Result<Expr> {
    let riskset = frame.history.riskset();
    let columns = Columns::new(frame, vec![vec![expr.clone()]; riskset.layers()])?;
    let references =
        columns.matrix(frame.steps(), (0..frame.steps()).map(|step| (step, frame.reference(step))));
    let layers = Layer::all(&columns)?;
    let schedule = Schedule::sparse(&layers, Evaluator::Auto)?;
    let count = worker_count(&schedule.chunks);
    limits::check_memory("scaling='std'", schedule.worker_bytes * count as f64)?;
    let mut workers: Vec<_> = (0..count)
        .map(|_| Sparse::new(&layers, schedule.evaluator, Isa::best()).with_exact_variance())
        .collect();

    let rows = riskset.size() as f64;
    let by_chunk = map_chunks(&schedule.chunks, &mut workers, |worker, chunk| {
        worker.begin(&[0.0], chunk.clone());
        let mean_and_scale = |step: usize| {
            control.check()?;
            let moments = worker.moments(step);
            let (mean, variance) = (references[[step, 0]] + moments.mean[0], moments.covariance[0]);
            if !variance.is_finite() {
                refuse!(
                    "the values are too large to be standardised; rescale the weights or the covariate"
                );
            }
            let deviation = (variance * rows / (rows - 1.0)).sqrt();
            Ok((
                mean,
                if rows > 1.0 && deviation > ROUNDING * mean.abs() {
                    deviation.recip()
                } else {
                    0.0
                },
            ))
        };
        chunk.map(mean_and_scale).collect::<Result<Vec<_>>>()
    })?;
    let (means, scales): (Vec<f64>, Vec<f64>) = by_chunk.into_iter().flatten().unzip();
    Ok((expr - Expr::global(means)) * Expr::global(scales))
}
