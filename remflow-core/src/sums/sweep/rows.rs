//! Sums over dyads that are visited one by one.

use pulp::Simd;

use super::features::{ActorTable, Features, OWNERS, StripRaw};
use super::lanes::{self, Lanes, view, view_mut};
use crate::data::Dyad;
use crate::design::{BATCH, Role, RowBlock};
use crate::math::{Buffer, Isa, LANES, packed, with_simd};

pub(super) struct RowSums {
    /// [`packed`] sums of (1, all features), with weights exp(z·β − `shift`).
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
    has_background: bool,
    isa: Isa,
}

impl RowSums {
    pub fn new(block: &RowBlock, isa: Isa) -> Self {
        let (features, actor_features) = (block.statistics.len(), block.features(Role::Cell).start);
        Self {
            sums: Buffer::zeros(packed::len(features + 1) * LANES),
            excess: Buffer::zeros(packed::len(actor_features + 1) * LANES),
            shift: lanes::ZERO,
            top: lanes::ZERO,
            idle: [false; LANES],
            weights: Buffer::zeros(BATCH),
            background_weights: Buffer::zeros(BATCH),
            columns: Buffer::zeros(features * BATCH),
            actor_features,
            has_background: block.has_background,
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
            for (cells, dyads) in cells.chunks(OWNERS).zip(dyads.chunks(OWNERS)) {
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
        let exponents = &mut view_mut(&mut self.weights)[..dyads.len()];
        let centred =
            view_mut(&mut self.columns)[self.actor_features * OWNERS..].chunks_mut(OWNERS);
        for ((output, &(coefficient, anchor)), centred) in
            cells.basis.iter().enumerate().zip(centred)
        {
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
    pub fn add_background(&mut self, simd: impl Simd, dyads: &[Dyad], tables: &[ActorTable; 2]) {
        self.gather(simd, dyads, tables);
        self.add_gathered(simd, dyads.len(), None);
    }

    /// Adds at most [`OWNERS`] dyads that are no rows at all to the excess.
    #[inline(always)]
    pub fn exclude(&mut self, simd: impl Simd, dyads: &[Dyad], tables: &[ActorTable; 2]) {
        self.gather(simd, dyads, tables);
        self.add_gathered_excess(dyads.len());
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
            (Some(output), Some(cells)) if self.has_background => cells.machine.output(output),
            _ => &self.columns[k * BATCH..],
        };
        let features = self.actor_features + cells.map_or(0, |cells| cells.basis.len());
        self.isa.gram_by_lane(weights, features, &column, &mut self.sums);
    }

    fn add_gathered_excess(&mut self, count: usize) {
        let (weights, column) =
            (&self.background_weights[..count * LANES], |k: usize| &self.columns[k * BATCH..]);
        self.isa.gram_by_lane(weights, self.actor_features, &column, &mut self.excess);
    }
}
