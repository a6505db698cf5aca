//! A mixing table: an indicator for each pair of the two actors' levels.

use itertools::{Itertools, iproduct};

use super::actor_covariates::TABLE;
use crate::data::Side;
use crate::design::{Binary, Expr};
use crate::effects::context::Context;
use crate::effects::levels::{self, Level, REFERENCE};
use crate::effects::missing::Unknown;
use crate::effects::{Built, Effect, Parameter};
use crate::formula::Family::Covariate;
use crate::formula::Value;
use crate::support::{Result, limits, quoted, refuse};

pub(super) const MIXING: Effect = Effect::new(
    Covariate,
    "mixing",
    "One indicator for each pair of levels but the reference. Undirected pairs have no order.",
    "1 if x(i) = a and x(j) = b",
    mixing,
)
.taking(&[Parameter::VARIABLE, TABLE, REFERENCE]);

fn mixing(cx: &Context) -> Result<Built> {
    let (history, timeline) = (cx.history(), cx.actor_timeline(None, Unknown::Level)?);
    let on_side = |side: Side| {
        let own =
            timeline.settings.iter().filter(|it| history.riskset().mode(side).contains(&it.owner));
        levels::levels(cx, cx.actor_table()?, &Vec::from_iter(own.map(|it| it.value)))
    };
    let (rows, columns) = (on_side(Side::Sender)?, on_side(Side::Receiver)?);
    limits::check("the number of statistics", rows.len() * columns.len() / 2, limits::STATISTICS)?;
    let (row, column) = match cx.call.argument("reference") {
        Some(Value::List(pair)) if pair.len() == 2 => (pair.first(), pair.last()),
        level => (level, level),
    };
    let is_given = row.is_some();
    let reference = (levels::position(row, &rows)?, levels::position(column, &columns)?);
    // A level with one actor has no pair within itself.
    let members = timeline
        .settings
        .iter()
        .map(|it| ((it.value + 0.0).to_bits(), it.owner))
        .unique()
        .counts_by(|it| it.0);
    let is_alone = |level: &Level| {
        history.membership().is_none() && members.get(&level.1.to_bits()) == Some(&1)
    };
    let is_ordered = history.riskset().is_directed();
    let occurs = |&(a, b): &(usize, usize)| {
        (is_ordered || a <= b) && !(rows[a] == columns[b] && is_alone(&rows[a]))
    };
    let mut pairs = Vec::from_iter(iproduct!(0..rows.len(), 0..columns.len()).filter(occurs));
    let is_reference =
        |&it: &(usize, usize)| it == reference || (!is_ordered && (it.1, it.0) == reference);
    let reference = match pairs.iter().position(is_reference) {
        None if is_given => refuse!("no two actors have the pair of levels in reference"),
        found => pairs.get(found.unwrap_or(0)).copied().unwrap_or_default(),
    };
    if cx.is_given_sender() {
        // All rows of a choice have one sender, so each of its levels needs a reference.
        let by_sender = pairs.chunk_by(|a, b| a.0 == b.0);
        let left_out = Vec::from_iter(
            by_sender.map(|own| *own.iter().find(|it| it.1 == reference.1).unwrap_or(&own[0])),
        );
        pairs.retain(|pair| !left_out.contains(pair));
    } else {
        pairs.retain(|&pair| pair != reference);
    }
    if pairs.is_empty() {
        refuse!(
            "{} has fewer than two pairs of levels, so there is nothing to compare",
            quoted(cx.variable()?)
        );
    }
    let values = cx.record_attribute(timeline.clone())?;
    let is = |side: Side, level: &Level| {
        values.clone().on(side).combine(Binary::Equal, Expr::constant(level.1))
    };
    let senders = Vec::from_iter(rows.iter().map(|level| is(Side::Sender, level)));
    let receivers = Vec::from_iter(columns.iter().map(|level| is(Side::Receiver, level)));
    let indicator = |(a, b): (usize, usize)| {
        let ordered = |a: usize, b: usize| senders[a].clone() * receivers[b].clone();
        let value =
            if is_ordered || a == b { ordered(a, b) } else { ordered(a, b) + ordered(b, a) };
        (format!(".{}.{}", rows[a].0, columns[b].0), value)
    };
    Ok(Built::Shared(pairs.into_iter().map(indicator).collect()))
}
