//! What observed and simulated histories are compared in.

use rustc_hash::FxHashSet;
use statrs::statistics::{Data, OrderStatistics};

use super::simulate::Run;
use crate::data::{Dyad, Event, History, Side};

/// Each summary is taken at 1, 2, ... of this many equal parts.
const PARTS: usize = 10;

/// Each summary's name and, at each share, its value. `run` follows the events `past`.
pub(super) fn of(
    history: &History,
    past: &[Event],
    run: &Run,
) -> Vec<(&'static str, Vec<(f64, f64)>)> {
    let (riskset, mut found) = (history.riskset(), Vec::new());
    let degrees = |sides: &[Side]| {
        let mut degrees = vec![0.0; history.actors().len()];
        for (event, side) in itertools::iproduct!(&run.events, sides) {
            degrees[side.actor(event.dyad) as usize] += 1.0;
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
    let applies = [true, history.is_directed() && !riskset.is_two_mode(), !riskset.is_two_mode()];
    let kinds = ["repeats", "reciprocation", "closed_triads"].into_iter().zip(shares(
        history,
        past,
        &run.events,
    ));
    found.extend(kinds.zip(applies).filter(|(_, applies)| *applies).map(|(kind, _)| kind));
    if !history.is_ordinal() {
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

/// Among the first events: the shares that repeat a tie, answer one, and close a two-path.
fn shares(history: &History, past: &[Event], events: &[Event]) -> [Vec<(f64, f64)>; 3] {
    let (mut ties, mut totals) = (FxHashSet::<Dyad>::default(), vec![[0.0; 3]]);
    let mut partners = [(); 2].map(|()| vec![Vec::<u32>::new(); history.actors().len()]);
    for (index, &Event { dyad, .. }) in past.iter().chain(events).enumerate() {
        let (out, into) =
            (&partners[0][dyad.sender as usize], &partners[1][dyad.receiver as usize]);
        if index >= past.len() {
            let closes = match out.len() < into.len() {
                true => out.iter().any(|&middle| ties.contains(&Dyad::new(middle, dyad.receiver))),
                false => into.iter().any(|&middle| ties.contains(&Dyad::new(dyad.sender, middle))),
            };
            let (kinds, before) = (
                [ties.contains(&dyad), ties.contains(&dyad.reversed()), closes],
                totals[totals.len() - 1],
            );
            totals.push(std::array::from_fn(|kind| before[kind] + f64::from(kinds[kind])));
        }
        for tie in dyad.orders(!history.is_directed()) {
            if ties.insert(tie) {
                partners[0][tie.sender as usize].push(tie.receiver);
                partners[1][tie.receiver as usize].push(tie.sender);
            }
        }
    }
    let count = |level: f64| (level * events.len() as f64).round();
    [0, 1, 2].map(|kind| {
        levels().map(|level| (level, totals[count(level) as usize][kind] / count(level))).collect()
    })
}
