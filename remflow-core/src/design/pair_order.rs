//! Pair features that compare one value of the two actors, such as `difference` and `degreeMin`.
//!
//! Among the receivers below a sender, such a feature is a sender's part plus a receiver's, and so
//! it is among those above. So the sweep can walk through the actors in the order of that value, and
//! needs no table of its classes.

use std::sync::Arc;

use super::expr::{Binary, Expr, Node, Unary};
use super::pair_groups::PairGroup;
use super::pairs::LastingClasses;
use super::program::{Leaves, Program};
use super::split::Split;
use super::tape::Tape;

#[derive(Debug)]
pub(crate) struct PairOrder {
    /// The features that compare the value. They read no other leaf.
    pub comparing: PairGroup,
    /// With the receivers below and with those above, whether each of them depends on the sender.
    pub reads_sender: [Vec<bool>; 2],
    /// Of one actor: the value, and then the sender's and the receiver's part of each of them, with
    /// the receivers below and with those above.
    pub parts: Arc<Program>,
    /// All other pair features, and their classes on each side.
    pub others: PairGroup,
    pub other_classes: [LastingClasses; 2],
}

impl PairOrder {
    /// For the value with the most classes that one of the `groups` of `features` compares, if any.
    pub(super) fn new(
        features: &[(usize, &Expr)],
        groups: &[PairGroup],
        leaves: &Leaves,
        tape: &Tape,
    ) -> Option<Self> {
        groups.iter().rev().find_map(|comparing| {
            let [senders, receivers] = &comparing.leaves;
            if senders.len() != 1 || senders != receivers {
                return None;
            }
            let (own, others): (Vec<_>, Vec<(usize, &Expr)>) =
                features.iter().partition(|it| comparing.features.contains(&it.0));
            let mut parts = vec![Expr::new(Node::Sender(leaves.actors[senders[0]].clone()))];
            let mut reads_sender = [Vec::new(), Vec::new()];
            for (direction, (_, feature)) in itertools::iproduct!(0..2, own) {
                let split = Split::without_pair(&resolved(feature, direction == 0))?;
                reads_sender[direction].push(!split.sender.is(0.0));
                parts.extend([split.global + split.sender, split.receiver]);
            }
            let others = PairGroup::new(&others, leaves, tape);
            Some(Self {
                parts: Program::new(&parts, &mut leaves.clone()),
                other_classes: others.leaves.clone().map(|it| LastingClasses::new(tape, it)),
                comparing: comparing.clone(),
                reads_sender,
                others,
            })
        })
    }

    /// The leaf of the value.
    pub fn leaf(&self) -> usize {
        self.comparing.leaves[0][0]
    }
}

/// What an expression of one leaf is, if it is known which actor has the greater value.
fn resolved(expr: &Expr, is_sender_greater: bool) -> Expr {
    let sorted = |a: &Expr, b: &Expr| {
        let is_falling = match (a.node(), b.node()) {
            (Node::Sender(_), Node::Receiver(_)) => is_sender_greater,
            (Node::Receiver(_), Node::Sender(_)) => !is_sender_greater,
            _ => return None,
        };
        Some(if is_falling { [b.clone(), a.clone()] } else { [a.clone(), b.clone()] })
    };
    match expr.node() {
        Node::Binary(Binary::Min, a, b) if let Some([lesser, _]) = sorted(a, b) => lesser,
        Node::Binary(Binary::Max, a, b) if let Some([_, greater]) = sorted(a, b) => greater,
        Node::Unary(Unary::Abs, gap)
            if let Node::Binary(Binary::Sub, a, b) = gap.node()
                && let Some([lesser, greater]) = sorted(a, b) =>
        {
            greater - lesser
        }
        Node::Unary(operation, a) => resolved(a, is_sender_greater).map(*operation),
        Node::Binary(operation, a, b) => {
            resolved(a, is_sender_greater).combine(*operation, resolved(b, is_sender_greater))
        }
        _ => expr.clone(),
    }
}
