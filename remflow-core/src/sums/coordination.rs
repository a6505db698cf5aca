//! The moments of a coordination model (Stadtfeld, Hollway and Block 2017).
//!
//! Actor i chooses j with the probability p(i, j) = exp η(i, j) / S(i), and a pair is next in
//! proportion to p(i, j) p(j, i). With y(i, j) the statistics less their mean under p(i, ·), and
//! Y = y(i, j) + y(j, i), an event's score is Y − E Y. The information is taken as Cov Y.
//!
//! Outside the *listed* dyads η depends on the receiver alone. There a pair's weight is u(i) u(j),
//! and Y is v(i) + v(j), so both sums are those over all pairs less the listed ones.

use std::ops::Range;

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, Axis, aview1};

use super::background::keeps_digits;
use super::{Evaluator, Moments, Predictor, Schedule, Worker, log_sum};
use crate::data::{Dyad, Row};
use crate::design::{
    ABSENT, BATCH, BothSides, Design, Expr, NOT_AT_RISK, Reader, Split, TapeColumns,
};
use crate::math::{Buffer, Isa, packed, padded};
use crate::support::{Result, cut_evenly, limits, refuse};

/// Nanoseconds for one statistic of one listed dyad or actor at one step.
const COST: f64 = 4.0;
/// Nanoseconds for the choice of one actor at one step, beyond that.
const CHOICE_COST: f64 = 170.0;
const CHUNKS: usize = 16;

pub(crate) struct MutualChoices {
    design: Design,
    has_background: bool,
    /// Sorted, and with the reverse of each.
    dyads: Vec<Dyad>,
    /// The first dyad of each sender, and then their number.
    starts: Vec<usize>,
    /// The two dyads of each listed pair.
    pairs: Vec<[usize; 2]>,
    readers: [Reader; 2],
    /// For receivers and for listed dyads: a row for each statistic, and a last for the mask.
    features: [Array2<f64>; 2],
    /// The coefficients, and a 1 for the mask.
    beta: Vec<f64>,
    /// For each actor, log u and v.
    log_weights: Vec<f64>,
    centred: Array2<f64>,
    /// For each listed dyad, what its own features add to η.
    own_logs: Vec<f64>,
    /// The log of the sum over all pairs, and E Y.
    log_total: f64,
    expected: Vec<f64>,
    moments: Moments,
    isa: Isa,
}

/// What each statistic has from the receiver and from the cell, unless all dyads must be listed.
fn split(columns: &TapeColumns) -> Option<Vec<Split>> {
    let sides = columns.exprs[0].iter().map(|sum| Split::without_pair(BothSides::one_side(sum)));
    sides.collect::<Option<_>>().filter(|_| columns.risk_sets.riskset().is_full())
}

impl MutualChoices {
    pub(super) fn schedule(design: &Design, asked: Evaluator) -> Result<Schedule> {
        if asked == Evaluator::Incremental {
            refuse!(
                "evaluator='incremental' does not apply to model='coordination', in which all rates move at each event"
            );
        }
        let Some(columns) = design.tape_columns() else {
            refuse!("model='coordination' needs statistics from a formula")
        };
        let (actors, count) = (design.history().actors().len() as u64, design.names().len() + 1);
        let listed = match asked != Evaluator::Dense && split(columns).is_some() {
            true => columns.tape.dyads.len() as u64,
            false => 2 * design.history().riskset().size(),
        };
        let worker_bytes = ((listed + 2 * actors) * (8 * count as u64 + 40)) as f64;
        limits::check_memory_or(
            "visiting all pairs, as these effects require,",
            worker_bytes,
            "try a smaller risk set",
        )?;
        Ok(Schedule {
            evaluator: if asked == Evaluator::Dense { asked } else { Evaluator::Sweep },
            chunks: cut_evenly(&vec![1.0; design.steps()], CHUNKS, 1),
            nanoseconds: design.steps() as f64
                * (COST * count as f64 * (listed + actors) as f64 + CHOICE_COST * actors as f64),
            cells: listed / 2,
            worker_bytes,
            sample: Vec::new(),
        })
    }

    pub fn new(design: &Design, lists_all: bool, isa: Isa) -> Self {
        let columns = design.tape_columns().expect("a coordination model has a formula");
        let (splits, zero) = (split(columns).filter(|_| !lists_all), Expr::constant(0.0));
        let has_background = splits.is_some();
        let whole = || {
            columns.exprs[0]
                .iter()
                .map(|sum| Split::cell(BothSides::one_side(sum).clone()))
                .collect()
        };
        let [_, receiver, cell] =
            columns.log_counts.first().cloned().unwrap_or([(); 3].map(|()| zero.clone()));
        let parts = splits.unwrap_or_else(whole).into_iter().map(|it| (it.receiver, it.cell));
        let (of_receivers, of_cells): (Vec<_>, Vec<_>) = parts.chain([(receiver, cell)]).unzip();
        let own = if has_background {
            columns.tape.dyads.clone()
        } else {
            columns.risk_sets.riskset().block_dyads(0)
        };
        let both = own
            .into_iter()
            .filter(|it| it.sender != it.receiver)
            .flat_map(|it| [it, it.reversed()]);
        let dyads = Vec::from_iter(both.sorted_unstable_by_key(|it| it.ordinal()).dedup());
        let (actors, count) = (design.history().actors().len(), design.names().len());
        let pair = |(at, dyad): (usize, &Dyad)| {
            (dyad.sender < dyad.receiver)
                .then(|| [at, dyads.partition_point(|it| *it < dyad.reversed())])
        };
        Self {
            design: design.clone(),
            has_background,
            starts: (0..=actors)
                .map(|actor| dyads.partition_point(|it| (it.sender as usize) < actor))
                .collect(),
            pairs: dyads.iter().enumerate().filter_map(pair).collect(),
            readers: [of_receivers, of_cells].map(|exprs| columns.reader_of(&exprs)),
            features: [actors, dyads.len()].map(|length| Array2::zeros((count + 1, length))),
            beta: Vec::new(),
            log_weights: vec![0.0; actors],
            centred: Array2::zeros((actors, count)),
            own_logs: Vec::new(),
            log_total: 0.0,
            expected: Vec::new(),
            moments: Moments::new(count),
            dyads,
            isa,
        }
    }

    fn read(&mut self, step: usize) {
        let actors = Vec::from_iter((0..self.log_weights.len() as u32).map(|it| Dyad::new(it, it)));
        for ((reader, features), dyads) in
            self.readers.iter_mut().zip(&mut self.features).zip([&actors, &self.dyads])
        {
            reader.read(
                dyads.iter().map(|&dyad| (step, Row { dyad, block: 0 })),
                |done, batch, machine| {
                    for (k, row) in features.outer_iter_mut().enumerate() {
                        let row = row.into_slice().expect("the layout is standard");
                        row[done..][..batch.len()]
                            .copy_from_slice(&machine.output(k)[..batch.len()]);
                    }
                },
            );
        }
    }

    fn predictors(&self, features: &Array2<f64>) -> Vec<f64> {
        let mut logs = vec![0.0; features.ncols()];
        for (row, &beta) in features.outer_iter().zip(&self.beta) {
            packed::add_scaled(&mut logs, beta, row.to_slice().expect("the layout is standard"));
        }
        logs
    }

    fn listed_of(&self, sender: usize) -> Range<usize> {
        self.starts[sender]..self.starts[sender + 1]
    }

    /// The receivers of a sender's background.
    fn unlisted(&self, sender: usize) -> impl Iterator<Item = usize> {
        let mut listed =
            self.dyads[self.listed_of(sender)].iter().map(|it| it.receiver as usize).peekable();
        let all = if self.has_background { 0..self.log_weights.len() } else { 0..0 };
        all.filter(move |&other| listed.next_if_eq(&other).is_none() && other != sender)
    }

    /// Finds u and v from each actor's choice.
    fn choose(&mut self) {
        let (count, mut logs) = (self.beta.len() - 1, self.predictors(&self.features[0]));
        self.own_logs = self.predictors(&self.features[1]);
        // Receivers are measured from the likeliest, so that a far covariate costs no digits.
        let top = logs.iter().position_max_by(|a, b| a.total_cmp(b)).unwrap_or(0);
        let (highest, receivers) = (logs[top], self.features[0].slice(ndarray::s![..count, ..]));
        let receivers = (&receivers.t() - &receivers.column(top)).as_standard_layout().into_owned();
        logs.iter_mut().filter(|log| **log > NOT_AT_RISK).for_each(|log| *log -= highest);
        let weights = aview1(&logs).exp();
        let (all, sum_of_all) = (weights.sum(), receivers.t().dot(&weights).to_vec());
        let (mut shares, mut scratch, mut sum) = (Vec::new(), Vec::new(), vec![0.0; count]);
        let of = |actor: usize| receivers.row(actor).to_slice().expect("the layout is standard");
        for sender in 0..logs.len() {
            let own = self.listed_of(sender);
            let partners = || self.dyads[own.clone()].iter().map(|it| it.receiver as usize);
            shares.clear();
            shares.extend(
                partners().zip(&self.own_logs[own.clone()]).map(|(it, own)| logs[it] + own),
            );
            shares.clone_into(&mut scratch);
            let (mut others, mut log_total) = (Vec::new(), log_sum(&mut scratch));
            sum.fill(0.0);
            if self.has_background {
                let left = all - partners().chain([sender]).map(|it| weights[it]).sum::<f64>();
                if own.len() + 1 < logs.len() && keeps_digits(left + log_total.exp(), all) {
                    if keeps_digits(left, 1e-12 * all) {
                        let gap = log_total - left.ln();
                        log_total = log_total.max(left.ln()) + (-gap.abs()).exp().ln_1p();
                    }
                    let scale = (-log_total).exp();
                    packed::add_scaled(&mut sum, scale, &sum_of_all);
                    partners()
                        .chain([sender])
                        .for_each(|it| packed::add_scaled(&mut sum, -scale * weights[it], of(it)));
                } else {
                    others.extend(self.unlisted(sender));
                    log_total = log_sum(&mut Vec::from_iter(
                        others.iter().map(|&it| logs[it]).chain([log_total]),
                    ));
                }
            }
            if log_total <= NOT_AT_RISK || logs[sender] <= NOT_AT_RISK {
                self.log_weights[sender] = ABSENT;
                continue;
            }
            shares.extend(others.iter().map(|&it| logs[it]));
            shares.iter_mut().for_each(|log| *log -= log_total);
            shares.resize(padded(shares.len()), ABSENT);
            self.isa.exp(&mut shares);
            for (actor, &share) in
                partners().chain(others).zip(&shares).filter(|_| self.has_background)
            {
                packed::add_scaled(&mut sum, share, of(actor));
            }
            for (k, row) in self.features[1].outer_iter().take(count).enumerate() {
                let of_cells =
                    row.slice(ndarray::s![own.clone()]).dot(&aview1(&shares[..own.len()]));
                self.centred[[sender, k]] = receivers[[sender, k]] - sum[k] - of_cells;
            }
            self.log_weights[sender] = logs[sender] - log_total;
        }
    }

    fn log_of_actors(&self, dyad: Dyad) -> f64 {
        self.log_weights[dyad.sender as usize] + self.log_weights[dyad.receiver as usize]
    }

    fn log_of_pair(&self, [there, back]: [usize; 2]) -> f64 {
        self.log_of_actors(self.dyads[there]) + self.own_logs[there] + self.own_logs[back]
    }

    /// The log of a pair's weight, and its Y.
    fn of_pair(&self, dyad: Dyad) -> (f64, Vec<f64>) {
        let both =
            [dyad, dyad.reversed()].into_iter().filter_map(|it| self.dyads.binary_search(&it).ok());
        let value = |k: usize| {
            let own: f64 = both.clone().map(|at| self.features[1][[k, at]]).sum();
            own + self.centred[[dyad.sender as usize, k]]
                + self.centred[[dyad.receiver as usize, k]]
        };
        (
            self.log_of_actors(dyad) + both.clone().map(|at| self.own_logs[at]).sum::<f64>(),
            (0..self.centred.ncols()).map(value).collect(),
        )
    }

    /// Adds to the packed `sums` of (1, Y − `origin`), for pairs that each have a log weight, two
    /// actors and perhaps listed dyads.
    fn add(
        &self,
        pairs: impl Iterator<Item = (f64, Dyad, Option<[usize; 2]>)>,
        origin: &[f64],
        sums: &mut [f64],
    ) {
        let (mut weights, mut columns) =
            (Buffer::zeros(BATCH), Buffer::zeros(BATCH * origin.len()));
        let (mut pairs, mut batch) = (pairs.filter(|it| it.0 > NOT_AT_RISK), Vec::new());
        let centred = self.centred.t().as_standard_layout().into_owned();
        loop {
            batch.clear();
            batch.extend(pairs.by_ref().take(BATCH));
            if batch.is_empty() {
                return;
            }
            weights.fill(ABSENT);
            weights.iter_mut().zip(&batch).for_each(|(weight, pair)| *weight = pair.0);
            self.isa.exp(&mut weights);
            for (k, column) in columns.chunks_mut(BATCH).enumerate() {
                let [of_actors, own] = [&centred, &self.features[1]]
                    .map(|it| it.row(k).to_slice().expect("the layout is standard"));
                for (value, (_, dyad, listed)) in column.iter_mut().zip(&batch) {
                    *value = of_actors[dyad.sender as usize] + of_actors[dyad.receiver as usize]
                        - origin[k]
                        + listed.map_or(0.0, |[there, back]| own[there] + own[back]);
                }
            }
            self.isa.gram(
                &weights[..padded(batch.len())],
                origin.len(),
                &|k| &columns[k * BATCH..],
                sums,
            );
        }
    }

    /// The sums over all pairs, with the log of the factor that their weights leave out.
    fn sum_pairs(&self, origin: &[f64]) -> (Vec<f64>, f64) {
        let listed = || {
            self.pairs.iter().map(|&pair| (self.log_of_pair(pair), self.dyads[pair[0]], Some(pair)))
        };
        let largest = listed().map(|it| it.0).fold(ABSENT, f64::max);
        let zeros = || vec![0.0; packed::len(origin.len() + 1)];
        let less = |shift: f64| move |(log, dyad, pair): (f64, _, _)| (log - shift, dyad, pair);
        if self.has_background {
            let shift = self.log_weights.iter().fold(largest, |most, log| most.max(2.0 * log));
            let weights = (&aview1(&self.log_weights) - shift / 2.0).exp();
            let (total, mut sums, mut taken) = (weights.sum(), zeros(), zeros());
            // With h = (1, 2 v − origin) / 2, a pair has (1, Y − origin) = h(i) + h(j).
            let (mut first, mut half) = (vec![0.0; origin.len() + 1], Vec::new());
            for (centred, &weight) in
                self.centred.axis_iter(Axis(0)).zip(&weights).filter(|it| *it.1 > 0.0)
            {
                half.clear();
                half.extend(
                    [0.5]
                        .into_iter()
                        .chain(centred.iter().zip(origin).map(|(v, origin)| v - origin / 2.0)),
                );
                packed::add_scaled(&mut first, weight, &half);
                packed::add_outer(&mut sums, weight * (total - 2.0 * weight), &half);
            }
            packed::add_outer(&mut sums, 1.0, &first);
            self.add(
                listed().map(|it| (self.log_of_actors(it.1) - shift, it.1, None)),
                origin,
                &mut taken,
            );
            packed::add_scaled(&mut sums, -1.0, &taken);
            self.add(listed().map(less(shift)), origin, &mut sums);
            if keeps_digits(sums[0], total * total) {
                return (sums, shift);
            }
        }
        let others = || {
            let later = |sender: usize| {
                self.unlisted(sender)
                    .filter(move |&it| it > sender)
                    .map(move |it| Dyad::new(sender as u32, it as u32))
            };
            (0..self.log_weights.len())
                .flat_map(later)
                .map(|dyad| (self.log_of_actors(dyad), dyad, None))
        };
        let (shift, mut sums) = (others().map(|it| it.0).fold(largest, f64::max), zeros());
        self.add(listed().chain(others()).map(less(shift)), origin, &mut sums);
        (sums, shift)
    }

    /// Finds the total weight, the mean and the covariance of the pairs at a step that has rows.
    fn sum(&mut self, step: usize) {
        self.read(step);
        self.choose();
        let sets = &self.design.tape_columns().expect("it has a formula").risk_sets;
        let origin = self.of_pair(sets.reference(step).dyad).1;
        let ((sums, shift), zeros) = (self.sum_pairs(&origin), vec![0.0; origin.len()]);
        self.moments.set(&sums, shift, &Vec::from_iter(0..origin.len()), &origin, &zeros);
        (self.log_total, self.expected) = (self.moments.log_total, self.moments.mean.clone());
    }

    /// At the latest step, the log of a pair's probability and its score.
    pub fn of_event(&self, dyad: Dyad) -> (f64, Vec<f64>) {
        let (log, mut score) = self.of_pair(dyad);
        packed::add_scaled(&mut score, -1.0, &self.expected);
        (log - self.log_total, score)
    }

    /// The log of the probability of each row of a step.
    pub fn log_probabilities(&mut self, step: usize, beta: &[f64]) -> Vec<f64> {
        self.begin(beta, step..step + 1);
        self.sum(step);
        let sets = &self.design.tape_columns().expect("it has a formula").risk_sets;
        sets.rows(step, None).map(|row| self.of_event(row.dyad).0).collect()
    }

    /// The weights of all pairs at the latest step.
    pub fn predictor(&self) -> Predictor {
        let mut predictor = Predictor::default();
        (predictor.has_background, predictor.is_mirrored) =
            (self.has_background, self.has_background);
        predictor.active = 0..self.log_weights.len() as u32;
        (predictor.senders, predictor.receivers) =
            (self.log_weights.clone(), self.log_weights.clone());
        let orders = 1 + usize::from(self.has_background);
        let rows = self
            .pairs
            .iter()
            .flat_map(|&pair| pair.into_iter().take(orders).map(move |at| (at, pair)));
        (predictor.dyads, predictor.listed) = rows
            .sorted_unstable()
            .map(|(at, pair)| (self.dyads[at], self.log_of_pair(pair)))
            .unzip();
        predictor
    }
}

impl Worker for MutualChoices {
    fn begin(&mut self, beta: &[f64], _: Range<usize>) {
        self.beta = [beta, &[1.0]].concat();
    }

    /// The total and the mean are those with which the formula of a multinomial step gives this
    /// model's value and score.
    fn moments(&mut self, step: usize) -> &Moments {
        let design = self.design.clone();
        let (observed, sets) =
            (design.observed(), &design.tape_columns().expect("it has a formula").risk_sets);
        let events = observed.rows(step).len() as f64;
        if events == 0.0 {
            self.moments.clear();
            return &self.moments;
        }
        self.sum(step);
        self.moments.log_total = 0.0;
        self.moments.mean.fill(0.0);
        for (row, values) in sets.observed(step).zip(observed.at(step)) {
            let (log_probability, score) = self.of_event(row.dyad);
            let own = &ArrayView1::from(values) - &aview1(observed.reference(step));
            self.moments.log_total +=
                (own.dot(&aview1(&self.beta[..own.len()])) - log_probability) / events;
            packed::add_scaled(
                &mut self.moments.mean,
                events.recip(),
                &(own - aview1(&score)).to_vec(),
            );
        }
        &self.moments
    }
}
