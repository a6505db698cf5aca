//! The groups of `fixed=`: how they are written, and which go with each other and with a model.

use itertools::Itertools;
use serde::{Deserialize, Deserializer};

use crate::data::Side;
use crate::design::{ColumnFactor, Factor, Group, InterceptTerm, Intercepts, Part};
use crate::effects::{Counted, lasting_count};
use crate::statistics::Statistics;
use crate::support::{Result, limits, refuse};

pub(in crate::estimate) fn deserialize_groups<'de, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<Vec<Group>, D::Error> {
    let text = String::deserialize(from)?;
    let groups = text.trim().trim_start_matches('~').split('+').map(str::parse);
    groups.collect::<Result<_>>().map_err(serde::de::Error::custom)
}

const ACTORS: [Factor; 4] = [Factor::Sender, Factor::Receiver, Factor::Actor, Factor::Dyad];

pub(super) fn separates_actors(group: &Group) -> bool {
    ACTORS.into_iter().any(|factor| group.separates(factor))
}

/// Whether each level of `fine` lies within one of `coarse`.
fn is_within(fine: &Group, coarse: &Group) -> bool {
    coarse.factors().iter().zip(&coarse.attributes).all(|(&factor, attribute)| {
        let is_shared =
            fine.key().contains(&(factor as u8, attribute.as_ref().map(|it| it.name.as_str())));
        is_shared
            || fine.separates(factor)
            || (ACTORS.contains(&factor) && fine.separates(Factor::Dyad))
            || (factor == Factor::Sequence && separates_actors(fine))
    })
}

/// Whether a statistic counts all past events of a level of the group, in its own role.
fn counts_own_past(factor: &ColumnFactor, group: &Group, statistics: &Statistics) -> bool {
    // The receivers of a message have the role that they have in an actor model.
    let is_of_messages = statistics.part() == Part::Set && statistics.history().is_directed();
    let part = if is_of_messages { Part::Receiver } else { statistics.part() };
    let has = |own: Factor, its: Part| {
        let is_of_actor = group.separates(Factor::Actor) && (part == its || !part.is_of_actors());
        group.separates(own) || group.separates(Factor::Dyad) || is_of_actor
    };
    let (sender, receiver) =
        (has(Factor::Sender, Part::Sender), has(Factor::Receiver, Part::Receiver));
    match lasting_count(factor) {
        Some(Counted::OwnRole(Side::Sender)) => sender,
        Some(Counted::OwnRole(Side::Receiver)) => receiver,
        Some(Counted::OtherRole) => group.is_of_both_actors(part) && sender,
        Some(Counted::EitherActor) => sender || receiver,
        Some(Counted::Dyad) => group.separates(Factor::Dyad),
        None => false,
    }
}

pub(super) fn check(groups: &[Group], statistics: &Statistics) -> Result<()> {
    limits::check("the number of groups", groups.len(), limits::RANDOM_EFFECTS)?;
    if groups.is_empty() {
        refuse!("fixed names no group");
    }
    if let Some(group) =
        groups.iter().find(|it| statistics.part() == Part::Set && it.is_of_steps(Part::Set))
    {
        refuse!(
            "all sets of an event share '{group}', so its fixed effects cancel; those of the members are 'actor'"
        );
    }
    // A sample of sets has an exact conditional likelihood, whatever the intercepts.
    if statistics.is_sampled() && statistics.part() != Part::Set {
        refuse!(
            "fixed does not apply to a sample, which has too few rows of each level; use the whole risk set"
        );
    }
    if let Some(pair) = groups.iter().permutations(2).find(|it| is_within(it[0], it[1])) {
        refuse!(
            "the fixed effects of '{}' already hold those of '{}'; drop the latter",
            pair[0],
            pair[1]
        );
    }
    for (column, group) in statistics.columns().iter().cartesian_product(groups) {
        let mut factors = column.factors.iter().flatten().flat_map(ColumnFactor::with_operands);
        if let Some(factor) = factors.find(|it| counts_own_past(it, group, statistics)) {
            refuse!(
                "{} counts all past events of a level of '{group}', and beside that level's fixed effect \
                 its estimate is biased downwards however long the history is (Nickell's bias). Drop \
                 it, give it a short memory such as memory='window', or use random= in place of fixed=",
                factor.effect
            );
        }
    }
    Ok(())
}

/// The levels with events of a term, in sets that agree in `key`.
fn partition(
    levels: &Intercepts,
    term: &InterceptTerm,
    key: impl Fn(usize) -> Vec<u64>,
) -> Vec<Vec<usize>> {
    let with_events = term.range.clone().filter(|&l| levels.events[l] > 0.0);
    let sets = with_events.into_group_map_by(|&l| key(l - term.range.start));
    sets.into_values().sorted().collect()
}

fn ids_of(term: &InterceptTerm, level: usize, factors: &[Factor]) -> Vec<u64> {
    let ids = term.group.factors().iter().zip(term.ids.row(level));
    ids.filter(|it| factors.contains(it.0)).map(|it| *it.1).collect()
}

/// The sets of levels that have a mean of 0, since a baseline or the ordinal likelihood takes it.
pub(super) fn constraints(levels: &Intercepts, statistics: &Statistics) -> Vec<Vec<usize>> {
    let is_first_free = !statistics.is_ordinal() && statistics.baselines().is_empty();
    let terms = levels.terms.iter().skip(usize::from(is_first_free));
    terms
        .flat_map(|term| partition(levels, term, |l| ids_of(term, l, &[Factor::Process])))
        .collect()
}

/// How many of the intercepts the data determine, beyond the baselines.
pub(super) fn parameters(levels: &Intercepts, statistics: &Statistics) -> usize {
    let history = statistics.history();
    let sequence = |term: &InterceptTerm, l: usize| -> Vec<u64> {
        let plain = term.group.factors().iter().zip(&term.group.attributes).zip(term.ids.row(l));
        let of_factor = |((&factor, attribute), &id): ((&Factor, &Option<_>), &u64)| match factor {
            _ if attribute.is_some() || history.sequences().is_empty() => None,
            Factor::Sequence => Some(id),
            Factor::Dyad => {
                history.dyad_of_level(id).map(|it| history.sequence_of(it.sender) as u64)
            }
            _ => ACTORS.contains(&factor).then(|| history.sequence_of(id as u32) as u64),
        };
        plain.filter_map(of_factor).take(1).collect()
    };
    // Within a stratum, one term's intercepts can rise while another's fall.
    let counts = levels.terms.iter().map(|term| {
        let count = |key: &dyn Fn(usize) -> Vec<u64>| partition(levels, term, key).len();
        let strata = count(&|l| {
            [sequence(term, l), ids_of(term, l, &[Factor::Type, Factor::Process])].concat()
        });
        let taken = match statistics.is_ordinal() {
            true => {
                count(&|l| sequence(term, l)) + count(&|l| ids_of(term, l, &[Factor::Process])) - 1
            }
            false if statistics.baselines().is_empty() => 0,
            false => count(&|l| ids_of(term, l, &[Factor::Process])),
        };
        (count(&|l| vec![l as u64]) - strata, strata.saturating_sub(taken))
    });
    let (within, between): (Vec<_>, Vec<_>) = counts.unzip();
    within.into_iter().sum::<usize>() + between.into_iter().max().unwrap_or(0)
}
