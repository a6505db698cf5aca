//! What to know about a history before modelling it.

use itertools::Itertools;
use serde::Serialize;

use super::History;
use super::quiet::{EventTimes, FALSE_ALARM};
use crate::data::input::looks_like_list;

/// How many rows of the caller's table were dropped, moved or kept twice.
#[derive(Debug, Clone, Copy)]
pub(super) struct Repairs {
    pub incomplete: usize,
    pub self_loops: usize,
    pub out_of_order: usize,
    pub duplicates: usize,
}

impl std::ops::Add for Repairs {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            incomplete: self.incomplete + other.incomplete,
            self_loops: self.self_loops + other.self_loops,
            out_of_order: self.out_of_order + other.out_of_order,
            duplicates: self.duplicates + other.duplicates,
        }
    }
}

/// Counts that bear on the choice of a model. In a duration model they describe the starts.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// The events that are kept.
    pub events: usize,
    /// The rows that were dropped for a missing value.
    pub dropped_missing: usize,
    /// The self-loops that were dropped.
    pub dropped_self_loops: usize,
    /// The rows that were earlier than the one above.
    pub out_of_order: usize,
    /// The events that repeat the time, dyad and type of another.
    pub duplicates: usize,
    /// The share of events that have their time point in common with another.
    pub simultaneous_share: f64,
    /// The most events at one time point.
    pub most_simultaneous: usize,
    /// All actors.
    pub actors: usize,
    /// Those in no event.
    pub idle_actors: usize,
    /// Those in exactly one event.
    pub seen_once: usize,
    /// The ids that might each be a list of several.
    pub list_like_ids: Vec<String>,
    /// Those first seen after half of the events.
    pub late_joiners: usize,
    /// Those last seen before that.
    pub early_leavers: usize,
    /// The share of the events that the most active actor is in.
    pub busiest_actor_share: f64,
    /// The gaps between starts that a constant rate would hardly give: above ln(100 n) times the
    /// mean of all n. None in ordinal time, like the next three.
    pub long_gaps: Option<usize>,
    /// The median gap.
    pub median_gap: Option<f64>,
    /// The longest gap.
    pub longest_gap: Option<f64>,
    /// The time at which that began.
    pub longest_gap_start: Option<f64>,
    /// Whether the times are date-times. The times in the next four fields are then seconds since
    /// 1970, and otherwise the caller's numbers.
    pub has_dates: bool,
    /// The first time and the last.
    pub period: [f64; 2],
    /// When the longest gap began.
    pub longest_gap_from: Option<f64>,
    /// The seconds after midnight between which no day has an event, unless those are pauses.
    pub night: Option<[f64; 2]>,
    /// The starts and ends of the pauses that would remove the nights and the long gaps.
    pub pauses: Vec<[f64; 2]>,
    /// The step of the grid to which the times are rounded, or 0.
    pub resolution: f64,
    /// What that and the gaps are counted in.
    pub unit: &'static str,
    /// The rows at risk.
    pub riskset_rows: u64,
    /// Those with an event; of hyperevents, the distinct sets.
    pub observed_rows: usize,
    /// In a duration model, the events without an end.
    pub censored: Option<usize>,
    /// Whether it is known when actors are present.
    pub has_presence: bool,
}

impl History {
    /// Takes time and memory for the events and actors, never for the risk set.
    pub fn audit(&self) -> Audit {
        let (events, repairs) = (self.events(), self.0.repairs);
        let share = |count: usize| count as f64 / events.len() as f64;
        let sizes = || (0..self.time_points()).map(|point| self.event_range(point).len());
        // For each actor, its events before the middle time point, at it, and after it.
        let mut seen = vec![[0; 3]; self.actors().len()];
        let first_point = |point| self.sequence_at(point).map_or(0, |own| own.member().first_point);
        for point in 0..self.time_points() {
            let own = self.sequence_at(point).unwrap_or(self);
            let middle = first_point(point) + own.point_of_event((own.events().len() - 1) / 2);
            let period = (point.cmp(&middle) as isize + 1) as usize;
            for actor in self.event_range(point).flat_map(|event| self.log().actors(event)) {
                seen[actor as usize][period] += 1;
            }
        }
        let actors_who =
            |holds: fn(&[usize; 3]) -> bool| seen.iter().filter(|it| holds(it)).count();
        let starts = sizes().positions(|size| size > 0 && !self.is_ordinal());
        let mut gaps = Vec::from_iter(
            starts
                .tuple_windows()
                .filter(|&(a, b)| first_point(a) == first_point(b))
                .map(|(a, b)| ((a + 1..=b).map(|point| self.time_at_risk(point)).sum::<f64>(), a)),
        );
        gaps.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        let (count, longest) = (gaps.len(), gaps.last());
        let mean = gaps.iter().map(|gap| gap.0).sum::<f64>() / count as f64;
        let long = mean * (count as f64 / FALSE_ALARM).ln();
        let rows = (0..events.len())
            .map(|at| (events[at].dyad, self.row_of(&events[at]).block, self.members().get(at)));
        let (timeline, takes_pauses) =
            (EventTimes::of(self), self.is_continuous() && !self.is_ordinal());
        let night = timeline.night().filter(|_| takes_pauses);
        let pauses = if takes_pauses { timeline.pauses(night) } else { Vec::new() };
        let has_unpaused_nights =
            |&(_, length): &(f64, f64)| pauses.iter().any(|it| it[1] - it[0] == length);
        let time_of = |point: usize| {
            let own = self.sequence_at(point).unwrap_or(self);
            EventTimes::time(own, own.readings()[point - first_point(point)])
        };
        Audit {
            has_dates: self.runs()[0].unit_seconds().is_some(),
            period: [timeline.times[0], timeline.times[timeline.times.len() - 1]],
            longest_gap_from: longest.map(|gap| time_of(gap.1)),
            night: night.filter(has_unpaused_nights).map(|(start, length)| [start, start + length]),
            pauses,
            seen_once: actors_who(|it| it.iter().sum::<usize>() == 1),
            list_like_ids: self.actors().iter().filter(|id| looks_like_list(id)).cloned().collect(),
            events: events.len(),
            dropped_missing: repairs.incomplete,
            dropped_self_loops: repairs.self_loops,
            out_of_order: repairs.out_of_order,
            duplicates: repairs.duplicates,
            simultaneous_share: share(sizes().filter(|&size| size > 1).sum()),
            most_simultaneous: sizes().max().unwrap_or(0),
            actors: seen.len(),
            idle_actors: actors_who(|it| *it == [0; 3]),
            late_joiners: actors_who(|it| it[0] + it[1] == 0 && it[2] > 0),
            early_leavers: actors_who(|it| it[0] > 0 && it[1] + it[2] == 0),
            busiest_actor_share: share(seen.iter().map(|it| it.iter().sum()).max().unwrap_or(0)),
            long_gaps: longest.map(|_| gaps.iter().filter(|gap| gap.0 > long).count()),
            median_gap: longest.map(|_| gaps[(count - 1) / 2].0.midpoint(gaps[count / 2].0)),
            longest_gap: longest.map(|gap| gap.0),
            longest_gap_start: longest.map(|gap| self.time(gap.1)),
            resolution: self.resolution(),
            unit: self.unit(),
            riskset_rows: self.runs().iter().map(|own| own.riskset().size()).sum(),
            observed_rows: rows.sorted_unstable().dedup().count(),
            has_presence: self.options().presence.is_some(),
            censored: self.end_points().map(|ends| ends.iter().filter(|end| end.is_none()).count()),
        }
    }
}
