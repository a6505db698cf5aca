//! `categorical=True`: a 0/1 column for each level of a covariate but the reference.

use itertools::Itertools;

use super::context::Context;
use super::missing::UNKNOWN_LEVEL;
use super::{Built, Parameter, ParameterKind};
use crate::data::{Labels, Table, Variable};
use crate::design::Expr;
use crate::formula::Value;
use crate::support::{Result, limits, quoted, refuse, unknown};

pub(super) const CATEGORICAL: Parameter = Parameter::named(
    "categorical",
    ParameterKind::Flag(false),
    "Read the values as categories, and not as numbers.",
);
pub(super) const REFERENCE: Parameter = Parameter::named(
    "reference",
    ParameterKind::Level,
    "The category that the others are compared with. By default it is the first.",
);

/// The label of a level, and its value or the code of its text.
pub(super) type Level = (String, f64);

pub(super) fn is_categorical(cx: &Context) -> Result<bool> {
    if cx.call.argument("reference").is_some() && !cx.call.flag("categorical") {
        refuse!("reference applies only with categorical=TRUE");
    }
    Ok(cx.call.flag("categorical"))
}

/// The columns of a covariate whose `values` occur, with text as its code in `table`. `column`
/// builds one from a function of the value.
pub(crate) fn columns(
    cx: &Context,
    table: &Table,
    values: &[f64],
    mut column: impl FnMut(&dyn Fn(f64) -> f64) -> Result<Expr>,
) -> Result<Built> {
    let name = cx.variable()?;
    if !is_categorical(cx)? {
        table.require_numbers(name)?;
        return Ok(column(&|value| value)?.into());
    }
    let mut levels = levels(cx, table, values)?;
    if levels.len() < 2 {
        refuse!("{} has fewer than two levels, so there is nothing to compare", quoted(name));
    }
    levels.remove(position(cx.call.argument("reference"), &levels)?);
    let indicator = |(label, level): &Level| {
        Ok((format!(".{label}"), column(&|value| f64::from(value == *level))?))
    };
    levels.iter().map(indicator).collect::<Result<_>>().map(Built::Shared)
}

/// Where the level `reference` is, by default the first.
pub(super) fn position(reference: Option<&Value>, levels: &[Level]) -> Result<usize> {
    let label = match reference {
        None => return Ok(0),
        Some(Value::Text(label)) => Labels::canonical(label).to_owned(),
        Some(Value::Number(number)) => number.to_string(),
        Some(Value::Bool(flag)) => u8::from(*flag).to_string(),
        Some(_) => refuse!("reference must be one level"),
    };
    let labels = Vec::from_iter(levels.iter().map(|it| it.0.as_str()));
    labels.iter().position(|it| *it == label).ok_or_else(|| unknown("reference", &label, &labels))
}

/// The levels among `values`, in their declared order or else sorted. That of unknown values is last.
pub(super) fn levels(cx: &Context, table: &Table, values: &[f64]) -> Result<Vec<Level>> {
    let name = cx.variable()?;
    let has_unknown = match cx.history().membership() {
        Some(_) if table.ids.len() == 1 => cx.lacks_values_somewhere(table)?,
        _ => values.contains(&UNKNOWN_LEVEL),
    };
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
    let distinct = values
        .iter()
        .filter(|&&it| it != UNKNOWN_LEVEL)
        .map(|value| value + 0.0)
        .sorted_by(f64::total_cmp)
        .dedup();
    let mut levels = match table.variable(name)?.0 {
        Variable::Text(labels) => {
            let named = distinct.map(|code| (labels.name(code as usize).to_owned(), code));
            named.sorted_by_key(|it| (!labels.is_ordered()).then(|| it.0.clone())).collect()
        }
        _ => Vec::from_iter(distinct.map(|value| (value.to_string(), value))),
    };
    levels.extend(has_unknown.then(|| ("(missing)".to_owned(), UNKNOWN_LEVEL)));
    limits::check("the number of statistics", levels.len(), limits::STATISTICS)?;
    Ok(levels)
}
