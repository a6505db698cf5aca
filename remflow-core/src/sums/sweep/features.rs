//! The features of actors and cells across a strip of time points.

use std::ops::Range;

use pulp::Simd;

use super::lanes::{self, Lanes, ZERO, view, view_mut};
use super::strip::StripValues;
use crate::data::{Dyad, Side};
use crate::design::{BATCH, Input, Machine, Role, RowBlock};
use crate::math::{Buffer, Isa, LANES, WIDTH, packed, prefetch, with_simd};

/// The actors or cells in a batch.
pub(super) const OWNERS: usize = BATCH / LANES;

/// Picks a value of a series for each lane.
pub(super) type Series<'a> = &'a dyn Fn(&[f64]) -> Lanes;

pub(super) struct StripRaw {
    pub actors: StripValues,
    pub cells: StripValues,
}

pub(super) struct Features {
    pub machine: Machine,
    /// For each feature, its coefficient and its anchor in each lane.
    pub basis: Vec<(f64, Lanes)>,
    numbers: Range<usize>,
}

impl Features {
    pub fn new(block: &RowBlock, role: Role, isa: Isa) -> Self {
        Self {
            machine: Machine::new(block.program(role), isa),
            basis: Vec::new(),
            numbers: block.features(role),
        }
    }

    /// Each lane has the anchors of its step, and its value of each series from `series`.
    pub fn open(&mut self, block: &RowBlock, beta: &[f64], steps: [usize; LANES], series: Series) {
        self.machine.load(|input, register| {
            if let Input::Global(own) = input {
                view_mut(register).fill(series(own));
            }
        });
        let of_feature = |feature: usize| {
            (block.coefficient(feature, beta), steps.map(|step| block.anchors(step)[feature]))
        };
        self.basis.clear();
        self.basis.extend(self.numbers.clone().map(of_feature));
    }

    /// z·β for the features z of one actor.
    #[inline(always)]
    pub fn predictor(&self, simd: impl Simd, values: &[Lanes]) -> Lanes {
        let mut predictor = ZERO;
        for (&value, &(coefficient, _)) in values.iter().zip(&self.basis) {
            predictor = lanes::mul_add(simd, [coefficient; LANES], value, predictor);
        }
        predictor
    }

    /// Runs the machine on at most [`OWNERS`] cells or actors, whose dyads are `dyads`.
    #[inline(always)]
    pub fn run(&mut self, owners: &[u32], dyads: &[Dyad], raw: &StripRaw) {
        self.machine.load(
            #[inline(always)]
            |input, register| {
                let slots = view_mut(register).iter_mut().zip(owners.iter().zip(dyads));
                match *input {
                    Input::Global(_) => {}
                    Input::Sender(leaf) => {
                        for (out, (_, dyad)) in slots {
                            raw.actors.load(dyad.sender, leaf, out)
                        }
                    }
                    Input::Receiver(leaf) => {
                        for (out, (_, dyad)) in slots {
                            raw.actors.load(dyad.receiver, leaf, out)
                        }
                    }
                    Input::Cell(leaf) => {
                        for (out, (&cell, _)) in slots {
                            raw.cells.load(cell, leaf, out)
                        }
                    }
                }
            },
        );
        self.machine.run(owners.len() * LANES);
    }
}

/// The senders, or the receivers.
pub(super) struct ActorTable {
    pub features: Features,
    /// For each actor, its weight and then its features z, each less its anchor.
    records: Buffer,
    width: usize,
    /// The largest z·β.
    pub top: Lanes,
    /// [`packed`] sums of (1, z) over all actors.
    pub totals: Buffer,
    /// The largest total weight that [`renew`](Self::renew) has met.
    pub peak: Lanes,
    batch: Buffer,
    isa: Isa,
}

impl ActorTable {
    pub fn new(block: &RowBlock, side: Side, isa: Isa) -> Self {
        let width = 1 + block.features(side.into()).len();
        Self {
            features: Features::new(block, side.into(), isa),
            records: Buffer::zeros(block.actors() * width * LANES),
            width,
            top: ZERO,
            peak: ZERO,
            totals: Buffer::zeros(packed::len(width) * LANES),
            batch: Buffer::zeros(BATCH),
            isa,
        }
    }

    /// Computes the features.
    pub fn fill(&mut self, raw: &StripRaw) {
        // The anchor is one of the actors, and its z·β is 0.
        self.top = ZERO;
        if self.width == 1 {
            return;
        }
        with_simd!(self.isa, |simd| {
            for (index, records) in
                view_mut(&mut self.records).chunks_mut(OWNERS * self.width).enumerate()
            {
                let actors: [u32; OWNERS] = std::array::from_fn(|at| (index * OWNERS + at) as u32);
                let count = records.len() / self.width;
                self.features.run(
                    &actors[..count],
                    &actors.map(|actor| Dyad::new(actor, actor)),
                    raw,
                );
                for (at, record) in records.chunks_exact_mut(self.width).enumerate() {
                    for (output, &(_, anchor)) in self.features.basis.iter().enumerate() {
                        record[output + 1] = lanes::sub(
                            simd,
                            view(self.features.machine.output(output))[at],
                            anchor,
                        );
                    }
                    self.top =
                        lanes::max(simd, self.top, self.features.predictor(simd, &record[1..]));
                }
            }
        });
    }

    /// Sets each actor's weight to exp(z·β − `shift`), and the totals.
    pub fn weigh(&mut self, shift: Lanes) {
        self.totals.fill(0.0);
        with_simd!(self.isa, |simd| {
            for records in view_mut(&mut self.records).chunks_mut(OWNERS * self.width) {
                let weights = &mut self.batch[..records.len() / self.width * LANES];
                for (weight, record) in
                    view_mut(weights).iter_mut().zip(records.chunks_exact(self.width))
                {
                    *weight = lanes::sub(simd, self.features.predictor(simd, &record[1..]), shift);
                }
                self.isa.exp(weights);
                for (&weight, record) in
                    view(weights).iter().zip(records.chunks_exact_mut(self.width))
                {
                    record[0] = weight;
                    lanes::add_outer(simd, view_mut(&mut self.totals), weight, &record[1..]);
                }
            }
        });
    }

    /// Takes an actor out of `change`, and gives it weight 1 and features 0 until it is renewed.
    pub fn lift(&mut self, actor: u32, change: &mut [Lanes]) {
        let record = &mut view_mut(&mut self.records)[actor as usize * self.width..][..self.width];
        with_simd!(self.isa, |simd| {
            lanes::add_outer(simd, change, lanes::sub(simd, ZERO, record[0]), &record[1..]);
        });
        record.fill(ZERO);
        record[0] = [1.0; LANES];
    }

    /// Computes its features and its unshifted weight. It is added to `change`, and that to the totals.
    pub fn renew(&mut self, actor: u32, raw: &StripRaw, change: &mut [Lanes]) {
        let record = &mut view_mut(&mut self.records)[actor as usize * self.width..][..self.width];
        with_simd!(self.isa, |simd| {
            self.features.run(&[actor], &[Dyad::new(actor, actor)], raw);
            for (output, &(_, anchor)) in self.features.basis.iter().enumerate() {
                record[output + 1] =
                    lanes::sub(simd, view(self.features.machine.output(output))[0], anchor);
            }
            record[0] = self.features.predictor(simd, &record[1..]);
            self.isa.exp(&mut record[0]);
            lanes::add_outer(simd, change, record[0], &record[1..]);
            self.peak = lanes::max(simd, self.peak, view(&self.totals)[0]);
            packed::add_scaled(&mut self.totals, 1.0, change.as_flattened());
        });
    }

    /// An actor's weight and features.
    #[inline(always)]
    pub fn get(&self, actor: u32) -> (Lanes, &[Lanes]) {
        let record = &view(&self.records)[actor as usize * self.width..][..self.width];
        (record[0], &record[1..])
    }

    #[inline(always)]
    pub fn prefetch(&self, actor: u32) {
        let length = self.width * LANES;
        for at in (0..length).step_by(WIDTH) {
            prefetch(&self.records, actor as usize * length + at);
        }
    }
}
