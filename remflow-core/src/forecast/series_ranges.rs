//! Ranges that hold the series over time for a while, so that bounds on the rates can be kept.
//!
//! A range that is left makes all bounds be computed again, and a wide one makes proposals fail. So
//! each is as wide as its series has lately needed.

use std::sync::Arc;

use super::values::LiveValues;
use crate::design::{Ends, Expr, Node, RawValues};

/// A series that moves by more than this factor at once has been rescaled, which predicts nothing.
const LEAP: f64 = 1e6;

/// What is done to the ranges at the next update.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Adjustment {
    #[default]
    Keep,
    Widen,
    Narrow,
    /// They begin again with no more than is needed.
    Reset,
}

struct SeriesRange {
    series: Arc<[f64]>,
    /// The series through which programs read its ends.
    ends: [Arc<[f64]>; 2],
    range: [f64; 2],
    /// What the range must hold at present.
    needed: [f64; 2],
    /// Since the range was set: the least and the greatest value, and the largest fall and rise.
    extremes: [f64; 2],
    moved: [f64; 2],
    /// How far the range goes below and above what is needed.
    margins: [f64; 2],
    /// Whether it has always been positive. Its distances are then those of its logs.
    is_positive: bool,
}

impl SeriesRange {
    fn distance(&self, low: f64, high: f64) -> f64 {
        if self.is_positive { (high / low).ln() } else { high - low }
    }

    fn with_margins(&self) -> [f64; 2] {
        let ([low, high], [below, above]) = (self.needed, self.margins);
        match self.is_positive {
            true => [low * (-below).exp(), high * above.exp()],
            false => [low - below, high + above],
        }
    }

    /// Notes its value `now` and at the end of the time ahead. Returns whether the range holds both.
    fn follow(&mut self, now: f64, later: f64) -> bool {
        let needed = [now.min(later), now.max(later)];
        let before = std::mem::replace(&mut self.needed, needed);
        if self.is_positive && !(needed[0] > before[0] / LEAP && now < before[1] * LEAP) {
            (self.extremes, self.is_positive) = (needed, needed[0] > 0.0);
            if !self.is_positive {
                (self.moved, self.margins) = Default::default();
            }
        } else {
            let [least, greatest] = [self.extremes[0].min(now), self.extremes[1].max(now)];
            self.extremes = [least, greatest];
            self.moved[0] = self.moved[0].max(self.distance(needed[0], greatest));
            self.moved[1] = self.moved[1].max(self.distance(least, needed[1]));
        }
        self.range[0] <= needed[0] && needed[1] <= self.range[1]
    }

    fn adjust(&mut self, adjustment: Adjustment, now: f64) {
        for (margin, moved) in self.margins.iter_mut().zip(self.moved) {
            *margin = match adjustment {
                Adjustment::Keep => *margin,
                Adjustment::Widen => margin.max(2.0 * moved),
                Adjustment::Narrow => (*margin / 2.0).min(2.0 * moved),
                Adjustment::Reset => 0.0,
            };
        }
        let [low, high] = self.with_margins();
        if adjustment == Adjustment::Keep {
            // Bounds for a wider range stay valid, so the end that the series leaves behind follows it.
            self.range = [self.range[0].max(low), self.range[1].min(high)];
        } else {
            (self.range, self.extremes, self.moved) = ([low, high], [now; 2], [0.0; 2]);
        }
    }
}

#[derive(Default)]
pub(super) struct SeriesRanges(Vec<SeriesRange>);

impl SeriesRanges {
    /// The ends of the range of an input, if that is a series.
    pub fn ends(&mut self, input: &Node) -> Option<Ends> {
        let Node::Global(series) = input else { return None };
        let at =
            self.0.iter().position(|it| Arc::ptr_eq(&it.series, series)).unwrap_or_else(|| {
                self.0.push(SeriesRange {
                    series: series.clone(),
                    ends: [(); 2].map(|()| Arc::from([0.0])),
                    range: [f64::NAN; 2],
                    needed: [f64::NAN; 2],
                    extremes: [f64::NAN; 2],
                    moved: [0.0; 2],
                    margins: [0.0; 2],
                    is_positive: true,
                });
                self.0.len() - 1
            });
        Some(self.0[at].ends.clone().map(|end| Expr::new(Node::Global(end))))
    }

    /// Makes the ranges hold each series from its present value to the one `ahead`, if it is listed
    /// there. Returns whether bounds for the earlier ranges must be computed again.
    pub fn update(
        &mut self,
        values: &mut LiveValues,
        ahead: &[(Arc<[f64]>, f64)],
        mut adjustment: Adjustment,
    ) -> bool {
        for own in &mut self.0 {
            let now = values.of_series(&own.series);
            let later = ahead.iter().find(|it| Arc::ptr_eq(&it.0, &own.series));
            if !own.follow(now, later.map_or(now, |it| it.1)) {
                adjustment = adjustment.max(Adjustment::Widen);
            }
        }
        for own in &mut self.0 {
            own.adjust(adjustment, values.of_series(&own.series));
            own.ends.iter().zip(own.range).for_each(|(end, value)| values.set_series(end, value));
        }
        values.changed.series.clear();
        adjustment != Adjustment::Keep
    }
}
