//! Model formulas: which effects, with which arguments, and their interactions.

mod expression;
mod lexer;
mod memory;
mod options;
mod parser;

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::data::Covariates;
use crate::support::{Result, limits};

pub(crate) use expression::{Expression, Function};
pub use memory::Memory;
pub use options::{Family, Scaling, Transform};
pub(crate) use options::{Over, TypeSplit};
pub(crate) use parser::parse;

/// An argument of an effect.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Value {
    /// `NULL` or `None`: the same as leaving the argument out.
    Null,
    /// `TRUE` or `FALSE`.
    Bool(bool),
    /// A number.
    Number(#[serde(with = "crate::support::floats")] f64),
    /// Quoted text or a bare word.
    Text(String),
    /// A length of real time, for the memory of a history of date-times.
    Duration(Duration),
    /// Several values, as in `(7, 30)`.
    List(Vec<Value>),
    /// A table or matrix.
    Covariates(Arc<Covariates>),
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Number(value)
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::Text(value.to_owned())
    }
}

impl From<Duration> for Value {
    fn from(value: Duration) -> Self {
        Self::Duration(value)
    }
}

impl From<[f64; 2]> for Value {
    fn from(bounds: [f64; 2]) -> Self {
        Self::List(bounds.map(Self::Number).to_vec())
    }
}

impl From<Covariates> for Value {
    fn from(value: Covariates) -> Self {
        Self::Covariates(Arc::new(value))
    }
}

/// One effect with its arguments, such as `otp(unique=TRUE)`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Term {
    /// The effect's name.
    pub effect: String,
    /// Arguments given by position.
    pub positional: Vec<Value>,
    /// Arguments given by name.
    pub named: Vec<(String, Value)>,
}

impl Term {
    /// An effect with its default arguments.
    pub fn new(effect: impl Into<String>) -> Self {
        Self { effect: effect.into(), positional: Vec::new(), named: Vec::new() }
    }

    /// Adds an argument by name.
    pub fn with(mut self, argument: impl Into<String>, value: impl Into<Value>) -> Self {
        self.named.push((argument.into(), value.into()));
        self
    }
}

/// The effects of a model. Parse it from text, or build it from [`Term`]s.
///
/// ```
/// use remflow_core::{Formula, Term};
///
/// let built = Formula::default().product([Term::new("inertia"), Term::new("otp").with("unique", true)]);
/// assert_eq!("~ inertia():otp(unique=TRUE)".parse(), Ok(built));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Formula {
    terms: Vec<Term>,
    interactions: Vec<Vec<usize>>,
    intercept: Option<bool>,
}

impl Formula {
    /// Adds one effect.
    pub fn term(self, term: Term) -> Self {
        self.product([term])
    }

    /// Adds each factor and, if there are several, their product.
    pub fn product(mut self, factors: impl IntoIterator<Item = Term>) -> Self {
        let start = self.terms.len();
        self.terms.extend(factors);
        if self.terms.len() > start + 1 {
            self.interactions.push((start..self.terms.len()).collect());
        }
        self
    }

    /// Keeps or drops the baseline, as `1` and `-1` do.
    pub fn with_intercept(self, intercept: bool) -> Self {
        Self { intercept: Some(intercept), ..self }
    }

    /// The effects in order of mention.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub(crate) fn terms_mut(&mut self) -> &mut [Term] {
        &mut self.terms
    }

    /// The same with each term replaced by several. A product becomes one for each choice of factors.
    pub(crate) fn expanded(&self, mut expand: impl FnMut(&Term) -> Vec<Term>) -> Result<Self> {
        let (mut terms, mut places, mut interactions) = (Vec::new(), Vec::new(), Vec::new());
        for term in &self.terms {
            let first = terms.len();
            terms.extend(expand(term));
            places.push(first..terms.len());
            limits::check(
                "the number of statistics",
                terms.len().saturating_sub(self.terms.len()),
                limits::STATISTICS,
            )?;
        }
        for factors in &self.interactions {
            let choices = factors
                .iter()
                .map(|&it| places.get(it).cloned().unwrap_or(usize::MAX - 1..usize::MAX));
            interactions.extend(choices.multi_cartesian_product().take(limits::STATISTICS + 1));
            limits::check(
                "the number of statistics",
                interactions.len().saturating_sub(self.interactions.len()),
                limits::STATISTICS,
            )?;
        }
        Ok(Self { terms, interactions, intercept: self.intercept })
    }

    /// Drops the other terms and their products. Returns the new position of each that is kept.
    pub(crate) fn retain(&mut self, is_kept: &[bool]) -> Vec<usize> {
        let places = Vec::from_iter(
            (0..is_kept.len()).map(|term| is_kept[..term].iter().filter(|&&it| it).count()),
        );
        let mut marks = is_kept.iter();
        self.terms.retain(|_| marks.next() == Some(&true));
        self.interactions
            .retain(|factors| factors.iter().all(|&it| is_kept.get(it) == Some(&true)));
        self.interactions.iter_mut().flatten().for_each(|term| *term = places[*term]);
        places
    }

    /// The products, each as positions in [`terms`](Self::terms).
    pub fn interactions(&self) -> &[Vec<usize>] {
        &self.interactions
    }

    /// What the formula says about the baseline, if anything.
    pub fn intercept(&self) -> Option<bool> {
        self.intercept
    }
}
