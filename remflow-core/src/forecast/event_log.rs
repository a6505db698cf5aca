//! The records that some effects of a forecast see.

use super::stream::Record;
use crate::data::{Event, Members, PastEvents, Process};
use crate::effects::EventFilter;

pub(super) struct EventLog {
    pub filter: EventFilter,
    psi: f64,
    starts: Vec<usize>,
    events: Vec<Event>,
    members: Vec<Members>,
}

impl EventLog {
    pub fn new(filter: EventFilter, psi: f64) -> Self {
        Self { filter, psi, starts: vec![0], events: Vec::new(), members: Vec::new() }
    }

    pub fn until<'a>(&'a self, readings: &'a [f64]) -> PastEvents<'a> {
        PastEvents { readings, starts: &self.starts, events: &self.events, members: &self.members }
    }

    pub fn add(&mut self, record: &Record, reading: f64) {
        let Some((process, is_of_active)) = self.filter else {
            self.members.extend(record.members.clone());
            return self.events.push(record.event);
        };
        let weight = match (is_of_active, record.is_end) {
            (true, true) => -1.0,
            (true, false) => 1.0,
            (false, true) => record.event.weight_at_end(reading - record.start, self.psi),
            (false, false) => 0.0,
        };
        let dyad = if process == Process::End { record.ending } else { record.event.dyad };
        self.events.push(Event { dyad, weight, ..record.event });
    }

    pub fn end_time_point(&mut self) {
        self.starts.push(self.events.len());
    }
}
