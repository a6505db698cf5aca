//! The log of how many times a dyad is a row. Evaluators add it to the predictor, so that an
//! absent actor or a blocked dyad has weight 0 without their knowing why.

use itertools::Itertools;

use super::expr::{Expr, PerActor};
use super::rows::{RiskSets, RowKind};
use super::track::{ActorKeys, Recorder};
use crate::data::history::{Process, Side};
use crate::support::control::Control;
use crate::support::error::Result;

/// The log of the weight of a row that is not at risk. Unlike −∞, 0 times its square is 0.
pub(crate) const ABSENT: f64 = -1e100;

/// Its sender, receiver and cell parts.
pub(crate) type LogCount = [Expr; 3];

impl RiskSets {
    /// For each block, unless every dyad that evaluators visit is a row once.
    pub fn log_counts(&self, control: &Control) -> Result<Vec<LogCount>> {
        let (zero, history) = (Expr::constant(0.0), &self.history);
        let is_masked = history.presence().is_some() || history.riskset().is_two_mode();
        let [sender, receiver] = match &self.row_kind {
            _ if !is_masked => [zero.clone(), zero.clone()],
            RowKind::Senders(_) => [self.absence(Side::Sender), zero.clone()],
            _ => Side::BOTH.map(|side| self.absence(side)),
        };
        let RowKind::Durations(durations) = &self.row_kind else {
            return Ok(vec![[sender, receiver, zero]; if is_masked { self.blocks() } else { 0 }]);
        };
        let of_block = |(block, cell): (usize, Expr)| match durations.process(block).0 {
            Process::Start => [sender.clone(), receiver.clone(), cell],
            Process::End => [zero.clone(), zero.clone(), cell],
        };
        Ok(durations.log_counts(self, control)?.into_iter().enumerate().map(of_block).collect())
    }

    fn absence(&self, side: Side) -> Expr {
        let (history, mut recorder) = (&self.history, Recorder::with(ActorKeys));
        let (mode, presence) = (history.riskset().mode(side), history.presence());
        for actor in 0..history.actors().len() as u32 {
            recorder.set(actor, f64::from(presence.is_some() || !mode.contains(&actor)));
        }
        let stays =
            presence.iter().flat_map(|it| &it.intervals.all).filter(|it| mode.contains(&it.key));
        let changes = stays.flat_map(|it| [(it.from, it.key, 0.0), (it.to, it.key, 1.0)]);
        let mut changes = changes.sorted_unstable_by_key(|change| (change.0, change.1)).peekable();
        for piece in self.pieces() {
            let era = presence.map_or(0, |it| it.era(piece.when.state.date));
            while let Some((_, actor, value)) = changes.next_if(|change| change.0 as usize <= era) {
                recorder.set(actor, value);
            }
            recorder.end_time_point(piece.steps.len());
        }
        PerActor::new(recorder.finish()).on(side) * Expr::constant(ABSENT)
    }
}
