//! The events of a duration model that have started and not ended.

use rustc_hash::FxHashMap;

use super::stream::Record;
use super::values::LiveValues;
use crate::data::{Dyad, History, Process, Side};
use crate::design::{DyadKeys, Expr, Leaf, Unary};

pub(super) struct Active {
    history: History,
    /// For each process and type, the number of active events that bear on a dyad.
    leaves: [Vec<Leaf>; 2],
    counts: FxHashMap<(usize, usize, Dyad), f64>,
    /// By their row in the end process.
    events: FxHashMap<(u32, Dyad), Vec<Record>>,
}

impl Active {
    pub fn new(history: &History) -> Self {
        let leaves = |()| {
            (0..history.riskset().blocks()).map(|_| Leaf::empty::<DyadKeys>(history)).collect()
        };
        let (counts, events) = Default::default();
        Self { history: history.clone(), leaves: [(); 2].map(leaves), counts, events }
    }

    /// The active events that bear on a dyad's rows. None blocks a start if events may overlap.
    pub fn count(&self, process: Process, kind: usize) -> Option<Expr> {
        let count = self.leaves[process as usize][kind].on(Side::Sender);
        match process {
            Process::Start if self.history.ending().overlap => None,
            Process::End if self.history.is_continuous() => Some(count),
            _ => Some(count.map(Unary::Positive)),
        }
    }

    /// How many rows of the end process the rate of a dyad's ends stands for.
    pub fn rows_of(&self, kind: u32, dyad: Dyad) -> usize {
        if self.history.is_continuous() { self.of_row(kind, dyad).len().max(1) } else { 1 }
    }

    pub fn of_row(&self, kind: u32, dyad: Dyad) -> &[Record] {
        self.events.get(&(kind, dyad)).map_or(&[], Vec::as_slice)
    }

    pub fn record(&mut self, record: &Record, values: &mut LiveValues) {
        let (history, block) = (&self.history, self.history.row_of(&record.event).block);
        let own = self.events.entry((block, record.ending)).or_default();
        let is_same = |it: &Record| {
            (it.event, it.start, it.source) == (record.event, record.start, record.source)
        };
        match own.iter().position(is_same).filter(|_| record.is_end) {
            Some(at) => drop(own.remove(at)),
            None => own.push(record.clone()),
        }
        if own.is_empty() {
            self.events.remove(&(block, record.ending));
        }
        let (block, dyad) = (block as usize, record.event.dyad);
        let blocked = if history.ending().type_exclusive {
            0..self.leaves[0].len()
        } else {
            block..block + 1
        };
        let mirrored = dyad.orders(!history.is_directed());
        let starts = blocked.flat_map(|block| mirrored.clone().map(move |dyad| (0, block, dyad)));
        for key @ (process, block, dyad) in starts.chain([(1, block, record.ending)]) {
            let count = self.counts.entry(key).or_default();
            *count += if record.is_end { -1.0 } else { 1.0 };
            values
                .slot(&self.leaves[process][block])
                .into_iter()
                .for_each(|slot| values.set(slot, dyad, *count));
        }
    }
}
