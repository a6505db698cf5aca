//! Which past an effect reads: its networks, and its memory of each.

use std::sync::Arc;

use itertools::Itertools;

use super::context::Context;
use super::networks::{Feed, Network};
use crate::formula::{Family, Memory, Transform};
use crate::support::{Result, quoted, refuse};

impl Context<'_> {
    /// Finds the networks that the effect reads, and its memory of each.
    pub(super) fn settle_past(&mut self) -> Result<()> {
        let (call, modelled) = (self.call, Network::default());
        let names = Vec::from_iter(call.pasts().dedup());
        let feed = |name: &Option<&str>| {
            let Some(name) = name else { return Feed::new(&modelled, self) };
            let network = Network::find(self.setup.networks, name)?;
            if !network.can_forget()
                && !call.ignores_weights
                && call.memories.iter().any(|it| *it != Memory::Full)
            {
                refuse!(
                    "the network {} has no memory, since its rows have no times or set values",
                    quoted(name)
                );
            }
            let feed = Feed::new(network, self)
                .map_err(|error| error.about(&format!("network {}", quoted(name))))?;
            let last = feed.rows.last().map(|row| (name.to_string(), row.from));
            self.notes.borrow_mut().last_rows.extend(last);
            Ok(feed)
        };
        // At the nodes, it may have the feeds of the time points.
        if self.feeds.is_empty() && (names != [None] || call.ignores_weights) {
            let mut feeds: Vec<_> = names.iter().map(feed).try_collect()?;
            Feed::date_the_start(&mut feeds, self);
            self.feeds = feeds.into_iter().map(Arc::new).collect();
        }
        self.memories = names.iter().map(|&name| self.memory_of(name)).try_collect()?;
        if self.has_decay()
            && !(self.memories.iter().all_equal() || call.is_of_ties() || call.multiplies())
        {
            refuse!(
                "the smaller of two legs needs them to fade alike; give both networks one half-life, or \
                 use {}",
                call.ways_without_minimum()
            );
        }
        if call.effect.family == Family::Counts || call.ignores_weights {
            self.moves_with_memory();
        }
        self.moves_with_rows();
        self.check_pairs()
    }

    pub(super) fn has_decay(&self) -> bool {
        self.memories.iter().any(|it| matches!(it.in_own_unit().0, Memory::Decay(_)))
    }

    fn memory_of(&self, network: Option<&str>) -> Result<Memory> {
        let (call, readings, shared) = (self.call, self.history().readings(), [self.setup.memory]);
        let memories = call.memories_of(network, self.setup.networks, &shared);
        Ok(match (call.effect.family, memories[0]) {
            (Family::Counts, _) if memories.len() > 1 => {
                refuse!("has a column for each interval, but here it must have one memory")
            }
            (Family::Counts, Memory::Estimated) => {
                if call.is_of_ties() || call.transform == Some(Transform::Binary) {
                    refuse!(
                        "memory_value='estimate' does not apply to unique or 'binary', which do not decay"
                    );
                }
                let term =
                    call.half_life_term(network, self.setup.networks, self.filter.map(|it| it.0));
                Memory::Decay(self.setup.half_lives.get(&term).copied().unwrap_or_else(|| {
                    self.notes.borrow_mut().estimated.push(term);
                    1.0 + readings[readings.len() - 1] - readings[0]
                }))
            }
            (Family::Counts, memory) => memory,
            (_, memory) if call.ignores_weights => memory,
            (_, Memory::Estimated) => Memory::Full,
            // Memory limits only the shifts of an actor model.
            (Family::Order, memory) if self.history().has_choices() => memory,
            _ => Memory::Full,
        })
    }
}
