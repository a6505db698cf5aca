//! Ranks events among most cells at 16 steps at once, one in each lane.
//!
//! A cell that is clearly above or below each event of the strip, and clearly not the likeliest
//! row, is only counted. The few others are listed at each step, and settle ties and the top.

use std::ops::Range;
use std::sync::Arc;

use itertools::izip;
use pulp::Simd;

use super::cell_classes::ClassTerms;
use super::intervals::IntervalTree;
use super::lane_terms::{LaneTerm, add_cell_terms};
use super::predictor::Unlisted;
use super::ranking::RowTotal;
use super::terms::ActorTerms;
use crate::data::Dyad;
use crate::design::{
    ABSENT, BATCH, ChangedOwners, Design, FeatureCursor, NOT_AT_RISK, Role, RowBlock,
};
use crate::math::{Buffer, Isa, LANES, with_simd};
use crate::sums::background::keeps_digits;
use crate::sums::schedule;
use crate::sums::sweep::lanes::{self, Lanes, ZERO, view, view_mut};
use crate::sums::sweep::lanes_of;

/// Log rates that differ by more than this are clearly apart.
pub(super) const MARGIN: f64 = 1e-7;

/// For each lane, one event: its log rate, and by how much the counted cells raise the rows above
/// it and their rate.
#[derive(Clone, Copy)]
struct Event {
    log: Lanes,
    rows: Lanes,
    mass: Lanes,
}

/// What the counted cells add to the ranks at one step.
pub(super) struct CountedCells {
    pub rows: Unlisted,
    /// The largest size of the terms of each feature of a cell.
    pub sizes: Vec<f64>,
}

pub(super) struct Strip {
    features: FeatureCursor,
    pub steps: Range<usize>,
    /// The sorted cells that were not counted. Some may be background at a step.
    pub listed: Vec<u32>,
    still: Vec<u32>,
    /// It counts most cells where values are smooth, and leaves the others to the strip.
    tree: IntervalTree,
    changed: ChangedOwners,
    classes: Option<ClassTerms>,
    /// The values of the senders and of the receivers: at each step, and in lanes.
    of_steps: Vec<ActorTerms>,
    actors: [Buffer; 2],
    terms: Vec<LaneTerm>,
    /// The first event of each step, the second, and so on. If it `has_total`, one more is below all rows.
    events: Vec<Event>,
    has_total: bool,
    /// A lower bound on the log of the largest rate.
    top: Lanes,
    /// The rate that the counted cells have in the background.
    gross: Lanes,
    /// For a batch of cells, their own values and those in the background, as logs and as rates.
    logs: [Buffer; 2],
    rates: [Buffer; 2],
    isa: Isa,
}

impl Strip {
    pub fn new(block: &Arc<RowBlock>, has_total: bool, isa: Isa) -> Self {
        let (actors, batch) = (block.actors(), || [(); 2].map(|()| Buffer::zeros(BATCH)));
        Self {
            features: FeatureCursor::new(block, isa),
            steps: 0..0,
            listed: Vec::new(),
            still: Vec::new(),
            tree: IntervalTree::new(block, isa),
            changed: ChangedOwners::new(block),
            classes: schedule::worth_classes(block)
                .then(|| ClassTerms::new(block.tape.dyads.len())),
            of_steps: Vec::new(),
            actors: [(); 2].map(|()| Buffer::zeros(actors * LANES)),
            terms: Vec::new(),
            events: Vec::new(),
            has_total,
            top: ZERO,
            gross: ZERO,
            logs: batch(),
            rates: batch(),
            isa,
        }
    }

    /// To be called before a run of steps, so that no result depends on an earlier run.
    pub fn forget(&mut self) {
        self.steps = 0..0;
        self.tree.forget();
    }

    /// Counts the cells for the first of the steps `ahead`, at most 16.
    pub fn open(&mut self, design: &Design, beta: &[f64], ahead: Range<usize>) {
        let (block, first) = (self.features.block.clone(), ahead.start);
        let interval = self.tree.descend(design, &mut self.features, beta, ahead.clone());
        self.steps = first..ahead.end.min(interval.steps.end).min(first + LANES);
        self.changed.mark(&block, self.steps.clone());
        self.listed.clear();
        self.features.seek(first);
        let Self { features, changed, classes, listed, .. } = self;
        classes.iter_mut().for_each(|classes| classes.open(features, first));
        let (mut still, reaches) =
            (std::mem::take(&mut self.still), block.sensitivity.reaches_cells());
        still.clear();
        for &cell in &interval.cells {
            if changed.cells.has(cell)
                || reaches && changed.reaches(block.tape.dyads[cell as usize])
            {
                listed.push(cell);
            } else if classes
                .as_mut()
                .map_or_else(|| features.is_cell(cell), |it| it.insert(features, cell))
            {
                still.push(cell);
            }
        }
        self.read_steps(beta);
        if let Some(classes) = &mut self.classes {
            classes.compute(&mut self.features, &mut self.terms, self.isa);
        }
        still.chunks(BATCH / LANES).for_each(|cells| self.add(&block, cells));
        self.listed.sort_unstable();
        self.still = still;
    }

    /// Fills the lanes with the actors and the events of each step, and what the tree has counted.
    fn read_steps(&mut self, beta: &[f64]) {
        let Self { features, steps, of_steps, actors, tree, .. } = self;
        let (lanes, totals) = (lanes_of(steps), &tree.totals);
        *of_steps = steps.clone().map(|step| ActorTerms::at(features, step, beta)).collect();
        let own = lanes.map(|step| &of_steps[step - steps.start]);
        for (table, values) in
            actors.iter_mut().zip([own.map(|it| &it.senders), own.map(|it| &it.receivers)])
        {
            (0..).zip(view_mut(table)).for_each(|(actor, out)| *out = values.map(|it| it[actor]));
        }
        self.terms = LaneTerm::all(&features.block, Role::Cell, beta, lanes);
        features.set_series(Role::Cell, &lanes);
        let steps = lanes.map(|step| totals.at(step));
        let event = |number: usize| {
            let none = (f64::INFINITY, RowTotal::default());
            Event::of(
                steps.map(|it| totals.events[it.events.clone()].get(number).map_or(none, |&it| it)),
            )
        };
        self.events =
            (0..steps.iter().map(|it| it.events.len()).max().unwrap_or(0)).map(event).collect();
        self.events
            .extend(self.has_total.then(|| Event::of(steps.map(|it| (NOT_AT_RISK, it.all)))));
        (self.top, self.gross) = (steps.map(|it| it.top), steps.map(|it| it.gross));
    }

    /// Those of one of its steps.
    pub fn actor_terms(&self, step: usize) -> &ActorTerms {
        &self.of_steps[step - self.steps.start]
    }

    /// Counts or lists a batch of cells that stand still.
    fn add(&mut self, block: &RowBlock, cells: &[u32]) {
        let Self { features, actors, terms, events, top, gross, logs, rates, listed, isa, .. } =
            self;
        let (classes, length) = (&self.classes, cells.len() * LANES);
        let [own, background] = logs.each_mut().map(|it| &mut it[..length]);
        let (own, background) = (view_mut(own), view_mut(background));
        with_simd!(isa, |simd| {
            for (own, &cell) in own.iter_mut().zip(cells) {
                let Dyad { sender, receiver } = block.tape.dyads[cell as usize];
                let sender = view(&actors[0])[sender as usize];
                *own = lanes::add(simd, sender, view(&actors[1])[receiver as usize]);
            }
            if let Some(classes) = classes {
                for (own, background, &cell) in izip!(&mut *own, &mut *background, cells) {
                    let terms = classes.of(cell);
                    (*own, *background) =
                        (lanes::add(simd, *own, terms[0]), lanes::add(simd, *own, terms[1]));
                }
            } else {
                let machine = features.features_in_lanes(Role::Cell, cells);
                add_cell_terms(simd, block, (terms, machine), [own, background]);
            }
            for (own, background, &cell) in izip!(&mut *own, &mut *background, cells) {
                if !is_clear(simd, [own, background], top, events) {
                    listed.push(cell);
                    *top = lanes::max(simd, *top, *own);
                    (*own, *background) = ([ABSENT; LANES], [ABSENT; LANES]);
                }
            }
        });
        for (rates, logs) in rates.iter_mut().zip(&*logs) {
            rates[..length].copy_from_slice(&logs[..length]);
            isa.exp(&mut rates[..length]);
        }
        let [logs, rates] = [logs, rates].map(|both| both.each_ref().map(|it| view(&it[..length])));
        with_simd!(isa, |simd| {
            for &rate in rates[1] {
                *gross = lanes::add(simd, *gross, rate);
            }
            for event in events {
                event.count(simd, logs, rates);
            }
        });
    }

    /// `None` if the rates of the counted cells would cancel beside a total of exp(`log_total`), or
    /// are out of range.
    pub fn counted(&self, step: usize, log_total: f64) -> Option<CountedCells> {
        let (lane, block) = (step - self.steps.start, &self.features.block);
        let share = if block.is_mirrored { 0.5 } else { 1.0 };
        let per_mass = share * (-log_total).exp();
        let of_event =
            |it: &Event| RowTotal { rows: share * it.rows[lane], mass: per_mass * it.mass[lane] };
        let mut above = Vec::from_iter(self.events.iter().map(of_event));
        let all = above.pop_if(|_| self.has_total).unwrap_or_default();
        let size = |(term, feature): (&LaneTerm, usize)| {
            let size = term.size[lane] + (term.anchors[lane] * term.coefficient).abs();
            f64::from(block.is_of_statistic(feature)) * size
        };
        let is_in_range = log_total.abs() < 600.0;
        (is_in_range && keeps_digits(log_total.exp(), self.gross[lane])).then(|| CountedCells {
            rows: Unlisted { all, above, top: None, tolerance: self.tree.totals.tolerance },
            sizes: self.terms.iter().zip(block.features(Role::Cell)).map(size).collect(),
        })
    }

    /// Whether no counted cell can be equal to an event, if logs this far apart are equal.
    pub fn allows(tolerance: f64) -> bool {
        4.0 * tolerance < MARGIN
    }
}

/// Whether two values of a cell are clearly below the top and apart from each event, in all lanes.
#[inline(always)]
fn is_clear<S: Simd>(simd: S, values: [&Lanes; 2], top: &Lanes, events: &[Event]) -> bool {
    let mut gaps = lanes::sub(simd, *top, lanes::max(simd, *values[0], *values[1]));
    for event in events {
        for value in values {
            gaps = lanes::min(simd, gaps, lanes::abs(simd, lanes::sub(simd, *value, event.log)));
        }
    }
    lanes::least(simd, gaps) > MARGIN
}

impl Event {
    fn of(lanes: [(f64, RowTotal); LANES]) -> Self {
        let [rows, mass] = [lanes.map(|it| it.1.rows), lanes.map(|it| it.1.mass)];
        Self { log: lanes.map(|it| it.0), rows, mass }
    }

    /// Adds the cells whose own value is above it, and takes off those whose background is.
    #[inline(always)]
    fn count<S: Simd>(&mut self, simd: S, logs: [&[Lanes]; 2], rates: [&[Lanes]; 2]) {
        let Self { log, mut rows, mut mass } = *self;
        for (&own, &background, &rate, &taken) in izip!(logs[0], logs[1], rates[0], rates[1]) {
            let [own, background] =
                [lanes::is_greater(simd, own, log), lanes::is_greater(simd, background, log)];
            rows = lanes::add(simd, rows, lanes::sub(simd, own, background));
            let change =
                lanes::sub(simd, lanes::mul(simd, own, rate), lanes::mul(simd, background, taken));
            mass = lanes::add(simd, mass, change);
        }
        (self.rows, self.mass) = (rows, mass);
    }
}
