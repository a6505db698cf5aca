//! How long events count.

use super::Value;
use crate::data::History;
use crate::support::{Result, floats, limits, listed, quoted, refuse, unknown};

/// How long past events count. Lengths are in units of the history's clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Memory {
    /// For ever.
    #[default]
    Full,
    /// Up to and including this age.
    Window(f64),
    /// Above the first age, up to and including the second, which may be infinite.
    Interval(f64, #[serde(with = "floats")] f64),
    /// With a weight that halves at this interval. Under remverse's convention, ages are counted
    /// only up to the previous time point.
    Decay(f64),
    /// The same with a half-life that [`fit`](crate::fit) estimates.
    Estimated,
    /// A window whose length is a number of time points.
    EventWindow(f64),
    /// The same for an interval.
    EventInterval(f64, #[serde(with = "floats")] f64),
    /// The same for a half-life.
    EventDecay(f64),
}

impl Memory {
    const NAMES: [&str; 4] = ["full", "window", "decay", "interval"];

    /// Reads the pair `memory=`, `memory_value=`. For a history of date-times a length may be a
    /// [`Value::Duration`] or text such as `"36h"`. Text such as `"50 events"` counts time points.
    pub fn from_options(memory: &str, value: &Value, history: Option<&History>) -> Result<Self> {
        match Self::all_from_options(memory, value, history)?.as_slice() {
            &[only] => Ok(only),
            _ => refuse!("memory_value has more than two ages, and so gives several memories"),
        }
    }

    /// The same, with a memory for each interval if there are more than two ages.
    pub fn all_from_options(
        memory: &str,
        value: &Value,
        history: Option<&History>,
    ) -> Result<Vec<Self>> {
        Self::read_all(memory, value, history.and_then(History::unit_seconds))
    }

    /// `unit` is the clock's unit in seconds, if it has one.
    pub(crate) fn read_all(memory: &str, value: &Value, unit: Option<f64>) -> Result<Vec<Self>> {
        match value {
            Value::List(ages) if memory == "interval" && ages.len() > 2 => {
                limits::check("the number of statistics", ages.len(), limits::STATISTICS)?;
                let read = |pair: &[Value]| Self::read(memory, &Value::List(pair.to_vec()), unit);
                ages.windows(2).map(read).collect()
            }
            _ => Ok(vec![Self::read(memory, value, unit)?]),
        }
    }

    /// The `memory_value` that gives this interval.
    pub(crate) fn ages(self) -> Value {
        let (memory, counts_events) = self.in_own_unit();
        let age = |age: f64| match counts_events {
            true => Value::Text(format!("{age} events")),
            false => Value::Number(age),
        };
        Value::List(memory.bounds().map(age).to_vec())
    }

    fn read(memory: &str, value: &Value, unit: Option<f64>) -> Result<Self> {
        if !Self::NAMES.contains(&memory) {
            return Err(unknown("memory", memory, &Self::NAMES));
        }
        let values = match value {
            Value::Text(text) if text == "estimate" && memory == "decay" => {
                return Ok(Self::Estimated);
            }
            Value::Null => &[],
            Value::List(values) => values.as_slice(),
            value => std::slice::from_ref(value),
        };
        let by_events = values.iter().any(|value| events(value).is_some());
        let read = |value: &Value| match (events(value), value) {
            (Some(count), _) => Ok(count),
            (None, &Value::Number(age @ (0.0 | f64::INFINITY))) => Ok(age),
            (None, _) if by_events => {
                refuse!("memory_value must count events in both ages, or in neither")
            }
            (None, _) => value.length("memory_value", unit),
        };
        let lengths: Vec<f64> = values.iter().map(read).collect::<Result<_>>()?;
        match (memory, lengths.as_slice()) {
            ("full", [] | [f64::INFINITY]) => Self::Full,
            ("full", _) => refuse!(
                "memory_value does not apply to full memory; set memory= to one of {}",
                listed(&Self::NAMES[1..])
            ),
            ("window", &[length]) if by_events => Self::EventWindow(length),
            ("decay", &[half_life]) if by_events => Self::EventDecay(half_life),
            ("interval", &[from, to]) if by_events => Self::EventInterval(from, to),
            ("window", &[length]) => Self::Window(length),
            ("decay", &[half_life]) => Self::Decay(half_life),
            ("interval", &[from, to]) => Self::Interval(from, to),
            ("interval", _) => {
                refuse!("memory='interval' needs two or more ages in memory_value, such as (7, 30)")
            }
            _ => refuse!("memory='{memory}' needs one number in memory_value"),
        }
        .checked()
    }

    /// The same with plain lengths, and whether those count time points.
    pub(crate) fn in_own_unit(self) -> (Self, bool) {
        match self {
            Self::EventWindow(length) => (Self::Window(length), true),
            Self::EventInterval(from, to) => (Self::Interval(from, to), true),
            Self::EventDecay(half_life) => (Self::Decay(half_life), true),
            plain => (plain, false),
        }
    }

    /// The ages after which an event enters memory, and after which it leaves.
    pub(crate) fn bounds(self) -> [f64; 2] {
        match self {
            Self::Window(length) => [0.0, length],
            Self::Interval(from, to) => [from, to],
            _ => [0.0, f64::INFINITY],
        }
    }

    pub(crate) fn checked(self) -> Result<Self> {
        match self.in_own_unit().0 {
            Self::Window(length) | Self::Decay(length) if !(length > 0.0 && length.is_finite()) => {
                refuse!("memory_value is {length}; it must be positive and finite")
            }
            Self::Interval(from, to) if !(0.0 <= from && from < to) => {
                refuse!("memory_value is ({from}, {to}); it must be (a, b) with 0 <= a < b")
            }
            _ => Ok(self),
        }
    }

    /// What an effect's own memory adds to its name.
    pub(crate) fn suffix(self) -> String {
        match self {
            Self::Full => ".full".to_owned(),
            Self::Window(length) => format!(".window_{length}"),
            Self::Interval(from, f64::INFINITY) => format!(".interval_{from}_Inf"),
            Self::Interval(from, to) => format!(".interval_{from}_{to}"),
            Self::Decay(half_life) => format!(".decay_{half_life}"),
            Self::Estimated => ".decay".to_owned(),
            of_events => of_events.in_own_unit().0.suffix() + "_events",
        }
    }
}

/// The number in text such as "50 events".
fn events(value: &Value) -> Option<f64> {
    let Value::Text(text) = value else { return None };
    let text = text.trim();
    text.strip_suffix("events").or(text.strip_suffix("event"))?.trim().parse().ok()
}

impl Value {
    /// The value of the argument `name` as a length on a clock whose `unit` is so many seconds.
    pub(crate) fn length(&self, name: &str, unit: Option<f64>) -> Result<f64> {
        let duration = match self {
            Self::Number(length) => return Ok(*length),
            Self::Duration(duration) => *duration,
            Self::Text(text) if text == "estimate" => {
                refuse!("{name}='estimate' applies to memory='decay' only")
            }
            Self::Text(text) => match humantime::parse_duration(text) {
                Ok(duration) => duration,
                Err(_) => refuse!(
                    "{name} {} is neither a number nor a length of time such as '36h', '7 days' or '50 events'",
                    quoted(text)
                ),
            },
            _ => refuse!("{name} must be a number or a length of time"),
        };
        match unit {
            Some(unit) => Ok(duration.as_secs_f64() / unit),
            None => refuse!(
                "{name} can be a length of time only in a history of date-times, and under \
                 convention='remstats' only in exact time; give a number"
            ),
        }
    }
}
