//! A pass on CPU threads, for any evaluator.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Backend, Engine, Plan};
use crate::control::{Control, map_chunks, worker_count};
use crate::error::Result;
use crate::evaluate::{Schedule, Worker};
use crate::likelihood::{Derivatives, Scoring};
use crate::packed;

/// Progress is reported once in this many steps, so that threads rarely touch the same counter.
const REPORT_STEPS: usize = 64;

/// The chunks depend on the data alone and are added in order, so the number of threads changes
/// no bit of the result.
pub(super) struct Threads<W> {
    scoring: Scoring,
    chunks: Vec<Range<usize>>,
    workers: Vec<W>,
}

impl<W: Worker + 'static> Threads<W> {
    pub fn engine(
        scoring: &Scoring,
        schedule: Schedule,
        worker: impl Fn() -> W + Sync,
    ) -> Box<dyn Engine> {
        let workers =
            (0..worker_count(&schedule.chunks)).into_par_iter().map(|_| worker()).collect();
        Box::new(Self { scoring: scoring.clone(), chunks: schedule.chunks, workers })
    }
}

impl<W: Worker> Engine for Threads<W> {
    fn pass(&mut self, beta: &[f64], control: &Control) -> Result<Derivatives> {
        let has_overflowed = AtomicBool::new(false);
        let parts = map_chunks(&self.chunks, &mut self.workers, |worker, chunk| {
            let (mut part, mut scratch) = (Derivatives::zeros(beta.len()), Vec::new());
            worker.begin(beta, chunk.clone());
            for step in chunk.take_while(|_| !has_overflowed.load(Relaxed)) {
                control.check()?;
                self.scoring.add(step, beta, worker.moments(step), &mut scratch, &mut part);
                if !part.value.is_finite() {
                    has_overflowed.store(true, Relaxed);
                }
                if (step + 1) % REPORT_STEPS == 0 {
                    control.advance(REPORT_STEPS);
                }
            }
            Ok(part)
        })?;
        let mut sum = Derivatives::zeros(beta.len());
        parts.iter().for_each(|part| sum.append(part));
        Ok(sum)
    }
}

pub(super) fn plan(
    backend: &dyn Backend,
    simd: &str,
    scoring: &Scoring,
    schedule: &Schedule,
) -> Plan {
    let (statistics, threads) = (&scoring.statistics, worker_count(&schedule.chunks));
    // Each chunk has a result, and an estimator holds a few square matrices.
    let matrices =
        8.0 * packed::len(statistics.names().len()) as f64 * (schedule.chunks.len() + 16) as f64;
    Plan {
        backend: backend.name().to_owned(),
        device: backend.device(),
        simd: simd.to_owned(),
        threads,
        evaluator: schedule.evaluator,
        rows: statistics.most_rows(),
        cells: schedule.cells,
        memory_bytes: (statistics.bytes() + schedule.worker_bytes * threads as f64 + matrices)
            as u64,
        seconds_per_pass: 1e-9 * schedule.nanoseconds / threads as f64,
    }
}
