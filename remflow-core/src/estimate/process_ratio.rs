//! The null model of an ordinal duration model, in which ends have one rate and starts another.

use crate::statistics::Statistics;

/// Beyond this log ratio, one process has no events.
const LARGEST: f64 = 30.0;

/// The log ratio of those rates that is likeliest under Breslow's rule.
pub(super) fn log_ratio(statistics: &Statistics) -> f64 {
    let observed = statistics.observed();
    // For each step: its events, those that are ends, and the log odds of an end at equal rates.
    let of_step = |step: usize| {
        let (starts, rows) = (statistics.rows_before_ends(step), observed.rows(step));
        let ends = rows.iter().filter(|&&row| row >= starts).count();
        let odds = (statistics.rows_at(step) - starts) as f64 / starts as f64;
        (rows.len() as f64, ends as f64, odds.ln())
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
