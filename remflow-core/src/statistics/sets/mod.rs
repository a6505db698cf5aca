//! The statistics of a model of hyperevents: from the values of dyads to those of sets.

mod chosen;
mod offset;
mod oversampling;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::specification::ModelSpec;
use super::{Statistics, StatisticsOptions};
use crate::data::{History, Model, Side};
use crate::design::{
    ColumnInfo, Design, Expr, Part, RiskSets, RowSource, SenderRows, SetColumns, SetRows, Unary,
    WeightedSets,
};
use crate::effects::Call;
use crate::formula::Formula;
use crate::support::{Control, Result, counted, refuse};

/// With more actors, triads are worked out for the pairs that are read, and not for all.
const MANY_ACTORS: usize = 2000;

/// The same holds for meetings whose pairs times the actors, which bounds the changes of a triad, are more.
const MANY_CHANGES: usize = 20_000_000;

impl Statistics {
    /// A model of [`Model::Hyper`]: which set of actors an event has, given its size and its sender.
    /// A directed history may also have statistics [`of_senders`](Self::of_senders).
    pub fn of_sets(
        history: &History,
        formula: &Formula,
        options: &StatisticsOptions,
        control: &Control,
    ) -> Result<Self> {
        ModelSpec::statistics(Part::Set, [Some(formula), None], history, options, control)
    }

    /// A sentence on how the sums over sets are taken.
    pub(super) fn remark_on_sets(&self) -> Option<String> {
        let counts = self.set_counts()?;
        let ways = [
            (counts.polynomial, "exact, by the polynomial, for"),
            (counts.listed, "exact, by listing, for"),
            (counts.sampled, "sampled for"),
        ];
        let ways = ways
            .iter()
            .filter(|it| it.0 > 0)
            .map(|it| format!("{} {}", it.1, counted(it.0, "event")));
        Some(format!("The sum over all sets is {}.", Vec::from_iter(ways).join(", and ")))
    }
}

impl ModelSpec {
    /// Whether few of all dyads will be read.
    pub(super) fn reads_few_dyads(&self, history: &History) -> bool {
        let actors = history.actors().len();
        let pairs =
            || history.members().iter().map(|it| it.len() * (it.len() - 1) / 2).sum::<usize>();
        let is_dense = || history.is_of_meetings() && pairs().saturating_mul(actors) > MANY_CHANGES;
        self.options.sampling.is_some()
            || self.part == Part::Set && (actors > MANY_ACTORS || is_dense())
    }

    pub(super) fn design_of_sets(
        &self,
        risk_sets: &RiskSets,
        infos: Vec<ColumnInfo>,
        exprs: Vec<Expr>,
        control: &Control,
    ) -> Result<Design> {
        let (columns, asked) = (SetColumns::new(risk_sets, exprs)?, self.options.sampling);
        // All half-lives that an estimator tries must have one sample.
        let guiding = || match self.half_lives.is_empty() {
            true => Ok(columns.exprs.clone()),
            false => {
                let first = Self { half_lives: BTreeMap::new(), ..self.clone() };
                Ok(first.build(&risk_sets.history, false, &control.quiet())?.exprs.concat())
            }
        };
        let sampling = asked.unwrap_or(self.options.set_sampling);
        let choose = || chosen::choose(&columns, sampling, asked.is_some(), guiding, control);
        let chosen =
            (asked.is_some() || !columns.program.is_additive()).then(choose).transpose()?;
        design(infos, columns, chosen, control)
    }
}

fn design(
    infos: Vec<ColumnInfo>,
    columns: SetColumns,
    chosen: Option<Arc<[WeightedSets]>>,
    control: &Control,
) -> Result<Design> {
    let history = columns.history().clone();
    let (rows, observed) = SetRows::new(columns, chosen, control)?;
    Ok(Design::new(&history, Part::Set, infos, RowSource::Sets(rows), observed))
}

/// Some columns of `sources`, on the sets of the first that has chosen any.
pub(super) fn picked(
    sources: &[&SetRows],
    picks: &[(usize, usize)],
    infos: Vec<ColumnInfo>,
    control: &Control,
) -> Result<Design> {
    let exprs = picks.iter().map(|&(source, k)| sources[source].columns.exprs[k].clone()).collect();
    let columns = SetColumns::new(&sources[0].columns.dyads.risk_sets, exprs)?;
    design(infos, columns, sources.iter().find_map(|it| it.sets()).cloned(), control)
}

/// Whether an expression on an undirected history of sets describes one member.
fn is_of_member(history: &History, expr: &Expr) -> bool {
    let reads = expr.reads();
    history.is_of_meetings() && reads.sender != reads.receiver && !reads.cell && !reads.set
}

/// The rows over which `std` takes the mean and the variance of `expr`.
pub(super) fn rows_to_standardise(risk_sets: &RiskSets, expr: &Expr) -> RiskSets {
    let mut rows = risk_sets.clone();
    if is_of_member(&rows.history, expr) {
        let senders = rows.history.riskset().mode(Side::Sender).collect();
        rows.kind = Arc::new(SenderRows { senders, is_restricted: false });
    }
    rows
}

/// Applies the `over` of a call. A sum waits until the call has entered its products.
pub(super) fn with_over(call: &Call, part: Part, history: &History, expr: Expr) -> Result<Expr> {
    let expr = match is_of_member(history, &expr) {
        true => expr.map(Unary::Opaque),
        false if history.is_of_meetings() && !call.effect.undirected => {
            refuse!("applies to directed histories only")
        }
        false => expr,
    };
    match call.text("over") {
        None => Ok(expr),
        Some(_) if history.model() != Model::Hyper || part == Part::Sender => {
            refuse!("over applies only to the effects on sets, in a history of the hyper model")
        }
        Some(_) if expr.reads().set => refuse!("over does not apply to the value of a whole set"),
        Some(over) => Ok(expr.over(over.parse()?, history.is_directed())),
    }
}
