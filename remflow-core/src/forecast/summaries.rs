//! What observed and simulated histories are compared in.

use rustc_hash::FxHashSet;
use statrs::statistics::{Data, OrderStatistics};

use super::simulate::Run;
use crate::data::{Dyad, History, PastEvents, Side};

/// Each summary is taken at 1, 2, ... of this many equal parts.
const PARTS: usize = 10;

/// Each summary's name and, at each share, its value. `run` follows so many `past` events.
pub(super) fn of(
    history: &History,
    past: usize,
    has_times: bool,
    run: &Run,
) -> Vec<(&'static str, Vec<(f64, f64)>)> {
    let (riskset, mut found) = (history.riskset(), Vec::new());
    let log = PastEvents { readings: &[], starts: &[], events: &run.events, members: &run.members };
    let degrees = |sides: &[Side]| {
        let mut degrees = vec![0.0; history.actors().len()];
        for event in 0..run.events.len() {
            let on_sides =
                log.actors(event).enumerate().filter(|it| sides.contains(&Side::BOTH[it.0.min(1)]));
            on_sides.for_each(|(_, actor)| degrees[actor as usize] += 1.0);
        }
        quantiles(riskset.mode(sides[0]).map(|actor| degrees[actor as usize]))
    };
    match history.is_directed() {
        true => found.extend([
            ("out_degree", degrees(&[Side::Sender])),
            ("in_degree", degrees(&[Side::Receiver])),
        ]),
        false => found.push(("degree", degrees(&Side::BOTH))),
    }
    let has_one_mode = !riskset.is_two_mode();
    let applies =
        [true, history.is_directed() && has_one_mode, has_one_mode, !run.members.is_empty()];
    let kinds = ["repeats", "reciprocation", "closed_triads", "repeated_sets"]
        .into_iter()
        .zip(shares(history, past, log));
    found.extend(kinds.zip(applies).filter(|(_, applies)| *applies).map(|(kind, _)| kind));
    if has_times {
        found
            .push(("waiting_time", quantiles(run.starts.windows(2).map(|pair| pair[1] - pair[0]))));
    }
    if history.end_points().is_some() {
        let lengths = run.ends.iter().zip(&run.starts).map(|(end, start)| end - start);
        found.push(("length", quantiles(lengths.filter(|length| !length.is_nan()))));
    }
    found
}

fn levels() -> impl Iterator<Item = f64> {
    (1..=PARTS).map(|part| part as f64 / PARTS as f64)
}

fn quantiles(values: impl Iterator<Item = f64>) -> Vec<(f64, f64)> {
    let mut values = Data::new(Vec::from_iter(values));
    levels().map(|level| (level, values.quantile(level))).collect()
}

/// Among the first events of `run`: the shares of dyads that repeat a tie, answer one and close a
/// two-path, and that of sets which repeat one. The dyads of one event share its weight.
fn shares(history: &History, past: usize, run: PastEvents) -> [Vec<(f64, f64)>; 4] {
    let (mut ties, mut sets, mut totals) =
        (FxHashSet::<Dyad>::default(), FxHashSet::default(), vec![[0.0; 4]]);
    let mut partners = [(); 2].map(|()| vec![Vec::<u32>::new(); history.actors().len()]);
    let all =
        (0..past).map(|it| (history.log(), it)).chain((0..run.events.len()).map(|it| (run, it)));
    for (index, (log, event)) in all.enumerate() {
        let sender = history.sender_of(&log.events[event]);
        let is_repeat =
            log.members_of(event).is_some_and(|members| !sets.insert((sender, members)));
        if index >= past {
            let (mut sums, share) =
                (totals[totals.len() - 1], 1.0 / log.dyads(event).count() as f64);
            sums[3] += f64::from(is_repeat);
            for dyad in log.dyads(event) {
                let (out, into) =
                    (&partners[0][dyad.sender as usize], &partners[1][dyad.receiver as usize]);
                let closes = match out.len() < into.len() {
                    true => {
                        out.iter().any(|&middle| ties.contains(&Dyad::new(middle, dyad.receiver)))
                    }
                    false => {
                        into.iter().any(|&middle| ties.contains(&Dyad::new(dyad.sender, middle)))
                    }
                };
                let kinds = [ties.contains(&dyad), ties.contains(&dyad.reversed()), closes];
                sums.iter_mut()
                    .zip(kinds)
                    .for_each(|(sum, holds)| *sum += share * f64::from(holds));
            }
            totals.push(sums);
        }
        for tie in log.dyads(event).flat_map(|it| it.orders(!history.is_directed())) {
            if ties.insert(tie) {
                partners[0][tie.sender as usize].push(tie.receiver);
                partners[1][tie.receiver as usize].push(tie.sender);
            }
        }
    }
    let count = |level: f64| (level * run.events.len() as f64).round();
    [0, 1, 2, 3].map(|kind| {
        levels().map(|level| (level, totals[count(level) as usize][kind] / count(level))).collect()
    })
}
