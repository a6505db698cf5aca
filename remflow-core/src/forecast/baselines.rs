//! What can be foreseen without a model: ranks by how often, or how lately, a row had an event.

use rustc_hash::FxHashMap;

use crate::data::{History, Model};
use crate::design::NOT_AT_RISK;
use crate::sums::{Predictor, Rates, RowKey};

/// A row's events, and the time point after its latest. Both are 0 for a row without a past.
type Past = [usize; 2];

pub(super) struct Baselines {
    /// Each row with a past, and whether it is counted as at risk.
    rows: FxHashMap<RowKey, (Past, bool)>,
    counted: usize,
    /// For each of the two values of a past, a Fenwick tree of how many counted rows have it.
    trees: [Vec<i32>; 2],
}

impl Baselines {
    pub fn new(history: &History) -> Self {
        let trees = [history.events().len(), history.time_points()].map(|most| vec![0; most + 1]);
        Self { rows: FxHashMap::default(), counted: 0, trees }
    }

    /// Takes in an event. `is_at_risk` says whether to count its row, if that is new.
    pub fn add(&mut self, key: RowKey, point: usize, is_at_risk: impl FnOnce() -> bool) {
        let (past, is_counted) = self.rows.entry(key).or_insert_with(|| ([0; 2], is_at_risk()));
        let old = std::mem::replace(past, [past[0] + 1, point + 1]);
        if *is_counted {
            self.counted += usize::from(old[0] == 0);
            count(&mut self.trees, old, -1);
            count(&mut self.trees, *past, 1);
        }
    }

    /// Decides anew which rows are counted.
    fn recount(&mut self, is_at_risk: impl Fn(RowKey) -> bool) {
        for key in Vec::from_iter(self.rows.keys().copied()) {
            self.set_counted(key, is_at_risk(key));
        }
    }

    /// The same for one row, if it has a past.
    pub fn set_counted(&mut self, key: RowKey, is_at_risk: bool) {
        let Some((past, is_counted)) = self.rows.get_mut(&key) else { return };
        let change = i32::from(is_at_risk) - i32::from(std::mem::replace(is_counted, is_at_risk));
        if change != 0 {
            self.counted = self.counted.wrapping_add_signed(change as isize);
            count(&mut self.trees, *past, change);
        }
    }

    /// The ranks of a row by frequency and by recency, among this many `rows`. Those with a past are
    /// the counted ones and some `others`, each with a number of copies that may be negative.
    pub fn ranks(
        &self,
        key: RowKey,
        rows: f64,
        others: impl Iterator<Item = (RowKey, f64)>,
    ) -> [f64; 2] {
        let own = self.rows.get(&key).map_or([0; 2], |it| it.0);
        let others = Vec::from_iter(others.filter_map(|it| Some((self.rows.get(&it.0)?.0, it.1))));
        [0, 1].map(|by| {
            let above = |value: usize| {
                let nodes =
                    std::iter::successors(Some(value), |&at| (at > 0).then(|| at & (at - 1)));
                let counted = self.counted as i32 - nodes.map(|at| self.trees[by][at]).sum::<i32>();
                let others = others.iter().filter(|it| it.0[by] > value).map(|it| it.1);
                f64::from(counted) + others.sum::<f64>()
            };
            (above(own[by]) + own[by].checked_sub(1).map_or(rows, above) + 1.0) / 2.0
        })
    }
}

/// Counts a row with this `past` in or out of the `trees`. A value of 0 is in none.
fn count(trees: &mut [Vec<i32>; 2], past: Past, change: i32) {
    for (tree, mut at) in trees.iter_mut().zip(past) {
        while (1..tree.len()).contains(&at) {
            tree[at] += change;
            at += at & at.wrapping_neg();
        }
    }
}

/// The baselines among the rows of a forecast's [`Rates`].
pub(super) struct LiveBaselines {
    baselines: Baselines,
    /// Whether an active event or a closure can keep a row of actors at risk from being at risk.
    has_blocked_rows: bool,
    /// The rows with a past by their sender, if ranks are among one sender's rows. None is then counted.
    by_sender: Option<Vec<Vec<RowKey>>>,
    /// What the counted rows were chosen by: for each block, whether it has them, and who is at risk.
    at_risk: Vec<bool>,
}

impl LiveBaselines {
    pub fn new(history: &History, is_given_sender: bool) -> Self {
        Self {
            baselines: Baselines::new(history),
            has_blocked_rows: history.model() == Model::Duration || history.closures().is_some(),
            by_sender: is_given_sender.then(|| vec![Vec::new(); history.actors().len()]),
            at_risk: Vec::new(),
        }
    }

    /// Takes in the earlier events that it lacks, each with its time point, and ranks the row `key`.
    pub fn ranks(
        &mut self,
        events: impl Iterator<Item = (usize, RowKey)>,
        rates: &Rates,
        key: RowKey,
    ) -> [f64; 2] {
        let Self { baselines, has_blocked_rows, by_sender, at_risk } = self;
        // A block lists the rows that its background lacks, or else all that it has.
        let has_unlisted = |block: &Predictor| !*has_blocked_rows || block.has_any_background();
        let has_actors = |(block, dyad): RowKey| {
            let block = &rates.blocks[block];
            block.of_actors(dyad) > NOT_AT_RISK && block.active.contains(&dyad.sender)
        };
        let is_unlisted = |key: RowKey| has_unlisted(&rates.blocks[key.0]) && has_actors(key);
        let of_block = |block: &'_ Predictor| {
            let actors = block.senders.iter().chain(&block.receivers).map(|&it| it > NOT_AT_RISK);
            Vec::from_iter(actors.chain([has_unlisted(block)]))
        };
        if by_sender.is_none() {
            let now = rates.blocks.iter().map(of_block).collect::<Vec<_>>().concat();
            if *at_risk != now {
                baselines.recount(is_unlisted);
                *at_risk = now;
            }
        }
        for (point, key) in events {
            baselines.add(key, point, || {
                by_sender.iter_mut().for_each(|all| all[key.1.sender as usize].push(key));
                by_sender.is_none() && is_unlisted(key)
            });
        }
        let of_sender = by_sender.iter().flat_map(|all| &all[key.1.sender as usize]);
        let of_sender = of_sender.filter(|&&it| is_unlisted(it)).map(|&it| (it, 1.0));
        // Each active event is one row.
        let blocks = rates.blocks.iter().enumerate().filter(|_| *has_blocked_rows);
        let listed = blocks.flat_map(|(at, block)| {
            let is_taken = block.has_any_background();
            let rows = block.dyads.iter().zip(&block.listed);
            let rows = rows.filter(move |it| (*it.1 > NOT_AT_RISK) != is_taken);
            rows.map(move |(&dyad, _)| ((at, dyad), if is_taken { -1.0 } else { 1.0 }))
        });
        baselines.ranks(key, rates.rows(), of_sender.chain(listed.filter(|it| has_actors(it.0))))
    }
}
