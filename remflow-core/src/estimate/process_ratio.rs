//! The null model of an ordinal duration model, in which ends have one rate and starts another.

use crate::likelihood::{Rule, Scoring};
use crate::statistics::Statistics;

/// Beyond this log ratio, one process has no events.
const LARGEST: f64 = 30.0;

/// The events of a step and its rows at risk, each as the starts and the ends.
fn counts(statistics: &Statistics, step: usize) -> [[f64; 2]; 2] {
    let (first_end, events) = (statistics.rows_before_ends(step), statistics.observed().rows(step));
    let ended = events.iter().filter(|&&row| row >= first_end).count();
    let ends = statistics.rows_at(step) - first_end;
    // A guided sample has all of the ends, but only some of the starts.
    let starts = statistics.guided().map_or(first_end, |steps| steps[step].rows - ends);
    [[(events.len() - ended) as f64, ended as f64], [starts as f64, ends as f64]]
}

/// The log-likelihood at a `log_ratio`, unless a step has the exact rule for ties.
pub(super) fn value(statistics: &Statistics, scoring: &Scoring, log_ratio: f64) -> Option<f64> {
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
pub(super) fn log_ratio(statistics: &Statistics) -> f64 {
    // For each step: its events, those that are ends, and the log odds of an end at equal rates.
    let of_step = |step: usize| {
        let [events, rows] = counts(statistics, step);
        (events[0] + events[1], events[1], (rows[1] / rows[0]).ln())
    };
    let steps = Vec::from_iter((0..statistics.steps()).map(of_step).filter(|it| it.0 > 0.0));
    let mut ratio = 0.0f64;
    for _ in 0..100 {
        let (mut score, mut information) = (0.0, 0.0);
        for &(events, ends, log_odds) in &steps {
            let share = 1.0 / (1.0 + (-ratio - log_odds).exp());
            score += ends - events * share;
            information += events * share * (1.0 - share);
        }
        let change = (score / information).clamp(-1.0, 1.0);
        if change.is_nan() || change.abs() < 1e-12 || ratio.abs() > LARGEST {
            break;
        }
        ratio += change;
    }
    ratio
}
