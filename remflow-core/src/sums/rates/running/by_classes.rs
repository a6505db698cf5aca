//! Running counts for blocks whose features are listed by class.
//!
//! The rows above a bound are the pairs of actors above it, less those that are cells, plus the
//! cells above it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::bins::Bins;
use super::histogram::Histogram;
use super::{Counts, StillBlock, WIDEST};
use crate::data::{Dyad, Side};
use crate::design::{
    ABSENT, BACKGROUND, BATCH, ClassChanges, FeatureCursor, NOT_AT_RISK, Role, RowBlock,
};
use crate::math::Isa;
use crate::sums::background::keeps_digits;
use crate::sums::rates::ranking::RowTotal;

const MOST_PAIRS_OF_CLASSES: f64 = 1e7;

/// With more pairs of classes, a rank does not go through them all. A changed actor moves its pairs
/// between [`Bins`] instead.
const FEW_PAIRS_OF_CLASSES: usize = 64;

/// A part of the predictor, and its `exp` relative to the largest such part.
type Part = (f64, f64);

/// What all threads share.
pub(super) struct ClassTables {
    changes: Arc<ClassChanges>,
    /// By role, for each class of the changes.
    parts: [Vec<Part>; 3],
    /// Each actor's class on each side, and the part of each pair of classes.
    classes: [Vec<usize>; 2],
    pairs: Vec<Vec<Part>>,
    range: Range<f64>,
}

impl ClassTables {
    /// With what [`StillBlock::size`] must be. `None` if this way does not apply.
    pub fn new(block: &Arc<RowBlock>, beta: &[f64]) -> Option<(Self, f64)> {
        let has_few_classes = block
            .pairs
            .as_ref()
            .is_none_or(|it| it.changes.is_empty() && it.table_size() <= MOST_PAIRS_OF_CLASSES);
        let changes = has_few_classes.then(|| block.class_changes())??;
        let mut sizes = vec![0f64; block.statistics.len()];
        let mut part = |role: Role, values: &mut dyn Iterator<Item = f64>| {
            let term = |(value, feature): (f64, usize)| {
                let (anchor, coefficient) =
                    (block.anchors(0)[feature], block.coefficient(feature, beta));
                let size = f64::from(block.is_of_statistic(feature))
                    * (value.abs() + anchor.abs())
                    * coefficient.abs();
                sizes[feature] = sizes[feature].max(size);
                (value - anchor) * coefficient
            };
            (values.zip(block.features(role)).map(term).sum::<f64>(), 0.0)
        };
        let mut parts = Role::ALL.map(|role| {
            let log = &changes.0[role as usize];
            Vec::from_iter(
                (0..log.classes).map(|class| part(role, &mut log.features(class).iter().copied())),
            )
        });
        let mut cursor = FeatureCursor::new(block, Isa::best());
        cursor.seek(0);
        let [(of_senders, senders), (of_receivers, receivers)] =
            Side::BOTH.map(|side| classes(&cursor, side));
        let mut pairs = vec![Vec::new(); senders.len()];
        for (row, &sender) in pairs.iter_mut().zip(&senders) {
            for receivers in receivers.chunks(BATCH) {
                let (machine, features) =
                    (cursor.pair_features(sender, receivers), 0..block.pair_features());
                row.extend((0..receivers.len()).map(|at| {
                    part(Role::Cell, &mut features.clone().map(|k| machine.output(k)[at]))
                }));
            }
        }
        let [a, b, cells] = &mut parts;
        let ranges = [
            weigh(a.iter_mut()),
            weigh(b.iter_mut()),
            weigh(cells.iter_mut().chain(pairs.iter_mut().flatten())),
        ];
        let range = ranges.iter().map(|it| it.start).sum()..ranges.iter().map(|it| it.end).sum();
        let tables = Self { changes, parts, classes: [of_senders, of_receivers], pairs, range };
        Some((tables, sizes.iter().sum())).filter(|(it, _)| it.range.end - it.range.start < WIDEST)
    }
}

/// The class of each actor on a side, and one actor of each class.
fn classes(cursor: &FeatureCursor, side: Side) -> (Vec<usize>, Vec<u32>) {
    let (mut numbers, mut firsts) = (BTreeMap::new(), Vec::new());
    let number = |actor: u32| {
        *numbers.entry(Vec::from_iter(cursor.class(side, actor))).or_insert_with(|| {
            firsts.push(actor);
            firsts.len() - 1
        })
    };
    ((0..cursor.block.actors() as u32).map(number).collect(), firsts)
}

/// Fills in the weights, and returns the range of the parts that are at risk.
fn weigh<'a>(parts: impl Iterator<Item = &'a mut Part>) -> Range<f64> {
    let parts = Vec::from_iter(parts);
    let at_risk = parts.iter().map(|it| it.0).filter(|&it| it > NOT_AT_RISK);
    let range =
        at_risk.fold(0.0..0.0, |range: Range<f64>, it| range.start.min(it)..range.end.max(it));
    parts.into_iter().for_each(|part| part.1 = (part.0 - range.end).exp());
    range
}

pub(super) struct ClassCounts<'a> {
    of: &'a StillBlock,
    tables: &'a ClassTables,
    /// The number of steps played so far.
    played: usize,
    /// The class that each sender, receiver and cell has in the changes.
    classes: [Vec<u32>; 3],
    /// For each side and class of actors, its distinct parts in rising order, with their actors.
    sorted: [Vec<Vec<(Part, f64)>>; 2],
    /// The live cells; and what the pairs have for those and for the diagonal.
    cells: Histogram,
    excess: Histogram,
    /// All pairs of actors, if there are many classes.
    bins: Option<Bins>,
}

impl Counts for ClassCounts<'_> {
    /// `None` also if the likeliest row is no cell.
    fn open(&mut self, step: usize, log_total: f64, tolerance: f64) -> Option<(f64, Dyad)> {
        let block = &self.of.block;
        self.play(step + 1);
        let (bound, cells) = self.cells.top(tolerance)?;
        let below = self.bins.as_ref().map_or(bound.next_down(), |it| it.floor(bound.next_down()));
        let is_of_cells = self.pairs_above(below).rows == self.excess.above(below).rows;
        let is_sound =
            keeps_digits((log_total - self.shift()).exp(), self.excess.above(NOT_AT_RISK).mass);
        let dyads = cells.map(|cell| block.tape.dyads[cell as usize]);
        let first = dyads.map(|it| if block.is_mirrored { it.sorted() } else { it }).min()?;
        (is_of_cells && is_sound).then_some((bound + tolerance, first))
    }

    fn above(&self, bound: f64) -> RowTotal {
        let [pairs, excess, cells] =
            [self.pairs_above(bound), self.excess.above(bound), self.cells.above(bound)];
        RowTotal {
            rows: pairs.rows - excess.rows + cells.rows,
            mass: pairs.mass - excess.mass + cells.mass,
        }
    }

    fn shift(&self) -> f64 {
        self.tables.range.end
    }
}

impl<'a> ClassCounts<'a> {
    /// Rows are going to be compared with these `bounds`.
    pub fn new(
        of: &'a StillBlock,
        tables: &'a ClassTables,
        bounds: impl Iterator<Item = f64>,
    ) -> Self {
        let has_many_classes = tables.pairs.len() * tables.pairs[0].len() > FEW_PAIRS_OF_CLASSES;
        let (actors, cells) = (of.block.actors(), of.block.tape.dyads.len());
        Self {
            of,
            tables,
            played: 0,
            classes: [actors, actors, cells].map(|count| vec![BACKGROUND; count]),
            sorted: [tables.pairs.len(), tables.pairs[0].len()]
                .map(|count| vec![Vec::new(); count]),
            cells: Histogram::new(cells, &tables.range),
            excess: Histogram::new(
                usize::from(of.block.has_background) * (cells + actors),
                &tables.range,
            ),
            bins: has_many_classes.then(|| Bins::new(bounds.collect(), &tables.range)),
        }
    }

    fn pairs_above(&self, bound: f64) -> RowTotal {
        if let Some(bins) = &self.bins {
            return bins.above(bound);
        }
        let mut total = RowTotal::default();
        for (senders, pairs) in self.sorted[0].iter().zip(&self.tables.pairs) {
            for (receivers, pair) in self.sorted[1].iter().zip(pairs) {
                let is_above = |own: Part, other: &(Part, f64)| own.0 + other.0.0 + pair.0 > bound;
                let (mut left, mut reached) = (&receivers[..], RowTotal::default());
                for &(own, count) in senders {
                    while let Some((&(other, count), rest)) =
                        left.split_last().filter(|it| is_above(own, it.0))
                    {
                        (left, reached) = (
                            rest,
                            RowTotal {
                                rows: reached.rows + count,
                                mass: reached.mass + count * other.1,
                            },
                        );
                    }
                    total.rows += count * reached.rows;
                    total.mass += count * own.1 * pair.1 * reached.mass;
                }
            }
        }
        total
    }

    /// Plays the changes of the steps before `end`.
    fn play(&mut self, end: usize) {
        let (tables, steps) = (self.tables, std::mem::replace(&mut self.played, end)..end);
        let (tape, mut changed) = (&self.of.block.tape, [const { Vec::new() }; 3]);
        for (role, log) in tables.changes.0.iter().enumerate() {
            let mut changes = log.all[log.during(steps.clone())].iter();
            let classes = &mut self.classes[role];
            // A first step may lie far on, so only the last change of each owner counts.
            if steps.start == 0 {
                changes.by_ref().for_each(|change| classes[change.owner as usize] = change.class);
                changed[role].extend((0..classes.len() as u32).map(|owner| (owner, BACKGROUND)));
            }
            changed[role].extend(changes.map(|it| {
                (it.owner, std::mem::replace(&mut classes[it.owner as usize], it.class))
            }));
            changed[role].sort_by_key(|it| it.0);
            changed[role].dedup_by_key(|it| it.0);
        }
        // At first, all actors who are alike enter the bins together.
        let empty_bins = self.bins.take_if(|_| steps.start == 0);
        let has_background = self.of.block.has_background;
        for (side, changed) in changed[..2].iter().enumerate().filter(|_| has_background) {
            for &(actor, old) in changed {
                self.count(side, actor, old, -1.0);
                self.count(side, actor, self.classes[side][actor as usize], 1.0);
            }
        }
        if empty_bins.is_some() {
            self.bins = empty_bins;
            for (class, parts) in self.sorted[0].clone().into_iter().enumerate() {
                parts.into_iter().for_each(|(part, count)| self.bin_pairs(0, class, part, count));
            }
        }
        let [senders, receivers, cells] =
            changed.map(|owners| Vec::from_iter(owners.into_iter().map(|it| it.0)));
        for &actor in senders.iter().chain(&receivers).filter(|_| has_background) {
            let (value, mass) = self.value(Dyad::new(actor, actor), None);
            self.excess.set(tape.dyads.len() as u32 + actor, value, mass);
        }
        let sent = senders.iter().flat_map(|&it| tape.cells_of(Side::Sender, it));
        let received = receivers.iter().flat_map(|&it| tape.cells_of(Side::Receiver, it));
        for cell in sent.chain(received).take_while(|_| steps.start > 0) {
            if self.classes[2][cell as usize] != BACKGROUND {
                self.set_cell(cell);
            }
        }
        cells.into_iter().for_each(|cell| self.set_cell(cell));
    }

    /// Counts an actor in or out of those of its side that have the part of `class`.
    fn count(&mut self, side: usize, actor: u32, class: u32, change: f64) {
        let Some(&part) =
            self.tables.parts[side].get(class as usize).filter(|it| it.0 > NOT_AT_RISK)
        else {
            return;
        };
        let own = self.tables.classes[side][actor as usize];
        self.bin_pairs(side, own, part, change);
        let sorted = &mut self.sorted[side][own];
        match sorted.binary_search_by(|it| it.0.0.total_cmp(&part.0)) {
            Ok(at) if sorted[at].1 + change == 0.0 => _ = sorted.remove(at),
            Ok(at) => sorted[at].1 += change,
            Err(at) => sorted.insert(at, (part, change)),
        }
    }

    /// Counts the pairs of so many `actors` of a class and a part in or out of the bins.
    fn bin_pairs(&mut self, side: usize, own: usize, part: Part, actors: f64) {
        let (Some(bins), pairs) = (&mut self.bins, &self.tables.pairs) else { return };
        for (class, others) in self.sorted[1 - side].iter().enumerate() {
            let pair = if side == 0 { pairs[own][class] } else { pairs[class][own] };
            for &(other, count) in others {
                bins.add(part.0 + other.0 + pair.0, part.1 * other.1 * pair.1, actors * count);
            }
        }
    }

    /// The value and the mass of a dyad with the part of a cell, or else with that of its pair.
    #[inline]
    fn value(&self, dyad: Dyad, cell: Option<Part>) -> Part {
        let [sender, receiver] = [dyad.sender as usize, dyad.receiver as usize];
        let ClassTables { parts, classes, pairs, .. } = self.tables;
        let [a, b] = [
            parts[0][self.classes[0][sender] as usize],
            parts[1][self.classes[1][receiver] as usize],
        ];
        let own = cell.unwrap_or_else(|| pairs[classes[0][sender]][classes[1][receiver]]);
        (a.0 + b.0 + own.0, a.1 * b.1 * own.1)
    }

    #[inline]
    fn set_cell(&mut self, cell: u32) {
        let (dyad, class) =
            (self.of.block.tape.dyads[cell as usize], self.classes[2][cell as usize]);
        let [truth, background] = match self.tables.parts[2].get(class as usize) {
            Some(&own) => [self.value(dyad, Some(own)), self.value(dyad, None)],
            None => [(ABSENT, 0.0); 2],
        };
        self.cells.set(cell, truth.0, truth.1);
        if self.of.block.has_background {
            self.excess.set(cell, background.0, background.1);
        }
    }
}
