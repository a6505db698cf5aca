//! The one list of effects. Formulas, Python's builders and the manual are made from it.

mod active;
mod actor_covariates;
mod ages;
mod arithmetic;
mod clock;
mod degrees;
mod dyad_covariate;
mod event_covariate;
mod four_cycle;
mod inertia;
mod mixing;
mod partners;
mod ranks;
mod recency;
mod repetition;
mod same;
mod shifts;
mod smooths;
mod spread;
mod subsets;
mod triads;
mod type_effects;
mod user_statistic;

use std::str::FromStr;

use super::{Effect, Parameter};
use crate::formula::{Formula, Function, parse};
use crate::support::{Error, Result, refuse, unknown};
pub(crate) use smooths::Cycle;

/// Every effect that a formula can name.
pub static EFFECTS: &[Effect] = &[
    inertia::INERTIA,
    inertia::RECIPROCITY,
    degrees::INDEGREE_SENDER,
    degrees::INDEGREE_RECEIVER,
    degrees::OUTDEGREE_SENDER,
    degrees::OUTDEGREE_RECEIVER,
    degrees::TOTALDEGREE_SENDER,
    degrees::TOTALDEGREE_RECEIVER,
    degrees::TOTALDEGREE_DYAD,
    degrees::DEGREE_MIN,
    degrees::DEGREE_MAX,
    degrees::DEGREE_DIFF,
    triads::OTP,
    triads::ITP,
    triads::OSP,
    triads::ISP,
    triads::SP,
    triads::SP_UNIQUE,
    four_cycle::FOUR_CYCLE,
    partners::OF_SENDER,
    partners::OF_RECEIVER,
    shifts::AB_AB,
    shifts::AB_BA,
    shifts::AB_AY,
    shifts::AB_BY,
    shifts::AB_XA,
    shifts::AB_XB,
    shifts::AB_XY,
    shifts::AB_A,
    shifts::AB_B,
    shifts::AB_X,
    recency::CONTINUE,
    recency::SEND_SENDER,
    recency::SEND_RECEIVER,
    recency::RECEIVE_SENDER,
    recency::RECEIVE_RECEIVER,
    ranks::SEND,
    ranks::RECEIVE,
    actor_covariates::SEND,
    actor_covariates::RECEIVE,
    same::SAME,
    mixing::MIXING,
    actor_covariates::DIFFERENCE,
    actor_covariates::AVERAGE,
    actor_covariates::MINIMUM,
    actor_covariates::MAXIMUM,
    dyad_covariate::DYAD,
    dyad_covariate::TIE,
    event_covariate::EVENT,
    clock::CLOCK,
    user_statistic::USER_STAT,
    type_effects::FE_TYPE,
    active::TIE,
    active::RECIPROCAL_TIE,
    active::OUTDEGREE_SENDER,
    active::INDEGREE_RECEIVER,
    active::TOTALDEGREE_SENDER,
    active::TOTALDEGREE_RECEIVER,
    active::TOTALDEGREE_DYAD,
    active::DEGREE_DYAD,
    active::DEGREE_MIN,
    active::DEGREE_MAX,
    active::OTP,
    active::ITP,
    active::OSP,
    active::ISP,
    active::SP,
    ages::SINCE_START,
    repetition::EXACT,
    repetition::UNORDERED,
    subsets::SUBSET_REPETITION,
    subsets::RECEIVER_INTERACTION,
    subsets::GEOMETRIC,
    triads::CLOSURE,
    spread::SPREAD,
    arithmetic::IDENTITY,
    arithmetic::OFFSET,
    arithmetic::BINS,
    ages::SINCE,
    smooths::SMOOTH,
    smooths::TIME_VARYING,
];

pub(crate) fn find(name: &str) -> Result<&'static Effect> {
    if Function::is_name(name) {
        refuse!("{name}() is no effect; write it inside I(), as in I(log1p(inertia))");
    }
    EFFECTS.iter().find(|effect| effect.name == name).ok_or_else(|| {
        let names: Vec<&str> = EFFECTS.iter().map(|effect| effect.name).collect();
        unknown("effect", name, &names)
    })
}

pub(super) fn takes_expression(name: &str) -> Result<bool> {
    Ok(find(name)?.own.contains(&Parameter::EXPRESSION))
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text, takes_expression)
    }
}
