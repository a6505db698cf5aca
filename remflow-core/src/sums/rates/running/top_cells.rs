//! Finds the likeliest cells among the few whose values are above a cutoff.

use crate::design::NOT_AT_RISK;

/// At least this many cells stay above the cutoff when it is raised.
const FEWEST_KEPT: usize = 32;

/// The cutoff stays this far below the top, so that a change in the tolerance does not reach it.
const MARGIN: f64 = 1e-3;

pub(super) struct TopCells {
    cutoff: f64,
    /// All cells above the cutoff, and some that were, each with its value at the latest search.
    listed: Vec<(f64, u32)>,
    is_listed: Vec<bool>,
    kept: usize,
    /// The searches since all cells were last looked at.
    searches: usize,
}

impl TopCells {
    /// The first search looks at all `cells`.
    pub fn new(cells: usize) -> Self {
        let (listed, is_listed) = (Vec::new(), vec![false; cells]);
        Self { cutoff: f64::INFINITY, listed, is_listed, kept: FEWEST_KEPT, searches: cells }
    }

    /// To be called with each new value of a cell.
    #[inline(always)]
    pub fn note(&mut self, cell: u32, value: f64) {
        if value > self.cutoff && !std::mem::replace(&mut self.is_listed[cell as usize], true) {
            self.listed.push((value, cell));
        }
    }

    /// Whether a cell whose value changes in this way has to be [`note`](Self::note)d.
    #[inline(always)]
    pub fn is_entered(&self, before: f64, after: f64) -> bool {
        (before <= self.cutoff) & (after > self.cutoff)
    }

    /// The largest value less `tolerance`, and the cells whose values are at least that.
    pub fn search(
        &mut self,
        value_of: impl Fn(u32) -> f64,
        tolerance: f64,
    ) -> Option<(f64, impl Iterator<Item = u32>)> {
        self.listed.iter_mut().for_each(|(value, cell)| *value = value_of(*cell));
        self.searches += 1;
        if self.largest() - tolerance <= self.cutoff && self.cutoff > NOT_AT_RISK {
            // A longer list pays while reading it takes less time than looking at all cells.
            if std::mem::take(&mut self.searches) * self.kept < self.is_listed.len() {
                self.kept *= 2;
            }
            self.cutoff = NOT_AT_RISK;
            let mut longest = 4 * self.kept;
            for cell in 0..self.is_listed.len() as u32 {
                self.note(cell, value_of(cell));
                if self.listed.len() > longest {
                    self.shorten(self.largest() - tolerance);
                    longest = longest.max(2 * self.listed.len());
                }
            }
        }
        let bound = self.largest() - tolerance;
        self.shorten(bound);
        let cells = self.listed.iter().filter(move |it| it.0 >= bound).map(|it| it.1);
        (bound > self.cutoff).then_some((bound, cells))
    }

    fn largest(&self) -> f64 {
        self.listed.iter().fold(f64::NEG_INFINITY, |largest, it| largest.max(it.0))
    }

    /// Raises the cutoff if the list is long, but not to `bound`, and drops the cells below it.
    fn shorten(&mut self, bound: f64) {
        if self.listed.len() > 2 * self.kept {
            let last = self.listed.select_nth_unstable_by(self.kept, |a, b| b.0.total_cmp(&a.0)).1;
            self.cutoff = self.cutoff.max(last.0.min(bound - MARGIN));
        }
        self.listed.retain(|&(value, cell)| {
            self.is_listed[cell as usize] = value > self.cutoff;
            value > self.cutoff
        });
    }
}
