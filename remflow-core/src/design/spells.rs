//! The rows of a duration model: the dyads that can start, and then the events that can end.
//!
//! The start process has the first layers, and the end process those after them.

use itertools::Itertools;

use super::expr::{Expr, Node, Unary};
use super::frame::{Frame, RowList};
use super::track::{Dyads, Recorder};
use crate::control::Control;
use crate::error::Result;
use crate::history::{Dyad, History, Process, RiskSet, Row};
use crate::limits;

/// The log of the weight of a row that is not at risk. Unlike −∞, 0 times its square is 0.
pub(crate) const ABSENT: f64 = -1e100;

/// The active events are listed once in this many time points.
const STRIDE: usize = 32;

#[derive(Debug, PartialEq)]
pub(crate) struct Spells {
    history: History,
    /// The layers of each process; 0 if it is not modelled.
    layers: [usize; 2],
    checkpoints: Vec<Vec<u32>>,
    /// The rows of each process at each time point.
    counts: Vec<[u64; 2]>,
}

/// Sorted positions in the risk set of the starts.
struct Starts {
    observed: Vec<u64>,
    blocked: Vec<u64>,
}

impl Spells {
    pub fn new(history: &History, is_modelled: [bool; 2], control: &Control) -> Result<Self> {
        let layers = is_modelled.map(|is| usize::from(is) * history.riskset().layers());
        let (checkpoints, counts) = (vec![Vec::new()], Vec::new());
        let mut spells = Self { history: history.clone(), layers, checkpoints, counts };
        let (mut listed, mut checked) = (0, 0);
        for point in 0..history.time_points() {
            if point > 0 && point % STRIDE == 0 {
                let active = spells.active_since(point / STRIDE - 1, point).collect_vec();
                listed += active.len();
                if listed > checked + checked / 8 {
                    limits::check_memory("following the active events", 4.0 * listed as f64)?;
                    checked = listed;
                }
                spells.checkpoints.push(active);
                control.check()?;
            }
            let starts = history.riskset().size() - spells.starts(point).blocked.len() as u64;
            let ends = spells.ends(point).iter().map(Vec::len).sum::<usize>() as u64;
            spells.counts.push([if is_modelled[0] { starts } else { 0 }, ends]);
        }
        Ok(spells)
    }

    pub fn layers(&self) -> usize {
        self.layers[0] + self.layers[1]
    }

    /// The process of a layer, and its type there.
    pub fn process(&self, layer: usize) -> (Process, usize) {
        layer
            .checked_sub(self.layers[0])
            .map_or((Process::Start, layer), |kind| (Process::End, kind))
    }

    pub fn row_counts(&self, point: usize) -> [u64; 2] {
        self.counts[point]
    }

    fn riskset(&self) -> &RiskSet {
        self.history.riskset()
    }

    /// The events with start < `point` ≤ end.
    fn active(&self, point: usize) -> impl Iterator<Item = u32> {
        self.active_since(point / STRIDE, point)
    }

    fn active_since(&self, checkpoint: usize, point: usize) -> impl Iterator<Item = u32> {
        let [from, to] =
            [checkpoint * STRIDE, point].map(|at| self.history.event_range(at).start as u32);
        let ends = &self.history.ending().points;
        let candidates = self.checkpoints[checkpoint].iter().copied().chain(from..to);
        candidates.filter(move |&event| ends[event as usize].is_none_or(|end| end >= point))
    }

    fn starts(&self, point: usize) -> Starts {
        let (history, riskset) = (&self.history, self.riskset());
        if self.layers[0] == 0 {
            return Starts { observed: Vec::new(), blocked: Vec::new() };
        }
        let rows = history.events_at(point).iter().map(|event| history.row_of(event));
        let observed =
            rows.filter_map(|row| riskset.position(row)).sorted_unstable().dedup().collect_vec();
        let blocked_by = |event: u32| {
            let Row { dyad, layer } = history.row_of(&history.events()[event as usize]);
            let layers = if history.ending().type_exclusive {
                0..self.layers[0] as u32
            } else {
                layer..layer + 1
            };
            layers.filter_map(move |layer| riskset.position(Row { dyad, layer }))
        };
        let blocked = self.active(point).flat_map(blocked_by);
        let blocked = blocked.filter(|position| observed.binary_search(position).is_err());
        Starts { blocked: blocked.sorted_unstable().dedup().collect(), observed }
    }

    /// The sorted rows of the events that end at `point`, and of those that go on.
    fn ends(&self, point: usize) -> [Vec<Row>; 2] {
        let mut rows = [Vec::new(), Vec::new()];
        for event in self.active(point).take_while(|_| self.layers[1] > 0) {
            let goes_on = self.history.ending().points[event as usize] != Some(point);
            rows[usize::from(goes_on)].push(self.end_row(event as usize));
        }
        for rows in &mut rows {
            rows.sort_unstable_by_key(|row| (row.layer, row.dyad));
            rows.dedup();
        }
        rows
    }

    fn end_row(&self, event: usize) -> Row {
        let row = self.history.row_of(&self.history.ending().events[event]);
        Row { layer: row.layer + self.layers[0] as u32, ..row }
    }

    /// The sorted dyads that are ever at risk in a layer of the end process.
    pub fn end_dyads(&self, layer: usize) -> Vec<Dyad> {
        let rows = (0..self.history.events().len()).map(|event| self.end_row(event));
        rows.filter(|row| row.layer as usize == layer)
            .map(|row| row.dyad)
            .sorted_unstable()
            .dedup()
            .collect()
    }

    pub fn rows(&self, point: usize, only: Option<usize>) -> RowList<'_> {
        let positions = match only {
            None if self.layers[0] > 0 => 0..self.riskset().size(),
            Some(layer) if layer < self.layers[0] => self.riskset().layer_positions(layer),
            _ => 0..0,
        };
        let blocked = if positions.is_empty() { Vec::new() } else { self.starts(point).blocked };
        let starts = self.riskset().rows_in(positions.clone()).zip(positions);
        let starts = starts.filter(move |(_, position)| blocked.binary_search(position).is_err());
        let ends = self.ends(point).into_iter().flatten();
        let ends = ends.filter(move |row| only.is_none_or(|layer| row.layer as usize == layer));
        Box::new(starts.map(|(row, _)| row).chain(ends))
    }

    pub fn observed(&self, point: usize) -> RowList<'_> {
        let (starts, [ends, _]) = (self.starts(point).observed.into_iter(), self.ends(point));
        Box::new(starts.map(|position| self.riskset().row(position)).chain(ends))
    }

    /// A dyad that both ends and goes on has its first position.
    pub fn position(&self, point: usize, row: Row) -> Option<u64> {
        if (row.layer as usize) < self.layers[0] {
            let position = self.riskset().position(row)?;
            return Some(
                position - self.starts(point).blocked.partition_point(|&at| at < position) as u64,
            );
        }
        let among_ends = self.ends(point).into_iter().flatten().position(|other| other == row)?;
        Some(self.counts[point][0] + among_ends as u64)
    }

    pub fn id(&self, row: Row) -> u64 {
        match self.process(row.layer as usize) {
            (Process::Start, _) => self.riskset().position(row).expect("the row is at risk"),
            (Process::End, kind) => {
                let row = Row { layer: kind as u32, ..row };
                self.riskset().size() + self.history.ending().riskset.id(row)
            }
        }
    }

    /// For each layer, the log of how many times a dyad is a row: 0 or [`ABSENT`], and for an end
    /// also ln 2. Evaluators add it to the predictor, as one more feature.
    pub fn log_counts(&self, frame: &Frame, control: &Control) -> Result<Vec<Expr>> {
        let mut recorders: Vec<_> =
            (0..self.layers()).map(|_| Recorder::with(Dyads::open(&self.history))).collect();
        let mut previous: Vec<(u32, Dyad)> = Vec::new();
        for point in frame.points.clone() {
            control.check()?;
            let blocked = self.starts(point).blocked.into_iter().map(|at| self.riskset().row(at));
            let mirrors = |row: Row| {
                let mirror = Row { dyad: row.dyad.reversed(), ..row };
                [row].into_iter().chain((!self.riskset().is_directed()).then_some(mirror))
            };
            let marked = blocked.flat_map(mirrors).chain(self.ends(point).into_iter().flatten());
            let marked = marked.map(|row| (row.layer, row.dyad)).sorted_unstable().collect_vec();
            for (layer, dyad) in
                previous.into_iter().filter(|row| marked.binary_search(row).is_err())
            {
                recorders[layer as usize].set(dyad, 0.0);
            }
            for (count, &(layer, dyad)) in marked.iter().dedup_with_count() {
                recorders[layer as usize].set(dyad, count as f64);
            }
            recorders.iter_mut().for_each(|recorder| recorder.end_time_point(1));
            previous = marked;
        }
        let log_count = |(layer, recorder): (usize, Recorder<Dyads>)| {
            let count = Expr::new(Node::Cell(recorder.finish().into()));
            let (any, absent) = (count.clone().map(Unary::Positive), Expr::constant(ABSENT));
            match self.process(layer).0 {
                Process::Start => count * absent,
                Process::End => {
                    (count - any.clone()).map(Unary::Log1p) + (Expr::constant(1.0) - any) * absent
                }
            }
        };
        Ok(recorders.into_iter().enumerate().map(log_count).collect())
    }
}
