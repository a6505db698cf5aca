//! The incremental evaluator: running sums, updated with what each event changes.
//!
//! With A, B and C the factors of sender, receiver and cell, the total weight is
//! (Σ A)(Σ B) − Σ_cells A B + Σ_cells A B C, and the other sums factor in the same way.
//! A changed cell swaps its term; a changed actor visits its cells once.
//!
//! Adding and subtracting loses digits when a sum falls far below an earlier value. The sums are
//! then rebuilt. If that does not help, or is needed too often, the evaluator declines the step.

mod actors;
mod features;
mod lists;
mod terms;

use std::f64::consts::LN_2;
use std::sync::Arc;

use actors::Actors;
use features::{Basis, Features};
use itertools::Itertools;
use terms::CellSums;

use super::Moments;
use crate::design::{BATCH, Layer, Raw, Role};
use crate::history::{Dyad, Side};
use crate::simd::{Isa, prefetch};

/// The total weight may be this many times smaller than anything that went into it.
const MOST_CANCELLATION: f64 = 1e3;

/// The same for a guarded variance.
const MOST_VARIANCE_CANCELLATION: f64 = 1e4;

/// Within this bound on the factors and on 1 / total, no product overflows, and what underflows
/// does not matter.
const LARGEST_FACTOR: f64 = 1e70;

/// A rebuild takes about as long as this many steps of the sweep.
const REBUILD_STEPS: i64 = 25;

pub(super) struct Incremental {
    layer: Arc<Layer>,
    beta: Vec<f64>,
    basis: Basis,
    raw: Raw,
    /// By [`Role`].
    features: [Features; 3],
    changed: [Marks; 3],
    sides: [Actors; 2],
    cells: CellSums,
    /// The step that the sums stand at, unless they are void.
    step: Option<usize>,
    largest_factor: f64,
    /// Steps that have been spared a sweep, less the cost of rebuilds.
    credit: i64,
    variance: Option<VarianceGuard>,
    sums: Vec<f64>,
    offsets: Vec<f64>,
}

/// Since the last rebuild: the largest mean square, and how much of it the variance may lose.
#[derive(Default)]
struct VarianceGuard {
    peak: f64,
    tolerated: f64,
}

/// A set of actors or cells, in order of insertion.
struct Marks {
    is_marked: Vec<bool>,
    marked: Vec<u32>,
}

impl Marks {
    fn new(owners: usize) -> Self {
        Self { is_marked: vec![false; owners], marked: Vec::new() }
    }

    #[inline]
    fn insert(&mut self, owner: u32) {
        if !std::mem::replace(&mut self.is_marked[owner as usize], true) {
            self.marked.push(owner);
        }
    }

    fn clear(&mut self) {
        self.marked.drain(..).for_each(|owner| self.is_marked[owner as usize] = false);
    }
}

impl Incremental {
    pub fn new(layer: &Arc<Layer>, isa: Isa) -> Self {
        let (tape, cells) = (&layer.tape, CellSums::new(layer, isa));
        Self {
            layer: layer.clone(),
            beta: Vec::new(),
            basis: Basis::default(),
            raw: Raw::new(tape),
            features: [Role::Sender, Role::Receiver, Role::Cell]
                .map(|role| Features::new(layer, role, isa)),
            changed: [layer.actors(), layer.actors(), tape.dyads.len()].map(Marks::new),
            sides: Side::BOTH.map(|side| Actors::new(layer, side, isa)),
            sums: cells.truth.clone(),
            cells,
            step: None,
            largest_factor: 0.0,
            credit: 0,
            variance: None,
            offsets: Vec::new(),
        }
    }

    pub fn guard_variance(&mut self) {
        self.variance = Some(VarianceGuard::default());
    }

    pub fn begin(&mut self, beta: &[f64]) {
        beta.clone_into(&mut self.beta);
        self.basis.coefficients = self.layer.coefficients(beta);
        (self.step, self.credit) = (None, 4 * REBUILD_STEPS);
    }

    /// Returns false if the moments of `step` cannot be had accurately and cheaply this way.
    pub fn moments(&mut self, step: usize, out: &mut Moments) -> bool {
        let follows = self.step.replace(step).is_some_and(|previous| previous + 1 == step);
        let load = self.layer.workload.loads[step];
        let is_upheaval =
            load.updates + 4.0 * load.actors > load.live + 2.0 * self.layer.actors() as f32;
        self.raw.seek(&self.layer.tape, step);
        if follows && !is_upheaval {
            self.advance(step);
            self.credit += 1;
            if self.read(step, out) && self.keeps_variance(out, false) {
                return true;
            }
            if self.credit < REBUILD_STEPS {
                self.step = None;
                return false;
            }
            self.credit -= REBUILD_STEPS;
        }
        self.rebuild(step);
        let is_sound = self.read(step, out) && self.keeps_variance(out, true);
        self.step = is_sound.then_some(step);
        is_sound
    }

    fn rebuild(&mut self, step: usize) {
        self.layer.anchors(step).clone_into(&mut self.basis.anchors);
        self.largest_factor = 0.0;
        self.cells.clear();
        for side in Side::BOTH {
            self.sides[side as usize].clear();
            self.changed[side as usize].marked.extend(0..self.layer.actors() as u32);
            self.update_actors(side, false);
        }
        for actor in (0..self.layer.actors() as u32).filter(|_| self.layer.has_background) {
            let [(a, sender), (b, receiver)] = self.sides.each_ref().map(|side| side.get(actor));
            self.cells.push([0.0, a * b], [sender, receiver], std::iter::empty());
        }
        let is_live =
            |&cell: &u32| !self.layer.has_background || self.raw.cells.is_live(cell as usize);
        self.changed[2].marked.extend((0..self.layer.tape.dyads.len() as u32).filter(is_live));
        self.update_cells();
    }

    fn advance(&mut self, step: usize) {
        let [senders, receivers, cells] = &mut self.changed;
        self.layer.tape.cells.at(step).iter().for_each(|change| cells.insert(change.owner));
        for change in self.layer.tape.actors.at(step) {
            let reaches = self.layer.sensitivity.of(change.leaf);
            for ((reach, marks), side) in
                reaches.iter().zip([&mut *senders, &mut *receivers]).zip(&self.sides)
            {
                if reach.actor {
                    marks.insert(change.owner);
                }
                for lists in side.lists.iter().filter(|_| reach.cells) {
                    lists.cells(change.owner as usize).iter().for_each(|&cell| cells.insert(cell));
                }
            }
        }
        self.update_cells();
        if step + 1 < self.layer.tape.steps {
            self.prefetch(step + 1);
        }
        Side::BOTH.into_iter().for_each(|side| self.update_actors(side, true));
    }

    /// Asks for what is known about the cells that change at `step`.
    fn prefetch(&self, step: usize) {
        for cell in self.layer.tape.cells.at(step).iter().map(|change| change.owner as usize) {
            prefetch(&self.layer.tape.dyads, cell);
            self.raw.cells.prefetch(cell);
            self.sides
                .iter()
                .flat_map(|side| &side.lists)
                .for_each(|lists| lists.prefetch_place(cell));
        }
    }

    fn update_actors(&mut self, side: Side, with_cells: bool) {
        let (own, partners) = match (side, &mut self.sides) {
            (Side::Sender, [own, partners]) | (Side::Receiver, [partners, own]) => (own, partners),
        };
        let (features, changed) =
            (&mut self.features[side as usize], &mut self.changed[side as usize]);
        for batch in changed.marked.chunks(BATCH) {
            let records =
                features.records(batch, |actor| Dyad::new(actor, actor), &self.raw, &self.basis);
            // An actor who is in no row may lack covariates, and keeps factor 0.
            for (&actor, record) in batch
                .iter()
                .zip(records)
                .filter(|&(&actor, _)| self.layer.in_rows[side as usize][actor as usize])
            {
                self.largest_factor = self.largest_factor.max(record[0]);
                own.replace(actor as usize, record);
                if with_cells {
                    own.update_cells(actor as usize, partners, &mut self.cells);
                }
            }
        }
        changed.clear();
    }

    fn update_cells(&mut self) {
        let (dyads, has_background) = (&self.layer.tape.dyads, self.layer.has_background);
        for batch in self.changed[2].marked.chunks(BATCH) {
            // The cells are scattered. Asking for all of them first lets their misses overlap.
            for (side, actors) in Side::BOTH.into_iter().zip(&self.sides) {
                for (lists, &cell) in actors.lists.iter().cartesian_product(batch) {
                    lists.prefetch(side.actor(dyads[cell as usize]) as usize, cell as usize);
                }
            }
            let records = self.features[2].records(
                batch,
                |cell| dyads[cell as usize],
                &self.raw,
                &self.basis,
            );
            for (&cell, record) in batch.iter().zip(records) {
                let (cell, dyad) = (cell as usize, dyads[cell as usize]);
                let [senders, receivers] = &self.sides;
                let ((a, sender), (b, receiver)) =
                    (senders.get(dyad.sender), receivers.get(dyad.receiver));
                let is_live = !has_background || self.raw.cells.is_live(cell);
                let old =
                    senders.lists.as_ref().and_then(|lists| lists.get(dyad.sender as usize, cell));
                let was_live = old.is_some();
                if let Some(mut old) = { old } {
                    let weights = [old.next().unwrap_or(0.0), f64::from(!is_live)]
                        .map(|factor| -a * b * factor);
                    self.cells.push(weights, [sender, receiver], old);
                }
                if is_live {
                    let weights = [record[0], f64::from(!was_live)].map(|factor| a * b * factor);
                    self.cells.push(weights, [sender, receiver], record[1..].iter().copied());
                    self.largest_factor = self.largest_factor.max(record[0]);
                }
                for (side, actors) in Side::BOTH.into_iter().zip(&mut self.sides) {
                    let Dyad { sender: actor, receiver: partner } = side.first(dyad);
                    match &mut actors.lists {
                        Some(lists) if is_live => lists.set(actor as usize, partner, cell, record),
                        Some(lists) if was_live => lists.remove(actor as usize, cell),
                        _ => {}
                    }
                }
            }
        }
        self.changed[2].clear();
        self.cells.flush();
    }

    /// Combines the sums into `out`, unless they have lost too many digits.
    fn read(&mut self, step: usize, out: &mut Moments) -> bool {
        let ([senders, receivers], layer) = (&self.sides, &self.layer);
        self.sums.copy_from_slice(&self.cells.truth);
        for ((sum, cells), &(own, other)) in
            self.sums.iter_mut().zip(&self.cells.background).zip(&senders.factors)
        {
            *sum += senders.totals[own as usize] * receivers.totals[other as usize] - cells;
        }
        let mut peak = self.cells.peak;
        if layer.has_background {
            peak = peak
                .max(senders.peak * receivers.totals[0].abs())
                .max(senders.totals[0].abs() * receivers.peak);
        }
        let total = self.sums[0];
        let is_in_range = self.largest_factor < LARGEST_FACTOR
            && total > LARGEST_FACTOR.recip()
            && total.is_finite();
        if !(is_in_range && peak <= MOST_CANCELLATION * total) {
            return false;
        }
        layer.offsets(step).clone_into(&mut self.offsets);
        for ((&k, used), present) in
            layer.statistics.iter().zip(&self.basis.anchors).zip(layer.anchors(step))
        {
            self.offsets.get_mut(k).into_iter().for_each(|offset| *offset += used - present);
        }
        out.set(
            &self.sums,
            if layer.is_mirrored { -LN_2 } else { 0.0 },
            &layer.statistics,
            &self.offsets,
            &self.beta,
        );
        true
    }

    fn keeps_variance(&mut self, moments: &Moments, is_rebuilt: bool) -> bool {
        let Some(guard) = &mut self.variance else { return true };
        let (square, variance) = (moments.squares[0], moments.covariance[0]);
        if is_rebuilt {
            // What a fresh sum loses cannot be won back by rebuilding.
            let unavoidable = if variance > 0.0 { square / variance } else { 0.0 };
            *guard = VarianceGuard {
                peak: square,
                tolerated: MOST_VARIANCE_CANCELLATION.max(10.0 * unavoidable),
            };
        }
        guard.peak = guard.peak.max(square);
        is_rebuilt || guard.peak <= guard.tolerated * variance
    }
}
