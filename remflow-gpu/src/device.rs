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
    let driver = driver()?;
    let count = CudaContext::device_count().map_err(failure)?;
    if count == 0 {
        return Err(unavailable("the NVIDIA driver finds no GPU"));
    }
    let compiler = Compiler::load(driver)?;
    (0..count).map(|number| describe(number, driver, compiler).map_err(failure)).collect()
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
fn describe(
    number: i32,
    driver: Version,
    compiler: Compiler,
) -> std::result::Result<Device, DriverError> {
    let handle = result::device::get(number)?;
    // SAFETY: the driver has just returned this handle.
    let (major, minor, memory_bytes) = unsafe {
        (
            result::device::get_attribute(
                handle,
                Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            )?,
            result::device::get_attribute(
                handle,
                Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )?,
            result::device::total_mem(handle)?,
        )
    };
    Ok(Device {
        number: number as usize,
        name: result::device::get_name(handle)?,
        memory_bytes,
        architecture: 10 * major + minor,
        cuda_version: driver.to_string(),
        nvrtc_version: compiler.version.to_string(),
    })
}

/// A GPU that is ready for work.
#[derive(Debug)]
pub(crate) struct Gpu {
    pub device: Device,
    pub context: Arc<CudaContext>,
    pub compiler: Compiler,
    pub speed: Speed,
}

impl Gpu {
    /// A context takes most of a second to make, so it stays for the life of the process.
    pub fn open(number: usize) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Arc<Gpu>>> = Mutex::new(Vec::new());
        let driver = driver()?;
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = open.iter().find(|gpu| gpu.device.number == number) {
            return Ok(gpu.clone());
        }
        let (devices, compiler) = (devices()?, Compiler::load(driver)?);
        let Some(device) = devices.get(number).cloned() else {
            let known: Vec<_> = devices.iter().map(Device::to_string).collect();
            return Err(unavailable(format!("there is only {}", known.join(", "))));
        };
        compiler.check_target(&device)?;
        let context = CudaContext::new(number).map_err(failure)?;
        #[expect(unsafe_code)]
        // SAFETY: each buffer is used only on the stream of the queue that made it, in order.
        unsafe {
            context.disable_event_tracking();
        }
        let speed = Speed::of(&context, device.architecture).map_err(failure)?;
        let gpu = Arc::new(Self { device, context, compiler, speed });
        open.push(gpu.clone());
        Ok(gpu)
    }

    pub fn free_bytes(&self) -> Result<usize> {
        check_process()?;
        self.context.mem_get_info().map(|(free, _)| free).map_err(failure)
    }
}

pub(crate) fn unavailable(reason: impl Into<String>) -> Error {
    Error::BackendUnavailable(reason.into())
}

pub(crate) fn failure(error: DriverError) -> Error {
    if error.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY {
        return out_of_memory("");
    }
    let [name, text] = [error.error_name(), error.error_string()]
        .map(|text| text.map_or("unknown".into(), |text| text.to_string_lossy()));
    unavailable(format!("the NVIDIA driver reports {name} ({text})"))
}

pub(crate) fn out_of_memory(detail: &str) -> Error {
    Error::Limit(format!(
        "the GPU is out of memory{detail}; end other programs that use it, or use backend='cpu'"
    ))
}
