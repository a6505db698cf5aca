//! The chances of candidates to be in a set of a given size, whose rate is the product of theirs.
//!
//! The candidates join independently, at odds that make this size a likely one. All terms of the
//! polynomial's recursion are then probabilities, and none overflows (Chen, Dempster and Liu 1994).

use itertools::izip;

use super::dual::Dual;
use crate::math::packed;
use crate::sums::sets::shift_for_size;

#[derive(Default)]
pub(super) struct Joining<const N: usize> {
    size: usize,
    /// For each candidate, the chance to join and that to stay out.
    chances: Vec<(Dual<N>, f64)>,
    /// For each candidate, the chances that 0, 1, ..., size − 1 of the later ones join.
    later: Vec<Dual<N>>,
    /// The reciprocal of the chance that the set has the right size.
    scale: Dual<N>,
}

/// Takes a candidate into the chances that 0, 1, ... have joined.
#[inline(always)]
fn take_in<const N: usize>(counts: &mut [Dual<N>], (joins, stays_out): (Dual<N>, f64)) {
    (1..counts.len()).rev().for_each(|k| counts[k] = counts[k] * stays_out + counts[k - 1] * joins);
    counts[0] = counts[0] * stays_out;
}

fn nobody<const N: usize>(length: usize) -> Vec<Dual<N>> {
    (0..length).map(|count| Dual::constant(f64::from(count == 0))).collect()
}

impl<const N: usize> Joining<N> {
    /// Turns the logs of the candidates' rates into their chances to be in a set of `size`. Returns
    /// the log of the total rate of all sets.
    #[inline(always)]
    pub fn open(&mut self, logs: &mut [Dual<N>], size: usize) -> Dual<N> {
        let finite = Vec::from_iter(logs.iter().map(|log| log.value).filter(|log| log.is_finite()));
        let shift = shift_for_size(&finite, size as f64);
        let mut log_scale = -(size as f64) * shift;
        self.chances.clear();
        for log in &*logs {
            let odds = log.value + shift;
            let lesser = (-odds.abs()).exp();
            let both = [lesser / (1.0 + lesser), 1.0 / (1.0 + lesser)];
            let [joins, stays_out] = [odds > 0.0, odds <= 0.0].map(|is| both[usize::from(is)]);
            self.chances.push((log.chain(joins, joins), stays_out));
            log_scale += odds.max(0.0) + lesser.ln_1p();
        }
        let (mut all, mut earlier) = (nobody(size + 1), nobody(size));
        self.later.resize(logs.len() * size, Dual::ZERO);
        for (later, &chances) in self.later.chunks_mut(size).zip(&self.chances).rev() {
            later.copy_from_slice(&all[..size]);
            take_in(&mut all, chances);
        }
        (self.size, self.scale) = (size, all[size].recip());
        for (log, &chances, later) in izip!(logs, &self.chances, self.later.chunks(size)) {
            let others = earlier.iter().zip(later.iter().rev());
            *log = chances.0 * others.fold(Dual::ZERO, |sum, (&a, &b)| sum + a * b) * self.scale;
            take_in(&mut earlier, chances);
        }
        Dual::constant(log_scale) + all[size].ln()
    }

    /// Shows `visit` each candidate, with its chances to be in the set together with each earlier one.
    #[inline(always)]
    pub fn each_with_earlier(&self, table: &mut Vec<f64>, mut visit: impl FnMut(usize, &[f64])) {
        let (count, others) = (self.chances.len(), self.size - 1);
        // Row k has, for each candidate so far, the chance that it and k others of those have joined.
        table.clear();
        table.resize(count * others, 0.0);
        let (mut earlier, mut together) = (nobody::<N>(others), vec![0.0; count]);
        for (one, &chances, later) in izip!(0.., &self.chances, self.later.chunks(self.size)) {
            let (joins, stays_out) = (chances.0.value, chances.1);
            together.fill(0.0);
            for (row, later) in table.chunks(count).zip(later[..others].iter().rev()) {
                let factor = joins * later.value * self.scale.value;
                packed::add_scaled(&mut together[..one], factor, &row[..one]);
            }
            visit(one, &together[..one]);
            for k in (0..others).rev() {
                let (fewer, row) = table.split_at_mut(k * count);
                row[..one].iter_mut().for_each(|chance| *chance *= stays_out);
                if let Some(fewer) = fewer.rchunks(count).next() {
                    packed::add_scaled(&mut row[..one], joins, &fewer[..one]);
                }
                row[one] = joins * earlier[k].value;
            }
            take_in(&mut earlier, chances);
        }
    }
}
