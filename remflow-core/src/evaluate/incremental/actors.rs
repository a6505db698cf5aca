//! The senders, or the receivers, of the incremental evaluator.

use super::lists::CellLists;
use super::terms::CellSums;
use crate::design::{Layer, Role};
use crate::evaluate::products::factors;
use crate::history::Side;
use crate::packed;
use crate::simd::{Buffer, Isa, padded};

pub(super) struct Actors {
    /// For each actor, its factor and features.
    records: Vec<f64>,
    width: usize,
    /// [`packed`] sums of (1, features) over all actors.
    pub totals: Vec<f64>,
    /// The largest total weight since the totals were cleared.
    pub peak: f64,
    /// Absent if no actor on this side ever needs to visit its cells.
    pub lists: Option<CellLists>,
    pub factors: Vec<(u32, u32)>,
    partner_features: usize,
    cell_features: usize,
    /// What the latest change added to `totals`.
    change: Vec<f64>,
    /// Sums over one actor's cells that leave the actor itself out: true, then background.
    rest: [Vec<f64>; 2],
    /// Columns of true weights, background weights and the partners' features.
    gathered: Buffer,
    isa: Isa,
}

impl Actors {
    pub fn new(layer: &Layer, side: Side, isa: Isa) -> Self {
        let own = layer.features(Role::from(side)).len();
        let cells = layer.features(Role::Cell);
        let partner_features = cells.start - own;
        let lists = (side == Side::Sender || layer.workload.receivers_change)
            .then(|| CellLists::new(layer, side));
        let longest = lists.as_ref().map_or(0, CellLists::longest);
        Self {
            records: vec![0.0; layer.actors() * (own + 1)],
            width: own + 1,
            totals: vec![0.0; packed::len(own + 1)],
            peak: 0.0,
            lists,
            factors: factors(layer, side),
            partner_features,
            cell_features: cells.len(),
            change: vec![0.0; packed::len(own + 1)],
            rest: [cells.len(), 0]
                .map(|cells| vec![0.0; packed::len(1 + partner_features + cells)]),
            gathered: Buffer::zeros(longest * (2 + partner_features)),
            isa,
        }
    }

    pub fn clear(&mut self) {
        self.records.fill(0.0);
        self.totals.fill(0.0);
        self.peak = 0.0;
        self.lists.iter_mut().for_each(CellLists::clear);
    }

    /// An actor's factor and features.
    #[inline(always)]
    pub fn get(&self, actor: u32) -> (f64, &[f64]) {
        let record = &self.records[actor as usize * self.width..][..self.width];
        (record[0], &record[1..])
    }

    /// Gives an actor a new record, and the totals with it.
    #[inline]
    pub fn replace(&mut self, actor: usize, new: &[f64]) {
        let old = &mut self.records[actor * self.width..][..self.width];
        let term = |record: &[f64], index: usize| if index == 0 { 1.0 } else { record[index] };
        for row in 0..self.width {
            let (was, is) = (old[0] * term(old, row), new[0] * term(new, row));
            for column in 0..=row {
                self.change[packed::at(row, column)] =
                    is * term(new, column) - was * term(old, column);
            }
        }
        old.copy_from_slice(new);
        packed::add_scaled(&mut self.totals, 1.0, &self.change);
        self.peak = self.peak.max(self.totals[0]);
    }

    /// Carries the latest [`replace`](Self::replace) of `actor` into the sums over its cells.
    pub fn update_cells(&mut self, actor: usize, partners: &Self, sums: &mut CellSums) {
        let lists = self.lists.as_ref().expect("a side whose actors change has lists");
        let listed = lists.partners(actor);
        let length = padded(listed.len());
        if length == 0 {
            return;
        }
        let (truth, gathered) = self.gathered.split_at_mut(length);
        match partners.width {
            1 => gather::<1>(&partners.records, listed, gathered),
            2 => gather::<2>(&partners.records, listed, gathered),
            3 => gather::<3>(&partners.records, listed, gathered),
            width => {
                for (index, column) in gathered.chunks_exact_mut(length).take(width).enumerate() {
                    for (out, &partner) in column.iter_mut().zip(listed) {
                        *out = partners.records[partner as usize * width + index];
                    }
                }
            }
        }
        let (background, features) = gathered.split_at_mut(length);
        self.isa.run(
            #[inline(always)]
            || {
                for ((out, partner), cell) in
                    truth.iter_mut().zip(&*background).zip(lists.column(actor, 0))
                {
                    *out = partner * cell;
                }
            },
        );
        truth[listed.len()..].fill(0.0);
        background[listed.len()..].fill(0.0);

        let column = |k: usize| match k.checked_sub(self.partner_features) {
            None => &features[k * length..],
            Some(feature) => lists.column(actor, feature + 1),
        };
        let parts = [
            (&*truth, self.cell_features, &mut sums.truth),
            (&*background, 0, &mut sums.background),
        ];
        for ((weights, cell_features, sums), rest) in
            parts.into_iter().zip(&mut self.rest).filter(|(part, _)| !part.2.is_empty())
        {
            rest.fill(0.0);
            self.isa.gram(weights, self.partner_features + cell_features, &column, rest);
            for (sum, &(own, other)) in sums.iter_mut().zip(&self.factors) {
                *sum += self.change[own as usize] * rest[other as usize];
            }
        }
        sums.note_peak();
    }
}

/// Copies the records of `actors` into padded columns, in one pass for the usual widths.
fn gather<const WIDTH: usize>(records: &[f64], actors: &[u32], columns: &mut [f64]) {
    let (records, mut columns) =
        (records.as_chunks::<WIDTH>().0, columns.chunks_exact_mut(padded(actors.len())));
    let mut columns: [_; WIDTH] = std::array::from_fn(|_| {
        &mut columns.next().expect("there is a column for each value")[..actors.len()]
    });
    for (at, &actor) in actors.iter().enumerate() {
        for (column, value) in columns.iter_mut().zip(records[actor as usize]) {
            column[at] = value;
        }
    }
}
