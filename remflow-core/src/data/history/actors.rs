//! Who the actors are, and which ids they get.

use itertools::Itertools;

use super::events::{Events, HistoryOptions};
use super::labels::{Dictionary, Labels};
use super::riskset::{RiskSetKind, Side};
use crate::support::{Result, Warning, limits, listed, quoted, refuse};

pub(super) fn actors(
    table: &Events,
    rows: &[usize],
    options: &HistoryOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Dictionary> {
    let mut of = |sides: &[Side], given: &Option<Labels>, argument: &str| {
        let seen = sides.iter().flat_map(|&side| {
            let observed = [&table.senders, &table.receivers][side as usize];
            let manual = options
                .manual_riskset
                .iter()
                .map(move |it| [&it.senders, &it.receivers][side as usize]);
            observed.used(rows.iter().copied()).chain(manual.flat_map(|it| it.used(0..it.len())))
        });
        after_given(Dictionary::sorted(seen), given.as_ref(), argument, options, warnings)
    };
    let actors = match options.two_mode {
        true if options.actors.is_some() => {
            refuse!("with two_mode=True, senders= and receivers= take the place of actors=")
        }
        true => {
            let senders = of(&[Side::Sender], &options.senders, "senders")?;
            senders.with_second_mode(of(&[Side::Receiver], &options.receivers, "receivers")?)
        }
        false if options.senders.is_some() || options.receivers.is_some() => {
            refuse!("senders= and receivers= apply only with two_mode=True; use actors=")
        }
        false => of(&Side::BOTH, &options.actors, "actors")?,
    };
    limits::check("the number of actors", actors.names().len(), limits::ACTORS)?;
    Ok(actors)
}

fn after_given(
    seen: Dictionary,
    labels: Option<&Labels>,
    argument: &str,
    options: &HistoryOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Dictionary> {
    let Some(labels) = labels else { return Ok(seen) };
    let mut given = Vec::new();
    for row in 0..labels.len() {
        match labels.get(row) {
            Some(label) if !label.is_empty() => given.push(label),
            _ => refuse!("item {} of {argument} is missing or empty", row + 1),
        }
    }
    if let Some(repeated) = given.iter().duplicates().next() {
        refuse!("{argument} lists {} more than once", quoted(repeated));
    }
    if options.riskset == RiskSetKind::Manual {
        let idle: Vec<_> = given.extract_if(.., |label| seen.id(label).is_none()).collect();
        if !idle.is_empty() {
            warnings.push(Warning::input(format!(
                "with riskset='manual', {argument}= adds nobody: {} left out",
                listed(idle)
            )));
        }
    }
    Ok(Dictionary::new(given.into_iter().chain(seen.names().iter().map(String::as_str))))
}
