//! What makes statistics change between time points.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::quadrature::Drift;

/// Readings at equal steps, without end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Grid {
    pub origin: f64,
    pub step: f64,
}

impl Grid {
    pub fn at(self, number: f64) -> f64 {
        self.origin + number * self.step
    }

    /// The number of the last one at or before `reading`.
    pub fn number(self, reading: f64) -> f64 {
        let near = ((reading - self.origin) / self.step).round();
        if self.at(near) <= reading { near } else { near - 1.0 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Motion {
    /// The rising readings at which a table changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<f64>,
    /// The same for a forecast, which may go on for any time.
    #[serde(skip)]
    pub grids: Vec<Grid>,
    /// The rising readings from which the rows of networks that drift count. Ages begin anew at each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restarts: Vec<f64>,
    /// The ages at which events enter or leave memory.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ages: Vec<f64>,
    #[serde(skip_serializing_if = "Drift::is_none")]
    pub drift: Drift,
    /// The terms that move, but for the clock's. remverse's convention holds them still, and so
    /// adds nothing else for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub terms: Vec<String>,
}

impl Motion {
    pub fn is_none(&self) -> bool {
        self.cuts.is_empty()
            && self.grids.is_empty()
            && self.ages.is_empty()
            && self.drift.is_none()
    }

    pub fn append(&mut self, other: &Self) {
        for (own, more) in [
            (&mut self.cuts, &other.cuts),
            (&mut self.restarts, &other.restarts),
            (&mut self.ages, &other.ages),
        ] {
            own.extend(more);
            own.sort_by(f64::total_cmp);
            own.dedup();
        }
        self.grids.extend(&other.grids);
        self.grids.dedup();
        self.drift.append(&other.drift);
        self.terms = self.terms.iter().chain(&other.terms).unique().cloned().collect();
    }

    /// The reading from which ages are counted at `due`: that of the `latest` time point, or of a
    /// later row of a network.
    pub fn latest_restart(&self, latest: Option<f64>, due: f64) -> Option<f64> {
        let before = self.restarts[..self.restarts.partition_point(|&it| it <= due)].last();
        latest.into_iter().chain(before.copied()).reduce(f64::max)
    }

    /// Whether its numbers, which may come from a file, can be used.
    pub fn is_sound(&self) -> bool {
        let Drift { half_lives, under_logs, scale_of_ages, .. } = &self.drift;
        let logs = under_logs.iter().flat_map(|it| [&it.0, &it.1]);
        self.cuts.is_sorted()
            && self.restarts.is_sorted()
            && self
                .ages
                .iter()
                .chain(half_lives)
                .chain(scale_of_ages)
                .chain(logs)
                .all(|&it| it > 0.0)
    }
}
