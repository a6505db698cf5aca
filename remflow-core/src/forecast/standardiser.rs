//! `scaling="std"` at the present moment.

use std::sync::Arc;

use itertools::Itertools;

use super::closures::LiveClosures;
use super::expression::{Extent, LiveExpression, Parts};
use super::pair_rows;
use super::presence::LivePresence;
use super::running_spread::{self, Present, RunningSpread};
use super::values::LiveValues;
use crate::data::Dyad;
use crate::design::{Expr, Leaf, Leaves, NO_CELL, Node, Program};
use crate::effects::Standard;
use crate::statistics::scale;
use crate::sums::Predictor;

pub(super) struct Standardiser {
    pub expression: LiveExpression,
    /// It computes the raw values in one piece, and so shows what they read.
    pub program: Arc<Program>,
    standard: Standard,
    values: Predictor,
    running: Option<RunningSpread>,
    /// Of all rows: their number, their mean less the global part, and their variance.
    moments: [f64; 3],
}

impl Standardiser {
    pub fn new(standard: Standard, closures: &LiveClosures, leaves: &mut Leaves) -> Self {
        let listed = standard.risk_sets.kind.listed_dyads(0).map(Extent::Listed);
        let extent = listed.unwrap_or_else(|| Extent::Rows(standard.risk_sets.riskset(), None));
        let (sets, present) = (&standard.risk_sets, [(); 2].map(|()| Expr::constant(0.0)));
        let closed = closures.of(0).filter(|_| sets.history.closures().is_some());
        let mask = sets.log_count(0, &present, None, closed);
        let expression =
            LiveExpression::new(&Parts::new([standard.raw.clone()], mask, extent), leaves);
        let (program, (values, running, moments)) =
            (Program::new([&standard.raw], leaves), Default::default());
        Self { expression, program, standard, values, running, moments }
    }

    pub fn is_choice(&self) -> bool {
        self.standard.risk_sets.is_choice()
    }

    /// Takes in what has changed, and sets the mean and the scale: of all rows, or of each choice.
    pub fn update(&mut self, values: &mut LiveValues, presence: &LivePresence) {
        self.expression.update(values);
        let present = self.present(presence);
        let moves_pairs = std::mem::take(&mut self.expression.has_new_pairs);
        if self.is_choice() {
            let senders = self.changed_choices(values, moves_pairs || !presence.changed.is_empty());
            return self.set_choices(values, present, &senders);
        }
        if self.follow(values, present, &presence.changed) || moves_pairs {
            self.moments = self.moments_of_all(values, present);
        }
        let [rows, mean, variance] = self.moments;
        self.set(values, 0, [rows, self.expression.global + mean, variance]);
    }

    /// Sets the mean and the scale of one sender's choice, whatever has changed.
    pub fn update_choice(&mut self, values: &mut LiveValues, presence: &LivePresence, sender: u32) {
        self.expression.update_row(values, sender);
        self.set_choices(values, self.present(presence), &[sender]);
    }

    /// The senders in whose choice some value is new, in order.
    fn changed_choices(&self, values: &LiveValues, are_all_new: bool) -> Vec<u32> {
        let are_all_new = are_all_new || values.changed.moves(&self.program);
        match &self.expression.changed {
            Some([senders, receivers, cells]) if receivers.is_empty() && !are_all_new => {
                let of_cells = cells.iter().map(|&cell| values.dyads[cell as usize].sender);
                of_cells.chain(senders.iter().copied()).sorted_unstable().dedup().collect()
            }
            _ => (0..values.actors() as u32).collect(),
        }
    }

    fn set_choices(&mut self, values: &mut LiveValues, present: Present, senders: &[u32]) {
        // With a pair part all rows are listed, and so those of one sender at a time.
        let at_once = if self.expression.pair_program().is_some() { 1 } else { usize::MAX };
        for senders in senders.chunks(at_once) {
            let moments = self.written(values, present, senders);
            senders
                .iter()
                .for_each(|&it| self.set(values, it, moments[(it - senders[0]) as usize]));
        }
    }

    fn present<'a>(&self, presence: &'a LivePresence) -> Present<'a> {
        let sides = self.standard.risk_sets.kind.sides(0);
        [sides[0], sides[sides.len() - 1]].map(|side| &presence.present[side as usize][..])
    }

    /// Updates the running sums, unless all values have moved. Returns whether any value is new.
    fn follow(&mut self, values: &LiveValues, present: Present, come_or_gone: &[u32]) -> bool {
        let expression = &self.expression;
        let (Some(changed), Some(running)) = (&expression.changed, &mut self.running) else {
            self.running = expression
                .changed
                .as_ref()
                .map(|_| RunningSpread::new(expression, values, present));
            return true;
        };
        running.update(expression, values, present, changed.each_ref().map(|it| &it[..]))
            | running.update(expression, values, present, [come_or_gone, come_or_gone, &[]])
    }

    fn moments_of_all(&mut self, values: &mut LiveValues, present: Present) -> [f64; 3] {
        let expression = &mut self.expression;
        let share = if expression.is_mirrored { 0.5 } else { 1.0 };
        let [rows, mean, variance] = if expression.pair_program().is_some() {
            running_spread::with_pairs(expression, values, present)
        } else {
            if self.running.as_ref().is_some_and(|it| !it.sums(expression).keeps_digits()) {
                self.running = Some(RunningSpread::new(expression, values, present));
            }
            match self.running.as_ref().map(|it| it.sums(expression)) {
                Some(sums) if sums.keeps_digits() => sums.moments(),
                _ => {
                    let senders = Vec::from_iter(0..values.actors() as u32);
                    let [rows, mean, variance] = self.written(values, present, &senders)[0];
                    return [rows, mean - self.expression.global, variance];
                }
            }
        };
        [share * rows, mean, variance]
    }

    /// As [`Predictor::mean_and_variance`], from the first of some sorted `senders` to the last.
    /// Only their own cells are visited.
    fn written(
        &mut self,
        values: &mut LiveValues,
        present: Present,
        senders: &[u32],
    ) -> Vec<[f64; 3]> {
        let range = senders[0]..senders[senders.len() - 1] + 1;
        let cells = values.sorted_cells(range.clone());
        let first = |sender: u32| cells.partition_point(|it| it.0.sender < sender);
        let runs = senders.chunk_by(|a, b| a + 1 == *b);
        let cells = runs.flat_map(|run| &cells[first(run[0])..first(run[run.len() - 1] + 1)]);
        self.expression.write(cells, range, Some(present), |_| 1, &mut self.values);
        if self.expression.pair_program().is_some() {
            pair_rows::list(&mut self.expression, values, &mut self.values);
        }
        self.values.mean_and_variance(self.is_choice())
    }

    fn set(&self, values: &mut LiveValues, sender: u32, [rows, mean, variance]: [f64; 3]) {
        // With a background, the rows of all types are alike and are counted once.
        let types = f64::from(self.expression.copies(NO_CELL).max(1));
        let targets = [&self.standard.mean, &self.standard.scale].into_iter();
        for (target, value) in targets.zip([mean, scale(mean, variance, rows * types)]) {
            match target.node() {
                Node::Global(series) => values.set_series(series, value),
                Node::Sender(track) => {
                    let slot = values.slot(&Leaf::Actors(Arc::clone(track)));
                    slot.into_iter()
                        .for_each(|it| values.set(it, Dyad::new(sender, sender), value));
                }
                _ => unreachable!("a mean or a scale is of all rows or of a sender"),
            }
        }
    }
}
