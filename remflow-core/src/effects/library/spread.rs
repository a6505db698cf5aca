//! How unlike each other the members of a set are.

use super::actor_covariates::TABLE;
use crate::data::{Side, Variable};
use crate::design::{Binary, Expr, SetValue, Unary};
use crate::effects::context::Context;
use crate::effects::levels::CATEGORICAL;
use crate::effects::missing::Unknown;
use crate::effects::{Built, Effect, Parameter};
use crate::formula::Family::Covariate;
use crate::formula::Over;
use crate::support::Result;

pub(super) const SPREAD: Effect = Effect::new(
    Covariate,
    "spread",
    "How far apart the attributes within a set are. Text and categories differ by 0 or 1.",
    "mean of abs(x(u) - x(v)) over the pairs in J",
    spread,
)
.defined_by("Lerner and Lomi 2023")
.of_sets()
.taking(&[Parameter::VARIABLE, TABLE, CATEGORICAL]);

fn spread(cx: &Context) -> Result<Built> {
    let (table, name) = (cx.actor_table()?, cx.variable()?);
    let is_category =
        cx.call.flag("categorical") || matches!(table.variable(name)?.0, Variable::Text(_));
    let unknown = if is_category {
        Unknown::Unmatched
    } else {
        table.require_numbers(name).map(|()| Unknown::Mean)?
    };
    let values = cx.record_attribute(cx.actor_timeline(Some(Side::Receiver), unknown)?)?;
    let gap = match is_category {
        true => (Expr::constant(1.0) - values.combine(Binary::Equal)).map(Unary::Abs),
        false => values.combine(Binary::Sub).map(Unary::Abs),
    };
    Ok(Expr::from(SetValue::Pairs(Over::Mean, gap)).into())
}
