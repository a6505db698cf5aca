//! Case-control sampling of risk sets.

use itertools::Itertools;
use rayon::prelude::*;

use super::Observed;
use super::rows::{StoredRows, fill};
use crate::control::{Control, random_stream};
use crate::design::{Columns, Frame};
use crate::error::{Result, Warning, counted, refuse};
use crate::simd::{Buffer, padded};

/// At each time point, keep the observed rows and draw others uniformly without replacement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Sampling {
    /// The rows to keep, the observed ones included.
    pub rows: usize,
    /// Fixes the draw. A time point's sample does not depend on which others are selected.
    pub seed: u64,
}

impl Sampling {
    /// A sample of `rows` rows per time point.
    pub fn new(rows: usize, seed: u64) -> Self {
        Self { rows, seed }
    }

    /// Refuses a sample that cannot hold the observed rows, and warns if it holds nothing else.
    pub(super) fn check(self, frame: &Frame) -> Result<Option<Warning>> {
        let (history, size) = (&frame.history, self.rows);
        let row_id = |event| history.riskset().id(history.row_of(event));
        let crowded = (0..frame.steps()).filter(|&step| frame.events(step).len() >= size);
        let cases =
            crowded.map(|step| (frame.events(step).iter().map(row_id).unique().count(), step));
        let Some((cases, step)) = cases.max() else { return Ok(None) };
        let found = || {
            format!(
                "samp_num is {size}, but time point {} has {}",
                frame.points.start + step + 1,
                counted(cases, "distinct observed row")
            )
        };
        if cases > size {
            refuse!("{}; raise samp_num well above that", found());
        }
        Ok((cases == size && (size as u64) < history.riskset().size()).then(|| {
            Warning::input(format!(
                "{}, so no other row is drawn there and the fit ignores them all; raise samp_num",
                found()
            ))
        }))
    }

    /// The sampled rows, in the order of the risk set, and the events renumbered among them.
    pub(super) fn draw(
        self,
        columns: &Columns,
        mut observed: Observed,
        control: &Control,
    ) -> Result<(StoredRows, Observed)> {
        let (frame, riskset) = (&columns.frame, columns.frame.history.riskset());
        let size = self.rows.min(riskset.size() as usize);
        let mut stored = StoredRows::zeros(vec![size; frame.steps()], columns.len())?;
        let (mut positions, mut weights) =
            (vec![0; stored.padded_rows()], Buffer::zeros(stored.padded_rows()));
        let by_step =
            positions.par_chunks_mut(padded(size)).zip(weights.par_chunks_mut(padded(size)));
        by_step.enumerate().try_for_each(|(step, (positions, weights))| {
            let point = frame.points.start + step;
            self.draw_one(
                point,
                observed.rows(step),
                riskset.size(),
                &mut positions[..size],
                weights,
            );
            control.check()
        })?;

        control.begin("sampling", frame.steps());
        let sample = |step: usize| &positions[step * padded(size)..][..size];
        let per_thread = frame.steps().div_ceil(rayon::current_num_threads());
        stored.blocks_mut().par_chunks_mut(per_thread).enumerate().try_for_each(
            |(index, blocks)| {
                let mut reader = columns.reader();
                (index * per_thread..).zip(blocks).try_for_each(|(step, block)| {
                    fill(
                        columns,
                        &mut reader,
                        sample(step).iter().map(|&position| (step, riskset.row(position))),
                        block,
                        size,
                    );
                    control.advance(1);
                    control.check()
                })
            },
        )?;
        for (step, events) in observed.starts.windows(2).enumerate() {
            for row in &mut observed.rows[events[0]..events[1]] {
                *row = sample(step).partition_point(|position| position < row) as u64;
            }
        }
        (stored.positions, stored.weights) = (Some(positions), Some(weights));
        Ok((stored, observed))
    }

    fn draw_one(
        self,
        point: usize,
        observed: &[u64],
        rows: u64,
        positions: &mut [u64],
        weights: &mut [f64],
    ) {
        let mut random = random_stream(self.seed, point);
        let cases: Vec<u64> = observed.iter().copied().sorted_unstable().dedup().collect();
        let (others, controls) = (rows as usize - cases.len(), positions.len() - cases.len());
        // The k-th row that is not a case.
        let skipping_cases = |k: usize| {
            cases.iter().fold(k as u64, |position, &case| position + u64::from(case <= position))
        };
        let drawn =
            rand::seq::index::sample(&mut random, others, controls).into_iter().map(skipping_cases);
        positions.iter_mut().set_from(drawn.chain(cases.iter().copied()));
        positions.sort_unstable();
        for (weight, position) in weights.iter_mut().zip(positions) {
            *weight = if cases.binary_search(position).is_ok() {
                1.0
            } else {
                others as f64 / controls as f64
            };
        }
    }
}
