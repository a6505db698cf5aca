//! The steps of a frame in which a time point has none or several.

use std::ops::Range;

use crate::history::History;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Share {
    /// One event's choice of a receiver.
    Choice(usize),
    /// A piece of the waiting time, by its first reading. The last piece has the events.
    Piece { from: f64, length: f64, is_last: bool },
}

#[derive(Debug, PartialEq)]
pub(super) struct Steps {
    pub list: Vec<(usize, Share)>,
    /// For each selected time point, its number of steps.
    pub counts: Vec<usize>,
}

impl Steps {
    pub fn of_choices(history: &History, points: Range<usize>) -> Self {
        Self::new(points, |point| history.scorable(point).map(Share::Choice).collect())
    }

    /// Each waiting time is split at the rising readings `cuts`.
    pub fn of_pieces(history: &History, points: Range<usize>, cuts: &[f64]) -> Self {
        Self::new(points, |point| {
            let (start, end) = (history.start_of_wait(point), history.readings()[point]);
            let [first, last] = [start, end].map(|bound| cuts.partition_point(|&cut| cut <= bound));
            let bounds = [&[start], &cuts[first..last], &[end]].concat();
            let piece = |(at, own): (usize, &[f64])| Share::Piece {
                from: own[0],
                length: own[1] - own[0],
                is_last: first + at == last,
            };
            bounds.windows(2).enumerate().map(piece).collect()
        })
    }

    fn new(points: Range<usize>, shares: impl Fn(usize) -> Vec<Share>) -> Self {
        let mut steps = Self { list: Vec::new(), counts: Vec::new() };
        for point in points {
            let shares = shares(point);
            steps.counts.push(shares.len());
            steps.list.extend(shares.into_iter().map(|share| (point, share)));
        }
        steps
    }
}
