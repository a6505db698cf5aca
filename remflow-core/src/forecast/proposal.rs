//! Draws rows in proportion to an expression without a pair part, and follows its changes.
//!
//! With A, B and C the weights of sender, receiver and cell, a row is proposed at the rate
//! A B max(C, 1), which needs no difference of sums, and is then accepted with probability min(C, 1).

use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::expression::LiveExpression;
use super::values::LiveValues;
use crate::data::{Dyad, Side};
use crate::design::NOT_AT_RISK;
use crate::sums::{keeps_digits, pick_by_weight};

/// Weights are taken relative to a new largest once one is this far, in logs, from the old.
const HEADROOM: f64 = 100.0;

/// Node 1 has the total, and node k that of nodes 2k and 2k + 1. Nothing is ever subtracted.
#[derive(Default)]
struct SumTree(Vec<f64>);

impl SumTree {
    fn new(weights: impl ExactSizeIterator<Item = f64>) -> Self {
        let mut nodes = vec![0.0; weights.len()];
        nodes.extend(weights);
        (1..nodes.len() / 2)
            .rev()
            .for_each(|node| nodes[node] = nodes[2 * node] + nodes[2 * node + 1]);
        Self(nodes)
    }

    fn total(&self) -> f64 {
        self.0[1]
    }

    fn get(&self, actor: u32) -> f64 {
        self.0[self.0.len() / 2 + actor as usize]
    }

    fn set(&mut self, actor: u32, weight: f64) {
        let mut node = self.0.len() / 2 + actor as usize;
        self.0[node] = weight;
        while node > 1 {
            node /= 2;
            self.0[node] = self.0[2 * node] + self.0[2 * node + 1];
        }
    }

    fn draw(&self, random: &mut ChaCha8Rng) -> u32 {
        let (mut node, mut target) = (1, random.random::<f64>() * self.total());
        while node < self.0.len() / 2 {
            node *= 2;
            if target >= self.0[node] && self.0[node + 1] > 0.0 {
                target -= self.0[node];
                node += 1;
            }
        }
        (node - self.0.len() / 2) as u32
    }
}

#[derive(Default)]
pub(super) struct Proposal {
    /// What the weights of senders and receivers leave out, as logs.
    shifts: [f64; 2],
    actors: [SumTree; 2],
    /// For each cell, what its C has beyond the background's.
    excess: Vec<f64>,
    /// For each sender, the sum of B times that, and its peak.
    rows: Vec<(f64, f64)>,
    /// The same times A.
    of_cells: SumTree,
}

fn excess(expression: &LiveExpression, log: f64) -> f64 {
    if expression.has_background { log.exp_m1().max(0.0) } else { log.exp() }
}

impl Proposal {
    /// To be called after each update of the expression.
    pub fn update(&mut self, expression: &LiveExpression, values: &LiveValues) {
        let Some([senders, receivers, cells]) =
            expression.changed.as_ref().filter(|_| !self.rows.is_empty())
        else {
            return self.fill(expression, values);
        };
        self.excess.resize(values.dyads.len(), 0.0);
        let mut stale = senders.clone();
        for &cell in cells {
            let (Dyad { sender, receiver }, new) =
                (values.dyads[cell as usize], excess(expression, expression.of_cell(cell)));
            let change = new - std::mem::replace(&mut self.excess[cell as usize], new);
            self.add(sender, change * self.actors[1].get(receiver), &mut stale);
        }
        for (side, changed) in [senders, receivers].into_iter().enumerate() {
            for &actor in changed {
                let log = expression.parts[side][actor as usize] - self.shifts[side];
                if log > HEADROOM {
                    return self.fill(expression, values);
                }
                let change = log.exp() - self.actors[side].get(actor);
                self.actors[side].set(actor, log.exp());
                for &(sender, cell) in values
                    .list(Side::Receiver, actor)
                    .iter()
                    .take_while(|_| side == 1 && change != 0.0)
                {
                    self.add(sender, change * self.excess[cell as usize], &mut stale);
                }
            }
        }
        for sender in stale {
            let (sum, peak) = self.rows[sender as usize];
            if peak != 0.0 && !keeps_digits(sum, peak) || sum.is_nan() {
                self.rows[sender as usize] = self.row(values, sender);
            }
            self.of_cells.set(sender, self.actors[0].get(sender) * self.rows[sender as usize].0);
        }
        if self.actors.iter().any(|tree| tree.total() < (-HEADROOM).exp()) {
            self.fill(expression, values);
        }
    }

    fn add(&mut self, sender: u32, change: f64, stale: &mut Vec<u32>) {
        if change != 0.0 {
            let (sum, peak) = &mut self.rows[sender as usize];
            *sum += change;
            *peak = peak.max(*sum);
            stale.push(sender);
        }
    }

    fn cell_weights<'a>(
        &'a self,
        values: &'a LiveValues,
        sender: u32,
    ) -> impl Iterator<Item = f64> + 'a {
        let cells = values.list(Side::Sender, sender).iter();
        cells.map(|&(receiver, cell)| self.actors[1].get(receiver) * self.excess[cell as usize])
    }

    fn row(&self, values: &LiveValues, sender: u32) -> (f64, f64) {
        let sum = self.cell_weights(values, sender).sum();
        (sum, sum)
    }

    fn fill(&mut self, expression: &LiveExpression, values: &LiveValues) {
        for (side, logs) in expression.parts[..2].iter().enumerate() {
            let shift = logs
                .iter()
                .copied()
                .filter(|&log| log > NOT_AT_RISK)
                .reduce(f64::max)
                .unwrap_or(0.0);
            (self.shifts[side], self.actors[side]) =
                (shift, SumTree::new(logs.iter().map(|log| (log - shift).exp())));
        }
        self.excess = expression.parts[2].iter().map(|&log| excess(expression, log)).collect();
        let senders = 0..values.actors() as u32;
        self.rows = senders.clone().map(|sender| self.row(values, sender)).collect();
        self.of_cells = SumTree::new(
            senders.map(|sender| self.actors[0].get(sender) * self.rows[sender as usize].0),
        );
    }

    fn of_background(&self, expression: &LiveExpression) -> f64 {
        f64::from(expression.has_background) * self.actors[0].total() * self.actors[1].total()
    }

    /// The log of the rate of proposals.
    pub fn log_bound(&self, expression: &LiveExpression) -> f64 {
        let total = (self.of_background(expression) + self.of_cells.total())
            / if expression.is_mirrored { 2.0 } else { 1.0 };
        expression.global + self.shifts[0] + self.shifts[1] + total.ln()
    }

    /// `None` if the proposal is rejected.
    pub fn draw(
        &self,
        expression: &LiveExpression,
        values: &LiveValues,
        random: &mut ChaCha8Rng,
    ) -> Option<Dyad> {
        let background = self.of_background(expression);
        if random.random::<f64>() * (background + self.of_cells.total()) < background {
            let dyad = Dyad::new(self.actors[0].draw(random), self.actors[1].draw(random));
            return (random.random::<f64>() < expression.of_cell(values.cell(dyad)).exp())
                .then_some(dyad);
        }
        let sender = self.of_cells.draw(random);
        let at = pick_by_weight(
            self.cell_weights(values, sender),
            random.random::<f64>() * self.rows[sender as usize].0,
        )?;
        Some(Dyad::new(sender, values.list(Side::Sender, sender)[at].0))
    }
}
