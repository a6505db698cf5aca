//! The smooth terms of a model: their ranges, which the events settle, and their columns.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::{Array2, Axis as ArrayAxis};

use super::Statistics;
use super::sample::{Mixture, Sampling};
use super::specification::ModelSpec;
use crate::data::History;
use crate::design::{ColumnFactor, ColumnInfo, ColumnKind, Part};
use crate::effects::{Axis, Basis, Call};
use crate::formula::{Family, Formula, Scaling, Term, Value};
use crate::support::{Control, Result, refuse};

/// The columns of one term.
pub(crate) struct TermColumns {
    /// Its row in a table of the fit.
    pub name: String,
    pub columns: Vec<usize>,
    pub smooth: Option<SmoothColumns>,
}

pub(crate) struct SmoothColumns {
    pub basis: Basis,
    pub factor: ColumnFactor,
    /// The knot of each column.
    pub knots: Vec<usize>,
}

impl SmoothColumns {
    /// The second differences by its columns.
    pub fn differences(&self) -> Array2<f64> {
        self.basis.spline.differences().select(ArrayAxis(1), &self.knots)
    }
}

impl Statistics {
    /// Each column with a coefficient as a term, but those of one smooth together.
    pub(crate) fn terms(&self) -> Result<Vec<TermColumns>> {
        let mut terms: Vec<(ColumnInfo, TermColumns)> = Vec::new();
        for (k, column) in self.columns()[..self.own_columns()].iter().enumerate() {
            let mut whole = column.clone();
            let factors = whole.factors.iter_mut().flatten();
            let Ok(factor) = factors.filter(|it| Basis::axis_of(it).is_some()).at_most_one() else {
                refuse!("{}: two smooth terms cannot be multiplied", column.name);
            };
            let mut term =
                TermColumns { name: column.name.clone(), columns: vec![k], smooth: None };
            if let Some(factor) = factor
                && let Some(basis) = Basis::of(factor, self.history().runs()[0].unit_seconds())?
            {
                let suffix = std::mem::take(&mut factor.variant);
                let knots = Vec::from_iter(
                    basis.spline.free_knots().filter(|&it| Basis::suffix(it) == suffix),
                );
                term.name = term.name.replacen(&suffix, "", 1);
                term.smooth = Some(SmoothColumns { basis, factor: factor.clone(), knots });
            }
            let is_same = |known: &&mut (ColumnInfo, TermColumns)| {
                term.smooth.is_some()
                    && (&known.0.factors, known.0.process) == (&whole.factors, whole.process)
            };
            match terms.iter_mut().find(is_same) {
                Some((_, known)) => {
                    known.columns.push(k);
                    known
                        .smooth
                        .iter_mut()
                        .zip(term.smooth)
                        .for_each(|(all, own)| all.knots.extend(own.knots));
                }
                None => terms.push((whole, term)),
            }
        }
        Ok(terms.into_iter().map(|it| it.1).collect())
    }

    pub(crate) fn has_smooths(&self) -> bool {
        self.columns()
            .iter()
            .flat_map(|it| it.factors.iter().flatten())
            .any(|it| Basis::axis_of(it).is_some())
    }

    /// The same with the ranges that the events of their own time points give.
    pub(crate) fn with_own_ranges(&self, control: &Control) -> Result<Self> {
        if self.provenance().specs.iter().all(|spec| spec.as_written.is_none()) {
            return Ok(self.clone());
        }
        let provenance = self.provenance().changed(|spec| {
            if let Some(formulas) = spec.as_written.take() {
                [spec.formula, spec.end_formula] = formulas;
            }
        });
        provenance.compute(self.history(), control)
    }
}

/// An effect that counts events, and whose values are those counts.
fn is_count(factor: &ColumnFactor) -> bool {
    matches!(factor.family, Family::Counts | Family::Active)
        && factor.scaling == Scaling::None
        && factor.transform.is_none()
}

impl ModelSpec {
    /// The same with a range and a scale for each smooth term, unless all have them. Without a
    /// `control` there are no events to read.
    pub(crate) fn with_ranges(
        &self,
        history: &History,
        control: Option<&Control>,
    ) -> Result<Option<Arc<Self>>> {
        let (mut formulas, mut is_new) = ([self.formula.clone(), self.end_formula.clone()], false);
        for (side, formula) in formulas.iter_mut().enumerate() {
            for term in formula.iter_mut().flat_map(Formula::terms_mut) {
                let settled = self.settle(term, side, history, control);
                is_new |= settled.map_err(|error| error.within(&term.effect))?;
            }
        }
        let [formula, end_formula] = formulas;
        Ok(is_new.then(|| {
            let as_written = [self.formula.clone(), self.end_formula.clone()];
            Arc::new(Self { formula, end_formula, as_written: Some(as_written), ..self.clone() })
        }))
    }

    /// Whether the term has changed. Comparing terms would not tell: one that holds NaN equals none.
    fn settle(
        &self,
        term: &mut Term,
        side: usize,
        history: &History,
        control: Option<&Control>,
    ) -> Result<bool> {
        let Some(call) = self.call(term, &history.runs()[0]) else { return Ok(false) };
        let factor = call.factor("", self.options.memory, &self.options.networks, 1.0, None);
        let Some(axis) = Basis::axis_of(&factor) else { return Ok(false) };
        let mut is_negative = matches!(call.argument("range"), Some(Value::List(ends)) if matches!(ends[..], [Value::Number(..0.0), _]));
        let expression = term.positional.first().or(term
            .named
            .iter()
            .find(|it| it.0 == "expression")
            .map(|it| &it.1));
        let expression = expression.cloned().unwrap_or(Value::Null);
        let mut has_changed = false;
        let mut set = |name: &str, value: Value| {
            has_changed |= !term.named.iter().any(|it| it.0 == name && it.1 == value);
            term.named.retain(|it| it.0 != name);
            term.named.push((name.to_owned(), value));
        };
        if let Some(control) =
            control.filter(|_| call.argument("range").or(call.argument("period")).is_none())
        {
            let values = match axis {
                Axis::Time => self.bounds_in_time(history),
                _ => self.values_of_events(&call, expression, side, history, control)?,
            };
            let values = values.into_iter().filter(|&it| axis != Axis::Age || it > 0.0);
            let Some((low, high)) = values.minmax().into_option().filter(|it| it.0 < it.1) else {
                refuse!("all events have the same value, so there is nothing to smooth");
            };
            is_negative = low < 0.0;
            set("range", [low, high].into());
        }
        if axis != Axis::Time && call.argument("scale").is_none() {
            let is_log =
                axis == Axis::Age || (factor.only_operand().is_some_and(is_count) && !is_negative);
            set("scale", if is_log { "log1p" } else { "linear" }.into());
        }
        Ok(has_changed)
    }

    /// The times at which the scored period of each sequence begins and ends.
    fn bounds_in_time(&self, history: &History) -> Vec<f64> {
        let of_run = |own: &History| {
            let (first, points) = (self.options.first.checked_sub(1)?, own.time_points());
            let last = self
                .options
                .last
                .map_or(points, |last| last.min(points))
                .checked_sub(1)
                .filter(|&it| it >= first)?;
            let start = if self.part.is_ordinal(own) {
                own.readings()[first]
            } else {
                own.start_of_wait(first)
            };
            let end =
                own.period().end.filter(|_| last + 1 == points).unwrap_or(own.readings()[last]);
            Some([start, end].map(|reading| reading + own.offset()))
        };
        history.runs().iter().filter_map(of_run).flatten().collect()
    }

    /// The value of `expression` for each scored event of the formula on a `side`.
    fn values_of_events(
        &self,
        call: &Call,
        expression: Value,
        side: usize,
        history: &History,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let mut formulas = [None, None];
        let (term, formula) = (Term::new("I").with("expression", expression), Formula::default());
        // The curve of a dyadic value is read for each member, and so needs the range of those.
        formulas[side] =
            Some(match self.part == Part::Set && !call.operands.iter().any(Call::is_of_sets) {
                true => {
                    formula.term(term.clone().with("over", "min")).term(term.with("over", "max"))
                }
                false => formula.term(term),
            });
        let [formula, end_formula] = formulas;
        let mut spec = Self { formula, end_formula, nodes: None, ..self.clone() };
        let unused = [&mut spec.options.psi_end, &mut spec.options.psi_start];
        *unused[side] = 1.0;
        // The events are in any sample, and one spares the tracks of triads.
        if spec.options.sampling.is_some() || self.part == Part::Set {
            (spec.options.sampling, spec.guide) =
                (Some(Sampling::guided(2, 0)), Some(Mixture::of_uniform_draws()));
        }
        let found = Arc::new(spec).compute(history, &control.quiet())?;
        let own = found.columns().iter().positions(|it| it.kind == ColumnKind::Statistic);
        Ok(own.flat_map(|k| found.observed().values.column(k).to_vec()).collect())
    }
}
