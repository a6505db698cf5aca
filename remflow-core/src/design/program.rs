//! Expressions as straight-line code that runs on a batch of rows at a time.

use crate::data::Side;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::expr::{Binary, Expr, Node, Unary};
use super::sets::SetValue;
use super::track::{CellTrack, Track};
use crate::math::{Buffer, Isa, LANES, padded};

/// The values in a batch: enough to hide the cost of dispatch, few enough to stay in cache.
pub(crate) const BATCH: usize = 256;

/// The tracks that some expressions read. A *leaf* is a position in one of the lists.
#[derive(Debug, Default, Clone)]
pub(crate) struct Leaves {
    pub actors: Vec<Arc<Track>>,
    pub cells: Vec<Arc<CellTrack>>,
    /// A program for sets reads nothing else, and takes these in the place of cells.
    pub sets: Vec<Arc<SetValue>>,
    /// Tracks of actors that are read from the leaf of an equal one.
    copies: Vec<(Arc<Track>, usize)>,
}

impl Leaves {
    /// The leaf of a track of actors, which is added if it is new.
    pub fn of_actors(&mut self, track: &Arc<Track>) -> usize {
        self.find_of_actors(track).unwrap_or_else(|| leaf_of(&mut self.actors, track))
    }

    pub fn find_of_actors(&self, track: &Arc<Track>) -> Option<usize> {
        let mut all = self.actors.iter().zip(0..).chain(self.copies.iter().map(|it| (&it.0, it.1)));
        all.find(|it| Arc::ptr_eq(it.0, track)).map(|it| it.1)
    }

    /// Gives equal tracks of actors one leaf, such as the degrees of `degreeMin` and `degreeMax`.
    pub fn share_equal_tracks(&mut self) {
        for track in std::mem::take(&mut self.actors) {
            match self.actors.iter().position(|known| *known == track) {
                Some(leaf) => self.copies.push((track, leaf)),
                None => self.actors.push(track),
            }
        }
    }
}

fn leaf_of<T>(tracks: &mut Vec<Arc<T>>, track: &Arc<T>) -> usize {
    tracks.iter().position(|known| Arc::ptr_eq(known, track)).unwrap_or_else(|| {
        tracks.push(track.clone());
        tracks.len() - 1
    })
}

/// A value that the caller of a program supplies.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub enum Input {
    Global(Arc<[f64]>),
    Sender(usize),
    Receiver(usize),
    Cell(usize),
}

/// Instruction k writes register k and reads only earlier ones.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub enum Instruction {
    Constant(f64),
    Input,
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
}

impl Instruction {
    /// About how many nanoseconds it takes for one row.
    pub fn cost(&self) -> f64 {
        match self {
            Self::Constant(_) => 0.0,
            Self::Unary(Unary::Log1p | Unary::Sqrt, _) => 0.7,
            Self::Binary(Binary::Div | Binary::Recency, ..) => 0.4,
            Self::Unary(Unary::Exp | Unary::Log, _) => 5.0,
            Self::Binary(Binary::Power, ..) => 15.0,
            _ => 0.1,
        }
    }
}

#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Program {
    instructions: Vec<Instruction>,
    inputs: Vec<(Input, usize)>,
    outputs: Vec<usize>,
}

impl Program {
    /// Computes `outputs`, and adds the tracks that they read to `leaves`.
    pub(crate) fn new<'a>(
        outputs: impl IntoIterator<Item = &'a Expr>,
        leaves: &mut Leaves,
    ) -> Arc<Self> {
        let (mut program, mut registers) = (Self::default(), FxHashMap::default());
        for expr in outputs {
            let register = program.compile(expr, leaves, &mut registers);
            program.outputs.push(register);
        }
        Arc::new(program)
    }

    fn compile(
        &mut self,
        expr: &Expr,
        leaves: &mut Leaves,
        registers: &mut FxHashMap<usize, usize>,
    ) -> usize {
        if let Some(&register) = registers.get(&expr.identity()) {
            return register;
        }
        let instruction = match expr.node() {
            Node::Constant(value) => Instruction::Constant(*value),
            Node::Global(values) => self.input(Input::Global(values.clone())),
            Node::Sender(track) => self.input(Input::Sender(leaves.of_actors(track))),
            Node::Receiver(track) => self.input(Input::Receiver(leaves.of_actors(track))),
            Node::Cell(track) => self.input(Input::Cell(leaf_of(&mut leaves.cells, track))),
            Node::Set(value) => self.input(Input::Cell(leaf_of(&mut leaves.sets, value))),
            Node::Unary(operation, a) => {
                Instruction::Unary(*operation, self.compile(a, leaves, registers))
            }
            // A product is many times quicker than a power.
            Node::Binary(Binary::Power, a, b) if b.is(2.0) => {
                let base = self.compile(a, leaves, registers);
                Instruction::Binary(Binary::Mul, base, base)
            }
            Node::Binary(operation, a, b) => {
                let [a, b] = [a, b].map(|operand| self.compile(operand, leaves, registers));
                Instruction::Binary(*operation, a, b)
            }
        };
        registers.insert(expr.identity(), self.instructions.len());
        self.instructions.push(instruction);
        self.instructions.len() - 1
    }

    fn input(&mut self, input: Input) -> Instruction {
        self.inputs.push((input, self.instructions.len()));
        Instruction::Input
    }

    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    /// The register of each output.
    pub fn outputs(&self) -> &[usize] {
        &self.outputs
    }

    /// In the order of their instructions.
    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().map(|(input, _)| input)
    }

    /// The leaves that it reads of the actor on one side.
    pub(crate) fn leaves_of(&self, side: Side) -> impl Iterator<Item = usize> {
        self.inputs().filter_map(move |input| match (input, side) {
            (&Input::Sender(leaf), Side::Sender) | (&Input::Receiver(leaf), Side::Receiver) => {
                Some(leaf)
            }
            _ => None,
        })
    }

    /// The leaves that it reads of a cell.
    pub(crate) fn cell_leaves(&self) -> impl Iterator<Item = usize> {
        self.inputs()
            .filter_map(|input| if let Input::Cell(leaf) = *input { Some(leaf) } else { None })
    }

    /// Whether it reads a series over time.
    pub(crate) fn reads_series(&self) -> bool {
        self.inputs().any(|input| matches!(input, Input::Global(_)))
    }

    pub(crate) fn reads(&self, series: &Arc<[f64]>) -> bool {
        self.inputs().any(|input| matches!(input, Input::Global(own) if Arc::ptr_eq(own, series)))
    }

    /// The number of outputs.
    pub(crate) fn len(&self) -> usize {
        self.outputs.len()
    }

    /// About how many nanoseconds one row takes.
    pub fn cost(&self) -> f64 {
        self.instructions.iter().map(Instruction::cost).sum()
    }
}

/// The registers with which one thread runs a program.
#[derive(Debug)]
pub(crate) struct Machine {
    program: Arc<Program>,
    registers: Buffer,
    isa: Isa,
}

impl Machine {
    pub fn new(program: &Arc<Program>, isa: Isa) -> Self {
        let mut registers = Buffer::zeros(program.instructions.len() * BATCH);
        for (instruction, register) in program.instructions.iter().zip(registers.chunks_mut(BATCH))
        {
            if let Instruction::Constant(value) = instruction {
                register.fill(*value);
            }
        }
        Self { program: program.clone(), registers, isa }
    }

    /// Lets `load` fill the register of each input. An input keeps its values until it is changed.
    #[inline(always)]
    pub fn load(&mut self, mut load: impl FnMut(&Input, &mut [f64])) {
        for (input, register) in &self.program.inputs {
            load(input, &mut self.registers[register * BATCH..][..BATCH]);
        }
    }

    /// The same with wide stores, which `run` can read back at once.
    #[inline(always)]
    pub fn load_with_simd(&mut self, load: impl FnMut(&Input, &mut [f64])) {
        self.isa.run(
            #[inline(always)]
            || self.load(load),
        );
    }

    /// Computes the first `length` values of every output. Those after them are arbitrary.
    pub fn run(&mut self, length: usize) {
        let (isa, length) = (self.isa, padded(length));
        isa.run(
            #[inline(always)]
            || {
                for (register, instruction) in self.program.instructions.iter().enumerate() {
                    let (earlier, out) = self.registers.split_at_mut(register * BATCH);
                    let (read, out) = (
                        |register: usize| &earlier[register * BATCH..][..length],
                        &mut out[..length],
                    );
                    match *instruction {
                        Instruction::Constant(_) | Instruction::Input => {}
                        Instruction::Unary(operation, a) => unary(isa, operation, read(a), out),
                        Instruction::Binary(operation, a, b) => {
                            binary(operation, read(a), read(b), out)
                        }
                    }
                }
            },
        );
    }

    pub fn outputs(&self) -> usize {
        self.program.len()
    }

    #[inline(always)]
    pub fn output(&self, index: usize) -> &[f64] {
        &self.registers[self.program.outputs[index] * BATCH..][..BATCH]
    }
}

/// Each arm is a loop of its own, which the compiler vectorises.
#[inline(always)]
fn unary(isa: Isa, operation: Unary, a: &[f64], out: &mut [f64]) {
    match operation {
        Unary::Log1p => log1p_of_nonzero(isa, a, out),
        Unary::Abs => each(a, a, out, |a, _| Unary::Abs.of(a)),
        Unary::Sqrt => each(a, a, out, |a, _| Unary::Sqrt.of(a)),
        Unary::Positive => each(a, a, out, |a, _| Unary::Positive.of(a)),
        Unary::Exp | Unary::Log | Unary::Opaque => each(a, a, out, |a, _| operation.of(a)),
    }
}

/// A cell is zero in most of its tracks, so the sweep's lanes hold long runs of zeros.
#[inline(always)]
fn log1p_of_nonzero(isa: Isa, a: &[f64], out: &mut [f64]) {
    let (runs, rest) = a.as_chunks::<LANES>();
    let (mut places, mut count) = ([0; BATCH / LANES], 0);
    for (at, run) in runs.iter().enumerate() {
        places[count] = at;
        count += usize::from(run.iter().fold(0, |bits, value| bits | value.to_bits()) != 0);
    }
    if count == runs.len() || !rest.is_empty() {
        return isa.log1p(a, out);
    }
    let (places, outs) = (&places[..count], out.as_chunks_mut::<LANES>().0);
    outs.iter_mut().zip(places).for_each(|(out, &at)| *out = runs[at]);
    let mut logs = [[0.0; LANES]; BATCH / LANES];
    isa.log1p(outs[..count].as_flattened(), logs[..count].as_flattened_mut());
    outs.fill([0.0; LANES]);
    places.iter().zip(&logs).for_each(|(&at, logs)| outs[at] = *logs);
}

#[inline(always)]
fn binary(operation: Binary, a: &[f64], b: &[f64], out: &mut [f64]) {
    macro_rules! loops {
        ($($name:ident),+) => {
            match operation {
                $(Binary::$name => each(a, b, out, |a, b| Binary::$name.of(a, b)),)+
            }
        };
    }
    loops!(Add, Sub, Mul, Div, Min, Max, Equal, Recency, Age, Less, Power)
}

#[inline(always)]
fn each(a: &[f64], b: &[f64], out: &mut [f64], operation: impl Fn(f64, f64) -> f64) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = operation(a, b);
    }
}
