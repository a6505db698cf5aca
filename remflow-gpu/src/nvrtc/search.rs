//! Chooses among the copies of NVRTC: first those that were offered, then the loader's.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use remflow_core::{Error, Result};

use super::{Compiler, Version};
use crate::device::unavailable;

/// The major versions that compile the kernels, the newest first.
const MAJORS: [i32; 2] = [13, 12];

struct Search {
    offers: Vec<(i32, Vec<PathBuf>)>,
    found: Option<Compiler>,
}

static SEARCH: Mutex<Search> = Mutex::new(Search { offers: Vec::new(), found: None });

/// Names a copy of NVRTC that is not on the loader's path, such as one from a Python wheel.
///
/// `libraries` are its files in the order in which to open them: the builtins, then the compiler.
/// Once a GPU is needed, the first offer of the newest `major` that the driver serves is opened.
///
/// # Safety
/// The files must be NVIDIA's libraries, since opening them runs their code.
pub unsafe fn offer_nvrtc(major: i32, libraries: Vec<PathBuf>) {
    let offers = &mut SEARCH.lock().unwrap_or_else(PoisonError::into_inner).offers;
    offers.push((major, libraries));
    offers.sort_by_key(|(major, _)| Reverse(*major));
}

impl Compiler {
    /// A compiler whose cubins a driver of this version loads.
    pub fn load(driver: Version) -> Result<Self> {
        let mut search = SEARCH.lock().unwrap_or_else(PoisonError::into_inner);
        let compiler = match search.found.clone() {
            Some(compiler) => suited(compiler, driver),
            None => find(&search.offers, driver),
        };
        let remedy = match driver.0 {
            12 => "`pip install nvidia-cuda-nvrtc-cu12` for this CUDA 12 driver",
            _ => "remflow's extra [cuda], or `pip install nvidia-cuda-nvrtc`",
        };
        let compiler = compiler.map_err(|error| unavailable(format!("{error}; install {remedy}")));
        Ok(search.found.insert(compiler?).clone())
    }
}

/// The first copy that serves, or else what is wrong with the first that does not.
fn find(offers: &[(i32, Vec<PathBuf>)], driver: Version) -> Result<Compiler> {
    let offered = offers.iter().filter_map(|(major, libraries)| {
        let (file, builtins) = libraries.split_last()?;
        Some(match *major <= driver.0 {
            // SAFETY: the caller of `offer_nvrtc` vouched for the files.
            true => unsafe { Compiler::open(builtins, file) },
            false => Err(too_new(major)),
        })
    });
    // SAFETY: these are the names of NVIDIA's library, whose initialisers have no preconditions.
    let open = |name: String| unsafe { Compiler::open(&[], &name.into()) }.ok().map(Ok);
    let mut problem = None;
    for compiler in offered.chain(names(cfg!(windows)).into_iter().filter_map(open)) {
        match compiler.and_then(|compiler| suited(compiler, driver)) {
            Ok(compiler) => return Ok(compiler),
            Err(error) => problem = problem.or(Some(error)),
        }
    }
    Err(problem.unwrap_or_else(|| unavailable("NVRTC, which compiles the kernels, is missing")))
}

/// What to ask the loader for. On Windows, all minor versions share the name of the first.
fn names(is_windows: bool) -> Vec<String> {
    if is_windows {
        return MAJORS.map(|major| format!("nvrtc64_{major}0_0.dll")).into();
    }
    let numbered = MAJORS.map(|major| format!("libnvrtc.so.{major}"));
    numbered.into_iter().chain(["libnvrtc.so".into()]).collect()
}

fn suited(compiler: Compiler, driver: Version) -> Result<Compiler> {
    match compiler.version {
        version if version.0 > driver.0 => Err(too_new(version)),
        version if version.0 < MAJORS[MAJORS.len() - 1] => {
            Err(unavailable(format!("NVRTC {version} is too old")))
        }
        _ => Ok(compiler),
    }
}

fn too_new(version: impl std::fmt::Display) -> Error {
    unavailable(format!("NVRTC {version} is newer than the driver"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn windows_has_the_names_of_the_files_in_nvidias_wheels() {
        assert_eq!(super::names(true), ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]);
    }
}
