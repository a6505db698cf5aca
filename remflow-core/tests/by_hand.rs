//! The public Rust interface, against closed forms on tiny histories.

use remflow_core::data::{Covariates, Table};
use remflow_core::likelihood::log_likelihood;
use remflow_core::math::newton::Stop;
use remflow_core::ndarray::array;
use remflow_core::statistics::Arrays;
use remflow_core::sums::Evaluator;
use remflow_core::{
    Control, Error, Events, FitOptions, Formula, History, HistoryOptions, LikelihoodOptions, Model,
    Result, Statistics, StatisticsOptions, Term, fit, select_backend,
};

fn assert_close(got: f64, want: f64) {
    assert!((got - want).abs() <= 1e-9 * want.abs().max(1.0), "{got} is not {want}");
}

/// One event per letter, at times 1, 2, 3, ...
fn history(senders: &str, receivers: &str, ordinal: bool) -> Result<History> {
    let times: Vec<f64> = (1..=senders.len()).map(|time| time as f64).collect();
    let mut options = HistoryOptions::default();
    options.ordinal = ordinal;
    History::new(
        &Events::new(times, senders.chars(), receivers.chars()),
        &options,
        &Control::default(),
    )
}

fn all_scored(history: &History, formula: &Formula) -> Result<Statistics> {
    let mut options = StatisticsOptions::default();
    options.first = 1;
    Statistics::new(history, formula, &options, &Control::default())
}

#[test]
fn ordinal_inertia_on_every_evaluator_and_backend() -> Result<()> {
    // A>B, A>B, C>A. Only A>B ever has inertia: 0, 1, 2. With r = exp(β) and five other dyads,
    // the probabilities are 1/6, r/(r + 5) and 1/(r² + 5).
    let statistics = all_scored(&history("AAC", "BBA", true)?, &"~ inertia".parse()?)?;
    let ways = [
        ("cpu", Evaluator::Incremental),
        ("cpu", Evaluator::Sweep),
        ("cpu", Evaluator::Dense),
        ("ndarray", Evaluator::Auto),
    ];
    for (backend, evaluator) in ways {
        let mut options = LikelihoodOptions::default();
        (options.backend, options.evaluator) = (select_backend(backend)?, evaluator);
        for beta in [0.0, 0.7, -2.0_f64] {
            let (r, there) =
                (beta.exp(), log_likelihood(&statistics, &[beta], &options, &Control::default())?);
            let (p, q) = (r / (r + 5.0), r * r / (r * r + 5.0));
            assert_close(there.value, (p * (1.0 - q) / 30.0).ln());
            assert_close(there.gradient[0], 1.0 - p - 2.0 * q);
            assert_close(there.information[[0, 0]], p * (1.0 - p) + 4.0 * q * (1.0 - q));
        }
    }
    Ok(())
}

#[test]
fn two_rates_are_events_over_exposure() -> Result<()> {
    // A's two dyads have 3 events in 5 units of time, and the other four have 2. The log of a
    // Poisson count n has variance 1/n.
    let is_a = Table::of_actors("ABC".chars().collect()).with("a", vec![1.0, 0.0, 0.0]);
    let term = Term::new("send").with("variable", "a").with("attr_actors", Covariates::Table(is_a));
    let statistics =
        all_scored(&history("ABACA", "BCCAB", false)?, &Formula::default().term(term))?;
    let model = fit(&statistics, &FitOptions::default(), &Control::default())?;
    assert!(model.converged());
    assert_eq!(model.names, ["baseline", "send_a"]);
    assert!(
        (&model.coefficients - array![0.1_f64.ln(), 3.0_f64.ln()])
            .iter()
            .all(|gap| gap.abs() < 1e-7)
    );
    assert!((model.covariance[[1, 1]] - (1.0 / 3.0 + 1.0 / 2.0)).abs() < 1e-7);
    assert_close(model.log_likelihood, 3.0 * 0.3_f64.ln() + 2.0 * 0.1_f64.ln() - 5.0);
    assert_close(model.null_deviance, -10.0 * ((5.0_f64 / 30.0).ln() - 1.0));
    Ok(())
}

#[test]
fn the_export_holds_the_past_of_each_time_point() -> Result<()> {
    let statistics =
        all_scored(&history("AAB", "BBA", true)?, &"~ inertia + reciprocity".parse()?)?;
    let expected =
        array![[[0.0, 0.0], [0.0, 0.0]], [[1.0, 0.0], [0.0, 1.0]], [[2.0, 0.0], [0.0, 2.0]]];
    assert_eq!(statistics.to_array(None, &Control::default())?, expected);
    assert_eq!(statistics.matrix(1)?, array![[1.0, 0.0], [0.0, 1.0]]);
    assert!(matches!(statistics.to_array(Some(95), &Control::default()), Err(Error::Limit(_))));
    Ok(())
}

#[test]
fn a_statistic_that_always_picks_the_event_is_separation() -> Result<()> {
    let matrix = array![[1.0], [0.0], [0.0]];
    let arrays = Arrays::new(vec!["x".into()], vec![matrix.view(); 3], vec![vec![0]; 3]);
    let statistics =
        Statistics::from_arrays(&history("AAB", "BBA", true)?, &arrays, &Control::default())?;
    let model = fit(&statistics, &FitOptions::default(), &Control::default())?;
    assert_eq!(model.stop, Stop::Separation);
    assert!(model.warnings[0].message.contains("'x'"));
    Ok(())
}

#[test]
fn collinear_statistics_are_named() -> Result<()> {
    let formula = "~ inertia + indegreeSender + outdegreeSender + totaldegreeSender".parse()?;
    let statistics = all_scored(&history("ABACAB", "BCCABA", false)?, &formula)?;
    let names =
        ["indegreeSender", "outdegreeSender", "totaldegreeSender"].map(String::from).to_vec();
    assert_eq!(
        fit(&statistics, &FitOptions::default(), &Control::default()),
        Err(Error::Collinear { names })
    );
    Ok(())
}

#[test]
fn a_cancelled_call_leaves_its_inputs_usable() -> Result<()> {
    let statistics = all_scored(&history("AAB", "BBA", false)?, &Formula::default())?;
    let cancelled = Control::default();
    cancelled.cancel();
    assert_eq!(fit(&statistics, &FitOptions::default(), &cancelled), Err(Error::Interrupted));
    assert_close(
        fit(&statistics, &FitOptions::default(), &Control::default())?.coefficients[0],
        0.5_f64.ln(),
    );
    Ok(())
}

#[cfg(feature = "polars")]
#[test]
fn polars_frames_in_and_out() -> std::result::Result<(), Box<dyn std::error::Error>> {
    use polars::prelude::{DataType, df};

    // The row without a receiver is dropped, and the receivers 7.0 and 8.0 are the senders 7 and 8.
    let mut frame = df!("time" => [10, 11, 12, 15], "sender" => [7, 8, 7, 7], "receiver" => [Some(8.0), Some(7.0), None, Some(8.0)])?;
    let dates = frame.column("time")?.cast(&DataType::Date)?;
    frame.with_column(dates)?;
    let (mut options, control) = (HistoryOptions::default(), Control::default());
    options.time_unit = remflow_core::data::TimeUnit::Days;
    let history = History::new(&Events::from_polars(&frame)?, &options, &control)?;
    assert_eq!(history.actors(), ["7", "8"]);

    // Two scored events on two dyads in five days.
    let statistics = Statistics::new(&history, &Formula::default(), &Default::default(), &control)?;
    let table = fit(&statistics, &FitOptions::default(), &control)?.to_polars(0.95)?;
    assert_close(table.column("estimate")?.f64()?.get(0).ok_or("no estimate")?, 0.2_f64.ln());
    Ok(())
}

#[test]
fn a_set_of_receivers_by_the_polynomial_and_by_listing() -> Result<()> {
    // A>{B,C}, A>{B,D}, so there are three sets of two. With r = exp(β), the second event has the
    // probability r / (r² + 2r) under inertia, and 1 / (r + 2) under exact repetition: the same.
    let events = Events::new([1.0, 1.0, 2.0, 2.0], "AAAA".chars(), "BCBD".chars());
    let (control, mut options) = (Control::default(), HistoryOptions::default());
    options.model = Model::Hyper;
    let history = History::new(&events.with_groups([1, 1, 2, 2]), &options, &control)?;
    for formula in ["~ inertia()", "~ exactRepetition()"] {
        let statistics =
            Statistics::of_sets(&history, &formula.parse()?, &Default::default(), &control)?;
        let found = log_likelihood(&statistics, &[0.7], &Default::default(), &control)?;
        assert_close(found.value, -(0.7_f64.exp() + 2.0).ln());
    }
    Ok(())
}
