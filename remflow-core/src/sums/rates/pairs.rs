//! Counts the rows of a background with pair features whose rate is above a bound.
//!
//! A row's rate is A K B, where K depends on the classes of its actors. With both sides sorted, the
//! least and the greatest K tell for most rows on which side of the bound they are. Only the band in
//! between is visited. Actors with one class and one rate are visited as one *group*.

use std::ops::Range;

use itertools::izip;
use rustc_hash::FxHashMap;

use super::pair_background::{PairBackground, Search, Visitor, WIDEST, without_excess};
use super::ranking::{RowTotal, exponentiate};
use crate::data::{Dyad, Side};
use crate::design::NOT_AT_RISK;
use crate::math::{Isa, WIDTH, packed, padded};
use crate::sums::background::keeps_digits;
use crate::support::{Result, limits};

/// Classes are numbered by falling rate, so that a band reads little of the table. The order is
/// renewed after this many steps.
const STEPS_IN_ORDER: usize = 1024;

/// A predictor for each class takes as long for an actor as a band takes for so many pairs of groups.
const PAIRS_PER_ACTOR: f64 = 400.0;

/// What the pair features add to the predictor.
pub(crate) trait PairTerms {
    /// Appends the values that make up an actor's class on a side.
    fn class(&self, side: Side, actor: u32, key: &mut Vec<u64>);

    /// Adds to `sums` the terms of `sender` with each of `receivers`, and returns their size.
    fn add(&mut self, sender: u32, receivers: &[u32], sums: &mut [f64]) -> f64;
}

/// The actors of one side who are at risk.
#[derive(Default)]
struct Groups {
    /// All actors by falling value, and then by class and id.
    sorted: Vec<(f64, u32)>,
    /// For each actor, its class and its rate relative to the largest.
    classes: Vec<u32>,
    rates: Vec<f64>,
    /// For each group: its place in `sorted`, its class, its rate and its number of actors.
    places: Vec<Range<usize>>,
    group_classes: Vec<u32>,
    group_rates: Vec<f64>,
    counts: Vec<f64>,
}

impl Groups {
    fn sort(&mut self, values: &[f64]) {
        if self.sorted.len() != values.len() {
            self.sorted = (0..values.len() as u32).map(|actor| (0.0, actor)).collect();
            self.classes = vec![0; values.len()];
        }
        // Adding 0 turns −0 into 0, which would sort apart.
        self.sorted.iter_mut().for_each(|(value, actor)| *value = values[*actor as usize] + 0.0);
        let key = |actor: u32| (self.classes[actor as usize], actor);
        self.sorted.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| key(a.1).cmp(&key(b.1))));
    }

    /// Numbers the classes, and returns an actor of each.
    fn classify(&mut self, values: &[f64], terms: &impl PairTerms, side: Side) -> Vec<u32> {
        self.classes.fill(0);
        self.sort(values);
        let (mut numbers, mut firsts, mut key) = (FxHashMap::default(), Vec::new(), Vec::new());
        for &(_, actor) in &self.sorted {
            key.clear();
            terms.class(side, actor, &mut key);
            self.classes[actor as usize] = numbers.get(&key).copied().unwrap_or_else(|| {
                numbers.insert(key.clone(), firsts.len() as u32);
                firsts.push(actor);
                firsts.len() as u32 - 1
            });
        }
        firsts
    }

    /// Forms the groups. Returns the range of their values.
    fn gather(&mut self, values: &[f64], isa: Isa) -> Range<f64> {
        self.sort(values);
        let top = self.sorted[0].0;
        exponentiate(values, top, &mut self.rates, isa);
        let Self { sorted, classes, rates, places, group_classes, group_rates, counts } = self;
        let at_risk = &sorted[..sorted.partition_point(|it| it.0 > NOT_AT_RISK)];
        let class = |it: &(f64, u32)| classes[it.1 as usize];
        places.clear();
        group_classes.clear();
        group_rates.clear();
        counts.clear();
        for group in at_risk.chunk_by(|a, b| a.0 == b.0 && class(a) == class(b)) {
            let start = places.last().map_or(0, |it| it.end);
            places.push(start..start + group.len());
            group_classes.push(class(&group[0]));
            group_rates.push(rates[group[0].1 as usize]);
            counts.push(group.len() as f64);
        }
        sorted[at_risk.len()..].iter().for_each(|it| rates[it.1 as usize] = 0.0);
        at_risk.last().map_or(f64::NEG_INFINITY, |it| it.0)..top
    }

    fn members(&self, group: usize) -> impl Iterator<Item = u32> + Clone {
        self.sorted[self.places[group].clone()].iter().map(|it| it.1)
    }
}

/// K for all pairs of classes, relative to the largest.
#[derive(Default)]
struct PairTable {
    factors: Vec<f64>,
    /// The number of classes of receivers.
    width: usize,
    /// The range of log K.
    logs: Range<f64>,
    /// The size of the terms of log K.
    size: f64,
}

impl PairTable {
    fn fill(
        &mut self,
        terms: &mut impl PairTerms,
        [senders, receivers]: &[Vec<u32>; 2],
        isa: Isa,
    ) -> Result<()> {
        let length = senders.len() * receivers.len();
        if length > self.factors.capacity() {
            limits::check_memory("ranking the rows", 8.0 * length as f64)?;
        }
        self.factors.clear();
        self.factors.resize(length, 0.0);
        let rows = senders.iter().zip(self.factors.chunks_mut(receivers.len()));
        self.size = rows.map(|(&it, row)| terms.add(it, receivers, row)).fold(0.0, f64::max);
        let widen = |range: Range<f64>, &log: &f64| range.start.min(log)..range.end.max(log);
        self.logs = self.factors.iter().fold(f64::MAX..f64::MIN, widen);
        self.factors.iter_mut().for_each(|log| *log -= self.logs.end);
        self.factors.resize(padded(length), 0.0);
        isa.exp(&mut self.factors);
        self.width = receivers.len();
        Ok(())
    }

    fn row(&self, class: u32) -> &[f64] {
        &self.factors[class as usize * self.width..][..self.width]
    }
}

/// The background of one block at one step.
#[derive(Default)]
pub(crate) struct PairRates {
    sides: [Groups; 2],
    table: PairTable,
    /// The step at which the table was made, unless it is out of date.
    pub made: Option<usize>,
    /// The log of the rate of a row whose three factors are 1.
    pub shift: f64,
    /// The pairs that are cells or on the diagonal: A, and K B.
    excess: Vec<(f64, f64)>,
}

impl PairRates {
    /// Makes the table, if it is out of date or its order is old. The actors have these `values`.
    pub fn renew(
        &mut self,
        terms: &mut impl PairTerms,
        step: usize,
        values: [&[f64]; 2],
    ) -> Result<()> {
        if self.made.is_some_and(|made| step < made + STEPS_IN_ORDER) {
            return Ok(());
        }
        self.made = Some(step);
        let firsts =
            Side::BOTH.map(|it| self.sides[it as usize].classify(values[it as usize], terms, it));
        self.table.fill(terms, &firsts, Isa::best())
    }

    /// The K of a dyad, relative to exp([`log_largest`](Self::log_largest)).
    #[inline]
    pub(super) fn factor(&self, dyad: Dyad) -> f64 {
        let [senders, receivers] = &self.sides;
        self.table.row(senders.classes[dyad.sender as usize])
            [receivers.classes[dyad.receiver as usize] as usize]
    }

    pub(super) fn log_largest(&self) -> f64 {
        self.table.logs.end
    }

    /// For each sender, the sum of K times the `weights` of all receivers.
    pub(super) fn totals(&self, weights: &[f64]) -> Vec<f64> {
        let ([senders, receivers], mut by_class) = (&self.sides, vec![0.0; self.table.width]);
        receivers
            .classes
            .iter()
            .zip(weights)
            .for_each(|(&it, weight)| by_class[it as usize] += weight);
        let rows = self.table.factors.chunks_exact(self.table.width);
        let totals = Isa::best().run(
            #[inline(always)]
            || Vec::from_iter(rows.map(|row| dot(row, &by_class))),
        );
        senders.classes.iter().map(|&class| totals[class as usize]).collect()
    }

    /// The size of the pair features' terms, as it bears on the rounding of a rate.
    pub(super) fn size(&self) -> f64 {
        // Products of rates round a few times more than sums of logs.
        self.table.size + 2.0
    }

    /// Whether a band is quicker than a predictor for each class of senders.
    pub(super) fn has_few_groups(&self) -> bool {
        let [senders, receivers] = &self.sides;
        let by_class = self.table.factors.len() / self.table.width * receivers.classes.len();
        (senders.counts.len() * receivers.counts.len()) as f64 <= PAIRS_PER_ACTOR * by_class as f64
    }

    /// Moves on to actors with these `values` and to listed `cells`, with `moved` added to the logs of
    /// the table. Returns whether ranks keep their digits beside a total rate of exp(`log_total`).
    pub fn open(
        &mut self,
        values: [&[f64]; 2],
        cells: &[Dyad],
        moved: f64,
        log_total: f64,
    ) -> bool {
        let [a, b] = [0, 1].map(|side| self.sides[side].gather(values[side], Isa::best()));
        self.shift = a.end + b.end + self.table.logs.end + moved;

        let [senders, receivers] = &self.sides;
        let diagonal = (0..values[0].len() as u32).map(|actor| Dyad::new(actor, actor));
        self.excess.clear();
        self.excess.extend(cells.iter().copied().chain(diagonal).map(
            |Dyad { sender, receiver }| {
                let row = self.table.row(senders.classes[sender as usize]);
                let other = receiver as usize;
                let rest = receivers.rates[other] * row[receivers.classes[other] as usize];
                (senders.rates[sender as usize], rest)
            },
        ));
        let excess: f64 = self.excess.iter().map(|it| it.0 * it.1).sum();
        let width = [&a, &b, &self.table.logs].iter().map(|it| it.end - it.start).sum::<f64>();
        width < WIDEST && keeps_digits(1.0, (excess.ln() + self.shift - log_total).exp())
    }
}

impl PairBackground for PairRates {
    fn shift(&self) -> f64 {
        self.shift
    }

    fn above(&self, [high, low]: [f64; 2], isa: Isa) -> (RowTotal, f64) {
        let ([senders, receivers], table) = (&self.sides, &self.table);
        let [high, low] = [high, low].map(|bound| (bound - self.shift).exp());
        // A little below the least K, so that no rounding puts a row on the wrong side.
        let least = (table.logs.start - table.logs.end).exp() * (1.0 - 1e-12);
        // The leading groups of receivers who are above the bound whatever K is, summed by class.
        let (mut sure, mut sure_rows, mut by_class) = (0, 0.0, vec![0.0; table.width]);
        let (mut reached, mut found, mut rows_above_low) = (0, RowTotal::default(), 0.0);
        isa.run(
            #[inline(always)]
            || {
                let groups = izip!(&senders.group_rates, &senders.group_classes, &senders.counts);
                for (&own, &class, &count) in groups.rev() {
                    let (bounds, others) = ([high / own, low / own], &receivers.group_rates);
                    reached += others[reached..].iter().take_while(|&&it| it > bounds[1]).count();
                    while sure < reached && others[sure] * least > bounds[0] {
                        let class = receivers.group_classes[sure] as usize;
                        by_class[class] += receivers.counts[sure] * others[sure];
                        (sure, sure_rows) = (sure + 1, sure_rows + receivers.counts[sure]);
                    }
                    // A few groups are quicker to visit than all classes.
                    let (row, is_summed) = (table.row(class), 4 * sure > table.width);
                    let band = usize::from(is_summed) * sure..reached;
                    let [mut rows, mut mass, mut more] = in_band(receivers, band, row, bounds);
                    if is_summed {
                        (rows, more) = (rows + sure_rows, more + sure_rows);
                        mass += dot(row, &by_class);
                    }
                    found.rows += count * rows;
                    found.mass += count * own * mass;
                    rows_above_low += count * more;
                }
                without_excess((found, rows_above_low), &self.excess, [high, low])
            },
        )
    }

    fn search(&self, floor: f64, cells: &[Dyad], visit: &mut Visitor) {
        let ([senders, receivers], mut search) =
            (&self.sides, Search::new(floor, self.shift, cells, visit));
        for (sender, &own, &class) in izip!(0.., &senders.group_rates, &senders.group_classes) {
            let row = self.table.row(class);
            for (receiver, &other) in receivers.group_rates.iter().enumerate() {
                if own * other < search.bound {
                    break;
                }
                let rate = own * other * row[receivers.group_classes[receiver] as usize];
                if rate >= search.bound {
                    search.show(rate, [senders.members(sender), receivers.members(receiver)]);
                }
            }
        }
    }
}

/// Among some groups of `receivers` with the K of a `row`: the number above the first of the
/// `bounds`, their K B, and the number above the second.
#[inline(always)]
fn in_band(receivers: &Groups, band: Range<usize>, row: &[f64], bounds: [f64; 2]) -> [f64; 3] {
    let (rates, last_rates) = receivers.group_rates[band.clone()].as_chunks::<WIDTH>();
    let (classes, last_classes) = receivers.group_classes[band.clone()].as_chunks::<WIDTH>();
    let (counts, last_counts) = receivers.counts[band].as_chunks::<WIDTH>();
    let mut sums = [[0.0; WIDTH]; 3];
    let mut add = |lane: usize, rate: f64, count: f64| {
        let above = if rate > bounds[0] { count } else { 0.0 };
        sums[0][lane] += above;
        sums[1][lane] += above * rate;
        sums[2][lane] += if rate > bounds[1] { count } else { 0.0 };
    };
    for (rates, classes, counts) in izip!(rates, classes, counts) {
        let factors = classes.map(|class| row[class as usize]);
        (0..WIDTH).for_each(|lane| add(lane, rates[lane] * factors[lane], counts[lane]));
    }
    let mut rest = [0.0; 3];
    for (rate, &class, &count) in izip!(last_rates, last_classes, last_counts) {
        let rate = rate * row[class as usize];
        let [above, more] = bounds.map(|bound| if rate > bound { count } else { 0.0 });
        rest = [rest[0] + above, rest[1] + above * rate, rest[2] + more];
    }
    std::array::from_fn(|k| sums[k].iter().sum::<f64>() + rest[k])
}

/// With a sum for each lane, which the compiler may vectorise.
#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, last_a), (b, last_b)) = (a.as_chunks::<WIDTH>(), b.as_chunks::<WIDTH>());
    let mut sums = [0.0; WIDTH];
    for (a, b) in a.iter().zip(b) {
        (0..WIDTH).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + packed::dot(last_a, last_b)
}
