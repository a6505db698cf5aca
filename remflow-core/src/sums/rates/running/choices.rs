//! Ranks in a choice among receivers whose own values move only with the tape.
//!
//! Receivers of one class and one value count together. The sender's cells are read at each step.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::{Itertools, izip};
use ordered_float::OrderedFloat;

use crate::data::Dyad;
use crate::design::{ABSENT, Design, FeatureCursor, NOT_AT_RISK, Role, RowBlock, Scope};
use crate::math::{Isa, packed};
use crate::sums::background::keeps_digits;
use crate::sums::rates::log_rates;
use crate::sums::rates::pairs::PairTerms;
use crate::sums::rates::predictor::Unlisted;
use crate::sums::rates::ranking::RowTotal;
use crate::sums::rates::terms::{PairFeatureTerms, add_features};

/// With fewer receivers than this in a class, on average, visiting them all is as quick.
const RECEIVERS_PER_CLASS: usize = 8;

/// For each value that some receivers of a class have: its `exp`, and those receivers.
type ByValue = BTreeMap<OrderedFloat<f64>, (f64, BTreeSet<u32>)>;

/// A receiver's *value* is its own part of the predictor, measured from the anchors of the first step.
pub(super) struct ChoiceRanks<'a> {
    cursor: FeatureCursor,
    beta: &'a [f64],
    /// The class of each receiver, and the first member of each class.
    classes: Vec<u32>,
    firsts: Vec<u32>,
    values: Vec<f64>,
    by_value: Vec<ByValue>,
    /// The largest size so far of each of the receivers' terms.
    sizes: Vec<f64>,
    step: Option<usize>,
}

/// The rows of one step. Their logs are relative to its reference row.
struct ChoiceRows<'a> {
    by_value: &'a [ByValue],
    /// What each class adds to the values of its members.
    shifts: Vec<f64>,
    /// The sorted receivers that are no background, with their logs as background and as they are.
    taken: Vec<(u32, f64, f64)>,
}

impl<'a> ChoiceRanks<'a> {
    pub fn suit(block: &RowBlock) -> bool {
        matches!(block.scope, Scope::OfSender(_))
            && block.has_background
            && !block.varies_in_time()
            && block.lasting_class_counts()[1] * RECEIVERS_PER_CLASS <= block.actors()
    }

    /// For a block that they [suit](Self::suit).
    pub fn new(block: &Arc<RowBlock>, beta: &'a [f64]) -> Self {
        let [_, classes] = block.lasting_classes();
        let firsts =
            Vec::from_iter((0..classes.len() as u32).unique_by(|&it| classes[it as usize]));
        Self {
            cursor: FeatureCursor::new(block, Isa::best()),
            beta,
            values: vec![ABSENT; classes.len()],
            by_value: vec![ByValue::new(); firsts.len()],
            sizes: vec![0.0; block.features(Role::Receiver).len()],
            classes,
            firsts,
            step: None,
        }
    }

    /// Moves on to a later `step`. `None` if its rates would lose digits.
    pub fn at(&mut self, design: &Design, step: usize, log_total: f64) -> Option<Unlisted> {
        let (block, beta) = (self.cursor.block.clone(), self.beta);
        let Scope::OfSender(senders) = &block.scope else { unreachable!("it is of choices") };
        self.update(&block, step);
        let (rows, size) = self.rows(&block, senders[step], step);
        let terms = design.observed().reference(step).iter().zip(beta).map(|(x, beta)| x * beta);
        let size = size + terms.map(f64::abs).sum::<f64>() + log_total.abs();
        let tolerance = (beta.len() + 4) as f64 * f64::EPSILON * size;
        let of_event = |log: f64| {
            let greater = rows.above(log + tolerance, log_total)?;
            let as_great = rows.above((log - tolerance).next_down(), log_total)?;
            Some(RowTotal { rows: greater.rows.midpoint(as_great.rows), ..greater })
        };
        let top = rows.candidates(NOT_AT_RISK, 1).map(|it| it.1).reduce(f64::max)?;
        let first = rows.candidates(top - tolerance, usize::MAX).map(|it| it.0).min()?;
        Some(Unlisted {
            all: RowTotal::default(),
            above: log_rates(design, step, beta).map(of_event).collect::<Option<_>>()?,
            top: Some((top, Dyad::new(senders[step], first))),
            tolerance,
        })
    }

    fn update(&mut self, block: &RowBlock, step: usize) {
        self.cursor.seek(step);
        let changed: Vec<u32> = match self.step.replace(step) {
            Some(last) => block.changed_receivers(last + 1..step + 1).collect(),
            None => (0..block.actors() as u32).collect(),
        };
        let (mut values, sizes) = (vec![0.0; changed.len()], &mut self.sizes);
        add_features(
            &mut self.cursor,
            (0, self.beta),
            Role::Receiver,
            &changed,
            &mut values,
            sizes,
        );
        for (receiver, new) in changed.into_iter().zip(values) {
            let own = &mut self.by_value[self.classes[receiver as usize] as usize];
            let old = OrderedFloat(std::mem::replace(&mut self.values[receiver as usize], new));
            if own.get_mut(&old).is_some_and(|it| it.1.remove(&receiver) && it.1.is_empty()) {
                own.remove(&old);
            }
            if new > NOT_AT_RISK {
                own.entry(new.into())
                    .or_insert_with(|| (new.exp(), BTreeSet::new()))
                    .1
                    .insert(receiver);
            }
        }
    }

    /// With the size of their terms.
    fn rows(&mut self, block: &RowBlock, sender: u32, step: usize) -> (ChoiceRows<'_>, f64) {
        let (beta, starts) = (self.beta, &block.tape.row_starts[sender as usize..]);
        let offset = packed::dot(block.offsets(step), beta)
            + block.anchor_shift(block.features(Role::Receiver), 0, step, beta);
        let mut shifts = vec![offset; self.firsts.len()];
        let mut size = 2.0 * self.sizes.iter().sum::<f64>() + offset.abs();
        if block.pairs.is_some() {
            let mut terms = PairFeatureTerms { features: &mut self.cursor, step, beta };
            size += terms.add(sender, &self.firsts, &mut shifts);
        }
        let cells = Vec::from_iter(self.cursor.live(starts[0]..starts[1]));
        let (mut own, mut sizes) =
            (vec![offset; cells.len()], vec![0.0; block.features(Role::Cell).len()]);
        add_features(&mut self.cursor, (step, beta), Role::Cell, &cells, &mut own, &mut sizes);
        let receivers = cells.iter().map(|&cell| block.tape.dyads[cell as usize].receiver);
        let row = |(receiver, own): (u32, f64)| {
            let (value, class) = (self.values[receiver as usize], self.classes[receiver as usize]);
            (receiver, value + shifts[class as usize], value + own)
        };
        let taken = receivers.zip(own).merge_by([(sender, ABSENT)], |a, b| a.0 < b.0);
        let taken = taken.map(row).collect();
        (ChoiceRows { by_value: &self.by_value, shifts, taken }, size + sizes.iter().sum::<f64>())
    }
}

impl<'a> ChoiceRows<'a> {
    /// The rows above `bound`, with their share of the rate exp(`log_total`), unless that loses digits.
    fn above(&self, bound: f64, log_total: f64) -> Option<RowTotal> {
        let mut found = RowTotal::default();
        for (by_value, shift) in izip!(self.by_value, &self.shifts) {
            let mut mass = 0.0;
            for (value, (weight, receivers)) in by_value.iter().rev() {
                if value.0 + shift <= bound {
                    break;
                } else if !weight.is_normal() {
                    return None;
                }
                found.rows += receivers.len() as f64;
                mass += receivers.len() as f64 * weight;
            }
            if mass > 0.0 {
                found.mass += (mass.ln() + shift - log_total).exp();
            }
        }
        let gross = found.mass;
        for &(_, as_background, own) in &self.taken {
            for (log, sign) in
                [(as_background, -1.0), (own, 1.0)].into_iter().filter(|it| it.0 > bound)
            {
                found.rows += sign;
                found.mass += sign * (log - log_total).exp();
            }
        }
        keeps_digits(1.0, gross).then_some(found)
    }

    /// Receivers at or above `bound`, with their logs: all cells, and of each class the first
    /// background row for each of its `most` largest values that have one.
    fn candidates(&self, bound: f64, most: usize) -> impl Iterator<Item = (u32, f64)> {
        let is_background = |it: &&u32| self.taken.binary_search_by_key(*it, |it| it.0).is_err();
        let of_class = move |(by_value, shift): (&'a ByValue, f64)| {
            let logs = by_value.iter().rev().map(move |(value, own)| (value.0 + shift, &own.1));
            let reaching = logs.take_while(move |it| it.0 >= bound);
            reaching
                .filter_map(move |(log, own)| Some((*own.iter().find(is_background)?, log)))
                .take(most)
        };
        let cells = self.taken.iter().map(|it| (it.0, it.2)).filter(move |it| it.1 >= bound);
        self.by_value.iter().zip(self.shifts.iter().copied()).flat_map(of_class).chain(cells)
    }
}
