//! Values that change, kept in narrow buckets, so that those above a bound are counted at once.

use std::ops::Range;

use crate::design::NOT_AT_RISK;
use crate::sums::rates::ranking::RowTotal;

/// The buckets in a group, which has a total of its own.
const GROUP: usize = 128;
const MOST_BUCKETS: usize = GROUP * GROUP * 4;
const NO_BUCKET: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Item {
    value: f64,
    mass: f64,
    id: u32,
}

pub(super) struct Histogram {
    low: f64,
    per_value: f64,
    buckets: Vec<Vec<Item>>,
    /// Of each bucket, and of each group. Their terms are alike in size, so they keep their digits.
    totals: [Vec<RowTotal>; 2],
    /// The bucket of each id, and its place there.
    places: Vec<[u32; 2]>,
}

impl Histogram {
    /// For `ids` values within `range`.
    pub fn new(ids: usize, range: &Range<f64>) -> Self {
        let count = ids.next_multiple_of(GROUP).clamp(GROUP, MOST_BUCKETS);
        Self {
            low: range.start,
            per_value: count as f64 / (range.end - range.start).max(1.0),
            buckets: vec![Vec::new(); count],
            totals: [count, count / GROUP].map(|count| vec![RowTotal::default(); count]),
            places: vec![[NO_BUCKET, 0]; ids],
        }
    }

    #[inline]
    fn bucket(&self, value: f64) -> usize {
        (((value - self.low) * self.per_value) as usize).min(self.buckets.len() - 1)
    }

    #[inline]
    fn add(&mut self, bucket: usize, sign: f64, mass: f64) {
        for (totals, at) in self.totals.iter_mut().zip([bucket, bucket / GROUP]) {
            let rows = totals[at].rows + sign;
            totals[at] = RowTotal {
                rows,
                mass: if rows > 0.0 { totals[at].mass + sign * mass } else { 0.0 },
            };
        }
    }

    /// Gives an id a value with its rate, or takes it out if that is not at risk.
    #[inline]
    pub fn set(&mut self, id: u32, value: f64, mass: f64) {
        let [bucket, place] = self.places[id as usize];
        if bucket != NO_BUCKET {
            let items = &mut self.buckets[bucket as usize];
            self.places[items[items.len() - 1].id as usize][1] = place;
            let old = items.swap_remove(place as usize);
            self.add(bucket as usize, -1.0, old.mass);
            self.places[id as usize][0] = NO_BUCKET;
        }
        if value > NOT_AT_RISK {
            let bucket = self.bucket(value);
            self.places[id as usize] = [bucket as u32, self.buckets[bucket].len() as u32];
            self.buckets[bucket].push(Item { value, mass, id });
            self.add(bucket, 1.0, mass);
        }
    }

    pub fn above(&self, bound: f64) -> RowTotal {
        let (bucket, [buckets, groups]) = (self.bucket(bound), &self.totals);
        let own = self.buckets[bucket].iter().filter(|it| it.value > bound);
        let higher = buckets[bucket + 1..(bucket / GROUP + 1) * GROUP]
            .iter()
            .chain(&groups[bucket / GROUP + 1..]);
        own.map(|it| RowTotal { rows: 1.0, mass: it.mass }).chain(higher.copied()).sum()
    }

    /// The largest value less `tolerance`, and the ids whose values are at least that.
    pub fn top(&self, tolerance: f64) -> Option<(f64, impl Iterator<Item = u32>)> {
        let group = self.totals[1].iter().rposition(|it| it.rows > 0.0)?;
        let last = self.buckets[..(group + 1) * GROUP].iter().rposition(|it| !it.is_empty())?;
        let bound = self.buckets[last].iter().map(|it| it.value).reduce(f64::max)? - tolerance;
        let items = self.buckets[self.bucket(bound)..=last].iter().flatten();
        Some((bound, items.filter(move |it| it.value >= bound).map(|it| it.id)))
    }
}
