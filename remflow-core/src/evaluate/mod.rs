//! The three evaluators. Each supplies the [`Moments`] of the risk set at a time point, and knows
//! no likelihood and no effect.

mod choice;
mod cost;
mod dense;
mod incremental;
mod moments;
mod pooled;
mod products;
mod single;
mod steps;
mod sweep;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use choice::Choice;
pub(crate) use cost::Schedule;
use dense::Dense;
use incremental::Incremental;
pub(crate) use moments::Moments;
pub use moments::ROUNDING;
use pooled::Pooled;
pub(crate) use single::{Single, SingleRows};
pub(crate) use steps::{fold_steps, fold_with, map_steps};
use sweep::Sweep;

use crate::choice::choice;
use crate::design::{Layer, Scope, Stretch};
use crate::simd::{Isa, LANES};
use crate::statistics::Statistics;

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

impl Evaluator {
    /// To be called where there are no layers, so that only the dense evaluator applies.
    #[doc(hidden)]
    pub fn check_dense(self) -> crate::Result<()> {
        match self {
            Self::Auto | Self::Dense => Ok(()),
            other => crate::error::refuse!(
                "evaluator='{other}' does not apply to sampled risk sets, to your own arrays or to \
                 choices by effects that differ for every receiver; use 'dense' or 'auto'"
            ),
        }
    }
}

/// One thread's evaluator.
pub(crate) trait Worker: Send {
    /// Prepares for the rising steps of `chunk`. No result depends on earlier chunks.
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>);

    fn moments(&mut self, step: usize) -> &Moments;

    /// Makes the variance of a single statistic accurate at every time point, not only in total.
    fn guard_variance(&mut self) {}
}

impl Worker for Box<dyn Worker> {
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>) {
        (**self).begin(beta, chunk);
    }

    fn moments(&mut self, step: usize) -> &Moments {
        (**self).moments(step)
    }

    fn guard_variance(&mut self) {
        (**self).guard_variance();
    }
}

/// A worker for the evaluator of a [`Schedule`] of these statistics.
pub(crate) fn worker(statistics: &Statistics, evaluator: Evaluator, isa: Isa) -> Box<dyn Worker> {
    if evaluator == Evaluator::Dense {
        return Box::new(Dense::new(statistics, None, isa));
    }
    if statistics.pool().is_some() {
        return Box::new(Pooled::new(statistics, evaluator, isa));
    }
    let layers = statistics.layers().ok().flatten().expect("the schedule has built the layers");
    let of_layer = |layer: &Arc<Layer>| -> Box<dyn Worker> {
        let evaluator = cost::evaluator_of(layer, evaluator);
        match layer.scope {
            _ if cost::is_summed_whole(layer, evaluator) => {
                Box::new(LayerWorker::new(layer, evaluator, isa))
            }
            Scope::OfSender(_) if layer.has_background => {
                Box::new(Choice::new(layer, evaluator, isa))
            }
            _ => Box::new(Dense::new(statistics, Some(layer.index), isa)),
        }
    };
    match layers {
        [only] => of_layer(only),
        _ => Box::new(Merged {
            layers: layers.iter().map(of_layer).collect(),
            total: Moments::new(statistics.names().len()),
        }),
    }
}

/// The rows of several layers together.
struct Merged {
    layers: Vec<Box<dyn Worker>>,
    total: Moments,
}

impl Worker for Merged {
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>) {
        self.layers.iter_mut().for_each(|layer| layer.begin(beta, chunk.clone()));
    }

    fn moments(&mut self, step: usize) -> &Moments {
        self.total.copy_from(self.layers[0].moments(step));
        self.layers[1..].iter_mut().for_each(|layer| self.total.merge(layer.moments(step)));
        &self.total
    }

    fn guard_variance(&mut self) {
        self.layers.iter_mut().for_each(Worker::guard_variance);
    }
}

/// Uses running sums while they keep their digits, and the sweep, which always does, elsewhere.
struct LayerWorker {
    incremental: Option<Incremental>,
    sweep: Option<Sweep>,
    stretches: Vec<Stretch>,
    layer: Arc<Layer>,
    isa: Isa,
    beta: Vec<f64>,
    chunk_end: usize,
    /// The latest steps that were handed to the sweep.
    detour: Range<usize>,
    moments: Moments,
}

impl LayerWorker {
    fn new(layer: &Arc<Layer>, evaluator: Evaluator, isa: Isa) -> Self {
        Self {
            incremental: (evaluator == Evaluator::Incremental)
                .then(|| Incremental::new(layer, isa)),
            sweep: None,
            stretches: cost::worth_interpolating(layer),
            layer: layer.clone(),
            isa,
            beta: Vec::new(),
            chunk_end: 0,
            detour: 0..0,
            moments: Moments::new(layer.offsets(0).len()),
        }
    }
}

impl Worker for LayerWorker {
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>) {
        beta.clone_into(&mut self.beta);
        (self.chunk_end, self.detour) = (chunk.end, 0..0);
        self.incremental.iter_mut().for_each(|incremental| incremental.begin(beta));
        self.sweep.iter_mut().for_each(Sweep::forget_block);
    }

    fn moments(&mut self, step: usize) -> &Moments {
        if self.layer.is_idle(step) {
            self.moments.clear();
            return &self.moments;
        }
        if let Some(incremental) = self.incremental.as_mut().filter(|_| step >= self.detour.end) {
            if incremental.moments(step, &mut self.moments) {
                return &self.moments;
            }
            // Trouble that lasts gets ever longer detours, so failed restarts cost little.
            let lasts = step < self.detour.end + self.detour.len();
            self.detour = step..step + if lasts { 2 * self.detour.len() } else { LANES };
        }
        let sweep = self
            .sweep
            .get_or_insert_with(|| Sweep::new(&self.layer, self.stretches.clone(), self.isa));
        sweep.moments(&self.beta, step..self.chunk_end, &mut self.moments);
        &self.moments
    }

    fn guard_variance(&mut self) {
        self.incremental.iter_mut().for_each(Incremental::guard_variance);
        self.stretches.clear();
    }
}
