//! The likelihood of the rows of each level under each class.
//!
//! In exact time it is the model's own. An ordinal likelihood does not factor by level, so there
//! each row is a Bernoulli trial with a logit link, whose intercept is one of its step plus one of
//! its class. Free intercepts for each step and class would reward any even split of the events.

use itertools::Itertools;
use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, Axis, aview1, s};

use super::em::ClassLikelihood;
use super::quadratic::Quadratic;
use crate::design::{Levels, Units};
use crate::estimate::problem::Problem;
use crate::math::{Isa, packed, padded};
use crate::statistics::Statistics;
use crate::sums::{ExposureBatch, ExposureIntervals, Labelling, Lane};
use crate::support::{Control, Result, limits};

/// The parameters of a class are its centred coefficients and then, in ordinal time, its intercepts.
pub(super) struct LevelRows<'a> {
    statistics: Statistics,
    intervals: ExposureIntervals,
    pub centre: Vec<f64>,
    levels: usize,
    /// The level of each scored event.
    of_events: Vec<usize>,
    control: &'a Control,
}

impl<'a> LevelRows<'a> {
    pub fn new(
        problem: &Problem<'a>,
        units: Units,
        levels: Levels,
        classes: usize,
    ) -> Result<Self> {
        let (statistics, count, control) =
            (problem.statistics().clone(), levels.len(), problem.control);
        let of_events =
            units.of_events().into_iter().map(|unit| levels.of_units[unit] as usize).collect();
        let labelling = Some(Labelling { units, labels: levels.of_units });
        let intervals =
            ExposureIntervals::new(&statistics, labelling, statistics.is_ordinal(), control)?;
        let bytes = 8.0 * (count * classes) as f64 * (intervals.tables() + 8.0);
        limits::check_memory("the classes of all levels", bytes)?;
        let observed = &statistics.observed().values;
        let centre = match statistics.is_ordinal() {
            true => (observed.sum_axis(Axis(0)) / observed.nrows() as f64).to_vec(),
            false => problem.task.scoring.centre().to_vec(),
        };
        Ok(Self { statistics, intervals, centre, levels: count, of_events, control })
    }

    /// The step, the level and the centred statistics of each event. A trial succeeds only once.
    fn events(&self) -> impl Iterator<Item = (usize, usize, Array1<f64>)> {
        let observed = self.statistics.observed();
        (0..self.statistics.steps()).flat_map(move |step| {
            let key = |&event: &usize| match self.statistics.is_ordinal() {
                true => observed.rows(step)[event - observed.events(step).start],
                false => event as u64,
            };
            let events = Vec::from_iter(observed.events(step).unique_by(key)).into_iter();
            events.map(move |event| {
                (step, self.of_events[event], &observed.values.row(event) - &aview1(&self.centre))
            })
        })
    }

    fn is_idle(&self, batch: &ExposureBatch) -> bool {
        self.statistics.is_ordinal() && self.statistics.observed().rows(batch.step()).is_empty()
    }

    /// μ in exact time, and the odds in ordinal time.
    fn rates(&self, batch: &ExposureBatch, parameters: ArrayView1<f64>) -> Lane {
        let (beta, intercepts) =
            parameters.to_slice().expect("the layout is standard").split_at(self.centre.len());
        let Some(&intercept) = intercepts.get(batch.step()) else {
            return self.intervals.expected(batch, &self.centre, beta);
        };
        let mut odds = batch.predictors(&self.centre, beta, intercept);
        batch.exponentiate(&mut odds);
        odds
    }
}

impl ClassLikelihood for LevelRows<'_> {
    fn completed(&self, coefficients: Array2<f64>) -> Result<Array2<f64>> {
        let (classes, count) = coefficients.dim();
        let steps = if self.statistics.is_ordinal() { self.statistics.steps() } else { 0 };
        let mut parameters = Array2::zeros((classes, count + steps));
        parameters.slice_mut(s![.., ..count]).assign(&coefficients);
        if steps > 0 {
            let add = |totals: &mut [f64], batch: &ExposureBatch| {
                for own in parameters.outer_iter() {
                    totals[batch.step()] += self.rates(batch, own).iter().sum::<f64>();
                }
            };
            let totals = self.intervals.sum(|| vec![0.0; steps], self.control, add)?;
            for (step, total) in totals.into_iter().enumerate().filter(|&(_, total)| total > 0.0) {
                let events = self.statistics.observed().rows(step).len().max(1) * classes;
                parameters.column_mut(count + step).fill((events as f64 / total).ln());
            }
        }
        Ok(parameters)
    }

    fn log_likelihoods(&self, parameters: &Array2<f64>) -> Result<Array2<f64>> {
        let (classes, count) = (parameters.nrows(), self.centre.len());
        let sums = self.intervals.sum(
            || vec![0.0; self.levels * classes],
            self.control,
            |sums, batch| {
                for (class, own) in
                    parameters.outer_iter().enumerate().filter(|_| !self.is_idle(batch))
                {
                    let mut losses = self.rates(batch, own);
                    if self.statistics.is_ordinal() {
                        let (length, odds) = (padded(batch.len), losses);
                        Isa::best().log1p(&odds[..length], &mut losses[..length]);
                    }
                    batch
                        .labels()
                        .zip(&losses)
                        .for_each(|(level, loss)| sums[level * classes + class] -= loss);
                }
            },
        )?;
        let mut sums = Array2::from_shape_vec((self.levels, classes), sums)
            .expect("each level has all classes");
        for (step, level, event) in self.events() {
            for (sum, own) in sums.row_mut(level).iter_mut().zip(parameters.outer_iter()) {
                *sum += event.dot(&own.slice(s![..count])) + own.get(count + step).unwrap_or(&0.0);
            }
        }
        Ok(sums)
    }

    fn quadratic(&self, parameters: &Array2<f64>, posterior: &Array2<f64>) -> Result<Quadratic> {
        let parameters = parameters.as_standard_layout();
        let (count, steps) = (self.centre.len(), parameters.ncols() - self.centre.len());
        let (whole, side) = (packed::len(count + 1), count + 1);
        // For each class: the moments under the variances, then for each step the sums of (1, x)
        // under the means and under the variances.
        let width = whole + 2 * side * steps;
        let sums = self.intervals.sum(
            || vec![0.0; parameters.nrows() * width],
            self.control,
            |sums, batch| {
                let classes =
                    parameters.outer_iter().zip(posterior.columns()).zip(sums.chunks_mut(width));
                for ((own, shares), sums) in classes.filter(|_| !self.is_idle(batch)) {
                    let (mut weights, origin) = (self.rates(batch, own), &self.centre);
                    let (moments, by_step) = sums.split_at_mut(whole);
                    if steps == 0 {
                        weights
                            .iter_mut()
                            .zip(batch.labels())
                            .for_each(|(weight, level)| *weight *= shares[level]);
                        batch.add_moments(&weights, origin, moments);
                        continue;
                    }
                    let mut variances = weights;
                    for ((mean, variance), level) in
                        weights.iter_mut().zip(&mut variances).zip(batch.labels())
                    {
                        let failure = (1.0 + *mean).recip();
                        *mean *= failure * shares[level];
                        *variance = *mean * failure;
                    }
                    let [of_means, of_variances] = [weights, variances].map(|weights| {
                        let mut own = vec![0.0; whole];
                        batch.add_moments(&weights, origin, &mut own);
                        own
                    });
                    packed::add_scaled(moments, 1.0, &of_variances);
                    let firsts = [of_means, of_variances]
                        .into_iter()
                        .flat_map(|own| (0..side).map(move |k| own[packed::len(k)]));
                    by_step[2 * side * batch.step()..]
                        .iter_mut()
                        .zip(firsts)
                        .for_each(|(sum, first)| *sum += first);
                }
            },
        )?;
        let classes = parameters.nrows();
        let sums = ArrayView2::from_shape((classes, width), &sums).expect("each class has sums");
        let mut scores = Array2::zeros((classes, side));
        for (_, level, event) in self.events() {
            for (mut score, &share) in scores.outer_iter_mut().zip(posterior.row(level)) {
                score[0] += share;
                score.slice_mut(s![1..]).scaled_add(share, &event);
            }
        }
        let mut quadratic = Quadratic::new(scores, sums.slice(s![.., ..whole]));
        if steps > 0 {
            let at =
                |(step, kind, at)| sums[[at / side, whole + (2 * step + kind) * side + at % side]];
            let mut events = vec![0.0; steps];
            self.events().for_each(|(step, ..)| events[step] += 1.0);
            quadratic.add_steps(&Array3::from_shape_fn((steps, 2, classes * side), at), &events);
        } else {
            quadratic.subtract_rates();
        }
        Ok(quadratic)
    }
}
