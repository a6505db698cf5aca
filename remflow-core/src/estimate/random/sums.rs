//! The passes over the rows that the Laplace approximation needs.
//!
//! z holds what a row's random effects multiply, and μ is its expected number of events. In
//! ordinal time that is its share of the events of its step, which is Breslow's rule.

use ndarray::{Array2, Axis};

use super::layout::EffectLayout;
use crate::design::BATCH;
use crate::math::packed;
use crate::statistics::Statistics;
use crate::sums::{ExposureBatch, ExposureIntervals, Lane, StepWeights};
use crate::support::{Control, Result};

const ONES: Lane = [1.0; BATCH];

/// The rows under some coefficients and random effects.
#[derive(Clone, Copy)]
pub(super) struct RowRates<'a> {
    pub intervals: &'a ExposureIntervals,
    pub layout: &'a EffectLayout,
    pub origin: &'a [f64],
    /// Empty if the weights of the intervals hold exp(x·β) already.
    pub beta: &'a [f64],
    pub effects: &'a [f64],
    pub control: &'a Control,
}

/// Σ a, Σ a (x − origin) and Σ a z, for some a on each interval.
pub(super) struct LevelSums {
    pub total: f64,
    pub fixed: Vec<f64>,
    pub random: Vec<f64>,
}

impl<'a> RowRates<'a> {
    fn values<'b>(&self, batch: &'b ExposureBatch, column: usize) -> &'b [f64] {
        self.layout.columns[column].map_or(&ONES, |k| batch.column(k))
    }

    fn of_slot(&self, batch: &ExposureBatch, slot: usize) -> impl Iterator<Item = (usize, f64)> {
        let values = self.values(batch, self.layout.slots[slot].column);
        batch.labels().map(self.layout.indexer(slot)).zip(values.iter().copied())
    }

    /// Adds z·`vector`.
    pub fn add_products(&self, batch: &ExposureBatch, vector: &[f64], lane: &mut Lane) {
        for slot in 0..self.layout.slots.len() {
            lane.iter_mut()
                .zip(self.of_slot(batch, slot))
                .for_each(|(sum, (at, z))| *sum += vector[at] * z);
        }
    }

    /// zᵀ K z, where `forms` holds for each cell the packed K over the distinct columns.
    pub fn quadratic(&self, batch: &ExposureBatch, forms: &[f64]) -> Lane {
        let (mut lane, width) = ([0.0; BATCH], packed::len(self.layout.columns.len()));
        for (entry, (k, l)) in packed::entries(self.layout.columns.len()).enumerate() {
            let products =
                self.values(batch, k).iter().zip(self.values(batch, l)).map(|(a, b)| a * b);
            for ((sum, cell), product) in lane.iter_mut().zip(batch.labels()).zip(products) {
                *sum += forms[cell * width + entry] * product;
            }
        }
        lane
    }

    /// Σ z·(row of `before` after the interval − row at its start).
    pub fn along(&self, batch: &ExposureBatch, before: &Array2<f64>) -> Lane {
        let mut lane = [0.0; BATCH];
        for slot in 0..self.layout.slots.len() {
            for ((sum, steps), (at, z)) in
                lane.iter_mut().zip(&batch.steps).zip(self.of_slot(batch, slot))
            {
                *sum += z * (before[[steps.end as usize, at]] - before[[steps.start as usize, at]]);
            }
        }
        lane
    }

    fn of(&self, batch: &ExposureBatch) -> Lane {
        let mut lane = batch.predictors(self.origin, self.beta, 0.0);
        self.add_products(batch, self.effects, &mut lane);
        batch.exponentiate(&mut lane);
        lane
    }

    /// The sums of the rates times what `weigh` makes of them. `fixed` is filled on request.
    pub fn sums(
        &self,
        with_fixed: bool,
        weigh: impl Fn(&ExposureBatch, &mut Lane) + Sync,
    ) -> Result<LevelSums> {
        let count = if with_fixed { self.origin.len() } else { 0 };
        let mut sums = self.intervals.sum(
            || vec![0.0; 1 + count + self.layout.len],
            self.control,
            |sums, batch| {
                let mut lane = self.of(batch);
                weigh(batch, &mut lane);
                let (lane, (head, random)) = (&lane[..batch.len], sums.split_at_mut(1 + count));
                head[0] += lane.iter().sum::<f64>();
                for (k, (sum, origin)) in head[1..].iter_mut().zip(self.origin).enumerate() {
                    *sum += lane
                        .iter()
                        .zip(batch.column(k))
                        .map(|(weight, x)| weight * (x - origin))
                        .sum::<f64>();
                }
                for slot in 0..self.layout.slots.len() {
                    lane.iter()
                        .zip(self.of_slot(batch, slot))
                        .for_each(|(weight, (at, z))| random[at] += weight * z);
                }
            },
        )?;
        let random = sums.split_off(1 + count);
        Ok(LevelSums { total: sums[0], fixed: sums[1..].to_vec(), random })
    }

    /// For each cell, the packed Σ μ z zᵀ over the distinct columns.
    pub fn by_cell(&self, clock: &StepWeights) -> Result<Vec<f64>> {
        let width = packed::len(self.layout.columns.len());
        self.intervals.sum(
            || vec![0.0; self.layout.cells * width],
            self.control,
            |table, batch| {
                let mut lane = self.of(batch);
                clock.weigh(batch, &mut lane);
                for (entry, (k, l)) in packed::entries(self.layout.columns.len()).enumerate() {
                    let products =
                        self.values(batch, k).iter().zip(self.values(batch, l)).map(|(a, b)| a * b);
                    for ((weight, cell), product) in lane.iter().zip(batch.labels()).zip(products) {
                        table[cell * width + entry] += weight * product;
                    }
                }
            },
        )
    }

    /// For each step, the sum of the rates times `factor`.
    pub fn totals(&self, factor: impl Fn(&ExposureBatch) -> Lane + Sync) -> Result<Vec<f64>> {
        let table = self.by_step(1, |batch, rates, add| {
            let factors = factor(batch);
            (0..batch.len)
                .for_each(|interval| add(interval, 0, rates[interval] * factors[interval]));
        })?;
        Ok(table.into_raw_vec_and_offset().0)
    }

    pub fn plain_totals(&self) -> Result<Vec<f64>> {
        self.totals(|_| ONES)
    }

    /// For each step, the sum of the rates times z.
    pub fn totals_of_z(&self) -> Result<Array2<f64>> {
        self.by_step(self.layout.len, |batch, rates, add| {
            for slot in 0..self.layout.slots.len() {
                self.of_slot(batch, slot)
                    .enumerate()
                    .for_each(|(interval, (at, z))| add(interval, at, rates[interval] * z));
            }
        })
    }

    /// Steps by `width`. `visit` adds a value to one column at all steps of an interval.
    fn by_step(
        &self,
        width: usize,
        visit: impl Fn(&ExposureBatch, &Lane, &mut dyn FnMut(usize, usize, f64)) + Sync,
    ) -> Result<Array2<f64>> {
        let (mut whole, has_runs) = (Array2::zeros((0, width)), !self.intervals.is_by_step());
        self.intervals.fold(
            |slab| (slab.start, Array2::zeros((slab.len() + 1, width))),
            self.control,
            |(first, changes): &mut (usize, Array2<f64>), batch| {
                visit(batch, &self.of(batch), &mut |interval, column, value| {
                    changes[[batch.steps[interval].start as usize - *first, column]] += value;
                    if has_runs {
                        changes[[batch.steps[interval].end as usize - *first, column]] -= value;
                    }
                });
            },
            |(_, mut changes)| {
                if has_runs {
                    changes.accumulate_axis_inplace(Axis(0), |before, next| *next += before);
                }
                whole
                    .append(Axis(0), changes.slice(ndarray::s![..-1, ..]))
                    .expect("the widths agree");
            },
        )?;
        Ok(whole)
    }
}

/// With intercepts alone, exact time needs only each cell's Σ Δ exp(x·β) and its mean of x. Passes
/// for other random effects at the same β then visit one interval for each cell.
pub(super) fn collapse(rates: &RowRates, statistics: &Statistics) -> Result<ExposureIntervals> {
    let (RowRates { intervals, layout, origin, beta, control, .. }, width) =
        (*rates, rates.origin.len() + 1);
    let table = intervals.sum(
        || vec![0.0; layout.cells * width],
        control,
        |table, batch| {
            // The cells of a receiver lie far apart.
            batch.labels().for_each(|cell| crate::math::prefetch_far(table, cell * width));
            let expected = intervals.expected(batch, origin, beta);
            batch
                .labels()
                .zip(&expected)
                .for_each(|(cell, expected)| table[cell * width] += expected);
            for k in 0..origin.len() {
                for ((cell, expected), x) in batch.labels().zip(&expected).zip(batch.column(k)) {
                    table[cell * width + k + 1] += expected * x;
                }
            }
        },
    )?;
    let batch_of = |(index, cells): (usize, &[f64])| {
        let mut batch = ExposureBatch::new(origin.len());
        for (interval, sums) in cells.chunks(width).enumerate() {
            (batch.labels[interval], batch.steps[interval]) =
                ((index * BATCH + interval) as u32, 0..1);
            batch.slots(None)[interval] = sums[0];
            for k in (0..origin.len()).filter(|_| sums[0] > 0.0) {
                batch.slots(Some(k))[interval] = sums[k + 1] / sums[0];
            }
        }
        batch.close(cells.len() / width);
        batch
    };
    let mut batches = table.chunks(BATCH * width).enumerate().map(batch_of);
    let per_slab = batches.len().div_ceil(4).max(64);
    let slabs =
        (0..batches.len().div_ceil(per_slab)).map(|_| batches.by_ref().take(per_slab).collect());
    Ok(ExposureIntervals::of_batches(statistics, slabs.collect()))
}
