//! Small guided samples of a share of the steps: to fit the guide, and to start a long fit.

use itertools::Itertools;
use ndarray::{Array2, Axis, aview1};

use super::guide::{PastIndex, windows_for};
use super::guided::GuidedSampler;
use super::mixture::{Mixture, Targets};
use super::{ChosenStep, Sampling, row_with_id, store};
use crate::design::{
    ColumnInfo, ColumnKind, Design, Part, RiskSets, RowCursor, RowSource, TapeColumns,
};
use crate::math::{Derivatives, Objective, Order, linalg, newton, packed};
use crate::statistics::{Provenance, Statistics};
use crate::sums::{Moments, fold_steps, map_steps};
use crate::support::{Control, Result};

/// The size of a pilot sample.
const PILOT_STEPS: usize = 1000;
const PILOT_DRAWS: usize = 24;
/// A pilot's penalty on each coefficient, in units of its statistic's variance over the events.
const RIDGE: f64 = 0.3;
/// The sample from which a long fit starts: its draws, its most steps, and its floats for each
/// core-second of a pass, within bounds.
const START_DRAWS: usize = 12;
const START_STEPS: usize = 60_000;
const FLOATS_PER_SECOND: f64 = 2.5e6;
const START_FLOATS: [f64; 2] = [7e6, 21e6];
/// Drifting statistics hold floats for each node, which are taken off those, down to this share.
const LEAST_SHARE: f64 = 0.4;
/// For each statistic, a node has a reference value, an anchor and an offset.
const FLOATS_PER_NODE: usize = 3;
/// Where a pass takes more core-seconds than this, its guide is worth a second round.
const SECOND_ROUND_SECONDS: f64 = 6.0;

/// The mixture whose draws come nearest to the rates of the model, as `rounds` pilot samples show them.
pub(super) fn fit_guide(
    columns: &TapeColumns,
    past: &PastIndex,
    sampling: Sampling,
    rounds: usize,
    control: &Control,
) -> Result<Mixture> {
    let (sets, quiet) = (&columns.risk_sets, &control.quiet());
    let even = Mixture::even(windows_for(sets.history.events().len()), sets.kind.part());
    let is_drawn = |step: usize| sets.kind.rows_before_ends(sets, step) > sampling.rows as u64;
    let steps = steps_with_events(sets, PILOT_STEPS, PILOT_DRAWS).0;
    if !steps.iter().any(|it| is_drawn(it.step)) {
        return Ok(even);
    }
    control.begin("fitting the guide", 0);
    let mut mixture = even.clone();
    for round in 0..rounds {
        // A component that one round has dropped gets another chance.
        mixture = mixture.blended(&even, 0.2);
        let seed = !sampling.seed.wrapping_add(round as u64);
        let unnamed =
            vec![ColumnInfo::new(String::new(), ColumnKind::Statistic, None); columns.len()];
        let pilot = draw(columns, unnamed, past, &mixture, seed, &steps, quiet)?;
        let sampler = GuidedSampler::new(columns, past, &mixture, seed);
        mixture = mixture.fitted(&targets(&pilot, sets, &steps, sampler, quiet)?);
    }
    Ok(mixture)
}

fn draw(
    columns: &TapeColumns,
    infos: Vec<ColumnInfo>,
    past: &PastIndex,
    mixture: &Mixture,
    seed: u64,
    steps: &[ChosenStep],
    control: &Control,
) -> Result<Design> {
    let sets = &columns.risk_sets;
    let (rows, observed) = store(
        columns,
        steps,
        || GuidedSampler::new(columns, past, mixture, seed),
        GuidedSampler::draw,
        control,
    )?;
    Ok(Design::new(&sets.history, sets.kind.part(), infos, RowSource::Stored(rows), observed))
}

/// At most `most` of the steps that have events, evenly spread, and their share of all such steps.
fn steps_with_events(sets: &RiskSets, most: usize, draws: usize) -> (Vec<ChosenStep>, f64) {
    let all =
        Vec::from_iter((0..sets.steps()).filter(|&step| sets.observed(step).next().is_some()));
    let count = most.min(all.len());
    let chosen = |at: usize| ChosenStep {
        step: all[at * all.len() / count],
        draws,
        waiting_time: 0.0,
        is_scored: true,
    };
    ((0..count).map(chosen).collect(), count as f64 / all.len() as f64)
}

/// The drawn rows of a pilot, weighted by their expected events and by their pull on the fit.
fn targets(
    pilot: &Design,
    sets: &RiskSets,
    steps: &[ChosenStep],
    mut sampler: GuidedSampler,
    control: &Control,
) -> Result<Targets> {
    let (beta, covariance) = fit(pilot, control)?;
    let moments =
        map_steps(pilot, &beta, Order::Score, control, |_, it| (it.log_total, it.mean.clone()))?;
    let (mut targets, mut cursor) = (Targets::default(), RowCursor::new(pilot));
    for (at, (chosen, (log_total, mean))) in steps.iter().zip(moments).enumerate() {
        let (ids, weights) = (pilot.row_ids(at)?, pilot.weights(at).unwrap_or_default());
        let rows = &cursor.rows(at).matrix() - &aview1(pilot.observed().reference(at));
        let expected =
            (rows.dot(&aview1(&beta)) - log_total).exp() * pilot.observed().rows(at).len() as f64;
        let centred = rows - aview1(&mean);
        let distances = (centred.dot(&covariance) * &centred).sum_axis(Axis(1));
        let drawn = (0..ids.len()).filter(|&row| weights[row] > 1.0).map(|row| {
            let weight = weights[row] * expected[row] * (1.0 + distances[row]).sqrt();
            (row_with_id(sets, chosen.step, ids[row]).dyad, weight)
        });
        sampler.add_targets(chosen.step, drawn.filter(|it| it.1.is_normal()), &mut targets);
    }
    Ok(targets)
}

/// The coefficients of a pilot in ordinal time, and the inverse of the information of one event.
/// The penalty keeps them finite whatever the model.
pub(in crate::statistics) fn fit(
    pilot: &Design,
    control: &Control,
) -> Result<(Vec<f64>, Array2<f64>)> {
    let (observed, count) = (pilot.observed(), pilot.names().len());
    let variances =
        observed.values.var_axis(Axis(0), 0.0).mapv(|it| if it.is_normal() { it } else { 1.0 });
    let mut objective = |beta: &[f64]| {
        let add = |sum: &mut Derivatives, step: usize, moments: &Moments| {
            for event in observed.at(step) {
                let distance = &aview1(event) - &aview1(observed.reference(step));
                sum.value += distance.dot(&aview1(beta)) - moments.log_total;
                packed::add_scaled(
                    &mut sum.gradient,
                    1.0,
                    &(distance - aview1(&moments.mean)).to_vec(),
                );
                packed::add_scaled(&mut sum.information, 1.0, &moments.covariance);
            }
        };
        let mut sum = Derivatives::zeros(count);
        fold_steps(pilot, beta, control, || Derivatives::zeros(count), add)?
            .iter()
            .for_each(|part| sum.append(part));
        for (k, variance) in variances.iter().enumerate() {
            sum.value -= RIDGE * variance * beta[k] * beta[k] / 2.0;
            sum.gradient[k] -= RIDGE * variance * beta[k];
            sum.information[packed::at(k, k)] += RIDGE * variance;
        }
        Ok(sum)
    };
    let (start, ranges) = (vec![0.0; count], (3.0 * variances.sqrt()).to_vec());
    let at_start = objective.evaluate(&start)?;
    let found = newton::maximise_roughly(&mut objective, start, at_start, ranges)?;
    let inverse = linalg::inverse(&found.derivatives.information_matrix());
    Ok((
        found.beta,
        inverse.unwrap_or_else(|| Array2::zeros((count, count))) * observed.values.nrows() as f64,
    ))
}

impl Statistics {
    /// A small sample whose likelihood is about a share of theirs, and that share. `None` unless
    /// they come from one tape. The longer a pass takes in `core_seconds`, the larger it is.
    pub(crate) fn rough_sample(
        &self,
        core_seconds: f64,
        control: &Control,
    ) -> Result<Option<(Self, f64)>> {
        let Some(columns) = self.tape_columns() else { return Ok(None) };
        let (sets, sampling, quiet) =
            (&columns.risk_sets, Sampling::guided(START_DRAWS, 0), &control.quiet());
        let floats = (FLOATS_PER_SECOND * core_seconds).clamp(START_FLOATS[0], START_FLOATS[1]);
        let nodes = if self.columns().iter().any(|it| it.drifts) {
            self.steps() - sets.points.len().min(self.steps())
        } else {
            0
        };
        let floats =
            (floats - (FLOATS_PER_NODE * nodes * columns.len()) as f64).max(LEAST_SHARE * floats);
        let most = START_STEPS.min(floats as usize / (2 * START_DRAWS) / (columns.len() + 2));
        // All rows of the ends are kept, however many they are.
        let ends = |step: usize| sets.row_count(step) - sets.kind.rows_before_ends(sets, step);
        let ends = if self.part() == Part::Duration {
            (0..sets.steps()).map(ends).max().unwrap_or(0)
        } else {
            0
        };
        let most = most * START_DRAWS / (START_DRAWS + ends as usize);
        let (mut steps, share) = steps_with_events(sets, most.max(1), START_DRAWS);
        if !self.is_ordinal() {
            steps = with_exposure(sets, steps, share, most.max(1));
        }
        let past = PastIndex::new(self.history());
        let mixture = fit_guide(
            columns,
            &past,
            sampling,
            if core_seconds > SECOND_ROUND_SECONDS { 2 } else { 1 },
            quiet,
        )?;
        let design = draw(columns, self.columns().to_vec(), &past, &mixture, 0, &steps, quiet)?;
        Ok(Some((Self::assemble(design, Provenance::default()), share)))
    }
}

/// Adds about `count` steps that stand for a `share` of all waiting time. A long wait is likelier to
/// be among them. Steps that are there only for their events need no draws.
fn with_exposure(
    sets: &RiskSets,
    events: Vec<ChosenStep>,
    share: f64,
    count: usize,
) -> Vec<ChosenStep> {
    let (all, mut reached) = (0..sets.steps(), 0.5);
    let total: f64 = all.clone().map(|step| sets.waiting_time(step)).sum();
    let waits = all.filter_map(|step| {
        let size = (sets.waiting_time(step) / total).midpoint(1.0 / sets.steps() as f64);
        let chance = if count >= sets.steps() { 1.0 } else { (count as f64 * size).min(1.0) };
        reached += chance;
        (reached >= 1.0).then(|| {
            reached -= 1.0;
            let draws = START_DRAWS * (count as f64 * size).clamp(1.0, 50.0) as usize;
            ChosenStep {
                step,
                draws,
                waiting_time: share * sets.waiting_time(step) / chance,
                is_scored: false,
            }
        })
    });
    let merged = waits.merge_join_by(events, |wait, event| wait.step.cmp(&event.step));
    merged
        .map(|both| match both.left_and_right() {
            (Some(wait), event) => ChosenStep { is_scored: event.is_some(), ..wait },
            (None, event) => ChosenStep { draws: 1, ..event.expect("one of the two is there") },
        })
        .collect()
}
