//! All rows that are ever at risk, numbered.

use itertools::Itertools;

use super::groups::RowIdentity;
use super::model::Design;
use crate::data::History;
use crate::support::{Result, limits, refuse};

/// What sorting the units into levels takes for each.
const BYTES_PER_UNIT: f64 = 48.0;

/// A *unit* is a row, whatever the time point.
pub(crate) struct Units {
    design: Design,
    /// The ids below this are their own numbers.
    dense: u64,
    /// The other ids, rising.
    listed: Vec<u64>,
}

impl Units {
    pub fn of(design: &Design) -> Result<Self> {
        let (dense, listed) = match design.tape_columns() {
            Some(columns) => columns.risk_sets.kind.all_ids(design.history()),
            None if design.is_stored() => (0, stored_ids(design)?),
            None => (0, pooled_ids(design)?),
        };
        let units = Self { design: design.clone(), dense, listed };
        let what = format!("grouping the {} rows of the risk set", units.len());
        limits::check_memory(&what, BYTES_PER_UNIT * units.len() as f64)?;
        limits::check("the number of rows to group", units.len(), limits::CELLS)?;
        Ok(units)
    }

    pub fn len(&self) -> usize {
        self.dense as usize + self.listed.len()
    }

    pub fn history(&self) -> &History {
        self.design.history()
    }

    /// The unit with an id of [`Design::row_ids`].
    #[inline]
    pub fn with_id(&self, id: u64) -> usize {
        if id < self.dense {
            id as usize
        } else {
            self.dense as usize + self.listed.partition_point(|&it| it < id)
        }
    }

    pub fn id(&self, unit: usize) -> u64 {
        unit.checked_sub(self.dense as usize).map_or(unit as u64, |at| self.listed[at])
    }

    pub fn place(&self, unit: usize) -> RowIdentity {
        place_of(&self.design, self.id(unit)).expect("the ids have been checked")
    }

    /// The unit of each scored event.
    pub fn of_events(&self) -> Vec<usize> {
        self.design.observed_ids().into_iter().map(|id| self.with_id(id)).collect()
    }
}

pub(super) fn place_of(design: &Design, id: u64) -> Option<RowIdentity> {
    let history = design.history();
    if design.part().is_of_actors() {
        return (id < history.actors().len() as u64).then_some(RowIdentity::of_actor(id as u32));
    }
    let row = history.row_with_id(id)?;
    Some(RowIdentity { dyad: row.dyad, kind: row.block, is_end: id >= history.riskset().size() })
}

fn pooled_ids(design: &Design) -> Result<Vec<u64>> {
    let mut ids = Vec::new();
    for (own, _) in design.runs() {
        let units = Units::of(own)?;
        ids.extend((0..units.len()).map(|unit| design.id_in_pool(own, units.id(unit))));
    }
    ids.sort_unstable();
    Ok(ids)
}

fn stored_ids(design: &Design) -> Result<Vec<u64>> {
    let (history, mut ids) = (design.history(), rustc_hash::FxHashSet::default());
    let whole = if design.part().is_of_actors() {
        history.actors().len() as u64
    } else {
        history.riskset().size()
    };
    let mut is_known = true;
    for step in 0..design.steps() {
        let about = design.step(step)?;
        is_known &= about.positions.is_some() || about.rows == whole;
        ids.extend(design.row_ids(step)?);
    }
    if !is_known || ids.iter().any(|&id| place_of(design, id).is_none()) {
        refuse!(
            "the rows of these matrices cannot be grouped: they are not those of the history's risk set"
        );
    }
    Ok(ids.into_iter().sorted_unstable().collect())
}
