//! The options that effects share, and the families that settle which of them an effect takes.

use crate::support::option_enum;

option_enum! {
    /// How a statistic is put on a common scale.
    pub enum Scaling for "scaling" {
        /// It is left as it is.
        None = "none",
        /// It becomes a share.
        Proportion = "prop",
        /// It gets mean 0 and standard deviation 1 over each risk set.
        Standardised = "std",
    }
}

option_enum! {
    /// How the types of events split a statistic.
    pub(crate) enum TypeSplit for "consider_type" {
        Ignore = "ignore",
        Separate = "separate",
        Interact = "interact",
    }
}

option_enum! {
    /// A function that is applied to a count.
    pub enum Transform for "transform" {
        /// log(1 + x).
        Log1p = "log1p",
        /// √x.
        Sqrt = "sqrt",
        /// 1 if x > 0, and else 0.
        Binary = "binary",
    }
}

/// What an effect reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// The weights of the events in memory.
    Counts,
    /// The order and times of past events.
    Order,
    /// The caller's tables.
    Covariate,
    /// The events of a duration model that have started and not ended.
    Active,
    /// Other effects.
    Algebra,
}

option_enum! {
    /// How the values of the members of a set, or of its pairs, become one value.
    pub(crate) enum Over for "over" {
        /// Their sum.
        Sum = "sum",
        /// Their mean.
        Mean = "mean",
        /// The smallest.
        Min = "min",
        /// The largest.
        Max = "max",
    }
}
