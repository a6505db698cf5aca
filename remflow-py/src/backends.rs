//! What can run here.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use remflow_core::likelihood::backend::BACKEND_NAMES;

use crate::calls::OrRaise;

#[pyfunction]
pub fn backend_names() -> &'static [&'static str] {
    BACKEND_NAMES
}

/// The name and the device of the backend that `selector` stands for.
#[pyfunction]
pub fn describe_backend(py: Python<'_>, selector: &str) -> PyResult<(&'static str, String)> {
    let describe = || remflow_gpu::select_backend(selector).map(|it| (it.name(), it.device()));
    py.detach(describe).or_raise()
}

#[pyfunction]
pub fn gpus(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyDict>>> {
    let describe = |device: remflow_gpu::Device| {
        let fields = PyDict::new(py);
        fields.set_item("device", device.to_string())?;
        fields.set_item("name", device.name)?;
        fields.set_item("memory_bytes", device.memory_bytes)?;
        fields.set_item("architecture", device.architecture)?;
        fields.set_item("cuda", device.cuda_version)?;
        fields.set_item("nvrtc", device.nvrtc_version)?;
        Ok(fields)
    };
    py.detach(remflow_gpu::devices).or_raise()?.into_iter().map(describe).collect()
}

#[pyfunction]
#[expect(unsafe_code)]
pub fn offer_nvrtc(major: i32, libraries: Vec<PathBuf>) {
    // SAFETY: the package passes only the files of NVIDIA's wheels, which the user installed.
    unsafe { remflow_gpu::offer_nvrtc(major, libraries) }
}
