//! Case-control sampling: the observed rows, and others drawn uniformly without replacement.

use itertools::Itertools;

use super::{Samples, Sampling};
use crate::data::Row;
use crate::design::RiskSets;
use crate::support::{Result, Warning, counted, random_stream, refuse};

/// Refuses a sample of `size` rows that cannot hold the observed rows, and warns if it holds
/// nothing else.
pub(super) fn check(size: usize, risk_sets: &RiskSets) -> Result<Option<Warning>> {
    let history = &risk_sets.history;
    let crowded = (0..risk_sets.steps()).filter(|&step| {
        risk_sets.has_events(step) && history.event_range(risk_sets.point(step)).len() >= size
    });
    let cases = crowded
        .map(|step| (risk_sets.observed(step).map(|row| risk_sets.id(row)).unique().count(), step));
    let Some((cases, step)) = cases.max() else { return Ok(None) };
    let found = || {
        format!(
            "samp_num is {size}, but time point {} has {}",
            risk_sets.point(step) + 1,
            counted(cases, "distinct observed row")
        )
    };
    if cases > size {
        refuse!("{}; raise samp_num well above that", found());
    }
    Ok((cases == size && (size as u64) < risk_sets.row_count(step)).then(|| {
        Warning::input(format!(
            "{}, so no other row is drawn there and the fit ignores them all; raise samp_num",
            found()
        ))
    }))
}

/// Adds the sample of a step of a tie model. It does not depend on which other steps are selected.
pub(super) fn draw(sampling: Sampling, risk_sets: &RiskSets, step: usize, out: &mut Samples) {
    let before = risk_sets.history.membership().map_or(0, |sequence| sequence.first_point);
    let (mut random, at_risk) =
        (random_stream(sampling.seed, before + risk_sets.point(step)), risk_sets.riskset_at(step));
    let cases = cases(risk_sets, step).map(|row| risk_sets.position(step, row));
    let cases: Vec<u64> = cases.sorted_unstable().dedup().collect();
    let others = at_risk.size() as usize - cases.len();
    let controls = others.min(sampling.rows - cases.len());
    // The k-th row that is not a case.
    let skipping_cases = |k: usize| {
        cases.iter().fold(k as u64, |position, &case| position + u64::from(case <= position))
    };
    let drawn = rand::seq::index::sample(&mut random, others, controls).into_iter();
    let drawn = drawn.map(|k| (skipping_cases(k), others as f64 / controls as f64));
    let mut rows = Vec::from_iter(drawn.chain(cases.iter().map(|&case| (case, 1.0))));
    rows.sort_unstable_by_key(|row| row.0);
    if at_risk.size() < risk_sets.history.riskset().size() {
        rows.iter_mut().for_each(|(id, _)| *id = risk_sets.id(at_risk.row(*id)));
    }
    let place = |row| rows.partition_point(|it| it.0 < risk_sets.id(row)) as u64;
    out.push(&rows, risk_sets.observed(step).map(place).collect());
}

/// The rows of the events that end a step's wait, as far as they are at risk at the step. All nodes
/// of a wait thus have one sample.
fn cases(risk_sets: &RiskSets, step: usize) -> impl Iterator<Item = Row> {
    let (history, point) = (&risk_sets.history, risk_sets.point(step));
    let at_risk = (!risk_sets.has_events(step)).then(|| risk_sets.riskset_at(step));
    let events =
        (point < history.time_points()).then(|| history.scorable(point)).into_iter().flatten();
    let rows = events.map(|event| history.row_of(&history.events()[event]));
    rows.filter(move |&row| at_risk.as_ref().is_none_or(|it| it.position(row).is_some()))
}
