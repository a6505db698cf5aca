//! Held-out scores from the diagnostics of the later events, which are far quicker than a forecast.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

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
    // Otherwise the baselines would need to know more of a row than its actors.
    let applies = history.model() == Model::Tie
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
        if point >= block.start {
            baselines.follow_presence(point);
        }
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
    /// Those of them that have an absent actor, as of the `era`.
    absent: FxHashSet<Dyad>,
    era: Option<usize>,
    /// For each of the two values, a Fenwick tree of how many of the other dyads have it.
    trees: [Vec<i32>; 2],
}

impl<'a> RunningBaselines<'a> {
    fn new(history: &'a History) -> Self {
        let trees = [history.events().len(), history.time_points()].map(|most| vec![0; most + 1]);
        let (dyads, absent, era) = Default::default();
        Self { history, dyads, absent, era, trees }
    }

    fn add(&mut self, event: usize, point: usize) {
        let dyad = self.history.events()[event].dyad;
        if !self.history.are_present([dyad.sender, dyad.receiver].into_iter(), point) {
            // The dyad may be new, and stay absent.
            self.era = None;
        }
        let own = self.dyads.entry(dyad).or_default();
        let old = std::mem::replace(own, [own[0] + 1, point + 1]);
        if !self.absent.contains(&dyad) {
            count(&mut self.trees, old, -1);
            count(&mut self.trees, *own, 1);
        }
    }

    fn follow_presence(&mut self, point: usize) {
        let history = self.history;
        // An actor who enters with an event, and never leaves, is present wherever it has a past.
        let stays =
            history.presence().is_none() || history.enters_by_event() && !history.has_absences();
        let era = history.era_of(point);
        if stays || self.era.replace(era) == Some(era) {
            return;
        }
        for (&dyad, &values) in &self.dyads {
            match history.are_present([dyad.sender, dyad.receiver].into_iter(), point) {
                true if self.absent.remove(&dyad) => count(&mut self.trees, values, 1),
                false if self.absent.insert(dyad) => count(&mut self.trees, values, -1),
                _ => {}
            }
        }
    }

    fn ranks(&self, event: usize, rows: f64) -> [f64; 2] {
        let own = self.dyads.get(&self.history.events()[event].dyad).copied().unwrap_or_default();
        let at_risk = (self.dyads.len() - self.absent.len()) as f64;
        [0, 1].map(|by| {
            let above = |value: usize| {
                let nodes =
                    std::iter::successors(Some(value), |&at| (at > 0).then(|| at & (at - 1)));
                at_risk - f64::from(nodes.map(|at| self.trees[by][at]).sum::<i32>())
            };
            (above(own[by]) + own[by].checked_sub(1).map_or(rows, above) + 1.0) / 2.0
        })
    }
}

/// Counts a dyad with these `values` in or out of the `trees`. A value of 0 is in none.
fn count(trees: &mut [Vec<i32>; 2], values: [usize; 2], change: i32) {
    for (tree, mut at) in trees.iter_mut().zip(values) {
        while (1..tree.len()).contains(&at) {
            tree[at] += change;
            at += at & at.wrapping_neg();
        }
    }
}
