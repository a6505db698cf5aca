//! The sets among which one event chooses, and the ones that stand for them all.

use std::sync::Arc;

use itertools::{Itertools, izip};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::Poisson;
use statrs::function::factorial::{binomial, ln_binomial};

/// The share of a thinned sample that is kept whatever the rates, since those are a first estimate.
const KEPT_EVENLY: f64 = 0.2;

/// All sets of one size among some actors, but for the sender.
#[derive(Debug, Clone)]
pub(crate) struct Choice {
    pub sender: Option<u32>,
    pub size: usize,
    actors: Arc<[u32]>,
    /// Where the sender is among the actors, or else their number.
    skipped: usize,
}

impl Choice {
    /// `actors` are sorted.
    pub fn new(sender: Option<u32>, size: usize, actors: Arc<[u32]>) -> Self {
        let skipped = sender.and_then(|it| actors.binary_search(&it).ok()).unwrap_or(actors.len());
        Self { sender, size, actors, skipped }
    }

    /// The number of candidates, who are the actors that can be members.
    pub fn len(&self) -> usize {
        self.actors.len() - usize::from(self.skipped < self.actors.len())
    }

    pub fn candidate(&self, position: usize) -> u32 {
        self.actors[position + usize::from(position >= self.skipped)]
    }

    pub fn candidates(&self) -> impl Iterator<Item = u32> + Clone {
        (0..self.len()).map(|position| self.candidate(position))
    }

    pub fn position(&self, actor: u32) -> Option<usize> {
        let at = match self.actors.get(actor as usize) {
            Some(&found) if found == actor => actor as usize,
            _ => self.actors.binary_search(&actor).ok()?,
        };
        (at != self.skipped).then(|| at - usize::from(at > self.skipped))
    }

    /// Whether some sorted actors are one of its sets.
    pub fn allows(&self, members: &[u32]) -> bool {
        members.is_sorted_by(|a, b| a < b) && members.iter().all(|&it| self.position(it).is_some())
    }

    /// The log of the number of sets.
    pub fn log_count(&self) -> f64 {
        ln_binomial(self.len() as u64, self.size as u64)
    }

    /// That number, or the largest float.
    pub fn count(&self) -> f64 {
        count_of_sets(self.len(), self.size)
    }
}

pub(super) fn count_of_sets(candidates: usize, size: usize) -> f64 {
    binomial(candidates as u64, size as u64).min(f64::MAX)
}

/// A way to draw sets whose probabilities are known. A draw may fail, so these add up to 1 at most.
pub(crate) trait Proposal {
    /// Adds as many actors to `out` as a set has members. They may repeat, or be no candidates.
    fn draw(&self, choice: &Choice, random: &mut ChaCha8Rng, out: &mut Vec<u32>) -> Option<()>;

    fn log_probability(&self, choice: &Choice, members: &[u32]) -> f64;
}

/// Distinct sets of one size, in lexical order. A sum over them, with their weights, stands for that
/// over all sets.
#[derive(Debug, PartialEq)]
pub(crate) struct WeightedSets {
    pub size: usize,
    /// One set after another.
    pub members: Vec<u32>,
    /// For each set of a sample. It is empty if all sets are listed.
    log_weights: Vec<f64>,
}

impl WeightedSets {
    pub fn listed(choice: &Choice) -> Self {
        let members = choice.candidates().combinations(choice.size).flatten().collect();
        Self { size: choice.size, members, log_weights: Vec::new() }
    }

    /// The `observed` set and `draws` draws on average. As their number is Poisson, each set is drawn
    /// independently of all others. With the reciprocal of that chance as its weight, the observed set
    /// included, a set's share of the sample is then its exact probability given the sample (McFadden 1978).
    pub fn drawn(
        choice: &Choice,
        observed: Option<&[u32]>,
        draws: usize,
        proposal: &impl Proposal,
        random: &mut ChaCha8Rng,
    ) -> Self {
        let (mut all, mut set) = (observed.unwrap_or_default().to_vec(), Vec::new());
        let draws = draws as f64;
        for _ in 0..random.sample(Poisson::new(draws).expect("there are draws")) as usize {
            set.clear();
            let is_drawn = proposal.draw(choice, random, &mut set).is_some();
            set.sort_unstable();
            if is_drawn && choice.allows(&set) {
                all.extend_from_slice(&set);
            }
        }
        let sets = Vec::from_iter(all.chunks(choice.size).sorted_unstable().dedup());
        let log_weight =
            |members: &&[u32]| match draws.ln() + proposal.log_probability(choice, members) {
                // The chance is then the expected number of draws, whose exp may be no float.
                log_expected @ ..-40.0 => -log_expected,
                log_expected => -(-(-log_expected.exp()).exp_m1()).ln(),
            };
        let log_weights = sets.iter().map(log_weight).collect();
        Self { size: choice.size, members: sets.concat(), log_weights }
    }

    /// About `draws` of these drawn sets, whose rates have the `logs`, and the `observed` one. Each
    /// is kept independently, by a chance that does not depend on which is the observed one. So the
    /// result is again a sample in the sense of [`drawn`](Self::drawn).
    pub fn thinned(
        &self,
        observed: &[u32],
        logs: &[f64],
        draws: usize,
        random: &mut ChaCha8Rng,
    ) -> Self {
        let mut kept = Self { size: self.size, members: Vec::new(), log_weights: Vec::new() };
        for (set, share, log_weight) in izip!(self.iter(), self.shares(logs), self.log_weights()) {
            let share = (1.0 - KEPT_EVENLY) * share + KEPT_EVENLY / self.len() as f64;
            let chance = (draws as f64 * share).min(1.0);
            if random.random::<f64>() < chance || set == observed {
                kept.members.extend_from_slice(set);
                kept.log_weights.push(log_weight - chance.ln());
            }
        }
        kept
    }

    /// The variance of the estimated total rate, relative to its square, if the rates have the `logs`.
    pub fn relative_variance(&self, logs: &[f64]) -> f64 {
        let terms = self.shares(logs).into_iter().zip(self.log_weights());
        terms.map(|(share, log_weight)| -(-log_weight).exp_m1() * share * share).sum()
    }

    /// Each set's share of the estimated total rate.
    fn shares(&self, logs: &[f64]) -> Vec<f64> {
        let weighted = Vec::from_iter(izip!(logs, self.log_weights()).map(|(a, b)| a + b));
        let top = weighted.iter().copied().fold(f64::MIN, f64::max);
        let rates = Vec::from_iter(weighted.iter().map(|log| (log - top).exp()));
        let total: f64 = rates.iter().sum();
        rates.into_iter().map(|rate| rate / total).collect()
    }

    pub fn len(&self) -> usize {
        self.members.len() / self.size
    }

    pub fn is_listed(&self) -> bool {
        self.log_weights.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.members.chunks(self.size)
    }

    pub fn get(&self, position: usize) -> &[u32] {
        &self.members[position * self.size..][..self.size]
    }

    pub fn position(&self, members: &[u32]) -> usize {
        self.iter().position(|own| own == members).expect("the set is among them")
    }

    pub fn log_weights(&self) -> impl Iterator<Item = f64> + Clone {
        self.log_weights.iter().copied().pad_using(self.len(), |_| 0.0)
    }
}
