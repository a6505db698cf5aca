//! Compiles kernels with NVRTC.
//!
//! It makes cubins, which any driver of the same major version loads. PTX would need a driver at
//! least as new as the compiler.

#![expect(unsafe_code, reason = "cudarc cannot be told which copy of NVRTC to call")]

mod library;
mod search;

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use library::{Nvrtc, ProgramHandle};
use remflow_core::Result;
pub use search::offer_nvrtc;

use crate::device::{Device, unavailable};

/// From this version on, NVRTC keeps what it compiles in the driver's cache.
const FIRST_WITH_CACHE: Version = Version(12, 9);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub i32, pub i32);

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// One copy of NVRTC, loaded.
#[derive(Debug, Clone)]
pub(crate) struct Compiler {
    pub version: Version,
    nvrtc: Arc<Nvrtc>,
}

pub(crate) struct Compiled {
    pub cubin: Vec<u8>,
    /// The registers and spills of each kernel.
    pub log: String,
}

impl Compiler {
    pub fn check_target(&self, device: &Device) -> Result<()> {
        let (nvrtc, mut count) = (&self.nvrtc, 0);
        // SAFETY: the first call writes one integer, and the second as many as the first said.
        let targets = unsafe {
            nvrtc.check((nvrtc.target_count)(&mut count))?;
            let mut targets = vec![0; count as usize];
            nvrtc.check((nvrtc.targets)(targets.as_mut_ptr()))?;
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

    pub fn options(&self, architecture: i32) -> Vec<String> {
        let mut options = vec![format!("-arch=sm_{architecture}")];
        options.extend(["--std=c++17", "--ptxas-options=-v"].map(String::from));
        // A hit there would leave the log empty, and remflow has a cache of its own.
        options.extend((self.version >= FIRST_WITH_CACHE).then(|| "--no-cache".into()));
        options
    }

    pub fn compile(&self, source: &str, architecture: i32) -> Result<Compiled> {
        let text = |text: &str| CString::new(text).expect("kernels have no zero byte");
        let options = Vec::from_iter(self.options(architecture).iter().map(|option| text(option)));
        let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        let (nvrtc, source, name) = (&self.nvrtc, text(source), c"remflow.cu".as_ptr());
        let mut program: ProgramHandle = null_mut();
        // SAFETY: the texts outlive the calls, and the program is valid until it is destroyed, last.
        let (status, log, cubin) = unsafe {
            nvrtc.check((nvrtc.create)(&mut program, source.as_ptr(), name, 0, null(), null()))?;
            let status = (nvrtc.compile)(program, options.len() as i32, options.as_ptr());
            let (log, cubin) = (nvrtc.read(program, nvrtc.log), nvrtc.read(program, nvrtc.cubin));
            nvrtc.check((nvrtc.destroy)(&mut program))?;
            (status, log?, cubin)
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        match nvrtc.check(status) {
            Ok(()) => Ok(Compiled { cubin: cubin?, log: log.into_owned() }),
            Err(error) => Err(unavailable(format!("{error} (version {}): {log}", self.version))),
        }
    }
}
