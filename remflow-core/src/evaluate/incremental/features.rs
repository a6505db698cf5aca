//! Computes the features and factors of a batch of actors or cells.

use std::ops::Range;

use crate::design::{BATCH, Layer, Machine, Raw, Role};
use crate::history::Dyad;
use crate::simd::{Buffer, Isa, padded};

/// The coefficient and the anchor of every feature.
#[derive(Default)]
pub(super) struct Basis {
    pub coefficients: Vec<f64>,
    pub anchors: Vec<f64>,
}

/// A *record* is a factor exp(z·β) followed by the features z, each less its anchor.
pub(super) struct Features {
    machine: Machine,
    numbers: Range<usize>,
    factors: Buffer,
    records: Vec<f64>,
    isa: Isa,
}

impl Features {
    pub fn new(layer: &Layer, role: Role, isa: Isa) -> Self {
        let numbers = layer.features(role);
        let records = vec![0.0; BATCH * (numbers.len() + 1)];
        Self {
            machine: Machine::new(layer.program(role), isa),
            numbers,
            factors: Buffer::zeros(BATCH),
            records,
            isa,
        }
    }

    /// The length of a record.
    pub fn width(&self) -> usize {
        self.numbers.len() + 1
    }

    /// The records of at most [`BATCH`] `owners`, which are cells or actors.
    #[inline]
    pub fn records(
        &mut self,
        owners: &[u32],
        dyad_of: impl Fn(u32) -> Dyad,
        raw: &Raw,
        basis: &Basis,
    ) -> std::slice::ChunksExact<'_, f64> {
        raw.run(&mut self.machine, owners, dyad_of);
        let width = self.width();
        let (factors, records) =
            (&mut self.factors[..padded(owners.len())], &mut self.records[..owners.len() * width]);
        factors.fill(0.0);
        for (output, feature) in self.numbers.clone().enumerate() {
            let (coefficient, anchor) = (basis.coefficients[feature], basis.anchors[feature]);
            for ((record, factor), value) in
                records.chunks_exact_mut(width).zip(&mut *factors).zip(self.machine.output(output))
            {
                record[output + 1] = value - anchor;
                *factor += coefficient * (value - anchor);
            }
        }
        self.isa.exp(factors);
        records
            .chunks_exact_mut(width)
            .zip(factors)
            .for_each(|(record, factor)| record[0] = *factor);
        records.chunks_exact(width)
    }
}
