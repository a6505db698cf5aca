//! Offsets: columns with the coefficient 1. They come from `offset()`, or hold coefficients that
//! differ by level or by step.

use ndarray::{Array1, Array2};

use super::Statistics;
use super::provenance::Provenance;
use crate::data::{Dyad, History, Process, Side};
use crate::design::{
    ABSENT, ActorKeys, ColumnInfo, ColumnKind, Design, DyadKeys, Expr, Group, Node, Part, PerActor,
    Recorder, RiskSets, RowIdentity, TapeColumns, Units,
};
use crate::support::lock;
use crate::support::{Control, Result};

/// In a column, this stands for a log rate of −∞. Rows are measured from one another, so a far
/// smaller number would take the digits of the others.
pub(super) const LEAST_OFFSET: f64 = -100.0;

/// What is added to one coefficient.
pub(crate) struct Shift<'a> {
    /// Its statistic; none for an intercept.
    pub column: Option<usize>,
    /// The group and the ids of the levels that `values` are for. Without them they are for steps.
    pub levels: Option<(&'a Group, &'a Array2<u64>)>,
    pub values: Vec<f64>,
}

impl Shift<'_> {
    pub(super) fn of_view(&self, view: RowIdentity, history: &History) -> f64 {
        let level = self.levels.and_then(|(group, ids)| group.level_of(view, ids, history));
        level.map_or(0.0, |level| self.values[level].max(ABSENT))
    }

    /// Whether it differs by dyad, so that all of those must be listed.
    pub fn is_of_dyads(&self, part: Part) -> bool {
        self.levels.is_some_and(|(group, _)| group.sides(part) == [true; 2])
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

    /// The same for statistics whose waiting times are split already.
    pub(crate) fn with_own_offset(&self, shifts: &[Shift], control: &Control) -> Result<Self> {
        let finite = |it: f64| if it == f64::NEG_INFINITY { LEAST_OFFSET } else { it };
        let shifts =
            &Vec::from_iter(shifts.iter().map(|it| Shift {
                values: it.values.iter().copied().map(finite).collect(),
                ..*it
            }));
        shifts
            .iter()
            .flat_map(|shift| shift.levels)
            .try_for_each(|(group, _)| group.check(self))?;
        let offset = ColumnInfo::new("offset".to_owned(), ColumnKind::Offset, None);
        let infos = [self.columns(), &[offset]].concat();
        if self.part() == Part::Set {
            return self.with_offset_of_sets(shifts, &infos, control);
        }
        let units = shifts
            .iter()
            .any(|it| {
                it.is_of_dyads(self.part())
                    || (it.levels.is_some() && self.tape_columns().is_none())
            })
            .then(|| Units::of(self))
            .transpose()?;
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
                let term = |shift: &Shift| {
                    let value = shift.levels.zip(units).map_or_else(
                        || shift.values[step],
                        |((group, _), units)| {
                            let views = group.views(units.place(units.with_id(id)), self.part());
                            views.map(|view| shift.of_view(view, self.history())).sum()
                        },
                    );
                    value * shift.column.map_or(1.0, |k| row[k])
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
        let term = |shift: &Self| shift.times_column(shift.expr(risk_sets, block, units), exprs);
        shifts.iter().map(term).fold(Expr::constant(0.0), std::ops::Add::add)
    }

    /// What it adds to a predictor, if it adds `coefficient` to that of its statistic among `exprs`.
    pub(super) fn times_column(&self, coefficient: Expr, exprs: &[Expr]) -> Expr {
        coefficient * self.column.map_or(Expr::constant(1.0), |k| exprs[k].clone())
    }

    fn expr(&self, risk_sets: &RiskSets, block: usize, units: Option<&Units>) -> Expr {
        let Some((group, _)) = self.levels else {
            return Expr::global(self.values.iter().copied());
        };
        let (history, steps) = (&risk_sets.history, risk_sets.steps().max(1));
        let (process, kind) = risk_sets.kind.process(block);
        let (kind, is_end) = (kind as u32, process == Process::End);
        let value = |dyad: Dyad| self.of_view(RowIdentity { dyad, kind, is_end }, history);
        let part = risk_sets.kind.part();
        match group.sides(part) {
            [false, false] => Expr::constant(value(Dyad::new(0, 1))),
            [true, true] => {
                let units = units.expect("levels of dyads come with units");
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
                let values = of_actors(risk_sets, |actor| value(Dyad::new(actor, actor)));
                match group.is_of_both_actors(part) {
                    true => values.sender + values.receiver,
                    false => values.on(Side::BOTH[usize::from(!is_sender)]),
                }
            }
        }
    }
}

/// A value for each actor that never changes.
pub(super) fn of_actors(risk_sets: &RiskSets, value: impl Fn(u32) -> f64) -> PerActor {
    let mut recorder = Recorder::with(ActorKeys);
    (0..risk_sets.history.actors().len() as u32)
        .for_each(|actor| recorder.set(actor, value(actor)));
    recorder.end_time_point(risk_sets.steps().max(1));
    PerActor::new(recorder.finish())
}
