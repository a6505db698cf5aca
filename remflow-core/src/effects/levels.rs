//! `categorical=True`: a 0/1 column for each level of a covariate but the first.

use itertools::Itertools;

use super::context::Context;
use super::{Built, Parameter, ParameterKind};
use crate::data::{Table, Variable};
use crate::design::Expr;
use crate::support::{Result, limits, quoted, refuse};

pub(super) const CATEGORICAL: Parameter =
    Parameter::named("categorical", ParameterKind::Flag(false));

/// The columns of a covariate whose `values` occur, with text as its code in `table`. `column`
/// builds one from a function of the value.
pub(crate) fn columns(
    cx: &Context,
    table: &Table,
    values: &[f64],
    mut column: impl FnMut(&dyn Fn(f64) -> f64) -> Result<Expr>,
) -> Result<Built> {
    let name = cx.variable()?;
    if !cx.call.flag("categorical") {
        table.require_numbers(name)?;
        return Ok(column(&|value| value)?.into());
    }
    // All sequences need the same columns, so they take the levels of the whole table.
    let values = match (cx.history().membership(), table.variable(name)?) {
        (None, _) => values,
        (_, (Variable::Text(labels), length)) => {
            &Vec::from_iter((0..length).filter_map(|row| Some(labels.code(row)? as f64)))
        }
        (_, (Variable::Numbers(all), _)) => {
            &Vec::from_iter(all.iter().copied().filter(|it| it.is_finite()))
        }
        _ => values,
    };
    let distinct = values.iter().map(|value| value + 0.0).sorted_by(f64::total_cmp).dedup();
    let levels = match table.variable(name)?.0 {
        Variable::Text(labels) => {
            let named = distinct.map(|code| (labels.name(code as usize).to_owned(), code));
            named.sorted_by_key(|it| (!labels.is_ordered()).then(|| it.0.clone())).collect()
        }
        _ => Vec::from_iter(distinct.map(|value| (value.to_string(), value))),
    };
    if levels.len() < 2 {
        refuse!("{} has fewer than two levels, so there is nothing to compare", quoted(name));
    }
    limits::check("the number of statistics", levels.len(), limits::STATISTICS)?;
    let indicator = |(label, level): &(String, f64)| {
        Ok((format!(".{label}"), column(&|value| f64::from(value == *level))?))
    };
    levels[1..].iter().map(indicator).collect::<Result<_>>().map(Built::Shared)
}
