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
