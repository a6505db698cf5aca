//! The likeliest next sets, and the scores of those that came.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::model::{LiveModel, Purpose};
use super::stream::{EventStream, Record};
use super::{Forecast, Predicted, Prediction};
use crate::data::{Moment, Row, When, first_dyad};
use crate::design::{Choice, Guide, Part};
use crate::sums::Standing;
use crate::support::{Control, Result, counted, limits, random_stream, refuse};

impl Forecast {
    /// The same model of sets, whose simulations draw the size of each from `sizes`.
    pub fn with_sizes(self, sizes: &[usize]) -> Result<Self> {
        if !self.has_part(Part::Set) {
            refuse!("sizes applies only to a model of sets");
        }
        let most = (self.history.actors().len() - usize::from(self.history.is_directed()))
            .min(limits::MEMBERS);
        if sizes.is_empty() || sizes.iter().any(|size| !(1..=most).contains(size)) {
            refuse!("sizes must hold numbers from 1 to {most}");
        }
        Ok(Self { sizes: Arc::from(sizes), ..self })
    }

    pub(super) fn predict_sets(
        &self,
        stream: &EventStream,
        moment: Moment,
        sender: Option<u32>,
        options: &Prediction,
        control: &Control,
    ) -> Result<Vec<Predicted>> {
        if sender.is_none() && self.history.is_directed() {
            refuse!("a model of sets predicts the receivers of a given sender=");
        }
        let sizes = self.history.members().iter().map(|it| it.len()).counts();
        let commonest =
            sizes.into_iter().max_by_key(|&(size, count)| (count, size)).map_or(1, |it| it.0);
        let mut state = self.after(stream, options, control)?;
        state.open(When::at(moment), false);
        let Some(choice) = state.choice_of_sets(sender, options.size.unwrap_or(commonest)) else {
            return Ok(Vec::new());
        };
        if !(1..=choice.len()).contains(&choice.size) {
            refuse!(
                "size is {}, but a set can be chosen among {}",
                choice.size,
                counted(choice.len(), "actor")
            );
        }
        let top_k = choice.count().min(options.top_k as f64);
        limits::check_memory_or(
            "listing these sets",
            top_k * (200 + 12 * choice.size) as f64,
            "lower top_k",
        )?;
        let predicted = |(members, log): (Vec<u32>, f64)| Predicted {
            row: Row { dyad: first_dyad(sender, &members), block: 0 },
            members: Some(members.into()),
            is_end: false,
            probability: log.exp(),
            rate: None,
        };
        let found = state.set_rates(choice)?.top_k(
            top_k.max(1.0) as usize,
            &mut random_stream(0, 0),
            control,
        )?;
        Ok(found.into_iter().take(options.top_k).map(predicted).collect())
    }

    /// Shows `visit` each record of some time points. If its set was at risk, it also gets its standing,
    /// and its ranks by frequency and by recency.
    pub(super) fn visit_sets(
        &self,
        stream: &EventStream,
        points: Range<usize>,
        control: &Control,
        mut visit: impl FnMut(&Record, Option<(Standing, [f64; 2])>),
    ) -> Result<()> {
        let mut state = LiveModel::new(self, &self.coefficients, &[], Purpose::Ranks, control)?;
        state.replay(stream, points.start, control)?;
        for point in points {
            state.open(When::at(stream.moments[point]), false);
            let random = &mut random_stream(0, point);
            for record in stream.at(point) {
                control.check()?;
                let members = record.members.as_deref().expect("it has a set");
                let choice =
                    state.choice_of_sets(self.history.sender_of(&record.event), members.len());
                let Some(choice) = choice.filter(|it| it.allows(members)) else {
                    visit(record, None);
                    continue;
                };
                let ranks = baseline_ranks(
                    &state.sets.as_ref().expect("it has sets").guide,
                    &choice,
                    members,
                );
                visit(record, Some((state.set_rates(choice)?.standing(members, random)?, ranks)));
            }
            state.record(stream.moments[point].reading, stream.at(point));
            control.advance(1);
        }
        Ok(())
    }
}

/// The ranks of a set by the number of its past events with this sender, and by the time of the latest.
fn baseline_ranks(guide: &Guide, choice: &Choice, members: &[u32]) -> [f64; 2] {
    let past = guide.alike(choice).map(|it| &it.sets);
    let own = past.and_then(|it| it.get(members)).copied().unwrap_or_default();
    let rivals =
        Vec::from_iter(past.into_iter().flatten().filter(|it| choice.allows(it.0)).map(|it| it.1));
    [0, 1].map(|by| {
        let greater = rivals.iter().filter(|it| it[by] > own[by]).count() as f64;
        let equal = match own[by] {
            0 => choice.count() - greater,
            _ => rivals.iter().filter(|it| it[by] == own[by]).count() as f64,
        };
        greater + (equal + 1.0) / 2.0
    })
}
