//! Columns and tables on their way from Python to the core.

use std::sync::Arc;

use numpy::datetime::{Datetime, units::Nanoseconds};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use remflow_core::data::{Covariates, Labels, Source, Table, Times, Variable};

use crate::calls::{InputError, OrRaise};

/// Positions in `texts`, with −1 for a missing cell.
#[derive(FromPyObject)]
pub struct LabelColumn<'py> {
    codes: PyReadonlyArray1<'py, i64>,
    texts: Vec<String>,
    is_ordered: bool,
}

impl LabelColumn<'_> {
    pub fn convert(&self) -> PyResult<Labels> {
        let codes = self.codes.as_array().iter().map(|&code| u32::try_from(code).ok()).collect();
        let labels = Labels::from_codes(codes, &self.texts).or_raise()?;
        Ok(if self.is_ordered { labels.ordered() } else { labels })
    }
}

#[derive(FromPyObject)]
pub enum TimeColumn<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Integers(PyReadonlyArray1<'py, i64>),
    Instants(PyReadonlyArray1<'py, Datetime<Nanoseconds>>),
}

impl TimeColumn<'_> {
    pub fn convert(&self) -> Times {
        match self {
            Self::Numbers(times) => Times::Numbers(times.as_array().to_vec()),
            Self::Integers(times) => Times::Integers(times.as_array().to_vec()),
            Self::Instants(times) => {
                // NumPy writes NaT as the smallest integer.
                let instant = |&time| Some(i64::from(time)).filter(|&ticks| ticks != i64::MIN);
                Times::Instants(times.as_array().iter().map(instant).collect())
            }
        }
    }
}

/// A table's name, and the number by which the user knows each row.
#[derive(FromPyObject)]
pub struct TableSource<'py> {
    source: String,
    rows: PyReadonlyArray1<'py, i64>,
}

impl TableSource<'_> {
    pub fn convert(&self) -> Source {
        Source::new(&self.source)
            .with_row_numbers(self.rows.as_array().iter().map(|&row| row as u64).collect())
    }
}

#[derive(FromPyObject)]
enum VariableColumn<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Unreadable(String),
    Text(LabelColumn<'py>),
}

#[pyclass(frozen, name = "Covariates", module = "remflow._native")]
pub struct PyCovariates(pub Arc<Covariates>);

#[pymethods]
impl PyCovariates {
    /// `ids` has no column for events, one for actors and two for dyads.
    #[staticmethod]
    fn table(
        ids: Vec<LabelColumn>,
        times: Option<TimeColumn>,
        variables: Vec<(String, VariableColumn)>,
        source: Option<TableSource>,
    ) -> PyResult<Self> {
        let mut table = match ids.as_slice() {
            [] => Table::of_events(),
            [actors] => Table::of_actors(actors.convert()?),
            [senders, receivers] => Table::of_dyads(senders.convert()?, receivers.convert()?),
            _ => return Err(InputError::new_err("a table has at most two columns of ids")),
        };
        if let Some(times) = times {
            table = table.with_times(times.convert());
        }
        if let Some(source) = source {
            table = table.with_source(source.convert());
        }
        for (name, values) in variables {
            let values = match values {
                VariableColumn::Numbers(numbers) => Variable::Numbers(numbers.as_array().to_vec()),
                VariableColumn::Unreadable(reason) => Variable::Unreadable(reason),
                VariableColumn::Text(labels) => Variable::Text(labels.convert()?),
            };
            table = table.with(name, values);
        }
        Ok(Self(Arc::new(Covariates::Table(table))))
    }

    #[staticmethod]
    fn matrix(
        values: PyReadonlyArray2<f64>,
        labels: Option<(LabelColumn, LabelColumn)>,
    ) -> PyResult<Self> {
        let values = values.as_array().to_owned();
        Ok(Self(Arc::new(match labels {
            None => Covariates::Matrix(values),
            Some((senders, receivers)) => Covariates::LabelledMatrix {
                senders: senders.convert()?,
                receivers: receivers.convert()?,
                values,
            },
        })))
    }
}

/// The spelling by which each label is matched.
#[pyfunction]
pub fn canonical_labels(texts: Vec<String>) -> Vec<String> {
    texts.iter().map(|text| Labels::canonical(text).to_owned()).collect()
}
