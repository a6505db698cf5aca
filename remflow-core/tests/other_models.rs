//! Durations, reach and saving, as a Rust program uses them.

use remflow_core::{
    Control, Events, History, HistoryOptions, Model, Saved, Statistics, StatisticsOptions, fit,
};

/// A → B lasts from 1 to 3, and B → A from 2 on.
fn two_calls(control: &Control) -> Statistics {
    let events = Events::new([1.0, 2.0], ["A", "B"], ["B", "A"]).with_ends([3.0, f64::NAN]);
    let (mut options, mut selection) = (HistoryOptions::default(), StatisticsOptions::default());
    (options.model, options.directed_end, selection.first) = (Model::Duration, true, 1);
    let history = History::new(&events, &options, control).unwrap();
    let constant = "~ 1".parse().unwrap();
    Statistics::of_durations(&history, Some(&constant), Some(&constant), &selection, control)
        .unwrap()
}

#[test]
fn constant_rates_are_events_over_time_at_risk() {
    // 2 starts in 2 + 1 + 0 units of time at risk, and 1 end in 0 + 1 + 2.
    let control = Control::default();
    let model = fit(&two_calls(&control), &Default::default(), &control).unwrap();
    assert_eq!(model.names, ["baseline.start", "baseline.end"]);
    let errors = model.standard_errors();
    for (k, events) in [2f64, 1.0].into_iter().enumerate() {
        assert!((model.coefficients[k] - (events / 3.0).ln()).abs() < 1e-8);
        assert!((errors[k] - events.sqrt().recip()).abs() < 1e-8);
    }
}

#[test]
fn a_saved_fit_reads_back_exactly() {
    let control = Control::default();
    let statistics = two_calls(&control);
    let mut saved = Saved::new(statistics.history());
    saved.fits.push(fit(&statistics, &Default::default(), &control).unwrap());
    saved.statistics.push(statistics);
    let text = saved.to_json(&control).unwrap();
    let read = Saved::from_json(&text, &control).unwrap();
    assert_eq!((&read.history, &read.fits), (&saved.history, &saved.fits));
    assert!(read.statistics[0].is_like(&saved.statistics[0]));
    assert!(Saved::from_json(&text[..text.len() - 9], &control).is_err());
}

#[test]
fn reach_in_time_follows_only_later_events() {
    // C → D comes before B → C, and D → E at the same time as C → D.
    let events = Events::new([1.0, 1.0, 2.0, 3.0], "CDAB".chars(), "DEBC".chars());
    let control = Control::default();
    let history = History::new(&events, &Default::default(), &control).unwrap();
    assert_eq!(history.reach(&control).unwrap(), [4, 3, 2, 1, 0]);
    assert_eq!(history.temporal_reach(&control).unwrap(), [2, 1, 1, 1, 0]);
}
