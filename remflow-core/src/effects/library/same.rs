//! Homophily: whether two actors are in the same group.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::actor_covariates::PARAMETERS;
use crate::data::Dyad;
use crate::design::{Binary, Expr};
use crate::effects::attributes::{Setting, Timeline};
use crate::effects::context::Context;
use crate::effects::missing::Unknown;
use crate::effects::{Built, Effect};
use crate::formula::Family::Covariate;
use crate::support::Result;

pub(super) const SAME: Effect = Effect::new(
    Covariate,
    "same",
    "Whether the two actors have the same value, which may be text.",
    "1 if x(i) = x(j)",
    same,
)
.defined_by("remstats")
.taking(PARAMETERS);

/// More pairs than this are compared when they are read, not listed.
const MOST_PAIRS: u64 = 20_000_000;

fn same(cx: &Context) -> Result<Built> {
    let timeline = cx.actor_timeline(None, Unknown::Unmatched)?;
    let riskset = cx.history().riskset();
    // Listed pairs cost a changed actor a visit to its own group, and classes one to every group.
    // A forecast of coordination has no classes, and would visit every dyad.
    let actors = cx.actor_count() as u64;
    let values = timeline.settings.iter().map(|it| it.value.to_bits()).unique().count() as u64;
    let has_classes = !(cx.is_forecast() && cx.history().is_of_mutual_choices());
    let mut budget = MOST_PAIRS.min(actors * if has_classes { values } else { actors - 1 } / 2);
    let mut groups = Groups::new(cx.actor_count());
    let is_affordable = |setting: &Setting<u32>| {
        groups.assign(setting, |_, _| budget = budget.saturating_sub(1));
        budget > 0
    };
    if riskset.is_full() && !riskset.is_two_mode() && timeline.settings.iter().all(is_affordable) {
        return listed_pairs(cx, timeline).map(Built::from);
    }
    Ok(cx.record_attribute(timeline)?.combine(Binary::Equal).into())
}

fn listed_pairs(cx: &Context, mut timeline: Timeline<u32>) -> Result<Expr> {
    let mut groups = Groups::new(cx.actor_count());
    cx.record_cells(move |update, cells| {
        for setting in timeline.due(update) {
            groups.assign(setting, |dyad, value| cells.set(dyad, value));
        }
    })
}

struct Groups {
    /// The bits of each actor's value.
    of: Vec<Option<u64>>,
    members: FxHashMap<u64, Vec<u32>>,
}

impl Groups {
    fn new(actors: usize) -> Self {
        Self { of: vec![None; actors], members: FxHashMap::default() }
    }

    /// Moves an actor, and calls `set` for each dyad whose value changes.
    fn assign(&mut self, setting: &Setting<u32>, mut set: impl FnMut(Dyad, f64)) {
        // Adding zero makes -0 and 0 one group.
        let (actor, group) = (setting.owner, (setting.value + 0.0).to_bits());
        let old = self.of[actor as usize].replace(group);
        if old == Some(group) {
            return;
        }
        for (group, value) in old.map(|old| (old, 0.0)).into_iter().chain([(group, 1.0)]) {
            let members = self.members.entry(group).or_default();
            members.retain(|&member| member != actor);
            for &member in &*members {
                set(Dyad::new(actor, member), value);
                set(Dyad::new(member, actor), value);
            }
        }
        self.members.entry(group).or_default().push(actor);
    }
}
