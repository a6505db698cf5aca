//! The margins of a model of sets, in which a set has the intercepts of all its members.

use std::ops::Range;
use std::slice::Chunks;

use ndarray::Array2;
use rayon::prelude::*;

use super::dual::Dual;
use super::joining::Joining;
use super::{DIRECTIONS, Parameters, Sums, check_rows, slabs, sum_slabs};
use crate::design::{Design, Intercepts, Present, RowCursor, RowIdentity, Rows};
use crate::math::{Isa, packed};
use crate::support::{Control, Result, limits};

pub(super) struct BySets {
    /// The levels of each actor. One who can be in no set may have none.
    levels: Vec<Vec<usize>>,
    slabs: Vec<Range<usize>>,
}

/// The rows of one step: sets, or under the polynomial single candidates.
struct Step<'a, const N: usize> {
    rows: &'a Rows<'a>,
    /// What the rows are measured from.
    origin: &'a [f64],
    /// The members of each row, and what their ids lack of those in the whole history.
    members: Chunks<'a, u32>,
    first: usize,
    /// Each row's chance to be in the event, or to be the event.
    shares: &'a [Dual<N>],
    log_total: Dual<N>,
    /// Where an event is several rows.
    joining: Option<&'a Joining<N>>,
}

impl BySets {
    pub fn new(design: &Design, intercepts: &Intercepts) -> Result<Self> {
        let mut work = Vec::new();
        for rows in design.runs().iter().filter_map(|run| run.0.set_rows()) {
            let members = |step: usize| rows.len(step) * rows.columns.observed(step).len();
            work.extend((0..rows.columns.steps.len()).map(|step| members(step) as f64));
        }
        check_rows(work.iter().sum())?;
        let largest = work.iter().copied().fold(0.0, f64::max);
        let bytes = largest * (rayon::current_num_threads() * size_of::<Dual<DIRECTIONS>>()) as f64;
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
        let zeros = |count: usize| vec![Dual::ZERO; count];
        sum_slabs(&self.slabs, |slab| {
            let (mut value, mut of_actors) = (Dual::ZERO, zeros(self.levels.len()));
            let mut of_statistics = zeros(at.centre.len());
            self.each_step(
                slab,
                at,
                control,
                #[inline(always)]
                |step| {
                    value -= step.log_total;
                    for (own, &share) in step.members.zip(step.shares) {
                        own.iter().for_each(|&it| of_actors[step.first + it as usize] += share);
                    }
                    for (k, (sum, origin)) in of_statistics.iter_mut().zip(step.origin).enumerate()
                    {
                        let terms = step.shares.iter().zip(step.rows.column(k));
                        *sum += terms.fold(Dual::ZERO, |sum, (&it, x)| sum + it * (x - origin));
                    }
                },
            )?;
            let mut expected = zeros(at.intercepts.len());
            for (levels, own) in self.levels.iter().zip(of_actors) {
                levels.iter().for_each(|&level| expected[level] += own);
            }
            Ok(Some(Sums { value, expected, of_statistics }))
        })
    }

    /// Levels by levels: the covariance of their numbers of members, summed over the events.
    pub fn information(&self, at: &Parameters<0>, control: &Control) -> Result<Array2<f64>> {
        let actors = self.levels.len();
        let of_slab = |slab: &Range<usize>| {
            let (mut sums, mut means, mut pairs) =
                (vec![0.0; packed::len(actors)], Vec::new(), Vec::new());
            self.each_step(
                slab.clone(),
                at,
                control,
                #[inline(always)]
                |step| {
                    means.clear();
                    for (own, share) in step.members.clone().zip(step.shares) {
                        means.resize(means.len().max(own[own.len() - 1] as usize + 1), 0.0);
                        for (count, &one) in (1..).zip(own) {
                            means[one as usize] += share.value;
                            let row =
                                &mut sums[packed::at(step.first + one as usize, step.first)..];
                            own[..count].iter().for_each(|&it| row[it as usize] += share.value);
                        }
                    }
                    for (one, &mean) in means.iter().enumerate().filter(|it| *it.1 > 0.0) {
                        let row = &mut sums[packed::at(step.first + one, step.first)..];
                        packed::add_scaled(&mut row[..=one], -mean, &means[..=one]);
                    }
                    let Some(joining) = step.joining else { return };
                    let ids = Vec::from_iter(step.members.map(|own| step.first + own[0] as usize));
                    joining.each_with_earlier(&mut pairs, |one, chances| {
                        let row = &mut sums[packed::len(ids[one])..];
                        ids.iter().zip(chances).for_each(|(&other, chance)| row[other] += chance);
                    });
                },
            )?;
            Ok(sums)
        };
        let mut found = Array2::zeros((at.intercepts.len(), at.intercepts.len()));
        for sums in self.slabs.par_iter().map(of_slab).collect::<Result<Vec<_>>>()? {
            for ((one, other), &sum) in packed::unpack(&sums, actors).indexed_iter() {
                let levels = itertools::iproduct!(&self.levels[one], &self.levels[other]);
                levels.for_each(|(&k, &l)| found[[k, l]] += sum);
            }
        }
        Ok(found)
    }

    fn each_step<const N: usize>(
        &self,
        slab: Range<usize>,
        at: &Parameters<N>,
        control: &Control,
        mut visit: impl FnMut(Step<N>),
    ) -> Result<()> {
        let sum =
            |own: &Vec<usize>| own.iter().fold(Dual::ZERO, |sum, &it| sum + at.intercepts[it]);
        let (design, of_actors) = (at.design, Vec::from_iter(self.levels.iter().map(sum)));
        let (mut cursor, mut present) = (RowCursor::new(design), Present::default());
        let (mut logs, mut joining) = (Vec::new(), Joining::default());
        Isa::best().run(
            #[inline(always)]
            || {
                for step in slab {
                    control.check()?;
                    let (own, own_step) = design.pool().map_or((design, step), |it| it.at(step));
                    let (sets, rows) = (own.set_rows().expect("it has sets"), cursor.rows(step));
                    let (first, size) =
                        (design.first_actor(own) as usize, sets.columns.observed(own_step).len());
                    if own_step == 0 {
                        present = Present::default();
                    }
                    let (chosen, candidates) =
                        (sets.sets().map(|it| &it[own_step]), &mut Vec::new());
                    let (members, parts) = match chosen {
                        Some(chosen) => (chosen.members.chunks(size), 1),
                        None => {
                            candidates.extend(present.choice(&sets.columns, own_step).candidates());
                            (candidates.chunks(1), size)
                        }
                    };
                    let origin = Vec::from_iter(at.origin(step).iter().map(|it| it / parts as f64));
                    logs.clear();
                    logs.extend(members.clone().map(|own| {
                        own.iter().fold(Dual::ZERO, |sum, &it| sum + of_actors[first + it as usize])
                    }));
                    for (k, (origin, &beta)) in origin.iter().zip(&at.beta).enumerate() {
                        let terms = logs.iter_mut().zip(rows.column(k));
                        terms.for_each(|(sum, x)| *sum += beta * (x - origin));
                    }
                    let weights = chosen.into_iter().flat_map(|it| it.log_weights());
                    logs.iter_mut().zip(weights).for_each(|(log, weight)| log.value += weight);
                    let log_total = if parts == 1 {
                        into_shares(&mut logs)
                    } else {
                        joining.open(&mut logs, size)
                    };
                    let (joining, shares) = ((parts > 1).then_some(&joining), &logs);
                    visit(Step {
                        rows: &rows,
                        origin: &origin,
                        members,
                        first,
                        shares,
                        log_total,
                        joining,
                    });
                }
                Ok(())
            },
        )
    }
}

/// Turns the logs of rates into their shares. Returns the log of their total.
#[inline(always)]
fn into_shares<const N: usize>(logs: &mut [Dual<N>]) -> Dual<N> {
    let top = Dual::constant(logs.iter().fold(f64::MIN, |top, log| log.value.max(top)));
    logs.iter_mut().for_each(|log| *log = (*log - top).exp());
    let total = logs.iter().fold(Dual::ZERO, |sum, &rate| sum + rate);
    let scale = total.recip();
    logs.iter_mut().for_each(|rate| *rate = *rate * scale);
    top + total.ln()
}
