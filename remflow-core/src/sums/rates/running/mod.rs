//! Ranks at each step of a design, at about the cost of what each event changes.
//!
//! It serves the blocks whose values move only with the tape.

mod bins;
mod by_classes;
mod by_rows;
mod choices;
mod class_tables;
mod hubs;
#[cfg(test)]
mod tests;
mod top_cells;

use std::ops::Range;
use std::sync::Arc;

use super::log_rates;
use super::predictor::Unlisted;
use super::ranking::RowTotal;
use crate::data::Dyad;
use crate::design::{Design, NOT_AT_RISK, Part, RowBlock, Scope};
use crate::support::Result;
use by_classes::ClassCounts;
use by_rows::RowCounts;
use choices::ChoiceRanks;
use class_tables::ClassTables;

/// Beyond this range of the predictor, some rates would underflow.
const WIDEST: f64 = 500.0;

/// Each run begins with all actors and cells.
const SHORTEST_RUN: usize = 256;

/// What all threads share of one block. A row's *value* is its predictor, measured from the anchors
/// of the first step.
struct StillBlock {
    block: Arc<RowBlock>,
    beta: Vec<f64>,
    /// The sum of the largest sizes of the predictor's terms.
    size: f64,
}

impl StillBlock {
    /// What a row's value lacks of its log rate, as the moments of `step` measure that.
    fn offset(&self, step: usize) -> f64 {
        self.block.log_offset(0, step, &self.beta)
    }

    /// Values that differ by no more than this are equal.
    fn tolerance(&self, offset: f64) -> f64 {
        (self.beta.len() + 4) as f64 * f64::EPSILON * (2.0 * self.size + offset.abs() + 1.0)
    }

    /// Values above the first are greater than that of the rate exp(`log`), and those above the
    /// second as great.
    fn bounds(&self, log: f64, offset: f64) -> [f64; 2] {
        let (value, tolerance) = (log - offset, self.tolerance(offset));
        [value + tolerance, (value - tolerance).next_down()]
    }
}

/// Counts of the rows of a block by their values. An undirected row may count in both orders.
trait Counts {
    /// Moves on to a later `step`. Returns the largest value and the first row within `tolerance`
    /// of it, or `None` if the counts do not serve beside a total rate of exp(`log_total`).
    fn open(&mut self, step: usize, log_total: f64, tolerance: f64) -> Option<(f64, Dyad)>;

    /// The rows above one of the bounds that it was made for, with their rates divided by exp(`shift`).
    fn above(&self, bound: f64) -> RowTotal;

    fn shift(&self) -> f64;
}

/// For each block, what its counts need, if it can have any.
pub(crate) struct RankTables {
    blocks: Vec<Option<(StillBlock, Option<ClassTables>)>>,
    /// The only block of a model of choices, with its coefficients.
    choices: Option<(Arc<RowBlock>, Vec<f64>)>,
}

impl RankTables {
    pub fn new(design: &Design, beta: &[f64]) -> Result<Self> {
        let of_block = |block: &Arc<RowBlock>| {
            if block.scope != Scope::All || block.moves() {
                return None;
            }
            let (tables, size) = match ClassTables::new(block, beta) {
                Some((tables, size)) => (Some(tables), size),
                None if by_rows::pays(block) => (None, by_rows::size_of_terms(design, block, beta)),
                None => return None,
            };
            let (block, beta) = (block.clone(), beta.to_vec());
            Some((StillBlock { block, beta, size }, tables))
        };
        let blocks = design.blocks_for_sums()?.unwrap_or_default();
        let choices = blocks.first().filter(|it| ChoiceRanks::suit(it));
        Ok(Self {
            blocks: blocks.iter().map(of_block).collect(),
            choices: choices.map(|block| (block.clone(), beta.to_vec())),
        })
    }

    /// The fewest steps that are worth the start of a run. Counts by rows begin with all dyads.
    pub fn shortest_run(&self) -> usize {
        let by_rows = self.blocks.iter().flatten().filter(|it| it.1.is_none());
        let with_all_dyads = by_rows.filter(|it| it.0.block.has_background);
        with_all_dyads.map(|it| it.0.block.actors()).fold(SHORTEST_RUN, usize::max)
    }
}

/// One thread's ranks during a run of steps. It must be given rising ones.
pub(crate) struct RunningRanks<'a> {
    design: &'a Design,
    blocks: Vec<Option<(&'a StillBlock, Box<dyn Counts + 'a>)>>,
    choices: Option<ChoiceRanks<'a>>,
}

impl<'a> RunningRanks<'a> {
    pub fn new(tables: &'a RankTables, design: &'a Design, steps: Range<usize>) -> Self {
        let of_block = |(own, tables): &'a (StillBlock, Option<ClassTables>)| {
            let bounds = steps.clone().flat_map(|step| {
                let offset = own.offset(step);
                log_rates(design, step, &own.beta).flat_map(move |log| own.bounds(log, offset))
            });
            let bounds = Vec::from_iter(bounds);
            let counts: Box<dyn Counts> = match tables {
                Some(tables) => Box::new(ClassCounts::new(own, tables, bounds)),
                None => Box::new(RowCounts::new(own, bounds)?),
            };
            Some((own, counts))
        };
        Self {
            design,
            blocks: tables.blocks.iter().map(|it| it.as_ref().and_then(of_block)).collect(),
            choices: tables.choices.as_ref().map(|(block, beta)| ChoiceRanks::new(block, beta)),
        }
    }

    /// For each block that it serves, all its rows at a step whose moments have this `log_total`.
    pub fn at(&mut self, step: usize, log_total: f64) -> Vec<Option<Unlisted>> {
        let design = self.design;
        if let Some(choices) = &mut self.choices {
            return vec![choices.at(design, step, log_total)];
        }
        let of_block = |(own, counts): &mut (&StillBlock, Box<dyn Counts + 'a>)| {
            let (offset, share) = (own.offset(step), if own.block.is_mirrored { 0.5 } else { 1.0 });
            let (tolerance, total) = (own.tolerance(offset), log_total - offset);
            let (top, dyad) = counts.open(step, total - f64::ln(share), tolerance)?;
            let per_mass = share * (counts.shift() - total).exp();
            let above = |[greater, as_great]: [RowTotal; 2]| RowTotal {
                rows: share * greater.rows.midpoint(as_great.rows),
                mass: per_mass * greater.mass,
            };
            let of_event = |log| above(own.bounds(log, offset).map(|it| counts.above(it)));
            Some(Unlisted {
                all: match design.part() {
                    Part::Duration => above([counts.above(NOT_AT_RISK); 2]),
                    _ => RowTotal::default(),
                },
                above: log_rates(design, step, &own.beta).map(of_event).collect(),
                top: Some((top + offset, if own.block.is_mirrored { dyad.sorted() } else { dyad })),
                tolerance,
            })
        };
        self.blocks.iter_mut().map(|it| it.as_mut().and_then(of_block)).collect()
    }
}
