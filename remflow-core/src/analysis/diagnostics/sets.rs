//! The diagnostics of a model of sets.

use super::{CHUNKS, Chunk};
use crate::design::{Design, Guide, RowCursor, SetCursor};
use crate::math::Isa;
use crate::sums::{Evaluator, SetRates, standing, worker};
use crate::support::{Control, Result, cut_evenly, map_chunks, random_stream, worker_count};

/// Stored sets serve as they are. Under the polynomial, ranks draw sets with a fixed seed.
pub(super) fn chunks(design: &Design, beta: &[f64], control: &Control) -> Result<Vec<Chunk>> {
    let mut all = Vec::new();
    for (own, _) in design.runs() {
        let (rows, uniform) = (own.set_rows().expect("it has sets"), Guide::new(0));
        let chunks = cut_evenly(&vec![1.0; own.steps()], CHUNKS, 1);
        let new = |_| {
            (
                worker(own, Evaluator::Dense, Isa::best()),
                RowCursor::new(own),
                SetCursor::new(&rows.columns),
            )
        };
        let workers = &mut Vec::from_iter((0..worker_count(&chunks)).map(new));
        all.extend(map_chunks(&chunks, workers, |(worker, stored, cursor), chunk| {
            let mut part = Chunk::default();
            worker.begin(beta, chunk.clone());
            for step in chunk {
                control.check()?;
                let (origin, observed) =
                    (own.observed().reference(step), rows.columns.observed(step));
                part.expected
                    .extend(origin.iter().zip(&worker.moments(step).mean).map(|(a, b)| a + b));
                part.predicted.push(None);
                part.standings[0].push(match rows.sets() {
                    Some(sets) => {
                        let (logs, at) =
                            (stored.rows(step).predictors(beta)?, own.observed().rows(step)[0]);
                        standing(&sets[step], &logs, at as usize, rows.columns.count(step), None)
                    }
                    None => SetRates::new(cursor.at(step), beta, &uniform)?
                        .standing(observed, &mut random_stream(0, step))?,
                });
                control.advance(1);
            }
            Ok(part)
        })?);
    }
    Ok(all)
}
