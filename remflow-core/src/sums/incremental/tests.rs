//! The shortcuts of the running sums, against plain loops over the rows.

use itertools::{Itertools, iproduct};

use super::Incremental;
use crate::data::{Events, HistoryOptions, RiskSetKind};
use crate::design::Role;
use crate::math::{Isa, Order};
use crate::statistics::Statistics;
use crate::sums::tests::{
    any_pair, assert_close, assert_evaluators_are_right, coefficients, events, plain_moments,
    statistics, with_attributes,
};
use crate::sums::{FeatureSums, Moments};

const DEGREES: &str = "outdegreeSender(transform='log1p') + indegreeReceiver(transform='log1p')";

fn ordinal() -> HistoryOptions {
    HistoryOptions { ordinal: true, ..Default::default() }
}

/// Pairs of actors each talk for some `turns`.
fn conversations(count: usize, actors: u32, turns: usize) -> Events {
    let mut pair = (0, 0);
    events(count, |random, event| {
        pair = if event % turns == 0 { any_pair(random, actors) } else { (pair.1, pair.0) };
        pair
    })
}

/// The moments of each step that is not declined, if all actors remember their visits.
fn remembering(statistics: &Statistics, beta: &[f64], order: Order) -> Vec<Option<Moments>> {
    let block = &statistics.blocks().unwrap().unwrap()[0];
    assert!(block.workload.hubs.counts == [0; 2] && block.class_changes().is_some());
    let (mut sums, mut out) =
        (Incremental::remembering(block, Some(1), Isa::best()), FeatureSums::new(block));
    sums.order = order;
    sums.begin(beta);
    let of_step = |step: usize| {
        sums.sum(step, &mut out).then(|| {
            let mut moments = Moments::new(beta.len());
            out.moments(beta, &mut moments);
            moments
        })
    };
    (0..statistics.steps()).map(of_step).collect()
}

#[test]
fn remembered_visits_keep_the_sums() {
    let active = HistoryOptions { riskset: RiskSetKind::Active, ..ordinal() };
    let undirected = HistoryOptions { directed: false, ..ordinal() };
    let window = "memory='window', memory_value=60";
    let cases = [
        (format!("{DEGREES} + otp + psABBA + psABBY + psABXA + rrankSend"), ordinal()),
        (format!("{DEGREES} + isp + inertia + same('group') + psABAY"), ordinal()),
        (format!("{DEGREES} + osp({window}) + inertia({window}) + psABXB"), ordinal()),
        (format!("{DEGREES} + otp + psABAY + reciprocity({window})"), active),
        ("totaldegreeDyad + sp + psABAY + difference('age')".into(), undirected),
    ];
    for ((formula, options), size) in iproduct!(&cases, [0.1, -3.0, 40.0]) {
        let statistics =
            with_attributes(&conversations(400, 40, 3), &format!("~ {formula}"), options);
        let beta = coefficients(&statistics, size);
        let scale = statistics.observed().values.fold(1.0, |most: f64, it| most.max(it.abs()));
        let [scores, all] =
            [Order::Score, Order::Information].map(|it| remembering(&statistics, &beta, it));
        assert!(size != 0.1 || scores.iter().chain(&all).all(Option::is_some), "{formula}");
        for (step, (score, all)) in scores.iter().zip(&all).enumerate() {
            let (want, at) = (plain_moments(&statistics, step, &beta), (formula, size, step));
            score.iter().for_each(|got| assert_close(got, &want, Order::Score, scale, at));
            all.iter().for_each(|got| assert_close(got, &want, Order::Information, scale, at));
        }
    }
}

#[test]
fn remembered_visits_do_not_depend_on_the_number_of_threads() {
    let formula = format!("~ {DEGREES} + otp(transform='log1p') + psABBY + psABXA + psABAY");
    let [one, three] = [1, 3].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let statistics = with_attributes(&conversations(2000, 80, 4), &formula, &ordinal());
            let all = remembering(&statistics, &coefficients(&statistics, 0.3), Order::Information);
            let changes = statistics.blocks().unwrap().unwrap()[0].class_changes().unwrap();
            (changes.0[0].classes, Vec::from_iter(all.into_iter().map(|it| it.unwrap().covariance)))
        })
    });
    assert!(one.0 < three.0);
    assert!(one.1 == three.1);
}

#[test]
fn visits_are_remembered_only_where_events_come_in_bursts() {
    let remembers = |turns: usize| {
        let options = HistoryOptions { riskset: RiskSetKind::Active, ..ordinal() };
        let events = conversations(16_000 * turns, 150, turns);
        let statistics = statistics(&events, &format!("~ {DEGREES}"), &options);
        statistics.blocks().unwrap().unwrap()[0].workload.revisit_share.is_some()
    };
    assert!(remembers(16) && !remembers(1));
}

#[test]
fn the_score_is_right_for_records_of_any_width() {
    let events = events(60, |random, event| match event {
        ..40 => (2 * event as u32, 2 * event as u32 + 1),
        _ => any_pair(random, 6),
    });
    let windows = |effect: &str, count: usize| {
        (1..=count)
            .map(|it| format!(" + {effect}(memory='window', memory_value={})", 3 * it))
            .join("")
    };
    let of_pairs = [
        "same('group')",
        "minimum('half')",
        "same('half')",
        "maximum('group')",
        "minimum('group')",
    ];
    for (of_sender, pairs, of_cell) in
        [(4, 0, 8), (1, 4, 4), (8, 0, 16), (5, 2, 14), (9, 1, 2), (1, 0, 17), (1, 5, 1)]
    {
        let formula = format!(
            "~ indegreeReceiver{}{}{}",
            windows("outdegreeSender", of_sender),
            of_pairs[..pairs].iter().map(|it| format!(" + {it}")).join(""),
            windows("inertia", of_cell),
        );
        let statistics = with_attributes(&events, &formula, &ordinal());
        let block = &statistics.blocks().unwrap().unwrap()[0];
        assert_eq!(Role::ALL.map(|it| block.features(it).len()), [of_sender, 1, pairs + of_cell]);
        assert_eq!(block.pair_features(), pairs);
        assert_evaluators_are_right(&statistics, &coefficients(&statistics, 0.3));
    }
}
