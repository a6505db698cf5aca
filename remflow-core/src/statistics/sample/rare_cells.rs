//! The cells of the tracks that have few. No guide would find them, and they can hold all that the
//! data say about a coefficient: a rare tie, or the first two-paths under `scaling="std"`.

use itertools::Itertools;

use crate::data::Dyad;
use crate::design::{Nonzero, Tape};

/// A leaf's cells are no longer listed once it has this many more than were ever asked for.
const MOST_SPARE_CELLS: usize = 500;

pub(super) struct RareCells<'a> {
    tape: &'a Tape,
    nonzero: Nonzero,
    /// For each leaf, in how many cells it is not 0, and those cells if they are few.
    counts: Vec<usize>,
    lists: Vec<Option<Vec<u32>>>,
    most_listed: usize,
    played: usize,
}

impl<'a> RareCells<'a> {
    pub fn new(tape: &'a Tape) -> Self {
        Self {
            tape,
            nonzero: Nonzero::new(&tape.cells),
            counts: vec![0; tape.cells.leaves],
            lists: vec![Some(Vec::new()); tape.cells.leaves],
            most_listed: 0,
            played: 0,
        }
    }

    /// The dyads of as many whole tracks as have at most `most` cells together, at a step that is
    /// not before the one last asked for.
    pub fn at(&mut self, step: usize, most: usize) -> impl Iterator<Item = Dyad> {
        self.most_listed = self.most_listed.max(most + MOST_SPARE_CELLS);
        let steps = std::mem::replace(&mut self.played, step + 1)..step + 1;
        for change in self.tape.cells.during(steps) {
            let (leaf, gain) = (change.leaf as usize, self.nonzero.play(change));
            self.counts[leaf] = self.counts[leaf].wrapping_add_signed(gain as isize);
            match (&mut self.lists[leaf], gain) {
                (None, _) | (_, 0) => {}
                (list, _) if self.counts[leaf] > self.most_listed => *list = None,
                (Some(list), 1) => list.push(change.owner),
                (Some(list), _) => list.retain(|&cell| cell != change.owner),
            }
        }
        let rare = self.counts.iter().positions(|count| (1..=most).contains(count));
        let rare = rare.sorted_by_key(|&leaf| self.counts[leaf]);
        for &leaf in rare.as_slice() {
            self.lists[leaf].get_or_insert_with(|| self.nonzero.owners(leaf).collect());
        }
        let kept = rare.flat_map(|leaf| &self.lists[leaf]).scan(most, |left, list| {
            *left = left.checked_sub(list.len())?;
            Some(list)
        });
        kept.flatten().map(|&cell| self.tape.dyads[cell as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Events, History, HistoryOptions};
    use crate::design::Values;
    use crate::statistics::Statistics;
    use crate::support::Control;

    #[test]
    fn a_track_is_found_again_once_its_window_has_emptied() {
        // Two bursts of 900 dyads, each followed by a few slow events.
        let gap = |event: u32| if event % 950 < 900 { 0.01 } else { 9.0 };
        let times = (1..=1900).map(|count| (0..count).map(gap).sum::<f64>());
        let senders = Vec::from_iter((0..1900u32).map(|it| it % 31));
        let receivers = Vec::from_iter((0..1900u32).map(|it| 31 + it % 37));
        let events = Events::new(Vec::from_iter(times), senders, receivers);
        let (options, control) =
            (HistoryOptions { ordinal: true, ..Default::default() }, Control::default());
        let history = History::new(&events, &options, &control).unwrap();
        let formula = "~ inertia(memory='window', memory_value=30)".parse().unwrap();
        let statistics = Statistics::new(&history, &formula, &Default::default(), &control);
        let tape = statistics.unwrap().tape_columns().unwrap().tape.clone();

        let (mut rare, mut values) = (RareCells::new(&tape), Values::new(&tape.cells));
        let mut most_live = 0;
        for step in 0..tape.steps {
            values.seek(&tape.cells, step);
            let live = (0..tape.dyads.len()).filter(|&cell| values.is_live(cell));
            let live = Vec::from_iter(live.map(|cell| tape.dyads[cell]));
            let expected = if live.len() <= 20 { &live[..] } else { &[] };
            assert_eq!(Vec::from_iter(rare.at(step, 20).sorted()), expected, "step {step}");
            most_live = most_live.max(live.len());
        }
        assert!(most_live > 20 + MOST_SPARE_CELLS && rare.at(tape.steps - 1, 20).count() > 0);
    }
}
