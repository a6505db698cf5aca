//! The actors who are present in one era, numbered in the order of their ids.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::support::{Intervals, KeyRanks};

/// Listing this many actors takes about as long as counting those below one id.
const LISTED_PER_COUNT: usize = 200;

/// Each newcomer may begin an era, so they are listed only once counting has cost as much.
#[derive(Debug)]
pub(crate) struct PresentActors {
    intervals: Arc<Intervals<u32>>,
    ranks: Arc<KeyRanks>,
    era: usize,
    counts: AtomicUsize,
    ids: OnceLock<Vec<u32>>,
}

impl PartialEq for PresentActors {
    fn eq(&self, other: &Self) -> bool {
        self.intervals.at(self.era).eq(other.intervals.at(other.era))
    }
}

impl PresentActors {
    /// The `ranks` must be those of the `intervals`.
    pub fn new(intervals: &Arc<Intervals<u32>>, ranks: &Arc<KeyRanks>, era: usize) -> Self {
        let (counts, ids) = Default::default();
        Self { intervals: intervals.clone(), ranks: ranks.clone(), era, counts, ids }
    }

    pub fn count(&self) -> usize {
        self.intervals.counts[self.era] as usize
    }

    /// Their rising ids.
    pub fn ids(&self) -> &[u32] {
        self.ids.get_or_init(|| self.intervals.at(self.era).collect())
    }

    /// `None` if the caller should count instead.
    #[inline]
    fn listed(&self) -> Option<&[u32]> {
        let pays = || (self.counts.fetch_add(1, Relaxed) + 1) * LISTED_PER_COUNT > self.count();
        (self.ids.get().is_some() || pays()).then(|| self.ids())
    }

    /// How many have a smaller id.
    pub fn below(&self, actor: u32) -> u32 {
        match self.listed() {
            Some(ids) => ids.partition_point(|&id| id < actor) as u32,
            None => self.ranks.below(self.era, actor.into()) as u32,
        }
    }

    /// The number of an actor, if it is present.
    pub fn place(&self, actor: u32) -> Option<u32> {
        match self.ids.get() {
            Some(ids) => Some(ids.binary_search(&actor).ok()? as u32),
            None => self.ranks.contains(self.era, actor.into()).then(|| self.below(actor)),
        }
    }

    /// The id of the actor with this number, among all `actors`.
    #[inline]
    pub fn id(&self, place: u32, actors: u32) -> u32 {
        if let Some(ids) = self.listed() {
            return ids[place as usize];
        }
        let (mut low, mut high) = (place, actors);
        while low + 1 < high {
            let middle = low.midpoint(high);
            *(if self.below(middle) <= place { &mut low } else { &mut high }) = middle;
        }
        low
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_gives_what_listing_does() {
        let actors = 30_000;
        let stays = (0..actors).map(|actor| (actor, actor as usize % 7..4 + actor as usize % 5));
        let intervals = Arc::new(Intervals::new(9, stays, std::iter::empty()));
        let ranks = Arc::new(KeyRanks::new(&intervals));
        for (era, actor) in itertools::iproduct!(1..6, [0, 1, 5, 34, 17_003, actors - 1]) {
            let (present, ids) =
                (PresentActors::new(&intervals, &ranks, era), Vec::from_iter(intervals.at(era)));
            let place = ids.binary_search(&actor).ok().map(|it| it as u32);
            assert_eq!((present.count(), present.place(actor)), (ids.len(), place));
            assert!(place.is_none_or(|it| present.id(it, actors) == actor));
            assert!(present.ids.get().is_none());
            assert!((0..).zip(&ids).all(|(place, &id)| present.id(place, actors) == id));
            assert!(present.ids.get().is_some());
        }
    }
}
