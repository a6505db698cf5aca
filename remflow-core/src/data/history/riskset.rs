//! Which rows are at risk, and how they are numbered.

use std::sync::Arc;

use rayon::prelude::*;

use crate::support::{Control, PresentKeys, Result, limits, option_enum};

/// A thread lists this many rows at a time.
const ROWS_PER_CHUNK: usize = 1 << 16;

option_enum! {
    /// Which dyads are at risk.
    pub enum RiskSetKind for "riskset" {
        /// Every pair of different actors.
        Full = "full",
        /// The dyads that occur anywhere in the history.
        Active = "active",
        /// The active dyads and their reverses.
        ActiveSaturated = "active_saturated",
        /// The dyads listed by the caller, and the observed ones.
        Manual = "manual",
    }
}

/// A sender and a receiver, by their ids, which count from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dyad {
    /// The first actor.
    pub sender: u32,
    /// The second actor.
    pub receiver: u32,
}

impl std::hash::Hash for Dyad {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.ordinal());
    }
}

impl Dyad {
    /// One number that sorts as the dyad does.
    pub(crate) fn ordinal(self) -> u64 {
        u64::from(self.sender) << 32 | u64::from(self.receiver)
    }

    pub(crate) fn new(sender: u32, receiver: u32) -> Self {
        Self { sender, receiver }
    }

    pub(crate) fn reversed(self) -> Self {
        Self::new(self.receiver, self.sender)
    }

    /// Itself, and then its reverse if it `is_mirrored`.
    pub(crate) fn orders(self, is_mirrored: bool) -> impl Iterator<Item = Self> + Clone {
        [self, self.reversed()].into_iter().take(1 + usize::from(is_mirrored))
    }

    /// The smaller id first.
    pub(crate) fn sorted(self) -> Self {
        self.min(self.reversed())
    }
}

/// One end of a dyad.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Sender,
    Receiver,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Sender, Self::Receiver];

    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }

    /// The dyad with this end first.
    pub fn first(self, dyad: Dyad) -> Dyad {
        match self {
            Self::Sender => dyad,
            Self::Receiver => dyad.reversed(),
        }
    }

    pub fn actor(self, dyad: Dyad) -> u32 {
        self.first(dyad).sender
    }
}

/// One row of a risk set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The actors.
    pub dyad: Dyad,
    /// The type's id in a risk set extended by type, else 0.
    pub block: u32,
}

/// The rows at risk, ordered by type, sender and receiver. A full risk set is never stored.
///
/// A row's *id* is its position in the full risk set; its *position* is that in this one. Both
/// count from 0.
#[derive(Debug, Clone, PartialEq)]
pub struct RiskSet {
    actors: u64,
    blocks: u64,
    directed: bool,
    /// Sorted ids, unless every row is at risk.
    listed: Option<Arc<[u64]>>,
    /// The positions of those that it holds, unless it holds all.
    kept: Option<Arc<PresentKeys>>,
    /// In a two-mode history, the number of senders. They have the first ids.
    first_mode: Option<u64>,
    /// If it holds all rows among some actors: those, and their own full risk set.
    members: Option<Arc<(PresentKeys, Self)>>,
}

impl RiskSet {
    pub(crate) fn full(actors: usize, blocks: usize, directed: bool) -> Self {
        Self {
            actors: actors as u64,
            blocks: blocks as u64,
            directed,
            listed: None,
            kept: None,
            first_mode: None,
            members: None,
        }
    }

    pub(crate) fn with_first_mode(self, senders: Option<usize>) -> Self {
        Self { first_mode: senders.map(|count| count as u64), ..self }
    }

    /// The listed rows at these `positions`.
    pub(super) fn keeping(&self, positions: PresentKeys) -> Self {
        Self { kept: Some(Arc::new(positions)), ..self.clone() }
    }

    /// The rows of a full risk set whose actors are both `present`.
    pub(super) fn among(&self, present: PresentKeys) -> Self {
        let senders = self.first_mode.map(|count| present.below(count as u32) as usize);
        let own =
            Self::full(present.count(), self.blocks(), self.directed).with_first_mode(senders);
        Self { members: Some(Arc::new((present, own))), ..self.clone() }
    }

    /// The same as `==`, but quick for copies of a long list.
    pub(super) fn is(&self, other: &Self) -> bool {
        match self.listed.as_ref().zip(other.listed.as_ref()) {
            Some((own, others)) if Arc::ptr_eq(own, others) => self.kept == other.kept,
            _ => self == other,
        }
    }

    /// Whether senders and receivers are separate sets.
    pub fn is_two_mode(&self) -> bool {
        self.first_mode.is_some()
    }

    /// The ids of the actors who can be on one side.
    pub(crate) fn mode(&self, side: Side) -> std::ops::Range<u32> {
        match (self.first_mode, side) {
            (Some(senders), Side::Sender) => 0..senders as u32,
            (Some(senders), Side::Receiver) => senders as u32..self.actors as u32,
            (None, _) => 0..self.actors as u32,
        }
    }

    /// Whether the dyad is in the full risk set.
    #[inline]
    pub(crate) fn allows(&self, dyad: Dyad) -> bool {
        self.first_mode.map_or(dyad.sender != dyad.receiver, |senders| {
            u64::from(dyad.sender) < senders && senders <= dyad.receiver.into()
        })
    }

    /// The risk set that holds just `rows`.
    pub(crate) fn restricted_to(&self, rows: impl ParallelIterator<Item = Row>) -> Self {
        let mut ids: Vec<u64> = rows.map(|row| self.id(row)).collect();
        ids.par_sort_unstable();
        ids.dedup();
        Self { listed: Some(ids.into()), kept: None, ..self.clone() }
    }

    /// The directed risk set with both orders of each of its undirected rows.
    pub(crate) fn in_both_orders(&self) -> Self {
        let full = Self::full(self.actors as usize, self.blocks(), true);
        let both = |row: Row| [row, Row { dyad: row.dyad.reversed(), ..row }];
        if self.is_full() {
            full
        } else {
            full.restricted_to(Vec::from_iter(self.rows().flat_map(both)).into_par_iter())
        }
    }

    /// The number of rows.
    pub fn size(&self) -> u64 {
        let pairs = self.members.as_ref().map_or(self, |members| &members.1).pairs();
        let all = self.listed.as_ref().map_or(self.blocks * pairs, |ids| ids.len() as u64);
        self.kept.as_ref().map_or(all, |kept| kept.count() as u64)
    }

    /// The number of types that have rows of their own; 1 unless extended by type.
    pub fn blocks(&self) -> usize {
        self.blocks as usize
    }

    /// Lists all rows. It is refused if they do not fit in memory.
    pub fn to_rows(&self, control: &Control) -> Result<Vec<Row>> {
        // A caller's table of the rows takes several times their own size.
        let what = format!("a table of the {} rows of the risk set", self.size());
        limits::check_memory(&what, 96.0 * self.size() as f64)?;
        let mut rows = vec![Row { dyad: Dyad::new(0, 0), block: 0 }; self.size() as usize];
        let fill = |(chunk, out): (usize, &mut [Row])| {
            let first = (chunk * ROWS_PER_CHUNK) as u64;
            let own = self.rows_in(first..first + out.len() as u64);
            out.iter_mut().zip(own).for_each(|(out, row)| *out = row);
        };
        control.install(|| {
            rows.par_chunks_mut(ROWS_PER_CHUNK).enumerate().for_each(fill);
            Ok(rows)
        })
    }

    /// The position of `row` in the full risk set.
    #[inline]
    pub fn id(&self, row: Row) -> u64 {
        let dyad = if self.directed { row.dyad } else { row.dyad.sorted() };
        let (sender, receiver) = (u64::from(dyad.sender), u64::from(dyad.receiver));
        let skipped = if self.directed { u64::from(receiver > sender) } else { sender + 1 };
        let skipped = self.first_mode.unwrap_or(skipped);
        u64::from(row.block) * self.pairs() + self.pairs_before(sender) + receiver - skipped
    }

    /// The position of `row` in this risk set, if it is at risk.
    pub fn position(&self, row: Row) -> Option<u64> {
        if let Some((present, own)) = self.members.as_deref() {
            return own.position(Row {
                dyad: Dyad::new(present.place(row.dyad.sender)?, present.place(row.dyad.receiver)?),
                ..row
            });
        }
        let id = self.allows(row.dyad).then(|| self.id(row))?;
        let Some(ids) = &self.listed else { return Some(id) };
        let at = ids.binary_search(&id).ok()?;
        self.kept.as_ref().map_or(Some(at as u64), |kept| kept.place(at as u32).map(u64::from))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.listed.is_none()
    }

    pub(crate) fn row(&self, position: u64) -> Row {
        self.named(self.members.as_ref().map_or(self, |members| &members.1).decoded(position))
    }

    /// With the members' ids in place of their numbers.
    #[inline]
    fn named(&self, row: Row) -> Row {
        let Some((present, _)) = self.members.as_deref() else { return row };
        let id = |place: u32| present.key(place, self.actors as u32);
        Row { dyad: Dyad::new(id(row.dyad.sender), id(row.dyad.receiver)), ..row }
    }

    fn decoded(&self, position: u64) -> Row {
        let id = match (&self.listed, &self.kept) {
            (None, _) => position,
            (Some(ids), None) => ids[position as usize],
            (Some(ids), Some(kept)) => ids[kept.key(position as u32, ids.len() as u32) as usize],
        };
        let (block, pair) = ((id / self.pairs()) as u32, id % self.pairs());
        let (sender, receiver) = if let Some(senders) = self.first_mode {
            (pair / (self.actors - senders), senders + pair % (self.actors - senders))
        } else if self.directed {
            let (sender, rest) = (pair / (self.actors - 1), pair % (self.actors - 1));
            (sender, rest + u64::from(rest >= sender))
        } else {
            // Counted from the end, the senders have 1, 2, 3, ... pairs.
            let from_end = u128::from(self.pairs() - 1 - pair);
            let sender = self.actors - 2 - ((8 * from_end + 1).isqrt() as u64 - 1) / 2;
            (sender, sender + 1 + pair - self.pairs_before(sender))
        };
        Row { dyad: Dyad::new(sender as u32, receiver as u32), block }
    }

    /// All rows, in order.
    pub(crate) fn rows(&self) -> impl Iterator<Item = Row> + use<> {
        self.rows_in(0..self.size())
    }

    pub(crate) fn rows_in(
        &self,
        positions: std::ops::Range<u64>,
    ) -> impl Iterator<Item = Row> + use<> {
        let own = self.members.as_ref().map_or(self, |members| &members.1).clone();
        let (whole, end) = (self.clone(), own.actors as u32);
        let (mut sender, mut receiver, mut block) = (0, end, 0);
        positions.map(
            #[inline(always)]
            move |position| {
                // Stepping to the next receiver is much cheaper than decoding a position.
                receiver += 1 + u32::from(receiver + 1 == sender);
                if receiver >= end || !own.is_full() {
                    Row { dyad: Dyad { sender, receiver }, block } = own.decoded(position);
                }
                whole.named(Row { dyad: Dyad { sender, receiver }, block })
            },
        )
    }

    /// The positions of the rows of one type.
    pub(crate) fn block_positions(&self, block: usize) -> std::ops::Range<u64> {
        if let Some((_, own)) = self.members.as_deref() {
            return own.block_positions(block);
        }
        self.before(block as u64 * self.pairs())..self.before((block as u64 + 1) * self.pairs())
    }

    /// The positions of one sender's rows, in a directed risk set that is not extended by type.
    pub(crate) fn sender_positions(&self, sender: u32) -> std::ops::Range<u64> {
        if let Some((present, own)) = self.members.as_deref() {
            return present.place(sender).map_or(0..0, |at| own.sender_positions(at));
        }
        let first = |sender: u32| self.before(self.pairs_before(sender.into()));
        first(sender)..first(sender + 1)
    }

    /// How many rows have a smaller id.
    fn before(&self, id: u64) -> u64 {
        let all = self.listed.as_ref().map_or(id, |ids| ids.partition_point(|&it| it < id) as u64);
        self.kept.as_ref().map_or(all, |kept| kept.below(all as u32).into())
    }

    pub(crate) fn is_directed(&self) -> bool {
        self.directed
    }

    /// The full risk set that this one is part of.
    pub fn unrestricted(&self) -> Self {
        Self { listed: None, kept: None, ..self.clone() }
    }

    /// The actors who send in some row, in a directed risk set that is not extended by type.
    pub fn senders(&self) -> Vec<u32> {
        (0..self.actors as u32).filter(|&actor| !self.sender_positions(actor).is_empty()).collect()
    }

    /// The receivers of one of those senders.
    pub fn receivers(&self, sender: u32) -> Vec<u32> {
        let positions =
            if u64::from(sender) < self.actors { self.sender_positions(sender) } else { 0..0 };
        positions.map(|position| self.row(position).dyad.receiver).collect()
    }

    /// The dyads of one type, in order.
    pub(crate) fn block_dyads(&self, block: usize) -> Vec<Dyad> {
        self.block_positions(block).into_par_iter().map(|at| self.row(at).dyad).collect()
    }

    /// For each actor, whether it is in some row.
    pub(crate) fn actors_at_risk(&self) -> Vec<bool> {
        let mut at_risk = vec![self.is_full(); self.actors as usize];
        for Row { dyad, .. } in self.rows().take_while(|_| !self.is_full()) {
            at_risk[dyad.sender as usize] = true;
            at_risk[dyad.receiver as usize] = true;
        }
        at_risk
    }

    #[inline]
    fn pairs(&self) -> u64 {
        self.pairs_before(self.actors)
    }

    #[inline]
    fn pairs_before(&self, sender: u64) -> u64 {
        match self.first_mode {
            Some(senders) => sender.min(senders) * (self.actors - senders),
            None if self.directed => sender * self.actors.saturating_sub(1),
            None => sender * (2 * self.actors - sender).saturating_sub(1) / 2,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_ordered_by_type_sender_and_receiver() {
        for directed in [true, false] {
            let riskset = RiskSet::full(6, 2, directed);
            let expected: Vec<_> = itertools::iproduct!(0..2, 0..6, 0..6)
                .filter(|&(_, i, j)| if directed { i != j } else { i < j })
                .map(|(block, i, j)| Row { dyad: Dyad::new(i, j), block })
                .collect();
            assert_eq!(riskset.rows().collect::<Vec<_>>(), expected);
            for (position, row) in (0..).zip(expected) {
                assert_eq!((riskset.row(position), riskset.id(row)), (row, position));
            }
        }
    }

    #[test]
    fn numbering_is_exact_at_the_limit_of_actors() {
        let last = i32::MAX as u32 - 1;
        let riskset = RiskSet::full(last as usize + 1, 1, false);
        for dyad in [(0, last), (1, 2), (last / 2, last), (last - 1, last)] {
            let row = Row { dyad: Dyad::new(dyad.0, dyad.1), block: 0 };
            assert_eq!(riskset.row(riskset.id(row)), row);
        }
    }
}
