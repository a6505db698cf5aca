//! The pair features of one actor with many classes of partners, a class in each SIMD lane.

use std::sync::Arc;

use crate::data::Side;
use crate::design::{BATCH, Input, Machine, Program};
use crate::math::{Buffer, Isa, Order};

/// A *row* is a column of factors and then one for each feature, less its anchor.
pub(super) struct PairRow {
    machine: Machine,
    /// The coefficient and the anchor of each feature.
    pub basis: Vec<(f64, f64)>,
    pub values: Buffer,
    isa: Isa,
}

impl PairRow {
    pub fn new(program: &Arc<Program>, isa: Isa) -> Self {
        Self {
            machine: Machine::new(program, isa),
            basis: Vec::new(),
            values: Buffer::default(),
            isa,
        }
    }

    /// Gives the features the series of a step.
    pub fn set_series(&mut self, step: usize) {
        self.machine.load(|input, register| {
            if let Input::Global(series) = input {
                register.fill(series[step]);
            }
        });
    }

    /// Writes the row of an actor on `side`, in columns of some padded `length`. For each leaf, `own`
    /// gives its value and `others` has those of the `classes`. Returns the largest factor.
    pub fn write(
        &mut self,
        (side, own): (Side, impl Fn(usize) -> f64),
        others: &[Buffer],
        [classes, length]: [usize; 2],
    ) -> f64 {
        self.values.reserve((self.basis.len() + 1) * length);
        self.values[..(self.basis.len() + 1) * length].fill(0.0);
        let (factors, features) = self.values.split_at_mut(length);
        self.isa.run(
            #[inline(always)]
            || {
                for first in (0..classes).step_by(BATCH) {
                    let count = BATCH.min(classes - first);
                    self.machine.load(
                        #[inline(always)]
                        |input, register| match (input, side) {
                            (&Input::Sender(leaf), Side::Sender)
                            | (&Input::Receiver(leaf), Side::Receiver) => {
                                register[..count].fill(own(leaf))
                            }
                            (&(Input::Sender(leaf) | Input::Receiver(leaf)), _) => {
                                register[..count].copy_from_slice(&others[leaf][first..][..count]);
                            }
                            (Input::Global(_) | Input::Cell(_), _) => {}
                        },
                    );
                    self.machine.run(count);
                    for (k, &(coefficient, anchor)) in self.basis.iter().enumerate() {
                        let slots =
                            features[k * length + first..].iter_mut().zip(&mut factors[first..]);
                        for ((z, predictor), value) in slots.zip(&self.machine.output(k)[..count]) {
                            *z = value - anchor;
                            *predictor += coefficient * *z;
                        }
                    }
                }
                self.isa.exp(factors);
                // Positive floats order as their bits do, and a maximum of integers vectorises.
                let bits = factors.iter().fold(0, |most, it| most.max(it.to_bits() as i64));
                f64::from_bits(bits as u64)
            },
        )
    }

    /// Turns a `row` into a column for each of the sums of (1, pair features).
    pub fn write_products(&self, row: &[f64], length: usize, order: Order, products: &mut Buffer) {
        write_products(row, (length, self.basis.len()), order, products, self.isa);
    }
}

/// Turns a `row` with so many `features` into a column for each of their sums.
pub(super) fn write_products(
    row: &[f64],
    (length, features): (usize, usize),
    order: Order,
    products: &mut Buffer,
    isa: Isa,
) {
    products.reserve(order.sums(features) * length);
    products[..length].copy_from_slice(&row[..length]);
    isa.run(
        #[inline(always)]
        || {
            for (at, (k, l)) in order.entries(features).enumerate().skip(1) {
                let (earlier, out) = products.split_at_mut(at * length);
                let (source, feature) = if l == 0 { (0, k) } else { (order.at(k, 0), l) };
                let factors =
                    earlier[source * length..][..length].iter().zip(&row[feature * length..]);
                out.iter_mut().zip(factors).for_each(|(out, (a, b))| *out = a * b);
            }
        },
    );
}
