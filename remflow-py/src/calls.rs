//! What all calls share: errors, warnings and Ctrl-C.

use std::any::Any;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use remflow_core::support::WarningKind;
use remflow_core::{Control, Error, Warning};

use crate::progress::Bar;

pyo3::import_exception!(remflow.errors, InputError);
pyo3::import_exception!(remflow.errors, UnsupportedError);
pyo3::import_exception!(remflow.errors, BackendUnavailable);

/// How often a waiting call looks for signals and redraws its progress.
pub const POLL: Duration = Duration::from_millis(50);

/// A call shows progress once it has run this long.
pub const QUIET: Duration = Duration::from_secs(1);

/// Turns the core's errors into the package's exceptions.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for remflow_core::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::Unsupported(message) => UnsupportedError::new_err(message),
            Error::BackendUnavailable(message) => BackendUnavailable::new_err(message),
            other => InputError::new_err(other.to_string()),
        })
    }
}

/// Reads a struct of the core's options from dicts, lists and plain values.
pub fn extracted<T: serde::de::DeserializeOwned>(given: &Bound<PyAny>) -> PyResult<T> {
    pythonize::depythonize(given).map_err(|error| InputError::new_err(error.to_string()))
}

/// Pickles hold some results as JSON.
pub fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> PyResult<T> {
    // By way of a value, so that a message names no place in a text that the user never saw.
    serde_json::from_str(text)
        .and_then(serde_json::from_value)
        .map_err(|error| InputError::new_err(error.to_string()))
}

pub fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

/// Each as the name of its Python category and its text.
pub type Warnings = Vec<(&'static str, String)>;

pub fn warnings(warnings: &[Warning]) -> Warnings {
    let category = |kind| match kind {
        WarningKind::Deprecated => "deprecated",
        WarningKind::Misleading => "future",
        _ => "user",
    };
    warnings.iter().map(|warning| (category(warning.kind), warning.message.clone())).collect()
}

/// Refuses work in Python that would not fit in memory.
#[pyfunction]
pub fn check_memory(what: &str, bytes: f64, advice: &str) -> PyResult<()> {
    remflow_core::support::limits::check_memory_or(what, bytes, advice).or_raise()
}

/// Refuses a history before Python has copied its columns.
#[pyfunction]
pub fn check_size(events: usize, actors: usize) -> PyResult<()> {
    remflow_core::support::limits::check_size(events, actors).or_raise()
}

/// By default there is a thread for each core.
pub fn control(threads: Option<usize>) -> Control {
    let all_cores = || std::thread::available_parallelism().map_or(1, usize::from);
    Control::with_threads(threads.unwrap_or_else(all_cores))
}

/// [`watched`], on threads that end with the call.
pub fn interruptible<T: Send + 'static>(
    py: Python<'_>,
    threads: Option<usize>,
    quiet: Duration,
    work: impl FnOnce(&Control) -> remflow_core::Result<T> + Send + 'static,
) -> PyResult<T> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let work = |control: &Control| crate::huge_pages::releasing_after(|| work(control));
    watched(py, &control(threads), quiet, work)
}

/// Runs `work` on other threads, while this one watches for Ctrl-C and, after `quiet`, draws
/// progress. Ctrl-C returns at once, and the work ends alone at its next check.
pub fn watched<T: Send + 'static>(
    py: Python<'_>,
    control: &Control,
    quiet: Duration,
    work: impl FnOnce(&Control) -> remflow_core::Result<T> + Send + 'static,
) -> PyResult<T> {
    let work = Box::new(|control: &Control| Ok(Box::new(work(control)?) as AnyResult));
    Ok(*watched_any(py, control, quiet, work)?.downcast().expect("the work has this result"))
}

/// A thread and a channel for each type of result would be slow to compile.
type AnyResult = Box<dyn Any + Send>;
type AnyWork = Box<dyn FnOnce(&Control) -> remflow_core::Result<AnyResult> + Send>;

fn watched_any(
    py: Python<'_>,
    control: &Control,
    quiet: Duration,
    work: AnyWork,
) -> PyResult<AnyResult> {
    let ((sender, receiver), own) = (channel(), control.clone());
    std::thread::Builder::new().spawn(move || drop(sender.send(work(&own))))?;
    py.detach(|| wait(receiver, control, quiet))
}

/// The same for work on Python's own memory, which Ctrl-C has to wait for.
pub fn interruptible_borrowing<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl FnOnce(&Control) -> remflow_core::Result<T> + Send,
) -> PyResult<T> {
    let ((sender, receiver), control) = (channel(), &control(threads));
    py.detach(|| {
        std::thread::scope(|scope| {
            let worker = std::thread::Builder::new()
                .spawn_scoped(scope, move || drop(sender.send(work(control))))?;
            let outcome = wait(receiver, control, QUIET);
            // Joining keeps the scope from raising a panic that has been reported.
            drop(worker.join());
            outcome
        })
    })
}

fn wait<T>(
    receiver: Receiver<remflow_core::Result<T>>,
    control: &Control,
    quiet: Duration,
) -> PyResult<T> {
    let (started, mut bar) = (Instant::now(), None);
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(result) => return result.or_raise(),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(PyRuntimeError::new_err("internal error in remflow; please report it"));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        // The signal may also come while Python draws the bar of a notebook.
        let watch = |py: Python<'_>| {
            py.check_signals()?;
            if bar.is_none() && started.elapsed() >= quiet {
                bar = Some(Bar::new(py, started)?);
            }
            bar.iter().try_for_each(|bar| bar.draw(py, control))
        };
        if let Some(Err(signal)) = Python::try_attach(watch) {
            control.cancel();
            return Err(signal);
        }
    }
}
