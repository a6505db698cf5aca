//! Held-out scores from the diagnostics of the later events, which are far quicker than a forecast.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::evaluation::Found;
use crate::analysis::standings;
use crate::data::{Dyad, History, Model};
use crate::estimate::Fit;
use crate::statistics::Statistics;
use crate::support::{Control, Result};

/// The scores of the time points `block` under a fit of earlier ones, unless this way does not apply.
pub(super) fn scores(
    fitted: &[(Statistics, Fit)],
    block: &Range<usize>,
    control: &Control,
) -> Result<Option<Found>> {
    let [(earlier, fit)] = fitted else { return Ok(None) };
    let (history, beta) = (earlier.history(), fit.coefficients.to_vec());
    // The baselines take every row with a past to be at risk.
    let stays =
        history.presence().is_none() || (history.enters_by_event() && !history.has_absences());
    let applies = history.model() == Model::Tie
        && stays
        && history.closures().is_none()
        && history.riskset().blocks() == 1
        && earlier.tape_columns().is_some()
        && !history.is_of_mutual_choices()
        && fit.half_lives.is_empty()
        && fit.shifts().is_empty();
    if !applies {
        return Ok(None);
    }
    let later = earlier.provenance().changed(|spec| {
        (spec.options.first, spec.options.last) = (block.start + 1, Some(block.end));
    });
    // A forecast has a value for what statistics refuse, such as the log of 0.
    let Ok(later) = later.compute(history, control) else { return control.check().map(|()| None) };
    let mut found = Found::default();
    let mut standings = standings(&later, &beta, control)?.into_iter();
    let mut baselines = RunningBaselines::new(history);
    for point in 0..block.end {
        for (event, standing) in
            history.scorable(point).take_while(|_| point >= block.start).zip(standings.by_ref())
        {
            let rows = standing.rows;
            let [frequency, recency] = baselines.ranks(event, rows);
            found[0].push((standing.log_probability, standing.rank));
            found[1].push((-rows.ln(), (rows + 1.0) / 2.0));
            found[2].push((f64::NAN, frequency));
            found[3].push((f64::NAN, recency));
        }
        history.event_range(point).for_each(|event| baselines.add(event, point));
    }
    Ok(Some(found))
}

/// The ranks of [`Baselines`](super::baselines::Baselines), from running counts.
struct RunningBaselines<'a> {
    history: &'a History,
    /// For each dyad with a past: its events, and the time point after its latest.
    dyads: FxHashMap<Dyad, [usize; 2]>,
    /// For each of the two, a Fenwick tree of how many dyads have each value.
    trees: [Vec<i32>; 2],
}

impl<'a> RunningBaselines<'a> {
    fn new(history: &'a History) -> Self {
        let trees = [history.events().len(), history.time_points()].map(|most| vec![0; most + 1]);
        Self { history, dyads: FxHashMap::default(), trees }
    }

    fn add(&mut self, event: usize, point: usize) {
        let own = self.dyads.entry(self.history.events()[event].dyad).or_default();
        let old = std::mem::replace(own, [own[0] + 1, point + 1]);
        for (tree, old, new) in itertools::izip!(&mut self.trees, old, *own) {
            for (mut at, change) in [(old, -1), (new, 1)] {
                while (1..tree.len()).contains(&at) {
                    tree[at] += change;
                    at += at & at.wrapping_neg();
                }
            }
        }
    }

    fn ranks(&self, event: usize, rows: f64) -> [f64; 2] {
        let own = self.dyads.get(&self.history.events()[event].dyad).copied().unwrap_or_default();
        [0, 1].map(|by| {
            let above = |value: usize| {
                let nodes =
                    std::iter::successors(Some(value), |&at| (at > 0).then(|| at & (at - 1)));
                self.dyads.len() as f64 - f64::from(nodes.map(|at| self.trees[by][at]).sum::<i32>())
            };
            (above(own[by]) + own[by].checked_sub(1).map_or(rows, above) + 1.0) / 2.0
        })
    }
}
