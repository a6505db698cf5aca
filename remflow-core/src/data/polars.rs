//! Events from a polars data frame, under the feature `polars`.

use polars::prelude::{Column, DataFrame, DataType, PolarsError, TimeUnit};

use super::history::{Events, Labels, Times};
use crate::support::{Error, Result, quoted, refuse};

fn unreadable(error: PolarsError) -> Error {
    Error::Input(format!("cannot read the data frame: {error}"))
}

impl Events {
    /// Reads the columns `time`, `sender` and `receiver`, and `type` and `weight` if present.
    ///
    /// Times are numbers, dates or date-times. Rename columns with other names first.
    pub fn from_polars(frame: &DataFrame) -> Result<Self> {
        let column = |name: &str| frame.column(name).map_err(unreadable);
        let mut events = Self::from_labels(
            times(column("time")?)?,
            labels(column("sender")?)?,
            labels(column("receiver")?)?,
        );
        events.types = column("type").ok().map(labels).transpose()?;
        events.weights = column("weight").ok().map(numbers).transpose()?;
        Ok(events)
    }
}

fn numbers(column: &Column) -> Result<Vec<f64>> {
    if !column.dtype().is_primitive_numeric() {
        refuse!("column {} holds {}, not numbers", quoted(column.name()), column.dtype());
    }
    let floats = column.cast(&DataType::Float64).map_err(unreadable)?;
    Ok(floats.f64().map_err(unreadable)?.iter().map(|value| value.unwrap_or(f64::NAN)).collect())
}

fn integers(column: &Column) -> Result<Vec<Option<i64>>> {
    let integers = column.strict_cast(&DataType::Int64).map_err(unreadable)?;
    Ok(integers.i64().map_err(unreadable)?.iter().collect())
}

fn times(column: &Column) -> Result<Times> {
    let nanoseconds: i64 = match column.dtype() {
        DataType::Date => 86_400_000_000_000,
        DataType::Datetime(TimeUnit::Milliseconds, _) => 1_000_000,
        DataType::Datetime(TimeUnit::Microseconds, _) => 1_000,
        DataType::Datetime(TimeUnit::Nanoseconds, _) => 1,
        kind if kind.is_integer() && !column.has_nulls() => {
            return Ok(Times::Integers(integers(column)?.into_iter().flatten().collect()));
        }
        _ => return numbers(column).map(Times::Numbers),
    };
    let instant = |(row, ticks): (usize, Option<i64>)| match ticks
        .map(|ticks| ticks.checked_mul(nanoseconds))
    {
        Some(None) => refuse!("row {}: the time is outside the years 1678 to 2261", row + 1),
        instant => Ok(instant.flatten()),
    };
    integers(column)?
        .into_iter()
        .enumerate()
        .map(instant)
        .collect::<Result<_>>()
        .map(Times::Instants)
}

fn labels(column: &Column) -> Result<Labels> {
    if column.dtype().is_float() {
        let ids = numbers(column)?;
        if ids.iter().any(|id| id.abs() >= (1u64 << 53) as f64) {
            refuse!(
                "column {} holds float ids that have lost digits; read it as text",
                quoted(column.name())
            );
        }
        return Ok(Labels::from_options(ids.into_iter().map(|id| (!id.is_nan()).then_some(id))));
    }
    let text = column.strict_cast(&DataType::String).map_err(unreadable)?;
    Ok(Labels::from_options(text.str().map_err(unreadable)?.iter()))
}
