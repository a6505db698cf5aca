//! The features of actors and cells across a strip of time points.

use std::sync::Arc;

use pulp::Simd;

use super::lanes::{self, Lanes, ZERO, view, view_mut};
use super::strip::StripValues;
use crate::data::{Dyad, Side};
use crate::design::{BATCH, Input, Machine, Program, RawValues, Role, RowBlock};
use crate::math::{Buffer, Isa, LANES, WIDTH, prefetch, with_simd};

/// The actors or cells in a batch.
pub(super) const OWNERS: usize = BATCH / LANES;

/// For each lane, the step whose series it has, and the step whose anchors.
#[derive(Clone, Copy)]
pub(super) struct LaneSteps {
    pub series: [usize; LANES],
    anchors: [usize; LANES],
}

impl LaneSteps {
    pub fn new(steps: [usize; LANES]) -> Self {
        Self { series: steps, anchors: steps }
    }

    pub fn anchored_at(self, step: usize) -> Self {
        Self { anchors: [step; LANES], ..self }
    }
}

pub(super) struct StripRaw {
    pub actors: StripValues,
    pub cells: StripValues,
}

/// Its values at the first step. It serves programs that read no series.
impl RawValues for StripRaw {
    #[inline(always)]
    fn of_actor(&self, actor: u32, leaf: usize) -> f64 {
        self.actors.at_start.get(actor as usize, leaf)
    }

    #[inline(always)]
    fn of_cell(&self, cell: u32, leaf: usize) -> f64 {
        self.cells.at_start.get(cell as usize, leaf)
    }

    fn of_series(&self, _: &Arc<[f64]>) -> f64 {
        unreachable!("a series has a value for each lane")
    }
}

pub(super) struct Features {
    pub machine: Machine,
    /// For each feature, its coefficient and its anchor in each lane.
    pub basis: Vec<(f64, Lanes)>,
    /// For each feature, what [`RowBlock::per_spread`] gives.
    pub per_spread: Vec<f64>,
    numbers: Vec<usize>,
}

impl Features {
    pub fn new(block: &RowBlock, role: Role, isa: Isa) -> Self {
        Self::of_program(block, block.program(role), block.features(role), isa)
    }

    /// The pair features at some `positions` among them, which `program` computes.
    pub fn of_pairs(
        block: &RowBlock,
        program: &Arc<Program>,
        positions: impl IntoIterator<Item = usize>,
        isa: Isa,
    ) -> Self {
        let first = block.features(Role::Cell).start;
        Self::of_program(block, program, positions.into_iter().map(|it| first + it), isa)
    }

    /// The outputs of `program` are the features with these `numbers`, if they are any.
    pub fn of_program(
        block: &RowBlock,
        program: &Arc<Program>,
        numbers: impl IntoIterator<Item = usize>,
        isa: Isa,
    ) -> Self {
        let numbers = Vec::from_iter(numbers);
        let per_spread = numbers.iter().map(|&feature| block.per_spread(feature)).collect();
        Self { machine: Machine::new(program, isa), basis: Vec::new(), per_spread, numbers }
    }

    pub fn open(&mut self, block: &RowBlock, beta: &[f64], steps: LaneSteps) {
        self.machine.load(|input, register| {
            if let Input::Global(series) = input {
                view_mut(register).fill(steps.series.map(|step| series[step]));
            }
        });
        let anchors = steps.anchors.map(|step| block.anchors(step));
        let of_feature =
            |feature: usize| (block.coefficient(feature, beta), anchors.map(|it| it[feature]));
        self.basis.clear();
        self.basis.extend(self.numbers.iter().copied().map(of_feature));
    }

    /// One feature of one owner of the latest run, less its anchor.
    #[inline(always)]
    pub fn centred(&self, simd: impl Simd, output: usize, at: usize) -> Lanes {
        lanes::sub(simd, view(self.machine.output(output))[at], self.basis[output].1)
    }

    /// All of them.
    #[inline(always)]
    pub fn read(&self, simd: impl Simd, at: usize, row: &mut [Lanes]) {
        for (output, feature) in row.iter_mut().enumerate() {
            *feature = self.centred(simd, output, at);
        }
    }

    /// Writes exp(z·β) for the first owners of the latest run. `row` has room for the features z.
    #[inline(always)]
    pub fn weigh(&self, simd: impl Simd, isa: Isa, row: &mut [Lanes], weights: &mut [f64]) {
        for (at, weight) in view_mut(weights).iter_mut().enumerate() {
            self.read(simd, at, row);
            *weight = self.predictor(simd, row);
        }
        isa.exp(weights);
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

    /// The sum of the features of one actor, each over its spread.
    #[inline(always)]
    pub fn size(&self, simd: impl Simd, values: &[Lanes]) -> Lanes {
        let mut size = ZERO;
        for (&value, &scale) in values.iter().zip(&self.per_spread) {
            size = lanes::mul_add(simd, [scale; LANES], value, size);
        }
        size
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

    /// Runs a machine that reads one leaf of the actors on some `values` of senders and of receivers.
    #[inline(always)]
    pub fn run_on_values(&mut self, values: [&[Lanes]; 2]) {
        let count = values[0].len();
        self.machine.load(|input, register| match input {
            Input::Sender(_) => view_mut(register)[..count].copy_from_slice(values[0]),
            Input::Receiver(_) => view_mut(register)[..count].copy_from_slice(values[1]),
            Input::Global(_) | Input::Cell(_) => {}
        });
        self.machine.run(count * LANES);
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

    /// Sets each actor's weight to exp(z·β − `shift`).
    pub fn weigh(&mut self, shift: Lanes) {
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
                }
            }
        });
    }

    /// Computes the features and the unshifted weights of some actors. Returns the largest weight.
    pub fn renew(&mut self, actors: &[u32], raw: &StripRaw) -> f64 {
        let (records, mut largest) = (view_mut(&mut self.records), ZERO);
        with_simd!(self.isa, |simd| {
            for actors in actors.chunks(OWNERS) {
                let mut dyads = [Dyad::new(0, 0); OWNERS];
                dyads.iter_mut().zip(actors).for_each(|(dyad, &it)| *dyad = Dyad::new(it, it));
                self.features.run(actors, &dyads, raw);
                let weights = &mut self.batch[..actors.len() * LANES];
                for (at, (weight, &actor)) in view_mut(weights).iter_mut().zip(actors).enumerate() {
                    let own = &mut records[actor as usize * self.width..][1..self.width];
                    self.features.read(simd, at, own);
                    *weight = self.features.predictor(simd, own);
                }
                self.isa.exp(weights);
                for (&weight, &actor) in view(weights).iter().zip(actors) {
                    records[actor as usize * self.width] = weight;
                    largest = lanes::max(simd, largest, weight);
                }
            }
        });
        lanes::largest(largest)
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
