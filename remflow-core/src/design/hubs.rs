//! Actors who change far more often than most of their partners.
//!
//! A changed actor visits its cells. A *hub* spares itself that: it *holds* one running sum of the
//! cells that it has with quiet partners, and those partners update the sum when they change.

use super::tape::Tape;
use crate::data::{Dyad, Side};

/// Updating a hub's sum takes as long as this many visits.
pub(crate) const VISITS_PER_UPDATE: f32 = 6.0;
/// Visiting fewer cells than this takes no longer than starting to.
const FEWEST_CELLS: u32 = 32;
/// Hubs slow every change a little, so they must spare this share of all visits.
const LEAST_SPARED: f64 = 0.5;
const NO_HUB: u32 = u32::MAX;

#[derive(Debug, Default)]
pub(crate) struct Hubs {
    /// For each side and actor, the steps at which it changes, and its number among the hubs.
    actors: [Vec<(f32, u32)>; 2],
    /// The updates that a cell's own changes make, on average.
    own_updates: f32,
    /// The number of hubs on each side.
    pub counts: [usize; 2],
}

impl Hubs {
    /// `changes` has, for each side and actor, the number of steps at which it changes.
    pub fn new(tape: &Tape, changes: &[Vec<u32>; 2]) -> Self {
        let mut hubs = Self {
            actors: changes.each_ref().map(|own| own.iter().map(|&it| (it as f32, 0)).collect()),
            own_updates: 1.0 + 2.0 * tape.cells.count() as f32 / tape.dyads.len().max(1) as f32,
            counts: [0; 2],
        };
        let mut held = [(); 2].map(|()| vec![0; tape.actors.owners]);
        for &dyad in &tape.dyads {
            hubs.holder(dyad).inspect(|&side| held[side as usize][side.actor(dyad) as usize] += 1);
        }
        for ((actors, held), count) in hubs.actors.iter_mut().zip(held).zip(&mut hubs.counts) {
            for ((_, number), held) in actors.iter_mut().zip(held) {
                *number = if held < FEWEST_CELLS { NO_HUB } else { *count as u32 };
                *count += usize::from(held >= FEWEST_CELLS);
            }
        }
        let (mut plain, mut spared) = (0.0, 0.0);
        for &dyad in &tape.dyads {
            let visits = |side: Side| f64::from(changes[side as usize][side.actor(dyad) as usize]);
            plain += visits(Side::Sender) + visits(Side::Receiver);
            spared += hubs.holder(dyad).map_or(0.0, |side| {
                let updates = visits(side.other()) + f64::from(hubs.own_updates);
                visits(side) - f64::from(VISITS_PER_UPDATE) * updates
            });
        }
        if spared > LEAST_SPARED * plain { hubs } else { Self::default() }
    }

    /// An actor's number among the hubs of its side, if it is one.
    #[inline]
    pub fn number(&self, side: Side, actor: u32) -> Option<usize> {
        let number = self.actors[side as usize].get(actor as usize)?.1;
        (number != NO_HUB).then_some(number as usize)
    }

    /// The end of a cell that holds it in a running sum, if one does.
    #[inline]
    pub fn holder(&self, dyad: Dyad) -> Option<Side> {
        let sender = self.actors[0].get(dyad.sender as usize)?;
        let receiver = &self.actors[1][dyad.receiver as usize];
        let (side, busy, quiet) = match sender.0 > receiver.0 {
            true => (Side::Sender, sender, receiver),
            false => (Side::Receiver, receiver, sender),
        };
        (busy.1 != NO_HUB && busy.0 > VISITS_PER_UPDATE * (quiet.0 + self.own_updates))
            .then_some(side)
    }
}
