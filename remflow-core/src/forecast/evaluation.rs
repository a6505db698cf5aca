//! Models on held-out time points, against baselines.

use std::ops::Range;

use itertools::Itertools;

use super::baselines::LiveBaselines;
use super::model::Purpose;
use super::stream::EventStream;
use super::{Forecast, running_scores};
use crate::data::{History, RiskSetKind};
use crate::design::Part;
use crate::estimate::{FitOptions, fit};
use crate::statistics::Statistics;
use crate::sums::Standing;
use crate::support::{Control, Result, Warning, WarningKind, counted, limits, map_jobs, refuse};

/// A forecast scores a block in pieces, side by side. Each plays the history before it again.
const SHORTEST_PIECE: usize = 500;
const MOST_PIECES: usize = 4;

/// Which time points are held out.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Holdout {
    /// The share of the time points, from the last back. 0.2 by default.
    pub share: f64,
    /// They are cut into this many blocks, with a new fit before each. 1 by default.
    pub folds: usize,
    /// The ranks at which recall is taken. 1, 10 and 100 by default.
    pub recall_at: Vec<usize>,
    /// Whether each event is ranked only among the rows of its sender.
    pub is_given_sender: bool,
}

impl Default for Holdout {
    fn default() -> Self {
        Self { share: 0.2, folds: 1, recall_at: vec![1, 10, 100], is_given_sender: false }
    }
}

/// How well the held-out events were foreseen.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Accuracy {
    /// How many were scored: those whose rows were at risk.
    pub events: usize,
    /// The mean log-probability; NaN for a rule that only ranks.
    pub log_score: f64,
    /// The mean of 1 / rank.
    pub mean_reciprocal_rank: f64,
    /// For each of [`Holdout::recall_at`], the share of events with at most that rank.
    pub recall: Vec<f64>,
}

/// The result of [`evaluate`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// One for each model.
    pub models: Vec<Accuracy>,
    /// With equal chances for all rows at risk.
    pub uniform: Accuracy,
    /// Ranks by the number of past events on the row.
    pub frequency: Accuracy,
    /// Ranks by the time of its latest event.
    pub recency: Accuracy,
    /// Those of the fits, and about settings that read the future.
    pub warnings: Vec<Warning>,
}

/// For each event, its log-probability and its rank: by a model, and then by the baselines.
pub(super) type Found = [Vec<(f64, f64)>; 4];

/// What a forecast is to add to the scores that were [`Found`] without one.
#[derive(Clone, Copy)]
struct Wanted {
    model: bool,
    baselines: bool,
}

/// Fits each of `models`, given by its parts, on the earlier time points and scores the later ones.
pub fn evaluate(
    models: &[Vec<(Statistics, FitOptions)>],
    holdout: &Holdout,
    control: &Control,
) -> Result<Evaluation> {
    let Some((first, _)) = models.first().and_then(|parts| parts.first()) else {
        refuse!("there is no model to evaluate")
    };
    first.history().refuse_sequences("evaluate", "take one of history.sequences")?;
    for parts in models {
        let alike = parts.iter().zip(&models[0]).all(|(own, other)| own.0.scores_like(&other.0));
        if parts.len() != models[0].len() || !alike {
            refuse!(
                "the models must have the same history, the same parts and the same time points"
            );
        }
    }
    let (history, selected) = (first.history(), first.selected_points());
    let (blocks, stream) = (holdout.blocks(history, &selected)?, EventStream::of(history));
    let (mut forecasts, mut warnings) = (Vec::new(), readings_of_the_future(history, selected[0]));
    let mut found = Vec::new();
    for (parts, block) in models.iter().cartesian_product(&blocks) {
        let fitted = |(statistics, options): &(Statistics, FitOptions)| {
            let earlier = statistics.during(
                0..statistics.selected_points().partition_point(|&it| it < block.start),
                control,
            )?;
            let earlier = earlier.with_own_ranges(control)?;
            Ok((earlier.clone(), fit(&earlier, options, control)?))
        };
        let fitted: Vec<_> = parts.iter().map(fitted).collect::<Result<_>>()?;
        warnings.extend(fitted.iter().flat_map(|(_, fit)| fit.warnings.iter().cloned()));
        let forecast = Forecast::of_fits(&fitted, control)?;
        holdout.is_given_sender.then(|| forecast.check_choices()).transpose()?;
        warnings.extend(forecast.known_rows(history.moment(block.start - 1).date));
        found.push(match holdout.is_given_sender {
            true => Found::default(),
            false => control.install(|| running_scores::scores(&fitted, block, control))?,
        });
        forecasts.push(forecast);
    }
    control.begin("scoring", models.len() * (history.time_points() - blocks[0].start));
    let lacking = |at: usize| Wanted {
        model: found[at][0].is_empty(),
        baselines: at < blocks.len() && found[at][1].is_empty(),
    };
    let pieces = |(at, forecast): (usize, &Forecast)| {
        let (block, wanted) = (&blocks[at % blocks.len()], lacking(at));
        let count = match wanted {
            Wanted { model: false, baselines: false } => 0,
            _ if forecast.has_part(Part::Set) => 1,
            _ => (block.len() / SHORTEST_PIECE).clamp(1, MOST_PIECES),
        };
        (0..count).map(move |piece| (at, part_of(block, piece, count), wanted))
    };
    let jobs = Vec::from_iter(forecasts.iter().enumerate().flat_map(pieces));
    let of_job = |job: usize| {
        let (at, points, wanted) = jobs[job].clone();
        forecasts[at].on_block(&stream, points, wanted, holdout.is_given_sender, control)
    };
    for (&(at, ..), own) in
        jobs.iter().zip(control.install(|| map_jobs(jobs.len(), usize::MAX, of_job))?)
    {
        found[at].iter_mut().zip(own).for_each(|(all, own)| all.extend(own));
    }
    let accuracy = |blocks: &[Found], by: usize| {
        holdout.accuracy(&Vec::from_iter(blocks.iter().flat_map(|it| &it[by]).copied()))
    };
    let [uniform, frequency, recency] = [1, 2, 3].map(|by| accuracy(&found[..blocks.len()], by));
    if uniform.events == 0 {
        refuse!("nothing to score: no held-out event has its row at risk");
    }
    let models = found.chunks(blocks.len()).map(|own| accuracy(own, 0)).collect();
    Ok(Evaluation {
        models,
        uniform,
        frequency,
        recency,
        warnings: warnings.into_iter().unique_by(|it| it.message.clone()).collect(),
    })
}

impl Holdout {
    fn blocks(&self, history: &History, selected: &[usize]) -> Result<Vec<Range<usize>>> {
        let points = history.time_points();
        if !(self.share > 0.0 && self.share < 1.0) {
            refuse!("holdout is {}; it must be a share between 0 and 1, such as 0.2", self.share);
        }
        limits::check("the number of folds", self.folds, limits::FOLDS)?;
        let length = (self.share * points as f64).round_ties_even() as usize;
        if self.folds == 0 || length < self.folds || points - length <= selected[0] {
            refuse!(
                "holdout={} keeps {length} of {points} time points for {}; each fold and the first fit need at least one",
                self.share,
                counted(self.folds, "fold")
            );
        }
        if selected[selected.len() - 1] + 1 < points
            && selected[selected.len() - 1] < points - length
        {
            refuse!("last does not apply: evaluate holds out the last time points itself");
        }
        Ok((0..self.folds).map(|it| part_of(&(points - length..points), it, self.folds)).collect())
    }

    fn accuracy(&self, events: &[(f64, f64)]) -> Accuracy {
        let mean = |value: &dyn Fn(&(f64, f64)) -> f64| {
            events.iter().map(value).sum::<f64>() / events.len() as f64
        };
        Accuracy {
            events: events.len(),
            log_score: mean(&|event| event.0),
            mean_reciprocal_rank: mean(&|event| event.1.recip()),
            recall: self
                .recall_at
                .iter()
                .map(|&k| mean(&|event| f64::from(event.1 <= k as f64)))
                .collect(),
        }
    }
}

/// One of `count` parts of about equal length.
fn part_of(whole: &Range<usize>, part: usize, count: usize) -> Range<usize> {
    let bound = |part: usize| whole.start + part * whole.len() / count;
    bound(part)..bound(part + 1)
}

fn readings_of_the_future(history: &History, first: usize) -> Vec<Warning> {
    let options = history.options();
    let is_completed = history.warnings().iter().any(|it| it.kind == WarningKind::CompletedRiskSet);
    let has_mean_gap = history.clock().calendar.is_some()
        && !(history.has_origin() || history.is_ordinal() || history.is_continuous());
    let faults = [
        (
            matches!(options.riskset, RiskSetKind::Active | RiskSetKind::ActiveSaturated),
            "an active risk set holds the dyads of the held-out events",
        ),
        (is_completed, "the manual risk set was completed with observed dyads"),
        (options.aggregate_time > 1, "aggregate_time moves events to later times"),
        (
            has_mean_gap && first == 0,
            "with first=1, the default origin comes from the mean of all gaps",
        ),
    ];
    let warning = |(_, fault)| {
        Warning::input(format!("{fault}, so the scores read the future and may be too good"))
    };
    faults.into_iter().filter(|fault| fault.0).map(warning).collect()
}

impl Forecast {
    fn on_block(
        &self,
        stream: &EventStream,
        block: Range<usize>,
        wanted: Wanted,
        is_given_sender: bool,
        control: &Control,
    ) -> Result<Found> {
        let mut found = Found::default();
        if self.has_part(Part::Set) {
            self.visit_sets(stream, block, control, |_, scored| {
                let Some((Standing { log_probability, rank, rows, .. }, [frequency, recency])) =
                    scored
                else {
                    return;
                };
                let own = [
                    (log_probability, rank),
                    (-rows.ln(), (rows + 1.0) / 2.0),
                    (f64::NAN, frequency),
                    (f64::NAN, recency),
                ];
                found.iter_mut().zip(own).for_each(|(all, own)| all.push(own));
            })?;
            return Ok(found);
        }
        let has_one_sender = is_given_sender || self.parts[0].part() == Part::Receiver;
        let mut baselines = LiveBaselines::new(&self.history, has_one_sender);
        // The time points that the baselines know.
        let mut known = 0;
        let view = (if wanted.model { Purpose::Ranks } else { Purpose::Rows }, is_given_sender);
        self.visit_records(stream, block, view, control, |point, ranked, _, row| {
            let Some((key, log)) = row else { return };
            let standing = wanted.model.then(|| ranked.rank(log));
            found[0].extend(standing.map(|it| (it.log_probability, it.rank)));
            if !wanted.baselines {
                return;
            }
            let (rates, rows) = (&ranked.rates, ranked.rates.rows());
            let events = (std::mem::replace(&mut known, point)..point).flat_map(|past| {
                stream.at(past).filter_map(move |it| Some((past, it.key(&self.history, rates)?)))
            });
            let [frequency, recency] = baselines.ranks(events, rates, key);
            found[1].push((-rows.ln(), (rows + 1.0) / 2.0));
            found[2].push((f64::NAN, frequency));
            found[3].push((f64::NAN, recency));
        })?;
        Ok(found)
    }
}
