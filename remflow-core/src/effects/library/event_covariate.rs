//! An attribute of the events themselves, which all rows of their time point share.

use crate::data::{Covariates, Table, Variable};
use crate::effects::context::Context;
use crate::effects::levels::{self, CATEGORICAL, REFERENCE};
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::Family::Covariate;
use crate::formula::Value;
use crate::support::{Result, quoted, refuse};

pub(super) const EVENT: Effect = Effect::new(
    Covariate,
    "event",
    "An attribute of the present events. Text is coded 0, 1, ... in sorted order.",
    "the mean of x over the events of the time point, on every row",
    event,
).defined_by("remstats")
.taking(&[
    Parameter::VARIABLE,
    Parameter::new("event_attr", ParameterKind::Data, "A table or a list with a value for each event. By default it is the event_attributes of remify."),
    CATEGORICAL,
    REFERENCE,
]);

fn event(cx: &Context) -> Result<Built> {
    cx.refuse_later_times()?;
    let name = cx.variable()?;
    let table = match cx.call.argument("event_attr") {
        Some(Value::List(values)) => &Table::of_events().with(name, numbers(values)?),
        _ => match cx.data("event_attr")? {
            Covariates::Table(table) if table.ids.is_empty() => table,
            _ => refuse!("event_attr must be a table with a row per event"),
        },
    };
    let (variable, length) = table.variable(name)?;
    let history = cx.history();
    let rows_of = |point: usize| -> Vec<usize> {
        match length {
            _ if length == history.input_length() => {
                history.input_rows()[history.event_range(point)].to_vec()
            }
            _ if length == history.events().len() => history.event_range(point).collect(),
            _ => vec![point],
        }
    };
    let is_sequence = history.membership().is_some();
    if is_sequence && length != history.input_length() {
        refuse!(
            "event_attr has {length} values; with sequences it needs one for each of the table's {} rows",
            history.input_length()
        );
    }
    if ![history.input_length(), history.events().len(), history.time_points()].contains(&length) {
        refuse!(
            "event_attr has {length} values, but there are {} events at {} time points",
            history.input_length(),
            history.time_points()
        );
    }
    let is_categorical = levels::is_categorical(cx)?;
    let values: &Vec<f64> = match variable {
        Variable::Text(labels) if is_categorical => {
            &(0..length).map(|row| labels.code(row).map_or(f64::NAN, |code| code as f64)).collect()
        }
        Variable::Text(labels) => {
            let levels = match is_sequence {
                true => labels.levels(labels.used(0..length)),
                false => labels.levels(labels.used((0..history.time_points()).flat_map(rows_of))),
            };
            &labels.ids(&levels).iter().map(|code| code.map_or(f64::NAN, f64::from)).collect()
        }
        Variable::Numbers(values) => values,
        Variable::Unreadable(reason) => refuse!("{reason}"),
    };
    if let Some(row) =
        cx.risk_sets.points.clone().flat_map(rows_of).find(|&row| !values[row].is_finite())
    {
        refuse!(
            "{}: the value in column {} is missing or infinite",
            table.source.row(row),
            quoted(name)
        );
    }
    if cx.risk_sets.points.clone().any(|point| rows_of(point).is_empty()) {
        refuse!("{} has no value at a time point at which no event starts", quoted(name));
    }
    let column = |value: &dyn Fn(f64) -> f64| {
        Ok(cx.per_time_point(|point| {
            let rows = rows_of(point);
            rows.iter().map(|&row| value(values[row])).sum::<f64>() / rows.len() as f64
        }))
    };
    if !is_categorical {
        return Ok(column(&|value| value)?.into());
    }
    let scored =
        Vec::from_iter(cx.risk_sets.points.clone().flat_map(rows_of).map(|row| values[row]));
    levels::columns(cx, table, &scored, column)
}

fn numbers(values: &[Value]) -> Result<Vec<f64>> {
    let number = |value: &Value| match value {
        Value::Number(number) => Ok(*number),
        Value::Bool(flag) => Ok(f64::from(*flag)),
        _ => refuse!("a list in event_attr must hold numbers"),
    };
    values.iter().map(number).collect()
}
