//! For effects that compare a set with whole past events. An index from each actor to its events
//! finds the overlaps, without listing any subset.

use rustc_hash::FxHashMap;

use super::context::Context;
use super::memory::{Expansion, Tally, Walk, Weight, WeightChange};
use super::on_demand::total;
use crate::data::{Members, PastEvents, When};
use crate::design::{Expr, PastSource, SetLookup, SetValue};
use crate::formula::Family;
use crate::support::{Result, limits};

/// What a dyad of an event takes while an effect is told of it.
const BYTES_PER_PAIR: f64 = 150.0;

/// What an effect keeps of the past events, and how it finds the value of a set there.
pub(super) trait SetRule: Clone + Send + Sync + 'static {
    /// An event enters or leaves memory.
    fn apply(&mut self, sender: Option<u32>, members: &Members, weight: WeightChange);

    /// `unit` is what an event of weight 1 would weigh now.
    fn value(&mut self, sender: Option<u32>, members: &[u32], unit: Weight) -> f64;
}

impl Context<'_> {
    pub(super) fn expansion(&self) -> Expansion {
        match self.call.effect.family {
            Family::Covariate | Family::Algebra => Expansion::Nothing,
            _ if self.call.effect.reads_whole_events() => Expansion::Members,
            _ => Expansion::Dyads,
        }
    }

    /// Refuses at once an effect of dyads on meetings whose pairs cannot fit.
    pub(super) fn check_pairs(&self) -> Result<()> {
        if !self.history().is_of_meetings() || self.expansion() != Expansion::Dyads {
            return Ok(());
        }
        let largest = self.history().members().iter().map(|it| it.len()).max().unwrap_or(0);
        limits::check_memory_or(
            &format!("following all pairs of an event of {largest} members"),
            BYTES_PER_PAIR * (largest as f64).powi(2),
            "use subsetRepetition(), which lists no pairs",
        )
    }

    /// The values of `blank`, which has yet to follow anything.
    pub(super) fn of_past_sets(&self, blank: impl SetRule) -> Expr {
        let (walk, is_directed) = (self.past(), self.history().is_directed());
        let open = move || -> Box<dyn SetLookup> {
            let unit = Weight::plain(1.0);
            Box::new(RuleLookup { rule: blank.clone(), walk: walk.clone(), unit, is_directed })
        };
        let may_be_negative = self.weights().any(|weight| weight < 0.0);
        SetValue::Past(PastSource { open: Box::new(open), may_be_negative }).into()
    }

    /// Σ w_e `term`(overlap) over the past events that have two or more of their actors in a set.
    pub(super) fn sum_over_overlaps(
        &self,
        role: SenderRole,
        term: impl Fn(Overlap) -> f64 + Clone + Send + Sync + 'static,
    ) -> Expr {
        self.of_past_sets(Overlaps::new(self.actor_count(), role, term))
    }
}

struct RuleLookup<R> {
    rule: R,
    walk: Walk,
    unit: Weight,
    is_directed: bool,
}

impl<R: SetRule> SetLookup for RuleLookup<R> {
    fn advance(&mut self, log: PastEvents, point: usize, when: When) {
        self.unit = self.walk.advance(log, point, when, |update| {
            for &(event, weight) in &update.events {
                let sender = self.is_directed.then_some(log.events[event].dyad.sender);
                self.rule.apply(sender, &log.members[event], weight);
            }
            update.unit
        });
    }

    fn value(&mut self, sender: Option<u32>, members: &[u32]) -> f64 {
        self.rule.value(sender, members, self.unit)
    }
}

/// What the sender of a past event means for an overlap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SenderRole {
    Ignored,
    /// Only the events of the set's own sender count.
    Same,
    /// Only the events of a member of the set count, and that member is one of their actors.
    Member,
}

/// How a set lies to a past event.
#[derive(Debug, Clone, Copy)]
pub(super) struct Overlap {
    /// The members that the two have in common.
    pub shared: usize,
    /// The members of the set.
    pub size: usize,
}

/// All past events with one sender and one set.
#[derive(Clone)]
struct PastSet {
    sender: Option<u32>,
    weight: Tally,
}

#[derive(Clone)]
pub(super) struct Overlaps<F> {
    role: SenderRole,
    term: F,
    ids: FxHashMap<(Option<u32>, Members), u32>,
    sets: Vec<PastSet>,
    /// For each actor, the rising ids of its sets. A sender has its own under [`SenderRole::Member`].
    sets_of: Vec<Vec<u32>>,
    /// The past sets of the members of the set that is being read.
    touched: Vec<u32>,
}

impl<F> Overlaps<F> {
    pub fn new(actors: usize, role: SenderRole, term: F) -> Self {
        let (ids, sets, touched) = Default::default();
        Self { role, term, ids, sets, sets_of: vec![Vec::new(); actors], touched }
    }

    /// How many past sets it visits for the value of a set.
    pub fn visits(&self, members: &[u32]) -> usize {
        let counts = members.iter().map(|&it| self.sets_of[it as usize].len());
        counts.clone().sum::<usize>() - counts.max().unwrap_or(0)
    }
}

impl<F: Fn(Overlap) -> f64 + Clone + Send + Sync + 'static> SetRule for Overlaps<F> {
    fn apply(&mut self, sender: Option<u32>, members: &Members, weight: WeightChange) {
        let sender = sender.filter(|_| self.role != SenderRole::Ignored);
        let with_sender = sender.filter(|_| self.role == SenderRole::Member);
        if members.len() == 1 && with_sender.is_none() {
            return;
        }
        let id = *self.ids.entry((sender, members.clone())).or_insert(self.sets.len() as u32);
        if id as usize == self.sets.len() {
            members.iter().chain(&with_sender).for_each(|&it| self.sets_of[it as usize].push(id));
            self.sets.push(PastSet { sender, weight: Tally::default() });
        }
        self.sets[id as usize].weight.apply(weight);
    }

    fn value(&mut self, sender: Option<u32>, members: &[u32], unit: Weight) -> f64 {
        // An event with two actors in the set has one who is not the busiest, so hubs cost nothing.
        let busiest = members.iter().max_by_key(|&&it| self.sets_of[it as usize].len());
        let busiest = busiest.expect("a set has a member");
        self.touched.clear();
        self.touched.extend(
            members.iter().filter(|&it| it != busiest).flat_map(|&it| &self.sets_of[it as usize]),
        );
        self.touched.sort();
        let mut of_busiest = &self.sets_of[*busiest as usize][..];
        let weights = self.touched.chunk_by(|a, b| a == b).filter_map(|own| {
            of_busiest = from_id(of_busiest, own[0]);
            let actors = Some(own.len() + usize::from(of_busiest.first() == own.first()))
                .filter(|&it| it > 1)?;
            let past = &self.sets[own[0] as usize];
            let shared = match self.role {
                SenderRole::Ignored => actors,
                SenderRole::Same => (past.sender == sender).then_some(actors)?,
                SenderRole::Member => {
                    members.binary_search(&past.sender?).is_ok().then(|| actors - 1)?
                }
            };
            let term = (self.term)(Overlap { shared, size: members.len() });
            Some(past.weight.get().times(Weight::plain(term)))
        });
        total(weights, unit)
    }
}

/// The rising `ids` from `first` on. The search gallops, since that one is mostly near the start.
fn from_id(ids: &[u32], first: u32) -> &[u32] {
    let mut reach = 1;
    while ids.get(reach).is_some_and(|&it| it < first) {
        reach *= 2;
    }
    &ids[ids[..ids.len().min(reach)].partition_point(|&it| it < first)..]
}
