//! Finite mixtures: each level of a group belongs to one of k classes, and every coefficient
//! differs by class.

mod classes;
mod em;
mod events;
mod gating;
mod quadratic;
mod rows;

use ndarray::{Array1, Array2, ArrayView1, Axis};
use serde::{Deserialize, Deserializer};

use super::FitOptions;
use super::bayes::normal_vector;
use super::details::Details;
use super::problem::Problem;
use super::random::RandomTerm;
use super::summary::Fit;
use crate::design::{Group, Levels, Part, Units};
use crate::likelihood::{FIT_PASSES, LevelPasses, Ties};
use crate::math::linalg;
use crate::math::newton::{Maximum, Stop};
use crate::statistics::Statistics;
use crate::support::{Control, Result, Warning, limits, random_stream, refuse};
use em::{ClassLikelihood, Em, EmState};
use events::LevelEvents;
use gating::Gating;
use rows::LevelRows;

pub use classes::Classes;

/// In units of the predictor: about how far the classes start from the plain fit, and the most
/// that one coefficient adds to that.
const FIRST_DISTANCE: f64 = 0.7;
const FIRST_REACH: f64 = 2.0;

/// The classes, and the EM algorithm that finds them.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Mixture {
    /// Whose levels belong to classes. By default the dyads.
    #[serde(deserialize_with = "group_of_formula")]
    pub group: Group,
    /// k; 2 by default.
    pub classes: usize,
    /// Statistics that predict the class of a level, by a multinomial logit. Each must have one
    /// value on all rows of a level.
    #[serde(skip)]
    pub concomitant: Option<Statistics>,
    /// The best of this many random starts is kept. 3 by default.
    pub starts: usize,
    /// The most rounds from one start. 200 by default.
    pub max_rounds: usize,
    /// EM stops when log L changes by less than this times 1 + |log L|. 1e-7 by default.
    pub tolerance: f64,
    /// Fixes the starts.
    pub seed: u64,
}

impl Default for Mixture {
    fn default() -> Self {
        let group = "dyad".parse().expect("that is a group");
        Self {
            group,
            classes: 2,
            concomitant: None,
            starts: 3,
            max_rounds: 200,
            tolerance: 1e-7,
            seed: 0,
        }
    }
}

fn group_of_formula<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Group, D::Error> {
    match RandomTerm::deserialize_all(from)?.as_slice() {
        [first, rest @ ..] if rest.iter().all(|term| term.group == first.group) => {
            Ok(first.group.clone())
        }
        _ => {
            Err(serde::de::Error::custom("a mixture has one group, such as random='~ (1 | dyad)'"))
        }
    }
}

impl Mixture {
    pub(super) fn fit(
        &self,
        statistics: &Statistics,
        options: &FitOptions,
        control: &Control,
    ) -> Result<Fit> {
        let options = &self.checked(statistics, options)?;
        let mut problem = Problem::new(statistics, options, FIT_PASSES, control)?;
        control.begin("levels", 0);
        let is_of_sets = statistics.part() == Part::Set;
        let units = (!is_of_sets).then(|| Units::of(statistics)).transpose()?;
        let (levels, ids) = match &units {
            Some(units) => self.group.levels(units),
            None => self.group.levels_of_steps(statistics),
        };
        if self.classes > levels.len() {
            refuse!(
                "k is {}, but the group '{}' has {} levels",
                self.classes,
                self.group,
                levels.len()
            );
        }
        let gating = Gating::new(self.concomitant.as_ref(), &levels, control)?;
        let (likelihood, centre) = self.likelihood(&problem, units, levels)?;

        let (plain, covariance) = problem.converged_maximum("a mixture")?;
        let (likelihood, ranges) = (&*likelihood, &problem.ranges);
        let (em, mut best) =
            (Em { likelihood, ranges, gating: &gating, options: self, control }, None::<EmState>);
        for start in 0..if self.classes == 1 { 1 } else { self.starts } {
            control
                .begin(format!("mixture, start {} of {}", start + 1, self.starts), self.max_rounds);
            let found = em.run(self.start(start, &plain.beta, &covariance, &problem))?;
            best = best
                .into_iter()
                .chain(found)
                .reduce(|best, next| if next.value > best.value { next } else { best });
        }
        let Some(best) = best else {
            refuse!("every start of the mixture is beyond the range of a float")
        };
        let best = best.by_falling_share();

        let names = statistics.names();
        let weak = likelihood.quadratic(&best.parameters, &best.posterior)?.undetermined(ranges).into_iter().map(|class| {
            Warning::convergence(format!(
                "class {} has too few events, or separates them, so its coefficients mean little; try a smaller k",
                class + 1
            ))
        });
        let (mut warnings, centred) =
            (Vec::from_iter(weak), best.parameters.slice(ndarray::s![.., ..names.len()]));
        let stop = if best.has_converged { Stop::Converged } else { Stop::IterationLimit };
        let fit = problem.summarise(&Maximum {
            beta: centred.row(0).to_vec(),
            stop,
            iterations: best.rounds,
            ..plain
        });
        warnings.extend(fit.warnings.iter().cloned());
        let intercept = |own: ArrayView1<f64>| {
            Some(
                own.get(names.len())?
                    - own.slice(ndarray::s![..names.len()]).dot(&ArrayView1::from(&centre)),
            )
        };
        let intercepts = Array1::from_iter(best.parameters.outer_iter().filter_map(intercept));
        let classes = Classes {
            intercepts: &intercepts - *intercepts.first().unwrap_or(&0.0),
            group: self.group.clone(),
            levels: ids,
            coefficients: problem.centring.matrices()[0].dot(&centred.t()),
            shares: best.shares(),
            concomitant_names: gating.names.clone(),
            concomitant: gating.coefficients(&best.gates),
            posterior: best.posterior,
        };
        let fit = Fit {
            log_likelihood: best.value,
            covariance: problem.unknown(),
            information: problem.unknown(),
            gradient: Array1::from_elem(names.len(), f64::NAN),
            warnings,
            details: Some(Details::Mixture(classes)),
            ..fit
        };
        if is_of_sets {
            return Ok(fit);
        }
        Ok(Fit {
            log_likelihood: best.value + statistics.observed_offsets(),
            null_deviance: if statistics.is_ordinal() { f64::NAN } else { fit.null_deviance },
            observations: statistics
                .steps_of_events()
                .into_iter()
                .map(|step| statistics.rows_at(step) as usize)
                .sum(),
            ties: None,
            ..fit
        })
    }

    /// That of the `levels` of some `units`, or else of the steps, and the statistics at which a
    /// class's intercept is taken.
    fn likelihood<'a>(
        &self,
        problem: &Problem<'a>,
        units: Option<Units>,
        levels: Levels,
    ) -> Result<(Box<dyn ClassLikelihood + 'a>, Vec<f64>)> {
        let Some(units) = units else {
            let passes = LevelPasses::new(&problem.task, levels, problem.control)?;
            return Ok((
                Box::new(LevelEvents::new(passes)),
                problem.task.scoring.centre().to_vec(),
            ));
        };
        let rows = LevelRows::new(problem, units, levels, self.classes)?;
        let centre = rows.centre.clone();
        Ok((Box::new(rows), centre))
    }

    /// The options of the plain fit that it starts from.
    fn checked(&self, statistics: &Statistics, options: &FitOptions) -> Result<FitOptions> {
        if self.group.is_of_both_actors(statistics.part()) {
            refuse!(
                "the group '{}' does not apply to a mixture: a dyad would be in two classes",
                self.group
            );
        }
        let is_of_sets = statistics.part() == Part::Set;
        if is_of_sets && !self.group.is_of_steps(Part::Set) {
            refuse!(
                "the group '{}' does not apply to a mixture of sets: a set would be in several classes; \
                 use 'sender' or 'sequence'",
                self.group
            );
        }
        if is_of_sets && self.concomitant.is_some() {
            refuse!(
                "concomitant does not apply to a mixture of sets, none of whose statistics describes a level"
            );
        }
        if [self.classes, self.starts, self.max_rounds].contains(&0) {
            refuse!("k, nrep and maxiter must be at least 1");
        }
        limits::check("k", self.classes, limits::CLASSES)?;
        let coefficients = self.classes * statistics.names().len();
        limits::check("the number of coefficients", coefficients, limits::STATISTICS)?;
        if !(self.tolerance > 0.0 && self.tolerance < 1.0) {
            refuse!("tol is {}; it must be between 0 and 1, such as 1e-7", self.tolerance);
        }
        if statistics.is_ordinal() && !is_of_sets && statistics.whole().is_some() {
            refuse!(
                "offset() does not apply to a mixture in ordinal time, whose likelihood is not one of rates"
            );
        }
        if statistics.names().is_empty() {
            refuse!("the model has no statistic in which classes could differ");
        }
        let mut options = options.clone();
        if options.likelihood.ties != Ties::Auto {
            refuse!("ties does not apply to mixtures, whose likelihood has a term for each row");
        }
        options.likelihood.ties = Ties::Breslow;
        Ok(options)
    }

    /// Classes by coefficients, around the plain fit. Levels dealt at random would give nearly equal
    /// classes, from which EM creeps away so slowly that it stops.
    fn start(
        &self,
        start: usize,
        plain: &[f64],
        covariance: &Array2<f64>,
        problem: &Problem,
    ) -> Array2<f64> {
        let (count, random) = (plain.len(), &mut random_stream(self.seed, start));
        let root = linalg::cholesky(covariance)
            .unwrap_or_else(|| Array2::from_diag(&covariance.diag().sqrt()));
        let events = problem.statistics().observed().values.nrows() as f64;
        let noise = normal_vector(self.classes * count, random)
            .into_shape_with_order((self.classes, count));
        let mut moves = noise.expect("the length fits").dot(&root.t())
            * FIRST_DISTANCE
            * (events / count as f64).sqrt();
        moves -= &(moves.sum_axis(Axis(0)) / self.classes as f64);
        for (mut moves, range) in moves.columns_mut().into_iter().zip(&problem.ranges) {
            moves.mapv_inplace(|it| it.clamp(-FIRST_REACH / range, FIRST_REACH / range));
        }
        moves + ArrayView1::from(plain)
    }
}
