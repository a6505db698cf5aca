//! What a column is, whatever it is called.

use serde::{Deserialize, Serialize};

use super::Statistics;
use super::specification::ModelSpec;
use crate::data::history::{History, Process};
use crate::effects::{Call, Family, TypeSplit};
use crate::formula::{Memory, Term};
use crate::math::packed;
use crate::sums::map_steps;
use crate::support::control::Control;
use crate::support::error::Result;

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

/// One factor of a column, with all that the options of its specification add.
pub(crate) struct ColumnFactor<'a> {
    call: Call,
    variant: &'a str,
    memory: Memory,
    /// Under an estimated half-life, the factors with equal keys share theirs.
    half_life: Option<String>,
    psi: f64,
}

impl ColumnFactor<'_> {
    /// Whether they are equal but for their memories.
    fn counts_like(&self, other: &Self) -> bool {
        (&self.call, self.variant, self.psi) == (&other.call, other.variant, other.psi)
    }

    fn is(&self, other: &Self) -> bool {
        self.counts_like(other) && self.memory == other.memory
    }

    /// An estimated half-life includes each that is given, and in the limit full memory.
    fn is_within(&self, other: &Self) -> bool {
        let fades = matches!(self.memory, Memory::Full | Memory::Decay(_));
        self.is(other) || (self.counts_like(other) && fades && other.memory == Memory::Estimated)
    }
}

impl ModelSpec {
    pub(super) fn call(&self, term: &Term, history: &History) -> Option<Call> {
        Call::new(term, history.unit_seconds(), &mut Vec::new()).ok()
    }

    fn factor<'a>(
        &self,
        is_end: bool,
        (term, variant): &'a (usize, String),
        history: &History,
    ) -> Option<ColumnFactor<'a>> {
        let formula = if is_end { &self.end_formula } else { &self.formula };
        let mut call = self.call(formula.as_ref()?.terms().get(*term)?, history)?;
        let (options, counts) = (&self.options, call.effect.family == Family::Counts);
        let memory = if counts { call.memory.unwrap_or(options.memory) } else { Memory::Full };
        let half_life = (memory == Memory::Estimated)
            .then(|| call.memory.map_or(String::new(), |_| format!("{} {is_end}", call.label())));
        let psi =
            if counts { [options.psi_start, options.psi_end][usize::from(is_end)] } else { 1.0 };
        // The variant says which types count.
        (call.memory, call.split) = (None, TypeSplit::Ignore);
        let call = call.unnamed().with_its_data(options, history);
        Some(ColumnFactor { call, variant, memory, half_life, psi })
    }
}

/// Pairs each of `own` with one of `others`, in whatever order.
fn paired<'a>(
    own: Vec<ColumnFactor<'a>>,
    mut others: Vec<ColumnFactor<'a>>,
    matches: impl Fn(&ColumnFactor<'a>, &ColumnFactor<'a>) -> bool,
) -> Option<Vec<[ColumnFactor<'a>; 2]>> {
    let pair = |factor: ColumnFactor<'a>| {
        let at = others.iter().position(|other| factor.is(other));
        let at = at.or_else(|| others.iter().position(|other| matches(&factor, other)))?;
        Some([factor, others.remove(at)])
    };
    let pairs = own.into_iter().map(pair).collect::<Option<_>>()?;
    others.is_empty().then_some(pairs)
}

/// A half-life that a larger model estimates, and the memory that a smaller one has in its place.
pub(crate) type Constraint = (String, Memory, Option<String>);

impl Statistics {
    /// It is unknown for the caller's own arrays.
    pub(crate) fn terms_of(&self, k: usize) -> Option<&ColumnTerms> {
        let &(spec, column) = self.provenance().columns.get(k)?;
        self.provenance().column_terms.get(spec)?.get(column)
    }

    fn factors(&self, k: usize) -> Option<Vec<ColumnFactor<'_>>> {
        if self.baselines().contains(&k) {
            return Some(Vec::new());
        }
        let (terms_of, provenance) = (self.terms_of(k)?, self.provenance());
        let spec = provenance.specs.get(provenance.columns[k].0)?;
        terms_of.factors.iter().map(|it| spec.factor(terms_of.is_end, it, self.history())).collect()
    }

    /// Whether column `k` has the effects, arguments, memory and data of column `l` of `other`.
    /// `None` if that is unknown, as for the caller's own arrays.
    pub fn is_defined_like(&self, k: usize, other: &Self, l: usize) -> Option<bool> {
        let is_alike = paired(self.factors(k)?, other.factors(l)?, ColumnFactor::is).is_some();
        Some(is_alike && self.process_of(k) == other.process_of(l))
    }

    /// If column `k` is column `l` of `other` at some value of the half-lives that are estimated
    /// there, those values.
    pub(crate) fn within(&self, k: usize, other: &Self, l: usize) -> Option<Vec<Constraint>> {
        let pairs = paired(self.factors(k)?, other.factors(l)?, ColumnFactor::is_within)?;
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
            map_steps(both, &[0.0; 2], control, |step, moments| {
                let [a, b] = [0, 1].map(|k| both.observed().reference(step)[k] + moments.mean[k]);
                let at = |k: usize, l: usize| moments.covariance[packed::at(k, l)];
                let size = at(0, 0) + at(1, 1) + ROUNDING * (a * a + b * b);
                let square = at(0, 0) + at(1, 1) - 2.0 * at(1, 0) + (a - b).powi(2);
                both.rows_at(step) == 0 || square <= ROUNDING * size
            })
        })?;
        Ok(!agree.contains(&false))
    }

    /// The columns that change with the events and act on the history's risk set, as ends do not.
    pub(crate) fn effects_of_the_past(&self) -> impl Iterator<Item = &String> {
        let is_one = |&k: &usize| {
            self.terms_of(k).is_some_and(|it| it.reads_the_past)
                && self.process_of(k) != Some(Process::End)
        };
        (0..self.names().len()).filter(is_one).map(|k| &self.names()[k])
    }
}
