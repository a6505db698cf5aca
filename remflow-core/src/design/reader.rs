//! The values of chosen rows at chosen time points.

use std::sync::Arc;

use super::lookup::Lookup;
use super::program::{BATCH, Input, Machine, Program};
use super::raw_values::{NO_CELL, RawValues, TapeValues};
use super::tape::Tape;
use crate::data::Row;
use crate::math::Isa;

/// A row at a step.
pub(crate) type Query = (usize, Row);

/// Runs a program on any rows. It is fastest when the steps never go back.
#[derive(Debug)]
pub(crate) struct Reader {
    tape: Arc<Tape>,
    values: TapeValues,
    machine: Machine,
    /// For each leaf of the cells whose values are not on the tape.
    lookups: Vec<Option<Box<dyn Lookup>>>,
    /// The cell of each query of a step.
    found: Vec<u32>,
    /// Whether the program reads any cell of the tape. Otherwise none is searched for.
    reads_cells: bool,
}

impl Reader {
    pub fn new(tape: &Arc<Tape>, program: &Arc<Program>) -> Self {
        let lookups =
            Vec::from_iter(tape.on_demand.iter().map(|it| it.as_ref().map(|it| (it.open)())));
        let is_on_tape = |input: &Input| matches!(*input, Input::Cell(leaf) if lookups.get(leaf).is_none_or(Option::is_none));
        Self {
            reads_cells: program.inputs().any(is_on_tape),
            tape: tape.clone(),
            values: TapeValues::new(tape),
            machine: Machine::new(program, Isa::best()),
            lookups,
            found: Vec::new(),
        }
    }

    /// Hands `sink` each batch: the number of queries before it, its queries and their outputs.
    pub fn read(
        &mut self,
        mut queries: impl Iterator<Item = Query>,
        mut sink: impl FnMut(usize, &[Query], &Machine),
    ) {
        let (mut batch, mut done) = (Vec::with_capacity(BATCH), 0);
        loop {
            batch.clear();
            batch.extend(queries.by_ref().take(BATCH));
            if batch.is_empty() {
                return;
            }
            let mut start = 0;
            for same_step in batch.chunk_by(|a, b| a.0 == b.0) {
                self.load(same_step, start);
                start += same_step.len();
            }
            self.machine.run(batch.len());
            sink(done, &batch, &self.machine);
            done += batch.len();
        }
    }

    fn load(&mut self, queries: &[Query], start: usize) {
        let (tape, step, mut next) = (&*self.tape, queries[0].0, 0);
        let dyads = queries.iter().map(|(_, row)| row.dyad);
        self.values.seek(tape, step);
        self.found.clear();
        if self.reads_cells {
            let cell = |dyad| tape.cell(dyad, &mut next).map_or(NO_CELL, |cell| cell as u32);
            self.found.extend(dyads.clone().map(cell));
        }
        self.found.resize(queries.len(), NO_CELL);
        self.values.load(&mut self.machine, start, dyads.clone().zip(self.found.iter().copied()));
        self.machine.load(|input, register| {
            if let Input::Cell(leaf) = *input
                && let Some(Some(lookup)) = self.lookups.get_mut(leaf)
            {
                lookup.seek(step);
                let slots = register[start..].iter_mut().zip(dyads.clone());
                slots.for_each(|(out, dyad)| *out = lookup.value(dyad));
            }
        });
    }
}
