//! The moments of a pool, from the evaluator of each of its members in turn.

use crate::math::Order;
use std::ops::Range;

use super::moments::Moments;
use super::{BlockSums, Evaluator, Worker, worker};
use crate::design::Design;
use crate::math::Isa;

pub(super) struct SequenceWorker {
    design: Design,
    evaluator: Evaluator,
    isa: Isa,
    beta: Vec<f64>,
    chunk_end: usize,
    /// The latest member and its worker. Keeping all would take the memory of all.
    current: Option<(usize, Box<dyn Worker>)>,
    has_begun: bool,
    order: Order,
}

impl SequenceWorker {
    pub fn new(design: &Design, evaluator: Evaluator, isa: Isa) -> Self {
        let (beta, chunk_end, current, has_begun) = Default::default();
        Self {
            design: design.clone(),
            evaluator,
            isa,
            beta,
            chunk_end,
            current,
            has_begun,
            order: Order::Information,
        }
    }

    /// That of the member that has `step`, and the step among its own.
    fn worker_at(&mut self, step: usize) -> (&mut dyn Worker, usize) {
        let pool = self.design.pool().expect("it is a pool");
        let (member, own_step) = pool.locate(step);
        if self.current.take_if(|current| current.0 != member).is_some() {
            self.has_begun = false;
        }
        let new = || (member, worker(&pool.members[member], self.evaluator, self.isa));
        let (_, worker) = self.current.get_or_insert_with(new);
        if !std::mem::replace(&mut self.has_begun, true) {
            let steps = pool.steps_of(member);
            worker.limit_to(self.order);
            worker.begin(&self.beta, own_step..self.chunk_end.min(steps.end) - steps.start);
        }
        (worker, own_step)
    }
}

impl Worker for SequenceWorker {
    fn begin(&mut self, beta: &[f64], chunk: Range<usize>) {
        beta.clone_into(&mut self.beta);
        (self.chunk_end, self.has_begun) = (chunk.end, false);
    }

    fn moments(&mut self, step: usize) -> &Moments {
        let (worker, own_step) = self.worker_at(step);
        worker.moments(own_step)
    }

    fn each_block(&mut self, step: usize, visit: &mut dyn FnMut(BlockSums)) {
        let (worker, own_step) = self.worker_at(step);
        worker.each_block(own_step, visit);
    }

    fn limit_to(&mut self, order: Order) {
        self.order = order;
    }
}
