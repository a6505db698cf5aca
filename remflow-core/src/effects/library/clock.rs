//! A covariate that all rows share and that changes at given times, such as the weekday.

use crate::data::Covariates;
use crate::effects::context::Context;
use crate::effects::levels::{self, CATEGORICAL, REFERENCE};
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::Family::Covariate;
use crate::support::{Result, quoted, refuse};

pub(super) const CLOCK: Effect = Effect::new(
    Covariate,
    "clock",
    "A value that all rows share from one time of a table to the next.",
    "x(t), on every row",
    clock,
)
.taking(&[
    Parameter::VARIABLE,
    Parameter::new(
        "table",
        ParameterKind::Data,
        "A table of times and variables. By default it is attr_clock of remstats.",
    ),
    CATEGORICAL,
    REFERENCE,
])
.cancelling_in_ordinal_time();

fn clock(cx: &Context) -> Result<Built> {
    let table = match cx.data("table")? {
        Covariates::Table(table) if table.ids.is_empty() && table.times.is_some() => table,
        _ => refuse!("its table must have a column 'time', and a row for each change"),
    };
    let (timeline, history) = (cx.timeline(table, |_| Some(()))?, cx.history());
    let readings = timeline.readings(history);
    let first = cx.risk_sets.points.start;
    // A simulation without a history begins at its one reading.
    let has_no_wait = cx.is_ordinal() || history.events().is_empty();
    let start = if has_no_wait { history.readings()[first] } else { history.start_of_wait(first) };
    if readings.first().is_none_or(|&reading| reading > start) {
        refuse!(
            "{}: {} has no value yet when the first scored waiting time begins; add an earlier row",
            table.source.name(),
            quoted(cx.variable()?)
        );
    }
    let values = Vec::from_iter(timeline.settings.iter().map(|setting| setting.value));
    let changes = (0..values.len()).filter(|&at| at == 0 || values[at] != values[at - 1]);
    let changes = Vec::from_iter(changes.map(|at| (readings[at], values[at])));
    levels::columns(cx, table, &values, |value| {
        cx.by_clock(changes.iter().map(|&(reading, own)| (reading, value(own))).collect())
    })
}
