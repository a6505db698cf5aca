//! Held-out scores from the diagnostics of the later events, which are far quicker than a forecast.

use std::iter::empty;
use std::ops::Range;

use itertools::Itertools;

use super::baselines::Baselines;
use super::evaluation::Found;
use crate::analysis::standings;
use crate::data::{History, Row, Side};
use crate::design::Part;
use crate::estimate::Fit;
use crate::statistics::Statistics;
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
    // Otherwise the baselines need a forecast, to know which events are going on.
    if earlier.part() == Part::Tie {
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
    let (closures, full) = (history.closures(), history.riskset().unrestricted());
    let (mut baselines, key) = (Baselines::new(history), |row: Row| (row.block as usize, row.dyad));
    let row_of = |event: usize| history.row_of(&history.events()[event]);
    let presence = history.presence().into_iter();
    let mut comings = presence.flat_map(|it| it.actors.intervals.changes()).peekable();
    let mut closings = closures.into_iter().flat_map(|it| it.rows.changes()).peekable();
    // Each actor's rows with a past.
    let mut of_actors = vec![Vec::new(); history.actors().len()];
    for point in 0..block.end {
        let era = closures.map_or(0, |it| it.era(history.moment(point).date));
        let is_at_risk = |row: Row| {
            history.are_present([row.dyad.sender, row.dyad.receiver].into_iter(), point)
                && !closures.is_some_and(|it| it.ranks.contains(era, full.id(row)))
        };
        let actors = comings.peeking_take_while(|it| it.0 <= history.era_of(point));
        let closed = closings.peeking_take_while(|it| it.0 <= era).map(|it| full.row(it.1));
        for row in actors.flat_map(|it| &of_actors[it.1 as usize]).copied().chain(closed) {
            baselines.set_counted(key(row), is_at_risk(row));
        }
        for (event, rows) in
            history.scorable(point).take_while(|_| point >= block.start).zip(rows.by_ref())
        {
            let [frequency, recency] = baselines.ranks(key(row_of(event)), rows, empty());
            found[1].push((-rows.ln(), (rows + 1.0) / 2.0));
            found[2].push((f64::NAN, frequency));
            found[3].push((f64::NAN, recency));
        }
        for row in history.event_range(point).map(row_of) {
            baselines.add(key(row), point, || {
                Side::BOTH.iter().for_each(|it| of_actors[it.actor(row.dyad) as usize].push(row));
                is_at_risk(row)
            });
        }
    }
}
