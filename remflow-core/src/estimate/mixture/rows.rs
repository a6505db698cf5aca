//! The likelihood of the rows of each level under each class.
//!
//! In exact time it is the model's own. An ordinal likelihood does not factor by level, so there
//! each row is a Bernoulli trial with a logit link, and each class has an intercept for each step.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, aview1, s};

use crate::control::Control;
use crate::error::Result;
use crate::estimate::newton::FIRST_RADIUS;
use crate::likelihood::Derivatives;
use crate::simd::{Isa, padded};
use crate::spans::{Batch, Lane, Spans};
use crate::statistics::Statistics;
use crate::{linalg, packed};

/// A step's intercept moves by at most this in one round.
const INTERCEPT_RADIUS: f64 = 10.0;

/// A class expects at least this many events at a step, so that its intercept stays finite.
const FEWEST_EVENTS: f64 = 1e-12;

/// The share that is added to the diagonal of the information of a class that is dying out.
const DAMPING: f64 = 1e-10;

/// A coefficient whose standard error is above this, in units of the predictor, is running off.
const UNDETERMINED: f64 = 100.0;

/// The parameters of a class are its centred coefficients and then, in ordinal time, its intercepts.
pub(super) struct Rows<'a> {
    pub statistics: &'a Statistics,
    pub spans: Spans,
    pub centre: &'a [f64],
    pub ranges: &'a [f64],
    pub levels: usize,
    /// The level of each scored event.
    pub of_events: Vec<usize>,
    pub control: &'a Control,
}

/// One class's weighted likelihood, with the intercepts of steps eliminated.
struct Quadratic {
    fixed: Derivatives,
    /// For each step: how its intercept would move alone, and then the mean of x that β moves it by.
    steps: Array2<f64>,
}

impl Rows<'_> {
    fn origin(&self, step: usize) -> &[f64] {
        if self.statistics.is_ordinal() {
            self.statistics.observed().reference(step)
        } else {
            self.centre
        }
    }

    /// The step, the level and the centred statistics of each event. A trial succeeds only once.
    fn events(&self) -> impl Iterator<Item = (usize, usize, Array1<f64>)> {
        let observed = self.statistics.observed();
        (0..self.statistics.time_points()).flat_map(move |step| {
            let key = |&event: &usize| match self.statistics.is_ordinal() {
                true => observed.rows(step)[event - observed.events(step).start],
                false => event as u64,
            };
            let events = Vec::from_iter(observed.events(step).unique_by(key)).into_iter();
            events.map(move |event| {
                (
                    step,
                    self.of_events[event],
                    &observed.values.row(event) - &aview1(self.origin(step)),
                )
            })
        })
    }

    fn is_idle(&self, batch: &Batch) -> bool {
        self.statistics.is_ordinal() && self.statistics.observed().rows(batch.step()).is_empty()
    }

    /// μ in exact time, and the odds in ordinal time.
    fn rates(&self, batch: &Batch, parameters: ArrayView1<f64>) -> Lane {
        let (beta, intercepts) =
            parameters.to_slice().expect("the layout is standard").split_at(self.centre.len());
        let Some(&intercept) = intercepts.get(batch.step()) else {
            return self.spans.expected(batch, self.centre, beta);
        };
        let mut odds = batch.predictors(self.origin(batch.step()), beta, intercept);
        batch.exponentiate(&mut odds);
        odds
    }

    /// Adds the intercepts that go with classes by coefficients.
    pub fn completed(&self, coefficients: Array2<f64>) -> Result<Array2<f64>> {
        let (classes, count) = coefficients.dim();
        let steps = if self.statistics.is_ordinal() { self.statistics.time_points() } else { 0 };
        let mut parameters = Array2::zeros((classes, count + steps));
        parameters.slice_mut(s![.., ..count]).assign(&coefficients);
        if steps > 0 {
            let totals = self.spans.sum(
                || vec![0.0; classes * steps],
                self.control,
                |totals, batch| {
                    for (class, own) in parameters.outer_iter().enumerate() {
                        totals[class * steps + batch.step()] +=
                            self.rates(batch, own).iter().sum::<f64>();
                    }
                },
            )?;
            for (at, total) in totals.into_iter().enumerate().filter(|&(_, total)| total > 0.0) {
                let events = self.statistics.observed().rows(at % steps).len().max(1) as f64;
                parameters[[at / steps, count + at % steps]] = (events / total).ln();
            }
        }
        Ok(parameters)
    }

    /// Levels by classes.
    pub fn log_likelihoods(&self, parameters: &Array2<f64>) -> Result<Array2<f64>> {
        let (classes, count) = (parameters.nrows(), self.centre.len());
        let sums = self.spans.sum(
            || vec![0.0; self.levels * classes],
            self.control,
            |sums, batch| {
                for (class, own) in
                    parameters.outer_iter().enumerate().filter(|_| !self.is_idle(batch))
                {
                    let mut losses = self.rates(batch, own);
                    if self.statistics.is_ordinal() {
                        let length = padded(batch.len);
                        Isa::best().log1p(&losses.clone()[..length], &mut losses[..length]);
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

    fn quadratics(
        &self,
        parameters: &Array2<f64>,
        posterior: &Array2<f64>,
    ) -> Result<Vec<Quadratic>> {
        let (count, steps) = (self.centre.len(), parameters.ncols() - self.centre.len());
        let (whole, side) = (packed::len(count + 1), count + 1);
        // For each class: the moments under the variances, then for each step the sums of (1, x)
        // under the means and under the variances.
        let width = whole + 2 * side * steps;
        let sums = self.spans.sum(
            || vec![0.0; parameters.nrows() * width],
            self.control,
            |sums, batch| {
                let classes =
                    parameters.outer_iter().zip(posterior.columns()).zip(sums.chunks_mut(width));
                for ((own, shares), sums) in classes.filter(|_| !self.is_idle(batch)) {
                    let (mut weights, origin) = (self.rates(batch, own), self.origin(batch.step()));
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
        let of_class = |(sums, shares): (&[f64], ArrayView1<f64>)| {
            let mut fixed = Derivatives::from_packed(&sums[..whole], count, Vec::new());
            fixed
                .gradient
                .iter_mut()
                .for_each(|score| *score *= if steps == 0 { -1.0 } else { 0.0 });
            let mut events = vec![FEWEST_EVENTS; self.statistics.time_points()];
            for (step, level, event) in self.events() {
                packed::add_scaled(&mut fixed.gradient, shares[level], &event.to_vec());
                events[step] += shares[level];
            }
            let by_step = ArrayView2::from_shape((steps, 2 * side), &sums[whole..])
                .expect("each step has its sums");
            eliminate_intercepts(fixed, by_step, &events)
        };
        Ok(sums.chunks(width).zip(posterior.columns()).map(of_class).collect())
    }

    /// The change of each class's parameters towards the maximum of its weighted likelihood.
    pub fn newton_step(
        &self,
        parameters: &Array2<f64>,
        posterior: &Array2<f64>,
    ) -> Result<Array2<f64>> {
        let (mut changes, count) = (Array2::zeros(parameters.dim()), self.centre.len());
        for (mut all, class) in
            changes.outer_iter_mut().zip(self.quadratics(parameters, posterior)?)
        {
            let mut change = covariance(&class)
                .map_or_else(|| Array1::zeros(count), |it| it.dot(&aview1(&class.fixed.gradient)));
            change *= (FIRST_RADIUS / change.abs().dot(&aview1(self.ranges))).min(1.0);
            all.slice_mut(s![count..])
                .assign(&(&class.steps.column(0) - class.steps.slice(s![.., 1..]).dot(&change)));
            all.slice_mut(s![..count]).assign(&change);
        }
        Ok(changes)
    }

    /// The classes whose events leave a coefficient open.
    pub fn undetermined(
        &self,
        parameters: &Array2<f64>,
        posterior: &Array2<f64>,
    ) -> Result<Vec<usize>> {
        let is_open = |class: &Quadratic| {
            covariance(class).is_none_or(|it| {
                (it.diag().sqrt() * aview1(self.ranges)).iter().any(|&error| error > UNDETERMINED)
            })
        };
        let parameters = parameters.as_standard_layout().into_owned();
        Ok(self.quadratics(&parameters, posterior)?.iter().positions(is_open).collect())
    }
}

fn covariance(class: &Quadratic) -> Option<Array2<f64>> {
    let mut information = class.fixed.information_matrix();
    information.diag_mut().mapv_inplace(|it| it * (1.0 + DAMPING) + f64::MIN_POSITIVE.sqrt());
    linalg::inverse(&information)
}

fn eliminate_intercepts(
    mut fixed: Derivatives,
    by_step: ArrayView2<f64>,
    events: &[f64],
) -> Quadratic {
    let side = fixed.gradient.len() + 1;
    let mut steps = Array2::zeros((by_step.nrows(), side));
    for ((mut own, sums), events) in steps.outer_iter_mut().zip(by_step.outer_iter()).zip(events) {
        let (expected, variance) = (sums[0], sums[side]);
        packed::add_scaled(&mut fixed.gradient, -1.0, &sums.slice(s![1..side]).to_vec());
        if variance > f64::MIN_POSITIVE {
            let mean = (&sums.slice(s![side + 1..]) / variance).to_vec();
            packed::add_scaled(&mut fixed.gradient, expected - events, &mean);
            packed::add_outer(&mut fixed.information, -variance, &mean);
            // Newton's step near the maximum, and exact from afar while successes are rare.
            own[0] = ((events / expected).ln() * expected / variance)
                .clamp(-INTERCEPT_RADIUS, INTERCEPT_RADIUS);
            own.slice_mut(s![1..]).assign(&aview1(&mean));
        }
    }
    Quadratic { fixed, steps }
}
