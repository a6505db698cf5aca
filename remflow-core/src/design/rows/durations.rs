//! The rows of a duration model: the dyads that can start, and then the events that can end.
//!
//! The start process has the first blocks, and the end process those after them.

use std::iter::empty;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{RiskSets, RowList};
use crate::data::history::{Dyad, History, Process, RiskSet, Row};
use crate::design::expr::{Expr, Node, Unary};
use crate::design::mask::ABSENT;
use crate::design::track::{DyadKeys, Recorder};
use crate::support::control::Control;
use crate::support::error::Result;
use crate::support::intervals::{Interval, Intervals};
use crate::support::limits;

/// A block, a dyad and an event, which order as the rows of ends do. Under remverse's convention
/// the event is 0, so that those of one dyad share a row.
type End = (u32, Dyad, u32);

/// What the rows of a step depend on: its wait, and the era of who is present.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stage {
    pub point: usize,
    pub era: usize,
}

#[derive(Debug, PartialEq)]
pub(crate) struct DurationRows {
    history: History,
    /// The blocks of each process; 0 if it is not modelled.
    blocks: [usize; 2],
    /// Positions in the risk set: those that start, each with its event as in an [`End`], and
    /// those that an active event keeps from it.
    starting: Intervals<(u64, u32)>,
    blocked: Intervals<u64>,
    /// The rows of the active events that end, and of those that go on.
    ending: Intervals<End>,
    going_on: Intervals<End>,
}

fn row_of((block, dyad, _): End) -> Row {
    Row { dyad, block }
}

impl DurationRows {
    pub fn new(history: &History, is_modelled: [bool; 2]) -> Result<Self> {
        // The wait after the last time point has rows too.
        let (riskset, about, points) =
            (history.riskset(), history.ending(), history.time_points() + 1);
        let own_key = |event: usize| if history.is_continuous() { event as u32 } else { 0 };
        let blocks = is_modelled.map(|is| usize::from(is) * riskset.blocks());
        let (events, exclusive) =
            (history.events().len(), if about.type_exclusive { blocks[0] } else { 1 });
        limits::check_memory(
            "following the active events",
            300.0 * events as f64 * (3 + exclusive) as f64,
        )?;
        // An event is active from after its start to its end. A censored one ends after all.
        let spans = |process: Process| {
            let span = |event| {
                (event, history.point_of_event(event), about.points[event].unwrap_or(points))
            };
            (0..events).filter(move |_| is_modelled[process as usize]).map(span)
        };
        let start_row = |event: usize| history.row_of(&history.events()[event]);
        let starts = || {
            let own = move |(event, start, _)| {
                Some(((riskset.position(start_row(event))?, own_key(event)), start..start + 1))
            };
            let is_scored =
                |&(event, start, _): &_| history.is_at_risk(&history.events()[event], start);
            spans(Process::Start).filter(is_scored).filter_map(own)
        };
        let blocked =
            spans(Process::Start).filter(|_| !about.overlap).flat_map(|(event, start, end)| {
                let Row { dyad, block } = start_row(event);
                let blocks =
                    if about.type_exclusive { 0..blocks[0] as u32 } else { block..block + 1 };
                let positions =
                    blocks.filter_map(move |block| riskset.position(Row { dyad, block }));
                positions.map(move |position| (position, start + 1..points.min(end + 1)))
            });
        let ends = || {
            spans(Process::End).map(|(event, start, end)| {
                let Row { dyad, block } = history.row_of(&about.events[event]);
                ((block + blocks[0] as u32, dyad, own_key(event)), start + 1, end)
            })
        };
        let ending = ends().map(|(key, from, end)| (key, from.max(end)..points.min(end + 1)));
        Ok(Self {
            history: history.clone(),
            blocks,
            starting: Intervals::new(points, starts(), empty()),
            blocked: Intervals::new(points, blocked, starts().map(|(key, during)| (key.0, during))),
            ending: Intervals::new(points, ending, empty()),
            going_on: Intervals::new(
                points,
                ends().map(|(key, from, end)| (key, from..end)),
                empty(),
            ),
        })
    }

    pub fn blocks(&self) -> usize {
        self.blocks[0] + self.blocks[1]
    }

    pub fn has_ends(&self) -> bool {
        self.blocks[1] > 0
    }

    pub fn is_end(&self, row: Row) -> bool {
        row.block as usize >= self.blocks[0]
    }

    /// The process of a block, and its type there.
    pub fn process(&self, block: usize) -> (Process, usize) {
        block
            .checked_sub(self.blocks[0])
            .map_or((Process::Start, block), |kind| (Process::End, kind))
    }

    /// The rows of each process.
    pub fn row_counts(&self, stage @ Stage { point, era }: Stage) -> [u64; 2] {
        let starts = match self.history.presence() {
            None => self.riskset().size() - u64::from(self.blocked.counts[point]),
            Some(_) => self.history.riskset_in(era).size() - self.blocked_at(stage).count() as u64,
        };
        let ends = self.ending.counts[point] + self.going_on.counts[point];
        [if self.blocks[0] > 0 { starts } else { 0 }, ends.into()]
    }

    fn riskset(&self) -> &RiskSet {
        self.history.riskset()
    }

    /// The positions of the blocked rows among those whose actors are present.
    fn blocked_at(&self, Stage { point, era }: Stage) -> impl Iterator<Item = u64> {
        let present = self.history.presence().map(|_| self.history.riskset_in(era));
        let among =
            move |at| present.as_ref().map_or(Some(at), |it| it.position(self.riskset().row(at)));
        self.blocked.at(point).filter_map(among)
    }

    fn ends(&self, point: usize) -> impl Iterator<Item = Row> {
        self.ending.at(point).chain(self.going_on.at(point)).map(row_of)
    }

    fn end_intervals(&self) -> impl Iterator<Item = &Interval<End>> {
        self.ending.all.iter().chain(&self.going_on.all)
    }

    /// The sorted dyads of the events in a block of the end process.
    pub fn end_dyads(&self, block: usize) -> Vec<Dyad> {
        let rows = self.history.ending().events.iter().map(|event| self.history.row_of(event));
        rows.filter(|row| row.block as usize + self.blocks[0] == block)
            .map(|row| row.dyad)
            .sorted_unstable()
            .dedup()
            .collect()
    }

    /// How many rows that block has at the average time point.
    pub fn mean_ends(&self, block: usize) -> f64 {
        let own = self.end_intervals().filter(|it| it.key.0 as usize == block);
        own.map(|it| f64::from(it.to - it.from)).sum::<f64>() / self.history.time_points() as f64
    }

    pub fn rows(&self, stage: Stage, only: Option<usize>) -> RowList<'_> {
        let riskset = self.history.riskset_in(stage.era);
        let positions = match only {
            None if self.blocks[0] > 0 => 0..riskset.size(),
            Some(block) if block < self.blocks[0] => riskset.block_positions(block),
            _ => 0..0,
        };
        let first = positions.start;
        let mut blocked = self.blocked_at(stage).skip_while(move |&at| at < first).peekable();
        let starts = riskset.rows_in(positions.clone()).zip(positions);
        let starts = starts.filter(move |(_, position)| blocked.next_if_eq(position).is_none());
        let ends = self
            .ends(stage.point)
            .filter(move |row| only.is_none_or(|block| row.block as usize == block));
        Box::new(starts.map(|(row, _)| row).chain(ends))
    }

    pub fn observed(&self, point: usize) -> RowList<'_> {
        let starts = self.starting.at(point).map(|(position, _)| self.riskset().row(position));
        Box::new(starts.chain(self.ending.at(point).map(row_of)))
    }

    /// A dyad with several active events has its first position.
    pub fn position(&self, stage: Stage, row: Row) -> Option<u64> {
        if !self.is_end(row) {
            let position = self.history.riskset_in(stage.era).position(row)?;
            return Some(
                position - self.blocked_at(stage).take_while(|&at| at < position).count() as u64,
            );
        }
        Some(
            self.row_counts(stage)[0]
                + self.ends(stage.point).position(|other| other == row)? as u64,
        )
    }

    pub fn id(&self, row: Row) -> u64 {
        match self.process(row.block as usize) {
            (Process::Start, _) => self.riskset().position(row).expect("the row is at risk"),
            (Process::End, kind) => {
                let row = Row { block: kind as u32, ..row };
                self.riskset().size() + self.history.ending().riskset.id(row)
            }
        }
    }

    /// For each block, the log of how many times a dyad is a row: 0 or [`ABSENT`], and for an end
    /// also more.
    pub(crate) fn log_counts(&self, risk_sets: &RiskSets, control: &Control) -> Result<Vec<Expr>> {
        let mut recorders: Vec<_> =
            (0..self.blocks()).map(|_| Recorder::with(DyadKeys::open(&self.history))).collect();
        let blocked = self.blocked.all.iter().flat_map(|it| {
            let Row { dyad, block } = self.riskset().row(it.key);
            let mirror = (!self.riskset().is_directed()).then(|| dyad.reversed());
            [dyad].into_iter().chain(mirror).map(move |dyad| ((block, dyad), it.from, it.to))
        });
        let ends = self.end_intervals().map(|it| ((it.key.0, it.key.1), it.from, it.to));
        let marked = blocked.chain(ends);
        let scored = |point: u32| risk_sets.points.start.max(point as usize);
        let changes =
            marked.flat_map(|(key, from, to)| [(scored(from), key, 1.0), (scored(to), key, -1.0)]);
        let mut changes =
            changes.sorted_unstable_by_key(|&(point, key, _)| (point, key)).peekable();
        let mut counts = FxHashMap::<(u32, Dyad), f64>::default();
        for point in risk_sets.waits() {
            control.check()?;
            while let Some((_, key, change)) = changes.next_if(|change| change.0 == point) {
                let count = counts.entry(key).or_default();
                *count += change;
                if changes.peek().is_none_or(|next| (next.0, next.1) != (point, key)) {
                    recorders[key.0 as usize].set(key.1, *count);
                }
            }
            recorders
                .iter_mut()
                .for_each(|recorder| recorder.end_time_point(risk_sets.steps_at(point)));
        }
        let log_count = |(block, recorder): (usize, Recorder<DyadKeys>)| {
            let count = Expr::new(Node::Cell(recorder.finish().into()));
            let (any, absent) = (count.clone().map(Unary::Positive), Expr::constant(ABSENT));
            match self.process(block).0 {
                Process::Start => count * absent,
                Process::End => {
                    (count - any.clone()).map(Unary::Log1p) + (Expr::constant(1.0) - any) * absent
                }
            }
        };
        Ok(recorders.into_iter().enumerate().map(log_count).collect())
    }
}
