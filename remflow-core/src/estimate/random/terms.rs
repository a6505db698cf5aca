//! Terms such as `(1 + inertia | dyad)`, and their estimates.

use ndarray::{Array2, ArrayView1, Axis};
use serde::{Deserialize, Deserializer, Serialize};

use crate::design::{Group, InterceptTerm};
use crate::statistics::Shift;
use crate::support::{Result, limits, quoted, refuse};

pub(super) const INTERCEPT: &str = "(Intercept)";

/// A standard deviation that moves the predictor by less than this is 0.
pub(super) const SINGULAR_DEVIATION: f64 = 1e-3;

/// Effects that are drawn together from one normal distribution for each level of a group.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RandomTerm {
    /// Whose levels differ.
    pub group: Group,
    /// Whether they differ in the intercept.
    pub has_intercept: bool,
    /// The statistics in whose coefficients they differ.
    pub slopes: Vec<String>,
}

impl RandomTerm {
    /// Reads a formula such as `~ (1 | actor1) + (0 + inertia | dyad)`. `||` makes a term of each effect.
    pub fn parse(formula: &str) -> Result<Vec<Self>> {
        limits::check("the length of the formula", formula.len(), limits::FORMULA_CHARACTERS)?;
        let text = formula.replace("()", "");
        let (mut rest, mut terms) = (text.trim().trim_start_matches('~'), Vec::new());
        loop {
            let term = rest.trim().strip_prefix('(').and_then(|rest| rest.split_once('|'));
            let Some((effects, (group, after))) =
                term.and_then(|(effects, rest)| Some((effects, rest.split_once(')')?)))
            else {
                refuse!(
                    "random is {}; it must be a sum of terms such as '(1 | actor1)'",
                    quoted(formula)
                );
            };
            let term = Self::of(effects, group.strip_prefix('|').unwrap_or(group).parse()?)?;
            terms.extend(if group.starts_with('|') { term.separated() } else { vec![term] });
            limits::check("the number of random terms", terms.len(), limits::RANDOM_EFFECTS)?;
            match after.trim() {
                "" => return Ok(terms),
                // Without a plus, nothing can be read as the next term.
                more => rest = more.strip_prefix('+').unwrap_or(""),
            }
        }
    }

    fn of(effects: &str, group: Group) -> Result<Self> {
        let mut term = Self { group, has_intercept: true, slopes: Vec::new() };
        for effect in effects.split('+').map(str::trim) {
            let before = effect.strip_suffix('1').and_then(|it| it.trim_end().strip_suffix('-'));
            term.has_intercept &= before.is_none() && effect != "0";
            match before.map_or(effect, str::trim_end) {
                "" if before.is_none() => {
                    refuse!("the random term {} lacks an effect", quoted(effects))
                }
                "" | "0" | "1" => {}
                name => term.slopes.push(name.to_owned()),
            }
        }
        Ok(term)
    }

    fn separated(self) -> Vec<Self> {
        let intercept = self.has_intercept.then(|| Self { slopes: Vec::new(), ..self.clone() });
        let slope = |name: &String| Self {
            group: self.group.clone(),
            has_intercept: false,
            slopes: vec![name.clone()],
        };
        intercept.into_iter().chain(self.slopes.iter().map(slope)).collect()
    }

    pub(crate) fn deserialize_all<'de, D: Deserializer<'de>>(
        from: D,
    ) -> std::result::Result<Vec<Self>, D::Error> {
        Self::parse(&String::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}

/// The estimates of one [`RandomTerm`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RandomEffect {
    /// Its group.
    pub group: Group,
    /// Its effects: `(Intercept)`, or the name of a statistic.
    pub names: Vec<String>,
    /// For each effect that is a slope, the position of its statistic.
    pub columns: Vec<Option<usize>>,
    /// The covariance of the effects.
    #[serde(with = "crate::support::floats")]
    pub covariance: Array2<f64>,
    /// Levels by the group's factors: ids from 0. A dyad's is that in the full, untyped risk set.
    pub levels: Array2<u64>,
    /// Levels by effects: the conditional modes.
    #[serde(with = "crate::support::floats")]
    pub modes: Array2<f64>,
    /// Whether the covariance is on its boundary: a variance is 0, or effects are fully correlated.
    #[serde(default)]
    pub is_singular: bool,
}

impl RandomEffect {
    pub(crate) fn of_intercepts(
        term: &InterceptTerm,
        deviation: f64,
        modes: ArrayView1<f64>,
    ) -> Self {
        Self {
            group: term.group.clone(),
            names: vec![INTERCEPT.to_owned()],
            columns: vec![None],
            covariance: Array2::from_elem((1, 1), deviation * deviation),
            levels: term.ids.clone(),
            modes: modes.insert_axis(Axis(1)).to_owned(),
            is_singular: deviation < SINGULAR_DEVIATION,
        }
    }

    pub(crate) fn parameters(&self) -> usize {
        crate::math::packed::len(self.names.len())
    }

    pub(crate) fn is_whole(&self, count: usize) -> bool {
        let (effects, levels) = (self.names.len(), self.levels.nrows());
        (self.covariance.dim(), self.modes.dim()) == ((effects, effects), (levels, effects))
            && (self.columns.len(), self.levels.ncols()) == (effects, self.group.factors().len())
            && self.columns.iter().flatten().all(|&k| k < count)
    }

    pub(crate) fn shifts(&self) -> impl Iterator<Item = Shift<'_>> {
        let effects = self.columns.iter().zip(self.modes.columns());
        effects.map(|(&column, modes)| Shift {
            column,
            levels: Some((&self.group, &self.levels)),
            values: modes.to_vec(),
        })
    }
}
