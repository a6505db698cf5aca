//! The times of a history's time points, and other times on the same clock.

use std::time::{Duration, UNIX_EPOCH};

use statrs::statistics::{Data, OrderStatistics};

use super::History;
use super::clock::{Clock, Moment, Rounding, Times};
use crate::support::{Result, refuse};

impl History {
    /// The time of a time point, counted from the origin; its rank in an ordinal history.
    ///
    /// # Panics
    /// If `point` is not below [`time_points`](Self::time_points).
    pub fn time(&self, point: usize) -> f64 {
        match self.is_ordinal() {
            true => self.0.content.ranks[point],
            false => self.readings()[point] + self.offset(),
        }
    }

    /// Times up to a common offset, for ages and other differences.
    pub(crate) fn readings(&self) -> &[f64] {
        &self.0.content.readings
    }

    /// Whether readings are ranks, as remverse has them in ordinal time.
    pub(crate) fn reads_ranks(&self) -> bool {
        self.is_ordinal() && !self.is_continuous()
    }

    /// The time since the time point before, or since the origin. It includes any pause.
    ///
    /// # Panics
    /// If `point` is not below [`time_points`](Self::time_points).
    pub fn waiting_time(&self, point: usize) -> f64 {
        if let Some(own) = self.sequence_at(point) {
            return own.waiting_time(point - own.member().first_point);
        }
        match point {
            0 if self.time(0) > 0.0 => self.time(0),
            0 if self.is_continuous() => 0.0,
            0 => 1.0,
            _ if self.is_ordinal() => self.time(point) - self.time(point - 1),
            _ => self.readings()[point] - self.readings()[point - 1],
        }
    }

    /// For a likelihood in exact time that scores the first time point.
    pub(crate) fn refuse_late_origin(&self) -> Result<()> {
        if self.is_continuous() && self.rounding().after(self.readings()[0]) <= -self.offset() {
            refuse!(
                "{}: the first event is before the origin{}, so it has no waiting time; set origin= to when \
                 observation began, or leave first at 2",
                self.table().source.row(self.input_rows()[0]),
                if self.has_origin() { "" } else { " of 0" }
            );
        }
        Ok(())
    }

    /// The median time between two time points; 1 if there are none.
    pub(crate) fn median_gap(&self) -> f64 {
        let gaps = self.runs().iter().flat_map(|own| own.readings().windows(2));
        let gaps = Vec::from_iter(gaps.map(|pair| pair[1] - pair[0]));
        if gaps.is_empty() { 1.0 } else { Data::new(gaps).median() }
    }

    /// From the first time point to the last, in the longest sequence.
    pub(crate) fn span(&self) -> f64 {
        let span = |own: &Self| own.readings()[own.time_points() - 1] - own.readings()[0];
        self.runs().iter().map(span).fold(0.0, f64::max)
    }

    /// The reading at which the waiting time before a time point begins.
    pub(crate) fn start_of_wait(&self, point: usize) -> f64 {
        point.checked_sub(1).map_or_else(
            || self.readings()[0] - self.waiting_time(0),
            |before| self.readings()[before],
        )
    }

    pub(crate) fn moment(&self, point: usize) -> Moment {
        Moment { date: self.0.unranked[point], ..self.moment_at(self.readings()[point]) }
    }

    pub(crate) fn moment_at(&self, reading: f64) -> Moment {
        Moment { reading, time: reading + self.offset(), date: reading }
    }

    /// The dates of later times. Beside date-times, numbers are times on the history's clock.
    pub(crate) fn dates_of(&self, times: &Times) -> Option<Vec<f64>> {
        let on_clock = |time: f64| time - self.offset();
        match (self.clock().read(times), times) {
            (None, _) if self.reads_ranks() || self.clock().epoch.is_some() => None,
            (None, Times::Numbers(times)) => Some(times.iter().copied().map(on_clock).collect()),
            (None, Times::Integers(times)) => {
                Some(times.iter().map(|&time| on_clock(time as f64)).collect())
            }
            (read, _) => read,
        }
    }

    /// The time of a simulated *reading*: on the scale of the caller's numbers, or on the history's
    /// clock if it has date-times. Under [`Convention::Remstats`](super::events::Convention::Remstats) it
    /// is a rank in ordinal time.
    pub fn shown_time(&self, reading: f64) -> f64 {
        match (self.clock().calendar, self.clock().epoch) {
            (None, _) if !self.reads_ranks() => reading + self.clock().base as f64,
            (_, Some(epoch)) if !self.reads_ranks() => {
                self.shown_instant(reading).map_or(f64::NAN, |instant| epoch.number(instant))
            }
            _ => reading + self.offset(),
        }
    }

    /// The same as a date-time, in nanoseconds since 1970, if the history counts those.
    pub fn shown_instant(&self, reading: f64) -> Option<i64> {
        self.clock().calendar.filter(|_| !self.reads_ranks())?.instant(reading)
    }

    /// The reading of a time point, for [`shown_time`](Self::shown_time).
    ///
    /// # Panics
    /// If `point` is not below [`time_points`](Self::time_points).
    pub fn reading(&self, point: usize) -> f64 {
        self.readings()[point]
    }

    /// The reading of a time that is counted from the origin.
    pub fn reading_at(&self, time: f64) -> f64 {
        time - self.offset()
    }

    /// The time of a time point as a row of a table would give it, for messages.
    pub(crate) fn shown_moment(&self, point: usize) -> String {
        let reading = self.readings()[point];
        let since_1970 = self.shown_instant(reading).and_then(|it| u64::try_from(it).ok());
        match since_1970.map(|it| UNIX_EPOCH + Duration::from_nanos(it)) {
            _ if !self.is_continuous() => self.time(point).to_string(),
            Some(instant) => humantime::format_rfc3339_seconds(instant).to_string(),
            None => self.shown_time(reading).to_string(),
        }
    }

    /// What a reading lacks of its time.
    pub(crate) fn offset(&self) -> f64 {
        self.0.content.offset
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub(crate) fn rounding(&self) -> Rounding {
        self.0.content.rounding
    }

    /// The length of the clock's unit, if the clock counts real time.
    pub(crate) fn unit_seconds(&self) -> Option<f64> {
        self.clock().calendar.filter(|_| !self.reads_ranks()).map(|calendar| calendar.unit_seconds)
    }

    /// What ages, windows, half-lives and the resolution are counted in.
    pub fn unit(&self) -> &'static str {
        match self.clock().calendar {
            _ if self.reads_ranks() => "time points",
            Some(_) => self.options().time_unit.plural(),
            None => "units of the times",
        }
    }

    /// For the rows of a network with these rising dates: the first date at which each counts, its
    /// reading, and whether that lies between time points. Like an event, it counts only after its date.
    pub(crate) fn places_of_rows(
        &self,
        dates: impl Iterator<Item = f64>,
    ) -> impl Iterator<Item = (f64, f64, bool)> {
        let (rounding, mut next) = (self.rounding(), 0);
        dates.map(move |date| {
            let earliest = rounding.from(date);
            next += self.0.unranked[next..].iter().take_while(|&&it| it < earliest).count();
            self.place_of_row(date, next)
        })
    }

    /// `next` is the first time point that is not before the row.
    fn place_of_row(&self, date: f64, next: usize) -> (f64, f64, bool) {
        let (dates, rounding) = (&self.0.unranked, self.rounding());
        // `aggregate_time` moves events up to the next time point, and a row must not precede them.
        let is_there = |&it: &f64| it < rounding.after(date) || self.options().aggregate_time > 1;
        match dates.get(next) {
            _ if date == f64::NEG_INFINITY => (date, date, false),
            Some(own) if is_there(own) => (own.next_up(), self.readings()[next], false),
            _ if self.reads_ranks() => {
                let rank = next.checked_sub(1).map_or(0.0, |before| self.readings()[before]);
                (date.next_up(), rank, true)
            }
            _ => (rounding.after(date), date, true),
        }
    }

    /// Whether [`locate`](Self::locate) gives dates for these times, and not times on the clock.
    pub(crate) fn locates_by_date(&self, times: &Times) -> bool {
        self.is_continuous() || self.clock().epoch.is_some() || matches!(times, Times::Instants(_))
    }

    /// For each time of the covariate table `name`, from when its row holds, and the first time
    /// point that sees it. NaN marks a missing time.
    pub(crate) fn locate(&self, times: &Times, name: &str) -> Result<Vec<(f64, usize)>> {
        let (readings, offset) = (self.readings(), self.offset());
        let on_clock = |time: f64| (time, readings.partition_point(|&t| t + offset < time));
        let by_date = |date: f64| {
            let date = if self.is_continuous() { self.rounding().from(date) } else { date };
            (date, self.0.unranked.partition_point(|&t| t < date))
        };
        Ok(match times {
            _ if self.is_continuous() && times.is_all_zero() => {
                vec![(f64::NEG_INFINITY, 0); times.len()]
            }
            Times::Numbers(own) if !self.locates_by_date(times) => {
                own.iter().map(|&time| on_clock(time)).collect()
            }
            Times::Integers(own) if !self.locates_by_date(times) => {
                own.iter().map(|&time| on_clock(time as f64)).collect()
            }
            _ => self.clock().read_table(times, name)?.into_iter().map(by_date).collect(),
        })
    }
}
