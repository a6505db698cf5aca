//! Runs of steps in which all series over time are powers of one number, as under decay.
//!
//! There the sums over the risk set are a smooth function of that number's log, and the sweep
//! may interpolate them.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::expr::{Binary, Unary};
use super::program::{Input, Instruction, Program};

/// No series changes by more than this factor within a decay run.
const WIDEST: f64 = 2.0;

/// How far the log of a series may be from a straight line, through rounding.
const ROUNDING: f64 = 1e-13;

#[derive(Debug, Clone)]
pub(crate) struct DecayRun {
    pub steps: Range<usize>,
    /// The series that changes most.
    pub lead: Arc<[f64]>,
}

impl DecayRun {
    /// The steps among `steps` at which the lead is least and greatest.
    pub fn extremes(&self, steps: Range<usize>) -> [usize; 2] {
        let found = steps.minmax_by(|&a, &b| self.lead[a].total_cmp(&self.lead[b]));
        found.into_option().expect("there is a step").into()
    }

    /// Where a step lies between two `extremes`, from 0 to 1.
    pub fn position(&self, step: usize, [low, high]: [usize; 2]) -> f64 {
        let (lead, least) = (&self.lead, self.lead[low]);
        if lead[high] == least {
            0.5
        } else {
            (lead[step] / least).ln() / (lead[high] / least).ln()
        }
    }

    /// The value of a series at such a position.
    pub fn value(series: &[f64], position: f64, [low, high]: [usize; 2]) -> f64 {
        let (from, to) = (series[low], series[high]);
        if from == to { from } else { from * (to / from).powf(position) }
    }
}

/// Those of at least `shortest` steps.
pub(super) fn decay_runs(
    programs: &[Arc<Program>],
    steps: usize,
    shortest: usize,
) -> Vec<DecayRun> {
    let inputs = programs.iter().flat_map(|program| program.inputs());
    let series = Vec::from_iter(inputs.filter_map(|input| match input {
        Input::Global(series) => Some(series),
        _ => None,
    }));
    if series.is_empty() || !programs.iter().all(|program| is_smooth(program)) {
        return Vec::new();
    }
    let (mut found, mut start) = (Vec::new(), 0);
    while start < steps {
        let mut bounds = Vec::from_iter(series.iter().map(|series| (series[start], series[start])));
        let is_too_far = |&step: &usize| {
            series.iter().zip(&mut bounds).any(|(series, (low, high))| {
                (*low, *high) = (low.min(series[step]), high.max(series[step]));
                *low != *high && *high > WIDEST * *low
            })
        };
        let own = start..(start + 1..steps).find(is_too_far).unwrap_or(steps);
        start = own.end;
        found.extend((own.len() >= shortest).then(|| as_decay_run(&series, own)).flatten());
    }
    found
}

fn as_decay_run(series: &[&Arc<[f64]>], steps: Range<usize>) -> Option<DecayRun> {
    let width = |series: &[f64]| {
        let (low, high) = series[steps.clone()].iter().minmax().into_option()?;
        Some(if low == high { 1.0 } else { high / low })
    };
    let lead = series
        .iter()
        .max_by(|a, b| width(a).partial_cmp(&width(b)).unwrap_or(std::cmp::Ordering::Equal))?;
    let decay_run = DecayRun { steps: steps.clone(), lead: Arc::clone(lead) };
    let extremes = decay_run.extremes(steps.clone());
    let is_power = |step: usize| {
        let position = decay_run.position(step, extremes);
        series.iter().all(|own| {
            (DecayRun::value(own, position, extremes) - own[step]).abs()
                <= ROUNDING * own[step].abs()
        })
    };
    steps.into_iter().all(is_power).then_some(decay_run)
}

/// Whether series pass only through operations without a kink or a pole.
fn is_smooth(program: &Program) -> bool {
    let (mut inputs, mut moves) = (program.inputs(), Vec::<bool>::new());
    for instruction in program.instructions() {
        let (does_move, is_smooth) = match *instruction {
            Instruction::Constant(_) => (false, true),
            Instruction::Input => (matches!(inputs.next(), Some(Input::Global(_))), true),
            Instruction::Unary(operation, a) => {
                (moves[a], matches!(operation, Unary::Log1p | Unary::Sqrt | Unary::Opaque))
            }
            Instruction::Binary(operation, a, b) => {
                (moves[a] || moves[b], matches!(operation, Binary::Add | Binary::Sub | Binary::Mul))
            }
        };
        if does_move && !is_smooth {
            return false;
        }
        moves.push(does_move);
    }
    true
}
