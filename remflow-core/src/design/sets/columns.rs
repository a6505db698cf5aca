//! The statistics of sets through a history, ready to be read event by event.

use std::sync::Arc;

use itertools::Itertools;

use super::choice::{Choice, count_of_sets};
use super::reader::{DyadValues, SetProgram, SetReader, SetsNow};
use crate::data::{Dyad, History, Members, Row, Side, When};
use crate::design::expr::Expr;
use crate::design::program::Machine;
use crate::design::reader::Reader;
use crate::design::rows::RiskSets;
use crate::design::tape_columns::TapeColumns;
use crate::support::{Result, refuse};

#[derive(Debug)]
pub(crate) struct SetColumns {
    /// The expression of each statistic.
    pub exprs: Vec<Expr>,
    pub program: Arc<SetProgram>,
    /// The values of dyads. Its steps are the events if they have senders, and else the time points.
    pub dyads: TapeColumns,
    /// The time point and the event of each step.
    pub steps: Vec<(usize, usize)>,
    /// The number of candidates of each step.
    pub candidates: Vec<u32>,
}

impl SetColumns {
    /// `exprs` are [for sets](Expr::for_sets).
    pub fn new(risk_sets: &RiskSets, exprs: Vec<Expr>) -> Result<Self> {
        let (history, program) = (&risk_sets.history, SetProgram::new(&exprs));
        let of_point = |point| history.scorable(point).map(move |event| (point, event));
        let steps = Vec::from_iter(risk_sets.points.clone().flat_map(of_point));
        if steps.is_empty() {
            refuse!(
                "nothing to score: no event at the selected time points has all its members at risk"
            );
        }
        let dyads = TapeColumns::new(risk_sets, vec![program.of_dyads.concat()], Vec::new())?;
        let mut columns = Self { exprs, program, dyads, steps, candidates: Vec::new() };
        let mut present = Present::default();
        let count = |step| present.choice(&columns, step).len() as u32;
        columns.candidates = (0..columns.steps.len()).map(count).collect();
        Ok(columns)
    }

    pub fn history(&self) -> &History {
        &self.dyads.risk_sets.history
    }

    pub fn observed(&self, step: usize) -> &Members {
        &self.history().members()[self.steps[step].1]
    }

    /// The number of sets of a step, or the largest float.
    pub fn count(&self, step: usize) -> f64 {
        count_of_sets(self.candidates[step] as usize, self.observed(step).len())
    }

    pub fn sender(&self, step: usize) -> Option<u32> {
        self.history().sender_of(&self.history().events()[self.steps[step].1])
    }
}

/// Who can be a member in the latest era that was asked for.
#[derive(Default)]
pub(super) struct Present(Option<(usize, Arc<[u32]>)>);

impl Present {
    pub fn choice(&mut self, columns: &SetColumns, step: usize) -> Choice {
        let history = columns.history();
        let (era, mode) =
            (history.era_of(columns.steps[step].0), history.riskset().mode(Side::Receiver));
        let list = || match history.presence() {
            None => mode.collect(),
            Some(it) => {
                it.intervals.at(era).filter(|it| mode.contains(it)).sorted_unstable().collect()
            }
        };
        self.0.take_if(|known| known.0 != era);
        let actors = self.0.get_or_insert_with(|| (era, list())).1.clone();
        Choice::new(columns.sender(step), columns.observed(step).len(), actors)
    }
}

/// One thread's access to the sets. It is fastest when the steps never go back.
pub(crate) struct SetCursor {
    columns: Arc<SetColumns>,
    reader: SetReader,
    /// The time points that the reader has been moved to.
    points: usize,
    of_dyads: [Option<Reader>; 2],
    present: Present,
}

impl SetCursor {
    pub fn new(columns: &Arc<SetColumns>) -> Self {
        let (points, of_dyads, present) = Default::default();
        Self {
            columns: columns.clone(),
            reader: SetReader::new(&columns.program),
            points,
            of_dyads,
            present,
        }
    }

    pub fn at(&mut self, step: usize) -> SetsNow<'_> {
        let columns = &*self.columns;
        let (history, sets, point) =
            (columns.history(), &columns.dyads.risk_sets, columns.steps[step].0);
        if self.points > point + 1 {
            (self.reader, self.points) = (SetReader::new(&columns.program), 0);
        }
        for point in std::mem::replace(&mut self.points, point + 1)..=point {
            self.reader.advance(history.log(), point, When::at(history.moment(point)));
        }
        let choice = self.present.choice(columns, step);
        let step = if sets.is_choice() { step } else { point - sets.points.start };
        let dyads = Box::new(TapeDyads { columns, readers: &mut self.of_dyads, step });
        SetsNow { reader: &mut self.reader, dyads, choice }
    }
}

struct TapeDyads<'a> {
    columns: &'a SetColumns,
    readers: &'a mut [Option<Reader>; 2],
    step: usize,
}

impl DyadValues for TapeDyads<'_> {
    fn read(
        &mut self,
        list: usize,
        dyads: &mut dyn Iterator<Item = Dyad>,
        sink: &mut dyn FnMut(usize, &Machine),
    ) {
        let new = || self.columns.dyads.reader_of(&self.columns.program.of_dyads[list]);
        let queries = dyads.map(|dyad| (self.step, Row { dyad, block: 0 }));
        self.readers[list]
            .get_or_insert_with(new)
            .read(queries, |_, batch, machine| sink(batch.len(), machine));
    }
}
