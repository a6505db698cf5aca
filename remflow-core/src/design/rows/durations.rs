//! The rows of a duration model: the dyads that can start, and then the events that can end.
//!
//! The start process has the first blocks, and the end process those after them.

use super::candidates::Candidates;
use std::iter::empty;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::RiskSets;
use super::kind::{DyadRows, Part, RowKind, RowList, Scope};
use crate::data::{Dyad, History, Process, Row, Side};
use crate::design::expr::{Expr, Node};
use crate::design::track::{DyadKeys, Recorder};
use crate::support::{Control, Interval, Intervals, Result, limits};

/// A block, a dyad and an event, which order as the rows of ends do. Under remverse's convention
/// the event is 0, so that those of one dyad share a row.
type End = (u32, Dyad, u32);

#[derive(Debug)]
pub(crate) struct DurationRows {
    history: History,
    /// The blocks of each process; 0 if it is not modelled.
    blocks: [usize; 2],
    /// The rows of the starts and then the ends of one time point after another, and where those of
    /// each begin.
    observed: Vec<Row>,
    firsts: Vec<usize>,
    /// The positions in the risk set that an active event keeps from starting.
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
                |&(event, start, _): &_| history.are_present(history.log().actors(event), start);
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
        let ending = Intervals::new(points, ending, empty());
        let starting = starts().map(|(key, during)| (during.start, key)).sorted_unstable().dedup();
        let starting = starting.map(|(point, key)| (point, riskset.row(key.0)));
        let ended =
            ending.all.iter().flat_map(|it| (it.from..it.to).map(|at| (at as usize, it.key)));
        let ended = ended.sorted_unstable().map(|(point, key)| (point, row_of(key)));
        let (points_of_rows, observed): (Vec<_>, _) =
            starting.merge_by(ended, |a, b| a.0 <= b.0).unzip();
        let mut firsts = vec![0; points + 1];
        points_of_rows.into_iter().for_each(|point| firsts[point + 1] += 1);
        (0..points).for_each(|point| firsts[point + 1] += firsts[point]);
        Ok(Self {
            history: history.clone(),
            blocks,
            observed,
            firsts,
            blocked: Intervals::new(points, blocked, starts().map(|(key, during)| (key.0, during))),
            ending,
            going_on: Intervals::new(
                points,
                ends().map(|(key, from, end)| (key, from..end)),
                empty(),
            ),
        })
    }

    /// The positions of the blocked and the closed rows among those whose actors are present at a step.
    fn blocked_at<'a>(&'a self, sets: &'a RiskSets, step: usize) -> impl Iterator<Item = u64> + 'a {
        let (all, present) =
            (self.history.riskset(), self.history.presence().map(|_| sets.riskset_at(step)));
        let among = move |at| present.as_ref().map_or(Some(at), |it| it.position(all.row(at)));
        let closed = sets
            .closed(step)
            .into_iter()
            .flat_map(|it| it.rows())
            .filter_map(|row| all.position(row));
        self.blocked.at(sets.point(step)).merge(closed).dedup().filter_map(among)
    }

    fn ends_at(&self, point: usize) -> impl Iterator<Item = Row> {
        self.ending.at(point).chain(self.going_on.at(point)).map(row_of)
    }

    fn end_intervals(&self) -> impl Iterator<Item = &Interval<End>> {
        self.ending.all.iter().chain(&self.going_on.all)
    }
}

impl RowKind for DurationRows {
    fn part(&self) -> Part {
        Part::Duration
    }

    fn count(&self, sets: &RiskSets, step: usize) -> u64 {
        let ends = [&self.ending, &self.going_on].map(|it| it.counts[sets.point(step)]);
        self.rows_before_ends(sets, step) + u64::from(ends[0] + ends[1])
    }

    fn rows_before_ends(&self, sets: &RiskSets, step: usize) -> u64 {
        match self.history.presence() {
            _ if self.blocks[0] == 0 => 0,
            None if self.history.closures().is_none() => {
                self.history.riskset().size() - u64::from(self.blocked.counts[sets.point(step)])
            }
            _ => sets.riskset_at(step).size() - self.blocked_at(sets, step).count() as u64,
        }
    }

    fn rows<'a>(&'a self, sets: &'a RiskSets, step: usize, only: Option<usize>) -> RowList<'a> {
        let riskset = sets.riskset_at(step);
        let positions = match only {
            None if self.blocks[0] > 0 => 0..riskset.size(),
            Some(block) if block < self.blocks[0] => riskset.block_positions(block),
            _ => 0..0,
        };
        let first = positions.start;
        let mut blocked = self.blocked_at(sets, step).skip_while(move |&at| at < first).peekable();
        let starts = riskset.rows_in(positions.clone()).zip(positions);
        let starts = starts.filter(move |(_, position)| blocked.next_if_eq(position).is_none());
        let is_wanted = move |row: &Row| only.is_none_or(|block| row.block as usize == block);
        Box::new(starts.map(|(row, _)| row).chain(self.ends_at(sets.point(step)).filter(is_wanted)))
    }

    /// A dyad with several active events has its first position.
    fn position(&self, sets: &RiskSets, step: usize, row: Row) -> Option<u64> {
        if row.block as usize >= self.blocks[0] {
            let among_ends = self.ends_at(sets.point(step)).position(|other| other == row)?;
            return Some(self.rows_before_ends(sets, step) + among_ends as u64);
        }
        let position = sets.riskset_at(step).position(row)?;
        Some(position - self.blocked_at(sets, step).take_while(|&at| at < position).count() as u64)
    }

    fn observed<'a>(&'a self, sets: &'a RiskSets, step: usize) -> RowList<'a> {
        let point = sets.point(step);
        Box::new(self.observed[self.firsts[point]..self.firsts[point + 1]].iter().copied())
    }

    fn id(&self, history: &History, row: Row) -> u64 {
        match self.process(row.block as usize) {
            (Process::Start, _) => DyadRows.id(history, row),
            (Process::End, kind) => {
                history.riskset().size()
                    + history.ending().riskset.id(Row { block: kind as u32, ..row })
            }
        }
    }

    fn all_ids(&self, history: &History) -> (u64, Vec<u64>) {
        let ends = (self.blocks[0]..self.blocks(history)).flat_map(|block| {
            let dyads = self.listed_dyads(block).into_iter().flatten();
            dyads.map(move |dyad| self.id(history, Row { dyad, block: block as u32 }))
        });
        (if self.blocks[0] > 0 { history.riskset().size() } else { 0 }, ends.collect())
    }

    fn candidates<'a>(&'a self, sets: &'a RiskSets, step: usize) -> Candidates<'a> {
        let (riskset, blocked) = (sets.riskset_at(step), self.blocked_at(sets, step).collect());
        Candidates::Dyads { positions: 0..riskset.size(), riskset, blocked, closed: None }
    }

    fn ends(&self, sets: &RiskSets, step: usize) -> RowList<'_> {
        Box::new(self.ends_at(sets.point(step)))
    }

    fn blocks(&self, _: &History) -> usize {
        self.blocks[0] + self.blocks[1]
    }

    fn process(&self, block: usize) -> (Process, usize) {
        let of_ends = block.checked_sub(self.blocks[0]);
        of_ends.map_or((Process::Start, block), |kind| (Process::End, kind))
    }

    fn scope(&self, _: &RiskSets, block: usize) -> Scope {
        let own = self.end_intervals().filter(|it| it.key.0 as usize == block);
        let total: u64 = own.map(|it| u64::from(it.to - it.from)).sum();
        let mean = total.div_ceil(self.history.time_points() as u64);
        if block < self.blocks[0] { Scope::All } else { Scope::Ends(mean) }
    }

    fn listed_dyads(&self, block: usize) -> Option<Vec<Dyad>> {
        let kind = block.checked_sub(self.blocks[0])?;
        let rows = self.history.ending().events.iter().map(|event| self.history.row_of(event));
        let dyads = rows.filter(|row| row.block as usize == kind).map(|row| row.dyad);
        Some(dyads.sorted_unstable().dedup().collect())
    }

    /// An active event can end whoever has left.
    fn sides(&self, block: usize) -> &'static [Side] {
        if block < self.blocks[0] { &Side::BOTH } else { &[] }
    }

    fn active_counts(&self, risk_sets: &RiskSets, control: &Control) -> Result<Vec<Expr>> {
        let mut recorders: Vec<_> = (0..risk_sets.blocks())
            .map(|_| Recorder::with(DyadKeys::open(&self.history)))
            .collect();
        let blocked = self.blocked.all.iter().flat_map(|it| {
            let Row { dyad, block } = self.history.riskset().row(it.key);
            let mirror = (!self.history.riskset().is_directed()).then(|| dyad.reversed());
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
        Ok(recorders.into_iter().map(|it| Expr::new(Node::Cell(it.finish().into()))).collect())
    }
}
