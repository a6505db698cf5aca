//! Every evaluator, on every instruction set, against plain loops over the rows of each time point.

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
fn events(count: usize, mut pick: impl FnMut(&mut ChaCha8Rng, usize) -> (u32, u32)) -> Events {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let (senders, receivers): (Vec<_>, Vec<_>) =
        (0..count).map(|event| pick(&mut random, event)).unzip();
    let times: Vec<f64> = (0..count).map(|event| (1 + event - event / 7) as f64).collect();
    Events::new(times, senders, receivers)
}

fn any_pair(random: &mut ChaCha8Rng, actors: u32) -> (u32, u32) {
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

fn statistics(events: &Events, formula: &str, options: &HistoryOptions) -> Statistics {
    let (options, control) =
        (HistoryOptions { ordinal: true, ..options.clone() }, Control::default());
    let history = History::new(events, &options, &control).unwrap();
    Statistics::new(&history, &formula.parse().unwrap(), &Default::default(), &control).unwrap()
}

fn plain_moments(statistics: &Statistics, step: usize, beta: &[f64]) -> Moments {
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

fn assert_evaluators_are_right(statistics: &Statistics, beta: &[f64]) {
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
        for (index, worker) in workers.iter_mut().enumerate() {
            worker.begin(beta, steps.clone());
            for (step, want) in expected.iter().enumerate() {
                let (got, at) = (worker.moments(step), (isa.name(), index, step));
                let gap = |got: &[f64], want: &[f64]| {
                    got.iter().zip(want).map(|(a, b)| (a - b).abs()).sum::<f64>()
                };
                assert!(
                    (got.log_total - want.log_total).abs() < 1e-11 * want.log_total.abs().max(1.0),
                    "{at:?}"
                );
                assert!(gap(&got.mean, &want.mean) < 1e-10 * scale, "{at:?}");
                assert!(gap(&got.covariance, &want.covariance) < 1e-9 * scale * scale, "{at:?}");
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
        let (mut incremental, mut moments) =
            (Incremental::new(block, Isa::best()), Moments::new(4));
        incremental.begin(&beta);
        (0..statistics.steps()).filter(|&step| !incremental.moments(step, &mut moments)).count()
    };
    assert_eq!(declined([0.01, 0.01, 0.02, 0.02]), 0);
    assert!(declined([0.1, 0.1, 0.0, 0.0]) > 0);
}

#[test]
fn decay_is_interpolated_and_loses_no_digit() {
    let decay = "(transform='log1p', memory='decay', memory_value=4000)";
    let formula = format!("~ inertia{decay} + reciprocity{decay} + indegreeReceiver{decay}");
    let events = events(1500, |random, _| any_pair(random, 60));
    let statistics = statistics(&events, &formula, &Default::default());
    let (block, beta) = (&statistics.blocks().unwrap().unwrap()[0], [1.5, -0.7, 0.4]);
    let mut sweep = Sweep::new(block, schedule::worth_interpolating(block), Isa::best());
    let (steps, mut moments) = (statistics.steps(), Moments::new(3));
    for step in 0..steps {
        sweep.moments(&beta, step..steps, &mut moments);
    }
    assert!(sweep.interpolated_steps() > steps / 2);
    assert_evaluators_are_right(&statistics, &beta);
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
            sweep.moments(&beta, 100..116, &mut Moments::new(count));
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
