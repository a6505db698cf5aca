//! A choice among all receivers: the sender's own cells, and the other receivers in bulk.
//!
//! The receivers' totals are a tree over groups of receivers. A changed group is summed afresh and
//! merged upwards, so nothing is ever subtracted from them and nothing drifts. Under the sweep, and
//! where taking the cells out of the totals would cancel, the other receivers are visited instead.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::background::{add_pairs_less_cells, keeps_digits};
use super::moments::Moments;
use super::{Evaluator, Worker};

use crate::design::{BATCH, FeatureCursor, Machine, Role, RowBlock, Scope};
use crate::math::{Buffer, Isa, packed, padded};

/// The receivers in a leaf of the tree.
const GROUP: usize = 64;

/// No weight exceeds the `exp` of this.
const HEADROOM: f64 = 30.0;

/// [`packed`] sums of (1, features), with weights exp(z·β − `shift`).
struct ShiftedSums {
    values: Vec<f64>,
    shift: f64,
}

impl ShiftedSums {
    fn clear(&mut self) {
        self.values.fill(0.0);
        self.shift = f64::MIN;
    }

    fn make_room_for(&mut self, exponent: f64) {
        if exponent - self.shift > HEADROOM {
            let factor = (std::mem::replace(&mut self.shift, exponent) - exponent).exp();
            self.values.iter_mut().for_each(|sum| *sum *= factor);
        }
    }
}

/// A batch of rows: their features less the anchors, and z·β over the features so far.
struct FeatureBatch {
    coefficients: Vec<f64>,
    columns: Buffer,
    exponents: Buffer,
    weights: Buffer,
    rows: usize,
    features: usize,
    isa: Isa,
}

impl FeatureBatch {
    fn start(&mut self, rows: usize) {
        (self.rows, self.features) = (rows, 0);
        self.exponents[..padded(rows)].fill(0.0);
    }

    /// Takes the next features from the outputs of `machine`.
    fn extend(&mut self, machine: &Machine, anchors: &[f64]) {
        self.isa.run(
            #[inline(always)]
            || {
                for (output, anchor) in anchors.iter().enumerate() {
                    let coefficient = self.coefficients[self.features];
                    let column = &mut self.columns[self.features * BATCH..][..padded(self.rows)];
                    let values = &machine.output(output)[..self.rows];
                    for ((z, exponent), value) in
                        column.iter_mut().zip(&mut *self.exponents).zip(values)
                    {
                        *z = value - anchor;
                        *exponent += coefficient * *z;
                    }
                    column[self.rows..].fill(0.0);
                    self.features += 1;
                }
            },
        );
    }

    fn add_to(&mut self, sums: &mut ShiftedSums) {
        let (weights, exponents) =
            (&mut self.weights[..padded(self.rows)], &self.exponents[..self.rows]);
        self.isa.run(
            #[inline(always)]
            || {
                if exponents
                    .iter()
                    .fold(false, |any, exponent| any | (exponent - sums.shift > HEADROOM))
                {
                    sums.make_room_for(exponents.iter().copied().fold(f64::MIN, f64::max));
                }
                weights
                    .iter_mut()
                    .zip(exponents)
                    .for_each(|(weight, exponent)| *weight = exponent - sums.shift);
            },
        );
        self.isa.exp(weights);
        weights[self.rows..].fill(0.0);
        self.isa.gram(weights, self.features, &|k| &self.columns[k * BATCH..], &mut sums.values);
    }
}

/// The moments of the receivers' features, less `centre`. Node 1 has all, and node k those of
/// nodes 2k and 2k + 1.
struct Totals {
    nodes: Vec<Moments>,
    centre: Vec<f64>,
    /// The step that they stand at, unless they are void.
    step: Option<usize>,
}

pub(super) struct ReceiverSums {
    cursor: FeatureCursor,
    beta: Vec<f64>,
    batch: FeatureBatch,
    totals: Option<Totals>,
    cells: Vec<u32>,
    /// The receivers of the live cells, and then the sender.
    taken: Vec<u32>,
    sums: ShiftedSums,
    /// What the totals hold for those receivers.
    excess: ShiftedSums,

    moments: Moments,
}

impl ReceiverSums {
    pub fn new(block: &Arc<RowBlock>, evaluator: Evaluator, isa: Isa) -> Self {
        let (features, of_receivers) =
            (block.statistics.len(), block.features(Role::Receiver).len());
        let sums = |features: usize| ShiftedSums {
            values: vec![0.0; packed::len(features + 1)],
            shift: 0.0,
        };
        let nodes = || vec![Moments::new(of_receivers); 2 * block.actors().div_ceil(GROUP)];
        Self {
            cursor: FeatureCursor::new(block, isa),
            beta: Vec::new(),
            batch: FeatureBatch {
                coefficients: Vec::new(),
                columns: Buffer::zeros(features * BATCH),
                exponents: Buffer::zeros(BATCH),
                weights: Buffer::zeros(BATCH),
                rows: 0,
                features: 0,
                isa,
            },
            totals: (evaluator == Evaluator::Incremental).then(|| Totals {
                nodes: nodes(),
                centre: Vec::new(),
                step: None,
            }),
            cells: Vec::new(),
            taken: Vec::new(),
            sums: sums(features),
            excess: sums(of_receivers),

            moments: Moments::new(block.offsets(0).len()),
        }
    }

    fn update_totals(&mut self, block: &RowBlock, step: usize, anchors: &[f64]) {
        let Some(Totals { nodes, centre, step: last }) = &mut self.totals else { return };
        let leaves = nodes.len() / 2;
        let groups: Vec<usize> = match last.replace(step) {
            Some(last) => {
                let changes = block.tape.actors.during(last + 1..step + 1).iter();
                let felt = changes.filter(|change| block.sensitivity.of(change.leaf)[1].actor);
                felt.map(|change| change.owner as usize / GROUP).sorted_unstable().dedup().collect()
            }
            None => {
                anchors.clone_into(centre);
                (0..leaves).collect()
            }
        };
        let (own, zeros) = (Vec::from_iter(0..centre.len()), vec![0.0; centre.len()]);
        let mut stale = std::collections::BTreeSet::new();
        for group in groups {
            let receivers =
                Vec::from_iter((group * GROUP..block.actors()).take(GROUP).map(|at| at as u32));
            self.excess.clear();
            self.batch.start(receivers.len());
            self.batch.extend(self.cursor.features(Role::Receiver, &receivers), centre);
            self.batch.add_to(&mut self.excess);
            nodes[leaves + group].set(&self.excess.values, self.excess.shift, &own, &zeros, &zeros);
            stale.insert((leaves + group) / 2);
        }
        while let Some(node) = stale.pop_last().filter(|&node| node > 0) {
            let (above, children) = nodes.split_at_mut(2 * node);
            above[node].copy_from(&children[0]);
            above[node].merge(&children[1]);
            stale.insert(node / 2);
        }
    }

    /// Adds all receivers less the excess, unless too little would be left.
    fn add_in_bulk(&mut self, anchors: &[f64]) -> bool {
        let Some(Totals { nodes, centre, .. }) = &self.totals else { return false };
        let (all, gap) =
            (&nodes[1], Vec::from_iter(centre.iter().zip(anchors).map(|(a, b)| a - b)));
        let log_total = all.log_total + packed::dot(&gap, &self.batch.coefficients);
        let mut of_all = vec![0.0; self.excess.values.len()];
        let mean = all.mean.iter().zip(&gap).map(|(mean, gap)| mean + gap);
        packed::add_outer(&mut of_all, 1.0, &Vec::from_iter([1.0].into_iter().chain(mean)));
        for ((k, l), covariance) in packed::entries(gap.len()).zip(&all.covariance) {
            of_all[packed::at(k + 1, l + 1)] += covariance;
        }
        let share = |sums: &ShiftedSums| sums.values[0] * (sums.shift - log_total).exp();
        if !keeps_digits(share(&self.sums) + (1.0 - share(&self.excess)), 1.0) {
            return false;
        }
        self.sums.make_room_for(log_total);
        let [sender, scale] =
            [log_total, self.excess.shift].map(|log| (log - self.sums.shift).exp());
        of_all.iter_mut().for_each(|sum| *sum *= sender);
        self.excess.values.iter_mut().for_each(|sum| *sum *= scale);
        add_pairs_less_cells(&mut self.sums.values, &of_all, &self.excess.values);
        true
    }

    fn add_one_by_one(&mut self, actors: u32, anchors: &[f64]) {
        self.taken.sort_unstable();
        let mut taken = self.taken.iter().peekable();
        let others = (0..actors).filter(|actor| taken.next_if_eq(&actor).is_none()).collect_vec();
        for receivers in others.chunks(BATCH) {
            self.batch.start(receivers.len());
            self.batch.extend(self.cursor.features(Role::Receiver, receivers), anchors);
            self.batch.add_to(&mut self.sums);
        }
    }
}

impl Worker for ReceiverSums {
    fn begin(&mut self, beta: &[f64], _: Range<usize>) {
        beta.clone_into(&mut self.beta);
        self.batch.coefficients = self.cursor.block.coefficients(beta);
        self.totals.iter_mut().for_each(|totals| totals.step = None);
    }

    fn moments(&mut self, step: usize) -> &Moments {
        let block = self.cursor.block.clone();
        let Scope::OfSender(senders) = &block.scope else {
            unreachable!("the block is of choices")
        };
        let (sender, tape) = (senders[step], &block.tape);
        let (of_receivers, of_cells) =
            block.anchors(step).split_at(block.features(Role::Cell).start);
        self.cursor.seek(step);
        self.update_totals(&block, step, of_receivers);

        self.cells.clear();
        self.cells.extend(
            self.cursor
                .live(tape.row_starts[sender as usize]..tape.row_starts[sender as usize + 1]),
        );
        self.taken.clear();
        self.taken.extend(self.cells.iter().map(|&cell| tape.dyads[cell as usize].receiver));
        self.sums.clear();
        self.excess.clear();
        for (cells, receivers) in self.cells.chunks(BATCH).zip(self.taken.chunks(BATCH)) {
            self.batch.start(cells.len());
            self.batch.extend(self.cursor.features(Role::Receiver, receivers), of_receivers);
            if self.totals.is_some() {
                self.batch.add_to(&mut self.excess);
            }
            self.batch.extend(self.cursor.features(Role::Cell, cells), of_cells);
            self.batch.add_to(&mut self.sums);
        }
        self.taken.push(sender);
        self.batch.start(1);
        self.batch.extend(self.cursor.features(Role::Receiver, &[sender]), of_receivers);
        self.batch.add_to(&mut self.excess);

        if self.taken.len() < block.actors() && !self.add_in_bulk(of_receivers) {
            self.add_one_by_one(block.actors() as u32, of_receivers);
        }
        self.moments.set(
            &self.sums.values,
            self.sums.shift,
            &block.statistics,
            block.offsets(step),
            &self.beta,
        );
        &self.moments
    }

    /// A variance that comes from a difference may have lost digits that no total shows.
    fn guard_variance(&mut self) {
        self.totals.take_if(|totals| !totals.nodes[1].mean.is_empty());
    }
}
