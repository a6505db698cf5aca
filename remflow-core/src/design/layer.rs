//! The rows of one type, split into background and cells.

use std::ops::Range;
use std::sync::Arc;

use super::columns::Columns;
use super::expr::Expr;
use super::program::{Input, Program};
use super::reader::Reader;
use super::shape::Shape;
use super::tape::Tape;
use super::workload::{Sensitivity, Workload};
use crate::error::Result;
use crate::history::Side;
use crate::limits;

/// Above this share of live cells, subtracting them from a background costs more than it saves.
const CROWDED: f64 = 0.6;

/// What one cell takes in a tape and in the state of one worker, at the least.
const BYTES_PER_CELL: f64 = 64.0;

/// The kinds of feature, in the order in which they are numbered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Role {
    Sender,
    Receiver,
    Cell,
}

impl From<Side> for Role {
    fn from(side: Side) -> Self {
        match side {
            Side::Sender => Self::Sender,
            Side::Receiver => Self::Receiver,
        }
    }
}

/// A row's statistics, less those of the step's reference row, are `offsets` plus each feature's
/// distance from its anchor, added to the statistic that the feature belongs to.
///
/// With a background, every ordered pair of different actors is a row, and cell features are zero
/// outside the live cells. Without one, the rows are the tape's cells.
#[derive(Debug)]
#[doc(hidden)]
pub struct Layer {
    pub tape: Arc<Tape>,
    pub has_background: bool,
    /// Whether each undirected row appears in both orders, and so counts half.
    pub is_mirrored: bool,
    /// The statistic that each feature belongs to.
    pub statistics: Vec<usize>,
    /// For each actor, whether it sends, and whether it receives, in some row.
    pub in_rows: [Vec<bool>; 2],
    pub(crate) sensitivity: Sensitivity,
    pub(crate) workload: Workload,
    programs: [Arc<Program>; 3],
    /// Per step, the anchors and then the offsets.
    origins: Vec<f64>,
}

impl Layer {
    pub(crate) fn all(columns: &Columns) -> Result<Vec<Arc<Self>>> {
        let riskset = columns.frame.history.riskset();
        let with_rows =
            (0..riskset.layers()).filter(|&index| !riskset.layer_positions(index).is_empty());
        with_rows.map(|index| Self::new(columns, index).map(Arc::new)).collect()
    }

    fn new(columns: &Columns, index: usize) -> Result<Self> {
        let (history, exprs) = (&columns.frame.history, &columns.exprs[index]);
        let shapes: Vec<_> = exprs.iter().map(Shape::of).collect();
        let is_sparse = history.riskset().is_full() && shapes.iter().all(Option::is_some);
        let shapes = shapes
            .into_iter()
            .zip(exprs)
            .map(|(shape, expr)| shape.unwrap_or_else(|| Shape::cell(expr.clone())));

        let mut features: [Vec<(usize, Expr)>; 3] = Default::default();
        for (statistic, shape) in shapes.enumerate() {
            for (list, part) in features.iter_mut().zip([shape.sender, shape.receiver, shape.cell])
            {
                list.extend((!part.is(0.0)).then_some((statistic, part)));
            }
        }
        let mut leaves = columns.leaves.clone();
        let programs = features
            .each_ref()
            .map(|list| Program::new(list.iter().map(|(_, expr)| expr), &mut leaves));
        let sensitivity = Sensitivity::new(&programs, leaves.actors.len());

        let actors = history.actors().len();
        let sparse = is_sparse.then(|| Workload::new(&columns.tape, &sensitivity, true));
        let sparse =
            sparse.filter(|work| work.mean_live() < CROWDED * actors as f64 * (actors - 1) as f64);
        let has_background = sparse.is_some();
        let (tape, workload) = match sparse {
            Some(workload) => (columns.tape.clone(), workload),
            None => {
                let tape = explicit_tape(columns, index)?;
                let workload = Workload::new(&tape, &sensitivity, false);
                (Arc::new(tape), workload)
            }
        };
        let mut in_rows = [vec![has_background; actors], vec![has_background; actors]];
        for dyad in tape.dyads.iter().filter(|_| !has_background) {
            in_rows[0][dyad.sender as usize] = true;
            in_rows[1][dyad.receiver as usize] = true;
        }
        let unanchored = if has_background { features[2].len() } else { 0 };
        let features = features.concat();
        Ok(Self {
            origins: origins(columns, index, &features, features.len() - unanchored),
            statistics: features.iter().map(|&(statistic, _)| statistic).collect(),
            is_mirrored: has_background && !history.is_directed(),
            tape,
            has_background,
            in_rows,
            sensitivity,
            workload,
            programs,
        })
    }

    pub fn program(&self, role: Role) -> &Arc<Program> {
        &self.programs[role as usize]
    }

    /// The numbers of the features of one kind.
    pub fn features(&self, role: Role) -> Range<usize> {
        let start = self.programs[..role as usize].iter().map(|program| program.len()).sum();
        start..start + self.program(role).len()
    }

    pub fn actors(&self) -> usize {
        self.tape.actors.owners
    }

    /// The most rows with values of their own at one step.
    pub fn most_cells(&self) -> u64 {
        self.workload.most_live() >> u8::from(self.is_mirrored)
    }

    /// The cells that a sweep visits at an average step.
    pub fn mean_live(&self) -> f64 {
        self.workload.mean_live()
    }

    /// Whether features move at time points at which no raw value changes.
    pub fn varies_in_time(&self) -> bool {
        self.programs
            .iter()
            .flat_map(|program| program.inputs())
            .any(|input| matches!(input, Input::Global(_)))
    }

    /// The features of the step's reference dyad. Sums of squares are taken around them, so that
    /// a covariate far from zero loses no digits. With a background, cell features have anchor 0.
    pub fn anchors(&self, step: usize) -> &[f64] {
        &self.origin(step)[..self.statistics.len()]
    }

    /// The statistics of a row whose features are at their anchors, less the reference row's.
    pub fn offsets(&self, step: usize) -> &[f64] {
        &self.origin(step)[self.statistics.len()..]
    }

    fn origin(&self, step: usize) -> &[f64] {
        let width = self.origins.len() / self.tape.steps;
        &self.origins[step * width..][..width]
    }

    /// The memory that it does not share with the columns.
    pub fn own_bytes(&self) -> f64 {
        let tape = if self.has_background { 0.0 } else { self.tape.bytes() };
        tape + (size_of_val(&*self.origins) + size_of_val(&*self.workload.loads)) as f64
    }
}

fn explicit_tape(columns: &Columns, index: usize) -> Result<Tape> {
    let riskset = columns.frame.history.riskset();
    let what =
        format!("visiting all {} rows of the risk set, as these effects require,", riskset.size());
    limits::check_memory(&what, riskset.size() as f64 * BYTES_PER_CELL)?;
    limits::check("the number of cells", riskset.size() as usize, limits::CELLS)?;
    Ok(columns.tape.on(riskset.layer_dyads(index)))
}

/// The anchors of the first `anchored` features, zeros for the rest, and the offsets, per step.
fn origins(
    columns: &Columns,
    index: usize,
    features: &[(usize, Expr)],
    anchored: usize,
) -> Vec<f64> {
    let (frame, count) = (&columns.frame, columns.len());
    // In a single layer the reference row is the anchor's own, so its statistics cancel.
    let wholes = columns.exprs.iter().flatten().filter(|_| columns.exprs.len() > 1);
    let outputs = features.iter().map(|(_, expr)| expr).chain(wholes);
    let program = Program::new(outputs, &mut columns.leaves.clone());

    let width = features.len() + count;
    let mut origins = vec![0.0; frame.steps() * width];
    let queries = (0..frame.steps()).map(|step| (step, frame.reference(step)));
    Reader::new(&columns.tape, &program).read(queries, |_, batch, machine| {
        for (at, &(step, row)) in batch.iter().enumerate() {
            let (anchors, offsets) = origins[step * width..][..width].split_at_mut(features.len());
            let whole =
                |layer: usize, k: usize| machine.output(features.len() + layer * count + k)[at];
            for (k, offset) in
                offsets.iter_mut().enumerate().filter(|_| row.layer as usize != index)
            {
                *offset = whole(index, k) - whole(row.layer as usize, k);
            }
            for (feature, &(statistic, _)) in features.iter().enumerate() {
                match feature < anchored {
                    true => anchors[feature] = machine.output(feature)[at],
                    false => offsets[statistic] -= machine.output(feature)[at],
                }
            }
        }
    });
    origins
}
