//! Counts the rows of one block whose log-probability is above a bound.
//!
//! Background rows have log-probability a + b, of a sender and a receiver. With both sorted, the
//! pairs above a bound are counted in one walk, and those that are not background are taken off.

use std::ops::{AddAssign, Range};

use crate::data::history::Dyad;
use crate::math::simd::{Isa, WIDTH, padded};

/// Some rows, and their share of the total rate.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub rows: f64,
    pub mass: f64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.mass += other.mass;
    }
}

/// Log-probabilities and, once closed, probabilities.
#[derive(Default)]
pub(super) struct List {
    pub logs: Vec<f64>,
    pub masses: Vec<f64>,
}

impl List {
    /// Pads it to whole vectors with rows that are below any bound.
    pub fn close(&mut self, isa: Isa) {
        self.logs.resize(padded(self.logs.len()), f64::NEG_INFINITY);
        self.masses.clone_from(&self.logs);
        isa.exp(&mut self.masses);
    }

    fn above(&self, bound: f64, isa: Isa) -> Tally {
        let (mut rows, mut mass) = ([0.0; WIDTH], [0.0; WIDTH]);
        isa.run(
            #[inline(always)]
            || {
                let (logs, masses) =
                    (self.logs.as_chunks::<WIDTH>().0, self.masses.as_chunks::<WIDTH>().0);
                for (logs, masses) in logs.iter().zip(masses) {
                    for lane in 0..WIDTH {
                        rows[lane] += if logs[lane] > bound { 1.0 } else { 0.0 };
                        mass[lane] += if logs[lane] > bound { masses[lane] } else { 0.0 };
                    }
                }
            },
        );
        Tally { rows: rows.iter().sum(), mass: mass.iter().sum() }
    }
}

#[derive(Default)]
pub(super) struct Field {
    /// 0, or 1 for the rows of an end process.
    pub process: usize,
    /// The type of its rows, unless `kinds` gives one for each listed row.
    pub kind: u32,
    pub kinds: Vec<u32>,
    pub is_mirrored: bool,
    /// The rows that are visited one by one.
    pub listed: List,
    /// With a background: their dyads, sorted.
    pub dyads: Vec<Dyad>,
    /// What the pairs hold that is not background.
    pub excess: List,
    /// The senders whose background is counted in bulk, and all receivers, with falling a and b.
    pub senders: Vec<(f64, u32)>,
    pub receivers: Vec<(f64, u32)>,
    /// For each number of leading receivers, their Σ exp(b), where the largest b is 0.
    pub leading: Vec<f64>,
    /// The size of the terms of a log-probability, which its rounding is relative to.
    pub scale: f64,
}

impl Field {
    /// The rows above `bound`: all, or those of one type.
    pub fn above(&self, bound: f64, kind: Option<u32>, isa: Isa) -> Tally {
        let Some(kind) = kind.filter(|&kind| !self.kinds.is_empty() || kind != self.kind) else {
            return self.all_above(bound, isa);
        };
        let mut tally = Tally::default();
        for (row, _) in self.kinds.iter().enumerate().filter(|&(_, &own)| own == kind) {
            if self.listed.logs[row] > bound {
                tally += Tally { rows: 1.0, mass: self.listed.masses[row] };
            }
        }
        tally
    }

    fn all_above(&self, bound: f64, isa: Isa) -> Tally {
        let (mut tally, excess) = (self.listed.above(bound, isa), self.excess.above(bound, isa));
        let mut count = self.receivers.len();
        for &(a, _) in &self.senders {
            while count > 0 && a + self.receivers[count - 1].0 <= bound {
                count -= 1;
            }
            if count == 0 {
                break;
            }
            tally += Tally { rows: count as f64, mass: a.exp() * self.leading[count] };
        }
        let share = if self.is_mirrored { 0.5 } else { 1.0 };
        Tally { rows: share * (tally.rows - excess.rows), mass: share * (tally.mass - excess.mass) }
    }

    /// The sender's background rows at or above `bound`, the likeliest first.
    fn background(&self, (a, sender): (f64, u32), bound: f64) -> impl Iterator<Item = (f64, Dyad)> {
        let own: Range<usize> = self.dyads.partition_point(|dyad| dyad.sender < sender)
            ..self.dyads.partition_point(|dyad| dyad.sender <= sender);
        let rows =
            self.receivers.iter().map(move |&(b, receiver)| (a + b, Dyad::new(sender, receiver)));
        rows.take_while(move |&(log, _)| log >= bound).filter(move |(_, dyad)| {
            dyad.receiver != sender && self.dyads[own.clone()].binary_search(dyad).is_err()
        })
    }

    /// The largest log-probability.
    pub fn top(&self) -> f64 {
        let mut top = self
            .listed
            .logs
            .iter()
            .fold(f64::NEG_INFINITY, |top, &log| if log > top { log } else { top });
        for &sender in &self.senders {
            if sender.0 <= top {
                break;
            }
            top = self.background(sender, top).next().map_or(top, |(log, _)| log);
        }
        top
    }

    pub fn first_listed(&self, bound: f64) -> Option<usize> {
        self.listed.logs.iter().position(|&log| log >= bound)
    }

    /// With a background, the first dyad at or above `bound`.
    pub fn first_dyad(&self, bound: f64) -> Option<Dyad> {
        let mut senders =
            Vec::from_iter(self.senders.iter().take_while(|sender| sender.0 >= bound));
        senders.sort_unstable_by_key(|sender| sender.1);
        let in_bulk = senders
            .into_iter()
            .find_map(|&sender| self.background(sender, bound).map(|(_, dyad)| dyad).min());
        let first =
            in_bulk.into_iter().chain(self.first_listed(bound).map(|at| self.dyads[at])).min()?;
        Some(if self.is_mirrored { first.sorted() } else { first })
    }
}
