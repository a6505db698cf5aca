//! How the dyads of the general sweep are cut, so that no launch takes long whatever the coefficients are.

use remflow_core::design::{RowBlock, Scope};

use crate::cost::{LONGEST_LAUNCH_SECONDS, Speed};
use crate::layout::LAUNCH_FLOATS;
use crate::source::BLOCK;

/// Blocks in a launch: some ten times what the largest GPUs run at once, so that all stay busy.
const BLOCKS: usize = 4096;

/// A span of steps takes `rounds` launches, each for `count` parts of the dyads.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Parts {
    pub count: usize,
    pub rounds: usize,
}

impl Parts {
    pub fn all(self) -> usize {
        self.count * self.rounds
    }

    /// For spans of at most `steps` steps.
    pub fn new(row_block: &RowBlock, steps: usize, speed: &Speed) -> Self {
        let (visits, most_parts) = match row_block.scope {
            Scope::OfSender(_) => (row_block.actors(), 1),
            _ if row_block.has_background => (dyad_count(row_block), row_block.actors()),
            _ => (dyad_count(row_block), dyad_count(row_block)),
        };
        let cuts_for = |seconds: f64| {
            ((seconds / LONGEST_LAUNCH_SECONDS).ceil() as usize).min(most_parts).max(1)
        };
        let sums = super::sums(row_block);
        let to_fit_tables = (LAUNCH_FLOATS / (steps * sums.lines())).max(1);
        let to_fill_device = BLOCKS.div_ceil(steps.div_ceil(BLOCK) * sums.tiles());
        let to_end_blocks = cuts_for(
            most_rows(row_block)
                * speed.in_one_block(speed.sweep_row(row_block) / sums.tiles() as f64),
        );
        let to_end_launches = cuts_for(most_seconds(row_block, steps, speed));

        let rounds = to_end_launches.max(to_end_blocks.div_ceil(to_fit_tables));
        let count = (visits / BLOCK / rounds).min(to_fill_device).min(to_fit_tables);
        Self { count: count.max(to_end_blocks.div_ceil(rounds)), rounds }
    }

    /// The first dyad of each part of each round, and the end of the last.
    ///
    /// A choice has no parts: there, these are the bounds of each step's dyads.
    pub fn starts(self, row_block: &RowBlock) -> Vec<u32> {
        let (parts, dyads, actors) = (self.all(), dyad_count(row_block), row_block.actors());
        // Each earlier sender has put one dyad of the diagonal before the cells.
        let first_of = |sender: usize| {
            (row_block.tape.row_starts[sender] + if row_block.has_background { sender } else { 0 })
                as u32
        };
        if let Scope::OfSender(senders) = &row_block.scope {
            return senders
                .iter()
                .flat_map(|&it| [it as usize, it as usize + 1])
                .map(first_of)
                .collect();
        }
        if !row_block.has_background {
            return (0..=parts).map(|part| (dyads * part / parts) as u32).collect();
        }
        // No part splits a sender. Dyads are the usual work and senders the most, so both count.
        let share_before = |sender: usize| {
            (f64::from(first_of(sender)) / dyads as f64 + sender as f64 / actors as f64) / 2.0
        };
        let shares = Vec::from_iter((0..actors).map(share_before));
        let start = |part| shares.partition_point(|&share| share < part as f64 / parts as f64);
        (0..=parts).map(start).map(first_of).collect()
    }
}

/// The cells, and with a background the diagonal.
pub(super) fn dyad_count(row_block: &RowBlock) -> usize {
    row_block.tape.dyads.len() + if row_block.has_background { row_block.actors() } else { 0 }
}

/// What one vector of coefficients can take for this many steps. Spare threads work too.
pub(super) fn most_seconds(row_block: &RowBlock, steps: usize, speed: &Speed) -> f64 {
    steps.next_multiple_of(BLOCK) as f64 * most_rows(row_block) * speed.sweep_row(row_block)
}

/// The rows of one step if every sender's background is added one by one, as near a hub it can be.
fn most_rows(row_block: &RowBlock) -> f64 {
    let (dyads, actors) = (dyad_count(row_block) as f64, row_block.actors() as f64);
    match row_block.scope {
        // All receivers, the sender's cells, and its background.
        Scope::OfSender(_) => 3.0 * actors,
        // A part may have twice its share of the dyads, or of the senders.
        _ if row_block.has_background => 2.0 * dyads.max(actors * actors),
        _ => dyads,
    }
}
