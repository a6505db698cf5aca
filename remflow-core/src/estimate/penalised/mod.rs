//! Penalised fits: the elastic net, and approximate Bayesian shrinkage.

mod descent;
mod elastic_net;
mod folds;
mod gibbs;
mod path;
mod shrinkage;
mod spread;

use serde::Deserialize;

use crate::support::{Warning, listed};

pub use elastic_net::{ElasticNet, LambdaRule};
pub use folds::{CrossValidation, Folds};
pub use path::Path;
pub use shrinkage::{Shrinkage, ShrinkagePrior, Shrunk};

/// Which statistics are penalised. By default all whose values are not only 0 and 1.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Penalised {
    /// These are spared too.
    pub except: Vec<String>,
    /// These are penalised in any case.
    pub also: Vec<String>,
}

impl Penalised {
    fn select(
        &self,
        names: &[String],
        is_binary: &[bool],
        warnings: &mut Vec<Warning>,
    ) -> Vec<bool> {
        let unknown = Vec::from_iter(
            self.except.iter().chain(&self.also).filter(|name| !names.contains(name)),
        );
        if !unknown.is_empty() {
            let (unknown, names) = (listed(unknown), listed(names));
            warnings.push(Warning::input(format!(
                "the penalty names {unknown}, but the statistics are {names}"
            )));
        }
        let is_penalised = |(name, &is_binary): (&String, &bool)| {
            self.also.contains(name) || !(is_binary || self.except.contains(name))
        };
        names.iter().zip(is_binary).map(is_penalised).collect()
    }
}

fn nothing_penalised() -> Warning {
    Warning::input(
        "no statistic is penalised, since 0/1 statistics are spared by default; name them in 'penalized'".to_owned(),
    )
}
