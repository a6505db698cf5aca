//! From a formula to named columns: types, standardisation and interactions, once for all effects.

use itertools::Itertools;
use rayon::prelude::*;

use super::standardise::standardised;
use super::{BASELINE, StatisticsOptions};
use crate::control::Control;
use crate::design::{Columns, Expr, Frame};
use crate::effects::{Built, Call, Context, Scaling, Split};
use crate::error::{Result, Warning};
use crate::formula::Formula;
use crate::history::History;
use crate::limits;

#[derive(Clone)]
struct Column {
    name: String,
    /// Its expression for each type of row.
    layers: Vec<Expr>,
}

pub(super) fn has_baseline(history: &History, formula: &Formula) -> bool {
    !history.is_ordinal() && formula.intercept() != Some(false)
}

pub(super) fn build(
    frame: &Frame,
    formula: &Formula,
    options: &StatisticsOptions,
    control: &Control,
    warnings: &mut Vec<Warning>,
) -> Result<(Vec<String>, Columns)> {
    let history = &frame.history;
    let (types, layers) = (history.types(), history.riskset().layers());
    let (calls, interactions) = distinct_calls(history, formula, warnings)?;
    let widths = calls.iter().map(|call| types.len().saturating_pow(call.split as u32));
    let mut count = widths.fold(
        interactions.len() + usize::from(has_baseline(history, formula)),
        usize::saturating_add,
    );
    limits::check("the number of statistics", count, limits::STATISTICS)?;

    // One walk for each call and type. A "separate" factor enters a product with all types.
    let is_factor = |index: usize| interactions.iter().any(|factors| factors.contains(&index));
    let kinds = |index: usize, call: &Call| {
        let pooled =
            call.split == Split::Ignore || (call.split == Split::Separate && is_factor(index));
        let split = if call.split == Split::Ignore { 0 } else { types.len() as u32 };
        (0..split).map(Some).chain(pooled.then_some(None))
    };
    let walks: Vec<_> = calls
        .iter()
        .enumerate()
        .flat_map(|(index, call)| kinds(index, call).map(move |kind| (call, kind)))
        .collect();
    control.begin("statistics", walks.len());
    let walk = |&(call, kind): &(&Call, Option<u32>)| {
        let result = scaled_columns(Context::new(frame, call, kind, options, control), control);
        control.advance(1);
        result
    };
    let mut results = walks.par_iter().with_max_len(1).map(walk).collect::<Vec<_>>().into_iter();

    let baseline = Column { name: BASELINE.to_owned(), layers: vec![Expr::constant(1.0); layers] };
    let mut columns = Vec::from_iter(has_baseline(history, formula).then_some(baseline));
    let mut as_factor = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let mut walked = Vec::new();
        for result in results.by_ref().take(kinds(index, call).count()) {
            let (columns, its_warnings) = result?;
            walked.extend(columns);
            warnings.extend(its_warnings);
        }
        let (main, factor) = split_by_type(call, walked, types);
        columns.extend(main);
        as_factor.push(factor);
    }
    let products = interactions.iter().map(|factors| {
        factors.iter().map(|&index| as_factor[index].len()).fold(1, usize::saturating_mul)
    });
    count = products.fold(columns.len(), usize::saturating_add);
    limits::check("the number of statistics", count, limits::STATISTICS)?;
    for factors in &interactions {
        columns.extend(
            factors.iter().map(|&index| &as_factor[index]).multi_cartesian_product().map(product),
        );
    }

    *warnings = warnings.drain(..).unique_by(|warning| warning.message.clone()).collect();
    let exprs = (0..layers)
        .map(|layer| columns.iter().map(|column| column.layers[layer].clone()).collect())
        .collect();
    Ok((columns.into_iter().map(|column| column.name).collect(), Columns::new(frame, exprs)?))
}

/// Each distinct call in order of first mention, and each distinct product as positions among them.
fn distinct_calls(
    history: &History,
    formula: &Formula,
    warnings: &mut Vec<Warning>,
) -> Result<(Vec<Call>, Vec<Vec<usize>>)> {
    let (mut calls, mut positions) = (Vec::new(), Vec::new());
    for term in formula.terms() {
        let mut call = Call::new(term, history.unit_seconds(), warnings)?;
        let (possible, reason) = match call.split {
            Split::Ignore => (Split::Ignore, ""),
            _ if history.types().is_empty() => (Split::Ignore, "the events have no types"),
            Split::Interact if history.riskset().layers() == 1 => {
                (Split::Separate, "the risk set is not extended by type")
            }
            split => (split, ""),
        };
        if possible != call.split {
            let (name, asked) = (call.effect.name, call.split);
            warnings.push(Warning::input(format!(
                "{name}(): consider_type='{asked}' is taken as '{possible}', since {reason}"
            )));
            call.split = possible;
        }
        positions.push(calls.iter().position(|known| *known == call).unwrap_or_else(|| {
            calls.push(call);
            calls.len() - 1
        }));
        limits::check("the number of statistics", calls.len(), limits::STATISTICS)?;
    }
    for factors in formula.interactions() {
        limits::check("the number of factors in a product", factors.len(), limits::FACTORS)?;
    }
    let products = formula
        .interactions()
        .iter()
        .map(|factors| factors.iter().map(|&term| positions[term]).sorted().collect());
    Ok((calls, products.unique().collect()))
}

fn scaled_columns(context: Context, control: &Control) -> Result<(Vec<Column>, Vec<Warning>)> {
    let (frame, call) = (context.frame, context.call);
    let (built, warnings) = context.build()?;
    let built = match built {
        Built::Shared(expr) if call.scaling == Scaling::Standardised => Built::Shared(
            standardised(frame, expr, control).map_err(|error| error.within(call.effect.name))?,
        ),
        built => built,
    };
    let named = match built {
        Built::Shared(expr) => vec![(String::new(), vec![expr; frame.history.riskset().layers()])],
        Built::ByLayer(named) => named,
    };
    let column = |(suffix, layers): (String, _)| Column { name: call.label() + &suffix, layers };
    Ok((named.into_iter().map(column).collect(), warnings))
}

/// The columns of a main effect, and those with which it enters a product. `walked` has a column
/// for each type if the call is split, and then those that pool all types.
fn split_by_type(
    call: &Call,
    mut walked: Vec<Column>,
    types: &[String],
) -> (Vec<Column>, Vec<Column>) {
    if call.split == Split::Ignore {
        return (walked.clone(), walked);
    }
    let pooled = walked.split_off(types.len());
    let by_type = walked
        .iter()
        .zip(types)
        .map(|(column, kind)| Column { name: format!("{}.{kind}", column.name), ..column.clone() });
    if call.split == Split::Separate {
        return (by_type.collect(), pooled);
    }
    let zero = Expr::constant(0.0);
    let on_rows_of = |(column, (layer, kind)): (Column, (usize, &String))| {
        let mut layers = vec![zero.clone(); types.len()];
        layers[layer] = column.layers[layer].clone();
        Column { name: format!("{}.{kind}", column.name), layers }
    };
    let own_type =
        walked.iter().enumerate().map(|(layer, column)| column.layers[layer].clone()).collect();
    let main = by_type.cartesian_product(types.iter().enumerate()).map(on_rows_of).collect();
    (main, vec![Column { name: call.label(), layers: own_type }])
}

fn product(factors: Vec<&Column>) -> Column {
    let in_layer = |layer: usize| {
        factors
            .iter()
            .fold(Expr::constant(1.0), |product, factor| product * factor.layers[layer].clone())
    };
    Column {
        name: factors.iter().map(|factor| &factor.name).join(":"),
        layers: (0..factors[0].layers.len()).map(in_layer).collect(),
    }
}
