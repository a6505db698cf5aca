//! Vector kernels, with the instruction set chosen at run time.

mod float32;
mod gram;
mod math;

use std::ops::{Deref, DerefMut};

use pulp::Arch;

pub(crate) use float32::{SINGLE_WIDTH, SingleSums};
pub(crate) use gram::FUSED_COLUMNS;

/// Slices given to a kernel have a multiple of this length: the widest vector, in floats.
pub(crate) const WIDTH: usize = 8;

/// The time points that the sweep evaluator handles side by side.
pub(crate) const LANES: usize = 16;

pub(crate) fn padded(length: usize) -> usize {
    length.next_multiple_of(WIDTH)
}

/// Asks for `values[index]` to be brought into cache. An index out of bounds does no harm.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T], index: usize) {
    request::<T, true>(values, index, 0);
}

/// The same for all cache lines that an item may lie in.
#[inline(always)]
pub(crate) fn prefetch_whole<T>(values: &[T], index: usize) {
    (0..size_of::<T>())
        .step_by(size_of::<CacheLine>())
        .for_each(|byte| request::<T, true>(values, index, byte));
    if align_of::<T>() < size_of::<CacheLine>() {
        request::<T, true>(values, index, size_of::<T>() - 1);
    }
}

/// The same for `length` floats from `first` on. Of more than 17, some are left out.
#[inline(always)]
pub(crate) fn prefetch_run(values: &[f64], first: usize, length: usize) {
    prefetch(values, first);
    if length > WIDTH + 1 {
        prefetch(values, first + length / 2);
    }
    prefetch(values, first + length.saturating_sub(1));
}

/// The same into the second level only, for data that are not needed soon.
#[inline(always)]
pub(crate) fn prefetch_far<T>(values: &[T], index: usize) {
    request::<T, false>(values, index, 0);
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn request<T, const IS_SOON: bool>(values: &[T], index: usize, byte: usize) {
    #[cfg(target_arch = "x86_64")]
    #[expect(unsafe_code)]
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        let address = values.as_ptr().wrapping_add(index).wrapping_byte_add(byte).cast();
        if IS_SOON {
            _mm_prefetch::<_MM_HINT_T0>(address)
        } else {
            _mm_prefetch::<_MM_HINT_T1>(address)
        }
    }
}

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Isa(pub(crate) Arch);

/// Evaluates `$body`, compiled for the instruction set `$isa`, with its token as `$simd`.
/// All that the body does with the token must be `#[inline(always)]`.
macro_rules! with_simd {
    ($isa:expr, |$simd:ident| $body:expr) => {
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4($simd) => pulp::Simd::vectorize(
                $simd,
                $crate::math::once(
                    #[inline(always)]
                    || $body,
                ),
            ),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3($simd) => pulp::Simd::vectorize(
                $simd,
                $crate::math::once(
                    #[inline(always)]
                    || $body,
                ),
            ),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => pulp::Simd::vectorize(
                $simd,
                $crate::math::once(
                    #[inline(always)]
                    || $body,
                ),
            ),
            _ => {
                let $simd = pulp::Scalar::new();
                $body
            }
        }
    };
}
pub(crate) use with_simd;

/// A closure that could run twice is called through a shim, which may stay out of line and so
/// lose the instruction set. One that is passed through here has none.
#[inline(always)]
pub(crate) fn once<T, F: FnOnce() -> T>(work: F) -> F {
    work
}

impl Isa {
    pub fn best() -> Self {
        Self(Arch::new())
    }

    /// Every instruction set that can run here, so that tests reach more than the best one.
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self(Arch::Scalar)];
        #[cfg(target_arch = "x86_64")]
        all.extend(pulp::x86::V3::try_new().map(|simd| Self(Arch::V3(simd))));
        all.push(Self::best());
        all.dedup_by_key(|isa| isa.name());
        all
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Arch::V4(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Arch::V3(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Arch::Neon(_) => "NEON",
            _ => "scalar",
        }
    }

    /// Compiles plain loops for this instruction set. Mark the closure `#[inline(always)]`.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.0.dispatch(work)
    }
}

#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f64; WIDTH]);

/// Floats that start at a cache line, so that no vector load straddles two.
#[derive(Debug, Clone, Default)]
pub(crate) struct Buffer(Vec<CacheLine>);

impl Buffer {
    /// At least `length` zeros.
    pub fn zeros(length: usize) -> Self {
        Self(vec![CacheLine([0.0; WIDTH]); length.div_ceil(WIDTH)])
    }

    /// Grows to at least `length` floats.
    pub fn reserve(&mut self, length: usize) {
        if length > self.len() {
            self.0.resize(length.div_ceil(WIDTH), CacheLine([0.0; WIDTH]));
        }
    }
}

impl Deref for Buffer {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
