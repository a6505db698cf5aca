//! The effects that count all past events of a row's own actors or dyad, which a fixed effect of
//! those biases.

use crate::data::Side;
use crate::design::ColumnFactor;
use crate::formula::{Memory, Value};

/// Whose events are counted.
pub(crate) enum Counted {
    /// Those of the actor on a side, with those that it had on that side among them.
    OwnRole(Side),
    /// Those that an actor had on the other side.
    OtherRole,
    EitherActor,
    Dyad,
}

/// `None` if it forgets events, reads another network or counts something else.
pub(crate) fn lasting_count(factor: &ColumnFactor) -> Option<Counted> {
    let lasts = matches!(
        factor.memory,
        Memory::Full | Memory::Interval(_, f64::INFINITY) | Memory::EventInterval(_, f64::INFINITY)
    );
    let has = |name, value| factor.arguments.contains(&(name, value));
    match factor.effect {
        _ if !lasts || factor.arguments.iter().any(|it| it.0 == "network") => None,
        "outdegreeSender" | "totaldegreeSender" => Some(Counted::OwnRole(Side::Sender)),
        "indegreeReceiver" | "totaldegreeReceiver" => Some(Counted::OwnRole(Side::Receiver)),
        "subsetRepetition"
            if has("order", Value::Number(1.0)) && !has("own", Value::Bool(true)) =>
        {
            Some(Counted::OwnRole(Side::Receiver))
        }
        "indegreeSender" | "outdegreeReceiver" => Some(Counted::OtherRole),
        "totaldegreeDyad" | "degreeMin" | "degreeMax" | "degreeDiff" => Some(Counted::EitherActor),
        "inertia" => Some(Counted::Dyad),
        _ => None,
    }
}
