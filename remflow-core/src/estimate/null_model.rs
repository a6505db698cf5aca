//! The model with the baselines and the offsets alone, against which a whole model is tested.

use crate::data::{Convention, Process};
use crate::design::Part;
use crate::likelihood::{Likelihood, Rule, Running, Scoring};
use crate::math::{Derivatives, Objective, newton, packed};
use crate::statistics::Statistics;
use crate::support::{Control, Result, refuse};

/// Beyond this log ratio of the rates of ends and starts, one of them has no events.
const LARGEST_LOG_RATIO: f64 = 30.0;
const MOST_ITERATIONS: usize = 100;

/// Its parameters, unless it is no special case of the model: in exact time every rate needs a baseline.
pub(super) fn parameters(statistics: &Statistics) -> Option<usize> {
    let has_rates = (0..statistics.names().len()).all(|k| statistics.baseline_of(k).is_some());
    (statistics.is_ordinal() || has_rates).then_some(statistics.baselines().len())
}

pub(super) struct NullModel {
    /// Where a fit starts. Without offsets, starts and ends have one rate there in exact time.
    pub coefficients: Vec<f64>,
    /// The log-likelihood, unless it takes a pass at those coefficients.
    pub value: Option<f64>,
    /// Under remverse's convention, whose null model has one rate, what a second gains.
    pub baseline_gain: f64,
    /// In exact time, the time at risk of all rows, as the likelihood has it.
    pub exposure: f64,
}

impl NullModel {
    pub fn new(
        likelihood: &mut Likelihood,
        statistics: &Statistics,
        control: &Control,
    ) -> Result<Self> {
        let (scoring, baselines) = (&likelihood.scoring, statistics.baselines());
        let (exposure, events) = (scoring.exposure(), statistics.observed().values.nrows() as f64);
        let (baseline, value, gain) = match statistics.is_ordinal() {
            false if exposure == 0.0 => refuse!(
                "nothing to score: no time passes while a row is at risk; set origin= or end="
            ),
            false => {
                let [one, two] = values_of_rates(statistics, scoring);
                (
                    (events / exposure).ln(),
                    Some(one),
                    if baselines.len() > 1 { two - one } else { 0.0 },
                )
            }
            true if statistics.part() == Part::Set => (0.0, None, 0.0),
            true => {
                let log_ratio = if baselines.is_empty() { 0.0 } else { log_ratio(statistics) };
                (log_ratio, ordinal_value(statistics, scoring, log_ratio), 0.0)
            }
        };
        let coefficients = (0..statistics.names().len())
            .map(|k| if baselines.contains(&k) { baseline } else { 0.0 });
        let mut null =
            Self { coefficients: coefficients.collect(), value, baseline_gain: gain, exposure };
        if statistics.whole().is_some() || statistics.is_of_mutual_choices() {
            null.fit(likelihood, statistics, control)?;
        } else if statistics.history().convention() != Convention::Remstats {
            (null.value, null.baseline_gain) = (value.map(|it| it + gain), 0.0);
        }
        Ok(null)
    }

    /// Where rows differ in their rates even without any effect, no closed form gives the baselines.
    fn fit(
        &mut self,
        likelihood: &mut Likelihood,
        statistics: &Statistics,
        control: &Control,
    ) -> Result<()> {
        let (baselines, events) =
            (statistics.baselines(), statistics.observed().values.nrows() as f64);
        (self.value, self.baseline_gain) = (None, 0.0);
        if baselines.is_empty() {
            return Ok(());
        }
        let coefficients = &mut self.coefficients;
        let mean_offset =
            if statistics.is_ordinal() { 0.0 } else { statistics.observed_offsets() / events };
        let start = Vec::from_iter(baselines.iter().map(|&k| coefficients[k] - mean_offset));
        let mut objective = |own: &[f64]| -> Result<Derivatives> {
            baselines.iter().zip(own).for_each(|(&k, &value)| coefficients[k] = value);
            Ok(Running(likelihood, control).evaluate(coefficients)?.among(baselines))
        };
        let at_start = objective(&start)?;
        if !at_start.is_finite() {
            refuse!(
                "the offset is too large for its exp to be a float; an offset is the log of a rate"
            );
        }
        let found = newton::maximise(
            &mut objective,
            start,
            at_start,
            vec![1.0; baselines.len()],
            MOST_ITERATIONS,
        )?;
        baselines.iter().zip(found.beta).for_each(|(&k, value)| self.coefficients[k] = value);
        Ok(())
    }
}

/// The events of a step and its rows at risk, each as the starts and the ends.
fn counts(statistics: &Statistics, step: usize) -> [[f64; 2]; 2] {
    let (first_end, events) = (statistics.rows_before_ends(step), statistics.observed().rows(step));
    let ended = events.iter().filter(|&&row| row >= first_end).count();
    let ends = (statistics.rows_at(step) - first_end) as f64;
    // A sample has all of the ends, but only some of the starts.
    let rows = match statistics.guided() {
        Some(steps) => steps[step].rows as f64,
        None if statistics.is_weighted() => statistics.represented_rows(step),
        None => statistics.rows_at(step) as f64,
    };
    [[(events.len() - ended) as f64, ended as f64], [rows - ends, ends]]
}

/// In exact time, the log-likelihood with one rate, and with one for each process.
fn values_of_rates(statistics: &Statistics, scoring: &Scoring) -> [f64; 2] {
    let (mut events, mut exposures) = ([0.0; 2], [0.0; 2]);
    for step in 0..statistics.steps() {
        if let Rule::Rates { waiting_time } = scoring.rule(step) {
            let [own, rows] = counts(statistics, step);
            packed::add_scaled(&mut events, 1.0, &own);
            packed::add_scaled(&mut exposures, waiting_time, &rows);
        }
    }
    let value = |events: f64, exposure: f64| {
        if events > 0.0 { events * ((events / exposure).ln() - 1.0) } else { 0.0 }
    };
    let apart = Process::BOTH.map(|it| value(events[it as usize], exposures[it as usize]));
    [value(events[0] + events[1], exposures[0] + exposures[1]), apart[0] + apart[1]]
}

/// The ordinal log-likelihood if an end is exp(`log_ratio`) times as likely as a start, unless a
/// step has the exact rule for ties.
fn ordinal_value(statistics: &Statistics, scoring: &Scoring, log_ratio: f64) -> Option<f64> {
    let at = |step: usize| {
        let [events, rows] = counts(statistics, step);
        let rate = |[starts, ends]: [f64; 2]| starts + ends * log_ratio.exp();
        let count = events[0] + events[1];
        let removed = match scoring.rule(step) {
            Rule::Multinomial => 0.0,
            Rule::Efron => rate(events) / count,
            Rule::Nothing => return Some(0.0),
            Rule::Subsets | Rule::Rates { .. } => return None,
        };
        let total = |drawn: usize| (rate(rows) - drawn as f64 * removed).ln();
        Some(events[1] * log_ratio - (0..count as usize).map(total).sum::<f64>())
    };
    (0..statistics.steps()).map(at).sum()
}

/// The log ratio of those rates that is likeliest under Breslow's rule.
fn log_ratio(statistics: &Statistics) -> f64 {
    // For each step: its events, those that are ends, and the log odds of an end at equal rates.
    let of_step = |step: usize| {
        let [events, rows] = counts(statistics, step);
        (events[0] + events[1], events[1], (rows[1] / rows[0]).ln())
    };
    let steps = Vec::from_iter((0..statistics.steps()).map(of_step).filter(|it| it.0 > 0.0));
    let mut ratio = 0.0f64;
    for _ in 0..MOST_ITERATIONS {
        let (mut score, mut information) = (0.0, 0.0);
        for &(events, ends, log_odds) in &steps {
            let share = 1.0 / (1.0 + (-ratio - log_odds).exp());
            score += ends - events * share;
            information += events * share * (1.0 - share);
        }
        let change = (score / information).clamp(-1.0, 1.0);
        if change.is_nan() || change.abs() < 1e-12 || ratio.abs() > LARGEST_LOG_RATIO {
            break;
        }
        ratio += change;
    }
    ratio
}
