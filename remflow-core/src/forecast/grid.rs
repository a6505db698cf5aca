//! The times at which a simulated event can be seen.

/// The ends of equal steps from a start. With a step of 0, any time is one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Grid {
    pub start: f64,
    pub step: f64,
}

impl Grid {
    /// The end that is `later` steps after the one nearest to a reading.
    fn end_near(self, reading: f64, later: f64) -> f64 {
        match self.step > 0.0 && reading.is_finite() {
            true => self.start + (((reading - self.start) / self.step).round() + later) * self.step,
            false => reading,
        }
    }

    pub fn nearest(self, reading: f64) -> f64 {
        self.end_near(reading, 0.0)
    }

    /// When an event just after `reading` is seen.
    pub fn after(self, reading: f64) -> f64 {
        self.end_near(reading, f64::from(self.nearest(reading) <= reading))
    }

    /// The end of the last step that is over before `reading`.
    pub fn before(self, reading: f64) -> f64 {
        self.end_near(reading, -f64::from(self.nearest(reading) >= reading))
    }
}

/// The most by which [`log_rate_of_end`] multiplies a rate.
pub(super) const LARGEST_END_FACTOR: f64 = 28.0;

/// On a grid an active event ends in a step with the chance rate × step, and at most once. This turns
/// the log of its rate into that of a Poisson process which has an event with that chance.
pub(super) fn log_rate_of_end(log: f64, step: f64) -> f64 {
    match (step > 0.0).then(|| log.exp() * step) {
        Some(chance) if chance > 0.0 => (-(-chance.min(1.0 - 1e-12)).ln_1p() / step).ln(),
        _ => log,
    }
}
