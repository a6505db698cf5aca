//! A statistic as a formula over values that change only when something happens.

use std::ops::{Add, Div, Mul, Sub};
use std::sync::Arc;

use super::sets::SetValue;
use super::track::{CellTrack, Track};
use crate::data::Side;

/// The value of a statistic on the row (i, j) at a time point. Cloning shares it.
#[derive(Debug, Clone)]
pub(crate) struct Expr(Arc<(Node, Reads)>);

#[derive(Debug)]
pub(crate) enum Node {
    Constant(f64),
    /// One value per selected time point, on every row.
    Global(Arc<[f64]>),
    /// A value per actor, read for i.
    Sender(Arc<Track>),
    /// A value per actor, read for j.
    Receiver(Arc<Track>),
    /// A value per dyad, zero for most.
    Cell(Arc<CellTrack>),
    /// In a model of sets, a value of the whole set.
    Set(Arc<SetValue>),
    Unary(Unary, Expr),
    Binary(Binary, Expr, Expr),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Unary {
    Abs,
    Log1p,
    Sqrt,
    Exp,
    /// 0 unless x > 0.
    Log,
    /// 1 if x > 0, else 0.
    Positive,
    /// x, marked as differing between the two orders of an undirected pair.
    Opaque,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// a / b; 0 if b is 0.
    Div,
    Min,
    Max,
    /// 1 if a = b, else 0.
    Equal,
    /// 1 / (b − a + 1) for the time a of an event and the present time b; 0 if a is 0.
    Recency,
    /// b − a for the same; 0 if a is 0.
    Age,
    /// 1 if a < b, else 0.
    Less,
    /// 0 if a is 0 and b is negative, as in a division.
    Power,
}

impl Unary {
    #[inline(always)]
    pub(super) fn of(self, a: f64) -> f64 {
        match self {
            Self::Abs => a.abs(),
            Self::Log1p => a.ln_1p(),
            Self::Sqrt => a.sqrt(),
            Self::Exp => a.exp(),
            Self::Log if a > 0.0 => a.ln(),
            Self::Log => 0.0,
            Self::Positive => f64::from(a > 0.0),
            Self::Opaque => a,
        }
    }
}

impl Binary {
    #[inline(always)]
    pub(super) fn of(self, a: f64, b: f64) -> f64 {
        let unless = |is_zero: bool, value: f64| if is_zero { 0.0 } else { value };
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => unless(b == 0.0, a / b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Equal => f64::from(a == b),
            Self::Recency => unless(a == 0.0, 1.0 / (b - a + 1.0)),
            Self::Age => unless(a == 0.0, b - a),
            Self::Less => f64::from(a < b),
            Self::Power => unless(a == 0.0 && b < 0.0, a.powf(b)),
        }
    }
}

/// What an expression depends on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Reads {
    pub time: bool,
    /// Whether it moves between time points too.
    pub drift: bool,
    pub sender: bool,
    pub receiver: bool,
    pub cell: bool,
    pub set: bool,
}

impl Expr {
    pub fn new(node: Node) -> Self {
        let nothing = Reads::default();
        let reads = match &node {
            Node::Constant(_) => nothing,
            Node::Global(_) => Reads { time: true, ..nothing },
            Node::Sender(_) => Reads { sender: true, ..nothing },
            Node::Receiver(_) => Reads { receiver: true, ..nothing },
            Node::Cell(_) => Reads { cell: true, ..nothing },
            Node::Set(_) => Reads { set: true, receiver: true, ..nothing },
            Node::Unary(_, a) => a.reads(),
            Node::Binary(_, a, b) => {
                let (a, b) = (a.reads(), b.reads());
                Reads {
                    time: a.time || b.time,
                    drift: a.drift || b.drift,
                    sender: a.sender || b.sender,
                    receiver: a.receiver || b.receiver,
                    cell: a.cell || b.cell,
                    set: a.set || b.set,
                }
            }
        };
        Self(Arc::new((node, reads)))
    }

    pub fn constant(value: f64) -> Self {
        Self::new(Node::Constant(value))
    }

    /// A value per selected time point. One that never moves is a constant.
    pub fn global(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Arc<[f64]> = values.into_iter().collect();
        match values.iter().all(|&value| value == values[0]) {
            true => Self::constant(values[0]),
            false => Self::new(Node::Global(values)),
        }
    }

    /// Marks a new series or track whose values move between time points too.
    pub fn drifting(mut self) -> Self {
        Arc::get_mut(&mut self.0).expect("it is new").1.drift = true;
        self
    }

    pub fn node(&self) -> &Node {
        &self.0.0
    }

    pub fn reads(&self) -> Reads {
        self.0.1
    }

    /// The same for clones, and different for all other live expressions.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Whether the two apply the same operations to the same recorded values.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self.node(), other.node()) {
            (Node::Constant(a), Node::Constant(b)) => a == b,
            (Node::Global(a), Node::Global(b)) => Arc::ptr_eq(a, b),
            (Node::Sender(a), Node::Sender(b)) | (Node::Receiver(a), Node::Receiver(b)) => {
                Arc::ptr_eq(a, b)
            }
            (Node::Unary(own, a), Node::Unary(operation, b)) => own == operation && a.is_like(b),
            (Node::Binary(own, a, b), Node::Binary(operation, c, d)) => {
                own == operation && a.is_like(c) && b.is_like(d)
            }
            _ => self.identity() == other.identity(),
        }
    }

    pub fn as_constant(&self) -> Option<f64> {
        if let Node::Constant(value) = self.node() { Some(*value) } else { None }
    }

    pub fn is(&self, value: f64) -> bool {
        self.as_constant() == Some(value)
    }

    pub fn map(self, operation: Unary) -> Self {
        match self.as_constant() {
            Some(value) => Self::constant(operation.of(value)),
            None => Self::new(Node::Unary(operation, self)),
        }
    }

    pub fn combine(self, operation: Binary, other: Self) -> Self {
        match operation {
            Binary::Add | Binary::Sub if other.is(0.0) => self,
            Binary::Add if self.is(0.0) => other,
            Binary::Mul if self.is(0.0) || other.is(1.0) => self,
            Binary::Mul if self.is(1.0) || other.is(0.0) => other,
            Binary::Div | Binary::Recency | Binary::Age if self.is(0.0) => self,
            _ if let Some((a, b)) = self.as_constant().zip(other.as_constant()) => {
                Self::constant(operation.of(a, b))
            }
            _ => Self::new(Node::Binary(operation, self, other)),
        }
    }

    /// Adds its largest parts that read actors' values and nothing else.
    pub fn parts_of_actors(&self, parts: &mut Vec<Self>) {
        let reads = self.reads();
        match self.node() {
            _ if !reads.sender && !reads.receiver => {}
            Node::Unary(_, a) if reads.cell || reads.time => a.parts_of_actors(parts),
            Node::Binary(_, a, b) if reads.cell || reads.time => {
                a.parts_of_actors(parts);
                b.parts_of_actors(parts);
            }
            _ => parts.push(self.clone()),
        }
    }

    /// Whether a negative recorded value can reach the result.
    pub fn may_be_negative(&self) -> bool {
        match self.node() {
            Node::Constant(value) => *value < 0.0,
            Node::Global(values) => values.iter().any(|&value| value < 0.0),
            Node::Sender(track) | Node::Receiver(track) => track.has_negative(),
            Node::Cell(cells) => cells
                .on_demand
                .as_ref()
                .map_or_else(|| cells.track.has_negative(), |it| it.may_be_negative),
            Node::Set(value) => value.may_be_negative(),
            Node::Unary(Unary::Abs | Unary::Positive | Unary::Exp, _)
            | Node::Binary(Binary::Equal | Binary::Less | Binary::Age, ..) => false,
            Node::Unary(Unary::Log, _) => true,
            Node::Unary(_, a) => a.may_be_negative(),
            Node::Binary(operation, a, b) => {
                *operation == Binary::Sub || a.may_be_negative() || b.may_be_negative()
            }
        }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),+) => {$(
        impl $operator for Expr {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.combine(Binary::$operator, other)
            }
        }
    )+};
}
operators!(Add add, Sub sub, Mul mul, Div div);

/// A value per actor, as the sender's and as the receiver's.
#[derive(Debug, Clone)]
pub(crate) struct PerActor {
    pub sender: Expr,
    pub receiver: Expr,
}

impl PerActor {
    pub fn new(track: Track) -> Self {
        let track = Arc::new(track);
        Self {
            sender: Expr::new(Node::Sender(track.clone())),
            receiver: Expr::new(Node::Receiver(track)),
        }
    }

    pub fn on(self, side: Side) -> Expr {
        match side {
            Side::Sender => self.sender,
            Side::Receiver => self.receiver,
        }
    }

    pub fn combine(self, operation: Binary) -> Expr {
        self.sender.combine(operation, self.receiver)
    }
}
