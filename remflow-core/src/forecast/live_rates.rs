//! The rates of all rows of a model as it stands.

use std::ops::Range;

use itertools::Either;

use super::grid::log_rate_of_end;
use super::model::{LiveBlock, LiveModel};
use super::pair_rows;
use super::ranked_rows::RankedRows;
use super::sorted_cells::SortedCells;
use crate::design::Part;
use crate::sums::{Predictor, Rates, log_sum};
use crate::support::Result;

/// Reading one of a set takes as long as passing over this many cells of the store.
const CELLS_PER_EXCEPTION: usize = 2;

impl LiveModel {
    /// Those of some blocks: of all rows, or of those that `only` one actor sends.
    pub fn rates(&mut self, blocks: Range<usize>, only: Option<u32>) -> Result<Rates<'_>> {
        let blocks = self.write_all(blocks, only)?;
        Rates::new(&mut self.predictors[blocks])
    }

    /// The same if nothing is drawn from them, so that a pair part need not list all rows. Nor need
    /// the blocks list the cells that are `sorted`, which has an item for each block or is empty.
    pub fn ranked<'a>(
        &'a mut self,
        blocks: Range<usize>,
        only: Option<u32>,
        sorted: &'a [Option<SortedCells>],
    ) -> Result<RankedRows<'a>> {
        let sorted =
            Vec::from_iter(sorted.iter().map(|it| it.as_ref().filter(|it| it.is_complete())));
        let has_pairs = self.blocks.iter().any(|it| it.expression.pair_program().is_some());
        let has_sorted = sorted.iter().any(Option::is_some);
        if (has_pairs || has_sorted) && only.is_none() && !self.history.is_of_mutual_choices() {
            self.write(blocks.clone(), None, Some(&sorted))?;
            let mut margins = Vec::from_iter(blocks.clone().map(|it| self.margins(it, &sorted)));
            let own = self.share_out(blocks.clone(), &mut margins);
            let log_total = log_sum(&mut margins[own.start - blocks.start..].concat());
            let open = |Predictor { pairs, senders, receivers, dyads, .. }: &mut Predictor| {
                pairs.as_mut().is_none_or(|it| it.open([senders, receivers], dyads, 0.0, log_total))
            };
            if self.predictors[own.clone()].iter_mut().all(open) {
                let sorted = Vec::from_iter(sorted.into_iter().take(own.end).skip(own.start));
                let size = sorted.iter().flatten().map(|it| it.size).sum();
                let rates = Rates::new(&mut self.predictors[own])?.beside(size);
                let log_total = has_sorted.then_some(log_total);
                return Ok(RankedRows { rates, sorted, log_total, values: &self.values });
            }
        }
        let own = self.write_all(blocks, only)?;
        let rates = Rates::new(&mut self.predictors[own])?;
        Ok(RankedRows { rates, sorted: Vec::new(), log_total: None, values: &self.values })
    }

    /// Lists all cells of some blocks, and returns the blocks that have the rows.
    fn write_all(&mut self, blocks: Range<usize>, only: Option<u32>) -> Result<Range<usize>> {
        self.write(blocks.clone(), only, None)?;
        let has_choices = self.has_both_parts(&blocks);
        let margins = blocks.clone().filter(|_| has_choices).map(|it| self.margins(it, &[]));
        let mut margins = Vec::from_iter(margins);
        Ok(self.share_out(blocks, &mut margins))
    }

    /// Whether these are the senders and the choices of an actor model.
    fn has_both_parts(&self, blocks: &Range<usize>) -> bool {
        matches!(&self.predictors[blocks.clone()], [_, choices] if choices.part == Part::Receiver)
    }

    fn margins(&mut self, block: usize, sorted: &[Option<&SortedCells>]) -> Vec<f64> {
        let (listed, expression) = (&self.predictors[block], &mut self.blocks[block].expression);
        match sorted.get(block) {
            Some(Some(sorted)) => sorted.margins(listed, expression, &self.values),
            _ => listed.margins(),
        }
    }

    /// Gives the choices of an actor model the rates of its senders. Returns the blocks that have
    /// the rows.
    fn share_out(&mut self, blocks: Range<usize>, margins: &mut [Vec<f64>]) -> Range<usize> {
        match margins {
            [of_senders, of_choices] if self.has_both_parts(&blocks) => {
                self.predictors[blocks.start + 1].share_out(of_choices, of_senders);
                blocks.start + 1..blocks.end
            }
            _ => blocks,
        }
    }

    /// Fills the predictors of some blocks. Where it is known which cells are `sorted`, the
    /// predictors serve only ranks.
    fn write(
        &mut self,
        blocks: Range<usize>,
        only: Option<u32>,
        sorted: Option<&[Option<&SortedCells>]>,
    ) -> Result<()> {
        let senders = only.map_or(0..self.values.actors() as u32, |it| it..it + 1);
        let (point, values) = (self.points(), &mut self.values);
        for at in blocks {
            let (block, out) = (&mut self.blocks[at], &mut self.predictors[at]);
            if block.expression.is_forgotten() {
                block.expression.update(values);
            }
            block.pairs = out.pairs.take().or(block.pairs.take());
            let expression = &block.expression;
            let rows_of = |dyad| block.rows_of(self.active.as_ref(), dyad);
            let lists_few = match expression.has_background {
                true => sorted.is_some_and(|all| all.get(at).is_some_and(Option::is_some)),
                false => {
                    only.is_none()
                        && CELLS_PER_EXCEPTION * expression.exceptions.len() < values.dyads.len()
                }
            };
            let cells = match lists_few {
                true => Either::Left(&expression.exceptions),
                false => Either::Right(values.sorted_cells(senders.clone())),
            };
            expression.write(cells.into_iter(), senders.clone(), None, rows_of, out);
            let LiveBlock { expression, is_end, pairs, .. } = block;
            match expression.pair_program() {
                Some(_) if sorted.is_some() => {
                    let pairs = pairs.take().unwrap_or_default();
                    pair_rows::by_classes(expression, values, point, pairs, out)?;
                }
                Some(_) => {
                    pair_rows::check_size(out)?;
                    pair_rows::list(expression, values, out);
                }
                None => {}
            }
            if *is_end && self.step > 0.0 {
                out.listed.iter_mut().for_each(|log| *log = log_rate_of_end(*log, self.step));
            }
            if self.history.is_of_mutual_choices() {
                out.coordinate();
            }
        }
        Ok(())
    }
}
