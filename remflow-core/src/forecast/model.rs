//! A model at one moment of a history, which can be moved on by any event.

use std::sync::Arc;

use itertools::Itertools;

use super::Forecast;
use super::active::Active;
use super::closures::LiveClosures;
use super::envelope::Envelopes;
use super::event_log::EventLog;
use super::expression::{Extent, LiveExpression, Parts};
use super::live_sets::LiveSets;
use super::presence::LivePresence;
use super::standardiser::Standardiser;
use super::stream::{EventStream, Record};
use super::values::{LeafSlot, LiveValues};
use crate::data::{Dyad, History, Model, Process, Side, When};
use crate::design::{Choice, Expr, Leaves, Machine, Motion, NOT_AT_RISK, Part, Program};
use crate::effects::{LiveEffect, Notes};
use crate::math::Isa;
use crate::statistics::Shift;
use crate::sums::{PairRates, Predictor, SetRates};
use crate::support::{Control, Result};

/// The predictor of one kind of row.
pub(super) struct LiveBlock {
    pub expression: LiveExpression,
    pub part: Part,
    pub is_end: bool,
    /// The type of its rows, in a risk set extended by type.
    pub kind: u32,
    /// The table of its pair part, while no predictor has that.
    pub pairs: Option<Box<PairRates>>,
    /// Each statistic times its coefficient, and the position of the first among all names.
    terms: (Machine, usize),
}

impl LiveBlock {
    /// How many rows the rate of a dyad stands for, if these are the `active` events.
    pub fn rows_of(&self, active: Option<&Active>, dyad: Dyad) -> usize {
        active.filter(|_| self.is_end).map_or(1, |it| it.rows_of(self.kind, dyad))
    }
}

/// What the rates of a model are needed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Ranks,
    Draws,
    /// Only to tell which rows are at risk. No effect is then followed.
    Rows,
}

pub(super) struct LiveModel {
    pub history: History,
    pub values: LiveValues,
    pub blocks: Vec<LiveBlock>,
    /// The part that chooses sets, which has no block. It reads the first event log.
    pub sets: Option<LiveSets>,
    /// For each block, the rows that were last written.
    pub predictors: Vec<Predictor>,
    pub presence: LivePresence,
    closures: LiveClosures,
    pub active: Option<Active>,
    pub motion: Motion,
    /// The readings of the time points so far.
    readings: Vec<f64>,
    event_logs: Vec<EventLog>,
    /// Each with its event log, its slot and the value of its series.
    live_effects: Vec<(LiveEffect, usize, Option<LeafSlot>, f64)>,
    standardisers: Vec<Standardiser>,
    /// For draws, those of all blocks but the choices. The blocks' own expressions are then computed
    /// only when they are read.
    pub envelopes: Option<Envelopes>,
    /// The values that the drifting series have at the end of the time that the envelopes are for.
    ahead: Vec<(Arc<[f64]>, f64)>,
    /// For draws on a grid, its step; otherwise 0.
    pub step: f64,
}

impl LiveModel {
    /// Before any event. `coefficients` are those of all parts.
    pub fn new(
        model: &Forecast,
        coefficients: &[f64],
        blocked: &[u32],
        purpose: Purpose,
        control: &Control,
    ) -> Result<Self> {
        let (history, mut leaves, mut notes) =
            (&model.history, Leaves::default(), Notes::default());
        let (presence, closures) =
            (LivePresence::new(history, blocked), LiveClosures::new(history));
        let active = (history.model() == Model::Duration).then(|| Active::new(history));
        let (mut blocks, mut first, mut coefficients) = (Vec::new(), 0, coefficients.to_vec());
        model.instant_ends().into_iter().for_each(|it| coefficients[it.column] -= it.gain);
        let (mut sets, mut drawn) = (None, Vec::new());
        for part in &model.parts {
            let (risk_sets, exprs, own_columns) = part.build(history, &mut notes, control)?;
            let shifts = part.shifts();
            if part.part() == Part::Set {
                let offsets = shifts.iter().map(|it| it.on_sets(&risk_sets, history, &exprs[0]));
                let exprs = Vec::from_iter(exprs[0].iter().cloned().chain(offsets));
                let can_join =
                    |actor: u32| shifts.iter().all(|it| it.of_member(actor, history) > NOT_AT_RISK);
                let can_join = (0..history.actors().len() as u32).map(can_join).collect();
                sets = Some(LiveSets::new(&exprs, &coefficients[first..], can_join, &mut leaves));
                continue;
            }
            let units = part.units()?;
            for (block, exprs) in exprs.iter().enumerate() {
                let (process, kind) = risk_sets.kind.process(block);
                let weighted = exprs
                    .iter()
                    .zip(coefficients[first..][..own_columns].iter().chain(std::iter::repeat(&1.0)))
                    .map(|(x, &beta)| match purpose {
                        Purpose::Rows => Expr::constant(0.0),
                        _ => x.clone() * Expr::constant(beta),
                    });
                let weighted = Vec::from_iter(weighted);
                let extent = match risk_sets.kind.listed_dyads(block) {
                    _ if process == Process::End => Extent::Cells,
                    Some(dyads) => Extent::Listed(dyads),
                    None if history.is_of_mutual_choices() => {
                        Extent::Rows(history.riskset().in_both_orders(), Some(kind))
                    }
                    None => Extent::Rows(history.riskset().clone(), Some(kind)),
                };
                let counts = active.as_ref().and_then(|active| active.count(process, kind));
                // A sender without an open row finds nobody to choose.
                let closed = closures.of(kind).filter(|_| part.part() != Part::Sender);
                let mask = risk_sets.log_count(block, &presence.absent(), counts, closed);
                let offsets = shifts
                    .chunks(1)
                    .map(|it| Shift::offset(it, &risk_sets, block, exprs, units.as_ref()));
                let parts = Parts::new(weighted.iter().cloned().chain(offsets), mask, extent);
                let expression = LiveExpression::new(&parts, &mut leaves);
                drawn.extend((part.part() != Part::Receiver).then_some(parts));
                let terms = (
                    Machine::new(&Program::new(&weighted[..own_columns], &mut leaves), Isa::best()),
                    first,
                );
                blocks.push(LiveBlock {
                    expression,
                    part: part.part(),
                    is_end: process == Process::End,
                    kind: kind as u32,
                    pairs: None,
                    terms,
                });
            }
            first += own_columns;
        }
        if purpose == Purpose::Rows {
            notes = Notes::default();
        }
        let mut standardisers = Vec::from_iter(
            notes.standards.into_iter().map(|it| Standardiser::new(it, &closures, &mut leaves)),
        );
        let is_timed = purpose == Purpose::Draws && !model.is_ordinal();
        let step = if is_timed { history.resolution() } else { 0.0 };
        // Nothing bounds the mean of drifting values, nor how a coordination model joins two choices.
        let has_drifting_mean = standardisers.iter().filter(|it| !it.is_choice()).any(|own| {
            notes.live_effects.iter().any(|it| it.drifts && own.program.reads(&it.series))
        });
        let has_bounds = purpose == Purpose::Draws
            && !(is_timed && has_drifting_mean && !notes.motion.drift.is_none())
            && !history.is_of_mutual_choices();
        let mut envelopes = has_bounds.then(Envelopes::default);
        for (parts, block) in drawn.iter().zip(&blocks) {
            let step = if block.is_end { step } else { 0.0 };
            envelopes.iter_mut().for_each(|it| it.push(parts, step, history, &mut leaves));
        }
        let mut values = LiveValues::new(leaves, history.actors().len());
        let expressions = blocks
            .iter_mut()
            .map(|it| &mut it.expression)
            .chain(standardisers.iter_mut().map(|it| &mut it.expression));
        expressions.into_iter().try_for_each(|expression| expression.attach(&mut values))?;
        envelopes.iter_mut().try_for_each(|it| it.attach(&mut values))?;
        let (mut event_logs, mut live_effects) =
            (Vec::from_iter(sets.iter().map(|_| EventLog::new(None, 1.0))), Vec::new());
        for live_effect in notes.live_effects {
            let event_log = event_logs
                .iter()
                .position(|it| it.filter == live_effect.filter)
                .unwrap_or_else(|| {
                    let psi =
                        live_effect.filter.map_or(1.0, |(process, _)| model.parts[0].psi(process));
                    event_logs.push(EventLog::new(live_effect.filter, psi));
                    event_logs.len() - 1
                });
            let slot = values.slot(&live_effect.leaf);
            live_effects.push((live_effect, event_log, slot, 0.0));
        }
        let predictor = |it: &LiveBlock| Predictor::new(it.part, it.is_end, it.kind);
        let (history, motion, readings) = (history.clone(), notes.motion, Vec::new());
        Ok(Self {
            history,
            values,
            predictors: blocks.iter().map(predictor).collect(),
            blocks,
            sets,
            presence,
            closures,
            active,
            motion,
            readings,
            event_logs,
            live_effects,
            standardisers,
            envelopes,
            ahead: Vec::new(),
            step,
        })
    }

    /// Takes in the first `points` time points of a stream.
    pub fn replay(&mut self, stream: &EventStream, points: usize, control: &Control) -> Result<()> {
        for (point, &moment) in stream.moments[..points].iter().enumerate() {
            self.update(When::at(moment));
            self.record(moment.reading, stream.at(point));
            control.check()?;
        }
        Ok(())
    }

    fn update(&mut self, when: When) {
        let point = self.readings.len();
        for (live_effect, event_log, _, series) in &mut self.live_effects {
            let log = self.event_logs[*event_log].until(&self.readings);
            *series = live_effect.past.advance(log, point, when, |it| live_effect.rule.update(it));
        }
        if let Some(sets) = &mut self.sets {
            sets.reader.advance(self.event_logs[0].until(&self.readings), point, when);
        }
    }

    /// The number of blocks before those of the ends.
    pub fn starts(&self) -> usize {
        self.blocks.iter().take_while(|it| !it.is_end).count()
    }

    /// The number of time points so far.
    pub fn points(&self) -> usize {
        self.readings.len()
    }

    /// The reading of the latest time point, if there is one.
    pub fn latest(&self) -> Option<f64> {
        self.readings.last().copied()
    }

    /// The date of the next change in the rows at risk that a table foresees.
    pub fn next_change_of_rows(&self) -> f64 {
        self.presence.next_change().min(self.closures.next_change())
    }

    /// The first reading after `due`, at which it is open, from which something has changed.
    pub fn next_change(&self, due: f64) -> f64 {
        let cuts = &self.motion.cuts;
        let of_tables = cuts.get(cuts.partition_point(|&cut| cut <= due)).copied();
        let of_windows = self.live_effects.iter().filter(|_| self.history.is_continuous());
        let of_windows = of_windows.map(|it| it.0.past.next_change(&self.readings));
        let of_rows = self.next_change_of_rows().min(self.history.period().next_change(due));
        let of_grids = self.motion.grids.iter().map(|it| it.at(it.number(due) + 1.0));
        of_windows.chain(of_tables).chain(of_grids).fold(of_rows, f64::min)
    }

    /// Makes the rates those of the next time point, read at `when`. Only ages may go back. The
    /// choices of receivers wait unless `with_choices`.
    pub fn open(&mut self, when: When, with_choices: bool) {
        self.update(when);
        let values = &mut self.values;
        for (live_effect, _, slot, series) in &mut self.live_effects {
            live_effect.rule.drain(&mut |dyad, value| {
                slot.iter().for_each(|&slot| values.set(slot, dyad, value))
            });
            values.set_series(&live_effect.series, *series);
        }
        let date = if self.history.reads_ranks() { when.state.date } else { when.due };
        self.presence.update(date, values);
        self.closures.update(date, values);
        for it in self.standardisers.iter_mut().filter(|it| with_choices || !it.is_choice()) {
            it.update(values, &self.presence);
        }
        let bounded = self.envelopes.as_ref().map_or(0, Envelopes::len);
        for it in
            self.blocks[bounded..].iter_mut().filter(|it| with_choices || it.part != Part::Receiver)
        {
            it.expression.update(values);
        }
        self.ahead.clear();
        self.update_envelopes();
    }

    /// Counts ages up to `now`, within the open piece of a wait. The envelopes then hold `until` a
    /// later reading.
    pub fn drift(&mut self, now: f64, until: f64) {
        self.ahead.clear();
        for (effect, ..) in self.live_effects.iter_mut().filter(|it| it.0.drifts) {
            let [later, value] = [until, now].map(|it| effect.rule.update(effect.past.drift(it)));
            self.ahead.push((effect.series.clone(), later));
            self.values.set_series(&effect.series, value);
        }
        self.update_envelopes();
    }

    pub fn update_envelopes(&mut self) {
        if let Some(envelopes) = &mut self.envelopes {
            envelopes.update(&mut self.values, &self.ahead);
            self.blocks[..envelopes.len()].iter_mut().for_each(|it| it.expression.forget());
        }
        self.values.changed.clear();
    }

    /// The predictor of each receiver in a choice of `sender`, up to a constant.
    pub fn choice(&mut self, sender: u32, logs: &mut Vec<f64>) {
        self.standardise_for(sender);
        let last = self.blocks.len() - 1;
        self.blocks[last].expression.update_row(&self.values, sender);
        self.blocks[last].expression.row(&self.values, sender, logs);
    }

    fn standardise_for(&mut self, sender: u32) {
        for it in self.standardisers.iter_mut().filter(|it| it.is_choice()) {
            it.update_choice(&mut self.values, &self.presence, sender);
        }
    }

    /// The sets of `size` actors who can take part now, unless the sender cannot.
    pub fn choice_of_sets(&self, sender: Option<u32>, size: usize) -> Option<Choice> {
        let can_take_part = |side: Side, actor: u32| {
            self.presence.present[side as usize][actor as usize] && !self.presence.is_blocked(actor)
        };
        let actors = self.sets.as_ref()?.can_join.iter().positions(|&it| it).map(|it| it as u32);
        let actors = actors.filter(|&it| can_take_part(Side::Receiver, it));
        sender
            .is_none_or(|it| can_take_part(Side::Sender, it))
            .then(|| Choice::new(sender, size, actors.collect()))
    }

    /// `choice` must have a set.
    pub fn set_rates(&mut self, choice: Choice) -> Result<SetRates<'_>> {
        choice.sender.into_iter().for_each(|sender| self.standardise_for(sender));
        self.sets.as_mut().expect("the model has sets").rates(&self.values, choice)
    }

    /// Ends the open time point with these records, the starts first.
    pub fn record<'a>(&mut self, reading: f64, records: impl Iterator<Item = &'a Record>) {
        for record in records {
            self.event_logs.iter_mut().for_each(|event_log| event_log.add(record, reading));
            self.active.iter_mut().for_each(|active| active.record(record, &mut self.values));
            record.actors().for_each(|actor| self.presence.see(actor));
            if let Some((sets, members)) = self.sets.as_mut().zip(record.members.as_ref()) {
                sets.guide.add(self.history.sender_of(&record.event), members, self.readings.len());
            }
            self.closures.see(record.event.dyad, &mut self.values);
        }
        self.event_logs.iter_mut().for_each(EventLog::end_time_point);
        self.readings.push(reading);
    }

    /// Each statistic's share of the predictor of a row, with its position among all names.
    pub fn terms(&mut self, block: usize, dyad: Dyad) -> impl Iterator<Item = (usize, f64)> {
        let (machine, first) = &mut self.blocks[block].terms;
        self.values.run(machine, &[(dyad, self.values.cell(dyad))]);
        (0..machine.outputs()).map(|k| (*first + k, machine.output(k)[0]))
    }
}
