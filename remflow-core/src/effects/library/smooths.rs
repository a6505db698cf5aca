//! Penalised splines of a statistic, and coefficients that change with time.

use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::design::{Binary, Expr, Unary};
use crate::effects::algebra::Algebra;
use crate::effects::context::Context;
use crate::effects::{Axis, Basis, Built, Effect, Parameter, ParameterKind};
use crate::formula::{Family, Function};
use crate::support::{Result, quoted, refuse};

const KNOTS: Parameter = Parameter::new(
    "k",
    ParameterKind::Length,
    "The number of knots, from 3 to 100. By default there are 10.",
);
const WEIGHT: Parameter = Parameter::named(
    "sp",
    ParameterKind::Length,
    "The weight of the penalty on bends. By default it is chosen from the data.",
);
const RANGE: Parameter = Parameter::named(
    "range",
    ParameterKind::Length,
    "The lowest and the highest knot. By default they span the scored events.",
);

pub(super) const SMOOTH: Effect = Effect::new(
    Family::Algebra,
    "s",
    "A smooth function of an expression, whose shape is estimated.",
    "f(the expression), with f(0) = 0",
    smooth,
)
.defined_by("Eilers and Marx 1996")
.taking(&[
    Parameter::EXPRESSION,
    KNOTS,
    WEIGHT,
    RANGE,
    Parameter::named(
        "scale",
        ParameterKind::OneOf(&["auto", "linear", "log1p"]),
        "Whether the knots are equally spaced in the value ('linear') or in its 'log1p'.",
    ),
]);

pub(super) const TIME_VARYING: Effect = Effect::new(
    Family::Algebra,
    "tv",
    "An expression whose coefficient changes smoothly with time, or with the time in a cycle.",
    "b(t) times the expression",
    time_varying,
)
.defined_by("Eilers and Marx 1996")
.taking(&[
    Parameter::EXPRESSION,
    KNOTS,
    Parameter::named(
        "period",
        ParameterKind::Length,
        "The length of a cycle, such as '1 day', after which the coefficient repeats.",
    ),
    WEIGHT,
    RANGE,
    Parameter::named(
        "zone",
        ParameterKind::Text,
        "The time zone whose clock the cycle follows, such as 'Europe/Paris'.",
    ),
]);

/// Cycles of date-times begin on Monday, 5 January 1970, at midnight.
const FIRST_MONDAY_SECONDS: i64 = 4 * 86_400;

fn basis(cx: &Context) -> Result<Basis> {
    let factor = cx.call.factor("", cx.setup.memory, cx.setup.networks, 1.0, None);
    Ok(Basis::of(&factor, cx.history().unit_seconds())?.expect("the call is of a smooth term"))
}

fn columns(basis: &Basis, mut column: impl FnMut(usize) -> Result<Expr>) -> Result<Built> {
    let named = basis.spline.free_knots().map(|knot| Ok((Basis::suffix(knot), column(knot)?)));
    named.try_collect().map(Built::Shared)
}

fn smooth(cx: &Context) -> Result<Built> {
    let (basis, algebra, number) = (basis(cx)?, Algebra::new(cx)?, Expr::constant);
    if basis.axis == Axis::Age {
        return of_age(&basis, &algebra);
    }
    let value = algebra.value(algebra.whole)? * algebra.has_ages.clone();
    if value.reads().drift && cx.is_integrated() {
        refuse!(
            "decay and recency pass its knots between events, at times that cannot be found in exact \
             time; smooth since() itself or a window, or pass ordinal=True"
        );
    }
    let ([low, high], (start, slope)) = (basis.range, basis.start_and_slope());
    let within = value.combine(Binary::Max, number(low)).combine(Binary::Min, number(high));
    let scaled = if basis.is_log { within.map(Unary::Log1p) } else { within };
    let position = (scaled - number(start)) * number(slope);
    columns(&basis, |knot| {
        let distance = (position.clone() - number(knot as f64)).map(Unary::Abs);
        let hat = (number(1.0) - distance).combine(Binary::Max, number(0.0));
        Ok(hat - number(basis.spline.level(knot)))
    })
}

fn of_age(basis: &Basis, algebra: &Algebra) -> Result<Built> {
    let bound = |step: usize| basis.value_at(basis.after_steps(step as f64));
    let mut up_to = vec![Expr::constant(0.0)];
    for step in 1..basis.steps().expect("an age has steps") {
        up_to.push(algebra.compared(algebra.whole, Function::AtMost, bound(step))?);
    }
    up_to.push(algebra.has_ages.clone());
    let indicators = Vec::from_iter(up_to.windows(2).map(|pair| pair[1].clone() - pair[0].clone()));
    columns(basis, |knot| {
        let of_step = |(step, indicator): (usize, &Expr)| {
            let middle = basis.after_steps(step as f64 + 0.5);
            indicator.clone() * Expr::constant(basis.spline.value(knot, middle))
        };
        Ok(indicators.iter().enumerate().map(of_step).fold(Expr::constant(0.0), std::ops::Add::add))
    })
}

fn time_varying(cx: &Context) -> Result<Built> {
    let (basis, algebra, history) = (basis(cx)?, Algebra::new(cx)?, cx.history());
    let value = algebra.value(algebra.whole)? * algebra.has_ages.clone();
    if basis.spline.zero.is_some() && cx.is_ordinal() {
        refuse!("a smooth baseline is the same on all rows, so it needs exact time");
    }
    let steps = basis.steps().expect("time has steps");
    let length = (basis.range[1] - basis.range[0]) / steps as f64;
    let cycle = Cycle::new(cx, &basis)?;
    columns(&basis, |knot| {
        let in_time = match cycle.clone() {
            Some(cycle) => {
                let basis = basis.clone();
                cx.by_grid(cycle.origin, length, move |reading| {
                    basis.spline.value(knot, basis.position(cycle.time(reading)))
                })?
            }
            None => {
                let start = basis.range[0] - history.offset();
                let of_step = |step: usize| {
                    let middle = basis.after_steps(step as f64 + 0.5);
                    (start + length * step as f64, basis.spline.value(knot, middle))
                };
                cx.by_clock((0..steps).map(of_step).collect())?
            }
        };
        Ok(in_time * value.clone())
    })
}

/// The clock on the wall, by which a cycle runs.
#[derive(Clone)]
pub(crate) struct Cycle {
    /// A reading at which a cycle begins in UTC.
    origin: f64,
    /// For date-times: the zone, and the seconds in a unit of the clock.
    zone: Option<(TimeZone, f64)>,
}

impl Cycle {
    fn new(cx: &Context, basis: &Basis) -> Result<Option<Self>> {
        let zone = cx.call.text("zone");
        if zone.is_some() && !(basis.spline.is_cyclic && cx.history().unit_seconds().is_some()) {
            refuse!("zone applies only to a period of date-times");
        }
        basis.spline.is_cyclic.then(|| Self::of(cx.history(), zone)).transpose()
    }

    /// In the `zone` that is named, or else in that of the history's date-times.
    pub fn of(history: &crate::data::History, zone: Option<&str>) -> Result<Self> {
        let Some(calendar) = history.clock().calendar.filter(|_| !history.reads_ranks()) else {
            return Ok(Self { origin: -history.shown_time(0.0), zone: None });
        };
        let zone = match zone.or(history.options().zone.as_deref()) {
            None => TimeZone::UTC,
            Some(name) => match jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name) {
                Ok(zone) => zone,
                Err(_) => refuse!(
                    "the zone {} is unknown; give one such as zone='Europe/Paris'",
                    quoted(name)
                ),
            },
        };
        let origin = calendar.reading(FIRST_MONDAY_SECONDS * 1_000_000_000);
        Ok(Self { origin, zone: Some((zone, calendar.unit_seconds)) })
    }

    /// The time on the wall since the first cycle began.
    pub fn time(&self, reading: f64) -> f64 {
        let time = reading - self.origin;
        let Some((zone, unit)) = &self.zone else { return time };
        let instant =
            Timestamp::from_second(FIRST_MONDAY_SECONDS.saturating_add((time * unit) as i64));
        time + instant.map_or(0.0, |it| f64::from(zone.to_offset(it).seconds()) / unit)
    }
}
