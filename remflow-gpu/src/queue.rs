//! One likelihood's stream of work on a GPU, and the memory that it holds there.

use std::sync::Arc;
use std::time::Instant;

use bytesize::ByteSize;
use cudarc::driver::sys::CUresult;
use cudarc::driver::{
    CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg,
    ValidAsZeroBits,
};
use cudarc::nvrtc::Ptx;
use rayon::prelude::*;
use remflow_core::Result;
use remflow_core::likelihood::backend::Usage;

use crate::cache;
use crate::device::{Gpu, check_process, failure, out_of_memory};
use crate::source::BLOCK;

pub(crate) trait Element: DeviceRepr + ValidAsZeroBits + Copy + Default + Send {}
impl<T: DeviceRepr + ValidAsZeroBits + Copy + Default + Send> Element for T {}

/// A kernel's argument: a number or an address on the device.
pub(crate) type Word = u64;

pub(crate) struct DeviceBuffer<T> {
    slice: CudaSlice<T>,
    address: Word,
}

impl<T> DeviceBuffer<T> {
    pub fn len(&self) -> usize {
        self.slice.len()
    }

    /// The address of an element.
    pub fn at(&self, index: usize) -> Word {
        assert!(index <= self.slice.len());
        self.address + (index * size_of::<T>()) as Word
    }
}

pub(crate) struct Queue {
    gpu: Arc<Gpu>,
    stream: Arc<CudaStream>,
    pub usage: Usage,
}

impl Queue {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let stream = gpu.context()?.new_stream().map_err(failure)?;
        Ok(Self { gpu: gpu.clone(), stream, usage: Usage::default() })
    }

    pub fn kernels<const N: usize>(
        &mut self,
        source: &str,
        names: [&str; N],
    ) -> Result<[CudaFunction; N]> {
        Ok(self.kernels_of_each(&[source.into()], names)?.remove(0))
    }

    /// The sources are compiled side by side.
    pub fn kernels_of_each<const N: usize>(
        &mut self,
        sources: &[String],
        names: [&str; N],
    ) -> Result<Vec<[CudaFunction; N]>> {
        let (started, gpu) = (Instant::now(), &self.gpu);
        let compile = |it: &String| cache::cubin(&gpu.compiler, it, gpu.device.architecture);
        let load = |cubin| {
            let module =
                self.stream.context().load_module(Ptx::from_binary(cubin)).map_err(failure)?;
            let kernels = names.iter().map(|name| module.load_function(name).map_err(failure));
            let kernels: Vec<_> = kernels.collect::<Result<_>>()?;
            Ok(std::array::from_fn(|at| kernels[at].clone()))
        };
        let cubins: Vec<_> = sources.par_iter().map(compile).collect::<Result<_>>()?;
        let kernels = cubins.into_iter().map(load).collect();
        self.usage.compile_seconds += started.elapsed().as_secs_f64();
        kernels
    }

    pub fn zeros<T: Element>(&mut self, length: usize) -> Result<DeviceBuffer<T>> {
        // The driver refuses to allocate nothing.
        let length = length.max(1);
        let slice = self.stream.alloc_zeros::<T>(length).map_err(|error| match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => self.no_room_for(length * size_of::<T>()),
            _ => failure(error),
        })?;
        self.usage.device_bytes += slice.num_bytes() as u64;
        let address = slice.device_ptr(&self.stream).0;
        Ok(DeviceBuffer { slice, address })
    }

    /// Makes room for `length` elements. The content is lost if it grows.
    pub fn reserve<T: Element>(
        &mut self,
        buffer: &mut DeviceBuffer<T>,
        length: usize,
    ) -> Result<()> {
        if length > buffer.slice.len() {
            let old = std::mem::replace(buffer, self.zeros(length)?);
            self.usage.device_bytes -= old.slice.num_bytes() as u64;
        }
        Ok(())
    }

    fn no_room_for(&self, bytes: usize) -> remflow_core::Error {
        let [needed, free] =
            [self.usage.device_bytes + bytes as u64, self.gpu.free_bytes().unwrap_or(0) as u64];
        let [needed, free] = [needed, self.usage.device_bytes + free].map(ByteSize);
        let device = &self.gpu.device;
        out_of_memory(&format!(": this model needs {needed} or more, and {device} has {free} free"))
    }

    pub fn upload<T: Element>(&mut self, values: &[T]) -> Result<DeviceBuffer<T>> {
        let mut buffer = self.zeros(values.len())?;
        self.write(&mut buffer, 0, values)?;
        Ok(buffer)
    }

    /// The driver has taken `values` when this returns, since they are not in pinned memory.
    pub fn write<T: Element>(
        &mut self,
        buffer: &mut DeviceBuffer<T>,
        start: usize,
        values: &[T],
    ) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        self.usage.uploaded_bytes += size_of_val(values) as u64;
        self.stream.memcpy_htod(values, &mut buffer.slice.slice_mut(start..)).map_err(failure)
    }

    /// Waits for all earlier work.
    pub fn read<T: Element>(
        &mut self,
        buffer: &DeviceBuffer<T>,
        start: usize,
        out: &mut [T],
    ) -> Result<()> {
        self.usage.downloaded_bytes += size_of_val(out) as u64;
        let source = buffer.slice.slice(start..start + out.len());
        self.stream.memcpy_dtoh(&source, out).map_err(failure)?;
        self.wait()
    }

    pub fn wait(&self) -> Result<()> {
        check_process()?;
        self.stream.synchronize().map_err(failure)
    }

    /// Starts at least `threads` threads, in whole blocks.
    ///
    /// # Safety
    /// `arguments` must be those of the kernel, and their addresses must be of this queue's
    /// buffers, with all the elements that the kernel reads or writes.
    #[expect(unsafe_code)]
    pub unsafe fn launch(
        &mut self,
        kernel: &CudaFunction,
        threads: usize,
        arguments: &[Word],
    ) -> Result<()> {
        let blocks = u32::try_from(threads.div_ceil(BLOCK)).expect("the layout bounds a launch");
        let shape = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (BLOCK as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        self.usage.launches += 1;
        let mut launch = self.stream.launch_builder(kernel);
        for argument in arguments {
            launch.arg(argument);
        }
        // SAFETY: the caller vouches for the arguments. A buffer is freed in the stream's order.
        unsafe { launch.launch(shape) }.map(drop).map_err(failure)
    }
}

impl Drop for Queue {
    /// The driver hands freed buffers back to other programs only when a stream is waited for.
    fn drop(&mut self) {
        let _ = self.wait();
    }
}

/// An array of numbers and addresses as [`Word`]s.
macro_rules! words {
    ($($value:expr),+ $(,)?) => { [$($value as $crate::queue::Word),+] };
}
pub(crate) use words;
