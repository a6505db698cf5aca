//! Any columns and options as a history, and a model of it if it is accepted.

#![no_main]

use arbitrary::Arbitrary;
use remflow_core::data::{
    Convention, Ends, Labels, ManualRiskSet, Origin, Pauses, Resolution, RiskSetKind, TimeUnit,
    Times,
};
use remflow_core::{Events, History, HistoryOptions, Model, Statistics, StatisticsOptions};
use remflow_fuzz::{CONTROL, exercise};

#[derive(Debug, Arbitrary)]
enum Label {
    Usual(u8),
    Other(Option<String>),
}

/// Small numbers coincide, and the others are extreme.
#[derive(Debug, Clone, Copy, Arbitrary)]
enum Number {
    Small(u8),
    Any(u64),
}

#[derive(Debug, Arbitrary)]
struct Input {
    choices: [u8; 5],
    flags: [bool; 8],
    is_remstats: bool,
    overlap: Option<bool>,
    origin: Option<Number>,
    end: Option<Number>,
    resolution: Option<Number>,
    pause: Option<[Number; 2]>,
    aggregate_time: Option<usize>,
    actors: Option<Vec<Label>>,
    manual: Vec<[Label; 3]>,
    rows: Vec<([Number; 3], [Label; 3])>,
}

impl Number {
    fn float(self) -> f64 {
        match self {
            Self::Small(number) => f64::from(number % 16),
            Self::Any(bits) => f64::from_bits(bits),
        }
    }

    fn integer(self) -> i64 {
        match self {
            Self::Small(number) => i64::from(number % 16),
            Self::Any(bits) => bits as i64,
        }
    }
}

fn labels<'a>(cells: impl Iterator<Item = &'a Label>) -> Labels {
    Labels::from_options(cells.map(|cell| match cell {
        Label::Usual(number) => Some((number % 5).to_string()),
        Label::Other(text) => text.clone(),
    }))
}

fn pick<T: Copy>(choice: u8, among: &[T]) -> T {
    among[usize::from(choice) % among.len()]
}

fn history_of(input: &Input) -> remflow_core::Result<History> {
    let [clock, model, riskset, unit, _] = input.choices;
    let [has_types, has_weights, has_lengths, directed, ordinal, extended, directed_end, exclusive] =
        input.flags;
    let numbers = |at: usize| input.rows.iter().map(move |row| row.0[at]);
    let column = |at: usize| labels(input.rows.iter().map(|row| &row.1[at]));
    let times = |at: usize| match clock % 3 {
        0 => Times::Numbers(numbers(at).map(Number::float).collect()),
        1 => Times::Integers(numbers(at).map(Number::integer).collect()),
        _ => Times::Instants(
            numbers(at).map(|it| Some(it.integer()).filter(|&it| it != 0)).collect(),
        ),
    };
    let (mut events, mut options) =
        (Events::from_labels(times(0), column(0), column(1)), HistoryOptions::default());
    events.types = has_types.then(|| column(2));
    events.weights = has_weights.then(|| numbers(1).map(Number::float).collect());
    options.model = pick(model, &[Model::Tie, Model::Actor, Model::Duration]);
    if options.model == Model::Duration {
        let lengths = Ends::Lengths(numbers(2).map(Number::float).collect());
        events.ends = Some(if has_lengths { lengths } else { Ends::Times(times(2)) });
        (options.directed_end, options.type_exclusive) = (directed_end, exclusive);
    }
    use RiskSetKind::{Active, ActiveSaturated, Full, Manual};
    options.riskset = pick(riskset, &[Full, Active, ActiveSaturated, Manual]);
    if options.riskset == Manual {
        let column = |at: usize| labels(input.manual.iter().map(|row| &row[at]));
        options.manual_riskset.insert(ManualRiskSet::new(column(0), column(1))).types =
            exclusive.then(|| column(2));
    }
    (options.directed, options.ordinal, options.extend_riskset_by_type) =
        (directed, ordinal, extended);
    options.actors = input.actors.as_ref().map(|actors| labels(actors.iter()));
    let time = |it: Number| {
        if clock % 3 == 2 { Origin::Instant(it.integer()) } else { Origin::Number(it.float()) }
    };
    (options.origin, options.end) = (input.origin.map(time), input.end.map(time));
    options.pauses = input.pause.map(|[start, end]| Pauses::new(time(start), time(end)));
    options.resolution = input.resolution.map(|it| Resolution::Units(it.float()));
    options.overlap = input.overlap;
    if input.is_remstats {
        options.convention = Convention::Remstats;
    }
    options.time_unit = pick(unit, &[TimeUnit::Auto, TimeUnit::Years]);
    options.aggregate_time = input.aggregate_time.unwrap_or(1);
    History::new(&events, &options, &CONTROL)
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let Ok(history) = history_of(&input) else { return };
    assert!((1..history.time_points()).all(|point| history.waiting_time(point) > 0.0));
    let _ = (history.audit(), history.temporal_reach(&CONTROL));
    let texts = [
        "inertia + psABAY",
        "inertia(memory='decay', memory_value=2)",
        "recencyContinue",
        "inertia(scaling='std', memory='window', memory_value=3)",
    ];
    let formula = pick(input.choices[4], &texts).parse().expect("it is valid");
    let mut options = StatisticsOptions::default();
    options.first = 1;
    let statistics = match history.model() {
        Model::Tie => Statistics::new(&history, &formula, &options, &CONTROL),
        Model::Actor => Statistics::of_receivers(&history, &formula, &options, &CONTROL),
        _ => Statistics::of_durations(&history, Some(&formula), Some(&formula), &options, &CONTROL),
    };
    statistics.iter().for_each(exercise);
});
