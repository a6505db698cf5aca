//! The basis of a smooth term, from its arguments.

use crate::design::ColumnFactor;
use crate::formula::{Expression, Value};
use crate::math::Spline;
use crate::support::{Result, refuse};

const USUAL_KNOTS: f64 = 10.0;
const MOST_KNOTS: f64 = 100.0;

/// Into how many steps the way from one knot to the next is cut. Each step of an age cuts every
/// waiting time once more, so it has fewer.
const STEPS_OF_AGES: usize = 2;
const STEPS_OF_TIME: usize = 8;

/// What a smooth is a function of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Axis {
    Statistic,
    /// The age of an event. Rows without one have the value 0.
    Age,
    Time,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Basis {
    pub axis: Axis,
    pub spline: Spline,
    /// The values at the first knot and at the end. That of a cycle is from 0 to its period.
    pub range: [f64; 2],
    /// Whether the knots are equally spaced in log1p.
    pub is_log: bool,
    /// The weight of the penalty, if it is given.
    pub weight: Option<f64>,
}

impl Basis {
    /// `None` unless the factor is a smooth term. `unit` is that of the clock, in seconds.
    pub fn of(factor: &ColumnFactor, unit: Option<f64>) -> Result<Option<Self>> {
        let Some(axis) = Self::axis_of(factor) else { return Ok(None) };
        let argument = |name: &str| factor.arguments.iter().find(|it| it.0 == name).map(|it| &it.1);
        let number = |name: &str| match argument(name) {
            Some(&Value::Number(number)) => Ok(Some(number)),
            Some(_) => refuse!("{name} must be a number"),
            None => Ok(None),
        };
        let (knots, weight) = (number("k")?.unwrap_or(USUAL_KNOTS), number("sp")?);
        if !((3.0..=MOST_KNOTS).contains(&knots) && knots.fract() == 0.0) {
            refuse!("k is {knots}; it must be a whole number from 3 to {MOST_KNOTS}");
        }
        if weight.is_some_and(|it| !(it >= 0.0 && it.is_finite())) {
            refuse!("sp must be finite, and not negative");
        }
        let range = match (argument("period"), argument("range")) {
            (Some(_), Some(_)) => refuse!("a cycle has a period, and takes no range"),
            (Some(period), None) => [0.0, period.length("period", unit)?],
            (None, Some(Value::List(ends))) if ends.len() == 2 => {
                [ends[0].length("range", unit)?, ends[1].length("range", unit)?]
            }
            (None, _) => refuse!("needs range=c(low, high) where no events show its range"),
        };
        let is_log = argument("scale") == Some(&Value::Text("log1p".into()));
        if !(range[0] < range[1] && (range[1] - range[0]).is_finite()) {
            refuse!("its range or period must be finite, and have a length above 0");
        }
        if (is_log || axis == Axis::Age) && range[0] < 0.0 {
            refuse!(
                "its range begins at {}, but ages and scale='log1p' take no negative values",
                range[0]
            );
        }
        let spline =
            Spline { knots: knots as usize, is_cyclic: argument("period").is_some(), zero: None };
        let mut basis = Self { axis, spline, range, is_log, weight };
        basis.spline.zero = match axis {
            Axis::Statistic => Some(basis.position(0.0)),
            // The baseline has the level of a smooth baseline.
            Axis::Time if matches!(factor.expression, Some(Expression::Number(_))) => Some(0.0),
            Axis::Time | Axis::Age => None,
        };
        Ok(Some(basis))
    }

    pub fn axis_of(factor: &ColumnFactor) -> Option<Axis> {
        match (factor.effect, factor.only_operand().map(|it| it.effect)) {
            ("s", Some("since" | "sinceStart")) => Some(Axis::Age),
            ("s", _) => Some(Axis::Statistic),
            ("tv", _) => Some(Axis::Time),
            _ => None,
        }
    }

    /// The suffix of the name of a knot's column.
    pub fn suffix(knot: usize) -> String {
        format!("[{}]", knot + 1)
    }

    /// On the scale of the knots: the first, and the positions in one unit.
    pub fn start_and_slope(&self) -> (f64, f64) {
        let [low, high] = self.range.map(|it| if self.is_log { it.ln_1p() } else { it });
        (low, self.spline.end() / (high - low))
    }

    pub fn position(&self, value: f64) -> f64 {
        let [low, high] = self.range;
        let value =
            if self.spline.is_cyclic { value.rem_euclid(high) } else { value.clamp(low, high) };
        let (start, slope) = self.start_and_slope();
        (if self.is_log { value.ln_1p() } else { value } - start) * slope
    }

    pub fn value_at(&self, position: f64) -> f64 {
        let (start, slope) = self.start_and_slope();
        if self.is_log { (start + position / slope).exp_m1() } else { start + position / slope }
    }

    /// The steps on which a function of time or of an age is constant, so that it changes at known times.
    pub fn steps(&self) -> Option<usize> {
        let between = match self.axis {
            Axis::Statistic => return None,
            Axis::Age => STEPS_OF_AGES,
            Axis::Time => STEPS_OF_TIME,
        };
        Some(between * self.spline.end() as usize)
    }

    /// The position after this many steps.
    pub fn after_steps(&self, steps: f64) -> f64 {
        steps * self.spline.end() / self.steps().unwrap_or(1) as f64
    }

    /// The position whose value holds at `value`: its own, or else the middle of its step.
    pub fn position_in_force(&self, value: f64) -> f64 {
        let Some(count) = self.steps() else { return self.position(value) };
        let steps = self.position(value) / self.after_steps(1.0);
        let step = if self.axis == Axis::Age { steps.ceil() - 1.0 } else { steps.floor() };
        self.after_steps(step.clamp(0.0, (count - 1) as f64) + 0.5)
    }
}
