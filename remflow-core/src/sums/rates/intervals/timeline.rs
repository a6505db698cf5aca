//! The steps and the events of an interval, and what settled cells add to each.

use std::ops::Range;

use crate::design::{Design, NOT_AT_RISK, RowBlock, SmoothRun};
use crate::math::LANES;
use crate::sums::nodes::Nodes;
use crate::sums::rates::log_rates;
use crate::sums::rates::ranking::RowTotal;
use crate::sums::rates::strip::Strip;
use crate::sums::sweep::lanes::Lanes;

/// A tie must be this many times closer here than the ranks at a step require. Otherwise rounding
/// could put a cell's background on another side than the step's own count puts it.
const TIE_SAFETY: f64 = 4.0;

/// Rates are measured from the reference row of each step.
#[derive(Default)]
pub(in crate::sums::rates) struct Totals {
    first_step: usize,
    steps: Vec<StepTotal>,
    /// The log rate of each event, and by how much the cells raise the rows above it and their rate.
    pub events: Vec<(f64, RowTotal)>,
    /// Logs that differ by no more than this must count as equal.
    pub tolerance: f64,
}

pub(in crate::sums::rates) struct StepTotal {
    /// Its positions among the events of the [`Totals`].
    pub events: Range<usize>,
    /// What the cells add to all rows.
    pub all: RowTotal,
    /// The rate that they have in the background.
    pub gross: f64,
    /// A lower bound on the log of the largest rate. All settled cells are clearly below it.
    pub top: f64,
}

impl Totals {
    /// With no cell settled yet.
    pub fn new(design: &Design, beta: &[f64], steps: Range<usize>) -> Self {
        let mut totals = Self { first_step: steps.start, ..Self::default() };
        for step in steps {
            let first = totals.events.len();
            totals
                .events
                .extend(log_rates(design, step, beta).map(|log| (log, RowTotal::default())));
            totals.steps.push(StepTotal {
                events: first..totals.events.len(),
                all: RowTotal::default(),
                gross: 0.0,
                top: totals.events[first..].iter().map(|it| it.0).fold(NOT_AT_RISK, f64::max),
            });
        }
        totals
    }

    pub fn at(&self, step: usize) -> &StepTotal {
        &self.steps[step - self.first_step]
    }

    pub(super) fn during(&mut self, steps: &Range<usize>) -> &mut [StepTotal] {
        &mut self.steps[steps.start - self.first_step..][..steps.len()]
    }

    /// Whether cells may settle if logs this close are a tie. If so, it notes that they are.
    pub(super) fn allows(&mut self, tolerance: f64) -> bool {
        let allows = Strip::allows(TIE_SAFETY * tolerance);
        self.tolerance = self.tolerance.max(if allows { TIE_SAFETY * tolerance } else { 0.0 });
        allows
    }
}

#[derive(Default)]
pub(super) struct Timeline {
    pub steps: Range<usize>,
    pub nodes: Nodes,
    /// Their [`shares`](Nodes::shares).
    pub shares: Lanes,
    /// For each step, the weight of each node in a polynomial's value there.
    pub weights: Vec<Lanes>,
    /// No polynomial is larger at any step than this many times its largest size at the nodes.
    pub lebesgue: f64,
    /// For each step, what a log from the anchors of the first lacks of the log rate.
    pub offsets: Vec<f64>,
    events: usize,
    /// How far two logs may be apart through rounding.
    pub tolerance: f64,
}

impl Timeline {
    pub fn open(
        &mut self,
        design: &Design,
        block: &RowBlock,
        beta: &[f64],
        run: &SmoothRun,
        steps: Range<usize>,
    ) {
        self.nodes.choose(run, steps.clone());
        self.shares = self.nodes.shares();
        self.weights.clear();
        for first in steps.clone().step_by(LANES) {
            let strip = first..steps.end.min(first + LANES);
            self.weights.extend(&self.nodes.weights_of_steps(run, strip.clone())[..strip.len()]);
        }
        let sizes = self.weights.iter().map(|weights| weights.iter().map(|it| it.abs()).sum());
        self.lebesgue = sizes.fold(1.0, f64::max);
        self.offsets =
            steps.clone().map(|step| block.log_offset(steps.start, step, beta)).collect();
        let observed = design.observed();
        let size = |step: usize| {
            let features = (0..block.statistics.len()).filter(|&it| block.is_of_statistic(it));
            let anchors =
                features.map(|k| (block.anchors(step)[k] * beta[block.statistics[k]]).abs());
            let of_row = |row: &[f64]| row.iter().zip(beta).map(|(x, beta)| (x * beta).abs()).sum();
            let rows = observed.at(step).chain([observed.reference(step)]);
            anchors.sum::<f64>() + rows.map(of_row).fold(0.0, f64::max)
        };
        self.tolerance = 4.0 * f64::EPSILON * (steps.clone().map(size).fold(0.0, f64::max) + 1.0);
        self.events = observed.events(steps.end - 1).end - observed.events(steps.start).start;
        self.steps = steps;
    }

    /// What the work of opening and closing a group is in proportion to.
    pub fn size(&self) -> usize {
        self.events.max(self.steps.len())
    }
}
