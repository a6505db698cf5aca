//! `remflow._native`: converts arguments, releases the interpreter and calls the core.

mod attribute;
mod backends;
mod calls;
mod columns;
mod diagnostics;
mod fit;
mod forecast;
mod formula;
mod history;
#[cfg(target_os = "linux")]
mod huge_pages;
mod inference;
mod input;
mod likelihood;
mod progress;
mod remote;
mod saving;
mod statistics;
mod term_effects;
mod windows;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::attribute::{PyAttributeFit, fit_attribute};
    #[pymodule_export]
    use crate::backends::{backend_names, describe_backend, gpus, offer_nvrtc};
    #[pymodule_export]
    use crate::calls::{check_memory, check_size};
    #[pymodule_export]
    use crate::columns::{PyCovariates, canonical_labels};
    #[pymodule_export]
    use crate::diagnostics::{diagnose, row_residuals};
    #[pymodule_export]
    use crate::fit::{PyFit, dyads_of_levels, fit, joined_fields};
    #[pymodule_export]
    use crate::forecast::{PyForecast, evaluate};
    #[pymodule_export]
    use crate::formula::{column_name, effects, parse_formula};
    #[pymodule_export]
    use crate::history::{PyEvents, PyHistory, epoch_instants};
    #[pymodule_export]
    use crate::inference::{
        effects_over_time, likelihood_difference, lr_test, score_test, test_constant_effects,
        wald_test,
    };
    #[pymodule_export]
    use crate::input::{
        PyRoles, PyTexts, first_list, is_clock_time, position_of, read_ids, simplified,
    };
    #[pymodule_export]
    use crate::likelihood::{PyLikelihood, log_likelihood, plan};
    #[pymodule_export]
    use crate::remote::PyShard;
    #[pymodule_export]
    use crate::saving::{from_json, schema_version, to_json};
    #[pymodule_export]
    use crate::statistics::PyStatistics;
    #[pymodule_export]
    use crate::term_effects::{effect, effect_names, effect_sizes};
    #[pymodule_export]
    use crate::windows::{PyWindowFits, fit_windows};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const RUSTC: &str = env!("REMFLOW_RUSTC");
    #[pymodule_export]
    const COMMIT: &str = env!("REMFLOW_COMMIT");
}
