//! Case-control sampling of risk sets.

use std::ops::Range;
use std::sync::Mutex;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::data::Row;
use crate::design::{Observed, RiskSets, StoredRows, TapeColumns, fill};
use crate::math::{Buffer, padded};
use crate::support::{
    Control, Result, Warning, counted, cut_evenly, lock, map_chunks, random_stream, refuse,
    worker_count,
};

/// Later rows take longer to read, so threads take turns.
const CHUNKS: usize = 64;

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
    pub(super) fn check(self, risk_sets: &RiskSets) -> Result<Option<Warning>> {
        let (history, size) = (&risk_sets.history, self.rows);
        let crowded = (0..risk_sets.steps()).filter(|&step| {
            risk_sets.has_events(step) && history.event_range(risk_sets.point(step)).len() >= size
        });
        let cases = crowded.map(|step| {
            (risk_sets.observed(step).map(|row| risk_sets.id(row)).unique().count(), step)
        });
        let Some((cases, step)) = cases.max() else { return Ok(None) };
        let found = || {
            format!(
                "samp_num is {size}, but time point {} has {}",
                risk_sets.point(step) + 1,
                counted(cases, "distinct observed row")
            )
        };
        if cases > size {
            refuse!("{}; raise samp_num well above that", found());
        }
        Ok((cases == size && (size as u64) < risk_sets.row_count(step)).then(|| {
            Warning::input(format!(
                "{}, so no other row is drawn there and the fit ignores them all; raise samp_num",
                found()
            ))
        }))
    }

    /// The sampled rows, in the order of the risk set, and the events among them.
    pub(super) fn draw(
        self,
        columns: TapeColumns,
        control: &Control,
    ) -> Result<(StoredRows, Observed)> {
        let risk_sets = columns.risk_sets.clone();
        let size = |step: usize| self.rows.min(risk_sets.row_count(step) as usize);
        let mut stored =
            StoredRows::zeros((0..risk_sets.steps()).map(size).collect(), columns.len())?;
        let mut ids = vec![0; stored.padded_rows()];
        let chunks = cut_evenly(&vec![1.0; risk_sets.steps()], CHUNKS, 1);
        let (mut values, mut rest) = (stored.values_mut(), &mut *ids);
        let room = |chunk: &Range<usize>| {
            let rows: usize = chunk.clone().map(|step| padded(size(step))).sum();
            (
                chunk.start,
                Mutex::new((take(&mut values, rows * columns.len()), take(&mut rest, rows))),
            )
        };
        let rooms: FxHashMap<_, _> = chunks.iter().map(room).collect();
        control.begin("sampling", risk_sets.steps());
        let mut readers = Vec::from_iter((0..worker_count(&chunks)).map(|_| columns.reader()));
        map_chunks(&chunks, &mut readers, |reader, mut chunk| {
            let (values, ids) = &mut *lock(&rooms[&chunk.start]);
            chunk.try_for_each(|step| {
                let (at_risk, rows) = (risk_sets.riskset_at(step), size(step));
                let (buffer, ids) = (
                    take(values, padded(rows) * columns.len()),
                    &mut take(ids, padded(rows))[..rows],
                );
                self.draw_one(&risk_sets, step, at_risk.size(), ids);
                fill(&columns, reader, ids.iter().map(|&at| (step, at_risk.row(at))), buffer, rows);
                if at_risk.size() < risk_sets.history.riskset().size() {
                    ids.iter_mut().for_each(|id| *id = risk_sets.id(at_risk.row(*id)));
                }
                control.advance(1);
                control.check()
            })
        })?;
        // The weights take their place in memory.
        drop((rooms, readers));
        drop(columns);
        let mut weights = Buffer::zeros(ids.len());
        let weigh = |step: usize| {
            let (ids, weights) = (&ids[stored.range(step)], &mut weights[stored.range(step)]);
            let place = |row| ids.partition_point(|&id| id < risk_sets.id(row));
            let events = Vec::from_iter(risk_sets.observed(step).map(place));
            let cases =
                Vec::from_iter(cases(&risk_sets, step).map(place).sorted_unstable().dedup());
            let others = risk_sets.row_count(step) as usize - cases.len();
            weights.fill(others as f64 / (ids.len() - cases.len()) as f64);
            cases.iter().for_each(|&case| weights[case] = 1.0);
            events.into_iter().map(|event| event as u64).collect()
        };
        let events: Vec<Vec<u64>> = (0..risk_sets.steps()).map(weigh).collect();
        (stored.positions, stored.weights) = (Some(ids), Some(weights));
        let observed = Observed::of_sample(&risk_sets, &stored, &events)?;
        Ok((stored, observed))
    }

    fn draw_one(self, risk_sets: &RiskSets, step: usize, rows: u64, positions: &mut [u64]) {
        let before = risk_sets.history.membership().map_or(0, |sequence| sequence.first_point);
        let mut random = random_stream(self.seed, before + risk_sets.point(step));
        let cases = cases(risk_sets, step).map(|row| risk_sets.position(step, row));
        let cases: Vec<u64> = cases.sorted_unstable().dedup().collect();
        let (others, controls) = (rows as usize - cases.len(), positions.len() - cases.len());
        // The k-th row that is not a case.
        let skipping_cases = |k: usize| {
            cases.iter().fold(k as u64, |position, &case| position + u64::from(case <= position))
        };
        let drawn =
            rand::seq::index::sample(&mut random, others, controls).into_iter().map(skipping_cases);
        positions.iter_mut().set_from(drawn.chain(cases.iter().copied()));
        positions.sort_unstable();
    }
}

/// The rows of the events that end a step's wait, as far as they are at risk at the step. All nodes
/// of a wait thus have one sample.
fn cases(risk_sets: &RiskSets, step: usize) -> impl Iterator<Item = Row> {
    let (history, point) = (&risk_sets.history, risk_sets.point(step));
    let at_risk = (!risk_sets.has_events(step)).then(|| risk_sets.riskset_at(step));
    let events =
        (point < history.time_points()).then(|| history.scorable(point)).into_iter().flatten();
    let rows = events.map(|event| history.row_of(&history.events()[event]));
    rows.filter(move |&row| at_risk.as_ref().is_none_or(|it| it.position(row).is_some()))
}

fn take<'a, T>(rest: &mut &'a mut [T], length: usize) -> &'a mut [T] {
    rest.split_off_mut(..length).expect("the steps fill the buffers")
}
