//! Offsets: columns with the coefficient 1. They come from `offset()`, or hold coefficients that
//! differ by level or by step.

use ndarray::{Array1, Array2};

use super::Statistics;
use super::provenance::Provenance;
use crate::data::{Dyad, History, Process, Side};
use crate::design::{
    ActorKeys, ColumnInfo, ColumnKind, Design, DyadKeys, Expr, Group, Node, PerActor, Recorder,
    RiskSets, RowIdentity, TapeColumns, Units,
};
use crate::support::lock;
use crate::support::{Control, Result};

/// What is added to one coefficient.
pub(crate) struct Shift<'a> {
    /// Its statistic; none for an intercept.
    pub column: Option<usize>,
    /// The group and the ids of the levels that `values` are for. Without them they are for steps.
    pub levels: Option<(&'a Group, &'a Array2<u64>)>,
    pub values: Vec<f64>,
}

impl Shift<'_> {
    fn at(&self, step: usize, place: impl FnOnce() -> RowIdentity, history: &History) -> f64 {
        let Some((group, ids)) = self.levels else { return self.values[step] };
        group.level_of(place(), ids, history).map_or(0.0, |level| self.values[level])
    }
}

impl Statistics {
    /// The columns that have coefficients. Likelihoods and sums over their rows still take the
    /// offsets in, so that an estimator need not know of them.
    pub(crate) fn for_estimators(&self, control: &Control) -> Result<Self> {
        if self.own_columns() == self.names().len() {
            return Ok(self.clone());
        }
        let own = Vec::from_iter((0..self.own_columns()).map(|k| (0, k)));
        Ok(Self::pick(std::slice::from_ref(self), &own, &control.quiet())?.with(|it| {
            (it.design, it.whole) = (it.design.within(Some(self)), Some(self.clone()));
        }))
    }

    /// The statistics that those [for estimators](Self::for_estimators) came from, if they have offsets.
    pub(crate) fn whole(&self) -> Option<&Self> {
        self.0.whole.as_ref()
    }

    pub(crate) fn with_offset(&self, shifts: &[Shift], control: &Control) -> Result<Self> {
        let shifted = self.with_own_offset(shifts, control)?;
        if self.moves() {
            let (split, points) = (self.split(control)?, &self.observed().points);
            // A value for each step holds at all nodes of its wait.
            let at_nodes = shifts.iter().map(|shift| {
                let at = |point: &usize| shift.values[points.partition_point(|it| it < point)];
                let values = match shift.levels {
                    Some(_) => shift.values.clone(),
                    None => split.observed().points.iter().map(at).collect(),
                };
                Shift { values, ..*shift }
            });
            let split = split.with_own_offset(&Vec::from_iter(at_nodes), control)?;
            *lock(&shifted.0.split) = Some(Some(split));
        }
        Ok(shifted)
    }

    fn with_own_offset(&self, shifts: &[Shift], control: &Control) -> Result<Self> {
        shifts
            .iter()
            .flat_map(|shift| shift.levels)
            .try_for_each(|(group, _)| group.check(self))?;
        let units = shifts
            .iter()
            .any(|shift| shift.levels.is_some())
            .then(|| Units::of(self))
            .transpose()?;
        let offset = ColumnInfo::new("offset".to_owned(), ColumnKind::Offset, None);
        let infos = [self.columns(), &[offset]].concat();
        let Some(columns) = self.tape_columns() else {
            let mut values = self.stacked(None, control)?;
            let offsets = self.stored_offsets(&values, shifts, units.as_ref())?;
            values.push_column(offsets.view()).expect("each row has an offset");
            return Self::from_arrays(
                self.history(),
                &self.arrays_with(infos, values.view()),
                control,
            );
        };
        let mut exprs = columns.exprs.clone();
        for (block, exprs) in exprs.iter_mut().enumerate() {
            control.check()?;
            exprs.push(Shift::offset(shifts, &columns.risk_sets, block, exprs, units.as_ref()));
        }
        let values = TapeColumns::new(&columns.risk_sets, exprs, columns.log_counts.clone())?;
        Ok(Self::assemble(Design::of_tape(infos, values)?, Provenance::default()))
    }

    fn stored_offsets(
        &self,
        stacked: &Array2<f64>,
        shifts: &[Shift],
        units: Option<&Units>,
    ) -> Result<Array1<f64>> {
        let (mut offsets, mut rows) = (Vec::new(), stacked.outer_iter());
        for step in 0..self.steps() {
            for (id, row) in self.row_ids(step)?.into_iter().zip(rows.by_ref()) {
                let place = || {
                    units
                        .map(|units| units.place(units.with_id(id)))
                        .expect("levels come with units")
                };
                let term = |shift: &Shift| {
                    shift.at(step, place, self.history()) * shift.column.map_or(1.0, |k| row[k])
                };
                offsets.push(shifts.iter().map(term).sum());
            }
        }
        Ok(offsets.into())
    }
}

impl Shift<'_> {
    /// What `shifts` add to the predictor of a block whose statistics are `exprs`.
    pub fn offset(
        shifts: &[Self],
        risk_sets: &RiskSets,
        block: usize,
        exprs: &[Expr],
        units: Option<&Units>,
    ) -> Expr {
        let term = |shift: &Self| {
            shift.expr(risk_sets, block, units)
                * shift.column.map_or(Expr::constant(1.0), |k| exprs[k].clone())
        };
        shifts.iter().map(term).fold(Expr::constant(0.0), std::ops::Add::add)
    }

    fn expr(&self, risk_sets: &RiskSets, block: usize, units: Option<&Units>) -> Expr {
        let (Some((group, _)), Some(units)) = (self.levels, units) else {
            return Expr::global(self.values.iter().copied());
        };
        let (history, steps) = (&risk_sets.history, risk_sets.steps().max(1));
        let (process, kind) = risk_sets.kind.process(block);
        let (kind, is_end) = (kind as u32, process == Process::End);
        let value = |dyad: Dyad| self.at(0, || RowIdentity { dyad, kind, is_end }, history);
        match group.sides(units.part()) {
            [false, false] => Expr::constant(value(Dyad::new(0, 1))),
            [true, true] => {
                let mut recorder = Recorder::with(DyadKeys::open(history));
                let places = (0..units.len()).map(|unit| units.place(unit));
                for RowIdentity { dyad, .. } in
                    places.filter(|place| (place.kind, place.is_end) == (kind, is_end))
                {
                    let mirror = (!history.is_directed()).then(|| dyad.reversed());
                    [dyad].into_iter().chain(mirror).for_each(|key| recorder.set(key, value(dyad)));
                }
                recorder.end_time_point(steps);
                Expr::new(Node::Cell(recorder.finish().into()))
            }
            [is_sender, _] => {
                let mut recorder = Recorder::with(ActorKeys);
                (0..history.actors().len() as u32)
                    .for_each(|actor| recorder.set(actor, value(Dyad::new(actor, actor))));
                recorder.end_time_point(steps);
                PerActor::new(recorder.finish()).on(if is_sender {
                    Side::Sender
                } else {
                    Side::Receiver
                })
            }
        }
    }
}
