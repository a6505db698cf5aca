//! Any text as a formula, followed through a small history if it parses.

#![no_main]

use std::sync::LazyLock;

use remflow_core::{Events, Formula, History, HistoryOptions, Statistics};
use remflow_fuzz::{CONTROL, exercise};

static HISTORY: LazyLock<History> = LazyLock::new(|| {
    let events = Events::new([1.0, 2.0, 2.0, 5.0], "ABCA".chars(), "BCAB".chars())
        .with_types("xyxy".chars());
    let mut options = HistoryOptions::default();
    options.extend_riskset_by_type = true;
    History::new(&events, &options, &CONTROL).expect("the events are valid")
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(formula) = text.parse::<Formula>() else { return };
    if let Ok(statistics) = Statistics::new(&HISTORY, &formula, &Default::default(), &CONTROL) {
        exercise(&statistics);
    }
});
