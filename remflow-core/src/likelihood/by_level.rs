//! Passes in which each level of a group has coefficients of its own, where a step is in one level.

use std::ops::Range;

use ndarray::Array2;
use rustc_hash::FxHashMap;

use super::backend::Task;
use super::chunk_sum::ChunkSum;
use super::scoring::Scoring;
use crate::design::Levels;
use crate::math::{Derivatives, Isa, Order, packed};
use crate::sums::{Schedule, Worker, worker};
use crate::support::{Control, Result, limits, map_chunks, worker_count};

pub(crate) struct LevelPasses<'a> {
    /// With any offsets.
    scoring: Scoring,
    levels: Levels,
    chunks: Vec<Range<usize>>,
    workers: Vec<Box<dyn Worker>>,
    control: &'a Control,
}

impl<'a> LevelPasses<'a> {
    /// The units of `levels` are the steps. No step may have the exact rule for ties.
    pub fn new(task: &Task, levels: Levels, control: &'a Control) -> Result<Self> {
        let scoring = task.scoring.with_offsets();
        let Schedule { evaluator, chunks, worker_bytes, .. } =
            Schedule::of(&scoring.design, task.evaluator)?;
        let results =
            chunks.iter().map(|it| it.len().min(levels.len())).sum::<usize>() + 4 * levels.len();
        let (threads, entries) =
            (worker_count(&chunks), packed::len(scoring.centre().len() + 1) + 16);
        limits::check_memory(
            "the sums of all levels",
            worker_bytes * threads as f64 + 8.0 * results as f64 * entries as f64,
        )?;
        let workers =
            (0..threads).map(|_| worker(&scoring.design, evaluator, Isa::best())).collect();
        Ok(Self { scoring, levels, chunks, workers, control })
    }

    pub fn levels(&self) -> usize {
        self.levels.len()
    }

    /// Each level's log-likelihood at its row of centred `coefficients`. It is not finite if they
    /// are out of range.
    pub fn at(&mut self, coefficients: &Array2<f64>) -> Result<Vec<Derivatives>> {
        let Self { scoring, levels, control, .. } = self;
        let betas =
            Vec::from_iter(coefficients.outer_iter().map(|it| scoring.design.padded(&it.to_vec())));
        let zeros = || Derivatives::zeros(scoring.centre().len());
        let parts = map_chunks(&self.chunks, &mut self.workers, |worker, chunk| {
            let (mut sums, mut start) = (FxHashMap::default(), chunk.start);
            for run in levels.of_units[chunk].chunk_by(|a, b| a == b) {
                let (steps, beta) = (start..start + run.len(), &betas[run[0] as usize]);
                let mut sum = ChunkSum::new(scoring, beta, Order::Information);
                worker.begin(beta, steps.clone());
                for step in steps {
                    control.check()?;
                    if !sum.add(step, worker) {
                        break;
                    }
                }
                let found = Derivatives { terms: Vec::new(), ..sum.finish() };
                sums.entry(run[0]).or_insert_with(zeros).append(&found);
                start += run.len();
            }
            Ok(sums)
        })?;
        let mut all = vec![zeros(); levels.len()];
        parts.iter().flatten().for_each(|(&level, part)| all[level as usize].append(part));
        all.iter_mut().for_each(|it| it.truncate(coefficients.ncols()));
        Ok(all)
    }
}
