//! The cells of the tracks that have few. No guide would find them, and they can hold all that the
//! data say about a coefficient: a rare tie, or the first two-paths under `scaling="std"`.

use itertools::Itertools;

use crate::data::Dyad;
use crate::design::Tape;

const NOWHERE: u32 = u32::MAX;

pub(super) struct RareCells<'a> {
    tape: &'a Tape,
    /// For each leaf, the cells in which it is not 0.
    live: Vec<Vec<u32>>,
    /// For each cell and leaf, its place there.
    places: Vec<u32>,
    played: usize,
}

impl<'a> RareCells<'a> {
    pub fn new(tape: &'a Tape) -> Self {
        let (live, places) = (
            vec![Vec::new(); tape.cells.leaves],
            vec![NOWHERE; tape.cells.owners * tape.cells.leaves],
        );
        Self { tape, live, places, played: 0 }
    }

    /// The dyads of as many whole tracks as have at most `most` cells together, at a step that is
    /// not before the one last asked for.
    pub fn at(&mut self, step: usize, most: usize) -> impl Iterator<Item = Dyad> {
        let leaves = self.live.len();
        for change in
            self.tape.cells.during(std::mem::replace(&mut self.played, step + 1)..step + 1)
        {
            let (live, index) = (&mut self.live[change.leaf as usize], |cell: u32| {
                cell as usize * leaves + change.leaf as usize
            });
            match (self.places[index(change.owner)], change.value != 0.0) {
                (NOWHERE, true) => {
                    self.places[index(change.owner)] = live.len() as u32;
                    live.push(change.owner);
                }
                (NOWHERE, false) | (_, true) => {}
                (place, false) => {
                    self.places[index(live[live.len() - 1])] = place;
                    self.places[index(live.swap_remove(place as usize))] = NOWHERE;
                }
            }
        }
        let smallest = self
            .live
            .iter()
            .filter(|it| (1..=most).contains(&it.len()))
            .sorted_by_key(|it| it.len());
        let kept = smallest.scan(most, |left, live| {
            *left = left.checked_sub(live.len())?;
            Some(live)
        });
        kept.flatten().map(|&cell| self.tape.dyads[cell as usize])
    }
}
