//! Finds the driver and its GPUs. cudarc panics on a missing library, so this probes first.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudarc::driver::{CudaContext, DriverError, result};
use remflow_core::{Error, Result};

use crate::cost::Speed;
use crate::nvrtc::{Compiler, Version};

const OLDEST_DRIVER: Version = Version(12, 0);

/// A GPU that the driver lists.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// The N of `"cuda:N"`.
    pub number: usize,
    /// Its model.
    pub name: String,
    /// All of its memory.
    pub memory_bytes: usize,
    /// Its compute capability: 90 for 9.0.
    pub architecture: i32,
    /// The newest CUDA that the driver serves.
    pub cuda_version: String,
    /// The version of the compiler of the kernels.
    pub nvrtc_version: String,
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cuda:{} ({})", self.number, self.name)
    }
}

/// The GPUs of this machine, or what is missing to use one. It takes no memory on any of them.
pub fn devices() -> Result<Vec<Device>> {
    Ok(devices_and_compiler()?.0)
}

fn devices_and_compiler() -> Result<(Vec<Device>, Compiler)> {
    let driver = driver()?;
    let count = CudaContext::device_count().map_err(failure)?;
    if count == 0 {
        return Err(unavailable("the NVIDIA driver finds no GPU"));
    }
    let compiler = Compiler::load(driver)?;
    let devices = (0..count).map(|number| describe(number, driver, &compiler).map_err(failure));
    Ok((devices.collect::<Result<_>>()?, compiler))
}

/// The process that started the driver.
static OWNER: OnceLock<u32> = OnceLock::new();

pub(crate) fn check_process() -> Result<()> {
    if *OWNER.get_or_init(std::process::id) == std::process::id() {
        return Ok(());
    }
    Err(unavailable("CUDA does not survive a fork; start worker processes with 'spawn'"))
}

#[expect(unsafe_code)]
fn driver() -> Result<Version> {
    // SAFETY: this opens NVIDIA's driver library, whose initialisers have no preconditions.
    if !unsafe { sys::is_culib_present() } {
        return Err(unavailable("no NVIDIA driver (libcuda) is installed"));
    }
    check_process()?;
    result::init().map_err(|error| match error.0 {
        sys::CUresult::CUDA_ERROR_NO_DEVICE => unavailable("the NVIDIA driver finds no GPU"),
        sys::CUresult::CUDA_ERROR_STUB_LIBRARY => unavailable(
            "the libcuda that was found is the CUDA toolkit's stub (error 34), not a driver; take \
             the folder `stubs` off LD_LIBRARY_PATH, and check that a driver is installed",
        ),
        _ => failure(error),
    })?;
    let mut code = 0;
    // SAFETY: the library is present, and the call writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut code) }.result().map_err(failure)?;
    let version = Version(code / 1000, code % 1000 / 10);
    if version < OLDEST_DRIVER {
        return Err(unavailable(format!(
            "the NVIDIA driver serves CUDA {version}, and {OLDEST_DRIVER} is the least; update it"
        )));
    }
    Ok(version)
}

#[expect(unsafe_code)]
pub(crate) fn attribute(number: usize, which: Attribute) -> std::result::Result<i32, DriverError> {
    let handle = result::device::get(number as i32)?;
    // SAFETY: the driver has just returned this handle.
    unsafe { result::device::get_attribute(handle, which) }
}

#[expect(unsafe_code)]
fn describe(
    number: i32,
    driver: Version,
    compiler: &Compiler,
) -> std::result::Result<Device, DriverError> {
    let (handle, number) = (result::device::get(number)?, number as usize);
    let major = attribute(number, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(number, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Ok(Device {
        number,
        name: result::device::get_name(handle)?,
        // SAFETY: the driver has just returned this handle.
        memory_bytes: unsafe { result::device::total_mem(handle) }?,
        architecture: 10 * major + minor,
        cuda_version: driver.to_string(),
        nvrtc_version: compiler.version.to_string(),
    })
}

/// A GPU that the kernels can be compiled for. It takes no memory there until work needs some.
#[derive(Debug)]
pub(crate) struct Gpu {
    pub device: Device,
    pub compiler: Compiler,
    pub speed: Speed,
}

impl Gpu {
    pub fn find(number: usize) -> Result<Self> {
        let (devices, compiler) = devices_and_compiler()?;
        let Some(device) = devices.get(number).cloned() else {
            let known: Vec<_> = devices.iter().map(Device::to_string).collect();
            return Err(unavailable(format!("there is only {}", known.join(", "))));
        };
        compiler.check_target(&device)?;
        Ok(Self { speed: Speed::of(&device).map_err(failure)?, device, compiler })
    }

    /// A context takes most of a second to make, so it stays for the life of the process.
    pub fn context(&self) -> Result<Arc<CudaContext>> {
        static OPEN: Mutex<Vec<Arc<CudaContext>>> = Mutex::new(Vec::new());
        check_process()?;
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(context) = open.iter().find(|it| it.ordinal() == self.device.number) {
            return Ok(context.clone());
        }
        let context = CudaContext::new(self.device.number).map_err(failure)?;
        #[expect(unsafe_code)]
        // SAFETY: each buffer is used only on the stream of the queue that made it, in order.
        unsafe {
            context.disable_event_tracking();
        }
        open.push(context.clone());
        Ok(context)
    }

    pub fn free_bytes(&self) -> Result<usize> {
        self.context()?.mem_get_info().map(|(free, _)| free).map_err(failure)
    }
}

pub(crate) fn unavailable(reason: impl Into<String>) -> Error {
    Error::BackendUnavailable(reason.into())
}

pub(crate) fn failure(error: DriverError) -> Error {
    if error.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY {
        return out_of_memory("");
    }
    let text = error.error_string().map(|text| format!(" ({})", text.to_string_lossy()));
    unavailable(format!("the NVIDIA driver reports {:?}{}", error.0, text.unwrap_or_default()))
}

pub(crate) fn out_of_memory(detail: &str) -> Error {
    Error::Limit(format!(
        "the GPU is out of memory{detail}; end other programs that use it, or use backend='cpu'"
    ))
}
