//! Each sender's cells in order of their values, so that ranks follow what each event changes.
//!
//! A cell's *value* is its predictor without the sender's part. That part may move for all senders
//! at once, as in an actor model, and the order still holds.

use itertools::izip;

use super::expression::LiveExpression;
use super::values::LiveValues;
use crate::data::Side;
use crate::design::{ABSENT, NOT_AT_RISK};
use crate::sums::{Predictor, keeps_digits, log_sum};

/// With fewer cells than this for each actor, visiting them costs no more than the actors do.
const CELLS_PER_ACTOR: usize = 3;
/// Values must be within this of 0, so that their rates are in range.
const WIDEST: f64 = 300.0;

/// The values of some cells, or those that they would have in the background.
#[derive(Default, Clone)]
struct SortedValues {
    rising: Vec<f64>,
    /// The sum of their rates, and the largest that it has been since it was taken afresh.
    total: f64,
    peak: f64,
}

impl SortedValues {
    fn sum(&mut self) {
        self.total = self.rising.iter().map(|value| value.exp()).sum();
        self.peak = self.total;
    }

    fn replace(&mut self, old: Option<f64>, new: Option<f64>) {
        let place = |value: f64| self.rising.partition_point(|&it| it < value);
        match (old.map(place), new.map(|value| (place(value), value))) {
            (None, None) => return,
            (Some(from), None) => _ = self.rising.remove(from),
            (None, Some((to, value))) => self.rising.insert(to, value),
            (Some(from), Some((to, value))) if to > from => {
                self.rising.copy_within(from + 1..to, from);
                self.rising[to - 1] = value;
            }
            (Some(from), Some((to, value))) => {
                self.rising.copy_within(to..from, to + 1);
                self.rising[to] = value;
            }
        }
        self.total += new.map_or(0.0, f64::exp) - old.map_or(0.0, f64::exp);
        self.peak = self.peak.max(self.total);
        if !keeps_digits(self.total, self.peak) {
            self.sum();
        }
    }

    /// How many are above each of two falling `bounds` once the sender's `own` part is added, summed.
    fn above(&self, own: f64, bounds: [f64; 2]) -> usize {
        if self.rising.last().is_none_or(|value| own + value <= bounds[1]) {
            return 0;
        }
        let as_great = &self.rising[self.rising.partition_point(|it| own + it <= bounds[1])..];
        let has_ties = own + as_great[0] <= bounds[0];
        let ties = if has_ties { as_great.partition_point(|it| own + it <= bounds[0]) } else { 0 };
        2 * as_great.len() - ties
    }
}

/// Those of a block with a background.
pub(super) struct SortedCells {
    /// For each sender, the values of its cells, and theirs in the background.
    senders: Vec<[SortedValues; 2]>,
    /// Those two of each cell of the store. `None` for one that is background, or not at risk.
    entered: Vec<Option<[f64; 2]>>,
    /// The largest size of any value so far.
    pub size: f64,
}

impl SortedCells {
    /// To be called after each update of `expression`. It leaves `None` if all values have moved,
    /// or if there are few cells.
    pub fn follow(sorted: &mut Option<Self>, expression: &mut LiveExpression, values: &LiveValues) {
        let is_still = !(expression.has_new_pairs && expression.pair_program().is_some());
        let has_many = values.dyads.len() > (1 + CELLS_PER_ACTOR) * values.actors();
        let changed = expression.changed.as_ref();
        let changed = changed.filter(|_| expression.has_background && is_still && has_many);
        match (changed, sorted.as_mut()) {
            (None, _) => *sorted = None,
            (Some(_), None) => *sorted = Some(Self::new(expression, values)),
            (Some([_, receivers, cells]), Some(sorted)) => {
                let received = receivers.iter().flat_map(|&it| values.list(Side::Receiver, it));
                let cells = Vec::from_iter(received.map(|it| it.1).chain(cells.iter().copied()));
                sorted.update(expression, values, &cells);
            }
        }
    }

    fn new(expression: &mut LiveExpression, values: &LiveValues) -> Self {
        let (entered, size) = Default::default();
        let senders = vec![Default::default(); values.actors()];
        let mut sorted = Self { senders, entered, size };
        let cells = Vec::from_iter(0..values.dyads.len() as u32);
        sorted.entered = sorted.read(expression, values, &cells);
        for (dyad, both) in values.dyads.iter().zip(&sorted.entered) {
            let lists = sorted.senders[dyad.sender as usize].iter_mut();
            lists.zip(both.iter().flatten()).for_each(|(list, &value)| list.rising.push(value));
        }
        for list in sorted.senders.iter_mut().flatten() {
            list.rising.sort_unstable_by(f64::total_cmp);
            list.sum();
        }
        sorted
    }

    fn update(&mut self, expression: &mut LiveExpression, values: &LiveValues, cells: &[u32]) {
        self.entered.resize(values.dyads.len(), None);
        for (&cell, new) in cells.iter().zip(self.read(expression, values, cells)) {
            let old = std::mem::replace(&mut self.entered[cell as usize], new);
            let lists = &mut self.senders[values.dyads[cell as usize].sender as usize];
            for (kind, list) in lists.iter_mut().enumerate() {
                let [old, new] = [old, new].map(|both| both.map(|it| it[kind]));
                if old != new {
                    list.replace(old, new);
                }
            }
        }
    }

    /// What some cells are to enter with. It notes their size.
    fn read(
        &mut self,
        expression: &mut LiveExpression,
        values: &LiveValues,
        cells: &[u32],
    ) -> Vec<Option<[f64; 2]>> {
        let dyad = |at: usize| values.dyads[cells[at] as usize];
        let of_receiver = |at: usize| expression.parts[1][dyad(at).receiver as usize];
        let mut background = Vec::from_iter((0..cells.len()).map(of_receiver));
        expression.add_pairs(values, dyad, &mut background);
        let of_cell = |(at, &cell, background): (usize, &u32, f64)| {
            let (dyad, own) = (dyad(at), expression.of_cell(cell));
            let is_row = dyad.sender != dyad.receiver;
            if !is_row || own == 0.0 || own <= NOT_AT_RISK || background <= NOT_AT_RISK {
                return None;
            }
            let size = own.abs() + background.abs();
            self.size = self.size.max(if size.is_nan() { f64::INFINITY } else { size });
            (size < WIDEST).then_some([background + own, background])
        };
        izip!(0.., cells, background).map(of_cell).collect()
    }

    /// False once a value has been too large to enter.
    pub fn is_complete(&self) -> bool {
        self.size < WIDEST
    }

    /// The value of a cell, if it has entered.
    pub fn value(&self, cell: u32) -> Option<f64> {
        Some((*self.entered.get(cell as usize)?)?[0])
    }

    /// The [`margins`](Predictor::margins) of all rows, from a predictor that lists only the cells
    /// that are not at risk.
    pub fn margins(
        &self,
        others: &Predictor,
        expression: &mut LiveExpression,
        values: &LiveValues,
    ) -> Vec<f64> {
        let (mut margins, mut row) = (others.margins(), Vec::new());
        for (sender, margin, own, [cells, background]) in
            izip!(0.., &mut margins, &others.senders, &self.senders)
        {
            if *margin <= NOT_AT_RISK || cells.rising.is_empty() {
                continue;
            }
            let own = own + others.share().ln();
            let whole = (*margin - own).exp();
            let total = whole - background.total + cells.total;
            *margin = own
                + if keeps_digits(total, whole.max(background.peak)) {
                    total.ln()
                } else {
                    expression.row(values, sender, &mut row);
                    row[sender as usize] = ABSENT;
                    log_sum(&mut row)
                };
        }
        margins
    }

    /// By how much the cells raise a rank among the rows of `others`. Rows above the first of the
    /// `bounds` are likelier, and those between the two tie.
    pub fn raise(&self, others: &Predictor, bounds: [f64; 2]) -> f64 {
        let of_sender = |(&own, [cells, background]): (&f64, &[SortedValues; 2])| {
            cells.above(own, bounds) as f64 - background.above(own, bounds) as f64
        };
        others.share() * others.senders.iter().zip(&self.senders).map(of_sender).sum::<f64>() / 2.0
    }
}
