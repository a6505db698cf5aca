//! Sums by sender, by dyad or by any other level, without the dense array.
//!
//! An *interval* is a row during a run of steps in which its statistics stand still. An event ends only
//! the intervals of the rows that it changes. Where all values move, each row of each step is an interval.

mod batch;
mod block;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::design::{BATCH, Design, Part, RowCursor, Units};
use crate::math::packed;
use crate::support::{Control, Error, Result, cut_evenly, limits};
use block::BlockIntervals;

pub(crate) use batch::{ExposureBatch, Lane};

/// Intervals that take less memory than this are kept between passes.
const KEPT_BYTES: f64 = (256 << 20) as f64;

const MOST_SLABS: f64 = 16.0;

/// Each slab ends an interval of every row, and has a table of its own. It should have this many times
/// as many intervals as that, and enough to be worth a task.
const INTERVALS_PER_ROW: f64 = 8.0;
const FEWEST_INTERVALS: f64 = 20_000.0;

/// What the caller calls each unit.
pub(crate) struct Labelling {
    pub units: Units,
    pub labels: Vec<u32>,
}

/// A weight for each step, which can be summed over an interval at once.
pub(crate) struct StepWeights {
    weights: Vec<f64>,
    before: Vec<f64>,
}

impl StepWeights {
    pub fn new(weights: impl IntoIterator<Item = f64>) -> Self {
        let (weights, mut before) = (Vec::from_iter(weights), vec![0.0]);
        weights.iter().for_each(|weight| before.push(before[before.len() - 1] + weight));
        Self { weights, before }
    }

    pub fn at(&self, step: usize) -> f64 {
        self.weights[step]
    }

    #[inline(always)]
    pub fn during(&self, steps: &Range<u32>) -> f64 {
        let (from, to) = (steps.start as usize, steps.end as usize);
        if to == from + 1 { self.weights[from] } else { self.before[to] - self.before[from] }
    }

    pub fn weigh(&self, batch: &ExposureBatch, lane: &mut Lane) {
        lane.iter_mut()
            .zip(&batch.steps[..batch.len])
            .for_each(|(value, steps)| *value *= self.during(steps));
    }
}

pub(crate) struct ExposureIntervals {
    design: Design,
    /// The columns after this many are offsets, which the weights take in.
    own_columns: usize,
    labelling: Option<Arc<Labelling>>,
    /// None if each row of each step is an interval.
    walks: Option<Vec<BlockIntervals>>,
    /// Runs of steps that no interval crosses. They depend on the data alone and are added in order,
    /// so the number of threads changes no bit of a sum.
    slabs: Vec<Range<usize>>,
    kept: Option<Vec<Vec<ExposureBatch>>>,
    pub waiting_times: StepWeights,
}

impl ExposureIntervals {
    /// Each row of each step, without labels.
    pub fn by_step(design: &Design, control: &Control) -> Result<Self> {
        Self::new(design, None, true, control)
    }

    pub fn new(
        design: &Design,
        labelling: Option<Labelling>,
        is_by_step: bool,
        control: &Control,
    ) -> Result<Self> {
        let (own_columns, design) = (design.names().len(), design.with_offsets().unwrap_or(design));
        let can_walk = !is_by_step && design.part() != Part::Receiver;
        let labelling = labelling.map(Arc::new);
        let walks =
            labelling.as_ref().filter(|_| can_walk).map(|it| BlockIntervals::all(design, it));
        let walks = walks.transpose()?.flatten();
        let waiting_times = StepWeights::new(design.observed().waiting_times.iter().copied());
        let mut intervals = Self {
            design: design.clone(),
            own_columns,
            labelling,
            walks,
            slabs: Vec::new(),
            kept: None,
            waiting_times,
        };
        intervals.prepare(control)?;
        Ok(intervals)
    }

    /// Makes each row of each step an interval.
    pub fn split_by_step(&mut self, control: &Control) -> Result<()> {
        (self.walks, self.kept) = (None, None);
        self.prepare(control)
    }

    fn prepare(&mut self, control: &Control) -> Result<()> {
        let rows = (0..self.design.steps()).map(|step| self.design.rows_at(step) as f64);
        let mut work = Vec::from_iter(rows);
        let later = |walk: &BlockIntervals| walk.steps.start + 1..walk.steps.end;
        self.walks.iter().flatten().for_each(|walk| work[later(walk)].fill(1.0));
        for walk in self.walks.iter().flatten() {
            later(walk).for_each(|step| work[step] += walk.count(step));
        }
        let (total, rows) = (
            work.iter().sum::<f64>(),
            self.labelling.as_ref().map_or(0, |it| it.labels.len()) as f64,
        );
        if total > limits::INTERVALS {
            return Err(Error::Limit(format!(
                "each pass of this estimator would visit {total:.1e} rows, above the limit of {:.0e}; try \
                 sampling=True, a smaller risk set, or statistics without std, decay and recency",
                limits::INTERVALS
            )));
        }
        let pairs = (total / (INTERVALS_PER_ROW * rows).max(FEWEST_INTERVALS) / 2.0).round();
        let slabs = (2.0 * pairs).clamp(1.0, MOST_SLABS);
        self.slabs = cut_evenly(&work, slabs as usize, 1);
        let unfilled = if self.is_by_step() { (BATCH * work.len()) as f64 } else { slabs * rows };
        if (total + unfilled) * ExposureBatch::bytes_per_interval(self.design.names().len())
            <= KEPT_BYTES
        {
            let mut kept = Vec::new();
            self.fold(
                |_| Vec::new(),
                control,
                |own, batch| own.push(batch.clone()),
                |own| kept.push(own),
            )?;
            self.kept = Some(kept);
        }
        Ok(())
    }

    /// Spans that are all of step 0, which has weight 1.
    pub fn of_batches(design: &Design, slabs: Vec<Vec<ExposureBatch>>) -> Self {
        let (design, waiting_times) = (design.clone(), StepWeights::new([1.0]));
        Self {
            own_columns: design.names().len(),
            design,
            labelling: None,
            walks: None,
            slabs: vec![0..1; slabs.len()],
            kept: Some(slabs),
            waiting_times,
        }
    }

    pub fn is_by_step(&self) -> bool {
        self.walks.is_none()
    }

    /// How many tables of a pass are in memory at a time.
    pub fn tables(&self) -> f64 {
        1.0 + rayon::current_num_threads().min(self.slabs.len()) as f64
    }

    /// One pass. `merge` gets the result of each slab, in order.
    pub fn fold<T: Send>(
        &self,
        empty: impl Fn(Range<usize>) -> T + Sync,
        control: &Control,
        add: impl Fn(&mut T, &ExposureBatch) + Sync,
        mut merge: impl FnMut(T),
    ) -> Result<()> {
        let of_slab = |&index: &usize| {
            let mut own = empty(self.slabs[index].clone());
            self.visit(index, control, &mut |batch| add(&mut own, batch))?;
            Ok(own)
        };
        for wave in Vec::from_iter(0..self.slabs.len()).chunks(rayon::current_num_threads()) {
            wave.par_iter()
                .map(of_slab)
                .collect::<Result<Vec<T>>>()?
                .into_iter()
                .for_each(&mut merge);
        }
        Ok(())
    }

    /// One pass that adds to a table.
    pub fn sum(
        &self,
        empty: impl Fn() -> Vec<f64> + Sync,
        control: &Control,
        add: impl Fn(&mut [f64], &ExposureBatch) + Sync,
    ) -> Result<Vec<f64>> {
        let mut total = Vec::new();
        let merge = |own: Vec<f64>| {
            if total.is_empty() { total = own } else { packed::add_scaled(&mut total, 1.0, &own) }
        };
        self.fold(|_| empty(), control, |own, batch| add(own, batch), merge)?;
        Ok(total)
    }

    /// In exact time, the number of events that each interval expects.
    pub fn expected(&self, batch: &ExposureBatch, origin: &[f64], beta: &[f64]) -> Lane {
        let mut lane = batch.predictors(origin, beta, 0.0);
        batch.exponentiate(&mut lane);
        self.waiting_times.weigh(batch, &mut lane);
        lane
    }

    fn visit(
        &self,
        index: usize,
        control: &Control,
        sink: &mut dyn FnMut(&ExposureBatch),
    ) -> Result<()> {
        let (slab, offsets) =
            (self.slabs[index].clone(), self.own_columns..self.design.names().len());
        let sink = &mut |batch: &ExposureBatch| match offsets.is_empty() || self.kept.is_some() {
            true => sink(batch),
            false => sink(&batch.weighted_by(offsets.clone())),
        };
        match (&self.kept, &self.walks) {
            (Some(kept), _) => {
                kept[index].iter().try_for_each(|batch| control.check().map(|()| sink(batch)))
            }
            (_, Some(walks)) => {
                walks.iter().try_for_each(|walk| walk.visit(slab.clone(), control, sink))
            }
            _ => self.visit_rows(slab, control, sink),
        }
    }

    fn visit_rows(
        &self,
        slab: Range<usize>,
        control: &Control,
        sink: &mut dyn FnMut(&ExposureBatch),
    ) -> Result<()> {
        let count = self.design.names().len();
        let (mut cursor, mut batch, mut labels) =
            (RowCursor::new(&self.design), ExposureBatch::new(count), Vec::new());
        let is_steady = self.design.has_steady_rows();
        for step in slab {
            control.check()?;
            if let Some(labelling) =
                self.labelling.as_ref().filter(|_| !is_steady || labels.is_empty())
            {
                let ids = self.design.row_ids(step)?.into_iter();
                labels = ids.map(|id| labelling.labels[labelling.units.with_id(id)]).collect();
            }
            let rows = cursor.rows(step);
            batch.steps.fill(step as u32..step as u32 + 1);
            for first in (0..rows.len).step_by(BATCH) {
                let own = first..rows.len.min(first + BATCH);
                for k in 0..count {
                    batch.slots(Some(k))[..own.len()].copy_from_slice(&rows.column(k)[own.clone()]);
                }
                match rows.likelihood_weights {
                    Some(weights) => {
                        batch.slots(None)[..own.len()].copy_from_slice(&weights[own.clone()])
                    }
                    None => batch.slots(None).fill(1.0),
                }
                if let Some(labels) = labels.get(own.clone()) {
                    batch.labels[..own.len()].copy_from_slice(labels);
                }
                batch.first_row = first;
                batch.close(own.len());
                sink(&batch);
            }
        }
        Ok(())
    }
}
