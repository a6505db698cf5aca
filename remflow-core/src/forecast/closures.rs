//! The rows that are closed at the present moment.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::values::LiveValues;
use crate::data::{Dyad, History, Row, Side};
use crate::design::{DyadKeys, Expr, Leaf};

pub(super) struct LiveClosures {
    history: History,
    /// For each type, 1 for a closed row. It is empty if no row is ever closed.
    leaves: Vec<Leaf>,
    /// The reasons for which each row is closed.
    counts: FxHashMap<(u32, Dyad), i32>,
    /// The dates at which the manual risk set closes or opens a row, the next last.
    changes: Vec<(f64, Row, i32)>,
}

impl LiveClosures {
    pub fn new(history: &History) -> Self {
        let listed = history.closures().into_iter().flat_map(|it| &it.listed);
        let changes =
            listed.flat_map(|(row, dates)| [(dates.start, *row, 1), (dates.end, *row, -1)]);
        let blocks = history.closures().map_or(0, |_| history.riskset().blocks());
        Self {
            history: history.clone(),
            leaves: (0..blocks).map(|_| Leaf::empty::<DyadKeys>(history)).collect(),
            counts: FxHashMap::default(),
            changes: changes.sorted_by(|a, b| b.0.total_cmp(&a.0)).collect(),
        }
    }

    /// 1 for the closed rows of one type.
    pub fn of(&self, kind: usize) -> Option<Expr> {
        Some(self.leaves.get(kind)?.on(Side::Sender))
    }

    pub fn next_change(&self) -> f64 {
        self.changes.last().map_or(f64::INFINITY, |change| change.0)
    }

    pub fn update(&mut self, date: f64, values: &mut LiveValues) {
        while let Some((_, row, change)) = self.changes.pop_if(|change| change.0 <= date) {
            self.add(row, change, values);
        }
    }

    /// To be told of each event, after its time point.
    pub fn see(&mut self, dyad: Dyad, values: &mut LiveValues) {
        let blocks = if self.history.options().repeats { 0 } else { self.leaves.len() as u32 };
        (0..blocks).for_each(|block| self.add(Row { dyad, block }, 1, values));
    }

    fn add(&mut self, Row { dyad, block }: Row, change: i32, values: &mut LiveValues) {
        let count = self.counts.entry((block, dyad)).or_default();
        *count += change;
        let dyads = dyad.orders(!self.history.is_directed());
        for (slot, dyad) in
            values.slot(&self.leaves[block as usize]).into_iter().cartesian_product(dyads)
        {
            values.set(slot, dyad, f64::from(*count > 0));
        }
    }
}
