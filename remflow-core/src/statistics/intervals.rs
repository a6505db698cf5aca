//! A term with several intervals of memory stands for one term with each.

use itertools::Itertools;

use super::StatisticsOptions;
use crate::data::History;
use crate::effects::Call;
use crate::formula::{Family, Formula, Memory, Value};
use crate::support::Result;

/// The formula with one memory for each term. Faulty terms stay, to be reported when they are built.
pub(super) fn with_single_intervals(
    formula: &Formula,
    options: &StatisticsOptions,
    history: &History,
) -> Result<Formula> {
    let shared = [&[options.memory], options.later_intervals.as_slice()].concat();
    formula.expanded(|term| {
        let call = Call::new(term, history.unit_seconds(), &mut Vec::new());
        let Some(call) = call.ok().filter(|it| it.effect.family == Family::Counts) else {
            return vec![term.clone()];
        };
        let memories = match call
            .pasts()
            .map(|name| call.memories_of(name, &options.networks, &shared))
            .all_equal_value()
        {
            Ok(memories) if memories.len() > 1 => memories,
            _ => return vec![term.clone()],
        };
        let of_interval = |memory: &Memory| {
            let mut own = term.clone();
            own.named.retain(|it| !matches!(it.0.as_str(), "memory" | "memory_value" | "name"));
            own.named.extend(
                call.text("name")
                    .map(|name| ("name".into(), Value::Text(name.to_owned() + &memory.suffix()))),
            );
            own.with("memory", "interval").with("memory_value", memory.ages())
        };
        memories.iter().map(of_interval).collect()
    })
}
