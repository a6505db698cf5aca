//! How long clustered errors take. Costs are nanoseconds of one core.

use super::Cluster;
use crate::design::{Design, Load, Part, Role, RowBlock};
use crate::likelihood::backend::Plan;
use crate::likelihood::{LikelihoodOptions, plan_with};
use crate::statistics::Statistics;
use crate::sums::{MarginPasses, RowTotals, has_score_products};
use crate::support::{Control, Result};

impl Cluster {
    /// The [`plan`](crate::likelihood::plan) of a fit with these clustered errors.
    pub fn plan(
        self,
        statistics: &Statistics,
        options: &LikelihoodOptions,
        control: &Control,
    ) -> Result<Plan> {
        plan_with(statistics, options, |plan| self.seconds(statistics, plan, control), control)
    }

    /// About the seconds that they add to a fit with this `plan`.
    fn seconds(self, statistics: &Statistics, plan: &Plan, control: &Control) -> Result<f64> {
        statistics.refuse_coordination("cluster")?;
        self.check(statistics)?;
        let is_of_steps = matches!(self, Self::Time | Self::Sequence)
            || (self == Self::Sender && statistics.part().is_by_event());
        if is_of_steps {
            return Ok(plan.seconds_per_pass);
        }
        if self == Self::TwoWay {
            let count = if statistics.part() == Part::Sender { 1 } else { 3 };
            let ways = [Self::Sender, Self::Receiver, Self::Dyad].into_iter().take(count);
            return ways.map(|way| way.seconds_of_levels(statistics, plan, control)).sum();
        }
        self.seconds_of_levels(statistics, plan, control)
    }

    fn seconds_of_levels(
        self,
        statistics: &Statistics,
        plan: &Plan,
        control: &Control,
    ) -> Result<f64> {
        let statistics = statistics.split(control)?;
        control.install(|| {
            let nanoseconds = match self.is_of_levels_of_one_actor(statistics.part())
                && MarginPasses::are_cheap(&statistics)?
            {
                true => of_margins(&statistics)?,
                false => statistics
                    .runs()
                    .into_iter()
                    .map(|it| self.nanoseconds(it.0))
                    .sum::<Result<_>>()?,
            };
            Ok(plan.seconds_per_pass + 1e-9 * nanoseconds / rayon::current_num_threads() as f64)
        })
    }

    fn nanoseconds(self, design: &Design) -> Result<f64> {
        let count = design.names().len() as f64;
        let (by_row, by_receivers) = (10.0 + 3.0 * count, 1.5 + 0.3 * count);
        let blocks = design.blocks()?.filter(|_| design.part() != Part::Receiver);
        let Some(blocks) = blocks else { return Ok(by_row * design.total_rows()) };
        if RowTotals::suit(design)? {
            return Ok(blocks.iter().map(|block| of_totals(block, count)).sum());
        }
        if blocks.iter().any(|block| block.moves()) {
            return Ok(by_row * design.total_rows());
        }
        // Rows are then visited only when their values change.
        let of_block = |block: &RowBlock| {
            let (actors, loads) = (block.actors() as f64, &block.workload.loads);
            let visits = loads.iter().map(|load| match block.has_background {
                true => actors * f64::from(load.actors) + f64::from(load.updates),
                false => f64::from(load.visits + load.updates),
            });
            let has_integrals = self != Self::Actor && has_score_products(blocks);
            let cost = if has_integrals { by_receivers } else { by_row };
            cost * (visits.sum::<f64>() + design.most_rows() as f64)
        };
        Ok(blocks.iter().map(|block| of_block(block)).sum())
    }
}

/// The passes for the margins, with a direction for each statistic.
fn of_margins(design: &Design) -> Result<f64> {
    let of_block = |block: &RowBlock| {
        let of_step = |load: &Load| match block.moves() {
            true => 5.0 * block.actors() as f64 + f64::from(load.live),
            false => {
                100.0
                    + 4.0 * f64::from(10.0 * load.actors + 2.0 * load.updates)
                    + f64::from(load.visits)
            }
        };
        block.workload.loads.iter().map(of_step).sum::<f64>()
    };
    let rows: f64 = design.blocks()?.unwrap_or_default().iter().map(|it| of_block(it)).sum();
    Ok((1.0 + 0.5 * design.names().len() as f64) * rows)
}

/// At each step, [`RowTotals`] multiply the actors' weights and visit each dyad that is ever a cell.
fn of_totals(block: &RowBlock, statistics: f64) -> f64 {
    let pairs = f64::from(block.has_background) * (block.actors() as f64).powi(2);
    let products = 1.0 + block.features(Role::Cell).start as f64;
    let cell = 1.0 + 0.2 * statistics + block.program(Role::Cell).cost();
    block.tape.steps as f64 * (0.025 * products * pairs + cell * block.tape.dyads.len() as f64)
}
