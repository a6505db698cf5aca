//! Expressions for some of the steps.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::expr::{Expr, Node};
use super::track::{CellTrack, Track};

/// What was shared stays shared, so that each track is on the new tape once.
pub(crate) struct Slicer {
    /// For each new step, the old one whose values it has.
    steps: Vec<usize>,
    exprs: FxHashMap<usize, Expr>,
    actors: FxHashMap<usize, Arc<Track>>,
    cells: FxHashMap<usize, Arc<CellTrack>>,
}

impl Slicer {
    pub fn new(steps: Vec<usize>) -> Self {
        let (exprs, actors, cells) = Default::default();
        Self { steps, exprs, actors, cells }
    }

    pub fn slice_all(&mut self, exprs: &[Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.slice(expr)).collect()
    }

    pub fn slice(&mut self, expr: &Expr) -> Expr {
        if let Some(known) = self.exprs.get(&expr.identity()) {
            return known.clone();
        }
        let sliced = match expr.node() {
            Node::Constant(_) => expr.clone(),
            Node::Global(values) => Expr::global(self.steps.iter().map(|&step| values[step])),
            Node::Sender(track) => Expr::new(Node::Sender(self.of_actors(track))),
            Node::Receiver(track) => Expr::new(Node::Receiver(self.of_actors(track))),
            Node::Cell(cells) => {
                let new = || cells.at_steps(&self.steps).into();
                Expr::new(Node::Cell(
                    self.cells.entry(Arc::as_ptr(cells).addr()).or_insert_with(new).clone(),
                ))
            }
            Node::Set(_) => unreachable!("no tape holds values of sets"),
            Node::Unary(operation, a) => self.slice(a).map(*operation),
            Node::Binary(operation, a, b) => {
                Expr::new(Node::Binary(*operation, self.slice(a), self.slice(b)))
            }
        };
        self.exprs.insert(expr.identity(), sliced.clone());
        sliced
    }

    fn of_actors(&mut self, track: &Arc<Track>) -> Arc<Track> {
        self.actors
            .entry(Arc::as_ptr(track).addr())
            .or_insert_with(|| track.at_steps(&self.steps).into())
            .clone()
    }
}
