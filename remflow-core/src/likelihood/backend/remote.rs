//! Passes on other machines. Each builds and keeps the design of its own *shard* of the time
//! points, so a pass sends only coefficients and gets back only sums.
//!
//! Who carries the messages, and what happens when a machine is lost, is up to the [`Workers`].

use std::fmt::Debug;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Backend, Engine, Plan, Task, Wanted};
use crate::data::History;
use crate::likelihood::prepared::Likelihood;
use crate::likelihood::scoring::Scoring;
use crate::likelihood::{LikelihoodOptions, Ties};
use crate::math::{Derivatives, packed};
use crate::statistics::{Provenance, Statistics};
use crate::sums::Evaluator;
use crate::support::{Control, Error, Result, cut_evenly, lock, refuse};

/// A visit to this many of an actor's cells takes as long as the rest of a step.
const VISITS_PER_STEP: f64 = 40.0;

/// Machines that have the history.
pub trait Workers: Debug + Send + Sync {
    fn size(&self) -> Result<usize>;

    /// Has each shard, as its design and its scoring, opened as a [`Shard`] on one machine.
    fn assign(&self, shards: Vec<[String; 2]>) -> Result<Arc<dyn Shards>>;
}

/// Each call returns what [`Shard`]'s call of that name gives, for each shard in order.
pub trait Shards: Debug + Send + Sync {
    fn plans(&self) -> Result<Vec<String>>;

    fn answers(&self, request: &[f64]) -> Result<Vec<Vec<f64>>>;
}

#[derive(Serialize, Deserialize)]
struct ShardDesign {
    provenance: Provenance,
    points: Range<usize>,
    shift: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct ShardRules {
    ties: Option<Ties>,
    centre: Vec<f64>,
    included: Option<Vec<bool>>,
    evaluator: Evaluator,
    passes: usize,
    chunk_rows: Option<usize>,
}

/// The first number of a request. The coefficients of each pass follow.
const PLAIN: f64 = 0.0;
const WITH_TERMS: f64 = 1.0;
const ROUGH: f64 = 2.0;

/// Spreads each pass over a workers.
#[derive(Debug)]
pub struct Remote {
    workers: Arc<dyn Workers>,
    /// Keeps what a plan has set up until its engine asks for the same.
    planned: Mutex<Option<Arc<dyn Shards>>>,
}

impl Remote {
    pub fn new(workers: Arc<dyn Workers>) -> Self {
        Self { workers, planned: Mutex::default() }
    }

    fn shards(&self, task: &Task) -> Result<Arc<dyn Shards>> {
        let (scoring, statistics) = (&task.scoring, &task.statistics);
        let (provenance, points) = (statistics.provenance(), &statistics.observed().points);
        if provenance.specs.is_empty() {
            refuse!(
                "client= needs statistics from a formula, which workers can follow; your own matrices stay here"
            );
        }
        let shard = |steps: Range<usize>| {
            let points = points[steps.start]..points[steps.end - 1] + 1;
            let design = ShardDesign {
                provenance: provenance.clone(),
                points,
                shift: provenance.shift.clone(),
            };
            let rules = ShardRules {
                ties: scoring.ties,
                centre: scoring.centre().to_vec(),
                included: scoring.included.as_ref().map(|included| included[steps].to_vec()),
                evaluator: task.evaluator,
                passes: task.passes,
                chunk_rows: task.chunk_rows,
            };
            [written(&design), written(&rules)]
        };
        self.workers.assign(cut(statistics, self.workers.size()?).into_iter().map(shard).collect())
    }
}

/// At most `count` runs of steps of about equal work. They split no time point and no sequence.
fn cut(statistics: &Statistics, count: usize) -> Vec<Range<usize>> {
    let (history, points) = (statistics.history(), &statistics.observed().points);
    let unit = |step: usize| {
        history.sequence_at(points[step]).map_or(points[step], |it| it.member().index)
    };
    let starts = (0..points.len()).filter(|&step| step == 0 || unit(step) != unit(step - 1));
    let starts = Vec::from_iter(starts.chain([points.len()]));
    // No design is built here, so the number of cells is guessed from the events so far.
    let cost = |step: usize| {
        let own = history.sequence_at(points[step]);
        let point = points[step] - own.map_or(0, |it| it.member().first_point);
        let (own, actors) = (own.unwrap_or(history), own.unwrap_or(history).actors().len() as f64);
        1.0 + actors.min(2.0 * own.event_range(point).start as f64 / actors) / VISITS_PER_STEP
    };
    let work = Vec::from_iter(starts.windows(2).map(|own| (own[0]..own[1]).map(cost).sum()));
    cut_evenly(&work, count, 1).into_iter().map(|own| starts[own.start]..starts[own.end]).collect()
}

impl Backend for Remote {
    fn name(&self) -> &'static str {
        "remote"
    }

    fn device(&self) -> String {
        "workers".to_owned()
    }

    fn plan(&self, task: &Task) -> Result<Plan> {
        let shards = self.shards(task)?;
        let plans: Vec<Plan> = shards.plans()?.iter().map(|plan| read(plan)).try_collect()?;
        *lock(&self.planned) = Some(shards);
        let slowest = plans.iter().max_by(|a, b| a.seconds_per_pass.total_cmp(&b.seconds_per_pass));
        let slowest = slowest.expect("there is a portion").clone();
        let here = Plan::new(self, &task.scoring, slowest.evaluator);
        Ok(Plan {
            device: format!(
                "{} on {}",
                slowest.device,
                crate::support::counted(plans.len(), "worker")
            ),
            threads: plans.iter().map(|plan| plan.threads).sum(),
            cells: plans.iter().map(|plan| plan.cells).max().unwrap_or(0),
            rows: here.rows,
            memory_bytes: here.memory_bytes,
            seconds: here.seconds,
            ..slowest
        })
    }

    fn engine(&self, task: &Task, _: &Plan, _: &Control) -> Result<Box<dyn Engine>> {
        Ok(Box::new(RemoteEngine(self.shards(task)?)))
    }
}

struct RemoteEngine(Arc<dyn Shards>);

impl RemoteEngine {
    /// For each vector, the sum over the shards that answer. It is empty if none does.
    fn ask(&self, kind: f64, betas: &[&[f64]], control: &Control) -> Result<Vec<Derivatives>> {
        control.check()?;
        let (count, request) =
            (betas[0].len(), [&[kind, betas.len() as f64], &betas.concat()[..]].concat());
        let mut sums = Vec::new();
        for answer in self.0.answers(&request)?.iter().filter(|answer| !answer.is_empty()) {
            sums.resize(betas.len(), Derivatives::zeros(count));
            let mut rest = &answer[..];
            let mut take =
                |length: usize| rest.split_off(..length).expect("the answer is whole").to_vec();
            for sum in &mut sums {
                let [value, terms] = take(2)[..] else { unreachable!("two were taken") };
                let (gradient, information) = (take(count), take(packed::len(count)));
                sum.append(&Derivatives {
                    value,
                    gradient,
                    information,
                    terms: take(terms as usize),
                });
            }
        }
        control.check().map(|()| sums)
    }
}

impl Engine for RemoteEngine {
    fn passes(
        &mut self,
        betas: &[&[f64]],
        wanted: Wanted,
        control: &Control,
    ) -> Result<Vec<Derivatives>> {
        self.ask(if wanted.with_terms { WITH_TERMS } else { PLAIN }, betas, control)
    }

    fn rough_pass(&mut self, beta: &[f64], control: &Control) -> Option<Result<Derivatives>> {
        self.ask(ROUGH, &[beta], control).map(|mut sums| sums.pop()).transpose()
    }
}

/// One shard, on the machine that it was assigned to.
pub struct Shard(Likelihood);

impl Shard {
    /// The statistics of a shard. Several shards, such as those of folds, may share them.
    pub fn statistics(history: &History, design: &str, control: &Control) -> Result<Statistics> {
        let ShardDesign { provenance, points, shift } = read(design)?;
        let statistics = provenance.compute_during(history, points, control)?.split(control)?;
        if shift.is_empty() {
            Ok(statistics)
        } else {
            control.install(|| statistics.shifted(&shift, control))
        }
    }

    pub fn new(
        statistics: &Statistics,
        rules: &str,
        backend: Arc<dyn Backend>,
        control: &Control,
    ) -> Result<Self> {
        let ShardRules { ties, centre, included, evaluator, passes, chunk_rows } = read(rules)?;
        let mut scoring = Scoring::new(statistics, ties, centre);
        scoring.included = included.map(Into::into);
        let task = Task { scoring, statistics: statistics.clone(), evaluator, passes, chunk_rows };
        let options = LikelihoodOptions { backend, ..LikelihoodOptions::default() };
        control.install(|| Likelihood::prepare(&task, &options, control)).map(Self)
    }

    pub fn plan(&self) -> String {
        written(self.0.plan())
    }

    pub fn answer(&mut self, request: &[f64], control: &Control) -> Result<Vec<f64>> {
        let count = self.0.scoring.centre().len();
        let (kind, betas) = match request {
            &[kind, passes, ref betas @ ..]
                if passes >= 1.0 && betas.len() as f64 == passes * count as f64 =>
            {
                (kind, Vec::from_iter((0..passes as usize).map(|at| &betas[at * count..][..count])))
            }
            _ => refuse!("the request is not for these statistics"),
        };
        let engine = &mut self.0.engine;
        let sums = control.install(|| match kind {
            ROUGH => engine.rough_pass(betas[0], control).into_iter().collect(),
            _ => engine.passes(
                &betas,
                Wanted { with_terms: kind == WITH_TERMS, ..Wanted::ALL_DERIVATIVES },
                control,
            ),
        })?;
        let flat = |sum: Derivatives| {
            let terms = if kind == WITH_TERMS { sum.terms } else { Vec::new() };
            [vec![sum.value, terms.len() as f64], sum.gradient, sum.information, terms].concat()
        };
        Ok(sums.into_iter().flat_map(flat).collect())
    }
}

fn written(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it holds only plain values")
}

fn read<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        Error::Input(format!("the workers must run this version of remflow: {error}"))
    })
}
