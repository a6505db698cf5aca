//! Importance sampling of a risk set, so that a sum over the sample estimates that over all rows.
//!
//! The rows that are known to be heavy are kept: the observed ones, those of the latest events in
//! both directions, rare cells, and all ends of a duration model. Others are drawn independently from
//! the guide. Each stands for the reciprocal of its chance to be drawn at all (Horvitz and Thompson 1952).

use super::rare_cells::RareCells;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::guide::{Guide, PastIndex, receiver_ways, sender_ways, ways_by_level};
use super::mixture::{Mixture, Targets};
use super::{ChosenStep, Samples};
use crate::data::{Dyad, Row, Side};
use crate::design::{Candidates, GuidedStep, Part, RiskSets, TapeColumns};
use crate::support::random_stream;

/// The rows of the events of the previous time point are kept, and of at least this many.
const FEWEST_LATEST: usize = 2;
/// As many rare cells are kept as half the draws. Among the first events few dyads have any past,
/// which standardising makes extreme, so up to this many are kept there.
const EARLY_CELLS: usize = 400;
const EARLY_EVENTS: usize = 1000;

pub(super) struct GuidedSampler<'a> {
    sets: &'a RiskSets,
    guide: Guide<'a>,
    rare: RareCells<'a>,
    mixture: &'a Mixture,
    /// The sum of the weights up to each component.
    bounds: Vec<f64>,
    seed: u64,
    /// The probabilities of one dyad's sender and receiver, by way.
    term: Vec<f64>,
    /// Each with its id, and whether it was drawn.
    found: Vec<(u64, bool, Dyad)>,
    rows: Vec<(u64, f64)>,
}

impl<'a> GuidedSampler<'a> {
    pub fn new(
        columns: &'a TapeColumns,
        past: &'a PastIndex,
        mixture: &'a Mixture,
        seed: u64,
    ) -> Self {
        let bounds = mixture.components.iter().scan(0.0, |sum, component| {
            *sum += component.2;
            Some(*sum)
        });
        let guide = Guide::new(past, mixture.windows, mixture.has_paths());
        let term = vec![0.0; sender_ways(mixture.windows) + receiver_ways(mixture.windows)];
        Self {
            sets: &columns.risk_sets,
            rare: RareCells::new(&columns.tape),
            guide,
            mixture,
            bounds: bounds.collect(),
            seed,
            term,
            found: Vec::new(),
            rows: Vec::new(),
        }
    }

    /// Adds the sample of a step. Steps must come in rising order.
    pub fn draw(&mut self, chosen: &ChosenStep, out: &mut Samples) {
        let (sets, step) = (self.sets, chosen.step);
        let starts = sets.kind.rows_before_ends(sets, step);
        out.guided.push(GuidedStep { rows: sets.row_count(step), draws: chosen.draws });
        self.rows.clear();
        if starts <= chosen.draws as u64 {
            self.rows.extend(sets.rows(step, None).map(|row| (sets.id(row), 1.0)));
            return out.push(
                &self.rows,
                sets.observed_positions(step).filter(|_| chosen.is_scored).collect(),
            );
        }
        let candidates = sets.kind.candidates(sets, step);
        self.find(chosen, &candidates);
        for at in 0..self.found.len() {
            let (id, is_drawn, dyad) = self.found[at];
            let probability =
                if is_drawn { self.probability(dyad, &candidates).min(1.0) } else { 1.0 };
            self.rows.push((id, -1.0 / (chosen.draws as f64 * (-probability).ln_1p()).exp_m1()));
        }
        let place = |(row, position): (Row, u64)| match position.checked_sub(starts) {
            Some(among_ends) => self.rows.len() as u64 + among_ends,
            None => self.rows.partition_point(|it| it.0 < sets.id(row)) as u64,
        };
        let events = sets.observed(step).zip(sets.observed_positions(step));
        let events = events.filter(|_| chosen.is_scored).map(place).collect();
        self.rows.extend(sets.kind.ends(sets, step).map(|row| (sets.id(row), 1.0)));
        out.push(&self.rows, events);
    }

    /// Lists the distinct rows that are kept or drawn, by id.
    fn find(&mut self, chosen: &ChosenStep, candidates: &Candidates) {
        let (sets, step, point) = (self.sets, chosen.step, self.sets.point(chosen.step));
        let (history, blocks) = (&sets.history, sets.history.riskset().blocks() as u32);
        self.guide.seek(point);
        let previous = point.checked_sub(1).map_or(0, |it| history.event_range(it).len());
        let latest = history.events()[..self.guide.past]
            .iter()
            .rev()
            .take(previous.min(chosen.draws / 4).max(FEWEST_LATEST));
        let latest = latest
            .map(|event| history.row_of(event))
            .flat_map(|row| [row, Row { dyad: row.dyad.reversed(), ..row }]);
        // With few rows at risk, no standard score is extreme.
        let early = if self.guide.past < EARLY_EVENTS {
            EARLY_CELLS.min(candidates.len() as usize / 100)
        } else {
            0
        };
        let rare = self
            .rare
            .at(step, early.max(chosen.draws / 2))
            .flat_map(|dyad| (0..blocks).map(move |block| Row { dyad, block }));
        let kept = sets.observed(step).filter(|row| row.block < blocks).chain(latest).chain(rare);
        let known =
            |row: Row, is_drawn| candidates.find(row).map(|row| (sets.id(row), is_drawn, row.dyad));
        self.found.clear();
        self.found.extend(kept.filter_map(|row| known(row, false)));

        // Each step of a time point has its own part of the stream.
        let mut random =
            random_stream(self.seed, history.membership().map_or(0, |it| it.first_point) + point);
        let earlier = (0..step).rev().take_while(|&other| sets.point(other) == point).count();
        random.set_word_pos((earlier as u128) << 36);
        for _ in 0..chosen.draws {
            let uniform = random.random::<f64>();
            let row =
                match self.mixture.components.get(self.bounds.partition_point(|&it| it <= uniform))
                {
                    None => Some(candidates.get(random.random_range(0..candidates.len()))),
                    Some(&(sender, receiver, _)) => {
                        self.draw_dyad(step, sender, receiver, &mut random).map(|dyad| Row {
                            dyad,
                            block: if blocks > 1 { random.random_range(0..blocks) } else { 0 },
                        })
                    }
                };
            self.found.extend(row.and_then(|row| known(row, true)));
        }
        self.found.sort_unstable_by_key(|it| (it.0, it.1));
        self.found.dedup_by_key(|it| it.0);
    }

    fn draw_dyad(
        &self,
        step: usize,
        sender_way: usize,
        receiver_way: usize,
        random: &mut ChaCha8Rng,
    ) -> Option<Dyad> {
        let by_level = ways_by_level(self.mixture.windows);
        if by_level.contains(&receiver_way) {
            return self.guide.draw_by_level(receiver_way - by_level.start, random);
        }
        let sender = match self.sets.kind.part() {
            Part::Receiver => self.sets.chooser(step),
            _ => self.guide.draw_actor(Side::Sender, sender_way, random)?,
        };
        let receiver = match self.sets.kind.part() {
            Part::Sender => sender,
            _ => self.guide.draw_receiver(sender, receiver_way, random)?,
        };
        Some(Dyad::new(sender, receiver))
    }

    /// Hands `sink` a term for each order in which the dyad of a row can be drawn.
    #[inline]
    fn terms(&mut self, dyad: Dyad, mut sink: impl FnMut(&[f64], &[f64])) {
        let (history, part) = (&self.sets.history, self.sets.kind.part());
        let (senders, receivers) = self.term.split_at_mut(sender_ways(self.mixture.windows));
        for dyad in dyad.orders(!history.is_directed()) {
            match part {
                Part::Receiver => senders.fill(1.0),
                _ => self.guide.of_actor(Side::Sender, dyad.sender, senders),
            }
            match part {
                Part::Sender => receivers.fill(1.0),
                _ => self.guide.of_receiver(dyad, receivers),
            }
            if history.riskset().blocks() > 1 {
                senders.iter_mut().for_each(|it| *it /= history.riskset().blocks() as f64);
            }
            sink(senders, receivers);
        }
    }

    /// The chance that one draw is a given row of this dyad.
    fn probability(&mut self, dyad: Dyad, candidates: &Candidates) -> f64 {
        let (mixture, mut sums) = (self.mixture, [0.0; 4]);
        self.terms(dyad, |senders, receivers| {
            for components in mixture.components.chunks(sums.len()) {
                for (sum, &(sender, receiver, weight)) in sums.iter_mut().zip(components) {
                    *sum += weight * senders[sender] * receivers[receiver];
                }
            }
        });
        sums.iter().sum::<f64>() + mixture.uniform / candidates.len() as f64
    }

    /// Adds some rows of a step, each with the weight that a guide should give to it.
    pub fn add_targets(
        &mut self,
        step: usize,
        rows: impl Iterator<Item = (Dyad, f64)>,
        out: &mut Targets,
    ) {
        self.guide.seek(self.sets.point(step));
        let of_uniform = 1.0 / self.sets.kind.candidates(self.sets, step).len() as f64;
        for (dyad, weight) in rows {
            self.terms(dyad, |senders, receivers| {
                out.terms.extend(senders.iter().chain(receivers))
            });
            out.rows.push((weight, of_uniform, out.terms.len()));
        }
    }
}
