//! The ranks from running counts against those from a list of all cells at each step.

use itertools::{iproduct, izip};

use super::{RankTables, RunningRanks};
use crate::data::{HistoryOptions, Model, RiskSetKind};
use crate::design::Part;
use crate::math::Isa;
use crate::statistics::Statistics;
use crate::sums::rates::{DesignRates, log_rates};
use crate::sums::tests::{coefficients, part_with_attributes, uneven_events, with_attributes};
use crate::sums::{Evaluator, worker};

#[test]
fn hubs_that_hold_their_cells_change_no_rank() {
    let log = "transform='log1p'";
    let base = format!("~ inertia({log}) + outdegreeSender({log}) + indegreeReceiver({log})");
    let ordinal = HistoryOptions { ordinal: true, ..Default::default() };
    let cases = [
        ("reciprocity(memory='window', memory_value=15)", ordinal.clone()),
        ("same('group') + difference('age')", ordinal.clone()),
        ("same('half')", HistoryOptions { riskset: RiskSetKind::Active, ..ordinal }),
    ];
    for ((more, options), size) in iproduct!(&cases, [0.4, 3.0, -0.7]) {
        let statistics = with_attributes(&uneven_events(900), &format!("{base} + {more}"), options);
        let mut beta = coefficients(&statistics, size);
        // The likeliest row must be a cell.
        beta[0] = 6.0;
        let tables = RankTables::new(&statistics, &beta).unwrap();
        let (_, classes) = tables.blocks[0].as_ref().unwrap();
        assert_eq!(classes.as_ref().unwrap().hubs.visited.len(), 2, "{more}");
        assert_same_ranks(&statistics, &beta, &tables);
    }
}

#[test]
fn counts_by_rows_change_no_rank() {
    let formula =
        "~ inertia + outdegreeSender(transform='log1p'):indegreeReceiver(transform='log1p')";
    let ordinal = HistoryOptions { ordinal: true, ..Default::default() };
    let (statistics, beta) = (with_attributes(&uneven_events(600), formula, &ordinal), [0.05, 0.2]);
    let tables = RankTables::new(&statistics, &beta).unwrap();
    assert!(tables.blocks[0].as_ref().unwrap().1.is_none());
    assert_same_ranks(&statistics, &beta, &tables);
}

#[test]
fn senders_and_choices_are_ranked_by_running_counts() {
    let options = HistoryOptions { model: Model::Actor, ..Default::default() };
    let choice = "~ indegreeReceiver(transform='log1p') + inertia(transform='log1p')";
    let cases = [
        (Part::Sender, "~ outdegreeSender(transform='log1p') + send('group')".to_owned()),
        (Part::Receiver, format!("{choice} + recencyContinue")),
        (Part::Receiver, format!("{choice} + same('half') + difference('age') + psABBY")),
    ];
    for ((part, formula), size) in iproduct!(&cases, [0.4, -2.0]) {
        let statistics = part_with_attributes(*part, &uneven_events(600), formula, &options);
        let beta = coefficients(&statistics, size);
        assert_same_ranks(&statistics, &beta, &RankTables::new(&statistics, &beta).unwrap());
    }
}

/// The running counts must serve most of the later steps.
fn assert_same_ranks(statistics: &Statistics, beta: &[f64], tables: &RankTables) {
    let (steps, case) = (300..statistics.steps(), (statistics.names(), beta));
    let mut running = RunningRanks::new(tables, statistics, steps.clone());
    let mut worker = worker(statistics, Evaluator::Sweep, Isa::best());
    worker.begin(beta, steps.clone());
    let mut served = 0;
    for step in steps.clone() {
        let log_total = worker.moments(step).log_total;
        let counted = running.at(step, log_total);
        served += usize::from(counted[0].is_some());
        let [fast, plain] = [counted, vec![None]].map(|followed| {
            let mut rates = DesignRates::new(statistics, beta).unwrap();
            let (rates, top) = rates.at(step, log_total, followed).unwrap();
            let logs = log_rates(statistics, step, beta).enumerate();
            (top, Vec::from_iter(logs.map(|(at, log)| rates.rank_event(Some(at), log, None, None))))
        });
        assert_eq!(fast.0, plain.0, "{case:?} {step}");
        for (got, want) in izip!(fast.1, plain.1) {
            assert_eq!(got.rank, want.rank, "{case:?} {step}");
            assert!((got.cumulative / want.cumulative - 1.0).abs() < 1e-9, "{case:?} {step}");
        }
    }
    assert!(2 * served > steps.len(), "{case:?}");
}
