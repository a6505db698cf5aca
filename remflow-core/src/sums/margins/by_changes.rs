//! The margins from what each step changes. Where all values move, they come from strips of steps, or
//! else each step starts afresh.

use std::ops::Range;

use super::dual::Dual;
use super::walk::{Block, Walk};
use super::{Parameters, Sums, by_strips, check_rows, slabs, sum_slabs};
use crate::data::Side;
use crate::design::{Design, Intercepts, RowBlock, Scope};
use crate::math::Isa;
use crate::support::{Control, Result, limits, worker_count};

/// The sums start afresh when their terms are this many times as large as they, and are of no use
/// beyond the second ratio.
const WORN: f64 = 1e5;
pub(super) const LOST: f64 = 1e9;

/// A row takes about this many times as long by itself as in a strip.
const STRIP_GAIN: f64 = 5.0;

/// With more pairs of classes, their table takes running margins too much time and memory.
const MOST_CLASS_PAIRS: usize = 250_000;

impl RowBlock {
    /// Whether running margins can keep a factor for each pair of those classes.
    pub(super) fn has_few_pairs_of_classes(&self) -> bool {
        self.lasting_class_counts().iter().product::<usize>() <= MOST_CLASS_PAIRS
    }

    /// Whether it is of choices whose rows are fewer than what running margins would visit. Those
    /// start afresh whenever values move or a class changes.
    pub(crate) fn has_short_choices(&self) -> bool {
        let outweighs_rows = |changes: usize| {
            let start =
                self.lasting_class_counts().iter().product::<usize>() + self.tape.dyads.len();
            let rows = self.actors() as f64 * self.tape.steps as f64;
            !self.has_few_pairs_of_classes() || (1 + changes) as f64 * start as f64 > rows
        };
        matches!(self.scope, Scope::OfSender(_))
            && (self.moves()
                || self.pairs.as_ref().is_some_and(|it| outweighs_rows(it.changes.len())))
    }
}

pub(super) struct ByChanges {
    blocks: Vec<Block>,
    has_strips: bool,
    slabs: Vec<Range<usize>>,
}

impl ByChanges {
    /// `None` where the rows must be visited.
    pub fn new(design: &Design, intercepts: &Intercepts) -> Result<Option<Self>> {
        let Some(columns) = design.tape_columns().filter(|_| intercepts.are_of_actors()) else {
            return Ok(None);
        };
        let Some(blocks) = design.blocks()? else { return Ok(None) };
        if blocks.iter().any(|it| it.has_short_choices()) {
            return Ok(None);
        }
        let has_strips =
            blocks.iter().any(|it| it.moves()) && blocks.iter().all(|it| it.has_still_pairs());
        let blocks = Vec::from_iter(
            blocks.iter().map(|rows| Block::new(rows, &columns.risk_sets, intercepts)),
        );
        let work = Vec::from_iter(
            (0..design.steps())
                .map(|step| blocks.iter().map(|it| it.work(step)).sum::<f64>() + 1.0),
        );
        check_rows(work.iter().sum::<f64>() / if has_strips { STRIP_GAIN } else { 1.0 })?;
        let slabs = slabs(
            &work,
            blocks.iter().map(|it| it.start() + it.rows.tape.dyads.len() as f64).sum(),
        );
        let of_block = |it: &Block| {
            it.layout.bytes_per_thread() + f64::from(has_strips) * by_strips::bytes_per_thread(it)
        };
        let bytes: f64 = blocks.iter().map(of_block).sum();
        limits::check_memory("a pass for the intercepts", bytes * worker_count(&slabs) as f64)?;
        Ok(Some(Self { blocks, has_strips, slabs }))
    }

    /// `None` if the sums lose their digits.
    pub fn pass<const N: usize>(
        &self,
        at: &Parameters<N>,
        control: &Control,
    ) -> Result<Option<Sums<N>>> {
        sum_slabs(&self.slabs, |slab| {
            if self.has_strips {
                return by_strips::of_slab(&self.blocks, slab, at, control);
            }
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
            for side in Side::BOTH {
                walk.block.add_to_levels(
                    side,
                    &Vec::from_iter(walk.sums.margins(side)),
                    &mut expected,
                );
            }
        }
        Ok(Some(Sums { value, expected, ..Sums::default() }))
    }
}
