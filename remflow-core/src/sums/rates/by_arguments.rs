//! Counts the rows above a bound in a background whose pair features have [`PairArguments`].
//!
//! Nearly every actor is then a class of its own, so there is no table. With the receivers sorted, a
//! bound on a sender's pair factor tells how many of them can reach a rate, and only their pair
//! features are computed. Actors who are alike in all that matters are visited as one *group*.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use itertools::{Itertools, izip};

use super::pair_background::{PairBackground, Search, Visitor, WIDEST, WithoutTable};
use super::ranking::{RowTotal, exponentiate, weighted_above};
use crate::data::{Dyad, Side};
use crate::design::{BATCH, Input, Machine, NOT_AT_RISK, PairArguments, Reader, RowBlock};
use crate::math::{Buffer, Isa, padded};
use crate::sums::pair_row::PairRow;

/// What a bound on a log is raised by, so that no rounding puts a row above it.
const SLACK: f64 = 1e-9;

/// The actors of one side who are at risk.
#[derive(Default)]
struct Groups {
    /// All actors by falling value, with those of a group side by side and in order.
    sorted: Vec<u32>,
    /// For each actor, its group, or a number after all of them.
    of_actors: Vec<usize>,
    /// For each group: its place in `sorted`, its first actor with the argument, its number of
    /// actors, and its rate relative to the largest.
    places: Vec<Range<usize>>,
    firsts: Vec<(u32, f64)>,
    counts: Vec<f64>,
    rates: Vec<f64>,
}

impl Groups {
    /// Returns the range of the `values`. The order of the step before is nearly right.
    fn form(&mut self, values: &[f64], arguments: &[f64], classes: [&[u32]; 2]) -> Range<f64> {
        if self.sorted.len() != values.len() {
            self.sorted = (0..values.len() as u32).collect();
        }
        let value = |actor: &u32| values[*actor as usize] + 0.0;
        let rest = |actor: &u32| {
            (arguments[*actor as usize].to_bits(), classes.map(|it| it[*actor as usize]))
        };
        self.sorted.sort_by(|a, b| {
            value(b).total_cmp(&value(a)).then_with(|| (rest(a), a).cmp(&(rest(b), b)))
        });
        let Self { sorted, of_actors, places, firsts, counts, rates } = self;
        let at_risk = &sorted[..sorted.partition_point(|it| value(it) > NOT_AT_RISK)];
        of_actors.clear();
        of_actors.resize(values.len(), usize::MAX);
        places.clear();
        firsts.clear();
        counts.clear();
        for group in at_risk.chunk_by(|a, b| value(a) == value(b) && rest(a) == rest(b)) {
            group.iter().for_each(|&actor| of_actors[actor as usize] = places.len());
            let start = places.last().map_or(0, |it| it.end);
            places.push(start..start + group.len());
            firsts.push((group[0], arguments[group[0] as usize]));
            counts.push(group.len() as f64);
        }
        let (logs, top) = (Vec::from_iter(firsts.iter().map(|it| value(&it.0))), value(&sorted[0]));
        exponentiate(&logs, top, rates, Isa::best());
        rates.truncate(logs.len());
        logs.last().map_or(f64::NEG_INFINITY, |&it| it)..top
    }

    fn members(&self, group: usize) -> &[u32] {
        &self.sorted[self.places[group].clone()]
    }
}

/// The background of one block at one step.
pub(crate) struct ArgumentRates {
    arguments: Arc<PairArguments>,
    reader: Reader,
    /// For each side, each actor's argument.
    values: [Vec<f64>; 2],
    sides: [Groups; 2],
    /// The values of the groups of receivers, by leaf.
    columns: Vec<Buffer>,
    bounds: Machine,
    /// For each group of senders, a bound on its pair factors.
    largest: Vec<f64>,
    /// The pairs that are cells or on the diagonal: the receivers' groups, and each sender's first.
    taken: Vec<usize>,
    starts: Vec<usize>,
    shift: f64,
    /// The factors of one sender, and how many rows each stands for.
    row: RefCell<(PairRow, Vec<f64>)>,
}

impl ArgumentRates {
    pub fn new(arguments: &Arc<PairArguments>, isa: Isa) -> Self {
        let (values, sides, columns, largest, taken, starts, shift) = Default::default();
        Self {
            arguments: arguments.clone(),
            reader: arguments.reader(),
            bounds: Machine::new(&arguments.bounds, isa),
            row: RefCell::new((PairRow::new(&arguments.features, isa), Vec::new())),
            values,
            sides,
            columns,
            largest,
            taken,
            starts,
            shift,
        }
    }

    /// Returns the size of the terms of a log factor, if there are receivers.
    fn bound_factors(&mut self, basis: &[(f64, f64)]) -> Option<f64> {
        let ([senders, receivers], arguments) = (&self.sides, &*self.arguments);
        let ends: [f64; 2] = receivers.firsts.iter().map(|it| it.1).minmax().into_option()?.into();
        let (mut logs, mut sizes) = (vec![SLACK; senders.firsts.len()], vec![0f64; basis.len()]);
        for (senders, logs) in senders.firsts.chunks(BATCH).zip(logs.chunks_mut(BATCH)) {
            self.bounds.load(|input, register| match *input {
                Input::Sender(leaf) => {
                    register
                        .iter_mut()
                        .zip(senders)
                        .for_each(|(out, &it)| *out = arguments.value(it, leaf));
                }
                Input::Receiver(leaf) => register.fill(ends[leaf + 1 - arguments.leaves()]),
                Input::Global(_) | Input::Cell(_) => unreachable!("pair features read arguments"),
            });
            self.bounds.run(senders.len());
            for (k, &(coefficient, anchor), size) in izip!(0.., basis, &mut sizes) {
                let [lows, highs] = [0, 1].map(|end| self.bounds.output(2 * k + end));
                for (log, low, high) in izip!(&mut *logs, lows, highs) {
                    let [low, high] = [low, high].map(|it| coefficient * (it - anchor));
                    *log += low.max(high);
                    *size = size.max(low.abs().max(high.abs()) + (coefficient * anchor).abs());
                }
            }
        }
        exponentiate(&logs, 0.0, &mut self.largest, Isa::best());
        logs.iter().all(|it| it.is_finite()).then(|| sizes.iter().sum())
    }

    /// Makes `row` begin with K B for the leading groups of receivers with which a group of senders
    /// may reach `floor` times its own rate. Returns their number.
    fn write_row(&self, sender: usize, floor: f64, row: &mut PairRow) -> usize {
        let (rates, first) = (&self.sides[1].rates, self.sides[0].firsts[sender]);
        let reached = rates.partition_point(|it| it * self.largest[sender] >= floor);
        if reached > 0 {
            let own = (Side::Sender, |leaf| self.arguments.value(first, leaf));
            row.write(own, &self.columns, [reached, padded(reached)]);
            row.values.iter_mut().zip(&rates[..reached]).for_each(|(factor, rate)| *factor *= rate);
        }
        reached
    }
}

impl WithoutTable for ArgumentRates {
    fn open(
        &mut self,
        block: &RowBlock,
        (step, beta): (usize, &[f64]),
        logs: [&[f64]; 2],
        cells: &[Dyad],
        _: f64,
    ) -> Option<f64> {
        let arguments = &*self.arguments;
        arguments.read(&mut self.reader, step, &mut self.values);
        let [senders, receivers] = [0, 1].map(|at| {
            let classes = [&arguments.classes[at], &arguments.group_classes[at]];
            self.sides[at].form(logs[at], &self.values[at], classes.map(|it| &it.of_actors[..]))
        });
        arguments.write_columns(&self.sides[1].firsts, &mut self.columns);
        self.shift = senders.end + receivers.end;

        let group = |actor: u32| self.sides[1].of_actors[actor as usize];
        let mut cells = cells.iter().peekable();
        self.taken.clear();
        self.starts.clear();
        for sender in 0..block.actors() as u32 {
            self.starts.push(self.taken.len());
            let own = cells.peeking_take_while(|it| it.sender == sender).map(|it| it.receiver);
            self.taken.extend(own.chain([sender]).map(group));
        }
        self.starts.push(self.taken.len());

        let basis = block.pair_basis(step, beta);
        let size = self.bound_factors(&basis)?;
        self.row.get_mut().0.basis = basis;
        let width = senders.end - senders.start + receivers.end - receivers.start + 2.0 * size;
        // Products of rates round a few times more than sums of logs.
        (width < WIDEST).then_some(size + 2.0)
    }
}

impl PairBackground for ArgumentRates {
    fn shift(&self) -> f64 {
        self.shift
    }

    fn above(&self, bounds: [f64; 2], isa: Isa) -> (RowTotal, f64) {
        let ([senders, receivers], (row, counts)) = (&self.sides, &mut *self.row.borrow_mut());
        let bounds = bounds.map(|bound| (bound - self.shift).exp());
        let (mut found, mut rows_above_low) = (RowTotal::default(), 0.0);
        for (sender, &own, &count) in izip!(0.., &senders.rates, &senders.counts) {
            let bounds = bounds.map(|it| it / own);
            let reached = self.write_row(sender, bounds[1], row);
            if reached == 0 {
                continue;
            }
            counts.clear();
            counts.extend(receivers.counts[..reached].iter().map(|it| it * count));
            for actor in senders.members(sender).iter().map(|&it| it as usize) {
                let taken = &self.taken[self.starts[actor]..self.starts[actor + 1]];
                taken.iter().filter(|&&it| it < reached).for_each(|&it| counts[it] -= 1.0);
            }
            let [rows, mass, more] = weighted_above(&row.values[..reached], counts, bounds, isa);
            found = RowTotal { rows: found.rows + rows, mass: found.mass + own * mass };
            rows_above_low += more;
        }
        (found, rows_above_low)
    }

    fn search(&self, floor: f64, cells: &[Dyad], visit: &mut Visitor) {
        let ([senders, receivers], (row, _)) = (&self.sides, &mut *self.row.borrow_mut());
        let mut search = Search::new(floor, self.shift, cells, visit);
        for (sender, &own) in senders.rates.iter().enumerate() {
            for receiver in 0..self.write_row(sender, search.bound / own, row) {
                let rate = own * row.values[receiver];
                if rate >= search.bound {
                    let members = [senders.members(sender), receivers.members(receiver)];
                    search.show(rate, members.map(|it| it.iter().copied()));
                }
            }
        }
    }
}
