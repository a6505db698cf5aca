//! The weights of a guide's components, and their fit to the rates of a model by EM.

use serde::{Deserialize, Serialize};

use super::guide::{MOST_WINDOWS, receiver_ways, sender_ways, ways_by_level};
use crate::design::Part;
use crate::math::{Isa, packed};

/// This share of the draws at least is uniform over the rows at risk, so no row is out of reach
/// (Hesterberg 1995).
const LEAST_UNIFORM: f64 = 0.04;
/// Components with less weight are dropped. Paths are slower to evaluate, and must earn more.
const LEAST_WEIGHT: f64 = 5e-4;
const LEAST_PATHS: f64 = 0.01;
const ITERATIONS: usize = 24;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mixture {
    pub(super) windows: usize,
    /// The weight of a uniform draw of a row.
    pub(super) uniform: f64,
    /// For each other component: its way to draw a sender, its way to draw a receiver, its weight.
    pub(super) components: Vec<(usize, usize, f64)>,
}

/// The probabilities of some rows, each with the weight that the guide should give to it.
#[derive(Default)]
pub(super) struct Targets {
    /// For each row: its weight, its probability in a uniform draw, and where its terms end.
    pub rows: Vec<(f64, f64, usize)>,
    /// A term has the probabilities of a sender and then those of a receiver, by way.
    pub terms: Vec<f64>,
}

impl Mixture {
    /// Even weights. A part whose sender is given, or that has no receiver, has one way for it.
    pub(super) fn even(windows: usize, part: Part) -> Self {
        let senders = if part == Part::Receiver { 1 } else { sender_ways(windows) };
        let receivers = if part == Part::Sender { 1 } else { receiver_ways(windows) };
        let by_level = ways_by_level(windows);
        let exists = |(sender, receiver): &(usize, usize)| {
            !by_level.contains(receiver) || (*sender == 0 && part != Part::Receiver)
        };
        // A repeat or an answer takes the sender and the receiver from the same event.
        let weight = |sender: usize, receiver: usize| match () {
            () if sender > 0 && receiver == sender + 2 * windows => 2.0 * windows as f64,
            () if by_level.contains(&receiver) => 4.0,
            () if receiver == by_level.end => 3.0,
            () => 1.0,
        };
        let components = itertools::iproduct!(0..senders, 0..receivers)
            .filter(exists)
            .map(|(a, b)| (a, b, weight(a, b)));
        Self { windows, uniform: 0.15, components: components.collect() }.normalised()
    }

    pub fn of_uniform_draws() -> Self {
        Self { windows: 1, uniform: 1.0, components: Vec::new() }
    }

    fn normalised(mut self) -> Self {
        let total: f64 = self.components.iter().map(|it| it.2).sum();
        self.uniform =
            if self.components.is_empty() { 1.0 } else { self.uniform.max(LEAST_UNIFORM) };
        self.components.iter_mut().for_each(|it| it.2 *= (1.0 - self.uniform) / total);
        self
    }

    /// Whether its numbers, which may come from a file, can be used.
    pub fn is_sound(&self) -> bool {
        let total = self.uniform + self.components.iter().map(|it| it.2).sum::<f64>();
        let is_known = |&(sender, receiver, weight): &_| {
            sender < sender_ways(self.windows)
                && receiver < receiver_ways(self.windows)
                && weight > 0.0
        };
        (1..=MOST_WINDOWS).contains(&self.windows)
            && self.uniform >= LEAST_UNIFORM
            && (total - 1.0).abs() < 1e-9
            && self.components.iter().all(is_known)
    }

    pub(super) fn has_paths(&self) -> bool {
        self.components.iter().any(|it| it.1 + 1 == receiver_ways(self.windows))
    }

    /// The weights under which the `targets` are likeliest, from these on.
    pub(super) fn fitted(&self, targets: &Targets) -> Self {
        let (senders, receivers) = (sender_ways(self.windows), receiver_ways(self.windows));
        let (mut weights, mut uniform) = (vec![0.0; senders * receivers], self.uniform);
        self.components.iter().for_each(|&(a, b, weight)| weights[a * receivers + b] = weight);
        for _ in 0..ITERATIONS {
            let (gains, gain_of_uniform) = self.gains(targets, &weights, uniform);
            let total = packed::dot(&weights, &gains) + uniform * gain_of_uniform;
            if !total.is_normal() {
                return self.clone();
            }
            weights.iter_mut().zip(gains).for_each(|(weight, gain)| *weight *= gain / total);
            uniform = LEAST_UNIFORM.max(uniform * gain_of_uniform / total);
        }
        let has_paths =
            weights.iter().skip(receivers - 1).step_by(receivers).sum::<f64>() > LEAST_PATHS;
        let components =
            (0..).zip(weights).map(|(at, weight)| (at / receivers, at % receivers, weight));
        let components =
            components.filter(|it| it.2 > LEAST_WEIGHT && (has_paths || it.1 + 1 < receivers));
        Self { windows: self.windows, uniform: uniform.min(0.99), components: components.collect() }
            .normalised()
    }

    /// The derivatives of the targets' weighted log-probability, by each weight.
    fn gains(&self, targets: &Targets, weights: &[f64], uniform: f64) -> (Vec<f64>, f64) {
        let (senders, receivers) = (sender_ways(self.windows), receiver_ways(self.windows));
        let (mut gains, mut gain_of_uniform, mut start) = (vec![0.0; weights.len()], 0.0, 0);
        let mut by_receiver = vec![0.0; receivers];
        Isa::best().run(
            #[inline(always)]
            || {
                for &(target, of_uniform, end) in &targets.rows {
                    let terms = targets.terms[std::mem::replace(&mut start, end)..end]
                        .chunks(senders + receivers);
                    let mut probability = uniform * of_uniform;
                    for (own, other) in terms.clone().map(|term| term.split_at(senders)) {
                        by_receiver.fill(0.0);
                        for (&own, weights) in
                            own.iter().zip(weights.chunks(receivers)).filter(|it| *it.0 > 0.0)
                        {
                            packed::add_scaled(&mut by_receiver, own, weights);
                        }
                        probability += packed::dot(&by_receiver, other);
                    }
                    gain_of_uniform += target / probability * of_uniform;
                    for (own, other) in terms.map(|term| term.split_at(senders)) {
                        for (&own, gains) in
                            own.iter().zip(gains.chunks_mut(receivers)).filter(|it| *it.0 > 0.0)
                        {
                            packed::add_scaled(gains, target / probability * own, other);
                        }
                    }
                }
            },
        );
        (gains, gain_of_uniform)
    }

    /// A mixture between this one and `other`, which has all components, and has `share` of that.
    pub(super) fn blended(&self, other: &Self, share: f64) -> Self {
        let own =
            |a, b| self.components.iter().find(|it| (it.0, it.1) == (a, b)).map_or(0.0, |it| it.2);
        let components = other
            .components
            .iter()
            .map(|&(a, b, weight)| (a, b, share * weight + (1.0 - share) * own(a, b)));
        Self { components: components.collect(), ..self.clone() }.normalised()
    }
}
