//! The statistic of a pair in a coordination model: the sum of what its two actors see.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::expr::{Binary, Expr, Node};
use super::track::CellTrack;

/// It remembers the expressions that it has reversed, so that what was shared stays shared.
#[derive(Default)]
pub(crate) struct BothSides(FxHashMap<usize, (Expr, Expr)>);

impl BothSides {
    /// x(i, j) + x(j, i).
    pub fn sum(&mut self, expr: &Expr) -> Expr {
        Expr::new(Node::Binary(Binary::Add, expr.clone(), self.reversed(expr)))
    }

    /// The x(i, j) of such a [`sum`](Self::sum).
    pub fn one_side(sum: &Expr) -> &Expr {
        let Node::Binary(Binary::Add, own, _) = sum.node() else {
            unreachable!("it is a sum of two sides")
        };
        own
    }

    fn reversed(&mut self, expr: &Expr) -> Expr {
        if let Some((_, known)) = self.0.get(&expr.identity()) {
            return known.clone();
        }
        let reversed = match expr.node() {
            Node::Constant(_) | Node::Global(_) => expr.clone(),
            Node::Sender(track) => Expr::new(Node::Receiver(track.clone())),
            Node::Receiver(track) => Expr::new(Node::Sender(track.clone())),
            Node::Cell(cells) => {
                let dyads = cells.dyads.iter().map(|dyad| dyad.reversed()).collect();
                Expr::new(Node::Cell(Arc::new(CellTrack {
                    track: cells.track.clone(),
                    dyads,
                    on_demand: None,
                })))
            }
            Node::Set(_) => unreachable!("a coordination model has no sets"),
            Node::Unary(operation, a) => self.reversed(a).map(*operation),
            Node::Binary(operation, a, b) => self.reversed(a).combine(*operation, self.reversed(b)),
        };
        self.0.insert(expr.identity(), (expr.clone(), reversed.clone()));
        reversed
    }
}
