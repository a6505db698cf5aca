//! Weights that neither underflow under decay nor drift when events leave memory.

/// `value` · 2^`exponent`. Without decay the exponent is 0.
///
/// Under decay, later events get larger weights instead of earlier ones smaller, so a weight
/// never changes while its event is in memory.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Weight {
    pub value: f64,
    pub exponent: i64,
}

impl Weight {
    pub fn plain(value: f64) -> Self {
        Self { value, exponent: 0 }
    }

    /// The value in units of 2^`exponent`, which is not below the weight's own.
    #[inline]
    pub fn in_units(self, exponent: i64) -> f64 {
        match exponent == self.exponent || self.value == 0.0 {
            true => self.value,
            false => self.value * ((self.exponent - exponent) as f64).exp2(),
        }
    }

    #[inline]
    pub fn positive_part(self) -> Self {
        if self.value > 0.0 { self } else { Self::default() }
    }

    #[inline]
    pub fn times(self, other: Self) -> Self {
        Self { value: self.value * other.value, exponent: self.exponent + other.exponent }
    }

    #[inline]
    pub fn min(self, other: Self) -> Self {
        let is_less = if self.exponent == other.exponent || self.value == 0.0 || other.value == 0.0
        {
            self.value < other.value
        } else {
            let exponent = self.exponent.max(other.exponent);
            self.in_units(exponent) < other.in_units(exponent)
        };
        if is_less { self } else { other }
    }
}

/// One term of a sum is replaced by another. A term that appears or vanishes is 0 on one side.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WeightChange {
    pub old: Weight,
    pub new: Weight,
}

impl WeightChange {
    pub fn is_idle(&self) -> bool {
        self.old == self.new || (self.old.value == 0.0 && self.new.value == 0.0)
    }
}

/// A sum whose terms come and go. It carries its rounding error, and counts its terms so that it
/// is exactly 0 when none is left.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tally {
    sum: Weight,
    error: f64,
    terms: i64,
}

impl Tally {
    #[inline]
    pub fn get(&self) -> Weight {
        self.sum
    }

    /// Returns the sum before and after.
    #[inline]
    pub fn apply(&mut self, weight: WeightChange) -> WeightChange {
        let old = self.sum;
        self.add(weight.new, 1);
        self.add(weight.old, -1);
        WeightChange { old, new: self.sum }
    }

    #[inline]
    fn add(&mut self, term: Weight, sign: i32) {
        if term.value == 0.0 {
            return;
        }
        self.terms += i64::from(sign);
        if self.terms == 0 {
            *self = Self::default();
            return;
        }
        let exponent = self.sum.exponent.max(term.exponent);
        let error = Weight { value: self.error, ..self.sum }.in_units(exponent);
        let (sum, lost) =
            two_sum(self.sum.in_units(exponent), f64::from(sign) * term.in_units(exponent));
        let (value, error) = two_sum(sum, error + lost);
        (self.sum, self.error) = (Weight { value, exponent }, error);
    }
}

/// The rounded sum and exactly what rounding took from it.
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The mean of some values that come, change and go. NaN stands for no value.
#[derive(Clone, Copy, Default)]
pub(crate) struct RunningMean {
    sum: Tally,
    count: i64,
}

impl RunningMean {
    /// Returns the new mean, which is 0 without any value.
    pub fn replace(&mut self, old: f64, new: f64) -> f64 {
        self.count += i64::from(old.is_nan()) - i64::from(new.is_nan());
        let [old, new] = [old, new].map(|it| Weight::plain(if it.is_nan() { 0.0 } else { it }));
        self.sum.apply(WeightChange { old, new }).new.value / self.count.max(1) as f64
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_term_survives_a_large_one() {
        let (mut tally, none) = (Tally::default(), Weight::default());
        let [small, large] = [1e-7, 1e12].map(Weight::plain);
        for (old, new) in [(none, small), (none, large), (large, none)] {
            tally.apply(WeightChange { old, new });
        }
        assert_eq!(tally.get(), small);
        assert_eq!(tally.apply(WeightChange { old: small, new: none }).new, none);
    }
}
