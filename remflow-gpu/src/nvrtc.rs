//! Compiles kernels with NVRTC.
//!
//! It makes cubins, which any driver of the same major version loads. PTX would need a driver at
//! least as new as the compiler.

#![expect(unsafe_code, reason = "cudarc has no safe way to a cubin or to the compiler's log")]

use std::ffi::{CStr, CString};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;
use remflow_core::{Error, Result};

use crate::device::{Device, unavailable};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub i32, pub i32);

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

struct Search {
    offers: Vec<(i32, Vec<PathBuf>)>,
    found: Option<Compiler>,
}

static SEARCH: Mutex<Search> = Mutex::new(Search { offers: Vec::new(), found: None });

/// Names a copy of NVRTC that is not on the loader's path, such as one from a Python wheel.
///
/// `libraries` are its files in the order in which to open them: the builtins, then the compiler.
/// They are opened once a GPU is needed, if theirs is the newest `major` that the driver serves.
///
/// # Safety
/// The files must be NVIDIA's libraries, since opening them runs their code.
pub unsafe fn offer_nvrtc(major: i32, libraries: Vec<PathBuf>) {
    SEARCH.lock().unwrap_or_else(PoisonError::into_inner).offers.push((major, libraries));
}

/// Proof that NVRTC is loaded.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Compiler {
    pub version: Version,
}

pub(crate) struct Compiled {
    pub cubin: Vec<u8>,
    /// The registers and spills of each kernel.
    pub log: String,
}

impl Compiler {
    /// A compiler whose cubins a driver of this version loads.
    pub fn load(driver: Version) -> Result<Self> {
        let mut search = SEARCH.lock().unwrap_or_else(PoisonError::into_inner);
        let compiler = search.found.map_or_else(|| Self::find(&search.offers, driver), Ok)?;
        search.found = Some(compiler);
        if compiler.version.0 > driver.0 {
            let version = compiler.version;
            return Err(missing(&format!("NVRTC {version} is newer than the driver"), driver));
        }
        Ok(compiler)
    }

    fn find(offers: &[(i32, Vec<PathBuf>)], driver: Version) -> Result<Self> {
        let offer = offers.iter().filter(|(major, _)| *major <= driver.0).max();
        for path in offer.into_iter().flat_map(|(_, libraries)| libraries) {
            // SAFETY: the caller of `offer_nvrtc` vouched for the file.
            let library = unsafe { libloading::Library::new(path) }
                .map_err(|_| missing(&format!("{} cannot be loaded", path.display()), driver))?;
            // cudarc finds it by its name for as long as it is open.
            std::mem::forget(library);
        }
        // SAFETY: this opens NVIDIA's library, whose initialisers have no preconditions.
        if !unsafe { sys::is_culib_present() } {
            return Err(missing("NVRTC, which compiles the kernels, is missing", driver));
        }
        let mut version = Version(0, 0);
        // SAFETY: the library is present, and the call writes two integers.
        unsafe { sys::nvrtcVersion(&mut version.0, &mut version.1) }.result().map_err(failure)?;
        if version.0 < 12 {
            return Err(missing(&format!("NVRTC {version} is too old"), driver));
        }
        Ok(Self { version })
    }

    pub fn check_target(self, device: &Device) -> Result<()> {
        let mut count = 0;
        // SAFETY: the first call writes one integer, and the second as many as the first said.
        let targets = unsafe {
            sys::nvrtcGetNumSupportedArchs(&mut count).result().map_err(failure)?;
            let mut targets = vec![0; count as usize];
            sys::nvrtcGetSupportedArchs(targets.as_mut_ptr()).result().map_err(failure)?;
            targets
        };
        if targets.contains(&device.architecture) {
            return Ok(());
        }
        Err(unavailable(format!(
            "NVRTC {} cannot compile for {device}, which is sm_{}; it knows {targets:?}",
            self.version, device.architecture
        )))
    }

    pub fn options(architecture: i32) -> [String; 3] {
        [format!("-arch=sm_{architecture}"), "--std=c++17".into(), "--ptxas-options=-v".into()]
    }

    pub fn compile(self, source: &str, architecture: i32) -> Result<Compiled> {
        let source = CString::new(source).expect("kernels have no zero byte");
        let program = result::create_program(&source, Some(c"remflow.cu")).map_err(failure)?;
        // SAFETY: the program is valid until it is destroyed, last. Each buffer has the size that
        // NVRTC asked for, and it ends the log with a zero byte.
        let (log, cubin) = unsafe {
            let status = result::compile_program(program, &Self::options(architecture));
            let log = result::get_program_log(program)
                .map(|log| CStr::from_ptr(log.as_ptr()).to_string_lossy().into_owned());
            let cubin = status.and_then(|()| {
                let mut size = 0;
                sys::nvrtcGetCUBINSize(program, &mut size).result()?;
                let mut cubin = vec![0u8; size];
                sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result().map(|()| cubin)
            });
            result::destroy_program(program).map_err(failure)?;
            (log.map_err(failure)?, cubin)
        };
        match cubin {
            Ok(cubin) => Ok(Compiled { cubin, log }),
            Err(error) => Err(unavailable(format!("NVRTC reports {:?}: {log}", error.0))),
        }
    }
}

fn missing(problem: &str, driver: Version) -> Error {
    let remedy = match driver.0 {
        12 => "`pip install nvidia-cuda-nvrtc-cu12` for this CUDA 12 driver",
        _ => "remflow's extra [cuda], or `pip install nvidia-cuda-nvrtc`",
    };
    unavailable(format!("{problem}; install {remedy}"))
}

fn failure(error: NvrtcError) -> Error {
    unavailable(format!("NVRTC reports {:?}", error.0))
}
