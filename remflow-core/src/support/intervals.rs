//! Keys that are present during intervals of time points, listed in order at any of them.

use std::ops::Range;

/// A block takes at least this many changes before the next begins.
const FEWEST_CHANGES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Interval<K> {
    pub key: K,
    pub from: u32,
    /// The first time point after it.
    pub to: u32,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Intervals<K> {
    /// Those of one key do not overlap.
    pub all: Vec<Interval<K>>,
    /// How many keys each time point has.
    pub counts: Vec<u32>,
    /// The first time point of a block, and all intervals that reach into it, by key. A block
    /// lasts for changes in proportion to its size, so all together take linear memory.
    blocks: Vec<(usize, Vec<Interval<K>>)>,
}

impl<K: Ord + Copy> Intervals<K> {
    /// A key is present where one of `within` covers it and none of `except` does.
    pub fn new(
        points: usize,
        within: impl Iterator<Item = (K, Range<usize>)>,
        except: impl Iterator<Item = (K, Range<usize>)>,
    ) -> Self {
        let weighted = within.map(|it| (it, 1)).chain(except.map(|it| (it, -(1i64 << 32))));
        let mut changes: Vec<_> = weighted
            .filter(|((_, range), _)| !range.is_empty())
            .flat_map(|((key, range), weight)| {
                [(key, range.start, weight), (key, range.end, -weight)]
            })
            .collect();
        changes.sort_unstable();
        let (mut all, mut cover, mut from) = (Vec::new(), 0i128, None);
        for together in changes.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (key, point) = (together[0].0, together[0].1 as u32);
            cover += together.iter().map(|change| i128::from(change.2)).sum::<i128>();
            if cover > 0 {
                from.get_or_insert(point);
            } else if let Some(from) = from.take() {
                all.push(Interval { key, from, to: point });
            }
        }
        all.sort_by_key(|interval| interval.from);
        Self::in_blocks(points, all)
    }

    fn in_blocks(points: usize, all: Vec<Interval<K>>) -> Self {
        let mut ending = vec![0; points + 1];
        all.iter().for_each(|interval| ending[interval.to as usize] += 1);
        let (mut blocks, mut counts) = (Vec::new(), Vec::with_capacity(points));
        let (mut first, mut block) = (0, Vec::<Interval<K>>::new());
        let (mut rest, mut count, mut changes) = (all.iter().peekable(), 0, 0);
        for (point, &ended) in ending[..points].iter().enumerate() {
            if changes > FEWEST_CHANGES.max(count / 4) {
                block.sort_by_key(|interval| interval.key);
                let next = block.iter().filter(|it| it.to as usize > point).copied().collect();
                blocks.push((first, std::mem::replace(&mut block, next)));
                (first, changes) = (point, 0);
            }
            let before = block.len();
            block.extend(std::iter::from_fn(|| rest.next_if(|it| it.from as usize == point)));
            let begun = block.len() - before;
            (count, changes) = (count + begun - ended, changes + begun + ended);
            counts.push(count as u32);
        }
        block.sort_by_key(|interval| interval.key);
        blocks.push((first, block));
        Self { all, counts, blocks }
    }

    /// Each time point at which a key comes or goes, with that key, in order.
    pub fn changes(&self) -> Vec<(usize, K)> {
        let bounds =
            self.all.iter().flat_map(|it| [it.from, it.to].map(|at| (at as usize, it.key)));
        let mut changes = Vec::from_iter(bounds);
        changes.sort_unstable();
        changes
    }

    /// The keys at a time point, rising.
    pub fn at(&self, point: usize) -> impl Iterator<Item = K> {
        let block = &self.blocks[self.blocks.partition_point(|block| block.0 <= point) - 1].1;
        block.iter().filter(move |it| (it.from..it.to).contains(&(point as u32))).map(|it| it.key)
    }
}

/// Counts the keys below a bound at any time point, without listing them.
#[derive(Debug, PartialEq)]
pub(crate) struct KeyRanks {
    /// Each interval's key and bounds, sorted.
    by_key: Vec<(u64, u32, u32)>,
    begun: Prefixes,
    ended: Prefixes,
}

impl KeyRanks {
    pub fn new<K: Copy + Into<u64>>(intervals: &Intervals<K>) -> Self {
        let mut by_key =
            Vec::from_iter(intervals.all.iter().map(|it| (it.key.into(), it.from, it.to)));
        by_key.sort_unstable();
        let begun = Prefixes::new(by_key.iter().map(|it| (it.1, it.0)).collect());
        Self { begun, ended: Prefixes::new(by_key.iter().map(|it| (it.2, it.0)).collect()), by_key }
    }

    pub fn contains(&self, point: usize, key: u64) -> bool {
        let at = self.by_key.partition_point(|it| (it.0, it.2 as usize) <= (key, point));
        self.by_key.get(at).is_some_and(|it| it.0 == key && it.1 as usize <= point)
    }

    pub fn below(&self, point: usize, bound: u64) -> u64 {
        (self.begun.below(point, bound) - self.ended.below(point, bound)) as u64
    }
}

/// Keys in the order of their time points. Level k has them sorted within runs of `RUN`^k, so that
/// any prefix is a few runs of each level.
#[derive(Debug, PartialEq)]
struct Prefixes {
    points: Vec<u32>,
    levels: Vec<Vec<u64>>,
}

impl Prefixes {
    const RUN: usize = 16;

    fn new(mut dated: Vec<(u32, u64)>) -> Self {
        dated.sort_unstable();
        let (points, mut keys): (Vec<_>, Vec<_>) = dated.into_iter().unzip();
        let lengths = std::iter::successors(Some(1), |it| Some(it * Self::RUN))
            .take_while(|&it| it <= points.len());
        let level = |length: usize| {
            keys.chunks_mut(length).for_each(<[u64]>::sort);
            keys.clone()
        };
        Self { levels: lengths.map(level).collect(), points }
    }

    /// How many keys up to a time point are below `bound`.
    fn below(&self, point: usize, bound: u64) -> usize {
        let end = self.points.partition_point(|&it| it as usize <= point);
        let of_level = |(level, keys): (u32, &Vec<u64>)| {
            let length = Self::RUN.pow(level);
            let own = &keys[end - end % (length * Self::RUN)..end - end % length];
            own.chunks(length).map(|run| run.partition_point(|&key| key < bound)).sum::<usize>()
        };
        (0..).zip(&self.levels).map(of_level).sum()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn each_time_point_has_the_keys_that_cover_it() {
        let (mut random, points) = (ChaCha8Rng::seed_from_u64(1), 400);
        let mut ranges = |longest: usize| {
            Vec::from_iter((0..600).map(|_| {
                let from = random.random_range(0..=points);
                (
                    random.random_range(0..200),
                    from..points.min(from + random.random_range(0..longest)),
                )
            }))
        };
        let (within, except) = (ranges(150), ranges(3));
        let intervals = Intervals::new(points, within.iter().cloned(), except.iter().cloned());
        assert!(intervals.blocks.len() > 10);
        let ranks = KeyRanks::new(&intervals);
        for point in 0..points {
            let covers = |all: &[(u64, Range<usize>)], key| {
                all.iter().any(|it| it.0 == key && it.1.contains(&point))
            };
            let keys = Vec::from_iter(
                (0..200).filter(|&key| covers(&within, key) && !covers(&except, key)),
            );
            assert_eq!(Vec::from_iter(intervals.at(point)), keys);
            assert_eq!(intervals.counts[point] as usize, keys.len());
            for bound in [0, 1, 77, 150, 200] {
                assert_eq!(
                    ranks.below(point, bound) as usize,
                    keys.partition_point(|&key| key < bound)
                );
                assert_eq!(ranks.contains(point, bound), keys.contains(&bound));
            }
        }
    }
}
