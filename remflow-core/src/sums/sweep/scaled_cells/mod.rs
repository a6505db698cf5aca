//! Sums over cells that stand still during a strip, if the block has [`ScaledFeatures`].
//!
//! The features of such a cell need no lanes, and only its weight has any. The sums over one
//! sender's cells are then a product of two matrices, and meet the sender's own features once.

mod by_sender;

use std::ops::Range;

use itertools::izip;
use pulp::Simd;

use super::features::{ActorTable, Features, LaneSteps, StripRaw};
use super::lanes::{self, Lanes, ZERO, view_mut};
use super::rows::RowSums;
use crate::data::Dyad;
use crate::design::{BATCH, ChangedOwners, Machine, RawValues, Role, RowBlock, ScaledFeatures};
use crate::math::{Buffer, Isa, LANES, Order, packed, padded, with_simd};
use crate::sums::pair_row::write_products;
use by_sender::{SenderSums, TILE};

/// A sender with fewer cells is quicker to sum cell by cell.
const FEWEST_CELLS: usize = 3;

pub(super) struct ScaledCells {
    recorded: Machine,
    scales: Features,
    changed: ChangedOwners,
    /// The cells that it takes, and those that it leaves.
    taken: (Vec<u32>, Vec<Dyad>),
    pub left: (Vec<u32>, Vec<Dyad>),
    /// For each feature, z = (recorded − centre) · unit · scale + amount, with scales of at most 1.
    centres_and_units: Vec<(f64, f64)>,
    scales_and_amounts: Vec<(Lanes, Lanes)>,
    /// For a batch, the factors of the pairs and then the columns (recorded − centre) · unit; and a
    /// column for each sum of (1, those).
    columns: Buffer,
    products: Buffer,
    /// The factors of a tile of cells.
    factors: Buffer,
    sums: SenderSums,
    pairs: usize,
    isa: Isa,
}

impl ScaledCells {
    pub fn new(block: &RowBlock, scaled: &ScaledFeatures, order: Order, isa: Isa) -> Self {
        let cells = block.features(Role::Cell);
        let (taken, left, centres_and_units, scales_and_amounts, products) = Default::default();
        Self {
            recorded: Machine::new(&scaled.recorded, isa),
            changed: ChangedOwners::new(block),
            columns: Buffer::zeros((1 + cells.len()) * BATCH),
            factors: Buffer::zeros(TILE * LANES),
            sums: SenderSums::new(block, order),
            scales: Features::of_program(block, &scaled.scales, cells, isa),
            pairs: block.pair_features(),
            taken,
            left,
            centres_and_units,
            scales_and_amounts,
            products,
            isa,
        }
    }

    /// Begins a strip with these `steps` in its lanes.
    pub fn open(&mut self, block: &RowBlock, beta: &[f64], strip: Range<usize>, steps: LaneSteps) {
        self.changed.mark(block, strip);
        self.scales.open(block, beta, steps);
        self.scales.machine.run(LANES);
        let of_feature = |(k, &(_, anchors)): (usize, &(f64, Lanes))| {
            let scales = lanes::view(self.scales.machine.output(k))[0];
            // With the least of the anchors as the centre, no amount is above twice its anchor.
            let centres = izip!(anchors, scales).map(|it| it.0 / it.1).filter(|it| it.is_finite());
            let centre = centres.min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
            let unit = lanes::largest(scales.map(f64::abs)).max(f64::MIN_POSITIVE);
            let amounts = std::array::from_fn(|lane| centre * scales[lane] - anchors[lane]);
            ((centre, unit), (scales.map(|it| it / unit), amounts))
        };
        (self.centres_and_units, self.scales_and_amounts) =
            self.scales.basis.iter().enumerate().map(of_feature).unzip();
    }

    /// Adds most of some sorted `cells` to `rows`, without a shift, and lists the others in `left`.
    /// Returns a bound on the exponents that it has added to those of the actors.
    pub fn add(
        &mut self,
        block: &RowBlock,
        cells: (&[u32], &[Dyad]),
        (tables, raw): (&[ActorTable; 2], &StripRaw),
        rows: &mut RowSums,
    ) -> f64 {
        self.choose(cells);
        let (taken, of_actors) =
            (std::mem::take(&mut self.taken), block.features(Role::Cell).start);
        self.sums.totals.iter_mut().for_each(|totals| totals.fill(ZERO));
        let (mut top, mut top_of_pairs) = (ZERO, 0f64);
        with_simd!(self.isa, |simd| {
            // Each feature's scale and amount, times its coefficient.
            let basis = self.scales.basis.iter().zip(&self.scales_and_amounts);
            let terms = Vec::from_iter(basis.map(|(&(coefficient, _), &(scale, amount))| {
                [scale, amount].map(|it| lanes::mul(simd, [coefficient; LANES], it))
            }));
            let [offset, mut of_pairs] = [terms.len(), self.pairs].map(|count| {
                terms[..count].iter().fold(ZERO, |sum, term| lanes::add(simd, sum, term[1]))
            });
            let mut later = taken.0.iter().skip(BATCH);
            for (cells, dyads) in taken.0.chunks(BATCH).zip(taken.1.chunks(BATCH)) {
                let ((count, largest), mut first) = (self.read(cells, dyads, raw, &terms), 0);
                top_of_pairs = top_of_pairs.max(largest);
                for of_sender in dyads.chunk_by(|a, b| a.sender == b.sender) {
                    self.sums.begin_sender([count, self.pairs]);
                    for tile in of_sender.chunks(TILE) {
                        for (dyad, &cell) in tile.iter().zip(&mut later) {
                            raw.cells.at_start.prefetch(cell as usize);
                            tables[1].prefetch(dyad.receiver);
                        }
                        let largest =
                            self.weigh(simd, first..first + tile.len(), &terms[..count], offset);
                        top = lanes::max(simd, top, largest);
                        let factors = &mut view_mut(&mut self.factors)[..tile.len()];
                        self.sums.add_cells(
                            simd,
                            tile,
                            factors,
                            &self.products[first..],
                            &tables[1],
                        );
                        first += tile.len();
                    }
                    self.sums.end_sender(simd, tables[0].get(of_sender[0].sender));
                }
            }
            top = lanes::max(simd, top, of_pairs);
            self.isa.exp(&mut of_pairs);
            let ([truth, excess], own) = (&mut self.sums.totals, &self.scales_and_amounts);
            apply_scales(simd, rows.order, truth, of_actors, own);
            apply_scales(simd, rows.order, excess, of_actors, &own[..self.pairs]);
            packed::add_scaled(&mut rows.sums, 1.0, truth.as_flattened());
            for (out, &sum) in view_mut(&mut rows.excess).iter_mut().zip(&*excess) {
                *out = lanes::mul_add(simd, of_pairs, sum, *out);
            }
        });
        self.taken = taken;
        lanes::largest(top) + top_of_pairs
    }

    fn choose(&mut self, (cells, dyads): (&[u32], &[Dyad])) {
        let Self { taken, left, changed, .. } = self;
        for list in [&mut *taken, &mut *left] {
            list.0.clear();
            list.1.clear();
        }
        let mut cells = cells.iter();
        for own in dyads.chunk_by(|a, b| a.sender == b.sender) {
            for (&dyad, &cell) in own.iter().zip(&mut cells) {
                let is_still = !changed.cells.has(cell) && !changed.reaches(dyad);
                let list =
                    if is_still && own.len() >= FEWEST_CELLS { &mut *taken } else { &mut *left };
                list.0.push(cell);
                list.1.push(dyad);
            }
        }
    }

    /// Writes the columns and the products of a batch. Returns the number of features up to the last
    /// that is not 0 throughout, and the largest exponent of a pair.
    #[inline(always)]
    fn read(
        &mut self,
        cells: &[u32],
        dyads: &[Dyad],
        raw: &StripRaw,
        terms: &[[Lanes; 2]],
    ) -> (usize, f64) {
        raw.load(&mut self.recorded, 0, dyads.iter().copied().zip(cells.iter().copied()));
        self.recorded.run(cells.len());
        let (exponents, columns) = self.columns.split_at_mut(BATCH);
        let mut count = self.pairs;
        exponents.fill(0.0);
        for (k, column, &(centre, unit)) in
            izip!(0.., columns.chunks_mut(BATCH), &self.centres_and_units)
        {
            let mut bits = 0;
            for (out, value) in column.iter_mut().zip(&self.recorded.output(k)[..cells.len()]) {
                *out = (value - centre) * unit;
                bits |= out.to_bits() << 1;
            }
            if k < self.pairs {
                packed::add_scaled(
                    &mut exponents[..cells.len()],
                    terms[k][0][0],
                    &column[..cells.len()],
                );
            } else if bits != 0 {
                count = k + 1;
            }
        }
        // Positive floats order as their bits do, and a maximum of integers vectorises.
        let largest = exponents.iter().fold(0, |most, it| most.max(it.to_bits() as i64));
        self.isa.exp(&mut exponents[..padded(cells.len())]);
        write_products(
            &self.columns,
            (BATCH, count),
            self.sums.order,
            &mut self.products,
            self.isa,
        );
        (count, f64::from_bits(largest as u64))
    }

    /// Computes the factors of some cells of the batch, without those of their pairs. Returns the
    /// largest of their exponents.
    #[inline(always)]
    fn weigh(
        &mut self,
        simd: impl Simd,
        cells: Range<usize>,
        terms: &[[Lanes; 2]],
        offset: Lanes,
    ) -> Lanes {
        let (weights, mut top) = (&mut view_mut(&mut self.factors)[..cells.len()], ZERO);
        for (weight, cell) in weights.iter_mut().zip(cells) {
            let mut exponent = offset;
            for (k, term) in terms.iter().enumerate().skip(self.pairs) {
                let value = self.columns[(1 + k) * BATCH + cell];
                exponent = lanes::mul_add(simd, [value; LANES], term[0], exponent);
            }
            (*weight, top) = (exponent, lanes::max(simd, top, exponent));
        }
        self.isa.exp(weights.as_flattened_mut());
        top
    }
}

/// Turns `sums` of recorded parts, which follow so many features `of_actors`, into sums of features.
#[inline(always)]
fn apply_scales(
    simd: impl Simd,
    order: Order,
    sums: &mut [Lanes],
    of_actors: usize,
    scales_and_amounts: &[(Lanes, Lanes)],
) {
    for (sum, (k, l)) in sums.iter_mut().zip(order.entries(of_actors + scales_and_amounts.len())) {
        for feature in [k, l].into_iter().filter_map(|it| it.checked_sub(1 + of_actors)) {
            *sum = lanes::mul(simd, *sum, scales_and_amounts[feature].0);
        }
    }
    for (feature, &(_, amount)) in (1 + of_actors..).zip(scales_and_amounts) {
        lanes::shift_feature(simd, order, sums, feature, amount);
    }
}
