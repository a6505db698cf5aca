//! Every evaluator, on every instruction set, against plain loops over the rows of each time point.

use std::fmt::Debug;

use crate::data::{Covariates, Table};
use crate::design::PairSweep;
use crate::math::Order;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::data::{Events, History, HistoryOptions, RiskSetKind};
use crate::likelihood::backend::Float32;
use crate::likelihood::{LikelihoodOptions, log_likelihood};
use crate::math::packed;
use crate::statistics::{Sampling, Statistics, StatisticsOptions};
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
    Statistics::new(&history, &formula.parse().unwrap(), &options, &control)
        .unwrap()
        .split(&control)
        .unwrap()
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
fn the_sweep_has_pair_features_that_stand_still_beside_those_that_move() {
    let ordinal = HistoryOptions { ordinal: true, ..Default::default() };
    let events = events(60, |random, event| match event {
        ..40 => (2 * event as u32, 2 * event as u32 + 1),
        _ => any_pair(random, 12),
    });
    for more in [
        "same('group') + same('room') + minimum('age') + indegreeReceiver(scaling='std')",
        "difference('age') + outdegreeSender:indegreeReceiver",
        "same('room') + outdegreeSender(scaling='std'):indegreeReceiver(scaling='std')",
    ] {
        let formula = format!("~ inertia(scaling='std') + {more}");
        let statistics = with_attributes(&events, &formula, &ordinal);
        assert!(statistics.blocks().unwrap().unwrap()[0].pair_features() > 0, "{more}");
        for size in [0.7, -20.0, 150.0] {
            assert_evaluators_are_right(&statistics, &coefficients(&statistics, size));
        }
    }
}

#[test]
fn the_sweep_walks_through_a_value_that_pair_features_compare() {
    let ordinal = HistoryOptions { ordinal: true, ..Default::default() };
    let undirected = HistoryOptions { directed: false, ..ordinal.clone() };
    // Weights give each actor a degree of its own.
    let events = events(130, |random, event| match event {
        ..40 => (2 * event as u32, 2 * event as u32 + 1),
        _ => any_pair(random, 80),
    });
    let events =
        events.with_weights(Vec::from_iter((0..130).map(|event| 1.5 + f64::from(event).sin())));
    let decay = "memory='decay', memory_value=2";
    for (more, options) in [
        ("difference('score') + indegreeReceiver(scaling='std') + psABAY".into(), &ordinal),
        ("minimum('score') + same('half') + difference('score', scaling='std')".into(), &ordinal),
        ("maximum('score') + difference('age') + receive('room') + psABXB".into(), &ordinal),
        (
            "I(maximum('score') - 3 * minimum('score')) + difference('score'):inertia".into(),
            &ordinal,
        ),
        (
            "degreeDiff(scaling='std') + degreeMin(transform='log1p') + same('half')".into(),
            &undirected,
        ),
        (format!("degreeMax(scaling='std', {decay}) + sp + psABAY"), &undirected),
        ("degreeMax(scaling='prop', memory='window', memory_value=70)".into(), &undirected),
    ] {
        let statistics =
            with_attributes(&events, &format!("~ inertia(scaling='std') + {more}"), options);
        let block = &statistics.blocks_for_sums().unwrap().unwrap()[0];
        assert!(matches!(block.pairs.as_ref().unwrap().sweep, PairSweep::Ordered(_)), "{more}");
        for size in [0.7, -12.0, 150.0] {
            assert_evaluators_are_right(&statistics, &coefficients(&statistics, size));
        }
    }
}

#[test]
fn the_sweep_sums_pair_features_group_by_group() {
    let ordinal = HistoryOptions { ordinal: true, ..Default::default() };
    let undirected = HistoryOptions { directed: false, ..ordinal.clone() };
    let events = events(90, |random, event| match event {
        ..40 => (2 * event as u32, 2 * event as u32 + 1),
        _ => any_pair(random, 12),
    });
    let alike = "difference('age') + same('room') + minimum('age') + same('group')";
    for (more, options) in [
        ("indegreeReceiver(scaling='std') + send('room')", &ordinal),
        ("outdegreeSender(scaling='std'):indegreeReceiver(scaling='std') + psABAY", &ordinal),
        ("degreeDiff(scaling='std') + degreeMin + sp", &undirected),
    ] {
        let formula = format!("~ inertia(scaling='std') + {more} + {alike}");
        let statistics = with_attributes(&events, &formula, options);
        let block = &statistics.blocks_for_sums().unwrap().unwrap()[0];
        let sweep = &block.pairs.as_ref().unwrap().sweep;
        assert!(matches!(sweep, PairSweep::Staged(groups) if groups.len() >= 3), "{more}");
        for size in [0.7, -20.0, 150.0] {
            assert_evaluators_are_right(&statistics, &coefficients(&statistics, size));
        }
    }
}

#[test]
fn decay_and_recency_are_interpolated_and_lose_no_digit() {
    let decayed = |name: &str, half_life: f64| {
        format!("{name}(transform='log1p', memory='decay', memory_value={half_life})")
    };
    let [short, long] = [2.0, 300.0].map(|it| {
        ["inertia", "indegreeReceiver", "outdegreeSender"].map(|name| decayed(name, it)).join(" + ")
    });
    let ordinal = HistoryOptions { ordinal: true, ..Default::default() };
    let cases = [
        (format!("~ {long} + {} + same('group')", decayed("otp", 300.0)), ordinal.clone()),
        (format!("~ {short} + {long} + psABAY"), ordinal.clone()),
        (
            format!("~ {long} + outdegreeSender(transform='log1p'):indegreeReceiver(transform='log1p')"),
            ordinal.clone(),
        ),
        (
            "~ recencyContinue + recencySendSender + same('room'):outdegreeSender(transform='log1p')".into(),
            ordinal.clone(),
        ),
        (format!("~ {short}"), HistoryOptions { riskset: RiskSetKind::Active, ..ordinal.clone() }),
        (
            format!(
                "~ {} + recencyContinue:recencySendSender",
                decayed("degreeMin", 50.0).replace("degreeMin", "totaldegreeDyad")
            ),
            ordinal.clone(),
        ),
        (
            "~ recencyContinue + recencySendSender + recencyReceiveReceiver + difference('age')"
                .into(),
            HistoryOptions::default(),
        ),
        (
            format!(
                "~ recencyContinue + {} + same('group')",
                decayed("totaldegreeDyad", 9.0).replace("transform='log1p', ", "")
            ),
            HistoryOptions { directed: false, ..ordinal },
        ),
    ];
    for (formula, options) in &cases {
        assert_interpolation_is_right(
            &with_attributes(&uneven_events(300), formula, options),
            0,
            formula,
        );
    }
}

#[test]
fn pair_features_that_drift_are_interpolated_in_their_arguments() {
    let decay = |half_life: u32| format!("memory='decay', memory_value={half_life}");
    let log = |half_life: u32| format!("transform='log1p', {}", decay(half_life));
    let product = |of: &str| format!("outdegreeSender({of}):indegreeReceiver({of})");
    let (long, short) = (log(300), log(20));
    let ordinal = HistoryOptions { ordinal: true, ..Default::default() };
    let cases = [
        (format!("inertia({long}) + outdegreeSender({long}) + {}", product(&long)), &ordinal),
        (format!("{} + psABAY + reciprocity:indegreeReceiver({short})", product(&short)), &ordinal),
        (format!("inertia + outdegreeSender({long}) + {}", product(&long)), &Default::default()),
        (format!("inertia + send('score'):indegreeReceiver({long})"), &ordinal),
        (format!("inertia + {}:same('half')", product(&long)), &ordinal),
        (format!("same('half') + {} + minimum('half')", product(&long)), &ordinal),
        (format!("recencyContinue + recencySendSender:indegreeReceiver({long})"), &ordinal),
        // Nothing is smooth in time here, so each strip has a table of its own.
        (product(&format!("scaling='std', {long}")), &ordinal),
        (
            format!("inertia + totaldegreeDyad({long})"),
            &HistoryOptions { directed: false, ..ordinal.clone() },
        ),
    ];
    // Each actor sends and receives early, and so has values of its own.
    let events = events(240, |random, event| match (event as u32, any_pair(random, 80)) {
        (actor @ ..80, _) => (actor, (actor + 7) % 80),
        (_, (_, receiver @ 1..)) if event % 2 == 0 => (0, receiver),
        (_, pair) => pair,
    });
    for (formula, options) in cases {
        let statistics = with_attributes(&events, &format!("~ {formula}"), options);
        let has_arguments = |blocks: &[Arc<RowBlock>]| blocks[0].pair_arguments().is_some();
        assert!(has_arguments(statistics.blocks_for_sums().unwrap().unwrap()), "{formula}");
        assert!(!has_arguments(statistics.blocks().unwrap().unwrap()), "{formula}");
        assert_interpolation_is_right(&statistics, 0, &formula);
    }
}

#[test]
fn cells_are_interpolated_beside_compared_values_that_drift() {
    let log =
        |half_life: u32| format!("transform='log1p', memory='decay', memory_value={half_life}");
    let (long, short) = (log(300), log(3));
    let exact = HistoryOptions { directed: false, ..Default::default() };
    let ordinal = HistoryOptions { ordinal: true, ..exact.clone() };
    let cases = [
        (
            format!("inertia({long}) + degreeMin({long}) + degreeMax({long}) + same('half')"),
            &ordinal,
        ),
        (format!("sp({long}) + degreeMin({short}) + psABAY"), &ordinal),
        ("inertia + degreeDiff(memory='decay', memory_value=300)".into(), &exact),
    ];
    let events = events(200, |random, event| match event as u32 {
        actor @ ..80 => (actor, (actor + 7) % 80),
        _ => any_pair(random, 80),
    });
    for (formula, options) in cases {
        let statistics = with_attributes(&events, &format!("~ {formula}"), options);
        let only_cells = |blocks: &[Arc<RowBlock>]| blocks[0].interpolates_only_cells();
        assert!(only_cells(statistics.blocks_for_sums().unwrap().unwrap()), "{formula}");
        assert!(!only_cells(statistics.blocks().unwrap().unwrap()), "{formula}");
        assert_interpolation_is_right(&statistics, 0, &formula);
    }
}

#[test]
fn running_sums_at_nodes_are_right_where_the_clock_moves_little() {
    let decayed = |names: &[&str]| {
        let options = "transform='log1p', memory='decay', memory_value=500";
        format!("~ {}", itertools::join(names.iter().map(|it| format!("{it}({options})")), " + "))
    };
    let four = decayed(&["outdegreeSender", "indegreeReceiver", "inertia", "reciprocity"]);
    let ordinal = HistoryOptions { ordinal: true, ..Default::default() };
    let cases = [
        (four.clone(), ordinal.clone()),
        (four.clone(), HistoryOptions { riskset: RiskSetKind::Active, ..ordinal.clone() }),
        (format!("{four} + reciprocity(scaling='prop') + send('age')"), ordinal.clone()),
        (decayed(&["inertia", "otp"]), ordinal.clone()),
        (
            decayed(&["inertia"]) + " + totaldegreeDyad",
            HistoryOptions { directed: false, ..ordinal },
        ),
    ];
    // Each actor sends and receives as often as any other, so none is a hub.
    let events = events(400, |random, event| {
        (
            event as u32 % 80,
            (event as u32 + 1 + event as u32 / 160 + random.random_range(0..3)) % 80,
        )
    });
    for (formula, options) in &cases {
        assert_interpolation_is_right(&with_attributes(&events, formula, options), 1, formula);
    }
}

/// Against the plain sweep. At moderate coefficients most steps must be served by the tree, if `way`
/// is 0, or else by running sums.
fn assert_interpolation_is_right(statistics: &Statistics, way: usize, formula: &str) {
    let (block, steps) = (&statistics.blocks_for_sums().unwrap().unwrap()[0], statistics.steps());
    let scale =
        statistics.observed().values.std_axis(ndarray::Axis(0), 0.0).fold(1.0, |a, &b| b.max(a));
    for (size, isa) in itertools::iproduct!([0.0, 1.5, -8.0, 200.0], Isa::all()) {
        let beta = coefficients(statistics, size);
        let [mut plain, mut fast] =
            [Vec::new(), block.smooth_runs.clone()].map(|it| Sweep::new(block, it, isa));
        let [mut want, mut got] = [(); 2].map(|()| Moments::new(beta.len()));
        let mut sums = FeatureSums::new(block);
        for step in 0..steps {
            for (sweep, moments) in [(&mut plain, &mut want), (&mut fast, &mut got)] {
                sweep.sum_first(&beta, step..steps, &mut sums);
                sums.moments(&beta, moments);
            }
            assert_close(&got, &want, Order::Information, scale, (formula, size, step));
        }
        assert!(size.abs() > 2.0 || fast.interpolated_steps()[way] > steps / 2, "{formula} {size}");
    }
    assert_evaluators_are_right(statistics, &coefficients(statistics, 1.5));
}

#[test]
fn equal_cells_are_summed_by_class_unless_weights_are_extreme() {
    let of_cells = "~ inertia(scaling='std') + otp(scaling='std', transform='log1p')";
    let events = events(200, |random, _| any_pair(random, 30));
    for of_actors in ["", "+ indegreeSender", "+ totaldegreeDyad", "+ totaldegreeDyad + psABAY"] {
        let statistics =
            statistics(&events, &format!("{of_cells}{of_actors}"), &Default::default());
        let (block, count) = (&statistics.blocks().unwrap().unwrap()[0], statistics.names().len());
        for (size, is_by_class) in [(0.3, true), (-4.0, true), (90.0, false)] {
            let beta = Vec::from_iter((0..count).map(|k| size * (1.0 + k as f64).cos()));
            let mut sweep = Sweep::new(block, Vec::new(), Isa::best());
            sweep.sum_first(&beta, 100..116, &mut FeatureSums::new(block));
            assert_eq!(sweep.has_used_classes(), is_by_class, "{of_actors} at {size}");
            assert_evaluators_are_right(&statistics, &beta);
        }
    }
}

#[test]
fn cells_that_each_hold_a_time_are_not_summed_by_class() {
    let window = |width: u32| format!("inertia(memory='window', memory_value={width})");
    let events = events(1200, |random, _| any_pair(random, 60));
    for counts in ["inertia".into(), format!("inertia + {} + {}", window(20), window(90))] {
        let formula = format!("~ {counts} + recencyContinue");
        let statistics = statistics(&events, &formula, &Default::default());
        assert!(!schedule::worth_classes(&statistics.blocks().unwrap().unwrap()[0]), "{counts}");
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
