//! Places cells that share one open actor, or have none, among the events of an interval.
//!
//! A cell's *value* is its rate without the open actor's factor, and an event's *threshold* is the
//! value that would tie with it. With the thresholds sorted, the range of a value over the interval
//! tells which it is always above, and it joins one bin for them all. Only the few thresholds
//! inside that range are compared one by one.

use std::ops::Range;

use itertools::izip;
use pulp::Simd;

use super::thresholds::Thresholds;
use super::timeline::{Timeline, Totals};
use crate::design::{BATCH, NOT_AT_RISK};
use crate::math::{Buffer, Isa, LANES, with_simd};
use crate::sums::rates::ranking::exponentiate;
use crate::sums::rates::strip::MARGIN;
use crate::sums::sweep::lanes::{self, Lanes, ZERO, view, view_mut};

/// The logs of values and of factors must be within this of 0, so that their products are in range.
const WIDEST: f64 = 300.0;
/// A value with more thresholds in its range is left to the parts, in which that is narrower.
const MOST_COMPARED: usize = 24;

/// Where a value is among the sorted thresholds.
#[derive(Default, Clone)]
struct Place {
    /// It is always above those before these, and always below those after.
    close: Range<usize>,
    /// Whether it stands still, and ties with all of these.
    is_tied: bool,
    /// Otherwise, its value at each of them.
    values: [f64; MOST_COMPARED],
}

pub(super) struct Group {
    /// For each step, the open actor's factor. It is 0 where the actor is not at risk.
    factors: Vec<f64>,
    logs: Vec<f64>,
    /// The rising thresholds, and the event and the step of each.
    thresholds: Thresholds,
    events: Vec<(f64, u32, u32)>,
    /// Bin k has the values that are always above just the first k thresholds: how many, and their
    /// sum at the nodes. Values in the background count negatively.
    rows: Vec<f64>,
    masses: Buffer,
    gross: Lanes,
    /// A value below this is not the largest at any step.
    ceiling: f64,
    values: [Buffer; 2],
    places: [Place; 2],
    isa: Isa,
}

impl Group {
    pub fn new(isa: Isa) -> Self {
        let (factors, logs, thresholds, events, rows, masses, gross, ceiling, places) =
            Default::default();
        let values = [(); 2].map(|()| Buffer::zeros(BATCH));
        Self {
            factors,
            logs,
            thresholds,
            events,
            rows,
            masses,
            gross,
            ceiling,
            values,
            places,
            isa,
        }
    }

    /// For an open actor with these `logs` at each step. False if they are out of range.
    pub fn open(&mut self, timeline: &Timeline, totals: &mut Totals, logs: &[f64]) -> bool {
        self.logs.clear();
        self.logs.extend(logs.iter().zip(&timeline.offsets).map(|(log, offset)| log + offset));
        if !self.logs.iter().all(|&log| log.abs() < WIDEST || log <= NOT_AT_RISK) {
            return false;
        }
        exponentiate(&self.logs, 0.0, &mut self.factors, self.isa);
        self.events.clear();
        for (at, step, &own) in izip!(0.., timeline.steps.clone(), &self.logs) {
            let of_event = |event: usize| (totals.events[event].0 - own, event as u32, at);
            self.events.extend(totals.at(step).events.clone().map(of_event));
        }
        self.events.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let logs = self.events.iter().map(|it| it.0.clamp(-2.0 * WIDEST, 2.0 * WIDEST));
        exponentiate(&Vec::from_iter(logs), 0.0, &mut self.thresholds.values, self.isa);
        self.thresholds.values.truncate(self.events.len());
        self.thresholds.make_index(WIDEST.exp());
        self.rows.clear();
        self.rows.resize(self.events.len() + 1, 0.0);
        lanes::zeros(&mut self.masses, self.rows.len());
        self.gross = ZERO;
        self.renew_ceiling(timeline, totals);
        true
    }

    fn renew_ceiling(&mut self, timeline: &Timeline, totals: &mut Totals) {
        let steps = totals.during(&timeline.steps).iter().zip(&self.logs);
        let at_risk = steps.filter(|it| *it.1 > NOT_AT_RISK);
        self.ceiling = at_risk.map(|(step, own)| step.top - own).fold(2.0 * WIDEST, f64::min).exp();
    }

    /// Counts those that it can of a batch of cells, and tells `settle` their positions. `logs` are
    /// those of their own values and of their values in the background.
    pub fn add(
        &mut self,
        timeline: &Timeline,
        totals: &mut Totals,
        logs: [&[Lanes]; 2],
        mut settle: impl FnMut(usize),
    ) {
        for (values, logs) in self.values.iter_mut().zip(logs) {
            let values = &mut values[..logs.len() * LANES];
            values.copy_from_slice(logs.as_flattened());
            self.isa.exp(values);
        }
        with_simd!(self.isa, |simd| {
            'cells: for cell in 0..logs[0].len() {
                let is_at_risk = logs.map(|logs| logs[cell][0] > NOT_AT_RISK);
                // A cell that has decayed to nothing is as good as background.
                if lanes::is_zero(&lanes::sub(simd, logs[0][cell], logs[1][cell])) {
                    settle(cell);
                    continue;
                }
                for kind in (0..2).filter(|&kind| is_at_risk[kind]) {
                    let values = view(&self.values[kind])[cell];
                    let range @ [low, high] = range_of(simd, timeline, values);
                    if logs[kind][cell][0].abs() >= WIDEST {
                        continue 'cells;
                    }
                    if kind == 0 && low > self.ceiling {
                        self.raise_tops(timeline, totals, values);
                    }
                    if high >= self.ceiling || !self.place(simd, timeline, (kind, values), range) {
                        continue 'cells;
                    }
                }
                for kind in (0..2).filter(|&kind| is_at_risk[kind]) {
                    self.count(simd, totals, kind, cell);
                }
                settle(cell);
            }
        });
    }

    /// Finds the place of a cell's own value, which is of `kind` 0, or of its background, which stays
    /// between `low` and `high`. False if it is too close to a threshold to tell.
    #[inline(always)]
    fn place(
        &mut self,
        simd: impl Simd,
        timeline: &Timeline,
        (kind, values): (usize, Lanes),
        [low, high]: [f64; 2],
    ) -> bool {
        let start = self.thresholds.below(low);
        let (later, place) = (&self.thresholds.values[start..], &mut self.places[kind]);
        (place.close, place.is_tied) = (start..start, false);
        if later.first().is_none_or(|&it| it > high) {
            return true;
        }
        let (close, first) = (&later[..self.thresholds.below(high.next_up()) - start], values[0]);
        (place.close.end, place.is_tied) = (start + close.len(), values == [first; LANES]);
        if place.is_tied {
            let ends = [close[0], close[close.len() - 1]];
            return ends.iter().all(|it| (it - first).abs() <= timeline.tolerance * first);
        }
        if close.len() > MOST_COMPARED {
            return false;
        }
        let mut is_clear = true;
        for (value, threshold, event) in izip!(&mut place.values, close, &self.events[start..]) {
            *value = lanes::dot(simd, timeline.weights[event.2 as usize], values);
            is_clear &= (*value - threshold).abs() > MARGIN * threshold;
        }
        is_clear
    }

    /// A row that is often the largest shows that many others never are.
    #[cold]
    fn raise_tops(&mut self, timeline: &Timeline, totals: &mut Totals, values: Lanes) {
        with_simd!(self.isa, |simd| {
            let steps = totals.during(&timeline.steps);
            for (step, &weights, own) in izip!(steps, &timeline.weights, &self.logs) {
                step.top = step.top.max(own + lanes::dot(simd, weights, values).ln() - MARGIN);
            }
        });
        self.renew_ceiling(timeline, totals);
    }

    #[inline(always)]
    fn count(&mut self, simd: impl Simd, totals: &mut Totals, kind: usize, cell: usize) {
        let (values, sign) = (view(&self.values[kind])[cell], [1.0, -1.0][kind]);
        let Place { close, is_tied, values: at_close } = &self.places[kind];
        let mass = &mut view_mut(&mut self.masses)[close.start];
        *mass = lanes::mul_add(simd, [sign; LANES], values, *mass);
        if kind == 1 {
            self.gross = lanes::add(simd, self.gross, values);
        }
        if *is_tied {
            self.rows[close.start] += sign / 2.0;
            self.rows[close.end] += sign / 2.0;
            return;
        }
        self.rows[close.start] += sign;
        for (at, &value) in close.clone().zip(at_close) {
            let ((_, event, step), is_above) =
                (self.events[at], value > self.thresholds.values[at]);
            let (total, rows) = (&mut totals.events[event as usize].1, sign * f64::from(is_above));
            total.rows += rows;
            total.mass += rows * value * self.factors[step as usize];
        }
    }

    /// Adds the bins to the events and the steps.
    pub fn close(&mut self, timeline: &Timeline, totals: &mut Totals) {
        let (mut rows, mut mass) = (0.0, ZERO);
        with_simd!(self.isa, |simd| {
            for bin in (0..self.rows.len()).rev() {
                rows += self.rows[bin];
                mass = lanes::add(simd, mass, view(&self.masses)[bin]);
                let Some(&(_, event, step)) = self.events[..bin].last() else { break };
                let (total, step) = (&mut totals.events[event as usize].1, step as usize);
                total.rows += rows;
                total.mass += lanes::dot(simd, timeline.weights[step], mass) * self.factors[step];
            }
            let steps = totals.during(&timeline.steps);
            for (step, &weights, &factor) in izip!(steps, &timeline.weights, &self.factors) {
                step.all.rows += rows * f64::from(factor > 0.0);
                step.all.mass += lanes::dot(simd, weights, mass) * factor;
                step.gross += lanes::dot(simd, weights, self.gross) * factor;
            }
        });
    }
}

/// Bounds that a value is clearly between at every step. They are 0 and infinity unless it is smooth.
#[inline(always)]
fn range_of(simd: impl Simd, timeline: &Timeline, values: Lanes) -> [f64; 2] {
    // A polynomial is as far from the line between its ends as the Lebesgue constant allows.
    let (first, last) = (values[0], values[1]);
    let line = lanes::mul_add(simd, timeline.shares, [last - first; LANES], [first; LANES]);
    let bend = lanes::greatest(simd, lanes::abs(simd, lanes::sub(simd, values, line)));
    let low = (first.min(last) - timeline.lebesgue * bend) * (1.0 - MARGIN);
    let high = (first.max(last) + timeline.lebesgue * bend) * (1.0 + MARGIN);
    let is_smooth = timeline.nodes.interpolate(simd, values, ZERO) & high.is_finite();
    if is_smooth { [low, high] } else { [0.0, f64::INFINITY] }
}
