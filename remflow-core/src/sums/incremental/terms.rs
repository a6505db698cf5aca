//! Sums over some cells, of their true terms less what the background has for the same dyads.

use super::records::Records;
use crate::design::RowBlock;
use crate::math::{Buffer, Isa, Order, padded};

/// The length of a column. It is no power of two, so that columns share no cache set.
const STRIDE: usize = 248;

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
    has_background: bool,
    isa: Isa,
}

impl Terms {
    pub fn new(block: &RowBlock, isa: Isa) -> Self {
        let [truth, background, columns] =
            [1, 1, block.statistics.len()].map(|it| Buffer::zeros(it * STRIDE));
        Self { truth, background, columns, has_background: block.has_background, isa }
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
        let (cells, actors) = records.split_last().expect("the classes come last");
        let of_actors: usize = actors.iter().map(|records| records.width - 1).sum();
        let in_background = f64::from(self.has_background);
        for rows in rows.chunks(STRIDE) {
            let length = padded(rows.len());
            let (truth, background) = (&mut self.truth[..length], &mut self.background[..length]);
            let mut weights = [0.0; 2];
            for ((row, truth), background) in rows.iter().zip(&mut *truth).zip(&mut *background) {
                let product =
                    actors.iter().zip(row).fold(sign, |product, (it, &at)| product * it.factor(at));
                *truth = product * cells.factor(row[K - 1]);
                *background = -in_background * product * cells.background_factor(row[K - 1]);
                weights = [weights[0] + *truth, weights[1] - *background];
            }
            out.add_weights(1.0, weights);
            if order == Order::Information {
                truth[rows.len()..].fill(0.0);
                background[rows.len()..].fill(0.0);
                let mut first = 0;
                for (part, records) in records.iter().enumerate() {
                    records.gather(rows, part, &mut self.columns[first * STRIDE..], STRIDE);
                    first += records.width - 1;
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
                    cells.add_weighted(rows, K - 1, truth, of_cells);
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
