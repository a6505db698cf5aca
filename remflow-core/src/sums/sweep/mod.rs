//! The sweep evaluator: all actors and live cells, for a strip of time points at once.
//!
//! Each SIMD lane owns one time point, so nothing is reduced across lanes. Nothing is carried from
//! one strip to the next, so no rounding error builds up.

mod background;

mod classes;
mod features;
mod interpolation;
pub(super) mod lanes;
mod members;
mod ordered_pairs;
mod pair_table;
mod pairs;
mod row_totals;
mod rows;
mod scaled_cells;
mod staged_pairs;
mod still_pairs;
mod strip;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use super::feature_sums::FeatureSums;
use super::schedule;
use crate::data::{Dyad, Side};
use crate::design::{Machine, Role, RowBlock, SmoothRun};
use crate::math::{Isa, LANES, Order};
use background::Background;
use classes::CellClasses;
use features::{ActorTable, Features, LaneSteps, OWNERS, StripRaw};
use interpolation::Interpolation;
use lanes::Lanes;
use pairs::PairFeatures;
pub(crate) use row_totals::RowTotals;
use rows::RowSums;
use scaled_cells::ScaledCells;
use strip::{LiveCells, StripValues};

/// If the largest exponent is further from 0 than this, the strip is summed again around it.
const SAFE_EXPONENT: f64 = 200.0;

pub(super) struct Sweep {
    block: Arc<RowBlock>,
    /// The steps whose sums are in `rows`.
    strip: Range<usize>,
    raw: StripRaw,
    live: LiveCells,

    tables: [ActorTable; 2],
    cells: Features,
    pairs: PairFeatures,
    background: Option<Background>,
    classes: Option<CellClasses>,
    scaled: Option<ScaledCells>,
    rows: RowSums,
    interpolation: Option<Box<Interpolation>>,
    pub order: Order,
    isa: Isa,
}

impl Sweep {
    /// It has the sums that `order` needs, and interpolates in `smooth_runs` wherever that is accurate.
    pub fn new(block: &Arc<RowBlock>, smooth_runs: Vec<SmoothRun>, order: Order, isa: Isa) -> Self {
        let rows = RowSums::new(block, order, isa);
        Self {
            interpolation: (!smooth_runs.is_empty())
                .then(|| Interpolation::new(block, smooth_runs, order, isa).into()),
            block: block.clone(),
            strip: 0..0,
            raw: StripRaw {
                actors: StripValues::new(&block.tape.actors),
                cells: StripValues::new(&block.tape.cells),
            },
            live: LiveCells::new(block),

            tables: Side::BOTH.map(|side| ActorTable::new(block, side, isa)),
            cells: Features::new(block, Role::Cell, isa),
            pairs: PairFeatures::new(block, order, isa),
            background: block.has_background.then(|| Background::new(block, order, isa)),
            classes: schedule::worth_classes(block).then(|| CellClasses::new(block, order)),
            scaled: block.scaled.as_ref().map(|it| ScaledCells::new(block, it, order, isa)),
            rows,
            order,
            isa,
        }
    }

    /// To be called at the start of a chunk, so that no sum depends on an earlier one.
    pub fn forget_strip(&mut self) {
        self.classes.iter_mut().for_each(|classes| classes.strip = None);
        self.interpolation.iter_mut().for_each(|interpolation| interpolation.forget());
        self.strip = 0..0;
    }

    /// By the tree, and by running sums.
    #[cfg(test)]
    pub fn interpolated_steps(&self) -> [usize; 2] {
        self.interpolation.as_ref().map_or([0; 2], |it| it.served)
    }

    /// Whether the latest strip can be summed by class, or by scaled features.
    #[cfg(test)]
    pub fn has_used_shortcuts(&mut self) -> bool {
        self.sum_by_shortcuts()
    }

    /// The sums of the first of `steps`. The others are computed with it as far as lanes allow.
    pub fn sum_first(&mut self, beta: &[f64], steps: Range<usize>, out: &mut FeatureSums) {
        let step = steps.start;
        if !self.strip.contains(&step) {
            if let Some(mut interpolation) = self.interpolation.take() {
                let is_done = interpolation.sum(self, beta, steps.clone(), out);
                self.interpolation = Some(interpolation);
                if is_done {
                    return;
                }
            }
            self.open(beta, step..steps.end.min(step + LANES));
            if !self.sum_by_shortcuts() {
                self.sum_by_cell();
            }
        }
        let lane = step - self.strip.start;
        out.values.clear();
        out.values.extend(lanes::view(&self.rows.sums).iter().map(|sums| sums[lane]));
        out.locate(step, self.block.anchors(step), self.rows.shift[lane]);
    }

    /// Reads a strip for a caller with sums of its own. All lanes have the anchors of its first
    /// step, and the weights of the `actors` have no shift.
    pub fn open_plain(&mut self, beta: &[f64], strip: Range<usize>, actors: &[Vec<u32>; 2]) {
        self.open_lanes(
            beta,
            strip.clone(),
            LaneSteps::new(lanes_of(&strip)).anchored_at(strip.start),
        );
        for (table, actors) in self.tables.iter_mut().zip(actors) {
            table.renew(actors, &self.raw);
        }
    }

    /// An actor's weight in that strip, and its features less their anchors.
    #[inline(always)]
    pub fn actor(&self, side: Side, actor: u32) -> (Lanes, &[Lanes]) {
        self.tables[side as usize].get(actor)
    }

    /// Shows `visit` the live cells of that strip in batches: their dyads and their features.
    pub fn each_live_cell(
        &mut self,
        strip: Range<usize>,
        mut visit: impl FnMut(&[Dyad], &Machine),
    ) {
        let (cells, dyads) = self.live.open(&self.block, &self.raw.cells, strip);
        for (cells, dyads) in cells.chunks(OWNERS).zip(dyads.chunks(OWNERS)) {
            self.isa.run(
                #[inline(always)]
                || self.cells.run(cells, dyads, &self.raw),
            );
            visit(dyads, &self.cells.machine);
        }
    }

    /// Reads the raw values of a strip.
    fn open_lanes(&mut self, beta: &[f64], strip: Range<usize>, steps: LaneSteps) {
        self.raw.actors.open(&self.block.tape.actors, strip.clone());
        self.raw.cells.open(&self.block.tape.cells, strip);
        let of_actors = self.tables.iter_mut().map(|table| &mut table.features);
        for features in of_actors.chain([&mut self.cells]) {
            features.open(&self.block, beta, steps);
        }
        self.pairs.open(&self.block, beta, steps);
        self.background.iter_mut().for_each(|it| it.open(&self.block, beta, steps));
    }

    fn open(&mut self, beta: &[f64], strip: Range<usize>) {
        let steps = LaneSteps::new(lanes_of(&strip));
        self.open_lanes(beta, strip.clone(), steps);
        let block = &self.block;
        self.tables.iter_mut().for_each(|table| table.fill(&self.raw));
        self.scaled.iter_mut().for_each(|it| it.open(block, beta, strip.clone(), steps));
        self.rows.idle = steps.series.map(|step| block.is_idle(step));
        self.strip = strip;
    }

    /// Sums the cells that stand still by class, or by their scaled features. False if the block has
    /// neither, or if some weight is too far from 1 to go without a shift.
    fn sum_by_shortcuts(&mut self) -> bool {
        if self.classes.is_none() && self.scaled.is_none() {
            return false;
        }
        self.begin_sums(lanes::ZERO);
        let Self { block, tables, raw, rows, live, .. } = self;
        let (block, raw, strip) = (&**block, &*raw, self.strip.clone());
        let mut left = match &mut self.classes {
            Some(classes) => {
                classes.sort(block, strip.clone(), raw);
                if !classes.add(block, &mut self.cells, tables, raw, rows, self.isa) {
                    return false;
                }
                (&classes.other_cells[..], &classes.other_dyads[..])
            }
            None => live.open(block, &raw.cells, strip.clone()),
        };
        if let Some(scaled) = &mut self.scaled {
            if scaled.add(block, left, (tables, raw), rows) >= SAFE_EXPONENT {
                return false;
            }
            left = (&scaled.left.0, &scaled.left.1);
        }
        rows.add_all(left.0, left.1, &mut self.cells, tables, raw);
        if let Some(background) = &mut self.background {
            let cells = move || { live }.open(block, &raw.cells, strip).1;
            background.add(cells, tables, raw, &mut self.pairs, rows);
        }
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
        if self.block.has_background || self.scaled.is_some() {
            let [senders, receivers] = &mut self.tables;
            senders.weigh(std::array::from_fn(|lane| shift[lane] - receivers.top[lane]));
            receivers.weigh(receivers.top);
        }
    }

    fn sum(&mut self, shift: Lanes) {
        self.begin_sums(shift);
        let (cells, dyads) = self.live.open(&self.block, &self.raw.cells, self.strip.clone());
        self.rows.add_all(cells, dyads, &mut self.cells, &self.tables, &self.raw);
        if let Some(background) = &mut self.background {
            background.add(|| dyads, &self.tables, &self.raw, &mut self.pairs, &mut self.rows);
        }
    }
}

/// The step of each lane. Those past the end of a short strip repeat its last.
pub(super) fn lanes_of(strip: &Range<usize>) -> [usize; LANES] {
    std::array::from_fn(|lane| (strip.start + lane).min(strip.end - 1))
}
