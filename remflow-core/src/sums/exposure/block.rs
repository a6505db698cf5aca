//! The intervals of one block, from its tape: a row's interval ends when a value that it reads changes.

use std::ops::Range;
use std::sync::Arc;

use super::Labelling;
use super::batch::ExposureBatch;
use crate::data::{Dyad, RiskSet, Row, Side};
use crate::design::{
    BATCH, Design, Input, Machine, NO_CELL, Program, RawValues, RowBlock, TapeColumns, TapeValues,
    Units,
};
use crate::math::Isa;
use crate::support::{Control, Result};

pub(super) struct BlockIntervals {
    /// Its steps among those of the whole statistics.
    pub steps: Range<usize>,
    labelling: Arc<Labelling>,
    block: Arc<RowBlock>,
    riskset: RiskSet,
    /// The statistics and any log of a row's count.
    program: Arc<Program>,
    statistics: usize,
    /// For each leaf, whether it is read of the sender, and whether of the receiver.
    reads: Vec<[bool; 2]>,
    /// Without a background, the unit of each cell.
    units: Vec<u32>,
}

impl BlockIntervals {
    /// One for each block of each sequence. `None` if values move although nothing on a tape changes.
    pub fn all(design: &Design, labelling: &Arc<Labelling>) -> Result<Option<Vec<Self>>> {
        let mut walks = Vec::new();
        for (own, first_step) in design.runs() {
            let (Some(columns), Some(blocks)) = (own.tape_columns(), own.blocks()?) else {
                return Ok(None);
            };
            let labelling = match design.pool() {
                None => labelling.clone(),
                Some(_) => {
                    let units = Units::of(own)?;
                    let in_pool =
                        |unit| labelling.units.with_id(design.id_in_pool(own, units.id(unit)));
                    let labels =
                        (0..units.len()).map(|unit| labelling.labels[in_pool(unit)]).collect();
                    Arc::new(Labelling { units, labels })
                }
            };
            walks.extend(
                blocks.iter().map(|block| Self::new(columns, block, &labelling, first_step)),
            );
        }
        Ok(walks.into_iter().collect())
    }

    fn new(
        columns: &TapeColumns,
        block: &Arc<RowBlock>,
        labelling: &Arc<Labelling>,
        first_step: usize,
    ) -> Option<Self> {
        let (program, tape) = (columns.program_of(block.index), &block.tape);
        let mut reads = vec![[false; 2]; tape.actors.leaves];
        for input in program.inputs() {
            match *input {
                Input::Global(_) => return None,
                Input::Sender(leaf) => reads[leaf][0] = true,
                Input::Receiver(leaf) => reads[leaf][1] = true,
                Input::Cell(_) => {}
            }
        }
        let unit = |&dyad: &Dyad| {
            labelling.units.with_id(columns.risk_sets.id(Row { dyad, block: block.index as u32 }))
                as u32
        };
        let units = tape.dyads.iter().filter(|_| !block.has_background).map(unit).collect();
        Some(Self {
            steps: first_step..first_step + tape.steps,
            labelling: labelling.clone(),
            block: block.clone(),
            riskset: columns.risk_sets.riskset(),
            program,
            statistics: columns.len(),
            reads,
            units,
        })
    }

    /// About how many intervals end before `step`.
    pub fn count(&self, step: usize) -> f64 {
        let (block, tape, step) = (&self.block, &self.block.tape, step - self.steps.start);
        let rows = match block.has_background {
            true => block.actors() as f64 / if block.is_mirrored { 2.0 } else { 1.0 },
            false => tape.dyads.len() as f64 / block.actors() as f64,
        };
        let sides = tape.actors.at(step).iter().flat_map(|change| self.reads[change.leaf as usize]);
        rows * sides.filter(|&is_read| is_read).count() as f64 + tape.cells.at(step).len() as f64
    }

    pub fn visit(
        &self,
        slab: Range<usize>,
        control: &Control,
        sink: &mut dyn FnMut(&ExposureBatch),
    ) -> Result<()> {
        let own = |step: usize| step.clamp(self.steps.start, self.steps.end) - self.steps.start;
        let slab = own(slab.start)..own(slab.end);
        if slab.is_empty() {
            return Ok(());
        }
        let (tape, actors, first) = (&self.block.tape, self.block.actors(), slab.start as u32);
        let mut cursor = IntervalCursor {
            walk: self,
            values: TapeValues::new(tape),
            changed: [vec![first; actors], vec![first; actors], vec![first; tape.dyads.len()]],
            rows: Vec::with_capacity(BATCH),
            loaded: 0,
            machine: Machine::new(&self.program, Isa::best()),
            batch: ExposureBatch::new(self.statistics),
            sink,
        };
        for step in slab.start + 1..=slab.end {
            control.check()?;
            cursor.values.seek(tape, step - 1);
            if step == slab.end {
                for sender in 0..actors as u32 {
                    control.check()?;
                    cursor.end_actor(0, sender, step as u32);
                }
            } else {
                cursor.end_changed(step);
            }
            cursor.load();
        }
        cursor.flush();
        Ok(())
    }
}

struct IntervalCursor<'a> {
    walk: &'a BlockIntervals,
    values: TapeValues,
    /// The latest step at which each sender, receiver and cell changed. A row's interval began at the
    /// latest of its three, so nothing is kept by row.
    changed: [Vec<u32>; 3],
    /// The dyad and the cell of each interval in the batch. The first `loaded` have their inputs.
    rows: Vec<(Dyad, u32)>,
    loaded: usize,
    machine: Machine,
    batch: ExposureBatch,
    sink: &'a mut dyn FnMut(&ExposureBatch),
}

impl IntervalCursor<'_> {
    fn end_changed(&mut self, step: usize) {
        let (walk, tape) = (self.walk, &self.walk.block.tape);
        for change in tape.actors.at(step) {
            for side in (0..2).filter(|&side| walk.reads[change.leaf as usize][side]) {
                self.end_actor(side, change.owner, step as u32);
            }
        }
        for cell in tape.cells.at(step).iter().map(|change| change.owner) {
            self.end(tape.dyads[cell as usize], cell, step as u32);
            self.changed[2][cell as usize] = step as u32;
        }
    }

    /// Ends the intervals of all rows that `actor` sends, on side 0, or receives.
    fn end_actor(&mut self, side: usize, actor: u32, step: u32) {
        if self.changed[side][actor as usize] == step {
            return;
        }
        let (walk, own) = (self.walk, Side::BOTH[side]);
        let cells = walk.block.tape.cells_of(own, actor);
        self.end_line(cells, |other| own.first(Dyad::new(actor, other)), step);
        self.changed[side][actor as usize] = step;
    }

    fn end_line(
        &mut self,
        cells: impl Iterator<Item = u32>,
        dyad_with: impl Fn(u32) -> Dyad,
        step: u32,
    ) {
        let block = &self.walk.block;
        let mut cells = cells.map(|cell| (block.tape.dyads[cell as usize], cell)).peekable();
        if !block.has_background {
            return cells.for_each(|(dyad, cell)| self.end(dyad, cell, step));
        }
        for dyad in (0..block.actors() as u32).map(dyad_with) {
            let cell = cells.next_if(|(own, _)| *own == dyad).map_or(NO_CELL, |(_, cell)| cell);
            self.end(dyad, cell, step);
        }
    }

    #[inline(always)]
    fn end(&mut self, dyad: Dyad, cell: u32, step: u32) {
        let ([senders, receivers, cells], block) = (&self.changed, &self.walk.block);
        let of_cell = cells.get(cell as usize).copied().unwrap_or(0);
        let from =
            senders[dyad.sender as usize].max(receivers[dyad.receiver as usize]).max(of_cell);
        let is_no_row =
            !self.walk.riskset.allows(dyad) || (block.is_mirrored && dyad.sender > dyad.receiver);
        if from == step || (block.has_background && is_no_row) {
            return;
        }
        let before = self.walk.steps.start as u32;
        self.batch.steps[self.rows.len()] = before + from..before + step;
        self.rows.push((dyad, cell));
        if self.rows.len() == BATCH {
            self.load();
            self.flush();
        }
    }

    /// Reads the inputs of the new intervals, before they change.
    fn load(&mut self) {
        self.values.load(&mut self.machine, self.loaded, self.rows[self.loaded..].iter().copied());
        self.loaded = self.rows.len();
    }

    fn flush(&mut self) {
        let (walk, len, batch) = (self.walk, self.rows.len(), &mut self.batch);
        if len == 0 {
            return;
        }
        self.machine.run(len);
        for k in 0..walk.statistics {
            batch.slots(Some(k)).copy_from_slice(self.machine.output(k));
        }
        let weights = batch.slots(None);
        weights.fill(1.0);
        if walk.program.len() > walk.statistics {
            weights.copy_from_slice(self.machine.output(walk.statistics));
            Isa::best().exp(weights);
        }
        let (riskset, block) = (&walk.riskset, walk.block.index as u32);
        for (label, (dyad, cell)) in batch.labels.iter_mut().zip(self.rows.drain(..)) {
            *label = walk.labelling.labels[match walk.block.has_background {
                true => riskset.id(Row { dyad, block }) as usize,
                false => walk.units[cell as usize] as usize,
            }];
        }
        batch.close(len);
        (self.sink)(batch);
        self.loaded = 0;
    }
}
