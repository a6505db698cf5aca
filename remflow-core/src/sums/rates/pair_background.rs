//! What ranks ask of a background with pair features.

use super::ranking::RowTotal;
use crate::data::Dyad;
use crate::design::RowBlock;
use crate::math::Isa;

/// Beyond this range of the predictor, some rates would underflow.
pub(super) const WIDEST: f64 = 600.0;

/// It is shown a log rate with the rows that have it, in order, and may return a new floor.
pub(super) type Visitor<'a> = dyn FnMut(f64, &mut dyn Iterator<Item = Dyad>) -> Option<f64> + 'a;

pub(super) trait PairBackground {
    /// The log of the rate of a row whose factors are all 1.
    fn shift(&self) -> f64;

    /// The rows above the first of the falling `bounds`, with their rates divided by
    /// exp([`shift`](Self::shift)), and the number above the second.
    fn above(&self, bounds: [f64; 2], isa: Isa) -> (RowTotal, f64);

    /// Shows `visit` each set of equal rows whose log rate is at least the floor, without the sorted `cells`.
    fn search(&self, floor: f64, cells: &[Dyad], visit: &mut Visitor);

    /// The largest log rate of a row, or `floor` if that is larger.
    fn top(&self, floor: f64, cells: &[Dyad]) -> f64 {
        let mut top = floor;
        self.search(floor, cells, &mut |log, dyads| {
            top = dyads.next().map_or(top, |_| top.max(log));
            Some(top)
        });
        top
    }

    /// The first row whose log rate is at least `bound`.
    fn first_row(&self, bound: f64, cells: &[Dyad]) -> Option<Dyad> {
        let mut first = None::<Dyad>;
        self.search(bound, cells, &mut |_, dyads| {
            first = first.into_iter().chain(dyads.next()).min();
            None
        });
        first
    }
}

/// One that needs no table of classes, and serves only ranks and the likeliest row.
pub(super) trait WithoutTable: PairBackground + Send {
    /// Moves on to a step at which the actors have these `logs`, and the sorted `cells` are listed.
    /// Returns the size of the pair features' terms, unless some rates would be out of range or lose
    /// their digits beside a total of exp(`log_total`).
    fn open(
        &mut self,
        block: &RowBlock,
        step_and_beta: (usize, &[f64]),
        logs: [&[f64]; 2],
        cells: &[Dyad],
        log_total: f64,
    ) -> Option<f64>;
}

/// What a [`search`](PairBackground::search) shows its visitor.
pub(super) struct Search<'a, 'b> {
    /// The least rate that is wanted, divided by exp(`shift`).
    pub bound: f64,
    shift: f64,
    cells: &'a [Dyad],
    visit: &'a mut Visitor<'b>,
}

impl<'a, 'b> Search<'a, 'b> {
    pub fn new(floor: f64, shift: f64, cells: &'a [Dyad], visit: &'a mut Visitor<'b>) -> Self {
        Self { bound: (floor - shift).exp(), shift, cells, visit }
    }

    /// Shows the rows among some senders and some receivers, which have this `rate`.
    pub fn show(
        &mut self,
        rate: f64,
        [senders, receivers]: [impl Iterator<Item = u32> + Clone; 2],
    ) {
        let dyads = itertools::iproduct!(senders, receivers).map(|(from, to)| Dyad::new(from, to));
        let mut rows =
            dyads.filter(|it| it.sender != it.receiver && self.cells.binary_search(it).is_err());
        if let Some(floor) = (self.visit)(rate.ln() + self.shift, &mut rows) {
            self.bound = (floor - self.shift).exp();
        }
    }
}

/// Takes the `excess` pairs off a count of all pairs [`above`](PairBackground::above) two bounds.
/// Each is the two factors of its rate, as that count compared them, so that both round alike.
#[inline(always)]
pub(super) fn without_excess(
    (mut found, mut rows_above_low): (RowTotal, f64),
    excess: &[(f64, f64)],
    [high, low]: [f64; 2],
) -> (RowTotal, f64) {
    for &(factor, rest) in excess {
        let is_above = f64::from(rest > high / factor);
        (found.rows, found.mass) = (found.rows - is_above, found.mass - is_above * factor * rest);
        rows_above_low -= f64::from(rest > low / factor);
    }
    (found, rows_above_low)
}
