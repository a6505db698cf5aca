//! What a column is, whatever it is called. Nothing reads the meaning of a column from its name.

use crate::data::Process;
use crate::formula::{Expression, Family, Memory, Scaling, Transform, Value};

/// The description of one column.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Its label. No two columns of a model have the same.
    pub name: String,
    /// What it is for.
    pub kind: ColumnKind,
    /// In a duration model, the process on whose rows it has values.
    pub process: Option<Process>,
    /// The effects that it is the product of. They are unknown for the caller's own arrays.
    pub factors: Option<Vec<ColumnFactor>>,
    /// Whether it moves smoothly between time points.
    pub(crate) drifts: bool,
}

/// What a column is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnKind {
    /// An intercept.
    Baseline,
    /// A statistic with a coefficient to estimate.
    Statistic,
    /// A part of the predictor whose coefficient is 1. Such columns come last.
    Offset,
}

/// One effect in a column, with the options that apply to it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ColumnFactor {
    /// The effect's name in the registry.
    pub effect: &'static str,
    /// What the effect reads.
    pub family: Family,
    /// Its `scaling`.
    pub scaling: Scaling,
    /// Its `transform`.
    pub transform: Option<Transform>,
    /// Its own memory, or else that of the formula.
    pub memory: Memory,
    /// Its other arguments, but for those that only name the column.
    pub arguments: Vec<(&'static str, Value)>,
    /// Which of the effect's columns it is, if there is one for each type or level.
    pub(crate) variant: String,
    /// The argument whose table it takes from the options of the formula.
    pub(crate) shared_data: Option<&'static str>,
    /// The name of its half-life, if that is estimated.
    pub(crate) half_life: Option<String>,
    pub(crate) psi: f64,
    /// The arithmetic that it takes, and the effects in that.
    pub(crate) expression: Option<Expression>,
    pub(crate) operands: Vec<Self>,
}

impl ColumnInfo {
    pub(crate) fn new(name: String, kind: ColumnKind, process: Option<Process>) -> Self {
        Self {
            name,
            kind,
            process,
            factors: (kind == ColumnKind::Baseline).then(Vec::new),
            drifts: false,
        }
    }

    /// Whether it changes with the events, unlike a baseline or a covariate.
    pub fn reads_the_past(&self) -> bool {
        let mut factors = self.factors.iter().flatten().flat_map(ColumnFactor::with_operands);
        factors.any(|factor| !matches!(factor.family, Family::Covariate | Family::Algebra))
    }
}

impl ColumnFactor {
    /// The effect that its expression consists of, if that is all.
    pub(crate) fn only_operand(&self) -> Option<&Self> {
        self.operands.first().filter(|_| matches!(self.expression, Some(Expression::Operand(_))))
    }

    /// Itself, and all effects in its expression.
    pub(crate) fn with_operands(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.operands.iter().flat_map(Self::with_operands)).collect()
    }
}
