//! Picks the rows of active, saturated and manual risk sets.

use rayon::prelude::*;

use super::Event;
use super::events::{HistoryOptions, ManualRiskSet};
use super::labels::Dictionary;
use super::riskset::{Dyad, RiskSet, RiskSetKind, Row, Side};
use crate::support::{Result, Warning, WarningKind, counted, listed, quoted, refuse};

pub(super) fn select(
    full: RiskSet,
    events: &[Event],
    actors: &Dictionary,
    types: &Dictionary,
    options: &HistoryOptions,
    warnings: &mut Vec<Warning>,
) -> Result<RiskSet> {
    let blocks = full.blocks() as u32;
    let block_of = |kind: u32| if blocks > 1 { kind } else { 0 };
    let observed =
        events.par_iter().map(|event| Row { dyad: event.dyad, block: block_of(event.kind) });
    match (options.riskset, &options.manual_riskset) {
        (RiskSetKind::Manual, None) => refuse!("riskset='manual' needs manual_riskset"),
        (RiskSetKind::Manual, Some(manual)) => {
            let rows = manual_rows(manual, actors, types)?;
            let rows = rows.par_iter().flat_map_iter(|&(dyad, kind)| {
                let at_risk = kind.map(block_of).map_or(0..blocks, |block| block..block + 1);
                at_risk.map(move |block| Row { dyad, block })
            });
            let given = full.restricted_to(rows.clone());
            let absent: Vec<Row> = observed.filter(|&row| given.position(row).is_none()).collect();
            let Some(first) = absent.first().map(|row| row.dyad) else { return Ok(given) };
            let completed = full.restricted_to(rows.chain(absent));
            let [sender, receiver] =
                [first.sender, first.receiver].map(|id| quoted(&actors.names()[id as usize]));
            warnings.push(Warning::new(
                WarningKind::CompletedRiskSet,
                format!(
                    "added {} to manual_riskset; the first is {sender} to {receiver}",
                    counted((completed.size() - given.size()) as usize, "observed dyad")
                ),
            ));
            Ok(completed)
        }
        (kind, Some(_)) => refuse!("manual_riskset needs riskset='manual', not riskset='{kind}'"),
        (RiskSetKind::Full, None) => Ok(full),
        (RiskSetKind::Active, None) => Ok(full.restricted_to(observed)),
        (RiskSetKind::ActiveSaturated, None) => {
            let pairs = RiskSet::full(actors.names().len(), 1, false);
            let pairs = pairs.restricted_to(observed.map(|row| Row { block: 0, ..row }));
            let rows = (0..pairs.size()).into_par_iter().flat_map_iter(|position| {
                let dyad = pairs.row(position).dyad;
                (0..blocks)
                    .flat_map(move |block| [dyad, dyad.reversed()].map(|dyad| Row { dyad, block }))
            });
            Ok(full.restricted_to(rows.filter(|row| full.allows(row.dyad))))
        }
    }
}

/// The listed dyads, each with its type if the table has types.
pub(super) fn manual_rows(
    manual: &ManualRiskSet,
    actors: &Dictionary,
    types: &Dictionary,
) -> Result<Vec<(Dyad, Option<u32>)>> {
    let length = manual.senders.len();
    if manual.receivers.len() != length || manual.types.as_ref().is_some_and(|t| t.len() != length)
    {
        refuse!("the columns of {} differ in length", manual.source.name());
    }
    if let Some(row) = manual.senders.first_blank_row().or(manual.receivers.first_blank_row()) {
        refuse!("{}: an actor's label is empty", manual.source.row(row));
    }
    let (senders, receivers) =
        (manual.senders.ids(actors), manual.receivers.ids_on(actors, Side::Receiver));
    let kinds = manual.types.as_ref().map(|labels| (labels, labels.ids(types)));
    let read = |row: usize| {
        let (Some(sender), Some(receiver)) = (senders[row], receivers[row]) else {
            refuse!("{}: an actor is missing", manual.source.row(row));
        };
        if sender == receiver {
            refuse!("{}: a self-loop cannot be at risk", manual.source.row(row));
        }
        match &kinds {
            Some((labels, ids)) if ids[row].is_none() => refuse!(
                "{}: unknown type {}; the events have {}",
                manual.source.row(row),
                quoted(labels.get(row).unwrap_or_default()),
                if types.names().is_empty() {
                    "no types".to_owned()
                } else {
                    listed(types.names())
                }
            ),
            _ => Ok((Dyad::new(sender, receiver), kinds.as_ref().and_then(|(_, ids)| ids[row]))),
        }
    };
    (0..length).map(read).collect()
}
