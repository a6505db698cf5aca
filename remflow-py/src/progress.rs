//! The progress of a long call, on a terminal or in a notebook.

use std::time::Instant;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pyo3::prelude::*;
use remflow_core::Control;

/// It disappears when it is dropped.
pub enum Bar {
    /// indicatif draws on standard error, and only if that is a terminal.
    Terminal(ProgressBar),
    Notebook(Py<PyAny>, Instant),
}

impl Bar {
    pub fn new(py: Python<'_>, started: Instant) -> PyResult<Self> {
        let own = py.import("remflow._render.progress")?.call_method0("notebook_bar")?;
        if !own.is_none() {
            return Ok(Self::Notebook(own.unbind(), started));
        }
        let style = ProgressStyle::with_template("remflow: {msg} {wide_bar} {percent}% {elapsed}");
        let bar = ProgressBar::new(1).with_style(style.expect("the template is valid"));
        Ok(Self::Terminal(
            bar.with_elapsed(started.elapsed()).with_finish(ProgressFinish::AndClear),
        ))
    }

    pub fn draw(&self, py: Python<'_>, control: &Control) -> PyResult<()> {
        let progress = control.progress();
        let total = progress.total.max(1);
        match self {
            Self::Terminal(bar) => {
                bar.set_length(total as u64);
                bar.set_position(progress.done as u64);
                bar.set_message(progress.stage);
            }
            Self::Notebook(bar, started) => {
                let percent = 100 * progress.done.min(total) / total;
                bar.call_method1(
                    py,
                    "draw",
                    (progress.stage, percent, started.elapsed().as_secs()),
                )?;
            }
        }
        Ok(())
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Self::Notebook(bar, _) = self {
            // A bar that stays is no reason to lose the result.
            Python::try_attach(|py| drop(bar.call_method0(py, "clear")));
        }
    }
}
