//! The distribution of sets whose predictor is a sum over their members.
//!
//! If each candidate joins independently, at odds in proportion to its weight, then a set of the right
//! size has this distribution (Chen, Dempster and Liu 1994).

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::Exp1;

use crate::design::{Choice, Proposal};
use crate::sums::log_sum;

/// With log odds above this, a candidate joins whatever is drawn.
const CERTAIN: f64 = 50.0;

/// The expected size may be this far from the right one, which then is still a likely one.
const SIZE_TOLERANCE: f64 = 0.3;

const MOST_ITERATIONS: usize = 200;

pub(super) struct AdditiveSets {
    /// Each candidate's part of the predictor.
    pub logs: Vec<f64>,
    /// The running sum of −log(1 − the chance to join).
    hazards: Vec<f64>,
    /// The log of the total weight of all sets.
    pub log_total: f64,
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

impl AdditiveSets {
    /// `logs` are finite.
    pub fn new(logs: Vec<f64>, size: usize) -> Self {
        let shift = shift_for_size(&logs, size as f64);
        let (mut of_sizes, mut hazards, mut log_scale) = (vec![0.0; size + 1], Vec::new(), 0.0);
        of_sizes[0] = 1.0;
        for odds in logs.iter().map(|log| log + shift) {
            let (joins, stays_out) = (logistic(odds), logistic(-odds));
            (1..=size)
                .rev()
                .for_each(|k| of_sizes[k] = stays_out * of_sizes[k] + joins * of_sizes[k - 1]);
            of_sizes[0] *= stays_out;
            log_scale += softplus(odds);
            hazards.push(hazards.last().unwrap_or(&0.0) + softplus(odds).min(CERTAIN));
        }
        Self { log_total: log_scale - size as f64 * shift + of_sizes[size].ln(), logs, hazards }
    }

    pub fn predictor(&self, choice: &Choice, members: &[u32]) -> f64 {
        members.iter().map(|&it| self.logs[choice.position(it).expect("it is a candidate")]).sum()
    }
}

/// What must be added to `logs` for `size` candidates to join on average: Newton's steps within a bracket.
pub(in crate::sums) fn shift_for_size(logs: &[f64], size: f64) -> f64 {
    let mut low = size.ln() - log_sum(&mut logs.to_vec());
    let (mut shift, mut high) = (low, CERTAIN - logs.iter().copied().fold(f64::MAX, f64::min));
    for _ in 0..MOST_ITERATIONS {
        let chances = logs.iter().map(|log| logistic(log + shift));
        let (mean, variance) =
            chances.fold((0.0, 0.0), |sums, p| (sums.0 + p, sums.1 + p * (1.0 - p)));
        if (mean - size).abs() <= SIZE_TOLERANCE {
            break;
        }
        *(if mean < size { &mut low } else { &mut high }) = shift;
        let next = shift + (size - mean) / variance;
        shift = if low < next && next < high { next } else { low.midpoint(high) };
    }
    shift
}

impl Proposal for AdditiveSets {
    /// It skips from one member to the next, and fails only for predictors too large to have digits.
    fn draw(&self, choice: &Choice, random: &mut ChaCha8Rng, out: &mut Vec<u32>) -> Option<()> {
        for _ in 0..MOST_ITERATIONS * choice.size {
            out.clear();
            let mut passed = 0.0;
            loop {
                let target = passed + random.sample::<f64, _>(Exp1);
                let next = self.hazards.partition_point(|&it| it <= target);
                let Some(&hazard) = self.hazards.get(next) else { break };
                out.push(choice.candidate(next));
                passed = hazard;
            }
            if out.len() == choice.size {
                return Some(());
            }
        }
        None
    }

    fn log_probability(&self, choice: &Choice, members: &[u32]) -> f64 {
        self.predictor(choice, members) - self.log_total
    }
}
