//! The core's readers of headers, text files and cells.

use numpy::datetime::{Datetime, units::Nanoseconds};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use remflow_core::data::Times;
use remflow_core::data::input::{self, Roles, Texts};

use crate::calls::{OrRaise, extracted, interruptible_borrowing};
use crate::history::Integers;

pyo3::import_exception!(remflow._io.messages, Unreadable);

#[pyclass(frozen, name = "Roles", module = "remflow._native")]
pub struct PyRoles(Roles);

#[pymethods]
impl PyRoles {
    #[new]
    fn new(kind: &str, chosen: &Bound<PyAny>) -> PyResult<Self> {
        Roles::new(kind, extracted(chosen)?).map(Self).or_raise()
    }

    fn needed(&self) -> Vec<&'static str> {
        self.0.needed().collect()
    }

    fn is_header(&self, cells: Vec<String>) -> bool {
        self.0.is_header(cells.iter().map(String::as_str))
    }

    /// `None` unless the columns are chosen by position.
    fn numbered(&self, width: usize) -> Option<Vec<String>> {
        self.0.last_position().map(|_| self.0.numbered(width))
    }

    fn assign(&self, header: Vec<String>, source: &str) -> PyResult<Vec<(String, usize)>> {
        self.0.assign(&header, source).map(Vec::from_iter).or_raise()
    }

    /// The header, the line of each row, and the columns.
    fn read<'py>(
        &self,
        py: Python<'py>,
        text: &str,
        source: &str,
        sep: Option<char>,
        quote: Option<char>,
    ) -> PyResult<(Vec<String>, Integers<'py>, Vec<PyTexts>)> {
        let table = interruptible_borrowing(py, Some(1), |control| {
            input::read_text(text, source, &self.0, sep, quote, control)
        })?;
        Ok((
            table.header,
            table.lines.into_pyarray(py),
            table.columns.into_iter().map(PyTexts).collect(),
        ))
    }
}

#[pyclass(frozen, name = "Texts", module = "remflow._native")]
pub struct PyTexts(Texts);

#[pymethods]
impl PyTexts {
    #[new]
    fn new(cells: Vec<String>) -> Self {
        Self(cells.into_iter().collect())
    }

    /// The first filled cells.
    fn head(&self, count: usize) -> Vec<&str> {
        self.0.iter().filter(|cell| !cell.is_empty()).take(count).collect()
    }

    fn distinct<'py>(&self, py: Python<'py>) -> (Integers<'py>, Vec<&str>) {
        let (codes, cells) = py.detach(|| self.0.distinct());
        (codes.into_pyarray(py), cells)
    }

    fn numbers<'py>(&self, py: Python<'py>, decimal: Option<char>) -> PyResult<Bound<'py, PyAny>> {
        array(py, py.detach(|| input::read_numbers(&self.0, decimal)))
    }

    fn times<'py>(
        &self,
        py: Python<'py>,
        decimal: Option<char>,
        dayfirst: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        array(py, py.detach(|| input::read_times(&self.0, decimal, dayfirst)))
    }
}

fn array(py: Python<'_>, read: Result<Times, input::Unreadable>) -> PyResult<Bound<'_, PyAny>> {
    // NumPy writes NaT as the smallest integer.
    let instant = |ticks: Option<i64>| Datetime::<Nanoseconds>::from(ticks.unwrap_or(i64::MIN));
    Ok(match read.map_err(|it| Unreadable::new_err((it.index, it.complaint, it.is_ambiguous)))? {
        Times::Integers(all) => all.into_pyarray(py).into_any(),
        Times::Numbers(all) => all.into_pyarray(py).into_any(),
        Times::Instants(all) => PyArray1::from_iter(py, all.into_iter().map(instant)).into_any(),
        _ => unreachable!("the readers give no other kind of times"),
    })
}

#[pyfunction]
pub fn read_ids(texts: Vec<String>) -> Vec<Option<String>> {
    texts.iter().map(|text| input::read_id(text)).collect()
}

#[pyfunction]
pub fn first_list(ids: Vec<String>, declared: Vec<String>) -> Option<usize> {
    input::first_list(&ids, &declared)
}

#[pyfunction]
pub fn is_clock_time(text: &str) -> bool {
    input::is_clock_time(text)
}

#[pyfunction]
pub fn simplified(name: &str) -> String {
    input::simplified(name)
}

#[pyfunction]
pub fn position_of(name: &str, header: Vec<String>, source: &str) -> PyResult<usize> {
    input::position_of(name, &header, source).or_raise()
}
