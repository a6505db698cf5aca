//! Takes the running margins of one block from step to step.

use std::sync::Arc;

use super::Parameters;
use super::dual::Dual;
use super::features::Features;
use super::running::{Layout, RunningMargins};
use crate::data::{Dyad, Side};
use crate::design::{
    BACKGROUND, ChangedFeatures, ClassChange, ClassChanges, ClassLog, Intercepts, RiskSets, Role,
    RowBlock, Scope,
};
use crate::math::{Isa, prefetch_whole};

/// The factors of this many classes are kept, for each role.
const REMEMBERED: usize = 4096;

/// How a step is reached from the one before.
enum Changes {
    OfClasses(Arc<ClassChanges>),
    /// Cells read values of their actors, and change with them. This has the cells of each receiver.
    OfTape(Vec<Vec<u32>>),
    /// All values move.
    Everything,
}

/// What all passes share.
pub(super) struct Block {
    pub rows: Arc<RowBlock>,
    changes: Changes,
    /// After the cells of the tape, a background has one for each actor with itself, which is no row.
    pub layout: Layout,
    /// For each side, the actors with their levels.
    levels: [Vec<(u32, u32)>; 2],
}

impl Block {
    pub fn new(rows: &Arc<RowBlock>, sets: &RiskSets, intercepts: &Intercepts) -> Self {
        let (actors, tape) = (0..rows.actors() as u32, &rows.tape);
        let mut counts = [(); 2].map(|()| vec![0; actors.len()]);
        let changes = match (!rows.moves()).then(|| rows.class_changes()) {
            None => Changes::Everything,
            Some(Some(changes)) => {
                for (counts, log) in counts.iter_mut().zip(&changes.0) {
                    log.all.iter().for_each(|change| counts[change.owner as usize] += 1);
                }
                Changes::OfClasses(changes)
            }
            Some(None) => {
                let mut lists = vec![Vec::new(); actors.len()];
                (0..)
                    .zip(&tape.dyads)
                    .for_each(|(cell, dyad)| lists[dyad.receiver as usize].push(cell));
                Changes::OfTape(lists)
            }
        };
        if sets.is_choice() {
            // The chooser then visits its own cells and no others.
            counts[1].fill(u32::MAX);
        }
        let loops = actors.clone().filter(|_| rows.has_background).map(|it| Dyad::new(it, it));
        let dyads = Vec::from_iter(tape.dyads.iter().copied().chain(loops));
        let (cells, mut is_seen) = (tape.dyads.len() as u32, vec![false; dyads.len()]);
        let changed = tape.cells.during(0..tape.steps).iter().map(|it| it.owner);
        let order = (cells..dyads.len() as u32).chain(changed).chain(0..cells);
        let order =
            Vec::from_iter(order.filter(|&it| !std::mem::replace(&mut is_seen[it as usize], true)));
        let classes = if rows.has_background { rows.lasting_classes() } else { Default::default() };
        let levels = Side::BOTH.map(|side| {
            let of_actor = |actor| {
                intercepts.of_actor(sets, rows.index, side, actor).map(move |it| (actor, it as u32))
            };
            actors.clone().flat_map(of_actor).collect()
        });
        Self {
            rows: rows.clone(),
            changes,
            layout: Layout::new(&dyads, &order, &counts, classes),
            levels,
        }
    }

    /// For each side and actor, the `exp` of its intercepts.
    pub fn own_factors<const N: usize>(&self, at: &Parameters<N>) -> [Vec<Dual<N>>; 2] {
        self.levels.each_ref().map(|levels| {
            let mut sums = vec![Dual::ZERO; self.rows.actors()];
            levels
                .iter()
                .for_each(|&(actor, level)| sums[actor as usize] += at.intercepts[level as usize]);
            sums.into_iter().map(Dual::exp).collect()
        })
    }

    /// Adds the `margins` of the actors on a side to those of their levels.
    pub fn add_to_levels<const N: usize>(
        &self,
        side: Side,
        margins: &[Dual<N>],
        expected: &mut [Dual<N>],
    ) {
        for &(actor, level) in &self.levels[side as usize] {
            expected[level as usize] += margins[actor as usize];
        }
    }

    fn classes(&self) -> usize {
        self.layout.class_counts.iter().sum()
    }

    /// About the work of a fresh start, but for the cells.
    pub fn start(&self) -> f64 {
        (self.rows.actors() * (2 + self.classes())) as f64
    }

    /// About that of a step.
    pub fn work(&self, step: usize) -> f64 {
        let tape = &self.rows.tape;
        match self.changes {
            Changes::Everything => self.start() + self.rows.cells_at(step),
            _ => {
                (8 * tape.actors.at(step).len() + tape.cells.at(step).len() + self.classes()) as f64
            }
        }
    }
}

/// One block on its way through a slab.
pub(super) struct Walk<'a, const N: usize> {
    pub block: &'a Block,
    at: &'a Parameters<'a, N>,
    pub sums: RunningMargins<'a, N>,
    changed: ChangedFeatures,
    /// For each side and actor, the `exp` of its intercepts.
    own_factors: [Vec<Dual<N>>; 2],
    /// By role: the factors of recent classes, each with the class and the count of `starts` then.
    known: [Vec<((u32, u32), Dual<N>)>; 3],
    starts: u32,
    features: Features<N>,
    /// The rate of a row whose features are at the anchors.
    pub scale: Dual<N>,
}

impl<'a, const N: usize> Walk<'a, N> {
    pub fn new(block: &'a Block, at: &'a Parameters<'a, N>) -> Self {
        let rows = &block.rows;
        Self {
            block,
            at,
            sums: RunningMargins::new(&block.layout),
            changed: ChangedFeatures::new(rows, Isa::best()),
            own_factors: block.own_factors(at),
            known: [(); 3].map(|()| vec![Default::default(); REMEMBERED]),
            starts: 0,
            features: Features::new(rows, at),
            scale: Dual::ZERO,
        }
    }

    /// Moves on from the step before, or else starts afresh.
    #[inline(always)]
    pub fn seek(&mut self, step: usize, is_fresh: bool) {
        let (rows, at) = (&self.block.rows, self.at);
        let is_reclassed =
            || rows.pairs.as_ref().is_some_and(|it| it.changes.binary_search(&step).is_ok());
        let choosers =
            if let Scope::OfSender(senders) = &rows.scope { Some(senders) } else { None };
        if let Some(senders) = choosers.filter(|_| !is_fresh) {
            self.sums.set_actor(Side::Sender, senders[step - 1] as usize, Dual::ZERO);
        }
        match &self.block.changes {
            _ if is_fresh || is_reclassed() => self.restart(step),
            Changes::Everything => self.restart(step),
            Changes::OfClasses(changes) => self.advance(step, changes),
            Changes::OfTape(of_receivers) => {
                let starts = &rows.tape.row_starts;
                self.changed.mark_changes(step, |side, actor, marks| {
                    match (side, actor as usize) {
                        (Side::Sender, at) => {
                            (starts[at]..starts[at + 1]).for_each(|it| marks.insert(it as u32))
                        }
                        (Side::Receiver, at) => {
                            of_receivers[at].iter().for_each(|&it| marks.insert(it))
                        }
                    }
                });
                self.take_marked();
            }
        }
        if let Some(senders) = choosers {
            self.sums.set_actor(Side::Sender, senders[step] as usize, Dual::constant(1.0));
        }
        self.scale = self.features.scale(rows, at, step);
    }

    /// The factor of a class of actors or of cells, without any intercept.
    #[inline(always)]
    fn factor(&mut self, role: Role, log: &ClassLog, class: u32) -> Dual<N> {
        let known = &mut self.known[role as usize][class as usize % REMEMBERED];
        if known.0 != (class, self.starts) {
            let values = log.features(class).iter().copied();
            let factor = match role {
                Role::Cell => self.features.of_cell(values),
                _ => self.features.predictor(role, values).exp(),
            };
            *known = ((class, self.starts), factor);
        }
        known.1
    }

    #[inline(always)]
    fn advance(&mut self, step: usize, ClassChanges(logs): &ClassChanges) {
        let owner = |log: &ClassLog, at: usize| log.all[at.min(log.all.len() - 1)].owner as usize;
        for at in logs[2].during(step..step + 1) {
            self.sums.prefetch_cells([owner(&logs[2], at + 12), owner(&logs[2], at + 4)]);
            let ClassChange { owner, class } = logs[2].all[at];
            let factor = if class == BACKGROUND {
                Dual::ZERO
            } else {
                self.factor(Role::Cell, &logs[2], class)
            };
            self.sums.set_cell(owner as usize, factor);
        }
        for (side, log) in Side::BOTH.into_iter().zip(logs) {
            for at in log.during(step..step + 1) {
                let ahead = [owner(log, at + 5), owner(log, at + 3), owner(log, at + 1)];
                self.sums.prefetch_actors(side, ahead);
                prefetch_whole(&self.own_factors[side as usize], ahead[1]);
                let (actor, class) = (log.all[at].owner as usize, log.all[at].class);
                let factor =
                    self.factor(side.into(), log, class) * self.own_factors[side as usize][actor];
                if self.block.rows.in_rows[side as usize][actor] {
                    self.sums.set_actor(side, actor, factor);
                }
            }
        }
    }

    #[inline(always)]
    fn restart(&mut self, step: usize) {
        let (rows, layout) = (&self.block.rows, &self.block.layout);
        self.sums.clear();
        self.starts += 1;
        self.changed.mark_all(step);
        self.features.anchor(self.block, step, &mut self.sums.pairs);
        for (actor, (&sender, &receiver)) in
            layout.classes[0].iter().zip(&layout.classes[1]).enumerate()
        {
            let own = self.sums.pairs[sender as usize * layout.class_counts[1] + receiver as usize];
            self.sums.set_cell(rows.tape.dyads.len() + actor, -own);
        }
        self.take_marked();
    }

    #[inline(always)]
    fn take_marked(&mut self) {
        let Self { changed, sums, features, own_factors, block, .. } = self;
        changed.drain(
            Role::Cell,
            #[inline(always)]
            |cell, values| {
                sums.set_cell(
                    cell as usize,
                    values.map_or(Dual::ZERO, |it| features.of_cell(it.iter().copied())),
                );
            },
        );
        for side in Side::BOTH {
            // The senders of a choice are 0 until they choose.
            let is_off = side == Side::Sender && matches!(block.rows.scope, Scope::OfSender(_));
            changed.drain(
                side.into(),
                #[inline(always)]
                |actor, values| {
                    let (actor, values) =
                        (actor as usize, values.unwrap_or_default().iter().copied());
                    if !is_off && block.rows.in_rows[side as usize][actor] {
                        let factor = features.predictor(side.into(), values).exp();
                        sums.set_actor(side, actor, factor * own_factors[side as usize][actor]);
                    }
                },
            );
        }
    }
}
