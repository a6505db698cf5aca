//! What building effects yields beside their expressions.

use std::sync::Arc;

use super::memory::{TimePointUpdate, Walk};
use crate::data::{Absence, Dyad, Process};
use crate::design::{Expr, Keys, Leaf, Motion, Recorder, RiskSets};
use crate::support::Warning;

/// Which records of a duration history an effect sees: their process, and whether they count the
/// active events. Other histories have just their events.
pub(crate) type EventFilter = Option<(Process, bool)>;

#[derive(Default)]
pub(crate) struct Notes {
    pub warnings: Vec<Warning>,
    /// What a reader of the fit must know.
    pub remarks: Vec<String>,
    pub motion: Motion,
    /// The terms whose half-life is still to be estimated.
    pub estimated: Vec<String>,
    /// The statistics that, under remverse's convention, read the time of the event that they help
    /// to explain.
    pub read_the_present: Vec<String>,
    /// Each network with a table, and the date from which its last row counts.
    pub last_rows: Vec<(String, f64)>,
    /// Why a forecast can take no events beyond the fitted ones.
    pub limits: Vec<String>,
    /// When actors lack an attribute, under `missing="absent"`.
    pub absences: Vec<Absence>,
    /// In a forecast, what stands behind the empty tracks and series of the expressions.
    pub live_effects: Vec<LiveEffect>,
    pub standards: Vec<Standard>,
}

impl Notes {
    pub fn append(&mut self, other: Self) {
        self.warnings.extend(other.warnings);
        self.motion.append(&other.motion);
        self.estimated.extend(other.estimated);
        self.remarks.extend(other.remarks);
        self.last_rows.extend(other.last_rows);
        self.limits.extend(other.limits);
        self.absences.extend(other.absences);
        self.read_the_present.extend(other.read_the_present);
        self.live_effects.extend(other.live_effects);
        self.standards.extend(other.standards);
    }
}

/// An effect's rule, kept to be told one time point after another.
pub(crate) struct LiveEffect {
    pub filter: EventFilter,
    pub past: Walk,
    pub leaf: Leaf,
    pub series: Arc<[f64]>,
    /// Whether the series moves between time points.
    pub drifts: bool,
    pub rule: Box<dyn UpdateRule>,
}

pub(crate) trait UpdateRule: Send {
    /// Returns the value of the series.
    fn update(&mut self, update: &TimePointUpdate) -> f64;

    /// Hands over what has changed since the last call. An actor is the dyad from it to itself.
    fn drain(&mut self, sink: &mut dyn FnMut(Dyad, f64));
}

impl<K: Keys, F: FnMut(&TimePointUpdate, &mut Recorder<K>) -> f64 + Send> UpdateRule
    for (Recorder<K>, F)
{
    fn update(&mut self, update: &TimePointUpdate) -> f64 {
        self.0.end_time_point(0);
        self.1(update, &mut self.0)
    }

    fn drain(&mut self, sink: &mut dyn FnMut(Dyad, f64)) {
        self.0.drain(sink);
    }
}

/// `scaling="std"` in a forecast, which sets `mean` and `scale` from the values of `raw`.
pub(crate) struct Standard {
    pub risk_sets: RiskSets,
    pub raw: Expr,
    pub mean: Expr,
    pub scale: Expr,
}
