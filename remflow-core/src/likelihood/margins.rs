//! The *margins* of the score: its sums over the rows of each sender, dyad or other level.

use super::chunk_sum::ChunkSum;
use super::scoring::Rule;
use crate::data::Side;
use crate::sums::{Direction, MarginPasses, RowTotals, ScoreProducts, StepScore, score_products};
use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};

use super::scoring::Scoring;
use crate::design::{Group, Intercepts, Units};
use crate::math::Order;
use crate::sums::{ExposureIntervals, Labelling, StepWeights, map_steps};
use crate::support::{Control, Result, limits, refuse};

/// Totals that differ by more than this are not summed over runs of steps, which would cost digits.
const WIDE_TOTALS: f64 = 1e5;

/// Below this share of their mean, a level's expected events may be rounding error.
const NOISE: f64 = 1e-9;

impl Scoring {
    /// The score of the steps with each distinct label: labels by statistics.
    pub(crate) fn margins_by_step(
        &self,
        beta: &[f64],
        labels: &[usize],
        control: &Control,
    ) -> Result<Array2<f64>> {
        let by_step = map_steps(&self.design, beta, Order::Score, control, |step, mut moments| {
            let mut own = ChunkSum::new(self, beta, Order::Score);
            own.add(step, &mut moments);
            own.finish().gradient
        })?;
        let distinct = Vec::from_iter(labels.iter().sorted_unstable().dedup());
        let mut scores = Array2::zeros((distinct.len(), beta.len()));
        for (label, score) in labels.iter().zip(&by_step) {
            scores
                .row_mut(distinct.partition_point(|&it| it < label))
                .scaled_add(1.0, &aview1(score));
        }
        Ok(scores)
    }

    /// The products of the scores of the actors on `side`, or else of the dyads, where the
    /// background gives them without visiting each row at each change.
    pub(crate) fn score_products(
        &self,
        beta: &[f64],
        side: Option<Side>,
        control: &Control,
    ) -> Result<Option<ScoreProducts>> {
        let design = &self.design;
        if let Some(whole) = design.with_offsets() {
            let found = self.with_offsets().score_products(&whole.padded(beta), side, control)?;
            return Ok(found.map(|(products, clusters)| {
                (products.slice_move(ndarray::s![..beta.len(), ..beta.len()]), clusters)
            }));
        }
        if design.blocks()?.is_none_or(|blocks| blocks.len() > 1 || blocks[0].varies_in_time()) {
            return Ok(None);
        }
        score_products(design, beta, &self.step_scores(beta, control)?, side, control)
    }

    /// The scores of the levels of a `group` of one actor that are ever at risk, from the
    /// derivatives of the events that each expects. `None` where rows would be visited.
    pub(crate) fn scores_of_actors(
        &self,
        beta: &[f64],
        group: &Group,
        control: &Control,
    ) -> Result<Option<Array2<f64>>> {
        let (design, observed, count) = (&self.design, self.design.observed(), beta.len());
        if !MarginPasses::are_cheap(design)? {
            return Ok(None);
        }
        let levels = Intercepts::new(std::slice::from_ref(group), design)?;
        let Some(passes) = MarginPasses::by_changes(design, self.centre(), &levels, control)?
        else {
            return Ok(None);
        };
        let units = Array2::eye(count);
        let unit =
            |k| Direction { beta: units.row(k).to_slice().expect("it is a row"), intercepts: &[] };
        let found = passes
            .at(Direction { beta, intercepts: &[] }, &Vec::from_iter((0..count).map(unit)))?;
        // A level whose rows have cancelled may or may not have been at risk.
        let noise = NOISE * found.expected.iter().sum::<f64>() / levels.len() as f64;
        if !found.value.is_finite() || found.expected.iter().any(|it| *it != 0.0 && *it < noise) {
            return Ok(None);
        }
        let mut scores =
            Array2::from_shape_fn((levels.len(), count), |(level, k)| -found.products[k][level]);
        let mut of_events = levels.of_events();
        for (step, score) in self.step_scores(beta, control)?.iter().enumerate() {
            let origin = &aview1(observed.reference(step)) - &aview1(&score.shift);
            for (values, own) in observed.at(step).zip(of_events.by_ref()) {
                own.for_each(|level| {
                    scores.row_mut(level).scaled_add(1.0, &(&aview1(values) - &origin))
                });
            }
        }
        let at_risk = Vec::from_iter(found.expected.iter().positions(|&it| it > 0.0));
        Ok(Some(scores.select(Axis(0), &at_risk)))
    }

    fn step_scores(&self, beta: &[f64], control: &Control) -> Result<Vec<StepScore>> {
        let (design, observed) = (&self.design, self.design.observed());
        let nothing = || StepScore { scale: 0.0, shift: vec![0.0; beta.len()] };
        if self.ties.is_none() {
            let of_step = |step| match self.rule(step) {
                Rule::Nothing => nothing(),
                _ => StepScore::of_rates(design, step, self.centre(), beta),
            };
            return Ok((0..design.steps()).map(of_step).collect());
        }
        map_steps(design, beta, Order::Score, control, |step, moments| match self.rule(step) {
            Rule::Nothing => nothing(),
            _ => StepScore {
                scale: observed.rows(step).len() as f64 * (-moments.log_total).exp(),
                shift: moments.mean.iter().map(|mean| -mean).collect(),
            },
        })
    }

    /// The events that each unit expects and then its score, where values move at every step.
    fn scores_of_units(
        &self,
        beta: &[f64],
        units: &Units,
        control: &Control,
    ) -> Result<Option<RowTotals>> {
        let (design, observed) = (&self.design, self.design.observed());
        if let Some(whole) = design.with_offsets() {
            return self.with_offsets().scores_of_units(&whole.padded(beta), units, control);
        }
        if !RowTotals::suit(design)? {
            return Ok(None);
        }
        let steps = self.step_scores(beta, control)?;
        let Some(mut totals) = RowTotals::new(design, units, beta, &steps, control)? else {
            return Ok(None);
        };
        let (scores, of_events) = (&mut totals.0[1..], units.of_events());
        scores.iter_mut().flatten().for_each(|it| *it = -*it);
        for (step, score) in steps.iter().enumerate() {
            for (event, values) in observed.events(step).zip(observed.at(step)) {
                for (k, scores) in scores.iter_mut().enumerate() {
                    scores[of_events[event]] +=
                        values[k] - observed.reference(step)[k] + score.shift[k];
                }
            }
        }
        Ok(Some(totals))
    }

    /// The score of each level of a group that is ever at risk, and with `outer` for each of them
    /// within each label of a step. With the scores comes the id of each one's first factor.
    pub(crate) fn margins_by_level(
        &self,
        beta: &[f64],
        group: &Group,
        outer: Option<&[usize]>,
        control: &Control,
    ) -> Result<(Array2<f64>, Vec<u64>)> {
        let (design, count) = (&self.design, beta.len());
        let (observed, units) = (design.observed(), Units::of(design)?);
        let (levels, ids) = group.levels(&units);
        if let Some(RowTotals(totals)) = self.scores_of_units(beta, &units, control)? {
            let mut sums = Array2::zeros((levels.len(), count + 1));
            for (mut sums, totals) in sums.columns_mut().into_iter().zip(&totals) {
                levels
                    .of_units
                    .iter()
                    .zip(totals)
                    .for_each(|(&at, total)| sums[at as usize] += total);
            }
            let at_risk = Vec::from_iter(sums.column(0).iter().positions(|&it: &f64| it > 0.0));
            let ids = at_risk.iter().map(|&level| ids[[level, 0]]).collect();
            return Ok((sums.slice(ndarray::s![.., 1..]).select(Axis(0), &at_risk), ids));
        }
        let (of_events, inner) = (units.of_events(), levels.len());
        let of_events =
            Vec::from_iter(of_events.into_iter().map(|unit| levels.of_units[unit] as usize));
        let origin = match design.is_ordinal() {
            true => observed.values.sum_axis(Axis(0)) / observed.values.nrows() as f64,
            false => Array1::from(self.centre().to_vec()),
        };
        // For each step: what a rate is multiplied by to give μ, and what x is measured from.
        let by_step = map_steps(design, beta, Order::Score, control, |step, moments| {
            let events = observed.rows(step).len() as f64;
            let reference = &aview1(observed.reference(step)) - &origin;
            match design.is_ordinal() {
                true if events > 0.0 => {
                    let log_total = reference.dot(&aview1(beta)) + moments.log_total;
                    (events * (-log_total).exp(), reference + aview1(&moments.mean))
                }
                true => (0.0, Array1::zeros(count)),
                false => (observed.waiting_times[step], Array1::zeros(count)),
            }
        })?;
        let (low, high) = by_step
            .iter()
            .map(|it| it.0)
            .filter(|&it| it > 0.0)
            .minmax()
            .into_option()
            .unwrap_or((1.0, 1.0));
        let is_by_step = design.is_ordinal() && high > WIDE_TOTALS * low;
        let intervals = ExposureIntervals::new(
            design,
            Some(Labelling { units, labels: levels.of_units }),
            is_by_step,
            control,
        )?;
        let clusters = inner * outer.map_or(1, |_| design.history().actors().len());
        limits::check_memory(
            "the scores of the clusters",
            8.0 * (intervals.tables() + 1.0) * (clusters * (count + 1)) as f64,
        )?;
        let first = |step: usize| outer.map_or(0, |labels| labels[step] * inner);
        let clock = StepWeights::new(by_step.iter().map(|it| it.0));
        let means = Vec::from_iter(
            (0..count).map(|k| StepWeights::new(by_step.iter().map(|it| it.0 * it.1[k]))),
        );
        // The last column counts a cluster's intervals, since one that is never at risk is none.
        let (origin_values, width) = (origin.to_vec(), count + 1);
        let mut sums = intervals.sum(
            || vec![0.0; clusters * width],
            control,
            |sums, batch| {
                let mut rates = batch.predictors(&origin_values, beta, 0.0);
                batch.exponentiate(&mut rates);
                for (interval, level) in batch
                    .labels()
                    .enumerate()
                    .filter(|&(interval, _)| batch.weights()[interval] > 0.0)
                {
                    let (steps, own) = (
                        &batch.steps[interval],
                        &mut sums[(first(batch.step()) + level) * width..],
                    );
                    for k in 0..count {
                        own[k] -= rates[interval]
                            * (clock.during(steps) * (batch.column(k)[interval] - origin[k])
                                - means[k].during(steps));
                    }
                    own[count] += 1.0;
                }
            },
        )?;
        for (step, (_, mean)) in by_step.iter().enumerate() {
            for (event, values) in observed.events(step).zip(observed.at(step)) {
                let own = &mut sums[(first(step) + of_events[event]) * width..];
                (0..count).for_each(|k| own[k] += values[k] - origin[k] - mean[k]);
            }
        }
        if sums.iter().any(|sum| !sum.is_finite()) {
            refuse!(
                "the rates are beyond the range of a float; use a transform for counts, or cluster='time'"
            );
        }
        let sums =
            ArrayView2::from_shape((clusters, width), &sums).expect("each cluster has its sums");
        let at_risk =
            Vec::from_iter(sums.column(count).iter().positions(|&intervals| intervals > 0.0));
        let ids = at_risk.iter().map(|cluster| ids[[cluster % inner, 0]]).collect();
        Ok((sums.slice(ndarray::s![.., ..count]).select(Axis(0), &at_risk), ids))
    }
}
