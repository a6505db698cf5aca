//! Totals over the first places of a list that is being filled: a binary indexed tree (Fenwick 1994).

use crate::sums::rates::ranking::RowTotal;

#[derive(Default)]
pub(super) struct PrefixTotals(Vec<RowTotal>);

impl PrefixTotals {
    pub fn clear(&mut self, places: usize) {
        self.0.clear();
        self.0.resize(places, RowTotal::default());
    }

    #[inline]
    pub fn add(&mut self, mut place: usize, own: RowTotal) {
        while let Some(node) = self.0.get_mut(place) {
            *node = RowTotal { rows: node.rows + own.rows, mass: node.mass + own.mass };
            place |= place + 1;
        }
    }

    /// The total of the places before `end`.
    #[inline]
    pub fn before(&self, end: usize) -> RowTotal {
        let ends = std::iter::successors(Some(end), |&it| Some(it & it.wrapping_sub(1)));
        ends.take_while(|&it| it > 0).map(|it| self.0[it - 1]).sum()
    }
}
