//! Samples of risk sets: which rows are kept, and how many rows each stands for.

mod guide;
mod guided;
mod mixture;
mod pilot;
mod rare_cells;
mod uniform;

use std::ops::Range;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::data::{Dyad, Row};
use crate::design::{GuidedStep, Observed, Part, RiskSets, StoredRows, TapeColumns, fill};
use crate::math::{Buffer, padded};
use crate::support::{
    Control, Result, Warning, cut_evenly, limits, lock, map_chunks, refuse, worker_count,
};
use guide::PastIndex;
use guided::GuidedSampler;
pub(super) use mixture::Mixture;
pub(super) use pilot::fit as fit_pilot;

/// Later rows take longer to read, so threads take turns.
const CHUNKS: usize = 64;

/// At each time point, keep the observed rows and draw some others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampling {
    /// In a guided sample the draws; in a uniform one the rows to keep, the observed ones included.
    pub rows: usize,
    /// Fixes the draw.
    pub seed: u64,
    /// Whether rows are drawn about in proportion to their rates, and not uniformly.
    #[serde(default)]
    pub is_guided: bool,
}

impl Sampling {
    /// A uniform sample of `rows` rows per time point, drawn without replacement.
    pub fn new(rows: usize, seed: u64) -> Self {
        Self { rows, seed, is_guided: false }
    }

    /// A sample of `draws` draws per time point, whose fit estimates that of the full risk set.
    pub fn guided(draws: usize, seed: u64) -> Self {
        Self { rows: draws, seed, is_guided: true }
    }

    /// Refuses a sample that cannot be drawn, and warns of one that holds only the observed rows.
    pub(super) fn check(self, risk_sets: &RiskSets) -> Result<Option<Warning>> {
        match self.is_guided {
            true if self.rows < 2 => {
                refuse!("samp_num is {}; a guided sample needs 2 or more draws", self.rows)
            }
            true => Ok(None),
            false => uniform::check(self.rows, risk_sets),
        }
    }

    /// The guide that suits the model of `columns`.
    pub(super) fn fit_guide(self, columns: &TapeColumns, control: &Control) -> Result<Mixture> {
        let past = PastIndex::new(&columns.risk_sets.history);
        pilot::fit_guide(columns, &past, self, 2, control)
    }

    /// The sampled rows, in the order of the risk set, and the events among them.
    pub(super) fn draw(
        self,
        columns: &TapeColumns,
        guide: Option<&Mixture>,
        control: &Control,
    ) -> Result<(StoredRows, Observed)> {
        let sets = &columns.risk_sets;
        let steps =
            Vec::from_iter((0..sets.steps()).map(|step| ChosenStep::whole(sets, step, self)));
        let rows: f64 =
            steps.iter().map(|it| sets.row_count(it.step).min(it.draws as u64) as f64).sum();
        limits::check_memory_or(
            "storing the sample",
            8.0 * rows * (columns.len() + 2) as f64,
            "lower samp_num",
        )?;
        control.begin("sampling", 2 * steps.len());
        let Some(mixture) = guide else {
            let draw = |(): &mut (), chosen: &ChosenStep, out: &mut _| {
                uniform::draw(self, sets, chosen.step, out)
            };
            return store(columns, &steps, || (), draw, control);
        };
        let past = PastIndex::new(&sets.history);
        store(
            columns,
            &steps,
            || GuidedSampler::new(columns, &past, mixture, self.seed),
            GuidedSampler::draw,
            control,
        )
    }
}

/// A step that is sampled.
#[derive(Debug, Clone, Copy)]
struct ChosenStep {
    step: usize,
    draws: usize,
    waiting_time: f64,
    /// Whether its events count.
    is_scored: bool,
}

impl ChosenStep {
    /// The nodes of a wait share its guided draws, as long as each has this many.
    const FEWEST_DRAWS: usize = 10;

    fn whole(sets: &RiskSets, step: usize, sampling: Sampling) -> Self {
        let is_drawn =
            sampling.is_guided && sets.kind.rows_before_ends(sets, step) > sampling.rows as u64;
        let nodes = if is_drawn && !sets.is_choice() { sets.steps_at(sets.point(step)) } else { 1 };
        let draws = sampling.rows.div_ceil(nodes).max(sampling.rows.min(Self::FEWEST_DRAWS));
        Self { step, draws, waiting_time: sets.waiting_time(step), is_scored: true }
    }
}

/// The samples of some steps. Each step's rows are padded to whole vectors.
#[derive(Default)]
struct Samples {
    ids: Vec<u64>,
    weights: Vec<f64>,
    lengths: Vec<usize>,
    /// For each step, the row of each of its events.
    events: Vec<Vec<u64>>,
    guided: Vec<GuidedStep>,
}

impl Samples {
    /// Adds a step with these ids and weights.
    fn push(&mut self, rows: &[(u64, f64)], events: Vec<u64>) {
        self.ids.extend(rows.iter().map(|row| row.0));
        self.weights.extend(rows.iter().map(|row| row.1));
        self.ids.resize(padded(self.ids.len()), 0);
        self.weights.resize(self.ids.len(), 0.0);
        self.lengths.push(rows.len());
        self.events.push(events);
    }
}

/// Draws the rows of `steps` with one of `sampler` for each thread, and reads their statistics.
fn store<S: Send>(
    columns: &TapeColumns,
    steps: &[ChosenStep],
    sampler: impl Fn() -> S,
    draw: impl Fn(&mut S, &ChosenStep, &mut Samples) + Sync,
    control: &Control,
) -> Result<(StoredRows, Observed)> {
    let (sets, chunks) = (&columns.risk_sets, cut_evenly(&vec![1.0; steps.len()], CHUNKS, 1));
    let samplers = (0..worker_count(&chunks)).map(|_| sampler());
    let parts = map_chunks(&chunks, &mut Vec::from_iter(samplers), |sampler, chunk| {
        let mut samples = Samples::default();
        for chosen in &steps[chunk] {
            draw(sampler, chosen, &mut samples);
            control.advance(1);
            control.check()?;
        }
        Ok(samples)
    })?;
    let (mut all, rows) = (Samples::default(), parts.iter().map(|part| part.ids.len()).sum());
    let mut weights = Buffer::zeros(rows);
    all.ids.reserve_exact(rows);
    for part in parts {
        weights[all.ids.len()..][..part.ids.len()].copy_from_slice(&part.weights);
        all.ids.extend(part.ids);
        all.lengths.extend(part.lengths);
        all.events.extend(part.events);
        all.guided.extend(part.guided);
    }
    let mut stored = StoredRows::zeros(all.lengths.clone(), columns.len())?;
    read(columns, steps, &chunks, &all, stored.values_mut(), control)?;
    (stored.positions, stored.weights) = (Some(all.ids), Some(weights));
    stored.guided = (!all.guided.is_empty()).then_some(all.guided);
    let points = steps.iter().map(|it| sets.point(it.step).min(sets.points.end - 1)).collect();
    let observed = Observed::of_sample(
        points,
        steps.iter().map(|it| it.waiting_time).collect(),
        &stored,
        &all.events,
    )?;
    Ok((stored, observed))
}

/// Fills `values` with the statistics of the sampled rows.
fn read(
    columns: &TapeColumns,
    steps: &[ChosenStep],
    chunks: &[Range<usize>],
    samples: &Samples,
    mut values: &mut [f64],
    control: &Control,
) -> Result<()> {
    let (sets, mut ids) = (&columns.risk_sets, &*samples.ids);
    let room = |chunk: &Range<usize>| {
        let rows: usize = samples.lengths[chunk.clone()].iter().map(|&it| padded(it)).sum();
        (
            chunk.start,
            Mutex::new((values.split_off_mut(..rows * columns.len()), ids.split_off(..rows))),
        )
    };
    let rooms: FxHashMap<_, _> = chunks.iter().map(room).collect();
    let mut readers = Vec::from_iter((0..worker_count(chunks)).map(|_| columns.reader()));
    map_chunks(chunks, &mut readers, |reader, chunk| {
        let (Some(values), Some(ids)) = &mut *lock(&rooms[&chunk.start]) else {
            unreachable!("the steps fill the buffers")
        };
        for (chosen, &rows) in steps[chunk.clone()].iter().zip(&samples.lengths[chunk]) {
            let (buffer, own) = (
                values.split_off_mut(..padded(rows) * columns.len()),
                ids.split_off(..padded(rows)),
            );
            let queries = own
                .into_iter()
                .flatten()
                .take(rows)
                .map(|&id| (chosen.step, row_with_id(sets, chosen.step, id)));
            fill(columns, reader, queries, buffer.unwrap_or_default(), rows);
            control.advance(1);
            control.check()?;
        }
        Ok(())
    })?;
    Ok(())
}

/// The inverse of [`RiskSets::id`].
fn row_with_id(sets: &RiskSets, step: usize, id: u64) -> Row {
    let (history, actor) = (&sets.history, id as u32);
    match sets.kind.part() {
        Part::Sender => Row { dyad: Dyad::new(actor, actor), block: 0 },
        Part::Receiver => Row { dyad: Dyad::new(sets.chooser(step), actor), block: 0 },
        _ if id < history.riskset().size() => history.riskset().row(id),
        _ => {
            let end = history.row_with_id(id).expect("the id is that of an end");
            Row { block: end.block + (sets.blocks() - history.riskset().blocks()) as u32, ..end }
        }
    }
}
