//! A pass on CPU threads, for any evaluator.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::{Backend, Engine, Plan, Wanted};
use crate::likelihood::chunk_sum::ChunkSum;
use crate::likelihood::scoring::Scoring;
use crate::math::{Derivatives, Order, packed};
use crate::sums::{Schedule, Worker};
use crate::support::{Control, Result, map_chunks, worker_count};

/// Progress is reported once in this many steps, so that threads rarely touch the same counter.
const REPORT_STEPS: usize = 64;

/// The chunks depend on the data alone and are added in order, so the number of threads changes
/// no bit of the result.
pub(super) struct Threads<W> {
    scoring: Scoring,
    chunks: Vec<Range<usize>>,
    workers: Vec<W>,
    sample: Vec<Range<usize>>,
}

impl<W: Worker + 'static> Threads<W> {
    pub fn engine(
        scoring: &Scoring,
        schedule: Schedule,
        worker: impl Fn() -> W + Sync,
    ) -> Box<dyn Engine> {
        // The first builds what all share.
        let mut workers = vec![worker()];
        workers.par_extend((1..worker_count(&schedule.chunks)).into_par_iter().map(|_| worker()));
        Box::new(Self {
            scoring: scoring.clone(),
            chunks: schedule.chunks,
            workers,
            sample: schedule.sample,
        })
    }
}

impl<W: Worker> Engine for Threads<W> {
    fn passes(
        &mut self,
        betas: &[&[f64]],
        wanted: Wanted,
        control: &Control,
    ) -> Result<Vec<Derivatives>> {
        betas.iter().map(|beta| self.sum(beta, wanted.order, false, control)).collect()
    }

    fn rough_pass(&mut self, beta: &[f64], control: &Control) -> Option<Result<Derivatives>> {
        (!self.sample.is_empty()).then(|| self.sum(beta, Order::Information, true, control))
    }
}

impl<W: Worker> Threads<W> {
    fn sum(
        &mut self,
        beta: &[f64],
        order: Order,
        is_rough: bool,
        control: &Control,
    ) -> Result<Derivatives> {
        let has_overflowed = AtomicBool::new(false);
        let chunks = if is_rough { &self.sample } else { &self.chunks };
        let parts = map_chunks(chunks, &mut self.workers, |worker, chunk| {
            let mut part = ChunkSum::new(&self.scoring, beta, order);
            worker.limit_to(order);
            worker.begin(beta, chunk.clone());
            for step in chunk.take_while(|_| !has_overflowed.load(Relaxed)) {
                control.check()?;
                if !part.add(step, worker) {
                    has_overflowed.store(true, Relaxed);
                }
                if (step + 1) % REPORT_STEPS == 0 {
                    control.advance(REPORT_STEPS);
                }
            }
            Ok(part.finish())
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
    let (plan, threads) =
        (Plan::new(backend, scoring, schedule.evaluator), worker_count(&schedule.chunks));
    let results = 8.0 * (packed::len(scoring.centre().len()) * schedule.chunks.len()) as f64;
    let bytes = schedule.worker_bytes * threads as f64 + results;
    Plan {
        simd: simd.to_owned(),
        threads,
        cells: schedule.cells,
        memory_bytes: plan.memory_bytes.saturating_add(bytes as u64),
        seconds_per_pass: 1e-9 * schedule.nanoseconds / threads as f64,
        ..plan
    }
}
