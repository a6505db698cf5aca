//! The sweep's fast path where all values drift with one factor, as under decay.
//!
//! Each lane holds the sums at one fixed value of that factor. Those change only with the events,
//! so a step visits just the cells that it touches, and reads its own sums off the polynomial
//! through the lanes. A step at which that polynomial is not accurate is swept.

use std::ops::Range;

use super::features::OWNERS;
use super::lanes::{self, Lanes, ZERO, view, view_mut};
use super::{SAFE_EXPONENT, Sweep, chebyshev};
use crate::design::{Layer, Marks, Stretch};
use crate::evaluate::Moments;
use crate::evaluate::incremental::MOST_CANCELLATION;
use crate::evaluate::products::factors;
use crate::history::{Dyad, Side};
use crate::packed;
use crate::simd::{Buffer, LANES, with_simd};

/// The most that the highest terms of the polynomial may be, relative to a sum.
const TOLERANCE: f64 = 1e-11;

/// A shorter run costs more to start than to sweep.
const SHORTEST_RUN: usize = 2 * LANES;

pub(super) struct Interpolation {
    stretches: Vec<Stretch>,
    /// The steps that the nodes are for, the next of them first.
    run: Range<usize>,
    extremes: [usize; 2],
    /// The longest run, which halves when a polynomial falls short.
    longest: usize,
    /// Steps before this one are swept.
    resumes_at: usize,
    anchors: Vec<f64>,
    /// As in [`RowSums`](super::RowSums).
    sums: Buffer,
    excess: Buffer,
    /// The largest weight that went into the total since the run began.
    peak: Lanes,
    /// For each side and actor, its cells that have been live in this run.
    lists: [Vec<Vec<u32>>; 2],
    listed: Marks,
    changed: [Marks; 3],
    factors: Vec<(u32, u32)>,
    totals: Buffer,
    scratch: (Vec<u32>, Vec<Dyad>),
    /// The steps that it has served.
    pub served: usize,
}

impl Interpolation {
    pub fn new(layer: &Layer, stretches: Vec<Stretch>, [sums, excess]: [&Buffer; 2]) -> Self {
        let (actors, cells) = (layer.actors(), layer.tape.dyads.len());
        Self {
            stretches,
            run: 0..0,
            extremes: [0; 2],
            longest: usize::MAX,
            resumes_at: 0,
            anchors: Vec::new(),
            sums: sums.clone(),
            excess: excess.clone(),
            peak: ZERO,
            lists: [(); 2].map(|()| vec![Vec::new(); actors]),
            listed: Marks::new(cells),
            changed: [actors, actors, cells].map(Marks::new),
            factors: factors(layer, Side::Sender),
            totals: sums.clone(),
            scratch: Default::default(),
            served: 0,
        }
    }

    pub fn forget(&mut self) {
        (self.run, self.longest, self.resumes_at) = (0..0, usize::MAX, 0);
    }

    /// Gives the moments of the first of `steps`, or returns false and leaves them to `sweep`.
    pub fn moments(
        &mut self,
        sweep: &mut Sweep,
        beta: &[f64],
        steps: Range<usize>,
        out: &mut Moments,
    ) -> bool {
        let step = steps.start;
        let own = self.stretches.partition_point(|stretch| stretch.steps.end <= step);
        let Some(stretch) = self.stretches.get(own).filter(|it| it.steps.start <= step).cloned()
        else {
            return false;
        };
        let mut is_sound = self.run.start == step && !self.run.is_empty() && {
            self.advance(sweep, step);
            self.total(sweep) && self.is_smooth()
        };
        // A run that ends early is followed by a shorter one, so failures cannot cost much.
        if !is_sound && self.run.start == step && !self.run.is_empty() {
            self.longest = self.run.len().min(self.longest) / 2;
        }
        while !is_sound {
            self.run =
                step..stretch.steps.end.min(steps.end).min(step.saturating_add(self.longest));
            if step < self.resumes_at || self.run.len() < SHORTEST_RUN {
                (self.run, self.longest) = (0..0, usize::MAX);
                self.resumes_at = stretch.steps.end;
                return false;
            }
            self.start(sweep, beta, &stretch);
            let keeps_digits = self.total(sweep);
            is_sound = keeps_digits && self.is_smooth();
            if !is_sound {
                self.longest = if keeps_digits { self.run.len() / 2 } else { 0 };
            }
        }
        self.run.start = step + 1;
        if self.run.start == stretch.steps.end {
            self.longest = usize::MAX;
        }
        let weights = chebyshev::weights(stretch.position(step, self.extremes));
        sweep.one_lane.clear();
        sweep.one_lane.extend(view(&self.totals).iter().map(|sums| packed::dot(sums, &weights)));
        out.set_around(&sweep.one_lane, &sweep.layer, step, &self.anchors, beta);
        self.served += 1;
        true
    }

    fn start(&mut self, sweep: &mut Sweep, beta: &[f64], stretch: &Stretch) {
        let (step, layer) = (self.run.start, sweep.layer.clone());
        self.extremes = stretch.extremes(self.run.clone());
        let at_nodes =
            |series: &[f64]| chebyshev::nodes().map(|it| Stretch::value(series, it, self.extremes));
        sweep.open(beta, step..step + 1, &at_nodes);
        sweep.block = 0..0;
        layer.anchors(step).clone_into(&mut self.anchors);
        for lists in &mut self.lists {
            lists.iter_mut().for_each(Vec::clear);
        }
        self.listed.clear();
        self.sums.fill(0.0);
        self.excess.fill(0.0);
        self.peak = ZERO;
        for (side, table) in sweep.tables.iter_mut().enumerate() {
            table.weigh(ZERO);
            table.peak = ZERO;
            (0..layer.actors() as u32).for_each(|actor| self.changed[side].insert(actor));
        }
        sweep.live.cells.iter().for_each(|&cell| self.changed[2].insert(cell));
        self.add_changed(sweep, 1.0);
        self.close_step(&layer);
    }

    fn advance(&mut self, sweep: &mut Sweep, step: usize) {
        sweep.layer.mark_changes(step, true, &mut self.changed, |side, actor, marks| {
            self.lists[side as usize][actor as usize].iter().for_each(|&cell| marks.insert(cell));
        });
        self.add_changed(sweep, -1.0);
        sweep.raw.actors.open(&sweep.layer.tape.actors, step..step + 1);
        sweep.raw.cells.open(&sweep.layer.tape.cells, step..step + 1);
        for (table, changed) in sweep.tables.iter_mut().zip(&self.changed) {
            table.renew(changed.owners(), &sweep.raw);
        }
        self.add_changed(sweep, 1.0);
        self.close_step(&sweep.layer);
    }

    /// Adds the terms of the marked cells and of the marked actors' diagonal, or takes them out.
    fn add_changed(&mut self, sweep: &mut Sweep, sign: f64) {
        let (layer, (cells, dyads)) = (sweep.layer.clone(), &mut self.scratch);
        let is_cell =
            |&&cell: &&u32| !layer.has_background || sweep.raw.cells.is_live(cell as usize);
        cells.clear();
        cells.extend(self.changed[2].owners().iter().filter(is_cell));
        dyads.clear();
        dyads.extend(cells.iter().map(|&cell| layer.tape.dyads[cell as usize]));
        let Sweep { rows, cells: features, tables, raw, isa, .. } = sweep;
        rows.clear(ZERO);
        rows.add_all(cells, dyads, features, tables, raw);
        let [senders, receivers, _] = &self.changed;
        let others = receivers.owners().iter().filter(|&&actor| !senders.has(actor));
        let actors = senders.owners().iter().chain(others).filter(|_| layer.has_background);
        dyads.clear();
        dyads.extend(actors.map(|&actor| Dyad::new(actor, actor)));
        with_simd!(*isa, |simd| {
            for batch in dyads.chunks(OWNERS) {
                rows.exclude(simd, batch, tables);
            }
            packed::add_scaled(&mut self.sums, sign, &rows.sums);
            packed::add_scaled(&mut self.excess, sign, &rows.excess);
            let largest = lanes::max(simd, view(&self.sums)[0], view(&self.excess)[0]);
            self.peak = lanes::max(simd, self.peak, largest);
        });
    }

    fn close_step(&mut self, layer: &Layer) {
        for &cell in self.changed[2].owners() {
            if !self.listed.has(cell) {
                self.listed.insert(cell);
                for (side, lists) in Side::BOTH.into_iter().zip(&mut self.lists) {
                    lists[side.actor(layer.tape.dyads[cell as usize]) as usize].push(cell);
                }
            }
        }
        self.changed.iter_mut().for_each(Marks::clear);
    }

    /// Combines the sums at each node. Returns whether they have kept their digits.
    fn total(&mut self, sweep: &Sweep) -> bool {
        let ([senders, receivers], mut peak) = (&sweep.tables, self.peak);
        let (of_senders, of_receivers) = (view(&senders.totals), view(&receivers.totals));
        self.totals.copy_from_slice(&self.sums);
        if sweep.layer.has_background {
            with_simd!(sweep.isa, |simd| {
                let sums = view_mut(&mut self.totals).iter_mut().zip(view(&self.excess));
                for ((sum, &excess), &(own, other)) in sums.zip(&self.factors) {
                    let all =
                        lanes::mul(simd, of_senders[own as usize], of_receivers[other as usize]);
                    *sum = lanes::add(simd, *sum, lanes::sub(simd, all, excess));
                }
                let peaks = [(senders, of_receivers[0]), (receivers, of_senders[0])];
                for (table, other) in peaks {
                    let own = lanes::max(simd, table.peak, view(&table.totals)[0]);
                    peak = lanes::max(simd, peak, lanes::mul(simd, own, other));
                }
            });
        }
        let bound = SAFE_EXPONENT.exp();
        let is_sound = |(total, peak): (&f64, f64)| {
            (bound.recip()..bound).contains(total) && peak <= MOST_CANCELLATION * total
        };
        view(&self.totals)[0].iter().zip(peak).all(is_sound)
    }

    /// Checks the total weight and each sum of squares, at the node where they are least.
    fn is_smooth(&self) -> bool {
        let totals = view(&self.totals);
        let least =
            |values: &Lanes| values.iter().fold(f64::INFINITY, |least, it| least.min(it.abs()));
        let weight = least(&totals[0]);
        let mut diagonal = (0..).map_while(|row| totals.get(packed::at(row, row)));
        diagonal.all(|sums| chebyshev::tail(sums) <= TOLERANCE * weight.max(least(sums)))
    }
}
