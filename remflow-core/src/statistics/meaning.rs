//! Describes columns by their terms, and tells whether two columns are the same statistic.

use serde::{Deserialize, Serialize};

use super::Statistics;
use super::specification::ModelSpec;
use crate::data::{Covariates, History, Process, Source};
use crate::design::{ColumnFactor, ColumnInfo, ColumnKind, Part};
use crate::effects::{Call, Network};
use crate::formula::{Memory, Term, Value};
use crate::math::{Order, packed};
use crate::sums::map_steps;
use crate::support::{Control, Result};

/// Two columns that differ by less than this, relative to their size, have the same values.
const ROUNDING: f64 = 1e-12;

/// Where in a specification a column comes from. It is the product of its factors, so a baseline has none.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct ColumnTerms {
    /// Whether it is of the formula of the ends.
    pub is_end: bool,
    /// The position of a term in the formula, and which of that term's columns it is.
    pub factors: Vec<(usize, String)>,
    /// Whether it changes with the events, unlike a baseline or a covariate.
    pub reads_the_past: bool,
}

/// A factor with the parts of tables that it reads, wherever those were given, and its networks.
type Defined = (ColumnFactor, (Vec<Covariates>, Vec<Network>));

/// Whether two factors are equal but for their memories.
fn counts_like((own, own_data): &Defined, (other, other_data): &Defined) -> bool {
    let (memory, half_life) = (other.memory, other.half_life.clone());
    ColumnFactor { memory, half_life, ..own.clone() } == *other && own_data == other_data
}

fn is_same(own: &Defined, other: &Defined) -> bool {
    counts_like(own, other) && own.0.memory == other.0.memory
}

/// An estimated half-life includes each that is given, and in the limit full memory.
fn is_within(own: &Defined, other: &Defined) -> bool {
    let fades = matches!(own.0.memory, Memory::Full | Memory::Decay(_));
    is_same(own, other) || (counts_like(own, other) && fades && other.0.memory == Memory::Estimated)
}

impl ModelSpec {
    pub(super) fn call(&self, term: &Term, history: &History) -> Option<Call> {
        Call::new(term, history.unit_seconds(), &mut Vec::new()).ok()
    }

    pub(super) fn describe(
        &self,
        name: String,
        terms: &ColumnTerms,
        history: &History,
    ) -> ColumnInfo {
        let (options, side) = (&self.options, usize::from(terms.is_end));
        let process = (self.part == Part::Duration).then_some(Process::BOTH[side]);
        let (formula, psi) =
            [(&self.formula, options.psi_start), (&self.end_formula, options.psi_end)][side];
        let call = |term: usize| self.call(formula.as_ref()?.terms().get(term)?, history);
        let factor = |(term, variant): &(usize, String)| {
            Some(call(*term)?.factor(variant, options.memory, &options.networks, psi, process))
        };
        let kind = match terms.factors[..] {
            [] => ColumnKind::Baseline,
            [(term, _)] if call(term).is_some_and(|it| it.effect.is_offset) => ColumnKind::Offset,
            _ => ColumnKind::Statistic,
        };
        ColumnInfo {
            factors: terms.factors.iter().map(factor).collect(),
            ..ColumnInfo::new(name, kind, process)
        }
    }
}

/// Pairs each of `own` with one of `others`, in whatever order.
fn paired(
    own: Vec<Defined>,
    mut others: Vec<Defined>,
    matches: fn(&Defined, &Defined) -> bool,
) -> Option<Vec<[ColumnFactor; 2]>> {
    let pair = |factor: Defined| {
        let at = others.iter().position(|other| is_same(&factor, other));
        let at = at.or_else(|| others.iter().position(|other| matches(&factor, other)))?;
        Some([factor.0, others.remove(at).0])
    };
    let pairs = own.into_iter().map(pair).collect::<Option<_>>()?;
    others.is_empty().then_some(pairs)
}

/// A half-life that a larger model estimates, and the memory that a smaller one has in its place.
pub(crate) type Constraint = (String, Memory, Option<String>);

impl Statistics {
    fn factors(&self, k: usize) -> Option<Vec<Defined>> {
        let define = |factor: &ColumnFactor| {
            let spec = self.provenance().specs.get(self.provenance().columns.get(k)?.0)?;
            let (mut tables, mut networks) = (Vec::new(), Vec::new());
            for own in factor.with_operands() {
                let shared =
                    spec.options.tables().into_iter().find(|it| Some(it.0) == own.shared_data);
                let (mut data, mut variables, mut names) =
                    (shared.and_then(|it| it.1), Vec::new(), &[][..]);
                for argument in &own.arguments {
                    match argument {
                        (_, Value::Covariates(own)) => data = Some(own),
                        ("variable", Value::Text(name)) => variables.push(name.as_str()),
                        ("network", Value::List(legs)) => names = legs,
                        ("network", name) => names = std::slice::from_ref(name),
                        _ => {}
                    }
                }
                tables.extend(data.map(|data| match data.only(&variables, self.history()) {
                    Covariates::Table(table) => {
                        Covariates::Table(table.with_source(Source::new("")))
                    }
                    matrix => matrix,
                }));
                let is_read = |name: &&String| names.contains(&Value::Text(name.to_string()));
                networks.extend(
                    spec.options.networks.iter().filter(|it| is_read(&it.0)).map(|it| it.1.clone()),
                );
            }
            let data = (tables, networks);
            let arguments =
                factor.arguments.iter().filter(|it| !matches!(it.1, Value::Covariates(_)));
            Some((
                ColumnFactor {
                    arguments: arguments.cloned().collect(),
                    shared_data: None,
                    ..factor.clone()
                },
                data,
            ))
        };
        self.columns()[k].factors.as_ref()?.iter().map(define).collect()
    }

    /// Whether column `k` has the effects, arguments, memory and data of column `l` of `other`.
    /// `None` if that is unknown, as for the caller's own arrays.
    pub fn is_defined_like(&self, k: usize, other: &Self, l: usize) -> Option<bool> {
        let is_alike = paired(self.factors(k)?, other.factors(l)?, is_same).is_some();
        Some(is_alike && self.process_of(k) == other.process_of(l))
    }

    /// If column `k` is column `l` of `other` at some value of the half-lives that are estimated
    /// there, those values.
    pub(crate) fn within(&self, k: usize, other: &Self, l: usize) -> Option<Vec<Constraint>> {
        let pairs = paired(self.factors(k)?, other.factors(l)?, is_within)?;
        let constraint =
            |[own, other]: [ColumnFactor; 2]| Some((other.half_life?, own.memory, own.half_life));
        (self.process_of(k) == other.process_of(l))
            .then(|| pairs.into_iter().filter_map(constraint).collect())
    }

    /// Whether column `k` equals column `l` of `other` on every row at every time. That also
    /// recognises the caller's own arrays, and a table whose rows are in another order.
    pub(crate) fn has_values_of(
        &self,
        k: usize,
        other: &Self,
        l: usize,
        control: &Control,
    ) -> Result<bool> {
        let is_close = |a: f64, b: f64| (a - b).abs() <= ROUNDING * (a.abs() + b.abs());
        let (own, others) = (self.observed().values.column(k), other.observed().values.column(l));
        if self.check_known().and(other.check_known()).is_err()
            || !own.iter().zip(others).all(|(&a, &b)| is_close(a, b))
        {
            return Ok(false);
        }
        let both = &Self::pick(&[self.clone(), other.clone()], &[(0, k), (1, l)], control)?;
        let both = &both.split(control)?;
        let agree = control.install(|| {
            map_steps(both, &[0.0; 2], Order::Information, control, |step, moments| {
                let [a, b] = [0, 1].map(|k| both.observed().reference(step)[k] + moments.mean[k]);
                let at = |k: usize, l: usize| moments.covariance[packed::at(k, l)];
                let size = at(0, 0) + at(1, 1) + ROUNDING * (a * a + b * b);
                let square = at(0, 0) + at(1, 1) - 2.0 * at(1, 0) + (a - b).powi(2);
                both.rows_at(step) == 0 || square <= ROUNDING * size
            })
        })?;
        Ok(!agree.contains(&false))
    }
}
