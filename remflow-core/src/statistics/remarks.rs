//! What a reader of a fit must know about its likelihood.

use itertools::Itertools;

use super::Statistics;
use crate::data::Process;
use crate::design::Part;
use crate::support::{counted, listed};

impl Statistics {
    /// Sentences on the unit of lengths, the grid of the times, overlaps, events of length 0 and
    /// the convention, as far as they apply. A fit prints them.
    pub fn remarks(&self) -> Vec<String> {
        let history = self.history();
        let mut remarks = vec![format!("Lengths of time are in {}.", history.unit())];
        remarks.extend(
            self.names()[self.own_columns()..]
                .iter()
                .map(|it| format!("{it} has the coefficient 1.")),
        );
        remarks.extend_from_slice(&self.provenance().remarks);
        remarks.extend(self.remark_on_sets());
        if history.has_absences() {
            let actors = history.options().absences.iter().unique_by(|it| (&it.sequence, it.actor));
            remarks.push(format!(
                "A missing attribute takes {} out of the risk set for as long as it is missing.",
                counted(actors.count(), "actor")
            ));
        }
        remarks.extend(
            (!history.options().repeats)
                .then(|| "A dyad is not at risk after its event.".to_owned()),
        );
        if !history.is_continuous() {
            remarks.push("The convention is 'remstats', which replicates R's remverse.".to_owned());
            remarks.extend(
                self.biases()
                    .into_iter()
                    .map(|bias| format!("Warning: it is biased here: {bias}.")),
            );
            return remarks;
        }
        if history.resolution() > 0.0 && !self.is_ordinal() {
            let step: f64 =
                format!("{:.5e}", history.resolution()).parse().expect("it is a number");
            remarks.push(format!("The times are taken as rounded to steps of {step}."));
        }
        remarks.extend(history.allows_overlap().map(|overlap| {
            match overlap {
                true => {
                    "A dyad with an active event is at risk of starting another (overlap=True)."
                        .to_owned()
                }
                false => {
                    "A dyad with an active event cannot start another (overlap=False).".to_owned()
                }
            }
        }));
        remarks.extend(self.instant_ends().map(|it| {
            let events = counted(it.count, "event");
            format!("For {events} of length 0, baseline.end has gained {:.4}; they inform no slope of the ends.", it.gain)
        }));
        remarks
    }

    /// Where remverse's convention is known to be biased.
    fn biases(&self) -> Vec<String> {
        let (history, terms) = (self.history(), &self.provenance().motion.terms);
        let is_exact = !self.is_ordinal();
        let mut biases = Vec::new();
        biases.extend((is_exact && !terms.is_empty()).then(|| {
            format!(
                "{} can change between events, but each wait is charged at one value",
                listed(terms)
            )
        }));
        if is_exact && history.options().presence.is_some() && !history.enters_by_event() {
            biases.push(
                "an actor is at risk for the whole of each wait that ends during its stay"
                    .to_owned(),
            );
        }
        let first = self.observed().points[0];
        let is_made_up =
            history.time(0) <= 0.0 || (history.clock().calendar.is_some() && !history.has_origin());
        if is_exact && first == 0 && is_made_up {
            biases.push("the first waiting time is made up".to_owned());
        }
        let Some(ends) = history.end_points().filter(|_| self.part() == Part::Duration) else {
            return biases;
        };
        let has = |process| (0..self.names().len()).any(|k| self.process_of(k) == Some(process));
        let is_instant =
            |(event, end): (usize, &Option<usize>)| *end == Some(history.point_of_event(event));
        let faults = [
            (
                history.has_overlaps(),
                "events of one dyad overlap, so starts lack exposure and ends share a row",
            ),
            (
                !is_exact && Process::BOTH.into_iter().all(has),
                "starts and ends are forced to share one baseline",
            ),
            (
                is_exact && has(Process::End) && ends.iter().enumerate().any(is_instant),
                "events of length 0 have no end",
            ),
        ];
        biases.extend(faults.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()));
        biases
    }
}
