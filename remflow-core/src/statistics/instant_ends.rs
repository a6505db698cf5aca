//! Events of length 0 in a duration model.
//!
//! Such an event cannot see its own start, so its end has no row and informs no slope. The
//! likelihood is that of the other ends, and `baseline.end` then gains the log of all ends over
//! those. Its rate is thus 1 over the mean length of all events.

use super::Statistics;
use crate::data::Process;
use crate::design::Part;

/// What one coefficient has beyond its value in the likelihood.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct InstantEnds {
    /// The scored events of length 0.
    pub count: usize,
    /// The position of `baseline.end`.
    pub column: usize,
    /// The log of all scored ends over those of positive length.
    pub gain: f64,
}

impl Statistics {
    /// In a duration model in exact time, what events of length 0 add to `baseline.end`.
    pub fn instant_ends(&self) -> Option<InstantEnds> {
        *self.0.instant_ends.get_or_init(|| {
            let history = self.history();
            if self.part() != Part::Duration || self.is_ordinal() || !history.is_continuous() {
                return None;
            }
            let is_of_ends = |&k: &usize| self.process_of(k) == Some(Process::End);
            let column = self.baselines().iter().copied().find(is_of_ends)?;
            let (selected, mut counts) = (self.selected_points(), [0usize; 2]);
            for (event, end) in history.end_points()?.iter().enumerate() {
                if let Some(end) = end.filter(|end| selected.binary_search(end).is_ok()) {
                    counts[usize::from(end > history.point_of_event(event))] += 1;
                }
            }
            let [count, others] = counts;
            let gain = (count as f64 / others as f64).ln_1p();
            (count > 0 && others > 0).then_some(InstantEnds { count, column, gain })
        })
    }

    /// The caller's coefficients as the likelihood has them, with a 1 for each offset.
    pub(crate) fn in_likelihood(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut own = self.padded(coefficients);
        self.instant_ends().into_iter().for_each(|it| own[it.column] -= it.gain);
        own
    }
}
