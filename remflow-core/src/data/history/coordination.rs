//! The history on which the effects of a coordination model are followed.

use std::sync::Arc;

use super::{History, Model};

impl History {
    /// Whether its rows are pairs of actors who both choose.
    pub(crate) fn is_of_mutual_choices(&self) -> bool {
        self.model() == Model::Coordination && !self.riskset().is_directed()
    }

    /// The same undirected events, with a row for each actor's side of a pair.
    pub(crate) fn seen_from_each_side(&self) -> Self {
        let mut prepared = (*self.0).clone();
        (prepared.content.riskset, prepared.content.closures) =
            (self.riskset().in_both_orders(), None);
        Self(Arc::new(prepared))
    }
}
