//! How long events count.

use crate::error::{Result, listed, quoted, refuse, unknown};
use crate::formula::Value;
use crate::history::History;

/// How long past events count. Lengths are in units of the history's clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Memory {
    /// For ever.
    #[default]
    Full,
    /// Up to and including this age.
    Window(f64),
    /// Above the first age, up to and including the second.
    Interval(f64, f64),
    /// With a weight that halves at this interval, counted up to the previous time point.
    Decay(f64),
    /// The same with a half-life that [`fit`](crate::fit) estimates.
    Estimated,
}

impl Memory {
    const NAMES: [&str; 4] = ["full", "window", "decay", "interval"];

    /// Reads the pair `memory=`, `memory_value=`. For a history of date-times a length may be a
    /// [`Value::Duration`] or text such as `"36h"`.
    pub fn from_options(memory: &str, value: &Value, history: Option<&History>) -> Result<Self> {
        Self::read(memory, value, history.and_then(History::unit_seconds))
    }

    /// `unit` is the clock's unit in seconds, if it has one.
    pub(crate) fn read(memory: &str, value: &Value, unit: Option<f64>) -> Result<Self> {
        if !Self::NAMES.contains(&memory) {
            return Err(unknown("memory", memory, &Self::NAMES));
        }
        let lengths: Vec<f64> = match value {
            Value::Text(text) if text == "estimate" && memory == "decay" => {
                return Ok(Self::Estimated);
            }
            Value::Null => Vec::new(),
            Value::List(values) => {
                values.iter().map(|value| length(value, unit)).collect::<Result<_>>()?
            }
            value => vec![length(value, unit)?],
        };
        match (memory, lengths.as_slice()) {
            ("full", [] | [f64::INFINITY]) => Self::Full,
            ("full", _) => refuse!(
                "memory_value does not apply to full memory; set memory= to one of {}",
                listed(&Self::NAMES[1..])
            ),
            ("window", &[length]) => Self::Window(length),
            ("decay", &[half_life]) => Self::Decay(half_life),
            ("interval", &[from, to]) => Self::Interval(from, to),
            ("interval", _) => {
                refuse!("memory='interval' needs two ages in memory_value, such as (7, 30)")
            }
            _ => refuse!("memory='{memory}' needs one number in memory_value"),
        }
        .checked()
    }

    pub(crate) fn checked(self) -> Result<Self> {
        match self {
            Self::Window(length) | Self::Decay(length) if !(length > 0.0 && length.is_finite()) => {
                refuse!("memory_value is {length}; it must be positive and finite")
            }
            Self::Interval(from, to) if !(0.0 <= from && from < to && to.is_finite()) => {
                refuse!(
                    "memory_value is ({from}, {to}); it must be (a, b) with 0 <= a < b, both finite"
                )
            }
            _ => Ok(self),
        }
    }

    /// What an effect's own memory adds to its name.
    pub(crate) fn suffix(self) -> String {
        match self {
            Self::Full => ".full".to_owned(),
            Self::Window(length) => format!(".window_{length}"),
            Self::Interval(from, to) => format!(".interval_{from}_{to}"),
            Self::Decay(half_life) => format!(".decay_{half_life}"),
            Self::Estimated => ".decay".to_owned(),
        }
    }
}

fn length(value: &Value, unit: Option<f64>) -> Result<f64> {
    let duration = match value {
        Value::Number(length) => return Ok(*length),
        Value::Duration(duration) => *duration,
        Value::Text(text) if text == "estimate" => {
            refuse!("memory_value='estimate' applies to memory='decay' only")
        }
        Value::Text(text) => match humantime::parse_duration(text) {
            Ok(duration) => duration,
            Err(_) => refuse!(
                "memory_value {} is neither a number nor a length of time such as '36h' or '7 days'",
                quoted(text)
            ),
        },
        _ => refuse!("memory_value must be a number or a length of time"),
    };
    match unit {
        Some(unit) => Ok(duration.as_secs_f64() / unit),
        None => refuse!(
            "memory_value can be a length of time only in an exact-time history of date-times; give a number"
        ),
    }
}
