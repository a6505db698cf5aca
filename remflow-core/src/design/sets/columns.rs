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

/// A scored event.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SetStep {
    pub point: usize,
    pub event: usize,
    pub candidates: usize,
    /// Its step in the values of dyads. Those have one for each event with a sender, and else for each
    /// time point.
    of_dyads: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct SetColumns {
    /// The expression of each statistic.
    pub exprs: Vec<Expr>,
    pub program: Arc<SetProgram>,
    pub dyads: Arc<TapeColumns>,
    pub steps: Vec<SetStep>,
}

impl SetColumns {
    /// `exprs` are [for sets](Expr::for_sets).
    pub fn new(risk_sets: &RiskSets, exprs: Vec<Expr>) -> Result<Self> {
        let (history, program) = (&risk_sets.history, SetProgram::new(&exprs));
        let of_point = |point| history.scorable(point).map(move |event| (point, event));
        let step = |(at, (point, event))| {
            let of_dyads = if risk_sets.is_choice() { at } else { point - risk_sets.points.start };
            SetStep { point, event, candidates: 0, of_dyads }
        };
        let steps =
            Vec::from_iter(risk_sets.points.clone().flat_map(of_point).enumerate().map(step));
        if steps.is_empty() {
            refuse!(
                "nothing to score: no event at the selected time points has all its members at risk"
            );
        }
        let dyads =
            TapeColumns::new(risk_sets, vec![program.of_dyads.concat()], Vec::new())?.into();
        let (mut columns, mut present) =
            (Self { exprs, program, dyads, steps }, Present::default());
        for step in 0..columns.steps.len() {
            columns.steps[step].candidates = present.choice(&columns, step).len();
        }
        Ok(columns)
    }

    pub fn history(&self) -> &History {
        &self.dyads.risk_sets.history
    }

    pub fn observed(&self, step: usize) -> &Members {
        &self.history().members()[self.steps[step].event]
    }

    /// The number of sets of a step, or the largest float.
    pub fn count(&self, step: usize) -> f64 {
        count_of_sets(self.steps[step].candidates, self.observed(step).len())
    }

    /// The statistic that has one of `values` at each step, and the same at those of one time point.
    pub fn by_step(&self, values: &[f64]) -> Expr {
        let mut series = vec![0.0; self.dyads.risk_sets.steps()];
        self.steps.iter().zip(values).for_each(|(step, &value)| series[step.of_dyads] = value);
        Expr::global(series).for_sets(self.history().is_directed())
    }

    pub fn sender(&self, step: usize) -> Option<u32> {
        self.history().sender_of(&self.history().events()[self.steps[step].event])
    }
}

/// Who can be a member in the latest era that was asked for.
#[derive(Default)]
pub(crate) struct Present(Option<(usize, Arc<[u32]>)>);

impl Present {
    pub fn choice(&mut self, columns: &SetColumns, step: usize) -> Choice {
        let history = columns.history();
        let (era, mode) =
            (history.era_of(columns.steps[step].point), history.riskset().mode(Side::Receiver));
        let list = || match history.presence() {
            None => mode.collect(),
            Some(it) => it
                .actors
                .intervals
                .at(era)
                .filter(|it| mode.contains(it))
                .sorted_unstable()
                .collect(),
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
        let (history, point) = (columns.history(), columns.steps[step].point);
        if self.points > point + 1 {
            (self.reader, self.points) = (SetReader::new(&columns.program), 0);
        }
        for point in std::mem::replace(&mut self.points, point + 1)..=point {
            self.reader.advance(history.log(), point, When::at(history.moment(point)));
        }
        let choice = self.present.choice(columns, step);
        let step = columns.steps[step].of_dyads;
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
