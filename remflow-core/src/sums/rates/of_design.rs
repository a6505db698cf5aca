//! The [`Rates`] of a design at each of its steps.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::izip;

use super::by_arguments::ArgumentRates;
use super::by_order::OrderRates;
use super::pair_background::WithoutTable;
use super::pairs::{PairRates, PairTerms};
use super::predictor::{Predictor, Unlisted};
use super::strip::{CountedCells, Strip};
use super::terms::{ActorTerms, PairFeatureTerms, add_features, add_terms};
use super::{Rates, RowKey};
use crate::data::{Row, Side};
use crate::design::{ABSENT, Design, FeatureCursor, Part, Role, RowBlock, RowCursor, Rows, Scope};
use crate::math::Isa;
use crate::support::{Result, limits};

/// What a predictor takes for each actor.
const BYTES_PER_ACTOR: f64 = 100.0;

/// With fewer cells than this for each actor, a strip saves less than its actors cost.
const CELLS_PER_ACTOR: f64 = 2.0;

/// With more classes beside a compared value, a table that is made once beats its order.
const FEW_CLASSES: usize = 8;

/// Counting an actor's rows with one such class takes as long as so many pairs of a new table.
const PAIRS_PER_COUNT: usize = 12;

/// One thread's rates. They are measured from those of the step's reference row.
pub(crate) struct DesignRates {
    design: Design,
    beta: Vec<f64>,
    cursor: RowCursor,
    /// For each block, its number and, if [`is_read_by_features`], those. It is empty if no block
    /// is: then there is a predictor for each process, with all its rows listed.
    blocks: Vec<(usize, Option<FeatureCursor>)>,
    /// For each block, its background with pair features, while no predictor has that.
    pairs: Vec<Option<Box<PairRates>>>,
    without_table: Vec<Option<Box<dyn WithoutTable>>>,
    /// A block whose pair features go another way has one for each class of its senders.
    predictors: Vec<Predictor>,
    /// The position of each one's block.
    owners: Vec<usize>,
    /// For each block, its strip once that is needed.
    strips: Vec<Option<Strip>>,
    /// The steps of the present run, from the one after the latest.
    ahead: Range<usize>,
}

impl DesignRates {
    pub fn new(design: &Design, beta: &[f64]) -> Result<Self> {
        let blocks = design.blocks_for_sums()?;
        let blocks = blocks.filter(|all| all.iter().any(|it| is_read_by_features(design, it)));
        let features = |block: &Arc<RowBlock>| {
            let features = || FeatureCursor::new(block, Isa::best());
            (block.index, is_read_by_features(design, block).then(features))
        };
        let blocks = Vec::from_iter(blocks.unwrap_or_default().iter().map(features));
        Ok(Self {
            design: design.clone(),
            beta: beta.to_vec(),
            cursor: RowCursor::new(design),
            pairs: blocks.iter().map(|_| None).collect(),
            without_table: blocks.iter().map(|_| None).collect(),
            strips: blocks.iter().map(|_| None).collect(),
            ahead: 0..0,
            blocks,
            predictors: [false, true]
                .map(|is_end| Predictor { is_end, ..Predictor::default() })
                .into(),
            owners: Vec::new(),
        })
    }

    /// To be called before a run of steps, so that no result depends on an earlier run.
    pub fn begin(&mut self, steps: Range<usize>) {
        self.ahead = steps;
        self.strips.iter_mut().flatten().for_each(Strip::forget);
        self.take_back_pairs();
        self.pairs.iter_mut().flatten().for_each(|pairs| pairs.made = None);
    }

    fn take_back_pairs(&mut self) {
        for (predictor, &owner) in self.predictors.iter_mut().zip(&self.owners) {
            self.pairs[owner] = predictor.pairs.take().or(self.pairs[owner].take());
            let own = &mut self.without_table[owner];
            *own = predictor.without_table.take().or(own.take());
        }
    }

    /// The rates at a step that has rows, and the position of the first of the likeliest.
    /// `log_total` is that of the step's moments. Each block that is `followed` has all its rows there.
    pub fn at(
        &mut self,
        step: usize,
        log_total: f64,
        followed: Vec<Option<Unlisted>>,
    ) -> Result<(Rates<'_>, Option<u64>)> {
        let mut counted = self.count_cells(step, log_total, &followed)?;
        let mut tolerance = self.fill(step, log_total, &followed, &counted)?;
        if !Strip::allows(tolerance) && counted.iter().any(Option::is_some) {
            counted.clear();
            tolerance = self.fill(step, log_total, &followed, &counted)?;
        }
        let Self { design, blocks, predictors, owners, .. } = self;
        predictors.iter_mut().for_each(|predictor| predictor.unlisted = Unlisted::default());
        let counted = counted.into_iter().map(|it| it.map(|it| it.rows));
        for (block, own) in followed.into_iter().enumerate().chain(counted.enumerate()) {
            if let Some(own) = own {
                tolerance = tolerance.max(own.tolerance);
                predictors[owners.partition_point(|&it| it < block)].unlisted = own;
            }
        }
        let ends = if blocks.is_empty() { design.rows_before_ends(step) as usize } else { 0 };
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

    /// For each block, what its strip has counted, if it has one that serves.
    fn count_cells(
        &mut self,
        step: usize,
        log_total: f64,
        followed: &[Option<Unlisted>],
    ) -> Result<Vec<Option<CountedCells>>> {
        // A step that is asked for alone does not pay for the 15 that follow it.
        let follows = std::mem::replace(&mut self.ahead.start, step + 1) == step;
        let Self { design, beta, strips, ahead, .. } = self;
        let count = |(block, strip, followed): (&Arc<RowBlock>, &mut Option<Strip>, &Option<_>)| {
            if followed.is_some() {
                return None;
            }
            let has_many_cells = block.scope == Scope::All
                && is_read_by_features(design, block)
                && block.cells_at(step) > CELLS_PER_ACTOR * block.actors() as f64;
            if follows && has_many_cells && strip.as_ref().is_none_or(|it| it.steps.end <= step) {
                strip
                    .get_or_insert_with(|| {
                        Strip::new(block, design.part() == Part::Duration, Isa::best())
                    })
                    .open(design, beta, step..ahead.end);
            }
            strip.as_ref().filter(|it| it.steps.contains(&step))?.counted(step, log_total)
        };
        Ok(izip!(design.blocks_for_sums()?.unwrap_or_default(), strips, followed)
            .map(count)
            .collect())
    }

    /// Fills the predictors, without the rows that are `followed` or `counted`. Returns the tolerance of their logs.
    fn fill(
        &mut self,
        step: usize,
        log_total: f64,
        followed: &[Option<Unlisted>],
        counted: &[Option<CountedCells>],
    ) -> Result<f64> {
        self.take_back_pairs();
        let Self {
            design,
            beta,
            cursor,
            blocks,
            pairs,
            without_table,
            predictors,
            owners,
            strips,
            ..
        } = self;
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
            let (block, first) =
                (&design.blocks_for_sums()?.expect("it has blocks")[at], owners.len());
            predictors.resize_with(predictors.len().max(first + 1), Predictor::default);
            let predictor = &mut predictors[first];
            predictor.is_end = matches!(block.scope, Scope::Ends(_));
            predictor.kind = (*index % design.history().riskset().blocks()) as u32;
            predictor.has_background = block.has_background && followed[at].is_none();
            predictor.is_mirrored = block.is_mirrored;
            let strip = strips[at].as_ref().zip(counted.get(at).and_then(Option::as_ref));
            let (size, count) = match features {
                _ if followed[at].is_some() => {
                    predictor.dyads.clear();
                    predictor.listed.clear();
                    (0.0, 1)
                }
                Some(features) if block.pairs.is_none() => {
                    (by_features(predictor, features, (step, beta), strip), 1)
                }
                // All rows of a choice have one sender, so its pair features are the receivers' own.
                Some(features) if matches!(block.scope, Scope::OfSender(_)) => {
                    let size = by_features(predictor, features, (step, beta), strip);
                    let (sender, actors) =
                        (predictor.active.start, Vec::from_iter(0..block.actors() as u32));
                    let mut terms = PairFeatureTerms { features, step, beta };
                    (size + terms.add(sender, &actors, &mut predictor.receivers), 1)
                }
                Some(features) => {
                    let size = by_features(predictor, features, (step, beta), strip);
                    let mut terms = PairFeatureTerms { features, step, beta };
                    let own = without_table[at].take().or_else(|| rates_without_table(block));
                    let found = match own {
                        Some(mut own) => {
                            let logs = [&predictor.senders[..], &predictor.receivers];
                            let size =
                                own.open(block, (step, beta), logs, &predictor.dyads, log_total);
                            without_table[at] = Some(own);
                            size.inspect(|_| predictor.without_table = without_table[at].take())
                        }
                        None => {
                            let own = pairs[at].get_or_insert_default();
                            let size = open_pairs(own, &mut terms, predictor, log_total)?;
                            size.inspect(|_| predictor.pairs = pairs[at].take())
                        }
                    };
                    let (of_pairs, count) = match found {
                        Some(size) => {
                            predictor.has_background = false;
                            (size, 1)
                        }
                        None => split_by_class(predictors, first, &mut terms)?,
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
        Ok((beta.len() + 4) as f64 * f64::EPSILON * (scale + log_total.abs()))
    }
}

/// Otherwise a block's rows are few, or are listed anew at each step.
fn is_read_by_features(design: &Design, block: &RowBlock) -> bool {
    block.has_background
        || (block.scope == Scope::All && !(design.part() == Part::Sender && block.moves()))
}

/// `None` unless a table of the classes at each step would take longer than the rows above its events.
fn rates_without_table(block: &RowBlock) -> Option<Box<dyn WithoutTable>> {
    let pairs =
        block.pairs.as_ref().filter(|it| it.program.reads_series() || it.table_size() > 1e5)?;
    if let Some(arguments) = &pairs.arguments {
        return Some(Box::new(ArgumentRates::new(arguments, Isa::best())));
    }
    let order = pairs.order()?;
    let most =
        if block.has_still_pairs() { FEW_CLASSES } else { pairs.classes[1] / PAIRS_PER_COUNT };
    (order.other_classes[1].firsts.len() <= most)
        .then(|| Box::new(OrderRates::new(block, order)) as _)
}

/// That of each event of a step, relative to the step's reference row.
pub(crate) fn log_rates(design: &Design, step: usize, beta: &[f64]) -> impl Iterator<Item = f64> {
    design.observed().at(step).map(move |event| {
        let terms = izip!(event, design.observed().reference(step), beta);
        terms.map(|(x, origin, beta)| (x - origin) * beta).sum()
    })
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

/// Lists the cells that a strip has left, or else all. Returns the size of the terms of a predictor.
fn by_features(
    out: &mut Predictor,
    features: &mut FeatureCursor,
    (step, beta): (usize, &[f64]),
    strip: Option<(&Strip, &CountedCells)>,
) -> f64 {
    features.seek(step);
    let known = strip.map(|(strip, _)| strip.actor_terms(step).clone());
    let actors = known.unwrap_or_else(|| ActorTerms::at(features, step, beta));
    let block = features.block.clone();
    let tape = &block.tape;
    out.active = match &block.scope {
        Scope::OfSender(senders) => senders[step]..senders[step] + 1,
        _ => 0..block.actors() as u32,
    };
    let [first, end] = [out.active.start, out.active.end].map(|it| tape.row_starts[it as usize]);
    let cells = match (strip, &block.scope) {
        (Some((strip, _)), _) => {
            Vec::from_iter(strip.listed.iter().copied().filter(|&it| features.is_cell(it)))
        }
        (None, Scope::OfSender(_)) => Vec::from_iter(features.live(first..end)),
        (None, _) => features.all_live(step).to_vec(),
    };
    (out.senders, out.receivers) = (actors.senders, actors.receivers);
    out.dyads.clear();
    out.dyads.extend(cells.iter().map(|&cell| tape.dyads[cell as usize]));
    let mut listed = std::mem::take(&mut out.listed);
    listed.clear();
    listed.extend(out.dyads.iter().map(|&dyad| out.of_actors(dyad)));
    let none = || vec![0.0; block.features(Role::Cell).len()];
    let mut sizes = strip.map_or_else(none, |(_, counted)| counted.sizes.clone());
    add_features(features, (step, beta), Role::Cell, &cells, &mut listed, &mut sizes);
    out.listed = listed;
    actors.size + sizes.iter().sum::<f64>()
}

/// Moves `pairs` on to the step of `predictor`. Returns the size of their terms, or `None` if this
/// way would be inaccurate or slow.
fn open_pairs(
    pairs: &mut PairRates,
    terms: &mut PairFeatureTerms,
    predictor: &Predictor,
    log_total: f64,
) -> Result<Option<f64>> {
    let (block, step) = (terms.features.block.clone(), terms.step);
    let own = block.pairs.as_ref().expect("the block has pair features");
    let changes = |until: usize| own.changes.partition_point(|&it| it <= until);
    pairs.made.take_if(|made| own.program.reads_series() || changes(*made) != changes(step));
    let values = [&predictor.senders[..], &predictor.receivers];
    pairs.renew(terms, step, values)?;
    let features = block.features(Role::Cell).take(block.pair_features());
    let moved = block.anchor_shift(features, pairs.made.unwrap_or(step), step, terms.beta);
    let serves = pairs.open(values, &predictor.dyads, moved, log_total) && pairs.has_few_groups();
    Ok(serves.then(|| pairs.size() + moved.abs()))
}

/// Turns `predictors[first]` into one for each class of senders, whose receivers have its pair
/// features. Returns the size of their terms, and the number of predictors.
fn split_by_class(
    predictors: &mut Vec<Predictor>,
    first: usize,
    terms: &mut PairFeatureTerms,
) -> Result<(f64, usize)> {
    let block = terms.features.block.clone();
    let (actors, mut classes) =
        (Vec::from_iter(0..block.actors() as u32), BTreeMap::<_, Vec<u32>>::new());
    actors.iter().for_each(|&it| {
        classes.entry(Vec::from_iter(terms.features.class(Side::Sender, it))).or_default().push(it)
    });
    let further = (first + classes.len()).saturating_sub(predictors.len());
    limits::check_memory("ranking the rows", (further * actors.len()) as f64 * BYTES_PER_ACTOR)?;
    let whole = &mut predictors[first];
    let (senders, receivers) = (whole.senders.clone(), whole.receivers.clone());
    let (dyads, listed) = (std::mem::take(&mut whole.dyads), std::mem::take(&mut whole.listed));
    let (is_end, kind, mut size) = (whole.is_end, whole.kind, 0f64);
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
        size = size.max(terms.add(members[0], &actors, &mut out.receivers));
    }
    Ok((size, classes.len()))
}
