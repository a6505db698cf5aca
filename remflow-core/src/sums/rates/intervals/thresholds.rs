//! Rising positive numbers, with an index that finds a value among them in a step or two.

/// The entries of the index for each number.
const FINENESS: usize = 4;

#[derive(Default)]
pub(super) struct Thresholds {
    pub values: Vec<f64>,
    /// Positive floats order as their bits do, which are near a log. For each of some even steps of
    /// those bits from `first`, the number of values in earlier steps.
    index: Vec<u32>,
    first: u64,
    shift: u32,
}

impl Thresholds {
    /// To be called once the `values` are set. The index is fine only up to `largest`.
    pub fn make_index(&mut self, largest: f64) {
        let usual = &self.values[..self.values.partition_point(|&it| it <= largest)];
        let [first, last] = [usual.first(), usual.last()].map(|it| it.map_or(0, |it| it.to_bits()));
        let entries = FINENESS * usual.len() + 1;
        (self.first, self.shift) =
            (first, ((last - first) / entries as u64 + 1).next_power_of_two().ilog2());
        self.index.clear();
        self.index.resize(entries + 1, 0);
        for at in 0..self.values.len() {
            let entry = self.entry(self.values[at]);
            self.index[entry + 1] += 1;
        }
        (0..entries).for_each(|entry| self.index[entry + 1] += self.index[entry]);
    }

    #[inline(always)]
    fn entry(&self, value: f64) -> usize {
        let steps = value.max(0.0).to_bits().saturating_sub(self.first) >> self.shift;
        (steps as usize).min(self.index.len() - 2)
    }

    /// The number of values below `value`.
    #[inline(always)]
    pub fn below(&self, value: f64) -> usize {
        let entry = self.entry(value);
        let (first, end) = (self.index[entry] as usize, self.index[entry + 1] as usize);
        first + self.values[first..end].partition_point(|&it| it < value)
    }
}
