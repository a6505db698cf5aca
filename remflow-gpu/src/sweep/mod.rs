//! The sweep of one row block.
//!
//! The *tabulated* sweep is the fast one, and marks the steps at which its sums are unsound. The
//! *general* sweep does those again, and all steps where the other does not apply.

mod classes;
mod general;
mod intervals;
mod parts;
mod shape;
mod tabulated;
mod versions;

use std::sync::Arc;

use remflow_core::Result;
use remflow_core::design::{RowBlock, Scope, Tape};

use crate::cost::Speed;
use crate::queue::{DeviceBuffer, Queue};
use crate::scorer::{Basis, Launch, Summer};
use crate::source::{self, BLOCK, FEATURES_PER_STATISTIC, SumTiles};
use general::GeneralSweep;
use intervals::{INTERVAL_FLOATS, Intervals};
pub(crate) use parts::Parts;
use shape::Shape;
use tabulated::TabulatedSweep;

/// The place of a cell that is not in a list.
const UNLISTED: u32 = u32::MAX;

pub(crate) fn sums(row_block: &RowBlock) -> SumTiles {
    SumTiles { features: row_block.statistics.len() }
}

pub(crate) struct SweepLayout {
    pub row_block: Arc<RowBlock>,
    /// None if the general sweep does all.
    pub shape: Option<Arc<Shape>>,
}

impl SweepLayout {
    pub fn new(row_block: &Arc<RowBlock>, speed: &Speed) -> Self {
        Self { row_block: row_block.clone(), shape: Shape::new(row_block, speed).map(Arc::new) }
    }

    /// What one vector of coefficients can take for this many steps. Spare threads work too.
    pub fn most_seconds(&self, steps: usize, speed: &Speed) -> f64 {
        match &self.shape {
            Some(shape) => shape.most_seconds(steps),
            None => parts::most_seconds(&self.row_block, steps, speed),
        }
    }

    /// What a pass takes if no difference of sums loses too many digits.
    pub fn usual_seconds(&self, speed: &Speed) -> f64 {
        let row_block = &self.row_block;
        let (steps, actors) = (row_block.tape.steps, row_block.actors() as f64);
        let cells = (0..steps).map(|step| row_block.cells_at(step)).sum::<f64>() / steps as f64;
        let of_step = match &self.shape {
            Some(shape) => shape.usual_step_seconds(
                (cells + actors) / (row_block.tape.dyads.len() as f64 + actors),
            ),
            None => {
                let is_choice = matches!(row_block.scope, Scope::OfSender(_));
                let visits_pairs = row_block.pair_features() > 0 && !is_choice;
                let others = actors * if visits_pairs { actors } else { 2.0 };
                (cells + others) * speed.sweep_row(row_block)
            }
        };
        steps as f64 * of_step
    }

    /// Those over which it interpolates.
    fn intervals(&self) -> Option<&Intervals> {
        Some(&self.shape.as_ref()?.interpolation.as_ref()?.intervals)
    }

    /// The step whose anchors `step` takes.
    fn anchoring_step(&self, step: usize) -> usize {
        self.intervals().map_or(step, |it| it.anchoring_step(step))
    }

    /// About what it takes on the device, if both sweeps are needed.
    pub fn bytes(&self) -> f64 {
        let (row_block, tape) = (&self.row_block, &self.row_block.tape);
        let per_step = row_block.statistics.len()
            + source::series(row_block).len()
            + row_block.offsets(0).len()
            + self.intervals().map_or(0, |_| INTERVAL_FLOATS / BLOCK);
        let of_sweep = versions::most_bytes(&tape.actors)
            + versions::most_bytes(&tape.cells)
            + 8.0 * parts::dyad_count(row_block) as f64;
        of_sweep * if self.shape.is_some() { 2.0 } else { 1.0 }
            + 8.0 * (tape.steps * per_step) as f64
    }
}

pub(crate) struct Sweep {
    row_block: Arc<RowBlock>,
    tabulated: Option<TabulatedSweep>,
    /// It is set up when it is first needed, for these parts and at most these steps.
    general: Option<GeneralSweep>,
    parts: Parts,
    steps: usize,
    records: DeviceBuffer<f64>,
    statistics: DeviceBuffer<u32>,
    basis: Basis,
}

impl Sweep {
    /// For launches of at most `steps` steps.
    pub fn new(
        queue: &mut Queue,
        layout: &SweepLayout,
        steps: usize,
        parts: Parts,
    ) -> Result<Self> {
        let row_block = &layout.row_block;
        let (tabulated, general) = match &layout.shape {
            Some(shape) => (Some(TabulatedSweep::new(queue, row_block, shape)?), None),
            None => (None, Some(GeneralSweep::new(queue, row_block, steps, parts)?)),
        };
        Ok(Self {
            row_block: row_block.clone(),
            tabulated,
            general,
            parts,
            steps,
            records: queue.upload(&records(layout))?,
            statistics: queue
                .upload(&Vec::from_iter(row_block.statistics.iter().map(|&k| k as u32)))?,
            basis: basis(queue, layout)?,
        })
    }

    fn general(&mut self, queue: &mut Queue) -> Result<&GeneralSweep> {
        let general = match self.general.take() {
            Some(general) => general,
            None => GeneralSweep::new(queue, &self.row_block, self.steps, self.parts)?,
        };
        Ok(self.general.insert(general))
    }
}

impl Summer for Sweep {
    fn basis(&self) -> &Basis {
        &self.basis
    }

    fn sum(&mut self, queue: &mut Queue, launch: &Launch) -> Result<()> {
        let time_points = [self.records.at(0), self.statistics.at(0)];
        let Some(tabulated) = &mut self.tabulated else {
            return self.general(queue)?.sum(queue, launch, time_points, None);
        };
        // One vector at a time, since a launch has as many as the faster sweep can take.
        for (vector, marks) in tabulated.sum(queue, launch, time_points)? {
            let own = launch.of_vector(vector, self.basis.sums);
            self.general(queue)?.sum(queue, &own, time_points, Some(marks))?;
        }
        Ok(())
    }
}

/// Some cells as dyads, each sender's followed by that to itself if the list `has_diagonal`; and
/// the place of each cell among those.
fn list(
    tape: &Tape,
    has_diagonal: bool,
    is_listed: impl Fn(usize) -> bool,
) -> (Vec<[u32; 2]>, Vec<u32>) {
    let (mut dyads, mut places) = (Vec::new(), vec![UNLISTED; tape.dyads.len()]);
    for (sender, row) in (0..).zip(tape.row_starts.windows(2)) {
        for cell in (row[0]..row[1]).filter(|&cell| is_listed(cell)) {
            places[cell] = dyads.len() as u32;
            dyads.push([sender, tape.dyads[cell].receiver]);
        }
        dyads.extend(has_diagonal.then_some([sender, sender]));
    }
    (dyads, places)
}

/// For each step, the anchors and then the series.
fn records(layout: &SweepLayout) -> Vec<f64> {
    let row_block = &layout.row_block;
    let (series, mut records) = (source::series(row_block), Vec::new());
    for step in 0..row_block.tape.steps {
        records.extend(row_block.anchors(layout.anchoring_step(step)));
        records.extend(series.iter().map(|series| series[step]));
    }
    records
}

/// For each step, the statistics of a row whose features are at the anchors in its record.
fn offsets(layout: &SweepLayout) -> Vec<f64> {
    let (row_block, mut offsets) = (&layout.row_block, Vec::new());
    for step in 0..row_block.tape.steps {
        let start = offsets.len();
        offsets.extend(row_block.offsets(step));
        let [own, taken] = [step, layout.anchoring_step(step)].map(|it| row_block.anchors(it));
        for feature in (0..own.len()).filter(|&it| row_block.is_of_statistic(it)) {
            offsets[start + row_block.statistics[feature]] += taken[feature] - own[feature];
        }
    }
    offsets
}

fn basis(queue: &mut Queue, layout: &SweepLayout) -> Result<Basis> {
    let row_block = &layout.row_block;
    let count = row_block.offsets(0).len();
    let mut features = vec![0; count * FEATURES_PER_STATISTIC];
    for (own, statistic) in features.chunks_mut(FEATURES_PER_STATISTIC).zip(0..) {
        let found = (1..).zip(&row_block.statistics).filter(|it| *it.1 == statistic);
        own.iter_mut().zip(found).for_each(|(slot, (feature, _))| *slot = feature);
    }
    Ok(Basis {
        sums: sums(row_block),
        features: queue.upload(&features)?,
        offsets: queue.upload(&offsets(layout))?,
        offset_stride: count,
        is_mirrored: row_block.is_mirrored,
    })
}
