//! Fixed effects of the event's type.

use crate::design::Expr;
use crate::effects::context::Context;
use crate::effects::{Built, Effect};
use crate::formula::Family::Covariate;
use crate::support::{Result, refuse};

pub(super) const FE_TYPE: Effect = Effect::new(
    Covariate,
    "FEtype",
    "One indicator for each type but the first. Needs a risk set extended by type.",
    "1 if the row has that type",
    indicators,
)
.defined_by("remstats");

fn indicators(cx: &Context) -> Result<Built> {
    let blocks = cx.history().riskset().blocks();
    if blocks == 1 {
        refuse!("needs at least two event types and extend_riskset_by_type=True");
    }
    let [zero, one] = [0.0, 1.0].map(Expr::constant);
    let indicator = |(kind, name): (usize, &String)| {
        (
            format!("_{name}"),
            (0..blocks).map(|block| if block == kind { &one } else { &zero }).cloned().collect(),
        )
    };
    Ok(Built::ByBlock(cx.history().types().iter().enumerate().skip(1).map(indicator).collect()))
}
