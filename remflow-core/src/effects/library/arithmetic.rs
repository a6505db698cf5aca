//! Statistics that are made from other effects.

use itertools::Itertools;

use crate::effects::algebra::Algebra;
use crate::effects::context::Context;
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::{Family, Function, Value};
use crate::support::{Result, limits, refuse};

pub(super) const IDENTITY: Effect = Effect::new(
    Family::Algebra,
    "I",
    "One column that is computed from effects and numbers.",
    "the expression",
    value,
)
.taking(&[Parameter::EXPRESSION, Parameter::SCALING])
.with_std();

pub(super) const OFFSET: Effect = Effect {
    is_offset: true,
    ..Effect::new(
        Family::Algebra,
        "offset",
        "The same with the coefficient 1, which is not estimated.",
        "the expression",
        value,
    )
}
.taking(&[Parameter::EXPRESSION]);

pub(super) const BINS: Effect = Effect::new(
    Family::Algebra,
    "bins",
    "One indicator for each interval between the `breaks`.",
    "1 if a < the expression <= b",
    bins,
)
.taking(&[
    Parameter::EXPRESSION,
    Parameter::new("breaks", ParameterKind::Length, "The rising bounds of the intervals."),
]);

fn value(cx: &Context) -> Result<Built> {
    let algebra = Algebra::new(cx)?;
    Ok((algebra.value(algebra.whole)? * algebra.has_ages.clone()).into())
}

fn bins(cx: &Context) -> Result<Built> {
    let breaks: Vec<f64> = match cx.call.argument("breaks") {
        Some(Value::List(breaks)) if breaks.len() > 1 => breaks
            .iter()
            .map(|it| it.length("breaks", cx.history().unit_seconds()))
            .try_collect()?,
        _ => refuse!("needs two or more breaks, such as breaks=c(0, 1, 5, Inf)"),
    };
    if !breaks.is_sorted_by(|a, b| a < b) {
        refuse!("breaks must rise");
    }
    limits::check("the number of statistics", breaks.len(), limits::STATISTICS)?;
    let algebra = Algebra::new(cx)?;
    let below: Vec<_> = breaks
        .iter()
        .map(|&it| algebra.compared(algebra.whole, Function::AtMost, it))
        .try_collect()?;
    let shown = |bound: f64| bound.to_string().replace("inf", "Inf");
    let bin = |((from, below), (to, up_to)): ((&f64, _), (&f64, _))| {
        (format!(".{}_{}", shown(*from), shown(*to)), (up_to - below) * algebra.has_ages.clone())
    };
    Ok(Built::Shared(breaks.iter().zip(below).tuple_windows().map(bin).collect()))
}
