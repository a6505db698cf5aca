//! For each sender, the most that the pair part of the predictor adds to any of its rows.
//!
//! The receivers are put into at most a batch of *boxes*, each a range for every value that the
//! part reads of them. Few distinct attributes have a box each, and so an exact bound.

use std::sync::Arc;

use itertools::Itertools;

use super::series_ranges::SeriesRanges;
use super::values::LiveValues;
use crate::data::{Dyad, History, Side};
use crate::design::{
    ActorKeys, BATCH, Expr, Input, IntervalArithmetic, Leaf, Leaves, Machine, Node, Program,
    RawValues,
};
use crate::math::Isa;

/// The share of its width by which the range of a changing value is extended.
const MARGIN: f64 = 0.25;

/// A value of the receiver that the part reads.
struct ReceiverValue {
    leaf: usize,
    /// The series that stand for the ends of its range in the program, and those ends for each box.
    series: [Arc<[f64]>; 2],
    ends: [Vec<f64>; 2],
    /// Whether it takes ever new values, as a degree does. It then has one range in all boxes.
    changes: bool,
}

impl ReceiverValue {
    fn holds(&self, at: usize, value: f64) -> bool {
        (self.ends[0][at]..=self.ends[1][at]).contains(&value)
    }
}

pub(super) struct PairBounds {
    /// It has each sender's bound.
    pub leaf: Leaf,
    program: Arc<Program>,
    machine: Machine,
    of_receivers: Vec<ReceiverValue>,
    pub boxes: usize,
    /// Whether the part reads a series over time.
    moves: bool,
}

impl PairBounds {
    pub fn new(
        pair: &Expr,
        history: &History,
        ranges: &mut SeriesRanges,
        leaves: &mut Leaves,
    ) -> Self {
        let mut of_receivers = Vec::<ReceiverValue>::new();
        let range = |input: &Node| {
            let Node::Receiver(track) = input else { return ranges.ends(input) };
            let leaf = leaves.of_actors(track);
            let at = of_receivers.iter().position(|it| it.leaf == leaf).unwrap_or_else(|| {
                let (series, ends) = ([(); 2].map(|()| Arc::from([0.0])), Default::default());
                of_receivers.push(ReceiverValue { leaf, series, ends, changes: false });
                of_receivers.len() - 1
            });
            Some(of_receivers[at].series.clone().map(|end| Expr::new(Node::Global(end))))
        };
        let [_, high] = IntervalArithmetic::new(range).ends(pair);
        let program = Program::new([&high], leaves);
        Self {
            leaf: Leaf::empty::<ActorKeys>(history),
            machine: Machine::new(&program, Isa::best()),
            program,
            of_receivers,
            boxes: 0,
            moves: pair.reads().time,
        }
    }

    /// Takes in what has changed in the store, and whether the ranges of the series `are_new`.
    pub fn update(&mut self, values: &mut LiveValues, are_new: bool) {
        let (mut is_stale, mut senders) = (self.boxes == 0 || (are_new && self.moves), Vec::new());
        for &(actor, leaf) in values.changed.actors.iter().take_while(|_| self.boxes > 0) {
            senders.extend(self.program.leaves_of(Side::Sender).contains(&leaf).then_some(actor));
            let Some(at) = self.of_receivers.iter().position(|it| it.leaf == leaf) else {
                continue;
            };
            let holds = |own: &ReceiverValue, at| own.holds(at, values.of_actor(actor, own.leaf));
            if !(0..self.boxes).any(|at| self.of_receivers.iter().all(|own| holds(own, at))) {
                let own = &mut self.of_receivers[at];
                own.changes |= !(0..self.boxes).any(|at| holds(own, at));
                is_stale = true;
            }
        }
        if is_stale {
            self.form_boxes(values);
            senders = (0..values.actors() as u32).collect();
        }
        senders.into_iter().for_each(|sender| self.set_bound(values, sender));
    }

    fn form_boxes(&mut self, values: &LiveValues) {
        let actors = 0..values.actors() as u32;
        let range = |actors: &[u32], leaf: usize| -> [f64; 2] {
            let own = actors.iter().map(|&actor| values.of_actor(actor, leaf));
            own.minmax().into_option().expect("a box has an actor").into()
        };
        // With the coarsest value first, a box seldom has two values of it.
        let distinct = |&leaf: &usize| {
            actors.clone().map(|actor| values.of_actor(actor, leaf).to_bits()).unique().count()
        };
        let lasting = self.of_receivers.iter().filter(|it| !it.changes).map(|it| it.leaf);
        let lasting = Vec::from_iter(lasting.sorted_by_cached_key(distinct));
        let key = |actor: u32| lasting.iter().map(move |&leaf| values.of_actor(actor, leaf));
        let (all, mut classes) = (Vec::from_iter(actors.clone()), Vec::from_iter(actors));
        classes.sort_by(|&a, &b| {
            let mut orders = key(a).zip(key(b)).map(|(a, b)| a.total_cmp(&b));
            orders.find(|it| it.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        classes.dedup_by(|a, b| key(*a).eq(key(*b)));
        let boxes = classes.chunks(classes.len().div_ceil(BATCH));
        self.boxes = boxes.len();
        for own in &mut self.of_receivers {
            own.ends = if own.changes {
                let [low, high] = range(&all, own.leaf);
                // A count stays at 0 or above, and its log would have no bound below.
                let floor = if low >= 0.0 { 0.0 } else { f64::MIN };
                let margin = MARGIN * (high - low);
                [floor.max(low - margin), high + margin].map(|end| vec![end; self.boxes])
            } else {
                [0, 1].map(|end| boxes.clone().map(|it| range(it, own.leaf)[end]).collect())
            };
        }
    }

    pub fn set_bound(&mut self, values: &mut LiveValues, sender: u32) {
        let (boxes, of_receivers) = (self.boxes, &self.of_receivers);
        self.machine.load(|input, register| match input {
            &Input::Sender(leaf) => register[..boxes].fill(values.of_actor(sender, leaf)),
            Input::Global(series) => {
                let mut ends = of_receivers.iter().flat_map(|it| it.series.iter().zip(&it.ends));
                match ends.find(|it| Arc::ptr_eq(it.0, series)) {
                    Some((_, ends)) => register[..boxes].copy_from_slice(ends),
                    None => register[..boxes].fill(values.of_series(series)),
                }
            }
            Input::Receiver(_) | Input::Cell(_) => unreachable!("the bound is of a sender"),
        });
        self.machine.run(boxes);
        let bounds = self.machine.output(0)[..boxes].iter();
        let bound =
            bounds.fold(f64::MIN, |most, &it| if it.is_nan() { f64::MAX } else { most.max(it) });
        let slot = values.slot(&self.leaf).expect("the envelope reads it");
        values.set(slot, Dyad::new(sender, sender), bound);
    }
}
