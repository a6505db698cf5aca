//! The features of each step's reference row, from which a block measures all others.

use rayon::prelude::*;

use super::expr::Expr;
use super::program::Program;
use super::reader::Reader;
use super::tape_columns::TapeColumns;
use crate::math::prefetch_run;

#[derive(Debug)]
pub(super) struct Origins {
    /// For each reference row, the anchors and then the offsets.
    pub values: Vec<f64>,
    /// That of each step. It is empty if each has its own.
    places: Vec<u32>,
    width: usize,
    /// For each feature, its standard deviation over the reference rows.
    pub spreads: Vec<f64>,
}

impl Origins {
    #[inline]
    pub fn at(&self, step: usize) -> &[f64] {
        &self.values[self.places.get(step).map_or(step, |&it| it as usize) * self.width..]
            [..self.width]
    }

    /// Asks for the memory of a later step, which is read too seldom for the processor to foresee.
    #[inline]
    pub fn prefetch(&self, step: usize) {
        let place = self.places.get(step).map_or(step, |&it| it as usize);
        prefetch_run(&self.values, place * self.width, self.width);
    }

    /// Gives a feature of `statistic` the anchor 0 if it is an indicator, which is never far from 0.
    pub fn unanchor_indicator(&mut self, feature: usize, statistic: usize) {
        let offset = self.spreads.len() + statistic;
        if offset < self.width
            && self.values.chunks(self.width).all(|own| [0.0, 1.0].contains(&own[feature]))
        {
            for own in self.values.chunks_mut(self.width) {
                own[offset] -= std::mem::take(&mut own[feature]);
            }
        }
    }

    /// The first `anchored` of the `features` of block `index` have anchors, and the rest have 0.
    pub fn new(
        columns: &TapeColumns,
        index: usize,
        features: &[(usize, Expr)],
        anchored: usize,
    ) -> Self {
        let (risk_sets, count) = (&columns.risk_sets, columns.len());
        // In a single block the reference row is the anchor's own, so its statistics cancel.
        let wholes = columns.exprs.iter().flatten().filter(|_| columns.exprs.len() > 1);
        let outputs = features.iter().map(|(_, expr)| expr).chain(wholes);
        let program = Program::new(outputs, &mut columns.leaves.clone());
        let (own, places) = columns.reference_steps();
        let (width, steps) = (features.len() + count, own.len());
        let (mut values, length) =
            (vec![0.0; steps * width], steps.div_ceil(columns.parts_for(steps)));
        let of_part = |(own, values): (&[usize], &mut [f64])| {
            let mut moments = vec![(0.0, 0.0); features.len()];
            let queries = own.iter().map(|&step| (step, risk_sets.reference(step)));
            Reader::new(&columns.tape, &program).read(queries, |done, batch, machine| {
                for (at, &(_, row)) in batch.iter().enumerate() {
                    let place = done + at;
                    let (anchors, offsets) =
                        values[place * width..][..width].split_at_mut(features.len());
                    let whole = |block: usize, k: usize| {
                        machine.output(features.len() + block * count + k)[at]
                    };
                    for (k, offset) in
                        offsets.iter_mut().enumerate().filter(|_| row.block as usize != index)
                    {
                        *offset = whole(index, k) - whole(row.block as usize, k);
                    }
                    let share = 1.0 / (place + 1) as f64;
                    for (feature, &(statistic, _)) in features.iter().enumerate() {
                        let (value, (mean, squares)) =
                            (machine.output(feature)[at], &mut moments[feature]);
                        *squares += (1.0 - share) * (value - *mean) * (value - *mean);
                        *mean += share * (value - *mean);
                        match feature < anchored {
                            _ if statistic == count => {}
                            true => anchors[feature] = value,
                            false => offsets[statistic] -= value,
                        }
                    }
                }
            });
            (own.len() as f64, moments)
        };
        let parts =
            own.par_chunks(length.max(1)).zip(values.par_chunks_mut((length * width).max(1)));
        let parts: Vec<_> = parts.map(of_part).collect();
        let spread = |feature: usize| {
            let parts = parts.iter().map(|(rows, moments)| (rows, moments[feature]));
            let mean = parts.clone().map(|(rows, own)| rows / steps as f64 * own.0).sum::<f64>();
            let squares = parts.map(|(rows, own)| own.1 + rows * (own.0 - mean).powi(2));
            (squares.sum::<f64>() / steps as f64).sqrt()
        };
        Self { values, places, width, spreads: (0..features.len()).map(spread).collect() }
    }
}
