//! The values of a set that a statistic is computed from.

use std::sync::Arc;

use crate::data::{PastEvents, When};
use crate::design::expr::{Binary, Expr, Node, Unary};
use crate::design::split::Split;
use crate::formula::Over;

/// A number for each set. Its expressions are those of dyads.
#[derive(Debug)]
pub(crate) enum SetValue {
    /// It is the same for all sets of one event.
    Common(Expr),
    /// Over the dyads from the sender to each member; without a sender, from each member to itself.
    Members(Over, Expr),
    /// Over the dyads of each two members.
    Pairs(Over, Expr),
    /// From the past events that the set overlaps.
    Past(PastSource),
}

/// One thread's view of the past events as sets.
pub(crate) trait SetLookup: Send {
    /// Moves on to `point`, which is this time point or the next.
    fn advance(&mut self, log: PastEvents, point: usize, when: When);

    fn value(&mut self, sender: Option<u32>, members: &[u32]) -> f64;
}

pub(crate) struct PastSource {
    /// Makes a lookup that has yet to follow anything.
    pub open: Box<dyn Fn() -> Box<dyn SetLookup> + Send + Sync>,
    pub may_be_negative: bool,
}

impl std::fmt::Debug for PastSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("PastSource")
    }
}

impl SetValue {
    pub fn may_be_negative(&self) -> bool {
        match self {
            Self::Common(expr) | Self::Members(_, expr) | Self::Pairs(_, expr) => {
                expr.may_be_negative()
            }
            Self::Past(source) => source.may_be_negative,
        }
    }
}

impl From<SetValue> for Expr {
    fn from(value: SetValue) -> Self {
        Self::new(Node::Set(Arc::new(value)))
    }
}

/// How a statistic depends on the members, from the simplest way on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependence {
    None,
    Additive,
    Joint,
}

impl Expr {
    /// The value of a set, from this one of dyads. What no member bears on stays as it is.
    pub fn over(self, over: Over, is_directed: bool) -> Self {
        let reads = self.reads();
        match (reads.sender && !is_directed, reads.receiver, reads.cell) {
            (false, false, false) => self,
            (true, true, _) | (.., true) if !is_directed => SetValue::Pairs(over, self).into(),
            _ => SetValue::Members(over, self).into(),
        }
    }

    /// The same statistic from values of sets alone. Its largest parts that are of dyads are summed.
    pub fn for_sets(&self, is_directed: bool) -> Self {
        match self.node() {
            Node::Constant(_) | Node::Set(_) => self.clone(),
            Node::Unary(operation, a) if self.reads().set => {
                a.for_sets(is_directed).map(*operation)
            }
            Node::Binary(operation, a, b) if self.reads().set => {
                a.for_sets(is_directed).combine(*operation, b.for_sets(is_directed))
            }
            _ => match self.clone().over(Over::Sum, is_directed) {
                sum if sum.reads().set => sum,
                common => SetValue::Common(common).into(),
            },
        }
    }

    /// Whether a statistic [for sets](Self::for_sets) is a sum over the members, among sets of one size.
    pub fn is_additive(&self) -> bool {
        self.dependence() < Dependence::Joint
    }

    /// Whether the value of a pair may depend on which of the two comes first.
    pub(super) fn is_ordered(&self) -> bool {
        match self.node() {
            Node::Unary(operation, a) => *operation == Unary::Opaque || a.is_ordered(),
            Node::Binary(_, a, b) => a.is_ordered() || b.is_ordered(),
            _ => false,
        }
    }

    fn dependence(&self) -> Dependence {
        use Dependence::{Additive, Joint, None};
        let is_separable = |it: &Self| Split::without_pair(it).is_some_and(|it| it.cell.is(0.0));
        match self.node() {
            Node::Set(value) => match &**value {
                SetValue::Common(_) => None,
                SetValue::Members(Over::Sum | Over::Mean, _) => Additive,
                SetValue::Pairs(Over::Sum | Over::Mean, expr) if is_separable(expr) => Additive,
                _ => Joint,
            },
            Node::Unary(_, a) if a.dependence() > None => Joint,
            Node::Binary(operation, a, b) => match (operation, a.dependence(), b.dependence()) {
                (_, None, None) => None,
                (Binary::Add | Binary::Sub, a, b) => a.max(b),
                (Binary::Mul, None, other) | (Binary::Mul | Binary::Div, other, None) => other,
                _ => Joint,
            },
            _ => None,
        }
    }
}
