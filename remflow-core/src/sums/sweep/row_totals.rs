//! Each row's sums over all steps, where values move at every step.
//!
//! The background's A_i B_j, summed over steps, is a product of two matrices of actors by steps.
//! Every dyad that is ever a cell is summed by itself instead, so nothing is subtracted.

use std::ops::Range;
use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::features::{LaneSteps, OWNERS};
use super::lanes::{self, Lanes, ZERO, view_mut};
use super::{Sweep, lanes_of};
use crate::data::{Dyad, Process, Side};
use crate::design::{BATCH, Design, FeatureCursor, Part, Role, RowBlock, Units};
use crate::math::{Buffer, Isa, LANES, Order, linalg, packed, with_simd};
use crate::sums::StepScore;
use crate::sums::background::LARGEST_FACTOR;
use crate::support::{Control, Result, cut_evenly, limits};

/// The steps in one product of matrices.
const STEPS: usize = 16 * LANES;

/// Each slab of steps has tables of its own, and those that are in use may take this much memory.
const MOST_SLABS: usize = 8;
const STEPS_IN_SLAB: usize = 2048;
const BYTES_AT_ONCE: f64 = 1e9;

/// The events that each unit expects, and then their sum times each statistic.
pub(crate) struct RowTotals(pub Vec<Vec<f64>>);

impl RowTotals {
    /// Whether they can be computed, and are needed because values move.
    pub fn suit(design: &Design) -> Result<bool> {
        let Some(blocks) = design.blocks()?.filter(|_| design.tape_columns().is_some()) else {
            return Ok(false);
        };
        let columns = 1 + design.names().len();
        let bytes: f64 = blocks.iter().map(|block| Tables::bytes(block, columns)).sum();
        Ok(matches!(design.part(), Part::Tie | Part::Duration)
            && blocks.iter().any(|block| block.moves())
            && blocks.iter().all(|block| block.has_still_pairs())
            && limits::check_memory("", 3.0 * bytes + BYTES_AT_ONCE.min(8.0 * bytes)).is_ok())
    }

    /// For a design that they [suit](Self::suit). `None` if some factor is out of range.
    pub fn new(
        design: &Design,
        units: &Units,
        beta: &[f64],
        steps: &[StepScore],
        control: &Control,
    ) -> Result<Option<Self>> {
        let mut totals = vec![vec![0.0; units.len()]; 1 + beta.len()];
        for block in design.blocks()?.unwrap_or_default() {
            let Some(tables) = Integrand::new(block, beta, steps).sum(control)? else {
                return Ok(None);
            };
            let (actors, mut next) = (block.actors(), 0);
            let sets = &design.tape_columns().expect("it suits").risk_sets;
            let (process, kind) = sets.kind.process(block.index);
            for unit in 0..units.len() {
                let place = units.place(unit);
                if (place.kind as usize, place.is_end) != (kind, process == Process::End) {
                    continue;
                }
                if block.has_background {
                    // An undirected row has the same values in both orders.
                    let at = place.dyad.sender as usize * actors + place.dyad.receiver as usize;
                    totals.iter_mut().zip(&tables.pairs).for_each(|(all, own)| all[unit] = own[at]);
                }
                if let Some(cell) = block.tape.cell(place.dyad, &mut next) {
                    let own = &tables.cells[cell * totals.len()..];
                    totals.iter_mut().zip(own).for_each(|(all, &own)| all[unit] = own);
                }
            }
        }
        Ok(totals.iter().flatten().all(|it| it.is_finite()).then_some(Self(totals)))
    }
}

/// The totals of one block.
struct Tables {
    /// With a background, a matrix of senders by receivers for each total.
    pairs: Vec<Vec<f64>>,
    /// Cells by totals.
    cells: Vec<f64>,
}

impl Tables {
    fn bytes(block: &RowBlock, columns: usize) -> f64 {
        let pairs = if block.has_background { (block.actors() as f64).powi(2) } else { 0.0 };
        8.0 * columns as f64 * (pairs + block.tape.dyads.len() as f64)
    }

    fn add(mut self, other: Self) -> Self {
        let own = self.pairs.iter_mut().chain([&mut self.cells]);
        own.zip(other.pairs.iter().chain([&other.cells]))
            .for_each(|(sums, more)| packed::add_scaled(sums, 1.0, more));
        self
    }
}

/// What is summed, with all features measured from the anchors of the first step.
struct Integrand<'a> {
    block: &'a Arc<RowBlock>,
    beta: &'a [f64],
    /// For each step, what a row expects whose features are 0.
    scales: Vec<f64>,
    /// For each statistic, its value in such a row at each step.
    offsets: Vec<Vec<f64>>,
    /// For each of them, whether that value moves.
    moves: Vec<bool>,
}

impl<'a> Integrand<'a> {
    fn new(block: &'a Arc<RowBlock>, beta: &'a [f64], steps: &[StepScore]) -> Self {
        let features = 0..block.statistics.len();
        let scale = |(step, score): (usize, &StepScore)| {
            let log = packed::dot(block.offsets(step), beta)
                + block.anchor_shift(features.clone(), 0, step, beta);
            if block.is_idle(step) || score.scale == 0.0 { 0.0 } else { score.scale * log.exp() }
        };
        let of_statistic = |k: usize| {
            let mut size = 0f64;
            let at = |(step, score): (usize, &StepScore)| {
                let own = features.clone().filter(|&feature| block.statistics[feature] == k);
                let anchors = own.flat_map(|it| [block.anchors(0)[it], -block.anchors(step)[it]]);
                let terms = anchors.chain([score.shift[k], block.offsets(step)[k]]);
                terms.inspect(|term| size = size.max(term.abs())).sum::<f64>()
            };
            let values = Vec::from_iter(steps.iter().enumerate().map(at));
            let moves = values.iter().any(|it| (it - values[0]).abs() > 16.0 * f64::EPSILON * size);
            (values, moves)
        };
        let (offsets, moves) = (0..beta.len()).map(of_statistic).unzip();
        Self { block, beta, scales: steps.iter().enumerate().map(scale).collect(), offsets, moves }
    }

    fn sum(&self, control: &Control) -> Result<Option<Tables>> {
        let steps = self.scales.len();
        let count = 1 << (steps / STEPS_IN_SLAB).clamp(2, MOST_SLABS).ilog2();
        let slabs = cut_evenly(&vec![1.0; steps], count, STEPS);
        let affordable = BYTES_AT_ONCE / Tables::bytes(self.block, 1 + self.offsets.len());
        let mut all = None;
        for wave in slabs.chunks((affordable as usize).clamp(1, rayon::current_num_threads())) {
            let of_slab = |slab: &Range<usize>| Slab::new(self).sum(slab.clone(), control);
            for own in wave.par_iter().map(of_slab).collect::<Result<Vec<_>>>()? {
                let Some(own) = own else { return Ok(None) };
                all = all.into_iter().chain([own]).reduce(Tables::add);
            }
        }
        all.iter_mut().filter(|_| self.block.has_background).for_each(|it| self.finish(it));
        Ok(all)
    }

    /// Gives the background what no step changes: its pair features, and the offsets that stand still.
    fn finish(&self, tables: &mut Tables) {
        let (block, actors) = (self.block, Vec::from_iter(0..self.block.actors() as u32));
        let (events, sums) = tables.pairs.split_first_mut().expect("there is a background");
        for (k, sums) in sums.iter_mut().enumerate().filter(|it| !self.moves[it.0]) {
            packed::add_scaled(sums, self.offsets[k][0], events);
        }
        if block.pairs.is_none() {
            return;
        }
        let features = block.features(Role::Cell).take(block.pair_features());
        let mut cursor = FeatureCursor::new(block, Isa::best());
        cursor.seek(0);
        for (&sender, receivers) in actors.iter().cartesian_product(actors.chunks(BATCH)) {
            let machine = cursor.pair_features(sender, receivers);
            for (row, at) in (sender as usize * actors.len() + receivers[0] as usize..)
                .take(receivers.len())
                .enumerate()
            {
                let mut log = 0.0;
                for (output, feature) in features.clone().enumerate() {
                    let value = machine.output(output)[row] - block.anchors(0)[feature];
                    log += value * block.coefficient(feature, self.beta);
                    if let Some(sums) = sums.get_mut(block.statistics[feature]) {
                        sums[at] += value * events[at];
                    }
                }
                let factor = log.exp();
                events[at] *= factor;
                sums.iter_mut().for_each(|sums| sums[at] *= factor);
            }
        }
    }
}

/// One thread's way through some steps.
struct Slab<'a> {
    integrand: &'a Integrand<'a>,
    sweep: Sweep,
    tables: Tables,
    /// The side whose weights take the steps' scales and offsets.
    carrier: usize,
    /// For each side, matrices of actors by steps: their weights, and those times each statistic
    /// that the side has a part in.
    factors: [Vec<(Option<usize>, Vec<f64>)>; 2],
    /// The steps that those have room for. If the other side's weights are all 1, the carrier's are
    /// summed over the steps instead.
    columns: usize,
    weights: Buffer,
}

impl<'a> Slab<'a> {
    fn new(integrand: &'a Integrand) -> Self {
        let (block, statistics) = (integrand.block, integrand.offsets.len());
        let actors = if block.has_background { block.actors() } else { 0 };
        let features = Side::BOTH.map(|side| &block.statistics[block.features(side.into())]);
        let carrier = usize::from(features[0].is_empty());
        let columns = if features[1 - carrier].is_empty() { LANES } else { STEPS };
        let factors = [0, 1].map(|side| {
            let has =
                |k: &usize| features[side].contains(k) || (side == carrier && integrand.moves[*k]);
            let all = [None].into_iter().chain((0..statistics).filter(has).map(Some));
            all.map(|statistic| (statistic, vec![0.0; actors * columns])).collect()
        });
        let tables = Tables {
            pairs: (0..=statistics).map(|_| vec![0.0; actors * actors]).collect(),
            cells: vec![0.0; block.tape.dyads.len() * (1 + statistics)],
        };
        let sweep = Sweep::new(block, Vec::new(), Order::Score, Isa::best());
        Self { integrand, sweep, tables, carrier, factors, columns, weights: Buffer::zeros(BATCH) }
    }

    fn sum(mut self, steps: Range<usize>, control: &Control) -> Result<Option<Tables>> {
        let Integrand { block, beta, scales, offsets, .. } = self.integrand;
        let actors = Vec::from_iter(0..block.actors() as u32);
        for first in steps.clone().step_by(LANES) {
            control.check()?;
            let strip = first..steps.end.min(first + LANES);
            let lanes = lanes_of(&strip);
            self.sweep.open_lanes(beta, strip.clone(), LaneSteps::new(lanes).anchored_at(0));
            let Sweep { tables, raw, .. } = &mut self.sweep;
            if !tables.iter_mut().all(|table| table.renew(&actors, raw) < LARGEST_FACTOR) {
                return Ok(None);
            }
            let mut scale = lanes.map(|step| scales[step]);
            scale[strip.len()..].fill(0.0);
            let offsets = Vec::from_iter(offsets.iter().map(|own| lanes.map(|step| own[step])));
            self.add_cells(scale, &offsets);
            if block.has_background {
                self.add_actors((first - steps.start) % self.columns, scale, &offsets);
                if strip.end == steps.end
                    || (self.columns == STEPS && (strip.end - steps.start).is_multiple_of(STEPS))
                {
                    self.multiply();
                }
            }
        }
        Ok(Some(self.tables))
    }

    /// Writes a strip into the `factors`, from a `column` on.
    fn add_actors(&mut self, column: usize, scale: Lanes, offsets: &[Lanes]) {
        let Integrand { block, moves, .. } = self.integrand;
        with_simd!(self.sweep.isa, |simd| {
            for (side, factors, table) in izip!(Side::BOTH, &mut self.factors, &self.sweep.tables) {
                let statistics = &block.statistics[block.features(side.into())];
                let is_carrier = side as usize == self.carrier;
                for (statistic, matrix) in factors {
                    for (actor, row) in (0..).zip(matrix.chunks_mut(self.columns)) {
                        let (mut value, features) = table.get(actor);
                        if let Some(k) = *statistic {
                            let mut sum = if is_carrier && moves[k] { offsets[k] } else { ZERO };
                            for (&feature, _) in
                                features.iter().zip(statistics).filter(|it| *it.1 == k)
                            {
                                sum = lanes::add(simd, sum, feature);
                            }
                            value = lanes::mul(simd, value, sum);
                        }
                        let out = &mut view_mut(row)[column / LANES];
                        *out = if is_carrier {
                            lanes::mul_add(simd, value, scale, *out)
                        } else {
                            value
                        };
                    }
                }
            }
        });
    }

    /// Adds the products of the `factors` to the background, and empties them.
    fn multiply(&mut self) {
        let [senders, receivers] = &self.factors;
        let with_weights = senders.iter().map(|it| (it, &receivers[0]));
        for (left, right) in with_weights.chain(receivers[1..].iter().map(|it| (&senders[0], it))) {
            let sums = &mut self.tables.pairs[left.0.or(right.0).map_or(0, |k| k + 1)];
            linalg::add_products_of_rows(sums, &left.1, &right.1, self.columns);
        }
        self.factors[self.carrier].iter_mut().for_each(|it| it.1.fill(0.0));
    }

    fn add_cells(&mut self, scale: Lanes, offsets: &[Lanes]) {
        let Sweep { block, tables, raw, cells, isa, .. } = &mut self.sweep;
        let of_statistic = |k| Vec::from_iter(block.statistics.iter().positions(|&it| it == k));
        let (features, width) =
            (Vec::from_iter((0..offsets.len()).map(of_statistic)), 1 + offsets.len());
        let batches =
            block.tape.dyads.chunks(OWNERS).zip(self.tables.cells.chunks_mut(OWNERS * width));
        with_simd!(isa, |simd| {
            for (first, (dyads, sums)) in (0..).step_by(OWNERS).zip(batches) {
                let owners: [u32; OWNERS] = std::array::from_fn(|at| first + at as u32);
                cells.run(&owners[..dyads.len()], dyads, raw);
                let weights = &mut self.weights[..dyads.len() * LANES];
                weights.fill(0.0);
                for (output, &(coefficient, _)) in cells.basis.iter().enumerate() {
                    for (at, log) in view_mut(weights).iter_mut().enumerate() {
                        let value = cells.centred(simd, output, at);
                        *log = lanes::mul_add(simd, [coefficient; LANES], value, *log);
                    }
                }
                isa.exp(weights);
                for (at, &weight, &Dyad { sender, receiver }, sums) in
                    izip!(0.., lanes::view(weights), dyads, sums.chunks_mut(width))
                {
                    let [from, to] = [tables[0].get(sender), tables[1].get(receiver)];
                    let weight = lanes::mul(simd, weight, lanes::mul(simd, from.0, to.0));
                    sums[0] += lanes::dot(simd, weight, scale);
                    let weight = lanes::mul(simd, weight, scale);
                    for (sum, &offset, features) in izip!(&mut sums[1..], offsets, &features) {
                        let mut value = offset;
                        for &feature in features {
                            let own = match feature.checked_sub(from.1.len()) {
                                None => from.1[feature],
                                Some(later) if later < to.1.len() => to.1[later],
                                Some(later) => cells.centred(simd, later - to.1.len(), at),
                            };
                            value = lanes::add(simd, value, own);
                        }
                        *sum += lanes::dot(simd, weight, value);
                    }
                }
            }
        });
    }
}
