//! Draws more sets than are kept, where the guide is poor.
//!
//! If the model is wrong, as that of any real data is, a sample biases the fit in proportion to the
//! variance of its total rate. So a first fit of the whole model measures that variance for each size
//! of set. Sets are then drawn until they are worth several times `samp_num` draws from the model
//! itself, and thinned to about `samp_num` by their rates under the first fit.

use super::chosen::{Chooser, PILOT_STEPS, Pilot, spread};
use crate::design::{Expr, RowCursor};
use crate::support::{Control, Result};

/// Rare heavy sets make the bias larger than a measured variance suggests. On real e-mail, this many
/// times the draws brought it below the Monte Carlo error.
const MARGIN: f64 = 4.0;
const LARGEST_FACTOR: f64 = 16.0;

/// The further sets have at most this many members and pairs together.
const MOST_PARTS: f64 = 4e7;

/// A first fit on fewer events for each statistic would tell which sets are the observed ones.
const EVENTS_PER_STATISTIC: usize = 20;

/// Sizes are pooled as 1, 2, 3 to 4, 5 to 8 and so on.
const CLASSES: usize = usize::BITS as usize;

fn class(size: usize) -> usize {
    size.next_power_of_two().ilog2() as usize
}

pub(super) struct Oversampling {
    pub pilot: Pilot,
    /// For each class of sizes, how many sets are drawn for one that is kept.
    factors: [usize; CLASSES],
}

impl Oversampling {
    /// For the `steps` whose sets are drawn, unless none would gain.
    pub fn plan(
        chooser: &Chooser,
        exprs: Vec<Expr>,
        steps: &[usize],
        control: &Control,
    ) -> Result<Option<Self>> {
        let (columns, draws) = (chooser.columns, chooser.sampling.rows as f64);
        let mut parts = [0.0; CLASSES];
        for size in steps.iter().map(|&step| columns.observed(step).len()) {
            parts[class(size)] += draws * columns.program.parts(size) as f64;
        }
        let room = MOST_PARTS / columns.history().membership().map_or(1, |it| it.count) as f64;
        let per_step = parts.iter().sum::<f64>() / steps.len() as f64;
        let piloted = spread(steps, PILOT_STEPS.min((room / per_step) as usize));
        let has_room = parts.iter().any(|&it| it > 0.0 && it <= room);
        if !has_room || exprs.is_empty() || piloted.len() < EVENTS_PER_STATISTIC * exprs.len() {
            return Ok(None);
        }
        // Draws of their own keep the first fit independent of the sample.
        let sets = chooser.sets(&piloted, !chooser.sampling.seed, control)?;
        let (pilot, design) = Pilot::fit(columns, exprs, &piloted, Some(sets.clone()), control)?;
        let (mut variances, mut counts) = ([0.0; CLASSES], [0.0; CLASSES]);
        let mut cursor = RowCursor::new(&design);
        for (step, own) in sets.iter().enumerate() {
            let logs = cursor.rows(step).predictors(&pilot.beta)?;
            variances[class(own.size)] += own.relative_variance(&logs);
            counts[class(own.size)] += 1.0;
        }
        // A size that the first fit has not met is a rare one, and so probably hard to guide.
        let wanted = std::array::from_fn(|at| match counts[at] {
            0.0 => LARGEST_FACTOR,
            count => (MARGIN * draws * variances[at] / count).clamp(1.0, LARGEST_FACTOR),
        });
        let factors = within(wanted, &parts, room);
        let gains = factors.iter().zip(parts).any(|(&factor, parts)| factor > 1 && parts > 0.0);
        Ok(gains.then_some(Self { pilot, factors }))
    }

    /// How many sets of this size are drawn for one that is kept.
    pub fn factor(&self, size: usize) -> usize {
        self.factors[class(size)]
    }
}

/// Whole factors in proportion to the `wanted` ones, as far as `room` allows for the further `parts`.
fn within(wanted: [f64; CLASSES], parts: &[f64; CLASSES], room: f64) -> [usize; CLASSES] {
    let shares = std::iter::successors(Some(1.0), |share| Some(0.9 * share));
    let mut factors = shares.map(|share| wanted.map(|it| ((share * it) as usize).max(1)));
    let further = |own: &[usize]| -> f64 {
        own.iter().zip(parts).map(|(&factor, parts)| (factor - 1) as f64 * parts).sum()
    };
    factors.find(|own| further(own) <= room).expect("factors of 1 take no room")
}
