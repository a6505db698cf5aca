//! Where each random effect sits in the vector b, and which of them a row reads.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayViewMut1};

use super::terms::{INTERCEPT, RandomEffect, RandomTerm};
use crate::design::{Group, Levels};
use crate::statistics::Statistics;
use crate::support::{Result, limits, quoted, refuse, unknown};

pub(super) struct TermLayout {
    pub estimate: RandomEffect,
    /// Its place among the terms that were asked for.
    pub position: usize,
    pub first_slot: usize,
    /// Where its effects begin in b, level after level.
    pub base: usize,
    /// The level of each cell.
    levels: Vec<u32>,
}

impl TermLayout {
    pub fn size(&self) -> usize {
        self.estimate.columns.len()
    }

    pub fn range(&self) -> std::ops::Range<usize> {
        self.base..self.base + self.estimate.modes.len()
    }
}

/// One effect of one term.
pub(super) struct EffectSlot {
    term: usize,
    effect: usize,
    /// Its place in [`EffectLayout::columns`].
    pub column: usize,
}

/// Rows that share all their levels form a *cell*. If a term has a level for each cell, as
/// `(1 | dyad)` has beside `(1 | actor1)`, its effects are *private*: they are eliminated cell by
/// cell, and only the *shared* ones enter a dense matrix.
pub(super) struct EffectLayout {
    /// Those with private effects come first.
    pub terms: Vec<TermLayout>,
    pub slots: Vec<EffectSlot>,
    pub private_slots: usize,
    /// The distinct statistics that effects multiply; `None` for intercepts.
    pub columns: Vec<Option<usize>>,
    pub cells: usize,
    /// The shared effects, which come first in b, and all.
    pub shared: usize,
    pub len: usize,
}

impl EffectLayout {
    /// With the cell of each unit. `levels` gives those of a group among the units, and their ids.
    pub fn new(
        asked: &[RandomTerm],
        statistics: &Statistics,
        levels: impl Fn(&Group) -> (Levels, Array2<u64>),
    ) -> Result<(Self, Levels)> {
        let found: Vec<_> = asked
            .iter()
            .map(|term| resolve(term, statistics, levels(&term.group)))
            .collect::<Result<_>>()?;
        check_distinct(&found)?;
        let split =
            |cells: Levels, (_, own): &(_, Levels)| cells.split(|unit| own.of_units[unit].into());
        let cells = found[1..].iter().fold(found[0].1.clone(), split);
        // In ordinal time the total of a risk set ties all its rows together.
        let is_private = |levels: &Levels| levels.len() == cells.len() && !statistics.is_ordinal();
        let size = |private: bool| {
            found
                .iter()
                .filter(|it| is_private(&it.1) == private)
                .map(|it| it.0.modes.len())
                .sum::<usize>()
        };
        let shared = size(false);
        let mut layout = Self {
            terms: Vec::new(),
            slots: Vec::new(),
            private_slots: 0,
            columns: found.iter().flat_map(|it| &it.0.columns).copied().unique().collect(),
            cells: cells.len(),
            shared,
            len: shared + size(true),
        };
        let mut bases = [0, shared];
        for (position, (estimate, levels)) in
            found.into_iter().enumerate().sorted_by_key(|it| !is_private(&it.1.1))
        {
            let (first_slot, base) =
                (layout.slots.len(), &mut bases[usize::from(is_private(&levels))]);
            for (effect, column) in estimate.columns.iter().enumerate() {
                let column =
                    layout.columns.iter().position(|it| it == column).expect("all are listed");
                layout.slots.push(EffectSlot { term: layout.terms.len(), effect, column });
                layout.private_slots += usize::from(is_private(&levels));
            }
            let levels = cells.members.iter().map(|&unit| levels.of_units[unit as usize]).collect();
            let term = TermLayout { estimate, position, first_slot, base: *base, levels };
            *base = term.range().end;
            layout.terms.push(term);
        }
        Ok((layout, cells))
    }

    /// For one slot, where the effect of a cell is in b.
    #[inline(always)]
    pub fn indexer(&self, slot: usize) -> impl Fn(usize) -> usize {
        let (slot, term) = (&self.slots[slot], &self.terms[self.slots[slot].term]);
        let (first, size, levels) = (term.base + slot.effect, term.size(), &term.levels[..]);
        move |cell| first + size * levels[cell] as usize
    }

    /// For each slot, about how large the values are that it multiplies.
    pub fn scales(&self, statistics: &Statistics, ranges: &[f64]) -> Vec<f64> {
        let values = &statistics.observed().values;
        let size = |k: usize| values.column(k).fold(ranges[k], |size, value| size.max(value.abs()));
        self.slots.iter().map(|slot| self.columns[slot.column].map_or(1.0, size)).collect()
    }

    /// The entries of Λ that are parameters: the lower triangle of each term. Σ = Λ Λᵀ.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize)> {
        self.terms.iter().flat_map(|term| {
            crate::math::packed::entries(term.size())
                .map(|(row, column)| (term.first_slot + row, term.first_slot + column))
        })
    }

    /// Multiplies the effects of each level by their block of `matrix`, which is slots by slots.
    pub fn multiply(&self, matrix: &Array2<f64>, mut vector: ArrayViewMut1<f64>) {
        let (mut old, vector) =
            (Vec::new(), vector.as_slice_mut().expect("the vector is contiguous"));
        for term in &self.terms {
            let first = term.first_slot;
            for own in vector[term.range()].chunks_mut(term.size()) {
                (*own).clone_into(&mut old);
                for (row, value) in own.iter_mut().enumerate() {
                    *value = old
                        .iter()
                        .enumerate()
                        .map(|(column, old)| matrix[[first + row, first + column]] * old)
                        .sum();
                }
            }
        }
    }

    pub fn times(&self, matrix: &Array2<f64>, vector: &[f64]) -> Vec<f64> {
        let mut product = vector.to_vec();
        self.multiply(matrix, ndarray::aview_mut1(&mut product));
        product
    }

    /// The terms in the order in which they were asked for. `is_zero` judges the diagonal of `root`.
    pub fn estimates(
        &self,
        root: &Array2<f64>,
        modes: &[f64],
        is_zero: impl Fn(usize) -> bool,
    ) -> Vec<RandomEffect> {
        let covariance = root.dot(&root.t());
        let estimate = |term: &TermLayout| {
            let own = term.first_slot..term.first_slot + term.size();
            let modes = ArrayView1::from(&modes[term.range()])
                .into_shape_with_order(term.estimate.modes.dim());
            RandomEffect {
                is_singular: own.clone().any(&is_zero),
                covariance: covariance.slice(ndarray::s![own.clone(), own]).to_owned(),
                modes: modes.expect("each level has all effects").to_owned(),
                ..term.estimate.clone()
            }
        };
        self.terms.iter().sorted_by_key(|term| term.position).map(estimate).collect()
    }
}

fn resolve(
    term: &RandomTerm,
    statistics: &Statistics,
    (levels, ids): (Levels, Array2<u64>),
) -> Result<(RandomEffect, Levels)> {
    let known = Vec::from_iter(statistics.names().iter().map(String::as_str));
    let mut effects = Vec::from_iter(term.has_intercept.then(|| (INTERCEPT.to_owned(), None)));
    for name in &term.slopes {
        match known.iter().positions(|known| known == name).at_most_one() {
            Ok(Some(column)) => effects.push((name.clone(), Some(column))),
            Ok(None) => return Err(unknown("statistic for a random slope", name, &known)),
            Err(_) => {
                refuse!("several statistics are named {}; tell them apart with name=", quoted(name))
            }
        }
    }
    if effects.is_empty() || levels.len() < 2 {
        refuse!(
            "a random term needs an effect and a group of at least 2 levels; that of '{}' has not",
            term.group
        );
    }
    let (names, columns): (Vec<_>, Vec<_>) = effects.into_iter().unzip();
    let (covariance, modes) = (Array2::zeros((0, 0)), Array2::zeros((levels.len(), names.len())));
    Ok((
        RandomEffect {
            group: term.group.clone(),
            names,
            columns,
            covariance,
            levels: ids,
            modes,
            is_singular: false,
        },
        levels,
    ))
}

fn check_distinct(terms: &[(RandomEffect, Levels)]) -> Result<()> {
    let effects = Vec::from_iter(
        terms.iter().flat_map(|(term, _)| term.names.iter().map(move |name| (term, name))),
    );
    limits::check("the number of random effects of a row", effects.len(), limits::RANDOM_EFFECTS)?;
    let key = |(term, name): &&(&RandomEffect, &String)| {
        (format!("{:?}", term.group.key()), name.to_string())
    };
    match effects.iter().duplicates_by(key).next() {
        Some((term, name)) => refuse!(
            "the random effect '{}::{name}' is given twice; '0 +' drops an intercept",
            term.group
        ),
        None if effects.is_empty() => refuse!("there is no random term"),
        None => Ok(()),
    }
}
