//! All rows of all steps in one table, as a GLM or a Cox model takes them. No fit needs it.

use ndarray::Array2;

use super::Statistics;
use crate::support::{Control, Result, limits, refuse};

/// The columns beside the statistics, and what a data frame copies of them.
const OTHER_COLUMNS: usize = 12;

/// An event at the origin has no exposure, and a GLM needs a finite offset. This share of the
/// longest wait stands for none.
const NO_EXPOSURE: f64 = 1e-14;

/// Each field has an item for each row at risk at each node of each waiting time.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct LongForm {
    /// The statistics.
    pub values: Array2<f64>,
    /// The step, from 0.
    pub steps: Vec<u64>,
    /// The time point, from 0.
    pub points: Vec<u64>,
    /// What [`row_ids`](crate::design::Design::row_ids) calls the row.
    pub ids: Vec<u64>,
    /// The number of its events.
    pub events: Vec<u64>,
    /// In exact time, the log of its exposure; else empty.
    pub offsets: Vec<f64>,
    /// In a sample, how many rows it stands for; else empty.
    pub weights: Vec<f64>,
}

impl Statistics {
    /// It has the limit of [`to_array`](Self::to_array).
    pub fn long_form(&self, max_bytes: Option<u64>, control: &Control) -> Result<LongForm> {
        self.refuse_coordination("the long form")?;
        if self.set_counts().is_some_and(|it| it.polynomial > 0) {
            refuse!(
                "these statistics hold no sets, since a polynomial sums them; sampling=True draws some"
            );
        }
        let split = self.split(control)?;
        let rows = split.total_rows();
        let bytes = 8.0 * rows * (self.names().len() + OTHER_COLUMNS) as f64;
        let advice = "a fit does not need it; max_bytes= changes only the limit of 16 GiB";
        limits::check_memory_or("the long form", bytes, advice)?;
        let mut form =
            LongForm { values: split.stacked(max_bytes, control)?, ..LongForm::default() };
        let longest = split.observed().waiting_times.iter().copied().fold(0.0, f64::max);
        let shortest = NO_EXPOSURE * if longest > 0.0 { longest } else { 1.0 };
        let gain = split.instant_ends().map_or(0.0, |it| it.gain);
        for step in 0..split.steps() {
            let (about, first) = (split.step(step)?, form.ids.len());
            form.ids.extend(split.row_ids(step)?);
            form.weights.extend(about.weights.unwrap_or_default());
            for (column, value) in
                [(&mut form.steps, step), (&mut form.points, about.point), (&mut form.events, 0)]
            {
                column.resize(form.ids.len(), value as u64);
            }
            about.observed.iter().for_each(|&row| form.events[first + row as usize] += 1);
            if !self.is_ordinal() {
                let offset =
                    if about.waiting_time > 0.0 { about.waiting_time } else { shortest }.ln();
                form.offsets.resize(first + split.rows_before_ends(step) as usize, offset);
                form.offsets.resize(form.ids.len(), offset - gain);
            }
        }
        Ok(form)
    }
}
