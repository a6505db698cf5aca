//! The log of how many times a dyad is a row. Evaluators add it to the predictor, so that an
//! absent actor or a blocked dyad has weight 0 without their knowing why.

use itertools::Itertools;

use super::expr::{Expr, PerActor, Unary};
use super::rows::{Part, RiskSets};
use super::track::{ActorKeys, DyadKeys, Keys, Recorder};
use crate::data::{Process, Side};
use crate::support::{Control, Interval, Result};

/// The log of the weight of a row that is not at risk. Unlike −∞, 0 times its square is 0.
pub(crate) const ABSENT: f64 = -1e100;

/// A predictor at or below this belongs to no row at risk.
pub(crate) const NOT_AT_RISK: f64 = ABSENT / 2.0;

/// The sender, receiver and cell parts of the log of how many times a dyad is a row.
pub(crate) type LogCount = [Expr; 3];

impl RiskSets {
    /// The mask of a block, for a fit and for a forecast alike. `absent` is 1 for an actor who cannot
    /// be on a side, `active` counts the active events that bear on a dyad, and `closed` is 1 for a
    /// closed row.
    pub fn log_count(
        &self,
        block: usize,
        absent: &[Expr; 2],
        active: Option<Expr>,
        closed: Option<Expr>,
    ) -> LogCount {
        let (zero, out) = (Expr::constant(0.0), Expr::constant(ABSENT));
        let [sender, receiver] =
            Side::BOTH.map(|side| match self.kind.sides(block).contains(&side) {
                true => absent[side as usize].clone() * out.clone(),
                false => zero.clone(),
            });
        let closed = closed
            .filter(|_| self.kind.leaves_out_closed(block))
            .map_or(zero.clone(), |it| it * out.clone());
        let cell = active.map_or(zero, |count| match self.kind.process(block).0 {
            Process::Start => count * out,
            Process::End => {
                let any = count.clone().map(Unary::Positive);
                (count - any.clone()).map(Unary::Log1p) + (Expr::constant(1.0) - any) * out
            }
        });
        match self.kind.part() {
            Part::Sender => [sender + closed, receiver, cell],
            _ => [sender, receiver, cell + closed],
        }
    }

    /// Whether some actor cannot be on some side at some time.
    pub fn has_absences(&self) -> bool {
        self.history.presence().is_some() || self.history.riskset().is_two_mode()
    }

    /// The mask of each block. It is empty if every dyad that evaluators visit is a row once.
    pub fn log_counts(&self, control: &Control) -> Result<Vec<LogCount>> {
        let active = self.kind.active_counts(self, control)?;
        let absent = Side::BOTH
            .map(|side| if self.has_absences() { self.absence(side) } else { Expr::constant(0.0) });
        let blocks = if self.has_absences() || self.history.closures().is_some() {
            self.blocks()
        } else {
            active.len()
        };
        let of_block = |block| {
            self.log_count(block, &absent, active.get(block).cloned(), self.closed_rows(block))
        };
        Ok((0..blocks).map(of_block).collect())
    }

    /// 1 for the closed rows of a block; in a model of senders, for those who have no other.
    fn closed_rows(&self, block: usize) -> Option<Expr> {
        let (closures, full) = (self.history.closures()?, self.history.riskset().unrestricted());
        if self.kind.part() == Part::Sender {
            let senders = closures.idle_senders.all.iter().copied();
            return Some(self.during_eras(Recorder::with(ActorKeys), senders));
        }
        let rows = closures.rows.all.iter().filter(|it| full.row(it.key).block as usize == block);
        let dyads = rows.flat_map(|&Interval { key, from, to }| {
            full.row(key).dyad.orders(!full.is_directed()).map(move |key| Interval {
                key,
                from,
                to,
            })
        });
        Some(self.during_eras(Recorder::with(DyadKeys::open(&self.history)), dyads))
    }

    /// 1 for each key during its eras of the closures.
    fn during_eras<K: Keys>(
        &self,
        mut recorder: Recorder<K>,
        intervals: impl Iterator<Item = Interval<K::Key>>,
    ) -> Expr {
        let changes = intervals.flat_map(|it| [(it.from, it.key, 1.0), (it.to, it.key, 0.0)]);
        let mut changes = changes.sorted_by_key(|change| change.0).peekable();
        for piece in self.pieces() {
            let era = self.history.closures().map_or(0, |it| it.era(piece.when.state.date));
            while let Some((_, key, value)) = changes.next_if(|change| change.0 as usize <= era) {
                recorder.set(key, value);
            }
            recorder.end_time_point(piece.steps.len());
        }
        recorder.into_leaf().on(Side::Sender)
    }

    fn absence(&self, side: Side) -> Expr {
        let (history, mut recorder) = (&self.history, Recorder::with(ActorKeys));
        let (mode, presence) = (history.riskset().mode(side), history.presence());
        for actor in 0..history.actors().len() as u32 {
            recorder.set(actor, f64::from(presence.is_some() || !mode.contains(&actor)));
        }
        let stays = presence
            .iter()
            .flat_map(|it| &it.actors.intervals.all)
            .filter(|it| mode.contains(&it.key));
        let changes = stays.flat_map(|it| [(it.from, it.key, 0.0), (it.to, it.key, 1.0)]);
        let mut changes = changes.sorted_unstable_by_key(|change| (change.0, change.1)).peekable();
        for piece in self.pieces() {
            let era = presence.map_or(0, |it| it.era(piece.when.state.date));
            while let Some((_, actor, value)) = changes.next_if(|change| change.0 as usize <= era) {
                recorder.set(actor, value);
            }
            recorder.end_time_point(piece.steps.len());
        }
        PerActor::new(recorder.finish()).on(side)
    }
}
