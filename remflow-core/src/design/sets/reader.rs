//! The statistics of any sets at one moment, from the values of dyads and from the past events.

use std::sync::Arc;

use super::choice::Choice;
use super::value::{SetLookup, SetValue};
use crate::data::{Dyad, PastEvents, When, pairs_of};
use crate::design::expr::Expr;
use crate::design::program::{BATCH, Input, Leaves, Machine, Program};
use crate::design::rows::{Rows, pad};
use crate::formula::Over;
use crate::math::{Isa, padded};
use crate::support::Result;

/// The two kinds of dyads that a set is read through, as positions in arrays.
const MEMBERS: usize = 0;
const PAIRS: usize = 1;

/// Predictors are computed in batches of about this many members.
const BATCH_MEMBERS: usize = 1 << 16;

/// The values of dyads at one moment: those of a tape, or those of a forecast.
pub(crate) trait DyadValues {
    /// Computes one of the two lists of [`SetProgram::of_dyads`], and hands `sink` the length and the
    /// outputs of each batch.
    fn read(
        &mut self,
        list: usize,
        dyads: &mut dyn Iterator<Item = Dyad>,
        sink: &mut dyn FnMut(usize, &Machine),
    );
}

/// The statistics of a model of sets.
#[derive(Debug)]
pub(crate) struct SetProgram {
    /// The expressions that are read for each member, and for each pair.
    pub of_dyads: [Vec<Expr>; 2],
    /// For each of those, which of the `values` it makes, and how.
    targets: [Vec<(usize, Over)>; 2],
    values: Vec<Arc<SetValue>>,
    /// Computes the statistics from the `values`.
    columns: Arc<Program>,
    is_additive: Vec<bool>,
    /// Whether the two orders of a pair differ, so that their mean is taken.
    reads_both_orders: bool,
}

impl SetProgram {
    /// `exprs` are [for sets](Expr::for_sets).
    pub fn new(exprs: &[Expr]) -> Arc<Self> {
        let (mut leaves, mut of_dyads, mut targets) =
            <(Leaves, [Vec<Expr>; 2], [Vec<_>; 2])>::default();
        let columns = Program::new(exprs, &mut leaves);
        for (at, value) in leaves.sets.iter().enumerate() {
            let (list, over, expr) = match &**value {
                SetValue::Common(expr) => (MEMBERS, Over::Max, expr),
                SetValue::Members(over, expr) => (MEMBERS, *over, expr),
                SetValue::Pairs(over, expr) => (PAIRS, *over, expr),
                SetValue::Past(_) => continue,
            };
            of_dyads[list].push(expr.clone());
            targets[list].push((at, over));
        }
        Arc::new(Self {
            reads_both_orders: of_dyads[PAIRS].iter().any(Expr::is_ordered),
            is_additive: exprs.iter().map(Expr::is_additive).collect(),
            values: leaves.sets,
            of_dyads,
            targets,
            columns,
        })
    }

    /// The number of statistics.
    pub fn len(&self) -> usize {
        self.is_additive.len()
    }

    /// Whether every statistic is a sum over the members.
    pub fn is_additive(&self) -> bool {
        !self.is_additive.contains(&false)
    }

    /// How many members and pairs are read for a set.
    pub fn parts(&self, size: usize) -> usize {
        size + if self.targets[PAIRS].is_empty() { 0 } else { parts(size)[PAIRS] }
    }
}

fn parts(size: usize) -> [usize; 2] {
    [size, size * (size - 1) / 2]
}

/// One thread's state for a [`SetProgram`].
pub(crate) struct SetReader {
    pub program: Arc<SetProgram>,
    machine: Machine,
    /// Each with the position of its value.
    lookups: Vec<(usize, Box<dyn SetLookup>)>,
    /// One value after another, each for all sets that are being read.
    values: Vec<f64>,
}

impl SetReader {
    /// Before any event.
    pub fn new(program: &Arc<SetProgram>) -> Self {
        let open = |(at, value): (usize, &Arc<SetValue>)| match &**value {
            SetValue::Past(source) => Some((at, (source.open)())),
            _ => None,
        };
        Self {
            program: program.clone(),
            machine: Machine::new(&program.columns, Isa::best()),
            lookups: program.values.iter().enumerate().filter_map(open).collect(),
            values: Vec::new(),
        }
    }

    /// As [`SetLookup::advance`].
    pub fn advance(&mut self, log: PastEvents, point: usize, when: When) {
        self.lookups.iter_mut().for_each(|lookup| lookup.1.advance(log, point, when));
    }

    fn clear(&mut self, rows: usize) {
        self.values.clear();
        self.values.resize(rows * self.program.values.len(), 0.0);
    }

    /// Fills `out` with the padded columns of the statistics.
    fn compute(&mut self, rows: usize, out: &mut [f64]) {
        for first in (0..rows).step_by(BATCH) {
            let length = BATCH.min(rows - first);
            self.machine.load(|input, register| {
                let &Input::Cell(value) = input else {
                    unreachable!("it reads values of sets alone")
                };
                register[..length].copy_from_slice(&self.values[value * rows + first..][..length]);
            });
            self.machine.run(length);
            for (k, column) in out.chunks_mut(padded(rows)).enumerate() {
                column[first..][..length].copy_from_slice(&self.machine.output(k)[..length]);
            }
        }
        pad(out, rows);
    }
}

/// The sets of one choice, at its moment.
pub(crate) struct SetsNow<'a> {
    pub reader: &'a mut SetReader,
    pub dyads: Box<dyn DyadValues + 'a>,
    pub choice: Choice,
}

impl SetsNow<'_> {
    /// Fills `out` with the padded columns of some sets, whose `members` stand one after another.
    pub fn read(&mut self, members: &[u32], out: &mut [f64]) {
        let (Choice { sender, size, .. }, program) =
            (self.choice.clone(), self.reader.program.clone());
        let rows = members.len() / size;
        self.reader.clear(rows);
        let of_members = &mut members.iter().map(|&it| Dyad::new(sender.unwrap_or(it), it));
        self.gather(MEMBERS, of_members, rows, size, 1);
        let is_doubled = program.reads_both_orders;
        let pairs =
            &mut members.chunks(size).flat_map(pairs_of).flat_map(|it| it.orders(is_doubled));
        self.gather(PAIRS, pairs, rows, parts(size)[PAIRS], 1 + usize::from(is_doubled));
        for (at, lookup) in &mut self.reader.lookups {
            let own = self.reader.values[*at * rows..].iter_mut().zip(members.chunks(size));
            own.for_each(|(value, set)| *value = lookup.value(sender, set));
        }
        self.reader.compute(rows, out);
    }

    /// The x·β of some sets, whose `members` stand one after another.
    pub fn predictors(&mut self, members: &[u32], beta: &[f64]) -> Result<Vec<f64>> {
        let (size, mut logs, mut values) = (self.choice.size, Vec::new(), Vec::new());
        for batch in members.chunks(BATCH_MEMBERS.next_multiple_of(size)) {
            values.resize(padded(batch.len() / size) * beta.len(), 0.0);
            self.read(batch, &mut values);
            logs.extend(Rows::new(&values, batch.len() / size).predictors(beta)?);
        }
        Ok(logs)
    }

    /// Fills `out` with the padded columns of what each candidate adds to the additive statistics of
    /// a set that has it. That is its share of a set whose members are all like it. The other statistics
    /// get 0.
    pub fn read_candidates(&mut self, out: &mut [f64]) {
        let (choice, program) = (self.choice.clone(), self.reader.program.clone());
        let rows = choice.len();
        self.reader.clear(rows);
        for (list, parts) in parts(choice.size).into_iter().enumerate() {
            let dyads =
                &mut choice.candidates().map(|it| Dyad::new(choice.sender.unwrap_or(it), it));
            self.gather(list, dyads, rows, parts.min(1), 1);
            for &(at, _) in program.targets[list].iter().filter(|it| it.1 == Over::Sum) {
                self.reader.values[at * rows..][..rows]
                    .iter_mut()
                    .for_each(|it| *it *= parts as f64);
            }
        }
        self.reader.compute(rows, out);
        for (column, &is_additive) in out.chunks_mut(padded(rows)).zip(&program.is_additive) {
            match is_additive {
                true => column.iter_mut().for_each(|it| *it /= choice.size as f64),
                false => column.fill(0.0),
            }
        }
    }

    /// Computes the values of one `list` for `rows` sets. Each has `parts` of the `dyads`, and each of
    /// those comes in `orders` orders. A value over no parts stays 0.
    fn gather(
        &mut self,
        list: usize,
        dyads: &mut dyn Iterator<Item = Dyad>,
        rows: usize,
        parts: usize,
        orders: usize,
    ) {
        let (SetReader { program, values, .. }, mut done) = (&mut *self.reader, 0);
        if parts == 0 || program.targets[list].is_empty() {
            return;
        }
        self.dyads.read(list, dyads, &mut |length, machine| {
            for (k, &(at, over)) in program.targets[list].iter().enumerate() {
                let (found, own) = (&machine.output(k)[..length], &mut values[at * rows..][..rows]);
                if parts * orders == 1 {
                    own[done..][..length].copy_from_slice(found);
                    continue;
                }
                let (mut row, mut part) = (done / parts, done % parts);
                for value in found.chunks(orders).map(|it| it[0].midpoint(it[orders - 1])) {
                    own[row] = match over {
                        _ if part == 0 => value,
                        Over::Sum | Over::Mean => own[row] + value,
                        Over::Min => own[row].min(value),
                        Over::Max => own[row].max(value),
                    };
                    (row, part) = if part + 1 == parts { (row + 1, 0) } else { (row, part + 1) };
                }
            }
            done += length / orders;
        });
        for &(at, _) in program.targets[list].iter().filter(|it| it.1 == Over::Mean) {
            values[at * rows..][..rows].iter_mut().for_each(|it| *it /= parts as f64);
        }
    }
}
