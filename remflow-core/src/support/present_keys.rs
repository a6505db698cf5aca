//! The keys of some [`Intervals`] at one time point, numbered in their order.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::{Intervals, KeyRanks};

/// Listing this many keys takes about as long as counting those below one.
const LISTED_PER_COUNT: usize = 200;

/// Listing the keys of this many time points takes no longer than making their [`KeyRanks`].
const FEW_POINTS: usize = 32;

/// Intervals that can also count their keys below a bound.
#[derive(Debug)]
pub(crate) struct RankedIntervals {
    pub intervals: Intervals<u32>,
    ranks: OnceLock<KeyRanks>,
}

impl RankedIntervals {
    pub fn new(intervals: Intervals<u32>) -> Arc<Self> {
        Arc::new(Self { intervals, ranks: OnceLock::new() })
    }

    pub fn ranks(&self) -> &KeyRanks {
        self.ranks.get_or_init(|| KeyRanks::new(&self.intervals))
    }
}

/// Each time point may have other keys, so they are listed only once counting has cost as much.
#[derive(Debug)]
pub(crate) struct PresentKeys {
    all: Arc<RankedIntervals>,
    point: usize,
    counts: AtomicUsize,
    keys: OnceLock<Vec<u32>>,
}

impl PartialEq for PresentKeys {
    fn eq(&self, other: &Self) -> bool {
        self.keys() == other.keys()
    }
}

impl PresentKeys {
    pub fn new(all: &Arc<RankedIntervals>, point: usize) -> Self {
        Self { all: all.clone(), point, counts: AtomicUsize::new(0), keys: OnceLock::new() }
    }

    pub fn count(&self) -> usize {
        self.all.intervals.counts[self.point] as usize
    }

    fn keys(&self) -> &[u32] {
        self.keys.get_or_init(|| self.all.intervals.at(self.point).collect())
    }

    /// `None` if the caller should count instead.
    #[inline]
    fn listed(&self) -> Option<&[u32]> {
        let pays = || {
            self.all.intervals.counts.len() <= FEW_POINTS
                || (self.counts.fetch_add(1, Relaxed) + 1) * LISTED_PER_COUNT > self.count()
        };
        (self.keys.get().is_some() || pays()).then(|| self.keys())
    }

    /// How many are smaller than `key`.
    pub fn below(&self, key: u32) -> u32 {
        match self.listed() {
            Some(keys) => keys.partition_point(|&it| it < key) as u32,
            None => self.all.ranks().below(self.point, key.into()) as u32,
        }
    }

    /// The number of a key, if it is present.
    pub fn place(&self, key: u32) -> Option<u32> {
        if let Some(keys) = self.listed() {
            return Some(keys.binary_search(&key).ok()? as u32);
        }
        let ranks = self.all.ranks();
        ranks.contains(self.point, key.into()).then(|| ranks.below(self.point, key.into()) as u32)
    }

    /// The key with this number. All keys must be below `end`.
    #[inline]
    pub fn key(&self, place: u32, end: u32) -> u32 {
        if let Some(keys) = self.listed() {
            return keys[place as usize];
        }
        let (mut low, mut high) = (place, end);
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
        let end = 30_000;
        let stays = (0..end).map(|key| (key, key as usize % 7..4 + key as usize % 5));
        let all = RankedIntervals::new(Intervals::new(2 * FEW_POINTS, stays, std::iter::empty()));
        for (point, key) in itertools::iproduct!(1..6, [0, 1, 5, 34, 17_003, end - 1]) {
            let (present, keys) =
                (PresentKeys::new(&all, point), Vec::from_iter(all.intervals.at(point)));
            let place = keys.binary_search(&key).ok().map(|it| it as u32);
            assert_eq!((present.count(), present.place(key)), (keys.len(), place));
            assert!(place.is_none_or(|it| present.key(it, end) == key));
            assert!(present.keys.get().is_none());
            assert!((0..).zip(&keys).all(|(place, &key)| present.key(place, end) == key));
            assert!(present.keys.get().is_some());
        }
    }
}
