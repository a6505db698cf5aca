//! The sweep evaluator: all actors and live cells, for a strip of time points at once.
//!
//! Each SIMD lane owns one time point, so nothing is reduced across lanes. Nothing is carried from
//! one strip to the next, so no rounding error builds up.

mod background;
mod chebyshev;
mod classes;
mod features;
mod interpolation;
mod lanes;
mod nodes;
mod rows;
mod strip;

use std::f64::consts::LN_2;
use std::ops::Range;
use std::sync::Arc;

use super::moments::Moments;
use super::schedule;
use crate::data::{Dyad, Side};
use crate::design::{DecayRun, Role, RowBlock};
use crate::math::{Isa, LANES};
use background::Background;
use classes::CellClasses;
use features::{ActorTable, Features, Series, StripRaw};
use interpolation::Interpolation;
use lanes::Lanes;
use rows::RowSums;
use strip::{LiveCells, StripValues};

/// If the largest exponent is further from 0 than this, the strip is summed again around it.
const SAFE_EXPONENT: f64 = 200.0;

pub(super) struct Sweep {
    block: Arc<RowBlock>,
    /// The steps whose sums are in `rows`.
    strip: Range<usize>,
    raw: StripRaw,
    live: LiveCells,
    live_dyads: Vec<Dyad>,
    tables: [ActorTable; 2],
    cells: Features,
    background: Option<Background>,
    classes: Option<CellClasses>,
    rows: RowSums,
    one_lane: Vec<f64>,
    interpolation: Option<Box<Interpolation>>,
    isa: Isa,
}

impl Sweep {
    /// It interpolates in `decay_runs` wherever that is accurate.
    pub fn new(block: &Arc<RowBlock>, decay_runs: Vec<DecayRun>, isa: Isa) -> Self {
        let rows = RowSums::new(block, isa);
        Self {
            interpolation: (!decay_runs.is_empty())
                .then(|| Interpolation::new(block, decay_runs, &rows).into()),
            block: block.clone(),
            strip: 0..0,
            raw: StripRaw {
                actors: StripValues::new(&block.tape.actors),
                cells: StripValues::new(&block.tape.cells),
            },
            live: LiveCells::new(block),
            live_dyads: Vec::new(),
            tables: Side::BOTH.map(|side| ActorTable::new(block, side, isa)),
            cells: Features::new(block, Role::Cell, isa),
            background: block.has_background.then(|| Background::new(block, isa)),
            classes: schedule::worth_classes(block).then(CellClasses::default),
            rows,
            one_lane: Vec::new(),
            isa,
        }
    }

    /// To be called when the coefficients change.
    pub fn forget_strip(&mut self) {
        self.strip = 0..0;
        self.interpolation.iter_mut().for_each(|it| it.forget());
    }

    #[cfg(test)]
    pub fn interpolated_steps(&self) -> usize {
        self.interpolation.as_ref().map_or(0, |it| it.served)
    }

    /// Whether the latest strip can be summed by class.
    #[cfg(test)]
    pub fn has_used_classes(&mut self) -> bool {
        self.sum_by_class()
    }

    /// The moments of the first of `steps`. The others are computed with it as far as lanes allow.
    pub fn moments(&mut self, beta: &[f64], steps: Range<usize>, out: &mut Moments) {
        let step = steps.start;
        if !self.strip.contains(&step) {
            if let Some(mut interpolation) = self.interpolation.take() {
                let is_done = interpolation.moments(self, beta, steps.clone(), out);
                self.interpolation = Some(interpolation);
                if is_done {
                    return;
                }
            }
            let strip = step..steps.end.min(step + LANES);
            self.open(beta, strip.clone(), &|series| lanes_of(&strip).map(|step| series[step]));
            if !self.sum_by_class() {
                self.sum_by_cell();
            }
        }
        let (lane, block) = (step - self.strip.start, &self.block);
        self.one_lane.clear();
        self.one_lane.extend(lanes::view(&self.rows.sums).iter().map(|sums| sums[lane]));
        let log_scale = self.rows.shift[lane] - if block.is_mirrored { LN_2 } else { 0.0 };
        out.set(&self.one_lane, log_scale, &block.statistics, block.offsets(step), beta);
    }

    fn open(&mut self, beta: &[f64], strip: Range<usize>, series: Series) {
        let (block, tape) = (&self.block, &self.block.tape);
        self.raw.actors.open(&tape.actors, strip.clone());
        self.raw.cells.open(&tape.cells, strip.clone());
        self.live.open(block, &self.raw.cells, strip.clone());
        if block.has_background {
            self.live_dyads.clear();
            self.live_dyads.extend(self.live.cells.iter().map(|&cell| tape.dyads[cell as usize]));
        }
        self.cells.open(block, beta, lanes_of(&strip), series);
        for table in &mut self.tables {
            table.features.open(block, beta, lanes_of(&strip), series);
            table.fill(&self.raw);
        }
        self.rows.idle = lanes_of(&strip).map(|step| block.is_idle(step));
        self.strip = strip;
    }

    /// False if there are no classes, or if some weight is too far from 1 to go without a shift.
    fn sum_by_class(&mut self) -> bool {
        if self.classes.is_none() {
            return false;
        }
        self.begin_sums(lanes::ZERO);
        let Self { classes: Some(classes), background: Some(background), .. } = self else {
            return false;
        };
        let (tables, raw, rows) = (&self.tables, &self.raw, &mut self.rows);
        classes.sort(
            &self.block.tape.cells,
            self.strip.clone(),
            &self.live.cells,
            &self.live_dyads,
            raw,
        );
        if !classes.add(&mut self.cells, tables, raw, rows, self.isa) {
            return false;
        }
        rows.add_all(&classes.other_cells, &classes.other_dyads, &mut self.cells, tables, raw);
        background.add(&self.live_dyads, tables, rows);
        let is_safe = |lane: usize| {
            tables[0].top[lane] + tables[1].top[lane] < SAFE_EXPONENT
                && rows.sums[lane].ln().abs() < SAFE_EXPONENT
        };
        (0..LANES).all(|lane| rows.idle[lane] || is_safe(lane))
    }

    fn sum_by_cell(&mut self) {
        self.sum(lanes::ZERO);
        let top: Lanes =
            std::array::from_fn(
                |lane| if self.rows.idle[lane] { 0.0 } else { self.rows.top[lane] },
            );
        if top.iter().any(|top| top.abs() > SAFE_EXPONENT) {
            self.sum(top);
        }
    }

    fn begin_sums(&mut self, shift: Lanes) {
        self.rows.clear(shift);
        if self.block.has_background {
            let [senders, receivers] = &mut self.tables;
            senders.weigh(std::array::from_fn(|lane| shift[lane] - receivers.top[lane]));
            receivers.weigh(receivers.top);
        }
    }

    fn sum(&mut self, shift: Lanes) {
        self.begin_sums(shift);
        let dyads =
            if self.block.has_background { &self.live_dyads } else { &self.block.tape.dyads };
        self.rows.add_all(&self.live.cells, dyads, &mut self.cells, &self.tables, &self.raw);
        if let Some(background) = &self.background {
            background.add(dyads, &self.tables, &mut self.rows);
        }
    }
}

/// The step of each lane. Those past the end of a short strip repeat its last.
fn lanes_of(strip: &Range<usize>) -> [usize; LANES] {
    std::array::from_fn(|lane| (strip.start + lane).min(strip.end - 1))
}
