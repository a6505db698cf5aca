//! Sums over dyads that are visited one by one.

use pulp::Simd;

use super::features::{ActorTable, Features, OWNERS, StripRaw};
use super::lanes::{self, Lanes, view, view_mut};
use super::pairs::PairFeatures;
use crate::data::Dyad;
use crate::design::{BATCH, Role, RowBlock};
use crate::math::{Buffer, Isa, LANES, Order, with_simd};

pub(super) struct RowSums {
    /// The sums of (1, all features), with weights exp(z·β − `shift`).
    pub sums: Buffer,
    /// What the product of the actors' totals holds for dyads that are not background.
    pub excess: Buffer,
    pub shift: Lanes,
    /// The largest exponent among the terms of `sums`.
    pub top: Lanes,
    /// The lanes whose step has no rows, and whose sums nobody reads.
    pub idle: [bool; LANES],
    /// For one batch: exponents and then weights; the products of the actors' weights; features.
    weights: Buffer,
    background_weights: Buffer,
    columns: Buffer,
    actor_features: usize,
    pair_features: usize,
    common_features: usize,
    has_background: bool,
    pub order: Order,
    isa: Isa,
}

impl RowSums {
    pub fn new(block: &RowBlock, order: Order, isa: Isa) -> Self {
        let (features, actor_features) = (block.statistics.len(), block.features(Role::Cell).start);
        Self {
            sums: Buffer::zeros(order.sums(features) * LANES),
            excess: Buffer::zeros(order.sums(block.background_features()) * LANES),
            shift: lanes::ZERO,
            top: lanes::ZERO,
            idle: [false; LANES],
            weights: Buffer::zeros(BATCH),
            background_weights: Buffer::zeros(BATCH),
            columns: Buffer::zeros(features * BATCH),
            actor_features,
            pair_features: block.pair_features(),
            common_features: actor_features + block.common_features,
            has_background: block.has_background,
            order,
            isa,
        }
    }

    pub fn clear(&mut self, shift: Lanes) {
        self.sums.fill(0.0);
        self.excess.fill(0.0);
        (self.shift, self.top) = (shift, [f64::NEG_INFINITY; LANES]);
    }

    /// Adds `cells`, whose dyads are `dyads`.
    pub fn add_all(
        &mut self,
        cells: &[u32],
        dyads: &[Dyad],
        features: &mut Features,
        tables: &[ActorTable; 2],
        raw: &StripRaw,
    ) {
        with_simd!(self.isa, |simd| {
            let mut later = cells.chunks(OWNERS).skip(1);
            for (cells, dyads) in cells.chunks(OWNERS).zip(dyads.chunks(OWNERS)) {
                later.next().into_iter().flatten().for_each(|&cell| raw.cells.prefetch(cell));
                dyads.iter().for_each(|dyad| tables[1].prefetch(dyad.receiver));
                features.run(cells, dyads, raw);
                self.add_cells(simd, dyads, tables, features);
            }
        });
    }

    /// Adds at most [`OWNERS`] cells, whose features have just been computed.
    #[inline(always)]
    fn add_cells(
        &mut self,
        simd: impl Simd,
        dyads: &[Dyad],
        tables: &[ActorTable; 2],
        cells: &Features,
    ) {
        self.gather(simd, dyads, tables);
        self.gather_pairs(simd, dyads.len(), cells);
        let exponents = &mut view_mut(&mut self.weights)[..dyads.len()];
        let centred =
            view_mut(&mut self.columns)[self.actor_features * OWNERS..].chunks_mut(OWNERS);
        let outputs = cells.basis.iter().enumerate().zip(centred).skip(self.pair_features);
        for ((output, &(coefficient, anchor)), centred) in outputs {
            for ((exponent, centred), &value) in
                exponents.iter_mut().zip(centred).zip(view(cells.machine.output(output)))
            {
                // With a background the anchor is 0, and no centred copy is needed.
                let mut value = value;
                if !self.has_background {
                    value = lanes::sub(simd, value, anchor);
                    *centred = value;
                }
                *exponent = lanes::mul_add(simd, [coefficient; LANES], value, *exponent);
            }
        }
        self.add_gathered(simd, dyads.len(), Some(cells));
        if self.has_background {
            self.add_gathered_excess(dyads.len());
        }
    }

    /// Adds at most [`OWNERS`] background dyads.
    #[inline(always)]
    pub fn add_background(
        &mut self,
        simd: impl Simd,
        dyads: &[Dyad],
        tables: &[ActorTable; 2],
        raw: &StripRaw,
        pairs: &mut PairFeatures,
    ) {
        self.gather_background(simd, dyads, tables, raw, pairs);
        self.add_gathered(simd, dyads.len(), None);
    }

    /// Adds at most [`OWNERS`] dyads that are no rows at all to the excess.
    #[inline(always)]
    pub fn exclude(
        &mut self,
        simd: impl Simd,
        dyads: &[Dyad],
        tables: &[ActorTable; 2],
        raw: &StripRaw,
        pairs: &mut PairFeatures,
    ) {
        self.gather_background(simd, dyads, tables, raw, pairs);
        self.add_gathered_excess(dyads.len());
    }

    #[inline(always)]
    fn gather_background(
        &mut self,
        simd: impl Simd,
        dyads: &[Dyad],
        tables: &[ActorTable; 2],
        raw: &StripRaw,
        pairs: &mut PairFeatures,
    ) {
        self.gather(simd, dyads, tables);
        if let Some(features) = &mut pairs.features {
            features.run(&[0; OWNERS][..dyads.len()], dyads, raw);
            self.gather_pairs(simd, dyads.len(), features);
        }
    }

    /// Adds the pair features, which are the first outputs of `features`, to what was gathered.
    #[inline(always)]
    fn gather_pairs(&mut self, simd: impl Simd, count: usize, features: &Features) {
        if self.pair_features == 0 {
            return;
        }
        let (mut factors, columns) = ([lanes::ZERO; OWNERS], view_mut(&mut self.columns));
        for (at, (factor, exponent)) in
            factors[..count].iter_mut().zip(view_mut(&mut self.weights)).enumerate()
        {
            for output in 0..self.pair_features {
                let value = features.centred(simd, output, at);
                columns[(self.actor_features + output) * OWNERS + at] = value;
                *factor = lanes::mul_add(simd, [features.basis[output].0; LANES], value, *factor);
            }
            *exponent = lanes::add(simd, *exponent, *factor);
        }
        self.isa.exp(factors[..count].as_flattened_mut());
        for (product, &factor) in
            view_mut(&mut self.background_weights).iter_mut().zip(&factors[..count])
        {
            *product = lanes::mul(simd, *product, factor);
        }
    }

    /// Lines up the actors' features, their share of the exponent and their weights.
    #[inline(always)]
    fn gather(&mut self, simd: impl Simd, dyads: &[Dyad], [senders, receivers]: &[ActorTable; 2]) {
        let (exponents, products) =
            (view_mut(&mut self.weights), view_mut(&mut self.background_weights));
        let (of_senders, of_receivers) =
            view_mut(&mut self.columns).split_at_mut(senders.features.basis.len() * OWNERS);
        for (at, ((exponent, product), dyad)) in
            exponents.iter_mut().zip(products).zip(dyads).enumerate()
        {
            let ((a, sender), (b, receiver)) =
                (senders.get(dyad.sender), receivers.get(dyad.receiver));
            *product = lanes::mul(simd, a, b);
            let mut sum = lanes::ZERO;
            for (table, values, columns) in
                [(senders, sender, &mut *of_senders), (receivers, receiver, &mut *of_receivers)]
            {
                for (feature, (&value, &(coefficient, _))) in
                    values.iter().zip(&table.features.basis).enumerate()
                {
                    columns[feature * OWNERS + at] = value;
                    sum = lanes::mul_add(simd, [coefficient; LANES], value, sum);
                }
            }
            *exponent = sum;
        }
    }

    #[inline(always)]
    fn add_gathered(&mut self, simd: impl Simd, count: usize, cells: Option<&Features>) {
        let weights = &mut self.weights[..count * LANES];
        let (shift, mut top) = (self.shift, self.top);
        for exponent in view_mut(weights) {
            *exponent = lanes::sub(simd, *exponent, shift);
            top = lanes::max(simd, top, *exponent);
        }
        self.top = top;
        self.isa.exp(weights);
        let column = |k: usize| match (k.checked_sub(self.actor_features), cells) {
            (Some(output), Some(cells)) if self.has_background && output >= self.pair_features => {
                cells.machine.output(output)
            }
            _ => &self.columns[k * BATCH..],
        };
        let mut features =
            self.actor_features + cells.map_or(self.pair_features, |cells| cells.basis.len());
        // Rare features come last, and add nothing where they are 0.
        while features > self.common_features
            && view(column(features - 1))[..count].iter().all(lanes::is_zero)
        {
            features -= 1;
        }
        self.isa.gram_by_lane(self.order, weights, features, &column, &mut self.sums);
    }

    fn add_gathered_excess(&mut self, count: usize) {
        let (weights, column) =
            (&self.background_weights[..count * LANES], |k: usize| &self.columns[k * BATCH..]);
        self.isa.gram_by_lane(
            self.order,
            weights,
            self.actor_features + self.pair_features,
            &column,
            &mut self.excess,
        );
    }
}
