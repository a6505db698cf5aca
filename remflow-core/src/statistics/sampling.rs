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
        let crowded =
            (0..frame.steps()).filter(|&step| history.event_range(frame.point(step)).len() >= size);
        let cases = crowded
            .map(|step| (frame.observed(step).map(|row| frame.id(row)).unique().count(), step));
        let Some((cases, step)) = cases.max() else { return Ok(None) };
        let found = || {
            format!(
                "samp_num is {size}, but time point {} has {}",
                frame.point(step) + 1,
                counted(cases, "distinct observed row")
            )
        };
        if cases > size {
            refuse!("{}; raise samp_num well above that", found());
        }
        Ok((cases == size && (size as u64) < frame.row_count(step)).then(|| {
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
        let size = |step: usize| self.rows.min(frame.row_count(step) as usize);
        let mut stored = StoredRows::zeros((0..frame.steps()).map(size).collect(), columns.len())?;
        let (mut ids, mut weights) =
            (vec![0; stored.padded_rows()], Buffer::zeros(stored.padded_rows()));
        let ranges = Vec::from_iter((0..frame.steps()).map(|step| stored.range(step)));
        let (mut rest, mut steps) = ((&mut *ids, &mut *weights, &mut *observed.rows), Vec::new());
        for ((block, range), events) in
            stored.blocks_mut().into_iter().zip(ranges).zip(observed.starts.windows(2))
        {
            let whole = "the steps fill the buffers";
            let ids = &mut rest.0.split_off_mut(..padded(range.len())).expect(whole)[..range.len()];
            let weights = rest.1.split_off_mut(..padded(range.len())).expect(whole);
            steps.push((
                block,
                ids,
                weights,
                rest.2.split_off_mut(..events[1] - events[0]).expect(whole),
            ));
        }
        control.begin("sampling", frame.steps());
        let per_thread = frame.steps().div_ceil(rayon::current_num_threads());
        steps.par_chunks_mut(per_thread).enumerate().try_for_each(|(index, steps)| {
            let mut reader = columns.reader();
            (index * per_thread..).zip(steps).try_for_each(
                |(step, (block, ids, weights, events))| {
                    let at_risk = frame.riskset_at(step);
                    self.draw_one(frame.point(step), events, at_risk.size(), ids, weights);
                    events
                        .iter_mut()
                        .for_each(|row| *row = ids.partition_point(|it| it < row) as u64);
                    fill(
                        columns,
                        &mut reader,
                        ids.iter().map(|&at| (step, at_risk.row(at))),
                        block,
                        ids.len(),
                    );
                    if at_risk.size() < riskset.size() {
                        ids.iter_mut().for_each(|id| *id = frame.id(at_risk.row(*id)));
                    }
                    control.advance(1);
                    control.check()
                },
            )
        })?;
        (stored.positions, stored.weights) = (Some(ids), Some(weights));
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
