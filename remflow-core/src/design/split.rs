//! Splits a statistic into global, sender, receiver, pair and cell parts.

use super::expr::{Binary, Expr, Node, Unary};

/// A sum of five parts.
#[derive(Debug, Clone)]
pub(crate) struct Split {
    pub global: Expr,
    pub sender: Expr,
    pub receiver: Expr,
    /// It reads values of both actors, and is no sum of a sender's and a receiver's part.
    pub pair: Expr,
    /// It is zero wherever all the recorded cell values are.
    pub cell: Expr,
}

impl Split {
    /// `None` if the two orders of an undirected pair differ, so that every dyad must be visited.
    pub fn of(expr: &Expr) -> Option<Self> {
        let (reads, whole) = (expr.reads(), expr.clone());
        let is_sum = matches!(expr.node(), Node::Binary(Binary::Add | Binary::Sub, ..));
        // A one-sided product stays whole: expanding (x − mean) · scale would cost digits.
        if !(reads.cell || is_sum || (reads.sender && reads.receiver)) {
            return Some(Self::background(whole));
        }
        match expr.node() {
            Node::Cell(_) => Some(Self::cell(whole)),
            Node::Binary(operation @ (Binary::Add | Binary::Sub), a, b) => {
                let (a, b) = (Self::of(a)?, Self::of(b)?);
                Some(Self {
                    global: a.global.combine(*operation, b.global),
                    sender: a.sender.combine(*operation, b.sender),
                    receiver: a.receiver.combine(*operation, b.receiver),
                    pair: a.pair.combine(*operation, b.pair),
                    cell: a.cell.combine(*operation, b.cell),
                })
            }
            Node::Binary(Binary::Mul, a, b) if let Some(split) = Self::product(a, b) => Some(split),
            Node::Binary(Binary::Div, a, b) if b.as_constant().is_some() => {
                let Self { global, sender, receiver, pair, cell } = Self::of(a)?;
                let [global, sender, receiver, pair, cell] =
                    [global, sender, receiver, pair, cell].map(|it| it / b.clone());
                Some(Self { global, sender, receiver, pair, cell })
            }
            _ => {
                let rest = without_cells(expr)?;
                let cell = if reads.cell { whole - rest.clone() } else { Expr::constant(0.0) };
                Some(Self { cell, ..Self::background(rest) })
            }
        }
    }

    /// The same if the statistic has no pair part.
    pub fn without_pair(expr: &Expr) -> Option<Self> {
        Self::of(expr).filter(|split| split.pair.is(0.0))
    }

    /// A statistic that is all cell part.
    pub fn cell(cell: Expr) -> Self {
        Self { cell, ..Self::background(Expr::constant(0.0)) }
    }

    pub fn is_only_cell(&self) -> bool {
        [&self.global, &self.sender, &self.receiver, &self.pair].iter().all(|part| part.is(0.0))
    }

    /// A statistic that reads no cell, as one part.
    fn background(expr: Expr) -> Self {
        let (reads, zero) = (expr.reads(), Expr::constant(0.0));
        let [global, sender, receiver, pair] =
            [(false, false), (true, false), (false, true), (true, true)].map(|sides| {
                if sides == (reads.sender, reads.receiver) { &expr } else { &zero }.clone()
            });
        Self { global, sender, receiver, pair, cell: zero }
    }

    /// `None` unless the product can be expanded into parts of one actor or of a cell.
    fn product(left: &Expr, right: &Expr) -> Option<Self> {
        // A factor that vanishes outside the cells makes the other one's split irrelevant.
        if [left, right].into_iter().filter_map(without_cells).any(|rest| rest.is(0.0)) {
            return Some(Self::cell(left.clone() * right.clone()));
        }
        let (a, b) = (Self::without_pair(left)?, Self::without_pair(right)?);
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
        Some(Self { global, sender, receiver, pair: a.pair, cell })
    }
}

/// The value on a dyad whose cell values are all 0. `None` if it is [`Unary::Opaque`].
fn without_cells(expr: &Expr) -> Option<Expr> {
    let rest = match expr.node() {
        Node::Cell(_) => Expr::constant(0.0),
        Node::Unary(Unary::Opaque, _) => return None,
        Node::Unary(operation, a) => without_cells(a)?.map(*operation),
        Node::Binary(operation, a, b) => without_cells(a)?.combine(*operation, without_cells(b)?),
        _ => expr.clone(),
    };
    // What reads no cell stays shared, so that a program computes it once.
    Some(if expr.reads().cell { rest } else { expr.clone() })
}
