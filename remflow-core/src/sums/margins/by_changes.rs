//! The margins from what each step changes. Where all values move, each step starts afresh.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::dual::Dual;
use super::running::{Layout, RunningMargins};
use super::{Parameters, Sums, check_rows, slabs, sum_slabs};
use crate::data::{Dyad, Side};
use crate::design::{
    BACKGROUND, BATCH, ClassChange, ClassChanges, ClassLog, Design, FeatureCursor, Intercepts,
    Part, Role, RowBlock,
};
use crate::math::{Isa, prefetch_whole};
use crate::support::{Control, Result, limits};

/// The sums start afresh when their terms are this many times as large as they, and are of no use
/// beyond the second ratio.
const WORN: f64 = 1e5;
const LOST: f64 = 1e9;

/// The factors of this many classes are kept, for each role.
const REMEMBERED: usize = 4096;

struct Block {
    rows: Arc<RowBlock>,
    /// None if more changes at a step than these would say.
    changes: Option<Arc<ClassChanges>>,
    /// After the cells of the tape, a background has one for each actor with itself, which is no row.
    layout: Layout,
    /// For each side, the actors with their levels.
    levels: [Vec<(u32, u32)>; 2],
}

pub(super) struct ByChanges {
    blocks: Vec<Block>,
    slabs: Vec<Range<usize>>,
}

impl ByChanges {
    /// `None` where the rows must be visited.
    pub fn new(design: &Design, intercepts: &Intercepts) -> Result<Option<Self>> {
        let applies = intercepts.are_of_actors() && design.part() != Part::Receiver;
        let (Some(blocks), Some(columns)) =
            (design.blocks()?.filter(|_| applies), design.tape_columns())
        else {
            return Ok(None);
        };
        let (mut work, mut overhead) = (vec![1.0; design.steps()], 0.0);
        let mut of_block = |rows: &Arc<RowBlock>| {
            let (actors, tape) = (0..rows.actors() as u32, &rows.tape);
            let moves = Role::ALL.into_iter().any(|role| rows.reads_series(role));
            let changes = (!moves).then(|| rows.class_changes()).flatten();
            let mut counts = [(); 2].map(|()| vec![0; actors.len()]);
            for (counts, log) in counts.iter_mut().zip(changes.iter().flat_map(|it| &it.0)) {
                log.all.iter().for_each(|change| counts[change.owner as usize] += 1);
            }
            let loops = actors.clone().filter(|_| rows.has_background).map(|it| Dyad::new(it, it));
            let classes =
                if rows.has_background { rows.lasting_classes() } else { Default::default() };
            let dyads = Vec::from_iter(tape.dyads.iter().copied().chain(loops));
            let (cells, mut is_seen) = (tape.dyads.len() as u32, vec![false; dyads.len()]);
            let changed = tape.cells.during(0..tape.steps).iter().map(|it| it.owner);
            let order = (cells..dyads.len() as u32).chain(changed).chain(0..cells);
            let order = Vec::from_iter(
                order.filter(|&it| !std::mem::replace(&mut is_seen[it as usize], true)),
            );
            let layout = Layout::new(&dyads, &order, &counts, classes);
            let [senders, receivers] = layout.class_counts;
            let start = (actors.len() * (2 + senders + receivers)) as f64;
            for (step, work) in work.iter_mut().enumerate() {
                *work += match &changes {
                    Some(_) => {
                        (8 * tape.actors.at(step).len()
                            + tape.cells.at(step).len()
                            + senders
                            + receivers) as f64
                    }
                    None => start + rows.cells_at(step),
                };
            }
            overhead += start + tape.dyads.len() as f64;
            let levels = Side::BOTH.map(|side| {
                let of_actor = |actor| {
                    intercepts
                        .of_actor(&columns.risk_sets, rows.index, side, actor)
                        .map(move |it| (actor, it as u32))
                };
                actors.clone().flat_map(of_actor).collect()
            });
            Block { rows: rows.clone(), changes, layout, levels }
        };
        let blocks = Vec::from_iter(blocks.iter().map(&mut of_block));
        check_rows(work.iter().sum())?;
        let slabs = slabs(&work, overhead);
        let bytes: f64 = blocks.iter().map(|it| it.layout.bytes_per_thread()).sum();
        limits::check_memory(
            "a pass for the intercepts",
            bytes * crate::support::worker_count(&slabs) as f64,
        )?;
        Ok(Some(Self { blocks, slabs }))
    }

    /// `None` if the sums lose their digits.
    pub fn pass<const N: usize>(
        &self,
        at: &Parameters<N>,
        control: &Control,
    ) -> Result<Option<Sums<N>>> {
        sum_slabs(&self.slabs, |slab| {
            Isa::best().run(
                #[inline(always)]
                || self.of_slab(slab, at, control),
            )
        })
    }

    #[inline(always)]
    fn of_slab<const N: usize>(
        &self,
        slab: Range<usize>,
        at: &Parameters<N>,
        control: &Control,
    ) -> Result<Option<Sums<N>>> {
        let mut walks = Vec::from_iter(self.blocks.iter().map(|block| Walk::new(block, at)));
        let (mut value, mut expected) = (Dual::ZERO, 0.0);
        for step in slab.clone() {
            control.check()?;
            let (mut is_fresh, mut total) = (step == slab.start, Dual::ZERO);
            for is_last in [is_fresh, true] {
                let (mut peak, mut margin_peak) = (0.0, 0.0);
                total = Dual::ZERO;
                for walk in &mut walks {
                    walk.seek(step, is_fresh);
                    total += walk.scale * walk.sums.total();
                    peak += walk.scale.value * walk.sums.peak;
                    margin_peak += walk.sums.clock() * walk.sums.peak;
                }
                let keeps =
                    |ratio: f64| peak <= ratio * total.value && margin_peak <= ratio * expected;
                if margin_peak > LOST * expected || (is_last && !keeps(LOST)) {
                    return Ok(None);
                }
                if is_last || keeps(WORN) {
                    break;
                }
                is_fresh = true;
            }
            let weight = at.score(step, total, &mut value);
            expected += weight.value * total.value;
            for walk in &mut walks {
                walk.sums.pass(weight * walk.scale);
            }
        }
        let mut expected = vec![Dual::ZERO; at.intercepts.len()];
        for walk in &mut walks {
            walk.sums.clear();
            for (side, levels) in Side::BOTH.into_iter().zip(&walk.block.levels) {
                let margins = Vec::from_iter(walk.sums.margins(side));
                levels.iter().for_each(|&(actor, level)| {
                    expected[level as usize] += margins[actor as usize]
                });
            }
        }
        Ok(Some(Sums { value, expected, ..Sums::default() }))
    }
}

/// One block on its way through a slab.
struct Walk<'a, const N: usize> {
    block: &'a Block,
    at: &'a Parameters<'a, N>,
    sums: RunningMargins<'a, N>,
    cursor: FeatureCursor,
    /// For each side and actor, the `exp` of its intercepts.
    own_factors: [Vec<Dual<N>>; 2],
    /// By role: the factors of recent classes, each with the class and the count of `starts` then.
    known: [Vec<((u32, u32), Dual<N>)>; 3],
    starts: u32,
    features: Features<N>,
    /// The rate of a row whose features are at the anchors.
    scale: Dual<N>,
}

/// The coefficient of each feature, and what it is measured from.
struct Features<const N: usize> {
    coefficients: Vec<Dual<N>>,
    anchors: Vec<f64>,
    /// The first of each role.
    firsts: [usize; 3],
    /// With a background, how many of a cell's features are those of its pair of classes.
    pairs: Option<usize>,
}

impl<const N: usize> Features<N> {
    #[inline(always)]
    fn predictor(&self, role: Role, values: impl Iterator<Item = f64>) -> Dual<N> {
        let first = self.firsts[role as usize];
        let terms = itertools::izip!(values, &self.coefficients[first..], &self.anchors[first..]);
        terms.fold(Dual::ZERO, |sum, (value, &coefficient, anchor)| {
            sum + coefficient * (value - anchor)
        })
    }

    /// What a cell has beyond the background.
    #[inline(always)]
    fn of_cell(&self, values: impl Iterator<Item = f64> + Clone) -> Dual<N> {
        let own = self.predictor(Role::Cell, values.clone()).exp();
        match self.pairs {
            None => own,
            Some(0) => own - Dual::constant(1.0),
            Some(count) => own - self.predictor(Role::Cell, values.take(count)).exp(),
        }
    }
}

impl<'a, const N: usize> Walk<'a, N> {
    fn new(block: &'a Block, at: &'a Parameters<'a, N>) -> Self {
        let rows = &block.rows;
        let own_factors = block.levels.each_ref().map(|levels| {
            let mut sums = vec![Dual::ZERO; rows.actors()];
            levels
                .iter()
                .for_each(|&(actor, level)| sums[actor as usize] += at.intercepts[level as usize]);
            sums.into_iter().map(Dual::exp).collect()
        });
        let features = Features {
            coefficients: rows.statistics.iter().map(|&k| at.beta[k]).collect(),
            anchors: Vec::new(),
            firsts: Role::ALL.map(|role| rows.features(role).start),
            pairs: rows.has_background.then(|| rows.pair_features()),
        };
        let (sums, cursor) =
            (RunningMargins::new(&block.layout), FeatureCursor::new(rows, Isa::best()));
        let known = [(); 3].map(|()| vec![Default::default(); REMEMBERED]);
        Self { block, at, sums, cursor, own_factors, known, starts: 0, features, scale: Dual::ZERO }
    }

    /// Moves on from the step before, or else starts afresh.
    #[inline(always)]
    fn seek(&mut self, step: usize, is_fresh: bool) {
        let (rows, at) = (&self.block.rows, self.at);
        let is_reclassed =
            || rows.pairs.as_ref().is_some_and(|it| it.changes.binary_search(&step).is_ok());
        match self.block.changes.as_ref().filter(|_| !is_fresh && !is_reclassed()) {
            Some(changes) => self.advance(step, changes),
            None => self.restart(step),
        }
        if rows.is_idle(step) {
            self.scale = Dual::ZERO;
            return;
        }
        let mut log = at.predictor(at.design.observed().reference(step), step);
        at.beta.iter().zip(rows.offsets(step)).for_each(|(&beta, &offset)| log += beta * offset);
        for (&coefficient, used, present) in itertools::izip!(
            &self.features.coefficients,
            &self.features.anchors,
            rows.anchors(step)
        ) {
            log += coefficient * (used - present);
        }
        self.scale = log.exp() * if rows.is_mirrored { 0.5 } else { 1.0 };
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
                self.sums.set_actor(side, actor, factor);
            }
        }
    }

    #[inline(always)]
    fn restart(&mut self, step: usize) {
        let (rows, layout) = (&self.block.rows, &self.block.layout);
        self.sums.clear();
        self.starts += 1;
        self.cursor.seek(step);
        rows.anchors(step).clone_into(&mut self.features.anchors);
        self.set_pairs();
        for (actor, (&sender, &receiver)) in
            layout.classes[0].iter().zip(&layout.classes[1]).enumerate()
        {
            let own = self.sums.pairs[sender as usize * layout.class_counts[1] + receiver as usize];
            self.sums.set_cell(rows.tape.dyads.len() + actor, -own);
        }
        let cells =
            Vec::from_iter((0..rows.tape.dyads.len() as u32).filter(|&it| self.cursor.is_cell(it)));
        let actors = Vec::from_iter(0..rows.actors() as u32);
        for (role, owners) in
            [(Role::Cell, &cells), (Role::Sender, &actors), (Role::Receiver, &actors)]
        {
            for batch in owners.chunks(BATCH) {
                let machine = self.cursor.features(role, batch);
                let columns =
                    Vec::from_iter((0..rows.features(role).len()).map(|k| machine.output(k)));
                for (row, &owner) in batch.iter().enumerate() {
                    let (values, owner) = (columns.iter().map(|it| it[row]), owner as usize);
                    match Side::BOTH.get(role as usize) {
                        None => self.sums.set_cell(owner, self.features.of_cell(values)),
                        Some(&side) if rows.in_rows[side as usize][owner] => {
                            let own = self.features.predictor(role, values).exp();
                            self.sums.set_actor(
                                side,
                                owner,
                                own * self.own_factors[side as usize][owner],
                            );
                        }
                        Some(_) => {}
                    }
                }
            }
        }
    }

    fn set_pairs(&mut self) {
        let Some(count @ 1..) = self.features.pairs else {
            return self.sums.pairs.fill(Dual::constant(1.0));
        };
        // Classes are numbered in the order of their first members.
        let [senders, receivers] = self.block.layout.classes.each_ref().map(|classes| {
            Vec::from_iter((0..classes.len() as u32).unique_by(|&actor| classes[actor as usize]))
        });
        let mut pairs = self.sums.pairs.iter_mut();
        for (&sender, batch) in senders.iter().cartesian_product(receivers.chunks(BATCH)) {
            let machine = self.cursor.pair_features(sender, batch);
            for (row, pair) in (0..batch.len()).zip(pairs.by_ref()) {
                *pair = self
                    .features
                    .predictor(Role::Cell, (0..count).map(|k| machine.output(k)[row]))
                    .exp();
            }
        }
    }
}
