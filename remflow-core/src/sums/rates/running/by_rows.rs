//! Running counts for blocks whose cells or pair features read values of actors that change.
//!
//! All rows of a changed actor leave their [`Bins`] with the old values, and enter with the new.

use std::ops::Range;

use itertools::Itertools;

use super::bins::{BinTotals, Bins};
use super::{Counts, StillBlock, WIDEST};
use crate::data::{Dyad, Side};
use crate::design::{
    ABSENT, BATCH, Design, DirtySet, FeatureCursor, Load, Machine, NOT_AT_RISK, Role, RowBlock,
};
use crate::math::Isa;
use crate::sums::rates::logs::largest;
use crate::sums::rates::ranking::{RowTotal, exponentiate};
use crate::sums::rates::terms::add_terms;

/// How far a row's value may be above those of all events of a run.
const HEADROOM: f64 = 100.0;

/// Whether these counts are quicker than ranking afresh at each step. Costs are in nanoseconds.
pub(super) fn pays(block: &RowBlock) -> bool {
    let (actors, loads) = (block.actors() as f64, &block.workload.loads);
    let table = block.pairs.as_ref().map_or(0.0, |pairs| pairs.table_size());
    let gain = |load: &Load| {
        let afresh = 5000.0 + 30.0 * actors + 6.0 * f64::from(load.live) + 10.0 * table;
        afresh - 30.0 * actors * f64::from(load.actors)
    };
    // Each run begins with a visit to all rows.
    block.actors() <= loads.len()
        && (!block.has_background || loads[1..].iter().map(gain).sum::<f64>() > 0.0)
}

/// What [`StillBlock::size`] must be for the rows that tie with an event.
pub(super) fn size_of_terms(design: &Design, block: &RowBlock, beta: &[f64]) -> f64 {
    let steps = 0..design.steps();
    let of_feature = |feature: usize| {
        let anchors = steps.clone().map(|step| block.anchors(step)[feature].abs());
        anchors.fold(0.0, f64::max) * block.coefficient(feature, beta).abs()
    };
    let features = (0..block.statistics.len()).filter(|&it| block.is_of_statistic(it));
    let columns = design.observed().values.columns().into_iter().zip(beta);
    let of_events = columns.map(|(own, beta)| own.fold(0f64, |most, x| most.max((x * beta).abs())));
    2.0 * features.map(of_feature).chain(of_events).sum::<f64>()
}

pub(super) struct RowCounts<'a> {
    of: &'a StillBlock,
    features: FeatureCursor,
    /// The number of steps played so far.
    played: usize,
    /// The parts of the senders and of the receivers.
    actors: [Vec<f64>; 2],
    /// The senders, receivers and cells that the latest steps change.
    changed: [DirtySet; 3],
    bins: Bins,
    totals: BinTotals,
    range: Range<f64>,
    /// For each sender, a bound on the values of its rows.
    tops: Vec<f64>,
    /// False once a value has been beyond the range.
    is_in_range: bool,
    /// For each partner of one actor, the value of their row and its rate.
    values: Vec<f64>,
    masses: Vec<f64>,
}

impl<'a> RowCounts<'a> {
    /// `None` if the `bounds` that rows will be compared with are too far apart.
    pub fn new(of: &'a StillBlock, bounds: Vec<f64>) -> Option<Self> {
        let (low, high) = bounds.iter().copied().minmax().into_option()?;
        let (range, actors) = (low..high + HEADROOM, of.block.actors());
        let bins = (range.end - range.start < WIDEST).then(|| Bins::new(bounds, &range))?;
        Some(Self {
            of,
            features: FeatureCursor::new(&of.block, Isa::best()),
            played: 0,
            actors: [(); 2].map(|()| vec![0.0; actors]),
            changed: [actors, actors, of.block.tape.dyads.len()].map(DirtySet::new),
            totals: BinTotals::new(&bins),
            bins,
            range,
            tops: vec![ABSENT; actors],
            is_in_range: true,
            values: Vec::new(),
            masses: Vec::new(),
        })
    }

    fn play(&mut self, step: usize) {
        let (block, steps) = (&self.of.block, self.played..step + 1);
        self.played = step + 1;
        if steps.start == 0 {
            for (changed, actor) in (0..2).cartesian_product(0..block.actors() as u32) {
                self.changed[changed].insert(actor);
            }
        } else {
            for change in block.tape.actors.during(steps.clone()) {
                let sides = self.changed.iter_mut().zip(block.sensitivity.of(change.leaf));
                let reached = sides.filter(|(_, reach)| reach.actor || reach.cells);
                reached.for_each(|(changed, _)| changed.insert(change.owner));
            }
            block.tape.cells.during(steps).iter().for_each(|it| self.changed[2].insert(it.owner));
            self.count_changed(-1.0);
        }
        self.features.seek(step);
        for side in Side::BOTH {
            for actors in self.changed[side as usize].owners().chunks(BATCH) {
                let machine = self.features.features(side.into(), actors);
                let parts = terms(self.of, machine, block.features(side.into()), actors.len());
                let own = &mut self.actors[side as usize];
                actors.iter().zip(parts).for_each(|(&actor, part)| own[actor as usize] = part);
            }
        }
        self.count_changed(1.0);
        self.totals.sum_groups();
        self.changed.iter_mut().for_each(DirtySet::clear);
    }

    /// Counts each row that has changed in or out, once.
    fn count_changed(&mut self, sign: f64) {
        let (block, changed) = (&self.of.block, std::mem::take(&mut self.changed));
        let [senders, receivers, cells] = &changed;
        for &sender in senders.owners() {
            self.read_rows(Side::Sender, sender);
            self.tops[sender as usize] = largest(&self.values);
            // The rows that an actor receives are then those that it sends.
            let copies = |other| if block.is_mirrored && !senders.has(other) { 2.0 } else { 1.0 };
            self.count(|other| sign * copies(other));
            if block.is_mirrored && sign > 0.0 {
                self.raise_tops();
            }
        }
        let has_others = senders.owners().len() < block.actors();
        for &receiver in receivers.owners().iter().filter(|_| has_others && !block.is_mirrored) {
            self.read_rows(Side::Receiver, receiver);
            senders.owners().iter().for_each(|&sender| self.values[sender as usize] = ABSENT);
            self.count(|_| sign);
            if sign > 0.0 {
                self.raise_tops();
            }
        }
        let is_left = |&&cell: &&u32| {
            let Dyad { sender, receiver } = block.tape.dyads[cell as usize];
            !senders.has(sender) && !receivers.has(receiver)
        };
        let cells = Vec::from_iter(cells.owners().iter().filter(is_left).copied());
        self.values = self.values_of_cells(&cells);
        for (&cell, &value) in cells.iter().zip(&self.values) {
            let top = &mut self.tops[block.tape.dyads[cell as usize].sender as usize];
            *top = top.max(value);
        }
        self.count(|_| sign);
        self.changed = changed;
    }

    fn raise_tops(&mut self) {
        self.tops.iter_mut().zip(&self.values).for_each(|(top, &value)| *top = top.max(value));
    }

    /// Adds each of the `values` to its bin, as many times as `copies` says of its position.
    fn count(&mut self, copies: impl Fn(u32) -> f64) {
        exponentiate(&self.values, self.range.end, &mut self.masses, Isa::best());
        for (at, &value, &mass) in itertools::izip!(0.., &self.values, &self.masses) {
            if value > NOT_AT_RISK {
                self.is_in_range &= value <= self.range.end;
                self.totals.add(self.bins.of(value), mass, copies(at));
            }
        }
    }

    /// Fills `values` with those of the rows that have `actor` on a side.
    fn read_rows(&mut self, side: Side, actor: u32) {
        let (of, block) = (self.of, &self.of.block);
        let (own, others) =
            (self.actors[side as usize][actor as usize], &self.actors[side.other() as usize]);
        self.values.clear();
        if block.has_background {
            let features = block.features(Role::Cell).start..block.background_features();
            for (first, others) in (0..).step_by(BATCH).zip(others.chunks(BATCH)) {
                let partners = first..first + others.len() as u32;
                let machine = self
                    .features
                    .pair_features_of(partners.map(|it| side.first(Dyad::new(actor, it))));
                let parts = terms(of, machine, features.clone(), others.len());
                self.values
                    .extend(others.iter().zip(parts).map(|(other, part)| own + other + part));
            }
            self.values[actor as usize] = ABSENT;
        } else {
            self.values.resize(others.len(), ABSENT);
        }
        let cells = Vec::from_iter(
            block.tape.cells_of(side, actor).filter(|&it| self.features.is_cell(it)),
        );
        for (&cell, value) in cells.iter().zip(self.values_of_cells(&cells)) {
            self.values[side.other().actor(block.tape.dyads[cell as usize]) as usize] = value;
        }
    }

    fn values_of_cells(&mut self, cells: &[u32]) -> Vec<f64> {
        let (block, mut values) = (&self.of.block, Vec::with_capacity(cells.len()));
        for cells in cells.chunks(BATCH) {
            let machine = self.features.features(Role::Cell, cells);
            let parts = terms(self.of, machine, block.features(Role::Cell), cells.len());
            values.extend(cells.iter().zip(parts).map(|(&cell, part)| {
                let Dyad { sender, receiver } = block.tape.dyads[cell as usize];
                self.actors[0][sender as usize] + self.actors[1][receiver as usize] + part
            }));
        }
        values
    }
}

/// The sum of the terms of some `features`, for the first `count` outputs of a machine.
fn terms(of: &StillBlock, machine: &Machine, features: Range<usize>, count: usize) -> [f64; BATCH] {
    let mut sums = [0.0; BATCH];
    for (output, feature) in features.enumerate() {
        let (anchor, coefficient) =
            (of.block.anchors(0)[feature], of.block.coefficient(feature, &of.beta));
        add_terms(&mut sums[..count], machine.output(output), anchor, coefficient);
    }
    sums
}

impl Counts for RowCounts<'_> {
    fn open(&mut self, step: usize, _: f64, tolerance: f64) -> Option<(f64, Dyad)> {
        self.is_in_range.then(|| self.play(step))?;
        // A bound that is too high is found out, and lowered.
        let top = loop {
            let bound = largest(&self.tops);
            let sender = self.tops.iter().position(|&it| it == bound)?;
            self.read_rows(Side::Sender, sender as u32);
            self.tops[sender] = largest(&self.values);
            if self.tops[sender] >= bound {
                break (sender, self.tops[sender]);
            }
        };
        let (least, mut read) = (top.1 - tolerance, top.0);
        let first = (0..=top.0).find_map(|sender| {
            if self.tops[sender] >= least && std::mem::replace(&mut read, sender) != sender {
                self.read_rows(Side::Sender, sender as u32);
            }
            let receiver =
                (read == sender).then(|| self.values.iter().position(|&it| it >= least))??;
            Some(Dyad::new(sender as u32, receiver as u32))
        });
        Some((top.1, first?)).filter(|_| self.is_in_range && top.1 > NOT_AT_RISK)
    }

    fn above(&self, bound: f64) -> RowTotal {
        self.totals.above(self.bins.of(bound))
    }

    fn shift(&self) -> f64 {
        self.range.end
    }
}
