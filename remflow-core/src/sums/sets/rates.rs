//! The rates of the sets of one choice, for ranks, prediction and simulation.

use std::collections::BTreeSet;

use itertools::Itertools;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::additive::AdditiveSets;
use crate::design::{Choice, Guide, Proposal, Rows, SetsNow, WeightedSets};
use crate::math::padded;
use crate::sums::{Standing, log_sum, pick};
use crate::support::{Control, Result, limits, refuse};

/// A rank or a draw lists all sets up to this number, and a prediction up to the next.
const FEW_SETS: f64 = 2000.0;
const MANY_SETS: f64 = 1e6;
/// Additive predictors are cheap, so ranks list more of them.
const FEW_ADDITIVE_SETS: f64 = 20_000.0;

/// The draws from which a rank and a probability are estimated.
const DRAWS: usize = 2000;

/// A draw is the end of a Markov chain of this many rounds. Each chooses anew among so many drawn
/// sets, and then replaces some members by one of so many candidates.
const ROUNDS: usize = 4;
const DRAWS_PER_ROUND: usize = 50;
const MOST_REPLACEMENTS: usize = 32;
const RIVALS: usize = 16;

pub(crate) struct SetRates<'a> {
    sets: SetsNow<'a>,
    beta: &'a [f64],
    guide: &'a Guide,
    /// The part of the model that is a sum over the members.
    additive: AdditiveSets,
}

/// Half the draws are from the model's additive part, and half from the guide.
impl Proposal for SetRates<'_> {
    fn draw(&self, choice: &Choice, random: &mut ChaCha8Rng, out: &mut Vec<u32>) -> Option<()> {
        match random.random() {
            true => self.additive.draw(choice, random, out),
            false => self.guide.draw(choice, random, out),
        }
    }

    fn log_probability(&self, choice: &Choice, members: &[u32]) -> f64 {
        let (a, b) = (
            self.additive.log_probability(choice, members),
            self.guide.log_probability(choice, members),
        );
        a.max(b) + (-(a - b).abs()).exp().ln_1p() - std::f64::consts::LN_2
    }
}

/// Where the set at `own` stands among `count` sets, from some with the predictors `logs`. The log of
/// their total rate is estimated too, unless it is given.
pub(crate) fn standing(
    sets: &WeightedSets,
    logs: &[f64],
    own: usize,
    count: f64,
    log_total: Option<f64>,
) -> Standing {
    let weighted = || logs.iter().copied().zip(sets.log_weights());
    let log_total =
        log_total.unwrap_or_else(|| log_sum(&mut weighted().map(|it| it.0 + it.1).collect()));
    let (log, tolerance) = (logs[own], 1e-12 * logs.iter().fold(0.0, |top, it| it.abs().max(top)));
    let (mut rank, mut cumulative) = (1.0, (log - log_total).exp());
    for (_, (other, weight)) in weighted().enumerate().filter(|it| it.0 != own) {
        if other > log + tolerance {
            rank += weight.exp();
            cumulative += (other + weight - log_total).exp();
        } else if other >= log - tolerance {
            rank += weight.exp() / 2.0;
        }
    }
    Standing {
        log_probability: log - log_total,
        rank: rank.min(count),
        cumulative: cumulative.min(1.0),
        rows: count,
    }
}

impl<'a> SetRates<'a> {
    /// The choice must have a set. `beta` has a 1 for each offset.
    pub fn new(mut sets: SetsNow<'a>, beta: &'a [f64], guide: &'a Guide) -> Result<Self> {
        let mut values = vec![0.0; padded(sets.choice.len()) * beta.len()];
        sets.read_candidates(&mut values);
        let additive = AdditiveSets::new(
            Rows::new(&values, sets.choice.len()).predictors(beta)?,
            sets.choice.size,
        );
        Ok(Self { sets, beta, guide, additive })
    }

    pub fn choice(&self) -> &Choice {
        &self.sets.choice
    }

    fn is_additive(&self) -> bool {
        self.sets.reader.program.is_additive()
    }

    /// Those of some sets, whose `members` stand one after another.
    fn predictors(&mut self, members: &[u32]) -> Result<Vec<f64>> {
        let size = self.choice().size;
        if self.is_additive() {
            return Ok(members
                .chunks(size)
                .map(|it| self.additive.predictor(self.choice(), it))
                .collect());
        }
        self.sets.predictors(members, self.beta)
    }

    /// All sets if they are at most `listed`, or else a sample with the `known` one; and their predictors.
    fn survey(
        &mut self,
        known: Option<&[u32]>,
        (listed, draws): (f64, usize),
        random: &mut ChaCha8Rng,
    ) -> Result<(WeightedSets, Vec<f64>)> {
        let sets = match self.choice().count() <= listed {
            true => WeightedSets::listed(self.choice()),
            false => WeightedSets::drawn(self.choice(), known, draws, self, random),
        };
        let logs = self.predictors(&sets.members)?;
        Ok((sets, logs))
    }

    fn exact_total(&self) -> Option<f64> {
        self.is_additive().then_some(self.additive.log_total)
    }

    pub fn standing(&mut self, members: &[u32], random: &mut ChaCha8Rng) -> Result<Standing> {
        let listed = if self.is_additive() { FEW_ADDITIVE_SETS } else { FEW_SETS };
        let (sets, logs) = self.survey(Some(members), (listed, DRAWS), random)?;
        Ok(standing(
            &sets,
            &logs,
            sets.position(members),
            self.choice().count(),
            self.exact_total(),
        ))
    }

    /// One set from the model. It is an exact draw if the model is additive or the sets are few.
    pub fn draw_set(&mut self, random: &mut ChaCha8Rng) -> Result<Vec<u32>> {
        let (choice, mut set) = (self.choice().clone(), Vec::new());
        if self.additive.draw(&choice, random, &mut set).is_none() {
            refuse!("the rates at these coefficients are beyond the range of a float");
        }
        for _ in 0..if self.is_additive() { 0 } else { ROUNDS } {
            let (sets, mut logs) = self.survey(Some(&set), (FEW_SETS, DRAWS_PER_ROUND), random)?;
            logs.iter_mut().zip(sets.log_weights()).for_each(|(log, weight)| *log += weight);
            set = sets.get(pick(&mut logs, random.random()).unwrap_or(0)).to_vec();
            if sets.is_listed() {
                break;
            }
            for _ in 0..choice.size.min(MOST_REPLACEMENTS) {
                let leaving = set.remove(random.random_range(0..choice.size));
                let rivals =
                    (0..RIVALS).map(|_| choice.candidate(random.random_range(0..choice.len())));
                let rivals = rivals.filter(|it| set.binary_search(it).is_err()).chain([leaving]);
                let sets = Vec::from_iter(rivals.flat_map(|it| set.iter().copied().merge([it])));
                let at = pick(&mut self.predictors(&sets)?, random.random()).unwrap_or(0);
                set = sets[at * choice.size..][..choice.size].to_vec();
            }
        }
        Ok(set)
    }

    /// The likeliest sets with their log probabilities. Among many sets it replaces one member after
    /// another in the best so far, which finds the very best ones of an additive model.
    pub fn top_k(
        &mut self,
        k: usize,
        random: &mut ChaCha8Rng,
        control: &Control,
    ) -> Result<Vec<(Vec<u32>, f64)>> {
        let choice = self.choice().clone();
        let (sets, logs) = self.survey(None, (MANY_SETS, 10 * DRAWS), random)?;
        let weighted = logs.iter().zip(sets.log_weights()).map(|(log, weight)| log + weight);
        let log_total = self.exact_total().unwrap_or_else(|| log_sum(&mut weighted.collect()));
        let keep_best = |best: &mut Vec<(Vec<u32>, f64)>| {
            best.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
            best.dedup_by(|a, b| a.0 == b.0);
            best.truncate(k);
        };
        let (mut best, mut searched) =
            (Vec::from_iter(sets.iter().map(<[u32]>::to_vec).zip(logs)), BTreeSet::new());
        keep_best(&mut best);
        if !sets.is_listed() {
            let parts = (k as f64 * choice.len() as f64)
                * (choice.size * self.sets.reader.program.parts(choice.size)) as f64;
            limits::check(
                "the number of members and pairs in a search for top_k sets",
                parts as usize,
                limits::PARTS_OF_SETS,
            )?;
        }
        while let Some(set) = best
            .iter()
            .map(|it| it.0.clone())
            .find(|it| !sets.is_listed() && searched.insert(it.clone()))
        {
            for leaving in &set {
                control.check()?;
                let rivals = choice.candidates().filter(|it| set.binary_search(it).is_err());
                let others = set.iter().filter(|&it| it != leaving).copied();
                let near = Vec::from_iter(rivals.flat_map(|it| others.clone().merge([it])));
                let bound = best.get(k - 1).map_or(f64::MIN, |it| it.1);
                let found =
                    near.chunks(choice.size).zip(self.predictors(&near)?).filter(|it| it.1 > bound);
                best.extend(found.map(|(set, log)| (set.to_vec(), log)));
                keep_best(&mut best);
            }
        }
        Ok(best.into_iter().map(|(set, log)| (set, (log - log_total).min(0.0))).collect())
    }
}
