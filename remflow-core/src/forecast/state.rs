//! A model at one moment of a history, which can be moved on by any event.

use super::Forecast;
use super::active::Active;
use super::attendance::Attendance;
use super::course::{Course, Record};
use super::field::{Extent, Field};
use super::standardiser::Standardiser;
use super::store::{Slot, Store};
use crate::control::Control;
use crate::design::{Expr, Leaves, Machine, Motion, Population, Program};
use crate::effects::{Feed, Follower, Notes};
use crate::error::Result;
use crate::history::{Dyad, Event, History, Model, Process, Side};
use crate::past::{Log, When};
use crate::simd::Isa;
use crate::statistics::{Part, Shift};

/// The predictor of one kind of row.
pub(super) struct Rates {
    pub field: Field,
    pub part: Part,
    pub is_end: bool,
    /// The type of its rows, in a risk set extended by type.
    pub kind: u32,
    /// Each statistic times its coefficient, and the position of the first among all names.
    terms: (Machine, usize),
}

/// The records that some effects see.
struct Book {
    feed: Feed,
    psi: f64,
    starts: Vec<usize>,
    events: Vec<Event>,
}

impl Book {
    fn add(&mut self, record: &Record, reading: f64) {
        let Some((process, is_of_active)) = self.feed else {
            return self.events.push(record.event);
        };
        let weight = match (is_of_active, record.is_end) {
            (true, is_end) => {
                if is_end {
                    -1.0
                } else {
                    1.0
                }
            }
            (false, true) => record.event.weight_at_end(reading - record.start, self.psi),
            (false, false) => 0.0,
        };
        let dyad = if process == Process::End { record.ending } else { record.event.dyad };
        self.events.push(Event { dyad, weight, ..record.event });
    }
}

pub(super) struct State {
    pub history: History,
    pub store: Store,
    pub rates: Vec<Rates>,
    pub attendance: Attendance,
    pub active: Option<Active>,
    pub motion: Motion,
    /// The readings of the time points so far.
    readings: Vec<f64>,
    books: Vec<Book>,
    /// Each with its book, its slot and the value of its series.
    followers: Vec<(Follower, usize, Option<Slot>, f64)>,
    standardisers: Vec<Standardiser>,
}

impl State {
    /// Before any event. `coefficients` are those of all parts.
    pub fn new(
        model: &Forecast,
        coefficients: &[f64],
        blocked: &[u32],
        control: &Control,
    ) -> Result<Self> {
        let (history, mut leaves, mut notes) =
            (&model.history, Leaves::default(), Notes::default());
        let attendance = Attendance::new(history, blocked);
        let active = (history.model() == Model::Duration).then(|| Active::new(history));
        let (mut rates, mut first, mut coefficients) = (Vec::new(), 0, coefficients.to_vec());
        model.instant_ends().into_iter().for_each(|it| coefficients[it.column] -= it.gain);
        for part in &model.parts {
            let (frame, exprs) = part.draft(history, &mut notes, control)?;
            let (shifts, units) = (part.shifts(), part.units()?);
            for (layer, exprs) in exprs.iter().enumerate() {
                let (process, kind) = match &frame.population {
                    Population::Spells(spells) => spells.process(layer),
                    _ => (Process::Start, layer),
                };
                let weighted = exprs
                    .iter()
                    .zip(&coefficients[first..])
                    .map(|(x, &beta)| x.clone() * Expr::constant(beta));
                let weighted = Vec::from_iter(weighted);
                let (extent, sides) = match &frame.population {
                    _ if process == Process::End => (Extent::Cells, 0),
                    Population::Senders(senders) => (Extent::Actors(senders.to_vec()), 1),
                    _ => (Extent::Rows(history.riskset().clone(), Some(kind)), 2),
                };
                let masks = Side::BOTH.into_iter().take(sides).map(|side| attendance.mask(side));
                let masks = masks.chain(active.as_ref().map(|active| active.mask(process, kind)));
                let offsets = shifts
                    .chunks(1)
                    .map(|it| Shift::offset(it, &frame, layer, exprs, units.as_ref()));
                let field = Field::new(
                    weighted.iter().cloned().chain(offsets).chain(masks),
                    extent,
                    &mut leaves,
                );
                let terms =
                    (Machine::new(&Program::new(&weighted, &mut leaves), Isa::best()), first);
                rates.push(Rates {
                    field,
                    part: part.part(),
                    is_end: process == Process::End,
                    kind: kind as u32,
                    terms,
                });
            }
            first += exprs[0].len();
        }
        let mut standardisers = Vec::from_iter(
            notes.standards.into_iter().map(|it| Standardiser::new(it, &mut leaves)),
        );
        let mut store = Store::new(leaves, history.actors().len());
        let fields = rates
            .iter_mut()
            .map(|it| &mut it.field)
            .chain(standardisers.iter_mut().map(|it| &mut it.field));
        fields.into_iter().try_for_each(|field| field.attach(&mut store))?;
        let (mut books, mut followers) = (Vec::<Book>::new(), Vec::new());
        for follower in notes.followers {
            let book = books.iter().position(|it| it.feed == follower.feed).unwrap_or_else(|| {
                let psi = follower.feed.map_or(1.0, |(process, _)| model.parts[0].psi(process));
                books.push(Book { feed: follower.feed, psi, starts: vec![0], events: Vec::new() });
                books.len() - 1
            });
            let slot = store.slot(&follower.leaf);
            followers.push((follower, book, slot, 0.0));
        }
        let (history, motion, readings) = (history.clone(), notes.motion, Vec::new());
        Ok(Self {
            history,
            store,
            rates,
            attendance,
            active,
            motion,
            readings,
            books,
            followers,
            standardisers,
        })
    }

    /// Takes in the first `points` time points of a course.
    pub fn replay(&mut self, course: &Course, points: usize, control: &Control) -> Result<()> {
        for (point, &moment) in course.moments[..points].iter().enumerate() {
            self.tell(When::at(moment));
            self.record(moment.reading, course.at(point));
            control.check()?;
        }
        Ok(())
    }

    fn tell(&mut self, when: When) {
        for (follower, book, _, series) in &mut self.followers {
            let (book, point) = (&self.books[*book], self.readings.len());
            let log = Log { readings: &self.readings, starts: &book.starts, events: &book.events };
            *series = follower.rule.tell(follower.past.advance(log, point, when));
        }
    }

    /// How many rows the rate of a dyad stands for: among the ends, its active events.
    pub fn rows_of(&self, rates: &Rates, dyad: Dyad) -> usize {
        self.active.as_ref().filter(|_| rates.is_end).map_or(1, |it| it.rows_of(rates.kind, dyad))
    }

    /// The reading of the latest time point, if there is one.
    pub fn latest(&self) -> Option<f64> {
        self.readings.last().copied()
    }

    /// The first reading after `due`, at which it is open, from which something has changed.
    pub fn next_change(&self, due: f64) -> f64 {
        let cuts = &self.motion.cuts;
        let of_tables = cuts.get(cuts.partition_point(|&cut| cut <= due)).copied();
        let of_windows = self.followers.iter().filter(|_| self.history.is_continuous());
        let of_windows = of_windows.map(|it| it.0.past.next_change(&self.readings));
        let of_rows = self.attendance.next_change().min(self.history.period().next_change(due));
        of_windows.chain(of_tables).fold(of_rows, f64::min)
    }

    /// Makes the rates those of the next time point, read at `when`. Only ages may go back. The
    /// choices of receivers wait unless `with_choices`.
    pub fn open(&mut self, when: When, with_choices: bool) {
        self.tell(when);
        let store = &mut self.store;
        for (follower, _, slot, series) in &mut self.followers {
            follower.rule.drain(&mut |dyad, value| {
                slot.iter().for_each(|&slot| store.set(slot, dyad, value))
            });
            store.set_series(&follower.series, *series);
        }
        self.attendance
            .update(if self.history.reads_ranks() { when.state.date } else { when.due }, store);
        for it in self.standardisers.iter_mut().filter(|it| with_choices || !it.is_choice()) {
            it.field.update(store);
            it.apply(store, &self.attendance.present, 0..store.actors() as u32);
        }
        for it in self.rates.iter_mut().filter(|it| with_choices || it.part != Part::Receiver) {
            it.field.update(store);
        }
        store.changed = Default::default();
    }

    /// The predictor of each receiver in a choice of `sender`, up to a constant.
    pub fn choice(&mut self, sender: u32, logs: &mut Vec<f64>) {
        for it in self.standardisers.iter_mut().filter(|it| it.is_choice()) {
            it.field.update_row(&self.store, sender);
            it.apply(&mut self.store, &self.attendance.present, sender..sender + 1);
        }
        let field = &mut self.rates.last_mut().expect("an actor model has parts").field;
        field.update_row(&self.store, sender);
        field.row(&self.store, sender, logs);
    }

    /// Ends the open time point with these records, the starts first.
    pub fn record<'a>(&mut self, reading: f64, records: impl Iterator<Item = &'a Record>) {
        for record in records {
            self.books.iter_mut().for_each(|book| book.add(record, reading));
            self.active.iter_mut().for_each(|active| active.record(record, &mut self.store));
            record.event.actors().into_iter().for_each(|actor| self.attendance.see(actor));
        }
        self.books.iter_mut().for_each(|book| book.starts.push(book.events.len()));
        self.readings.push(reading);
    }

    /// Each statistic's share of the predictor of a row, with its position among all names.
    pub fn terms(&mut self, rates: usize, dyad: Dyad) -> impl Iterator<Item = (usize, f64)> {
        let (machine, first) = &mut self.rates[rates].terms;
        self.store.run(machine, &[(dyad, self.store.cell(dyad))]);
        (0..machine.outputs()).map(|k| (*first + k, machine.output(k)[0]))
    }
}
