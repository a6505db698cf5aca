//! The offset of a model of sets whose coefficients differ by level or by step.

use crate::data::History;
use crate::design::{ColumnInfo, Expr, Part, RiskSets, RowIdentity, SetColumns, SetValue};
use crate::formula::Over;
use crate::statistics::Statistics;
use crate::statistics::offset::{LEAST_OFFSET, Shift, of_actors};
use crate::support::{Control, Result};

impl Statistics {
    /// With the `infos`, of which the last is a further column: what `shifts` add to the predictor.
    pub(in crate::statistics) fn with_offset_of_sets(
        &self,
        shifts: &[Shift],
        infos: &[ColumnInfo],
        control: &Control,
    ) -> Result<Self> {
        let of_run = |own: &Self, first: usize| {
            let rows = own.set_rows().expect("it has sets");
            let (columns, risk_sets) = (&rows.columns, &rows.columns.dyads.risk_sets);
            let term = |shift: &Shift| match shift.levels {
                Some(_) => shift.on_sets(risk_sets, self.history(), &columns.exprs),
                None => shift.times_column(columns.by_step(&shift.values[first..]), &columns.exprs),
            };
            let offset = shifts.iter().map(term).fold(Expr::constant(0.0), std::ops::Add::add);
            let columns = SetColumns::new(risk_sets, [&columns.exprs[..], &[offset]].concat())?;
            let design = super::design(infos.to_vec(), columns, rows.sets().cloned(), control)?;
            Ok(Self::assemble(design, Default::default()))
        };
        match self.pool() {
            Some(pool) => self.map_members(|at, own| of_run(own, pool.steps_of(at).start), control),
            None => of_run(self, 0),
        }
    }
}

impl Shift<'_> {
    /// What it adds for one member, by its id in the `whole` history.
    pub fn of_member(&self, actor: u32, whole: &History) -> f64 {
        self.of_view(RowIdentity::of_actor(actor), whole)
    }

    /// What it adds to a set of the `risk_sets`, which are those of `whole` or of a sequence in it,
    /// and whose statistics are `exprs`.
    pub fn on_sets(&self, risk_sets: &RiskSets, whole: &History, exprs: &[Expr]) -> Expr {
        let first = match whole.sequences() {
            [] => 0,
            _ => risk_sets.history.member().first_actor,
        };
        let value = |actor: u32| self.of_member(first + actor, whole);
        let coefficient = match self.levels.is_some_and(|it| it.0.is_of_steps(Part::Set)) {
            true if whole.is_directed() => {
                SetValue::Common(of_actors(risk_sets, value).sender).into()
            }
            true => Expr::constant(value(0)),
            false => {
                let of_members = of_actors(risk_sets, |actor| value(actor).max(LEAST_OFFSET));
                SetValue::Members(Over::Sum, of_members.receiver).into()
            }
        };
        self.times_column(coefficient, exprs)
    }
}
