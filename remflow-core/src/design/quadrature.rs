//! Nodes and weights that integrate a rate over a piece of a waiting time, or sum it over the
//! steps of a grid.
//!
//! The nodes cannot depend on the coefficients, so they serve any predictor whose drifting terms
//! span at most a given *range*. A piece is cut into panels, each with the fewest Gauss nodes for
//! which Bernstein's bound on the Chebyshev coefficients of such a rate is small enough (Trefethen
//! 2013, chapter 8). The last panel before an event has Radau's rule, whose last node is its time.

use std::f64::consts::LN_2;

use ndarray::Array2;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::math::linalg;

/// The bound on the relative error for a row that spans the whole range. Few rows come near it.
const TOLERANCE: f64 = 1e-8;

const MOST_NODES: usize = 12;

/// The sizes of the ellipses around a panel on which the rate is bounded.
const ELLIPSES: [f64; 13] = [1.5, 2.0, 2.7, 3.6, 5.0, 7.5, 12.0, 24.0, 64.0, 256.0, 2e3, 3e4, 1e6];

/// log1p of a decaying count has poles π from the real axis, in units of its decay.
const BEFORE_POLES: f64 = 2.8;

/// The ways in which statistics move smoothly between events.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Drift {
    pub has_recency: bool,
    /// Those with which values fall in proportion.
    pub half_lives: Vec<f64>,
    /// Those of counts under `log1p`, each with a bound on the counts.
    pub under_logs: Vec<(f64, f64)>,
    /// For functions of an age, the shortest time in which they are taken to change much.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale_of_ages: Option<f64>,
}

impl Drift {
    pub fn is_none(&self) -> bool {
        !self.has_recency && self.half_lives.is_empty() && self.scale_of_ages.is_none()
    }

    pub fn append(&mut self, other: &Self) {
        self.has_recency |= other.has_recency;
        self.scale_of_ages =
            self.scale_of_ages.into_iter().chain(other.scale_of_ages).reduce(f64::min);
        for half_life in &other.half_lives {
            if !self.half_lives.contains(half_life) {
                self.half_lives.push(*half_life);
            }
        }
        for under_log in &other.under_logs {
            if !self.under_logs.contains(under_log) {
                self.under_logs.push(*under_log);
            }
        }
    }
}

/// How much a log rate can vary with the *age*, the time since the latest time point.
#[derive(Debug, Clone)]
pub(crate) struct Smoothness {
    pub drift: Drift,
    /// The most that the drifting terms add to a predictor, or take from it.
    pub range: f64,
    /// The least age at which statistics are read: the step of the grid.
    pub youngest: f64,
}

impl Smoothness {
    /// A bound on the change of a log rate within a complex `radius` of `age`.
    fn variation(&self, age: f64, radius: f64) -> f64 {
        let (drift, nearest) = (&self.drift, age - radius);
        let of_recency = match drift.has_recency {
            true if nearest <= -1.0 => f64::INFINITY,
            true => (1.0 + self.youngest) * radius / ((1.0 + nearest) * (1.0 + age)),
            false => 0.0,
        };
        let fall =
            |rate: f64, from: f64| (rate * (from - nearest)).exp() * -(-rate * radius).exp_m1();
        let of_decay =
            drift.half_lives.iter().map(|half_life| fall(LN_2 / half_life, self.youngest));
        // The coefficient of a log is taken to be at most a quarter of the range.
        let of_log = drift.under_logs.iter().map(|&(half_life, most)| {
            let rate = LN_2 / half_life;
            match () {
                () if most * (-rate * nearest).exp() < 0.5 => 0.5 * most * fall(rate, 0.0),
                () if rate * radius <= BEFORE_POLES => 0.375 * rate * radius,
                () => f64::INFINITY,
            }
        });
        // A function of an age is taken to move no faster than a quarter of the range times its log.
        let of_age = drift.scale_of_ages.map(|scale| match nearest > -scale {
            true => 0.25 * ((scale + age) / (scale + nearest)).ln(),
            false => f64::INFINITY,
        });
        self.range * of_decay.chain(of_log).chain(of_age).fold(of_recency, f64::max)
    }

    /// For each ellipse around some ages, its size and the variation on it.
    fn on_ellipses(&self, from: f64, to: f64) -> impl Iterator<Item = (f64, f64)> {
        let (middle, half) = (from.midpoint(to), (to - from) / 2.0);
        let on = move |size: f64| (size, self.variation(middle, half * size.midpoint(1.0 / size)));
        ELLIPSES.into_iter().map(on).take_while(|it| it.1 < 100.0)
    }

    /// The least degree of a polynomial that a rule may get wrong between two ages.
    fn degree(&self, from: f64, to: f64) -> f64 {
        if self.variation(from.midpoint(to), (to - from) / 2.0) < TOLERANCE {
            return 0.0;
        }
        let degree =
            |(size, variation): (f64, f64)| (2.0 * variation.exp_m1() / TOLERANCE).ln() / size.ln();
        self.on_ellipses(from, to).map(degree).fold(f64::INFINITY, f64::min)
    }

    /// Whether a log rate stays within `margin` of the line between its values at two ages.
    pub fn is_straight(&self, from: f64, to: f64, margin: f64) -> bool {
        self.variation(from.midpoint(to), (to - from) / 2.0) < margin / 2.0
            || self
                .on_ellipses(from, to)
                .any(|(size, variation)| 4.0 * variation < margin * size * (size - 1.0))
    }
}

/// A stretch of ages: all of them, or the ends of its `steps` equal steps.
#[derive(Debug, Clone, Copy)]
pub(super) struct Panel {
    pub from: f64,
    pub to: f64,
    pub steps: Option<u64>,
}

impl Panel {
    /// The least age at which the rate is read.
    fn first(self) -> f64 {
        self.from + self.steps.map_or(0.0, |steps| (self.to - self.from) / steps as f64)
    }

    fn first_half(self) -> Self {
        let share = self.steps.map_or(0.5, |steps| (steps / 2) as f64 / steps as f64);
        let to = self.from + share * (self.to - self.from);
        Self { to, steps: self.steps.map(|steps| steps / 2), ..self }
    }

    fn after(self, part: Self) -> Self {
        Self {
            from: part.to,
            steps: self.steps.zip(part.steps).map(|(all, own)| all - own),
            ..self
        }
    }
}

/// The steps of a panel, the number of nodes and whether the last is at the end.
type RuleKey = (Option<u64>, usize, bool);

pub(super) struct Quadrature {
    smoothness: Smoothness,
    rules: FxHashMap<RuleKey, Vec<(f64, f64)>>,
}

impl Quadrature {
    pub fn new(smoothness: Smoothness) -> Self {
        Self { smoothness, rules: FxHashMap::default() }
    }

    /// Hands `sink` the rising ages with their weights. If `is_closed`, the last is `piece.to`.
    pub fn nodes(&mut self, mut piece: Panel, is_closed: bool, mut sink: impl FnMut(f64, f64)) {
        loop {
            let (mut panel, mut is_last) = (piece, true);
            let count = loop {
                let degree = self.smoothness.degree(panel.first(), panel.to);
                let count = ((degree + f64::from(is_closed && is_last)) / 2.0).ceil().max(1.0);
                let count = panel.steps.map_or(count, |steps| count.min(steps as f64));
                // Beyond the digits of the ages, halving makes no progress.
                if count <= MOST_NODES as f64 || panel.to - panel.from <= 1e-13 * piece.to {
                    break MOST_NODES.min(count as usize);
                }
                (panel, is_last) = (panel.first_half(), false);
            };
            let key @ (steps, _, is_radau) = (panel.steps, count, is_closed && is_last);
            let length = panel.to - panel.from;
            for &(before_end, share) in
                &*self.rules.entry(key).or_insert_with(|| rule(steps, count, is_radau))
            {
                sink(panel.to - before_end * length, share * length);
            }
            if is_last {
                return;
            }
            piece = piece.after(panel);
        }
    }
}

/// For each of `count` rising nodes, its distance from the end and its weight, as shares of the
/// panel. They come from the Jacobi matrix (Golub 1973) of Gram's polynomials, which are orthogonal
/// on equally spaced points and tend to Legendre's.
fn rule(steps: Option<u64>, count: usize, is_radau: bool) -> Vec<(f64, f64)> {
    let step = steps.map_or(0.0, |steps| 1.0 / steps as f64);
    if steps == Some(count as u64) {
        return (0..count).rev().map(|later| (later as f64 * step, step)).collect();
    }
    let coupling = |k: usize| {
        let square = (k * k) as f64;
        square * (1.0 - square * step * step) / (4.0 * square - 1.0)
    };
    let (mut matrix, end) = (Array2::zeros((count, count)), 1.0 - step);
    // The ratio of each polynomial to the one before, at the end.
    let mut ratio = end;
    for k in 1..count {
        (matrix[[k, k - 1]], matrix[[k - 1, k]]) = (coupling(k).sqrt(), coupling(k).sqrt());
        ratio = end - coupling(k) / ratio;
    }
    if is_radau {
        matrix[[count - 1, count - 1]] = ratio;
    }
    let (nodes, vectors) = linalg::eigen(&matrix).expect("the matrix is small and finite");
    let node = |(node, first): (&f64, &f64)| ((end - node) / 2.0, first * first);
    let mut rule = Vec::from_iter(nodes.iter().zip(vectors.row(0)).map(node));
    rule.sort_by(|a, b| b.0.total_cmp(&a.0));
    if is_radau {
        rule[count - 1].0 = 0.0;
    }
    rule
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANGE: f64 = 24.0;

    /// The largest relative error over both signs of `term`, several sizes of it, and both rules.
    fn worst_error(
        drift: Drift,
        length: f64,
        steps: Option<u64>,
        term: impl Fn(f64) -> f64,
    ) -> f64 {
        let youngest = steps.map_or(0.0, |steps| length / steps as f64);
        let mut quadrature = Quadrature::new(Smoothness { drift, range: RANGE, youngest });
        let cases = itertools::iproduct!([-RANGE, -3.0, 0.1, 3.0, RANGE], [false, true]);
        let error = |(size, is_closed): (f64, bool)| {
            let rate = |age: f64| (size * term(age) / term(youngest)).exp();
            let exact: f64 = match steps {
                Some(steps) => {
                    (1..=steps).map(|step| youngest * rate(step as f64 * youngest)).sum()
                }
                // Simpson's rule in log(1 + 1e3 age).
                None => {
                    let (count, end) = (200_000, (1e3 * length).ln_1p());
                    let weight = |at: u32| {
                        if at.is_multiple_of(count) { 1.0 } else { f64::from(2 + 2 * (at % 2)) }
                    };
                    let value = |at: u32| {
                        let x = end * f64::from(at) / f64::from(count);
                        weight(at) * rate(x.exp_m1() / 1e3) * x.exp() / 1e3
                    };
                    (0..=count).map(value).sum::<f64>() * end / f64::from(3 * count)
                }
            };
            let (mut sum, mut last) = (0.0, -1.0);
            quadrature.nodes(Panel { from: 0.0, to: length, steps }, is_closed, |age, weight| {
                assert!(weight > 0.0 && age > last && age <= length);
                (sum, last) = (sum + weight * rate(age), age);
            });
            assert!(!is_closed || last == length);
            (sum / exact - 1.0).abs()
        };
        cases.map(error).fold(0.0, f64::max)
    }

    #[test]
    fn recency_and_decay_are_integrated_and_summed_over_any_length() {
        let decay = |under_logs| Drift { half_lives: vec![1.0], under_logs, ..Drift::default() };
        for (length, steps) in itertools::iproduct!(
            [1e-4, 0.02, 0.7, 5.0, 60.0, 1e3, 1e5],
            [None, Some(1), Some(7), Some(50), Some(100_000)]
        ) {
            let recency = Drift { has_recency: true, ..Drift::default() };
            let mut errors = vec![worst_error(recency, length, steps, |age| 1.0 / (1.0 + age))];
            if steps.is_none_or(|steps| length < 100.0 * steps as f64) {
                errors.push(worst_error(decay(Vec::new()), length, steps, |age| (-age).exp2()));
            }
            if steps.is_none_or(|steps| length < steps as f64) {
                errors.extend([0.1, 3.0, 1e6].map(|count: f64| {
                    let term = |age: f64| (count * (-age).exp2()).ln_1p();
                    worst_error(decay(vec![(1.0, count)]), length, steps, term)
                }));
            }
            assert!(errors.iter().all(|&it| it < TOLERANCE), "{length}, {steps:?}: {errors:?}");
        }
    }
}
