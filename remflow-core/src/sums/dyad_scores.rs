//! The score of every dyad of a block with a background, a few receivers at a time.
//!
//! Each receiver keeps the running integral of its own factor. A dyad's score is then a sum over the
//! changes of its sender and of its cell alone: what the change takes off, times that integral.

use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;

use crate::data::{Dyad, Side};
use crate::design::{BACKGROUND, ClassChanges, Design, FeatureCursor, Role, RowBlock, Scope};
use crate::math::{Isa, packed};
use crate::support::{Control, Result, limits};

/// The receivers that are followed together.
const WIDTH: usize = 32;
/// The terms of a score may be this many times as large as the events that its dyad expects.
const MOST_CANCELLATION: f64 = 1e6;

type Line = [f64; WIDTH];

/// How a step enters the score. A row with statistics x expects `scale` · exp((x − r)·β) events,
/// where r is the step's reference, and each of them counts with x − r + `shift`.
pub(crate) struct StepScore {
    pub scale: f64,
    pub shift: Vec<f64>,
}

impl StepScore {
    /// In exact time, where `centre` is taken off the statistics.
    pub fn of_rates(design: &Design, step: usize, centre: &[f64], beta: &[f64]) -> Self {
        let observed = design.observed();
        let shift = Vec::from_iter(observed.reference(step).iter().zip(centre).map(|(x, c)| x - c));
        Self { scale: observed.waiting_times[step] * packed::dot(&shift, beta).exp(), shift }
    }
}

/// Of the senders, the receivers or the dyads: the sum of the outer products of their scores, and
/// how many of them are ever at risk.
pub(crate) type ScoreProducts = (Array2<f64>, usize);

/// Whether [`score_products`] applies to a design of these blocks.
pub(crate) fn has_score_products(blocks: &[Arc<RowBlock>]) -> bool {
    let [block] = blocks else { return false };
    let work = block.actors() as f64 * (block.actors() + block.tape.actors.count()) as f64;
    block.has_background
        && block.scope == Scope::All
        && !block.varies_in_time()
        && block.has_still_pairs()
        && ClassChanges::suits(block)
        && work <= 10.0 * limits::INTERVALS
}

/// Those of the actors on `side`, or else of the dyads. `None` where this way does not apply, or
/// would lose digits.
pub(crate) fn score_products(
    design: &Design,
    beta: &[f64],
    steps: &[StepScore],
    side: Option<Side>,
    control: &Control,
) -> Result<Option<ScoreProducts>> {
    let (Some([block]), Some(columns)) = (design.blocks()?, design.tape_columns()) else {
        return Ok(None);
    };
    let applies = has_score_products(std::slice::from_ref(block));
    let Some(changes) = applies.then(|| block.class_changes()).flatten() else { return Ok(None) };
    let events = (0..design.steps()).flat_map(|step| columns.risk_sets.observed(step));
    let events =
        events.map(|row| if block.is_mirrored { row.dyad.sorted() } else { row.dyad }).collect();
    let shared = Shared::new(design, block, changes, events, beta, steps);

    let (count, actors) = (beta.len(), block.actors());
    let mut all = Totals::new(count, actors);
    for firsts in
        Vec::from_iter((0..actors).step_by(WIDTH)).chunks(4 * rayon::current_num_threads())
    {
        let parts: Vec<_> = firsts
            .par_iter()
            .map(|&first| Receivers::new(&shared, first).follow(side, control))
            .collect();
        for part in parts {
            let part = part?;
            packed::add_scaled(&mut all.values, 1.0, &part.values);
            packed::add_scaled(&mut all.products, 1.0, &part.products);
            (all.dyads, all.sizes) =
                (all.dyads + part.dyads, [0, 1].map(|k| all.sizes[k] + part.sizes[k]));
        }
    }
    let of_actors = all.values.chunks(count + 1).filter(|own| own[count] > 0.0);
    let actors =
        of_actors.inspect(|own| packed::add_outer(&mut all.products, 1.0, &own[..count])).count();
    let is_sound =
        all.sizes[1].is_finite() && all.sizes[1] <= MOST_CANCELLATION.powi(2) * all.sizes[0];
    Ok(is_sound.then(|| {
        (packed::unpack(&all.products, count), if side.is_some() { actors } else { all.dyads })
    }))
}

struct Totals {
    /// For each actor, its score and its dyads at risk.
    values: Vec<f64>,
    products: Vec<f64>,
    dyads: usize,
    /// The sums of the squares of the dyads' expected events, and of the terms that went into them.
    sizes: [f64; 2],
}

impl Totals {
    fn new(count: usize, actors: usize) -> Self {
        Self {
            values: vec![0.0; actors * (count + 1)],
            products: vec![0.0; packed::len(count)],
            dyads: 0,
            sizes: [0.0; 2],
        }
    }
}

/// What all groups of receivers read. Features are measured from the anchors of the first step.
struct Shared<'a> {
    design: &'a Design,
    block: &'a Arc<RowBlock>,
    changes: Arc<ClassChanges>,
    /// The dyad of each event.
    events: Vec<Dyad>,
    beta: &'a [f64],
    steps: &'a [StepScore],
    /// For each step, the scale and then the shift of a row whose features are at those anchors.
    at_anchors: Vec<f64>,
    /// For each class of senders and of receivers, its factor and then its share of each statistic.
    records: [Vec<f64>; 2],
}

impl<'a> Shared<'a> {
    fn new(
        design: &'a Design,
        block: &'a Arc<RowBlock>,
        changes: Arc<ClassChanges>,
        events: Vec<Dyad>,
        beta: &'a [f64],
        steps: &'a [StepScore],
    ) -> Self {
        let mut at_anchors = Vec::new();
        for (step, own) in steps.iter().enumerate() {
            let mut offsets = block.offsets(step).to_vec();
            for ((&k, used), present) in
                block.statistics.iter().zip(block.anchors(0)).zip(block.anchors(step))
            {
                offsets.get_mut(k).into_iter().for_each(|offset| *offset += used - present);
            }
            at_anchors.push(own.scale * packed::dot(&offsets, beta).exp());
            at_anchors.extend(offsets.iter().zip(&own.shift).map(|(offset, shift)| offset + shift));
        }
        let mut shared = Self {
            design,
            block,
            changes,
            events,
            beta,
            steps,
            at_anchors,
            records: Default::default(),
        };
        shared.records = Side::BOTH.map(|side| {
            let classes = &shared.changes.0[side as usize];
            let mut records = vec![0.0; classes.classes as usize * (beta.len() + 1)];
            for (class, record) in (0..).zip(records.chunks_mut(beta.len() + 1)) {
                shared.write_record(side.into(), classes.features(class).iter().copied(), record);
            }
            records
        });
        shared
    }

    /// From the leading features of a role.
    fn write_record(&self, role: Role, features: impl Iterator<Item = f64>, record: &mut [f64]) {
        record.fill(0.0);
        for (value, feature) in features.zip(self.block.features(role)) {
            let value = value - self.block.anchors(0)[feature];
            record[0] += self.block.coefficient(feature, self.beta) * value;
            record
                .get_mut(1 + self.block.statistics[feature])
                .into_iter()
                .for_each(|it| *it += value);
        }
        record[0] = record[0].exp();
    }

    fn record(&self, side: Side, class: u32) -> &[f64] {
        &self.records[side as usize][class as usize * (self.beta.len() + 1)..]
            [..self.beta.len() + 1]
    }
}

/// Some receivers, each in one position of a line. A record is a line for its factor and one for
/// each statistic.
struct Receivers<'a> {
    shared: &'a Shared<'a>,
    own: std::ops::Range<u32>,
    width: usize,
    records: Vec<Line>,
    integrals: Vec<Line>,
    /// For each sender, its record, and that of its dyads' pair and cell features.
    senders: Vec<f64>,
    dyads: Vec<Line>,
    /// For each sender: its dyads' expected events, their scores, and the size of the former's terms.
    sums: Vec<Line>,
    cursor: Option<FeatureCursor>,
}

impl<'a> Receivers<'a> {
    fn new(shared: &'a Shared<'a>, first: usize) -> Self {
        let (actors, width) = (shared.block.actors(), shared.beta.len() + 1);
        let lines = |count: usize| vec![[0.0; WIDTH]; count];
        let mut own = Self {
            shared,
            own: first as u32..actors.min(first + WIDTH) as u32,
            width,
            records: lines(width),
            integrals: lines(width),
            senders: vec![0.0; actors * width],
            dyads: lines(actors * width),
            sums: lines(actors * (width + 1)),
            cursor: shared
                .block
                .pairs
                .as_ref()
                .map(|_| FeatureCursor::new(shared.block, Isa::best())),
        };
        own.cursor.iter_mut().for_each(|cursor| cursor.seek(0));
        let receivers = Vec::from_iter(own.own.clone());
        (0..actors as u32).for_each(|sender| own.set_background(sender, &receivers));
        own
    }

    fn set_background(&mut self, sender: u32, receivers: &[u32]) {
        let (machine, count) = (
            self.cursor.as_mut().map(|it| it.pair_features(sender, receivers)),
            self.shared.block.pair_features(),
        );
        let mut record = vec![0.0; self.width];
        for (at, &receiver) in receivers.iter().enumerate() {
            if at == 0 || count > 0 {
                let features = machine
                    .iter()
                    .flat_map(|machine| (0..count).map(move |k| machine.output(k)[at]));
                self.shared.write_record(Role::Cell, features, &mut record);
            }
            let lines = self.dyads[sender as usize * self.width..].iter_mut().zip(&record);
            lines.for_each(|(line, &value)| line[(receiver - self.own.start) as usize] = value);
        }
    }

    /// Adds `sign` times a sender's present terms, for the positions `lanes`, over all time so far.
    #[inline(always)]
    fn close(&mut self, sender: u32, lanes: std::ops::Range<usize>, sign: f64) {
        let (at, width) = (sender as usize, self.width);
        let (own, dyads) =
            (&self.senders[at * width..][..width], &self.dyads[at * width..][..width]);
        let (sums, factor) = (&mut self.sums[at * (width + 1)..][..width + 1], sign * own[0]);
        let (mut factors, mut expected) = ([0.0; WIDTH], [0.0; WIDTH]);
        for lane in lanes.clone() {
            factors[lane] = factor * dyads[0][lane];
            expected[lane] = factors[lane] * self.integrals[0][lane];
            sums[0][lane] += expected[lane];
            sums[width][lane] += expected[lane].abs();
        }
        for k in 1..width {
            let (sums, dyads, integrals) = (&mut sums[k], &dyads[k], &self.integrals[k]);
            for lane in lanes.clone() {
                sums[lane] -=
                    factors[lane] * integrals[lane] + expected[lane] * (own[k] + dyads[lane]);
            }
        }
    }

    #[inline(always)]
    fn advance(&mut self, step: usize, record: &mut [f64]) {
        let (shared, width) = (self.shared, self.width);
        let [senders, receivers, cells] =
            shared.changes.0.each_ref().map(|log| &log.all[log.during(step..step + 1)]);
        for change in cells {
            let dyad = shared.block.tape.dyads[change.owner as usize];
            if self.own.contains(&dyad.receiver) {
                let lane = (dyad.receiver - self.own.start) as usize;
                self.close(dyad.sender, lane..lane + 1, 1.0);
                if change.class == BACKGROUND {
                    self.set_background(dyad.sender, &[dyad.receiver]);
                } else {
                    shared.write_record(
                        Role::Cell,
                        shared.changes.0[2].features(change.class).iter().copied(),
                        record,
                    );
                    self.dyads[dyad.sender as usize * width..]
                        .iter_mut()
                        .zip(&*record)
                        .for_each(|(line, &it)| line[lane] = it);
                }
                self.close(dyad.sender, lane..lane + 1, -1.0);
            }
        }
        for change in senders {
            self.close(change.owner, 0..WIDTH, 1.0);
            self.senders[change.owner as usize * width..][..width]
                .copy_from_slice(shared.record(Side::Sender, change.class));
            self.close(change.owner, 0..WIDTH, -1.0);
        }
        for change in receivers.iter().filter(|it| self.own.contains(&it.owner)) {
            let lines = self.records.iter_mut().zip(shared.record(Side::Receiver, change.class));
            lines.for_each(|(line, &value)| line[(change.owner - self.own.start) as usize] = value);
        }
        let at_anchors = &shared.at_anchors[step * width..][..width];
        let weights: Line = std::array::from_fn(|lane| at_anchors[0] * self.records[0][lane]);
        packed::add_scaled(&mut self.integrals[0], 1.0, &weights);
        for ((integrals, own), shift) in
            self.integrals.iter_mut().zip(&self.records).zip(at_anchors).skip(1)
        {
            *integrals =
                std::array::from_fn(|lane| integrals[lane] + weights[lane] * (own[lane] + shift));
        }
        let observed = shared.design.observed();
        for (dyad, values) in shared.events[observed.events(step)]
            .iter()
            .zip(observed.at(step))
            .filter(|it| self.own.contains(&it.0.receiver))
        {
            let sums = &mut self.sums[dyad.sender as usize * (width + 1) + 1..];
            for (sums, x, origin, shift) in
                itertools::izip!(sums, values, observed.reference(step), &shared.steps[step].shift)
            {
                sums[(dyad.receiver - self.own.start) as usize] += x - origin + shift;
            }
        }
    }

    /// Goes through all steps, and sums the scores by the actor on `side`, or else their products.
    fn follow(mut self, side: Option<Side>, control: &Control) -> Result<Totals> {
        let (block, count) = (self.shared.block, self.width - 1);
        let (mut totals, mut record) = (
            Totals::new(count, if side.is_some() { block.actors() } else { 0 }),
            vec![0.0; self.width],
        );
        Isa::best().run(
            #[inline(always)]
            || {
                for step in 0..block.tape.steps {
                    control.check()?;
                    self.advance(step, &mut record);
                }
                Ok::<_, crate::support::Error>(())
            },
        )?;
        for sender in 0..block.actors() as u32 {
            self.close(sender, 0..WIDTH, 1.0);
            let sums = &self.sums[sender as usize * (count + 2)..][..count + 2];
            for (lane, receiver) in self.own.clone().enumerate() {
                let (expected, size) = (sums[0][lane], sums[count + 1][lane]);
                if sender == receiver || (block.is_mirrored && sender > receiver) {
                    continue;
                }
                totals.sizes =
                    [totals.sizes[0] + expected * expected, totals.sizes[1] + size * size];
                record.iter_mut().zip(&sums[1..]).for_each(|(score, line)| *score = line[lane]);
                record[count] = f64::from(expected.abs() > 1e-13 * size);
                match side.map(|side| side.actor(Dyad::new(sender, receiver)) as usize) {
                    Some(actor) => {
                        packed::add_scaled(&mut totals.values[actor * (count + 1)..], 1.0, &record)
                    }
                    None => packed::add_outer(&mut totals.products, 1.0, &record[..count]),
                }
                totals.dyads += record[count] as usize;
            }
        }
        Ok(totals)
    }
}
