//! Passes on a GPU. The design goes there once; a pass moves the coefficients and the results.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use remflow_core::likelihood::backend::{Engine, Task, Usage, Wanted};
use remflow_core::math::{Derivatives, Order, packed};
use remflow_core::{Control, Result};

use crate::dense::DenseKernel;
use crate::device::{Gpu, check_process};
use crate::layout::{DeviceLayout, RowLayout, Scratch};
use crate::queue::{DeviceBuffer, Queue};
use crate::scorer::{Launch, Scorer, Summer};
use crate::sweep::Sweep;

pub(crate) struct CudaEngine {
    scorer: Scorer,
    row_blocks: Vec<Box<dyn Summer>>,
    spans: Vec<Range<usize>>,
    rough_spans: Vec<Range<usize>>,
    most_vectors: usize,
    sizes: Scratch,
    scratch: DeviceBuffer<f64>,
    betas: DeviceBuffer<f64>,
    totals: DeviceBuffer<f64>,
    /// Last, so that it outlives the buffers.
    queue: Queue,
}

impl CudaEngine {
    pub fn new(
        gpu: &Arc<Gpu>,
        task: &Task,
        layout: &DeviceLayout,
        control: &Control,
    ) -> Result<Self> {
        let (started, mut queue) = (Instant::now(), Queue::new(gpu)?);
        let scorer = Scorer::new(&mut queue, &task.scoring)?;
        let mut row_blocks: Vec<Box<dyn Summer>> = Vec::new();
        match &layout.rows {
            RowLayout::Dense(dense) => row_blocks.push(match dense.value_bytes {
                4 => Box::new(DenseKernel::<f32>::new(&mut queue, task, dense, control)?),
                _ => Box::new(DenseKernel::<f64>::new(&mut queue, task, dense, control)?),
            }),
            RowLayout::Sweep(designs) => {
                for (row_block, &parts) in designs.iter().zip(&layout.parts) {
                    control.check()?;
                    let steps = layout.spans.iter().map(Range::len).max().unwrap_or(0);
                    row_blocks.push(Box::new(Sweep::new(&mut queue, row_block, steps, parts)?));
                }
            }
        }
        let scratch = queue.zeros(layout.scratch.total())?;
        let (betas, totals) = (queue.zeros(scorer.statistics)?, queue.zeros(scorer.entries())?);
        queue.wait()?;
        queue.usage.transfer_seconds =
            started.elapsed().as_secs_f64() - queue.usage.compile_seconds;
        Ok(Self {
            scorer,
            row_blocks,
            spans: layout.spans.clone(),
            rough_spans: layout.rough_spans.clone(),
            most_vectors: layout.vectors,
            sizes: layout.scratch,
            scratch,
            betas,
            totals,
            queue,
        })
    }

    fn sum(
        &mut self,
        betas: &[&[f64]],
        order: Order,
        with_terms: bool,
        is_rough: bool,
        control: &Control,
    ) -> Result<Vec<Derivatives>> {
        check_process()?;
        let Self { scorer, queue, .. } = self;
        let (count, entries) = (scorer.statistics, scorer.entries());
        queue
            .reserve(&mut self.scratch, betas.len().min(self.most_vectors) * self.sizes.total())?;
        queue.reserve(&mut self.betas, betas.len() * count)?;
        queue.reserve(&mut self.totals, betas.len() * entries)?;
        queue.write(&mut self.betas, 0, &betas.concat())?;

        let mut terms = vec![Vec::new(); betas.len()];
        let spans = if is_rough { &self.rough_spans } else { &self.spans };
        for (index, span) in spans.iter().enumerate() {
            for first in (0..betas.len()).step_by(self.most_vectors) {
                if index + first > 0 {
                    // Work that is queued cannot be cancelled.
                    queue.wait()?;
                }
                control.check()?;
                let vectors = self.most_vectors.min(betas.len() - first);
                let (group, space) =
                    ((self.betas.at(first * count), vectors), (&self.scratch, self.sizes));
                let launch = Launch::new(scorer, span.clone(), group, order, space, control);
                launch.run(queue, &mut self.row_blocks, &self.totals, first, index == 0)?;
                for vector in (0..vectors).filter(|_| with_terms) {
                    let terms = &mut terms[first + vector];
                    let before = terms.len();
                    terms.resize(before + span.len(), 0.0);
                    let of_value = launch.shares + vector * entries * span.len();
                    queue.read(&self.scratch, of_value, &mut terms[before..])?;
                }
                control.advance(vectors * span.len());
            }
        }
        let mut totals = vec![0.0; betas.len() * entries];
        queue.read(&self.totals, 0, &mut totals)?;
        for total in totals.chunks_mut(entries).filter(|_| order < Order::Information) {
            (1..=count).for_each(|row| total[packed::len(row) + 1..packed::len(row + 1)].fill(0.0));
        }
        let unpack = |(total, terms)| Derivatives::from_packed(total, count, terms);
        Ok(totals.chunks(entries).zip(terms).map(unpack).collect())
    }
}

impl Drop for CudaEngine {
    /// The buffers are freed next, maybe on a thread that has not used the GPU.
    fn drop(&mut self) {
        let _ = self.queue.wait();
    }
}

impl Engine for CudaEngine {
    fn passes(
        &mut self,
        betas: &[&[f64]],
        wanted: Wanted,
        control: &Control,
    ) -> Result<Vec<Derivatives>> {
        self.sum(betas, wanted.order, wanted.with_terms, false, control)
    }

    fn rough_pass(&mut self, beta: &[f64], control: &Control) -> Option<Result<Derivatives>> {
        // The number of terms tells the caller which share of the steps this is.
        let has_spans = !self.rough_spans.is_empty();
        has_spans.then(|| Ok(self.sum(&[beta], Order::Information, true, true, control)?.remove(0)))
    }

    fn usage(&self) -> Usage {
        self.queue.usage
    }
}
