//! Two ways to give a predictor the pair part that [`LiveExpression::write`] leaves out.

use super::expression::LiveExpression;
use super::values::LiveValues;
use crate::data::{Dyad, Side};
use crate::design::{NOT_AT_RISK, RawValues};
use crate::sums::{PairRates, PairTerms, Predictor};
use crate::support::{Result, limits};

/// What a row takes in a predictor that lists it.
const BYTES_PER_ROW: f64 = 48.0;

/// Refuses to [`list`] the rows of `out` if they would not fit in memory.
pub(super) fn check_size(out: &Predictor) -> Result<()> {
    let at_risk = |parts: &[f64]| parts.iter().filter(|&&it| it > NOT_AT_RISK).count();
    let senders = at_risk(&out.senders[out.active.start as usize..out.active.end as usize]);
    let rows = (senders * at_risk(&out.receivers)) >> u8::from(out.is_mirrored);
    if rows <= 2 * out.listed.capacity() {
        return Ok(());
    }
    let what = format!("listing all {rows} rows of the risk set, as these effects require,");
    let advice = "try one sender, or a smaller risk set";
    limits::check_memory_or(&what, rows as f64 * BYTES_PER_ROW, advice)
}

/// Lists all rows at risk, which serves any purpose.
pub(super) fn list(expression: &mut LiveExpression, values: &LiveValues, out: &mut Predictor) {
    let mut row = Vec::new();
    out.dyads.clear();
    out.listed.clear();
    for sender in out.active.clone().filter(|&it| out.senders[it as usize] > NOT_AT_RISK) {
        expression.row(values, sender, &mut row);
        let first = if out.is_mirrored { sender as usize } else { 0 };
        for (receiver, value, own) in itertools::izip!(0.., &row, &out.receivers).skip(first) {
            // A huge pair part of an actor and itself could outweigh that it is no row.
            if receiver != sender && value.min(*own) > NOT_AT_RISK {
                out.dyads.push(Dyad::new(sender, receiver));
                out.listed.push(out.senders[sender as usize] + value);
            }
        }
    }
    (out.has_background, out.is_mirrored) = (false, false);
}

/// Keeps the background, with a table by classes of actors. That serves all but draws.
pub(super) fn by_classes(
    expression: &mut LiveExpression,
    values: &LiveValues,
    point: usize,
    mut pairs: Box<PairRates>,
    out: &mut Predictor,
) -> Result<()> {
    expression.add_pairs(values, |at| out.dyads[at], &mut out.listed);
    if std::mem::take(&mut expression.has_new_pairs) {
        pairs.made = None;
    }
    pairs.renew(&mut LivePairs { expression, values }, point, [&out.senders, &out.receivers])?;
    (out.has_background, out.pairs) = (false, Some(pairs));
    Ok(())
}

struct LivePairs<'a> {
    expression: &'a mut LiveExpression,
    values: &'a LiveValues,
}

impl PairTerms for LivePairs<'_> {
    fn class(&self, side: Side, actor: u32, key: &mut Vec<u64>) {
        let leaves = self.expression.pair_program().into_iter().flat_map(|it| it.leaves_of(side));
        key.extend(leaves.map(|leaf| self.values.of_actor(actor, leaf).to_bits()));
    }

    fn add(&mut self, sender: u32, receivers: &[u32], sums: &mut [f64]) -> f64 {
        self.expression.add_pairs(self.values, |at| Dyad::new(sender, receivers[at]), sums);
        sums.iter().fold(0.0, |size, term| size.max(term.abs()))
    }
}
