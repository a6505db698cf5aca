//! For each sender, the most that the pair part of the predictor adds to any of its rows.
//!
//! The receivers are put into at most a batch of *boxes*, each a range for every value that the
//! part reads of them. Few distinct attributes have a box each, and so an exact bound. A box
//! whose bound is useless, as that of the log of a distance is around the sender, is *opened*: its
//! classes of equal receivers are then bounded one by one.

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

/// Boxes are opened if the highest bound is this far above their mean, so that hardly a proposal passes.
const USELESS_GAP: f64 = 10.0;

/// Opening ends at a box whose bound is within this of one that was found inside another.
const SLACK: f64 = 0.5;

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
    /// In the order of the boxes, an actor of each class, and whether it is the only one.
    classes: Vec<(u32, bool)>,
    /// Whether some bound holds only for the receivers' present values.
    has_opened: bool,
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
            classes: Vec::new(),
            has_opened: false,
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
            is_stale |= self.has_opened && !self.of_receivers[at].changes;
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
        let equals = classes.chunk_by(|a, b| key(*a).eq(key(*b)));
        self.classes = equals.map(|members| (members[0], members.len() == 1)).collect();
        self.has_opened = false;
        let classes = Vec::from_iter(self.classes.iter().map(|it| it.0));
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
        let mut bounds = [0.0; BATCH];
        let bounds = &mut bounds[..self.boxes];
        self.compute(values, sender, |own, end, out| out.copy_from_slice(&own.ends[end]), bounds);
        let mut bound = bounds.iter().copied().fold(f64::MIN, f64::max);
        let mean = bounds.iter().map(|it| it / self.boxes as f64).sum::<f64>();
        if bound - mean > USELESS_GAP {
            bound = self.by_opening(values, sender, bounds);
        }
        let slot = values.slot(&self.leaf).expect("the envelope reads it");
        values.set(slot, Dyad::new(sender, sender), bound);
    }

    /// Opens the boxes with the highest `bounds`, until the others cannot hold much more.
    fn by_opening(&mut self, values: &LiveValues, sender: u32, bounds: &[f64]) -> f64 {
        self.has_opened = true;
        let (mut most, size) = (f64::MIN, self.classes.len().div_ceil(BATCH));
        for at in (0..self.boxes).sorted_unstable_by(|&a, &b| bounds[b].total_cmp(&bounds[a])) {
            if bounds[at] <= most + SLACK {
                return most.max(bounds[at]);
            }
            let classes = self.classes[at * size..].iter().take(size);
            let others = Vec::from_iter(classes.filter(|&&it| it != (sender, true)).map(|it| it.0));
            for actors in others.chunks(BATCH) {
                let ends = |own: &ReceiverValue, end: usize, out: &mut [f64]| {
                    for (out, &actor) in out.iter_mut().zip(actors) {
                        let present = values.of_actor(actor, own.leaf);
                        *out = if own.changes { own.ends[end][0] } else { present };
                    }
                };
                let mut inner = vec![0.0; actors.len()];
                self.compute(values, sender, ends, &mut inner);
                most = inner.into_iter().fold(most, f64::max);
            }
        }
        most
    }

    /// The `bounds` over some ranges, of which `ends` writes the low (0) or the high (1) ends.
    fn compute(
        &mut self,
        values: &LiveValues,
        sender: u32,
        ends: impl Fn(&ReceiverValue, usize, &mut [f64]),
        bounds: &mut [f64],
    ) {
        let (count, of_receivers) = (bounds.len(), &self.of_receivers);
        self.machine.load(|input, register| match input {
            &Input::Sender(leaf) => register[..count].fill(values.of_actor(sender, leaf)),
            Input::Global(series) => {
                let mut all = of_receivers.iter().cartesian_product(0..2);
                match all.find(|&(own, end)| Arc::ptr_eq(&own.series[end], series)) {
                    Some((own, end)) => ends(own, end, &mut register[..count]),
                    None => register[..count].fill(values.of_series(series)),
                }
            }
            Input::Receiver(_) | Input::Cell(_) => unreachable!("the bound is of a sender"),
        });
        self.machine.run(count);
        for (bound, &found) in bounds.iter_mut().zip(self.machine.output(0)) {
            *bound = if found.is_nan() { f64::MAX } else { found };
        }
    }
}
