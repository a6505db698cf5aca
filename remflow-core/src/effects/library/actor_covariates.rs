//! A numeric attribute x of the sender, of the receiver or of both.

use crate::data::Side;
use crate::design::{Binary, Expr, PerActor, Unary};
use crate::effects::context::Context;
use crate::effects::levels::{self, CATEGORICAL, REFERENCE};
use crate::effects::missing::Unknown;
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::Family::Covariate;
use crate::support::Result;

pub(super) const TABLE: Parameter = Parameter::new(
    "attr_actors",
    ParameterKind::Data,
    "A table of the actors' attributes. By default it is that of remstats.",
);
pub(super) const PARAMETERS: &[Parameter] = &[Parameter::VARIABLE, TABLE, Parameter::SCALING];

pub(super) const SEND: Effect =
    Effect::new(Covariate, "send", "An attribute of the sender.", "x(i)", |cx| {
        of_side(cx, Side::Sender)
    })
    .defined_by("remstats")
    .directed_only()
    .taking(&[Parameter::VARIABLE, TABLE, Parameter::SCALING, CATEGORICAL, REFERENCE])
    .with_std();

pub(super) const RECEIVE: Effect =
    Effect::new(Covariate, "receive", "An attribute of the receiver.", "x(j)", |cx| {
        of_side(cx, Side::Receiver)
    })
    .defined_by("remstats")
    .directed_only()
    .taking(&[Parameter::VARIABLE, TABLE, Parameter::SCALING, CATEGORICAL, REFERENCE])
    .with_std();

pub(super) const DIFFERENCE: Effect = Effect::new(
    Covariate,
    "difference",
    "How far apart the two actors' attributes are.",
    "abs(x(i) - x(j)), or x(i) - x(j) with absolute=FALSE",
    |cx| {
        let difference = attribute(cx)?.combine(Binary::Sub);
        Ok(match (cx.call.flag("absolute"), cx.history().riskset().is_directed()) {
            (true, _) => difference.map(Unary::Abs).into(),
            (false, true) => difference.into(),
            // Undirected rows share a background only if both orders of a pair have one value.
            (false, false) => difference.map(Unary::Opaque).into(),
        })
    },
)
.defined_by("remstats")
.taking(&[
    Parameter::VARIABLE,
    TABLE,
    Parameter::SCALING,
    Parameter::new(
        "absolute",
        ParameterKind::Flag(true),
        "Whether the sign of the difference is dropped.",
    ),
])
.with_std();

pub(super) const AVERAGE: Effect = Effect::new(
    Covariate,
    "average",
    "The mean of the two actors' attributes.",
    "(x(i) + x(j)) / 2",
    |cx| Ok((attribute(cx)?.combine(Binary::Add) * Expr::constant(0.5)).into()),
)
.defined_by("remstats")
.taking(PARAMETERS)
.with_std();

pub(super) const MINIMUM: Effect = Effect::new(
    Covariate,
    "minimum",
    "The smaller of the two actors' attributes.",
    "min(x(i), x(j))",
    |cx| Ok(attribute(cx)?.combine(Binary::Min).into()),
)
.defined_by("remstats")
.taking(PARAMETERS)
.with_std();

pub(super) const MAXIMUM: Effect = Effect::new(
    Covariate,
    "maximum",
    "The larger of the two actors' attributes.",
    "max(x(i), x(j))",
    |cx| Ok(attribute(cx)?.combine(Binary::Max).into()),
)
.defined_by("remstats")
.taking(PARAMETERS)
.with_std();

fn attribute(cx: &Context) -> Result<PerActor> {
    cx.actor_table()?.require_numbers(cx.variable()?)?;
    cx.record_attribute(cx.actor_timeline(None, Unknown::Mean)?)
}

fn of_side(cx: &Context, side: Side) -> Result<Built> {
    let unknown = match cx.call.flag("categorical") {
        true => Unknown::Level,
        false => cx.actor_table()?.require_numbers(cx.variable()?).map(|()| Unknown::Mean)?,
    };
    let timeline = cx.actor_timeline(Some(side), unknown)?;
    let values = Vec::from_iter(timeline.settings.iter().map(|setting| setting.value));
    levels::columns(cx, cx.actor_table()?, &values, |value| {
        Ok(cx.record_attribute(timeline.mapped(value))?.on(side))
    })
}
