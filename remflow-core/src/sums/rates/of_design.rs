//! The [`Rates`] of a design at each of its steps.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::izip;

use super::pairs::PairRates;
use super::predictor::Predictor;
use super::{Rates, RowKey};
use crate::data::{Row, Side};
use crate::design::{ABSENT, BATCH, Design, FeatureCursor, Role, RowBlock, RowCursor, Rows, Scope};
use crate::math::Isa;
use crate::support::{Result, limits};

/// What a predictor takes for each actor.
const BYTES_PER_ACTOR: f64 = 100.0;

/// One thread's rates. They are measured from those of the step's reference row.
pub(crate) struct DesignRates {
    design: Design,
    beta: Vec<f64>,
    cursor: RowCursor,
    /// For each block, its number and, with a background, its features. It is empty if no block
    /// has one: then there is a predictor for each process, with all its rows listed.
    blocks: Vec<(usize, Option<FeatureCursor>)>,
    /// For each block, its background with pair features, while no predictor has that.
    pairs: Vec<Option<Box<PairRates>>>,
    /// A block whose pair features go another way has one for each class of its senders.
    predictors: Vec<Predictor>,
    /// The position of each one's block.
    owners: Vec<usize>,
}

impl DesignRates {
    pub fn new(design: &Design, beta: &[f64]) -> Result<Self> {
        let blocks = design.blocks()?.filter(|all| all.iter().any(|block| block.has_background));
        let features = |block: &Arc<RowBlock>| {
            (block.index, block.has_background.then(|| FeatureCursor::new(block, Isa::best())))
        };
        let blocks = Vec::from_iter(blocks.unwrap_or_default().iter().map(features));
        Ok(Self {
            design: design.clone(),
            beta: beta.to_vec(),
            cursor: RowCursor::new(design),
            pairs: blocks.iter().map(|_| None).collect(),
            blocks,
            predictors: [false, true]
                .map(|is_end| Predictor { is_end, ..Predictor::default() })
                .into(),
            owners: Vec::new(),
        })
    }

    /// To be called before a run of steps, so that no result depends on an earlier run.
    pub fn begin(&mut self) {
        self.take_back_pairs();
        self.pairs.iter_mut().flatten().for_each(|pairs| pairs.is_current = false);
    }

    fn take_back_pairs(&mut self) {
        for (predictor, &owner) in self.predictors.iter_mut().zip(&self.owners) {
            self.pairs[owner] = predictor.pairs.take().or(self.pairs[owner].take());
        }
    }

    /// The rates at a step that has rows, and the position of the first of the likeliest.
    /// `log_total` is that of the step's moments.
    pub fn at(&mut self, step: usize, log_total: f64) -> Result<(Rates<'_>, Option<u64>)> {
        self.take_back_pairs();
        let Self { design, beta, cursor, blocks, pairs, predictors, owners } = self;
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
        owners.clear();
        for (at, (index, features)) in blocks.iter_mut().enumerate() {
            let (block, first) = (&design.blocks()?.expect("it has blocks")[at], owners.len());
            predictors.resize_with(predictors.len().max(first + 1), Predictor::default);
            let predictor = &mut predictors[first];
            predictor.is_end = matches!(block.scope, Scope::Ends(_));
            predictor.kind = (*index % design.history().riskset().blocks()) as u32;
            predictor.has_background = features.is_some();
            predictor.is_mirrored = features.is_some() && block.is_mirrored;
            let (size, count) = match features {
                Some(features) if block.pairs.is_none() => {
                    (with_background(predictor, features, step, beta), 1)
                }
                Some(features) => {
                    let size = with_background(predictor, features, step, beta);
                    let Predictor { senders, receivers, dyads, .. } = &*predictor;
                    let own = pairs[at].get_or_insert_default();
                    let (of_pairs, count) = match own.open(
                        features,
                        (step, log_total),
                        [senders, receivers],
                        dyads,
                        beta,
                    )? {
                        Some(size) => {
                            (predictor.has_background, predictor.pairs) = (false, pairs[at].take());
                            (size, 1)
                        }
                        None => split_by_class(predictors, first, features, step, beta)?,
                    };
                    (size + of_pairs, count)
                }
                None => {
                    let rows = cursor.rows_in(step, Some(*index));
                    predictor.dyads.clear();
                    (list(predictor, &rows, 0..rows.len, origin, beta), 1)
                }
            };
            scale = scale.max(size);
            owners.resize(first + count, at);
        }
        predictors.truncate(if blocks.is_empty() { 2 } else { owners.len() });
        scale += origin.iter().zip(&*beta).map(|(x, beta)| (x * beta).abs()).sum::<f64>();
        let tolerance = (beta.len() + 4) as f64 * f64::EPSILON * (scale + log_total.abs());
        let rates = Rates::with_total(predictors, log_total, design.rows_at(step), tolerance);
        let position = |(at, dyad): RowKey| {
            let Some((block, features)) = owners.get(at).map(|&owner| &blocks[owner]) else {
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
    let cells = match block.scope {
        Scope::OfSender(_) => Vec::from_iter(features.live(first..end)),
        _ => features.all_live(step).to_vec(),
    };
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

/// Turns `predictors[first]` into one for each class of senders, whose receivers have its pair
/// features. Returns the size of their terms, and the number of predictors.
fn split_by_class(
    predictors: &mut Vec<Predictor>,
    first: usize,
    features: &mut FeatureCursor,
    step: usize,
    beta: &[f64],
) -> Result<(f64, usize)> {
    let block = features.block.clone();
    let (actors, mut classes) =
        (Vec::from_iter(0..block.actors() as u32), BTreeMap::<_, Vec<u32>>::new());
    actors.iter().for_each(|&it| {
        classes.entry(Vec::from_iter(features.class(Side::Sender, it))).or_default().push(it)
    });
    let further = (first + classes.len()).saturating_sub(predictors.len());
    limits::check_memory("ranking the rows", (further * actors.len()) as f64 * BYTES_PER_ACTOR)?;
    let whole = &mut predictors[first];
    let (senders, receivers) = (whole.senders.clone(), whole.receivers.clone());
    let (dyads, listed) = (std::mem::take(&mut whole.dyads), std::mem::take(&mut whole.listed));
    let (is_end, kind, mut sizes) = (whole.is_end, whole.kind, vec![0f64; block.pair_features()]);
    predictors.resize_with(predictors.len().max(first + classes.len()), Predictor::default);
    for (members, out) in classes.values().zip(&mut predictors[first..]) {
        (out.is_end, out.kind, out.has_background, out.is_mirrored) =
            (is_end, kind, true, block.is_mirrored);
        (out.active, out.senders) = (0..actors.len() as u32, vec![ABSENT; actors.len()]);
        out.dyads.clear();
        out.listed.clear();
        for &sender in members {
            out.senders[sender as usize] = senders[sender as usize];
            let own = dyads.partition_point(|it| it.sender < sender)
                ..dyads.partition_point(|it| it.sender <= sender);
            out.dyads.extend(&dyads[own.clone()]);
            out.listed.extend(&listed[own]);
        }
        out.receivers.clone_from(&receivers);
        add_pair_terms(features, step, beta, members[0], &actors, &mut out.receivers, &mut sizes);
    }
    Ok((sizes.iter().sum(), classes.len()))
}

/// Adds to `sums` the terms of the pair features of `sender` with each of `receivers`, measured
/// from the anchors of `step`. `sizes` keeps the largest size of each feature's terms.
pub(super) fn add_pair_terms(
    features: &mut FeatureCursor,
    step: usize,
    beta: &[f64],
    sender: u32,
    receivers: &[u32],
    sums: &mut [f64],
    sizes: &mut [f64],
) {
    let block = features.block.clone();
    for (receivers, sums) in receivers.chunks(BATCH).zip(sums.chunks_mut(BATCH)) {
        let machine = features.pair_features(sender, receivers);
        for (output, size, feature) in izip!(0.., &mut *sizes, block.features(Role::Cell)) {
            let (anchor, coefficient) =
                (block.anchors(step)[feature], block.coefficient(feature, beta));
            let own = add_terms(sums, machine.output(output), anchor, coefficient);
            *size = size.max(own + (anchor * coefficient).abs());
        }
    }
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
