//! The rows of a design of sets: listed or drawn sets, or else the candidates of the polynomial.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::choice::WeightedSets;
use super::columns::{Present, SetColumns, SetCursor};
use crate::design::model::{Design, RowSource};
use crate::design::observed::Observed;
use crate::design::rows::{Part, StoredRows};
use crate::math::{Buffer, padded};
use crate::support::{Control, Result, cut_evenly, lock, map_chunks, refuse, worker_count};

/// The dense kernels take weights up to exp of this.
const LARGEST_LOG_WEIGHT: f64 = 230.0;

const CHUNKS: usize = 128;

/// How many events have their sum over sets taken in each way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SetCounts {
    /// Exactly, by the elementary symmetric polynomial of the candidates' weights.
    pub polynomial: usize,
    /// Exactly, by listing all sets.
    pub listed: usize,
    /// From a sample of sets.
    pub sampled: usize,
}

#[derive(Debug)]
pub(crate) struct SetRows {
    pub columns: Arc<SetColumns>,
    /// The sets of each step, and their values. Without them, the rows of a step are its candidates.
    pub chosen: Option<(Arc<[WeightedSets]>, StoredRows)>,
    /// Whether a weight is too large for a float, so that only its log is right.
    pub has_huge_weights: bool,
}

impl SetRows {
    /// Reads the statistics of the `chosen` sets, or else of the observed ones alone.
    pub fn new(
        columns: SetColumns,
        chosen: Option<Arc<[WeightedSets]>>,
        control: &Control,
    ) -> Result<(Self, Observed)> {
        let (steps, columns) = (0..columns.steps.len(), Arc::new(columns));
        let sets =
            |step: usize| chosen.as_ref().map_or(&**columns.observed(step), |it| &it[step].members);
        let lengths = steps.clone().map(|step| sets(step).len() / columns.observed(step).len());
        let mut stored = StoredRows::zeros(lengths.collect(), columns.program.len())?;
        let work = Vec::from_iter(steps.clone().map(|step| sets(step).len() as f64));
        let chunks = cut_evenly(&work, CHUNKS, 1);
        let buffers = Vec::from_iter(stored.buffers_mut().into_iter().map(Mutex::new));
        let cursors =
            &mut Vec::from_iter((0..worker_count(&chunks)).map(|_| SetCursor::new(&columns)));
        control.begin("statistics of sets", steps.len());
        map_chunks(&chunks, cursors, |cursor, mut chunk: Range<usize>| {
            chunk.try_for_each(|step| {
                let buffer = &mut **lock(&buffers[step]);
                cursor.at(step).read(sets(step), buffer);
                if buffer.iter().any(|value| !value.is_finite()) {
                    refuse!("a statistic is beyond the range of a float; rescale the weights or covariates");
                }
                control.advance(1);
                control.check()
            })
        })?;
        drop(buffers);
        let row =
            |step: usize| chosen.as_ref().map_or(0, |it| it[step].position(columns.observed(step)));
        let events = Vec::from_iter(steps.clone().map(|step| vec![row(step) as u64]));
        let points = Vec::from_iter(columns.steps.iter().map(|it| it.point));
        let waits = points.iter().map(|&point| columns.history().waiting_time(point)).collect();
        let observed = Observed::of_sample(points, waits, &stored, &events)?;
        let (mut weights, mut has_huge_weights) = (Buffer::zeros(stored.padded_rows()), false);
        for (step, sets) in chosen.iter().flat_map(|it| it.iter().enumerate()) {
            for (weight, log) in weights[stored.range(step)].iter_mut().zip(sets.log_weights()) {
                *weight = log.exp().min(f64::MAX);
                has_huge_weights |= log > LARGEST_LOG_WEIGHT;
            }
        }
        stored.weights = Some(weights);
        Ok((Self { columns, chosen: chosen.map(|it| (it, stored)), has_huge_weights }, observed))
    }

    pub fn sets(&self) -> Option<&Arc<[WeightedSets]>> {
        self.chosen.as_ref().map(|it| &it.0)
    }

    pub fn len(&self, step: usize) -> usize {
        self.sets().map_or(self.columns.steps[step].candidates, |it| it[step].len())
    }

    pub fn bytes(&self) -> f64 {
        let of_sets = |sets: &WeightedSets| 4 * sets.members.len() + 8 * padded(sets.len());
        let chosen = |(sets, stored): &(Arc<[_]>, StoredRows)| {
            stored.bytes() + sets.iter().map(of_sets).sum::<usize>() as f64
        };
        self.columns.dyads.bytes() + self.chosen.as_ref().map_or(0.0, chosen)
    }
}

impl Design {
    pub(crate) fn set_rows(&self) -> Option<&SetRows> {
        if let RowSource::Sets(rows) = self.source() { Some(rows) } else { None }
    }

    /// Whether a sum over its rows with their weights is all that a step needs. That leaves out
    /// the polynomial, and weights beyond the range of a float.
    pub(crate) fn has_plain_rows(&self) -> bool {
        self.part() != Part::Set
            || self.set_rows().is_some_and(|it| it.chosen.is_some() && !it.has_huge_weights)
    }

    /// Whether two designs of sets are both exact, or have the same sample.
    pub(crate) fn sums_like(&self, other: &Self) -> bool {
        let sets = |it: &Self| {
            Vec::from_iter(it.runs().iter().map(|run| run.0.set_rows()?.sets().cloned()))
        };
        !(self.is_sampled() || other.is_sampled()) || sets(self) == sets(other)
    }

    /// In a model of sets, how its likelihood is summed.
    pub fn set_counts(&self) -> Option<SetCounts> {
        let mut counts = SetCounts::default();
        for (own, _) in self.runs() {
            let sets = own.set_rows()?.sets().map_or(&[][..], |it| it);
            let listed = sets.iter().filter(|it| it.is_listed()).count();
            counts.polynomial += own.steps() - sets.len();
            counts.listed += listed;
            counts.sampled += sets.len() - listed;
        }
        Some(counts)
    }

    /// In a model of sets, the members of each row of a step. Under the polynomial a row is one
    /// candidate, with what it adds to the statistics of a set.
    pub fn members(&self, step: usize) -> Result<Vec<Vec<u32>>> {
        self.step(step)?;
        let (own, step) = self.pool().map_or((self, step), |pool| pool.at(step));
        let Some(rows) = own.set_rows() else { refuse!("the rows are no sets") };
        let first = self.first_actor(own);
        let moved = |set: &[u32]| set.iter().map(|it| first + it).collect();
        Ok(match rows.sets() {
            Some(sets) => sets[step].iter().map(moved).collect(),
            None => Present::default()
                .choice(&rows.columns, step)
                .candidates()
                .map(|it| moved(&[it]))
                .collect(),
        })
    }
}
