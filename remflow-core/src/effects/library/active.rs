//! The effects of duration models on what is going on now.
//!
//! Each is an effect that counts events, run on a history in which an end takes back its start.

use super::{degrees, inertia, triads};
use crate::design::Unary;
use crate::effects::{Built, Effect};
use crate::formula::Family::Active;
use crate::support::Result;

const fn of_active(
    effect: Effect,
    name: &'static str,
    summary: &'static str,
    value: &'static str,
) -> Effect {
    Effect { name, summary, value, family: Active, proportion: None, own: &[], ..effect }
        .defined_by("remstats")
}

fn at_least_one(count: Built) -> Result<Built> {
    count.try_map(|count| Ok(count.map(Unary::Positive)))
}

pub(super) const TIE: Effect = Effect {
    build: |cx| (inertia::INERTIA.build)(cx).and_then(at_least_one),
    ..of_active(inertia::INERTIA, "activeTie", "The dyad has an active event.", "B(i,j)")
};

pub(super) const RECIPROCAL_TIE: Effect = Effect {
    build: |cx| (inertia::RECIPROCITY.build)(cx).and_then(at_least_one),
    ..of_active(
        inertia::RECIPROCITY,
        "activeReciprocalTie",
        "The reverse dyad has an active event.",
        "B(j,i)",
    )
};

pub(super) const OUTDEGREE_SENDER: Effect = of_active(
    degrees::OUTDEGREE_SENDER,
    "activeOutdegreeSender",
    "The active events from the sender.",
    "out(i)",
);

pub(super) const INDEGREE_RECEIVER: Effect = of_active(
    degrees::INDEGREE_RECEIVER,
    "activeIndegreeReceiver",
    "The active events to the receiver.",
    "in(j)",
);

pub(super) const TOTALDEGREE_SENDER: Effect = of_active(
    degrees::TOTALDEGREE_SENDER,
    "activeTotaldegreeSender",
    "The active events of the sender.",
    "deg(i)",
);

pub(super) const TOTALDEGREE_RECEIVER: Effect = of_active(
    degrees::TOTALDEGREE_RECEIVER,
    "activeTotaldegreeReceiver",
    "The active events of the receiver.",
    "deg(j)",
);

pub(super) const TOTALDEGREE_DYAD: Effect = of_active(
    degrees::TOTALDEGREE_DYAD,
    "activeTotaldegreeDyad",
    "The sum of the two actors' active events.",
    "deg(i) + deg(j)",
)
.directed_only();

pub(super) const DEGREE_DYAD: Effect = of_active(
    degrees::TOTALDEGREE_DYAD,
    "activeDegreeDyad",
    "The sum of the two actors' active events.",
    "deg(i) + deg(j)",
)
.undirected_only();

pub(super) const DEGREE_MIN: Effect = of_active(
    degrees::DEGREE_MIN,
    "activeDegreeMin",
    "The smaller of the two actors' numbers of active events.",
    "min(deg(i), deg(j))",
);

pub(super) const DEGREE_MAX: Effect = of_active(
    degrees::DEGREE_MAX,
    "activeDegreeMax",
    "The larger of the two actors' numbers of active events.",
    "max(deg(i), deg(j))",
);

pub(super) const OTP: Effect = of_active(
    triads::OTP,
    "activeSharedPartners_otp",
    "Outgoing two-paths of active events.",
    "sum over h of B(i,h) B(h,j)",
)
.of_ties();

pub(super) const ITP: Effect = of_active(
    triads::ITP,
    "activeSharedPartners_itp",
    "Incoming two-paths of active events.",
    "sum over h of B(j,h) B(h,i)",
)
.of_ties();

pub(super) const OSP: Effect = of_active(
    triads::OSP,
    "activeSharedPartners_osp",
    "Others to whom both have an active event.",
    "sum over h of B(i,h) B(j,h)",
)
.of_ties();

pub(super) const ISP: Effect = of_active(
    triads::ISP,
    "activeSharedPartners_isp",
    "Others from whom both have an active event.",
    "sum over h of B(h,i) B(h,j)",
)
.of_ties();

pub(super) const SP: Effect = of_active(
    triads::SP,
    "activeSharedPartners",
    "Others with whom both have an active event.",
    "sum over h of B(i,h) B(j,h)",
)
.of_ties();
