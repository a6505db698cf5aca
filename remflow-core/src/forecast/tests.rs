//! The envelopes against the true rates of all rows.

use rand::RngExt;

use super::Forecast;
use super::model::{LiveModel, Purpose};
use super::sampler::Sampler;
use super::stream::Record;
use crate::data::{Covariates, Dyad, Event, HistoryOptions, Model, Resolution, Table, When};
use crate::statistics::StatisticsOptions;
use crate::support::{Control, random_stream};

const ACTORS: u32 = 9;

/// Its coefficients have both signs.
fn model(formulas: &[&str], options: HistoryOptions, seed: u64) -> Forecast {
    let column = |value: fn(u32) -> u32| Vec::from_iter((0..ACTORS).map(|it| f64::from(value(it))));
    let table = Table::of_actors((0..ACTORS).collect())
        .with("group", column(|it| it % 3))
        .with("seat", column(|it| it))
        .with("age", column(|it| it * 7 % 5));
    let of_statistics =
        StatisticsOptions { attr_actors: Some(Covariates::Table(table)), ..Default::default() };
    let options = HistoryOptions { actors: Some((0..ACTORS).collect()), ..options };
    let formulas = Vec::from_iter(formulas.iter().map(|it| it.parse().unwrap()));
    let model =
        Forecast::of_formulas(&formulas, &options, &[], &of_statistics, &Control::default());
    let (model, mut random) = (model.unwrap(), random_stream(seed, 0));
    let coefficients = Vec::from_iter(model.names.iter().map(|_| random.random_range(-1.0..1.0)));
    model.with_coefficients(&coefficients).unwrap()
}

/// Plays random events, and compares the rows at several times of each wait. Returns the median log of
/// the ratio of a bound to its rate.
fn median_slack(model: &Forecast) -> f64 {
    let new =
        |purpose| LiveModel::new(model, &model.coefficients, &[], purpose, &Control::default());
    let mut plain = new(Purpose::Draws).unwrap();
    plain.envelopes = None;
    let mut sampler = Sampler::new(new(Purpose::Draws).unwrap(), [].into(), random_stream(1, 0));
    let (mut random, mut last, mut slacks) = (random_stream(2, 0), 0.0, Vec::new());
    let mut active = Vec::<Record>::new();
    for _ in 0..300 {
        let gap = f64::from(random.random_range(1..4))
            * if random.random_bool(0.02) { 200.0 } else { 1.0 };
        let when = |now: f64| When { now, ..When::at(model.history.moment_at(last + 0.25)) };
        sampler.open(when(last + 0.25));
        sampler.state.drift(last + 0.25, last + gap);
        // Rejections tighten some bounds, and at times all.
        for _ in 0..8 {
            let candidate = sampler.log_bound(0).and_then(|_| sampler.propose());
            sampler.accepted(candidate);
        }
        for now in [last + 0.25, last + gap / 2.0, last + gap] {
            plain.open(when(now), false);
            let rates = Sampler::rates(&mut plain).unwrap().unwrap();
            let (envelopes, values) =
                (sampler.state.envelopes.as_ref().unwrap(), &sampler.state.values);
            for (block, sender, receiver) in
                itertools::iproduct!(0..envelopes.len(), 0..ACTORS, 0..ACTORS)
            {
                let key = (block, Dyad::new(sender, receiver));
                let Some(log) = rates.log_rate(key) else { continue };
                let slack = envelopes.log_bound_of(key, values) - log;
                assert!(
                    slack > -1e-9 * (1.0 + log.abs()),
                    "{:?} {key:?} {now}: {slack}",
                    model.names
                );
                slacks.push(slack);
            }
        }
        last += gap;
        let sender = random.random_range(0..ACTORS).min(random.random_range(0..ACTORS));
        let dyad = Dyad::new(sender, (sender + random.random_range(1..ACTORS)) % ACTORS);
        let dyad = if model.history.is_directed() { dyad } else { dyad.sorted() };
        let (event, ending) = (Event { dyad, kind: 0, weight: 1.0 }, dyad.sorted());
        let start =
            Record { event, members: None, ending, start: last, is_end: false, source: None };
        let record = match active.pop_if(|_| random.random_bool(0.6)) {
            Some(earlier) => Record { is_end: true, ..earlier },
            None => start,
        };
        active.extend((plain.active.is_some() && !record.is_end).then(|| record.clone()));
        for state in [&mut plain, &mut sampler.state] {
            state.record(last, [&record].into_iter());
        }
    }
    slacks.sort_by(f64::total_cmp);
    slacks[slacks.len() / 2]
}

#[test]
fn envelopes_are_above_the_rates_and_near_them() {
    let decay =
        |half_life: u32| format!("transform='log1p', memory='decay', memory_value={half_life}");
    let (short, long) = (decay(2), decay(300));
    let directed = [
        format!(
            "inertia({short}) + outdegreeSender({long}) + indegreeReceiver({short}) + otp({long})"
        ),
        "recencyContinue + recencySendSender + recencyReceiveReceiver + psABBA + psABXY".to_owned(),
        "inertia(scaling='std') + outdegreeSender(scaling='std', memory='decay', memory_value=20)"
            .to_owned(),
        "indegreeReceiver(scaling='prop') + inertia(scaling='prop') + I(log1p(since(inertia)))"
            .to_owned(),
        format!(
            "same('group') + difference('age', scaling='std') + inertia({long}):difference('age')"
        ),
        format!("outdegreeSender({long}):indegreeReceiver({short}) + mixing('group')"),
        format!("I((1 + outdegreeReceiver({long})) / (difference('seat') + 1e-9))"),
        "I(1 / (difference('seat') + 1e-9), scaling='std')".to_owned(),
        "inertia(transform='log1p', memory='decay', memory_value='5 events') + minimum('age')"
            .to_owned(),
    ];
    let undirected =
        format!("totaldegreeDyad({long}) + degreeMin({short}) + degreeDiff(scaling='std')");
    let on_grid = HistoryOptions {
        model: Model::Duration,
        overlap: Some(true),
        resolution: Some(Resolution::Units(0.25)),
        ..Default::default()
    };
    for seed in 0..3 {
        let mut models =
            Vec::from_iter(directed.iter().map(|it| model(&[it], Default::default(), seed)));
        models.push(model(
            &[&undirected],
            HistoryOptions { directed: false, ..Default::default() },
            seed,
        ));
        let starts = format!("inertia({long}) + same('group')");
        models.push(model(&[&starts, "recencyContinue"], on_grid.clone(), seed));
        for model in models {
            let slack = median_slack(&model);
            assert!(slack < 3.0, "{:?}: {slack}", model.names);
        }
    }
}
