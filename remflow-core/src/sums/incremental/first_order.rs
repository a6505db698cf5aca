//! The terms of cells for the score alone, in one loop that keeps all sums in registers.

use std::hint::black_box;

use super::records::Records;
use super::terms::CellSums;
use crate::math::{Isa, WIDTH, packed};

const MOST_PAIR_FEATURES: usize = 4;

/// The most features of an actor, and those of a cell.
fn widths<const K: usize>(records: [&Records; K]) -> (usize, usize) {
    let of_actors = records[..K - 1].iter().map(|it| it.width - 1).max();
    (of_actors.unwrap_or(0), records[K - 1].width - 1)
}

pub(super) fn suits<const K: usize>(records: [&Records; K]) -> bool {
    let (of_actor, of_cell) = widths(records);
    of_actor <= WIDTH && of_cell <= 2 * WIDTH && records[K - 1].pairs <= MOST_PAIR_FEATURES
}

/// As [`Terms::add`](super::terms::Terms::add).
pub(super) fn add<const K: usize>(
    rows: &[[u32; K]],
    records: [&Records; K],
    sign: f64,
    has_background: bool,
    isa: Isa,
    out: &mut CellSums,
) {
    let add = match (widths(records), records[K - 1].pairs) {
        ((..=4, ..=4), 0) => add_padded::<K, 4, 4, 0>,
        ((..=4, ..=8), 0) => add_padded::<K, 4, 8, 0>,
        ((..=4, ..=8), _) => add_padded::<K, 4, 8, MOST_PAIR_FEATURES>,
        (_, 0) => add_padded::<K, 8, 16, 0>,
        _ => add_padded::<K, 8, 16, MOST_PAIR_FEATURES>,
    };
    add(rows, records, sign, f64::from(has_background), isa, out);
}

#[inline(always)]
fn add_scaled<const N: usize>(sums: &mut [f64; N], weight: f64, record: &[f64]) {
    let features: [f64; N] = *record[1..].first_chunk().expect("the record is padded");
    for k in 0..N {
        sums[k] += weight * features[k];
    }
}

/// It sums A features of each actor, C of each cell, and P of the pair that the cell replaces. Those
/// beyond a record's own are of the next record, and are dropped.
fn add_padded<const K: usize, const A: usize, const C: usize, const P: usize>(
    rows: &[[u32; K]],
    records: [&Records; K],
    sign: f64,
    in_background: f64,
    isa: Isa,
    out: &mut CellSums,
) {
    let (cells, factors) = (records[K - 1], records.map(Records::factors));
    let (totals, of_actors, of_cells, of_pairs) = isa.run(
        #[inline(always)]
        || {
            let (mut totals, mut of_actors) = ([0.0; 2], [[0.0; A]; 2]);
            let (mut of_cells, mut of_pairs) = ([0.0; C], [0.0; P]);
            for row in rows {
                let own: [&[f64]; K] = std::array::from_fn(|part| {
                    let start = row[part] as usize * factors[part].1;
                    &factors[part].0[start..start + 1 + if part + 1 == K { C } else { A }]
                });
                let product = (1..K - 1).fold(own[0][0], |product, part| product * own[part][0]);
                let truth = product * own[K - 1][0];
                let replaced = match P {
                    0 => in_background * product,
                    _ => in_background * product * cells.background_factor(row[K - 1]),
                };
                totals = [totals[0] + truth, totals[1] + replaced];
                for part in 0..K - 1 {
                    add_scaled(&mut of_actors[part], truth - replaced, own[part]);
                }
                add_scaled(&mut of_cells, truth, own[K - 1]);
                add_scaled(&mut of_pairs, replaced, own[K - 1]);
            }
            // Otherwise the compiler packs all sums into one wide vector, by slow shuffles.
            let of_actors = [black_box(of_actors[0]), black_box(of_actors[1])];
            (totals.map(black_box), of_actors, black_box(of_cells), black_box(of_pairs))
        },
    );
    out.add_weights(sign, totals);
    out.values[0] += sign * (totals[0] - totals[1]);
    let mut sums = &mut out.values[1..];
    for (own, records) in of_actors.iter().zip(&records[..K - 1]) {
        packed::add_scaled(sums, sign, &own[..records.width - 1]);
        sums = &mut sums[records.width - 1..];
    }
    packed::add_scaled(sums, sign, &of_cells[..cells.width - 1]);
    packed::add_scaled(sums, -sign, &of_pairs[..cells.pairs]);
}
