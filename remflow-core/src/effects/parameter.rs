//! The arguments of effects, and those that many share.

/// An argument of an effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: &'static str,
    /// What it means, in whole sentences.
    pub about: &'static str,
    /// What it takes.
    pub kind: ParameterKind,
    /// Whether it can be given by position.
    pub positional: bool,
}

/// What a [`Parameter`] takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    /// True or false, with its default.
    Flag(bool),
    /// Text.
    Text,
    /// One of some names, with its default.
    Choice(&'static str),
    /// One of these names, by default the first.
    OneOf(&'static [&'static str]),
    /// A number.
    Number,
    /// A number, a length of time or a pair of those.
    Length,
    /// A table, a matrix or a list.
    Data,
    /// The name of a network, or one for each leg of a path.
    Networks,
    /// A level of a variable, which is text or a number.
    Level,
    /// Arithmetic on effects, as text.
    Expression,
}

impl Parameter {
    pub(super) const VARIABLE: Self =
        Self::new("variable", ParameterKind::Text, "The column of the table that it reads.");
    pub(super) const SCALING: Self = Self::new(
        "scaling",
        ParameterKind::Choice("none"),
        "'std' standardises the values over the risk set at each instant. 'prop' makes them a \
         proportion. Not every effect has both.",
    );
    pub(super) const CONSIDER_TYPE: Self = Self::new(
        "consider_type",
        ParameterKind::Choice("ignore"),
        "'ignore' pools the types of events. 'separate' gives a column for each type of past event, \
         and 'interact' one for each of those and each type of row.",
    );
    pub(super) const TRANSFORM: Self = Self::named(
        "transform",
        ParameterKind::Text,
        "'log1p' takes log(1 + value), 'sqrt' its root, and 'binary' is 1 where it is positive.",
    );
    pub(super) const MEMORY: Self = Self::named(
        "memory",
        ParameterKind::Text,
        "Which past events count: 'full', 'window', 'interval' or 'decay'. By default it is the \
         memory of remstats.",
    );
    pub(super) const MEMORY_VALUE: Self = Self::named(
        "memory_value",
        ParameterKind::Length,
        "The length of the window, the bounds of the intervals, or the half-life, which may be \
         'estimate'. A length is a number of time units, or text such as '7 days' or '50 events'.",
    );
    pub(super) const NETWORK: Self = Self::named(
        "network",
        ParameterKind::Text,
        "The name of a network to read in place of the modelled events.",
    );
    pub(super) const EXPRESSION: Self = Self::new(
        "expression",
        ParameterKind::Expression,
        "One effect, or arithmetic on effects and numbers, such as 'inertia / outdegreeSender'.",
    );
    pub(super) const OVER: Self = Self::named(
        "over",
        ParameterKind::OneOf(&["sum", "mean", "min", "max"]),
        "In a model of hyperevents, how the values of a set's members or pairs are joined: 'sum', \
         'mean', 'min' or 'max'.",
    );
    pub(super) const NAME: Self =
        Self::named("name", ParameterKind::Text, "The name of its column in tables and plots.");

    pub(super) const fn new(name: &'static str, kind: ParameterKind, about: &'static str) -> Self {
        Self { name, about, kind, positional: true }
    }

    pub(super) const fn named(
        name: &'static str,
        kind: ParameterKind,
        about: &'static str,
    ) -> Self {
        Self { name, about, kind, positional: false }
    }
}
