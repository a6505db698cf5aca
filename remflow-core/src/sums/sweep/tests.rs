//! The shortcuts of the sweep, against the plain sweep and against plain loops over the rows.

use std::sync::Arc;

use rand::RngExt;

use super::Sweep;
use crate::data::{HistoryOptions, RiskSetKind};
use crate::design::{PairSweep, RowBlock};
use crate::math::{Isa, Order};
use crate::statistics::Statistics;
use crate::sums::tests::{
    any_pair, assert_close, assert_evaluators_are_right, coefficients, events, statistics,
    uneven_events, with_attributes,
};
use crate::sums::{FeatureSums, Moments, schedule};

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
    let routes = Isa::all().into_iter().map(|isa| (isa, Order::Information));
    let routes = Vec::from_iter(routes.chain([(Isa::best(), Order::Score)]));
    for (size, (isa, order)) in itertools::iproduct!([0.0, 1.5, -8.0, 200.0], routes) {
        let beta = coefficients(statistics, size);
        let mut plain = Sweep::new(block, Vec::new(), Order::Information, isa);
        let mut fast = Sweep::new(block, block.smooth_runs.clone(), order, isa);
        let [mut want, mut got] = [(); 2].map(|()| Moments::new(beta.len()));
        let mut sums = FeatureSums::new(block);
        for step in 0..steps {
            for (sweep, moments) in [(&mut plain, &mut want), (&mut fast, &mut got)] {
                sweep.sum_first(&beta, step..steps, &mut sums);
                sums.moments(&beta, moments);
            }
            assert_close(&got, &want, order, scale, (formula, size, step));
        }
        assert!(size.abs() > 2.0 || fast.interpolated_steps()[way] > steps / 2, "{formula} {size}");
    }
    assert_evaluators_are_right(statistics, &coefficients(statistics, 1.5));
}

#[test]
fn equal_cells_are_summed_by_class_unless_weights_are_extreme() {
    let of_cells = "~ inertia(scaling='std') + otp(scaling='std', transform='log1p')";
    let events = events(200, |random, _| any_pair(random, 45));
    let degrees = "+ totaldegreeDyad + indegreeReceiver(scaling='std') + outdegreeReceiver";
    for of_actors in [
        "",
        "+ indegreeSender",
        "+ totaldegreeDyad + psABAY",
        "+ indegreeReceiver + outdegreeReceiver + psABXA",
        degrees,
        &format!("{degrees} + indegreeReceiver(transform='log1p') + psABBY"),
    ] {
        let statistics =
            statistics(&events, &format!("{of_cells}{of_actors}"), &Default::default());
        let (block, count) = (&statistics.blocks().unwrap().unwrap()[0], statistics.names().len());
        assert!(schedule::worth_classes(block), "{of_actors}");
        for (size, is_by_class) in [(0.3, true), (-4.0, true), (90.0, false)] {
            let beta = Vec::from_iter((0..count).map(|k| size * (1.0 + k as f64).cos()));
            let mut sweep = Sweep::new(block, Vec::new(), Order::Information, Isa::best());
            sweep.sum_first(&beta, 100..116, &mut FeatureSums::new(block));
            assert_eq!(sweep.has_used_shortcuts(), is_by_class, "{of_actors} at {size}");
            assert_evaluators_are_right(&statistics, &beta);
        }
    }
}

#[test]
fn scaled_features_need_no_lanes_unless_weights_are_extreme() {
    let ordinal = HistoryOptions { ordinal: true, ..Default::default() };
    let decay = |half_life: f64| format!("scaling='std', memory='decay', memory_value={half_life}");
    let (long, short) = (decay(200.0), decay(0.4));
    let events = events(260, |random, event| match (event as u32, any_pair(random, 80)) {
        (actor @ ..80, _) => (actor, (actor + 7) % 80),
        (_, (_, receiver @ 1..)) if event % 2 == 0 => (0, receiver),
        (_, pair) => pair,
    });
    let cases = [
        (format!("inertia({long}) + otp({long})"), ordinal.clone()),
        (
            format!("isp({long}) + inertia({short}) + totaldegreeDyad({long}) + psABXA + psABBY"),
            ordinal.clone(),
        ),
        (
            format!(
                "osp({long}) + same('group') + maximum('age') + indegreeReceiver + receive('room')"
            ),
            ordinal.clone(),
        ),
        (
            format!("isp({long}):indegreeReceiver + inertia(scaling='prop') + outdegreeSender"),
            ordinal.clone(),
        ),
        (
            format!("sp({long}) + degreeMin + psABAY"),
            HistoryOptions { directed: false, ..ordinal.clone() },
        ),
        (
            format!("inertia({long}) + indegreeReceiver({long}) + minimum('age') + itp"),
            HistoryOptions { riskset: RiskSetKind::Active, ..ordinal },
        ),
    ];
    for (formula, options) in cases {
        let statistics = with_attributes(&events, &format!("~ {formula}"), &options);
        let block = &statistics.blocks_for_sums().unwrap().unwrap()[0];
        assert!(block.scaled.is_some(), "{formula}");
        for (size, is_used) in [(0.3, true), (-2.0, true), (900.0, false)] {
            let beta = coefficients(&statistics, size);
            let mut sweep = Sweep::new(block, Vec::new(), Order::Information, Isa::best());
            sweep.sum_first(&beta, 160..176, &mut FeatureSums::new(block));
            assert_eq!(sweep.has_used_shortcuts(), is_used, "{formula} at {size}");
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
