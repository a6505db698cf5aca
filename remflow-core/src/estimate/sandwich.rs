//! Standard errors that allow for dependence within clusters of rows.

use crate::data::Side;
use crate::sums::ScoreProducts;
use itertools::Itertools;
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::problem::Problem;
use super::summary::Fit;
use crate::data::Process;
use crate::design::{Group, Part, RiskSets};
use crate::math::{linalg, packed};
use crate::statistics::Statistics;
use crate::support::{Result, Warning, counted, option_enum, refuse};

/// With fewer clusters, the sandwich tends to be too small.
const FEW: usize = 30;

option_enum! {
    /// Which rows may depend on each other.
    pub enum Cluster for "cluster" {
        /// Those of one time point.
        Time = "time",
        /// Those of one sender, at all times.
        Sender = "sender",
        /// Those of one receiver.
        Receiver = "receiver",
        /// Those of one pair, whatever the type.
        Dyad = "dyad",
        /// Those that share an actor, in either role (Aronow, Samii and Assenova 2015).
        Actor = "actor",
        /// Those of one of several independent histories.
        Sequence = "sequence",
        /// Those that share the sender or the receiver (Cameron, Gelbach and Miller 2011).
        TwoWay = "sender and receiver",
    }
}

/// The clusters behind a fit's covariance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clusters {
    /// What they are.
    pub kind: Cluster,
    /// How many; of two-way clusters, on the side that has fewer.
    pub count: usize,
}

impl Cluster {
    pub(super) fn check(self, statistics: &Statistics) -> Result<()> {
        let history = statistics.history();
        let has_ends = |sets: &RiskSets| sets.kind.process(sets.blocks() - 1).0 == Process::End;
        let has_undirected_ends =
            statistics.runs()[0].0.tape_columns().is_some_and(|it| has_ends(&it.risk_sets))
                && !history.ending().riskset.is_directed();
        let reason = match self {
            Self::Sequence if history.sequences().is_empty() => "remify was given no sequence=",
            Self::Time | Self::Sequence => return Ok(()),
            _ if statistics.part() == Part::Set
                && !(self == Self::Sender && history.is_directed()) =>
            {
                "a set has several actors; use 'time', 'sequence' or, if there is one, 'sender'"
            }
            Self::Sender | Self::Receiver | Self::TwoWay if !history.is_directed() => {
                "an undirected model has no such role; use 'actor' or 'dyad'"
            }
            Self::Sender | Self::Receiver | Self::TwoWay if has_undirected_ends => {
                "the ends are undirected; use 'dyad' or dur_directed_end=True"
            }
            Self::Actor if statistics.part().is_of_actors() => {
                "the rows of an actor model are single actors; use 'sender' or ['sender', 'receiver']"
            }
            Self::Receiver | Self::Dyad if statistics.part() == Part::Sender => {
                "the rows of the sender model are senders; use 'sender' or 'time'"
            }
            _ => return Ok(()),
        };
        refuse!("cluster='{self}' does not apply: {reason}")
    }

    /// Replaces the covariance of the `fit` at the centred coefficients `beta`.
    pub(super) fn apply(
        self,
        fit: &mut Fit,
        problem: &Problem,
        beta: &[f64],
        inverse: &Array2<f64>,
    ) -> Result<()> {
        problem.control.begin("clusters", 0);
        let ways: &[(Self, f64)] = match self {
            // The rows of a sender model have no receiver.
            Self::TwoWay if problem.statistics().part() == Part::Sender => {
                return Self::Sender.apply(fit, problem, beta, inverse);
            }
            // Rows that share both are in both sums.
            Self::TwoWay => &[(Self::Sender, 1.0), (Self::Receiver, 1.0), (Self::Dyad, -1.0)],
            _ => &[(self, 1.0)],
        };
        let (mut covariance, mut count) = (Array2::zeros(inverse.dim()), usize::MAX);
        for &(way, sign) in ways {
            let (products, clusters) = way.score_products(problem, beta)?;
            covariance.scaled_add(sign, &inverse.dot(&products).dot(inverse));
            count = count.min(clusters);
        }
        let found = format!("cluster='{self}' gives {}", counted(count, "cluster"));
        if count <= beta.len() {
            refuse!("{found}, but the errors of {} coefficients need more than that", beta.len());
        }
        fit.warnings.extend((count < FEW).then(|| {
            Warning::input(format!(
                "{found}; with fewer than {FEW}, the standard errors tend to be too small"
            ))
        }));
        if matches!(self, Self::TwoWay | Self::Actor) && linalg::cholesky(&covariance).is_none() {
            fit.warnings.push(Warning::input(
                "the two-way covariance is not positive definite, so standard errors or joint tests may be missing; cluster by one side or by dyad".into(),
            ));
        }
        fit.covariance = problem.centring.covariance(covariance);
        fit.clusters = Some(Clusters { kind: self, count });
        Ok(())
    }

    fn score_products(self, problem: &Problem, beta: &[f64]) -> Result<ScoreProducts> {
        if self == Self::Actor {
            return products_of_shared_actors(problem, beta);
        }
        let side = match self {
            Self::Sender => Some(Some(Side::Sender)),
            Self::Receiver => Some(Some(Side::Receiver)),
            _ => (self == Self::Dyad).then_some(None),
        };
        let (part, scoring) = (problem.statistics().part(), &problem.task.scoring);
        let products = |scores: Array2<f64>| (scores.t().dot(&scores), scores.nrows());
        if self.is_of_levels_of_one_actor(part)
            && let Some(scores) =
                scoring.scores_of_actors(beta, &self.group(part)?, problem.control)?
        {
            return Ok(products(scores));
        }
        if let Some(side) = side.filter(|_| !part.is_of_actors())
            && let Some(found) = scoring.score_products(beta, side, problem.control)?
        {
            return Ok(found);
        }
        self.scores(problem, beta).map(products)
    }

    /// Whether each cluster is the rows of one actor, and no set of steps.
    pub(super) fn is_of_levels_of_one_actor(self, part: Part) -> bool {
        self == Self::Receiver || (self == Self::Sender && !part.is_by_event())
    }

    /// The group whose levels are its clusters, or in a choice those within one sender.
    fn group(self, part: Part) -> Result<Group> {
        if part.is_by_event() || part == Part::Sender {
            "actor".parse()
        } else {
            self.to_string().parse()
        }
    }

    /// Clusters by statistics.
    fn scores(self, problem: &Problem, beta: &[f64]) -> Result<Array2<f64>> {
        let (statistics, scoring) = (problem.statistics(), &problem.task.scoring);
        let is_choice = statistics.part().is_by_event();
        let of_steps = |labels: &[usize]| scoring.margins_by_step(beta, labels, problem.control);
        match self {
            Self::Time => return of_steps(&statistics.observed().points),
            Self::Sequence => {
                let sequence = |&point: &usize| {
                    statistics.history().sequence_at(point).map_or(0, |it| it.member().index)
                };
                return of_steps(&Vec::from_iter(
                    statistics.observed().points.iter().map(sequence),
                ));
            }
            Self::Sender if is_choice => return of_steps(&choosers(statistics)?),
            _ => {}
        }
        let group = self.group(statistics.part())?;
        let outer = (is_choice && self == Self::Dyad).then(|| choosers(statistics)).transpose()?;
        Ok(scoring.margins_by_level(beta, &group, outer.as_deref(), problem.control)?.0)
    }
}

/// The products of the scores of all pairs of dyads that share an actor, and the number of actors.
fn products_of_shared_actors(problem: &Problem, beta: &[f64]) -> Result<ScoreProducts> {
    let (history, group) = (problem.statistics().history(), "dyad".parse()?);
    let (scores, ids) =
        problem.task.scoring.margins_by_level(beta, &group, None, problem.control)?;
    let dyads = ids.iter().map(|&id| history.dyad_of_level(id).expect("it is a level").sorted());
    let sorted = Vec::from_iter(dyads.zip(0..).sorted_unstable());
    let mut of_actors = Array2::zeros((history.actors().len(), beta.len()));
    let (mut products, mut is_at_risk) =
        (vec![0.0; packed::len(beta.len())], vec![false; of_actors.nrows()]);
    for pair in sorted.chunk_by(|a, b| a.0 == b.0) {
        let score = pair.iter().fold(Array1::zeros(beta.len()), |sum, it| sum + scores.row(it.1));
        for actor in [pair[0].0.sender, pair[0].0.receiver] {
            of_actors.row_mut(actor as usize).scaled_add(1.0, &score);
            is_at_risk[actor as usize] = true;
        }
        // The rows of one pair share both its actors, and would count twice.
        packed::add_outer(&mut products, 1.0, &score.to_vec());
    }
    let products = of_actors.t().dot(&of_actors) - packed::unpack(&products, beta.len());
    Ok((products, is_at_risk.into_iter().filter(|&it| it).count()))
}

/// The sender of each choice.
fn choosers(statistics: &Statistics) -> Result<Vec<usize>> {
    let mut choosers = Vec::new();
    for (own, _) in statistics.runs() {
        let Some(columns) = own.tape_columns().or(own.set_rows().map(|it| &*it.columns.dyads))
        else {
            refuse!("the senders of these matrices are unknown; use cluster='time' or 'receiver'")
        };
        let before = statistics.first_actor(own);
        choosers.extend(
            (0..own.steps()).map(|step| (before + columns.risk_sets.chooser(step)) as usize),
        );
    }
    Ok(choosers)
}
