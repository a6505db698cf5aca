//! From the caller's times to the history's clock.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Ends, HistoryOptions};
use crate::choice::choice;
use crate::error::{Result, refuse};

/// A column of times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Times {
    /// Numbers on any scale; NaN is missing.
    Numbers(#[serde(with = "crate::floats")] Vec<f64>),
    /// Whole numbers, which stay distinct even beyond 2^53, as epoch nanoseconds are.
    Integers(Vec<i64>),
    /// Date-times, as nanoseconds since 1970 in UTC.
    Instants(Vec<Option<i64>>),
}

impl From<Vec<f64>> for Times {
    fn from(times: Vec<f64>) -> Self {
        Self::Numbers(times)
    }
}

impl<const N: usize> From<[f64; N]> for Times {
    fn from(times: [f64; N]) -> Self {
        Self::Numbers(times.to_vec())
    }
}

impl Times {
    pub(super) fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Numbers(times) => Self::Numbers(select(times, rows)),
            Self::Integers(times) => Self::Integers(select(times, rows)),
            Self::Instants(times) => Self::Instants(select(times, rows)),
        }
    }

    /// The number of rows.
    #[expect(clippy::len_without_is_empty, reason = "a history has events")]
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(times) => times.len(),
            Self::Integers(times) => times.len(),
            Self::Instants(times) => times.len(),
        }
    }
}

/// One time, such as the start of the first waiting time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Origin {
    /// For numeric times.
    Number(f64),
    /// For date-times: nanoseconds since 1970 in UTC.
    Instant(i64),
}

/// One time, given as the origin is.
pub type Time = Origin;

choice! {
    /// The unit in which date-times are counted.
    pub enum TimeUnit for "time_units" {
        /// Seconds.
        Auto = "auto",
        /// Seconds.
        Seconds = "secs",
        /// Minutes.
        Minutes = "mins",
        /// Hours.
        Hours = "hours",
        /// Days of 24 hours.
        Days = "days",
        /// Weeks.
        Weeks = "weeks",
        /// 30.4375 days.
        Months = "months",
        /// 365.25 days.
        Years = "years",
    }
}

impl TimeUnit {
    fn seconds(self) -> f64 {
        const DAY: f64 = 86_400.0;
        match self {
            Self::Auto | Self::Seconds => 1.0,
            Self::Minutes => 60.0,
            Self::Hours => 3_600.0,
            Self::Days => DAY,
            Self::Weeks => 7.0 * DAY,
            Self::Months => 30.4375 * DAY,
            Self::Years => 365.25 * DAY,
        }
    }
}

/// One time on the three scales of a history.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Moment {
    /// For ages and other differences; a rank in ordinal time.
    pub reading: f64,
    /// The same, counted from the origin.
    pub time: f64,
    /// The reading before ordinal time made it a rank.
    pub date: f64,
}

/// Converts date-times to readings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Calendar {
    base: i64,
    pub unit_seconds: f64,
}

impl Calendar {
    pub fn reading(&self, instant: i64) -> f64 {
        (i128::from(instant) - i128::from(self.base)) as f64 / (self.unit_seconds * 1e9)
    }

    /// `None` beyond the range of date-times.
    pub fn instant(&self, reading: f64) -> Option<i64> {
        let nanoseconds = (reading * self.unit_seconds * 1e9).round();
        (nanoseconds.abs() < 9e18).then(|| self.base.checked_add(nanoseconds as i64)).flatten()
    }

    /// NaN where an instant is missing.
    pub fn readings(&self, instants: &[Option<i64>]) -> Vec<f64> {
        instants.iter().map(|time| time.map_or(f64::NAN, |time| self.reading(time))).collect()
    }
}

/// A time on the history's clock is `reading + offset`.
///
/// Ages and waiting times are differences of readings, so a distant origin costs them no digits.
#[derive(Debug, Clone)]
pub(crate) struct Clock {
    /// Per input row, while a history is prepared; NaN where missing.
    pub readings: Vec<f64>,
    pub offset: f64,
    pub calendar: Option<Calendar>,
    /// What has been taken off numbers.
    pub base: i64,
}

impl Clock {
    pub fn new(times: &Times, options: &HistoryOptions) -> Result<Self> {
        let numeric = |readings, base: i64| match options.origin {
            None => Ok(Self { readings, offset: base as f64, calendar: None, base }),
            Some(Origin::Number(origin)) if origin.is_finite() => {
                Ok(Self { readings, offset: base as f64 - origin, calendar: None, base })
            }
            Some(_) => refuse!("the times are numbers, so origin must be a finite number"),
        };
        match times {
            Times::Numbers(times) => numeric(times.clone(), 0),
            Times::Integers(times) => {
                let is_large = times.iter().any(|time| time.unsigned_abs() > 1 << 53);
                let base = times.iter().min().filter(|_| is_large).map_or(0, |&time| time);
                numeric(since(base, times), base)
            }
            Times::Instants(times) => Self::of_instants(times, options),
        }
    }

    /// The reading of each end; NaN where there is none.
    pub fn read_ends(&self, ends: &Ends) -> Result<Vec<f64>> {
        match ends {
            Ends::Lengths(lengths) => Ok(self
                .readings
                .iter()
                .zip(lengths)
                .map(|(start, length)| start + length)
                .collect()),
            Ends::Times(times) => match self.read(times) {
                Some(readings) => Ok(readings),
                None => refuse!("the starts and the ends must both be numbers, or both date-times"),
            },
        }
    }

    /// The readings of more times, if they are of the kind of the first. NaN is missing.
    pub fn read(&self, times: &Times) -> Option<Vec<f64>> {
        match (times, self.calendar) {
            (Times::Integers(times), None) => Some(since(self.base, times)),
            (Times::Numbers(times), calendar)
                if calendar.is_none() || times.iter().all(|it| it.is_nan()) =>
            {
                Some(times.iter().map(|time| time - self.base as f64).collect())
            }
            (Times::Instants(times), Some(calendar)) => Some(calendar.readings(times)),
            _ => None,
        }
    }

    fn of_instants(times: &[Option<i64>], options: &HistoryOptions) -> Result<Self> {
        let present = || times.iter().flatten().copied();
        let (first, last) = present().minmax().into_option().unwrap_or_default();
        let base = match options.origin {
            None => first,
            Some(Origin::Instant(origin)) => origin,
            Some(_) => refuse!("the times are date-times, so origin must be a date-time"),
        };
        let calendar = Calendar { base, unit_seconds: options.time_unit.seconds() };
        let offset = match options.origin {
            Some(_) => 0.0,
            None if first == last => 1.0,
            None => calendar.reading(last) / (present().count() - 1) as f64,
        };
        Ok(Self { readings: calendar.readings(times), offset, calendar: Some(calendar), base: 0 })
    }

    /// The distinct readings that remain when only every `step`-th one is kept.
    pub fn kept_readings(&self, ends: &[f64], step: usize) -> Vec<f64> {
        let mut distinct: Vec<f64> =
            self.readings.iter().chain(ends).copied().filter(|t| !t.is_nan()).collect();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        let first_kept = step.min(distinct.len()).saturating_sub(1);
        distinct.into_iter().skip(first_kept).step_by(step).collect()
    }
}

fn since(base: i64, times: &[i64]) -> Vec<f64> {
    times.iter().map(|&time| (i128::from(time) - i128::from(base)) as f64).collect()
}

pub(super) fn select<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
