//! Sums over the rows that an interval settles: their true terms, less those of the background.

use crate::data::{Dyad, Side};
use crate::design::{BATCH, RowBlock};
use crate::math::{Buffer, Isa, LANES, with_simd};
use crate::sums::nodes::Nodes;
use crate::sums::sweep::Sweep;
use crate::sums::sweep::features::OWNERS;
use crate::sums::sweep::lanes::{self, Lanes, ZERO, view, view_mut};

#[derive(Clone, Copy)]
pub(super) struct SettledRow {
    /// Which set of sums it goes to.
    pub place: u32,
    pub dyad: Dyad,
    pub cell: u32,
}

/// The buffers of one batch.
pub(super) struct SettledRows {
    truth: Buffer,
    /// Its weights are negative.
    background: Buffer,
    sizes: Buffer,
    of_pairs: Buffer,
    columns: Buffer,
    starts: Vec<u32>,
    unsorted: Vec<SettledRow>,
    isa: Isa,
}

impl SettledRows {
    pub fn new(block: &RowBlock, isa: Isa) -> Self {
        let [truth, background, sizes, of_pairs, columns] =
            [1, 1, 1, 1, block.statistics.len()].map(|it| Buffer::zeros(it * BATCH));
        Self {
            truth,
            background,
            sizes,
            of_pairs,
            columns,
            starts: Vec::new(),
            unsorted: Vec::new(),
            isa,
        }
    }

    /// A counting sort by place.
    pub fn sort(&mut self, rows: &mut [SettledRow]) {
        if rows.is_sorted_by_key(|row| row.place) {
            return;
        }
        rows.clone_into(&mut self.unsorted);
        self.starts.clear();
        self.starts.resize(rows.iter().map(|row| row.place as usize + 2).max().unwrap_or(0), 0);
        rows.iter().for_each(|row| self.starts[row.place as usize + 1] += 1);
        (1..self.starts.len()).for_each(|place| self.starts[place] += self.starts[place - 1]);
        for &row in &self.unsorted {
            let start = &mut self.starts[row.place as usize];
            rows[std::mem::replace(start, *start + 1) as usize] = row;
        }
    }

    /// Adds `rows`, without their `open` end, to sets of sums that are `width` apart. A dyad of the
    /// diagonal has only its term of the background. A cell, or an actor of the diagonal, that
    /// the nodes of `tested` do not interpolate is listed there instead. Returns the largest factor of a cell.
    pub fn add(
        &mut self,
        sweep: &mut Sweep,
        rows: &[SettledRow],
        open: Option<Side>,
        (sums, width): (&mut [Lanes], usize),
        is_diagonal: bool,
        mut tested: Option<(&Nodes, &mut Vec<u32>)>,
    ) -> f64 {
        let Sweep { block, tables, raw, cells, pairs, order, .. } = sweep;
        let mut features = if is_diagonal { pairs.features.as_mut() } else { Some(cells) };
        let (pair_features, mut largest) = (block.pair_features(), ZERO);
        // Only in a leaf, which is not tested, can a row change its classes.
        let pairs_drift = block.pairs.as_ref().is_some_and(|it| it.program.reads_series());
        let pairs_move = pairs_drift || (tested.is_none() && !block.has_still_pairs());
        let ends =
            Side::BOTH.map(|side| (open != Some(side)).then(|| (side, &tables[side as usize])));
        with_simd!(self.isa, |simd| {
            for (first, batch) in (0..).step_by(OWNERS).zip(rows.chunks(OWNERS)) {
                rows.iter()
                    .skip(first + OWNERS)
                    .take(OWNERS)
                    .for_each(|next| raw.cells.prefetch(next.cell));
                let rows = batch;
                let (mut owners, mut dyads) = ([0; OWNERS], [Dyad::new(0, 0); OWNERS]);
                for (at, row) in rows.iter().enumerate() {
                    (owners[at], dyads[at]) = (row.cell, row.dyad);
                    ends.iter()
                        .flatten()
                        .for_each(|(side, table)| table.prefetch(side.actor(row.dyad)));
                }
                if let Some(features) = &mut features {
                    features.run(&owners[..rows.len()], &dyads, raw);
                }
                let (products, columns) = (
                    &mut view_mut(&mut self.background)[..rows.len()],
                    view_mut(&mut self.columns),
                );
                products.fill([1.0; LANES]);
                let mut of_actors = 0;
                for (side, table) in ends.iter().flatten() {
                    for (at, (product, &dyad)) in products.iter_mut().zip(&dyads).enumerate() {
                        let (weight, own) = table.get(side.actor(dyad));
                        *product = lanes::mul(simd, *product, weight);
                        for (k, &feature) in own.iter().enumerate() {
                            columns[(of_actors + k) * OWNERS + at] = feature;
                        }
                    }
                    of_actors += table.features.basis.len();
                }

                // Unless pair features move, one vector has their factors for all rows.
                let (truth, sizes, mut of_pairs) =
                    (&mut self.truth[..rows.len() * LANES], view_mut(&mut self.sizes), ZERO);
                let count = features.as_ref().map_or(0, |features| features.basis.len());
                truth.fill(0.0);
                sizes[..rows.len()].fill(ZERO);
                for output in 0..count {
                    let Some(features) = &features else { break };
                    let ((coefficient, anchor), scale) =
                        (features.basis[output], features.per_spread[output]);
                    let column = &mut columns[(of_actors + output) * OWNERS..];
                    let slots = view_mut(truth).iter_mut().zip(&mut *sizes).zip(column);
                    for (((exponent, size), centred), &value) in
                        slots.zip(view(features.machine.output(output)))
                    {
                        *centred = lanes::sub(simd, value, anchor);
                        *exponent = lanes::mul_add(simd, [coefficient; LANES], *centred, *exponent);
                        *size = lanes::mul_add(simd, [scale; LANES], *centred, *size);
                    }
                    if output + 1 == pair_features && pairs_move {
                        self.of_pairs[..truth.len()].copy_from_slice(truth);
                        self.isa.exp(&mut self.of_pairs[..truth.len()]);
                    } else if output + 1 == pair_features {
                        of_pairs
                            .iter_mut()
                            .zip(view(truth))
                            .for_each(|(out, exponent)| *out = exponent[0]);
                    }
                }
                match pair_features {
                    0 => of_pairs = [1.0; LANES],
                    _ => self.isa.exp(&mut of_pairs),
                }
                if !is_diagonal {
                    self.isa.exp(truth);
                }
                for (at, (weight, product)) in
                    view_mut(truth).iter_mut().zip(&mut *products).enumerate()
                {
                    largest = lanes::max(simd, largest, *weight);
                    *weight = lanes::mul(simd, *weight, *product);
                    let factor =
                        if pairs_move { view(&self.of_pairs)[at] } else { [of_pairs[at]; LANES] };
                    let background = lanes::mul(simd, *product, factor);
                    *product = lanes::sub(simd, ZERO, background);
                    if let Some((nodes, left)) = &mut tested
                        && ((!is_diagonal && !nodes.interpolate(simd, *weight, sizes[at]))
                            || (pairs_drift && !nodes.interpolate(simd, background, sizes[at])))
                    {
                        (*weight, *product) = (ZERO, ZERO);
                        left.push(if is_diagonal { dyads[at].sender } else { owners[at] });
                    }
                }

                let mut first = 0;
                for alike in rows.chunk_by(|a, b| a.place == b.place) {
                    let own = first * LANES..(first + alike.len()) * LANES;
                    let column = |k: usize| &self.columns[k * BATCH + own.start..];
                    let sums = sums[alike[0].place as usize * width..].as_flattened_mut();
                    if !is_diagonal {
                        self.isa.gram_by_lane(
                            *order,
                            &self.truth[own.clone()],
                            of_actors + count,
                            &column,
                            sums,
                        );
                    }
                    if block.has_background {
                        self.isa.gram_by_lane(
                            *order,
                            &self.background[own.clone()],
                            of_actors + pair_features,
                            &column,
                            sums,
                        );
                    }
                    first += alike.len();
                }
            }
        });
        lanes::largest(largest)
    }
}
