//! The three evaluators. Each supplies the [`Moments`] of the risk set at a time point, and knows
//! no likelihood and no effect.

mod cost;
mod dense;
mod incremental;
mod moments;
mod products;
mod single;
mod sweep;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use cost::Schedule;
pub(crate) use dense::Dense;
use incremental::Incremental;
pub(crate) use moments::Moments;
pub use moments::ROUNDING;
pub(crate) use single::{Single, SingleRows};
use sweep::Sweep;

use crate::choice::choice;
use crate::design::Layer;
use crate::simd::{Isa, LANES};

choice! {
    /// How the sums over the risk set are computed. All give the same result up to rounding.
    pub enum Evaluator for "evaluator" {
        /// The cheapest that applies.
        Auto = "auto",
        /// Updates running sums with what each event changes. It does not apply where all values
        /// move at every time point: under `std`, decay, recency and proportional degrees.
        Incremental = "incremental",
        /// Visits every actor and every cell at every time point.
        Sweep = "sweep",
        /// Visits every row at every time point.
        Dense = "dense",
    }
}

/// One thread's evaluator.
pub(crate) trait Worker: Send {
    /// Prepares for the rising steps of `chunk`. No result depends on earlier chunks.
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>);

    fn moments(&mut self, step: usize) -> &Moments;
}

/// The incremental or sweep evaluator, over all types of row.
pub(crate) struct Sparse {
    layers: Vec<LayerWorker>,
    total: Moments,
    part: Moments,
}

impl Sparse {
    pub fn new(layers: &[Arc<Layer>], evaluator: Evaluator, isa: Isa) -> Self {
        let worker = |layer: &Arc<Layer>| LayerWorker {
            incremental: (evaluator == Evaluator::Incremental)
                .then(|| Incremental::new(layer, isa)),
            sweep: None,
            layer: layer.clone(),
            isa,
            beta: Vec::new(),
            chunk_end: 0,
            detour: 0..0,
        };
        let moments = Moments::new(layers[0].offsets(0).len());
        Self { layers: layers.iter().map(worker).collect(), total: moments.clone(), part: moments }
    }

    /// Makes the variance of a single statistic accurate at every time point, not only in total.
    pub fn with_exact_variance(mut self) -> Self {
        self.layers
            .iter_mut()
            .filter_map(|layer| layer.incremental.as_mut())
            .for_each(Incremental::guard_variance);
        self
    }
}

impl Worker for Sparse {
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>) {
        self.layers.iter_mut().for_each(|layer| layer.begin(beta, chunk.end));
    }

    fn moments(&mut self, step: usize) -> &Moments {
        self.layers[0].moments(step, &mut self.total);
        for layer in &mut self.layers[1..] {
            layer.moments(step, &mut self.part);
            self.total.merge(&self.part);
        }
        &self.total
    }
}

/// Uses running sums while they keep their digits, and the sweep, which always does, elsewhere.
struct LayerWorker {
    incremental: Option<Incremental>,
    sweep: Option<Sweep>,
    layer: Arc<Layer>,
    isa: Isa,
    beta: Vec<f64>,
    chunk_end: usize,
    /// The latest steps that were handed to the sweep.
    detour: Range<usize>,
}

impl LayerWorker {
    fn begin(&mut self, beta: &[f64], chunk_end: usize) {
        beta.clone_into(&mut self.beta);
        (self.chunk_end, self.detour) = (chunk_end, 0..0);
        self.incremental.iter_mut().for_each(|incremental| incremental.begin(beta));
        self.sweep.iter_mut().for_each(Sweep::forget_block);
    }

    fn moments(&mut self, step: usize, out: &mut Moments) {
        if let Some(incremental) = self.incremental.as_mut().filter(|_| step >= self.detour.end) {
            if incremental.moments(step, out) {
                return;
            }
            // Trouble that lasts gets ever longer detours, so failed restarts cost little.
            let lasts = step < self.detour.end + self.detour.len();
            self.detour = step..step + if lasts { 2 * self.detour.len() } else { LANES };
        }
        let sweep = self.sweep.get_or_insert_with(|| Sweep::new(&self.layer, self.isa));
        sweep.moments(&self.beta, step..self.chunk_end, out);
    }
}
