//! An attribute of the dyad, from a long table or a matrix.

use ndarray::Array2;
use rustc_hash::FxHashMap;

use crate::data::{Covariates, Dyad, Labels, Side, Source, Table};
use crate::effects::attributes::{Setting, Timeline};
use crate::effects::context::Context;
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::Family::Covariate;
use crate::support::{Result, quoted, refuse};

pub(super) const DYAD: Effect = Effect::new(
    Covariate,
    "dyad",
    "An attribute of the dyad.",
    "x(i,j); 0 for a dyad that the table lacks",
    dyad,
)
.defined_by("remstats")
.taking(&[
    Parameter::VARIABLE,
    Parameter::new(
        "attr_dyads",
        ParameterKind::Data,
        "A table or a matrix of the dyads' attributes. By default it is that of remstats.",
    ),
    Parameter::SCALING,
    Parameter::new("x", ParameterKind::Data, "Another name for attr_dyads."),
])
.with_std();

pub(super) const TIE: Effect = Effect { name: "tie", ..DYAD }.replaced_by("dyad()");

fn dyad(cx: &Context) -> Result<Built> {
    let data = match (cx.call.argument("x"), cx.call.argument("attr_dyads")) {
        (Some(_), Some(_)) => refuse!("takes either x or attr_dyads, not both"),
        (Some(_), None) => cx.data("x")?,
        (None, _) => cx.data("attr_dyads")?,
    };
    let mut timeline = match data {
        Covariates::Table(table) => from_table(cx, table)?,
        Covariates::Matrix(values) => {
            let ids =
                Side::BOTH.map(|side| Vec::from_iter(cx.history().riskset().mode(side).map(Some)));
            let ((rows, columns), [senders, receivers]) =
                (values.dim(), ids.each_ref().map(Vec::len));
            if (rows, columns) != (senders, receivers) {
                refuse!(
                    "the matrix is {rows} x {columns}, but the actors make {senders} x {receivers}"
                );
            }
            if !cx.history().has_given_order() {
                cx.warn("a matrix without labels is read in the order of the actors' ids; fix that order with actors=".into());
            }
            from_matrix(cx, values, &ids[0], &ids[1])?
        }
        Covariates::LabelledMatrix { senders, receivers, values } => {
            if values.dim() != (senders.len(), receivers.len()) {
                refuse!("the matrix does not have one label for each row and column");
            }
            from_matrix(
                cx,
                values,
                &matrix_ids(cx, senders, Side::Sender)?,
                &matrix_ids(cx, receivers, Side::Receiver)?,
            )?
        }
    };
    let is_directed = cx.history().is_directed();
    let cells = cx.record_cells(move |update, cells| {
        for &Setting { owner, value, .. } in timeline.due(update) {
            cells.set(owner, value);
            if !is_directed {
                cells.set(owner.reversed(), value);
            }
        }
    })?;
    Ok(cells.into())
}

/// The dyad that a pair of ids sets, if they are two actors of the history.
fn owner(cx: &Context, sender: Option<u32>, receiver: Option<u32>) -> Option<Dyad> {
    let dyad = Dyad::new(sender?, receiver?);
    (sender != receiver).then(|| if cx.history().is_directed() { dyad } else { dyad.sorted() })
}

fn from_table(cx: &Context, table: &Table) -> Result<Timeline<Dyad>> {
    let [senders, receivers] = table.ids.as_slice() else {
        refuse!("attr_dyads must be a matrix or a table with two columns of actors");
    };
    table.require_numbers(cx.variable()?)?;
    let [senders, receivers] =
        Side::BOTH.map(|side| cx.join([senders, receivers][side as usize], &table.source, side));
    cx.timeline(table, |row| owner(cx, senders[row], receivers[row]))
}

fn matrix_ids(cx: &Context, labels: &Labels, side: Side) -> Result<Vec<Option<u32>>> {
    let ids = cx.join(labels, &Source::new("attr_dyads"), side);
    let mut counts = vec![0; cx.actor_count()];
    ids.iter().flatten().for_each(|&id| counts[id as usize] += 1);
    let at_risk = cx.actors_read();
    for actor in cx.history().riskset().mode(side).map(|actor| actor as usize) {
        let name = &cx.history().actors()[actor];
        match counts[actor] {
            0 if at_risk[actor] => {
                refuse!("actor {} is missing from the labels of the matrix", quoted(name))
            }
            2.. => refuse!("the matrix has a duplicate label {}", quoted(name)),
            _ => {}
        }
    }
    Ok(ids)
}

/// In an undirected history one triangle is enough.
fn from_matrix(
    cx: &Context,
    values: &Array2<f64>,
    senders: &[Option<u32>],
    receivers: &[Option<u32>],
) -> Result<Timeline<Dyad>> {
    let describe = |dyad: Dyad| {
        let [sender, receiver] =
            [dyad.sender, dyad.receiver].map(|id| quoted(&cx.history().actors()[id as usize]));
        format!("{sender} and {receiver}")
    };
    let (mut settings, mut seen) = (Vec::new(), FxHashMap::default());
    for ((row, column), &value) in values.indexed_iter().filter(|(_, value)| **value != 0.0) {
        let Some(owner) = owner(cx, senders[row], receivers[column]) else { continue };
        if !value.is_finite() {
            refuse!("the matrix has a missing or infinite value for {}", describe(owner));
        }
        if !cx.history().is_directed()
            && let Some(mirror) = seen.insert(owner, value)
        {
            // Distances computed in either order may differ in the last digit.
            if (mirror - value).abs() > 1e-12 * value.abs() {
                refuse!(
                    "the history is undirected, but the matrix has two values for {}",
                    describe(owner)
                );
            }
            continue;
        }
        settings.push(Setting { time: f64::NEG_INFINITY, point: 0, owner, value });
    }
    Ok(Timeline::new(settings, false))
}
