//! The moments of every step, for whoever needs more than their sum.

use super::moments::Moments;
use super::schedule::Schedule;
use super::{Evaluator, Worker, worker};
use crate::design::Design;
use crate::math::{Isa, Order};
use crate::support::{Control, Result, limits, map_chunks, worker_count};

/// One pass on the CPU. The results are those of runs of steps, in order.
pub(crate) fn fold_steps<T: Send>(
    design: &Design,
    beta: &[f64],
    control: &Control,
    empty: impl Fn() -> T + Sync,
    add: impl Fn(&mut T, usize, &Moments) + Sync,
) -> Result<Vec<T>> {
    fold_with(design, beta, control, |_| (), empty, add)
}

/// The same with each worker prepared.
pub(crate) fn fold_with<T: Send>(
    design: &Design,
    beta: &[f64],
    control: &Control,
    prepare: impl Fn(&mut Box<dyn Worker>),
    empty: impl Fn() -> T + Sync,
    add: impl Fn(&mut T, usize, &Moments) + Sync,
) -> Result<Vec<T>> {
    let (coefficients, design) = (beta.len(), design.with_offsets().unwrap_or(design));
    let beta = &design.padded(beta);
    let schedule = Schedule::of(design, Evaluator::Auto)?;
    let count = worker_count(&schedule.chunks);
    limits::check_memory("a pass over the risk sets", schedule.worker_bytes * count as f64)?;
    let mut workers =
        Vec::from_iter((0..count).map(|_| worker(design, schedule.evaluator, Isa::best())));
    workers.iter_mut().for_each(prepare);
    map_chunks(&schedule.chunks, &mut workers, |worker, chunk| {
        let (mut own, mut leading) = (empty(), Moments::new(coefficients));
        worker.begin(beta, chunk.clone());
        for step in chunk {
            control.check()?;
            let mut moments = worker.moments(step);
            if coefficients < beta.len() {
                leading.lead(moments, &design.observed().reference(step)[coefficients..]);
                moments = &leading;
            }
            add(&mut own, step, moments);
        }
        Ok(own)
    })
}

/// A value for each step. Its covariance may be arbitrary unless `order` needs it.
pub(crate) fn map_steps<T: Send>(
    design: &Design,
    beta: &[f64],
    order: Order,
    control: &Control,
    value: impl Fn(usize, &Moments) -> T + Sync,
) -> Result<Vec<T>> {
    let add = |values: &mut Vec<T>, step, moments: &Moments| values.push(value(step, moments));
    let parts = fold_with(design, beta, control, |worker| worker.limit_to(order), Vec::new, add)?;
    Ok(parts.into_iter().flatten().collect())
}
