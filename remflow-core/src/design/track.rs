//! The changes of one value per actor or per dyad, in time order.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::expr::{Expr, Node, PerActor};
use super::lookup::LookupSource;
use crate::data::{Dyad, History, Side};
use crate::math::prefetch;

/// Every value starts at 0. Step 0 holds all that happened before the first selected time point.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Track {
    /// The steps that have changes, and where those end. Most nodes of a wait have none.
    steps: Vec<u32>,
    ends: Vec<usize>,
    keys: Vec<u32>,
    values: Vec<f64>,
}

impl Track {
    /// Each step that has changes, with their number.
    pub fn counts(&self) -> impl Iterator<Item = (usize, usize)> {
        let counts = self.ends.iter().zip([&0].into_iter().chain(&self.ends)).map(|it| it.0 - it.1);
        self.steps.iter().map(|&step| step as usize).zip(counts)
    }

    /// For each step from the `first` on, and without end, the keys that change with their new values.
    pub fn by_step(&self, first: usize) -> impl Iterator<Item = impl Iterator<Item = (u32, f64)>> {
        let mut next = self.steps.partition_point(|&step| (step as usize) < first);
        let mut end = self.ends[..next].last().map_or(0, |&it| it);
        (first as u32..).map(move |step| {
            let start = end;
            if self.steps.get(next) == Some(&step) {
                (next, end) = (next + 1, self.ends[next]);
            }
            self.keys[start..end].iter().copied().zip(self.values[start..end].iter().copied())
        })
    }

    /// Those of the first step.
    pub fn first_changes(&self) -> impl Iterator<Item = (u32, f64)> {
        self.by_step(0).take(1).flatten()
    }

    /// The track whose steps have the values of these steps of its own, which never fall.
    pub fn at_steps(&self, sources: &[usize]) -> Self {
        let mut target = 0;
        let first_to_see = |&step: &u32| {
            target += sources[target..].iter().take_while(|&&it| it < step as usize).count();
            target
        };
        let targets = Vec::from_iter(
            self.steps.iter().map(first_to_see).take_while(|&it| it < sources.len()),
        );
        let (mut recorder, mut start) = (Recorder::with(ActorKeys), 0);
        if targets.len() == self.steps.len() && targets.is_sorted_by(|a, b| a < b) {
            return Self { steps: targets.iter().map(|&it| it as u32).collect(), ..self.clone() };
        }
        for (&target, &end) in targets.iter().zip(&self.ends) {
            recorder.end_time_point(target - recorder.steps as usize);
            (start..end).for_each(|at| recorder.set_index(self.keys[at], self.values[at]));
            start = end;
        }
        recorder.end_time_point(1);
        recorder.track.finished()
    }

    /// Gives back the room for more changes, which can be as large as the track.
    fn finished(mut self) -> Self {
        self.steps.shrink_to_fit();
        self.ends.shrink_to_fit();
        self.keys.shrink_to_fit();
        self.values.shrink_to_fit();
        self
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn has_negative(&self) -> bool {
        self.values.iter().any(|&value| value < 0.0)
    }
}

/// A track whose keys are positions in `dyads`.
#[derive(Debug)]
pub(crate) struct CellTrack {
    pub track: Track,
    pub dyads: Vec<Dyad>,
    /// Takes the place of the track, which is then empty.
    pub on_demand: Option<LookupSource>,
}

impl CellTrack {
    /// As [`Track::at_steps`].
    pub fn at_steps(&self, sources: &[usize]) -> Self {
        Self { track: self.track.at_steps(sources), dyads: self.dyads.clone(), on_demand: None }
    }
}

/// A track of either kind.
#[derive(Debug, Clone)]
pub(crate) enum Leaf {
    Actors(Arc<Track>),
    Cells(Arc<CellTrack>),
}

impl Leaf {
    /// One without changes, which stands for values that a forecast holds.
    pub fn empty<K: Keys>(history: &History) -> Self {
        K::new(history).leaf(Track::default())
    }

    /// As [`Track::at_steps`].
    pub fn at_steps(&self, sources: &[usize]) -> Self {
        match self {
            Self::Actors(track) => Self::Actors(track.at_steps(sources).into()),
            Self::Cells(cells) => Self::Cells(cells.at_steps(sources).into()),
        }
    }

    /// Its value on a row. A cell has no side.
    pub fn on(&self, side: Side) -> Expr {
        Expr::new(match (self, side) {
            (Self::Actors(track), Side::Sender) => Node::Sender(track.clone()),
            (Self::Actors(track), Side::Receiver) => Node::Receiver(track.clone()),
            (Self::Cells(track), _) => Node::Cell(track.clone()),
        })
    }

    pub fn per_actor(&self) -> PerActor {
        PerActor { sender: self.on(Side::Sender), receiver: self.on(Side::Receiver) }
    }
}

/// Numbers the things that a track has values for.
pub(crate) trait Keys: Send + 'static {
    type Key: Copy;

    fn new(history: &History) -> Self;

    /// `None` if no row of the risk set reads this key.
    fn index(&mut self, key: Self::Key) -> Option<u32>;

    /// The key with an index. An actor is the dyad from it to itself.
    fn dyad(&self, index: u32) -> Dyad;

    fn leaf(self, track: Track) -> Leaf;
}

pub(crate) struct ActorKeys;

impl Keys for ActorKeys {
    type Key = u32;

    fn new(_: &History) -> Self {
        Self
    }

    fn index(&mut self, actor: u32) -> Option<u32> {
        Some(actor)
    }

    fn dyad(&self, actor: u32) -> Dyad {
        Dyad::new(actor, actor)
    }

    fn leaf(self, track: Track) -> Leaf {
        Leaf::Actors(track.into())
    }
}

/// A table of all dyads is worth its memory once one in this many is in use.
const TABLE_SPARSITY: usize = 32;

pub(crate) struct DyadKeys {
    indices: FxHashMap<Dyad, u32>,
    /// Takes the place of `indices` when many dyads are known: each dyad's index plus 1, or 0.
    table: Vec<u32>,
    actors: usize,
    dyads: Vec<Dyad>,
    /// Whether every dyad at risk is numbered already.
    is_closed: bool,
}

impl Keys for DyadKeys {
    type Key = Dyad;

    fn new(history: &History) -> Self {
        let (riskset, mut keys) = (history.riskset(), Self::open(history));
        // An actor model standardises over all receivers, at risk or not.
        if !riskset.is_full() && !history.has_choices() {
            for row in riskset.rows() {
                keys.index(row.dyad);
            }
            keys.is_closed = true;
        }
        keys
    }

    #[inline]
    fn index(&mut self, dyad: Dyad) -> Option<u32> {
        let known = match self.table.is_empty() {
            true => self.indices.get(&dyad).copied(),
            false => self.table[self.place(dyad)].checked_sub(1),
        };
        if known.is_some() || self.is_closed { known } else { Some(self.add(dyad)) }
    }

    fn dyad(&self, index: u32) -> Dyad {
        self.dyads[index as usize]
    }

    fn leaf(self, track: Track) -> Leaf {
        Leaf::Cells(CellTrack { track, dyads: self.dyads, on_demand: None }.into())
    }
}

impl DyadKeys {
    /// Takes any dyad, at risk or not.
    pub fn open(history: &History) -> Self {
        let (indices, table, dyads) = Default::default();
        Self { indices, table, actors: history.actors().len(), dyads, is_closed: false }
    }

    fn place(&self, dyad: Dyad) -> usize {
        dyad.sender as usize * self.actors + dyad.receiver as usize
    }

    fn add(&mut self, dyad: Dyad) -> u32 {
        let index = self.dyads.len() as u32;
        self.dyads.push(dyad);
        let mut unentered = index..index + 1;
        if self.table.is_empty() {
            if self.dyads.len() * TABLE_SPARSITY < self.actors * self.actors {
                self.indices.insert(dyad, index);
                return index;
            }
            (self.table, self.indices) = (vec![0; self.actors * self.actors], FxHashMap::default());
            unentered.start = 0;
        }
        for index in unentered {
            let place = self.place(self.dyads[index as usize]);
            self.table[place] = index + 1;
        }
        index
    }
}

/// Writes a track. Of several writes to one key in one step, only the last is kept.
pub(crate) struct Recorder<K> {
    keys: K,
    track: Track,
    /// For each key, where its latest change is, plus 1; 0 if it has none.
    latest: Vec<usize>,
    flashed: Vec<u32>,
    /// The steps that have been ended, and the changes that are in those or have been handed over.
    steps: u32,
    closed: usize,
}

impl<K: Keys> Recorder<K> {
    pub fn new(history: &History) -> Self {
        Self::with(K::new(history))
    }

    pub fn with(keys: K) -> Self {
        Self {
            keys,
            track: Track::default(),
            latest: Vec::new(),
            flashed: Vec::new(),
            steps: 0,
            closed: 0,
        }
    }

    /// The value holds until it is set again.
    pub fn set(&mut self, key: K::Key, value: f64) {
        if let Some(index) = self.index(key) {
            self.set_index(index, value);
        }
    }

    /// The value holds for this time point, and is 0 at the next.
    pub fn flash(&mut self, key: K::Key, value: f64) {
        if let Some(index) = self.index(key) {
            self.set_index(index, value);
            self.flashed.push(index);
        }
    }

    #[inline]
    pub fn index(&mut self, key: K::Key) -> Option<u32> {
        self.keys.index(key)
    }

    pub fn value(&self, index: u32) -> f64 {
        let latest = self.latest.get(index as usize).and_then(|latest| latest.checked_sub(1));
        latest.map_or(0.0, |at| self.track.values[at])
    }

    /// Asks for the memory of a key's [`value`](Self::value).
    #[inline]
    pub fn prefetch(&self, index: u32) {
        let latest = self.latest.get(index as usize).map_or(0, |it| it.saturating_sub(1));
        prefetch(&self.track.values, latest);
    }

    #[inline]
    pub fn set_index(&mut self, index: u32, value: f64) {
        if self.value(index) == value {
            return;
        }
        if self.latest.len() <= index as usize {
            self.latest.resize(index as usize + 1, 0);
        }
        let latest = &mut self.latest[index as usize];
        if *latest > self.closed {
            self.track.values[*latest - 1] = value;
        } else {
            self.track.keys.push(index);
            self.track.values.push(value);
            *latest = self.track.len();
        }
    }

    /// Ends a time point, and that many steps of the track: none unless it is selected.
    pub fn end_time_point(&mut self, steps: usize) {
        if steps > 0 && self.track.len() > self.closed {
            self.closed = self.track.len();
            self.track.steps.push(self.steps);
            self.track.ends.push(self.closed);
        }
        self.steps += steps as u32;
        while let Some(index) = self.flashed.pop() {
            self.set_index(index, 0.0);
        }
    }

    /// Hands over the changes since the last call, in place of keeping them as a step.
    pub fn drain(&mut self, sink: &mut dyn FnMut(Dyad, f64)) {
        for at in self.closed..self.track.len() {
            sink(self.keys.dyad(self.track.keys[at]), self.track.values[at]);
        }
        if self.track.len() > 2 * self.latest.len() {
            let keys = Vec::from_iter(0..self.latest.len() as u32);
            let values = keys.iter().map(|&index| self.value(index)).collect();
            (self.latest, self.track) =
                ((1..=keys.len()).collect(), Track { keys, values, ..Track::default() });
        }
        self.closed = self.track.len();
    }

    pub fn into_leaf(self) -> Leaf {
        self.keys.leaf(self.track.finished())
    }

    /// The number of changes and of keys so far.
    pub fn size(&self) -> (usize, usize) {
        (self.track.len(), self.latest.len())
    }
}

impl Recorder<ActorKeys> {
    pub fn finish(self) -> Track {
        self.track
    }
}

impl Recorder<DyadKeys> {
    pub fn finish(self) -> CellTrack {
        CellTrack { track: self.track, dyads: self.keys.dyads, on_demand: None }
    }
}
