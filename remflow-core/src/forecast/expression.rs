//! A sum of expressions on every row of a block, kept up to date as raw values change.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::values::LiveValues;
use crate::data::{Dyad, RiskSet, Row, Side};
use crate::design::{
    ABSENT, BATCH, Expr, Leaves, LogCount, Machine, NO_CELL, NOT_AT_RISK, Program, RawValues, Split,
};
use crate::math::Isa;
use crate::sums::Predictor;
use crate::support::{Result, limits};

/// What a listed row takes in the store, in its expression and in drawing from it.
const BYTES_PER_ROW: f64 = 128.0;

/// The dyads that an expression has values for.
#[derive(Clone)]
pub(super) enum Extent {
    /// Those of a risk set: of one type, or of all together.
    Rows(RiskSet, Option<usize>),
    /// These dyads.
    Listed(Vec<Dyad>),
    /// Any that have a cell. The expression itself must say which are rows.
    Cells,
}

/// A sum of terms on some rows.
#[derive(Clone)]
pub(super) struct Parts {
    pub split: Split,
    pub extent: Extent,
    /// Whether a dyad without a cell is a row. Only then can there be a pair part.
    pub has_background: bool,
}

impl Parts {
    pub fn new(terms: impl IntoIterator<Item = Expr>, mask: LogCount, extent: Extent) -> Self {
        let terms = Vec::from_iter(terms.into_iter().map(|term| (Split::of(&term), term)));
        let has_background = terms.iter().all(|it| it.0.is_some())
            && matches!(&extent, Extent::Rows(riskset, _) if riskset.is_full());
        let mut parts = [const { Vec::new() }; 5];
        for (split, term) in terms {
            let split = split.filter(|it| has_background || it.pair.is(0.0));
            let split = split.unwrap_or_else(|| Split::cell(term));
            let own = [split.sender, split.receiver, split.cell, split.pair, split.global];
            parts.iter_mut().zip(own).for_each(|(terms, own)| terms.push(own));
        }
        parts.iter_mut().zip(mask).for_each(|(terms, own)| terms.push(own));
        let [sender, receiver, cell, pair, global] = parts.map(|terms| {
            terms.into_iter().tree_reduce(|a, b| a + b).unwrap_or(Expr::constant(0.0))
        });
        Self { split: Split { global, sender, receiver, pair, cell }, extent, has_background }
    }
}

/// The value of a row is `global` plus a part of its sender, of its receiver, of its cell and of its
/// pair of actors. The last is computed whenever it is read.
pub(super) struct LiveExpression {
    /// For the three parts, and for `global`.
    programs: [Arc<Program>; 4],
    machines: [Machine; 4],
    pair: Option<(Arc<Program>, Machine)>,
    extent: Extent,
    /// Whether a dyad without a cell is a row.
    pub has_background: bool,
    has_cell_part: bool,
    /// Whether each undirected row appears in both orders, and so counts half.
    pub is_mirrored: bool,
    /// For the first cells, how many rows each is.
    copies: Vec<u32>,
    other_copies: u32,
    pub global: f64,
    /// A cell that is no row has [`ABSENT`].
    pub parts: [Vec<f64>; 3],
    /// The cells whose own part makes them unlike a dyad without one: those that are not at risk, if
    /// there is a background, and else those that are.
    pub exceptions: BTreeSet<(Dyad, u32)>,
    /// The senders, receivers and cells that the latest update changed, unless it renewed all.
    pub changed: Option<[Vec<u32>; 3]>,
    /// The rows whose parts the next update computes in any case.
    stale: Vec<(Dyad, u32)>,
    /// Whether the pair part has changed since this was last cleared.
    pub has_new_pairs: bool,
    rows: Vec<(Dyad, u32)>,
}

impl LiveExpression {
    /// It is ready once it is [`attach`](Self::attach)ed to a store of `leaves`.
    pub fn new(parts: &Parts, leaves: &mut Leaves) -> Self {
        let (Split { global, sender, receiver, pair, cell }, extent) =
            (&parts.split, parts.extent.clone());
        let programs = [sender, receiver, cell, global].map(|part| Program::new([part], leaves));
        let pair = (!pair.is(0.0)).then(|| Program::new([pair], leaves));
        let pairs = match &extent {
            Extent::Rows(riskset, block) if parts.has_background => {
                Some((riskset.is_directed(), block.map_or(riskset.blocks() as u32, |_| 1)))
            }
            _ => None,
        };
        Self {
            machines: programs.each_ref().map(|program| Machine::new(program, Isa::best())),
            programs,
            pair: pair.map(|program| (program.clone(), Machine::new(&program, Isa::best()))),
            has_background: pairs.is_some(),
            has_cell_part: !cell.is(0.0),
            is_mirrored: pairs.is_some_and(|(is_directed, _)| !is_directed),
            copies: Vec::new(),
            other_copies: pairs
                .map_or(u32::from(matches!(extent, Extent::Cells)), |(_, blocks)| blocks),
            extent,
            global: 0.0,
            parts: Default::default(),
            exceptions: BTreeSet::new(),
            changed: None,
            stale: Vec::new(),
            has_new_pairs: true,
            rows: Vec::new(),
        }
    }

    /// Gives each listed row a cell.
    pub fn attach(&mut self, values: &mut LiveValues) -> Result<()> {
        self.copies = vec![0; values.actors()];
        let dyads: Box<dyn Iterator<Item = Dyad>> = match &self.extent {
            Extent::Rows(riskset, block) if !self.has_background => {
                let positions =
                    block.map_or(0..riskset.size(), |block| riskset.block_positions(block));
                let rows = (positions.end - positions.start) as usize;
                let what =
                    format!("following all {rows} rows of the risk set, as these effects require,");
                limits::check_memory_or(
                    &what,
                    rows as f64 * BYTES_PER_ROW,
                    "try a smaller risk set",
                )?;
                limits::check("the number of cells", rows, limits::CELLS)?;
                Box::new(riskset.rows_in(positions).map(|row: Row| row.dyad))
            }
            Extent::Listed(dyads) => Box::new(dyads.iter().copied()),
            _ => return Ok(()),
        };
        for cell in dyads.map(|dyad| values.add(dyad) as usize) {
            self.copies.resize(self.copies.len().max(cell + 1), 0);
            self.copies[cell] += 1;
        }
        Ok(())
    }

    /// How many rows a cell is; with [`NO_CELL`], a dyad of the background.
    pub fn copies(&self, cell: u32) -> u32 {
        self.copies.get(cell as usize).copied().unwrap_or(self.other_copies)
    }

    /// The cell part of any dyad.
    pub fn of_cell(&self, cell: u32) -> f64 {
        match cell {
            NO_CELL if self.has_background => 0.0,
            NO_CELL => ABSENT,
            _ => self.parts[2][cell as usize],
        }
    }

    /// The value of a row without its pair part.
    pub fn at(&self, dyad: Dyad, cell: u32) -> f64 {
        let [senders, receivers, _] = &self.parts;
        self.global
            + senders[dyad.sender as usize]
            + receivers[dyad.receiver as usize]
            + self.of_cell(cell)
    }

    pub fn pair_program(&self) -> Option<&Program> {
        self.pair.as_ref().map(|it| &*it.0)
    }

    /// Makes the next update compute all parts.
    pub fn forget(&mut self) {
        self.parts[2].clear();
        self.exceptions.clear();
    }

    pub fn is_forgotten(&self) -> bool {
        self.parts[2].is_empty()
    }

    /// Makes the next update compute the parts of one row.
    pub fn mark_stale(&mut self, dyad: Dyad, cell: u32) {
        self.stale.push((dyad, cell));
    }

    pub fn has_stale_rows(&self) -> bool {
        !self.stale.is_empty()
    }

    /// Takes in what has changed in the store.
    pub fn update(&mut self, values: &LiveValues) {
        let (update, known) = (&values.changed, self.parts[2].len());
        self.has_new_pairs |= self.pair_program().is_some_and(|pair| {
            let is_changed = |leaf| update.actors.iter().any(|it| it.1 == leaf);
            update.moves(pair)
                || Side::BOTH.into_iter().any(|it| pair.leaves_of(it).any(is_changed))
        });
        if known == 0 || self.programs[..3].iter().any(|program| update.moves(program)) {
            self.changed = None;
            self.stale.clear();
            return self.renew(values, 0..values.actors() as u32, 0..values.dyads.len() as u32);
        }
        let mut changed = self.changed.take().unwrap_or_default();
        changed.iter_mut().for_each(Vec::clear);
        changed[2]
            .extend(update.cells.iter().copied().chain(known as u32..values.dyads.len() as u32));
        for (dyad, cell) in self.stale.drain(..) {
            changed[0].push(dyad.sender);
            changed[1].push(dyad.receiver);
            changed[2].extend(Some(cell).filter(|&it| it != NO_CELL));
        }
        for (&(actor, leaf), side) in update.actors.iter().cartesian_product(Side::BOTH) {
            let reads = |program: &Program| program.leaves_of(side).contains(&leaf);
            changed[side as usize].extend(reads(&self.programs[side as usize]).then_some(actor));
            if reads(&self.programs[2]) {
                changed[2].extend(values.list(side, actor).iter().map(|&(_, cell)| cell));
            }
        }
        self.compute_global(values);
        for (part, owners) in changed.iter_mut().enumerate() {
            owners.sort_unstable();
            owners.dedup();
            self.compute(values, part, owners.iter().copied());
        }
        self.changed = Some(changed);
    }

    /// Makes just the rows of one sender right, whatever has changed.
    pub fn update_row(&mut self, values: &LiveValues, sender: u32) {
        self.renew(
            values,
            sender..sender + 1,
            values.list(Side::Sender, sender).iter().map(|&(_, cell)| cell),
        );
    }

    fn renew(
        &mut self,
        values: &LiveValues,
        senders: std::ops::Range<u32>,
        cells: impl Iterator<Item = u32>,
    ) {
        self.compute_global(values);
        self.compute(values, 0, senders);
        self.compute(values, 1, 0..values.actors() as u32);
        self.compute(values, 2, cells);
    }

    fn compute_global(&mut self, values: &LiveValues) {
        values.run(&mut self.machines[3], &[(Dyad::new(0, 0), NO_CELL)]);
        self.global = self.machines[3].output(0)[0];
    }

    fn compute(&mut self, values: &LiveValues, part: usize, mut owners: impl Iterator<Item = u32>) {
        let (length, otherwise) = match part {
            2 => (values.dyads.len(), self.of_cell(NO_CELL)),
            _ => (values.actors(), 0.0),
        };
        self.parts[part].resize(length, otherwise);
        loop {
            // An actor has the cell with its own number.
            self.rows.clear();
            self.rows.extend(
                owners.by_ref().take(BATCH).map(|owner| (values.dyads[owner as usize], owner)),
            );
            if self.rows.is_empty() {
                return;
            }
            values.run(&mut self.machines[part], &self.rows);
            for (&row @ (_, owner), &value) in self.rows.iter().zip(self.machines[part].output(0)) {
                let value = if part < 2 || self.copies(owner) > 0 { value } else { ABSENT };
                let old = std::mem::replace(&mut self.parts[part][owner as usize], value);
                if part == 2
                    && (old <= NOT_AT_RISK) != (value <= NOT_AT_RISK)
                    && !self.exceptions.remove(&row)
                {
                    self.exceptions.insert(row);
                }
            }
        }
    }

    /// Adds to each of `sums` the pair part of the dyad that `dyads` gives for its position.
    pub fn add_pairs(
        &mut self,
        values: &LiveValues,
        dyads: impl Fn(usize) -> Dyad,
        sums: &mut [f64],
    ) {
        let Some((_, machine)) = &mut self.pair else { return };
        for (first, sums) in (0..).step_by(BATCH).zip(sums.chunks_mut(BATCH)) {
            values.load(machine, 0, (first..first + sums.len()).map(|at| (dyads(at), NO_CELL)));
            machine.run(sums.len());
            sums.iter_mut().zip(machine.output(0)).for_each(|(sum, own)| *sum += own);
        }
    }

    /// For each receiver, all parts of its row from `sender` but the global one and the sender's.
    pub fn row(&mut self, values: &LiveValues, sender: u32, out: &mut Vec<f64>) {
        let (of_receivers, otherwise) = (&self.parts[1], self.of_cell(NO_CELL));
        out.clear();
        out.extend(of_receivers.iter().map(|own| own + otherwise));
        for &(receiver, cell) in values.list(Side::Sender, sender) {
            out[receiver as usize] = of_receivers[receiver as usize] + self.of_cell(cell);
        }
        self.add_pairs(values, |at| Dyad::new(sender, at as u32), out);
    }

    /// Writes the rows of some senders to `out`, with these sorted `cells`. Actors count only if they
    /// are `present` on their side, where that is given. A cell's value is the log of the summed rate
    /// of `rows_of` its dyad. The pair part is left out.
    pub fn write<'a>(
        &self,
        cells: impl IntoIterator<Item = &'a (Dyad, u32)>,
        senders: Range<u32>,
        present: Option<[&[bool]; 2]>,
        rows_of: impl Fn(Dyad) -> usize,
        out: &mut Predictor,
    ) {
        (out.has_background, out.is_mirrored, out.active) =
            (self.has_background, self.is_mirrored, senders);
        out.senders.clear();
        out.senders.extend(self.parts[0].iter().map(|own| self.global + own));
        out.receivers.clone_from(&self.parts[1]);
        for (values, present) in
            [&mut out.senders, &mut out.receivers].into_iter().zip(present.into_iter().flatten())
        {
            values.iter_mut().zip(present).filter(|it| !it.1).for_each(|it| *it.0 = ABSENT);
        }
        out.dyads.clear();
        out.listed.clear();
        if self.has_background && !self.has_cell_part {
            return;
        }
        let of_cells = &self.parts[2][..];
        let cells = cells.into_iter().map(|&(dyad, cell)| (dyad, cell, of_cells[cell as usize]));
        if self.has_background {
            // Most cells of the store are those of other expressions.
            let cells = cells.filter(|it| it.2 != 0.0 && it.0.sender != it.0.receiver);
            return cells.for_each(|(dyad, _, own)| {
                out.listed.push(out.of_actors(dyad) + own);
                out.dyads.push(dyad);
            });
        }
        for (dyad, cell, own) in cells {
            let value = out.of_actors(dyad) + own;
            if value <= NOT_AT_RISK {
                continue;
            }
            let rows = rows_of(dyad);
            let value = if rows > 1 { value - (rows as f64).ln() } else { value };
            for _ in 0..rows * self.copies(cell) as usize {
                out.dyads.push(dyad);
                out.listed.push(value);
            }
        }
    }
}
