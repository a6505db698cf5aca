//! The Monte Carlo variance of the score of a guided sample.

use ndarray::Array2;

use super::scoring::{Rule, Scoring};
use crate::design::{GuidedStep, Part, RowCursor};
use crate::math::{Buffer, Isa, packed};
use crate::sums::{Moments, fold_steps};
use crate::support::{Control, Result};

/// The sums of (1, x) of one run of steps, with the buffers for them.
struct Noise {
    sums: Vec<f64>,
    cursor: RowCursor,
    columns: Buffer,
}

impl Scoring {
    /// The variance of the score at `beta` over all samples that could have been drawn, if the
    /// statistics are a guided sample.
    pub(crate) fn sampling_variance(
        &self,
        beta: &[f64],
        control: &Control,
    ) -> Result<Option<Array2<f64>>> {
        if let Some(whole) = self.design.with_offsets() {
            let variance = self.with_offsets().sampling_variance(&whole.padded(beta), control)?;
            return Ok(variance.map(|it| it.slice_move(ndarray::s![..beta.len(), ..beta.len()])));
        }
        if self.design.part() == Part::Set && self.design.is_sampled() {
            return self.variance_of_sets(beta, control).map(Some);
        }
        let (Some(guided), count) = (self.design.guided(), beta.len()) else { return Ok(None) };
        let empty = || Noise {
            sums: vec![0.0; packed::len(count + 1)],
            cursor: self.cursor(),
            columns: Buffer::default(),
        };
        let add = |noise: &mut Noise, step, moments: &Moments| {
            self.add_noise(step, guided[step], beta, moments, noise)
        };
        let parts = fold_steps(&self.design, beta, control, empty, add)?;
        let entry = |(k, l)| parts.iter().map(|part| part.sums[packed::at(k + 1, l + 1)]).sum();
        Ok(Some(Array2::from_shape_fn((count, count), entry)))
    }

    /// Sets are drawn independently. One with the chance π adds (1 − π) d dᵀ, where d is how far the
    /// mean of its step would move without it.
    fn variance_of_sets(&self, beta: &[f64], control: &Control) -> Result<Array2<f64>> {
        let empty = || (vec![0.0; packed::len(beta.len())], self.cursor());
        let add = |(sums, cursor): &mut (Vec<f64>, RowCursor), step: usize, moments: &Moments| {
            let (own, at) = self.design.pool().map_or((&self.design, step), |pool| pool.at(step));
            let Some(sets) =
                own.set_rows().and_then(|it| it.sets()).filter(|it| !it[at].is_listed())
            else {
                return;
            };
            let (rows, origin) = (cursor.rows(step), self.reference(step));
            let observed = self.design.observed().rows(step)[0] as usize;
            for (row, log_weight) in
                sets[at].log_weights().enumerate().filter(|it| it.0 != observed)
            {
                let mut gap =
                    Vec::from_iter((0..beta.len()).map(|k| rows.column(k)[row] - origin[k]));
                let share = (packed::dot(&gap, beta) + log_weight - moments.log_total).exp();
                packed::add_scaled(&mut gap, -1.0, &moments.mean);
                let pull = share / (1.0 - share).max(f64::EPSILON.sqrt());
                packed::add_outer(sums, -(-log_weight).exp_m1() * share * pull, &gap);
            }
        };
        let mut all = empty().0;
        fold_steps(&self.design, beta, control, empty, add)?
            .iter()
            .for_each(|it| packed::add_scaled(&mut all, 1.0, &it.0));
        Ok(packed::unpack(&all, beta.len()))
    }

    /// A row with term g in the score, and chance π of being in the sample, adds (1 − π) g gᵀ. The
    /// number of draws is fixed, so that two rows are in it together less often than by chance.
    fn add_noise(
        &self,
        step: usize,
        guided: GuidedStep,
        beta: &[f64],
        moments: &Moments,
        noise: &mut Noise,
    ) {
        let (reference, events) =
            (self.reference(step), self.design.observed().rows(step).len() as f64);
        // The score measures a row from `origin`, where a row of weight 1 expects exp(`log_scale`) events.
        let (origin, log_scale): (Vec<f64>, _) = match self.rule(step) {
            Rule::Nothing => return,
            Rule::Rates { waiting_time } => (self.centre().to_vec(), waiting_time.ln()),
            _ => {
                let origin = reference.iter().zip(&moments.mean).map(|(a, b)| a + b).collect();
                (origin, events.ln() + packed::dot(&moments.mean, beta) - moments.log_total)
            }
        };
        let (rows, isa) = (noise.cursor.rows(step), Isa::best());
        let Some(weights) = rows.likelihood_weights.filter(|_| rows.len > 0) else { return };
        noise.columns.reserve((beta.len() + 1) * rows.stride);
        let (terms, columns) = noise.columns.split_at_mut(rows.stride);
        terms.fill(log_scale);
        for (k, column) in columns.chunks_mut(rows.stride).take(beta.len()).enumerate() {
            for ((centred, term), value) in
                column.iter_mut().zip(&mut *terms).zip(rows.padded_column(k))
            {
                *centred = value - origin[k];
                *term += *centred * beta[k];
            }
        }
        isa.exp(terms);
        let (draws, mut shared) = (guided.draws.max(2) as f64, vec![0.0; beta.len() + 1]);
        for (row, (term, &weight)) in terms.iter_mut().zip(weights).enumerate() {
            let (expected, missed) =
                (*term * weight, if weight > 1.0 { 1.0 - 1.0 / weight } else { 0.0 });
            *term = if missed > 0.0 {
                missed * expected * expected * draws / (draws - 1.0)
            } else {
                0.0
            };
            let part = if missed > 0.0 { -expected * missed * missed.ln() * weight } else { 0.0 };
            shared[1..]
                .iter_mut()
                .zip(columns[row..].iter().step_by(rows.stride))
                .for_each(|(sum, x)| *sum += part * x);
        }
        isa.gram(terms, beta.len(), &|k| &columns[k * rows.stride..], &mut noise.sums);
        packed::add_outer(&mut noise.sums, -1.0 / (draws - 1.0), &shared);
    }
}
