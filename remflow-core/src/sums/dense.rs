//! The dense evaluator: every row of a time point, with explicit SIMD.

use std::ops::Range;

use super::Worker;
use super::moments::Moments;
use crate::design::{Design, RowCursor, Rows};
use crate::math::{Buffer, FUSED_COLUMNS, Isa, WIDTH, packed};

/// The rows that the general path centres at a time, so that they stay in cache.
const TILE: usize = 256;

/// Any other total may have overflowed or underflowed in its sums of squares.
const SAFE_TOTALS: std::ops::RangeInclusive<f64> = 1e-100..=1e100;

pub(crate) struct Dense {
    design: Design,
    block: Option<usize>,
    cursor: RowCursor,
    kernel: Kernel,
    /// Ones and then a vector of zeros. The end of it weighs the padded rows of any risk set.
    mask: Vec<f64>,
    own_features: Vec<usize>,
    no_offsets: Vec<f64>,
    moments: Moments,
}

struct Kernel {
    isa: Isa,
    beta: Vec<f64>,
    sums: Vec<f64>,
    tile: Buffer,
}

impl Dense {
    /// For all rows, or for those of one block.
    pub fn new(design: &Design, block: Option<usize>, isa: Isa) -> Self {
        let count = design.names().len();
        Self {
            design: design.clone(),
            block,
            cursor: RowCursor::new(design),
            kernel: Kernel {
                isa,
                beta: Vec::new(),
                sums: vec![0.0; packed::len(count + 1)],
                tile: Buffer::default(),
            },
            mask: Vec::new(),
            own_features: (0..count).collect(),
            no_offsets: vec![0.0; count],
            moments: Moments::new(count),
        }
    }
}

impl Worker for Dense {
    fn begin(&mut self, beta: &[f64], _: Range<usize>) {
        beta.clone_into(&mut self.kernel.beta);
    }

    fn moments(&mut self, step: usize) -> &Moments {
        let (rows, origin) =
            (self.cursor.rows_in(step, self.block), self.design.observed().reference(step));
        if rows.len == 0 {
            self.moments.clear();
            return &self.moments;
        }
        if self.mask.len() < rows.len + WIDTH {
            self.mask = (0..rows.stride + WIDTH).map(|row| f64::from(row < rows.stride)).collect();
        }
        let mask = &self.mask[self.mask.len() - WIDTH - rows.len..][..rows.stride];
        let shift = self.kernel.sum(&rows, rows.likelihood_weights.unwrap_or(mask), origin);
        self.moments.set(
            &self.kernel.sums,
            shift,
            &self.own_features,
            &self.no_offsets,
            &self.kernel.beta,
        );
        &self.moments
    }
}

impl Kernel {
    /// Fills `sums`, and returns the log of the factor that they leave out.
    ///
    /// The reference row has weight exp(0), so the pass to find the largest is rarely needed.
    fn sum(&mut self, rows: &Rows, weights: &[f64], origin: &[f64]) -> f64 {
        if self.beta.len() <= FUSED_COLUMNS {
            self.sums.fill(0.0);
            self.isa.gram_of_rates(
                weights,
                &|k| rows.padded_column(k),
                origin,
                &self.beta,
                &mut self.sums,
            );
        } else {
            self.sum_by_tiles(rows, weights, origin, 0.0);
        }
        if SAFE_TOTALS.contains(&self.sums[0]) {
            return 0.0;
        }
        let predictor = |row: usize| {
            (0..origin.len()).map(|k| (rows.column(k)[row] - origin[k]) * self.beta[k]).sum()
        };
        let shift = (0..rows.len).map(predictor).fold(f64::MIN, f64::max);
        self.sum_by_tiles(rows, weights, origin, shift);
        shift
    }

    fn sum_by_tiles(&mut self, rows: &Rows, weights: &[f64], origin: &[f64], shift: f64) {
        self.sums.fill(0.0);
        self.tile.reserve((origin.len() + 1) * TILE);
        let (rates, centred) = self.tile.split_at_mut(TILE);
        for (index, weights) in weights.chunks(TILE).enumerate() {
            let rates = &mut rates[..weights.len()];
            self.isa.run(
                #[inline(always)]
                || {
                    rates.fill(0.0);
                    for (k, centred) in centred.chunks_mut(TILE).enumerate() {
                        let values = &rows.padded_column(k)[index * TILE..];
                        for ((centred, value), rate) in
                            centred.iter_mut().zip(values).zip(&mut *rates)
                        {
                            *centred = value - origin[k];
                            *rate += *centred * self.beta[k];
                        }
                    }
                    rates.iter_mut().for_each(|rate| *rate -= shift);
                    self.isa.exp(rates);
                    rates.iter_mut().zip(weights).for_each(|(rate, weight)| *rate *= weight);
                },
            );
            self.isa.gram(rates, origin.len(), &|k| &centred[k * TILE..], &mut self.sums);
        }
    }
}
