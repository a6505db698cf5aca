//! An interval of the tree, and how one of its parts follows from it.

mod background;

use std::ops::Range;

use pulp::Simd;

use super::expansion::Expansion;
use super::partner_sums;
use super::rows::{SettledRow, SettledRows};
use crate::data::{Dyad, Side};
use crate::design::{ChangedOwners, DirtySet, RowBlock, SmoothRun};
use crate::math::{Buffer, Isa, LANES, Order, with_simd};
use crate::sums::background::{LARGEST_FACTOR, add_pairs, factors};
use crate::sums::nodes::{Nodes, resample};
use crate::sums::sweep::Sweep;
use crate::sums::sweep::lanes::{self, Lanes, ZERO, view, view_mut};
use crate::sums::sweep::pairs::ActorGroups;

const SETTLED: u32 = u32::MAX;
const UNSURE: u32 = 1 << 31;

/// Each set of sums ends with one more: the weight of its background before any cell is taken out.
#[derive(Default)]
pub(super) struct Interval {
    pub steps: Range<usize>,
    pub nodes: Nodes,
    /// The sums of (1, all features) over the rows that are settled.
    pub total: Buffer,
    /// The open senders and receivers.
    actors: [Vec<u32>; 2],
    /// For each of them, the sums of (1, the partner's features, cell features) over its settled rows.
    partners: [Buffer; 2],
    /// Whether each of them is *paired*, and so has those sums. One who changes its class is not.
    is_paired: [Vec<bool>; 2],
    /// If classes ever change: for each side, all settled actors by class.
    settled: Vec<ActorGroups>,
    /// Under an [`Expansion`]: for each side, the totals of its nodes over the settled actors.
    by_node: [Buffer; 2],
    /// The cells that are not settled, each with [`UNSURE`] if it may be background in a part.
    cells: Vec<u32>,
    /// The actors whose pair with themselves is not settled.
    diagonal: Vec<u32>,
    /// False once a factor has been too large.
    pub is_in_range: bool,
}

impl Interval {
    /// The interval above each run, in which nothing is settled. It has no nodes and no sums.
    pub fn whole(block: &RowBlock) -> Self {
        let actors = block
            .in_rows
            .each_ref()
            .map(|is_in| (0..).zip(is_in).filter(|it| *it.1).map(|it| it.0).collect());
        Self {
            actors,
            cells: (0..block.tape.dyads.len() as u32).map(|cell| cell | UNSURE).collect(),
            diagonal: (0..block.actors() as u32).filter(|_| block.has_background).collect(),
            is_in_range: true,
            ..Self::default()
        }
    }
}

/// The buffers with which the parts of intervals are summed.
pub(super) struct Divider {
    /// The number of sums of all features, and of each side's sums over partners.
    pub sums: usize,
    widths: [usize; 2],
    factors: [Vec<(u32, u32)>; 2],
    /// What changes within the part, unless that is a leaf.
    changed: ChangedOwners,
    /// The actors whose records are those at the part's nodes.
    current: [DirtySet; 2],
    /// Each actor's position among the part's open ones.
    places: [Vec<u32>; 2],
    /// The actors that the part settles.
    settling: [Vec<u32>; 2],
    groups: [ActorGroups; 2],
    open_groups: [ActorGroups; 2],
    /// The rows that the part settles: those of each open sender, of each open receiver, and others.
    lists: [Vec<SettledRow>; 3],
    rows: SettledRows,
    scratch: [Buffer; 2],
    expansion: Option<Expansion>,
    /// Whether any actor ever changes its class.
    has_new_classes: bool,
    largest: f64,
    order: Order,
    isa: Isa,
}

impl Divider {
    pub fn new(block: &RowBlock, order: Order, isa: Isa) -> Self {
        let (features, actors) = (block.statistics.len(), block.actors());
        let own = Side::BOTH.map(|side| block.features(side.into()));
        let groups = || Side::BOTH.map(|side| ActorGroups::new(block, side, order));
        let (settling, lists, scratch) = Default::default();
        Self {
            sums: order.sums(features),
            widths: Side::BOTH.map(|side| partner_sums(block, side, order) + 1),
            factors: own.map(|own| factors(own, features, order)),
            changed: ChangedOwners::new(block),
            current: [actors; 2].map(DirtySet::new),
            places: [(); 2].map(|()| vec![SETTLED; actors]),
            groups: groups(),
            open_groups: groups(),
            rows: SettledRows::new(block, isa),
            settling,
            lists,
            scratch,
            expansion: Expansion::new(block, order, isa),
            has_new_classes: block.pairs.as_ref().is_some_and(|it| !it.changes.is_empty()),
            largest: 0.0,
            order,
            isa,
        }
    }

    /// Fills `part`, for whose nodes `sweep` has been opened. A leaf settles all that is left.
    pub fn sum_part(
        &mut self,
        sweep: &mut Sweep,
        beta: &[f64],
        run: &SmoothRun,
        parent: &Interval,
        part: &mut Interval,
    ) {
        if self.expansion.as_mut().is_some_and(|it| !it.open(sweep, beta, run, &part.nodes)) {
            part.is_in_range = false;
            return;
        }
        (self.largest, sweep.pairs.largest) = (0.0, ZERO);
        let end = if part.steps.len() > LANES { part.steps.end } else { part.steps.start + 1 };
        self.changed.mark(&sweep.block, part.steps.start..end);
        let weights = parent.nodes.weights_at(run, &part.nodes);
        let total = lanes::zeros(&mut part.total, self.sums + 1);
        with_simd!(self.isa, |simd| resample(simd, &weights, view(&parent.total), total));
        for side in Side::BOTH {
            if let Some(expansion) = &self.expansion {
                let at = side as usize;
                expansion.inherit(side, &weights, &parent.by_node[at], &mut part.by_node[at]);
            }
            self.sort_actors(sweep, side, parent, part);
            self.inherit(sweep, side, &weights, parent, part);
        }
        let only_cells = sweep.block.interpolates_only_cells();
        match &mut self.expansion {
            Some(expansion) if part.steps.len() <= LANES => {
                let total = view_mut(&mut part.total);
                total[self.sums] = expansion.add_pairs(&part.by_node, &sweep.raw, total);
            }
            None if only_cells && part.steps.len() <= LANES => {
                self.add_whole_background(sweep, part)
            }
            None if sweep.block.has_background && !only_cells => {
                if self.has_new_classes {
                    self.pair_with_settled(sweep, &weights, parent, part);
                }
                self.add_background(sweep, part);
            }
            _ => {}
        }
        if sweep.block.has_background {
            self.add_diagonal(sweep, parent, part);
        }
        for (settled, settling) in
            part.settled.iter_mut().zip(&self.groups).filter(|_| part.steps.len() > LANES)
        {
            settled.merge(settling, &sweep.raw);
        }
        self.add_cells(sweep, parent, part);
        part.is_in_range = self.largest.max(lanes::largest(sweep.pairs.largest)) < LARGEST_FACTOR
            && self.expansion.as_ref().is_none_or(|it| it.is_in_range);

        for (places, actors) in self.places.iter_mut().zip(&part.actors) {
            actors.iter().for_each(|&actor| places[actor as usize] = SETTLED);
        }
        self.current.iter_mut().for_each(DirtySet::clear);
    }

    /// Decides which of the parent's open actors stay open.
    fn sort_actors(
        &mut self,
        sweep: &mut Sweep,
        side: Side,
        parent: &Interval,
        part: &mut Interval,
    ) {
        let at = side as usize;
        let (table, changed, current) =
            (&mut sweep.tables[at], &self.changed.actors[at], &mut self.current[at]);
        parent.actors[at].iter().filter(|&&it| !changed.has(it)).for_each(|&it| current.insert(it));
        self.largest = self.largest.max(table.renew(current.owners(), &sweep.raw));
        let (open, settling) = (&mut part.actors[at], &mut self.settling[at]);
        open.clear();
        settling.clear();
        with_simd!(self.isa, |simd| {
            for &actor in &parent.actors[at] {
                let (weight, features) = table.get(actor);
                let size = table.features.size(simd, features);
                if part.steps.len() <= LANES
                    || (!changed.has(actor) && part.nodes.interpolate(simd, weight, size))
                {
                    settling.push(actor);
                } else {
                    open.push(actor);
                }
            }
        });
        if let Some(expansion) = &mut self.expansion {
            let tested = (part.steps.len() > LANES).then_some(&part.nodes);
            expansion.settle(sweep, (side, settling), &mut part.by_node[at], tested, open);
        }
        (0..).zip(&*open).for_each(|(place, &actor)| self.places[at][actor as usize] = place);
        let is_paired =
            |&actor: &u32| !(self.has_new_classes && self.changed.reaching[at].has(actor));
        part.is_paired[at].clear();
        part.is_paired[at].extend(open.iter().map(is_paired));
    }

    /// Reads the sums of the parent's open actors at the part's nodes. Those of an actor who
    /// settles go into the total.
    fn inherit(
        &mut self,
        sweep: &Sweep,
        side: Side,
        weights: &[Lanes; LANES],
        parent: &Interval,
        part: &mut Interval,
    ) {
        let (at, width, [of_actor, of_partners]) =
            (side as usize, self.widths[side as usize], &mut self.scratch);
        let (table, total) = (&sweep.tables[at], view_mut(&mut part.total));
        let (count, has_sums) = (part.actors[at].len() * width, !parent.partners[at].is_empty());
        part.partners[at].reserve(count * LANES);
        let partners = if has_sums {
            view_mut(&mut part.partners[at])
        } else {
            lanes::zeros(&mut part.partners[at], count)
        };
        let of_partners = lanes::zeros(of_partners, width);
        with_simd!(self.isa, |simd| {
            for (&actor, sums) in
                parent.actors[at].iter().zip(view(&parent.partners[at]).chunks(width))
            {
                let place = self.places[at][actor as usize];
                if place != SETTLED {
                    resample(simd, weights, sums, &mut partners[place as usize * width..]);
                    continue;
                }
                resample(simd, weights, sums, of_partners);
                add_to_total(
                    simd,
                    self.order,
                    total,
                    table.get(actor),
                    of_partners,
                    &self.factors[at],
                    of_actor,
                );
            }
        });
    }

    /// Lists a row under its open end, if it has one. Returns false if it has two.
    #[inline]
    fn list(&mut self, dyad: Dyad, cell: u32) -> bool {
        let places = [self.places[0][dyad.sender as usize], self.places[1][dyad.receiver as usize]];
        let (list, place) = match places {
            [SETTLED, SETTLED] => (2, 0),
            [place, SETTLED] => (0, place),
            [SETTLED, place] => (1, place),
            _ => return false,
        };
        self.lists[list].push(SettledRow { place, dyad, cell });
        true
    }

    fn add_diagonal(&mut self, sweep: &mut Sweep, parent: &Interval, part: &mut Interval) {
        part.diagonal.clear();
        for (&actor, dyad) in parent.diagonal.iter().map(|it| (it, Dyad::new(*it, *it))) {
            if (self.has_new_classes && self.changed.reaches(dyad)) || !self.list(dyad, 0) {
                part.diagonal.push(actor);
            }
        }
        self.add_listed(sweep, part, true);
    }

    fn add_cells(&mut self, sweep: &mut Sweep, parent: &Interval, part: &mut Interval) {
        part.cells.clear();
        let block = &*sweep.block;
        for (cell, is_unsure) in parent.cells.iter().map(|it| (it & !UNSURE, it & UNSURE != 0)) {
            if self.changed.cells.has(cell) {
                part.cells.push(cell | UNSURE);
            } else if !(is_unsure && block.has_background) || sweep.raw.cells.is_live(cell as usize)
            {
                let dyad = block.tape.dyads[cell as usize];
                if self.changed.reaches(dyad) || !self.list(dyad, cell) {
                    part.cells.push(cell);
                }
            }
        }
        self.add_listed(sweep, part, false);
    }

    fn add_listed(&mut self, sweep: &mut Sweep, part: &mut Interval, is_diagonal: bool) {
        // A row may settle long after its actors have.
        for (side, current) in Side::BOTH.into_iter().zip(&mut self.current) {
            let known = current.owners().len();
            let rows = self.lists[side.other() as usize].iter().chain(&self.lists[2]);
            rows.for_each(|row| current.insert(side.actor(row.dyad)));
            self.largest = self
                .largest
                .max(sweep.tables[side as usize].renew(&current.owners()[known..], &sweep.raw));
        }
        let [of_senders, of_receivers] = &mut part.partners;
        let targets = [
            (Some(Side::Sender), of_senders, self.widths[0]),
            (Some(Side::Receiver), of_receivers, self.widths[1]),
            (None, &mut part.total, self.sums),
        ];
        for (rows, (open, sums, width)) in self.lists.iter_mut().zip(targets) {
            self.rows.sort(rows);
            let left = if is_diagonal { &mut part.diagonal } else { &mut part.cells };
            let tested = (part.steps.len() > LANES).then_some((&part.nodes, left));
            let largest =
                self.rows.add(sweep, rows, open, (view_mut(sums), width), is_diagonal, tested);
            self.largest = self.largest.max(largest);
            rows.clear();
        }
    }
}

/// Adds the rows of an actor with this weight and these features, given its sums over `partners`.
#[inline(always)]
fn add_to_total(
    simd: impl Simd,
    order: Order,
    total: &mut [Lanes],
    (weight, features): (Lanes, &[Lanes]),
    partners: &[Lanes],
    factors: &[(u32, u32)],
    scratch: &mut Buffer,
) {
    let own = lanes::zeros(scratch, order.sums(features.len()));
    lanes::add_outer(simd, order, own, weight, features);
    add_pairs(total, [own, partners], factors);
    let gross = &mut total[factors.len()];
    *gross = lanes::mul_add(simd, weight, partners[partners.len() - 1], *gross);
}
