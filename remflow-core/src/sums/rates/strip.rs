//! Ranks events among most cells at 16 steps at once, one in each lane.
//!
//! A cell that is clearly above or below each event of the strip, and clearly not the likeliest
//! row, is only counted. The few others are listed at each step, and settle ties and the top.

use std::ops::Range;
use std::sync::Arc;

use itertools::izip;
use pulp::Simd;

use super::predictor::Unlisted;
use super::ranking::RowTotal;
use super::terms::ActorTerms;
use crate::data::Dyad;
use crate::design::{ABSENT, BATCH, DirtySet, FeatureCursor, NOT_AT_RISK, Role, RowBlock};
use crate::math::{Buffer, Isa, LANES, with_simd};
use crate::sums::background::keeps_digits;
use crate::sums::sweep::lanes::{self, Lanes, ZERO, view, view_mut};
use crate::sums::sweep::lanes_of;

/// Log rates that differ by more than this are clearly apart.
const MARGIN: f64 = 1e-7;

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
    /// The senders, receivers and cells whose change within the strip alters the features of a cell.
    changed: [DirtySet; 3],
    /// The values of the senders and of the receivers.
    actors: [Buffer; 2],
    /// For each feature of a cell: its coefficient, its anchors, and the largest size of its terms.
    terms: Vec<(f64, Lanes, Lanes)>,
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
            changed: [actors, actors, block.tape.dyads.len()].map(DirtySet::new),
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

    /// Counts the cells for at most 16 `steps`. `logs` has the log rates of each one's events.
    pub fn open(&mut self, steps: Range<usize>, beta: &[f64], logs: &[Vec<f64>]) {
        let block = self.features.block.clone();
        let lanes = lanes_of(&steps);
        for (lane, &step) in lanes.iter().enumerate() {
            let own = ActorTerms::at(&mut self.features, step, beta);
            for (table, values) in self.actors.iter_mut().zip([own.senders, own.receivers]) {
                view_mut(table).iter_mut().zip(values).for_each(|(own, value)| own[lane] = value);
            }
        }
        let term = |k| (block.coefficient(k, beta), lanes.map(|step| block.anchors(step)[k]), ZERO);
        self.terms = block.features(Role::Cell).map(term).collect();
        let log_of = |event: usize, step: usize| logs[step - steps.start].get(event).copied();
        let event = |event: usize| Event {
            log: lanes.map(|step| log_of(event, step).unwrap_or(f64::INFINITY)),
            rows: ZERO,
            mass: ZERO,
        };
        self.events = (0..logs.iter().map(Vec::len).max().unwrap_or(0)).map(event).collect();
        let lowest = Event { log: [NOT_AT_RISK; LANES], rows: ZERO, mass: ZERO };
        self.events.extend(self.has_total.then_some(lowest));
        self.top =
            lanes.map(|it| logs[it - steps.start].iter().copied().fold(NOT_AT_RISK, f64::max));
        (self.steps, self.gross) = (steps, ZERO);
        self.mark_changes(&block);
        self.features.set_series(&lanes);

        self.listed.clear();
        let mut batch = Vec::new();
        for (cell, dyad) in (0..).zip(&block.tape.dyads) {
            let owners = [dyad.sender, dyad.receiver, cell];
            if self.changed.iter().zip(owners).any(|(changed, owner)| changed.has(owner)) {
                self.listed.push(cell);
            } else if self.features.is_cell(cell) {
                batch.push(cell);
            }
            if batch.len() == BATCH / LANES {
                self.add(&block, &batch);
                batch.clear();
            }
        }
        self.add(&block, &batch);
        self.listed.sort_unstable();
    }

    fn mark_changes(&mut self, block: &RowBlock) {
        let later = self.steps.start + 1..self.steps.end;
        self.changed.iter_mut().for_each(DirtySet::clear);
        block
            .tape
            .cells
            .during(later.clone())
            .iter()
            .for_each(|it| self.changed[2].insert(it.owner));
        for change in block.tape.actors.during(later) {
            let sides = self.changed.iter_mut().zip(block.sensitivity.of(change.leaf));
            sides.filter(|it| it.1.cells).for_each(|(changed, _)| changed.insert(change.owner));
        }
    }

    /// Counts or lists a batch of cells that stand still.
    fn add(&mut self, block: &RowBlock, cells: &[u32]) {
        let Self { features, actors, terms, events, top, gross, logs, rates, listed, isa, .. } =
            self;
        let (machine, length) = (features.features_in_lanes(cells), cells.len() * LANES);
        let [own, background] = logs.each_mut().map(|it| &mut it[..length]);
        let (own, background) = (view_mut(own), view_mut(background));
        with_simd!(isa, |simd| {
            for (own, &cell) in own.iter_mut().zip(cells) {
                let Dyad { sender, receiver } = block.tape.dyads[cell as usize];
                let sender = view(&actors[0])[sender as usize];
                *own = lanes::add(simd, sender, view(&actors[1])[receiver as usize]);
            }
            match block.has_background {
                true => background.copy_from_slice(own),
                false => background.fill([ABSENT; LANES]),
            }
            for (output, (coefficient, anchors, size)) in terms.iter_mut().enumerate() {
                let (coefficient, anchors, mut largest) = ([*coefficient; LANES], *anchors, *size);
                for (own, &value) in own.iter_mut().zip(view(machine.output(output))) {
                    let term = lanes::mul(simd, lanes::sub(simd, value, anchors), coefficient);
                    *own = lanes::add(simd, *own, term);
                    largest = lanes::max(simd, largest, lanes::abs(simd, term));
                }
                *size = largest;
                if output + 1 == block.pair_features() {
                    background.copy_from_slice(own);
                }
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
        let size = |((coefficient, anchors, size), k): (&(f64, Lanes, Lanes), usize)| {
            f64::from(block.is_of_statistic(k)) * (size[lane] + (anchors[lane] * coefficient).abs())
        };
        let is_in_range = log_total.abs() < 600.0;
        (is_in_range && keeps_digits(log_total.exp(), self.gross[lane])).then(|| CountedCells {
            rows: Unlisted { all, above, ..Unlisted::default() },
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
