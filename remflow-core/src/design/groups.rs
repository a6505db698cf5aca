//! Groups of rows, such as those of one sender, for fixed and random effects and for mixtures.

use std::str::FromStr;

use itertools::Itertools;
use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::model::Design;
use super::rows::Part;
use super::units::Units;
use crate::data::{Dyad, History, Row};
use crate::support::{Error, Result, quoted, refuse, unknown};

/// Something that a row has one of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Factor {
    /// `actor1` or `sender`.
    Sender,
    /// `actor2` or `receiver`.
    Receiver,
    /// `actor`: the row of either part of an actor model. A dyad is in the levels of both its actors,
    /// and a set in those of all its members.
    Actor,
    /// `dyad`: the pair, whatever the type.
    Dyad,
    /// `type`, in a risk set that is extended by type.
    Type,
    /// `process`: the start or the end, in a duration model.
    Process,
    /// `sequence`: one of several independent histories.
    Sequence,
}

const FACTORS: [(&str, Factor); 9] = [
    ("actor1", Factor::Sender),
    ("actor2", Factor::Receiver),
    ("sender", Factor::Sender),
    ("receiver", Factor::Receiver),
    ("actor", Factor::Actor),
    ("dyad", Factor::Dyad),
    ("type", Factor::Type),
    ("process", Factor::Process),
    ("sequence", Factor::Sequence),
];

/// What a row is. In an actor model its dyad runs from the actor to itself.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RowIdentity {
    pub dyad: Dyad,
    pub kind: u32,
    pub is_end: bool,
}

impl RowIdentity {
    /// The row of an actor model, or a member of a set.
    pub fn of_actor(actor: u32) -> Self {
        Self { dyad: Dyad::new(actor, actor), kind: 0, is_end: false }
    }

    /// For each step, the sender of its set, or else some actor of its sequence.
    pub fn of_steps(design: &Design) -> Vec<Self> {
        let mut places = Vec::with_capacity(design.steps());
        for (own, _) in design.runs() {
            let sender = |step| own.set_rows().and_then(|it| it.columns.sender(step)).unwrap_or(0);
            places.extend(
                (0..own.steps()).map(|step| Self::of_actor(design.first_actor(own) + sender(step))),
            );
        }
        places
    }
}

impl Factor {
    fn id(self, place: RowIdentity, history: &History) -> u64 {
        match self {
            Self::Sender | Self::Actor => place.dyad.sender.into(),
            Self::Receiver => place.dyad.receiver.into(),
            Self::Dyad => history.riskset().id(Row { dyad: place.dyad, block: 0 }),
            Self::Type => place.kind.into(),
            Self::Process => place.is_end.into(),
            Self::Sequence => history.sequence_of(place.dyad.sender) as u64,
        }
    }

    /// Why it does not apply, if it does not.
    fn obstacle(self, design: &Design) -> Option<&'static str> {
        let (history, part) = (design.history(), design.part());
        match self {
            Self::Sequence => {
                history.sequences().is_empty().then_some("remify was given no sequence=")
            }
            Self::Actor => None,
            Self::Sender if part == Part::Set && history.is_directed() => None,
            _ if part == Part::Set => Some(
                "the groups of a model of sets are 'actor', its members, and the 'sender' of a message",
            ),
            _ if part.is_of_actors() => Some("the group of an actor model is 'actor'"),
            Self::Sender | Self::Receiver if !history.is_directed() => {
                Some("an undirected history has no sender and no receiver; use actor or dyad")
            }
            Self::Type if history.riskset().blocks() == 1 => {
                Some("the risk set is not extended by type")
            }
            Self::Process if part != Part::Duration => {
                Some("only a duration model has two processes")
            }
            _ => None,
        }
    }
}

impl History {
    /// The pair of actors that is the level `id` of [`Factor::Dyad`].
    pub fn dyad_of_level(&self, id: u64) -> Option<Dyad> {
        let all = self.riskset().unrestricted();
        (id < all.size()).then(|| all.row(id).dyad)
    }
}

/// One or more factors, parsed from text such as `actor1:process`. Each combination of their
/// values is a *level*. With `sender.office`, the senders of one office share a level.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "StoredGroup", into = "StoredGroup")]
pub struct Group {
    name: String,
    factors: Vec<Factor>,
    /// For each factor, the attribute that stands for its actor.
    pub(crate) attributes: Vec<Option<GroupAttribute>>,
}

/// Its values are empty until they are read from `attr_actors`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct GroupAttribute {
    pub name: String,
    pub labels: Vec<String>,
    /// For each actor, a position in `labels`.
    pub of_actors: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredGroup {
    Name(String),
    WithAttributes { name: String, attributes: Vec<Option<GroupAttribute>> },
}

impl FromStr for Group {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = Vec::from_iter(text.split(':').map(str::trim));
        let factor = |whole: &&str| {
            let (name, attribute) = whole.split_once('.').unzip();
            let name = name.unwrap_or(whole);
            let Some(&(_, factor)) = FACTORS.iter().find(|known| known.0 == name) else {
                return Err(unknown("group", name, &FACTORS.map(|it| it.0)));
            };
            if attribute.is_some()
                && !matches!(factor, Factor::Sender | Factor::Receiver | Factor::Actor)
            {
                refuse!(
                    "the group {} is unknown: only sender, receiver and actor have attributes",
                    quoted(whole)
                );
            }
            Ok((
                factor,
                attribute.map(|name| GroupAttribute { name: name.into(), ..Default::default() }),
            ))
        };
        let (factors, attributes) = names.iter().map(factor).collect::<Result<_>>()?;
        let group = Self { name: names.join(":"), factors, attributes };
        if !group.key().iter().all_unique() {
            refuse!("the group {} names a factor twice", quoted(text));
        }
        Ok(group)
    }
}

impl TryFrom<StoredGroup> for Group {
    type Error = Error;

    fn try_from(stored: StoredGroup) -> Result<Self> {
        match stored {
            StoredGroup::Name(name) => name.parse(),
            StoredGroup::WithAttributes { name, attributes } => {
                let group: Self = name.parse()?;
                let is_whole = |it: &GroupAttribute| {
                    it.of_actors.iter().all(|&at| (at as usize) < it.labels.len())
                };
                if attributes.len() != group.factors.len()
                    || !attributes.iter().flatten().all(is_whole)
                {
                    refuse!("the attributes of the group {} are damaged", quoted(&name));
                }
                Ok(Self { attributes, ..group })
            }
        }
    }
}

impl From<Group> for StoredGroup {
    fn from(Group { name, attributes, .. }: Group) -> Self {
        match attributes.iter().all(Option::is_none) {
            true => Self::Name(name),
            false => Self::WithAttributes { name, attributes },
        }
    }
}

impl std::fmt::Display for Group {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// A numbering of the units, in which some share a number.
#[derive(Debug, Clone)]
pub(crate) struct Levels {
    pub of_units: Vec<u32>,
    /// A unit of each level.
    pub members: Vec<u32>,
}

impl Levels {
    pub fn single(units: usize) -> Self {
        Self { of_units: vec![0; units], members: vec![0] }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Splits each level by `key`, in its order.
    pub fn split(mut self, key: impl Fn(usize) -> u64 + Sync) -> Self {
        let entry = |(unit, &level): (usize, &u32)| (level, key(unit), unit as u32);
        let mut sorted: Vec<_> = self.of_units.par_iter().enumerate().map(entry).collect();
        sorted.par_sort_unstable();
        self.members.clear();
        for same in sorted.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            same.iter()
                .for_each(|entry| self.of_units[entry.2 as usize] = self.members.len() as u32);
            self.members.push(same[0].2);
        }
        self
    }
}

impl Group {
    /// Its factors, in the order written.
    pub fn factors(&self) -> &[Factor] {
        &self.factors
    }

    /// The same for groups that differ only in their spelling.
    pub(crate) fn key(&self) -> Vec<(u8, Option<&str>)> {
        let names = self.attributes.iter().map(|it| it.as_ref().map(|it| it.name.as_str()));
        self.factors.iter().map(|&it| it as u8).zip(names).sorted().collect()
    }

    /// Whether each value of `factor` has levels of its own.
    pub(crate) fn separates(&self, factor: Factor) -> bool {
        self.key().contains(&(factor as u8, None))
    }

    /// Whether a row is in two levels, one for each of its actors.
    pub(crate) fn is_of_both_actors(&self, part: Part) -> bool {
        self.factors.contains(&Factor::Actor) && !part.is_of_actors() && part != Part::Set
    }

    /// Whether all rows of a step are in one level, so that the likelihood factors by level.
    pub(crate) fn is_of_steps(&self, part: Part) -> bool {
        let is_shared =
            |it: &Factor| *it == Factor::Sequence || (*it, part) == (Factor::Sender, Part::Set);
        self.factors.iter().all(is_shared)
    }

    /// The row once for each level that it is in.
    pub(crate) fn views(
        &self,
        place: RowIdentity,
        part: Part,
    ) -> impl Iterator<Item = RowIdentity> {
        let reversed = RowIdentity { dyad: place.dyad.reversed(), ..place };
        [place].into_iter().chain(self.is_of_both_actors(part).then_some(reversed))
    }

    pub(crate) fn ids_of(
        &self,
        place: RowIdentity,
        history: &History,
    ) -> impl Iterator<Item = u64> {
        self.factors.iter().zip(&self.attributes).map(move |(factor, attribute)| {
            let id = factor.id(place, history);
            let coded = |it: &GroupAttribute| {
                it.of_actors.get(id as usize).map_or(u64::MAX, |&it| it.into())
            };
            attribute.as_ref().map_or(id, coded)
        })
    }

    pub(crate) fn check(&self, design: &Design) -> Result<()> {
        let has_role = |it: &Factor| matches!(it, Factor::Sender | Factor::Receiver | Factor::Dyad);
        let has_any_role = self.is_of_both_actors(design.part())
            || (design.part() == Part::Set && self.factors.contains(&Factor::Actor));
        let mixes = (has_any_role && self.factors.iter().any(has_role))
            .then_some("actor stands for either role, and cannot be crossed with one");
        match self.factors.iter().find_map(|factor| factor.obstacle(design)).or(mixes) {
            Some(reason) => refuse!("the group {} does not apply: {reason}", quoted(&self.name)),
            None => Ok(()),
        }
    }

    /// The levels that occur, in the order of their ids, and those ids: levels by factors.
    pub(crate) fn levels(&self, units: &Units) -> (Levels, Array2<u64>) {
        self.levels_among(units.len(), |unit| units.place(unit), units.history())
    }

    /// The same with the steps as units, if it [is of steps](Self::is_of_steps).
    pub(crate) fn levels_of_steps(&self, design: &Design) -> (Levels, Array2<u64>) {
        let places = RowIdentity::of_steps(design);
        self.levels_among(places.len(), |step| places[step], design.history())
    }

    fn levels_among(
        &self,
        units: usize,
        place: impl Fn(usize) -> RowIdentity + Sync,
        history: &History,
    ) -> (Levels, Array2<u64>) {
        let id = |at: usize, unit: usize| {
            self.ids_of(place(unit), history).nth(at).expect("it is a factor")
        };
        let split = |levels: Levels, at: usize| levels.split(|unit| id(at, unit));
        let levels = (0..self.factors.len()).fold(Levels::single(units), split);
        let shape = (levels.len(), self.factors.len());
        let ids =
            Array2::from_shape_fn(shape, |(level, at)| id(at, levels.members[level] as usize));
        (levels, ids)
    }

    /// Which of the levels with these `ids` a row belongs to.
    pub(crate) fn level_of(
        &self,
        place: RowIdentity,
        ids: &Array2<u64>,
        history: &History,
    ) -> Option<usize> {
        let (mut low, mut high) = (0, ids.nrows());
        while low < high {
            let middle = low.midpoint(high);
            match ids.row(middle).iter().copied().cmp(self.ids_of(place, history)) {
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        None
    }

    /// Whether the level of a [view](Self::views) depends on its sender, and whether on its receiver.
    pub(crate) fn sides(&self, part: Part) -> [bool; 2] {
        if self.is_of_both_actors(part) {
            return [true, false];
        }
        let has = |factor| self.factors.contains(&factor);
        [(Factor::Sender, Part::Sender), (Factor::Receiver, Part::Receiver)]
            .map(|(own, its_part)| has(own) || has(Factor::Dyad) || part == its_part)
    }
}
