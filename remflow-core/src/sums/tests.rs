//! Every evaluator, on every instruction set, against plain loops over the rows of each time point.

use std::fmt::Debug;

use crate::data::{Covariates, Table};
use crate::math::Order;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::data::{Events, History, HistoryOptions, Model, RiskSetKind};
use crate::likelihood::backend::Float32;
use crate::likelihood::{LikelihoodOptions, log_likelihood};
use crate::math::packed;
use crate::statistics::{ModelSpec, Sampling, Statistics, StatisticsOptions};
use crate::support::Control;

use super::*;

const COUNTS: &str = "~ outdegreeSender + indegreeReceiver + inertia + reciprocity";

/// `pick` gives the sender and the receiver of each event. Some events share a time.
pub(super) fn events(
    count: usize,
    mut pick: impl FnMut(&mut ChaCha8Rng, usize) -> (u32, u32),
) -> Events {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let (senders, receivers): (Vec<_>, Vec<_>) =
        (0..count).map(|event| pick(&mut random, event)).unzip();
    let times: Vec<f64> = (0..count).map(|event| (1 + event - event / 7) as f64).collect();
    Events::new(times, senders, receivers)
}

pub(super) fn any_pair(random: &mut ChaCha8Rng, actors: u32) -> (u32, u32) {
    let sender = random.random_range(0..actors);
    (sender, (sender + random.random_range(1..actors)) % actors)
}

/// Actor 0 is in 90% of the first 1,000 events.
fn hub_events() -> Events {
    events(1500, |random, event| {
        match (event < 1000 && random.random_bool(0.9), random.random_bool(0.5)) {
            (true, true) => (0, random.random_range(1..30)),
            (true, false) => (random.random_range(1..30), 0),
            (false, _) => any_pair(random, 30),
        }
    })
}

pub(super) fn statistics(events: &Events, formula: &str, options: &HistoryOptions) -> Statistics {
    let (options, control) =
        (HistoryOptions { ordinal: true, ..options.clone() }, Control::default());
    let history = History::new(events, &options, &control).unwrap();
    Statistics::new(&history, &formula.parse().unwrap(), &Default::default(), &control).unwrap()
}

pub(super) fn plain_moments(statistics: &Statistics, step: usize, beta: &[f64]) -> Moments {
    let rows =
        statistics.matrix(step).unwrap() - ndarray::aview1(statistics.observed().reference(step));
    let rows: Vec<Vec<f64>> = rows.outer_iter().map(|row| row.to_vec()).collect();
    let top = rows.iter().map(|row| packed::dot(row, beta)).fold(f64::MIN, f64::max);
    let total: f64 = rows.iter().map(|row| (packed::dot(row, beta) - top).exp()).sum();
    let share = |row: &[f64]| (packed::dot(row, beta) - top).exp() / total;
    let mut moments = Moments::new(beta.len());
    moments.log_total = top + total.ln();
    rows.iter().for_each(|row| packed::add_scaled(&mut moments.mean, share(row), row));
    for row in &rows {
        let centred: Vec<f64> =
            row.iter().zip(&moments.mean).map(|(value, mean)| value - mean).collect();
        packed::add_outer(&mut moments.covariance, share(row), &centred);
    }
    moments
}

/// The covariance counts only if `order` needs it. The statistics are of about the size `scale`.
#[track_caller]
pub(super) fn assert_close(
    got: &Moments,
    want: &Moments,
    order: Order,
    scale: f64,
    at: impl Debug,
) {
    let gap = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f64>();
    let tolerance = 1e-11 * want.log_total.abs().max(1.0);
    assert!((got.log_total - want.log_total).abs() < tolerance, "{at:?}");
    assert!(gap(&got.mean, &want.mean) < 1e-10 * scale, "{at:?}");
    let error = gap(&got.covariance, &want.covariance);
    assert!(order == Order::Score || error < 1e-9 * scale * scale, "{at:?}");
}

pub(super) fn assert_evaluators_are_right(statistics: &Statistics, beta: &[f64]) {
    let steps = 0..statistics.steps();
    let expected: Vec<_> =
        steps.clone().map(|step| plain_moments(statistics, step, beta)).collect();
    let scale =
        statistics.observed().values.fold(1.0, |largest: f64, value| largest.max(value.abs()));
    for isa in Isa::all() {
        let evaluators = [Evaluator::Dense, Evaluator::Sweep, Evaluator::Incremental].into_iter();
        let applying = evaluators.filter(|&evaluator| Schedule::of(statistics, evaluator).is_ok());
        let mut workers =
            Vec::from_iter(applying.map(|evaluator| worker(statistics, evaluator, isa)));
        assert!(workers.len() >= 2);
        for (index, order) in
            itertools::iproduct!(0..workers.len(), [Order::Score, Order::Information])
        {
            let worker = &mut workers[index];
            worker.limit_to(order);
            worker.begin(beta, steps.clone());
            for (step, want) in expected.iter().enumerate() {
                let at = (statistics.names(), beta, isa.name(), index, order, step);
                assert_close(worker.moments(step), want, order, scale, at);
            }
        }
    }
}

#[test]
fn all_shapes_on_sparse_and_crowded_networks() {
    let full = HistoryOptions::default();
    let cases = [
        (format!("{COUNTS} + otp + psABXY + rrankSend + totaldegreeDyad"), full.clone()),
        ("~ inertia(scaling='prop') + indegreeSender:reciprocity".into(), full.clone()),
        ("~ outdegreeSender:indegreeReceiver + itp(memory='window', memory_value=20)".into(), full.clone()),
        ("~ inertia(scaling='std'):outdegreeSender(scaling='std') + recencyContinue".into(), full.clone()),
        ("~ osp(transform='log1p', memory='decay', memory_value=9) + indegreeReceiver(scaling='prop')".into(), full.clone()),
        ("~ degreeMin + degreeDiff(transform='log1p') + inertia".into(), HistoryOptions { directed: false, ..full.clone() }),
        ("~ degreeMax(scaling='std') + inertia:degreeDiff".into(), HistoryOptions { directed: false, ..full.clone() }),
        ("~ totaldegreeDyad(transform='sqrt') + psABAY:indegreeReceiver  + inertia(scaling='prop'):indegreeReceiver".into(), full.clone()),
        ("~ inertia + sp + psABAY + totaldegreeDyad".into(), HistoryOptions { directed: false, ..full.clone() }),
        (COUNTS.into(), HistoryOptions { riskset: RiskSetKind::Active, ..full.clone() }),
        ("~ FEtype:inertia + indegreeSender(consider_type='interact')".into(), HistoryOptions { extend_riskset_by_type: true, ..full }),
    ];
    for ((formula, options), actors) in itertools::iproduct!(&cases, [4, 19]) {
        let events = events(70, |random, _| any_pair(random, actors))
            .with_types((0..70).map(|event| event % 3 / 2));
        let statistics = statistics(&events, formula, options);
        for size in [0.0, 0.2, 60.0] {
            let beta: Vec<f64> =
                (0..statistics.names().len()).map(|k| size * (1.0 + k as f64).cos()).collect();
            assert_evaluators_are_right(&statistics, &beta);
        }
    }
}

#[test]
fn a_hub_costs_no_digits() {
    let statistics = statistics(&hub_events(), COUNTS, &HistoryOptions::default());
    for beta in [[0.1, 0.1, 0.0, 0.0], [0.1, 0.1, -0.5, 0.2], [-0.3, 2.0, 1.0, -40.0]] {
        assert_evaluators_are_right(&statistics, &beta);
    }
}

/// The tests above would also pass if the running sums declined every step.
#[test]
fn running_sums_decline_only_where_they_must() {
    let statistics = statistics(&hub_events(), COUNTS, &HistoryOptions::default());
    let block = &statistics.blocks().unwrap().unwrap()[0];
    assert!(block.has_background);
    let declined = |beta: [f64; 4]| {
        let (mut incremental, mut sums) =
            (Incremental::new(block, Isa::best()), FeatureSums::new(block));
        incremental.begin(&beta);
        (0..statistics.steps()).filter(|&step| !incremental.sum(step, &mut sums)).count()
    };
    assert_eq!(declined([0.01, 0.01, 0.02, 0.02]), 0);
    assert!(declined([0.1, 0.1, 0.0, 0.0]) > 0);
}

/// The statistics of 80 actors. Each is in a half, one of three groups and one of five rooms, and has
/// a score and an age near 2,000.
pub(super) fn with_attributes(
    events: &Events,
    formula: &str,
    options: &HistoryOptions,
) -> Statistics {
    part_with_attributes(Part::Tie, events, formula, options)
}

pub(super) fn part_with_attributes(
    part: Part,
    events: &Events,
    formula: &str,
    options: &HistoryOptions,
) -> Statistics {
    let control = Control::default();
    let history = History::new(events, options, &control).unwrap();
    let column =
        |value: fn(u32) -> u32| Vec::from_iter((0..80).map(|actor| f64::from(value(actor))));
    let table = Table::of_actors((0..80).collect())
        .with("group", column(|it| it % 3))
        .with("half", column(|it| it / 40))
        .with("room", column(|it| it % 5))
        .with("score", Vec::from_iter((0..80).map(|actor| f64::from(actor).sin())))
        .with("age", column(|it| 2000 + it * 7 % 4));
    let options =
        StatisticsOptions { attr_actors: Some(Covariates::Table(table)), ..Default::default() };
    let formulas = [Some(&formula.parse().unwrap()), None];
    let spec = ModelSpec::new(part, formulas, &history, &options).unwrap();
    spec.compute(&history, &control).unwrap().split(&control).unwrap()
}

/// Actor 0 sends two in five events, and actor 1 receives as many.
pub(super) fn uneven_events(count: usize) -> Events {
    events(count, |random, _| match (any_pair(random, 80), random.random_range(0..5)) {
        ((_, receiver @ 1..), 0 | 1) => (0, receiver),
        ((sender @ 2.., _), 2 | 3) => (sender, 1),
        (pair, _) => pair,
    })
}

pub(super) fn coefficients(statistics: &Statistics, size: f64) -> Vec<f64> {
    (0..statistics.names().len()).map(|k| size * (1.0 + k as f64).cos()).collect()
}

#[test]
fn classes_and_hubs_keep_the_sums() {
    let (log, ordinal) =
        ("(transform='log1p')", HistoryOptions { ordinal: true, ..Default::default() });
    let base = format!("~ outdegreeSender{log} + indegreeReceiver{log} + inertia{log}");
    let window = "reciprocity(memory='window', memory_value=15)";
    for (more, pair_features) in [
        (window, 0),
        ("same('group') + minimum('age') + inertia:same('group')", 2),
        ("same('group') + psABAY", 1),
        ("difference('age', scaling='std') + reciprocity(scaling='std'):send('group')", 1),
    ] {
        let statistics =
            with_attributes(&uneven_events(600), &format!("{base} + {more}"), &ordinal);
        let block = &statistics.blocks().unwrap().unwrap()[0];
        assert_eq!(block.pair_features(), pair_features, "{more}");
        // A shift changes the cells so often that hubs may not pay.
        let has_hubs = block.workload.hubs.counts.iter().all(|&count| count > 0);
        assert!(has_hubs || more.contains("psABAY"), "{more}");
        for size in [0.7, -9.0, 150.0] {
            assert_evaluators_are_right(&statistics, &coefficients(&statistics, size));
        }
        if !block.varies_in_time() {
            let (mut sums, mut out) =
                (Incremental::new(block, Isa::best()), FeatureSums::new(block));
            sums.begin(&coefficients(&statistics, 0.7));
            assert!((0..statistics.steps()).all(|step| sums.sum(step, &mut out)), "{more}");
        }
    }
}

#[test]
fn choices_are_summed_by_classes_of_receivers() {
    let options = HistoryOptions { model: Model::Actor, ..Default::default() };
    for (more, classes) in [
        ("reciprocity", 1),
        ("same('group') + difference('age') + inertia:same('group') + psABBY", 12),
        ("difference('score') + outdegreeReceiver", 80),
        ("difference('age', scaling='std') + recencyReceiveReceiver", 4),
    ] {
        let formula = format!("~ indegreeReceiver(transform='log1p') + inertia + {more}");
        let statistics =
            part_with_attributes(Part::Receiver, &uneven_events(300), &formula, &options);
        let block = &statistics.blocks().unwrap().unwrap()[0];
        assert!(block.has_background && block.lasting_class_counts()[1] == classes, "{more}");
        for size in [0.3, -9.0, 150.0] {
            assert_evaluators_are_right(&statistics, &coefficients(&statistics, size));
        }
    }
}

#[test]
fn pair_features_with_few_values_are_summed_by_value() {
    let (log, ordinal) =
        ("(transform='log1p')", HistoryOptions { ordinal: true, ..Default::default() });
    let alike = format!("~ same('group') + same('room') + difference('age') + inertia{log}");
    // Every actor takes part, and then one of them sends several times.
    let events = events(46, |_, event| {
        [(2 * event as u32, 2 * event as u32 + 1), (41, 2 * event as u32 % 80)][event / 40]
    });
    let undirected = HistoryOptions { directed: false, ..ordinal.clone() };
    for (more, options, is_by_value) in [
        (format!("outdegreeSender{log} + indegreeReceiver{log}"), &ordinal, true),
        // These receivers have more sums than fit one vector.
        (
            format!("indegreeReceiver{log} + outdegreeReceiver{log} + receive('room') + psABAY"),
            &ordinal,
            true,
        ),
        ("totaldegreeDyad".into(), &undirected, true),
        ("minimum('room') + outdegreeSender".into(), &ordinal, false),
    ] {
        let statistics = with_attributes(&events, &format!("{alike} + {more}"), options);
        let block = &statistics.blocks().unwrap().unwrap()[0];
        assert_eq!(block.pairs.as_ref().unwrap().values.is_some(), is_by_value, "{more}");
        for size in [0.7, -9.0, 150.0] {
            assert_evaluators_are_right(&statistics, &coefficients(&statistics, size));
        }
        let (mut sums, mut out) = (Incremental::new(block, Isa::best()), FeatureSums::new(block));
        sums.begin(&coefficients(&statistics, 0.1));
        assert!((0..statistics.steps()).all(|step| sums.sum(step, &mut out)), "{more}");
    }
}

#[test]
fn a_chunk_does_not_depend_on_what_its_worker_did_before() {
    let with = |scaling: &str| {
        let otp = format!("otp(memory='window', memory_value=30, scaling='{scaling}')");
        let formula =
            format!("~ outdegreeSender + indegreeReceiver + {otp} + inertia(scaling='{scaling}')");
        statistics(&events(300, |random, _| any_pair(random, 25)), &formula, &Default::default())
    };
    let beta = [0.1, -0.2, 0.3, 2.0];
    let bits = |worker: &mut Box<dyn Worker>, chunk: Range<usize>| {
        worker.begin(&beta, chunk.clone());
        let of_step = |step| {
            let moments = worker.moments(step);
            moments
                .covariance
                .iter()
                .chain([&moments.log_total])
                .map(|value| value.to_bits())
                .collect::<Vec<_>>()
        };
        chunk.map(of_step).collect::<Vec<_>>()
    };
    for (evaluator, scaling) in
        [(Evaluator::Incremental, "none"), (Evaluator::Sweep, "none"), (Evaluator::Sweep, "std")]
    {
        let statistics = with(scaling);
        let fresh = bits(&mut worker(&statistics, evaluator, Isa::best()), 101..180);
        let mut used = worker(&statistics, evaluator, Isa::best());
        for earlier in [0..101, 200..250] {
            bits(&mut used, earlier);
            assert_eq!(bits(&mut used, 101..180), fresh);
        }
    }
}

#[test]
fn float32_is_close_on_every_instruction_set() {
    let (control, sampling) = (Control::default(), Some(Sampling::new(600, 1)));
    let options = StatisticsOptions { sampling, last: Some(60), ..Default::default() };
    let history = History::new(&hub_events(), &Default::default(), &control).unwrap();
    let statistics =
        Statistics::new(&history, &COUNTS.parse().unwrap(), &options, &control).unwrap();
    for (backend, size) in itertools::iproduct!(Float32::on_each_instruction_set(), [0.125, 8.0]) {
        let beta = [1.0, 0.5, -0.25, 1.0, -1.0].map(|coefficient| size * coefficient);
        let [got, want] = [LikelihoodOptions { backend, ..Default::default() }, Default::default()]
            .map(|options| log_likelihood(&statistics, &beta, &options, &control).unwrap());
        // A predictor's rounding grows with its size, and is the relative error of a rate.
        let precision = 1e-5 * (1.0 + size);
        assert!((got.value / want.value - 1.0).abs() < precision);
        assert!(
            (got.gradient - &want.gradient).abs().sum() < precision * want.gradient.abs().sum()
        );
        assert!(
            (got.information - &want.information).abs().sum()
                < precision * want.information.abs().sum()
        );
    }
}
