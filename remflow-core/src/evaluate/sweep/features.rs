//! The features of actors and cells across a block of time points.

use std::ops::Range;

use super::block::BlockValues;
use super::lanes::{self, Lanes, ZERO, view, view_mut};
use crate::design::{BATCH, Input, Layer, Machine, Role};
use crate::history::{Dyad, Side};
use crate::simd::{Buffer, Isa, LANES};

/// The actors or cells in a batch.
pub(super) const OWNERS: usize = BATCH / LANES;

pub(super) struct Raw {
    pub actors: BlockValues,
    pub cells: BlockValues,
}

pub(super) struct Features {
    pub machine: Machine,
    /// For each feature, its coefficient and its anchor in each lane.
    pub basis: Vec<(f64, Lanes)>,
    numbers: Range<usize>,
}

impl Features {
    pub fn new(layer: &Layer, role: Role, isa: Isa) -> Self {
        Self {
            machine: Machine::new(layer.program(role), isa),
            basis: Vec::new(),
            numbers: layer.features(role),
        }
    }

    /// Lanes past the end of a short block repeat its last time point.
    pub fn open(&mut self, layer: &Layer, beta: &[f64], block: Range<usize>) {
        let steps: [usize; LANES] =
            std::array::from_fn(|lane| (block.start + lane).min(block.end - 1));
        self.machine.load(|input, register| {
            if let Input::Global(series) = input {
                view_mut(register).fill(steps.map(|step| series[step]));
            }
        });
        let of_feature = |feature: usize| {
            (beta[layer.statistics[feature]], steps.map(|step| layer.anchors(step)[feature]))
        };
        self.basis.clear();
        self.basis.extend(self.numbers.clone().map(of_feature));
    }

    /// Runs the machine on at most [`OWNERS`] cells or actors, whose dyads are `dyads`.
    #[inline(always)]
    pub fn run(&mut self, owners: &[u32], dyads: &[Dyad], raw: &Raw) {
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
    /// For each actor, z·β and then the features z, each less its anchor.
    records: Buffer,
    width: usize,
    /// The largest z·β.
    pub top: Lanes,
    /// For each actor, exp(z·β) in the unit that [`weigh`](Self::weigh) was given.
    weights: Buffer,
    isa: Isa,
}

impl ActorTable {
    pub fn new(layer: &Layer, side: Side, isa: Isa) -> Self {
        let width = 1 + layer.features(side.into()).len();
        let weighed = if layer.has_background { layer.actors() } else { 0 };
        let (records, weights) =
            (Buffer::zeros(layer.actors() * width * LANES), Buffer::zeros(weighed * LANES));
        Self {
            features: Features::new(layer, side.into(), isa),
            records,
            width,
            top: ZERO,
            weights,
            isa,
        }
    }

    pub fn fill(&mut self, raw: &Raw) {
        // The anchor is one of the actors, and its z·β is 0.
        self.top = ZERO;
        if self.width == 1 {
            return;
        }
        self.isa.run(
            #[inline(always)]
            || {
                for (index, records) in
                    view_mut(&mut self.records).chunks_mut(OWNERS * self.width).enumerate()
                {
                    let actors: [u32; OWNERS] =
                        std::array::from_fn(|at| (index * OWNERS + at) as u32);
                    let count = records.len() / self.width;
                    self.features.run(
                        &actors[..count],
                        &actors.map(|actor| Dyad::new(actor, actor)),
                        raw,
                    );
                    for (at, record) in records.chunks_exact_mut(self.width).enumerate() {
                        let mut predictor = ZERO;
                        for (output, &(coefficient, anchor)) in
                            self.features.basis.iter().enumerate()
                        {
                            let feature =
                                lanes::sub(view(self.features.machine.output(output))[at], anchor);
                            record[output + 1] = feature;
                            predictor =
                                lanes::add(predictor, lanes::mul([coefficient; LANES], feature));
                        }
                        record[0] = predictor;
                        self.top = lanes::max(self.top, predictor);
                    }
                }
            },
        );
    }

    /// Sets each actor's weight to exp(z·β − `shift`).
    #[inline(always)]
    pub fn weigh(&mut self, shift: Lanes) {
        for (weights, records) in
            self.weights.chunks_mut(BATCH).zip(view(&self.records).chunks(OWNERS * self.width))
        {
            for (weight, record) in
                view_mut(weights).iter_mut().zip(records.chunks_exact(self.width))
            {
                *weight = lanes::sub(record[0], shift);
            }
            self.isa.exp(weights);
        }
    }

    #[inline(always)]
    pub fn weight(&self, actor: u32) -> Lanes {
        view(&self.weights)[actor as usize]
    }

    #[inline(always)]
    pub fn predictor(&self, actor: u32) -> Lanes {
        view(&self.records)[actor as usize * self.width]
    }

    #[inline(always)]
    pub fn values(&self, actor: u32) -> &[Lanes] {
        &view(&self.records)[actor as usize * self.width..][1..self.width]
    }
}
