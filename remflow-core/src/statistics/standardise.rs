//! `scaling="std"`. The mean and variance over a risk set are its moments at β = 0, so the
//! evaluators find them without visiting the background.

use crate::data::Side;
use crate::design::{
    ActorKeys, Binary, ColumnInfo, ColumnKind, Design, Expr, Leaf, Node, RiskSets, TapeColumns,
    Unary,
};
use crate::effects::{Notes, Standard};
use crate::math::Order;
use crate::sums::{Moments, Worker, fold_with, map_steps};
use crate::support::{Control, Result, refuse};

/// Values whose spread is below this share of their mean differ only by rounding.
const ROUNDING: f64 = 1e-14;

/// What values with this mean and variance over some rows are multiplied by.
pub(crate) fn scale(mean: f64, variance: f64, rows: f64) -> f64 {
    let deviation = (variance * rows / (rows - 1.0)).sqrt();
    if rows > 1.0 && deviation > ROUNDING * mean.abs() { deviation.recip() } else { 0.0 }
}

/// For a forecast, which fills in the mean and the scale. Each sender's choice has its own.
pub(super) fn standard(risk_sets: &RiskSets, raw: Expr, notes: &mut Notes) -> Expr {
    let [mean, scale] = [(); 2].map(|()| match risk_sets.is_choice() {
        true => Leaf::empty::<ActorKeys>(&risk_sets.history).on(Side::Sender),
        false => Expr::new(Node::Global([0.0].into())),
    });
    // Only the sign of a common factor is left, so the values need not move with that of decay.
    let (raw, factor) = without_common_factor(&raw);
    let negative = Expr::constant(0.0) - factor.clone();
    let sign = factor.map(Unary::Positive) - negative.map(Unary::Positive);
    let standardised = (raw.clone() - mean.clone()) * (scale.clone() * sign);
    notes.standards.push(Standard { risk_sets: risk_sets.unrestricted(), raw, mean, scale });
    standardised
}

/// A statistic without a series that multiplies all its rows, such as that of decay; and that or 1.
fn without_common_factor(expr: &Expr) -> (Expr, Expr) {
    match expr.node() {
        Node::Binary(Binary::Mul, own, factor) if matches!(factor.node(), Node::Global(_)) => {
            (own.clone(), factor.clone())
        }
        _ => (expr.clone(), Expr::constant(1.0)),
    }
}

/// The design whose only column is `expr`.
fn alone(risk_sets: &RiskSets, expr: &Expr, control: &Control) -> Result<Design> {
    let exprs = vec![vec![expr.clone()]; risk_sets.blocks()];
    let columns = TapeColumns::new(risk_sets, exprs, risk_sets.log_counts(control)?)?;
    Design::of_tape(vec![ColumnInfo::new(String::new(), ColumnKind::Statistic, None)], columns)
}

/// The first step at which a 0/1 `indicator` is 1 on some row.
pub(super) fn first_step_with(
    risk_sets: &RiskSets,
    indicator: Expr,
    control: &Control,
) -> Result<Option<usize>> {
    let alone = alone(risk_sets, &indicator, control)?;
    let has_any = |step: usize, moments: &Moments| {
        (alone.observed().reference(step)[0] + moments.mean[0]) * alone.rows_at(step) as f64 > 0.5
    };
    Ok(map_steps(&alone, &[0.0], Order::Score, control, has_any)?.iter().position(|&it| it))
}

pub(super) fn standardised(risk_sets: &RiskSets, expr: Expr, control: &Control) -> Result<Expr> {
    let risk_sets = risk_sets.unrestricted();
    // Without that factor the values stand still between events, and running sums serve.
    let (own, factor) = without_common_factor(&expr);
    let alone = alone(&risk_sets, &own, control)?;
    let tape = &alone.tape_columns().expect("it has a tape").tape;
    let add = |found: &mut Vec<_>, step: usize, moments: &Moments| {
        found.push((alone.observed().reference(step)[0] + moments.mean[0], moments.covariance[0]));
    };
    let by_chunk = fold_with(&alone, &[0.0], control, Worker::guard_variance, Vec::new, add)?;
    let (mut means, mut variances): (Vec<f64>, Vec<f64>) = by_chunk.into_iter().flatten().unzip();
    // Rounding must not make a series of the mean of values that stand still.
    for step in (1..means.len())
        .filter(|&step| !own.reads().time && !risk_sets.is_choice() && tape.is_still(step))
    {
        (means[step], variances[step]) = (means[step - 1], variances[step - 1]);
    }
    if let Node::Global(factors) = factor.node() {
        for (mean, variance, factor) in itertools::izip!(&mut means, &mut variances, &**factors) {
            (*mean, *variance) = (*mean * factor, *variance * factor * factor);
        }
    }
    if variances.iter().any(|variance| !variance.is_finite()) {
        refuse!(
            "the values are too large to be standardised; rescale the weights or the covariate"
        );
    }
    let scales = (0..means.len())
        .map(|step| scale(means[step], variances[step], risk_sets.row_count(step) as f64));
    let scales = Vec::from_iter(scales);
    Ok((expr - Expr::global(means)) * Expr::global(scales))
}
