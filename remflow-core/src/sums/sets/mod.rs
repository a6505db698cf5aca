//! Sums over the sets of a hyperevent model.

mod additive;
mod polynomial;
mod rates;

use std::ops::Range;

use super::dense::Dense;
use super::{Moments, Worker, log_sum};
use crate::design::{Design, RowCursor, Rows};
use crate::math::{Isa, packed};
use crate::support::Control;

pub(super) use additive::shift_for_size;
pub(crate) use polynomial::SetSums;
pub(crate) use rates::{SetRates, standing};

/// The worker for a design of sets. Stored sets are rows like any others.
pub(super) fn worker(design: &Design, isa: Isa) -> Box<dyn Worker> {
    if design.has_plain_rows() {
        return Box::new(Dense::new(design, None, isa));
    }
    Box::new(SetWorker {
        design: design.clone(),
        cursor: RowCursor::new(design),
        beta: Vec::new(),
        sums: SetSums::default(),
        moments: Moments::new(design.names().len()),
    })
}

/// For the polynomial, and for weights of which only the logs are floats.
struct SetWorker {
    design: Design,
    cursor: RowCursor,
    beta: Vec<f64>,
    sums: SetSums,
    moments: Moments,
}

impl Worker for SetWorker {
    fn begin(&mut self, beta: &[f64], _: Range<usize>) {
        beta.clone_into(&mut self.beta);
    }

    fn moments(&mut self, step: usize) -> &Moments {
        let Self { design, cursor, beta, sums, moments } = self;
        let (sets, origin) =
            (design.set_rows().expect("it has sets"), design.observed().reference(step));
        let (rows, size) = (cursor.rows(step), sets.columns.observed(step).len());
        if let Some(chosen) = sets.sets() {
            of_log_weights(&rows, chosen[step].log_weights(), origin, beta, moments);
            return moments;
        }
        let of_member = Vec::from_iter(origin.iter().map(|it| it / size as f64));
        let found = sums
            .of(&rows, &of_member, beta, size, &Control::default())
            .expect("nobody can cancel it");
        (moments.log_total, moments.mean, moments.covariance) =
            (found.log_total, found.mean, found.covariance);
        moments
    }
}

fn of_log_weights(
    rows: &Rows,
    log_weights: impl Iterator<Item = f64>,
    origin: &[f64],
    beta: &[f64],
    out: &mut Moments,
) {
    let centred = &rows.matrix() - &ndarray::aview1(origin);
    let logs = centred.dot(&ndarray::aview1(beta)).into_iter().zip(log_weights);
    let mut weights = Vec::from_iter(logs.map(|(log, weight)| log + weight));
    out.log_total = log_sum(&mut weights);
    let shares = &ndarray::aview1(&weights) / weights.iter().sum::<f64>();
    let mean = shares.dot(&centred);
    out.covariance.fill(0.0);
    for (row, &share) in (centred - &mean).outer_iter().zip(&shares) {
        packed::add_outer(&mut out.covariance, share, &row.to_vec());
    }
    out.mean = mean.to_vec();
}
