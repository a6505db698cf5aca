//! The levels of some groups as one vector, with an intercept for each level.

use std::ops::Range;

use itertools::Itertools;
use ndarray::Array2;

use super::groups::{Group, RowIdentity};
use super::model::Design;
use super::rows::{Part, RiskSets};
use super::units::{Units, place_of};
use crate::data::{Dyad, Process, Side};
use crate::support::Result;

pub(crate) struct InterceptTerm {
    pub group: Group,
    /// Levels by the group's factors, rising.
    pub ids: Array2<u64>,
    /// Its places in the vector.
    pub range: Range<usize>,
}

pub(crate) struct Intercepts {
    design: Design,
    pub terms: Vec<InterceptTerm>,
    /// The scored events of each level. One between two of its actors counts twice.
    pub events: Vec<f64>,
}

impl Intercepts {
    pub fn new(groups: &[Group], design: &Design) -> Result<Self> {
        let mut own = Self { design: design.clone(), terms: Vec::new(), events: Vec::new() };
        for group in groups {
            let (ids, first) = (level_ids(group, design)?, own.len());
            own.terms.push(InterceptTerm {
                group: group.clone(),
                range: first..first + ids.nrows(),
                ids,
            });
        }
        let mut events = vec![0.0; own.len()];
        own.of_events().flatten().for_each(|level| events[level] += 1.0);
        Ok(Self { events, ..own })
    }

    pub fn len(&self) -> usize {
        self.terms.last().map_or(0, |term| term.range.end)
    }

    /// Whether each level depends on one actor at most.
    pub fn are_of_actors(&self) -> bool {
        self.terms.iter().all(|term| term.group.sides(self.design.part()) != [true; 2])
    }

    fn level(&self, term: &InterceptTerm, view: RowIdentity) -> Option<usize> {
        Some(term.range.start + term.group.level_of(view, &term.ids, self.design.history())?)
    }

    /// The levels that a row is in. All rows have equally many.
    pub fn of_row(&self, place: RowIdentity) -> impl Iterator<Item = Option<usize>> {
        self.terms.iter().flat_map(move |term| {
            term.group.views(place, self.design.part()).map(move |view| self.level(term, view))
        })
    }

    /// The same for each scored event, or for each of its members.
    pub fn of_events(&self) -> impl Iterator<Item = impl Iterator<Item = usize>> {
        observed_places(&self.design).into_iter().map(|place| self.of_row(place).flatten())
    }

    /// The same for one unit after another.
    pub fn of_units(&self, units: &Units) -> Vec<u32> {
        let levels = (0..units.len()).flat_map(|unit| self.of_row(units.place(unit)));
        levels.map(|it| it.expect("each row has its levels") as u32).collect()
    }

    /// Those that an actor brings into the rows of a block, if all [are of actors](Self::are_of_actors).
    pub fn of_actor(
        &self,
        sets: &RiskSets,
        block: usize,
        side: Side,
        actor: u32,
    ) -> impl Iterator<Item = usize> {
        let (place, part) = (actor_place(sets, block, actor), self.design.part());
        let is_its = move |term: &&InterceptTerm| {
            term.group.is_of_both_actors(part)
                || term.group.sides(part)[1] == (side == Side::Receiver)
        };
        self.terms.iter().filter(is_its).filter_map(move |term| self.level(term, place))
    }
}

/// The row of each scored event, or each of its members.
fn observed_places(design: &Design) -> Vec<RowIdentity> {
    if design.part() != Part::Set {
        return design.observed_ids().into_iter().filter_map(|id| place_of(design, id)).collect();
    }
    let mut places = Vec::new();
    for (own, _) in design.runs() {
        let (columns, first) =
            (&own.set_rows().expect("it has sets").columns, design.first_actor(own));
        let members = (0..own.steps()).flat_map(|step| columns.observed(step).iter());
        places.extend(members.map(|actor| RowIdentity::of_actor(first + actor)));
    }
    places
}

fn actor_place(sets: &RiskSets, block: usize, actor: u32) -> RowIdentity {
    let (process, kind) = sets.kind.process(block);
    RowIdentity {
        dyad: Dyad::new(actor, actor),
        kind: kind as u32,
        is_end: process == Process::End,
    }
}

/// Where a level depends on one actor, no dyad is visited.
fn level_ids(group: &Group, design: &Design) -> Result<Array2<u64>> {
    let (history, part) = (design.history(), design.part());
    let sides = group.sides(part);
    let of_place = |place: RowIdentity| Vec::from_iter(group.ids_of(place, history));
    let mut ids = Vec::new();
    match design.tape_columns().filter(|_| sides != [true; 2] && !part.is_of_actors()) {
        Some(columns) => {
            let (sets, side) = (&columns.risk_sets, Side::BOTH[usize::from(sides[1])]);
            let actors = match group.is_of_both_actors(part) {
                true => 0..history.actors().len() as u32,
                false => history.riskset().mode(side),
            };
            let places = (0..sets.blocks()).cartesian_product(actors);
            ids.extend(places.map(|(block, actor)| of_place(actor_place(sets, block, actor))));
        }
        None if part == Part::Set => {
            for (own, _) in design.runs() {
                let (actors, first) =
                    (own.history().riskset().mode(Side::Receiver), design.first_actor(own));
                ids.extend(actors.map(|actor| of_place(RowIdentity::of_actor(first + actor))));
            }
        }
        None => {
            let units = Units::of(design)?;
            let views = (0..units.len()).flat_map(|unit| group.views(units.place(unit), part));
            ids.extend(views.map(of_place).unique());
        }
    }
    ids.sort_unstable();
    ids.dedup();
    Ok(Array2::from_shape_vec((ids.len(), group.factors().len()), ids.concat())
        .expect("each level has all ids"))
}
