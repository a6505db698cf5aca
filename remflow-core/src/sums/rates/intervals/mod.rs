//! Ranks events among most cells under decay and recency, in a tree of intervals over time.
//!
//! During an interval, a cell whose raw values stand still has a rate that is a polynomial in the
//! clock, times the factor of at most one *open* actor, who changes. Such a cell *settles*: it is
//! placed among the interval's events once. All other cells are left to the parts of the interval,
//! and in the end to the strips.

mod group;
mod thresholds;
mod timeline;

use std::ops::Range;

use super::lane_terms::{LaneTerm, add_cell_terms};
use super::terms::add_terms;
use crate::data::Side;
use crate::design::{
    BATCH, Change, ChangedOwners, Design, DirtySet, FeatureCursor, Role, RowBlock,
};
use crate::math::{Buffer, Isa, LANES, with_simd};
use crate::sums::sweep::lanes::{self, ZERO, view, view_mut};
use group::Group;
use timeline::{Timeline, Totals};

/// The parts of an interval.
const PARTS: usize = 4;
/// The nodes of a shorter interval cost about as much as its strips.
const SHORTEST: usize = 3 * LANES;
/// A group takes as long for this many events as its parts would take for one of its cells.
const EVENTS_PER_CELL: usize = 6;
/// The actors or cells of a batch.
const OWNERS: usize = BATCH / LANES;

/// Some steps, and the sorted cells that have not settled in them or above them.
#[derive(Default)]
pub(super) struct Interval {
    pub steps: Range<usize>,
    pub cells: Vec<u32>,
}

pub(super) struct IntervalTree {
    /// All steps with all cells, then a part of a smooth run, one of its parts, and so on.
    path: Vec<Interval>,
    /// What the settled cells add to the steps of the second of those.
    pub totals: Totals,
    timeline: Timeline,
    changed: ChangedOwners,
    /// For each side, the actors whose logs at the nodes are known, those logs, and which are smooth.
    known: [DirtySet; 2],
    actors: [Buffer; 2],
    smooth: [DirtySet; 2],
    /// The cells that may settle: those of each open sender and receiver, and those with neither.
    of_open: [Vec<Vec<u32>>; 2],
    of_none: Vec<u32>,
    settled: DirtySet,
    group: Group,
    logs: [Buffer; 2],
    isa: Isa,
}

impl IntervalTree {
    pub fn new(block: &RowBlock, isa: Isa) -> Self {
        let (actors, cells) = (block.actors(), block.tape.dyads.len());
        let (totals, timeline, of_none) = Default::default();
        Self {
            path: vec![Interval { steps: 0..block.tape.steps, cells: (0..cells as u32).collect() }],
            totals,
            timeline,
            changed: ChangedOwners::new(block),
            known: [actors; 2].map(DirtySet::new),
            actors: [(); 2].map(|()| Buffer::zeros(actors * LANES)),
            smooth: [actors; 2].map(DirtySet::new),
            of_open: [(); 2].map(|()| vec![Vec::new(); actors]),
            of_none,
            settled: DirtySet::new(cells),
            group: Group::new(isa),
            logs: [(); 2].map(|()| Buffer::zeros(BATCH)),
            isa,
        }
    }

    /// To be called before a run of steps, so that no result depends on an earlier run.
    pub fn forget(&mut self) {
        self.path.truncate(1);
    }

    /// The shortest interval that has the first of the steps `ahead`. The totals are of all the
    /// cells that it does not list.
    pub fn descend(
        &mut self,
        design: &Design,
        features: &mut FeatureCursor,
        beta: &[f64],
        ahead: Range<usize>,
    ) -> &Interval {
        let (block, step) = (features.block.clone(), ahead.start);
        self.path.retain(|it| it.steps.contains(&step));
        let runs = &block.smooth_runs;
        let run = runs.get(runs.partition_point(|run| run.steps.end <= step));
        let run = run.filter(|run| run.steps.start <= step);
        loop {
            let parent = &self.path[self.path.len() - 1];
            let end = match self.path.len() {
                1 => run.map_or(step, |run| run.steps.end).min(ahead.end),
                _ => {
                    parent.steps.end.min(step + parent.steps.len().div_ceil(LANES * PARTS) * LANES)
                }
            };
            let is_long = end - step >= SHORTEST;
            if self.path.len() == 1 {
                let steps = step..if is_long { end } else { ahead.end.min(step + LANES) };
                self.totals = Totals::new(design, beta, steps);
            }
            let Some(run) = run.filter(|_| is_long) else { break };
            features.seek(step);
            self.timeline.open(design, &block, beta, run, step..end);
            let cells = self.settle(features, beta);
            self.path.push(Interval { steps: step..end, cells });
        }
        &self.path[self.path.len() - 1]
    }

    /// Settles cells of the latest interval during the timeline's steps, and returns the others.
    fn settle(&mut self, features: &mut FeatureCursor, beta: &[f64]) -> Vec<u32> {
        let (block, steps) = (features.block.clone(), self.timeline.steps.clone());
        self.changed.mark(&block, steps.clone());
        let parent = self.path[self.path.len() - 1].cells.iter().copied();
        let mut cells = Vec::from_iter(
            parent.filter(|&cell| self.changed.cells.has(cell) || features.is_cell(cell)),
        );
        if self.totals.allows(self.timeline.tolerance) {
            self.form_groups(features, beta, &cells);
            features.set_series(Role::Cell, &self.timeline.nodes.steps);
            let mut terms = LaneTerm::all(&block, Role::Cell, beta, [steps.start; LANES]);
            let mut members = std::mem::take(&mut self.of_none);
            self.add_group(features, &mut terms, None, &vec![0.0; steps.len()], &members);
            members.clear();
            self.of_none = members;
            self.add_open_groups(features, beta, &mut terms);
        }
        cells.retain(|&cell| !self.settled.has(cell));
        self.settled.clear();
        cells
    }

    fn form_groups(&mut self, features: &mut FeatureCursor, beta: &[f64], cells: &[u32]) {
        let block = features.block.clone();
        let dyads = cells.iter().map(|&cell| (cell, block.tape.dyads[cell as usize]));
        self.known.iter_mut().chain(&mut self.smooth).for_each(DirtySet::clear);
        for (_, dyad) in dyads.clone() {
            self.known[0].insert(dyad.sender);
            self.known[1].insert(dyad.receiver);
        }
        Side::BOTH.into_iter().for_each(|side| self.read_actors(features, beta, side));
        let Self { changed, smooth, of_open: [of_senders, of_receivers], of_none, .. } = self;
        for (cell, dyad) in dyads.filter(|it| !changed.cells.has(it.0) && !changed.reaches(it.1)) {
            match [smooth[0].has(dyad.sender), smooth[1].has(dyad.receiver)] {
                [true, true] => of_none.push(cell),
                [false, true] => of_senders[dyad.sender as usize].push(cell),
                [true, false] => of_receivers[dyad.receiver as usize].push(cell),
                [false, false] => {}
            }
        }
    }

    /// Computes the logs of the known actors who do not change, and marks the smooth ones.
    fn read_actors(&mut self, features: &mut FeatureCursor, beta: &[f64], side: Side) {
        let (at, Timeline { steps, nodes, .. }) = (side as usize, &self.timeline);
        let mut terms = LaneTerm::all(&features.block, side.into(), beta, [steps.start; LANES]);
        let known = self.known[at].owners().iter().copied();
        let still = Vec::from_iter(known.filter(|&it| !self.changed.actors[at].has(it)));
        features.set_series(side.into(), &nodes.steps);
        for actors in still.chunks(OWNERS) {
            let machine = features.features_in_lanes(side.into(), actors);
            let logs = lanes::zeros(&mut self.logs[0], actors.len());
            with_simd!(self.isa, |simd| {
                for (output, term) in terms.iter_mut().enumerate() {
                    term.add(simd, machine.output(output), logs);
                }
                for (&actor, &logs) in actors.iter().zip(&*logs) {
                    view_mut(&mut self.actors[at])[actor as usize] = logs;
                }
                self.isa.exp(logs.as_flattened_mut());
                for (&actor, &rates) in actors.iter().zip(&*logs) {
                    if nodes.interpolate(simd, rates, ZERO) {
                        self.smooth[at].insert(actor);
                    }
                }
            });
        }
    }

    fn add_open_groups(
        &mut self,
        features: &mut FeatureCursor,
        beta: &[f64],
        terms: &mut [LaneTerm],
    ) {
        let (block, steps) = (features.block.clone(), self.timeline.steps.clone());
        let of_step = |step| block.tape.actors.at(step).iter().map(move |&change| (step, change));
        let mut changes = Vec::from_iter((steps.start + 1..steps.end).flat_map(of_step));
        changes.sort_by_key(|it| it.1.owner);
        for side in Side::BOTH {
            let mut groups = std::mem::take(&mut self.of_open[side as usize]);
            for at in 0..self.known[side as usize].owners().len() {
                let actor = self.known[side as usize].owners()[at];
                let members = std::mem::take(&mut groups[actor as usize]);
                if members.len() * EVENTS_PER_CELL > self.timeline.size() {
                    let own =
                        [actor, actor + 1].map(|it| changes.partition_point(|c| c.1.owner < it));
                    let own = &changes[own[0]..own[1]];
                    let logs = logs_ahead(features, beta, (side, actor), steps.clone(), own);
                    self.add_group(features, terms, Some(side), &logs, &members);
                }
            }
            self.of_open[side as usize] = groups;
        }
    }

    /// Settles those that it can of some cells, whose `open` actor has these `logs` at each step.
    fn add_group(
        &mut self,
        features: &mut FeatureCursor,
        terms: &mut [LaneTerm],
        open: Option<Side>,
        logs: &[f64],
        cells: &[u32],
    ) {
        let Self { group, timeline, totals, settled, actors, .. } = self;
        if cells.is_empty() || !group.open(timeline, totals, logs) {
            return;
        }
        let block = features.block.clone();
        for cells in cells.chunks(OWNERS) {
            let machine = features.features_in_lanes(Role::Cell, cells);
            let [own, background] = self.logs.each_mut().map(|it| &mut view_mut(it)[..cells.len()]);
            with_simd!(self.isa, |simd| {
                own.fill(ZERO);
                for side in Side::BOTH.into_iter().filter(|&side| open != Some(side)) {
                    for (own, &cell) in own.iter_mut().zip(cells) {
                        let actor = side.actor(block.tape.dyads[cell as usize]);
                        *own = lanes::add(simd, *own, view(&actors[side as usize])[actor as usize]);
                    }
                }
                add_cell_terms(simd, &block, (terms, machine), [own, background]);
            });
            group.add(timeline, totals, [own, background], |at| settled.insert(cells[at]));
        }
        group.close(timeline, totals);
    }
}

/// An actor's part of the log rate at each of `steps`, from the anchors of the first.
fn logs_ahead(
    features: &mut FeatureCursor,
    beta: &[f64],
    (side, actor): (Side, u32),
    steps: Range<usize>,
    changes: &[(usize, Change)],
) -> Vec<f64> {
    let (block, mut logs) = (features.block.clone(), vec![0.0; steps.len()]);
    for (first, logs) in steps.clone().step_by(BATCH).zip(logs.chunks_mut(BATCH)) {
        let machine = features.features_ahead((side, actor), first..first + logs.len(), changes);
        for (output, feature) in block.features(side.into()).enumerate() {
            let anchor = block.anchors(steps.start)[feature];
            add_terms(logs, machine.output(output), anchor, block.coefficient(feature, beta));
        }
    }
    logs
}
