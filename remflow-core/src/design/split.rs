//! Splits a statistic into global, sender, receiver and cell parts.

use super::expr::{Binary, Expr, Node, Unary};

/// A sum of four parts. The cell part is zero wherever all the recorded cell values are.
#[derive(Debug, Clone)]
pub(crate) struct Split {
    pub global: Expr,
    pub sender: Expr,
    pub receiver: Expr,
    pub cell: Expr,
}

impl Split {
    /// `None` if the statistic has no such form, so that every dyad must be visited.
    pub fn of(expr: &Expr) -> Option<Self> {
        let (reads, whole) = (expr.reads(), expr.clone());
        let is_sum = matches!(expr.node(), Node::Binary(Binary::Add | Binary::Sub, ..));
        // A one-sided product stays whole: expanding (x − mean) · scale would cost digits.
        match (reads.sender, reads.receiver, reads.cell) {
            (false, false, false) => return Some(Self { global: whole, ..Self::zero() }),
            (true, false, false) if !is_sum => return Some(Self { sender: whole, ..Self::zero() }),
            (false, true, false) if !is_sum => {
                return Some(Self { receiver: whole, ..Self::zero() });
            }
            _ => {}
        }
        match expr.node() {
            Node::Cell(_) => Some(Self::cell(whole)),
            Node::Binary(operation @ (Binary::Add | Binary::Sub), a, b) => {
                let (a, b) = (Self::of(a)?, Self::of(b)?);
                Some(Self {
                    global: a.global.combine(*operation, b.global),
                    sender: a.sender.combine(*operation, b.sender),
                    receiver: a.receiver.combine(*operation, b.receiver),
                    cell: a.cell.combine(*operation, b.cell),
                })
            }
            Node::Binary(Binary::Mul, a, b) => Self::product(a, b),
            Node::Unary(Unary::Opaque, _) => None,
            Node::Unary(_, a) | Node::Binary(Binary::Div | Binary::Recency, a, _) => {
                Self::of(a)?.is_only_cell().then(|| Self::cell(whole))
            }
            _ => None,
        }
    }

    /// A statistic that is all cell part.
    pub fn cell(cell: Expr) -> Self {
        Self { cell, ..Self::zero() }
    }

    fn zero() -> Self {
        let zero = Expr::constant(0.0);
        Self { global: zero.clone(), sender: zero.clone(), receiver: zero.clone(), cell: zero }
    }

    fn is_only_cell(&self) -> bool {
        self.global.is(0.0) && self.sender.is(0.0) && self.receiver.is(0.0)
    }

    fn product(left: &Expr, right: &Expr) -> Option<Self> {
        let (a, b) = (Self::of(left), Self::of(right));
        // A factor that vanishes outside the cells makes the other one's split irrelevant.
        if [&a, &b].into_iter().flatten().any(Self::is_only_cell) {
            return Some(Self::cell(left.clone() * right.clone()));
        }
        let (a, b) = (a?, b?);
        let crosses = |a: &Self, b: &Self| !a.sender.is(0.0) && !b.receiver.is(0.0);
        if crosses(&a, &b) || crosses(&b, &a) {
            return None;
        }
        let one_side = |of_a: &Expr, of_b: &Expr| {
            of_a.clone() * (b.global.clone() + of_b.clone()) + a.global.clone() * of_b.clone()
        };
        let (sender, receiver) =
            (one_side(&a.sender, &b.sender), one_side(&a.receiver, &b.receiver));
        let global = a.global.clone() * b.global;
        let cell = a.cell * right.clone() + (a.global + a.sender + a.receiver) * b.cell;
        Some(Self { global, sender, receiver, cell })
    }
}
