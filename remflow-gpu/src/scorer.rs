//! The host's side of `scoring.cu`: from the sums of a launch to its share of the results.

#![expect(unsafe_code, reason = "all that this module does is launch kernels")]

use std::ops::Range;

use cudarc::driver::CudaFunction;
use remflow_core::likelihood::{Rule, Scoring};
use remflow_core::math::{Order, packed};
use remflow_core::{Control, Result};

use crate::layout::Scratch;
use crate::queue::{DeviceBuffer, Queue, Word, words};
use crate::source::{self, SumTiles, WARP};

/// An evaluator for the rows of one row block.
pub(crate) trait Summer: Send {
    fn basis(&self) -> &Basis;

    /// Leaves the sums of each step of the launch in its `merged`.
    fn sum(&mut self, queue: &mut Queue, launch: &Launch) -> Result<()>;
}

/// How a row block's features make up the statistics.
pub(crate) struct Basis {
    pub sums: SumTiles,
    /// For each statistic and role, the position of its feature in (1, features), or 0.
    pub features: DeviceBuffer<u32>,
    /// For each step, the statistics where all features are 0.
    pub offsets: DeviceBuffer<f64>,
    pub offset_stride: usize,
    pub is_mirrored: bool,
}

/// The events, and the rule of each step.
pub(crate) struct Scorer {
    pub statistics: usize,
    pub references: DeviceBuffer<f64>,
    events: DeviceBuffer<f64>,
    event_starts: DeviceBuffer<usize>,
    pub rules: DeviceBuffer<u32>,
    waiting_times: DeviceBuffer<f64>,
    centre: DeviceBuffer<f64>,
    merge_parts: CudaFunction,
    row_block_moments: CudaFunction,
    score_steps: CudaFunction,
    add_steps: CudaFunction,
}

impl Scorer {
    pub fn new(queue: &mut Queue, scoring: &Scoring) -> Result<Self> {
        let names = ["merge_parts", "row_block_moments", "score_steps", "add_steps"];
        let [merge_parts, row_block_moments, score_steps, add_steps] =
            queue.kernels(&source::scoring(), names)?;
        let rules: Vec<Rule> = (0..scoring.steps()).map(|step| scoring.rule(step)).collect();
        let waiting_time = |&rule: &Rule| match rule {
            Rule::Rates { waiting_time } => waiting_time,
            _ => 0.0,
        };
        let (events, event_starts) = scoring.events();
        Ok(Self {
            statistics: scoring.centre().len(),
            references: queue.upload(&Vec::from_iter(
                (0..scoring.steps()).flat_map(|step| scoring.reference(step)).copied(),
            ))?,
            events: queue.upload(events)?,
            event_starts: queue.upload(event_starts)?,
            waiting_times: queue.upload(&Vec::from_iter(rules.iter().map(waiting_time)))?,
            rules: queue.upload(&Vec::from_iter(rules.into_iter().map(source::rule_number)))?,
            centre: queue.upload(scoring.centre())?,
            merge_parts,
            row_block_moments,
            score_steps,
            add_steps,
        })
    }

    /// The floats of one result: the packed matrix of the value, the score and the information.
    pub fn entries(&self) -> usize {
        packed::len(self.statistics + 1)
    }
}

/// Some steps and some vectors of coefficients, with the scratch space that the layout gives them.
#[derive(Clone)]
pub(crate) struct Launch<'a> {
    pub scorer: &'a Scorer,
    pub steps: Range<usize>,
    pub betas: Word,
    pub vectors: usize,
    pub order: Order,
    pub tables: &'a DeviceBuffer<f64>,
    pub merged: Word,
    /// Two more places like `merged`, for the general sweep.
    pub spares: [Word; 2],
    pub control: &'a Control,
    /// Where in `tables` each step's share of each entry of each vector's result ends up.
    pub shares: usize,
    moments: usize,
}

impl<'a> Launch<'a> {
    pub fn new(
        scorer: &'a Scorer,
        steps: Range<usize>,
        (betas, vectors): (Word, usize),
        order: Order,
        (space, sizes): (&'a DeviceBuffer<f64>, Scratch),
        control: &'a Control,
    ) -> Self {
        assert!(vectors * sizes.total() <= space.len());
        let merged = vectors * sizes.tables;
        let spares = [0, 1].map(|at| merged + vectors * (sizes.merged + at * sizes.spare));
        let moments = spares[1] + vectors * sizes.spare;
        let shares = moments + vectors * sizes.moments;
        let (tables, merged, spares) = (space, space.at(merged), spares.map(|at| space.at(at)));
        Self {
            scorer,
            steps,
            betas,
            vectors,
            order,
            tables,
            merged,
            spares,
            control,
            shares,
            moments,
        }
    }

    /// The same for one of its vectors, whose `sums` go where they would have gone.
    pub fn of_vector(&self, vector: usize, sums: SumTiles) -> Self {
        let skip = |floats: usize| (vector * floats * size_of::<f64>()) as Word;
        Self {
            betas: self.betas + skip(self.scorer.statistics),
            merged: self.merged + skip(sums.lines() * self.steps.len()),
            vectors: 1,
            ..self.clone()
        }
    }

    /// Adds up the parts of each step, and the sums in `earlier`, into `out`. With `marks`, it
    /// leaves the other steps alone.
    ///
    /// # Safety
    /// `slots_before` must point to the slots of the tables before each step and after the last.
    /// `earlier` and `out` must be different ones of `merged` and the `spares` that there are.
    pub unsafe fn merge(
        &self,
        queue: &mut Queue,
        sums: SumTiles,
        slots_before: Word,
        earlier: Option<Word>,
        marks: Option<Word>,
        out: Word,
    ) -> Result<()> {
        let (steps, lines, earlier) = (self.steps.len(), sums.lines(), earlier.unwrap_or(0));
        let arguments = words![
            self.tables.at(0),
            slots_before,
            steps,
            lines,
            self.vectors,
            earlier,
            marks.unwrap_or(0),
            out
        ];
        // SAFETY: the caller vouches for the slots, and `out` has room for the widest row block.
        unsafe { queue.launch(&self.scorer.merge_parts, self.vectors * lines * steps, &arguments) }
    }

    /// Adds these steps to `totals`, which has a result for each vector from the `first` on.
    /// The first span of a pass starts them afresh.
    pub fn run(
        &self,
        queue: &mut Queue,
        row_blocks: &mut [Box<dyn Summer>],
        totals: &DeviceBuffer<f64>,
        first: usize,
        is_first_span: bool,
    ) -> Result<()> {
        let (scorer, start, steps) = (self.scorer, self.steps.start, self.steps.len());
        let lines = self.vectors * scorer.entries();
        assert!(first * scorer.entries() + lines <= totals.len());
        for (index, row_block) in row_blocks.iter_mut().enumerate() {
            row_block.sum(queue, self)?;
            let basis = row_block.basis();
            let arguments = words![
                self.merged,
                basis.sums.lines(),
                basis.features.at(0),
                basis.offsets.at(start * basis.offset_stride),
                basis.offset_stride,
                basis.is_mirrored,
                self.betas,
                scorer.statistics,
                steps,
                self.vectors,
                self.tables.at(self.moments + index * lines * steps),
            ];
            // SAFETY: the basis describes the merged sums, and the layout counted the row blocks.
            unsafe { queue.launch(&scorer.row_block_moments, lines * steps, &arguments) }?;
        }
        let shares = self.tables.at(self.shares);
        let to_score = words![
            self.tables.at(self.moments),
            row_blocks.len(),
            scorer.rules.at(start),
            scorer.waiting_times.at(start),
            scorer.events.at(0),
            scorer.event_starts.at(start),
            scorer.references.at(start * scorer.statistics),
            scorer.centre.at(0),
            self.betas,
            scorer.statistics,
            steps,
            self.vectors,
            shares,
        ];
        let to_add =
            words![shares, steps, lines, is_first_span, totals.at(first * scorer.entries())];
        // SAFETY: the scorer has all steps, the layout sized the shares, and `totals` is checked.
        unsafe {
            queue.launch(&scorer.score_steps, lines * steps, &to_score)?;
            queue.launch(&scorer.add_steps, lines * WARP, &to_add)
        }
    }
}
