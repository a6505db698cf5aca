//! All rows that are ever at risk, numbered.

use itertools::Itertools;

use super::groups::RowIdentity;
use super::rows::RowKind;
use crate::data::history::{Dyad, History, Process, Row, Side};
use crate::statistics::{Part, Statistics};
use crate::support::error::{Result, refuse};
use crate::support::limits;

/// What sorting the units into levels takes for each.
const BYTES_PER_UNIT: f64 = 48.0;

/// A *unit* is a row, whatever the time point.
pub(crate) struct Units {
    statistics: Statistics,
    /// The ids below this are their own numbers.
    dense: u64,
    /// The other ids, rising.
    listed: Vec<u64>,
}

impl Units {
    pub fn of(statistics: &Statistics) -> Result<Self> {
        let (history, size) = (statistics.history(), statistics.history().riskset().size());
        let (dense, listed) = match statistics.columns().map(|columns| &columns.risk_sets.row_kind)
        {
            None if statistics.pool().is_some() => (0, pooled_ids(statistics)?),
            None => (0, stored_ids(statistics)?),
            Some(RowKind::Dyads) => (size, Vec::new()),
            Some(RowKind::Senders(senders)) => (0, senders.iter().map(|&id| id.into()).collect()),
            Some(RowKind::Receivers { .. }) if history.riskset().is_full() => {
                (0, history.riskset().mode(Side::Receiver).map(u64::from).collect())
            }
            Some(RowKind::Receivers { .. }) => (
                0,
                history
                    .riskset()
                    .rows()
                    .map(|row| row.dyad.receiver.into())
                    .sorted_unstable()
                    .dedup()
                    .collect(),
            ),
            Some(RowKind::Durations(durations)) => {
                let ends = (0..durations.blocks())
                    .filter(|&block| durations.process(block).0 == Process::End);
                let ids = ends.flat_map(|block| {
                    let dyads = durations.end_dyads(block).into_iter();
                    dyads.map(move |dyad| durations.id(Row { dyad, block: block as u32 }))
                });
                (if durations.process(0).0 == Process::Start { size } else { 0 }, ids.collect())
            }
        };
        let units = Self { statistics: statistics.clone(), dense, listed };
        let what = format!("grouping the {} rows of the risk set", units.len());
        limits::check_memory(&what, BYTES_PER_UNIT * units.len() as f64)?;
        limits::check("the number of rows to group", units.len(), limits::CELLS)?;
        Ok(units)
    }

    pub fn len(&self) -> usize {
        self.dense as usize + self.listed.len()
    }

    pub fn part(&self) -> Part {
        self.statistics.part()
    }

    pub fn history(&self) -> &History {
        self.statistics.history()
    }

    /// The unit with an id of [`Statistics::row_ids`].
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
        place_of(&self.statistics, self.id(unit)).expect("the ids have been checked")
    }

    /// The unit of each scored event.
    pub fn of_events(&self) -> Vec<usize> {
        self.statistics.observed_ids().into_iter().map(|id| self.with_id(id)).collect()
    }
}

fn place_of(statistics: &Statistics, id: u64) -> Option<RowIdentity> {
    let history = statistics.history();
    if matches!(statistics.part(), Part::Sender | Part::Receiver) {
        let place = RowIdentity { dyad: Dyad::new(id as u32, id as u32), kind: 0, is_end: false };
        return (id < history.actors().len() as u64).then_some(place);
    }
    let row = history.row_with_id(id)?;
    Some(RowIdentity { dyad: row.dyad, kind: row.block, is_end: id >= history.riskset().size() })
}

fn pooled_ids(statistics: &Statistics) -> Result<Vec<u64>> {
    let mut ids = Vec::new();
    for (own, _) in statistics.runs() {
        let units = Units::of(own)?;
        ids.extend((0..units.len()).map(|unit| statistics.id_in_pool(own, units.id(unit))));
    }
    ids.sort_unstable();
    Ok(ids)
}

fn stored_ids(statistics: &Statistics) -> Result<Vec<u64>> {
    let (history, mut ids) = (statistics.history(), rustc_hash::FxHashSet::default());
    let whole = match statistics.part() {
        Part::Sender | Part::Receiver => history.actors().len() as u64,
        Part::Tie | Part::Duration => history.riskset().size(),
    };
    let mut is_known = true;
    for step in 0..statistics.time_points() {
        let about = statistics.step(step)?;
        is_known &= about.positions.is_some() || about.rows == whole;
        ids.extend(statistics.row_ids(step)?);
    }
    if !is_known || ids.iter().any(|&id| place_of(statistics, id).is_none()) {
        refuse!(
            "the rows of these matrices cannot be grouped: they are not those of the history's risk set"
        );
    }
    Ok(ids.into_iter().sorted_unstable().collect())
}
