//! Features of the background that read values of both actors, such as `same` and `difference`.
//!
//! Actors who have the same such values form a *class*. The background is then a sum over the pairs
//! of a class of senders and a class of receivers.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::pair_arguments::PairArguments;
use super::pair_groups::{PairGroup, staged_sizes};
use super::pair_order::PairOrder;
use super::pair_values::PairValues;
use super::program::Program;
use super::raw_values::Values;
use super::tape::Tape;
use crate::data::Side;

/// With more, the totals of the nodes take too much memory.
const MOST_PAIRS_OF_NODES: f64 = 3_000_000.0;

/// What a pair of classes takes if its features are known, relative to computing them at each step.
pub(crate) const STILL_SHARE: f64 = 0.17;

/// How the plain sweep sums the pairs of classes.
#[derive(Debug, Default)]
pub(crate) enum PairSweep {
    /// It visits them all.
    #[default]
    ByClass,
    /// It sums over one group of features after another.
    Staged(Vec<PairGroup>),
    /// It walks through the actors in the order of a value.
    Ordered(Arc<PairOrder>),
}

/// The pair features of a block. They are also the first outputs of its program for cells.
#[derive(Debug)]
pub(crate) struct Pairs {
    pub program: Arc<Program>,
    /// For each side, the leaves that make up a class.
    pub leaves: [Vec<usize>; 2],
    /// The steps after the first at which some actor changes its class.
    pub changes: Vec<usize>,
    /// For each side, about the most classes that there are at one step.
    pub classes: [usize; 2],
    pub values: Option<Arc<PairValues>>,
    pub sweep: PairSweep,
    /// If the sweep interpolates between values of these, in place of visiting the classes.
    pub arguments: Option<Arc<PairArguments>>,
}

impl Pairs {
    pub fn new(program: Arc<Program>, tape: &Tape) -> Self {
        let leaves = Side::BOTH.map(|side| Vec::from_iter(program.leaves_of(side)));
        let is_read = |leaf: u32| leaves.iter().any(|own| own.contains(&(leaf as usize)));
        let changes =
            (1..tape.steps).filter(|&step| tape.actors.at(step).iter().any(|it| is_read(it.leaf)));
        let (changes, classes) = (changes.collect(), count_classes(tape, &leaves));
        let (values, sweep, arguments) = Default::default();
        let pairs = Self { changes, program, leaves, classes, values, sweep, arguments };
        Self { values: PairValues::new(&pairs, tape).map(Arc::new), ..pairs }
    }

    pub fn order(&self) -> Option<&Arc<PairOrder>> {
        if let PairSweep::Ordered(order) = &self.sweep { Some(order) } else { None }
    }

    /// For features that read a series: whether listing and interpolating all rows beats visiting the
    /// classes and the cells at every step, or walking through their order if `may_walk`.
    pub fn is_quicker_to_list(&self, tape: &Tape, may_walk: bool) -> bool {
        // In nanoseconds for a step. A listed row is computed in several intervals for each change of
        // its actors, or else at every step.
        let (actors, cells) = (tape.actors.owners as f64, tape.dyads.len() as f64);
        let changes = (1..tape.steps).filter(|&step| !tape.actors.at(step).is_empty()).count();
        let listed = actors * (800.0 * changes as f64 / tape.steps as f64).min(3.0 * actors);
        match may_walk {
            true => listed < 6.0 * self.sweep_cost(&self.sweep) + 15.0 * actors,
            false => listed < 6.0 * self.table_size() + 15.0 * actors + 2.0 * cells,
        }
    }

    /// Whether a table of the nodes of `arguments` is quicker than one of the classes. At the share
    /// of steps that are in no smooth run, it must be made anew and all actors shared out.
    pub fn is_quicker_by(&self, arguments: &PairArguments, tape: &Tape, smooth_share: f64) -> bool {
        let anew = 15.0 * tape.actors.owners as f64 + 0.6 * tape.dyads.len() as f64;
        let own = STILL_SHARE * arguments.table_size() + (1.0 - smooth_share) * anew;
        arguments.table_size() <= MOST_PAIRS_OF_NODES && own <= self.sweep_cost(&self.sweep)
    }

    /// What the plain sweep takes for a step. The unit is a pair of classes whose features differ from
    /// step to step.
    pub fn sweep_cost(&self, sweep: &PairSweep) -> f64 {
        let sorting = (self.classes[0] + self.classes[1]) as f64;
        match sweep {
            PairSweep::ByClass if self.program.reads_series() => self.table_size(),
            PairSweep::ByClass => STILL_SHARE * self.table_size(),
            PairSweep::Staged(groups) => {
                let [visits, tables] = staged_sizes(groups, self.classes);
                STILL_SHARE * visits + tables + sorting
            }
            PairSweep::Ordered(order) => {
                let [senders, receivers] = order.others.classes.map(|it| it as f64);
                let values = order.comparing.classes[0] as f64;
                // Each of two walks moves all running sums at a value, and reads them for a sender.
                let visits = 2.0 * receivers * (values + self.classes[0] as f64);
                STILL_SHARE * visits + senders * receivers + 3.0 * values + sorting
            }
        }
    }

    /// The number of pairs of classes.
    pub fn table_size(&self) -> f64 {
        self.classes[0] as f64 * self.classes[1] as f64
    }
}

/// For each side, about the most distinct values of its `leaves` that there are at one step.
pub(super) fn count_classes(tape: &Tape, leaves: &[Vec<usize>; 2]) -> [usize; 2] {
    let (mut values, mut classes) = (Values::new(&tape.actors), [1; 2]);
    for step in [tape.steps / 2, tape.steps - 1] {
        values.seek(&tape.actors, step);
        for (most, leaves) in classes.iter_mut().zip(leaves) {
            let class =
                |actor| Vec::from_iter(leaves.iter().map(|&it| values.get(actor, it).to_bits()));
            *most = (0..tape.actors.owners).map(class).unique().count().max(*most);
        }
    }
    classes
}

/// The actors of one side, by some values that are equal at every step.
#[derive(Debug)]
pub(crate) struct LastingClasses {
    pub of_actors: Vec<u32>,
    /// The first actor of each class.
    pub firsts: Vec<u32>,
}

impl LastingClasses {
    pub(super) fn new(tape: &Tape, leaves: impl IntoIterator<Item = usize>) -> Self {
        let of_actors = lasting_classes(tape, &Vec::from_iter(leaves));
        let firsts = (0..).zip(&of_actors).unique_by(|it| it.1).map(|it| it.0).collect();
        Self { of_actors, firsts }
    }
}

/// Numbers the actors so that two share a number only if these leaves of theirs change alike.
pub(super) fn lasting_classes(tape: &Tape, leaves: &[usize]) -> Vec<u32> {
    let (mut classes, mut successors) = (vec![0; tape.actors.owners], FxHashMap::default());
    for step in (0..tape.steps).take_while(|_| !leaves.is_empty()) {
        for change in tape.actors.at(step).iter().filter(|it| leaves.contains(&(it.leaf as usize)))
        {
            let (class, next) = (&mut classes[change.owner as usize], successors.len() + 1);
            *class = *successors
                .entry((*class, step, change.leaf, change.value.to_bits()))
                .or_insert(next);
        }
    }
    let mut numbers = FxHashMap::default();
    let number = |class| {
        let next = numbers.len() as u32;
        *numbers.entry(class).or_insert(next)
    };
    classes.into_iter().map(number).collect()
}
