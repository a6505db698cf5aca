//! Held-out scores from the diagnostics of the later events, which are far quicker than a forecast.

use std::iter::empty;
use std::ops::Range;

use super::baselines::Baselines;
use super::evaluation::Found;
use crate::analysis::standings;
use crate::data::History;
use crate::design::Part;
use crate::estimate::Fit;
use crate::statistics::Statistics;
use crate::sums::RowKey;
use crate::support::{Control, Result};

/// The scores of the time points `block` under a fit of earlier ones. Those that need a forecast
/// are left empty.
pub(super) fn scores(
    fitted: &[(Statistics, Fit)],
    block: &Range<usize>,
    control: &Control,
) -> Result<Found> {
    let mut found = Found::default();
    let [(earlier, fit)] = fitted else { return Ok(found) };
    let history = earlier.history();
    let applies = matches!(earlier.part(), Part::Tie | Part::Duration)
        && earlier.tape_columns().is_some()
        && !history.is_of_mutual_choices()
        && fit.half_lives.is_empty()
        && fit.shifts().is_empty();
    if !applies {
        return Ok(found);
    }
    let later = earlier.provenance().changed(|spec| {
        (spec.options.first, spec.options.last) = (block.start + 1, Some(block.end));
    });
    // A forecast has a value for what statistics refuse, such as the log of 0.
    let Ok(later) = later.compute(history, control) else { return control.check().map(|()| found) };
    // The later events of length 0 must not move the rate of the ends.
    let mut beta = fit.coefficients.to_vec();
    for (ends, sign) in [(earlier.instant_ends(), -1.0), (later.instant_ends(), 1.0)] {
        ends.into_iter().for_each(|it| beta[it.column] += sign * it.gain);
    }
    let standings = standings(&later, &beta, control)?;
    found[0].extend(standings.iter().map(|it| (it.log_probability, it.rank)));
    // Otherwise the baselines need a forecast, to know more of a row than its actors.
    let has_plain_rows = earlier.part() == Part::Tie
        && history.closures().is_none()
        && history.riskset().blocks() == 1;
    if has_plain_rows {
        add_baselines(history, block, standings.iter().map(|it| it.rows), &mut found);
    }
    Ok(found)
}

/// `rows` has the number of rows at risk for each event of the `block`.
fn add_baselines(
    history: &History,
    block: &Range<usize>,
    mut rows: impl Iterator<Item = f64>,
    found: &mut Found,
) {
    let (mut baselines, mut era) = (Baselines::new(history), None);
    let key = |event: usize| (0, history.events()[event].dyad);
    // An actor who enters with an event, and never leaves, is present wherever it has a past.
    let stays =
        history.presence().is_none() || history.enters_by_event() && !history.has_absences();
    for point in 0..block.end {
        let is_at_risk = |(_, dyad): RowKey| {
            stays || history.are_present([dyad.sender, dyad.receiver].into_iter(), point)
        };
        if point >= block.start
            && !stays
            && era.replace(history.era_of(point)) != Some(history.era_of(point))
        {
            baselines.recount(is_at_risk);
        }
        for (event, rows) in
            history.scorable(point).take_while(|_| point >= block.start).zip(rows.by_ref())
        {
            let [frequency, recency] = baselines.ranks(key(event), rows, empty());
            found[1].push((-rows.ln(), (rows + 1.0) / 2.0));
            found[2].push((f64::NAN, frequency));
            found[3].push((f64::NAN, recency));
        }
        history
            .event_range(point)
            .map(key)
            .for_each(|key| baselines.add(key, point, || is_at_risk(key)));
    }
}
