//! Groups of rows, such as those of one sender, for random effects and mixtures.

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
    /// `actor`: the row of either part of an actor model.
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
        let is_of_actors = part.is_of_actors();
        match self {
            Self::Sequence => {
                history.sequences().is_empty().then_some("remify was given no sequence=")
            }
            Self::Actor => {
                (!is_of_actors).then_some("it is for actor models; use actor1, actor2 or dyad")
            }
            _ if is_of_actors => Some("the group of an actor model is 'actor'"),
            Self::Sender | Self::Receiver if !history.is_directed() => {
                Some("an undirected history has no sender and no receiver; use dyad")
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
/// values is a *level*.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Group {
    name: String,
    factors: Vec<Factor>,
}

impl FromStr for Group {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = Vec::from_iter(text.split(':').map(str::trim));
        let factor = |name: &&str| {
            let known = FACTORS.iter().find(|(known, _)| known == name);
            known
                .map(|&(_, factor)| factor)
                .ok_or_else(|| unknown("group", name, &FACTORS.map(|it| it.0)))
        };
        let factors: Vec<_> = names.iter().map(factor).collect::<Result<_>>()?;
        if !factors.iter().all_unique() {
            refuse!("the group {} names a factor twice", quoted(text));
        }
        Ok(Self { name: names.join(":"), factors })
    }
}

impl TryFrom<String> for Group {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Group> for String {
    fn from(group: Group) -> Self {
        group.name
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

    pub(crate) fn check(&self, design: &Design) -> Result<()> {
        match self.factors.iter().find_map(|factor| factor.obstacle(design)) {
            Some(reason) => refuse!("the group {} does not apply: {reason}", quoted(&self.name)),
            None => Ok(()),
        }
    }

    /// The levels that occur, in the order of their ids, and those ids: levels by factors.
    pub(crate) fn levels(&self, units: &Units) -> (Levels, Array2<u64>) {
        let id = |factor: Factor, unit: usize| factor.id(units.place(unit), units.history());
        let split = |levels: Levels, &factor: &Factor| levels.split(|unit| id(factor, unit));
        let levels = self.factors.iter().fold(Levels::single(units.len()), split);
        let shape = (levels.len(), self.factors.len());
        let ids = Array2::from_shape_fn(shape, |(level, at)| {
            id(self.factors[at], levels.members[level] as usize)
        });
        (levels, ids)
    }

    /// Which of the levels with these `ids` a row belongs to.
    pub(crate) fn level_of(
        &self,
        place: RowIdentity,
        ids: &Array2<u64>,
        history: &History,
    ) -> Option<usize> {
        let own = Vec::from_iter(self.factors.iter().map(|factor| factor.id(place, history)));
        let (mut low, mut high) = (0, ids.nrows());
        while low < high {
            let middle = low.midpoint(high);
            match ids.row(middle).iter().cmp(&own) {
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        None
    }

    /// Whether the level depends on the sender, and whether on the receiver.
    pub(crate) fn sides(&self, part: Part) -> [bool; 2] {
        let has = |factor| self.factors.contains(&factor);
        [(Factor::Sender, Part::Sender), (Factor::Receiver, Part::Receiver)]
            .map(|(own, its_part)| has(own) || has(Factor::Dyad) || part == its_part)
    }
}
