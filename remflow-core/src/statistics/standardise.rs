//! `scaling="std"`. The mean and variance over a risk set are its moments at β = 0, so the
//! evaluators find them without visiting the background.

use super::{Heading, Origin, Part, Statistics};
use crate::control::{Control, map_chunks, worker_count};
use crate::design::{Columns, Expr, Frame};
use crate::error::{Result, refuse};
use crate::evaluate::{Evaluator, Schedule, Worker, worker};
use crate::limits;
use crate::simd::Isa;

/// Values whose spread is below this share of their mean differ only by rounding.
const ROUNDING: f64 = 1e-14;

pub(super) fn standardised(frame: &Frame, expr: Expr, control: &Control) -> Result<Expr> {
    let frame = frame.unrestricted();
    let columns = Columns::new(&frame, vec![vec![expr.clone()]; frame.layers()], Vec::new())?;
    let names = vec![String::new()];
    let heading = Heading { part: Part::Tie, names, baselines: Vec::new(), warnings: Vec::new() };
    let alone = Statistics::of_design(heading, columns, Origin::default())?;
    let schedule = Schedule::of(&alone, Evaluator::Auto)?;
    let count = worker_count(&schedule.chunks);
    limits::check_memory("scaling='std'", schedule.worker_bytes * count as f64)?;
    let mut workers: Vec<_> =
        (0..count).map(|_| worker(&alone, schedule.evaluator, Isa::best())).collect();
    workers.iter_mut().for_each(Worker::guard_variance);

    let rows = frame.row_count(0) as f64;
    let by_chunk = map_chunks(&schedule.chunks, &mut workers, |worker, chunk| {
        worker.begin(&[0.0], chunk.clone());
        let mean_and_scale = |step: usize| {
            control.check()?;
            let moments = worker.moments(step);
            let (mean, variance) =
                (alone.observed().reference(step)[0] + moments.mean[0], moments.covariance[0]);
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
