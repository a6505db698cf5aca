//! Features of cells as products of a recorded part and a series over time, as they are under `std`.
//!
//! The sweep then computes the recorded part once for a strip, and applies the series to its sums.

use std::sync::Arc;

use super::expr::{Binary, Expr, Node};
use super::program::{Leaves, Program};

#[derive(Debug)]
pub(crate) struct ScaledFeatures {
    /// It reads no series.
    pub recorded: Arc<Program>,
    /// It reads nothing else.
    pub scales: Arc<Program>,
}

impl ScaledFeatures {
    /// `None` unless all `features` are such products.
    pub(super) fn new<'a>(
        features: impl Iterator<Item = &'a Expr>,
        leaves: &Leaves,
    ) -> Option<Self> {
        let both: Vec<_> = features.map(factors).collect::<Option<_>>()?;
        let [recorded, scales] =
            [0, 1].map(|at| Program::new(both.iter().map(|it| &it[at]), &mut leaves.clone()));
        Some(Self { recorded, scales })
    }
}

/// The recorded part and the scale.
fn factors(expr: &Expr) -> Option<[Expr; 2]> {
    let reads = expr.reads();
    match expr.node() {
        _ if !reads.time => Some([expr.clone(), Expr::constant(1.0)]),
        _ if !(reads.sender || reads.receiver || reads.cell) => {
            Some([Expr::constant(1.0), expr.clone()])
        }
        Node::Binary(operation @ (Binary::Mul | Binary::Div), a, b) => {
            let (a, b) = (factors(a)?, factors(b)?);
            Some([0, 1].map(|at| a[at].clone().combine(*operation, b[at].clone())))
        }
        _ => None,
    }
}
