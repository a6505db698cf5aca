//! The rates of all rows of a model as it stands.

use std::ops::Range;

use super::grid::log_rate_of_end;
use super::model::{LiveBlock, LiveModel};
use super::pair_rows;
use crate::design::Part;
use crate::sums::{Predictor, Rates, log_sum};
use crate::support::Result;

impl LiveModel {
    /// Those of some blocks: of all rows, or of those that `only` one actor sends.
    pub fn rates(&mut self, blocks: Range<usize>, only: Option<u32>) -> Result<Rates<'_>> {
        let blocks = self.write(blocks, only, false)?;
        Rates::new(&mut self.predictors[blocks])
    }

    /// The same if nothing is drawn from them, so that a pair part need not list all rows.
    pub fn rates_for_ranks(
        &mut self,
        blocks: Range<usize>,
        only: Option<u32>,
    ) -> Result<Rates<'_>> {
        let has_pairs = self.blocks.iter().any(|it| it.expression.pair_program().is_some());
        if has_pairs && only.is_none() && !self.history.is_of_mutual_choices() {
            let own = self.write(blocks.clone(), None, true)?;
            // In an actor model the first block has the senders, whose rates the choices share out.
            let totals = if own == blocks { own.clone() } else { blocks.start..own.start };
            let margins = self.predictors[totals].iter().flat_map(Predictor::margins);
            let log_total = log_sum(&mut margins.collect());
            let open = |Predictor { pairs, senders, receivers, dyads, .. }: &mut Predictor| {
                pairs.as_mut().is_none_or(|it| it.open([senders, receivers], dyads, 0.0, log_total))
            };
            if self.predictors[own.clone()].iter_mut().all(open) {
                return Rates::new(&mut self.predictors[own]);
            }
        }
        self.rates(blocks, only)
    }

    /// Fills the predictors of some blocks, and returns those that have the rows.
    fn write(
        &mut self,
        mut blocks: Range<usize>,
        only: Option<u32>,
        by_classes: bool,
    ) -> Result<Range<usize>> {
        let senders = only.map_or(0..self.values.actors() as u32, |it| it..it + 1);
        let (point, values) = (self.points(), &mut self.values);
        for (block, out) in
            self.blocks[blocks.clone()].iter_mut().zip(&mut self.predictors[blocks.clone()])
        {
            let LiveBlock { expression, is_end, kind, pairs, .. } = block;
            if expression.is_forgotten() {
                expression.update(values);
            }
            *pairs = out.pairs.take().or(pairs.take());
            let active = self.active.as_ref().filter(|_| *is_end);
            let rows_of = |dyad| active.map_or(1, |it| it.rows_of(*kind, dyad));
            expression.write(values, senders.clone(), None, rows_of, out);
            match expression.pair_program() {
                Some(_) if by_classes => {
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
        if let [of_senders, choices] = &mut self.predictors[blocks.clone()]
            && choices.part == Part::Receiver
        {
            choices.share_out(of_senders);
            blocks.start += 1;
        }
        Ok(blocks)
    }
}
