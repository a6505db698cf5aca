//! From the caller's times to the history's clock.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::events::{Convention, Ends, Events, HistoryOptions};
use crate::support::{Result, option_enum, refuse};

/// A column of times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Times {
    /// Numbers on any scale; NaN is missing.
    Numbers(#[serde(with = "crate::support::floats")] Vec<f64>),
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

impl From<Time> for Times {
    fn from(time: Time) -> Self {
        match time {
            Time::Number(time) => Self::Numbers(vec![time]),
            Time::Instant(time) => Self::Instants(vec![Some(time)]),
        }
    }
}

impl Times {
    /// Whether it is a column of the number 0, which stands for "from the start".
    pub(crate) fn is_all_zero(&self) -> bool {
        match self {
            Self::Numbers(times) => times.iter().all(|&time| time == 0.0),
            Self::Integers(times) => times.iter().all(|&time| time == 0),
            Self::Instants(_) => false,
        }
    }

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

option_enum! {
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

option_enum! {
    /// What numbers stand for that are date-times.
    pub enum Epoch for "time_format" {
        /// Seconds since 1970, in UTC.
        Seconds = "epoch_s",
        /// Milliseconds since then.
        Milliseconds = "epoch_ms",
        /// Microseconds since then.
        Microseconds = "epoch_us",
        /// Nanoseconds since then.
        Nanoseconds = "epoch_ns",
        /// Days since 30 December 1899, as spreadsheets count them.
        Excel = "excel",
    }
}

impl Epoch {
    /// The nanoseconds of its unit, its number for 1970, and the nanoseconds that a float holds.
    fn scale(self) -> (i64, i64, f64) {
        match self {
            Self::Seconds => (1_000_000_000, 0, 1e3),
            Self::Milliseconds => (1_000_000, 0, 1e3),
            Self::Microseconds => (1_000, 0, 1.0),
            Self::Nanoseconds => (1, 0, 1.0),
            Self::Excel => (86_400_000_000_000, 25_569, 1e6),
        }
    }

    /// `times` as nanoseconds since 1970, or the first row that is beyond their range.
    pub fn instants(self, times: &Times) -> std::result::Result<Vec<Option<i64>>, usize> {
        let (unit, zero, precision) = self.scale();
        let of_whole = |time: i64| time.checked_sub(zero)?.checked_mul(unit);
        let of_number = |time: f64| {
            let rest = ((time - time.floor()) * unit as f64 / precision).round() * precision;
            of_whole(time.floor() as i64).filter(|_| time.abs() < 9e18)?.checked_add(rest as i64)
        };
        let read = |row: usize| match times {
            Times::Numbers(times) if times[row].is_nan() => Ok(None),
            Times::Numbers(times) => of_number(times[row]).map(Some).ok_or(row),
            Times::Integers(times) => of_whole(times[row]).map(Some).ok_or(row),
            Times::Instants(times) => Ok(times[row]),
        };
        (0..times.len()).map(read).collect()
    }

    pub(super) fn number(self, instant: i64) -> f64 {
        let (unit, zero, _) = self.scale();
        (instant.div_euclid(unit) + zero) as f64 + instant.rem_euclid(unit) as f64 / unit as f64
    }

    fn read(self, times: &Times, what: &str) -> Result<Vec<Option<i64>>> {
        self.instants(times).or_else(|_| {
            refuse!(
                "under time_format='{self}', a time of {what} is outside the years 1678 to 2261"
            )
        })
    }
}

/// How far floats can have moved a reading. One that close to a bound counts as on it, so that
/// 0.4 is within a window of 0.3 after 0.1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Rounding {
    share: f64,
    size: f64,
}

impl Rounding {
    /// For these rising readings.
    pub fn of(readings: &[f64]) -> Self {
        let size = readings[0].abs().max(readings[readings.len() - 1].abs());
        // Whole numbers are exact, and among large ones the allowance would span several.
        let is_exact = size > 1e12 && readings.iter().all(|time| time.fract() == 0.0);
        Self { share: if is_exact { 0.0 } else { 4.0 * f64::EPSILON }, size }
    }

    fn allowance(self, bound: f64) -> f64 {
        if bound.is_finite() { self.share * self.size.max(bound.abs()) } else { 0.0 }
    }

    /// The first reading that counts as at `bound`.
    pub fn from(self, bound: f64) -> f64 {
        (bound - self.allowance(bound)).next_down()
    }

    /// The longest window that leaves out an age of `length`.
    pub fn short_of(self, length: f64) -> f64 {
        length - if self.share > 0.0 { 4.0 * self.allowance(length) } else { 0.5 }
    }

    /// The first reading that counts as after `bound`.
    pub fn after(self, bound: f64) -> f64 {
        (bound + self.allowance(bound)).next_up()
    }
}

impl TimeUnit {
    pub(super) fn plural(self) -> &'static str {
        match self {
            Self::Auto | Self::Seconds => "seconds",
            Self::Minutes => "minutes",
            Self::Hours => "hours",
            Self::Days => "days",
            Self::Weeks => "weeks",
            Self::Months => "months",
            Self::Years => "years",
        }
    }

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
    /// For ages and other differences. [`Convention::Remstats`] makes it a rank in ordinal time.
    pub reading: f64,
    /// The same, counted from the origin.
    pub time: f64,
    /// The reading, and never a rank.
    pub date: f64,
}

/// The times at which the statistics of a step are read.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct When {
    /// Windows, tables and presence stand as at this moment.
    pub state: Moment,
    /// Ages are counted up to this reading.
    pub now: f64,
    /// The reading at which covariates of the clock are taken.
    pub due: f64,
}

impl When {
    pub fn at(moment: Moment) -> Self {
        Self { state: moment, now: moment.reading, due: moment.reading }
    }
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
    pub epoch: Option<Epoch>,
}

impl Clock {
    pub fn new(times: &Times, options: &HistoryOptions) -> Result<Self> {
        if let Some(epoch) = options.epoch {
            return Self::of_instants(&epoch.read(times, "the events")?, options);
        }
        let numeric = |readings, base: i64| {
            if options.time_unit != TimeUnit::Auto && options.convention == Convention::Continuous {
                refuse!(
                    "time_units applies to date-times, and the times are numbers. Leave it out, or say \
                     what they count with time_format='epoch_s', 'epoch_ms', 'epoch_us', 'epoch_ns' or 'excel'"
                );
            }
            let origin = match options.origin {
                None => 0.0,
                Some(Origin::Number(origin)) if origin.is_finite() => origin,
                Some(_) => refuse!("the times are numbers, so origin must be a finite number"),
            };
            Ok(Self { readings, offset: base as f64 - origin, calendar: None, base, epoch: None })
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
        if let Some((epoch, calendar)) = self.epoch.zip(self.calendar) {
            return Some(calendar.readings(&epoch.instants(times).ok()?));
        }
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

    /// The same for a column of the table `name`, with an error that says what kind it needs.
    pub fn read_table(&self, times: &Times, name: &str) -> Result<Vec<f64>> {
        self.epoch.map(|epoch| epoch.read(times, name)).transpose()?;
        match (self.read(times), self.calendar) {
            (Some(readings), _) => Ok(readings),
            (None, Some(_)) => refuse!(
                "the events have date-times, but {name} has numbers; give it dates such as '2021-03-14'"
            ),
            (None, None) => {
                refuse!("{name} has date-times, but the times of the events are numbers")
            }
        }
    }

    /// The same for the value of the argument `name`.
    pub fn read_one(&self, time: Time, name: &str) -> Result<f64> {
        match self.read_table(&time.into(), name)?[0] {
            reading if reading.is_finite() => Ok(reading),
            _ => refuse!("{name} must be finite"),
        }
    }

    fn of_instants(times: &[Option<i64>], options: &HistoryOptions) -> Result<Self> {
        let present = || times.iter().flatten().copied();
        let (first, last) = present().minmax().into_option().unwrap_or_default();
        let origin = match (options.origin, options.epoch) {
            (None, _) => None,
            (Some(Origin::Instant(origin)), _) => Some(origin),
            (Some(number), Some(epoch)) => epoch.read(&number.into(), "origin")?[0],
            (Some(_), None) => refuse!("the times are date-times, so origin must be a date-time"),
        };
        let calendar =
            Calendar { base: origin.unwrap_or(first), unit_seconds: options.time_unit.seconds() };
        let offset = match origin {
            None if options.convention == Convention::Remstats && first == last => 1.0,
            None if options.convention == Convention::Remstats => {
                calendar.reading(last) / (present().count() - 1) as f64
            }
            _ => 0.0,
        };
        let (readings, epoch) = (calendar.readings(times), options.epoch);
        Ok(Self { readings, offset, calendar: Some(calendar), base: 0, epoch })
    }

    /// Gives times that differ only by rounding, as 0.3 and 0.1 + 0.2 do, the smallest of them.
    pub fn merge_rounding_errors(&mut self, table: &Events, ends: &mut [f64]) {
        let has_floats = matches!(table.times, Times::Numbers(_)) && self.epoch.is_none();
        if !has_floats && !matches!(table.ends, Some(Ends::Lengths(_))) {
            return;
        }
        let mut kept = self.kept_readings(ends, 1);
        let count = kept.len();
        kept.dedup_by(|later, first| differ_by_rounding(*first, *later));
        if kept.len() < count {
            for time in self.readings.iter_mut().chain(ends).filter(|time| !time.is_nan()) {
                *time = kept[kept.partition_point(|first| first <= time) - 1];
            }
        }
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

/// Sums of a few floats are off by less than this. The cap keeps microseconds of epoch times apart.
pub(super) fn differ_by_rounding(earlier: f64, later: f64) -> bool {
    later - earlier <= (64.0 * f64::EPSILON * later.abs()).min(5e-7)
}

fn since(base: i64, times: &[i64]) -> Vec<f64> {
    times.iter().map(|&time| (i128::from(time) - i128::from(base)) as f64).collect()
}

pub(super) fn select<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
