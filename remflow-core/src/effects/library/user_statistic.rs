//! A statistic that the caller has computed.

use ndarray::Array2;

use crate::data::{Covariates, Side};
use crate::design::{ActorKeys, DyadKeys, PerActor, Recorder};
use crate::effects::context::Context;
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::Family::Covariate;
use crate::support::{Result, refuse};

pub(super) const USER_STAT: Effect = Effect::new(
    Covariate,
    "userStat",
    "Your own values: time points by rows of the risk set, or one per time point.",
    "x[time point, row]",
    user_statistic,
)
.defined_by("remstats")
.taking(&[
    Parameter::new(
        "x",
        ParameterKind::Data,
        "The values: an array of time points by rows, or one value for each time point.",
    ),
    Parameter::new(
        "variableName",
        ParameterKind::Text,
        "A word that is added to the name of its column.",
    ),
]);

fn user_statistic(cx: &Context) -> Result<Built> {
    cx.refuse_later_times()?;
    if cx.history().membership().is_some() {
        refuse!(
            "does not apply to sequences, whose time points and rows differ; use event() or dyad()"
        );
    }
    let Covariates::Matrix(values) = cx.data("x")? else {
        refuse!("x must be a matrix or a vector")
    };
    let (history, (points, width)) = (cx.history(), values.dim());
    if history.has_choices() && (width != 1 || points != history.time_points()) {
        return of_actors(cx, values);
    }
    let riskset = history.riskset();
    if points != history.time_points() || ![1, riskset.size()].contains(&(width as u64)) {
        refuse!(
            "x is {points} x {width}, but there are {} time points and {} rows at risk",
            history.time_points(),
            riskset.size()
        );
    }
    if let Some(point) = cx
        .risk_sets
        .points
        .clone()
        .find(|&point| values.row(point).iter().any(|value| !value.is_finite()))
    {
        refuse!("row {} of x has a missing or infinite value", point + 1);
    }
    if width == 1 {
        return Ok(cx.per_time_point(|point| values[[point, 0]]).into());
    }
    let of_block = |block: u32| {
        let rows: Vec<_> =
            riskset.rows().enumerate().filter(|(_, row)| row.block == block).collect();
        let mut cells = Recorder::<DyadKeys>::new(history);
        for point in cx.risk_sets.points.clone() {
            for &(position, row) in &rows {
                cells.set(row.dyad, values[[point, position]]);
                if !history.is_directed() {
                    cells.set(row.dyad.reversed(), values[[point, position]]);
                }
            }
            cells.end_time_point(cx.risk_sets.steps_at(point));
        }
        cells.into_leaf().on(Side::Sender)
    };
    let blocks = (0..riskset.blocks() as u32).map(of_block).collect();
    Ok(Built::ByBlock(vec![(String::new(), blocks)]))
}

/// In an actor model, x has a column for each actor. A choice may have a row for each event.
fn of_actors(cx: &Context, values: &Array2<f64>) -> Result<Built> {
    let (risk_sets, history, (rows, columns)) = (cx.risk_sets, cx.history(), values.dim());
    let is_by_event = risk_sets.is_choice() && rows == history.events().len();
    if columns != cx.actor_count() || !(is_by_event || rows == history.time_points()) {
        refuse!(
            "x is {rows} x {columns}, but there are {} time points and {} actors",
            history.time_points(),
            cx.actor_count()
        );
    }
    let mut actors = Recorder::<ActorKeys>::new(history);
    for step in 0..risk_sets.steps() {
        let row = if is_by_event { risk_sets.choice(step) } else { risk_sets.point(step) };
        if values.row(row).iter().any(|value| !value.is_finite()) {
            refuse!("row {} of x has a missing or infinite value", row + 1);
        }
        (0..).zip(values.row(row)).for_each(|(actor, &value)| actors.set(actor, value));
        actors.end_time_point(1);
    }
    let side = if risk_sets.is_choice() { Side::Receiver } else { Side::Sender };
    Ok(PerActor::new(actors.finish()).on(side).into())
}
