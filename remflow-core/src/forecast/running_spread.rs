//! The mean and the variance of an expression over all rows, at the cost of what each event changes.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::expression::LiveExpression;
use super::values::LiveValues;
use crate::data::{Dyad, Side};
use crate::design::{ABSENT, NOT_AT_RISK, RawValues};
use crate::sums::PowerSums;

/// For each side, who is present.
pub(super) type Present<'a> = [&'a [bool]; 2];

/// It leaves out the global part and the pair part.
#[derive(Default)]
pub(super) struct RunningSpread {
    /// The parts as they were counted. An absent actor has [`ABSENT`].
    parts: [Vec<f64>; 3],
    /// Of the senders, of the receivers, and what the cells add to the background.
    sums: [PowerSums; 3],
}

impl RunningSpread {
    pub fn new(expression: &LiveExpression, values: &LiveValues, present: Present) -> Self {
        let parts = [vec![ABSENT; values.actors()], vec![ABSENT; values.actors()], Vec::new()];
        let mut own = Self { parts, ..Self::default() };
        for (side, actor) in Side::BOTH.into_iter().cartesian_product(0..values.actors() as u32) {
            own.count_actor(side, actor, part_of(expression, present, side, actor));
        }
        own.parts[2].clone_from(&expression.parts[2]);
        (0..).zip(&values.dyads).for_each(|(cell, &dyad)| own.count(expression, dyad, cell, 1.0));
        own
    }

    /// Takes in some senders, receivers and cells. Returns whether any of their values is new.
    pub fn update(
        &mut self,
        expression: &LiveExpression,
        values: &LiveValues,
        present: Present,
        [senders, receivers, cells]: [&[u32]; 3],
    ) -> bool {
        let mut is_new = false;
        self.parts[2]
            .resize(values.dyads.len(), if expression.has_background { 0.0 } else { ABSENT });
        for (side, actors) in Side::BOTH.into_iter().zip([senders, receivers]) {
            for &actor in actors {
                let value = part_of(expression, present, side, actor);
                if value == self.parts[side as usize][actor as usize] {
                    continue;
                }
                let cells = values.list(side, actor).iter().map(|it| it.1);
                let count_cells = |own: &mut Self, sign: f64| {
                    for cell in cells.clone() {
                        own.count(expression, values.dyads[cell as usize], cell, sign);
                    }
                };
                count_cells(self, -1.0);
                self.count_actor(side, actor, value);
                count_cells(self, 1.0);
                is_new = true;
            }
        }
        for &cell in cells {
            let value = expression.of_cell(cell);
            if value != self.parts[2][cell as usize] {
                let dyad = values.dyads[cell as usize];
                self.count(expression, dyad, cell, -1.0);
                self.parts[2][cell as usize] = value;
                self.count(expression, dyad, cell, 1.0);
                is_new = true;
            }
        }
        is_new
    }

    pub fn sums(&self, expression: &LiveExpression) -> PowerSums {
        let [senders, receivers, mut all] = self.sums;
        if expression.has_background {
            all.add_pairs(&senders, &receivers);
        }
        all
    }

    fn count_actor(&mut self, side: Side, actor: u32, value: f64) {
        let old = std::mem::replace(&mut self.parts[side as usize][actor as usize], value);
        for (sign, value) in [(-1.0, old), (1.0, value)].into_iter().filter(|it| it.1 > NOT_AT_RISK)
        {
            self.sums[side as usize].add(sign, value);
        }
    }

    #[inline]
    fn count(&mut self, expression: &LiveExpression, dyad: Dyad, cell: u32, sign: f64) {
        let [senders, receivers, cells] = &self.parts;
        let own = cells[cell as usize];
        if own != 0.0 || !expression.has_background {
            let of_actors = senders[dyad.sender as usize] + receivers[dyad.receiver as usize];
            count_cell(&mut self.sums[2], expression, cell, [of_actors, own], sign);
        }
    }
}

fn part_of(expression: &LiveExpression, present: Present, side: Side, actor: u32) -> f64 {
    let (side, actor) = (side as usize, actor as usize);
    if present[side][actor] { expression.parts[side][actor] } else { ABSENT }
}

/// Counts a cell with its `own` part in the place of its row of the background.
fn count_cell(
    sums: &mut PowerSums,
    expression: &LiveExpression,
    cell: u32,
    [background, own]: [f64; 2],
    sign: f64,
) {
    if background + own > NOT_AT_RISK {
        let copies = if expression.has_background { 1 } else { expression.copies(cell) };
        sums.add(sign * f64::from(copies), background + own);
    }
    if background > NOT_AT_RISK && expression.has_background {
        sums.add(-sign, background);
    }
}

/// The rows, the mean and the variance with a pair part but no global one, by classes of actors.
pub(super) fn with_pairs(
    expression: &mut LiveExpression,
    values: &LiveValues,
    present: Present,
) -> [f64; 3] {
    // For each class: one of its actors, that one's part, and its members.
    let [senders, receivers] = Side::BOTH.map(|side| {
        let leaves =
            Vec::from_iter(expression.pair_program().iter().flat_map(|it| it.leaves_of(side)));
        let (mut numbers, mut classes) = (FxHashMap::default(), Vec::new());
        for actor in (0..values.actors() as u32).filter(|&it| present[side as usize][it as usize]) {
            let part = expression.parts[side as usize][actor as usize];
            let key = leaves.iter().map(|&leaf| values.of_actor(actor, leaf)).chain([part]);
            let at = *numbers.entry(Vec::from_iter(key.map(f64::to_bits))).or_insert_with(|| {
                classes.push((actor, part, Vec::new()));
                classes.len() - 1
            });
            classes[at].2.push(actor as usize);
        }
        classes
    });
    let mut as_receivers = vec![None; values.actors()];
    for (class, (.., members)) in receivers.iter().enumerate() {
        members.iter().for_each(|&actor| as_receivers[actor] = Some(class));
    }
    // Values are taken around that of one row, so that a far mean costs no digits.
    let (mut sums, mut origin, mut row) = (PowerSums::default(), None, Vec::new());
    let mut counts = Vec::new();
    for (sender, part, members) in senders {
        // What an actor has with itself may be extreme, so it is never counted in.
        counts.clear();
        counts.extend(receivers.iter().map(|it| members.len() * it.2.len()));
        members.iter().filter_map(|&it| as_receivers[it]).for_each(|class| counts[class] -= 1);
        row.clear();
        row.extend(receivers.iter().map(|it| part + it.1));
        expression.add_pairs(values, |at| Dyad::new(sender, receivers[at].0), &mut row);
        for (value, &count) in row.iter().zip(&counts).filter(|it| *it.1 > 0) {
            sums.add(count as f64, value - *origin.get_or_insert(*value));
        }
    }
    let origin = origin.unwrap_or(0.0);
    for sender in (0..values.actors() as u32).filter(|&it| present[0][it as usize]) {
        let cells = values.list(Side::Sender, sender).iter();
        let cells =
            Vec::from_iter(cells.filter(|it| it.0 != sender && expression.of_cell(it.1) != 0.0));
        let own = expression.parts[0][sender as usize] - origin;
        row.clear();
        row.extend(cells.iter().map(|it| own + part_of(expression, present, Side::Receiver, it.0)));
        expression.add_pairs(values, |at| Dyad::new(sender, cells[at].0), &mut row);
        for (&background, &&(_, cell)) in row.iter().zip(&cells) {
            count_cell(&mut sums, expression, cell, [background, expression.of_cell(cell)], 1.0);
        }
    }
    let [rows, mean, variance] = sums.moments();
    [rows, origin + mean, variance]
}
