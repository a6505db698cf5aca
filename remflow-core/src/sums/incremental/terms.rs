//! Sums over some cells, of their true terms less what the background has for the same dyads.

use super::first_order;
use super::records::Records;
use crate::design::RowBlock;
use crate::math::{Buffer, Isa, Order, padded, prefetch};

/// The length of a column. It is no power of two, so that columns share no cache set.
const STRIDE: usize = 248;
/// Among fewer rows, those with rare features are not worth summing apart.
const FEWEST_TO_SORT: usize = 32;

#[derive(Default, Clone)]
pub(super) struct CellSums {
    /// The sums of (1, features).
    pub values: Vec<f64>,
    /// The total weights of the true terms and of the background's, whose difference may cancel.
    pub weights: [f64; 2],
    /// The largest that either of those has been.
    pub peak: f64,
}

impl CellSums {
    #[inline]
    pub fn clear(&mut self, sums: usize) {
        self.values.clear();
        self.values.resize(sums, 0.0);
        (self.weights, self.peak) = ([0.0; 2], 0.0);
    }

    #[inline]
    pub fn add_weights(&mut self, factor: f64, [truth, background]: [f64; 2]) {
        self.weights = [self.weights[0] + factor * truth, self.weights[1] + factor * background];
        self.peak = self.peak.max(self.weights[0]).max(self.weights[1]);
    }
}

/// The buffers with which cells are summed.
pub(super) struct Terms {
    truth: Buffer,
    /// Its weights are negative.
    background: Buffer,
    columns: Buffer,
    sorted: Vec<u32>,
    has_rare: Vec<bool>,
    has_background: bool,
    isa: Isa,
}

impl Terms {
    pub fn new(block: &RowBlock, isa: Isa) -> Self {
        let [truth, background, columns] =
            [1, 1, block.statistics.len()].map(|it| Buffer::zeros(it * STRIDE));
        Self {
            truth,
            background,
            columns,
            sorted: Vec::new(),
            has_rare: Vec::new(),
            has_background: block.has_background,
            isa,
        }
    }

    /// Adds `sign` times the terms of some cells. A row has an index into each of `records`, which
    /// are those of one or both actors and then those of the classes.
    pub fn add<const K: usize>(
        &mut self,
        rows: &[[u32; K]],
        records: [&Records; K],
        sign: f64,
        order: Order,
        out: &mut CellSums,
    ) {
        let cells = records[K - 1];
        if order != Order::Information && first_order::suits(records) {
            return first_order::add(rows, records, sign, self.has_background, self.isa, out);
        }
        if cells.common + 1 == cells.width || rows.len() < FEWEST_TO_SORT {
            return self.add_some(rows, records, cells.width - 1, sign, order, out);
        }
        // Rows without rare features fill the list from its start, and the others from its end.
        let mut list = std::mem::take(&mut self.sorted);
        list.resize(list.len().max(rows.len() * K), 0);
        let (sorted, mut plain, mut rare) =
            (&mut list.as_chunks_mut::<K>().0[..rows.len()], 0, rows.len());
        // The lookups come first, since each place below would wait for the one before.
        self.has_rare.clear();
        self.has_rare.extend(rows.iter().map(|row| {
            cells.prefetch(row[K - 1]);
            cells.has_rare(row[K - 1])
        }));
        for (&row, has_rare) in rows.iter().zip(self.has_rare.iter().map(|&it| usize::from(it))) {
            (sorted[plain], sorted[rare - 1]) = (row, row);
            (plain, rare) = (plain + 1 - has_rare, rare - has_rare);
        }
        self.add_some(&sorted[..plain], records, cells.common, sign, order, out);
        self.add_some(&sorted[plain..], records, cells.width - 1, sign, order, out);
        self.sorted = list;
    }

    /// For rows whose cell features are 0 after the first `count`.
    fn add_some<const K: usize>(
        &mut self,
        rows: &[[u32; K]],
        records: [&Records; K],
        count: usize,
        sign: f64,
        order: Order,
        out: &mut CellSums,
    ) {
        let (cells, actors) = records.split_last().expect("the classes come last");
        let of_actors: usize = actors.iter().map(|records| records.width - 1).sum();
        let in_background = f64::from(self.has_background);
        for rows in rows.chunks(STRIDE) {
            let length = padded(rows.len());
            let (truth, background) = (&mut self.truth[..length], &mut self.background[..length]);
            let factors = records.map(Records::factors);
            let weights = match cells.background_factors() {
                [] => weigh(rows, factors, sign, |_| in_background, count, truth, background),
                own => {
                    let of_class = |class: u32| in_background * own[class as usize];
                    weigh(rows, factors, sign, of_class, count, truth, background)
                }
            };
            out.add_weights(1.0, weights);
            if order == Order::Information {
                truth[rows.len()..].fill(0.0);
                background[rows.len()..].fill(0.0);
                let mut first = 0;
                for (part, records) in records.iter().enumerate() {
                    let own = if part + 1 == K { count } else { records.width - 1 };
                    records.gather(rows, part, own, &mut self.columns[first * STRIDE..], STRIDE);
                    first += own;
                }
                let column = |k: usize| &self.columns[k * STRIDE..];
                self.isa.gram(truth, first, &column, &mut out.values);
                if self.has_background {
                    self.isa.gram(background, of_actors + cells.pairs, &column, &mut out.values);
                }
                continue;
            }
            out.values[0] += weights[0] - weights[1];
            self.isa.run(
                #[inline(always)]
                || {
                    let (mut sums, of_cells) = out.values[1..].split_at_mut(of_actors);
                    cells.add_weighted(rows, K - 1, truth, &mut of_cells[..count]);
                    cells.add_weighted(rows, K - 1, background, &mut of_cells[..cells.pairs]);
                    truth.iter_mut().zip(&*background).for_each(|(truth, other)| *truth += other);
                    for (part, records) in actors.iter().enumerate() {
                        let own;
                        (own, sums) = sums.split_at_mut(records.width - 1);
                        records.add_weighted(rows, part, truth, own);
                    }
                },
            );
        }
    }
}

/// Writes each row's true weight and the negative of its background's, and returns both totals.
/// It asks for the memory of the first `count` cell features, which may lie in the next cache line.
#[inline(never)]
fn weigh<const K: usize>(
    rows: &[[u32; K]],
    factors: [(&[f64], usize); K],
    sign: f64,
    background_factor: impl Fn(u32) -> f64,
    count: usize,
    truth: &mut [f64],
    background: &mut [f64],
) -> [f64; 2] {
    let ((cells, width), mut true_total, mut background_total) = (factors[K - 1], 0.0, 0.0);
    for ((row, truth), background) in rows.iter().zip(truth).zip(background) {
        let factor = |part: usize| factors[part].0[row[part] as usize * factors[part].1];
        let product = (0..K - 1).fold(sign, |product, part| product * factor(part));
        prefetch(cells, row[K - 1] as usize * width + count);
        let weights = (product * factor(K - 1), product * background_factor(row[K - 1]));
        (*truth, *background) = (weights.0, -weights.1);
        true_total += weights.0;
        background_total += weights.1;
    }
    [true_total, background_total]
}
