//! Running sums at one set of nodes, for a stretch of steps over which the clock moves little.
//!
//! They change as those of the incremental evaluator do: a changed cell swaps its term, and a
//! changed actor visits its cells once. Where actors have few cells, that is quicker than the tree.

use std::ops::Range;

use super::rows::{SettledRow, SettledRows};
use super::{is_sound, partner_sums};
use crate::data::{Dyad, Side};
use crate::design::{DirtySet, RowBlock, SmoothRun};
use crate::math::{Buffer, Isa, LANES, Order, packed, with_simd};
use crate::sums::background::{LARGEST_FACTOR, add_pairs, factors};
use crate::sums::nodes::Nodes;
use crate::sums::sweep::Sweep;
use crate::sums::sweep::features::LaneSteps;
use crate::sums::sweep::lanes::{self, Lanes, ZERO, view, view_mut};

pub(super) struct RunningSums {
    /// The steps that the nodes are for. The first is the one that the sums are of.
    pub steps: Range<usize>,
    /// How many there were at the start.
    pub length: usize,
    nodes: Nodes,
    /// Some steps, and for each the weight of each node.
    strip: Range<usize>,
    weights: [Lanes; LANES],
    /// The sums of (1, all features) over all rows, and the largest weight in them so far.
    total: Buffer,
    peak: Lanes,
    largest_factor: f64,
    /// With a background, the sums of (1, their features) over all senders and all receivers.
    of_actors: [Buffer; 2],
    factors: [Vec<(u32, u32)>; 2],
    changed: [DirtySet; 3],
    listed: Vec<SettledRow>,
    rows: SettledRows,
    scratch: [Buffer; 2],
    order: Order,
    isa: Isa,
}

impl RunningSums {
    pub fn new(block: &RowBlock, order: Order, isa: Isa) -> Self {
        let (nodes, total, of_actors, listed, scratch) = Default::default();
        let of_side =
            |side: Side| factors(block.features(side.into()), block.statistics.len(), order);
        Self {
            steps: 0..0,
            length: 0,
            nodes,
            strip: 0..0,
            weights: [ZERO; LANES],
            total,
            peak: ZERO,
            largest_factor: 0.0,
            of_actors,
            factors: Side::BOTH.map(of_side),
            changed: [block.actors(), block.actors(), block.tape.dyads.len()].map(DirtySet::new),
            listed,
            rows: SettledRows::new(block, isa),
            scratch,
            order,
            isa,
        }
    }

    /// Sums all rows of the first of `steps`, around the anchors of the run's first step.
    pub fn start(&mut self, sweep: &mut Sweep, beta: &[f64], run: &SmoothRun, steps: Range<usize>) {
        self.length = steps.len();
        self.nodes.choose(run, steps.clone());
        sweep.open_lanes(
            beta,
            steps.start..steps.start + 1,
            LaneSteps::new(self.nodes.steps).anchored_at(run.steps.start),
        );
        (self.steps, self.strip, self.peak, self.largest_factor) = (steps, 0..0, ZERO, 0.0);
        let block = sweep.block.clone();
        for (side, table) in sweep.tables.iter_mut().enumerate() {
            let actors = (0..).zip(&block.in_rows[side]).filter(|it| *it.1).map(|it| it.0);
            let actors = Vec::from_iter(actors);
            self.largest_factor = self.largest_factor.max(table.renew(&actors, &sweep.raw));
            let sums = lanes::zeros(
                &mut self.of_actors[side],
                self.order.sums(table.features.basis.len()),
            );
            with_simd!(self.isa, |simd| {
                for &actor in actors.iter().filter(|_| block.has_background) {
                    let (weight, features) = table.get(actor);
                    lanes::add_outer(simd, self.order, sums, weight, features);
                }
            });
        }
        let total = lanes::zeros(&mut self.total, self.order.sums(block.statistics.len()));
        let in_background = &mut total[..self.order.sums(block.background_features())];
        add_pairs(in_background, self.of_actors.each_ref().map(|it| view(it)), &self.factors[0]);
        list_cells(&mut self.listed, sweep, 0..block.tape.dyads.len() as u32);
        self.add_listed(sweep, false, 1.0);
        let diagonal = |actor| SettledRow { place: 0, dyad: Dyad::new(actor, actor), cell: 0 };
        self.listed =
            (0..block.actors() as u32).filter(|_| block.has_background).map(diagonal).collect();
        self.add_listed(sweep, true, 1.0);
    }

    /// Moves on to a later step.
    pub fn advance(&mut self, sweep: &mut Sweep, step: usize) {
        let (block, mut changed) = (sweep.block.clone(), std::mem::take(&mut self.changed));
        for step in std::mem::replace(&mut self.steps.start, step) + 1..=step {
            block.mark_changes(step, &mut changed, |side, actor, marks| {
                block.tape.cells_of(side, actor).for_each(|it| marks.insert(it));
            });
        }
        list_cells(&mut self.listed, sweep, changed[2].owners().iter().copied());
        self.add_listed(sweep, false, -1.0);
        sweep.raw.actors.open(&block.tape.actors, step..step + 1);
        sweep.raw.cells.open(&block.tape.cells, step..step + 1);
        list_cells(&mut self.listed, sweep, changed[2].owners().iter().copied());
        self.add_listed(sweep, false, 1.0);
        for (side, actors) in Side::BOTH.into_iter().zip(&changed) {
            let in_rows =
                actors.owners().iter().filter(|&&it| block.in_rows[side as usize][it as usize]);
            in_rows.for_each(|&actor| self.renew(sweep, &block, side, actor));
        }
        changed.iter_mut().for_each(DirtySet::clear);
        self.changed = changed;
    }

    /// Gives the sums of the present step, unless they are not accurate.
    pub fn read(&mut self, block: &RowBlock, run: &SmoothRun, out: &mut Vec<f64>) -> bool {
        let step = self.steps.start;
        if !self.strip.contains(&step) {
            self.strip = step..self.steps.end.min(step + LANES);
            self.weights = self.nodes.weights_of_steps(run, self.strip.clone());
        }
        let total = &view(&self.total)[..self.order.sums(block.statistics.len())];
        let weights = self.weights[step - self.strip.start];
        out.clear();
        let is_smooth = with_simd!(self.isa, |simd| {
            let gross = lanes::mul(simd, view(&self.of_actors[0])[0], view(&self.of_actors[1])[0]);
            self.peak = lanes::max(simd, self.peak, lanes::max(simd, gross, total[0]));
            for &sums in total {
                out.push(lanes::dot(simd, sums, weights));
            }
            // One function stands for all moments.
            let (mut moments, has_squares) = (ZERO, self.order == Order::Information);
            for (feature, at) in (0..block.statistics.len()).zip(1..) {
                let scale = block.per_spread(feature);
                let (scale, column) = if has_squares { (scale * scale, at) } else { (scale, 0) };
                let own = total[self.order.at(at, column)];
                moments = lanes::mul_add(simd, [scale; LANES], own, moments);
            }
            let (weight, size) = match has_squares {
                true => (lanes::add(simd, total[0], moments), ZERO),
                false => (total[0], std::array::from_fn(|lane| moments[lane] / total[0][lane])),
            };
            self.nodes.interpolate(simd, total[0], ZERO)
                && self.nodes.interpolate(simd, weight, size)
        });
        is_smooth
            && self.largest_factor < LARGEST_FACTOR
            && total[0].iter().zip(&self.peak).all(|(&total, &peak)| is_sound(total, peak))
    }

    /// Gives an actor its new features on a side.
    fn renew(&mut self, sweep: &mut Sweep, block: &RowBlock, side: Side, actor: u32) {
        let (at, width) = (side as usize, partner_sums(block, side, self.order));
        let [mut partners, mut change] = std::mem::take(&mut self.scratch);
        let (of_partners, others) =
            (lanes::zeros(&mut partners, width), view(&self.of_actors[1 - at]));
        let count = self.order.sums(block.features(side.other().into()).len());
        of_partners[..count].copy_from_slice(&others[..count]);
        let cells = block.tape.cells_of(side, actor);
        list_cells(&mut self.listed, sweep, cells);
        let largest =
            self.rows.add(sweep, &self.listed, Some(side), (of_partners, width), false, None);
        if block.has_background {
            let (weight, features) = sweep.tables[1 - at].get(actor);
            with_simd!(self.isa, |simd| {
                lanes::add_outer(
                    simd,
                    self.order,
                    of_partners,
                    lanes::sub(simd, ZERO, weight),
                    features,
                );
            });
        }

        let table = &mut sweep.tables[at];
        let of_actor = lanes::zeros(&mut change, self.order.sums(table.features.basis.len()));
        with_simd!(self.isa, |simd| {
            let (weight, features) = table.get(actor);
            lanes::add_outer(simd, self.order, of_actor, lanes::sub(simd, ZERO, weight), features);
            self.largest_factor =
                self.largest_factor.max(largest).max(table.renew(&[actor], &sweep.raw));
            let (weight, features) = table.get(actor);
            lanes::add_outer(simd, self.order, of_actor, weight, features);
            add_pairs(view_mut(&mut self.total), [of_actor, of_partners], &self.factors[at]);
            if block.has_background {
                packed::add_scaled(&mut self.of_actors[at], 1.0, of_actor.as_flattened());
            }
        });
        self.scratch = [partners, change];
    }

    /// Counts the listed rows in or out.
    fn add_listed(&mut self, sweep: &mut Sweep, is_diagonal: bool, sign: f64) {
        if self.listed.is_empty() {
            return;
        }
        let count = self.order.sums(sweep.block.statistics.len());
        let sums = lanes::zeros(&mut self.scratch[0], count);
        let largest = self.rows.add(sweep, &self.listed, None, (sums, count), is_diagonal, None);
        self.largest_factor = self.largest_factor.max(largest);
        self.isa.run(
            #[inline(always)]
            || packed::add_scaled(&mut self.total, sign, sums.as_flattened()),
        );
    }
}

/// Lists those of `cells` that are not background.
fn list_cells(
    listed: &mut Vec<SettledRow>,
    sweep: &Sweep,
    cells: impl ExactSizeIterator<Item = u32>,
) {
    let (block, values, mut count) = (&*sweep.block, &sweep.raw.cells.at_start, 0);
    listed.resize(cells.len(), SettledRow { place: 0, dyad: Dyad::new(0, 0), cell: 0 });
    // Without a branch, since no pattern tells which are live.
    for cell in cells {
        listed[count].cell = cell;
        count += usize::from(!block.has_background | values.is_live(cell as usize));
    }
    listed.truncate(count);
    listed.iter_mut().for_each(|row| row.dyad = block.tape.dyads[row.cell as usize]);
}
