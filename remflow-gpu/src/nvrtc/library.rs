//! The functions of `nvrtc.h`, taken from the very file that was opened.

use std::error::Error as _;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::sync::Arc;

use libloading::Library;
use remflow_core::Result;

use super::{Compiler, Version};
use crate::device::unavailable;

pub(super) type ProgramHandle = *mut c_void;
type Status = c_int;
type Text = *const c_char;

/// The function that gives the size of one of a program's results, and the one that copies it.
type Output = (
    unsafe extern "C" fn(ProgramHandle, *mut usize) -> Status,
    unsafe extern "C" fn(ProgramHandle, *mut c_char) -> Status,
);

#[derive(Debug)]
pub(super) struct Nvrtc {
    pub target_count: unsafe extern "C" fn(*mut c_int) -> Status,
    pub targets: unsafe extern "C" fn(*mut c_int) -> Status,
    pub create: unsafe extern "C" fn(
        *mut ProgramHandle,
        Text,
        Text,
        c_int,
        *const Text,
        *const Text,
    ) -> Status,
    pub compile: unsafe extern "C" fn(ProgramHandle, c_int, *const Text) -> Status,
    pub destroy: unsafe extern "C" fn(*mut ProgramHandle) -> Status,
    pub log: Output,
    pub cubin: Output,
    version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status,
    error_name: unsafe extern "C" fn(Status) -> Text,
}

impl Compiler {
    /// Opens `builtins`, which some versions do not find by themselves, and then `file`.
    ///
    /// # Safety
    /// They must be NVIDIA's libraries, since opening them runs their code.
    pub unsafe fn open(builtins: &[PathBuf], file: &PathBuf) -> Result<Self> {
        // SAFETY: the caller vouches for the files.
        let nvrtc = unsafe { Nvrtc::open(builtins, file) }.map_err(|error| {
            let reason = error.source().map_or(error.to_string(), ToString::to_string);
            unavailable(format!("{} cannot be loaded ({reason})", file.display()))
        })?;
        let mut version = Version(0, 0);
        // SAFETY: the call writes two integers.
        nvrtc.check(unsafe { (nvrtc.version)(&mut version.0, &mut version.1) })?;
        Ok(Self { version, nvrtc: Arc::new(nvrtc) })
    }
}

impl Nvrtc {
    /// # Safety
    /// As for [`Compiler::open`].
    unsafe fn open(
        builtins: &[PathBuf],
        file: &PathBuf,
    ) -> std::result::Result<Self, libloading::Error> {
        // SAFETY: the caller vouches for the files. Each field has the type that `nvrtc.h`
        // declares, and the libraries are never closed once a function is kept.
        unsafe {
            let builtins = builtins.iter().map(|file| Library::new(file));
            let builtins = builtins.collect::<std::result::Result<Vec<_>, _>>()?;
            let library = Library::new(file)?;
            let nvrtc = Self {
                target_count: *library.get("nvrtcGetNumSupportedArchs")?,
                targets: *library.get("nvrtcGetSupportedArchs")?,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                version: *library.get("nvrtcVersion")?,
                error_name: *library.get("nvrtcGetErrorString")?,
            };
            std::mem::forget((builtins, library));
            Ok(nvrtc)
        }
    }

    pub fn check(&self, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NVRTC has a static text for every status, known or not.
        let name = unsafe { CStr::from_ptr((self.error_name)(status)) };
        Err(unavailable(format!("NVRTC reports {}", name.to_string_lossy())))
    }

    /// # Safety
    /// `program` must be one that this library made and has not destroyed.
    pub unsafe fn read(&self, program: ProgramHandle, (size_of, copy): Output) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the caller vouches for the program, and the buffer has the size asked for.
        unsafe {
            self.check(size_of(program, &mut size))?;
            let mut bytes = vec![0u8; size];
            if size > 0 {
                self.check(copy(program, bytes.as_mut_ptr().cast()))?;
            }
            Ok(bytes)
        }
    }
}
