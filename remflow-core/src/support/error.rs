//! Errors and warnings, and the wording that their messages share.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The result of a fallible call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call gave no result. Messages use the caller's labels and say what to do.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Data or an option has a value that cannot be used.
    #[error("{0}")]
    Input(String),
    /// A formula cannot be parsed.
    #[error("formula, position {position}: {problem}")]
    Syntax {
        /// The character at which parsing stopped, counted from 1.
        position: usize,
        /// What is wrong there.
        problem: String,
    },
    /// The request is larger than a stated limit.
    #[error("{0}")]
    Limit(String),
    /// Statistics that never vary have no coefficient to estimate.
    #[error(
        "constant statistics: {}. They never differ {}, so their effects cannot be estimated; drop them",
        listed(names),
        if *ordinal { "between the rows of a risk set" } else { "between rows or time points" }
    )]
    Constant {
        /// The statistics.
        names: Vec<String>,
        /// Whether time is ordinal, so that only differences within a risk set count.
        ordinal: bool,
    },
    /// Some statistics are linear combinations of others.
    #[error(
        "collinear statistics: {}. One is a linear combination of the others; drop one of them",
        listed(names)
    )]
    Collinear {
        /// The statistics that take part.
        names: Vec<String>,
    },
    /// The request has a meaning, but this version cannot carry it out.
    #[error("{0}")]
    Unsupported(String),
    /// The backend that was asked for cannot run here.
    #[error("{0}")]
    BackendUnavailable(String),
    /// [`Control::cancel`](super::control::Control::cancel) was called.
    #[error("the computation was interrupted")]
    Interrupted,
}

impl Error {
    /// Says which sequence, effect or argument an error of the input is about.
    pub(crate) fn about(self, subject: &str) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{subject}: {message}")),
            other => other,
        }
    }

    /// Names the effect that an input error is about.
    pub(crate) fn within(self, effect: &str) -> Self {
        self.about(&format!("{effect}()"))
    }
}

/// Returns early with an [`Error::Input`].
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::support::Error::Input(format!($($message)*))) };
}
pub(crate) use refuse;

/// Something about a result that needs the caller's attention.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// The text for the user.
    pub message: String,
}

/// What a [`Warning`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum WarningKind {
    /// Input was dropped, reordered or read in a way that the caller may not expect.
    Input,
    /// Observed dyads were added to a manual risk set.
    CompletedRiskSet,
    /// A name works but has a better replacement.
    Deprecated,
    /// A spelling stands for another effect than it seems to.
    Misleading,
    /// The optimiser found no maximum.
    Convergence,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: String) -> Self {
        Self { kind, message }
    }

    pub(crate) fn convergence(message: String) -> Self {
        Self::new(WarningKind::Convergence, message)
    }

    pub(crate) fn input(message: String) -> Self {
        Self::new(WarningKind::Input, message)
    }
}

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

/// The user's text in quotes, on one line and cut to 80 characters.
pub(crate) fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(80).collect();
    let more = if shown.len() < text.len() { "..." } else { "" };
    format!("'{}{more}'", shown.replace(char::is_control, " "))
}

/// At most ten quoted items.
pub(crate) fn listed(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(10).map(|item| quoted(item.as_ref())).join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// "1 row", "2 rows".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The error for a name that is not among `known`, with the nearest one if that is close.
pub(crate) fn unknown(what: &str, name: &str, known: &[&str]) -> Error {
    let typed = name.chars().take(80).collect::<String>().to_lowercase();
    let distance = |known: &str| {
        let known = known.to_lowercase();
        let is_part =
            typed.len().min(known.len()) >= 3 && (known.contains(&typed) || typed.contains(&known));
        // The name of a statistic has suffixes, as `inertia.log1p` does.
        let stem = known.split('.').next().unwrap_or_default();
        let is_close =
            |it: &str| strsim::osa_distance(&typed, it) <= typed.len().max(it.len()).div_ceil(3);
        (is_part || is_close(&known) || is_close(stem))
            .then(|| strsim::osa_distance(&typed, &known))
    };
    let nearest = known
        .iter()
        .filter_map(|it| Some((distance(it)?, it)))
        .min_by_key(|it| it.0)
        .map(|it| it.1);
    let mut message = format!("unknown {what} {}", quoted(name));
    if let Some(nearest) = nearest {
        message += &format!("; did you mean {}?", quoted(nearest));
    }
    if (1 + usize::from(nearest.is_some())..=10).contains(&known.len()) {
        let stop = if nearest.is_some() { "" } else { "." };
        message += &format!("{stop} The choices are {}", listed(known));
    }
    Error::Input(message)
}
