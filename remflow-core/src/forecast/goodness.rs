//! Whether histories that a fit simulates look like the observed one.

use statrs::statistics::{Data, OrderStatistics};

use super::simulate::{Run, RunPlan, Simulation};
use super::stream::EventStream;
use super::{Forecast, summaries};
use crate::support::{Control, Result, Warning, refuse};

/// With fewer runs, the range of the simulated values holds less than 90% of them.
const FEWEST_RUNS: usize = 19;

/// One point of one summary.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Envelope {
    /// The summary, such as `out_degree` or `repeats`.
    pub statistic: &'static str,
    /// For a distribution, which quantile. For a kind of event, up to which share of the events.
    pub level: f64,
    /// Its value in the data.
    pub observed: f64,
    /// The 2.5% quantile of its simulated values.
    pub low: f64,
    /// Their median.
    pub median: f64,
    /// Their 97.5% quantile.
    pub high: f64,
}

/// The result of [`Forecast::goodness_of_fit`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct GoodnessOfFit {
    /// By summary and level.
    pub envelopes: Vec<Envelope>,
    /// Those of the simulation.
    pub warnings: Vec<Warning>,
}

impl Forecast {
    /// Simulates the fitted events `runs` times, from the events before them.
    pub fn goodness_of_fit(
        &self,
        runs: usize,
        seed: u64,
        control: &Control,
    ) -> Result<GoodnessOfFit> {
        let Some((statistics, _)) = &self.parts[0].fitted else {
            refuse!("goodness of fit needs a fit")
        };
        if runs < FEWEST_RUNS {
            refuse!("nsim is {runs}; an envelope needs at least {FEWEST_RUNS} runs");
        }
        let (history, points) = (&self.history, statistics.selected_points());
        let (first, last) = (points[0], points[points.len() - 1]);
        let fitted = history.event_range(first).start..history.event_range(last).end;
        let reading = |point: usize| history.readings()[point];
        // A run ends with its last start, so ends after that are not seen.
        let last_start = history.point_of_event(fitted.end.max(1) - 1);
        let end =
            |end: &Option<usize>| end.filter(|&end| end <= last_start).map_or(f64::NAN, reading);
        let observed = Run {
            events: history.events()[fitted.clone()].to_vec(),
            members: history.members().get(fitted.clone()).unwrap_or_default().to_vec(),
            starts: fitted.clone().map(|event| reading(history.point_of_event(event))).collect(),
            ends: history
                .end_points()
                .into_iter()
                .flat_map(|ends| &ends[fitted.clone()])
                .map(end)
                .collect(),
            trouble: None,
        };
        let (stream, blocked) = (&EventStream::of(history), Vec::new());
        let plan = RunPlan {
            stream,
            past: first,
            first,
            events: fitted.len(),
            until: f64::INFINITY,
            blocked,
            keeps_ties: true,
        };
        let summarise = |run: Run| summaries::of(history, fitted.start, !self.is_ordinal(), &run);
        let (simulated, warnings) = self.runs(
            &plan,
            &Simulation { runs, seed, ..Simulation::default() },
            control,
            summarise,
        )?;
        let mut envelopes = Vec::new();
        for (index, (statistic, points)) in summarise(observed).into_iter().enumerate() {
            for (at, (level, observed)) in points.into_iter().enumerate() {
                let mut values = Data::new(Vec::from_iter(
                    simulated.iter().map(|run| run[index].1[at].1).filter(|it| !it.is_nan()),
                ));
                let [low, median, high] = [0.025, 0.5, 0.975].map(|share| values.quantile(share));
                envelopes.push(Envelope { statistic, level, observed, low, median, high });
            }
        }
        Ok(GoodnessOfFit { envelopes, warnings })
    }
}
