//! The margins of a model of sets, in which a set has the intercepts of all its members.

use std::ops::Range;

use itertools::izip;

use super::dual::Dual;
use super::{Parameters, Sums, check_rows, slabs, sum_slabs};
use crate::design::{Design, Intercepts, Present, RowCursor, RowIdentity, Rows};
use crate::math::Isa;
use crate::sums::sets::shift_for_size;
use crate::support::{Control, Result, limits};

pub(super) struct BySets {
    /// The levels of each actor. One who can be in no set may have none.
    levels: Vec<Vec<usize>>,
    slabs: Vec<Range<usize>>,
}

impl BySets {
    pub fn new(design: &Design, intercepts: &Intercepts) -> Result<Self> {
        let mut work = Vec::new();
        for rows in design.runs().iter().filter_map(|run| run.0.set_rows()) {
            let members = |step: usize| rows.len(step) * rows.columns.observed(step).len();
            work.extend((0..rows.columns.steps.len()).map(|step| members(step) as f64));
        }
        check_rows(work.iter().sum())?;
        let largest =
            work.iter().copied().fold(0.0, f64::max) * rayon::current_num_threads() as f64;
        let bytes = largest * size_of::<Dual<{ super::DIRECTIONS }>>() as f64;
        limits::check_memory("the intercepts of the members of the largest sets", bytes)?;
        let of_actor = |actor| intercepts.of_row(RowIdentity::of_actor(actor)).flatten().collect();
        let levels = (0..design.history().actors().len() as u32).map(of_actor).collect();
        Ok(Self { levels, slabs: slabs(&work, intercepts.len() as f64) })
    }

    pub fn pass<const N: usize>(
        &self,
        at: &Parameters<N>,
        control: &Control,
    ) -> Result<Option<Sums<N>>> {
        let sum =
            |own: &Vec<usize>| own.iter().fold(Dual::ZERO, |sum, &it| sum + at.intercepts[it]);
        let of_actors = Vec::from_iter(self.levels.iter().map(sum));
        sum_slabs(&self.slabs, |slab| {
            Isa::best().run(
                #[inline(always)]
                || self.of_slab(slab, at, &of_actors, control).map(Some),
            )
        })
    }

    #[inline(always)]
    fn of_slab<const N: usize>(
        &self,
        slab: Range<usize>,
        at: &Parameters<N>,
        of_actors: &[Dual<N>],
        control: &Control,
    ) -> Result<Sums<N>> {
        let (design, zeros) = (at.design, |count: usize| vec![Dual::ZERO; count]);
        let (mut value, mut expected) = (Dual::ZERO, zeros(of_actors.len()));
        let (mut of_statistics, mut logs, mut table) = (zeros(at.centre.len()), zeros(0), zeros(0));
        let (mut cursor, mut present) = (RowCursor::new(design), Present::default());
        for step in slab {
            control.check()?;
            let (own, own_step) = design.pool().map_or((design, step), |pool| pool.at(step));
            let (sets, rows) = (own.set_rows().expect("it has sets"), cursor.rows(step));
            let (first, size) = (design.first_actor(own), sets.columns.observed(own_step).len());
            if own_step == 0 {
                present = Present::default();
            }
            // Under the polynomial, a row is one of the `size` members.
            let chosen = sets.sets().map(|it| &it[own_step]);
            let candidates = match chosen {
                Some(_) => Vec::new(),
                None => present.choice(&sets.columns, own_step).candidates().collect(),
            };
            let (members, parts) = match chosen {
                Some(chosen) => (chosen.members.chunks(size), 1.0),
                None => (candidates.chunks(1), size as f64),
            };
            let origin = Vec::from_iter(at.origin(step).iter().map(|it| it / parts));
            logs.clear();
            logs.extend(members.clone().map(|own| {
                own.iter().fold(Dual::ZERO, |sum, &it| sum + of_actors[(first + it) as usize])
            }));
            add_statistics(&mut logs, &rows, &origin, &at.beta);
            value -= match chosen {
                Some(chosen) => into_shares(&mut logs, chosen.log_weights()),
                None => into_chances_to_join(&mut logs, size, &mut table),
            };
            for (own, &share) in members.zip(&logs) {
                own.iter().for_each(|&it| expected[(first + it) as usize] += share);
            }
            for (k, (sum, origin)) in of_statistics.iter_mut().zip(&origin).enumerate() {
                let terms = logs.iter().zip(rows.column(k));
                *sum += terms.fold(Dual::ZERO, |sum, (&share, x)| sum + share * (x - origin));
            }
        }
        let mut of_levels = zeros(at.intercepts.len());
        for (levels, expected) in self.levels.iter().zip(expected) {
            levels.iter().for_each(|&level| of_levels[level] += expected);
        }
        Ok(Sums { value, expected: of_levels, of_statistics })
    }
}

#[inline(always)]
fn add_statistics<const N: usize>(
    logs: &mut [Dual<N>],
    rows: &Rows,
    origin: &[f64],
    beta: &[Dual<N>],
) {
    for (k, (origin, &beta)) in origin.iter().zip(beta).enumerate() {
        logs.iter_mut().zip(rows.column(k)).for_each(|(sum, x)| *sum += beta * (x - origin));
    }
}

/// Turns the predictors of weighted sets into their shares. Returns the log of their total rate.
#[inline(always)]
fn into_shares<const N: usize>(
    logs: &mut [Dual<N>],
    log_weights: impl Iterator<Item = f64>,
) -> Dual<N> {
    logs.iter_mut().zip(log_weights).for_each(|(log, weight)| log.value += weight);
    let top = Dual::constant(logs.iter().fold(f64::MIN, |top, log| log.value.max(top)));
    logs.iter_mut().for_each(|log| *log = (*log - top).exp());
    let total = logs.iter().fold(Dual::ZERO, |sum, &rate| sum + rate);
    let scale = total.recip();
    logs.iter_mut().for_each(|rate| *rate = *rate * scale);
    top + total.ln()
}

/// Turns the candidates' predictors into their chances to be in a set of `size`. Returns the log of
/// the total rate of all sets.
///
/// The candidates join independently, at odds that make this size a likely one, so that all terms of
/// the polynomial's recursion are probabilities (Chen, Dempster and Liu 1994).
#[inline(always)]
fn into_chances_to_join<const N: usize>(
    logs: &mut [Dual<N>],
    size: usize,
    before: &mut Vec<Dual<N>>,
) -> Dual<N> {
    if size == 1 {
        return into_shares(logs, std::iter::repeat(0.0));
    }
    let finite = Vec::from_iter(logs.iter().map(|log| log.value).filter(|log| log.is_finite()));
    let shift = shift_for_size(&finite, size as f64);
    let (mut log_scale, mut stays_out) = (-(size as f64) * shift, Vec::with_capacity(logs.len()));
    for log in logs.iter_mut() {
        let odds = log.value + shift;
        let lesser = (-odds.abs()).exp();
        let chances = [lesser / (1.0 + lesser), 1.0 / (1.0 + lesser)];
        let joins = chances[usize::from(odds > 0.0)];
        *log = log.chain(joins, joins);
        stays_out.push(chances[usize::from(odds <= 0.0)]);
        log_scale += odds.max(0.0) + lesser.ln_1p();
    }
    // The chance that 0, 1, ... of the candidates so far have joined.
    let take_in = |chances: &mut [Dual<N>], joins: Dual<N>, stays_out: f64| {
        (1..=size).rev().for_each(|k| chances[k] = chances[k] * stays_out + chances[k - 1] * joins);
        chances[0] = chances[0] * stays_out;
    };
    let nobody = Vec::from_iter((0..=size).map(|k| Dual::constant(f64::from(k == 0))));
    let (mut all, mut after) = (nobody.clone(), nobody);
    before.clear();
    for (&joins, &stays_out) in logs.iter().zip(&stays_out) {
        before.extend_from_slice(&all[..size]);
        take_in(&mut all, joins, stays_out);
    }
    let scale = all[size].recip();
    for (log, &stays_out, before) in izip!(logs, &stays_out, before.chunks(size)).rev() {
        let others = before.iter().zip(after[..size].iter().rev());
        let (joins, others) = (*log, others.fold(Dual::ZERO, |sum, (&a, &b)| sum + a * b));
        *log = joins * others * scale;
        take_in(&mut after, joins, stays_out);
    }
    Dual::constant(log_scale) + all[size].ln()
}
