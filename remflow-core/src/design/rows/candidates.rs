//! The rows of one step that a sample draws from.

use std::ops::Range;

use super::closed::ClosedRows;
use crate::data::{Dyad, RiskSet, Row};

/// They may include some rows that are not at risk, which [`find`](Self::find) tells.
pub(crate) enum Candidates<'a> {
    /// Some positions in a risk set, of which the rising `blocked` and the `closed` are not at risk.
    Dyads {
        riskset: RiskSet,
        positions: Range<u64>,
        blocked: Vec<u64>,
        closed: Option<ClosedRows<'a>>,
    },
    /// These rising senders.
    Senders(std::borrow::Cow<'a, [u32]>),
}

impl Candidates<'_> {
    pub fn len(&self) -> u64 {
        match self {
            Self::Dyads { positions, .. } => positions.end - positions.start,
            Self::Senders(senders) => senders.len() as u64,
        }
    }

    pub fn get(&self, index: u64) -> Row {
        match self {
            Self::Dyads { riskset, positions, .. } => riskset.row(positions.start + index),
            Self::Senders(senders) => {
                Row { dyad: Dyad::new(senders[index as usize], senders[index as usize]), block: 0 }
            }
        }
    }

    /// The row at risk on which an event like `row` would happen.
    pub fn find(&self, row: Row) -> Option<Row> {
        match self {
            Self::Dyads { riskset, positions, blocked, closed } => {
                let row = if riskset.is_directed() {
                    row
                } else {
                    Row { dyad: row.dyad.sorted(), ..row }
                };
                let position = riskset.position(row)?;
                let is_open = blocked.binary_search(&position).is_err()
                    && !closed.is_some_and(|it| it.contains(row));
                (positions.contains(&position) && is_open).then_some(row)
            }
            Self::Senders(senders) => {
                Some(self.get(senders.binary_search(&row.dyad.sender).ok()? as u64))
            }
        }
    }
}
