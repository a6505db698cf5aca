//! The log-probabilities of all rows of a step, block by block.

use std::ops::Range;

use super::field::{Field, Tally};
use super::{Standing, is_by_type, kinds_of};
use crate::data::history::{Dyad, Row};
use crate::design::{ABSENT, BATCH, FeatureCursor, Role, RowBlock, RowCursor, Rows, Scope};
use crate::math::simd::Isa;
use crate::statistics::Statistics;
use crate::support::error::Result;

/// A sender whose pairs weigh more than the `exp` of this, against a total of 1, has cells that
/// take nearly all of it back. Its background is listed, so that the difference costs no digits.
const HEAVY: f64 = 7.0;

pub(super) struct Fields {
    statistics: Statistics,
    beta: Vec<f64>,
    isa: Isa,
    cursor: RowCursor,
    /// For each block, its number and, with a background, its features. It is empty if no block
    /// has one: then there is a field for each process, with all its rows listed.
    blocks: Vec<(usize, Option<FeatureCursor>)>,
    fields: Vec<Field>,
    step: usize,
    log_total: f64,
    tolerance: f64,
}

impl Fields {
    pub fn new(statistics: &Statistics, beta: &[f64], isa: Isa) -> Result<Self> {
        let blocks =
            statistics.blocks()?.filter(|all| all.iter().any(|block| block.has_background));
        let probe = |block: &std::sync::Arc<RowBlock>| {
            (block.index, block.has_background.then(|| FeatureCursor::new(block, isa)))
        };
        let field = |block: &std::sync::Arc<RowBlock>| Field {
            process: usize::from(matches!(block.scope, Scope::Ends(_))),
            kind: (block.index % statistics.history().riskset().blocks()) as u32,
            is_mirrored: block.is_mirrored,
            ..Field::default()
        };
        Ok(Self {
            statistics: statistics.clone(),
            beta: beta.to_vec(),
            isa,
            cursor: RowCursor::new(statistics),
            blocks: blocks.unwrap_or_default().iter().map(probe).collect(),
            fields: match blocks {
                Some(blocks) => blocks.iter().map(field).collect(),
                None => (0..2).map(|process| Field { process, ..Field::default() }).collect(),
            },
            step: 0,
            log_total: 0.0,
            tolerance: 0.0,
        })
    }

    /// `log_total` is that of the step's moments.
    pub fn open(&mut self, step: usize, log_total: f64) -> Result<()> {
        (self.step, self.log_total) = (step, log_total);
        let origin = self.statistics.observed().reference(step);
        let list = |field: &mut Field, rows: &Rows, range| {
            list(field, rows, range, origin, &self.beta, log_total, self.isa)
        };
        if self.blocks.is_empty() {
            let (rows, ends) =
                (self.cursor.rows(step), self.statistics.rows_before_ends(step) as usize);
            list(&mut self.fields[0], &rows, 0..ends);
            list(&mut self.fields[1], &rows, ends..rows.len);
            if is_by_type(&self.statistics) {
                let kinds = kinds_of(&self.statistics, &self.statistics.row_ids(step)?);
                self.fields[0].kinds = kinds[..ends].to_vec();
                self.fields[1].kinds = kinds[ends..].to_vec();
            }
        }
        for ((index, probe), field) in self.blocks.iter_mut().zip(&mut self.fields) {
            match probe {
                Some(probe) => with_background(field, probe, step, &self.beta, log_total, self.isa),
                None => {
                    let rows = self.cursor.rows_in(step, Some(*index));
                    list(field, &rows, 0..rows.len);
                }
            }
        }
        let of_origin: f64 = origin.iter().zip(&self.beta).map(|(x, beta)| (x * beta).abs()).sum();
        let scale = self.fields.iter().map(|field| field.scale).fold(0.0, f64::max);
        self.tolerance =
            (self.beta.len() + 4) as f64 * f64::EPSILON * (scale + of_origin + log_total.abs());
        Ok(())
    }

    /// Where an event stands among all rows, or among those of one process or type.
    pub fn standing(&self, event: &[f64], process: Option<usize>, kind: Option<u32>) -> Standing {
        let origin = self.statistics.observed().reference(self.step);
        let terms =
            event.iter().zip(origin).zip(&self.beta).map(|((x, origin), beta)| (x - origin) * beta);
        let log = terms.sum::<f64>() - self.log_total;
        let above = |bound: f64| {
            let mut tally = Tally::default();
            for field in self.fields.iter().filter(|it| process.is_none_or(|p| p == it.process)) {
                tally += field.above(bound, kind, self.isa);
            }
            tally
        };
        let all = match (process, kind) {
            (None, None) => Tally { rows: self.statistics.rows_at(self.step) as f64, mass: 1.0 },
            _ => above(ABSENT / 2.0),
        };
        let [greater, as_great] =
            [log + self.tolerance, (log - self.tolerance).next_down()].map(above);
        Standing {
            log_probability: log - all.mass.ln(),
            rank: (greater.rows + as_great.rows + 1.0) / 2.0,
            cumulative: ((log.exp() + greater.mass) / all.mass).min(1.0),
            rows: all.rows as u64,
        }
    }

    /// The position of the first of the likeliest rows.
    pub fn likeliest(&self) -> Option<u64> {
        let top = self.fields.iter().map(Field::top).fold(f64::NEG_INFINITY, f64::max);
        let (step, bound) = (self.step, top - self.tolerance);
        if self.blocks.is_empty() {
            let before = [0, self.statistics.rows_before_ends(step)];
            return self
                .fields
                .iter()
                .find_map(|field| Some(before[field.process] + field.first_listed(bound)? as u64));
        }
        let risk_sets = &self.statistics.columns()?.risk_sets;
        let first = |((index, probe), field): (&(usize, Option<FeatureCursor>), &Field)| {
            let row = match probe {
                Some(_) => Row { dyad: field.first_dyad(bound)?, block: *index as u32 },
                None => risk_sets.rows(step, Some(*index)).nth(field.first_listed(bound)?)?,
            };
            Some(risk_sets.position(step, row))
        };
        self.blocks.iter().zip(&self.fields).filter_map(first).min()
    }
}

fn list(
    field: &mut Field,
    rows: &Rows,
    range: Range<usize>,
    origin: &[f64],
    beta: &[f64],
    log_total: f64,
    isa: Isa,
) {
    let logs = &mut field.listed.logs;
    logs.clear();
    logs.resize(range.len(), 0.0);
    field.scale = 0.0;
    for (k, (&origin, &beta)) in origin.iter().zip(beta).enumerate() {
        field.scale += add_terms(logs, &rows.column(k)[range.clone()], origin, beta, isa);
    }
    logs.iter_mut().for_each(|log| *log -= log_total);
    field.listed.close(isa);
    let weights = rows.likelihood_weights.iter().flat_map(|weights| &weights[range.clone()]);
    field.listed.masses.iter_mut().zip(weights).for_each(|(mass, weight)| *mass *= weight);
}

/// Adds `coefficient` times (`values` − `origin`) to `sums`, and returns the size of the largest.
fn add_terms(sums: &mut [f64], values: &[f64], origin: f64, coefficient: f64, isa: Isa) -> f64 {
    isa.run(
        #[inline(always)]
        || {
            let mut largest = 0;
            for (sum, value) in sums.iter_mut().zip(values) {
                let term = (value - origin) * coefficient;
                *sum += term;
                // Sizes order as their bits do, and a maximum of integers vectorises.
                largest = largest.max(term.abs().to_bits());
            }
            f64::from_bits(largest)
        },
    )
}

/// The part of z·β of each of `owners`. Adds the size of its terms to `scale`.
fn predictors(
    probe: &mut FeatureCursor,
    role: Role,
    owners: &[u32],
    step: usize,
    beta: &[f64],
    scale: &mut f64,
    isa: Isa,
) -> Vec<f64> {
    let (block, mut sums) = (probe.block.clone(), vec![0.0; owners.len()]);
    let mut sizes = vec![0f64; block.features(role).len()];
    for (owners, sums) in owners.chunks(BATCH).zip(sums.chunks_mut(BATCH)) {
        let machine = probe.features(role, owners);
        for (output, feature) in block.features(role).enumerate() {
            let (anchor, coefficient) =
                (block.anchors(step)[feature], block.coefficient(feature, beta));
            let size = add_terms(sums, machine.output(output), anchor, coefficient, isa);
            if block.is_of_statistic(feature) {
                sizes[output] = sizes[output].max(size + (anchor * coefficient).abs());
            }
        }
    }
    *scale += sizes.iter().sum::<f64>();
    sums
}

fn with_background(
    field: &mut Field,
    probe: &mut FeatureCursor,
    step: usize,
    beta: &[f64],
    log_total: f64,
    isa: Isa,
) {
    probe.seek(step);
    let (block, scale) = (probe.block.clone(), &mut field.scale);
    let (tape, actors) = (&block.tape, Vec::from_iter(0..block.actors() as u32));
    let senders = match &block.scope {
        Scope::OfSender(senders) => senders[step] as usize..senders[step] as usize + 1,
        _ => 0..actors.len(),
    };
    let offsets = block.offsets(step).iter().zip(beta).map(|(offset, beta)| offset * beta);
    *scale = offsets.clone().map(f64::abs).sum();
    let cells =
        Vec::from_iter(probe.live(tape.row_starts[senders.start]..tape.row_starts[senders.end]));
    let [mut a, mut b, c] =
        [(Role::Sender, &actors), (Role::Receiver, &actors), (Role::Cell, &cells)]
            .map(|(role, owners)| predictors(probe, role, owners, step, beta, scale, isa));
    let top = b.iter().copied().fold(f64::MIN, f64::max);
    let shared = offsets.sum::<f64>() + top - log_total;
    b.iter_mut().for_each(|b| *b -= top);
    a.iter_mut().for_each(|a| *a += shared);

    sort_falling(&mut field.receivers, &b, 0..actors.len());
    field.leading.clear();
    field.leading.push(0.0);
    field
        .receivers
        .iter()
        .for_each(|(b, _)| field.leading.push(field.leading[field.leading.len() - 1] + b.exp()));
    let heavy = HEAVY - field.leading[actors.len()].ln();
    sort_falling(&mut field.senders, &a, senders.clone());
    field.senders.retain(|&(a, _)| a <= heavy);

    let Field { listed, excess, dyads, .. } = field;
    listed.logs.clear();
    excess.logs.clear();
    dyads.clear();
    dyads.extend(cells.iter().map(|&cell| tape.dyads[cell as usize]));
    let pair = |dyad: &Dyad| a[dyad.sender as usize] + b[dyad.receiver as usize];
    excess.logs.extend(dyads.iter().map(pair));
    listed.logs.extend(excess.logs.iter().zip(&c).map(|(pair, c)| pair + c));
    let is_heavy = |sender: u32| a[sender as usize] > heavy;
    let diagonal = actors[senders.clone()].iter().map(|&actor| Dyad::new(actor, actor));
    if field.senders.len() < senders.len() {
        let mut of_cell = dyads.iter();
        excess.logs.retain(|_| of_cell.next().is_some_and(|dyad| !is_heavy(dyad.sender)));
        let of_heavy = diagonal.clone().filter(|own| is_heavy(own.sender)).flat_map(|own| {
            let others = actors.iter().filter(move |&&receiver| receiver != own.sender);
            others.map(move |&receiver| Dyad::new(own.sender, receiver))
        });
        let background = of_heavy.filter(|dyad| dyads.binary_search(dyad).is_err());
        let mut rows = Vec::from_iter(dyads.iter().copied().zip(listed.logs.iter().copied()));
        rows.extend(background.map(|dyad| (dyad, pair(&dyad))));
        rows.sort_by_key(|&(dyad, _)| dyad);
        (*dyads, listed.logs) = rows.into_iter().unzip();
    }
    excess.logs.extend(diagonal.filter(|own| !is_heavy(own.sender)).map(|own| pair(&own)));
    listed.close(isa);
    excess.close(isa);
}

/// Starts from the order of the step before, which few events change much.
fn sort_falling(sorted: &mut Vec<(f64, u32)>, values: &[f64], actors: Range<usize>) {
    if sorted.len() != values.len() || actors.len() != values.len() {
        *sorted = actors.map(|actor| (0.0, actor as u32)).collect();
    }
    sorted.iter_mut().for_each(|(value, actor)| *value = values[*actor as usize]);
    sorted.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)));
}
