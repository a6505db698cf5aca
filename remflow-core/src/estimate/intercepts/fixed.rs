//! Fixed effects: a free intercept for each level.

use ndarray::{Array1, Array2, aview1};
use serde::{Deserialize, Serialize};

use super::groups;
use super::profile::{Profile, Tolerance};
use crate::design::{ColumnInfo, Group, Intercepts};
use crate::estimate::problem::Problem;
use crate::estimate::smooths::Penalties;
use crate::estimate::{Details, Fit, FitOptions, identify};
use crate::likelihood::FIT_PASSES;
use crate::math::newton::{self, Stop};
use crate::math::{Derivatives, linalg, packed};
use crate::statistics::{Shift, Statistics};
use crate::support::{Control, Error, Result, listed};

/// A statistic that keeps less than this share of its information is a sum of intercepts.
const ABSORBED: f64 = 1e-9;
/// By a rough evaluation, it may seem to keep up to this share.
const SUSPECT: f64 = 5e-3;

/// The estimates for one group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FixedEffect {
    /// The group.
    pub group: Group,
    /// Levels by the group's factors: ids from 0. A dyad's is that in the full, untyped risk set.
    pub levels: Array2<u64>,
    /// The intercept of each level, or −∞ if it has no event. Their mean over the events is 0.
    #[serde(with = "crate::support::floats")]
    pub values: Array1<f64>,
}

/// The fixed effects of a fit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FixedEffects {
    /// One for each group.
    pub terms: Vec<FixedEffect>,
    /// How many of them the criteria count.
    pub parameters: usize,
}

impl FixedEffects {
    pub(crate) fn is_whole(&self) -> bool {
        self.terms.iter().all(|it| it.levels.dim() == (it.values.len(), it.group.factors().len()))
    }

    pub(crate) fn shifts(&self) -> Vec<Shift<'_>> {
        let terms = self.terms.iter();
        terms
            .map(|it| Shift {
                column: None,
                levels: Some((&it.group, &it.levels)),
                values: it.values.to_vec(),
            })
            .collect()
    }
}

pub(in crate::estimate) fn fit(
    groups: &[Group],
    statistics: &Statistics,
    options: &FitOptions,
    control: &Control,
) -> Result<Fit> {
    let options = &options.with_breslow(statistics, "fixed effects")?;
    groups::check(groups, statistics)?;
    let mut problem = Problem::new(statistics, options, FIT_PASSES, control)?;
    let (levels, mut penalties) =
        (Intercepts::new(groups, problem.statistics())?, Penalties::new(statistics)?);
    let mut profile = Profile::new(&problem, &levels, 0.0)?;
    profile.constraints = groups::constraints(&levels, statistics);
    let (start, ranges) =
        (super::start(&mut problem, &mut profile, &mut penalties)?, problem.ranges.clone());
    refuse_absorbed(&problem, &mut profile, &penalties, &start)?;
    let mut maximum = match penalties.is_empty() {
        true => newton::maximise_sparingly(
            &mut profile,
            start.0,
            start.1,
            ranges,
            options.max_iterations,
        )?,
        false => penalties.maximise(&mut profile, start, &ranges, options.max_iterations)?,
    };
    if profile.settle(&maximum.beta, profile.tolerance(0.0).intercepts)?.is_none()
        && maximum.stop == Stop::Converged
    {
        maximum.stop = Stop::Stalled;
    }
    let mut fit = problem.summarise(&maximum);
    penalties.describe(&mut fit);
    if groups.iter().any(groups::separates_actors)
        && statistics.columns().iter().any(ColumnInfo::reads_the_past)
    {
        fit.remarks.push(
            "Fixed effects bias counts of past events downwards; compare with random intercepts."
                .into(),
        );
    }
    let terms = levels.terms.iter().map(|term| FixedEffect {
        group: term.group.clone(),
        levels: term.ids.clone(),
        values: profile.intercepts[term.range.clone()].iter().copied().collect(),
    });
    let effects = FixedEffects {
        terms: terms.collect(),
        parameters: groups::parameters(&levels, statistics),
    };
    Ok(Fit {
        details: Some(Details::Fixed(effects)),
        passes: fit.passes + profile.passes.count(),
        ..fit
    })
}

/// The `start` is rough, so where it leaves little information in some direction it is done again.
fn refuse_absorbed(
    problem: &Problem,
    profile: &mut Profile,
    penalties: &Penalties,
    (beta, rough): &(Vec<f64>, Derivatives),
) -> Result<()> {
    let margin = SUSPECT * Array2::from_diag(&aview1(&profile.plain_information));
    if linalg::cholesky(
        &(penalties.applied(beta, rough.clone(), 1.0).information_matrix() - margin),
    )
    .is_some()
    {
        return Ok(());
    }
    let found = profile.evaluate_within(beta, Tolerance::TIGHT)?;
    if !found.is_finite() {
        return Ok(());
    }
    let (found, all) = (penalties.applied(beta, found, 1.0), Vec::from_iter(0..beta.len()));
    let is_absorbed =
        |&k: &usize| found.information[packed::at(k, k)] <= ABSORBED * profile.plain_information[k];
    let mut absorbed = Vec::from_iter(all.iter().copied().filter(is_absorbed));
    if absorbed.is_empty() {
        absorbed = identify::collinear(&found, &all);
    }
    absorbed.retain(|k| !problem.statistics().baselines().contains(k));
    match problem.terms_of(absorbed, penalties) {
        names if names.is_empty() => Ok(()),
        names => Err(Error::Input(format!(
            "the fixed effects absorb {}: within a level, nothing is left of it to estimate a coefficient \
             from. Drop it, or use random= in place of fixed=",
            listed(names)
        ))),
    }
}
