//! The likeliest next events, and the scores of those that came.

use itertools::Itertools;

use super::Forecast;
use super::model::{LiveModel, Purpose};
use super::ranked_rows::{Foresight, RankedRows};
use super::sorted_cells::SortedCells;
use super::stream::{EventStream, Record};
use crate::data::{Events, Labels, Members, Moment, Row, Side, Time, When};
use crate::design::Part;
use crate::sums::RowKey;
use crate::support::{Control, Result, Warning, counted, limits, quoted, refuse};

/// What is predicted.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Prediction {
    /// How many rows. 10 by default.
    pub top_k: usize,
    /// Makes the probabilities conditional on the event's being from this actor.
    pub sender: Option<String>,
    /// In a model of sets, their size. By default the commonest one.
    pub size: Option<usize>,
    /// When. By default a median gap after the end of observation.
    pub at: Option<Time>,
    /// Actors who take no part.
    pub blocked_actors: Vec<String>,
}

impl Default for Prediction {
    fn default() -> Self {
        Self { top_k: 10, sender: None, size: None, at: None, blocked_actors: Vec::new() }
    }
}

/// One of the likeliest next events.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Predicted {
    /// Its actors and type. In a model of senders alone, both actors are the sender.
    pub row: Row,
    /// In a model of sets, its members.
    pub members: Option<Members>,
    /// In a duration model, whether it is an end.
    pub is_end: bool,
    /// Its share of the total rate.
    pub probability: f64,
    /// Its rate, if the model has rates.
    pub rate: Option<f64>,
}

/// The rows among which a later event is ranked.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum Rivals {
    /// All that are at risk.
    #[default]
    All,
    /// Those of its sender. Ends are then not scored.
    OfSender,
    /// Itself, and the rows of its type from its sender to some receivers.
    Listed {
        /// The receivers of one event after another.
        receivers: Labels,
        /// How many of them each row of the table of later events has.
        counts: Vec<usize>,
    },
}

/// How well the start or the end of a later event was foreseen.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// Its row in the table of later events.
    pub input_row: usize,
    /// Its actors and type.
    pub row: Row,
    /// In a model of sets, its members.
    pub members: Option<Members>,
    /// In a duration model, whether it is an end.
    pub is_end: bool,
    /// The log of its share of the total rate. Like the rank, it is NaN if the row was not at risk.
    pub log_probability: f64,
    /// 1 is best. Rows with the same rate share the mean of their ranks.
    pub rank: f64,
}

/// The result of [`Forecast::score`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Scores {
    /// In the order of time.
    pub events: Vec<Score>,
    /// About rows that were dropped, moved or not at risk.
    pub warnings: Vec<Warning>,
}

impl Forecast {
    /// The model after all events of `stream`, without the blocked actors.
    pub(super) fn after(
        &self,
        stream: &EventStream,
        options: &Prediction,
        control: &Control,
    ) -> Result<LiveModel> {
        let blocked = self.blocked(&options.blocked_actors)?;
        let mut state =
            LiveModel::new(self, &self.coefficients, &blocked, Purpose::Ranks, control)?;
        state.replay(stream, stream.moments.len(), control)?;
        Ok(state)
    }

    pub(super) fn stream(&self, later: Option<&Events>, control: &Control) -> Result<EventStream> {
        if self.history.events().is_empty() {
            refuse!("a model without a history can only simulate");
        }
        let mut stream = EventStream::of(&self.history);
        stream.warnings.extend(self.known_rows(stream.moments[stream.moments.len() - 1].date));
        if let Some(later) = later {
            self.check_further_events()?;
            stream.extend(&self.history, later, control)?;
        }
        Ok(stream)
    }

    /// The likeliest next events after the history and any `later` events, with what
    /// [`score`](Self::score) would warn of. Equal ones come in the order of the risk set.
    pub fn predict(
        &self,
        later: Option<&Events>,
        options: &Prediction,
        control: &Control,
    ) -> Result<(Vec<Predicted>, Vec<Warning>)> {
        let (stream, history) = (self.stream(later, control)?, &self.history);
        let (last, period) = (stream.moments[stream.moments.len() - 1], history.period());
        let moment = match (options.at, history.reads_ranks()) {
            (Some(_), true) => {
                refuse!("at does not apply in ordinal time under convention='remstats'")
            }
            (None, true) => {
                Moment { date: last.date.next_up(), ..history.moment_at(last.reading + 1.0) }
            }
            (None, false) => {
                let known = period.end.map_or(last.reading, |end| end.max(last.reading));
                let soon = known + history.median_gap();
                history.moment_at(if period.is_paused(soon) {
                    period.next_change(soon)
                } else {
                    soon
                })
            }
            (Some(at), false) => history.moment_at(self.read(at, "at")?),
        };
        if period.is_paused(moment.date) {
            refuse!("at is inside a pause, in which nobody is at risk");
        }
        if moment.reading < last.reading {
            refuse!("at is before the last event; a prediction comes after all that is known");
        }
        let sender = options.sender.as_deref().map(|label| self.sender(label)).transpose()?;
        if sender.is_none() && self.parts.iter().all(|piece| piece.part() == Part::Receiver) {
            refuse!("a model of receivers alone predicts only for a given sender=");
        }
        if self.has_part(Part::Set) {
            let found =
                control.install(|| self.predict_sets(&stream, moment, sender, options, control))?;
            return Ok((found, stream.warnings));
        }
        if options.size.is_some() {
            refuse!("size applies only to a model of sets");
        }
        let most = options
            .top_k
            .min(history.riskset().size().saturating_add(history.events().len() as u64) as usize);
        limits::check_memory_or("listing these events", 160.0 * most as f64, "lower top_k")?;
        control.install(|| {
            let mut state = self.after(&stream, options, control)?;
            state.open(When::at(moment), true);
            // No sender starts an end.
            let blocks = if sender.is_some() { state.starts() } else { state.blocks.len() };
            let rates = state.ranked(0..blocks, sender, &[])?.rates;
            let has_rates = !history.is_ordinal() && self.parts[0].part() != Part::Receiver;
            let predicted = |((block, dyad), log): (RowKey, f64)| Predicted {
                row: Row { dyad, block: rates.blocks[block].kind },
                members: None,
                is_end: rates.blocks[block].is_end,
                probability: rates.log_total().map_or(0.0, |total| (log - total).exp()),
                rate: has_rates.then(|| log.exp()),
            };
            Ok((rates.top_k(options.top_k).into_iter().map(predicted).collect(), stream.warnings))
        })
    }

    pub(super) fn sender(&self, label: &str) -> Result<u32> {
        match self.history.actor_ids().id_on(Labels::canonical(label), Side::Sender) {
            _ if !self.history.is_directed() => {
                refuse!("sender does not apply to an undirected history")
            }
            Some(id) => Ok(id),
            None => refuse!(
                "the sender {} is not in the history; actors= of remify adds actors",
                quoted(label)
            ),
        }
    }

    pub(super) fn blocked(&self, labels: &[String]) -> Result<Vec<u32>> {
        labels.iter().map(|label| self.actor(label, "blocked_actors")).collect()
    }

    /// Scores each of the `later` events from all before its time, with the coefficients fixed.
    ///
    /// They may begin at the history's last time. In ordinal time their `times` may be empty, and
    /// each row is then a time point. An actor model ranks all pairs of sender and receiver, and a
    /// model of sets those of the event's size and sender.
    pub fn score(&self, later: &Events, control: &Control) -> Result<Scores> {
        self.score_among(later, &Rivals::All, control)
    }

    /// The receivers that are listed for each row of the `later` events.
    fn listed(
        &self,
        later: &Events,
        receivers: &Labels,
        counts: &[usize],
    ) -> Result<Vec<Vec<u32>>> {
        if counts.len() != later.senders.len() || counts.iter().sum::<usize>() != receivers.len() {
            refuse!(
                "candidates has {} rows for {}; it needs one for each",
                counts.len(),
                counted(later.senders.len(), "event")
            );
        }
        let mut ids = (0..receivers.len()).map(|at| {
            let Some(label) = receivers.get(at) else { refuse!("candidates has a missing value") };
            match self.history.actor_ids().id_on(label, Side::Receiver) {
                Some(id) => Ok(id),
                None => refuse!("candidates has {}, who is not in the history", quoted(label)),
            }
        });
        counts.iter().map(|&count| ids.by_ref().take(count).collect()).collect()
    }

    /// For ranks given the sender.
    pub(super) fn check_choices(&self) -> Result<()> {
        if !self.history.is_directed() || self.parts.iter().all(|it| it.part() == Part::Sender) {
            refuse!(
                "ranking the receivers of a sender needs a directed history, and a model of its receivers"
            );
        }
        Ok(())
    }

    /// The same as [`score`](Self::score), among some `rivals`.
    pub fn score_among(
        &self,
        later: &Events,
        rivals: &Rivals,
        control: &Control,
    ) -> Result<Scores> {
        let is_given_sender = !matches!(rivals, Rivals::All);
        is_given_sender.then(|| self.check_choices()).transpose()?;
        let listed = match rivals {
            Rivals::Listed { receivers, counts } => Some(self.listed(later, receivers, counts)?),
            _ => None,
        };
        let (stream, mut events) = (self.stream(Some(later), control)?, Vec::new());
        let points = self.history.time_points() - 1..stream.moments.len();
        control.begin("scoring", points.len());
        let mut add = |record: &Record, standing: Option<Foresight>| {
            events.extend(record.source.map(|input_row| Score {
                input_row,
                row: Row { dyad: record.event.dyad, block: record.event.kind },
                members: record.members.clone().filter(|_| self.has_part(Part::Set)),
                is_end: record.is_end,
                log_probability: standing.map_or(f64::NAN, |it| it.log_probability),
                rank: standing.map_or(f64::NAN, |it| it.rank),
            }));
        };
        control.install(|| match self.has_part(Part::Set) {
            true if listed.is_some() => refuse!("candidates does not apply to a model of sets"),
            true => self.visit_sets(&stream, points, control, |record, found| {
                add(record, found.map(|it| it.0.into()))
            }),
            false => self.visit_records(
                &stream,
                points,
                (Purpose::Ranks, is_given_sender),
                control,
                |_, rows, record, row| {
                    let Some(input_row) = record.source else { return };
                    let standing = row.map(|(key, log)| match &listed {
                        Some(listed) => rows.rates.rank_among(key, log, &listed[input_row]).into(),
                        None => rows.rank(log),
                    });
                    add(record, standing);
                },
            ),
        })?;
        let (mut warnings, mut unscored) =
            (stream.warnings, events.iter().filter(|it| it.rank.is_nan()));
        if let Some(first) = unscored.next() {
            warnings.push(Warning::input(format!(
                "{} had no row at risk, and joined the past without a score; the first is {}",
                counted(unscored.count() + 1, "event"),
                later.source.row(first.input_row)
            )));
        }
        Ok(Scores { events, warnings })
    }

    /// Shows `visit` each record of some time points whose kind is modelled, with its time
    /// point, the rates before that, and its row and log rate if it was at risk.
    pub(super) fn visit_records(
        &self,
        stream: &EventStream,
        points: std::ops::Range<usize>,
        (purpose, is_given_sender): (Purpose, bool),
        control: &Control,
        mut visit: impl FnMut(usize, &RankedRows, &Record, Option<(RowKey, f64)>),
    ) -> Result<()> {
        let mut state = LiveModel::new(self, &self.coefficients, &[], purpose, control)?;
        state.replay(stream, points.start, control)?;
        let is_given_sender = is_given_sender || self.parts[0].part() == Part::Receiver;
        let blocks = if is_given_sender { state.starts() } else { state.blocks.len() };
        let can_sort = !is_given_sender && !self.history.is_of_mutual_choices();
        let mut sorted = Vec::from_iter((0..blocks).filter(|_| can_sort).map(|_| None));
        for (point, &moment) in
            stream.moments.iter().enumerate().take(points.end).skip(points.start)
        {
            control.check()?;
            state.open(When::at(moment), true);
            for (sorted, block) in sorted.iter_mut().zip(&mut state.blocks) {
                SortedCells::follow(sorted, &mut block.expression, &state.values);
            }
            let sender = |record: &&Record| is_given_sender.then_some(record.event.dyad.sender);
            for (only, records) in &stream.at(point).chunk_by(sender) {
                let rows = state.ranked(0..blocks, only, &sorted)?;
                let keys = records
                    .filter_map(|record| Some((record, record.key(&self.history, &rows.rates)?)));
                for (record, key) in keys {
                    // An event of length 0 is never active, though another of its dyad may be.
                    let is_instant = record.is_end && record.start == moment.reading;
                    let log = rows.log_rate(key).filter(|_| !is_instant);
                    visit(point, &rows, record, log.map(|log| (key, log)));
                }
            }
            state.record(moment.reading, stream.at(point));
            control.advance(1);
        }
        Ok(())
    }
}
