//! The grid to which times are rounded, such as seconds, days or calendar months.

use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::math::Isa;
use crate::support::{Error, Result, quoted, refuse};

/// The share of the gaps that must be whole multiples of the step.
const SHARE: f64 = 0.95;

/// How far a gap may be from a multiple, in steps.
const TOLERANCE: f64 = 0.1;

/// So many gaps, spread over the history, stand for all.
const MOST_GAPS: usize = 4096;

/// Any step is found that goes up to this often into the short gaps. Finer ones must be decimal.
const MOST_MULTIPLES: f64 = 64.0;

/// The step of the grid to which times are rounded. It is 0 for exact times.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Resolution {
    /// In the units of the history's clock.
    Units(f64),
    /// In seconds, for date-times.
    Seconds(f64),
}

impl FromStr for Resolution {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match humantime::parse_duration(text) {
            Ok(length) => Ok(Self::Seconds(length.as_secs_f64())),
            Err(_) => refuse!(
                "resolution {} is neither a number nor a length of time such as '1 day'",
                quoted(text)
            ),
        }
    }
}

impl Resolution {
    /// `unit` is the clock's unit in seconds, if it has one.
    pub(super) fn in_units(self, unit: Option<f64>) -> Result<f64> {
        let step = match (self, unit) {
            (Self::Units(step), _) => step,
            (Self::Seconds(step), Some(unit)) => step / unit,
            (Self::Seconds(_), None) => {
                refuse!("resolution can be a length of time only beside date-times; give a number")
            }
        };
        if !(step >= 0.0 && step.is_finite()) {
            refuse!("resolution is {step}; it must be 0 or more, and finite");
        }
        Ok(step)
    }
}

/// The largest step of which nearly all gaps between the rising times of each run are whole
/// multiples, or else 0. `decimal` is 1 on the scale in which the times were written down.
pub(super) fn detect(runs: &[&[f64]], decimal: f64) -> f64 {
    let count: usize = runs.iter().map(|times| times.len() - 1).sum();
    let all = runs.iter().flat_map(|times| times.windows(2)).map(|pair| pair[1] - pair[0]);
    // Multiples of the golden ratio fall in with no rhythm of the data.
    let share = MOST_GAPS as f64 / count as f64;
    let is_kept = |index: usize| (index as f64 * 0.618_033_988_749_895).fract() < share;
    let kept = all.enumerate().filter(|&(index, _)| is_kept(index)).map(|(_, gap)| gap);
    let sorted = Vec::from_iter(kept.sorted_unstable_by(f64::total_cmp));
    if sorted.is_empty() {
        return 0.0;
    }
    let ends = runs.iter().flat_map(|times| [times[0], times[times.len() - 1]]);
    let noise = 2.0 * f64::EPSILON * ends.fold(0.0, |size: f64, time| size.max(time.abs()));
    let strays = sorted.len() - (SHARE * sorted.len() as f64).ceil() as usize;
    let gaps = Gaps { sorted, strays, noise };
    gaps.coarse_step().or_else(|| gaps.decimal_step(decimal)).unwrap_or(0.0)
}

struct Gaps {
    sorted: Vec<f64>,
    /// How many may be no multiple of the step.
    strays: usize,
    /// How far floats can have moved a gap.
    noise: f64,
}

/// The number of steps in a gap, if that is nearly whole.
#[inline(always)]
fn multiple(gap: f64, step: f64) -> Option<f64> {
    let count = (gap / step).round();
    ((count >= 1.0) & ((gap / step - count).abs() <= TOLERANCE * (1.0 + 1e-9))).then_some(count)
}

/// The next step below `step` of which `gap` is a multiple. It is NaN if `gap` is one already.
#[inline(always)]
fn next_fit(gap: f64, step: f64) -> f64 {
    let next = gap / ((gap / step + TOLERANCE).floor() + 1.0 - TOLERANCE);
    if multiple(gap, step).is_some() { f64::NAN } else { next }
}

impl Gaps {
    fn multiples(&self, step: f64) -> impl Iterator<Item = (f64, f64)> {
        self.sorted.iter().filter_map(move |&gap| Some((gap, multiple(gap, step)?)))
    }

    fn fits(&self, step: f64) -> bool {
        self.nearly_all(|gap| multiple(gap, step).is_some())
    }

    fn nearly_all(&self, holds: impl Fn(f64) -> bool) -> bool {
        self.sorted.iter().filter(|&&gap| !holds(gap)).nth(self.strays).is_none()
    }

    /// Lowers the step from the largest that could fit, each time as far as no fit lies between.
    fn coarse_step(&self) -> Option<f64> {
        let (count, short) = (self.sorted.len(), self.sorted[self.strays]);
        // A gap is near a multiple of any step with chance 1 in 5, so few gaps show few multiples.
        let finest = short / (0.01 * 5f64.powf(count as f64 - 1.0)).clamp(4.0, MOST_MULTIPLES);
        let (mut step, mut later) = (short / (1.0 - TOLERANCE), Vec::new());
        for _ in 0..10_000 {
            // The short gaps rule out the most at a time, and mostly suffice.
            let next = [count.min(4 * self.strays + 16), count].into_iter().find_map(|looked_at| {
                self.sorted[..looked_at].clone_into(&mut later);
                Isa::best().run(
                    #[inline(always)]
                    || later.iter_mut().for_each(|gap| *gap = next_fit(*gap, step)),
                );
                later.retain(|it| !it.is_nan());
                (later.len() > self.strays)
                    .then(|| *later.select_nth_unstable_by(self.strays, f64::total_cmp).1)
            });
            match next {
                None => return Some(self.nominal(step)),
                Some(next) if next < finest.max(10.0 * self.noise) => return None,
                Some(next) => step = next,
            }
        }
        None
    }

    /// The step that was meant, among the many near `largest` that fit.
    fn nominal(&self, largest: f64) -> f64 {
        let ratio = |found: &[(f64, f64)]| {
            found.iter().map(|it| it.0).sum::<f64>() / found.iter().map(|it| it.1).sum::<f64>()
        };
        let near = Vec::from_iter(self.multiples(largest));
        let shortest = &near[..near.partition_point(|it| it.1 == near[0].1)];
        let usual = shortest[shortest.len() / 2].0 / near[0].1;
        let is_exact = |&(gap, count): &(f64, f64)| {
            (gap - count * usual).abs() <= (1.0 + count) * self.noise + 1e-6 * usual
        };
        let exact = Vec::from_iter(self.multiples(usual).filter(is_exact));
        // Calendar months have no exact step, and their mean serves.
        let step = ratio(if 4 * exact.len() >= 3 * self.sorted.len() { &exact } else { &near });
        [self.rounded(step), step].into_iter().find(|&it| self.fits(it)).unwrap_or(largest)
    }

    /// The shortest decimal within the noise, such as 0.1 for 0.09999999999999964.
    fn rounded(&self, step: f64) -> f64 {
        let decimals = (0..17).filter_map(|digits| format!("{step:.digits$e}").parse::<f64>().ok());
        decimals.into_iter().find(|it| (it - step).abs() <= self.noise).unwrap_or(step)
    }

    /// The largest multiple of a power of ten that fits, as for seconds between events days apart.
    fn decimal_step(&self, decimal: f64) -> Option<f64> {
        let short = self.sorted[self.strays];
        let top = (short / decimal).log10().floor() as i32;
        let powers = (0..17).map(|lower| decimal * 10f64.powi(top - lower));
        let is_exact = |step: f64| {
            let allowed = 2.0 * self.noise + 1e-6 * step;
            self.nearly_all(|gap| {
                multiple(gap, step).is_some_and(|it| (gap - it * step).abs() <= allowed)
            })
        };
        // Any gap is within the noise of a multiple of a finer step.
        let finest = self.noise * if self.sorted.len() < 20 { 1e4 } else { 10.0 };
        let is_whole = self.sorted.iter().all(|gap| gap.fract() == 0.0);
        let mut powers = powers.take_while(|&step| step > finest || (is_whole && step >= 1.0));
        let step = powers.find(|&step| is_exact(step))?;
        // Whichever few gaps are strays, one of these blocks is likely to have none.
        let counts = Vec::from_iter(self.multiples(step).map(|it| it.1 as u64));
        let blocks = (0..counts.len().div_ceil(12)).take(32);
        let divisors = blocks.map(|first| {
            counts[first..].iter().step_by(counts.len().div_ceil(12)).fold(0, |a, &b| gcd(a, b))
        });
        let larger = divisors.sorted_unstable().rev().dedup().map(|divisor| divisor as f64 * step);
        Some(self.rounded(larger.into_iter().find(|&it| self.fits(it)).unwrap_or(step)))
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn times(count: usize, mean_gap: f64, seed: u64) -> Vec<f64> {
        let (mut random, mut time) = (ChaCha8Rng::seed_from_u64(seed), 0.0);
        Vec::from_iter((0..count).map(|_| {
            time += mean_gap * random.sample::<f64, _>(rand_distr::Exp1);
            time
        }))
    }

    #[test]
    fn rounded_times_give_their_step_however_sparse_and_far_from_zero() {
        for (step, steps_per_gap, start) in itertools::iproduct!(
            [0.001, 0.25, 1.0, 20.0, 60.0],
            [0.3, 4.0, 300.0, 1e5],
            [0.0, 1.6e9]
        ) {
            let rounded =
                times(500, steps_per_gap, 1).into_iter().map(|it| start + step * it.ceil());
            let found = detect(&[&Vec::from_iter(rounded.dedup())], 1.0);
            assert!(
                (found / step - 1.0).abs() < 1e-9,
                "{found} for {step}, {steps_per_gap}, {start}"
            );
        }
    }

    #[test]
    fn exact_times_have_no_step() {
        for (count, seed) in itertools::iproduct!([12, 30, 1000, 20_000], 0..10) {
            assert_eq!(detect(&[&times(count, 3.0, seed)], 1.0), 0.0, "{count}, {seed}");
        }
    }

    #[test]
    fn summer_time_a_stray_and_calendar_months_do_not_hide_the_grid() {
        let hour = |day: f64| 24.0 * day - f64::from((100.0..300.0).contains(&(day % 365.0)));
        let mut days =
            Vec::from_iter(times(600, 2.0, 2).into_iter().map(f64::ceil).dedup().map(hour));
        days[50] += 7.3;
        assert_eq!(detect(&[&days], 1.0), 24.0);
        let lengths = [31.0, 28.0, 31.0, 30.0, 31.0, 30.0, 31.0, 31.0, 30.0, 31.0, 30.0, 31.0];
        let first_day = |month: f64| lengths.iter().cycle().take(month as usize).sum::<f64>();
        let months = Vec::from_iter(times(200, 1.0, 3).into_iter().map(first_day).dedup());
        assert!((detect(&[&months], 1.0) - 30.42).abs() < 0.05);
    }

    #[test]
    fn a_step_need_not_be_a_gap() {
        assert_eq!(detect(&[&[0.0, 2.0, 5.0, 10.0]], 1.0), 1.0);
        assert_eq!(detect(&[&[0.0, 1.0, 10.0, 19.0, 20.0]], 1.0), 1.0);
        assert_eq!(detect(&[&[7.0]], 1.0), 0.0);
    }
}
