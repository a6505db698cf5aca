//! The shortcuts of ranks, against a list of all cells or of all rows at each step.

use super::intervals::IntervalTree;
use super::{DesignRates, Standing, log_rates};
use crate::data::{HistoryOptions, RiskSetKind};
use crate::design::FeatureCursor;
use crate::math::Isa;
use crate::statistics::Statistics;
use crate::sums::tests::{any_pair, coefficients, events, with_attributes};
use crate::sums::{Evaluator, worker};

const FIRST_STEP: usize = 2100;

/// For each later step, the likeliest row and where its events stand.
fn ranks(
    statistics: &Statistics,
    beta: &[f64],
    is_plain: bool,
) -> Vec<(Option<u64>, Vec<Standing>)> {
    let (mut worker, steps) =
        (worker(statistics, Evaluator::Sweep, Isa::best()), statistics.steps());
    let mut rates = DesignRates::new(statistics, beta).unwrap();
    worker.begin(beta, FIRST_STEP..steps);
    rates.begin(FIRST_STEP..steps);
    let of_step = |step: usize| {
        if is_plain {
            rates.begin(steps..steps);
        }
        let (rates, top) = rates.at(step, worker.moments(step).log_total, vec![None]).unwrap();
        let logs = log_rates(statistics, step, beta).enumerate();
        (top, logs.map(|(event, log)| rates.rank_event(Some(event), log, None, None)).collect())
    };
    (FIRST_STEP..steps).map(of_step).collect()
}

/// Of the cells of the later steps, the share that the tree leaves to the strips.
fn share_left(statistics: &Statistics, beta: &[f64], isa: Isa) -> f64 {
    let (block, steps) = (&statistics.blocks().unwrap().unwrap()[0], statistics.steps());
    let (mut tree, mut features) = (IntervalTree::new(block, isa), FeatureCursor::new(block, isa));
    let (mut left, mut all) = (0.0, 0.0);
    for step in FIRST_STEP..steps {
        left += tree.descend(statistics, &mut features, beta, step..steps).cells.len() as f64;
        all += block.cells_at(step);
    }
    left / all
}

#[test]
fn most_cells_settle_under_decay_and_recency_and_no_rank_changes() {
    let decayed = |names: &[&str], half_life: u32| {
        let options = format!("(transform='log1p', memory='decay', memory_value={half_life})");
        names.iter().map(|name| format!("{name}{options}")).collect::<Vec<_>>().join(" + ")
    };
    let three = ["outdegreeSender", "indegreeReceiver", "inertia"];
    let ordinal = HistoryOptions { ordinal: true, ..Default::default() };
    let cases = [
        (format!("{} + same('group')", decayed(&three, 3000)), ordinal.clone()),
        (format!("{} + {} + psABAY", decayed(&three, 40), decayed(&three, 900)), ordinal.clone()),
        // Each cell's background ties with every event on a dyad without a past.
        (decayed(&["inertia", "reciprocity"], 500), ordinal.clone()),
        ("recencyContinue + reciprocity + outdegreeSender + same('room')".into(), ordinal.clone()),
        (decayed(&three, 500), HistoryOptions { riskset: RiskSetKind::Active, ..ordinal.clone() }),
        (format!("{} + send('age')", decayed(&three, 500)), ordinal.clone()),
        (
            format!("{} + totaldegreeDyad", decayed(&["inertia"], 500)),
            HistoryOptions { directed: false, ..ordinal },
        ),
    ];
    // All actors meet at first, and then the events wander through them, six at a time.
    let events = events(2750, |random, event| match event {
        ..2400 => any_pair(random, 80),
        _ => <[u32; 2]>::from(any_pair(random, 6)).map(|it| (it + event as u32 / 12) % 80).into(),
    });
    for (formula, options) in &cases {
        let statistics = with_attributes(&events, &format!("~ {formula}"), options);
        for size in [0.0, 0.3, -2.0, 40.0] {
            let beta = coefficients(&statistics, size);
            let [fast, plain] = [false, true].map(|is_plain| ranks(&statistics, &beta, is_plain));
            for (step, (got, want)) in fast.iter().zip(&plain).enumerate() {
                assert_eq!(got.0, want.0, "{formula} {size} {step}");
                for (got, want) in got.1.iter().zip(&want.1) {
                    assert_eq!(got.rank, want.rank, "{formula} {size} {step}");
                    assert!(
                        (got.cumulative / want.cumulative - 1.0).abs() < 1e-9,
                        "{formula} {size}"
                    );
                }
            }
        }
        let beta = vec![0.5; statistics.names().len()];
        let left =
            Vec::from_iter(Isa::all().into_iter().map(|isa| share_left(&statistics, &beta, isa)));
        assert!(left.iter().all(|&share| share < 0.6), "{formula} {left:?}");
    }
}

#[test]
fn ranks_by_the_order_of_a_value_are_those_among_all_rows() {
    let options = HistoryOptions { ordinal: true, directed: false, ..Default::default() };
    let decay = "transform='log1p', memory='decay', memory_value=90";
    let events = events(220, |random, event| match event as u32 {
        actor @ ..80 => (actor, (actor + 7) % 80),
        _ => any_pair(random, 80),
    });
    for formula in [
        format!("~ inertia + degreeMin({decay}) + degreeMax({decay}) + same('group') + psABAY"),
        "~ inertia + degreeDiff(scaling='std', memory='decay', memory_value=90)".into(),
    ] {
        let statistics = with_attributes(&events, &formula, &options);
        for size in [0.0, 0.5, -2.0] {
            let (beta, steps) = (coefficients(&statistics, size), 120..statistics.steps());
            let mut rates = DesignRates::new(&statistics, &beta).unwrap();
            rates.begin(steps.clone());
            for step in steps {
                let origin = ndarray::aview1(statistics.observed().reference(step));
                let logs = (statistics.matrix(step).unwrap() - origin).dot(&ndarray::aview1(&beta));
                let (rates, top) = rates.at(step, logs.exp().sum().ln(), vec![None]).unwrap();
                assert!(rates.blocks[0].without_table.is_some(), "{formula} {size} {step}");
                let highest = logs.fold(f64::MIN, |most, &it| most.max(it));
                assert_eq!(
                    top,
                    logs.iter().position(|&it| it > highest - 1e-12).map(|it| it as u64)
                );
                for (event, log) in log_rates(&statistics, step, &beta).enumerate() {
                    let [above, as_high] = [1e-12, -1e-12]
                        .map(|gap| logs.iter().filter(|&&it| it > log + gap).count());
                    let rank = rates.rank_event(Some(event), log, None, None).rank;
                    assert_eq!(rank, (above + as_high + 1) as f64 / 2.0, "{formula} {size} {step}");
                }
            }
        }
    }
}
