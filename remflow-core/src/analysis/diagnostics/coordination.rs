//! The diagnostics of a coordination model, whose rates are not linear in the statistics.

use super::Chunk;
use crate::data::Row;
use crate::design::Design;
use crate::math::Isa;
use crate::sums::{Evaluator, MutualChoices, Rates, Schedule, Worker};
use crate::support::{Control, Result, map_chunks, worker_count};

pub(super) fn chunks(design: &Design, beta: &[f64], control: &Control) -> Result<Vec<Chunk>> {
    let mut found = Vec::new();
    for (own, _) in design.runs() {
        let chunks = Schedule::of(own, Evaluator::Auto)?.chunks;
        let sets = &own.tape_columns().expect("it has been scheduled").risk_sets;
        let workers =
            (0..worker_count(&chunks)).map(|_| MutualChoices::new(own, false, Isa::best()));
        found.extend(map_chunks(&chunks, &mut Vec::from_iter(workers), |worker, chunk| {
            let mut part = Chunk::default();
            worker.begin(beta, chunk.clone());
            for step in chunk {
                control.check()?;
                control.advance(1);
                if own.observed().rows(step).is_empty() {
                    part.predicted.push(None);
                    continue;
                }
                worker.moments(step);
                let mut predictor = [worker.predictor()];
                let rates = Rates::new(&mut predictor)?;
                let likeliest =
                    rates.likeliest().map(|(_, dyad)| sets.position(step, Row { dyad, block: 0 }));
                part.predicted.push(likeliest.min());
                for (row, values) in sets.observed(step).zip(own.observed().at(step)) {
                    let log = rates.log_rate((0, row.dyad)).expect("the event is at risk");
                    part.standings[0].push(rates.rank(log, None, None));
                    part.expected.extend(
                        values.iter().zip(worker.of_event(row.dyad).1).map(|(x, score)| x - score),
                    );
                }
            }
            Ok(part)
        })?);
    }
    Ok(found)
}
