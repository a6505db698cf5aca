//! The [`Rates`] of a design at each of its steps.

use std::ops::Range;
use std::sync::Arc;

use super::predictor::Predictor;
use super::{Rates, RowKey};
use crate::data::Row;
use crate::design::{BATCH, Design, FeatureCursor, Role, RowBlock, RowCursor, Rows, Scope};
use crate::math::Isa;
use crate::support::Result;

/// One thread's rates. They are measured from those of the step's reference row.
pub(crate) struct DesignRates {
    design: Design,
    beta: Vec<f64>,
    cursor: RowCursor,
    /// For each block, its number and, with a background, its features. It is empty if no block
    /// has one: then there is a predictor for each process, with all its rows listed.
    blocks: Vec<(usize, Option<FeatureCursor>)>,
    predictors: Vec<Predictor>,
}

impl DesignRates {
    pub fn new(design: &Design, beta: &[f64]) -> Result<Self> {
        let blocks = design.blocks()?.filter(|all| all.iter().any(|block| block.has_background));
        let features = |block: &Arc<RowBlock>| {
            (block.index, block.has_background.then(|| FeatureCursor::new(block, Isa::best())))
        };
        let predictor = |block: &Arc<RowBlock>| Predictor {
            is_end: matches!(block.scope, Scope::Ends(_)),
            kind: (block.index % design.history().riskset().blocks()) as u32,
            has_background: block.has_background,
            is_mirrored: block.is_mirrored,
            ..Predictor::default()
        };
        Ok(Self {
            design: design.clone(),
            beta: beta.to_vec(),
            cursor: RowCursor::new(design),
            blocks: blocks.unwrap_or_default().iter().map(features).collect(),
            predictors: match blocks {
                Some(blocks) => blocks.iter().map(predictor).collect(),
                None => {
                    [false, true].map(|is_end| Predictor { is_end, ..Predictor::default() }).into()
                }
            },
        })
    }

    /// The rates at a step that has rows, and the position of the first of the likeliest.
    /// `log_total` is that of the step's moments.
    pub fn at(&mut self, step: usize, log_total: f64) -> Result<(Rates<'_>, Option<u64>)> {
        let Self { design, beta, cursor, blocks, predictors } = self;
        let (origin, mut scale) = (design.observed().reference(step), 0f64);
        let ends = if blocks.is_empty() { design.rows_before_ends(step) as usize } else { 0 };
        if blocks.is_empty() {
            let rows = cursor.rows(step);
            let kinds = design.is_by_type().then(|| design.row_ids(step)).transpose()?;
            for (predictor, own) in predictors.iter_mut().zip([0..ends, ends..rows.len]) {
                predictor.kinds =
                    kinds.as_ref().map_or(Vec::new(), |ids| design.kinds_of(&ids[own.clone()]));
                scale = scale.max(list(predictor, &rows, own, origin, beta));
            }
        }
        for ((index, features), predictor) in blocks.iter_mut().zip(&mut *predictors) {
            scale = scale.max(match features {
                Some(features) => with_background(predictor, features, step, beta),
                None => {
                    let rows = cursor.rows_in(step, Some(*index));
                    list(predictor, &rows, 0..rows.len, origin, beta)
                }
            });
        }
        scale += origin.iter().zip(&*beta).map(|(x, beta)| (x * beta).abs()).sum::<f64>();
        let tolerance = (beta.len() + 4) as f64 * f64::EPSILON * (scale + log_total.abs());
        let rates = Rates::with_total(predictors, log_total, design.rows_at(step), tolerance);
        let position = |(at, dyad): RowKey| {
            let Some((block, features)) = blocks.get(at) else {
                return Some((at * ends) as u64 + u64::from(dyad.receiver));
            };
            let sets = &design.tape_columns()?.risk_sets;
            let row = match features {
                Some(_) => Row { dyad, block: *block as u32 },
                None => sets.rows(step, Some(*block)).nth(dyad.receiver as usize)?,
            };
            Some(sets.position(step, row))
        };
        let likeliest = rates.likeliest().filter_map(position).min();
        Ok((rates, likeliest))
    }
}

/// Lists some of `rows`. Returns the size of the terms of a predictor.
fn list(out: &mut Predictor, rows: &Rows, own: Range<usize>, origin: &[f64], beta: &[f64]) -> f64 {
    rows.likelihood_weights.map_or(&[][..], |all| &all[own.clone()]).clone_into(&mut out.weights);
    out.listed.clear();
    out.listed.resize(own.len(), 0.0);
    let add =
        |k: usize| add_terms(&mut out.listed, &rows.column(k)[own.clone()], origin[k], beta[k]);
    (0..beta.len()).map(add).sum()
}

/// Returns the size of the terms of a predictor.
fn with_background(
    out: &mut Predictor,
    features: &mut FeatureCursor,
    step: usize,
    beta: &[f64],
) -> f64 {
    features.seek(step);
    let block = features.block.clone();
    let (tape, actors) = (&block.tape, Vec::from_iter(0..block.actors() as u32));
    out.active = match &block.scope {
        Scope::OfSender(senders) => senders[step]..senders[step] + 1,
        _ => 0..actors.len() as u32,
    };
    let [first, end] = [out.active.start, out.active.end].map(|it| tape.row_starts[it as usize]);
    let cells = Vec::from_iter(features.live(first..end));
    let offsets = block.offsets(step).iter().zip(beta).map(|(offset, beta)| offset * beta);
    let mut scale = offsets.clone().map(f64::abs).sum();
    let mut add = |role: Role, owners: &[u32], sums: &mut [f64]| {
        let mut sizes = vec![0f64; block.features(role).len()];
        for (owners, sums) in owners.chunks(BATCH).zip(sums.chunks_mut(BATCH)) {
            let machine = features.features(role, owners);
            for (output, feature) in block.features(role).enumerate() {
                let (anchor, coefficient) =
                    (block.anchors(step)[feature], block.coefficient(feature, beta));
                let size = add_terms(sums, machine.output(output), anchor, coefficient);
                if block.is_of_statistic(feature) {
                    sizes[output] = sizes[output].max(size + (anchor * coefficient).abs());
                }
            }
        }
        scale += sizes.iter().sum::<f64>();
    };
    (out.senders, out.receivers) = (vec![offsets.sum(); actors.len()], vec![0.0; actors.len()]);
    add(Role::Sender, &actors, &mut out.senders);
    add(Role::Receiver, &actors, &mut out.receivers);
    out.dyads.clear();
    out.dyads.extend(cells.iter().map(|&cell| tape.dyads[cell as usize]));
    let mut listed = std::mem::take(&mut out.listed);
    listed.clear();
    listed.extend(out.dyads.iter().map(|&dyad| out.of_actors(dyad)));
    add(Role::Cell, &cells, &mut listed);
    out.listed = listed;
    scale
}

/// Adds `coefficient` times (`values` − `origin`) to `sums`, and returns the size of the largest.
fn add_terms(sums: &mut [f64], values: &[f64], origin: f64, coefficient: f64) -> f64 {
    Isa::best().run(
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
