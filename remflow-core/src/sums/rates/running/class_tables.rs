//! The part of the predictor that each class of senders, of receivers, of pairs and of cells has.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::WIDEST;
use super::hubs::LargeHubs;
use crate::data::{Dyad, Side};
use crate::design::{BATCH, ClassChanges, FeatureCursor, NOT_AT_RISK, Role, RowBlock};
use crate::math::Isa;

const MOST_PAIRS_OF_CLASSES: f64 = 1e7;

/// A part of the predictor, and its `exp` relative to the largest such part.
pub(super) type Part = (f64, f64);

/// What all threads share.
pub(super) struct ClassTables {
    pub changes: Arc<ClassChanges>,
    /// By role, for each class of the changes.
    pub parts: [Vec<Part>; 3],
    /// Each actor's class on each side, and the part of each pair of classes.
    pub classes: [Vec<usize>; 2],
    pub pairs: Vec<Vec<Part>>,
    pub range: Range<f64>,
    pub hubs: LargeHubs,
}

impl ClassTables {
    /// With what [`StillBlock::size`](super::StillBlock::size) must be. `None` if this way does not apply.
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
        let (classes, hubs) = ([of_senders, of_receivers], LargeHubs::new(block));
        let tables = Self { changes, parts, classes, pairs, range, hubs };
        Some((tables, sizes.iter().sum())).filter(|(it, _)| it.range.end - it.range.start < WIDEST)
    }

    #[inline(always)]
    pub fn of_pair(&self, dyad: Dyad) -> Part {
        self.pairs[self.classes[0][dyad.sender as usize]][self.classes[1][dyad.receiver as usize]]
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
