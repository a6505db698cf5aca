//! How well a fit explains each event: its probability, its rank and its residuals.

mod coordination;
mod rows;
mod sets;
mod waits;

use ndarray::Array2;

use crate::design::{Design, Part};
use crate::math::{Isa, LANES, Order};
use crate::statistics::Statistics;
use crate::sums::{
    DesignRates, Evaluator, Moments, RankTables, RunningRanks, Schedule, Standing, Worker,
    log_rates, worker,
};
use crate::support::{Control, Result, cut_evenly, limits, map_chunks, refuse, worker_count};

pub use rows::{RowResiduals, row_residuals};

const CHUNKS: usize = 32;

/// All but the last two fields have an item, or a row, for each scored event.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// Among all rows at risk.
    pub standings: Vec<Standing>,
    /// In a duration model, among the rows of its own process.
    pub within_process: Vec<Standing>,
    /// In a duration model whose risk set is extended by type, among the rows of its own type.
    pub within_type: Vec<Standing>,
    /// The same among those of its own process and type.
    pub within_both: Vec<Standing>,
    /// The statistics of its row.
    pub observed: Array2<f64>,
    /// Their mean over the rows, weighted by rate. The difference is the Schoenfeld residual.
    pub expected: Array2<f64>,
    /// For each step, the first of its likeliest rows, if it has any and they are no sets.
    pub predicted: Vec<Option<u64>>,
    /// For each step in exact time, the integral of the total rate over its wait: Exp(1) under the
    /// model. With rounded times it ends at a time within the last step, drawn with a fixed seed.
    pub waiting_residuals: Vec<f64>,
}

#[derive(Default)]
struct Chunk {
    standings: [Vec<Standing>; 4],
    expected: Vec<f64>,
    predicted: Vec<Option<u64>>,
    waiting_residuals: Vec<f64>,
}

/// The diagnostics at `coefficients`, on the CPU and without the dense array.
pub fn diagnose(
    statistics: &Statistics,
    coefficients: &[f64],
    control: &Control,
) -> Result<Diagnostics> {
    let mut found = of_events(statistics, coefficients, control)?;
    let whole = std::mem::take(&mut found.waiting_residuals);
    Ok(Diagnostics {
        waiting_residuals: waits::residuals(statistics, coefficients, whole, control)?,
        ..found
    })
}

/// Where each scored event stands among all rows at risk.
pub(crate) fn standings(
    statistics: &Statistics,
    coefficients: &[f64],
    control: &Control,
) -> Result<Vec<Standing>> {
    Ok(of_events(statistics, coefficients, control)?.standings)
}

/// Its waiting residuals take each wait as one step.
fn of_events(
    statistics: &Statistics,
    coefficients: &[f64],
    control: &Control,
) -> Result<Diagnostics> {
    statistics.check_coefficients(coefficients)?;
    let coefficients = &statistics.in_likelihood(coefficients);
    let (observed, isa) = (statistics.observed(), Isa::best());
    let kinds = statistics.is_by_type().then(|| statistics.kinds_of(&statistics.observed_ids()));
    let parts = control.install(|| {
        control.begin("diagnostics", statistics.steps());
        if statistics.is_of_mutual_choices() {
            return coordination::chunks(statistics, coefficients, control);
        }
        if statistics.part() == Part::Set {
            return sets::chunks(statistics, coefficients, control);
        }
        let schedule = Schedule::of(statistics, Evaluator::Auto)?;
        // Ranking takes most of the time, so a fit's few chunks would leave threads idle.
        let work = Vec::from_iter(
            (0..statistics.steps()).map(|step| statistics.steps() as f64 + 2.0 * step as f64),
        );
        let tables = RankTables::new(statistics, coefficients)?;
        let count = (work.len() / tables.shortest_run()).clamp(2, CHUNKS);
        let chunks = cut_evenly(&work, count, LANES);
        let threads = worker_count(&chunks);
        let bytes = threads as f64 * (2.0 * schedule.worker_bytes + 64.0 * schedule.cells as f64);
        limits::check_memory("the diagnostics", bytes + 32.0 * observed.values.len() as f64)?;
        let new = |_| {
            Ok((
                worker(statistics, schedule.evaluator, isa),
                DesignRates::new(statistics, coefficients)?,
            ))
        };
        let mut workers: Vec<_> = (0..threads).map(new).collect::<Result<_>>()?;
        map_chunks(&chunks, &mut workers, |(worker, rates), chunk| {
            rates.begin(chunk.clone());
            // Running sums of their own make a chunk's results the same on any thread.
            let running = RunningRanks::new(&tables, statistics, chunk.clone());
            let (mut part, rates) = (Chunk::default(), &mut (running, rates));
            worker.limit_to(Order::Score);
            worker.begin(coefficients, chunk.clone());
            for step in chunk {
                control.check()?;
                part.add(
                    statistics,
                    step,
                    coefficients,
                    worker.moments(step),
                    rates,
                    kinds.as_deref(),
                )?;
                control.advance(1);
            }
            Ok(part)
        })
    })?;
    let own = |all: &Array2<f64>| all.slice(ndarray::s![.., ..statistics.own_columns()]).to_owned();
    let matrix = |field: fn(&Chunk) -> &[f64]| {
        let values = parts.iter().flat_map(field).copied().collect();
        own(&Array2::from_shape_vec(observed.values.dim(), values).expect("each event has a row"))
    };
    let [standings, within_process, within_type, within_both] = std::array::from_fn(|among| {
        parts.iter().flat_map(|part| &part.standings[among]).copied().collect()
    });
    let waiting_residuals =
        parts.iter().flat_map(|part| &part.waiting_residuals).copied().collect();
    Ok(Diagnostics {
        standings,
        within_process,
        within_type,
        within_both,
        observed: own(&observed.values),
        expected: matrix(|part| &part.expected),
        predicted: parts.iter().flat_map(|part| &part.predicted).copied().collect(),
        waiting_residuals,
    })
}

impl Chunk {
    /// `kinds` has the type of each scored event, if there are standings within types.
    fn add(
        &mut self,
        design: &Design,
        step: usize,
        beta: &[f64],
        moments: &Moments,
        (running, rates): &mut (RunningRanks, &mut DesignRates),
        kinds: Option<&[u32]>,
    ) -> Result<()> {
        let (observed, reference) = (design.observed(), design.observed().reference(step));
        if !moments.log_total.is_finite() {
            refuse!("the rates at these coefficients are beyond the range of a float");
        }
        self.waiting_residuals.extend(waits::expected_events(design, step, beta, moments));
        if design.rows_at(step) == 0 {
            self.predicted.push(None);
            return Ok(());
        }
        for _ in observed.events(step) {
            self.expected
                .extend(reference.iter().zip(&moments.mean).map(|(origin, mean)| origin + mean));
        }
        let logs = log_rates(design, step, beta);
        let (rates, likeliest) =
            rates.at(step, moments.log_total, running.at(step, moments.log_total))?;
        self.predicted.push(likeliest);
        for (index, &row, log) in itertools::izip!(observed.events(step), observed.rows(step), logs)
        {
            let event = Some(index - observed.events(step).start);
            self.standings[0].push(rates.rank_event(event, log, None, None));
            if design.part() != Part::Duration {
                continue;
            }
            let is_end = Some(row >= design.rows_before_ends(step));
            self.standings[1].push(rates.rank_event(event, log, is_end, None));
            if let Some(kinds) = kinds {
                self.standings[2].push(rates.rank_event(event, log, None, Some(kinds[index])));
                self.standings[3].push(rates.rank_event(event, log, is_end, Some(kinds[index])));
            }
        }
        Ok(())
    }
}
