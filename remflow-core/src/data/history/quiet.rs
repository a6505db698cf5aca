//! Finds nights and other long periods without events, which `pauses=` could remove.

use itertools::Itertools;

use super::History;

/// Under a constant rate, a history has a long gap, or a night, with this probability.
pub(super) const FALSE_ALARM: f64 = 0.01;

const DAY: f64 = 86_400.0;
const HOUR: f64 = 3_600.0;

/// Nights begin and end on a quarter of an hour.
const QUARTER: f64 = 900.0;

/// The rising distinct times of all sequences, since they share one table of pauses. Date-times
/// are seconds since 1970, and other times are the caller's numbers.
pub(super) struct EventTimes<'a> {
    history: &'a History,
    pub times: Vec<f64>,
}

impl<'a> EventTimes<'a> {
    pub fn of(history: &'a History) -> Self {
        let runs = history.runs().iter();
        let times = runs.flat_map(|own| own.readings().iter().map(|&it| Self::time(own, it)));
        Self { history, times: times.sorted_by(f64::total_cmp).dedup().collect() }
    }

    pub fn time(history: &History, reading: f64) -> f64 {
        match history.shown_instant(reading) {
            // To the microsecond, which hides the rounding of a reading.
            Some(instant) => (instant as f64 / 1e3).round() / 1e6,
            None => history.shown_time(reading),
        }
    }

    /// The seconds after midnight at which a daily period without events begins, and its length.
    pub fn night(&self) -> Option<(f64, f64)> {
        let (history, times) = (&self.history.runs()[0], &self.times);
        let step = history.resolution() * history.unit_seconds()?;
        let phases = times.iter().map(|it| it.rem_euclid(DAY)).sorted_by(f64::total_cmp);
        let gaps = phases.circular_tuple_windows().map(|(a, b)| (a, (b - a).rem_euclid(DAY)));
        let (from, length) = gaps.max_by(|a, b| a.1.total_cmp(&b.1))?;
        // Events come in bursts, so only those of different hours count as independent.
        let hours = times.iter().map(|it| (it / HOUR).floor()).dedup().count() as f64;
        let chance = hours * (1.0 - length / DAY).powf(hours - 1.0);
        let is_long = length > 2.0 * HOUR && times[times.len() - 1] - times[0] > 2.0 * DAY;
        let start = (from / QUARTER).floor() * QUARTER + QUARTER;
        let end = ((from + length - step.max(1.0)) / QUARTER).floor() * QUARTER;
        (is_long && step <= HOUR && chance < FALSE_ALARM).then_some((start % DAY, end - start))
    }

    /// The nights and the long gaps that are no pauses yet. A gap keeps a usual wait at each end.
    pub fn pauses(&self, night: Option<(f64, f64)>) -> Vec<[f64; 2]> {
        let (history, times) = (&self.history.runs()[0], &self.times);
        let (unit, count) = (history.unit_seconds().unwrap_or(1.0), times.len() as f64 - 1.0);
        let (first, last) = (times[0], times[times.len() - 1]);
        let long = (last - first) / count * (count / FALSE_ALARM).ln();
        let long = if night.is_some() { long.max(DAY) } else { long };
        let gaps = times.windows(2).map(|pair| pair[1] - pair[0]).sorted_by(f64::total_cmp);
        let margin = gaps.as_slice().get(gaps.len() / 2).copied().unwrap_or(0.0);
        let gaps = times.windows(2).filter(|pair| pair[1] - pair[0] > long.max(3.0 * margin));
        let nights = night.into_iter().flat_map(|(start, length)| {
            let days = ((first - start) / DAY).ceil() as i64..((last - start) / DAY).ceil() as i64;
            days.map(move |day| [0.0, length].map(|it| day as f64 * DAY + start + it))
        });
        let start = history.readings()[0];
        let is_paused = |[from, to]: [f64; 2]| {
            let since_start = from.midpoint(to) - Self::time(history, start);
            history.period().is_paused(start + since_start / unit)
        };
        let join = |a: [f64; 2], b: [f64; 2]| {
            if b[0] <= a[1] { Ok([a[0], a[1].max(b[1])]) } else { Err((a, b)) }
        };
        let all = gaps
            .map(|pair| [pair[0] + margin, pair[1] - margin])
            .merge_by(nights, |a, b| a[0] <= b[0]);
        all.filter(|&it| !is_paused(it)).coalesce(join).collect()
    }
}
