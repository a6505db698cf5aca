//! Actors who are alike in all that matters to their rates, and so are visited as one *group*.

use std::cmp::Reverse;
use std::ops::Range;

use crate::design::NOT_AT_RISK;
use crate::math::Isa;
use crate::sums::rates::ranking::exponentiate;

/// The actors of one side who are at risk.
#[derive(Default)]
pub(super) struct Groups {
    /// All actors by their class among the other features, and then by rising value.
    sorted: Vec<u32>,
    pub of_actors: Vec<Option<usize>>,
    /// For each group: its place in `sorted`, its class, its value and its number of actors.
    places: Vec<Range<usize>>,
    pub classes: Vec<usize>,
    pub values: Vec<f64>,
    pub counts: Vec<f64>,
    /// The rate of each in pairs whose receiver is below, and in those whose receiver is above.
    pub rates: [Vec<f64>; 2],
    /// The groups of each class that has any.
    pub runs: Vec<Range<usize>>,
    /// For each direction, the groups of each run with their rates, which fall.
    pub by_rate: [Vec<(f64, usize)>; 2],
}

impl Groups {
    /// The order of the step before is nearly right.
    pub fn form(&mut self, logs: &[f64], values: &[f64], classes: &[u32]) {
        if self.sorted.len() != logs.len() {
            self.sorted = (0..logs.len() as u32).collect();
        }
        let key = |&actor: &u32| {
            let [value, log] = [values, logs].map(|it| it[actor as usize] + 0.0);
            (classes[actor as usize], value, log)
        };
        self.sorted.sort_by(|first, second| {
            let (a, b) = (key(first), key(second));
            a.0.cmp(&b.0)
                .then(a.1.total_cmp(&b.1))
                .then(a.2.total_cmp(&b.2))
                .then(first.cmp(second))
        });
        self.of_actors = vec![None; logs.len()];
        (self.places, self.classes, self.values, self.counts) = Default::default();
        let mut end = 0;
        for group in self.sorted.chunk_by(|a, b| key(a) == key(b)) {
            let (class, value, log) = key(&group[0]);
            end += group.len();
            if log > NOT_AT_RISK {
                group.iter().for_each(|&it| self.of_actors[it as usize] = Some(self.places.len()));
                self.places.push(end - group.len()..end);
                self.classes.push(class as usize);
                self.values.push(value);
                self.counts.push(group.len() as f64);
            }
        }
        self.runs.clear();
        for alike in self.classes.chunk_by(|a, b| a == b) {
            let start = self.runs.last().map_or(0, |it| it.end);
            self.runs.push(start..start + alike.len());
        }
    }

    /// What each group has of some values of the actors.
    pub fn pick(&self, values: &[f64]) -> Vec<f64> {
        self.places.iter().map(|it| values[self.sorted[it.start] as usize]).collect()
    }

    /// Sets the rates of a direction from their `logs`, less `shift`.
    pub fn weigh(&mut self, direction: usize, logs: &[f64], shift: f64) {
        let (rates, sorted) = (&mut self.rates[direction], &mut self.by_rate[direction]);
        exponentiate(logs, shift, rates, Isa::best());
        sorted.clear();
        sorted.extend(rates.iter().copied().zip(0..logs.len()));
        for run in &self.runs {
            // Rates order as their bits do, which are quicker to compare.
            sorted[run.clone()].sort_unstable_by_key(|it| Reverse(it.0.to_bits()));
        }
    }

    pub fn members(&self, group: usize) -> impl Iterator<Item = u32> + Clone {
        self.sorted[self.places[group].clone()].iter().copied()
    }
}
