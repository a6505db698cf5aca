//! Which time points are scored, and which rows are at risk at each.

mod candidates;
mod closed;
mod cursor;
mod durations;
mod kind;
mod receivers;
mod senders;
mod stored;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::expr::{Expr, Node};
use super::steps::{Share, Steps};
use crate::data::{Dyad, History, Model, Process, RiskSet, Row, When};
use crate::support::lock;
use kind::RowList;

pub(crate) use candidates::Candidates;
pub use cursor::{RowCursor, Rows};
pub(crate) use cursor::{fill, pad};
pub(crate) use durations::DurationRows;
pub(crate) use kind::{DyadRows, RowKind};
pub use kind::{Part, Scope};
pub(crate) use receivers::ReceiverRows;
pub(crate) use senders::SenderRows;
pub(crate) use stored::{GuidedStep, StoredRows};

/// A history, the time points selected from it, and the rows at risk at each step.
#[derive(Debug, Clone)]
pub(crate) struct RiskSets {
    pub history: History,
    pub points: Range<usize>,
    pub kind: Arc<dyn RowKind>,
    /// The steps, unless each time point is one.
    steps: Option<Arc<Steps>>,
    drifting: Arc<Mutex<Vec<Arc<[f64]>>>>,
}

/// Steps during which no table, window or row at risk changes.
pub(crate) struct Piece {
    pub point: usize,
    /// That of its first step.
    pub when: When,
    pub steps: Range<usize>,
}

impl RiskSets {
    /// `nodes` are those of the waiting times before `points`, if these are split.
    pub fn new(
        history: &History,
        points: Range<usize>,
        kind: Arc<dyn RowKind>,
        nodes: Option<Arc<Steps>>,
    ) -> Self {
        let is_choice = kind.part() == Part::Receiver;
        let steps =
            if is_choice { Some(Steps::of_choices(history, points.clone()).into()) } else { nodes };
        Self { history: history.clone(), points, kind, steps, drifting: Arc::default() }
    }

    /// Whether its waits are cut into pieces, or have nodes.
    pub fn is_split(&self) -> bool {
        self.steps.is_some() && !self.is_choice()
    }

    /// For each step of `other`, which has the same waits, the step whose piece it ends in.
    pub fn steps_around(&self, other: &Self) -> Vec<usize> {
        let end = |sets: &Self, step: usize| match sets.share(step) {
            Some(Share::Node { due, has_events: false, .. }) => (sets.point(step), due),
            _ => (sets.point(step), f64::INFINITY),
        };
        let mut own = 0;
        let around = |step: usize| {
            while end(self, own) < end(other, step) {
                own += 1;
            }
            own
        };
        (0..other.steps()).map(around).collect()
    }

    /// A series that moves between time points. Equal ones are held once, since each node has a
    /// value and all effects with one half-life have the same.
    pub fn drifting_series(&self, values: Vec<f64>) -> Expr {
        let series = Expr::global(values);
        let Node::Global(values) = series.node() else { return series.drifting() };
        let mut known = lock(&self.drifting);
        let shared = known.iter().find(|it| *it == values).cloned().unwrap_or_else(|| {
            known.push(values.clone());
            values.clone()
        });
        Expr::new(Node::Global(shared)).drifting()
    }

    /// Whether `other`, which is of the same history and part, has the same steps and rows.
    pub fn has_rows_of(&self, other: &Self) -> bool {
        let blocks = |sets: &Self| (sets.blocks(), sets.kind.process(0));
        (&self.points, &self.steps, blocks(self)) == (&other.points, &other.steps, blocks(other))
    }

    /// The risk set of another history with the same time points, at the same steps.
    pub fn of_dyads(&self, history: History) -> Self {
        Self { history, kind: Arc::new(DyadRows), ..self.clone() }
    }

    pub fn is_choice(&self) -> bool {
        self.kind.part() == Part::Receiver
    }

    /// Whether what describes the sender alone cancels from the likelihood.
    pub fn is_given_sender(&self) -> bool {
        self.is_choice() || self.history.model() == Model::Coordination
    }

    /// The rows over which `std` is taken: those of all who are present, whatever the risk set.
    pub fn unrestricted(&self) -> Self {
        let kind = self.kind.unrestricted(&self.history).unwrap_or_else(|| self.kind.clone());
        Self { kind, ..self.clone() }
    }

    pub fn riskset(&self) -> RiskSet {
        self.kind.riskset(&self.history)
    }

    /// The dyads of the risk set whose actors are present at a step.
    pub fn riskset_at(&self, step: usize) -> RiskSet {
        match self.history.presence() {
            None => self.riskset(),
            Some(presence) => presence.riskset(&self.riskset(), self.era(step)),
        }
    }

    pub fn steps(&self) -> usize {
        self.steps.as_ref().map_or(self.points.len(), |steps| steps.list.len())
    }

    /// The selected time points and, if the wait after the last of all has steps, their number.
    pub fn waits(&self) -> Range<usize> {
        let count = self.steps.as_ref().map_or(self.points.len(), |steps| steps.counts.len());
        self.points.start..self.points.start + count
    }

    /// How many steps one of the [`waits`](Self::waits) has.
    #[inline]
    pub fn steps_at(&self, point: usize) -> usize {
        match &self.steps {
            _ if !self.waits().contains(&point) => 0,
            Some(steps) => steps.counts[point - self.points.start],
            None => 1,
        }
    }

    /// Which of the [`waits`](Self::waits) a step belongs to.
    #[inline]
    pub fn point(&self, step: usize) -> usize {
        self.steps.as_ref().map_or(self.points.start + step, |steps| steps.list[step].0)
    }

    /// From the start of the history on, the runs of steps in which only drifting statistics move.
    /// A time point without steps has an empty one.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> {
        // The next wait, and the steps of the one before that are yet to be given.
        let (mut next, mut rest, end) = (0, 0..0, self.waits().end);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                while rest.is_empty() {
                    let point = Some(next).filter(|&it| it < end)?;
                    (next, rest) = (point + 1, rest.end..rest.end + self.steps_at(point));
                    if rest.is_empty() && point < self.history.time_points() {
                        let when = When::at(self.history.moment(point));
                        return Some(Piece { point, when, steps: rest.clone() });
                    }
                }
                let (start, when) = rest.next().map(|step| (step, self.when(step)))?;
                rest.start += rest.clone().take_while(|&step| self.due(step) == when.due).count();
                Some(Piece { point: next - 1, when, steps: start..rest.start })
            },
        )
    }

    /// The reading that the piece of a step is known by.
    fn due(&self, step: usize) -> f64 {
        match self.share(step) {
            Some(Share::Node { due, .. }) => due,
            _ => self.when(step).due,
        }
    }

    fn share(&self, step: usize) -> Option<Share> {
        Some(self.steps.as_ref()?.list[step].1)
    }

    #[inline]
    pub fn waiting_time(&self, step: usize) -> f64 {
        match self.share(step) {
            Some(Share::Node { weight, .. }) => weight,
            _ => self.history.waiting_time(self.point(step)),
        }
    }

    #[inline]
    pub fn when(&self, step: usize) -> When {
        let of_events = || When::at(self.history.moment(self.point(step)));
        match self.share(step) {
            Some(Share::Node { due, now, .. }) if self.history.is_continuous() => {
                When { now, ..When::at(self.history.moment_at(due)) }
            }
            Some(Share::Node { due, .. }) => When { due, ..of_events() },
            _ => of_events(),
        }
    }

    /// Which stretch of unchanged presence a step lies in.
    pub fn era(&self, step: usize) -> usize {
        self.history.presence().map_or(0, |it| it.era(self.when(step).state.date))
    }

    /// Whether it is the step of the events of its time point.
    #[inline]
    pub fn has_events(&self, step: usize) -> bool {
        !matches!(self.share(step), Some(Share::Node { has_events: false, .. }))
    }

    /// The event of a step of choices.
    pub fn choice(&self, step: usize) -> usize {
        let Some(Share::Choice(event)) = self.share(step) else {
            unreachable!("the steps are choices")
        };
        event
    }

    pub fn chooser(&self, step: usize) -> u32 {
        self.history.events()[self.choice(step)].dyad.sender
    }

    /// The dyads of the scored events at a step's time point.
    fn scored_rows(&self, step: usize) -> impl Iterator<Item = Row> {
        let history = &self.history;
        history.scorable(self.point(step)).map(|event| history.row_of(&history.events()[event]))
    }

    /// The number of blocks. All rows of a block have the same expressions.
    pub fn blocks(&self) -> usize {
        self.kind.blocks(&self.history)
    }

    pub fn row_count(&self, step: usize) -> u64 {
        self.kind.count(self, step)
    }

    pub fn rows(&self, step: usize, block: Option<usize>) -> RowList<'_> {
        self.kind.rows(self, step, block)
    }

    pub fn position(&self, step: usize, row: Row) -> u64 {
        self.kind.position(self, step, row).expect("the row is at risk")
    }

    pub fn id(&self, row: Row) -> u64 {
        self.kind.id(&self.history, row)
    }

    /// The rows on which something happens.
    pub fn observed(&self, step: usize) -> RowList<'_> {
        if self.has_events(step) {
            self.kind.observed(self, step)
        } else {
            Box::new(std::iter::empty())
        }
    }

    /// The position of each observed row. Events of one dyad end on rows of their own.
    pub fn observed_positions(&self, step: usize) -> impl Iterator<Item = u64> {
        let mut before = None;
        self.observed(step).map(move |row| {
            let is_end = || self.kind.process(row.block as usize).0 == Process::End;
            let position = match before {
                Some((same, position)) if same == row && is_end() => position + 1,
                _ => self.position(step, row),
            };
            before = Some((row, position));
            position
        })
    }

    /// The first observed row, or else the first at risk. Evaluators measure all rows from it.
    pub fn reference(&self, step: usize) -> Row {
        let row = self.observed(step).next().or_else(|| self.rows(step, None).next());
        row.unwrap_or(Row { dyad: Dyad::new(0, 1), block: 0 })
    }

    /// For each actor, whether it is in some row.
    pub fn actors_at_risk(&self) -> Vec<bool> {
        let Some(dyads) = self.kind.listed_dyads(0) else { return self.riskset().actors_at_risk() };
        let mut is_in = vec![false; self.history.actors().len()];
        dyads.iter().for_each(|dyad| is_in[dyad.sender as usize] = true);
        is_in
    }
}
