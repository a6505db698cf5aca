//! Pair features as smooth functions of one moving value of each actor, its *argument*.
//!
//! A product of two decayed degrees gives each actor a class of its own. But its factor is a smooth
//! function of the two degrees, which the sweep can interpolate between a few values of each.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::expr::{Binary, Expr, Node, Unary};
use super::interval_arithmetic::IntervalArithmetic;
use super::pair_groups::PairGroup;
use super::pairs::LastingClasses;
use super::program::{Leaves, Program};
use super::raw_values::Values;
use super::reader::{Query, Reader};
use super::split::Split;
use super::tape::Tape;
use super::track::Track;
use crate::data::{Dyad, Row, Side};
use crate::math::{Buffer, LANES};

/// About how many values of an argument the interpolation needs.
const USUAL_NODES: usize = 48;

/// Keeping the totals of a node takes about as long as visiting this many pairs of nodes.
const PAIRS_PER_NODE: f64 = 45.0;

#[derive(Debug)]
pub(crate) struct PairArguments {
    /// For each side, its argument if it has one.
    pub programs: [Option<Arc<Program>>; 2],
    /// The pair features. They read no series, and an argument from the leaf after the tape's last.
    pub features: Arc<Program>,
    /// The least and the greatest value that each has with any receiver. Of the receivers, they read
    /// only the two ends of the argument's range, as that leaf and the next.
    pub bounds: Arc<Program>,
    /// The positions of the pair features that move, and the same program for just those.
    pub moving: Vec<usize>,
    pub of_moving: Arc<Program>,
    /// By the other values that those read.
    pub classes: [LastingClasses; 2],
    /// The pair features that never move, and the classes of all of them together.
    pub groups: Vec<PairGroup>,
    pub group_classes: [LastingClasses; 2],
    /// The values of the actors at the first step.
    lasting: Values,
    /// Both arguments, and a tape without cells to read them from.
    both: Arc<Program>,
    tape: Arc<Tape>,
}

impl PairArguments {
    /// `None` unless the `features` are such functions.
    pub(super) fn new(features: &[(usize, &Expr)], leaves: &Leaves, tape: &Tape) -> Option<Self> {
        let mut changes = vec![false; tape.actors.leaves];
        tape.actors.during(1..tape.steps).iter().for_each(|it| changes[it.leaf as usize] = true);
        let mut search =
            Search { leaves, changes, stand_in: Arc::default(), arguments: [None, None] };
        let (moving, lasting): (Vec<(usize, &Expr)>, Vec<_>) =
            features.iter().partition(|it| search.moves(it.1));
        let features = features.iter().map(|it| Some(search.replace(it.1)?.0));
        let features: Vec<_> = features.collect::<Option<_>>()?;
        let (mut with_stand_in, upper) = (leaves.clone(), Arc::default());
        let stand_in = with_stand_in.of_actors(&search.stand_in);
        with_stand_in.of_actors(&upper);
        let of_moving = Program::new(moving.iter().map(|it| &features[it.0]), &mut with_stand_in);

        let mut values = Values::new(&tape.actors);
        values.seek(&tape.actors, 0);
        let mut arithmetic = IntervalArithmetic::new(|input: &Node| {
            let Node::Receiver(track) = input else { return None };
            let Some(leaf) = leaves.find_of_actors(track) else {
                return Some([track, &upper].map(|it| Expr::new(Node::Receiver(it.clone()))));
            };
            let all = (0..tape.actors.owners).map(|actor| values.get(actor, leaf));
            Some(<[f64; 2]>::from(all.minmax().into_option()?).map(Expr::constant))
        });
        let bounds = Vec::from_iter(features.iter().flat_map(|it| arithmetic.ends(it)));

        let groups = PairGroup::all(&lasting, leaves, tape);
        let of_groups = |at: usize| groups.iter().flat_map(move |it| it.leaves[at].clone());
        let group_classes = [0, 1].map(|at| LastingClasses::new(tape, of_groups(at)));
        let classes = Side::BOTH.map(|side| {
            LastingClasses::new(tape, of_moving.leaves_of(side).filter(|&it| it != stand_in))
        });
        let program = |outputs: &[Expr]| Program::new(outputs, &mut leaves.clone());
        let arguments = search.arguments;
        arguments.iter().any(Option::is_some).then(|| Self {
            both: program(&arguments.clone().map(|it| it.unwrap_or(Expr::constant(0.0)))),
            programs: arguments.map(|it| it.map(|it| program(&[it]))),
            moving: moving.iter().map(|it| it.0).collect(),
            features: Program::new(&features, &mut with_stand_in),
            bounds: Program::new(&bounds, &mut with_stand_in),
            of_moving,
            lasting: values,
            classes,
            groups,
            group_classes,
            tape: tape.on(Vec::new()).into(),
        })
    }

    /// About how many pairs of a sender's and a receiver's node take as long as a step does.
    pub fn table_size(&self) -> f64 {
        let [senders, receivers] = [0, 1].map(|at| {
            let nodes = self.programs[at].as_ref().map_or(1, |_| USUAL_NODES);
            [self.classes[at].firsts.len() * nodes, self.group_classes[at].firsts.len()]
                .map(|it| it as f64)
        });
        // Each class of the groups has all nodes.
        let further = senders[0] * (senders[1] - 1.0) + receivers[0] * (receivers[1] - 1.0);
        senders[1] * senders[0] * receivers[0] + PAIRS_PER_NODE * further
    }

    /// The number of leaves that the pair features may read of an actor.
    pub fn leaves(&self) -> usize {
        self.tape.actors.leaves + 1
    }

    /// One of those, for an actor who has this `argument`.
    #[inline]
    pub fn value(&self, (actor, argument): (u32, f64), leaf: usize) -> f64 {
        self.lasting.all_of(actor as usize).get(leaf).map_or(argument, |&it| it)
    }

    /// Writes a column for each leaf that is read of some `receivers`.
    pub fn write_columns(&self, receivers: &[(u32, f64)], columns: &mut Vec<Buffer>) {
        columns.resize_with(self.leaves(), Buffer::default);
        for leaf in self.features.leaves_of(Side::Receiver) {
            columns[leaf].reserve(receivers.len());
            columns[leaf]
                .iter_mut()
                .zip(receivers)
                .for_each(|(out, &it)| *out = self.value(it, leaf));
        }
    }

    /// Writes each actor's argument on each side at a step.
    pub fn read(&self, reader: &mut Reader, step: usize, out: &mut [Vec<f64>; 2]) {
        out.iter_mut().for_each(Vec::clear);
        let actors = (0..self.tape.actors.owners as u32).map(|actor| query(step, actor));
        reader.read(actors, |_, batch, machine| {
            (0..2).for_each(|side| out[side].extend(&machine.output(side)[..batch.len()]));
        });
    }

    /// For reading the arguments.
    pub fn reader(&self) -> Reader {
        Reader::new(&self.tape, &self.both)
    }

    /// For each side, the least and the greatest argument during some steps. In more than a strip of
    /// them, one that turns between two changes of its actor may go beyond that.
    pub fn ranges(&self, reader: &mut Reader, steps: Range<usize>) -> [[f64; 2]; 2] {
        let changes = &*self.tape.actors;
        let queries = steps.clone().flat_map(|step| {
            let has_all = steps.len() <= LANES || step == steps.start || step + 1 == steps.end;
            let all = 0..if has_all { changes.owners as u32 } else { 0 };
            // Those who have just changed, and those who are about to.
            let changed = changes.during(step..if has_all { step } else { step + 2 });
            let actors = all.chain(changed.iter().map(|it| it.owner));
            actors.map(move |actor| query(step, actor))
        });
        let mut ranges = [[f64::INFINITY, f64::NEG_INFINITY]; 2];
        reader.read(queries, |_, batch, machine| {
            for (side, [least, greatest]) in ranges.iter_mut().enumerate() {
                for &value in &machine.output(side)[..batch.len()] {
                    (*least, *greatest) = (least.min(value), greatest.max(value));
                }
            }
        });
        ranges
    }
}

fn query(step: usize, actor: u32) -> Query {
    (step, Row { dyad: Dyad::new(actor, actor), block: 0 })
}

/// Finds the arguments in some expressions.
struct Search<'a> {
    leaves: &'a Leaves,
    /// For each leaf of the actors, whether it changes after the first step.
    changes: Vec<bool>,
    /// The track that takes the place of both arguments.
    stand_in: Arc<Track>,
    arguments: [Option<Expr>; 2],
}

impl Search<'_> {
    /// `expr` with the stand-in for its arguments, and whether it has any.
    fn replace(&mut self, expr: &Expr) -> Option<(Expr, bool)> {
        let reads = expr.reads();
        if !self.moves(expr) {
            return Some((expr.clone(), false));
        }
        let (side, node) = match (reads.sender, reads.receiver) {
            (true, false) => (Side::Sender, Node::Sender(self.stand_in.clone())),
            (false, true) => (Side::Receiver, Node::Receiver(self.stand_in.clone())),
            (false, false) => return None,
            (true, true) => return Some((self.of_both(expr)?, true)),
        };
        let known = self.arguments[side as usize].get_or_insert_with(|| expr.clone());
        known.is_like(expr).then(|| (Expr::new(node), true))
    }

    /// The same for an expression that moves and reads both actors. It must have no kink.
    fn of_both(&mut self, expr: &Expr) -> Option<Expr> {
        // The factor of decay joins the arguments of a sum.
        if let Some(parts) = Split::without_pair(expr).filter(|_| expr.reads().time) {
            let sender = self.replace(&(parts.global + parts.sender))?.0;
            return Some(sender + self.replace(&parts.receiver)?.0);
        }
        match expr.node() {
            Node::Unary(operation @ (Unary::Log1p | Unary::Exp), a) => {
                Some(self.replace(a)?.0.map(*operation))
            }
            Node::Binary(operation, a, b) => {
                let ((a, _), (b, moves)) = (self.replace(a)?, self.replace(b)?);
                let is_smooth = matches!(operation, Binary::Add | Binary::Sub | Binary::Mul)
                    || (*operation == Binary::Div && !moves);
                is_smooth.then(|| a.combine(*operation, b))
            }
            _ => None,
        }
    }

    fn moves(&self, expr: &Expr) -> bool {
        let program = Program::new([expr], &mut self.leaves.clone());
        let mut leaves = Side::BOTH.into_iter().flat_map(|side| program.leaves_of(side));
        expr.reads().time || leaves.any(|leaf| self.changes[leaf])
    }
}
