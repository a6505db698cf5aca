//! The value of every row of one block at one time point, without listing the background.

use std::ops::Range;

use itertools::Itertools;

use super::logs::log_sum;
use super::pair_background::{PairBackground, WithoutTable};
use super::pairs::PairRates;
use super::ranking::{Ranking, RowTotal};
use crate::data::Dyad;
use crate::design::{ABSENT, NOT_AT_RISK, Part};
use crate::sums::background::remainder;
use crate::sums::power_sums::PowerSums;

/// What rows that a [`Predictor`] does not list add to it. Their rates are shares of the total.
#[derive(Default)]
pub(crate) struct Unlisted {
    /// To all its rows. Only a duration model has it, for the ranks within a process or a type.
    pub(super) all: RowTotal,
    /// To the rows above each event of the step. One that ties with the event counts half.
    pub(super) above: Vec<RowTotal>,
    /// The largest value and the first row that has it, unless that is clearly below the largest of all.
    pub(super) top: Option<(f64, Dyad)>,
    /// Their logs are equal if they differ by no more than this.
    pub(super) tolerance: f64,
}

/// A row of the background has the value of its sender plus that of its receiver. All other rows
/// are listed. An actor or a listed row with a value near [`ABSENT`] is not at risk.
#[derive(Default)]
pub(crate) struct Predictor {
    pub part: Part,
    pub is_end: bool,
    /// The type of its rows, unless `kinds` has one for each listed row.
    pub kind: u32,
    pub kinds: Vec<u32>,
    pub has_background: bool,
    /// Whether each undirected row appears in both orders, and so counts half.
    pub is_mirrored: bool,
    /// The senders whose rows count.
    pub active: Range<u32>,
    pub senders: Vec<f64>,
    pub receivers: Vec<f64>,
    /// The whole value of each listed row.
    pub listed: Vec<f64>,
    /// The sorted dyad of each listed row, if it is known. A dyad may be several rows.
    pub dyads: Vec<Dyad>,
    /// How many rows each listed row stands for, unless all stand for one.
    pub weights: Vec<f64>,
    pub(super) ranking: Ranking,
    /// A background with pair features, in place of the plain one. It serves all but draws.
    pub pairs: Option<Box<PairRates>>,
    pub(super) without_table: Option<Box<dyn WithoutTable>>,
    /// It serves only ranks.
    pub(super) unlisted: Unlisted,
}

impl Predictor {
    pub fn new(part: Part, is_end: bool, kind: u32) -> Self {
        Self { part, is_end, kind, ..Self::default() }
    }

    pub(super) fn pair_background(&self) -> Option<&dyn PairBackground> {
        let by_classes = self.pairs.as_deref().map(|it| it as _);
        by_classes.or(self.without_table.as_deref().map(|it| it as _))
    }

    /// What one of its rows counts for.
    pub fn share(&self) -> f64 {
        if self.is_mirrored { 0.5 } else { 1.0 }
    }

    /// The positions of a sender's listed rows.
    pub(super) fn cells_of(&self, sender: u32) -> Range<usize> {
        self.dyads.partition_point(|it| it.sender < sender)
            ..self.dyads.partition_point(|it| it.sender <= sender)
    }

    /// Each active sender with the positions of its listed rows.
    pub(super) fn by_sender(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        self.active.clone().scan(0, |end, sender| {
            let start = *end;
            *end += self.dyads[start..].iter().take_while(|it| it.sender == sender).count();
            Some((sender, start..*end))
        })
    }

    /// The receivers that are not in a sender's background: itself, and those of its `cells`.
    pub(super) fn taken(&self, sender: u32, cells: Range<usize>) -> impl Iterator<Item = usize> {
        self.dyads[cells].iter().map(|it| it.receiver as usize).chain([sender as usize])
    }

    /// Each dyad among some listed rows, with the log of the summed rate of its rows.
    pub(super) fn merged(&self, rows: Range<usize>) -> impl Iterator<Item = (Dyad, f64)> {
        let runs = self.dyads[rows.clone()].chunk_by(|a, b| a == b);
        runs.scan(rows.start, |at, run| {
            let log = self.listed[std::mem::replace(at, *at + run.len())];
            Some((run[0], if run.len() > 1 { log + (run.len() as f64).ln() } else { log }))
        })
    }

    /// The value of one row, if it is at risk.
    pub fn at(&self, dyad: Dyad) -> Option<f64> {
        let value = match self.dyads.binary_search(&dyad) {
            Ok(at) => self.listed[at],
            Err(_) if dyad.sender != dyad.receiver => self.in_background(dyad),
            Err(_) => ABSENT,
        };
        (value > NOT_AT_RISK).then_some(value)
    }

    /// Whether a dyad that is not listed is a row.
    pub fn has_any_background(&self) -> bool {
        self.has_background || self.pairs.is_some()
    }

    #[inline]
    fn in_background(&self, dyad: Dyad) -> f64 {
        match &self.pairs {
            Some(pairs) => self.of_actors(dyad) + (pairs.factor(dyad).ln() + pairs.log_largest()),
            None if self.has_background => self.of_actors(dyad),
            None => ABSENT,
        }
    }

    /// What a row has from its sender and its receiver.
    #[inline]
    pub fn of_actors(&self, dyad: Dyad) -> f64 {
        self.senders[dyad.sender as usize] + self.receivers[dyad.receiver as usize]
    }

    /// For each receiver, the log of the rate from `sender`.
    pub fn row(&self, sender: u32, out: &mut Vec<f64>) {
        out.clear();
        out.extend(
            (0..self.receivers.len() as u32).map(|it| self.in_background(Dyad::new(sender, it))),
        );
        out[sender as usize] = ABSENT;
        self.merged(self.cells_of(sender)).for_each(|(it, log)| out[it.receiver as usize] = log);
    }

    /// For each actor, the log of the total rate of the rows that it sends.
    pub fn margins(&self) -> Vec<f64> {
        let (mut margins, mut logs) = (vec![ABSENT; self.senders.len()], Vec::new());
        let mut weights = self.receivers.clone();
        let (log_of_all, all) = (log_sum(&mut weights), weights.iter().sum::<f64>());
        let totals = self.pairs.as_ref().map(|pairs| (pairs, pairs.totals(&weights)));
        let unit = log_of_all + self.pairs.as_ref().map_or(0.0, |pairs| pairs.log_largest());
        for (sender, cells) in self.by_sender() {
            self.listed[cells.clone()].clone_into(&mut logs);
            if self.has_any_background() {
                let taken = self.taken(sender, cells);
                let left = match &totals {
                    None => remainder(all, taken.map(|it| weights[it]).sum()),
                    Some((pairs, totals)) => {
                        let weight = |it| weights[it] * pairs.factor(Dyad::new(sender, it as u32));
                        remainder(totals[sender as usize], taken.map(weight).sum())
                    }
                };
                match left {
                    Some(left) => {
                        logs.push(self.senders[sender as usize] + unit + (left / all).ln())
                    }
                    None => self.row(sender, &mut logs),
                }
            }
            margins[sender as usize] = log_sum(&mut logs) + self.share().ln();
        }
        margins
    }

    /// Turns the choices of an actor model into rates, by sharing out the `rates` of the senders.
    /// Its `margins` change with it.
    pub fn share_out(&mut self, margins: &mut [f64], rates: &[f64]) {
        let shift = |(own, &rate): (&mut f64, &f64)| {
            if *own > NOT_AT_RISK { rate - std::mem::replace(own, rate) } else { ABSENT }
        };
        let shifts = Vec::from_iter(margins.iter_mut().zip(rates).map(shift));
        self.senders.iter_mut().zip(&shifts).for_each(|(log, shift)| *log += shift);
        for (log, dyad) in self.listed.iter_mut().zip(&self.dyads) {
            *log += shifts[dyad.sender as usize];
        }
    }

    /// Turns the choices of a coordination model into the weights p(i, j) p(j, i) of pairs.
    pub fn coordinate(&mut self) {
        let totals = self.margins();
        let choice =
            |dyad: Dyad| self.at(dyad).map_or(ABSENT, |log| log - totals[dyad.sender as usize]);
        let both = self
            .dyads
            .iter()
            .flat_map(|&it| [it, it.reversed()])
            .filter(|it| self.has_background || it.sender < it.receiver);
        let dyads = Vec::from_iter(both.sorted_unstable().dedup());
        self.listed = dyads.iter().map(|&it| choice(it) + choice(it.reversed())).collect();
        for (sender, receiver, total) in
            itertools::izip!(&mut self.senders, &mut self.receivers, totals)
        {
            *sender = if total > NOT_AT_RISK { *sender - total + *receiver } else { ABSENT };
            *receiver = *sender;
        }
        (self.dyads, self.is_mirrored) = (dyads, self.has_background);
    }

    /// The number of rows at risk, and the unweighted mean and variance of their values: for each
    /// active sender, or else once for all.
    pub fn mean_and_variance(&self, by_sender: bool) -> Vec<[f64; 3]> {
        // Values are taken around those of one row, so that a far mean costs no digits.
        let at_risk = || self.receivers.iter().filter(|&&it| it > NOT_AT_RISK);
        let anchor = at_risk().next().map_or(0.0, |&it| it);
        let mut all = PowerSums::default();
        at_risk().for_each(|value| all.add(1.0, value - anchor));
        let (mut found, mut sums, mut origin) = (Vec::new(), PowerSums::default(), None);
        for (sender, cells) in self.by_sender() {
            let own = self.senders[sender as usize];
            if self.has_background && own > NOT_AT_RISK {
                let own = (own + anchor) - *origin.get_or_insert(own + anchor);
                sums.add_shifted(&all, own);
                let taken = self.taken(sender, cells.clone()).map(|it| self.receivers[it]);
                taken
                    .filter(|&it| it > NOT_AT_RISK)
                    .for_each(|it| sums.add(-1.0, own + (it - anchor)));
            }
            for &value in self.listed[cells].iter().filter(|&&it| it > NOT_AT_RISK) {
                sums.add(1.0, value - *origin.get_or_insert(value));
            }
            if by_sender || sender + 1 == self.active.end {
                let [rows, mean, variance] = std::mem::take(&mut sums).moments();
                found.push([rows * self.share(), origin.take().unwrap_or(0.0) + mean, variance]);
            }
        }
        found
    }
}
