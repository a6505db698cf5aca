//! Running sums with a fixed value of each series over time in each lane.
//!
//! They change as those of the incremental evaluator do: a changed cell swaps its term, and a
//! changed actor visits its cells once. But the cells' features are computed anew at each visit,
//! since keeping them for all lanes would take longer to read.

use super::features::{OWNERS, Series};
use super::lanes::{self, Lanes, ZERO, view, view_mut};
use super::rows::RowSums;
use super::{SAFE_EXPONENT, Sweep};
use crate::data::{Dyad, Side};
use crate::design::{DirtySet, RowBlock};
use crate::math::{Buffer, packed, with_simd};
use crate::sums::background::{add_pairs_less_cells, factors, keeps_digits};

pub(super) struct NodeSums {
    /// [`packed`] sums of (1, all features) over all rows, as of the latest [`total`](Self::total).
    pub totals: Buffer,
    /// The `sums` and the `excess` of [`RowSums`], over all live cells.
    sums: [Buffer; 2],
    /// The largest weight of either since the start.
    peak: Lanes,
    /// For each side and actor, its cells that have been live since then.
    lists: [Vec<Vec<u32>>; 2],
    listed: DirtySet,
    changed: [DirtySet; 3],
    /// For each side and entry, its [`factors`], but with the second as an entry of the whole.
    factors: [Vec<(u32, u32)>; 2],
    of_background: Vec<(u32, u32)>,
    visit: Visit,
    change: Vec<Lanes>,
}

/// Some cells that are summed together.
#[derive(Default)]
struct Visit {
    patterns: Vec<(u32, u32)>,
    cells: Vec<u32>,
    dyads: Vec<Dyad>,
}

impl Visit {
    /// Leaves the sums over the live ones of `cells` in the sweep's rows.
    fn sum(&mut self, cells: &[u32], sweep: &mut Sweep) {
        let Sweep { block, rows, cells: features, tables, raw, .. } = sweep;
        let patterns = cells.iter().map(|&cell| (raw.cells.pattern(cell), cell));
        self.patterns.clear();
        self.patterns.extend(patterns);
        self.patterns.retain(|it| it.0 != 0 || !block.has_background);
        // A batch in which a leaf is all zeros is spared its `log1p`.
        if self.patterns.len() > 2 * OWNERS {
            self.patterns.sort_unstable_by_key(|it| it.0);
        }
        self.cells.clear();
        self.cells.extend(self.patterns.iter().map(|it| it.1));
        self.dyads.clear();
        self.dyads.extend(self.cells.iter().map(|&cell| block.tape.dyads[cell as usize]));
        rows.clear(ZERO);
        rows.add_all(&self.cells, &self.dyads, features, tables, raw);
    }
}

impl NodeSums {
    pub fn new(block: &RowBlock, rows: &RowSums) -> Self {
        let (actors, cells) = (block.actors(), block.tape.dyads.len());
        let in_whole = |side: Side| {
            let factors = factors(block, side);
            let entries = (0..).zip(&factors).filter(|(_, factors)| factors.0 == 0);
            let mut whole = vec![0; factors.len()];
            entries.for_each(|(entry, factors)| whole[factors.1 as usize] = entry);
            factors.iter().map(|&(own, other)| (own, whole[other as usize])).collect()
        };
        Self {
            totals: rows.sums.clone(),
            sums: [rows.sums.clone(), rows.excess.clone()],
            peak: ZERO,
            lists: [(); 2].map(|()| vec![Vec::new(); actors]),
            listed: DirtySet::new(cells),
            changed: [actors, actors, cells].map(DirtySet::new),
            factors: Side::BOTH.map(in_whole),
            of_background: factors(block, Side::Sender),
            visit: Visit::default(),
            change: Vec::new(),
        }
    }

    /// Sums all rows of `step`, around its anchors.
    pub fn start(&mut self, sweep: &mut Sweep, beta: &[f64], step: usize, series: Series) {
        sweep.open(beta, step..step + 1, series);
        sweep.strip = 0..0;
        self.lists.iter_mut().flatten().for_each(Vec::clear);
        self.listed.clear();
        self.sums.iter_mut().for_each(|sums| sums.fill(0.0));
        self.peak = ZERO;
        for table in &mut sweep.tables {
            table.weigh(ZERO);
            table.peak = ZERO;
        }
        sweep.live.cells.iter().for_each(|&cell| self.changed[2].insert(cell));
        self.visit.sum(self.changed[2].owners(), sweep);
        (0..sweep.block.actors() as u32).for_each(|actor| exclude_diagonal(sweep, actor));
        self.add(sweep, 1.0);
        self.list_changed(&sweep.block);
    }

    /// From the step before.
    pub fn advance(&mut self, sweep: &mut Sweep, step: usize) {
        sweep.block.mark_changes(step, &mut self.changed, |side, actor, marks| {
            self.lists[side as usize][actor as usize].iter().for_each(|&cell| marks.insert(cell));
        });
        self.visit.sum(self.changed[2].owners(), sweep);
        self.add(sweep, -1.0);
        sweep.raw.actors.open(&sweep.block.tape.actors, step..step + 1);
        sweep.raw.cells.open(&sweep.block.tape.cells, step..step + 1);
        self.visit.sum(self.changed[2].owners(), sweep);
        self.add(sweep, 1.0);
        self.list_changed(&sweep.block);
        for side in 0..2 {
            for at in 0..self.changed[side].owners().len() {
                self.renew_actor(sweep, side, self.changed[side].owners()[at]);
            }
            self.changed[side].clear();
        }
    }

    fn renew_actor(&mut self, sweep: &mut Sweep, side: usize, actor: u32) {
        self.change.clear();
        self.change.resize(view(&sweep.tables[side].totals).len(), ZERO);
        sweep.tables[side].lift(actor, &mut self.change);
        self.visit.sum(&self.lists[side][actor as usize], sweep);
        exclude_diagonal(sweep, actor);
        sweep.tables[side].renew(actor, &sweep.raw, &mut self.change);
        with_simd!(sweep.isa, |simd| {
            for (sums, rest) in self.sums.iter_mut().zip([&sweep.rows.sums, &sweep.rows.excess]) {
                for (sum, &(own, other)) in view_mut(sums).iter_mut().zip(&self.factors[side]) {
                    *sum = lanes::mul_add(
                        simd,
                        self.change[own as usize],
                        view(rest)[other as usize],
                        *sum,
                    );
                }
                self.peak = lanes::max(simd, self.peak, view(sums)[0]);
            }
        });
    }

    fn add(&mut self, sweep: &Sweep, sign: f64) {
        with_simd!(sweep.isa, |simd| {
            for (sums, own) in self.sums.iter_mut().zip([&sweep.rows.sums, &sweep.rows.excess]) {
                packed::add_scaled(sums, sign, own);
                self.peak = lanes::max(simd, self.peak, view(sums)[0]);
            }
        });
    }

    fn list_changed(&mut self, block: &RowBlock) {
        for &cell in self.changed[2].owners() {
            if !self.listed.has(cell) {
                self.listed.insert(cell);
                for (side, lists) in Side::BOTH.into_iter().zip(&mut self.lists) {
                    lists[side.actor(block.tape.dyads[cell as usize]) as usize].push(cell);
                }
            }
        }
        self.changed[2].clear();
    }

    /// Joins the cells and the background. Returns whether the totals have kept their digits.
    pub fn total(&mut self, sweep: &Sweep) -> bool {
        let ([senders, receivers], mut peak) = (&sweep.tables, self.peak);
        let (of_senders, of_receivers) = (view(&senders.totals), view(&receivers.totals));
        self.totals.copy_from_slice(&self.sums[0]);
        if sweep.block.has_background {
            with_simd!(sweep.isa, |simd| {
                let (totals, cells) = (view_mut(&mut self.totals), view(&self.sums[1]));
                add_pairs_less_cells(
                    totals,
                    [of_senders, of_receivers],
                    cells,
                    &self.of_background,
                );
                for (table, other) in [(senders, of_receivers[0]), (receivers, of_senders[0])] {
                    let own = lanes::max(simd, table.peak, view(&table.totals)[0]);
                    peak = lanes::max(simd, peak, lanes::mul(simd, own, other));
                }
            });
        }
        let bound = SAFE_EXPONENT.exp();
        let is_sound = |(total, peak): (&f64, f64)| {
            (bound.recip()..bound).contains(total) && keeps_digits(*total, peak)
        };
        view(&self.totals)[0].iter().zip(peak).all(is_sound)
    }
}

fn exclude_diagonal(sweep: &mut Sweep, actor: u32) {
    if sweep.block.has_background {
        with_simd!(sweep.isa, |simd| sweep.rows.exclude(
            simd,
            &[Dyad::new(actor, actor)],
            &sweep.tables
        ));
    }
}
