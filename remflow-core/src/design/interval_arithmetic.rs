//! Expressions for the least and the greatest value that another can have, if some of its inputs are
//! known only to lie in a range.

use rustc_hash::FxHashMap;

use super::expr::{Binary, Expr, Node, Unary};

/// Stands for no bound at all. It is finite, so that 0 times it is 0, and it does not outweigh a mask.
const UNBOUNDED: f64 = 1e30;

/// The low end and the high end. They are one expression if the value is known.
pub(crate) type Ends = [Expr; 2];

pub(crate) struct IntervalArithmetic<F> {
    /// The range of an input, unless its value is known.
    of_input: F,
    /// What was shared stays shared. Each expression is kept, so that its identity is not used again.
    known: FxHashMap<usize, (Expr, Ends)>,
}

impl<F: FnMut(&Node) -> Option<Ends>> IntervalArithmetic<F> {
    pub fn new(of_input: F) -> Self {
        Self { of_input, known: FxHashMap::default() }
    }

    pub fn ends(&mut self, expr: &Expr) -> Ends {
        if let Some((_, ends)) = self.known.get(&expr.identity()) {
            return ends.clone();
        }
        let ends = match expr.node() {
            Node::Unary(operation, a) => {
                Some(self.ends(a)).filter(|a| !is_known(a)).map(|a| unary(*operation, a))
            }
            Node::Binary(operation, a, b) => {
                let (a, b) = (self.ends(a), self.ends(b));
                (!is_known(&a) || !is_known(&b)).then(|| binary(*operation, a, b))
            }
            input => (self.of_input)(input),
        };
        let ends = ends.unwrap_or_else(|| [expr.clone(), expr.clone()]);
        self.known.insert(expr.identity(), (expr.clone(), ends.clone()));
        ends
    }
}

fn is_known([low, high]: &Ends) -> bool {
    low.identity() == high.identity()
}

fn number(value: f64) -> Expr {
    Expr::constant(value)
}

fn of(operation: Binary, a: &Expr, b: &Expr) -> Expr {
    a.clone().combine(operation, b.clone())
}

fn at_least(floor: f64, value: Expr) -> Expr {
    value.combine(Binary::Max, number(floor))
}

/// 1 if a ≤ b, and else 0.
fn at_most(a: &Expr, b: &Expr) -> Expr {
    number(1.0) - of(Binary::Less, b, a)
}

fn unary(operation: Unary, ends: Ends) -> Ends {
    let [low, high] = ends.clone();
    match operation {
        Unary::Exp | Unary::Positive | Unary::Opaque => ends.map(|it| it.map(operation)),
        Unary::Sqrt => [at_least(0.0, low), high].map(|it| it.map(operation)),
        Unary::Log1p => [at_least(f64::EPSILON - 1.0, low), high].map(|it| it.map(operation)),
        Unary::Abs => {
            let [below, above] = ends.map(|it| number(0.0) - it);
            [at_least(0.0, low.combine(Binary::Max, above)), high.combine(Binary::Max, below)]
        }
        Unary::Log => {
            let crosses_zero = high.map(Unary::Positive) - low.map(Unary::Positive);
            let [low, high] = ends.map(|it| it.map(operation));
            [low.clone() - crosses_zero * number(UNBOUNDED), low.combine(Binary::Max, high)]
        }
    }
}

fn binary(operation: Binary, a: Ends, b: Ends) -> Ends {
    let own = |a: &Expr, b: &Expr| of(operation, a, b);
    let is_wide = |ends: &Ends| of(Binary::Less, &ends[0], &ends[1]);
    match operation {
        Binary::Add | Binary::Min | Binary::Max => [own(&a[0], &b[0]), own(&a[1], &b[1])],
        Binary::Sub => [own(&a[0], &b[1]), own(&a[1], &b[0])],
        Binary::Less => [own(&a[1], &b[0]), own(&a[0], &b[1])],
        Binary::Equal => {
            [own(&a[0], &b[1]) * own(&a[1], &b[0]), at_most(&a[0], &b[1]) * at_most(&b[0], &a[1])]
        }
        Binary::Mul => at_corners(operation, &a, &b),
        Binary::Div if is_known(&b) => at_corners(operation, &a, &b),
        Binary::Div => {
            let has_zero = at_most(&b[0], &number(0.0)) * at_most(&number(0.0), &b[1]);
            unbounded_if(is_wide(&b) * has_zero, at_corners(operation, &a, &b))
        }
        Binary::Power if is_known(&b) && b[0].as_constant().is_some_and(|it| it >= 0.0) => {
            let nearest_zero = at_least(0.0, a[0].clone()).combine(Binary::Min, a[1].clone());
            extremes([&a[0], &a[1], &nearest_zero].map(|base| own(base, &b[0])))
        }
        Binary::Power => {
            let moves = is_wide(&a).combine(Binary::Max, is_wide(&b));
            unbounded_if(moves * at_most(&a[0], &number(0.0)), at_corners(operation, &a, &b))
        }
        // The present is never before an event, though the low end of its range may be.
        Binary::Recency | Binary::Age if is_known(&a) => {
            let [young, old] = b.map(|now| own(&a[0], &now.combine(Binary::Max, a[0].clone())));
            if operation == Binary::Age { [young, old] } else { [old, young] }
        }
        Binary::Recency => [number(0.0), number(1.0)],
        Binary::Age => [number(0.0), at_least(0.0, of(Binary::Sub, &b[1], &a[0]))],
    }
}

/// For an operation that only rises or only falls in one operand, whatever the other is.
fn at_corners(operation: Binary, a: &Ends, b: &Ends) -> Ends {
    let factor = |ends: &Ends| ends[0].as_constant().filter(|_| is_known(ends));
    if let Some(factor) = factor(b).filter(|_| operation != Binary::Power) {
        let [low, high] = a.each_ref().map(|end| of(operation, end, &b[0]));
        return if factor < 0.0 { [high, low] } else { [low, high] };
    }
    let [a, b] = [a, b].map(|ends| &ends[usize::from(is_known(ends))..]);
    extremes(itertools::iproduct!(a, b).map(|(a, b)| of(operation, a, b)))
}

fn extremes(values: impl IntoIterator<Item = Expr>) -> Ends {
    let values = Vec::from_iter(values);
    [Binary::Min, Binary::Max].map(|operation| {
        values.iter().cloned().reduce(|a, b| a.combine(operation, b)).expect("there is a value")
    })
}

fn unbounded_if(indicator: Expr, [low, high]: Ends) -> Ends {
    // Unlike a sum, a minimum or a maximum also replaces an end that is NaN.
    let far = (indicator * number(2.0) - number(1.0)) * number(UNBOUNDED);
    [low.combine(Binary::Min, number(0.0) - far.clone()), high.combine(Binary::Max, far)]
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::RngExt;
    use rand::rngs::ChaCha8Rng;
    use rand::seq::IndexedRandom;

    use super::*;
    use crate::support::random_stream;

    fn input(value: f64) -> Expr {
        Expr::new(Node::Global(Arc::from([value])))
    }

    fn value(expr: &Expr) -> f64 {
        match expr.node() {
            Node::Constant(value) => *value,
            Node::Global(values) => values[0],
            Node::Unary(operation, a) => operation.of(value(a)),
            Node::Binary(operation, a, b) => operation.of(value(a), value(b)),
            _ => unreachable!(),
        }
    }

    fn is_defined(expr: &Expr) -> bool {
        value(expr).abs() < 1e6
            && match expr.node() {
                Node::Unary(_, a) => is_defined(a),
                Node::Binary(Binary::Recency | Binary::Age, then, now)
                    if value(then) > value(now) =>
                {
                    false
                }
                Node::Binary(_, a, b) => is_defined(a) && is_defined(b),
                _ => true,
            }
    }

    fn drawn(depth: u32, random: &mut ChaCha8Rng) -> Expr {
        use Binary::*;
        use Unary::*;
        let small = f64::from(random.random_range(-4..=6)) / 2.0;
        match random.random_range(0..if depth == 0 { 2 } else { 8 }) {
            0 => number(small),
            1 => input(small),
            2 | 3 => {
                let operation = *[Abs, Log1p, Sqrt, Exp, Log, Positive].choose(random).unwrap();
                drawn(depth - 1, random).map(operation)
            }
            _ => {
                let all = [Add, Sub, Mul, Div, Min, Max, Equal, Recency, Age, Less, Power];
                let operation = *all.choose(random).unwrap();
                drawn(depth - 1, random).combine(operation, drawn(depth - 1, random))
            }
        }
    }

    #[test]
    fn the_ends_enclose_the_value_and_meet_where_the_ranges_are_points() {
        let (mut random, mut checked) = (random_stream(1, 0), 0);
        for _ in 0..40_000 {
            let expr = drawn(3, &mut random);
            if !is_defined(&expr) {
                continue;
            }
            let mut ends_with = |widths: &[f64]| {
                let range = |node: &Node| {
                    let Node::Global(own) = node else { return None };
                    let end =
                        |sign: f64| input(own[0] + sign * widths.choose(&mut random).unwrap());
                    Some([-1.0, 1.0].map(end))
                };
                IntervalArithmetic::new(range).ends(&expr).map(|end| value(&end))
            };
            let ([low, high], truth) = (ends_with(&[0.0, 0.25, 1.0, 3.0]), value(&expr));
            let rounding = 1e-9 * (1.0 + truth.abs());
            // A bound that is NaN is not used.
            assert!(!(low > truth + rounding || high < truth - rounding), "{low} {high} {expr:?}");
            checked += usize::from(low > -1e6 && high < 1e6 && low < high);
            let text = format!("{expr:?}");
            if !text.contains("Recency") && !text.contains("Age") {
                let ends = ends_with(&[0.0]);
                assert!(ends.iter().all(|end| (end - truth).abs() <= rounding), "{ends:?} {text}");
            }
        }
        assert!(checked > 10_000, "{checked}");
    }
}
