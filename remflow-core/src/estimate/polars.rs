//! A fit as a polars data frame, under the feature `polars`.

use polars::prelude::DataFrame;

use super::summary::Fit;
use super::table::Coefficient;
use crate::support::{Error, Result};

impl Fit {
    /// [`Fit::table`] as a data frame.
    pub fn to_polars(&self, conf_level: f64) -> Result<DataFrame> {
        let table = self.table(conf_level)?;
        let column = |value: fn(&Coefficient) -> f64| table.iter().map(value).collect::<Vec<_>>();
        polars::df!(
            "term" => &self.names,
            "estimate" => column(|row| row.estimate),
            "std_error" => column(|row| row.std_error),
            "statistic" => column(|row| row.statistic),
            "p_value" => column(|row| row.p_value),
            "conf_low" => column(|row| row.conf_low),
            "conf_high" => column(|row| row.conf_high),
            "probability_of_zero" => column(|row| row.probability_of_zero),
        )
        .map_err(|error| Error::Input(error.to_string()))
    }
}
