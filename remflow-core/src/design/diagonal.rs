//! Pair features that are extreme between an actor and itself, as the reciprocal of a distance is.
//!
//! The *diagonal* is no row, so the background adds it with all pairs and takes it off again. Such
//! values would cancel the sums of squares, and so they are replaced by 0.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::expr::{Binary, Expr, PerActor, Unary};
use super::program::{BATCH, Leaves, Machine, Program};
use super::raw_values::{NO_CELL, RawValues, TapeValues};
use super::split::Split;
use super::tape::Tape;
use super::track::{ActorKeys, Recorder};
use crate::data::{Dyad, Side};
use crate::math::Isa;

/// The squares of the diagonal may sum to this many times those of some rows.
const EXTREME: f64 = 1e6;

/// A check takes three rows for each actor. Values that change more often than this are sampled.
const MOST_CHECKS: usize = 16;

/// 0 between an actor and itself if some pair feature of `exprs` is extreme there, and else 1.
/// `None` if none is.
pub(super) fn extreme_diagonal_mask(exprs: &[Expr], leaves: &Leaves, tape: &Tape) -> Option<Expr> {
    let pairs = exprs.iter().filter_map(Split::of).map(|it| it.pair).filter(|it| !it.is(0.0));
    let pairs = Some(Vec::from_iter(pairs)).filter(|it| !it.is_empty())?;
    let program = Program::new(&pairs, &mut leaves.clone());
    let machine = |pair| Machine::new(&Program::new([pair], &mut leaves.clone()), Isa::best());
    let mut machines = Vec::from_iter(pairs.iter().map(machine));
    let (mut raw, mut extreme) = (TapeValues::new(tape), BTreeSet::new());
    for step in steps_to_check(&program, tape) {
        raw.seek_actors(tape, step);
        for machine in &mut machines {
            extreme.extend(extreme_actors(machine, &raw, tape.actors.owners as u32));
        }
    }
    extreme.first()?;
    // The other actors all have 0, so that their classes stay whole.
    let mut numbers = Recorder::with(ActorKeys);
    extreme.into_iter().for_each(|actor| numbers.set(actor, f64::from(actor + 1)));
    numbers.end_time_point(tape.steps);
    let numbers = PerActor::new(numbers.finish());
    let is_extreme = numbers.sender.clone().map(Unary::Positive);
    Some(Expr::constant(1.0) - is_extreme * numbers.combine(Binary::Equal))
}

/// Some of the steps at which the features change, and those with each leaf's largest value.
fn steps_to_check(program: &Program, tape: &Tape) -> BTreeSet<usize> {
    let mut largest = vec![None; tape.actors.leaves];
    for leaf in Side::BOTH.into_iter().flat_map(|side| program.leaves_of(side)) {
        largest[leaf] = Some((0.0, 0));
    }
    let (mut steps, moves) = (Vec::new(), program.reads_series());
    for step in 0..tape.steps {
        let mut is_new = step == 0 || moves;
        for change in tape.actors.at(step) {
            let Some(most) = &mut largest[change.leaf as usize] else { continue };
            is_new = true;
            if change.value.abs() > most.0 {
                *most = (change.value.abs(), step);
            }
        }
        steps.extend(is_new.then_some(step));
    }
    let spaced = steps.iter().rev().step_by(steps.len().div_ceil(MOST_CHECKS).max(1));
    spaced.copied().chain(largest.into_iter().flatten().map(|it| it.1)).collect()
}

/// The diagonal is compared with the rows between neighbouring ids, and with all rows of the actor
/// who is farthest from those. So it is not extreme if that actor's class has another member.
fn extreme_actors(feature: &mut Machine, raw: &TapeValues, actors: u32) -> Vec<u32> {
    let mut rows = values_on(feature, raw, (0..actors).map(|it| Dyad::new(it, (it + 1) % actors)));
    let origin = rows[0];
    let square = |value: &f64| (value - origin).powi(2);
    let diagonal = values_on(feature, raw, (0..actors).map(|it| Dyad::new(it, it)));
    let diagonal = Vec::from_iter(diagonal.iter().map(square));
    let farthest = diagonal.iter().copied().position_max_by(f64::total_cmp).unwrap_or(0) as u32;
    let others = (0..actors).filter(|&it| it != farthest);
    let of_farthest = others.flat_map(|it| Dyad::new(farthest, it).orders(true));
    rows.extend(values_on(feature, raw, of_farthest));
    // Rows that are all alike give no scale, as with an indicator of few matches.
    let bound = EXTREME * rows.iter().map(square).sum::<f64>();
    if bound == 0.0 || diagonal.iter().sum::<f64>() <= bound {
        return Vec::new();
    }
    let is_mild = |&actor: &u32| diagonal[actor as usize] <= bound / f64::from(actors);
    (0..actors).filter(|it| !is_mild(it)).collect()
}

fn values_on(
    feature: &mut Machine,
    raw: &TapeValues,
    dyads: impl Iterator<Item = Dyad>,
) -> Vec<f64> {
    let mut values = Vec::new();
    for batch in Vec::from_iter(dyads).chunks(BATCH) {
        raw.load(feature, 0, batch.iter().map(|&it| (it, NO_CELL)));
        feature.run(batch.len());
        values.extend(&feature.output(0)[..batch.len()]);
    }
    values
}
