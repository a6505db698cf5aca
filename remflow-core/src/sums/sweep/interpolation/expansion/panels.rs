//! Piecewise polynomials over the range of an argument, given by their values at Chebyshev points.

use std::f64::consts::PI;
use std::sync::LazyLock;

use itertools::Itertools;
use pulp::Simd;

use crate::math::LANES;
use crate::sums::sweep::lanes::{self, Lanes};

/// The nodes of one panel.
pub(super) const NODES: usize = 16;

/// The most that the two highest terms of a polynomial may be, relative to its least value.
const TOLERANCE: f64 = 1e-10;

/// A polynomial still serves this far beyond its panel, in half widths.
const OVERHANG: f64 = 0.005;

/// The least width of a range, relative to its ends or to 1.
const NARROWEST: f64 = 1e-6;

const ONE: Lanes = [1.0; LANES];

/// The rule on the panel from −1 to 1.
struct Rule {
    points: [f64; NODES],
    /// The reciprocal of the product of each point's distances to the others.
    scales: [f64; NODES],
    /// The weights that give the two highest terms.
    tail: [[f64; NODES]; 2],
}

static RULE: LazyLock<Rule> = LazyLock::new(|| {
    let last = (NODES - 1) as f64;
    let angle = |node: usize| PI * node as f64 / last;
    let points = std::array::from_fn(|node| -angle(node).cos());
    let scale = |node: usize| {
        let others = (0..NODES).filter(|&other| other != node);
        others.map(|other| points[node] - points[other]).product::<f64>().recip()
    };
    let term = |degree: f64| {
        let share = |node| if node == 0 || node == NODES - 1 { 1.0 } else { 2.0 };
        std::array::from_fn(|node| share(node) * (degree * angle(node)).cos() / last)
    };
    Rule { points, scales: std::array::from_fn(scale), tail: [last - 1.0, last].map(term) }
});

/// Whether a polynomial stands for the positive function that has these `values` at a panel's nodes.
pub(super) fn is_resolved(values: [f64; NODES]) -> bool {
    let terms = RULE.tail.iter().map(|weights| crate::math::packed::dot(weights, &values).abs());
    let bound = terms.sum::<f64>() / TOLERANCE;
    values.iter().all(|&value| bound <= value)
}

/// The ends of the panels. A side without an argument has none, and a single node.
#[derive(Default)]
pub(super) struct Panels(Vec<f64>);

impl Panels {
    pub fn over([least, greatest]: [f64; 2]) -> Self {
        Self(vec![least, greatest.max(least + NARROWEST * least.abs().max(1.0))])
    }

    pub fn count(&self) -> usize {
        self.0.len().saturating_sub(1)
    }

    pub fn nodes(&self) -> Vec<f64> {
        let of_panel = |(&from, &to): (&f64, &f64)| {
            RULE.points.map(|point| from + (to - from) * (1.0 + point) / 2.0)
        };
        self.0.iter().tuple_windows().flat_map(of_panel).pad_using(1, |_| 0.0).collect()
    }

    /// Halves those that are not `resolved`.
    pub fn refine(&mut self, resolved: &[bool]) {
        for panel in resolved.iter().positions(|&is| !is).rev() {
            self.0.insert(panel + 1, self.0[panel].midpoint(self.0[panel + 1]));
        }
    }

    /// Lists the nodes that stand for an `argument`, with their weights. False if it is out of range.
    #[inline(always)]
    pub fn weigh(&self, simd: impl Simd, argument: Lanes, out: &mut Vec<(usize, Lanes)>) -> bool {
        out.clear();
        let [_, inner @ .., _] = &self.0[..] else {
            out.push((0, ONE));
            return true;
        };
        let [first, last] = [lanes::least(simd, argument), lanes::greatest(simd, argument)]
            .map(|end| inner.partition_point(|&it| it < end));
        let (rule, mut left, mut is_in_range) = (&*RULE, ONE, true);
        for panel in first..=last {
            let (from, to) = (self.0[panel], self.0[panel + 1]);
            let end = if panel == last { f64::INFINITY } else { to };
            let later = lanes::is_greater(simd, argument, [end; LANES]);
            let inside = lanes::sub(simd, std::mem::replace(&mut left, later), later);
            let offset = lanes::sub(simd, argument, [from; LANES]);
            let point = lanes::mul_add(simd, offset, [2.0 / (to - from); LANES], [-1.0; LANES]);
            let point = lanes::mul(simd, point, inside);
            is_in_range &= lanes::greatest(simd, lanes::abs(simd, point)) <= 1.0 + OVERHANG;

            // Lagrange's weights, from the products of the distances before and after each node.
            let (start, mut product) = (out.len(), inside);
            for (node, &at) in rule.points.iter().enumerate() {
                out.push((panel * NODES + node, product));
                product = lanes::mul(simd, product, lanes::sub(simd, point, [at; LANES]));
            }
            product = ONE;
            for node in (0..NODES).rev() {
                let weight = &mut out[start + node].1;
                *weight = lanes::mul(simd, *weight, [rule.scales[node]; LANES]);
                *weight = lanes::mul(simd, *weight, product);
                let distance = lanes::sub(simd, point, [rule.points[node]; LANES]);
                product = lanes::mul(simd, product, distance);
            }
        }
        is_in_range
    }
}
