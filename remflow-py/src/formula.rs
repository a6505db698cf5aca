//! Formulas and the registry of effects, in both directions.

use std::time::Duration;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyTuple};
use remflow_core::effects::{Effect, ParameterKind};
use remflow_core::formula::Value;
use remflow_core::{EFFECTS, Formula, Term};

use crate::calls::OrRaise;
use crate::columns::PyCovariates;

#[derive(FromPyObject)]
pub enum Argument<'py> {
    Flag(Bound<'py, PyBool>),
    Text(String),
    Duration(Duration),
    Number(f64),
    Covariates(Bound<'py, PyCovariates>),
    List(Vec<Option<Argument<'py>>>),
}

pub fn value(argument: &Option<Argument>) -> Value {
    match argument {
        None => Value::Null,
        Some(Argument::Flag(flag)) => Value::Bool(flag.is_true()),
        Some(Argument::Text(text)) => Value::Text(text.clone()),
        Some(Argument::Duration(duration)) => Value::Duration(*duration),
        Some(Argument::Number(number)) => Value::Number(*number),
        Some(Argument::Covariates(covariates)) => Value::Covariates(covariates.get().0.clone()),
        Some(Argument::List(items)) => Value::List(items.iter().map(value).collect()),
    }
}

/// An effect's name, its arguments by position and its arguments by name.
#[derive(FromPyObject)]
pub struct TermArguments<'py>(
    String,
    Vec<Option<Argument<'py>>>,
    Vec<(String, Option<Argument<'py>>)>,
);

impl TermArguments<'_> {
    pub fn convert(&self) -> Term {
        let mut term = Term::new(&self.0);
        term.positional = self.1.iter().map(value).collect();
        term.named =
            self.2.iter().map(|(name, argument)| (name.clone(), value(argument))).collect();
        term
    }
}

/// A value that the text of a formula can hold.
fn literal(py: Python<'_>, value: &Value) -> PyResult<Py<PyAny>> {
    match value {
        Value::Bool(flag) => flag.into_py_any(py),
        Value::Number(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
            (*number as i64).into_py_any(py)
        }
        Value::Number(number) => number.into_py_any(py),
        Value::Text(text) => text.into_py_any(py),
        Value::List(items) => literals(py, items),
        _ => Ok(py.None()),
    }
}

fn literals(py: Python<'_>, values: &[Value]) -> PyResult<Py<PyAny>> {
    let values = values.iter().map(|value| literal(py, value)).collect::<PyResult<Vec<_>>>()?;
    PyTuple::new(py, values)?.into_py_any(py)
}

/// The calls, the interactions as positions among them, and the intercept.
#[pyfunction]
pub fn parse_formula(py: Python<'_>, text: &str) -> PyResult<Py<PyAny>> {
    let formula: Formula = text.parse().or_raise()?;
    let call = |term: &Term| {
        let named = term.named.iter().map(|(name, value)| Ok((name.clone(), literal(py, value)?)));
        Ok((
            term.effect.clone(),
            literals(py, &term.positional)?,
            named.collect::<PyResult<Vec<_>>>()?,
        ))
    };
    let calls = formula.terms().iter().map(call).collect::<PyResult<Vec<_>>>()?;
    (calls, formula.interactions(), formula.intercept()).into_py_any(py)
}

/// Checks a call, and gives the name of its column.
#[pyfunction]
pub fn column_name(call: TermArguments) -> PyResult<String> {
    call.convert().column_name().or_raise()
}

/// The registry.
#[pyfunction]
pub fn effects(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyDict>>> {
    EFFECTS.iter().map(|effect| describe(py, effect)).collect()
}

fn describe<'py>(py: Python<'py>, effect: &Effect) -> PyResult<Bound<'py, PyDict>> {
    let mut parameters = Vec::new();
    for parameter in effect.parameters() {
        let (kind, default) = match parameter.kind {
            ParameterKind::Flag(default) => ("flag", Value::Bool(default)),
            ParameterKind::Choice(default) => ("choice", default.into()),
            ParameterKind::OneOf(all) => ("name", all[0].into()),
            ParameterKind::Text => ("text", Value::Null),
            ParameterKind::Networks => ("networks", Value::Null),
            ParameterKind::Number => ("number", Value::Null),
            ParameterKind::Level => ("level", Value::Null),
            ParameterKind::Expression => ("expression", Value::Null),
            ParameterKind::Data => ("data", Value::Null),
            _ => ("length", Value::Null),
        };
        parameters.push((parameter.name, kind, literal(py, &default)?, parameter.positional));
    }
    let entry = PyDict::new(py);
    entry.set_item("name", effect.name)?;
    entry.set_item("summary", effect.summary)?;
    entry.set_item("value", effect.value)?;
    entry.set_item("source", effect.source)?;
    entry.set_item("about", Vec::from_iter(effect.parameters().iter().map(|it| it.about)))?;
    entry.set_item("family", format!("{:?}", effect.family))?;
    entry.set_item("directed", effect.directed)?;
    entry.set_item("undirected", effect.undirected)?;
    entry.set_item("standardises", effect.standardises)?;
    entry.set_item("is_of_sets", effect.is_of_sets)?;
    entry.set_item("proportion", effect.proportion)?;
    entry.set_item("replacement", effect.replacement)?;
    entry.set_item("parameters", parameters)?;
    Ok(entry)
}
