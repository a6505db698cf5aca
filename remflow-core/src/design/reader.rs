//! The values of chosen rows at chosen time points.

use std::sync::Arc;

use super::lookup::Lookup;
use super::program::{BATCH, Input, Machine, Program};
use super::tape::{Tape, Values};
use crate::data::history::Row;
use crate::math::simd::Isa;

/// A row at a step.
pub(crate) type Query = (usize, Row);

/// Runs a program on any rows. It is fastest when the steps never go back.
#[derive(Debug)]
pub(crate) struct Reader {
    tape: Arc<Tape>,
    actors: Values,
    cells: Values,
    machine: Machine,
    /// For each leaf of the cells whose values are not on the tape.
    lookups: Vec<Option<Box<dyn Lookup>>>,
    /// The cell of each query of a step.
    found: Vec<Option<usize>>,
}

impl Reader {
    pub fn new(tape: &Arc<Tape>, program: &Arc<Program>) -> Self {
        let (actors, cells) = (Values::new(&tape.actors), Values::new(&tape.cells));
        let lookups = tape.on_demand.iter().map(|it| it.as_ref().map(|it| (it.open)())).collect();
        let machine = Machine::new(program, Isa::best());
        Self { tape: tape.clone(), actors, cells, machine, lookups, found: Vec::new() }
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
        let (tape, step) = (&*self.tape, queries[0].0);
        self.actors.seek(&tape.actors, step);
        self.cells.seek(&tape.cells, step);
        let (actors, values) = (&self.actors, &self.cells);
        let (cells, mut next) = (&mut self.found, 0);
        cells.clear();
        self.machine.load(|input, register| {
            let register = &mut register[start..start + queries.len()];
            let rows = register.iter_mut().zip(queries.iter().map(|(_, row)| row.dyad));
            match *input {
                Input::Global(ref series) => register.fill(series[step]),
                Input::Sender(leaf) => {
                    rows.for_each(|(out, dyad)| *out = actors.get(dyad.sender as usize, leaf))
                }
                Input::Receiver(leaf) => {
                    rows.for_each(|(out, dyad)| *out = actors.get(dyad.receiver as usize, leaf))
                }
                Input::Cell(leaf) => {
                    if let Some(Some(lookup)) = self.lookups.get_mut(leaf) {
                        lookup.seek(step);
                        return rows.for_each(|(out, dyad)| *out = lookup.value(dyad));
                    }
                    if cells.is_empty() {
                        cells.extend(queries.iter().map(|(_, row)| tape.cell(row.dyad, &mut next)));
                    }
                    for (out, cell) in register.iter_mut().zip(&*cells) {
                        *out = cell.map_or(0.0, |cell| values.get(cell, leaf));
                    }
                }
            }
        });
    }
}
