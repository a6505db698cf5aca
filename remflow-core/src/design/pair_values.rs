//! The distinct values of pair features that have few, as `same` and `difference` of an age do.

use rustc_hash::FxHashMap;

use super::pairs::{Pairs, lasting_classes};
use super::program::{BATCH, Machine};
use super::raw_values::{NO_CELL, RawValues, TapeValues};
use super::tape::Tape;
use crate::data::{Dyad, Side};
use crate::math::Isa;

/// With fewer classes than this for each value, summing by value saves nothing.
const CLASSES_PER_VALUE: usize = 3;
/// So few classes are quickly met one by one.
const FEWEST_CLASSES: usize = 48;
const MOST_CLASSES: usize = 2048;

/// A *value* is the tuple of all pair features of a dyad.
#[derive(Debug)]
pub(crate) struct PairValues {
    /// For each side, the class of each actor, and the number of classes.
    pub of_actors: [Vec<u32>; 2],
    pub classes: [usize; 2],
    /// For each class of a side, those of the other.
    partners: [Vec<Partners>; 2],
    /// The number of each actor's value with itself.
    pub with_itself: Vec<u8>,
    pub values: Vec<Vec<f64>>,
}

/// The classes of the other side, by their value with one class.
#[derive(Debug)]
pub(crate) struct Partners {
    pub classes: Vec<u16>,
    /// The number of each value, and how many of the `classes` have it.
    pub runs: Vec<(u8, u16)>,
}

impl Partners {
    /// From the number of the value with each class.
    fn new(numbers: impl Iterator<Item = u8>) -> Self {
        let (numbers, mut counts) = (Vec::from_iter(numbers), [0; 256]);
        numbers.iter().for_each(|&number| counts[usize::from(number)] += 1);
        let mut runs = Vec::from_iter((0..=u8::MAX).zip(counts).filter(|run| run.1 > 0));
        // In order of length, the ends of the runs are easier for the processor to predict.
        runs.sort_by_key(|run| run.1);
        let (mut places, mut classes) = ([0; 256], vec![0; numbers.len()]);
        runs.iter().fold(0, |start, &(number, count)| {
            places[usize::from(number)] = start;
            start + usize::from(count)
        });
        for (class, &number) in (0..).zip(&numbers) {
            let place = &mut places[usize::from(number)];
            classes[std::mem::replace(place, *place + 1)] = class;
        }
        Self { classes, runs }
    }
}

impl PairValues {
    /// `None` unless the classes and the values never change, and the values are few.
    pub(super) fn new(pairs: &Pairs, tape: &Tape) -> Option<Self> {
        let fewest = pairs.classes[0].min(pairs.classes[1]);
        let are_many = pairs.classes.iter().all(|it| (FEWEST_CLASSES..=MOST_CLASSES).contains(it));
        let is_still = pairs.changes.is_empty() && !pairs.program.reads_series();
        if !is_still || !are_many {
            return None;
        }
        let of_actors = pairs.leaves.each_ref().map(|leaves| lasting_classes(tape, leaves));
        let [senders, receivers] = of_actors.each_ref().map(|classes| firsts(classes));
        let (mut raw, mut machine) =
            (TapeValues::new(tape), Machine::new(&pairs.program, Isa::best()));
        raw.seek(tape, 0);
        let most = (fewest / CLASSES_PER_VALUE).min(u8::MAX.into());
        let (mut known, mut values, mut key) = (FxHashMap::default(), Vec::new(), Vec::new());
        let mut numbers = Vec::with_capacity(senders.len() * receivers.len());
        for (&sender, others) in itertools::iproduct!(&senders, receivers.chunks(BATCH)) {
            raw.load(&mut machine, 0, others.iter().map(|&it| (Dyad::new(sender, it), NO_CELL)));
            machine.run(others.len());
            for at in 0..others.len() {
                let value = (0..machine.outputs()).map(|output| machine.output(output)[at]);
                key.clear();
                key.extend(value.clone().map(f64::to_bits));
                if !known.contains_key(&key) {
                    if values.len() == most || !value.clone().all(f64::is_finite) {
                        return None;
                    }
                    known.insert(key.clone(), values.len() as u8);
                    values.push(value.collect());
                }
                numbers.push(known[&key]);
            }
        }
        let width = receivers.len();
        let column = |class: usize| Partners::new(numbers[class..].iter().step_by(width).copied());
        let partners = [
            numbers.chunks(width).map(|row| Partners::new(row.iter().copied())).collect(),
            (0..width).map(column).collect(),
        ];
        let both = of_actors[0].iter().zip(&of_actors[1]);
        let with_itself = both.map(|(&own, &other)| numbers[own as usize * width + other as usize]);
        let (with_itself, classes) = (with_itself.collect(), [senders.len(), width]);
        Some(Self { of_actors, classes, partners, with_itself, values })
    }

    #[inline]
    pub fn partners(&self, side: Side, actor: u32) -> &Partners {
        &self.partners[side as usize][self.of_actors[side as usize][actor as usize] as usize]
    }
}

/// The first actor of each class, if the classes are numbered in order of appearance.
fn firsts(classes: &[u32]) -> Vec<u32> {
    let mut firsts = Vec::new();
    for (actor, &class) in (0..).zip(classes) {
        firsts.extend((class as usize == firsts.len()).then_some(actor));
    }
    firsts
}
