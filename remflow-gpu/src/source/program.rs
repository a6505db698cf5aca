//! A program as straight-line C++. No text of the user's gets into it.

use std::ops::Range;
use std::sync::Arc;

use remflow_core::design::{Input, Instruction, Program, Role, RowBlock};

use super::ROLES;

/// The distinct series over time that a row block's features read.
pub(crate) fn series(row_block: &RowBlock) -> Vec<&Arc<[f64]>> {
    let mut all = Vec::new();
    for input in ROLES.iter().flat_map(|&role| row_block.program(role).inputs()) {
        if let Input::Global(series) = input
            && position(&all, series).is_none()
        {
            all.push(series);
        }
    }
    all
}

fn position(all: &[&Arc<[f64]>], series: &Arc<[f64]>) -> Option<usize> {
    all.iter().position(|known| Arc::ptr_eq(known, series))
}

/// The instructions that some outputs of a program need.
pub(crate) struct Excerpt<'a> {
    program: &'a Program,
    outputs: &'a [usize],
    series: Vec<&'a Arc<[f64]>>,
    /// For each register, its input if it is one.
    inputs: Vec<Option<&'a Input>>,
    /// The registers that are needed: those that stand still between changes, and those that move.
    still: Vec<usize>,
    moving: Vec<usize>,
}

impl<'a> Excerpt<'a> {
    pub fn new(row_block: &'a RowBlock, role: Role, outputs: Range<usize>) -> Self {
        let program = &**row_block.program(role);
        let (instructions, outputs) = (program.instructions(), &program.outputs()[outputs]);
        let mut listed = program.inputs();
        let input =
            |it: &Instruction| if let Instruction::Input = it { listed.next() } else { None };
        let inputs = Vec::from_iter(instructions.iter().map(input));

        let (mut is_needed, mut moves) = (vec![false; inputs.len()], Vec::new());
        outputs.iter().for_each(|&register| is_needed[register] = true);
        for (register, instruction) in instructions.iter().enumerate().rev() {
            operands(instruction).for_each(|it| is_needed[it] |= is_needed[register]);
        }
        for (instruction, input) in instructions.iter().zip(&inputs) {
            let is_series = matches!(input, Some(Input::Global(_)));
            moves.push(is_series || operands(instruction).any(|it| moves[it]));
        }
        let (moving, still) =
            (0..inputs.len()).filter(|&it| is_needed[it]).partition(|&it| moves[it]);
        Self { program, outputs, series: series(row_block), inputs, still, moving }
    }

    /// For all features of a role.
    pub fn whole(row_block: &'a RowBlock, role: Role) -> Self {
        Self::new(row_block, role, 0..row_block.features(role).len())
    }

    /// The leaves that it reads of a cell, or else of the actors, in order.
    pub fn leaves(&self, of_cell: bool) -> Vec<usize> {
        let leaf = |&register: &usize| match *self.inputs[register]? {
            Input::Cell(leaf) if of_cell => Some(leaf),
            Input::Sender(leaf) | Input::Receiver(leaf) if !of_cell => Some(leaf),
            _ => None,
        };
        let mut leaves = Vec::from_iter(self.still.iter().filter_map(leaf));
        leaves.sort_unstable();
        leaves.dedup();
        leaves
    }

    /// The registers that stand still and that the moving part, or the caller, reads.
    pub fn fixed(&self) -> Vec<usize> {
        let is_kept = |it: &usize| self.is_read_later(*it) && !self.is_constant(*it);
        self.still.iter().copied().filter(is_kept).collect()
    }

    /// Whether no output moves between two changes of the raw values.
    pub fn is_still(&self) -> bool {
        self.moving.is_empty()
    }

    /// About how many nanoseconds a CPU takes for the part that stands still, and for the rest.
    pub fn costs(&self) -> [f64; 2] {
        let cost = |&register: &usize| self.program.instructions()[register].cost();
        [&self.still, &self.moving].map(|registers| registers.iter().map(cost).sum())
    }

    /// One function from all raw values to the outputs.
    pub fn function(&self, name: &str) -> String {
        let body = self.statements(self.still.iter().chain(&self.moving), |_, leaf| leaf);
        format!(
            "DEVICE void {name}(const double* series, {RAW_VALUES}, double* out) {{\n{body}{}}}\n",
            stores("out", self.outputs)
        )
    }

    /// `fix` computes the [`fixed`](Self::fixed) values, and `features` goes on from those. The
    /// raw values are its own leaves of a cell, and the `actor_leaves`.
    pub fn two_functions(&self, actor_leaves: &[usize]) -> String {
        let (fixed, leaves) = (self.fixed(), [actor_leaves, &self.leaves(true)]);
        let place =
            |of_cell: bool, leaf| leaves[usize::from(of_cell)].partition_point(|&it| it < leaf);
        let is_read_first =
            |it: &&usize| !self.is_constant(**it) || self.is_read_by(&self.still, **it);
        let first = self.statements(self.still.iter().filter(is_read_first), place);

        let loads = fixed
            .iter()
            .enumerate()
            .map(|(at, it)| format!("    const double r{it} = fixed[{at}];\n"));
        let constants =
            self.still.iter().filter(|&&it| self.is_constant(it) && self.is_read_later(it));
        let second =
            String::from_iter(loads) + &self.statements(constants.chain(&self.moving), place);
        format!(
            "static DEVICE void fix({RAW_VALUES}, double* fixed) {{\n{first}{}}}\n\
             static DEVICE void features(const double* series, const double* fixed, double* out) {{\n\
             {second}{}}}\n",
            stores("fixed", &fixed),
            stores("out", self.outputs)
        )
    }

    fn is_constant(&self, register: usize) -> bool {
        matches!(self.program.instructions()[register], Instruction::Constant(_))
    }

    fn is_read_by(&self, readers: &[usize], register: usize) -> bool {
        readers
            .iter()
            .flat_map(|&it| operands(&self.program.instructions()[it]))
            .any(|it| it == register)
    }

    fn is_read_later(&self, register: usize) -> bool {
        self.outputs.contains(&register) || self.is_read_by(&self.moving, register)
    }

    /// `place` gives the position of a leaf among the raw values of a cell, or else of an actor.
    fn statements<'r>(
        &self,
        registers: impl Iterator<Item = &'r usize>,
        place: impl Fn(bool, usize) -> usize,
    ) -> String {
        let value = |register: usize| match &self.program.instructions()[register] {
            Instruction::Constant(value) => {
                format!("__longlong_as_double({:#x}ull) /* {value:e} */", value.to_bits())
            }
            Instruction::Unary(operation, a) => format!("{operation:?}(r{a})"),
            Instruction::Binary(operation, a, b) => format!("{operation:?}(r{a}, r{b})"),
            Instruction::Input => {
                match self.inputs[register].expect("inputs are listed in order") {
                    Input::Global(own) => {
                        format!(
                            "series[{}]",
                            position(&self.series, own).expect("all series are listed")
                        )
                    }
                    &Input::Sender(leaf) => format!("sender[{}]", place(false, leaf)),
                    &Input::Receiver(leaf) => format!("receiver[{}]", place(false, leaf)),
                    &Input::Cell(leaf) => format!("cell[{}]", place(true, leaf)),
                }
            }
        };
        registers.map(|&it| format!("    const double r{it} = {};\n", value(it))).collect()
    }
}

const RAW_VALUES: &str = "const double* sender, const double* receiver, const double* cell";

fn stores(array: &str, registers: &[usize]) -> String {
    registers.iter().enumerate().map(|(at, it)| format!("    {array}[{at}] = r{it};\n")).collect()
}

fn operands(instruction: &Instruction) -> impl Iterator<Item = usize> {
    let both = match *instruction {
        Instruction::Constant(_) | Instruction::Input => [None, None],
        Instruction::Unary(_, a) => [Some(a), None],
        Instruction::Binary(_, a, b) => [Some(a), Some(b)],
    };
    both.into_iter().flatten()
}
